//! One producer's window of sends that await their outcome.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::attachment::Attachment;
use super::fifo::{Fifo, Span};
use super::respite::Respite;
use super::{Report, SendOutcome};
use crate::amqp::Value;
use crate::client::{Counter, Counters};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Destination, Stamper};

/// A stamped snapshot, kept until it has its outcome.
pub struct Pending {
    pub head: Span,
    pub tail: Option<Bytes>,
    pub size: u32,
    /// The second half of its token.
    pub number: u64,
    /// The session in whose transaction it is sent.
    pub transaction: Option<u32>,
    pub report: Report,
    pub is_done: bool,
    /// It wants no outcome, and is never sent again.
    pub is_direct: bool,
    /// If the broker releases it, that only means that its topic has no subscribers.
    pub may_be_unrouted: bool,
    pub correlation_key: Option<Box<Value>>,
}

/// What a producer's link is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Fixed,
    /// Each message goes to its own destination.
    Anywhere,
    /// It only holds a temporary destination.
    Temporary,
}

/// What a producer was asked to do.
pub struct Settings {
    pub aim: Aim,
    pub max_count: usize,
    pub max_bytes: usize,
    pub send_timeout: Duration,
    pub fails_when_full: bool,
    pub reports_outcomes: bool,
    pub stamps_transaction_id: bool,
}

pub struct ProducerState {
    pub link: Attachment,
    /// Its own session, if that is transacted.
    pub transaction: Option<usize>,
    pub destination: Destination,
    /// Its destination's name. The broker chooses that of a temporary queue.
    pub address: String,
    pub settings: Settings,
    pub stamper: Stamper,
    pub max_message_size: usize,
    /// How many queues are being declared for its sends, which wait meanwhile.
    pub awaited_queues: u32,
    pub heads: Fifo,
    /// From the oldest send that has no outcome.
    pub window: VecDeque<Pending>,
    pub window_bytes: usize,
    /// The sequence of the window's first entry. They count from 1.
    pub first: u64,
    /// The sequence of the first send that this attachment has not carried.
    pub first_unsent: u64,
    /// The same as of the last interruption; those before it may have been stored.
    pub first_never_sent: u64,
    /// The window's start as last seen by a patrol, and since when.
    pub stalled: Option<(u64, Instant)>,
    respite: Respite,
    /// Failures that their callers have yet to collect.
    pub refusals: Vec<(u64, Error)>,
    /// How many failures no flush has reported, and the first of them.
    pub failures: Option<(u64, Error)>,
    pub outcomes: VecDeque<SendOutcome>,
    pub counted: Counters,
}

impl ProducerState {
    pub fn new(
        link: Attachment,
        destination: Destination,
        settings: Settings,
        stamper: Stamper,
    ) -> Self {
        Self {
            link,
            transaction: None,
            address: destination.name().into(),
            destination,
            settings,
            stamper,
            max_message_size: usize::MAX,
            awaited_queues: 0,
            heads: Fifo::default(),
            window: VecDeque::new(),
            window_bytes: 0,
            first: 1,
            first_unsent: 1,
            first_never_sent: 1,
            stalled: None,
            respite: Respite::default(),
            refusals: Vec::new(),
            failures: None,
            outcomes: VecDeque::new(),
            counted: Counters::default(),
        }
    }

    /// Sends what follows to another destination.
    pub fn aim_at(&mut self, destination: Destination) -> Result<()> {
        if destination != self.destination {
            self.stamper.readdress(&destination)?;
            (self.address, self.destination) = (destination.name().into(), destination);
        }
        Ok(())
    }

    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.first + self.window.len() as u64
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.window.len() < self.settings.max_count && self.window_bytes < self.settings.max_bytes
    }

    pub fn begin_respite(&mut self, now: Instant) -> Option<Duration> {
        let (next, is_full) = (self.next_sequence(), !self.has_room());
        is_full.then(|| self.respite.begin(next, self.window.len(), now))?
    }

    pub fn is_in_respite(&self, now: Instant) -> bool {
        self.respite.lasts(self.window.len(), now) && self.link.error.is_none()
    }

    #[inline]
    pub fn pending(&mut self, sequence: u64) -> Option<&mut Pending> {
        let position = sequence.checked_sub(self.first)?;
        self.window
            .get_mut(position as usize)
            .filter(|pending| !pending.is_done)
    }

    /// Whether any attachment has carried a send.
    pub fn was_sent(&self, sequence: u64) -> bool {
        sequence < self.first_unsent.max(self.first_never_sent)
    }

    pub fn is_done(&self, sequence: u64) -> bool {
        let position = sequence.checked_sub(self.first);
        let pending = position.and_then(|position| self.window.get(position as usize));
        pending.is_none_or(|pending| pending.is_done)
    }

    pub fn trim(&mut self) {
        if self.window.is_empty() {
            (self.window, self.heads) = Default::default();
        }
    }

    pub fn is_disposed(&self) -> bool {
        (self.link.error.as_ref()).is_some_and(|error| error.kind() == ErrorKind::Disposed)
    }

    pub fn is_done_through(&self, sequence: u64) -> bool {
        sequence < self.first || self.window.is_empty()
    }

    /// Gives a send its outcome, unless it has one, and names its transaction if it is in one.
    #[inline(always)]
    pub fn complete(&mut self, sequence: u64, result: Result<(), &Error>) -> Option<usize> {
        let pending = self.pending(sequence)?;
        pending.is_done = true;
        let (report, transaction) = (pending.report, pending.transaction);
        match (report, result) {
            (Report::Outcome, _) => {
                let correlation_key = pending.correlation_key.take().map(|key| *key);
                self.outcomes.push_back(SendOutcome {
                    sequence,
                    result: result.map_err(Error::clone),
                    correlation_key,
                });
            }
            (Report::Caller, Err(cause)) => self.refusals.push((sequence, cause.clone())),
            (Report::Flush, Err(cause)) if transaction.is_none() => self.note_failure(cause),
            _ => {}
        }
        self.counted[Counter::Failed] += u64::from(result.is_err());
        transaction.map(|session| session as usize)
    }

    #[cold]
    pub fn note_failure(&mut self, cause: &Error) {
        let (count, _) = self.failures.get_or_insert_with(|| {
            tracing::warn!("a pipelined send to {:?} failed: {cause}", self.address);
            (0, cause.clone())
        });
        *count += 1;
    }

    /// Lets the window move past the sends that have their outcome.
    pub fn slide(&mut self) {
        while let Some(done) = self.window.pop_front_if(|pending| pending.is_done) {
            self.window_bytes -= done.size as usize;
            self.first += 1;
        }
        self.first_unsent = self.first_unsent.max(self.first);
        self.heads
            .keep_from(self.window.front().map(|pending| pending.head));
    }

    pub fn take_refusal(&mut self, sequence: u64) -> Option<Error> {
        let position = self
            .refusals
            .iter()
            .position(|(failed, _)| *failed == sequence)?;
        Some(self.refusals.swap_remove(position).1)
    }

    /// Reports, once, the failures of pipelined sends.
    pub fn take_failures(&mut self) -> Result<()> {
        let address = &self.address;
        match self.failures.take() {
            None => Ok(()),
            Some((1, only)) => Err(only.context(format_args!("1 send to {address:?} failed"))),
            Some((count, first)) => Err(first.context(format_args!(
                "{count} sends to {address:?} failed; the first"
            ))),
        }
    }
}
