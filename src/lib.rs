//! JMS-class messaging on an embedded bus or any AMQP 1.0 broker.
//!
//! [`Client::connect`] gives a [`Client`], which makes each [`Producer`] and [`Consumer`] of
//! [`Message`]s, and runs each [`Transaction`]. Its URL chooses a bus in this process or a broker,
//! and [`Options`] tune it. Calls block, and every object may be shared between threads.
//!
//! ```
//! use ferrymq::{Client, Message, Options};
//!
//! let client = Client::connect("mem://", &Options::new())?; // or file:///folder, or amqp://host
//! let producer = client.producer("orders", &Options::new())?;
//! producer.send(&Message::try_from("two coffees")?)?;
//!
//! let consumer = client.consumer("orders", &Options::new())?;
//! let order = consumer.receive(None)?.expect("with no limit it waits for ever");
//! assert_eq!(order.text()?, Some("two coffees"));
//! consumer.ack(&order)?;
//! # Ok::<(), ferrymq::Error>(())
//! ```
//!
//! The feature `cli`, which is on by default, is only for the command. Turn it off in a library.

// The drivers are written to compile in the command too.
#[cfg(feature = "sql")]
extern crate self as ferrymq;

pub mod amqp;
pub mod bus;
mod client;
pub mod config;
mod error;
#[doc(hidden)]
pub mod ffi;
#[cfg(fuzzing)]
pub mod internals;
mod jni;
mod key;
pub mod logs;
pub mod mediation;
pub mod message;
mod net;
mod selector;
#[cfg(test)]
mod simulation;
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
