//! The store's folder: its format version, its lock, and the disk space kept in reserve.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::journal::Journal;
use crate::error::{Error, Result, error};

const VERSION: u32 = 1;
const FORMAT_PREFIX: &str = "ferrymq store, format ";
const FORMAT_FILE: &str = "format";
const DATABASE_FILE: &str = "messages.redb";
const NEW_DATABASE_FILE: &str = "messages.redb.new";
const JOURNAL_FILE: &str = "journal";
const RESERVE_FILE: &str = "reserve";
/// Removing messages needs space too, so this much is held until the disk is full.
pub const RESERVE_BYTES: u64 = 1 << 20;

/// A folder that this process has to itself.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Locks a folder, and has `create` write an empty database if it holds no store yet.
    pub fn open(path: &Path, create: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        #[cfg(unix)]
        let lock = File::open(path).map_err(failed)?;
        // Windows locks only files.
        #[cfg(windows)]
        let lock = File::create(path.join("lock")).map_err(failed)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => error!(
                Storage,
                "it is in use by another process; to share a bus between processes, run \
                 `ferrymq serve --data DIR` and connect to it with an amqp:// URL"
            ),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let folder = Self {
            path: path.into(),
            lock,
        };
        let (database, new_database) = (folder.database(), path.join(NEW_DATABASE_FILE));
        match fs::read(path.join(FORMAT_FILE)) {
            Ok(format) => check_format(&format)?,
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(failed(cause)),
            Err(_) if database.exists() => return Err(missing(FORMAT_FILE)),
            // In this order, a crash at any point is told apart from a file that went missing.
            Err(_) => {
                File::create(&new_database).map_err(failed)?;
                create(&new_database)?;
                Journal::create(&folder.journal()).map_err(failed)?;
                folder.write_format().map_err(failed)?;
            }
        }
        if !folder.journal().exists() {
            return Err(missing(JOURNAL_FILE));
        }
        if !database.exists() {
            fs::rename(new_database, database).map_err(|_| missing(DATABASE_FILE))?;
            folder.lock.sync_all().map_err(failed)?;
        }
        Ok(folder)
    }

    fn write_format(&self) -> io::Result<()> {
        let draft = self.path.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT_PREFIX}{VERSION}")?;
        file.sync_all()?;
        self.lock.sync_all()?;
        fs::rename(draft, self.path.join(FORMAT_FILE))?;
        self.lock.sync_all()?;
        // The folder itself may be new. Its parent need not be readable.
        File::open(self.path.join("..")).map_or(Ok(()), |parent| parent.sync_all())
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE_FILE)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join(JOURNAL_FILE)
    }

    /// With no figure, the file system is left to refuse writes by itself.
    #[cfg(windows)]
    pub fn available(&self) -> u64 {
        u64::MAX
    }

    /// The bytes that the file system has left.
    #[cfg(unix)]
    pub fn available(&self) -> u64 {
        // A file system that gives no figures is left to refuse writes by itself.
        let stats = rustix::fs::fstatvfs(&self.lock)
            .ok()
            .filter(|stats| stats.f_blocks > 0);
        stats.map_or(u64::MAX, |stats| {
            stats.f_bavail.saturating_mul(stats.f_frsize)
        })
    }

    /// Sets the reserve aside, and says whether there was room to.
    pub fn hold_reserve(&self) -> bool {
        let zeros = vec![0; RESERVE_BYTES as usize];
        let held = fs::write(self.path.join(RESERVE_FILE), zeros).is_ok();
        if !held {
            self.release_reserve();
        }
        held
    }

    pub fn release_reserve(&self) {
        // If it cannot be removed, the write that needed the space reports the failure.
        let _ = fs::remove_file(self.path.join(RESERVE_FILE));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a forked child may hold a copy of the descriptor.
        let _ = self.lock.unlock();
    }
}

fn check_format(format: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(format);
    match text
        .trim()
        .strip_prefix(FORMAT_PREFIX)
        .map(str::parse::<u32>)
    {
        Some(Ok(VERSION)) => Ok(()),
        Some(Ok(version)) if version > VERSION => Err(error!(
            Storage,
            "it has format {version}, from a newer ferrymq; this one reads format {VERSION}"
        )),
        _ => Err(error!(
            Storage,
            "it is damaged: the file `{FORMAT_FILE}` names no format"
        )),
    }
}

fn missing(file: &str) -> Error {
    error!(Storage, "it is damaged: the file `{file}` is missing")
}

fn failed(cause: io::Error) -> Error {
    error!(Storage, "{cause}")
}
