//! Keeping a consumer supplied: its credit and drains, from its link's first attachment to its end.

use std::time::{Duration, Instant};

use super::attachment::{Key, unanswered};
use super::consumer::Purpose;
use super::consuming::ReceiveOptions;
use super::stragglers::Stragglers;
use super::{PATROL_INTERVAL, State};
use crate::amqp::Outcome;
use crate::error::Error;

/// How long a consumer with no prefetch keeps asking after a receive, in case another follows.
const PULL_LINGER: Duration = Duration::from_millis(150);

impl State {
    pub(super) fn ask_for_message(&mut self, index: usize, options: ReceiveOptions) {
        let consumer = &mut self.consumers[index];
        let is_stopped = self.is_stopped && !consumer.browses();
        if is_stopped {
            return;
        }
        consumer.wanted_at = Some(self.now);
        if consumer.has_prefetched() || !consumer.is_flowing() {
            return;
        }
        let credit = self.connection.credit(consumer.link.id);
        let wants_answer = options.until_empty || consumer.browses();
        let owes_outcomes = options.transaction.or(consumer.transaction).is_some()
            || !consumer.unsettled.is_empty();
        let needs_prompting = self.broker.profile.needs_prompting && owes_outcomes;
        if wants_answer && consumer.inquiry.ask(self.now)
            || needs_prompting && consumer.inquiry.prompt(self.now)
        {
            self.connection.grant(consumer.link.id, credit.max(1), true);
        } else if credit == 0 {
            self.connection.grant(consumer.link.id, 1, false);
        }
    }

    pub(super) fn advance_consumer(&mut self, index: usize) {
        if self
            .consumers
            .get(index)
            .is_some_and(|c| c.settings.purpose == Purpose::Replies)
        {
            self.take_replies(index);
        }
        let Some(consumer) = self.consumers.get_mut(index) else {
            return;
        };
        let connection = &mut self.connection;
        if consumer.link.is_gone() && consumer.link.is_orphan && consumer.enlisted_in.is_none() {
            self.counted += self.consumers.remove(index).counters();
            return;
        }
        let is_leaving = consumer.link.error.is_some();
        if is_leaving && consumer.link.is_pending() {
            consumer.link.detach(connection);
        } else if is_leaving {
            let recovers = !consumer.awaits_acknowledgement();
            consumer.begin_restart(connection, self.now).recovers |= recovers;
        }
        let is_drained = connection.credit(consumer.link.id) == 0;
        let was_asking = is_drained && consumer.inquiry.answer(consumer.has_prefetched());
        if self.broker.profile.ends_drains_late {
            let has_restarted = is_drained && consumer.restart.is_some();
            (consumer.inquiry).expect_late_end(self.now, was_asking, has_restarted);
        }
        let (link, is_bus) = (consumer.link.id, self.broker.is_bus);
        let has_more_coming =
            || (consumer.stragglers).may_follow_cut(connection, link, is_bus, self.now);
        if let Some(restart) = consumer
            .restart
            .filter(|_| is_drained && !has_more_coming())
        {
            if let Some(session) = consumer.enlisted_in.filter(|_| restart.awaits_rollback) {
                return self.note_drained(session, index);
            }
            if restart.recovers {
                consumer.fail_unsettled(connection);
            }
            consumer.release_prefetch(connection);
            consumer.restart = None;
            let returns_here =
                restart.returns_failures && consumer.last_delivery > consumer.last_stale;
            if returns_here && self.broker.profile.overshoots_drains {
                consumer
                    .stragglers
                    .expect_overtakers(consumer.settings.prefetch);
            }
            if is_leaving && !consumer.is_held_by_session() {
                consumer.link.detach(connection);
            }
        }
        consumer.paused_until.take_if(|until| *until <= self.now);
        consumer.fit_credit_to_sizes(connection, self.now);
        consumer.top_up(connection);
    }

    /// Forgets what the attachment delivered, all of which the broker takes back.
    pub(super) fn interrupt_consumer(&mut self, index: usize, cause: &Error) {
        let consumer = &mut self.consumers[index];
        // A browse would start again, and give its messages twice.
        let is_one_off = matches!(
            consumer.settings.purpose,
            Purpose::Browse | Purpose::Unsubscribe
        );
        if consumer.link.error.is_some() || is_one_off && consumer.link.has_been_attached {
            let was_attached = !consumer.link.is_pending();
            return self.on_consumer_gone(index, was_attached.then(|| cause.clone()));
        }
        self.suspend(Key::Consumer(index));
        let consumer = &mut self.consumers[index];
        consumer.hand_back_everything(&mut self.connection);
        consumer.last_stale = consumer.last_delivery;
        (consumer.inquiry.since, consumer.stragglers) = (None, Stragglers::default());
        if let Some(sightings) = &mut consumer.sightings {
            sightings.expect_repeats();
        }
        if let Some(session) = consumer.enlisted_in {
            self.transaction(session).doom(cause);
        }
    }

    pub(super) fn on_consumer_gone(&mut self, index: usize, cause: Option<Error>) {
        let consumer = &mut self.consumers[index];
        let cause = consumer.link.end(cause);
        consumer.hand_back_everything(&mut self.connection);
        if let Some(session) = consumer.enlisted_in {
            self.transaction(session).doom(&cause);
        }
        if self.consumers[index].is_named {
            let waiting = self.consumers.iter();
            let waiting = waiting.filter(|(_, next)| next.is_named && next.link.is_pending());
            self.touched
                .extend(waiting.map(|(next, _)| Key::Consumer(next)));
        }
    }

    pub(super) fn patrol_consumer(&mut self, index: usize) -> Option<Instant> {
        let (now, limit) = (self.now, self.options.request_timeout());
        let (consumer, connection) = (&mut self.consumers[index], &mut self.connection);
        let attaching = consumer.link.patrol(connection, now, limit);
        while consumer.restart.is_none()
            && let Some(&(due, id)) = consumer.retries.first()
            && due <= now
        {
            consumer.retries.pop_first();
            connection.settle(consumer.link.id, id, &Outcome::FAILED.into());
        }
        let has_credit = connection.credit(consumer.link.id) > 0;
        let pulls = consumer.settings.prefetch == 0 && !consumer.browses();
        if consumer
            .wanted_at
            .take_if(|last| now >= *last + PULL_LINGER)
            .is_some()
        {
            consumer.inquiry.found_empty = false;
            if pulls && (has_credit || consumer.has_prefetched()) {
                consumer.begin_restart(connection, now);
            }
        }
        let draining_since = consumer.restart.map(|r| r.since).or(consumer.inquiry.since);
        if has_credit && draining_since.is_some_and(|since| now >= since + limit) {
            consumer.link.fail(connection, unanswered("a drain", limit));
        }
        let credit = connection.credit(consumer.link.id);
        if credit > 0 && draining_since.is_some_and(|since| consumer.inquiry.repeats(since, now)) {
            connection.grant(consumer.link.id, credit, true);
        }
        let is_watched = draining_since.is_some() || pulls && consumer.wanted_at.is_some();
        let retry = consumer
            .retries
            .first()
            .filter(|_| consumer.restart.is_none());
        let times = [
            attaching,
            is_watched.then(|| now + PATROL_INTERVAL),
            retry.map(|(due, _)| *due),
            consumer.paused_until.filter(|until| *until > now),
            consumer.inquiry.barred_until.filter(|until| *until > now),
        ];
        self.touch(Key::Consumer(index));
        times.into_iter().flatten().min()
    }
}
