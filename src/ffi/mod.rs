//! The C ABI. It translates arguments and errors, and holds no messaging logic.
//!
//! The rules for callers, pointers' validity among them, are at the top of `include/ferrymq.h`.
//! They are the safety contract of every `unsafe` function here.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

pub(crate) mod answer;
pub(crate) mod bus;
pub(crate) mod client;
mod closing;
pub(crate) mod consumer;
mod counter_constants;
pub(crate) mod dispatcher;
pub(crate) mod family;
pub(crate) mod guard;
mod handles;
pub(crate) mod jndi;
pub(crate) mod lifetime;
pub(crate) mod logs;
pub(crate) mod mediation;
pub(crate) mod message;
pub(crate) mod objects;
pub(crate) mod observation;
pub(crate) mod options;
pub(crate) mod producer;
mod python;
pub(crate) mod reconnection;
pub(crate) mod request;
pub(crate) mod selector;
pub(crate) mod session;
pub(crate) mod settle;
pub(crate) mod temporary;
pub(crate) mod waiting;

pub use guard::{ferry_error, ferry_status};
pub use handles::ferry_handle;
