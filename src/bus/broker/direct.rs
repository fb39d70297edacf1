//! The direct messages that wait for one subscription: the only messages that are ever dropped.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::bus::backlog::{Entry, Position};

const DEFAULT_MESSAGES: usize = 1000;
const MAX_BYTES: u64 = 16 << 20;
const CLASSES: usize = 3;

/// What a subscriber asks for.
#[derive(Clone, Copy)]
pub(super) struct DirectOptions {
    pub max_messages: usize,
    pub drops_newest: bool,
    pub elides: bool,
}

impl Default for DirectOptions {
    fn default() -> Self {
        Self {
            max_messages: DEFAULT_MESSAGES,
            drops_newest: false,
            elides: false,
        }
    }
}

/// A direct message, shared by all that wait for it.
pub(super) struct Direct {
    pub entry: Entry,
    /// Its place among the bus's messages.
    pub number: u64,
    /// The end of the vault when it came, which is its place among the guaranteed messages.
    pub mark: Position,
    pub class: usize,
    /// Its topic, if a newer message there may replace it.
    pub elidable_on: Option<Arc<str>>,
}

pub(super) struct Waiting {
    pub message: Arc<Direct>,
    pub follows_gap: bool,
}

#[derive(Default)]
pub(super) struct DirectBuffer {
    options: DirectOptions,
    /// By class of service, each in order of number.
    classes: [VecDeque<Waiting>; CLASSES],
    len: usize,
    bytes: u64,
    /// The class and number of the elidable message of each topic.
    elidable: HashMap<Arc<str>, (usize, u64)>,
    /// Whether the next to arrive follows a gap.
    ends_in_gap: bool,
}

impl Direct {
    pub fn class_of(class_of_service: i64) -> usize {
        class_of_service.clamp(0, CLASSES as i64 - 1) as usize
    }
}

impl DirectBuffer {
    pub fn set_options(&mut self, options: DirectOptions) {
        self.options = options;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether adding a message may cost another.
    #[inline]
    pub fn is_tight_for(&self, message: &Direct) -> bool {
        self.len >= self.options.max_messages
            || self.bytes + message.entry.weight() > MAX_BYTES
            || (self.options.elides && message.elidable_on.is_some())
    }

    pub fn push(&mut self, message: Arc<Direct>) {
        let (class, number) = (message.class, message.number);
        if let Some(topic) = message.elidable_on.as_ref().filter(|_| self.options.elides) {
            if let Some(&(class, older)) = self.elidable.get(topic) {
                let at = self.place_of(class, older);
                if self.remove(class, at).is_some_and(|it| it.follows_gap) {
                    self.note_gap(older);
                }
            }
            self.elidable.insert(topic.clone(), (class, number));
        }
        self.len += 1;
        self.bytes += message.entry.weight();
        self.classes[class].push_back(Waiting {
            message,
            follows_gap: std::mem::take(&mut self.ends_in_gap),
        });
        while self.len > 1
            && (self.len > self.options.max_messages || self.bytes > MAX_BYTES)
            && let Some(lowest) = self.classes.iter().position(|class| !class.is_empty())
        {
            let at = match self.options.drops_newest {
                true => self.classes[lowest].len() - 1,
                false => 0,
            };
            if let Some(dropped) = self.remove(lowest, at) {
                self.note_gap(dropped.message.number);
            }
        }
    }

    fn place_of(&self, class: usize, number: u64) -> usize {
        let waiting = &self.classes[class];
        match waiting.front() {
            Some(first) if first.message.number >= number => 0,
            _ => waiting.partition_point(|it| it.message.number < number),
        }
    }

    /// The class and place of the first message with at least this number.
    fn first_from(&self, number: u64) -> Option<(usize, usize)> {
        let firsts = (0..CLASSES).filter_map(|class| {
            let at = self.place_of(class, number);
            Some((self.classes[class].get(at)?.message.number, class, at))
        });
        firsts.min().map(|(_, class, at)| (class, at))
    }

    /// Marks whichever message comes next after one that was dropped.
    pub fn note_gap(&mut self, dropped: u64) {
        match self.first_from(dropped) {
            Some((class, at)) => self.classes[class][at].follows_gap = true,
            None => self.ends_in_gap = true,
        }
    }

    fn remove(&mut self, class: usize, at: usize) -> Option<Waiting> {
        let waiting = self.classes[class].remove(at)?;
        let message = &waiting.message;
        self.len -= 1;
        self.bytes -= message.entry.weight();
        if let Some(topic) = &message.elidable_on
            && self.elidable.get(topic) == Some(&(class, message.number))
        {
            self.elidable.remove(topic);
        }
        Some(waiting)
    }

    pub fn first(&self) -> Option<&Direct> {
        let (class, at) = self.first_from(0)?;
        Some(&self.classes[class][at].message)
    }

    pub fn pop(&mut self) -> Option<Waiting> {
        let (class, at) = self.first_from(0)?;
        self.remove(class, at)
    }
}
