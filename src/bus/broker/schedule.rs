//! What time does to messages: expiry, and the end of a delay.

use super::envelope::{Arrival, due_time, sections_of};
use super::{Broker, WORK_PER_RUN};
use crate::bus::backlog::Lane;
use crate::message::Blanks;

const PAGES_PER_RUN: usize = WORK_PER_RUN / 128;

impl Broker {
    pub(super) fn wake_pages(&mut self) {
        for _ in 0..PAGES_PER_RUN {
            let Some((queue, expired)) = self.backlog.wake_up(self.now) else {
                return;
            };
            expired
                .into_iter()
                .for_each(|candidate| self.expire(queue, candidate));
            self.stir(queue);
        }
    }

    /// Moves each delayed message whose lane has come up to a finer lane or into the queue proper,
    /// and says whether that is finished.
    pub(super) fn ripen(&mut self, key: usize) -> bool {
        for _ in 0..PAGES_PER_RUN {
            let shelf = &self.queues[key].shelf;
            let mut due = shelf.delayed().take_while(|(lane, _)| lane.0 <= self.now);
            let next = due.find(|(_, page)| self.backlog.ready_in(*page).next().is_some());
            drop(due);
            let Some((lane, page)) = next
                .filter(|(_, page)| self.backlog.demand(shelf, *page, self.config.read_ahead()))
            else {
                return true;
            };
            for candidate in self.backlog.ready_in(page) {
                let shelf = &mut self.queues[key].shelf;
                let Some((message, failures)) = self.backlog.peek(candidate) else {
                    self.backlog.fetch(shelf, candidate, 0);
                    return true;
                };
                let (due, priority) =
                    sections_of(message).map_or((0, 0), |it| (due_time(&it), it.priority()));
                let ticket = self.backlog.take(shelf, candidate);
                let Some(entry) = self.backlog.remove(shelf, ticket) else {
                    continue;
                };
                let ticket = if due > lane.0 {
                    self.backlog.push(shelf, Lane::of_delay(lane.0, due), entry)
                } else {
                    let (due, blanks) = (0, Blanks::default());
                    let arrival = Arrival {
                        entry,
                        priority,
                        due,
                        blanks,
                    };
                    self.place(key, arrival)
                };
                // Its time may have come, and it may have gone out, just before a crash.
                if failures > 0 && due <= self.start_time {
                    self.backlog.count_failure(ticket);
                }
                self.show(key, ticket);
            }
        }
        false
    }
}
