//! Byte strings that are dropped in the order in which they were added, with no allocation each.

use std::collections::VecDeque;

const CHUNK_SIZE: usize = 16 * 1024;
/// A chunk's last string may start just before its end.
const CHUNK_CAPACITY: usize = 2 * CHUNK_SIZE;

/// Where one string is.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    chunk: u32,
    start: u32,
    end: u32,
}

impl Span {
    /// An empty string that is as old as this one.
    pub fn emptied(self) -> Self {
        Self {
            end: self.start,
            ..self
        }
    }
}

#[derive(Default)]
pub struct Fifo {
    /// The chunks before `open`.
    full: VecDeque<Vec<u8>>,
    /// The number of the oldest chunk, which wraps.
    first: u32,
    open: Vec<u8>,
    spare: Vec<Vec<u8>>,
}

impl Fifo {
    /// Adds what `write` appends to the buffer that it is given.
    #[inline(always)]
    pub fn push<R>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> R) -> (Span, R) {
        if self.open.len() >= CHUNK_SIZE {
            let fresh = (self.spare.pop()).unwrap_or_else(|| Vec::with_capacity(CHUNK_CAPACITY));
            self.full
                .push_back(std::mem::replace(&mut self.open, fresh));
        }
        let start = self.open.len() as u32;
        let result = write(&mut self.open);
        let chunk = self.first.wrapping_add(self.full.len() as u32);
        let end = self.open.len() as u32;
        (Span { chunk, start, end }, result)
    }

    #[inline(always)]
    pub fn get(&self, span: Span) -> &[u8] {
        let chunk = self.full.get(span.chunk.wrapping_sub(self.first) as usize);
        &chunk.unwrap_or(&self.open)[span.start as usize..span.end as usize]
    }

    /// Drops every string before `oldest`, or every string if there is none.
    #[inline(always)]
    pub fn keep_from(&mut self, oldest: Option<Span>) {
        match oldest {
            Some(span) if span.chunk == self.first => {}
            Some(span) => self.drop_chunks(span.chunk.wrapping_sub(self.first) as usize),
            None => {
                self.drop_chunks(self.full.len());
                empty(&mut self.open);
            }
        }
    }

    fn drop_chunks(&mut self, count: usize) {
        const MAX_SPARE: usize = 32;
        self.first = self.first.wrapping_add(count as u32);
        for mut chunk in self.full.drain(..count) {
            if self.spare.len() < MAX_SPARE {
                empty(&mut chunk);
                self.spare.push(chunk);
            }
        }
    }
}

fn empty(chunk: &mut Vec<u8>) {
    chunk.clear();
    chunk.shrink_to(CHUNK_CAPACITY);
}
