//! Which pages are in memory.

use std::collections::{BTreeMap, VecDeque};

use super::page::{Page, Residence, slots};
use super::record::Replayed;
use super::{Backlog, Shelf};
use crate::bus::NEVER;
use crate::error::{Result, error};

/// How much is read in one go, and so how far ahead of a reader pages are loaded.
const LOAD_BYTES: u64 = 4 << 20;
const LOAD_PAGES: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Cache {
    /// The cost of the pages in memory.
    pub bytes: u64,
    /// The part of that which leaves once the store has it.
    evicting_bytes: u64,
    /// Pages by the turn at which they came in.
    by_age: BTreeMap<u64, usize>,
    turn: u64,
    /// The keys and numbers of the pages to load.
    wanted: VecDeque<(usize, u64)>,
    /// The same for those being loaded, in the order that they will come.
    loading: Vec<(usize, u64)>,
}

impl Cache {
    pub fn admit(&mut self, key: usize, page: &mut Page) {
        self.make_youngest(key, page);
        self.bytes += page.cost();
    }

    fn make_youngest(&mut self, key: usize, page: &mut Page) {
        self.turn += 1;
        page.residence = Residence::Cached(self.turn);
        self.by_age.insert(self.turn, key);
    }

    /// Keeps a page that is in memory from being evicted.
    pub fn spare(&mut self, page: &mut Page) {
        match std::mem::replace(&mut page.residence, Residence::Spared) {
            Residence::Cached(turn) => _ = self.by_age.remove(&turn),
            Residence::Evicting => self.evicting_bytes -= page.cost(),
            _ => {}
        }
    }

    pub fn stop_sparing(&mut self, key: usize, page: &mut Page) {
        if page.residence == Residence::Spared {
            self.make_youngest(key, page);
        }
    }

    #[inline]
    pub fn shrink(&mut self, page: &Page, bytes: u64) {
        self.bytes -= bytes;
        if page.residence == Residence::Evicting {
            self.evicting_bytes -= bytes;
        }
    }

    pub fn forget(&mut self, page: &Page) {
        if let Residence::Cached(turn) = page.residence {
            self.by_age.remove(&turn);
        }
        if page.in_memory() {
            self.shrink(page, page.cost());
        }
    }

    /// Ends an eviction, if the store has all of the page.
    pub fn try_evict(&mut self, page: &mut Page) -> bool {
        let done = page.residence == Residence::Evicting && page.live & !page.stored == 0;
        if done {
            self.forget(page);
            page.entries = Vec::new();
            page.residence = Residence::OnDisk;
            page.was_evicted = true;
        }
        done
    }
}

impl Backlog {
    /// The memory that messages take.
    #[inline]
    pub fn memory(&self) -> u64 {
        self.cache.bytes
    }

    /// Sends the pages that have been longest in memory to disk, until the rest fit in `limit`.
    pub fn evict(&mut self, limit: u64) {
        let cache = &mut self.cache;
        while cache.bytes - cache.evicting_bytes > limit
            && let Some((_, key)) = cache.by_age.pop_first()
        {
            let page = &mut self.pages[key];
            page.residence = Residence::Evicting;
            cache.evicting_bytes += page.cost();
            if !cache.try_evict(page) {
                self.journal.spills.push(key);
            }
        }
    }

    /// Says whether a page is in memory. If not, asks for it, and for those that follow it up to
    /// `read_ahead` bytes.
    pub fn demand(&mut self, shelf: &Shelf, key: usize, read_ahead: u64) -> bool {
        let page = &self.pages[key];
        if page.in_memory() {
            return true;
        }
        let from = (page.lane, page.number);
        // With many readers waiting, reading ahead for each would only evict the others' pages.
        let count = if self.cache.wanted.len() < LOAD_PAGES {
            LOAD_PAGES
        } else {
            1
        };
        let mut budget = read_ahead.min(LOAD_BYTES);
        for (_, &key) in shelf.pages.range(from..=(from.0, u64::MAX)).take(count) {
            budget = budget.saturating_sub(self.pages[key].logged);
            self.load_later(key);
            if budget == 0 {
                break;
            }
        }
        false
    }

    pub(super) fn load_later(&mut self, key: usize) {
        let page = &mut self.pages[key];
        if page.residence == Residence::OnDisk {
            page.residence = Residence::Loading;
            self.cache.wanted.push_back((key, page.number));
        }
    }

    pub fn wants_loads(&self) -> bool {
        !self.cache.wanted.is_empty()
    }

    /// The logs to read next.
    pub fn take_loads(&mut self) -> Vec<u64> {
        let mut budget = LOAD_BYTES;
        while budget > 0
            && let Some((key, number)) = self.cache.wanted.pop_front()
        {
            if let Some(page) = self.pages.get(key).filter(|page| page.number == number) {
                budget = budget.saturating_sub(page.logged);
                self.cache.loading.push((key, number));
            }
        }
        self.cache
            .loading
            .iter()
            .map(|(_, number)| *number)
            .collect()
    }

    /// Takes in what [`Self::take_loads`] asked for, and names the queues that it belongs to.
    pub fn loaded(&mut self, logs: Vec<Replayed>) -> Result<Vec<usize>> {
        let mut queues = Vec::new();
        for ((key, number), mut log) in self.cache.loading.drain(..).zip(logs).collect::<Vec<_>>() {
            let Some(page) = self.pages.get_mut(key).filter(|page| page.number == number) else {
                continue;
            };
            if page.live & !log.stored != 0 {
                return Err(error!(
                    Storage,
                    "page {number} of the store has lost messages"
                ));
            }
            slots(log.stored & !page.live).for_each(|slot| log.entries[slot] = None);
            page.entries = log.entries;
            self.cache.admit(key, page);
            if page.wake_at != NEVER {
                self.wake_ups.insert((page.wake_at, key));
            }
            queues.push(page.queue);
        }
        self.end_waits(&mut queues);
        Ok(queues)
    }
}
