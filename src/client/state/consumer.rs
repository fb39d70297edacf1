//! One consumer's prefetch, credit and unsettled deliveries.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attachment::Attachment;
use super::inquiry::Inquiry;
use super::prefetch::Prefetch;
use super::respite::Respite;
use super::sightings::Sightings;
use super::stragglers::Stragglers;
use super::subscribing::{CACHE_LAST, REPLAY, ignored_feature};
use crate::amqp::{Attach, Connection, Delivery, Ledger, Outcome, Payload};
use crate::client::{Counter, Counters};
use crate::config::Acknowledge;
use crate::error::{Result, error};
use crate::logs::is_milestone;
use crate::message::{Arrival, Field, Message, Origin, Sections};

#[inline(never)]
fn failed_deliveries(delivery: &Delivery) -> u32 {
    Sections::parse(delivery.payload()).map_or(0, |sections| sections.delivery_count())
}

/// Messages that are this old when they come, and come this many at a time, are a backlog. The count
/// keeps a sender whose clock is slow from being taken for one.
const BACKLOG_AGE_MS: i64 = 100;
const BACKLOG_RUN: u64 = 4;
/// About what a socket holds. A broker that has more to send would stand idle during a respite.
const SOCKET_BYTES: usize = 256 << 10;

/// What a consumer's link is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Receive,
    Browse,
    /// The client's own inbox, for the replies to its requests.
    Replies,
    /// It only deletes a durable subscription, by closing.
    Unsubscribe,
}

/// What a consumer was asked to do.
pub struct Settings {
    pub purpose: Purpose,
    pub acknowledge: Acknowledge,
    pub prefetch: u32,
    pub prefetch_bytes: usize,
    pub retry_delay: Duration,
    pub max_retry_delay: Duration,
    pub replays: bool,
    pub subscription: Option<String>,
}

/// The link is being drained, so that all it has delivered can be handed back in order.
#[derive(Clone, Copy)]
pub struct Restart {
    pub since: Instant,
    /// What the application has seen and not acknowledged goes back too.
    pub recovers: bool,
    /// The prefetch is kept until its transaction has rolled back.
    pub awaits_rollback: bool,
    /// Failed deliveries are among what goes back.
    pub returns_failures: bool,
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
    /// Whether what it has delivered stays with its session when it closes.
    pub leaves_to_session: bool,
    /// Whether its link is named after a subscription, as another one may be.
    pub is_named: bool,
    /// After how many deliveries it rejects a message, where the broker leaves that to it.
    pub max_deliveries: Option<u32>,
    pub sightings: Option<Box<Sightings>>,

    pub prefetched: Prefetch,
    /// Near the largest recent message.
    typical_size: usize,
    /// How many messages of that size to have fetched or on their way.
    target: u32,

    pub last_delivery: u64,
    /// The last delivery of an earlier attachment. It, and those before it, settle nothing.
    pub last_stale: u64,
    /// Delivery ids, by the application's number for them.
    pub unsettled: Ledger<u32>,
    /// The most failures behind any message received since the last commit or restart.
    pub most_failures: u32,
    /// Failed deliveries, by the time at which they go back.
    pub retries: BTreeSet<(Instant, u32)>,

    pub restart: Option<Restart>,
    pub paused_until: Option<Instant>,
    pub inquiry: Inquiry,
    respite: Respite,
    pub stragglers: Stragglers,
    /// Whether the prefetch was last emptied by a run of messages that were old when they came.
    is_behind: bool,
    pub has_warned: bool,
    /// Whether what is unsettled goes back without counting as a failed delivery.
    pub releases_unsettled: bool,
    /// When a receive last waited.
    pub wanted_at: Option<Instant>,

    pub counted: Counters,
    /// How many messages the open transaction has received.
    pub in_transaction: u64,
}

impl ConsumerState {
    pub fn new(link: Attachment, number: u64, origin: Origin, settings: Settings) -> Self {
        Self {
            link,
            number,
            origin: Arc::new(origin),
            transaction: None,
            enlisted_in: None,
            leaves_to_session: false,
            is_named: false,
            max_deliveries: None,
            sightings: None,
            prefetched: Prefetch::default(),
            typical_size: 0,
            target: settings.prefetch,
            settings,
            last_delivery: 0,
            last_stale: 0,
            unsettled: Ledger::default(),
            most_failures: 0,
            retries: BTreeSet::new(),
            restart: None,
            paused_until: None,
            inquiry: Inquiry::default(),
            stragglers: Stragglers::default(),
            respite: Respite::default(),
            is_behind: false,
            has_warned: false,
            releases_unsettled: false,
            wanted_at: None,
            counted: Counters::default(),
            in_transaction: 0,
        }
    }

    /// No credit is given until the answer shows that the broker does what was asked of it.
    pub fn on_attached(&mut self, connection: &mut Connection, answer: &Attach) {
        self.link.on_attached();
        // A later attachment carries on with live messages.
        self.link
            .request
            .properties
            .0
            .retain(|(name, _)| name != CACHE_LAST);
        if let Some(feature) = ignored_feature(&self.link.request, answer, self.browses()) {
            let cause = error!(Unsupported, "the broker does not support {feature} here");
            self.link.fail(connection, cause);
        } else if self.settings.purpose == Purpose::Unsubscribe {
            self.link.is_closing = true;
            self.link.detach(connection);
        }
    }

    #[inline]
    pub fn browses(&self) -> bool {
        self.settings.purpose == Purpose::Browse
    }

    pub fn is_ready(&self) -> bool {
        match self.settings.purpose {
            Purpose::Unsubscribe => self.link.error.is_some(),
            _ => self.link.is_answered(),
        }
    }

    /// The result of opening it, once it [`Self::is_ready`].
    pub fn readiness(&mut self) -> Result<()> {
        match self.settings.purpose {
            Purpose::Unsubscribe if self.link.has_been_attached && self.link.is_gone() => {
                self.link.close_error.clone().map_or(Ok(()), Err)
            }
            _ => self.link.check(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self, connection: &mut Connection, delivery: &Delivery, read_at: i64) {
        if self.stragglers.may_overtake() && self.is_overtaking(delivery) {
            return connection.settle(self.link.id, delivery.id, &Outcome::Released.into());
        }
        if self
            .max_deliveries
            .is_some_and(|limit| !delivery.settled && failed_deliveries(delivery) >= limit)
        {
            let queue = self.origin.destination.name();
            tracing::info!("a message from {queue:?} has used up its deliveries, and is rejected");
            return connection.settle(self.link.id, delivery.id, &Outcome::Rejected(None).into());
        }
        // What a drain brings in only to be handed back needs no memory.
        let payload = self
            .restart
            .map_or(delivery.payload(), |_| Payload::default());
        let pooled;
        let payload = if payload.tail.is_none() && payload.len() > Payload::COPY_LIMIT {
            pooled = connection.pool.copy(payload.head);
            Payload {
                head: &[],
                tail: Some(&pooled),
            }
        } else {
            payload
        };
        self.prefetched
            .push(payload, (!delivery.settled).then_some(delivery.id), read_at);
        while let Some(dropped) = self.prefetched.drop_excess() {
            self.note_discarded();
            if let Some(id) = dropped.id {
                connection.settle(self.link.id, id, &Outcome::Accepted.into());
            }
        }
        self.typical_size =
            (delivery.payload().len()).max(self.typical_size - self.typical_size / 16);
        self.inquiry.forget_answer();
    }

    #[cold]
    fn is_overtaking(&mut self, delivery: &Delivery) -> bool {
        let is_new = !delivery.settled && failed_deliveries(delivery) == 0;
        self.stragglers.note_arrival(is_new);
        // Its drain has not shown that the broker is empty.
        if is_new {
            self.inquiry.answer(true);
            self.inquiry.forget_answer();
        }
        is_new
    }

    #[cold]
    fn note_discarded(&mut self) {
        self.counted[Counter::Discarded] += 1;
        let (count, topic) = (
            self.counted[Counter::Discarded],
            self.origin.destination.name(),
        );
        if is_milestone(count) {
            tracing::warn!(
                "the direct_buffer of a consumer of {topic:?} is full; dropped so far: {count}"
            );
        }
    }

    #[inline]
    pub fn has_prefetched(&self) -> bool {
        !self.prefetched.is_empty()
    }

    /// Loads the next message, and gives its delivery id if it needs an outcome.
    #[inline(always)]
    pub fn load_next(&mut self, message: &mut Message) -> Option<Option<u32>> {
        let arrived = self.prefetched.pop(|payload, arrived| {
            self.last_delivery += 1;
            let arrival = Arrival {
                receive_timestamp: arrived.read_at,
                consumer_id: self.number,
                delivery_id: self.last_delivery,
                origin: &self.origin,
            };
            message.load(payload, arrival);
            self.counted[Counter::ReceivedBytes] += payload.len() as u64;
        })?;
        if let Some(sightings) = &mut self.sightings {
            let in_flight = 2 * u64::from(self.settings.prefetch) + 16 + self.in_transaction;
            let is_unsettled = |delivery| self.unsettled.get(delivery).is_some();
            sightings.note(self.last_delivery, message, in_flight, is_unsettled);
        }
        self.counted[Counter::Redelivered] += u64::from(message.failed_deliveries() > 0);
        if self.prefetched.is_empty() {
            let is_old = |sent_at| sent_at < arrived.read_at - BACKLOG_AGE_MS;
            self.is_behind = self.respite.run_before(self.last_delivery) >= BACKLOG_RUN
                && message.timestamp().ok().flatten().is_some_and(is_old);
        }
        if arrived.follows_gap {
            message.mark_internal_discard();
        }
        if self.settings.replays {
            self.replay_from_after(message);
        }
        Some(arrived.id)
    }

    /// A message that is new is never kept waiting, unless it follows a backlog closely.
    pub fn begin_respite(&mut self, now: Instant) -> Option<Duration> {
        let is_backlog = self.is_behind && self.is_flowing();
        let fitting = (SOCKET_BYTES / self.typical_size.max(1)).min(self.target as usize);
        let window = if is_backlog { fitting } else { 0 };
        self.respite.begin(self.last_delivery, window, now)
    }

    pub fn is_in_respite(&self, now: Instant) -> bool {
        let awaited = (self.target / 2).saturating_sub(self.prefetched.held);
        self.respite.lasts(awaited as usize, now) && self.link.error.is_none()
    }

    /// Has a later attachment go on from this message.
    #[inline(never)]
    fn replay_from_after(&mut self, message: &Message) {
        let mut properties = self.link.request.properties.0.iter_mut();
        if let (Some((_, start)), Ok(Some(id))) = (
            properties.find(|(name, _)| name == REPLAY),
            message.get(Field::SystemId),
        ) {
            *start = id;
        }
    }

    /// Whether it may ask the broker for messages.
    #[inline]
    pub fn is_flowing(&self) -> bool {
        self.link.is_attached()
            && self.link.error.is_none()
            && self.restart.is_none()
            && self.paused_until.is_none()
            && self.inquiry.since.is_none()
    }

    /// Renews credit when half is used, and says whether it did.
    #[inline(always)]
    pub fn top_up(&mut self, connection: &mut Connection) -> bool {
        let held = self.prefetched.held;
        let is_low = held <= self.target / 2
            && held + connection.credit(self.link.id) <= self.target / 2
            && self.prefetched.held_bytes <= self.settings.prefetch_bytes / 2
            && self.target > 0
            && self.is_flowing();
        if is_low {
            connection.grant(self.link.id, self.target - held, false);
        }
        is_low
    }

    /// Credit counts messages, so the limit in bytes is kept by cutting it when they are large.
    pub fn fit_credit_to_sizes(&mut self, connection: &mut Connection, now: Instant) {
        let fitting = match self.stragglers.may_overtake() {
            // More credit would bring new messages, ahead of an overtaker that is released.
            true => 1,
            false => self.settings.prefetch_bytes / self.typical_size.max(1),
        };
        self.target = fitting.max(1).min(self.settings.prefetch as usize) as u32;
        let room = self.target.saturating_sub(self.prefetched.held);
        let credit = connection.credit(self.link.id);
        let is_excessive = credit > room.saturating_mul(2) && self.target < self.settings.prefetch;
        if is_excessive && self.has_prefetched() {
            // The question is answered, and its drain must not bring the whole queue.
            self.inquiry.answer(true);
        }
        if is_excessive && self.is_flowing() {
            self.stragglers
                .cut_credit(connection, self.link.id, room, now);
        }
    }

    /// Stops the flow, so that the prefetch can be handed back.
    pub fn begin_restart(&mut self, connection: &mut Connection, now: Instant) -> &mut Restart {
        let credit = connection.credit(self.link.id);
        if self.restart.is_none() && credit > 0 {
            connection.grant(self.link.id, credit, true);
        }
        self.inquiry.since = None;
        self.inquiry.forget_answer();
        self.restart.get_or_insert(Restart {
            since: now,
            recovers: false,
            awaits_rollback: false,
            returns_failures: false,
        })
    }

    /// Hands back the prefetch, which does not count as a delivery.
    pub fn release_prefetch(&mut self, connection: &mut Connection) {
        while let Some(arrived) = self.prefetched.pop(|_, _| {}) {
            if let Some(id) = arrived.id {
                connection.settle(self.link.id, id, &Outcome::Released.into());
            }
        }
    }

    /// Hands back, as failed deliveries, what the application has seen and not acknowledged.
    pub fn fail_unsettled(&mut self, connection: &mut Connection) {
        if let count @ 1.. = self.unsettled.len() as u64 {
            self.counted[Counter::Returned] += count;
            let source = self.origin.destination.name();
            if !self.releases_unsettled {
                tracing::info!(
                    "unacknowledged messages from {source:?} go back to be redelivered: {count}"
                );
            }
        }
        let retries = std::mem::take(&mut self.retries)
            .into_iter()
            .map(|(_, id)| id);
        for id in retries {
            connection.settle(self.link.id, id, &Outcome::FAILED.into());
        }
        let outcome = match self.releases_unsettled {
            true => Outcome::Released.into(),
            false => Outcome::FAILED.into(),
        };
        for (_, id) in self.unsettled.drain() {
            connection.settle(self.link.id, id, &outcome);
        }
    }

    /// Puts what is unsettled out of the application's reach, to go back as failed.
    pub fn forget_unsettled(&mut self, now: Instant) {
        self.counted[Counter::Returned] += self.unsettled.len() as u64;
        self.retries
            .extend(self.unsettled.drain().map(|(_, id)| (now, id)));
    }

    pub fn hand_back_everything(&mut self, connection: &mut Connection) {
        self.fail_unsettled(connection);
        self.release_prefetch(connection);
    }

    /// Whether it is closing, and its session may still acknowledge what it has delivered.
    pub fn awaits_acknowledgement(&self) -> bool {
        self.link.is_closing && self.leaves_to_session && !self.unsettled.is_empty()
    }

    /// Whether its link stays attached past its closing, until its session has settled.
    pub fn is_held_by_session(&self) -> bool {
        self.enlisted_in.is_some() || self.awaits_acknowledgement()
    }

    pub fn has_closed(&self) -> bool {
        self.link.has_closed() || self.is_held_by_session() && self.restart.is_none()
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
