//! Logs on disk, in a redb database with a journal in front of it.

mod folder;
mod journal;
mod pieces;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use redb::{
    CompactionMode, Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};

use super::batch::{Batch, Logs};
use crate::error::{Error, Result, error};
use folder::{Folder, RESERVE_BYTES};
use journal::Journal;
use pieces::{Editor, PIECES, content_of, keys_of};

// All tables have the same types, since each pair of types compiles redb's tree once more.

/// Removing pieces takes free pages. These are held for that, in case the file cannot grow, as the
/// folder's reserve is held in case the disk cannot back the pages that the file has.
const SPARE_PAGES: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("spare");
/// Its one key starts with the journal's epoch.
const EPOCH: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("epoch");
const SPARE_PAGE_COUNT: u64 = 32;
/// No larger than a piece, so that the room which removed pieces leave can hold them again.
const SPARE_PAGE_BYTES: usize = 15 << 10;
/// The broker keeps the messages it needs, so redb need cache little more than its tree.
const CACHE_BYTES: usize = 8 << 20;
/// After a write fails, new messages are turned away for this long without another try, since each
/// failure costs a check of the whole file.
const FAILURE_PAUSE: Duration = Duration::from_secs(2);
/// With less room on the disk, nothing is confirmed that the database has yet to find room for.
const ROOM_FOR_JOURNALLING: u64 = 16 << 20;
/// Waste is the part of the file past this many times its content.
const COMPACTION_RATIO: u64 = 4;
const TOLERATED_WASTE: u64 = 2 << 20;
const TOLERATED_WASTE_WHILE_BUSY: u64 = 256 << 20;
const QUICK_COMPACTION_BYTES: u64 = 8 << 20;
const SHORT_QUIET: Duration = Duration::from_secs(1);
const LONG_QUIET: Duration = Duration::from_secs(10);

pub struct Store {
    /// Absent only while it is being reopened. Declared first, to close before the folder unlocks.
    database: Option<Database>,
    journal: Journal,
    folder: Folder,
    next_piece: u64,
    /// The length of all logs.
    content: u64,
    has_reserve: bool,
    has_spare_pages: bool,
    last_failure: Option<(Instant, Error)>,
}

impl Store {
    /// Opens the store in a folder, or makes one, and checks all of it.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Folder::open(path, |file| create(file).map_err(describe))?;
        let database = open_database(&folder)?;
        let open_journal = || Ok(Journal::open(&folder.journal(), epoch_of(&database)?)?);
        let mut store = Self {
            journal: open_journal().map_err(describe)?,
            database: Some(database),
            folder,
            next_piece: 0,
            content: 0,
            has_reserve: false,
            has_spare_pages: false,
            last_failure: None,
        };
        store.survey().map_err(describe)?;
        Ok(store)
    }

    fn reopen(&mut self) -> Result<()> {
        self.database = None;
        self.has_reserve = false;
        self.database = Some(open_database(&self.folder)?);
        Ok(())
    }

    fn survey(&mut self) -> Result<(), redb::Error> {
        (self.next_piece, self.content) = (0, 0);
        for piece in self.pieces()?.iter()? {
            let (key, value) = piece?;
            self.next_piece = self.next_piece.max(key.value().1 + 1);
            self.content += value.value().len() as u64;
        }
        Ok(())
    }

    fn database(&self) -> Result<&Database, redb::Error> {
        self.database.as_ref().ok_or(redb::Error::DatabaseClosed)
    }

    fn pieces(&self) -> Result<redb::ReadOnlyTable<(u64, u64), &'static [u8]>, redb::Error> {
        Ok(self.database()?.begin_read()?.open_table(PIECES)?)
    }

    /// Gives the database all that the journal holds, and then a batch.
    fn write(&mut self, batch: &Batch) -> Result<(), redb::Error> {
        let transaction = self.database()?.begin_write()?;
        let holds_spare_pages = batch.is_optional() && !self.has_spare_pages;
        if holds_spare_pages {
            let mut spare = transaction.open_table(SPARE_PAGES)?;
            for page in 0..SPARE_PAGE_COUNT {
                spare.insert((0, page), &[0; SPARE_PAGE_BYTES][..])?;
            }
        }
        let mut logs = Editor {
            table: transaction.open_table(PIECES)?,
            next_piece: &mut self.next_piece,
            content: self.content,
        };
        let journalled = self.journal.changes();
        let cleared = journalled.iter().filter(|(_, change)| change.clears);
        for &log in cleared.map(|(log, _)| log).chain(&batch.clears) {
            logs.clear(log)?;
        }
        for (log, change) in journalled {
            if !batch.clears.contains(log) && !change.appends.is_empty() {
                logs.append(*log, &[&change.appends])?;
            }
        }
        for (log, parts) in &batch.appends {
            logs.append(*log, parts)?;
        }
        let content = logs.content;
        drop(logs);
        let epoch = match journalled.is_empty() {
            true => self.journal.epoch(),
            false => begin_epoch(&transaction)?,
        };
        transaction.commit()?;
        self.journal.restart(epoch);
        self.content = content;
        self.has_spare_pages |= holds_spare_pages;
        Ok(())
    }

    /// As [`Logs::commit`], straight to the database.
    fn write_or_refuse(&mut self, batch: &Batch) -> Result<Option<Error>> {
        let first_piece = self.next_piece;
        let Err(cause) = self.write(batch) else {
            return Ok(None);
        };
        let cause = describe(cause);
        self.reopen().map_err(|later| later.context(&cause))?;
        // If the batch shows although it failed, then its sync failed, and nobody can say what a
        // crash would leave of it.
        let content = self.content;
        self.survey().map_err(describe)?;
        let epoch = self.database().and_then(epoch_of).map_err(describe)?;
        if self.next_piece > first_piece || self.content != content || epoch != self.journal.epoch()
        {
            return Err(cause);
        }
        if self.release_spare_pages().is_err() {
            self.reopen()?;
        }
        self.last_failure = Some((Instant::now(), cause.clone()));
        Ok(Some(cause))
    }

    /// Moves what the journal holds to the database, if that has room.
    pub fn empty_journal(&mut self) -> Result<()> {
        match self.journal.changes().is_empty() {
            true => Ok(()),
            false => self.write_or_refuse(&Batch::default()).map(drop),
        }
    }

    fn release_spare_pages(&mut self) -> Result<(), redb::Error> {
        self.has_spare_pages = false;
        let transaction = self.database()?.begin_write()?;
        transaction.delete_table(SPARE_PAGES)?;
        Ok(transaction.commit()?)
    }

    /// Refuses new messages while there is still room to remove old ones.
    fn admit(&mut self, batch: &Batch, available: u64) -> Result<()> {
        if let Some((at, cause)) = &self.last_failure
            && at.elapsed() < FAILURE_PAUSE
        {
            return Err(cause.clone());
        }
        let needed = 2 * (batch.added_bytes() as u64 + RESERVE_BYTES);
        // Pieces take at most twice their length, so at least the rest of the file is free.
        let reusable = || self.footprint().saturating_sub(2 * self.content);
        if available < needed && available + reusable() < needed {
            return Err(error!(
                Storage,
                "the disk is full ({available} bytes are left)"
            ));
        }
        if !self.has_reserve && available >= needed {
            self.has_reserve = self.folder.hold_reserve();
        }
        Ok(())
    }

    fn footprint(&self) -> u64 {
        #[cfg(unix)]
        let size = |file| std::os::unix::fs::MetadataExt::blocks(&file) * 512;
        #[cfg(windows)]
        let size = |file: std::fs::Metadata| file.len();
        self.folder.database().metadata().map_or(0, size)
    }

    /// How long the bus must have been quiet for compaction to be worth its pause, if it is at all.
    /// The store stands still while its content moves, and a busy bus soon uses the space again.
    pub fn quiet_needed_to_compact(&self) -> Option<Duration> {
        let waste = self
            .footprint()
            .saturating_sub(COMPACTION_RATIO * self.content);
        (waste > TOLERATED_WASTE).then_some(match self.content {
            ..=QUICK_COMPACTION_BYTES if waste > TOLERATED_WASTE_WHILE_BUSY => Duration::ZERO,
            ..=QUICK_COMPACTION_BYTES => SHORT_QUIET,
            _ => LONG_QUIET,
        })
    }

    /// Gives free space back to the file system.
    pub fn compact(&mut self) -> Result<()> {
        let database = self.database.as_mut();
        if let Some(Err(cause)) = database.map(|open| open.compact(CompactionMode::Balanced)) {
            tracing::warn!("the store could not be compacted: {cause}");
            self.reopen()?;
        }
        Ok(())
    }

    pub fn close(mut self) -> Result<()> {
        self.empty_journal()?;
        if self
            .quiet_needed_to_compact()
            .is_some_and(|quiet| quiet < LONG_QUIET)
        {
            self.compact()?;
        }
        let closed = self.database.take().map_or(Ok(()), Database::close);
        self.folder.release_reserve();
        closed.map_err(|cause| describe(cause.into()))
    }
}

impl Logs for Store {
    fn commit(&mut self, batch: &Batch) -> Result<Option<Error>> {
        let available = self.folder.available();
        if batch.is_optional()
            && let Err(refusal) = self.admit(batch, available)
        {
            return Ok(Some(refusal));
        }
        let may_journal = self.has_spare_pages
            && self.journal.has_room_for(batch)
            && available >= ROOM_FOR_JOURNALLING;
        if !may_journal {
            return self.write_or_refuse(batch);
        }
        let appended = self.journal.append(batch);
        appended
            .map(|()| None)
            .map_err(|cause| describe(cause.into()))
    }

    fn read(&mut self, log: u64) -> Result<Bytes> {
        let read = || {
            let mut bytes = Vec::new();
            let change = self.journal.changes().get(&log);
            let pieces = self.pieces()?;
            let pieces = pieces.range(keys_of(log))?;
            for piece in pieces.take_while(|_| !self.journal.clears(log)) {
                let damage = || redb::Error::Corrupted(format!("log {log} fails its checksum"));
                bytes.extend_from_slice(content_of(piece?.1.value()).ok_or_else(damage)?);
            }
            bytes.extend(change.map_or(&[][..], |change| &change.appends));
            Ok(bytes.into())
        };
        read().map_err(describe)
    }

    fn next_log(&mut self, first: u64) -> Result<Option<u64>> {
        let mut journalled = self.journal.changes().range(first..);
        let journalled = journalled.find(|(_, change)| !change.appends.is_empty());
        let stored = || {
            for piece in self.pieces()?.range((first, 0)..)? {
                let (log, _) = piece?.0.value();
                if !self.journal.clears(log) {
                    return Ok(Some(log));
                }
            }
            Ok(None)
        };
        let found = [stored().map_err(describe)?, journalled.map(|(log, _)| *log)];
        Ok(found.into_iter().flatten().min())
    }
}

fn create(file: &Path) -> Result<(), redb::Error> {
    let database = Database::create(file)?;
    let transaction = database.begin_write()?;
    transaction.open_table(PIECES)?;
    begin_epoch(&transaction)?;
    transaction.commit()?;
    Ok(database.close()?)
}

fn open_database(folder: &Folder) -> Result<Database> {
    folder.release_reserve();
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .open(folder.database());
    database.map_err(|cause| describe(cause.into()))
}

fn epoch_of(database: &Database) -> Result<u64, redb::Error> {
    let table = database.begin_read()?.open_table(EPOCH)?;
    let epoch = table.first()?.map(|(key, _)| key.value().0);
    epoch.ok_or_else(|| redb::Error::Corrupted("it names no journal".into()))
}

/// From this transaction's commit on, none of the journal's records counts.
fn begin_epoch(transaction: &WriteTransaction) -> Result<u64, redb::Error> {
    let epoch = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
    transaction.delete_table(EPOCH)?;
    transaction.open_table(EPOCH)?.insert((epoch, 0), &[][..])?;
    Ok(epoch)
}

fn describe(cause: redb::Error) -> Error {
    use io::ErrorKind::{InvalidData, UnexpectedEof};
    match cause {
        redb::Error::Io(cause) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            error!(Storage, "{cause}")
        }
        cause => error!(Storage, "it is damaged: {cause}"),
    }
}
