//! Brings the store in line with the pages, a batch at a time.
//!
//! Changes only mark a page. What to write is worked out when a batch is taken, so a message that
//! is gone by then is never written, and a batch that the store refuses needs no undoing.

use super::page::{Mask, Page, Residence, slots};
use super::record::{self, Replayed};
use super::{Backlog, Shelf, Ticket};
use crate::bus::NEVER;
use crate::bus::batch::Batch;

/// A log is written afresh when it is this many times larger than what still matters in it.
const SPARSE_RATIO: u64 = 8;
const SPARSE_BYTES: u64 = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct Journal {
    /// Keys of marked pages. Some have since been dropped.
    marked: Vec<usize>,
    /// Keys of pages that cannot leave memory until the store has the rest of them.
    pub spills: Vec<usize>,
    /// Logs of dropped pages.
    dropped: Vec<u64>,
    writing: Vec<Write>,
    clearing: Vec<u64>,
}

/// What a page's log will be if the batch is stored.
#[derive(Debug)]
struct Write {
    key: usize,
    number: u64,
    stored: Mask,
    logged: u64,
}

impl Journal {
    #[inline]
    pub fn mark(&mut self, key: usize, page: &mut Page) {
        if !page.dirty {
            page.dirty = true;
            self.marked.push(key);
        }
    }

    pub fn forget(&mut self, page: &Page) {
        if page.written {
            self.dropped.push(page.number);
        }
    }
}

impl Backlog {
    pub fn has_changes(&self) -> bool {
        !(self.journal.marked.is_empty() && self.journal.dropped.is_empty())
    }

    /// Whether pages wait to be written so that they can leave memory.
    pub fn wants_spills(&self) -> bool {
        !self.journal.spills.is_empty()
    }

    /// Says whether the next batch leaves a message out, ahead of its removal.
    pub fn set_leaving(&mut self, ticket: Ticket, leaving: bool) {
        let (key, bit) = (ticket.page as usize, 1 << ticket.position.slot());
        let page = &mut self.pages[key];
        page.leaving = if leaving {
            page.leaving | bit
        } else {
            page.leaving & !bit
        };
        if page.written || page.persistent & bit != 0 {
            self.journal.mark(key, page);
        }
    }

    /// Adds all changes to a batch. Unless `spill` is set, messages that are not persistent stay
    /// out of it, even if that keeps their pages in memory.
    pub fn write_changes(&mut self, batch: &mut Batch, spill: bool) {
        let journal = &mut self.journal;
        if spill {
            for key in std::mem::take(&mut journal.spills) {
                let page = self.pages.get_mut(key);
                if let Some(page) = page.filter(|page| page.residence == Residence::Evicting) {
                    journal.mark(key, page);
                }
            }
        }
        batch.clears.extend(&journal.dropped);
        journal.clearing = std::mem::take(&mut journal.dropped);
        for key in std::mem::take(&mut journal.marked) {
            let Some(page) = self.pages.get_mut(key).filter(|page| page.dirty) else {
                continue;
            };
            page.dirty = false;
            let evicting = spill && page.residence == Residence::Evicting;
            let wanted = if evicting {
                Mask::MAX
            } else {
                page.persistent | page.stored
            };
            let stored = wanted & page.live & !page.leaving;
            let sparse = spill
                && page.in_memory()
                && page.logged > SPARSE_BYTES.max(page.own_bytes() * SPARSE_RATIO);
            let afresh = sparse || stored == 0 || page.logged == 0;
            let mut logged = if afresh { 0 } else { page.logged };
            if afresh && page.logged > 0 {
                batch.clears.push(page.number);
            }
            if stored != 0 {
                let added = if afresh {
                    stored
                } else {
                    stored & !page.stored
                };
                batch.adds_messages |= added != 0;
                logged += batch.append(page.number, record::encode(page, afresh, stored, added));
                page.written = true;
            }
            journal.writing.push(Write {
                key,
                number: page.number,
                stored,
                logged,
            });
        }
    }

    /// Takes note of whether the last batch was stored. If not, its changes go into the next.
    pub fn written(&mut self, stored: bool) {
        let journal = &mut self.journal;
        let cleared = std::mem::take(&mut journal.clearing);
        if !stored {
            journal.dropped.extend(cleared);
        }
        for write in std::mem::take(&mut journal.writing) {
            let page = self.pages.get_mut(write.key);
            let Some(page) = page.filter(|page| page.number == write.number) else {
                continue;
            };
            if stored {
                (page.stored, page.logged) = (write.stored, write.logged);
            } else {
                journal.mark(write.key, page);
            }
            if page.residence == Residence::Evicting && !self.cache.try_evict(page) {
                journal.spills.push(write.key);
            }
        }
    }

    /// Casts doubt on a queue's recovered pages, up to the one with this number.
    pub fn doubt(&mut self, shelf: &mut Shelf, below: u64) {
        for (&(_, number), &key) in shelf.pages.iter().filter(|((_, it), _)| *it < below) {
            self.pages[key].is_doubted = true;
            shelf.doubted_below = shelf.doubted_below.max(number + 1);
        }
    }

    /// Rebuilds a page from its log after a restart, leaving its messages on disk.
    pub fn recover(&mut self, shelf: &mut Shelf, number: u64, log: Replayed) {
        let mut page = Page::new(number, shelf.queue, shelf.name.clone(), log.lane);
        let live = log.stored & log.persistent;
        let mut expires = NEVER;
        for entry in slots(live).filter_map(|slot| log.entries[slot].as_ref()) {
            page.bytes += entry.weight();
            expires = expires.min(entry.expires);
            if let Some(share) = entry.share() {
                page.has_shares = true;
                page.note_share(share);
            }
        }
        if let Some(first) = slots(live).find_map(|slot| log.entries[slot].as_ref()) {
            page.arrivals = self.estimate_arrivals(first);
        }
        (page.live, page.ready, page.persistent, page.stored) = (live, live, live, live);
        (page.logged, page.written, page.was_evicted) = (log.len, true, true);
        page.failures = log.failures;
        slots(log.out & live).for_each(|slot| _ = page.count_failure(slot));
        shelf.bytes += page.bytes;
        self.bytes += page.own_bytes();
        let (start, in_vault) = (page.start(), page.is_in_vault());
        if in_vault {
            page.ready = 0;
        }
        let key = self.insert_page(shelf, page);
        if live == 0 {
            self.drop_page(shelf, key);
        } else if log.lane.band().is_some() && !in_vault {
            shelf.ready.insert(start, key);
            self.wake(key, expires);
        }
    }
}
