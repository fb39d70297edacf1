//! `ferrymq mediate`, as a real process between real servers.

mod brokers;
mod check;
mod postgres;
mod rig;
mod running;
