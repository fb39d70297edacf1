//! Sockets, TLS, WebSocket and the I/O loop.

mod bell;
mod dial;
mod fork;
mod layers;
mod reactor;
mod stream;
pub mod tls;
mod trimming;
mod websocket;

pub use bell::Bell;
pub use dial::dial;
pub use fork::{PerProcess, fork_epoch};
pub use layers::Layers;
pub use reactor::{Registration, Task};
pub use stream::Stream;
pub use trimming::Trimming;
pub use websocket::{Origins, WebSocket};

use crate::error::{Error, error};

/// The system refused something that should not fail, such as a descriptor or a thread.
#[cold]
pub fn system_error(cause: impl std::fmt::Display) -> Error {
    error!(Internal, "the system refused a resource: {cause}")
}

/// This machine's name.
pub fn host_name() -> String {
    #[cfg(unix)]
    let name = rustix::system::uname().nodename().to_string_lossy().into();
    #[cfg(windows)]
    let name = std::env::var("COMPUTERNAME").unwrap_or_default();
    name
}
