//! The step that writes a database's row into a message.

use std::collections::HashSet;
use std::time::Duration;

use super::draft::Draft;
use super::place::Place;
use crate::error::{Result, error};
use crate::mediation::{Failure, Handler, Outcome};
use crate::message::{Format, Rules, ValueType};
use crate::{Destination, Message, Options, Value};

/// A query, and the database that it is for.
#[derive(Clone)]
pub struct Query {
    /// `sqlite:PATH`, or a `postgresql://` URL.
    pub database: String,
    /// With `$1`, `$2` and so on where the parameters go.
    pub sql: String,
    /// How long connecting or one query may take, before the database counts as down.
    pub timeout: Duration,
    /// `user`, `password` and the `tls_` files.
    pub options: Options,
}

impl Query {
    /// With a timeout of 10 s, and no options.
    pub fn new(database: &str, sql: &str) -> Self {
        Self {
            database: database.into(),
            sql: sql.into(),
            timeout: Duration::from_secs(10),
            options: Options::new(),
        }
    }

    /// For a driver: the user and the password that the options give.
    pub fn login(&self) -> (Option<&str>, Option<&str>) {
        let (user, password) = (self.options.user(), self.options.password());
        (user.map(String::as_str), password.map(|it| it.0.as_str()))
    }

    /// For a driver: whether the options name a file that only TLS uses.
    pub fn has_tls_files(&self) -> bool {
        self.options.tls_ca_file().is_some() || self.options.tls_certificate_file().is_some()
    }

    /// For a driver: TLS as the options ask, which always verifies the server.
    pub fn tls(&self) -> Result<rustls::ClientConfig> {
        crate::net::tls::client_config(&self.options)
    }
}

/// Connects, and prepares a query. `Invalid` says that the query or the settings are wrong.
pub type Driver = fn(&Query) -> Result<Box<dyn Statement>, Failure>;

/// A prepared query, with its connection.
pub trait Statement: Send {
    /// How many parameters it takes.
    fn parameter_count(&self) -> usize;

    /// The names of its columns.
    fn columns(&self) -> &[String];

    /// Its first two rows at most. Each parameter is null, a bool, a long, a double, a string, bytes or
    /// a timestamp. `Invalid` blames them. After `Unavailable` the statement is dropped.
    fn rows(&mut self, parameters: &[Value]) -> Result<Vec<Vec<Value>>, Failure>;
}

/// Where a row's values go.
pub enum Columns {
    /// Each under its column's name, within `properties`, `body` or a path below that.
    Within(Place),
    /// The named columns, each to a place of its own.
    Each(Vec<(String, Place)>),
}

/// What becomes of a message for which there is no row.
pub enum NotFound {
    /// It fails the step.
    Fail,
    /// It goes on as it is.
    Continue,
    /// It goes here as it is, past the remaining steps.
    Divert(Destination),
}

/// Runs a query with values of the message as its parameters, and writes the row into the message.
pub struct Lookup {
    driver: Driver,
    query: Query,
    parameters: Vec<Place>,
    columns: Columns,
    not_found: NotFound,
    format: Option<Format>,
    prepared: Option<Prepared>,
}

struct Prepared {
    statement: Box<dyn Statement>,
    /// The index of each column that is written, and its place.
    targets: Vec<(usize, Place)>,
}

impl Lookup {
    /// A lookup that connects when it is first needed.
    pub fn new(
        driver: Driver,
        query: Query,
        parameters: Vec<Place>,
        columns: Columns,
        not_found: NotFound,
    ) -> Result<Self> {
        match &columns {
            Columns::Within(place) => drop(place.child("column")?),
            Columns::Each(named) => named.iter().try_for_each(|(_, to)| to.check_writable())?,
        }
        Ok(Self {
            driver,
            query,
            parameters,
            columns,
            not_found,
            format: None,
            prepared: None,
        })
    }

    /// Reads each body as this format, whatever its message says. One that does not match fails.
    pub fn reading(self, format: &str) -> Result<Self> {
        let format = Some(Format::known(format)?);
        Ok(Self { format, ..self })
    }

    /// Connects now, so that a mistake in the query is found before any message moves.
    pub fn connect(&mut self) -> Result<(), Failure> {
        self.prepared = Some(self.prepare()?);
        Ok(())
    }

    fn prepare(&self) -> Result<Prepared, Failure> {
        let statement = (self.driver)(&self.query)?;
        let (wanted, given) = (statement.parameter_count(), self.parameters.len());
        if wanted != given {
            return Err(Failure::Invalid(format!(
                "the query takes {wanted} parameters, and is given {given}"
            )));
        }
        let targets = self.targets(statement.columns())?;
        Ok(Prepared { statement, targets })
    }

    fn targets(&self, names: &[String]) -> Result<Vec<(usize, Place)>> {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(error!(
                InvalidArgument,
                "the query has two columns called {name:?}; rename one with AS"
            ));
        }
        match &self.columns {
            Columns::Within(place) => (names.iter().enumerate())
                .map(|(index, name)| Ok((index, place.child(name)?)))
                .collect(),
            Columns::Each(named) => (named.iter())
                .map(|(name, to)| match names.iter().position(|it| it == name) {
                    Some(index) => Ok((index, to.clone())),
                    None => Err(error!(
                        InvalidArgument,
                        "the query has no column {name:?}, only {}",
                        names.join(", ")
                    )),
                })
                .collect(),
        }
    }
}

/// A value in one of the few types that drivers take.
fn parameter(value: Value) -> Result<Value> {
    if let Some(digits) = value.as_digits() {
        return Ok(digits.into());
    }
    match value {
        Value::Null | Value::Bool(_) | Value::Binary(_) | Value::Timestamp(_) => Ok(value),
        Value::Double(_) | Value::String(_) => Ok(value),
        Value::Float(real) => Ok(f64::from(real).into()),
        Value::Symbol(text) => Ok(text.into()),
        _ => (value.clone().convert(ValueType::Long, Rules::Lossless))
            .or_else(|_| value.convert(ValueType::String, Rules::Lossless)),
    }
}

impl Handler for Lookup {
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure> {
        let mut draft = Draft::new(message, self.format.as_ref())?;
        let value_of =
            |place| parameter(draft.require(place)?).map_err(|cause| cause.context(place));
        let parameters: Vec<_> = (self.parameters.iter().map(value_of)).collect::<Result<_>>()?;
        // Whatever keeps the query from being prepared now is no fault of the message.
        let mut prepared = match self.prepared.take() {
            Some(prepared) => prepared,
            None => (self.prepare()).map_err(|cause| Failure::Unavailable(cause.to_string()))?,
        };
        let rows = match prepared.statement.rows(&parameters) {
            Err(down @ Failure::Unavailable(_)) => return Err(down),
            rows => rows,
        };
        let targets = &self.prepared.insert(prepared).targets;
        match (&rows?[..], &self.not_found) {
            ([row], _) => {
                for (column, place) in targets {
                    draft.set(place, row[*column].clone())?;
                }
                draft.finish()?;
                Ok(Outcome::Continue)
            }
            ([], NotFound::Continue) => Ok(Outcome::Continue),
            ([], NotFound::Divert(to)) => Ok(Outcome::Divert(to.clone())),
            ([], NotFound::Fail) => Err(Failure::Invalid("the query found no row".into())),
            _ => Err(Failure::Invalid("the query found more than one row".into())),
        }
    }
}
