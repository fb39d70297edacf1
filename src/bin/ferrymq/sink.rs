//! Knowing how much of standard output has safely arrived.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::exit::Outcome;
use crate::output::{cannot_write, poll};
use crate::signals::{GLANCE, Stop};

/// How long a pipe's reader may take nothing before it counts as stalled.
const PATIENCE: Duration = Duration::from_secs(1);

fn parent_of(process: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    Some(id.trim().into())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    /// Bytes have arrived once the reader has taken them.
    Pipe,
    /// They have once they are synced.
    File,
    /// They have once they are written.
    Other,
}

pub struct Sink {
    file: File,
    pub medium: Medium,
    pub written: u64,
    pub is_closed: bool,
    arrived: u64,
    /// When a pipe's reader was last seen to take something, or to have nothing to take.
    moved_at: Instant,
}

impl Sink {
    pub fn stdout() -> io::Result<Self> {
        let file = File::from(stdout().as_fd().try_clone_to_owned()?);
        let medium = match file.metadata()?.file_type() {
            kind if kind.is_fifo() => Medium::Pipe,
            kind if kind.is_file() => Medium::File,
            _ => Medium::Other,
        };
        Ok(Self {
            file,
            medium,
            written: 0,
            is_closed: false,
            arrived: 0,
            moved_at: Instant::now(),
        })
    }

    fn wait(&mut self, events: PollFlags, limit: Duration) -> io::Result<bool> {
        let events = poll(&self.file, events, limit)?;
        self.is_closed |= events.intersects(PollFlags::ERR | PollFlags::HUP);
        Ok(!events.is_empty())
    }

    /// Writes all of `bytes`, unless the reader goes, or takes nothing after a request to stop.
    pub fn write(&mut self, mut bytes: &[u8], stop: &Stop) -> Outcome {
        if self.arrived == self.written {
            self.moved_at = Instant::now();
        }
        while !bytes.is_empty() && !self.is_closed {
            if !self.wait(PollFlags::OUT, GLANCE)? {
                stop.check()?;
                continue;
            }
            match self.file.write(bytes) {
                Ok(length) => {
                    self.written += length as u64;
                    bytes = &bytes[length..];
                }
                Err(cause) => match cause.kind() {
                    ErrorKind::BrokenPipe => self.is_closed = true,
                    ErrorKind::Interrupted | ErrorKind::WouldBlock => {}
                    _ => return Err(cannot_write(cause).into()),
                },
            }
        }
        Ok(())
    }

    /// How many bytes have arrived. A file is synced for that.
    pub fn arrived(&mut self) -> Outcome<u64> {
        let arrived = match self.medium {
            Medium::Pipe => {
                self.wait(PollFlags::empty(), Duration::ZERO)?;
                // A pipe still counts what it holds after its reader has gone.
                (self.written).saturating_sub(rustix::io::ioctl_fionread(&self.file)?)
            }
            Medium::File if self.arrived < self.written => match self.file.sync_data() {
                Err(cause) if cause.kind() != ErrorKind::InvalidInput => {
                    return Err(cannot_write(cause).into());
                }
                _ => self.written,
            },
            _ => self.written,
        };
        if arrived > self.arrived {
            (self.arrived, self.moved_at) = (arrived, Instant::now());
        }
        Ok(self.arrived)
    }

    /// Whether the pipe leads to a process that started this one, and so may read only once this
    /// has ended.
    pub fn leads_to_ancestor(&self) -> io::Result<bool> {
        let pipe = self.file.metadata()?;
        let is_reading_end = |link: &Path| {
            let is_readable = fs::symlink_metadata(link).is_ok_and(|it| it.mode() & 0o400 != 0);
            let is_ours = |it: fs::Metadata| (it.dev(), it.ino()) == (pipe.dev(), pipe.ino());
            is_readable && fs::metadata(link).is_ok_and(is_ours)
        };
        let mut ancestors = std::iter::successors(parent_of("self"), |id| parent_of(id));
        Ok(ancestors.any(|id| {
            let links = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten();
            links.flatten().any(|link| is_reading_end(&link.path()))
        }))
    }

    /// Waits until all has arrived, and says whether it has: not if the reader goes or stalls.
    pub fn catch_up(&mut self) -> Outcome<bool> {
        let mut pause = Duration::from_micros(20);
        while self.arrived()? < self.written {
            if self.is_closed || self.moved_at.elapsed() > PATIENCE {
                return Ok(false);
            }
            self.wait(PollFlags::empty(), pause)?;
            pause = (pause * 2).min(GLANCE / 10);
        }
        Ok(true)
    }
}
