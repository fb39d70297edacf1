//! Sending: into the window, on to the broker as credit allows, and the outcomes.

use std::time::{Duration, Instant};

use super::attachment::{Key, Stage};
use super::producer::{Aim, Pending};
use super::profile::Feature;
use super::{PATROL_INTERVAL, State};
use crate::amqp::{DeliveryState, Outcome, Payload, Transmission, Value};
use crate::client::Counter;
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Message, Overrides, Reliability, Stamp, add_duplicate_token, generated_id};

/// How long a broker that cannot say "full" may withhold credit before `when_full=fail` applies.
const FULL_GRACE: Duration = Duration::from_millis(250);
const MAX_UNREAD_OUTCOMES: usize = 1_000_000;

/// Who learns how a send ended. In a transaction, so does the commit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Report {
    /// The next flush or close, if it failed.
    #[default]
    Flush,
    /// Its caller, who waits for it.
    Caller,
    /// Whoever takes the producer's outcomes.
    Outcome,
    Nobody,
}

/// How one message is sent.
#[derive(Clone, Copy, Default)]
pub struct SendOptions<'a> {
    pub report: Report,
    /// A session whose transaction it joins, in place of the producer's own.
    pub transaction: Option<usize>,
    pub overrides: Option<&'a Overrides>,
}

/// What a send stamped on its snapshot. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    /// Its number on its producer, from 1.
    pub sequence: u64,
    /// When it was sent.
    pub timestamp: i64,
    /// When it expires; 0 is never.
    pub expiration: i64,
    /// When it may be delivered; 0 is at once.
    pub delivery_time: i64,
    /// Whether it is part of a transaction, whose commit reports its failure.
    pub in_transaction: bool,
    token: Option<[u8; 16]>,
}

impl Receipt {
    /// The id that the send gave it, unless the message had its own.
    pub fn generated_id(&self) -> Option<String> {
        let id = self.generated_id_bytes()?;
        Some(id.map(char::from).iter().collect())
    }

    #[inline]
    pub(crate) fn generated_id_bytes(&self) -> Option<[u8; 35]> {
        self.token.as_ref().map(generated_id)
    }
}

/// How a pipelined send ended.
#[derive(Clone, Debug)]
pub struct SendOutcome {
    /// The sequence in its [`Receipt`].
    pub sequence: u64,
    /// Whether the broker accepted it.
    pub result: Result<()>,
    /// The message's `correlation_key`.
    pub correlation_key: Option<Value>,
}

#[inline(always)]
fn token(nonce: u64, number: u64) -> [u8; 16] {
    (u128::from(nonce) << 64 | u128::from(number)).to_be_bytes()
}

impl State {
    /// Stamps a snapshot and sends it, or keeps it until there is credit. It needs `Want::Room`.
    #[inline(always)]
    pub fn post(
        &mut self,
        index: usize,
        message: &Message,
        options: SendOptions,
    ) -> Result<Receipt> {
        let producer = &self.producers[index];
        producer.link.check()?;
        let transaction = options.transaction.or(producer.transaction);
        let addressed;
        let message = match self.needs_addressing(producer) {
            true => {
                addressed = self.addressed(index, message)?;
                &*addressed
            }
            false => message,
        };
        let unit_of_work = match transaction {
            Some(session) => self.unit_of_work(session)?,
            None => self.last_number + 1,
        };
        let number = self.next_number();
        let producer = &mut self.producers[index];
        let report = match options.report {
            Report::Caller if transaction.is_some() => Report::Nobody,
            Report::Flush if producer.settings.reports_outcomes => Report::Outcome,
            asked_for => asked_for,
        };
        if report == Report::Outcome && producer.outcomes.len() >= MAX_UNREAD_OUTCOMES {
            return Err(error!(
                IllegalState,
                "the limit of {MAX_UNREAD_OUTCOMES} unread outcomes is reached"
            ));
        }
        let transaction_id = (producer.settings.stamps_transaction_id)
            .then(|| format!("{:016x}{unit_of_work:016x}", self.nonce));
        let token = token(self.nonce, number);
        let stamp = Stamp {
            now: (self.clock)(),
            token: &token,
            transaction_id: transaction_id.as_deref(),
            overrides: options.overrides,
        };
        let wants_token_property = self.broker.wants_token_property && transaction.is_none();
        let (head, snapshot) = producer.heads.push(|out| {
            let start = out.len();
            let snapshot = producer.stamper.snapshot(message, &stamp, out);
            if wants_token_property && snapshot.is_ok() {
                // A malformed message is sent on as it is.
                let _ = add_duplicate_token(out, start, &token);
            }
            snapshot
        });
        let snapshot = snapshot?;
        let size =
            producer.heads.get(head).len() + snapshot.tail.as_ref().map_or(0, |tail| tail.len());
        if size > producer.max_message_size || snapshot.delivery_time > stamp.now {
            self.check_unusual(index, size, snapshot.delivery_time > stamp.now)?;
        }
        let producer = &mut self.producers[index];
        let receipt = Receipt {
            sequence: producer.next_sequence(),
            timestamp: snapshot.timestamp,
            expiration: snapshot.expiration,
            delivery_time: snapshot.delivery_time,
            in_transaction: transaction.is_some(),
            token: snapshot.generated_id.then_some(token),
        };
        let key = message.local_key().filter(|_| report == Report::Outcome);
        if snapshot.tail.is_some() {
            self.connection.pool.serve_new_messages();
        }
        producer.window_bytes += size;
        producer.counted[Counter::SentBytes] += size as u64;
        producer.window.push_back(Pending {
            head,
            tail: snapshot.tail,
            size: size as u32,
            number,
            transaction: transaction.map(|session| session as u32),
            report,
            is_done: false,
            is_direct: snapshot.reliability == Reliability::BestEffort
                && producer.destination.kind().is_topic()
                && transaction.is_none(),
            may_be_unrouted: self.broker.profile.releases_unrouted
                && producer.destination.kind().is_topic(),
            correlation_key: key.cloned().map(Box::new),
        });
        if let Some(session) = transaction {
            self.transaction(session).note_send();
        }
        self.is_urgent |= snapshot.ack_immediately;
        self.transmit(index);
        Ok(receipt)
    }

    #[cold]
    fn check_unusual(&mut self, index: usize, size: usize, is_delayed: bool) -> Result<()> {
        let producer = &mut self.producers[index];
        let limit = producer.max_message_size;
        let refusal = if size > limit {
            error!(
                InvalidArgument,
                "the message has {size} bytes, and the broker's limit is {limit}"
            )
        } else {
            match self.broker.require(Feature::DelayedDelivery) {
                Err(unsupported) if is_delayed => unsupported,
                _ => return Ok(()),
            }
        };
        producer.slide();
        Err(refusal)
    }

    /// Gives the broker as much of the window as it has credit for.
    #[inline]
    fn transmit(&mut self, index: usize) {
        let producer = &mut self.producers[index];
        while let Some(pending) = producer
            .window
            .get((producer.first_unsent - producer.first) as usize)
        {
            if !pending.is_done {
                if !self.connection.can_send(producer.link.id) || producer.awaited_queues > 0 {
                    return;
                }
                let session = pending
                    .transaction
                    .map(|session| &self.sessions[session as usize]);
                let transmission = Transmission {
                    tag: &token(self.key, pending.number),
                    token: (!pending.is_direct).then_some(producer.first_unsent),
                    transaction: session.and_then(|session| session.transaction.as_ref()?.id()),
                    payload: Payload {
                        head: producer.heads.get(pending.head),
                        tail: pending.tail.as_ref(),
                    },
                };
                self.connection.send(producer.link.id, transmission);
                if pending.is_direct {
                    producer.complete(producer.first_unsent, Ok(()));
                    producer.first_unsent += 1;
                    producer.slide();
                    continue;
                }
            }
            producer.first_unsent += 1;
        }
    }

    #[inline(always)]
    fn complete(&mut self, index: usize, sequence: u64, result: Result<(), &Error>) {
        if let Some(session) = self.producers[index].complete(sequence, result) {
            self.transaction(session).note_outcome(result);
            self.touch(Key::Coordinator(session));
        }
    }

    #[inline]
    pub(super) fn on_send_settled(&mut self, index: usize, sequence: u64, state: &DeliveryState) {
        match &state.outcome {
            Some(Outcome::Accepted) => self.complete(index, sequence, Ok(())),
            Some(Outcome::Released)
                if self.producers[index]
                    .pending(sequence)
                    .is_some_and(|p| p.may_be_unrouted) =>
            {
                self.complete(index, sequence, Ok(()))
            }
            outcome => {
                let mut cause = refusal(outcome.as_ref());
                let pending = self.producers[index].pending(sequence);
                if self.broker.profile.rejects_when_full
                    && matches!(outcome, Some(Outcome::Rejected(_)))
                    && pending.is_some_and(|it| !it.may_be_unrouted)
                {
                    cause = error!(Full, "the queue is full or unavailable: {cause}");
                }
                // The copy that an earlier attachment carried may be stored, or still on its way.
                if sequence < self.producers[index].first_never_sent {
                    cause = in_doubt(&cause.context("its resend failed"));
                }
                self.complete(index, sequence, Err(&cause))
            }
        }
    }

    /// Fails every send in the window: as in doubt if the broker has been given it.
    pub(super) fn fail_sends(&mut self, index: usize, if_sent: &Error, if_unsent: &Error) {
        let in_doubt = in_doubt(if_sent);
        let not_sent = if_unsent.clone().context("the message was not sent");
        let producer = &self.producers[index];
        for sequence in producer.first..producer.next_sequence() {
            let cause = if self.producers[index].was_sent(sequence) {
                &in_doubt
            } else {
                &not_sent
            };
            self.complete(index, sequence, Err(cause));
        }
        self.producers[index].slide();
    }

    /// Rewinds the window, so that the next attachment sends it again in order. What belongs to a
    /// transaction fails instead.
    pub(super) fn interrupt_producer(&mut self, index: usize, cause: &Error) {
        let producer = &mut self.producers[index];
        let is_flushing = producer.link.is_closing && !producer.window.is_empty();
        if producer.link.error.is_some() && !is_flushing {
            // Every send has had its outcome, so the loss costs a closing producer nothing.
            return self.on_gone(Key::Producer(index), None);
        }
        producer.first_never_sent = producer.first_never_sent.max(producer.first_unsent);
        let carried =
            (producer.window.iter()).take((producer.first_unsent - producer.first) as usize);
        let resent = carried.filter(|pending| !pending.is_done && pending.transaction.is_none());
        producer.counted[Counter::Resent] += resent.count() as u64;
        producer.first_unsent = producer.first;
        let window = (producer.first..).zip(&producer.window);
        let transacted = window.filter(|(_, pending)| pending.transaction.is_some());
        for sequence in Vec::from_iter(transacted.map(|(sequence, _)| sequence)) {
            self.complete(index, sequence, Err(cause));
        }
        self.suspend(Key::Producer(index));
    }

    /// Fails the sends of a transaction that the broker has not been given.
    pub(super) fn withdraw_sends(&mut self, session: usize) {
        let cause = error!(RolledBack, "the message's transaction was rolled back");
        let mut unsent = Vec::new();
        for (index, producer) in &self.producers {
            let window = (producer.first..).zip(&producer.window);
            let ours = window.filter(|(sequence, pending)| {
                *sequence >= producer.first_unsent && pending.transaction == Some(session as u32)
            });
            unsent.extend(ours.map(|(sequence, _)| (index, sequence)));
        }
        for (index, sequence) in unsent {
            self.complete(index, sequence, Err(&cause));
            self.touch(Key::Producer(index));
        }
    }

    /// The outcome of a send whose caller waited for `Want::Confirmed`.
    pub fn confirmation(&mut self, index: usize, sequence: u64) -> Result<()> {
        let producer = &mut self.producers[index];
        if producer.is_done(sequence) {
            return producer.take_refusal(sequence).map_or(Ok(()), Err);
        }
        let failure = producer.link.check();
        match self.abandon(index, sequence) {
            true => failure,
            false => failure.map_err(|cause| cause.context("the message may yet be stored")),
        }
    }

    /// Its caller no longer waits for a send. True if that means that it will not be sent.
    pub fn abandon(&mut self, index: usize, sequence: u64) -> bool {
        let producer = &mut self.producers[index];
        let is_unsent = !producer.was_sent(sequence);
        let Some(pending) = producer
            .pending(sequence)
            .filter(|p| p.report == Report::Caller)
        else {
            producer.take_refusal(sequence);
            return false;
        };
        pending.report = Report::Nobody;
        if is_unsent {
            producer.counted[Counter::Failed] += 1;
            self.complete(index, sequence, Ok(()));
            self.touch(Key::Producer(index));
        }
        is_unsent
    }

    /// The sequence of a producer's latest send.
    pub fn last_sequence(&self, index: usize) -> u64 {
        self.producers[index].next_sequence() - 1
    }

    /// The result of waiting for `Want::Flushed`.
    pub fn flush_result(&mut self, index: usize) -> Result<()> {
        let producer = &mut self.producers[index];
        match producer.is_disposed() {
            // The failures are for the close to report.
            true => producer.link.check(),
            false => producer.take_failures(),
        }
    }

    /// The result of waiting for `Want::Outcome`.
    pub fn take_outcome(&mut self, index: usize) -> Result<SendOutcome> {
        let producer = &mut self.producers[index];
        let outcome = producer.outcomes.pop_front();
        outcome.ok_or_else(|| {
            producer
                .link
                .error
                .clone()
                .unwrap_or_else(|| super::closed("producer"))
        })
    }

    pub(super) fn advance_producer(&mut self, index: usize) {
        let Some(producer) = self.producers.get_mut(index) else {
            return;
        };
        producer.slide();
        if let Some(cause) = producer.link.error.clone() {
            // Those who wait for its sends wake now, and not when the broker answers the detach.
            if !producer.link.is_closing && !producer.window.is_empty() {
                self.fail_sends(index, &cause, &cause);
            }
            self.stir_requests(Some(index));
        }
        let producer = &mut self.producers[index];
        if producer.link.is_closing && producer.window.is_empty() {
            producer.link.detach(&mut self.connection);
        }
        match producer.link.stage {
            Stage::Attached => {
                self.transmit(index);
                let producer = &self.producers[index];
                if producer.first_unsent == producer.next_sequence() {
                    self.connection.drained(producer.link.id);
                }
            }
            Stage::Gone if producer.link.is_orphan => {
                self.counted += producer.counters();
                if self.producers.remove(index).settings.aim == Aim::Temporary {
                    self.temporaries.retain(|_, holder| *holder != index);
                }
                return;
            }
            _ => {}
        }
        if !self.producers[index].refusals.is_empty() {
            self.collect_refused_requests(index);
        }
    }

    pub(super) fn patrol_producer(&mut self, index: usize) -> Option<Instant> {
        let (now, limit) = (self.now, self.options.request_timeout());
        let producer = &mut self.producers[index];
        let attaching = producer.link.patrol(&mut self.connection, now, limit);
        if !producer.link.is_attached() {
            self.touched.push(Key::Producer(index));
        }
        if producer.window.is_empty() {
            return attaching;
        }
        producer
            .stalled
            .take_if(|(first, _)| *first != producer.first);
        let (_, since) = *producer.stalled.get_or_insert((producer.first, now));
        let is_attached = producer.link.is_attached();
        let has_no_credit = is_attached && producer.first_unsent == producer.first;
        let patience = match producer.settings.send_timeout {
            limit if has_no_credit && producer.settings.fails_when_full => limit.min(FULL_GRACE),
            limit => limit,
        };
        if now >= since + patience {
            let address = &producer.address;
            let silent = error!(
                Connection,
                "no confirmation came within send_timeout ({patience:?})"
            );
            let full = error!(
                Full,
                "{address:?} is full: the broker took nothing for {patience:?}"
            );
            let cut_off = error!(
                Connection,
                "the link was not restored within send_timeout ({patience:?})"
            );
            self.fail_sends(index, &silent, if is_attached { &full } else { &cut_off });
            self.touch(Key::Producer(index));
        }
        Some(now + PATROL_INTERVAL)
    }
}

#[cold]
fn in_doubt(cause: &Error) -> Error {
    error!(
        InDoubt,
        "the message may or may not have been stored: {cause}"
    )
}

#[cold]
pub(super) fn refusal(outcome: Option<&Outcome>) -> Error {
    match outcome {
        Some(Outcome::Rejected(Some(condition))) => condition.to_error(ErrorKind::Rejected),
        Some(Outcome::Rejected(None)) => error!(Rejected, "the broker rejected the message"),
        Some(Outcome::Released) => error!(Rejected, "the broker could not route the message"),
        Some(_) => error!(Rejected, "the broker did not accept the message"),
        None => error!(InDoubt, "the broker settled the message without an outcome"),
    }
}
