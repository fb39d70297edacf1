//! URLs and options.

mod address;
mod endpoint;
mod options;
mod syntax;

pub use address::Address;
pub use endpoint::Endpoint;
pub use options::{
    Acknowledge, Kind, OPTIONS, OptionInfo, Options, SaslMechanism, Scope, WhenFull,
};
