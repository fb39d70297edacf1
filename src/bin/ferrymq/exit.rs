//! How a command ends.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::display::is_unprintable;

pub type Outcome<T = ()> = Result<T, Failure>;

/// Why a command did not do all that was asked.
#[derive(Debug)]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    fn new(status: u8, message: impl Display) -> Self {
        let message = message.to_string();
        Self { status, message }
    }

    /// The arguments are wrong, so nothing was tried.
    pub fn usage(message: impl Display) -> Self {
        Self::new(2, message)
    }

    /// Nothing is wrong, but what `--timeout` waited for did not come.
    pub fn timeout(message: impl Display) -> Self {
        Self::new(3, message)
    }

    pub fn interrupted(signal: i32) -> Self {
        Self::new(128 + signal as u8, "interrupted")
    }

    pub fn is_interruption(&self) -> bool {
        self.status > 128
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn context(self, context: impl Display) -> Self {
        Self::new(self.status, format_args!("{context}: {}", self.message))
    }

    /// Adds what had been done by then.
    pub fn after(self, done: impl Display) -> Self {
        Self::new(self.status, format_args!("{}; {done}", self.message))
    }

    pub fn report(self) -> ExitCode {
        // It may quote a broker or a file, whose text must not drive the terminal.
        let is_unsafe = |it: char| is_unprintable(it) && it != '\n';
        let message = self.message.replace(is_unsafe, "\u{fffd}");
        let _ = writeln!(io::stderr(), "ferrymq: {message}");
        self.status.into()
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::new(1, cause.into())
    }
}
