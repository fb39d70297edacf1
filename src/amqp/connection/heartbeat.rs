//! Keeping an idle connection alive, and noticing a dead peer.

use std::time::{Duration, Instant};

use super::Connection;
use crate::amqp::{Condition, Performative, condition};
use crate::error::{Result, error};

/// Frames only set flags, which the ticks sample, so no frame costs a look at the clock.
#[derive(Debug, Default)]
pub(super) struct Heartbeat {
    pub silence_limit: Option<Duration>,
    heard_lately: bool,
    last_heard: Option<Instant>,
    period: Option<Duration>,
    period_end: Option<Instant>,
}

impl Heartbeat {
    /// With a frame in every period, no gap reaches two thirds of the peer's limit.
    pub fn pace_for(&mut self, peer_limit_ms: Option<u32>) {
        let period = |limit: u32| Duration::from_millis(u64::from(limit / 3).max(10));
        self.period = peer_limit_ms.filter(|limit| *limit > 0).map(period);
    }
}

impl Connection {
    /// Notes that bytes arrived, though perhaps no whole frame.
    #[inline]
    pub fn heard(&mut self) {
        self.heartbeat.heard_lately = true;
    }

    /// Sends a heartbeat if one is due, and says when to call again. Call it also after each
    /// side's open. It fails, closing the connection, when the peer has been silent too long.
    pub fn tick(&mut self, now: Instant) -> Result<Option<Instant>> {
        let heartbeat = &mut self.heartbeat;
        if let Some(period) = heartbeat.period
            && self.out.open_sent
            && heartbeat.period_end.is_none_or(|end| end <= now)
        {
            if !self.out.sent_lately {
                self.out.send(0, Performative::Heartbeat);
            }
            self.out.sent_lately = false;
            heartbeat.period_end = Some(now + period);
        }
        let Some(limit) = heartbeat.silence_limit else {
            return Ok(heartbeat.period_end);
        };
        if std::mem::take(&mut heartbeat.heard_lately) {
            heartbeat.last_heard = Some(now);
        }
        if now.duration_since(*heartbeat.last_heard.get_or_insert(now)) >= limit {
            let cause = error!(
                Connection,
                "idle timeout: the peer was silent for {limit:?}"
            );
            let name = condition::RESOURCE_LIMIT_EXCEEDED;
            self.close(Some(Condition::new(name, cause.message())));
            return Err(cause);
        }
        let check = now + limit / 4;
        Ok(Some(
            heartbeat.period_end.map_or(check, |end| end.min(check)),
        ))
    }
}
