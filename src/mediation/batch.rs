//! The messages that a mediation has handled and not yet settled, and how they leave it.
//!
//! All are sent first, and settled only when every send has its outcome. In a transaction the
//! acknowledgements join it just before the commit, so that a destination that is full or away uses
//! up no deliveries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::engine::Totals;
use super::letters::{is_passing, letter};
use super::outlets::{Outlets, comes};
use super::pauses::Pauses;
use crate::client::{Owner, Verdict};
use crate::config::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{DeadLetterCause, Destination, Field, Message};
use crate::{Consumer, Session};

const MAX_BYTES: usize = 8 << 20;
/// Slow handlers must not hold back what they have finished.
const MAX_AGE: Duration = Duration::from_millis(100);
/// How often a message is sent to a broker that refuses it without saying why, as RabbitMQ does
/// when a queue is full.
const MAX_REFUSALS: u32 = 10;
/// How long to wait for a rollback, which goes on by itself afterwards.
const ROLLBACK_LIMIT: Duration = Duration::from_secs(1);

/// A message as it was received.
pub(super) struct Delivery {
    pub message: Message,
    /// A direct message needs no settling.
    pub awaits_verdict: bool,
}

impl Delivery {
    /// Whether the broker has taken it back, as it does when the connection is lost.
    pub fn is_stale(&self, consumer: &Consumer) -> bool {
        self.awaits_verdict && !consumer.holds(&self.message)
    }

    /// False if it comes again all the same, since its consumer has lost it.
    pub fn settle(&self, consumer: &Consumer, verdict: Verdict) -> bool {
        !self.awaits_verdict || consumer.settle(&self.message, verdict).is_ok()
    }
}

#[derive(Default)]
enum Progress {
    #[default]
    Unsent,
    Sent,
    Confirmed,
    Failed(Error),
}

struct Parcel {
    delivery: Delivery,
    /// What is sent for it: the handlers' work, or a dead letter.
    send: Option<(Destination, Message)>,
    /// Why it is dead-lettered. With nothing to send, it is rejected.
    fault: Option<(DeadLetterCause, String)>,
    progress: Progress,
    refusals: u32,
}

impl Parcel {
    fn condemn(&mut self, ends: &Ends, cause: DeadLetterCause, reason: String) {
        let queue = ends.letter_box.as_ref();
        let copy = |queue| {
            letter(
                &ends.consumer,
                &self.delivery.message,
                queue,
                cause,
                &reason,
            )
        };
        self.send = queue.cloned().zip(queue.and_then(copy));
        tracing::warn!("a mediation dead-letters a message: {reason}");
        (self.fault, self.refusals) = (Some((cause, reason)), 0);
    }

    /// Whether the mediation's own destination has gone or is barred, as any message would find.
    fn is_blameless(&self, ends: &Ends, cause: &Error) -> bool {
        let other_places: &[Field] = match cause.kind() {
            ErrorKind::NotFound => &[Field::ForwardPath],
            ErrorKind::Unauthorized => &[Field::ForwardPath, Field::ReplyTo, Field::Discriminator],
            _ => return false,
        };
        self.is_bound_for(ends.to.as_ref())
            && (self
                .send
                .iter()
                .flat_map(|(_, sent)| other_places.iter().map(|it| sent.has(*it))))
            .all(|has| has == Ok(false))
    }

    fn is_bound_for(&self, own: Option<&Destination>) -> bool {
        self.fault.is_none() && self.send.as_ref().is_some_and(|(to, _)| Some(to) == own)
    }

    fn is_rejected(&self) -> bool {
        self.fault.is_some() && self.send.is_none()
    }

    fn count_in(&self, totals: &mut Totals) {
        *match (&self.fault, &self.send) {
            (Some(_), _) => &mut totals.dead_lettered,
            (None, Some(_)) => &mut totals.forwarded,
            (None, None) => &mut totals.dropped,
        } += 1;
    }

    fn settle(&self, consumer: &Consumer, totals: &mut Totals) {
        let verdict = match &self.fault {
            Some((cause, reason)) if self.is_rejected() => Verdict::Condemn(*cause, reason),
            _ => Verdict::Ack,
        };
        if self.delivery.settle(consumer, verdict) {
            self.count_in(totals);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Gathering,
    Sending,
    Committing,
}

/// Where a batch comes from and goes to.
pub(super) struct Ends {
    pub consumer: Consumer,
    /// The mediation's own destination, which no message is to blame for.
    pub to: Option<Destination>,
    pub forward: Outlets,
    pub letter_box: Option<Destination>,
    pub letters: Outlets,
    /// Opens a transacted session, if both ends are one client that has those.
    pub transacted: Option<(Arc<Owner>, Options)>,
}

pub(super) struct Batch {
    pub ends: Ends,
    pub totals: Totals,
    parcels: Vec<Parcel>,
    phase: Phase,
    transaction: Option<Session>,
    pauses: Pauses,
    max_count: usize,
    /// How many leave together. It shrinks if a transaction is too large for the broker.
    share: usize,
    bytes: usize,
    begun_at: Instant,
}

impl Batch {
    pub fn new(ends: Ends, options: &Options) -> Self {
        let max_count = options.batch() as usize;
        Self {
            ends,
            totals: Totals::default(),
            parcels: Vec::new(),
            phase: Phase::Gathering,
            transaction: None,
            pauses: Pauses::new(options),
            max_count,
            share: max_count,
            bytes: 0,
            begun_at: Instant::now(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    /// Whether it takes no more, and has to [`Self::advance`].
    pub fn is_sealed(&self) -> bool {
        self.phase != Phase::Gathering
    }

    pub fn is_stuck(&self) -> bool {
        self.pauses.is_pausing()
    }

    pub fn seal(&mut self) {
        if !self.is_sealed() && !self.is_empty() {
            self.phase = Phase::Sending;
        }
    }

    /// Adds a message with what is to be sent for it, if anything; or with why it failed.
    pub fn add(
        &mut self,
        delivery: Delivery,
        plan: Result<Option<(Destination, Message)>, (DeadLetterCause, String)>,
    ) {
        let mut parcel = Parcel {
            delivery,
            send: None,
            fault: None,
            progress: Progress::Unsent,
            refusals: 0,
        };
        match plan {
            Ok(send) => parcel.send = send,
            Err((cause, reason)) => parcel.condemn(&self.ends, cause, reason),
        }
        if self.is_empty() {
            (self.bytes, self.begun_at) = (0, Instant::now());
        }
        let sent = parcel.send.as_ref().map_or(0, |(_, sent)| sent.footprint());
        self.bytes += sent.max(parcel.delivery.message.footprint());
        self.parcels.push(parcel);
        if self.parcels.len() >= self.max_count
            || self.bytes >= MAX_BYTES
            || self.begun_at.elapsed() >= MAX_AGE
        {
            self.seal();
        }
    }

    /// Takes a sealed batch a step further. An error is one that no waiting mends.
    pub fn advance(&mut self, limit: Duration) -> Result<()> {
        if self.pauses.is_pausing() {
            self.pauses.sit_out(limit);
            self.drop_stale();
        } else if self.phase == Phase::Committing {
            self.await_commit(limit);
        } else if self.send(limit)? && self.collect(limit) {
            self.conclude_round()?;
        }
        if self.is_empty() {
            (self.phase, self.share) = (Phase::Gathering, self.max_count);
            self.ends.forward.trim();
        }
        Ok(())
    }

    fn leaving(&self) -> usize {
        self.share.min(self.parcels.len())
    }

    fn drop_stale(&mut self) {
        let consumer = &self.ends.consumer;
        (self.parcels).retain(|parcel| !parcel.delivery.is_stale(consumer));
    }

    /// Starts the sends that have not been, and says whether it got through them.
    fn send(&mut self, limit: Duration) -> Result<bool> {
        let (count, ends) = (self.leaving(), &mut self.ends);
        for (number, parcel) in self.parcels[..count].iter_mut().enumerate() {
            let (Some(send), Progress::Unsent) = (&parcel.send, &parcel.progress) else {
                continue;
            };
            let outlets = match parcel.fault {
                None => &mut ends.forward,
                Some(_) => &mut ends.letters,
            };
            let is_own = parcel.is_bound_for(ends.to.as_ref());
            let prepared = outlets.prepare(&send.0, limit);
            let mut post = || {
                if let (None, Some((client, options))) = (&self.transaction, &ends.transacted) {
                    self.transaction = Some(Session::open(client, options)?);
                }
                outlets.post(send, number, self.transaction.as_ref(), limit)
            };
            let posted = match prepared {
                Ok(true) => post(),
                Err(cause) if is_own && !is_passing(&cause) => return Err(cause),
                unprepared => unprepared,
            };
            parcel.progress = match posted {
                Ok(true) => Progress::Sent,
                Ok(false) => return Ok(false),
                Err(cause) => Progress::Failed(cause),
            };
        }
        Ok(true)
    }

    /// Whether every send has its outcome.
    fn collect(&mut self, limit: Duration) -> bool {
        let mut note = |number: usize, result: Result<()>| {
            self.parcels[number].progress =
                result.map_or_else(Progress::Failed, |()| Progress::Confirmed);
        };
        self.ends.forward.collect(limit, &mut note) && self.ends.letters.collect(limit, &mut note)
    }

    /// Settles what can be settled, and readies the rest for another round.
    fn conclude_round(&mut self) -> Result<()> {
        let leaving = &self.parcels[..self.leaving()];
        if (leaving.iter()).any(|parcel| matches!(parcel.progress, Progress::Failed(_))) {
            return self.recover();
        }
        let has_sends = leaving.iter().any(|parcel| parcel.send.is_some());
        let Some(transaction) = self.transaction.as_ref().filter(|_| has_sends) else {
            for parcel in self.parcels.drain(..leaving.len()) {
                parcel.settle(&self.ends.consumer, &mut self.totals);
            }
            self.pauses.reset();
            return Ok(());
        };
        let accepted = (leaving.iter())
            .filter(|parcel| parcel.delivery.awaits_verdict && !parcel.is_rejected())
            .map(|parcel| &parcel.delivery.message);
        match transaction.commit_with(&self.ends.consumer, &Vec::from_iter(accepted)) {
            Ok(()) => self.phase = Phase::Committing,
            Err(cause) => {
                self.start_again()?;
                self.pauses.begin(cause.message());
            }
        }
        Ok(())
    }

    fn await_commit(&mut self, limit: Duration) {
        let Some(owner) = self.transaction.as_ref().map(|session| &session.owner) else {
            return;
        };
        if !comes(owner, owner.readiness(), limit) {
            return;
        }
        let committed = owner.wait(Some(Duration::ZERO));
        for parcel in self.parcels.drain(..self.leaving()) {
            if parcel.is_rejected() {
                parcel.settle(&self.ends.consumer, &mut self.totals);
            } else if committed.is_ok() {
                parcel.count_in(&mut self.totals);
            }
        }
        self.phase = Phase::Sending;
        match committed {
            Ok(()) => self.pauses.reset(),
            // Unless it did commit, the broker delivers its messages again.
            Err(cause) => {
                tracing::warn!("a mediation could not commit: {cause}");
                self.roll_back();
            }
        }
    }

    /// Deals with the sends that failed.
    fn recover(&mut self) -> Result<()> {
        let (mut obstacle, mut has_changed) = (None, false);
        for parcel in &mut self.parcels {
            let Progress::Failed(cause) = &parcel.progress else {
                continue;
            };
            let is_unexplained = cause.kind() == ErrorKind::Rejected;
            parcel.refusals += u32::from(is_unexplained);
            if is_passing(cause)
                || parcel.is_blameless(&self.ends, cause)
                || is_unexplained && parcel.refusals < MAX_REFUSALS
            {
                obstacle.get_or_insert(cause.clone());
                continue;
            }
            has_changed = true;
            match (parcel.send.take(), &parcel.fault) {
                (Some((to, _)), None) => {
                    let reason = format!("it could not be sent to {to}: {cause}");
                    parcel.condemn(&self.ends, DeadLetterCause::Unroutable, reason);
                }
                _ => tracing::warn!("a dead letter is rejected, as its copy failed: {cause}"),
            }
        }
        let may_be_too_large = self.transaction.is_some() && self.leaving() > 1;
        match obstacle.filter(|_| !has_changed) {
            Some(cause) if cause.kind() == ErrorKind::Full && may_be_too_large => {
                self.share = self.leaving() / 2;
            }
            Some(cause) => self.pauses.begin(cause.message()),
            None => {}
        }
        self.start_again()
    }

    /// Ends a round that has failed. Outside a transaction, what was confirmed stands.
    fn start_again(&mut self) -> Result<()> {
        self.keep_confirmed();
        self.drop_stale();
        for parcel in &mut self.parcels {
            parcel.progress = Progress::Unsent;
        }
        for outlets in [&mut self.ends.forward, &mut self.ends.letters] {
            outlets.session.check_client()?;
            outlets.forget_failed();
        }
        Ok(())
    }

    fn keep_confirmed(&mut self) {
        if self.ends.transacted.is_some() {
            return self.roll_back();
        }
        let is_confirmed = |parcel: &mut Parcel| matches!(parcel.progress, Progress::Confirmed);
        for parcel in self.parcels.extract_if(.., is_confirmed) {
            parcel.settle(&self.ends.consumer, &mut self.totals);
        }
    }

    fn roll_back(&mut self) {
        if let Some(transaction) = self.transaction.take() {
            // What it could not flush is what is being given up.
            let _ = transaction.close(Some(ROLLBACK_LIMIT));
        }
    }

    /// Hands back all that has not left, at the cost of no delivery.
    pub fn abandon(&mut self) {
        self.keep_confirmed();
        for parcel in self.parcels.drain(..) {
            (parcel.delivery).settle(&self.ends.consumer, Verdict::Release);
        }
        self.phase = Phase::Gathering;
    }
}
