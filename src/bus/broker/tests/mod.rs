//! The broker on a simulated clock and disk, driven by scripted clients.

mod delivery;
mod durability;
mod faults;
mod limits;
mod links;
mod rig;
mod transactions;
