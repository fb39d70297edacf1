//! One consumer's prefetch, credit and unsettled deliveries.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::attachment::{Attachment, Stage};
use super::fifo::{Fifo, Span};
use crate::amqp::{Attach, Connection, Delivery, Ledger, Outcome, Payload, Source};
use crate::config::Acknowledge;
use crate::error::error;
use crate::message::{Arrival, Message, Origin};

pub const SELECTOR: &str = "jms-selector";
pub const BROWSE: &str = "copy";
pub const EXCLUSIVE: &str = "exclusive";

/// A message that the application has not seen.
struct Prefetched {
    head: Span,
    tail: Option<Bytes>,
    /// Its delivery id, unless the broker wants no outcome.
    id: Option<u32>,
    read_at: i64,
}

/// What a consumer was asked to do.
pub struct Settings {
    pub acknowledge: Acknowledge,
    pub prefetch: u32,
    pub prefetch_bytes: usize,
    pub retry_delay: Duration,
    pub max_retry_delay: Duration,
    pub has_selector: bool,
    pub browses: bool,
    pub is_exclusive: bool,
}

/// The link is being drained, so that all it has delivered can be handed back in order.
#[derive(Clone, Copy)]
pub struct Restart {
    pub since: Instant,
    /// What the application has seen and not acknowledged goes back too.
    pub recovers: bool,
    /// The prefetch is kept until its transaction has rolled back.
    pub awaits_rollback: bool,
}

pub struct ConsumerState {
    pub link: Attachment,
    /// Unique in the process, so that no message is settled on another consumer.
    pub number: u64,
    pub origin: Arc<Origin>,
    pub settings: Settings,
    /// Its own session, if that is transacted.
    pub transaction: Option<usize>,
    /// The session whose open transaction has received from it.
    pub enlisted_in: Option<usize>,

    heads: Fifo,
    prefetched: VecDeque<Prefetched>,
    prefetched_bytes: usize,
    /// Near the largest recent message.
    typical_size: usize,
    /// How many messages of that size to have fetched or on their way.
    target: u32,

    pub last_delivery: u64,
    /// Delivery ids, by the application's number for them.
    pub unsettled: Ledger<u32>,
    /// The most failures behind any message received since the last commit or restart.
    pub most_failures: u32,
    /// Failed deliveries, by the time at which they go back.
    pub retries: BTreeSet<(Instant, u32)>,

    pub restart: Option<Restart>,
    pub paused_until: Option<Instant>,
    /// Since when the broker has been asked whether it has anything.
    pub checking_since: Option<Instant>,
    pub found_empty: bool,
    /// How many answers that it has nothing are not to be believed yet.
    pub doubts: u8,
    pub has_warned: bool,
    /// When a receive last waited.
    pub wanted_at: Option<Instant>,
}

impl ConsumerState {
    pub fn new(link: Attachment, number: u64, origin: Origin, settings: Settings) -> Self {
        Self {
            link,
            number,
            origin: Arc::new(origin),
            transaction: None,
            enlisted_in: None,
            heads: Fifo::default(),
            prefetched: VecDeque::new(),
            prefetched_bytes: 0,
            typical_size: 0,
            target: settings.prefetch,
            settings,
            last_delivery: 0,
            unsettled: Ledger::default(),
            most_failures: 0,
            retries: BTreeSet::new(),
            restart: None,
            paused_until: None,
            checking_since: None,
            found_empty: false,
            doubts: 0,
            has_warned: false,
            wanted_at: None,
        }
    }

    /// No credit is given until the answer shows that the broker does what was asked of it.
    pub fn on_attached(&mut self, connection: &mut Connection, attach: &Attach) {
        self.link.stage = Stage::Attached;
        if let Some(feature) = attach
            .source
            .as_ref()
            .and_then(|source| self.ignored(source))
        {
            let cause = error!(Unsupported, "the broker does not support {feature} here");
            self.link.fail(connection, cause);
        }
    }

    fn ignored(&self, source: &Source) -> Option<&'static str> {
        let settings = &self.settings;
        if settings.has_selector && source.filter.get(SELECTOR).is_none() {
            Some("selectors")
        } else if settings.browses && source.distribution_mode != Some(BROWSE.into()) {
            Some("browsing")
        } else {
            let is_ignored = settings.is_exclusive && !source.capabilities.contains(EXCLUSIVE);
            is_ignored.then_some("exclusive consumers")
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self, delivery: &Delivery, read_at: i64) {
        let Payload { mut head, tail } = delivery.payload();
        let size = delivery.payload().len();
        let tail = match tail {
            None if size > Payload::COPY_LIMIT => {
                Some(Bytes::copy_from_slice(std::mem::take(&mut head)))
            }
            tail => tail.cloned(),
        };
        self.prefetched.push_back(Prefetched {
            head: self.heads.push(|out| out.extend_from_slice(head)).0,
            tail,
            id: (!delivery.settled).then_some(delivery.id),
            read_at,
        });
        self.prefetched_bytes += size;
        self.typical_size = size.max(self.typical_size - self.typical_size / 16);
        self.found_empty = false;
    }

    #[inline]
    pub fn has_prefetched(&self) -> bool {
        !self.prefetched.is_empty()
    }

    /// Loads the next message, and gives its delivery id if it needs an outcome.
    #[inline(always)]
    pub fn load_next(&mut self, message: &mut Message) -> Option<Option<u32>> {
        let next = self.prefetched.pop_front()?;
        let payload = Payload {
            head: self.heads.get(next.head),
            tail: next.tail.as_ref(),
        };
        self.prefetched_bytes -= payload.len();
        self.last_delivery += 1;
        let arrival = Arrival {
            receive_timestamp: next.read_at,
            consumer_id: self.number,
            delivery_id: self.last_delivery,
            origin: &self.origin,
        };
        message.load(payload, arrival);
        self.heads
            .keep_from(self.prefetched.front().map(|next| next.head));
        Some(next.id)
    }

    /// Whether it may ask the broker for messages.
    #[inline]
    pub fn is_flowing(&self) -> bool {
        self.link.is_attached()
            && self.link.error.is_none()
            && self.restart.is_none()
            && self.paused_until.is_none()
            && self.checking_since.is_none()
    }

    /// Renews credit when half is used, and says whether it did.
    #[inline(always)]
    pub fn top_up(&mut self, connection: &mut Connection) -> bool {
        let held = self.prefetched.len() as u32;
        let is_low = held <= self.target / 2
            && held + connection.credit(self.link.id) <= self.target / 2
            && self.prefetched_bytes <= self.settings.prefetch_bytes / 2
            && self.target > 0
            && self.is_flowing();
        if is_low {
            connection.grant(self.link.id, self.target - held, false);
        }
        is_low
    }

    /// Credit counts messages, so the limit in bytes is kept by cutting it when they are large.
    pub fn fit_credit_to_sizes(&mut self, connection: &mut Connection) {
        let fitting = self.settings.prefetch_bytes / self.typical_size.max(1);
        self.target = fitting.max(1).min(self.settings.prefetch as usize) as u32;
        let room = self.target.saturating_sub(self.prefetched.len() as u32);
        let credit = connection.credit(self.link.id);
        if credit > room.saturating_mul(2)
            && self.target < self.settings.prefetch
            && self.is_flowing()
        {
            connection.grant(self.link.id, room, false);
        }
    }

    /// Stops the flow, so that the prefetch can be handed back.
    pub fn begin_restart(&mut self, connection: &mut Connection, now: Instant) -> &mut Restart {
        let credit = connection.credit(self.link.id);
        if self.restart.is_none() && credit > 0 {
            connection.grant(self.link.id, credit, true);
        }
        (self.checking_since, self.found_empty) = (None, false);
        self.restart.get_or_insert(Restart {
            since: now,
            recovers: false,
            awaits_rollback: false,
        })
    }

    /// Hands back the prefetch, which does not count as a delivery.
    pub fn release_prefetch(&mut self, connection: &mut Connection) {
        for id in self
            .prefetched
            .drain(..)
            .filter_map(|prefetched| prefetched.id)
        {
            connection.settle(self.link.id, id, &Outcome::Released.into());
        }
        self.prefetched_bytes = 0;
        self.heads.keep_from(None);
    }

    /// Hands back, as failed deliveries, what the application has seen and not acknowledged.
    pub fn fail_unsettled(&mut self, connection: &mut Connection) {
        let retries = std::mem::take(&mut self.retries)
            .into_iter()
            .map(|(_, id)| id);
        for id in retries.chain(self.unsettled.drain().map(|(_, id)| id)) {
            connection.settle(self.link.id, id, &Outcome::FAILED.into());
        }
    }

    /// Puts what is unsettled out of the application's reach, to go back as failed.
    pub fn forget_unsettled(&mut self, now: Instant) {
        self.retries
            .extend(self.unsettled.drain().map(|(_, id)| (now, id)));
    }

    pub fn hand_back_everything(&mut self, connection: &mut Connection) {
        self.fail_unsettled(connection);
        self.release_prefetch(connection);
    }

    /// A link that an open transaction has used stays attached until that ends.
    pub fn has_closed(&self) -> bool {
        self.link.has_closed() || self.enlisted_in.is_some() && self.restart.is_none()
    }

    /// How long a message waits that has now failed once more than `failures` times.
    pub fn retry_delay(&self, failures: u32) -> Duration {
        let delay = (self.settings.retry_delay).saturating_mul(3_u32.saturating_pow(failures));
        delay.min(self.settings.max_retry_delay)
    }

    /// Holds back credit for as long as the most troubled of its recent messages must wait.
    pub fn pause_for_retry(&mut self, now: Instant) {
        let failures = std::mem::take(&mut self.most_failures);
        self.paused_until = Some(now + self.retry_delay(failures));
    }
}
