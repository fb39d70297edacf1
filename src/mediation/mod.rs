//! Choosing an operation for a message, routing it and transforming it.

#[cfg(doctest)]
#[doc = include_str!("../../docs/mediation.md")]
mod manual {}

mod allowed;
mod answer;
mod batch;
mod dispatcher;
mod engine;
mod handler;
mod letters;
mod operations;
mod outlets;
mod router;

pub(crate) use answer::{Ending, refuse, send_reply};
pub use dispatcher::{Body, Dispatcher};
pub(crate) use engine::Turn;
pub use engine::{Mediation, Stopper, Totals};
pub use handler::{Failure, Fate, Handler, Outcome, Steps};
pub(crate) use operations::Operations;
pub use operations::operation_of;
