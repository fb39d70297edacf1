//! Deliveries that may still come on a link whose credit shows that none can.

use std::time::{Duration, Instant};

use crate::amqp::{Connection, LinkId};

/// How long another broker has to answer a cut of credit, after which it is taken to have heard.
const CUT_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Stragglers {
    cut_at: Option<Instant>,
    /// At most how many new messages may come ahead of the failed ones that were handed back.
    overtakers: u32,
}

impl Stragglers {
    /// The broker may have used the old credit before it hears of this.
    pub fn cut_credit(&mut self, connection: &mut Connection, link: LinkId, to: u32, now: Instant) {
        connection.cut(link, to);
        self.cut_at = Some(now);
    }

    /// Whether what was sent on credit that has since been cut may still be on its way.
    pub fn may_follow_cut(
        &self,
        connection: &Connection,
        link: LinkId,
        always_answers: bool,
        now: Instant,
    ) -> bool {
        let may_answer = |cut_at| always_answers || now < cut_at + CUT_PATIENCE;
        self.cut_at.is_some_and(may_answer) && connection.has_unanswered_cut(link)
    }

    /// For a broker that takes more from its queue than a drain asks for, and sends that first.
    pub fn expect_overtakers(&mut self, prefetch: u32) {
        self.overtakers = prefetch.max(1).saturating_mul(2);
    }

    #[inline(always)]
    pub fn may_overtake(&self) -> bool {
        self.overtakers > 0
    }

    /// The first message to come that is not new shows that no more can overtake.
    pub fn note_arrival(&mut self, is_new: bool) {
        self.overtakers = if is_new { self.overtakers - 1 } else { 0 };
    }
}
