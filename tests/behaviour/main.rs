//! What a client can rely on, tested unchanged on every kind of URL.
//!
//! Each test runs on `mem://`, `file://` and `ferrymq serve`. With `--ignored` it runs on the broker
//! at `FERRYMQ_TEST_URL` instead, unless it is listed as `bus_only`.

#[macro_use]
mod place;

mod acknowledging;
mod back_pressure;
mod brokers;
mod closing;
mod dispatching;
mod mediation;
mod observing;
mod portability;
mod queues;
mod requests;
mod sending;
mod topics;
mod transactions;
mod waiting;
