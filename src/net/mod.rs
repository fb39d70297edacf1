//! Sockets and the I/O loop.

mod bell;
mod fork;
mod reactor;
mod stream;

pub use bell::Bell;
pub use fork::{PerProcess, fork_epoch};
pub use reactor::{Registration, Task};
pub use stream::Stream;

use crate::error::{Error, error};

/// The system refused something that should not fail, such as a descriptor or a thread.
#[cold]
pub fn system_error(cause: impl std::fmt::Display) -> Error {
    error!(Internal, "the system refused a resource: {cause}")
}
