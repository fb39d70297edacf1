//! Reading lines as people and programs write them, without ever blocking for long.

use std::fs::File;
use std::io::{BufRead, BufReader};

use rustix::event::PollFlags;

use crate::exit::Outcome;
use crate::output::poll;
use crate::signals::GLANCE;

/// Room for the largest message in base64.
const MAX_LINE: usize = 512 << 20;

pub enum Next<T> {
    Item(T),
    /// All that had come has been given, so this is a good time to see to other things.
    Pause,
    End,
}

pub struct Lines {
    reader: BufReader<File>,
    line: Vec<u8>,
    /// Whether `line` is the start of one, and not the last that was given.
    is_partial: bool,
    has_paused: bool,
    has_ended: bool,
    /// That of the latest line, from 1.
    pub number: u64,
    pub bytes_read: u64,
}

impl Lines {
    pub fn new(file: File) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, file),
            line: Vec::new(),
            is_partial: false,
            has_paused: false,
            has_ended: false,
            number: 0,
            bytes_read: 0,
        }
    }

    /// The next line that is not blank, without its ending or a byte-order mark.
    pub fn next(&mut self) -> Outcome<Next<&[u8]>> {
        while !self.has_ended {
            if self.reader.buffer().is_empty() {
                let may_wait = std::mem::replace(&mut self.has_paused, true);
                if !may_wait || poll(self.reader.get_ref(), PollFlags::IN, GLANCE)?.is_empty() {
                    return Ok(Next::Pause);
                }
                self.has_paused = false;
            }
            if !std::mem::replace(&mut self.is_partial, true) {
                self.line.clear();
                self.number += 1;
            }
            let length = self.reader.fill_buf()?.read_until(b'\n', &mut self.line)?;
            self.reader.consume(length);
            self.bytes_read += length as u64;
            self.has_ended = length == 0;
            if self.line.len() > MAX_LINE {
                return Err("it is past the limit of 512 MiB".into());
            }
            if self.has_ended || self.line.ends_with(b"\n") {
                self.is_partial = false;
                if !self.content().trim_ascii().is_empty() {
                    return Ok(Next::Item(self.content()));
                }
            }
        }
        Ok(Next::End)
    }

    fn content(&self) -> &[u8] {
        // Files that were joined have a mark in the middle too.
        let line = self.line.strip_prefix(b"\xef\xbb\xbf");
        let line = line.unwrap_or(&self.line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }
}
