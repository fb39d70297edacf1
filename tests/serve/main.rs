//! `ferrymq serve` and the store, as real processes on real files.

mod backlog;
mod bad_clients;
mod cli;
mod command;
mod crashes;
mod flows;
mod log;
mod process;
mod store;
mod topics;
