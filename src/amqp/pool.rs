//! Memory for large messages, used again while they keep coming.
//!
//! An allocator gives such memory back to the system, and faulting it in anew costs more than
//! sending or receiving the message.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

/// The most that is kept: a default prefetch, and a message of that size.
const MAX_BYTES: usize = 36 << 20;

/// Where a message that is being built gets its memory: the pool of the last client to send a large
/// one. Nobody waits for this lock, or a pool's from here: in a forked child it may be held for good.
static LENDER: Mutex<Weak<Mutex<Spare>>> = Mutex::new(Weak::new());

#[derive(Debug, Default)]
struct Spare {
    buffers: Vec<Vec<u8>>,
    bytes: usize,
}

impl Spare {
    fn pop(&mut self) -> Option<Vec<u8>> {
        let buffer = self.buffers.pop()?;
        self.bytes -= buffer.capacity();
        Some(buffer)
    }
}

/// Buffers that messages have finished with. By default it keeps none.
#[derive(Debug, Default)]
pub struct Pool {
    keeps: bool,
    spare: Option<Arc<Mutex<Spare>>>,
    was_used: bool,
}

/// A buffer that goes back to its pool, if that is still there.
pub(crate) struct Loan {
    pub buffer: Vec<u8>,
    home: Weak<Mutex<Spare>>,
}

impl Loan {
    /// An empty one with room for `size` bytes, for a message that has no client yet.
    pub fn new(size: usize) -> Self {
        let lender = LENDER.try_lock().map(|home| home.clone());
        Self::borrowing(lender.unwrap_or_default(), size)
    }

    fn borrowing(home: Weak<Mutex<Spare>>, size: usize) -> Self {
        let used = home.upgrade().and_then(|spare| spare.try_lock()?.pop());
        let buffer = fitting(used, size);
        Self { buffer, home }
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // It never waits: in a forked child, the lock may be held for good.
        if let Some(home) = self.home.upgrade()
            && let Some(mut spare) = home.try_lock()
            && spare.bytes + self.buffer.capacity() <= MAX_BYTES
        {
            spare.bytes += self.buffer.capacity();
            self.buffer.clear();
            spare.buffers.push(std::mem::take(&mut self.buffer));
        }
    }
}

/// Whether a message of this size would leave little of a buffer unused.
fn fits(size: usize, buffer: &Vec<u8>) -> bool {
    (size..=size + size / 8).contains(&buffer.capacity())
}

fn fitting(used: Option<Vec<u8>>, size: usize) -> Vec<u8> {
    used.filter(|it| size == 0 || fits(size, it))
        .unwrap_or_else(|| Vec::with_capacity(size + size / 32))
}

impl Pool {
    /// One that keeps buffers. While it [is active](Self::is_active), call [`Pool::age`] at times.
    pub fn keeping() -> Self {
        Self {
            keeps: true,
            ..Self::default()
        }
    }

    /// An empty buffer with room for `size` bytes. With 0, for a size not yet known, any will do.
    pub fn take(&mut self, size: usize) -> Vec<u8> {
        fitting(
            self.spare.as_ref().and_then(|spare| spare.lock().pop()),
            size,
        )
    }

    /// Shares a buffer's bytes. It comes back here when they are dropped.
    pub fn share(&mut self, buffer: Vec<u8>) -> Bytes {
        if !self.keeps || !fits(buffer.len(), &buffer) {
            return buffer.into_boxed_slice().into();
        }
        self.was_used = true;
        let home = Arc::downgrade(self.spare.get_or_insert_default());
        Bytes::from_owner(Loan { buffer, home })
    }

    /// Has the large messages that this process builds take their memory from here.
    pub fn serve_new_messages(&mut self) {
        self.was_used = true;
        if let Some(mut lender) = LENDER.try_lock() {
            *lender = Arc::downgrade(self.spare.get_or_insert_default());
        }
    }

    /// Shares a copy of some bytes.
    pub fn copy(&mut self, bytes: &[u8]) -> Bytes {
        let mut buffer = self.take(bytes.len());
        buffer.extend_from_slice(bytes);
        self.share(buffer)
    }

    /// Whether it holds buffers, or may get some back.
    pub fn is_active(&self) -> bool {
        self.spare.is_some()
    }

    /// Frees all buffers, those still out included, unless one was shared since the last call.
    pub fn age(&mut self) {
        if !std::mem::take(&mut self.was_used) {
            self.spare = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(pool: &mut Pool, size: usize) -> Bytes {
        pool.copy(&vec![size as u8; size])
    }

    fn kept(pool: &Pool) -> usize {
        pool.spare.as_ref().map_or(0, |spare| spare.lock().bytes)
    }

    #[test]
    fn a_buffer_serves_again_only_when_its_last_reader_has_gone() {
        let pool = &mut Pool::keeping();
        let first = filled(pool, 10_000);
        let (part, place) = (first.slice(1..), first.as_ptr());
        drop(first);
        let second = filled(pool, 10_001);
        assert!(second.as_ptr() != place && part.iter().all(|byte| *byte == 16));
        drop(part);
        assert!(kept(pool) >= 10_000);
        let third = filled(pool, 10_002);
        assert!(third.as_ptr() == place && third == [18; 10_002][..] && kept(pool) == 0);
    }

    #[test]
    fn a_message_that_is_being_built_borrows_from_a_pool_and_may_outlive_it() {
        let mut pool = Pool::keeping();
        let place = filled(&mut pool, 10_000).as_ptr();
        let home = Arc::downgrade(pool.spare.as_ref().unwrap());
        assert_eq!(Loan::borrowing(home.clone(), 10_000).buffer.as_ptr(), place);
        let loan = Loan::borrowing(home.clone(), 10_000);
        assert!(loan.buffer.as_ptr() == place && loan.buffer.is_empty() && kept(&pool) == 0);
        drop((pool, loan));
        assert!(Loan::borrowing(home, 10_000).buffer.capacity() >= 10_000);
    }

    #[test]
    fn a_small_message_never_pins_a_large_buffer() {
        let pool = &mut Pool::keeping();
        drop(filled(pool, 100_000));
        drop(filled(pool, 5000));
        drop(pool.share(Vec::with_capacity(100_000)));
        assert!(kept(pool) < 6000);
    }

    #[test]
    fn little_is_kept_and_not_for_long() {
        let pool = &mut Pool::keeping();
        let mut all = Vec::from_iter((0..40).map(|_| pool.share(vec![0; 1 << 20])));
        let late = all.pop();
        drop(all);
        pool.age();
        assert_eq!(kept(pool), MAX_BYTES);
        pool.age();
        drop(late);
        assert!(!pool.is_active());
    }
}
