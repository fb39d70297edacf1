//! URLs and options.

mod endpoint;
mod options;
mod syntax;

pub use endpoint::Endpoint;
pub use options::{Acknowledge, Kind, OPTIONS, OptionInfo, Options, Scope, WhenFull};
