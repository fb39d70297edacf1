//! Bookkeeping for deliveries, which are numbered in order and mostly settled in order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// A map whose keys only rise. Taking the oldest entry is constant time, any other logarithmic,
/// and an entry that stays for ever does not keep later ones' memory.
#[derive(Debug)]
pub struct Ledger<T> {
    entries: VecDeque<(u64, Option<T>)>,
    len: usize,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            len: 0,
        }
    }
}

impl<T> Ledger<T> {
    /// How many entries there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds an entry, whose key is above all before it.
    #[inline]
    pub fn push(&mut self, key: u64, value: T) {
        debug_assert!(self.entries.back().is_none_or(|(last, _)| *last < key));
        self.entries.push_back((key, Some(value)));
        self.len += 1;
    }

    /// The entry with the lowest key.
    #[inline]
    pub fn first(&self) -> Option<(u64, &T)> {
        let (key, value) = self.entries.front()?;
        Some((*key, value.as_ref()?))
    }

    #[inline]
    fn position(&self, key: u64) -> usize {
        match self.entries.front() {
            Some((first, _)) if *first < key => self.entries.partition_point(|(k, _)| *k < key),
            _ => 0,
        }
    }

    /// The entry under `key`.
    pub fn get(&self, key: u64) -> Option<&T> {
        let (found, value) = self.entries.get(self.position(key))?;
        value.as_ref().filter(|_| *found == key)
    }

    /// Takes the entry under `key`.
    #[inline]
    pub fn remove(&mut self, key: u64) -> Option<T> {
        let position = self.position(key);
        let (_, value) = self.entries.get_mut(position).filter(|(k, _)| *k == key)?;
        let value = value.take()?;
        self.len -= 1;
        self.tidy();
        Some(value)
    }

    /// Takes the entries within `keys`, in order.
    #[inline]
    pub fn remove_range(&mut self, keys: RangeInclusive<u64>, mut each: impl FnMut(T)) {
        let position = self.position(*keys.start());
        for (key, value) in self.entries.range_mut(position..) {
            if *key > *keys.end() {
                break;
            }
            if let Some(value) = value.take() {
                self.len -= 1;
                each(value);
            }
        }
        self.tidy();
    }

    /// Drops the entries that `keep` does not want.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.entries
            .retain(|(_, value)| value.as_ref().is_some_and(&mut keep));
        self.len = self.entries.len();
    }

    /// Takes every entry, in order.
    pub fn drain(&mut self) -> impl Iterator<Item = (u64, T)> {
        self.len = 0;
        let present = |(key, value): (u64, Option<T>)| Some((key, value?));
        self.entries.drain(..).filter_map(present)
    }

    #[inline]
    fn tidy(&mut self) {
        while let Some((_, None)) = self.entries.front() {
            self.entries.pop_front();
        }
        if self.entries.len() > 2 * self.len + 64 {
            self.retain(|_| true);
        }
    }
}
