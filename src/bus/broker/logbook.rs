//! What the bus remembers of a destination's past: its count, its cache and its history.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

use super::Broker;
use super::envelope::Arrival;
use super::temporary::temporary_root;
use crate::amqp::Value;
use crate::bus::backlog::{Entry, Label, Share};
use crate::bus::catalog::numbers;
use crate::bus::config::Keeping;
use crate::bus::{Millis, NEVER};
use crate::error::Result;

/// Past twice this many topics with no cache or history, only this many recent ones are kept.
const MAX_IDLE: usize = 100_000;
/// The least time between two looks at a history for what is too old.
const TRIM_PAUSE: Millis = 250;

pub(super) struct Logbook {
    pub name: Arc<str>,
    pub is_topic: bool,
    pub keeping: Keeping,
    /// How many messages the topic has had, and the number of the last.
    pub sequence: u64,
    last_number: u64,
    pub cache: VecDeque<Cached>,
    /// Whether the cache has ever lost messages that it was meant to have.
    pub cache_lost: bool,
    pub history: VecDeque<Retained>,
    history_bytes: u64,
    /// The number and time of the last message that is not in the history.
    pub horizon: (u64, Millis),
    trim_at: Millis,
    in_catalog: bool,
    changed: bool,
}

pub(super) struct Cached {
    pub number: u64,
    pub due: Millis,
    pub entry: Entry,
}

pub(super) struct Retained {
    pub number: u64,
    pub time: Millis,
    pub due: Millis,
    pub expires: Millis,
    pub share: Share,
    pub grouped: bool,
}

#[derive(Default)]
pub(super) struct Logbooks {
    pub all: Slab<Logbook>,
    /// Of queues, and of topics.
    keys: [HashMap<Arc<str>, usize>; 2],
    /// How many there may be before the idle ones are looked over.
    crowded_at: usize,
    /// The logbook of each cached message, by its number, and the weight of them all.
    cached: BTreeMap<u64, usize>,
    cached_bytes: u64,
    trims: BTreeSet<(Millis, usize)>,
    /// Those whose entry in the catalog is out of date.
    changed: Vec<usize>,
}

impl Index<usize> for Logbooks {
    type Output = Logbook;

    fn index(&self, key: usize) -> &Logbook {
        &self.all[key]
    }
}

impl IndexMut<usize> for Logbooks {
    fn index_mut(&mut self, key: usize) -> &mut Logbook {
        &mut self.all[key]
    }
}

impl Logbook {
    fn catalog_name(&self) -> String {
        let kind = if self.is_topic { "topic" } else { "queue" };
        format!("{kind}:{}", self.name)
    }

    fn to_value(&self) -> Value {
        let (number, time) = self.horizon;
        let numbers = [self.sequence, self.last_number, number, time];
        Value::List(numbers.map(Value::ULong).into())
    }
}

impl Logbooks {
    pub fn find(&self, name: &str, is_topic: bool) -> Option<usize> {
        self.keys[usize::from(is_topic)].get(name).copied()
    }

    pub fn next_trim(&self) -> Millis {
        self.trims.first().map_or(NEVER, |(at, _)| *at)
    }

    fn note_change(&mut self, key: usize) {
        let book = &mut self.all[key];
        book.in_catalog = true;
        if !std::mem::replace(&mut book.changed, true) {
            self.changed.push(key);
        }
    }

    fn uncache(&mut self, key: usize, at: usize) {
        if let Some(cached) = self.all[key].cache.remove(at) {
            self.cached.remove(&cached.number);
            self.cached_bytes -= cached.entry.weight();
        }
    }

    fn trim_cache(&mut self, key: usize, max_bytes: u64) {
        while self[key].cache.len() > self[key].keeping.cache_messages as usize {
            self.uncache(key, 0);
        }
        while self.cached_bytes > max_bytes
            && let Some((_, &oldest)) = self.cached.first_key_value()
        {
            self[oldest].cache_lost = true;
            self.uncache(oldest, 0);
        }
    }

    fn plan_trim(&mut self, key: usize, at: Millis) {
        let before = std::mem::replace(&mut self[key].trim_at, at);
        if before != at {
            self.trims.remove(&(before, key));
            self.trims.extend((at != NEVER).then_some((at, key)));
        }
    }
}

impl Broker {
    fn keeping_of(&self, name: &str, is_topic: bool) -> Keeping {
        match is_topic {
            true if temporary_root(name).is_some() => Keeping::default(),
            true => self.config.keeping_of_topic(name),
            false => self.config.policy(name, false).keeping,
        }
    }

    /// Finds or starts a logbook. Its key is good until the next run.
    #[inline]
    pub(super) fn open_logbook(&mut self, name: &Arc<str>, is_topic: bool) -> usize {
        if let Some(key) = self.logbooks.find(name, is_topic) {
            return key;
        }
        let key = self.logbooks.all.insert(Logbook {
            name: name.clone(),
            is_topic,
            keeping: self.keeping_of(name, is_topic),
            sequence: 0,
            last_number: 0,
            cache: VecDeque::new(),
            cache_lost: false,
            history: VecDeque::new(),
            history_bytes: 0,
            horizon: (0, 0),
            trim_at: NEVER,
            in_catalog: false,
            changed: false,
        });
        self.logbooks.keys[usize::from(is_topic)].insert(name.clone(), key);
        key
    }

    pub(super) fn configure_logbooks(&mut self) {
        let keys: Vec<usize> = self.logbooks.all.iter().map(|(key, _)| key).collect();
        for key in keys {
            let book = &self.logbooks[key];
            self.logbooks[key].keeping = self.keeping_of(&book.name, book.is_topic);
            (self.logbooks).trim_cache(key, self.config.max_topic_cache_bytes.0);
            self.trim_history(key);
        }
    }

    /// Gives a topic's next sequence number.
    #[inline]
    pub(super) fn count_publication(&mut self, key: usize, number: u64, lasting: bool) -> u64 {
        let book = &mut self.logbooks[key];
        (book.sequence, book.last_number) = (book.sequence + 1, number);
        // After a restart, this is how the bus knows that the cache is incomplete.
        if !book.in_catalog && book.keeping.cache_messages > 0 && self.backlog.on_disk() {
            book.in_catalog = true;
            self.catalog.set(&book.catalog_name(), &book.to_value());
        }
        if lasting || book.in_catalog {
            self.logbooks.note_change(key);
        }
        self.logbooks[key].sequence
    }

    #[inline]
    pub(super) fn cache_message(&mut self, key: usize, number: u64, arrival: &Arrival) {
        let books = &mut self.logbooks;
        if books[key].keeping.cache_messages > 0 {
            let (due, entry) = (arrival.due, arrival.entry.clone());
            books.cached_bytes += entry.weight();
            books.cached.insert(number, key);
            books[key].cache.push_back(Cached { number, due, entry });
            books.trim_cache(key, self.config.max_topic_cache_bytes.0);
        }
    }

    /// Adds a message in the vault to the end of a history.
    pub(super) fn retain(&mut self, key: usize, label: &Label, stand_in: &Entry) {
        let book = &mut self.logbooks[key];
        // A subscription may have kept it in the store after the history had let it go.
        if let Some(share) = stand_in.share().filter(|_| label.number > book.horizon.0) {
            self.backlog.hold(share);
            book.history_bytes += u64::from(share.weight);
            book.history.push_back(Retained {
                number: label.number,
                time: label.time,
                due: label.due,
                expires: stand_in.expires,
                share,
                grouped: stand_in.grouped,
            });
        }
    }

    fn unretain(&mut self, key: usize, at: usize) -> Option<Retained> {
        let book = &mut self.logbooks[key];
        let retained = book.history.remove(at)?;
        book.history_bytes -= u64::from(retained.share.weight);
        self.backlog.release(retained.share);
        Some(retained)
    }

    fn set_horizon(&mut self, key: usize, horizon: (u64, Millis)) {
        self.logbooks[key].horizon = horizon;
        if self.backlog.on_disk() {
            self.logbooks.note_change(key);
        }
    }

    /// Lets go of what is past a history's limits. One that has none is left as it is, so that
    /// opening a store without its configuration loses nothing.
    pub(super) fn trim_history(&mut self, key: usize) {
        let retention = self.logbooks[key].keeping.retention(self.backlog.on_disk());
        let (max_bytes, max_age) = retention.unwrap_or((u64::MAX, NEVER));
        let at = loop {
            let book = &self.logbooks[key];
            let oldest = book.history.front();
            let too_old_at = oldest.map_or(NEVER, |it| it.time.saturating_add(max_age));
            if too_old_at > self.now && book.history_bytes <= max_bytes {
                break too_old_at.checked_next_multiple_of(TRIM_PAUSE);
            }
            if let Some(gone) = self.unretain(key, 0) {
                self.set_horizon(key, (gone.number, gone.time));
            }
        };
        self.logbooks.plan_trim(key, at.unwrap_or(NEVER));
    }

    /// Notes a message that is not retained. No replay may cross it, so the history goes.
    #[inline]
    pub(super) fn break_history(&mut self, key: usize, number: u64) {
        let book = &self.logbooks[key];
        if !book.history.is_empty() || book.horizon.0 > 0 {
            while self.unretain(key, 0).is_some() {}
            self.set_horizon(key, (number, self.now));
        }
    }

    /// Takes back a message that the store has refused.
    pub(super) fn forget_message(&mut self, key: usize, number: u64) {
        let Some(book) = self.logbooks.all.get(key) else {
            return;
        };
        let cached = book.cache.binary_search_by_key(&number, |it| it.number);
        if let Ok(at) = book.history.binary_search_by_key(&number, |it| it.number) {
            self.unretain(key, at);
        }
        if let Ok(at) = cached {
            self.logbooks.uncache(key, at);
        }
    }

    #[inline]
    pub(super) fn tend_logbooks(&mut self) {
        while let Some(&(at, key)) = self.logbooks.trims.first()
            && at <= self.now
        {
            self.trim_history(key);
        }
        if self.logbooks.all.len() > self.logbooks.crowded_at + 2 * MAX_IDLE {
            self.forget_idle_logbooks();
        }
    }

    #[cold]
    fn forget_idle_logbooks(&mut self) {
        let books = &mut self.logbooks;
        let idle =
            (books.all.iter()).filter(|(_, it)| it.cache.is_empty() && it.history.is_empty());
        let mut idle: Vec<_> = idle.map(|(key, it)| (it.last_number, key)).collect();
        books.crowded_at = books.all.len() - idle.len();
        idle.sort_unstable();
        for &(_, key) in &idle[..idle.len().saturating_sub(MAX_IDLE)] {
            books.plan_trim(key, NEVER);
            let book = books.all.remove(key);
            books.keys[usize::from(book.is_topic)].remove(&book.name);
            self.catalog.set(&book.catalog_name(), &Value::Null);
        }
        books.changed.retain(|key| books.all.contains(*key));
    }

    pub(super) fn catalog_logbooks(&mut self) {
        for key in std::mem::take(&mut self.logbooks.changed) {
            let book = &mut self.logbooks[key];
            book.changed = false;
            self.catalog.set(&book.catalog_name(), &book.to_value());
        }
    }

    /// Takes an entry of the catalog, if it is a logbook's.
    pub(super) fn recover_logbook(&mut self, catalog_name: &str, value: &Value) -> Result<()> {
        if let Some((kind, name)) = catalog_name.split_once(':') {
            let [sequence, last_number, number, time] = numbers(value)?;
            let key = self.open_logbook(&name.into(), kind == "topic");
            let book = &mut self.logbooks[key];
            (book.sequence, book.last_number) = (sequence, last_number);
            book.horizon = (number, time);
            (book.in_catalog, book.cache_lost) = (true, true);
        }
        Ok(())
    }
}
