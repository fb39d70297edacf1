//! JMS-class messaging on an embedded bus or any AMQP 1.0 broker.

// The drivers are written to compile in the command too.
#[cfg(feature = "sql")]
extern crate self as ferrymq;

pub mod amqp;
pub mod bus;
mod client;
pub mod config;
mod error;
pub mod ffi;
mod jni;
pub mod logs;
pub mod mediation;
pub mod message;
mod net;
mod selector;
mod statistics;
mod topic;

pub use amqp::Value;
pub use client::{
    Client, ConnectionEvent, Consumer, Counter, CounterInfo, Counters, Producer, Receipt, Request,
    SendOutcome, Session, Temporary, Transaction,
};
pub use config::Options;
pub use error::{Error, ErrorKind, Result};
pub use message::{
    BodyType, DeliveryMode, Destination, DestinationKind, Field, Graph, MAX_MESSAGE_SIZE, Message,
    Overrides, Reliability, register_schema,
};
pub use selector::Selector;
pub use statistics::{BusStatistics, DestinationStatistics, Figure, Figures};
