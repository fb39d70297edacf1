//! AMQP 1.0: types, codec and connection state machine, with no I/O, threads or clock.
//!
//! A [`Connection`] takes typed frames in, and puts frames in its [`Outbox`]: as values for a
//! peer in this process, or encoded for a socket. A [`Wire`] turns a socket's bytes into frames.

pub mod code;
mod composite;
pub mod condition;
mod connection;
mod frames;
mod ledger;
mod outbox;
mod outcome;
mod payload;
mod pool;
mod reader;
mod sasl;
mod terminus;
mod trace;
mod value;
mod wire;
mod writer;

pub use composite::{Field, Fields, Symbol, Symbols, Tag};
pub use condition::Condition;
pub use connection::{Connection, Delivery, Event, LinkId, SessionId, Settlement, Transmission};
pub use frames::*;
pub use ledger::Ledger;
pub use outbox::{ByteQueue, FrameBatch, Outbox};
pub use outcome::{Control, DeliveryState, Outcome};
pub use payload::{OwnedPayload, Payload};
pub(crate) use pool::Loan;
pub use pool::Pool;
pub use reader::{MAX_DEPTH, Reader, Token, utf8};
pub use sasl::{
    Accounts, Authenticator, Credentials, Login, Mechanism, PasswordCheck, PasswordHash,
};
pub use terminus::{Coordinator, Source, Target, TargetOrCoordinator};
pub use value::{Array, Described, Type, Value};
pub use wire::{MAX_FRAME_SIZE, Wire};
pub use writer::Writer;
