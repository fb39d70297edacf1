//! The one copy of each message that several queues have.
//!
//! The vault is a shelf like a queue's, from which nothing is handed out. Queues hold shares in its
//! messages, and a message goes when its last share does. The counts are not stored: they are
//! worked out again after a restart.

use std::collections::BTreeSet;

use super::entry::{Content, Entry, Share};
use super::page::{Lane, Mask, Page, Position, Residence, SLOTS, slots};
use super::record::Replayed;
use super::{Backlog, Candidate, Label, Shelf, Ticket};
use crate::error::{Result, error};

const LANE: Lane = Lane(0);

#[derive(Debug, Default)]
pub(super) struct Vault {
    /// Absent until it is needed, and while it is being changed.
    shelf: Option<Box<Shelf>>,
    /// Past every position in it.
    end: Position,
    /// Messages that had no shares at some time since the last sweep.
    unheld: Vec<Position>,
    /// The key and number of a page of shares, and the number of the vault's page that it awaits.
    waiting: BTreeSet<(usize, u64, u64)>,
}

/// What stays in memory of a message in the vault.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    shares: u32,
    weight: u32,
}

/// A page's shares in one page of the vault.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    page: u64,
    slots: Mask,
}

impl Holding {
    fn positions(self) -> impl Iterator<Item = Position> {
        slots(self.slots).map(move |slot| Position(self.page * SLOTS as u64).plus(slot))
    }
}

impl Share {
    fn page(self) -> u64 {
        self.position.0 / SLOTS as u64
    }

    fn bit(self) -> Mask {
        1 << self.position.slot()
    }
}

impl Page {
    pub(super) fn note_share(&mut self, share: Share) {
        let (page, slots) = (share.page(), share.bit());
        match self.holdings.last_mut() {
            Some(last) if last.page == page && last.slots & slots == 0 => last.slots |= slots,
            _ => self.holdings.push(Holding { page, slots }),
        }
    }

    pub(super) fn forget_share(&mut self, share: Share) {
        let holds = |it: &&mut Holding| it.page == share.page() && it.slots & share.bit() != 0;
        if let Some(holding) = self.holdings.iter_mut().find(holds) {
            holding.slots &= !share.bit();
        }
    }
}

impl Backlog {
    fn with_vault<T>(&mut self, act: impl FnOnce(&mut Self, &mut Shelf) -> T) -> T {
        let shelf = self.vault.shelf.take();
        let mut shelf = shelf.unwrap_or_else(|| Box::new(Shelf::new(usize::MAX, "".into())));
        let result = act(self, &mut shelf);
        self.vault.shelf = Some(shelf);
        result
    }

    pub(super) fn vault_page(&self, position: Position) -> Option<usize> {
        let pages = &self.vault.shelf.as_ref()?.pages;
        pages.get(&(LANE, position.0 / SLOTS as u64)).copied()
    }

    fn tally(&mut self, position: Position) -> Option<&mut Tally> {
        let key = self.vault_page(position)?;
        let page = &mut self.pages[key];
        let live = page.live & (1 << position.slot()) != 0;
        page.tallies.get_mut(position.slot()).filter(|_| live)
    }

    /// Puts a message in the vault, and gives an entry that stands for it. The next sweep removes
    /// it unless that entry has been pushed or [held](Self::hold).
    pub fn deposit(&mut self, entry: Entry) -> Entry {
        let weight = entry.weight() as u32;
        let share = |position| Content::Shared(Share { position, weight });
        let mut stand_in = entry.with(share(Position::END));
        let ticket = self.with_vault(|backlog, shelf| backlog.push(shelf, LANE, entry));
        let tallies = &mut self.pages[ticket.page as usize].tallies;
        tallies.push(Tally { shares: 0, weight });
        self.vault.unheld.push(ticket.position);
        self.vault.end = ticket.position.plus(1);
        stand_in.content = share(ticket.position);
        stand_in
    }

    pub fn hold(&mut self, share: Share) {
        if let Some(tally) = self.tally(share.position) {
            tally.shares += 1;
        }
    }

    pub fn release(&mut self, share: Share) {
        self.release_at(share.position);
    }

    fn release_at(&mut self, position: Position) {
        if let Some(tally) = self.tally(position) {
            tally.shares -= 1;
            if tally.shares == 0 {
                self.vault.unheld.push(position);
            }
        }
    }

    /// Gives up the shares that a dropped page still had. They include those that were removed
    /// while it was on disk.
    pub(super) fn release_all(&mut self, page: &Page) {
        for position in page.holdings.iter().flat_map(|it| it.positions()) {
            self.release_at(position);
        }
    }

    /// Removes the messages that nobody has a share in.
    #[inline]
    pub fn sweep(&mut self) {
        while let Some(position) = self.vault.unheld.pop() {
            if let Some(&mut Tally { shares: 0, weight }) = self.tally(position)
                && let Some(page) = self.vault_page(position)
            {
                let ticket = Ticket {
                    position,
                    page: page as u32,
                    weight,
                };
                self.with_vault(|backlog, shelf| backlog.remove(shelf, ticket));
            }
        }
    }

    pub(super) fn shared(&self, share: Share) -> Option<&Entry> {
        let entries = &self.pages[self.vault_page(share.position)?].entries;
        entries.get(share.position.slot())?.as_ref()
    }

    /// A mark that comes after every message that has been deposited.
    pub fn vault_end(&self) -> Position {
        self.vault.end
    }

    /// Whether a message may have come before such a mark.
    pub fn precedes(&self, candidate: Candidate, mark: Position) -> bool {
        let share = self.entry(candidate).and_then(Entry::share);
        share.is_none_or(|share| share.position < mark)
    }

    /// Asks for what [`Self::peek`] lacks to show a message. Its queue is named when that comes.
    pub fn fetch(&mut self, shelf: &Shelf, candidate: Candidate, read_ahead: u64) {
        if self.demand(shelf, candidate.page, read_ahead)
            && let Some(share) = self.entry(candidate).and_then(Entry::share)
            && let Some(awaited) = self.vault_page(share.position)
            && !self.with_vault(|backlog, vault| backlog.demand(vault, awaited, read_ahead))
        {
            // Otherwise, in a small cache, each of the two pages would push out the other.
            let page = &mut self.pages[candidate.page];
            self.cache.spare(page);
            let waiter = (candidate.page, page.number, share.page());
            self.vault.waiting.insert(waiter);
        }
    }

    /// Adds the queues whose wait for the vault is over.
    pub(super) fn end_waits(&mut self, queues: &mut Vec<usize>) {
        for waiter @ (key, number, awaited) in std::mem::take(&mut self.vault.waiting) {
            let awaited = self.vault_page(Position(awaited * SLOTS as u64));
            if awaited.is_some_and(|key| self.pages[key].residence == Residence::Loading) {
                self.vault.waiting.insert(waiter);
            } else if let Some(page) = self.pages.get_mut(key).filter(|it| it.number == number) {
                self.cache.stop_sparing(key, page);
                queues.push(page.queue);
            }
        }
    }

    /// Rebuilds a page of the vault, and gives stand-ins for its retained messages.
    pub fn recover_vault(&mut self, number: u64, log: Replayed) -> Vec<(Label, Entry)> {
        let start = Position(number * SLOTS as u64);
        let mut tallies = vec![Tally::default(); log.entries.len()];
        let mut retained = Vec::new();
        for slot in slots(log.stored & log.persistent) {
            let Some(entry) = &log.entries[slot] else {
                continue;
            };
            let (position, weight) = (start.plus(slot), entry.weight() as u32);
            tallies[slot].weight = weight;
            let stand_in = entry.with(Content::Shared(Share { position, weight }));
            retained.extend(entry.label.clone().map(|label| (*label, stand_in)));
        }
        self.with_vault(|backlog, shelf| backlog.recover(shelf, number, log));
        if let Some(key) = self.vault_page(start) {
            self.pages[key].tallies = tallies;
        }
        self.vault.end = start.plus(SLOTS);
        retained
    }

    /// Counts the shares of all recovered pages, and removes what has none.
    pub fn count_shares(&mut self) -> Result<()> {
        let keys: Vec<usize> = self.pages.iter().map(|(key, _)| key).collect();
        for &key in &keys {
            for holding in self.pages[key].holdings.clone() {
                for position in holding.positions() {
                    let lost = || error!(Storage, "the store has lost a shared message");
                    self.tally(position).ok_or_else(lost)?.shares += 1;
                }
            }
        }
        for key in keys {
            let page = &self.pages[key];
            let unheld = slots(page.live)
                .filter(|&slot| page.tallies.get(slot).is_some_and(|it| it.shares == 0));
            let unheld = unheld.map(|slot| page.start().plus(slot));
            self.vault.unheld.extend(unheld);
        }
        self.sweep();
        Ok(())
    }
}
