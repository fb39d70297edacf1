//! The embedded bus: queues, topics, the store, and the listener.
//!
//! `broker` is a state machine with no sockets, threads or clock. `host` gives it those, and
//! clients reach it through a [`Port`] in this process or through a [`Server`].

mod backlog;
mod batch;
mod broker;
mod catalog;
mod config;
mod host;
mod port;
mod private;
mod registry;
mod server;
#[cfg(any(test, fuzzing))]
mod simulated_disk;
mod store;
mod tokens;
mod users;
mod writer;

pub use port::Port;
pub use private::PrivateBus;
pub use registry::Bus;
pub use server::{Listen, Server, Settings, Tls};
pub use users::Users;

/// Milliseconds since 1970.
type Millis = u64;
const NEVER: Millis = Millis::MAX;

/// What the simulation and the fuzz targets need in order to host a broker.
#[cfg(any(test, fuzzing))]
pub(crate) mod parts {
    pub use super::batch::{Batch, Logs};
    pub use super::broker::{Broker, PeerId};
    pub use super::config::Config;
    pub use super::simulated_disk::Disk;
}
