//! Counting a queue's messages, and finding its oldest, without loading any.

use super::page::{BANDS, Lane, Page, slots};
use super::{Backlog, Entry, Shelf, Ticket};
use crate::bus::Millis;
use crate::message::Sections;
use crate::statistics::Figures;

/// How finely the times of arrivals are kept.
const GRAIN: Millis = 1000;

/// When a page's messages came. A time of 0 is not known.
#[derive(Debug, Default)]
pub struct Arrivals {
    first: Millis,
    /// Each slot that was filled at least a grain after the last that is noted.
    later: Vec<(u8, Millis)>,
}

impl Arrivals {
    fn of(&self, slot: usize) -> Millis {
        let noted = self.later.iter().rfind(|(at, _)| usize::from(*at) <= slot);
        noted.map_or(self.first, |(_, time)| *time)
    }
}

impl Page {
    fn oldest(&self) -> Option<Millis> {
        Some(self.arrivals.of(slots(self.live).next()?))
    }
}

impl Backlog {
    #[inline]
    pub fn note_arrival(&mut self, ticket: Ticket, now: Millis) {
        let arrivals = &mut self.pages[ticket.page as usize].arrivals;
        let last = arrivals.later.last().map_or(arrivals.first, |it| it.1);
        match ticket.position.slot() {
            0 => arrivals.first = now,
            slot if now >= last + GRAIN => arrivals.later.push((slot as u8, now)),
            _ => {}
        }
    }

    /// The store does not keep arrivals, so a recovered page has its first message's own time.
    pub(super) fn estimate_arrivals(&self, first: &Entry) -> Arrivals {
        let time = match first.share() {
            Some(share) => (self.vault_page(share.position)).and_then(|it| self.pages[it].oldest()),
            None => Sections::parse(first.payload()).ok().and_then(|sections| {
                let time = sections.creation_time().max(sections.delivery_time());
                time?.try_into().ok()
            }),
        };
        Arrivals {
            first: time.unwrap_or(0),
            later: Vec::new(),
        }
    }

    /// Adds what a queue holds to `figures`.
    pub fn count(&self, shelf: &Shelf, figures: &mut Figures) {
        figures.bytes += shelf.bytes;
        for page in shelf.pages.values().map(|key| &self.pages[*key]) {
            let [live, out] =
                [page.live, page.live & page.out].map(|it| u64::from(it.count_ones()));
            figures.depth += live;
            if page.lane.band().is_some() {
                figures.ready += live - out;
                figures.unacknowledged += out;
            } else {
                figures.delayed += live;
            }
        }
    }

    /// When the oldest message of a queue that is not delayed came. `unknown` stands in for a time
    /// that was lost.
    pub fn oldest(&self, shelf: &Shelf, unknown: Millis) -> Option<Millis> {
        let heads = (0..BANDS as u64).map(Lane).filter_map(|lane| {
            let (_, key) = shelf.pages.range((lane, 0)..=(lane, u64::MAX)).next()?;
            self.pages[*key].oldest()
        });
        heads.map(|it| if it == 0 { unknown } else { it }).min()
    }
}
