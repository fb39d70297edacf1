//! What the broker asks of a store: numbered logs of bytes that change together or not at all.

use bytes::Bytes;

use super::backlog::record::{self, Replayed};
use crate::error::{Error, Result};

/// One round of work. The next is not taken until this one is answered.
#[derive(Debug, Default)]
pub struct Batch {
    /// Logs to empty, first.
    pub clears: Vec<u64>,
    /// Bytes to add to logs, in parts.
    pub appends: Vec<(u64, Vec<Bytes>)>,
    /// Whether it holds messages that are new to the store.
    pub adds_messages: bool,
    /// Whether it may use the disk space that is kept back for acknowledgements.
    pub essential: bool,
    /// Logs to read, last, whether or not the changes were stored.
    pub loads: Vec<u64>,
}

impl Batch {
    /// Adds to a log, and says how many bytes that was.
    pub fn append(&mut self, log: u64, parts: Vec<Bytes>) -> u64 {
        let len = parts.iter().map(|part| part.len() as u64).sum();
        self.appends.push((log, parts));
        len
    }

    /// Whether a store that is short of space should refuse it.
    pub fn is_optional(&self) -> bool {
        self.adds_messages && !self.essential
    }

    pub fn added_bytes(&self) -> usize {
        let parts = self.appends.iter().flat_map(|(_, parts)| parts);
        parts.map(Bytes::len).sum()
    }

    pub fn has_changes(&self) -> bool {
        !(self.clears.is_empty() && self.appends.is_empty())
    }
}

/// The answer to a [`Batch`].
#[derive(Debug)]
pub struct Done {
    /// Why none of the changes was stored. Without it, all of them are synced.
    pub refusal: Option<Error>,
    pub loaded: Vec<Replayed>,
}

/// Somewhere to keep logs. An error means that its state is unknown, and stops the bus.
pub trait Logs {
    /// Makes all of a batch's changes and syncs them, or makes none and says why.
    fn commit(&mut self, batch: &Batch) -> Result<Option<Error>>;

    /// A whole log, which is empty if there is none.
    fn read(&mut self, log: u64) -> Result<Bytes>;

    /// The lowest number, from `first` up, that has a log.
    fn next_log(&mut self, first: u64) -> Result<Option<u64>>;

    /// Does all that a batch asks.
    fn run(&mut self, batch: Batch) -> Result<Done> {
        let refusal = if batch.has_changes() {
            self.commit(&batch)?
        } else {
            None
        };
        let load = |log: &u64| record::replay(self.read(*log)?);
        let loaded = batch.loads.iter().map(load).collect::<Result<_>>()?;
        Ok(Done { refusal, loaded })
    }
}
