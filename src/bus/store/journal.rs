//! Small batches, which are synced here in one write and go to the database later, many at once.
//!
//! The file never changes size, so a sync has only data to write. Each record starts a block of its
//! own, so a torn write spares those before it. A record counts only if it has the epoch that the
//! database holds. That is random, so no message's bytes can pass for a record.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bytes::{Buf, BufMut};

use crate::bus::batch::Batch;

const BLOCK_BYTES: usize = 4096;
const FILE_BYTES: usize = 64 * BLOCK_BYTES;
/// The epoch, the body's checksum and the body's length.
const HEADER_BYTES: usize = 16;
/// A log's number, and the length of what it gains.
const CHANGE_BYTES: usize = 12;
/// In place of a length: the log is emptied.
const CLEAR: u32 = u32::MAX;
/// The most that is held. The database keeps spare pages for it, in case it cannot grow.
const MAX_HELD_BYTES: usize = 128 << 10;
/// A larger batch would leave too few others to share the database's commit with.
const MAX_BODY_BYTES: usize = MAX_HELD_BYTES / 3;

/// What the records make of one log.
#[derive(Default)]
pub struct Change {
    pub clears: bool,
    pub appends: Vec<u8>,
}

pub struct Journal {
    file: File,
    epoch: u64,
    /// Where the next record goes.
    end: usize,
    held_bytes: usize,
    changes: BTreeMap<u64, Change>,
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<()> {
        let mut file = File::create(path)?;
        // Block by block, or the system may cache it in units that each sync would write whole.
        (0..FILE_BYTES / BLOCK_BYTES).try_for_each(|_| file.write_all(&[0; BLOCK_BYTES]))?;
        file.sync_all()
    }

    /// Reads the records of an epoch. The last may be torn, and was then never confirmed.
    pub fn open(path: &Path, epoch: u64) -> io::Result<Self> {
        let damage = |what| io::Error::new(ErrorKind::InvalidData, format!("its journal {what}"));
        let mut file = File::options().read(true).write(true).open(path)?;
        if file.metadata()?.len() != FILE_BYTES as u64 {
            return Err(damage("has the wrong size"));
        }
        let mut bytes = vec![0; FILE_BYTES];
        file.read_exact(&mut bytes)?;
        // A process that was killed may have left a record that only the system's cache has.
        file.sync_data()?;
        let mut journal = Self {
            file,
            epoch,
            end: 0,
            held_bytes: 0,
            changes: BTreeMap::new(),
        };
        for start in (0..FILE_BYTES).step_by(BLOCK_BYTES) {
            match body_of(&bytes[start..], epoch) {
                Some(_) if start != journal.end => return Err(damage("fails a checksum")),
                Some(body) => journal.hold(body).ok_or_else(|| damage("cannot be read"))?,
                None => {}
            }
        }
        Ok(journal)
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// All that the database does not have yet, by log.
    pub fn changes(&self) -> &BTreeMap<u64, Change> {
        &self.changes
    }

    /// Whether what the database has of a log no longer counts.
    pub fn clears(&self, log: u64) -> bool {
        self.changes.get(&log).is_some_and(|change| change.clears)
    }

    pub fn has_room_for(&self, batch: &Batch) -> bool {
        let size = (batch.clears.len() + batch.appends.len()) * CHANGE_BYTES + batch.added_bytes();
        size <= MAX_BODY_BYTES
            && self.held_bytes + size <= MAX_HELD_BYTES
            && self.end + HEADER_BYTES + size <= FILE_BYTES
    }

    /// Writes and syncs a batch that it has room for. After an error, it may or may not be there.
    pub fn append(&mut self, batch: &Batch) -> io::Result<()> {
        let mut record = vec![0; HEADER_BYTES];
        for &log in &batch.clears {
            record.put_u64(log);
            record.put_u32(CLEAR);
        }
        for (log, parts) in &batch.appends {
            record.put_u64(*log);
            record.put_u32(parts.iter().map(|part| part.len() as u32).sum());
            parts.iter().for_each(|part| record.put_slice(part));
        }
        let (mut header, body) = record.split_at_mut(HEADER_BYTES);
        header.put_u64(self.epoch);
        header.put_u32(crc32fast::hash(body));
        header.put_u32(body.len() as u32);
        self.file.seek(SeekFrom::Start(self.end as u64))?;
        self.file.write_all(&record)?;
        self.file.sync_data()?;
        self.hold(&record[HEADER_BYTES..]);
        Ok(())
    }

    fn hold(&mut self, mut body: &[u8]) -> Option<()> {
        self.end += (HEADER_BYTES + body.len()).next_multiple_of(BLOCK_BYTES);
        self.held_bytes += body.len();
        while !body.is_empty() {
            let change = self.changes.entry(body.try_get_u64().ok()?).or_default();
            match body.try_get_u32().ok()? {
                CLEAR => (change.clears, change.appends) = (true, Vec::new()),
                len => change.appends.extend(body.split_off(..len as usize)?),
            }
        }
        Some(())
    }

    /// Starts afresh, now that the database has every change, and this epoch.
    pub fn restart(&mut self, epoch: u64) {
        (self.epoch, self.end, self.held_bytes) = (epoch, 0, 0);
        self.changes.clear();
    }
}

/// The body of the record that starts here, if a whole one of this epoch does.
fn body_of(mut bytes: &[u8], epoch: u64) -> Option<&[u8]> {
    let (found, checksum, len) = (bytes.get_u64(), bytes.get_u32(), bytes.get_u32());
    let body = bytes.get(..len as usize).filter(|_| found == epoch)?;
    (!body.is_empty() && crc32fast::hash(body) == checksum).then_some(body)
}
