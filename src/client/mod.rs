//! The client: sessions, producers, consumers and transactions, on any URL.

#[cfg(doctest)]
#[doc = include_str!("../../docs/delivery.md")]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../docs/topics.md")]
mod manual {}

mod bus_statistics;
mod completion;
mod connection;
mod consumer;
mod counters;
mod debug;
mod driver;
mod owner;
mod producer;
mod relay;
mod request;
mod session;
mod state;
mod transport;

pub(crate) use completion::{Completion, CompletionQueue, Notice};
pub use connection::{Client, Temporary};
pub use consumer::Consumer;
pub use counters::{Counter, CounterInfo, Counters};
pub(crate) use driver::Deadline;
pub(crate) use owner::{Closing, Owner};
pub use producer::Producer;
pub use request::Request;
pub use session::{Session, Transaction};
pub(crate) use state::{
    BrokerTraits, Operation, ReceiveOptions, Report, SendOptions, Verdict, Want, already_settled,
    will_be_redelivered,
};
pub use state::{ConnectionEvent, Receipt, SendOutcome};

/// What the simulation and the fuzz targets need in order to drive a client.
#[cfg(any(test, fuzzing))]
pub(crate) mod parts {
    pub use super::state::{Child, ReceiveOptions, Report, SendOptions, State, Verdict, Want};
}
