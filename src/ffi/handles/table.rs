//! Slots that are reached by number, so that a stale or forged handle is an error and not a crash.
//!
//! A handle is, from the top: a clear bit, the owner's prefix, a generation, and the slot's index.
//! No lock is shared between slots. Waiting is by polling, which is rare and lets an exclusive use
//! end with a plain store.

use once_cell::race::OnceBox;

use super::sync::{AtomicU32, AtomicU64, Ordering, UnsafeCell, fork_epoch, pause};

const INDEX_BITS: u32 = 24;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;
/// Where the 14 bits of the prefix start.
/// cbindgen:ignore
pub const PREFIX_SHIFT: u32 = 49;
const GENERATION_MASK: u64 = (1 << PREFIX_SHIFT) - 1 - INDEX_MASK;
/// In a slot's state: its disposal has begun.
const CLOSING: u64 = 1 << 63;
/// In a slot's users: one thread has it to itself.
const EXCLUSIVE: u64 = 1 << 31;

/// Why a handle cannot be used.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// It was disposed, or never given out.
    Stale,
    /// A thread of the parent process was using it at the time of a fork.
    Abandoned,
}

/// A value that stays in its slot from one handle to the next, and so keeps its buffers.
pub trait Recycle: Default {
    /// How many slots keep theirs. The rest are used only when those are taken, and then emptied.
    const WARM_SLOTS: u64 = u64::MAX;

    fn recycle(&mut self);
}

#[derive(Default)]
struct Slot<T> {
    /// The handle while it is live, with `CLOSING` during disposal; then only its generation.
    state: AtomicU64,
    /// Zero, or the users' fork epoch above either `EXCLUSIVE` or their count.
    users: AtomicU64,
    /// One more than the index of the next free slot; zero for none.
    next_free: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only by a thread that holds `users` exclusively, by one that holds
// a free slot which no handle names yet, or, where `T` is `Sync`, by shared users.
unsafe impl<T: Send> Sync for Slot<T> {}

impl<T> Slot<T> {
    /// Joins the users, as `EXCLUSIVE` or as 1 among several.
    #[inline(always)]
    fn enter(&self, claim: u64, is_wanted: impl Fn() -> bool) -> Result<Use<'_, T>, Refusal> {
        let epoch = u64::from(fork_epoch()) << 32;
        let (mut expected, mut joined) = (0, epoch | claim);
        let mut attempts = 0;
        let (acquire, relaxed) = (Ordering::Acquire, Ordering::Relaxed);
        while let Err(users) = self
            .users
            .compare_exchange(expected, joined, acquire, relaxed)
        {
            let count = users as u32;
            if count != 0 && users >> 32 != epoch >> 32 {
                return Err(Refusal::Abandoned);
            }
            if count == 0 || (claim | u64::from(count)) & EXCLUSIVE == 0 {
                (expected, joined) = (users, epoch | (u64::from(count) + claim));
            } else if is_wanted() {
                pause(&mut attempts);
            } else {
                return Err(Refusal::Stale);
            }
        }
        Ok(Use { slot: self, claim })
    }

    #[inline(always)]
    fn enter_as(&self, handle: u64, claim: u64) -> Result<Use<'_, T>, Refusal> {
        let is_live = || self.state.load(Ordering::Acquire) == handle;
        if !is_live() {
            return Err(Refusal::Stale);
        }
        let entered = self.enter(claim, is_live)?;
        // Disposal enters too, so if it has not begun by now it will wait for us.
        is_live().then_some(entered).ok_or(Refusal::Stale)
    }
}

/// Membership of a slot's users.
pub struct Use<'a, T> {
    slot: &'a Slot<T>,
    claim: u64,
}

impl<T> Use<'_, T> {
    #[inline(always)]
    fn write<R>(self, call: impl FnOnce(&mut T) -> R) -> R {
        assert_eq!(self.claim, EXCLUSIVE);
        // SAFETY: this thread is the slot's only user.
        self.slot
            .value
            .with_mut(|value| call(unsafe { &mut *value }))
    }

    #[inline(always)]
    fn read<R>(self, call: impl FnOnce(&T) -> R) -> R
    where
        T: Sync,
    {
        // SAFETY: no exclusive user can enter while this one is there.
        self.slot.value.with(|value| call(unsafe { &*value }))
    }
}

impl<T> Drop for Use<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.claim {
            EXCLUSIVE => self.slot.users.store(0, Ordering::Release),
            _ => _ = self.slot.users.fetch_sub(1, Ordering::Release),
        }
    }
}

/// Up to `CHUNK * CHUNKS` values, in chunks that are allocated as needed and never move.
pub struct Table<T, const CHUNK: usize, const CHUNKS: usize> {
    chunks: [OnceBox<[Slot<T>; CHUNK]>; CHUNKS],
    /// How many slots have ever been used.
    used: AtomicU64,
    /// The stacks of free slots, the warm ones' first. Each is a count of its changes, above one
    /// more than the top's index.
    free: [AtomicU64; 2],
}

impl<T: Recycle, const CHUNK: usize, const CHUNKS: usize> Table<T, CHUNK, CHUNKS> {
    /// The counters, all zero, are arguments because loom's cannot be made in a constant.
    pub const fn new(used: AtomicU64, free: [AtomicU64; 2]) -> Self {
        assert!(CHUNK * CHUNKS <= 1 << INDEX_BITS);
        let chunks = [const { OnceBox::new() }; CHUNKS];
        Self { chunks, used, free }
    }

    #[inline(always)]
    fn slot(&self, handle: u64) -> Option<&Slot<T>> {
        let index = (handle & INDEX_MASK) as usize;
        Some(&self.chunks.get(index / CHUNK)?.get()?[index % CHUNK])
    }

    /// The slot that a handle names. A number with no prefix, or the top bit, could equal the
    /// state of a slot that is not live.
    #[inline(always)]
    fn named(&self, handle: u64) -> Result<&Slot<T>, Refusal> {
        let possible = (1 << PREFIX_SHIFT..CLOSING).contains(&handle);
        self.slot(handle).filter(|_| possible).ok_or(Refusal::Stale)
    }

    #[inline(always)]
    fn take_free(&self) -> Option<(u64, &Slot<T>)> {
        self.pop(&self.free[0]).or_else(|| self.take_cold())
    }

    #[inline(always)]
    fn pop(&self, stack: &AtomicU64) -> Option<(u64, &Slot<T>)> {
        let mut top = stack.load(Ordering::Acquire);
        while top as u32 != 0 {
            let index = u64::from(top as u32 - 1);
            let slot = self.slot(index)?;
            let next = restacked(top, slot.next_free.load(Ordering::Relaxed));
            match stack.compare_exchange(top, next, Ordering::Acquire, Ordering::Acquire) {
                Ok(_) => return Some((index, slot)),
                Err(changed) => top = changed,
            }
        }
        None
    }

    #[inline(never)]
    fn take_cold(&self) -> Option<(u64, &Slot<T>)> {
        self.pop(&self.free[1]).or_else(|| self.take_unused())
    }

    #[cold]
    fn take_unused(&self) -> Option<(u64, &Slot<T>)> {
        let index = self.used.fetch_add(1, Ordering::Relaxed) as usize;
        let chunk = self.chunks.get(index / CHUNK)?.get_or_init(|| {
            // By way of a slice, because a chunk may be too large for the caller's stack.
            let slots: Box<[_]> = (0..CHUNK).map(|_| Slot::default()).collect();
            slots.try_into().unwrap_or_else(|_| unreachable!())
        });
        Some((index as u64, &chunk[index % CHUNK]))
    }

    #[inline(always)]
    fn give_back(&self, index: u64, slot: &Slot<T>) {
        let stack = &self.free[usize::from(index >= T::WARM_SLOTS)];
        let mut top = stack.load(Ordering::Relaxed);
        loop {
            slot.next_free.store(top as u32, Ordering::Relaxed);
            let next = restacked(top, index as u32 + 1);
            match stack.compare_exchange(top, next, Ordering::Release, Ordering::Relaxed) {
                Ok(_) => return,
                Err(changed) => top = changed,
            }
        }
    }

    /// Fills a slot and gives its handle, whose `prefix` is not zero. `None` when the table is full.
    #[inline(always)]
    pub fn insert<E>(
        &self,
        prefix: u64,
        fill: impl FnOnce(&mut T) -> Result<(), E>,
    ) -> Option<Result<u64, E>> {
        let (index, slot) = self.take_free()?;
        let filled = slot.value.with_mut(|value| {
            // SAFETY: the slot is off the free stack, and no handle matches its state yet.
            let value = unsafe { &mut *value };
            fill(value).inspect_err(|_| vacate(index, value))
        });
        if let Err(cause) = filled {
            self.give_back(index, slot);
            return Some(Err(cause));
        }
        let generation = slot.state.load(Ordering::Relaxed) + (1 << INDEX_BITS);
        let handle = prefix << PREFIX_SHIFT | generation | index;
        slot.state.store(handle, Ordering::Release);
        Some(Ok(handle))
    }

    /// Runs `call`, which must not wait, as the value's only user.
    #[inline(always)]
    pub fn write<R>(&self, handle: u64, call: impl FnOnce(&mut T) -> R) -> Result<R, Refusal> {
        Ok(self.named(handle)?.enter_as(handle, EXCLUSIVE)?.write(call))
    }

    /// Runs `call` beside any other readers.
    #[inline(always)]
    pub fn read<R>(&self, handle: u64, call: impl FnOnce(&T) -> R) -> Result<R, Refusal>
    where
        T: Sync,
    {
        Ok(self.named(handle)?.enter_as(handle, 1)?.read(call))
    }

    /// Whether the handle was given out and its disposal has not begun.
    pub fn is_live(&self, handle: u64) -> bool {
        let slot = self.named(handle);
        slot.is_ok_and(|slot| slot.state.load(Ordering::Acquire) == handle)
    }

    /// How many handles are live or being disposed.
    pub fn count(&self) -> usize {
        let slots = self.chunks.iter().filter_map(OnceBox::get).flatten();
        let in_use = |slot: &&Slot<T>| slot.state.load(Ordering::Relaxed) >> PREFIX_SHIFT != 0;
        slots.filter(in_use).count()
    }

    /// Marks the handle as disposed, for the first caller. Any other gets `None`, after the first
    /// has finished.
    #[inline(always)]
    pub fn begin_disposal(&self, handle: u64) -> Option<Disposal<'_, T, CHUNK, CHUNKS>> {
        let disposal = self.try_begin_disposal(handle);
        let mut attempts = 0;
        while disposal.is_none() && self.is_being_disposed(handle) {
            pause(&mut attempts);
        }
        disposal
    }

    /// Marks the handle as disposed, for the first caller.
    #[inline(always)]
    pub fn try_begin_disposal(&self, handle: u64) -> Option<Disposal<'_, T, CHUNK, CHUNKS>> {
        let slot = self.named(handle).ok()?;
        let (state, closing) = (&slot.state, handle | CLOSING);
        let marked = state.compare_exchange(handle, closing, Ordering::AcqRel, Ordering::Acquire);
        marked.ok().map(|_| Disposal {
            table: self,
            slot,
            handle,
        })
    }

    /// Whether a caller in this process has begun its disposal, and not yet finished.
    pub fn is_being_disposed(&self, handle: u64) -> bool {
        self.named(handle).is_ok_and(|slot| {
            let is_abandoned = || {
                let users = slot.users.load(Ordering::Relaxed);
                users as u32 != 0 && (users >> 32) as u32 != fork_epoch()
            };
            slot.state.load(Ordering::Acquire) == handle | CLOSING && !is_abandoned()
        })
    }
}

#[inline(always)]
fn vacate<T: Recycle>(index: u64, value: &mut T) {
    value.recycle();
    if index >= T::WARM_SLOTS {
        free_buffers(value);
    }
}

#[inline(never)]
fn free_buffers<T: Default>(value: &mut T) {
    *value = T::default();
}

#[inline(always)]
fn restacked(top: u64, entry: u32) -> u64 {
    (top | u64::from(u32::MAX)).wrapping_add(1) | u64::from(entry)
}

/// A disposal under way. Dropping it waits for calls in flight, and frees the slot.
pub struct Disposal<'a, T: Recycle, const CHUNK: usize, const CHUNKS: usize> {
    table: &'a Table<T, CHUNK, CHUNKS>,
    slot: &'a Slot<T>,
    handle: u64,
}

impl<'a, T: Recycle + Sync, const CHUNK: usize, const CHUNKS: usize>
    Disposal<'a, T, CHUNK, CHUNKS>
{
    /// Joins the calls in flight. Drop that before this, which waits for them.
    pub fn join(&self) -> Result<Use<'a, T>, Refusal> {
        self.slot.enter(1, || true)
    }

    /// Runs `call` beside the calls still in flight, so that it can wake them.
    pub fn read<R>(&self, call: impl FnOnce(&T) -> R) -> Result<R, Refusal> {
        Ok(self.join()?.read(call))
    }
}

impl<T: Recycle, const CHUNK: usize, const CHUNKS: usize> Drop for Disposal<'_, T, CHUNK, CHUNKS> {
    #[inline(always)]
    fn drop(&mut self) {
        let recycled = self.slot.enter(EXCLUSIVE, || true);
        let index = self.handle & INDEX_MASK;
        let recycled = recycled.map(|only_user| only_user.write(|value| vacate(index, value)));
        let generation = self.handle & GENERATION_MASK;
        self.slot.state.store(generation, Ordering::Release);
        // A slot whose generations are used up retires, so no handle is ever given out twice.
        if recycled.is_ok() && generation != GENERATION_MASK {
            self.table.give_back(index, self.slot);
        }
    }
}
