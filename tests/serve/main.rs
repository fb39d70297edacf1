//! `ferrymq serve` and the store, as real processes on real files.

mod backlog;
mod bad_clients;
mod cli;
mod command;
mod crashes;
mod flows;
mod greedy_clients;
mod limits;
mod log;
mod process;
mod raw;
mod store;
mod topics;
