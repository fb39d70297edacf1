//! The databases that a lookup can use.
//!
//! The command compiles this module for itself, and the library only with the feature `sql`, so
//! that the C libraries never contain or need a driver. It therefore uses only the public API.

mod postgres;
mod sqlite;

use ferrymq::mediation::Failure;
use ferrymq::mediation::steps::{Query, Statement};

/// The driver for `sqlite:PATH` and `postgresql://` URLs.
pub fn prepare(query: &Query) -> Result<Box<dyn Statement>, Failure> {
    match query.database.split_once(':') {
        Some(("sqlite", path)) => Ok(Box::new(sqlite::Sqlite::open(path, query)?)),
        Some(("postgresql" | "postgres", _)) => Ok(Box::new(postgres::Postgres::open(query)?)),
        _ => Err(Failure::Invalid(
            "a database is sqlite:PATH or postgresql://USER@HOST/NAME".into(),
        )),
    }
}
