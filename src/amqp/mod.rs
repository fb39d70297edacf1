//! AMQP 1.0: types, codec and connection state machine, with no I/O, threads or clock.

pub mod code;
mod payload;
mod reader;
mod value;
mod writer;

pub use payload::{OwnedPayload, Payload};
pub use reader::{MAX_DEPTH, Reader, Token, utf8};
pub use value::{Array, Described, Type, Value};
pub use writer::Writer;
