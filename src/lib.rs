//! JMS-class messaging on an embedded bus or any AMQP 1.0 broker.

pub mod amqp;
mod error;
pub mod ffi;
mod net;

pub use error::{Error, ErrorKind, Result};
