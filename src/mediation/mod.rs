//! Choosing an operation for a message, routing it and transforming it.

#[cfg(doctest)]
#[doc = include_str!("../../docs/mediation.md")]
mod manual {}

mod allowed;
mod answer;
mod batch;
mod dispatcher;
#[cfg(feature = "sql")]
pub mod drivers;
mod engine;
mod flow;
mod handler;
mod letters;
mod operations;
mod outlets;
mod pauses;
mod router;
pub mod steps;

pub(crate) use answer::{Answer, Ending, Progress, Response};
pub use dispatcher::{Body, Dispatcher};
pub(crate) use engine::Turn;
pub use engine::{Mediation, Stopper, Totals};
pub use flow::Flow;
pub use handler::{Failure, Fate, Handler, Outcome, Steps};
pub(crate) use operations::Operations;
pub use operations::operation_of;
