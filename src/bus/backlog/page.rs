//! A run of up to 128 messages: the unit that is indexed, written, evicted and loaded.

use std::sync::Arc;

use super::census::Arrivals;
use super::entry::Entry;
use super::vault::{Holding, Tally};
use crate::bus::{Millis, NEVER};

/// One bit for each slot of a page.
pub type Mask = u128;
pub const SLOTS: usize = Mask::BITS as usize;
/// A page takes no more messages once it has taken this many bytes.
const PAGE_BYTES: u64 = 256 << 10;
/// What a slot costs for as long as its page is in memory.
pub const SLOT_COST: u64 = size_of::<Option<Entry>>() as u64;
/// What a page in memory costs, with its index entries, before it holds anything.
const PAGE_COST: u64 = 512;

/// The slots whose bits are set, in order.
pub fn slots(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(slot)
    })
}

/// A first-in, first-out part of a queue: a priority band, or the messages that wait for a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane(pub u64);

pub const BANDS: usize = 10;

impl Lane {
    pub const FIRST_DELAYED: Self = Self(BANDS as u64);

    /// The most urgent band is lane 0, so that lanes sort in the order they are served.
    #[inline]
    pub fn of_priority(priority: u8) -> Self {
        Self((BANDS as u64 - 1).saturating_sub(priority.into()))
    }

    /// Where a message waits from `now` until a later `due`. Lanes are coarser the further off
    /// they are, as in a timing wheel, so there are few, and each is written and read in sequence.
    pub fn of_delay(now: Millis, due: Millis) -> Self {
        let shift = (now ^ due).ilog2() / 6 * 6;
        Self(due >> shift << shift).max(Self::FIRST_DELAYED)
    }

    #[inline]
    pub fn band(self) -> Option<usize> {
        (self < Self::FIRST_DELAYED).then_some(self.0 as usize)
    }
}

/// A message's band, page number and slot, in one number that sorts in delivery order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    const BAND_SHIFT: u32 = 60;
    pub const END: Self = Self(u64::MAX);
    /// Half of the page numbers that fit, and more than a bus will ever use.
    pub const PAGES: u64 = (1 << Self::BAND_SHIFT) / SLOTS as u64 / 2;

    #[inline]
    pub fn band(self) -> usize {
        (self.0 >> Self::BAND_SHIFT) as usize
    }

    #[inline]
    pub fn slot(self) -> usize {
        self.0 as usize % SLOTS
    }

    #[inline]
    pub fn page_start(self) -> Self {
        Self(self.0 - self.slot() as u64)
    }

    #[inline]
    pub fn plus(self, slots: usize) -> Self {
        Self(self.0 + slots as u64)
    }
}

/// Where a page's messages are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// In memory, since this turn of the cache.
    Cached(u64),
    /// In memory until a page of the vault has joined it.
    Spared,
    /// In memory until the store has them all.
    Evicting,
    OnDisk,
    Loading,
}

#[derive(Debug)]
pub struct Page {
    /// Rises through the life of the bus, and names the page's log in the store.
    pub number: u64,
    pub queue: usize,
    pub queue_name: Arc<str>,
    pub lane: Lane,
    pub residence: Residence,
    /// Empty unless the page is in memory.
    pub entries: Vec<Option<Entry>>,
    /// The messages that the queue still owns.
    pub live: Mask,
    /// Those that can be handed out.
    pub ready: Mask,
    /// Those that consumers have. A crash counts as a failed delivery of them.
    pub out: Mask,
    /// Those that outlive a restart.
    pub persistent: Mask,
    /// Those that the store is known to have.
    pub stored: Mask,
    /// Those that a commit removes, and that come back if the store refuses it.
    pub leaving: Mask,
    /// Slots, and how many of their deliveries failed.
    pub failures: Vec<(u8, u32)>,
    /// Whether its messages may have been handed out just before a crash, with no record of it.
    pub is_doubted: bool,
    pub arrivals: Arrivals,
    /// The weight of the live messages.
    pub bytes: u64,
    /// The weight of all that were ever added.
    pub added: u64,
    /// The length of the page's log.
    pub logged: u64,
    /// When to look for expired messages, or to move on the delayed ones.
    pub wake_at: Millis,
    pub dirty: bool,
    pub was_evicted: bool,
    /// Whether the store may have a log for it.
    pub written: bool,
    /// Whether its entries are shares in the vault. All are, or none.
    pub has_shares: bool,
    pub holdings: Vec<Holding>,
    /// In the vault, one for each slot.
    pub tallies: Vec<Tally>,
}

impl Page {
    pub fn new(number: u64, queue: usize, queue_name: Arc<str>, lane: Lane) -> Self {
        Self {
            number,
            queue,
            queue_name,
            lane,
            residence: Residence::OnDisk,
            entries: Vec::new(),
            live: 0,
            ready: 0,
            out: 0,
            persistent: 0,
            stored: 0,
            leaving: 0,
            failures: Vec::new(),
            is_doubted: false,
            arrivals: Arrivals::default(),
            bytes: 0,
            added: 0,
            logged: 0,
            wake_at: NEVER,
            dirty: false,
            was_evicted: false,
            written: false,
            has_shares: false,
            holdings: Vec::new(),
            tallies: Vec::new(),
        }
    }

    #[inline]
    pub fn start(&self) -> Position {
        let band = self.lane.0.min(BANDS as u64);
        Position((band << Position::BAND_SHIFT) | (self.number * SLOTS as u64))
    }

    #[inline]
    pub fn in_memory(&self) -> bool {
        !matches!(self.residence, Residence::OnDisk | Residence::Loading)
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        matches!(self.residence, Residence::Cached(_))
            && !self.was_evicted
            && self.entries.len() < SLOTS
            && self.added < PAGE_BYTES
    }

    #[inline]
    pub fn is_in_vault(&self) -> bool {
        self.queue_name.is_empty()
    }

    /// What a message of this weight takes here, apart from what the vault has of it.
    #[inline]
    pub fn own_part(&self, weight: u64) -> u64 {
        if self.has_shares { SLOT_COST } else { weight }
    }

    /// The same for all its live messages.
    pub fn own_bytes(&self) -> u64 {
        match self.has_shares {
            true => u64::from(self.live.count_ones()) * SLOT_COST,
            false => self.bytes,
        }
    }

    /// The memory that eviction would free.
    pub fn cost(&self) -> u64 {
        let spent_slots = self.entries.len() as u64 - u64::from(self.live.count_ones());
        PAGE_COST + self.own_bytes() + spent_slots * SLOT_COST
    }

    /// Counts a failed delivery, and says how many there have been.
    pub fn count_failure(&mut self, slot: usize) -> u32 {
        let count = self.failures_of(slot).saturating_add(1);
        self.forget_failures(slot);
        self.failures.push((slot as u8, count));
        count
    }

    #[inline]
    pub fn forget_failures(&mut self, slot: usize) {
        self.failures.retain(|(at, _)| usize::from(*at) != slot);
    }

    #[inline]
    pub fn failures_of(&self, slot: usize) -> u32 {
        let found = self
            .failures
            .iter()
            .find(|(at, _)| usize::from(*at) == slot);
        found.map_or(self.is_doubted.into(), |(_, count)| *count)
    }
}
