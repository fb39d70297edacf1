//! The broker on a simulated clock and disk, driven by scripted clients.

mod access;
mod conformance;
mod delivery;
mod direct;
mod durability;
mod faults;
mod limits;
mod links;
mod recall;
mod rig;
mod samples;
mod statistics;
mod subscribers;
mod topics;
mod transactions;
