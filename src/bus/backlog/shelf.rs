//! One queue's index of its pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::page::{BANDS, Lane, Position};

/// A queue's part of the backlog.
#[derive(Debug)]
pub struct Shelf {
    pub(super) queue: usize,
    pub name: Arc<str>,
    /// The weight of its messages, whether waiting, delayed or out with a consumer.
    pub bytes: u64,
    /// The pages below this number are in doubt since a crash.
    pub doubted_below: u64,
    /// Every page, by lane and number.
    pub(super) pages: BTreeMap<(Lane, u64), usize>,
    /// The pages with a message to hand out, by their first position.
    pub(super) ready: BTreeMap<Position, usize>,
    /// The page that each band last added to.
    pub(super) last: [Option<usize>; BANDS],
}

impl Shelf {
    pub fn new(queue: usize, name: Arc<str>) -> Self {
        Self {
            queue,
            name,
            bytes: 0,
            doubted_below: 0,
            pages: BTreeMap::new(),
            ready: BTreeMap::new(),
            last: [None; BANDS],
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline]
    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The pages of delayed messages, soonest first.
    pub fn delayed(&self) -> impl Iterator<Item = (Lane, usize)> {
        let pages = self.pages.range((Lane::FIRST_DELAYED, 0)..);
        pages.map(|((lane, _), key)| (*lane, *key))
    }

    #[inline]
    pub(super) fn last_page(&self, lane: Lane) -> Option<usize> {
        match lane.band() {
            Some(band) => self.last[band],
            None => {
                let mut pages = self.pages.range((lane, 0)..=(lane, u64::MAX));
                pages.next_back().map(|(_, key)| *key)
            }
        }
    }
}
