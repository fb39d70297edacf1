//! How far a consumer has looked, so that it looks at no message twice without cause.

use std::collections::BTreeSet;

use crate::bus::backlog::{BANDS, Backlog, Candidate, Position, Shelf};

/// Past this many, returned messages are found by going over the queue again.
const MAX_RETURNED: usize = 4096;

pub(super) struct Cursor {
    /// For each band, the first position not yet looked at.
    next: [Position; BANDS],
    /// Positions before those, whose messages have since become ready.
    returned: BTreeSet<Position>,
    /// For each band, the first message passed over because another consumer had its group.
    first_foreign: [Position; BANDS],
    /// Whether it has ever passed over a message. If not, going back costs nothing.
    choosy: bool,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            next: Default::default(),
            returned: BTreeSet::new(),
            first_foreign: [Position::END; BANDS],
            choosy: false,
        }
    }
}

impl Cursor {
    /// The first ready message that it has not looked at.
    #[inline]
    pub fn peek(&mut self, backlog: &Backlog, shelf: &Shelf) -> Option<Candidate> {
        let ahead = backlog.next_ready(shelf, &self.next);
        while let Some(&position) = self.returned.first()
            && ahead.is_none_or(|ahead| position < ahead.position)
        {
            if let Some(returned) = backlog.ready_at(shelf, position) {
                return Some(returned);
            }
            self.returned.pop_first();
        }
        ahead
    }

    pub fn has_passed(&self, position: Position) -> bool {
        position < self.next[position.band()]
    }

    /// Moves past the message that [`Cursor::peek`] gave, which is taken.
    #[inline]
    pub fn advance(&mut self, position: Position) {
        let next = &mut self.next[position.band()];
        *next = position.plus(1).max(*next);
        if !self.returned.is_empty() {
            self.returned.remove(&position);
        }
    }

    /// Moves past a message that stays ready.
    #[inline]
    pub fn pass(&mut self, position: Position) {
        self.choosy = true;
        self.advance(position);
    }

    /// The same, for a message that it may have if its group becomes free.
    pub fn pass_foreign(&mut self, position: Position) {
        let first = &mut self.first_foreign[position.band()];
        *first = position.min(*first);
        self.pass(position);
    }

    /// Notes that a message is ready, which it may have gone past while it was not.
    pub fn revisit(&mut self, position: Position, backlog: &Backlog, shelf: &Shelf) {
        if !self.has_passed(position) {
            return;
        }
        if !self.choosy {
            return self.rewind(position);
        }
        self.returned.insert(position);
        if self.returned.len() > MAX_RETURNED {
            self.returned
                .retain(|&position| backlog.ready_at(shelf, position).is_some());
            if self.returned.len() > MAX_RETURNED / 2 {
                std::mem::take(&mut self.returned)
                    .into_iter()
                    .for_each(|at| self.rewind(at));
            }
        }
    }

    pub fn revisit_foreign(&mut self) {
        let firsts = std::mem::replace(&mut self.first_foreign, [Position::END; BANDS]);
        for (next, first) in self.next.iter_mut().zip(firsts) {
            *next = first.min(*next);
        }
    }

    fn rewind(&mut self, position: Position) {
        let next = &mut self.next[position.band()];
        *next = position.min(*next);
    }
}
