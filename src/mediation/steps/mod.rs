//! The built-in handlers of a mediation.

mod draft;
mod filter;
mod lookup;
mod map;
mod place;
#[cfg(test)]
mod tests;

pub use filter::Filter;
pub use lookup::{Columns, Driver, Lookup, NotFound, Query, Statement};
pub use map::{Change, Map, Missing, Transfer};
pub use place::Place;
