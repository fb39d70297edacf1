//! The mediation: it receives, lends each message to the handlers, and sends what they made.
//!
//! Whoever runs the handlers takes turns with it, so a wrapper's own thread can do that while all
//! else is decided here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::allowed::Allowed;
use super::batch::{Batch, Delivery, Ends};
use super::handler::{Failure, Fate, Steps};
use super::letters::letter_box;
use super::outlets::Outlets;
use super::pauses::Pauses;
use super::router::Router;
use crate::client::{ReceiveOptions, Verdict};
use crate::config::Options;
use crate::error::{ErrorKind, Result, error};
use crate::message::{DeadLetterCause, Destination, Message};
use crate::net::fork_epoch;
use crate::{Client, Consumer};

/// How soon a mediation that is waiting notices that it should stop.
const SLICE: Duration = Duration::from_millis(50);
/// A message with this many failed deliveries may be what crashes the process.
const SUSPECT_FAILURES: u32 = 2;

/// How many messages a mediation has settled, in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Sent on.
    pub forwarded: u64,
    /// Dropped by a handler.
    pub dropped: u64,
    /// Dead-lettered.
    pub dead_lettered: u64,
}

/// Stops a mediation from any thread.
#[derive(Clone, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    /// Has the mediation finish the messages in hand, and then end for good. It does not wait.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// What a mediation has for its handlers.
#[allow(clippy::large_enum_variant, reason = "nearly all turns are messages")]
pub(crate) enum Turn {
    /// A writable copy of a message, on which [`Mediation::conclude`] follows.
    Message(Message),
    /// Nothing yet.
    Idle,
    /// Nothing more.
    Ended,
}

/// Moves messages from one destination to others, by way of handlers.
pub struct Mediation {
    work: Mutex<Work>,
    stopper: Stopper,
    totals: Mutex<Totals>,
    is_transacted: bool,
    epoch: u32,
}

struct Work {
    router: Router,
    batch: Batch,
    /// The message that the handlers have, or are to have again.
    in_hand: Option<Delivery>,
    /// A crash costs each message that has been fetched a delivery. So they are taken one at a time
    /// at first, and while they are suspect, and only the one that is to blame uses its deliveries up.
    is_wary: bool,
    /// How many are fetched ahead otherwise.
    prefetch: u32,
    pauses: Pauses,
    close_timeout: Duration,
}

impl Mediation {
    /// Opens a mediation of what `source` receives from `from`. `target` sends each message where
    /// its handlers say, or else along its `forward_path`, or else to `to`. With one client for
    /// both, it works in transactions if the broker has them.
    ///
    /// The options are a consumer's, among them `allow`, `batch`, `dead_letter` and `max_hops`.
    pub fn open(
        source: &Client,
        from: &str,
        target: &Client,
        to: Option<&str>,
        options: &Options,
    ) -> Result<Self> {
        let settings = source.session.options_over_defaults(options)?;
        if options.has("acknowledge") || settings.browse() || settings.batch() == 0 {
            return Err(error!(
                InvalidArgument,
                "a mediation takes neither acknowledge nor browse, and a batch of at least 1"
            ));
        }
        let is_one_client = source.owner.is_of_same_client(&target.owner);
        let broker = target.session.broker_traits()?;
        let router = Router {
            to: to.map(|to| target.session.destination(to)).transpose()?,
            allowed: Allowed::parse(settings.allow().map(String::as_str), broker)?,
            max_hops: settings.max_hops(),
            vouches_for_replies: !is_one_client && broker.is_bus && broker.has_login,
        };
        let mut forward = Outlets::new(target.session(&Options::new())?);
        if let Some(to) = &router.to {
            while !forward.prepare(to, SLICE)? {}
        }
        let transacted = match is_one_client && broker.has_transactions {
            true => transacted_options(source)?.map(|options| (source.owner.clone(), options)),
            false => None,
        };
        let prefetch = match settings.has("prefetch") {
            true => settings.prefetch(),
            false => settings.batch().saturating_mul(2),
        };
        // What a topic has for a subscriber with no name does not come again after a crash.
        let is_wary =
            settings.has("subscription") || !source.session.destination(from)?.kind().is_topic();
        let consumer = open_consumer(source, from, options, if is_wary { 0 } else { prefetch })?;
        let ends = Ends {
            to: router.to.clone(),
            forward,
            letter_box: letter_box(&consumer, true)?,
            letters: Outlets::new(source.session(&Options::new())?),
            transacted,
            consumer,
        };
        Ok(Self {
            is_transacted: ends.transacted.is_some(),
            work: Mutex::new(Work {
                router,
                batch: Batch::new(ends, &settings),
                in_hand: None,
                is_wary,
                prefetch,
                pauses: Pauses::new(&settings),
                close_timeout: settings.close_timeout(),
            }),
            stopper: Stopper::default(),
            totals: Mutex::default(),
            epoch: fork_epoch(),
        })
    }

    /// Whether each message is received and sent in one transaction. If not, it is acknowledged
    /// once its send is confirmed, and a crash in between sends it twice.
    pub fn is_transacted(&self) -> bool {
        self.is_transacted
    }

    /// Whether it came through a fork, in which case its locks may be held for good.
    pub(crate) fn is_inherited(&self) -> bool {
        self.epoch != fork_epoch()
    }

    /// What stops it.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// What it has done so far.
    pub fn totals(&self) -> Totals {
        *self.totals.lock()
    }

    /// Gives each message to `steps`, on this thread, until it is stopped or a client is closed. It
    /// waits out a lost connection or a full destination, and fails for what no waiting mends.
    pub fn run(&self, steps: &mut Steps) -> Result<()> {
        while let Turn::Message(message) = self.next(None)? {
            self.conclude(steps.apply(message))?;
        }
        Ok(())
    }

    /// Sends and settles what is due, and waits up to `limit` for a message. Until it is concluded,
    /// that is the same one again.
    pub(crate) fn next(&self, limit: Option<Duration>) -> Result<Turn> {
        let end = limit.and_then(|limit| Instant::now().checked_add(limit));
        let left = || end.map_or(SLICE, |end| end.saturating_duration_since(Instant::now()));
        let mut work = self.work.lock();
        while !self.stopper.0.load(Ordering::Relaxed) {
            let step = work.step(left().min(SLICE));
            *self.totals.lock() = work.batch.totals;
            match step {
                Ok(Some(message)) => return Ok(Turn::Message(message)),
                Ok(None) if left().is_zero() => return Ok(Turn::Idle),
                Ok(None) => {}
                Err(closed) if closed.kind() == ErrorKind::Disposed => break,
                Err(cause) => {
                    drop(work);
                    // The first failure is the one to report.
                    let _ = self.close(Some(SLICE));
                    return Err(cause);
                }
            }
        }
        drop(work);
        self.close(None).map(|()| Turn::Ended)
    }

    /// Takes what the handlers made of the last message.
    pub(crate) fn conclude(&self, handled: Result<Fate, Failure>) -> Result<()> {
        let mut work = self.work.lock();
        match work.in_hand.take() {
            Some(delivery) => work.conclude(delivery, handled),
            // Closing has handed it back.
            None if self.stopper.0.load(Ordering::Relaxed) => {}
            None => return Err(error!(IllegalState, "the handlers have no message")),
        }
        Ok(())
    }

    /// What a destination's string means to the client that sends.
    pub(crate) fn destination(&self, text: &str) -> Result<Destination> {
        let work = self.work.lock();
        work.batch.ends.forward.session.destination(text)
    }

    /// Stops it, and finishes the messages in hand within `limit` or else the source's
    /// `close_timeout`. Those that it cannot finish go back, at the cost of no delivery.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        if self.is_inherited() {
            return Ok(());
        }
        self.stopper.stop();
        let mut work = self.work.lock();
        let closed = work.close(limit);
        *self.totals.lock() = work.batch.totals;
        closed.or_else(|cause| match cause.kind() {
            ErrorKind::Disposed => Ok(()),
            _ => Err(cause),
        })
    }
}

/// `None` if the broker turns out to have no transactions.
fn transacted_options(client: &Client) -> Result<Option<Options>> {
    let options = Options::new().with("acknowledge", "transacted")?;
    match client.session(&options) {
        Err(cause) if cause.kind() == ErrorKind::Unsupported => Ok(None),
        opened => opened.map(|_| Some(options)),
    }
}

fn open_consumer(
    source: &Client,
    from: &str,
    options: &Options,
    prefetch: u32,
) -> Result<Consumer> {
    let mut options =
        (options.clone().with("acknowledge", "explicit")?).with("prefetch", prefetch)?;
    if source.session.broker_traits()?.is_bus {
        options.set("native.ferrymq:mediation", "true")?;
    }
    source.session(&Options::new())?.consumer(from, &options)
}

impl Work {
    /// Does the next thing, waiting for about `limit` at most.
    fn step(&mut self, limit: Duration) -> Result<Option<Message>> {
        if self.batch.is_sealed() {
            return self.batch.advance(limit).map(|()| None);
        }
        let consumer = &self.batch.ends.consumer;
        if self.pauses.is_pausing() {
            self.pauses.sit_out(limit);
            return consumer.relay().session.check_client().map(|()| None);
        }
        self.in_hand.take_if(|delivery| delivery.is_stale(consumer));
        if self.in_hand.is_none() {
            let patience = if self.batch.is_empty() {
                limit
            } else {
                Duration::ZERO
            };
            let mut message = Message::new();
            match consumer.load(ReceiveOptions::default(), Some(patience), &mut message)? {
                Some(awaits_verdict) => {
                    let is_suspect = message.failed_deliveries() >= SUSPECT_FAILURES;
                    if std::mem::replace(&mut self.is_wary, is_suspect) != is_suspect {
                        consumer.set_prefetch(if is_suspect { 0 } else { self.prefetch })?;
                    }
                    self.in_hand = Some(Delivery {
                        message,
                        awaits_verdict,
                    });
                }
                None => self.batch.seal(),
            }
        }
        Ok(self.in_hand.as_ref().map(|it| it.message.clone()))
    }

    fn conclude(&mut self, delivery: Delivery, handled: Result<Fate, Failure>) {
        let checked = handled.and_then(|fate| {
            if let Fate::Send { message, .. } = &fate {
                message.check_outgoing()?;
            }
            Ok(fate)
        });
        let plan = match checked {
            Err(Failure::Unavailable(cause)) => {
                self.pauses.begin(&cause);
                self.in_hand = Some(delivery);
                return self.batch.seal();
            }
            Err(Failure::Invalid(reason)) => Err((DeadLetterCause::MediationFailed, reason)),
            Ok(Fate::Drop) => Ok(None),
            Ok(Fate::Send { mut message, to }) => {
                message.make_writable();
                match self.router.route(&delivery.message, &mut message, to) {
                    Ok(next) => Ok(Some((next, message))),
                    Err(cause) => Err((DeadLetterCause::Unroutable, cause.message().into())),
                }
            }
        };
        self.pauses.reset();
        self.batch.add(delivery, plan);
        if self.is_wary {
            self.batch.seal();
        }
    }

    fn close(&mut self, limit: Option<Duration>) -> Result<()> {
        let (start, limit) = (Instant::now(), limit.unwrap_or(self.close_timeout));
        let left = || limit.saturating_sub(start.elapsed());
        let (batch, mut flushed) = (&mut self.batch, Ok(()));
        batch.seal();
        while batch.is_sealed() && !batch.is_stuck() && flushed.is_ok() && !left().is_zero() {
            flushed = batch.advance(left().min(SLICE));
        }
        batch.abandon();
        let ends = &batch.ends;
        if let Some(delivery) = self.in_hand.take() {
            delivery.settle(&ends.consumer, Verdict::Release);
        }
        // Even with no time left, the acknowledgements should get out.
        let closed = ends.consumer.close(Some(left().max(10 * SLICE)));
        for outlets in [&ends.forward, &ends.letters] {
            // A send that is left has not been acknowledged, so its message comes again.
            let _ = outlets.session.close(Some(left()));
        }
        flushed.and(closed)
    }
}
