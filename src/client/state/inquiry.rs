//! Asking the broker, by a drain, whether it has anything for a consumer.

use std::time::{Duration, Instant};

/// The late end of an earlier drain can pass for the answer to this one. Up to two can be under way.
const DOUBTS: u8 = 2;

/// How long a drain may go unanswered before it is asked for again.
const REPEAT: Duration = Duration::from_millis(500);

/// How long a broker that ends drains late is given to do so. A drain asked for at once would be cut
/// short by that end and leave its own behind, and so on without limit.
const SPACING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Inquiry {
    /// Since when the answer has been awaited.
    pub since: Option<Instant>,
    pub found_empty: bool,
    /// No drain is asked for until then, so that a late end finds none to take.
    pub barred_until: Option<Instant>,
    repeated_at: Option<Instant>,
    /// Whether the broker has been prompted since the last delivery or restart.
    was_prompted: bool,
    /// How many answers that it has nothing are not to be believed yet.
    doubts: u8,
}

impl Inquiry {
    /// Begins one, unless the answer is known or it is too soon.
    pub fn ask(&mut self, now: Instant) -> bool {
        let may_ask = !self.found_empty && self.barred_until.is_none();
        if may_ask {
            self.since = Some(now);
        }
        may_ask
    }

    /// Begins one only to stir the broker, unless that has been done. Its answer is not kept.
    pub fn prompt(&mut self, now: Instant) -> bool {
        let may_prompt = !std::mem::replace(&mut self.was_prompted, true);
        if may_prompt {
            (self.since, self.doubts) = (Some(now), self.doubts.max(1));
        }
        may_prompt
    }

    #[inline(always)]
    pub fn forget_answer(&mut self) {
        (self.found_empty, self.was_prompted) = (false, false);
    }

    /// Ends the one under way, if any, and says whether there was one.
    pub fn answer(&mut self, has_messages: bool) -> bool {
        let was_asking = self.since.take().is_some();
        if was_asking {
            self.found_empty = !has_messages && self.doubts == 0;
            self.doubts = match has_messages {
                true => DOUBTS,
                false => self.doubts.saturating_sub(1),
            };
        }
        was_asking
    }

    /// Allows for a late end of the drain that has just answered, or been part of a restart.
    pub fn expect_late_end(&mut self, now: Instant, was_asking: bool, has_restarted: bool) {
        self.barred_until.take_if(|until| *until <= now);
        if has_restarted {
            self.doubts = DOUBTS;
        }
        if has_restarted || was_asking && !self.found_empty {
            self.barred_until = Some(now + SPACING);
        }
    }

    /// Whether to ask again for a drain that began at `since`. Artemis ignores one that comes just
    /// as it is finishing the one before.
    pub fn repeats(&mut self, since: Instant, now: Instant) -> bool {
        let is_due = now >= self.repeated_at.map_or(since, |at| at.max(since)) + REPEAT;
        if is_due {
            self.repeated_at = Some(now);
        }
        is_due
    }
}
