//! Writing to standard output, and waiting on a descriptor.

use std::io::{self, ErrorKind, Write, stdout};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use crate::exit::Outcome;

/// Waits for events on a descriptor. None have come if time runs out or a signal is caught.
pub fn poll(stream: impl AsFd, events: PollFlags, limit: Duration) -> io::Result<PollFlags> {
    let mut streams = [PollFd::new(&stream, events)];
    match rustix::event::poll(&mut streams, limit.try_into().ok().as_ref()) {
        Err(Errno::INTR) => Ok(PollFlags::empty()),
        polled => Ok(polled.map(|_| streams[0].revents())?),
    }
}

pub fn cannot_write(cause: io::Error) -> String {
    format!("cannot write to standard output: {cause}")
}

/// Writes what nothing hangs on. False if the reader has gone, which is no failure.
pub fn print(text: impl AsRef<[u8]>) -> Outcome<bool> {
    let mut out = stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true).map_err(cannot_write)?),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Outcome<bool> {
    print(String::from_iter(lines.into_iter().map(|line| line + "\n")))
}
