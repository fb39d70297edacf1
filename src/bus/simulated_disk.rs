//! A store in memory, which can be made to fail.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::bus::batch::{Batch, Logs};
use crate::error::{Error, Result, error};

#[derive(Default)]
pub struct Disk {
    pub logs: BTreeMap<u64, Vec<u8>>,
    /// Refuses new messages, as the real store does when little space is left.
    pub full: bool,
    /// Refuses everything.
    pub read_only: bool,
    pub commits: usize,
    pub bytes_read: usize,
}

impl Disk {
    pub fn bytes(&self) -> usize {
        self.logs.values().map(Vec::len).sum()
    }
}

impl Logs for Disk {
    fn commit(&mut self, batch: &Batch) -> Result<Option<Error>> {
        if self.read_only || (self.full && batch.is_optional()) {
            return Ok(Some(error!(Storage, "the disk is full")));
        }
        self.commits += 1;
        batch
            .clears
            .iter()
            .for_each(|log| _ = self.logs.remove(log));
        for (log, parts) in &batch.appends {
            self.logs.entry(*log).or_default().extend(parts.concat());
        }
        Ok(None)
    }

    fn read(&mut self, log: u64) -> Result<Bytes> {
        let bytes = self.logs.get(&log).cloned().unwrap_or_default();
        self.bytes_read += bytes.len();
        Ok(bytes.into())
    }

    fn next_log(&mut self, first: u64) -> Result<Option<u64>> {
        Ok(self.logs.range(first..).next().map(|(log, _)| *log))
    }
}
