//! What a consumer has handed out, for a broker that may not count those deliveries when it loses
//! the connection.

use std::collections::HashSet;

use crate::message::Message;

#[derive(Default)]
pub struct Sightings {
    /// Each delivery's number, and the identity of its message.
    recent: Vec<(u64, u64)>,
    /// At this length, `recent` is thinned.
    limit: usize,
    /// What an earlier attachment handed out, and this one has not.
    expected: HashSet<u64>,
}

impl Sightings {
    /// Remembers a delivery, and marks its message if an earlier attachment handed it out. The
    /// broker may not have heard how the last `in_flight` deliveries ended.
    #[inline(never)]
    pub fn note(
        &mut self,
        delivery: u64,
        message: &mut Message,
        in_flight: u64,
        is_unsettled: impl Fn(u64) -> bool,
    ) {
        let identity = message.identity();
        if !self.expected.is_empty() && self.expected.remove(&identity) {
            message.mark_redelivered();
        }
        if self.recent.len() >= self.limit {
            self.recent
                .retain(|(old, _)| delivery - old <= in_flight || is_unsettled(*old));
            self.limit = 2 * self.recent.len() + 16;
        }
        self.recent.push((delivery, identity));
    }

    pub fn expect_repeats(&mut self) {
        self.expected = self.recent.iter().map(|(_, identity)| *identity).collect();
    }
}
