//! The messages of all queues, in pages.
//!
//! A bus in memory and a bus on disk keep the same pages. On disk, each page also has a log in the
//! store, and all but a few bit masks of it can leave memory.

mod cache;
mod census;
mod entry;
mod journal;
mod page;
pub mod record;
mod shelf;
mod vault;

use std::collections::BTreeSet;

use slab::Slab;

use super::{Millis, NEVER};
use cache::Cache;
pub use entry::{Content, Entry, Label, Share};
use journal::Journal;
pub use page::{BANDS, Lane, Position};
use page::{Page, SLOT_COST, SLOTS, slots};
pub use shelf::Shelf;
use vault::Vault;

/// The least time between two searches of a page for expired messages. One that has to be read
/// back waits for its last expiry, up to the longer pause.
const SWEEP_PAUSE: Millis = 250;
const SWEEP_PAUSE_ON_DISK: Millis = 60_000;

/// Names a message for as long as it is queued, in memory or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub position: Position,
    page: u32,
    weight: u32,
}

/// A message that is ready to be handed out.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub position: Position,
    pub page: usize,
}

#[derive(Debug, Default)]
pub struct Backlog {
    pages: Slab<Page>,
    next_number: u64,
    /// The weight of all messages, with those in the vault counted once.
    pub bytes: u64,
    wake_ups: BTreeSet<(Millis, usize)>,
    on_disk: bool,
    cache: Cache,
    journal: Journal,
    vault: Vault,
}

impl Backlog {
    pub fn new(on_disk: bool) -> Self {
        Self {
            on_disk,
            ..Self::default()
        }
    }

    #[inline]
    pub fn on_disk(&self) -> bool {
        self.on_disk
    }

    /// Adds a message at the end of a lane. Nobody sees it until it is [made ready](Self::show).
    #[inline]
    pub fn push(&mut self, shelf: &mut Shelf, lane: Lane, entry: Entry) -> Ticket {
        let share = entry.share();
        let takes = |page: &Page| page.has_room() && page.has_shares == share.is_some();
        let key = match shelf.last_page(lane) {
            Some(key) if takes(&self.pages[key]) => key,
            _ => self.start_page(shelf, lane),
        };
        let page = &mut self.pages[key];
        let (slot, weight) = (page.entries.len(), entry.weight());
        let (persistent, expires) = (entry.persistent && self.on_disk, entry.expires);
        page.entries.push(Some(entry));
        page.has_shares = share.is_some();
        page.live |= 1 << slot;
        page.bytes += weight;
        page.added += weight;
        shelf.bytes += weight;
        self.bytes += page.own_part(weight);
        self.cache.bytes += page.own_part(weight);
        let ticket = Ticket {
            position: page.start().plus(slot),
            page: key as u32,
            weight: weight as u32,
        };
        if persistent {
            page.persistent |= 1 << slot;
            self.journal.mark(key, page);
        }
        if expires < page.wake_at && lane.band().is_some() && !page.is_in_vault() {
            self.wake(key, expires);
        }
        if let Some(share) = share {
            self.pages[key].note_share(share);
            self.hold(share);
        }
        ticket
    }

    fn start_page(&mut self, shelf: &mut Shelf, lane: Lane) -> usize {
        let page = Page::new(self.next_number, shelf.queue, shelf.name.clone(), lane);
        let key = self.insert_page(shelf, page);
        self.cache.admit(key, &mut self.pages[key]);
        if let Some(band) = lane.band() {
            shelf.last[band] = Some(key);
        }
        key
    }

    fn insert_page(&mut self, shelf: &mut Shelf, page: Page) -> usize {
        let (lane, number) = (page.lane, page.number);
        self.next_number = self.next_number.max(number + 1);
        let key = self.pages.insert(page);
        shelf.pages.insert((lane, number), key);
        if lane.band().is_none() {
            self.wake(key, lane.0);
        }
        key
    }

    fn drop_page(&mut self, shelf: &mut Shelf, key: usize) {
        self.wake(key, NEVER);
        let page = self.pages.remove(key);
        shelf.pages.remove(&(page.lane, page.number));
        if page.ready != 0 {
            shelf.ready.remove(&page.start());
        }
        if let Some(band) = page.lane.band() {
            shelf.last[band].take_if(|last| *last == key);
        }
        shelf.bytes -= page.bytes;
        self.bytes -= page.own_bytes();
        self.release_all(&page);
        self.cache.forget(&page);
        self.journal.forget(&page);
    }

    /// Drops all of a queue's messages. Their tickets go stale.
    pub fn purge(&mut self, shelf: &mut Shelf) {
        while let Some((_, &key)) = shelf.pages.first_key_value() {
            self.drop_page(shelf, key);
        }
    }

    /// Drops a queue's delayed messages in the same way, and says how many there were.
    pub fn purge_delayed(&mut self, shelf: &mut Shelf) -> u64 {
        let mut count = 0;
        for (_, key) in Vec::from_iter(shelf.delayed()) {
            count += u64::from(self.pages[key].live.count_ones());
            self.drop_page(shelf, key);
        }
        count
    }

    /// The queue that holds a message, unless the ticket is stale. The other methods must be given
    /// live tickets.
    #[inline]
    pub fn queue_of(&self, ticket: Ticket) -> Option<usize> {
        let page = self.pages.get(ticket.page as usize)?;
        let live = page.start() == ticket.position.page_start()
            && page.live & (1 << ticket.position.slot()) != 0;
        live.then_some(page.queue)
    }

    /// Makes a new or returned message ready, in its own place.
    #[inline]
    pub fn show(&mut self, shelf: &mut Shelf, ticket: Ticket) {
        let key = ticket.page as usize;
        let page = &mut self.pages[key];
        if page.ready == 0 && page.lane.band().is_some() {
            shelf.ready.insert(page.start(), key);
        }
        let bit = 1 << ticket.position.slot();
        page.ready |= bit;
        if page.out & page.persistent & bit != 0 {
            self.journal.mark(key, page);
        }
        page.out &= !bit;
    }

    /// Takes a ready message that is in memory. It stays queued until it is removed.
    #[inline]
    pub fn take(&mut self, shelf: &mut Shelf, candidate: Candidate) -> Ticket {
        let (page, slot) = (&mut self.pages[candidate.page], candidate.position.slot());
        page.ready &= !(1 << slot);
        page.out |= 1 << slot;
        if page.persistent & (1 << slot) != 0 {
            self.journal.mark(candidate.page, page);
        }
        if page.ready == 0 {
            shelf.ready.remove(&page.start());
        }
        Ticket {
            position: candidate.position,
            page: candidate.page as u32,
            weight: page.entries[slot].as_ref().map_or(0, Entry::weight) as u32,
        }
    }

    /// Removes a message that is not ready, and gives it back if it was in memory.
    #[inline]
    pub fn remove(&mut self, shelf: &mut Shelf, ticket: Ticket) -> Option<Entry> {
        let (key, slot) = (ticket.page as usize, ticket.position.slot());
        let (page, weight) = (&mut self.pages[key], u64::from(ticket.weight));
        page.live &= !(1 << slot);
        page.bytes -= weight;
        shelf.bytes -= weight;
        self.bytes -= page.own_part(weight);
        page.forget_failures(slot);
        let entry = page.entries.get_mut(slot).and_then(Option::take);
        if entry.is_some() {
            self.cache.shrink(page, page.own_part(weight) - SLOT_COST);
        }
        if let Some(share) = entry.as_ref().and_then(Entry::share) {
            page.forget_share(share);
            self.release(share);
        }
        let page = &mut self.pages[key];
        if page.live == 0 {
            self.drop_page(shelf, key);
        } else if page.written && page.leaving & (1 << slot) == 0 {
            self.journal.mark(key, page);
        }
        entry
    }

    /// Counts a failed delivery of a message that is out, and says how many there have been.
    pub fn count_failure(&mut self, ticket: Ticket) -> u32 {
        self.pages[ticket.page as usize].count_failure(ticket.position.slot())
    }

    /// A message and its count of failed deliveries, if it is in memory.
    #[inline]
    pub fn peek(&self, candidate: Candidate) -> Option<(&Entry, u32)> {
        let mut entry = self.entry(candidate)?;
        if let Some(share) = entry.share() {
            entry = self.shared(share)?;
        }
        let page = &self.pages[candidate.page];
        Some((entry, page.failures_of(candidate.position.slot())))
    }

    /// What its own slot holds, which may be only a share, if that is in memory.
    #[inline]
    pub fn entry(&self, candidate: Candidate) -> Option<&Entry> {
        let entries = &self.pages[candidate.page].entries;
        entries.get(candidate.position.slot())?.as_ref()
    }

    /// The first ready message that is not behind the cursor of its band.
    #[inline]
    pub fn next_ready(&self, shelf: &Shelf, cursors: &[Position; BANDS]) -> Option<Candidate> {
        let mut found = shelf.ready.first_key_value();
        loop {
            let (&start, &page) = found?;
            let cursor = cursors[start.band()];
            let passed = cursor.0.saturating_sub(start.0);
            if passed < SLOTS as u64 {
                let ahead = self.pages[page].ready >> passed << passed;
                if let Some(slot) = slots(ahead).next() {
                    let position = start.plus(slot);
                    return Some(Candidate { position, page });
                }
            }
            let from = cursor.page_start().max(start.plus(SLOTS));
            found = shelf.ready.range(from..).next();
        }
    }

    /// The message at a position, if it is ready.
    pub fn ready_at(&self, shelf: &Shelf, position: Position) -> Option<Candidate> {
        let page = *shelf.ready.get(&position.page_start())?;
        let ready = self.pages[page].ready & (1 << position.slot()) != 0;
        ready.then_some(Candidate { position, page })
    }

    /// The ready messages of one page.
    pub fn ready_in(&self, page: usize) -> impl Iterator<Item = Candidate> + use<> {
        let start = self.pages[page].start();
        slots(self.pages[page].ready).map(move |slot| Candidate {
            position: start.plus(slot),
            page,
        })
    }

    fn wake(&mut self, key: usize, at: Millis) {
        let before = std::mem::replace(&mut self.pages[key].wake_at, at);
        if before != NEVER {
            self.wake_ups.remove(&(before, key));
        }
        if at != NEVER {
            self.wake_ups.insert((at, key));
        }
    }

    pub fn next_wake_up(&self) -> Millis {
        self.wake_ups.first().map_or(NEVER, |(at, _)| *at)
    }

    /// Takes the next page whose time has come, and gives its queue and its expired messages. A
    /// page on disk is loaded, and then comes up again.
    pub fn wake_up(&mut self, now: Millis) -> Option<(usize, Vec<Candidate>)> {
        if self.next_wake_up() > now {
            return None;
        }
        let (_, key) = self.wake_ups.pop_first()?;
        let page = &self.pages[key];
        let queue = page.queue;
        if page.lane.band().is_none() {
            return Some((queue, Vec::new()));
        }
        if !page.in_memory() {
            self.load_later(key);
            return Some((queue, Vec::new()));
        }
        let (mut expired, mut first, mut last) = (Vec::new(), NEVER, 0);
        for (slot, entry) in page.entries.iter().enumerate() {
            let Some(entry) = entry else { continue };
            if entry.expires <= now && page.ready & (1 << slot) != 0 {
                let position = page.start().plus(slot);
                expired.push(Candidate {
                    position,
                    page: key,
                });
            } else if entry.expires != NEVER {
                (first, last) = (first.min(entry.expires), last.max(entry.expires));
            }
        }

        let patience = if page.was_evicted {
            last.min(now + SWEEP_PAUSE_ON_DISK)
        } else {
            0
        };
        self.wake(key, first.max(patience).max(now + SWEEP_PAUSE));
        Some((queue, expired))
    }
}

impl From<Ticket> for Candidate {
    fn from(ticket: Ticket) -> Self {
        Self {
            position: ticket.position,
            page: ticket.page as usize,
        }
    }
}
