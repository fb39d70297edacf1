//! Group commit: what waits for the store, and what its answer does.
//!
//! One batch is with the store at a time, and all that happens meanwhile gathers for the next.

use super::identity::IDENTITY;
use super::intake::{ACCEPTED, rejected};
use super::transaction::{Settlement, rolled_back};
use super::{Broker, PeerId};
use crate::amqp::{Attach, Condition, Delivery, LinkId, Outcome, condition};
use crate::bus::backlog::Ticket;
use crate::bus::batch::{Batch, Done};
use crate::bus::{Millis, NEVER};
use crate::error::{Error, Result};

/// How long a change that nobody waits for may wait for company.
const FLUSH_DELAY: Millis = 10;
/// How long a store that has refused is spared the writes that nobody waits for.
const RETRY_DELAY: Millis = 1000;

#[derive(Default)]
pub(super) struct Durability {
    waiting: Waiting,
    writing: Option<Writing>,
    /// How many batches with changes have been taken, and how many answered.
    taken: u64,
    answered: u64,
    flush_at: Option<Millis>,
    /// Set from a refusal until the store takes new messages again: when to try spilling next.
    troubled_until: Option<Millis>,
}

struct Writing {
    waiting: Waiting,
    essential: bool,
    optional: bool,
}

#[derive(Default)]
struct Waiting {
    hidden: Vec<Ticket>,
    /// The logbooks and numbers of hidden messages that are cached or retained.
    remembered: Vec<(usize, u64)>,
    confirmations: Vec<Confirmations>,
    commits: Vec<Commit>,
    answers: Vec<Answer>,
}

/// A run of one link's deliveries.
struct Confirmations {
    peer: PeerId,
    link: LinkId,
    key: usize,
    first: u32,
    count: u32,
    presettled: bool,
}

pub(super) struct Commit {
    pub peer: PeerId,
    pub link: LinkId,
    pub delivery: u32,
    pub has_sends: bool,
    pub settlements: Vec<Settlement>,
}

/// An answer that tells a client that its acknowledgements, or its subscription, are safe.
pub(super) enum Answer {
    Attach {
        peer: PeerId,
        link: LinkId,
        key: usize,
        attach: Box<Attach>,
    },
    Detach {
        peer: PeerId,
        link: LinkId,
        key: usize,
        closed: bool,
        error: Option<Condition>,
    },
    Close(PeerId),
}

impl Waiting {
    fn has_sends(&self) -> bool {
        !(self.hidden.is_empty() && self.confirmations.is_empty())
    }

    fn is_empty(&self) -> bool {
        !self.has_sends() && self.commits.is_empty() && self.answers.is_empty()
    }
}

impl Durability {
    pub fn forget_if_refused(&mut self, logbook: usize, number: u64) {
        self.waiting.remembered.push((logbook, number));
    }

    #[inline]
    pub fn is_pending(&self, batch: u64) -> bool {
        batch > self.answered
    }

    #[inline]
    pub fn is_troubled(&self) -> bool {
        self.troubled_until.is_some()
    }
}

impl Broker {
    #[inline]
    pub(super) fn show_when_stored(&mut self, queue: usize, ticket: Ticket) {
        self.durability.waiting.hidden.push(ticket);
        self.stir(queue);
    }

    #[inline]
    pub(super) fn confirm_when_stored(&mut self, peer: PeerId, delivery: &Delivery) {
        if let Some(producer) = self.links[delivery.key].producer() {
            producer.awaited_batch = self.durability.taken + 1;
        }
        let runs = &mut self.durability.waiting.confirmations;
        match runs.last_mut() {
            Some(run)
                if (run.peer, run.link, run.presettled)
                    == (peer, delivery.link, delivery.settled)
                    && run.first.wrapping_add(run.count) == delivery.id =>
            {
                run.count += 1;
            }
            _ => runs.push(Confirmations {
                peer,
                link: delivery.link,
                key: delivery.key,
                first: delivery.id,
                count: 1,
                presettled: delivery.settled,
            }),
        }
    }

    pub(super) fn commit_when_stored(&mut self, commit: Commit) {
        self.set_leaving(&commit, true);
        self.durability.waiting.commits.push(commit);
    }

    fn set_leaving(&mut self, commit: &Commit, leaving: bool) {
        for Settlement { held, outcome, .. } in &commit.settlements {
            if *outcome == Outcome::Accepted && self.backlog.queue_of(held.ticket).is_some() {
                self.backlog.set_leaving(held.ticket, leaving);
            }
        }
    }

    pub(super) fn say_when_stored(&mut self, answer: Answer) {
        self.backlog.sweep();
        let has_changes = self.has_changes();
        let state = &mut self.durability;
        let busy = has_changes || state.writing.is_some() || !state.waiting.is_empty();
        if busy && self.stopped.is_none() {
            state.waiting.answers.push(answer);
        } else {
            self.say(answer, None);
        }
    }

    fn say(&mut self, answer: Answer, error: Option<Condition>) {
        match answer {
            Answer::Attach {
                peer,
                link,
                key,
                attach,
            } => {
                if let Some(connection) = self.peers.speak(peer) {
                    connection.accept(link, *attach, key);
                }
                match error {
                    _ if !self.is_link(key, peer, link) => {}
                    Some(cause) => self.end_link(key, cause),
                    None => self.start_serving(key),
                }
            }
            Answer::Close(peer) => {
                if let Some(connection) = self.peers.speak(peer) {
                    connection.close(error);
                }
            }
            Answer::Detach {
                peer,
                link,
                key,
                closed,
                error: refusal,
            } => {
                if let Some(connection) = self.peers.speak(peer) {
                    connection.detach(link, closed, refusal.or(error));
                }
                if self.is_link(key, peer, link) {
                    self.peers[peer].links.remove(&key);
                    self.links.remove(key);
                }
            }
        }
    }

    fn has_changes(&self) -> bool {
        self.backlog.has_changes() || self.catalog.has_changes()
    }

    pub(super) fn plan_flush(&mut self) {
        if self.has_changes() {
            self.durability
                .flush_at
                .get_or_insert(self.now + FLUSH_DELAY);
        }
    }

    fn write_due(&self) -> Millis {
        let state = &self.durability;
        let spill_at = self
            .backlog
            .wants_spills()
            .then(|| state.troubled_until.unwrap_or(0));
        let awaited = (!state.waiting.is_empty()).then_some(0);
        [awaited, spill_at, state.flush_at]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(NEVER)
    }

    /// When there will be a batch to take.
    pub fn batch_due(&self) -> Millis {
        if self.backlog.wants_loads() {
            0
        } else {
            self.write_due()
        }
    }

    /// The store's next work. With `flush`, it holds every change, due or not.
    pub fn take_batch(&mut self, flush: bool) -> Batch {
        let mut batch = Batch::default();
        if flush || self.write_due() <= self.now {
            self.backlog.sweep();
            self.catalog_logbooks();
            self.catalog.set(IDENTITY, &self.identity.to_value());
            let state = &mut self.durability;
            let spill = state
                .troubled_until
                .is_none_or(|until| until <= self.now && self.backlog.wants_spills());
            batch.essential = !spill && !state.waiting.has_sends();
            self.backlog.write_changes(&mut batch, spill);
            self.tokens.write_changes(&mut batch);
            self.catalog.write_changes(&mut batch);
            state.taken += 1;
            state.flush_at = None;
            state.writing = Some(Writing {
                waiting: std::mem::take(&mut state.waiting),
                essential: batch.essential,
                optional: batch.is_optional(),
            });
        }
        batch.loads = self.backlog.take_loads();
        batch
    }

    /// Takes the store's answer. An error means that the store cannot be relied on.
    pub fn finish_batch(&mut self, done: Done) -> Result<()> {
        if let Some(writing) = self.durability.writing.take() {
            self.durability.answered = self.durability.taken;
            self.backlog.written(done.refusal.is_none());
            self.tokens.written(done.refusal.is_none());
            self.catalog.written(done.refusal.is_none());
            match done.refusal {
                None => self.on_stored(writing),
                Some(cause) => self.on_refused(writing, &cause),
            }
        }
        for queue in self.backlog.loaded(done.loaded)? {
            self.stir(queue);
        }
        self.condemn_loaded();
        Ok(())
    }

    fn on_stored(
        &mut self,
        Writing {
            waiting, optional, ..
        }: Writing,
    ) {
        if optional {
            self.durability.troubled_until = None;
        }
        for ticket in waiting.hidden {
            if let Some(queue) = self.backlog.queue_of(ticket) {
                self.show(queue, ticket);
            }
        }
        for run in waiting.confirmations.iter().filter(|run| !run.presettled) {
            if let Some(connection) = self.peers.speak(run.peer) {
                let ids = (0..run.count).map(|n| run.first.wrapping_add(n));
                ids.for_each(|id| connection.settle(run.link, id, &ACCEPTED));
            }
        }
        for commit in waiting.commits {
            if let Some(connection) = self.peers.speak(commit.peer) {
                connection.settle(commit.link, commit.delivery, &ACCEPTED);
            }
            self.complete(commit.settlements);
        }
        waiting
            .answers
            .into_iter()
            .for_each(|answer| self.say(answer, None));
    }

    /// Fails the sends of the batch, and those behind them. What needs no new space is tried once
    /// more without them, so that consumers can empty a full disk.
    #[cold]
    fn on_refused(&mut self, writing: Writing, cause: &Error) {
        let cause = format!("the store cannot be written: {cause}");
        if !self.durability.is_troubled() {
            tracing::error!("{cause}");
        }
        let error = Condition::new(condition::STORAGE_ERROR, &cause);
        let state = &mut self.durability;
        state.troubled_until = Some(self.now + RETRY_DELAY);
        state.flush_at = Some(self.now + if writing.essential { RETRY_DELAY } else { 0 });
        for waiting in [writing.waiting, std::mem::take(&mut state.waiting)] {
            for ticket in waiting.hidden {
                if let Some(queue) = self.backlog.queue_of(ticket) {
                    self.backlog.remove(&mut self.queues[queue].shelf, ticket);
                    self.stir(queue);
                }
            }
            for (logbook, number) in waiting.remembered {
                self.forget_message(logbook, number);
            }
            waiting
                .confirmations
                .iter()
                .for_each(|run| self.refuse_sends(run, &error));
            for commit in waiting.commits {
                if commit.has_sends || writing.essential {
                    self.refuse_commit(commit, &cause);
                } else {
                    self.durability.waiting.commits.push(commit);
                }
            }
            for answer in waiting.answers {
                match writing.essential {
                    true => self.say(answer, Some(error.clone())),
                    false => self.durability.waiting.answers.push(answer),
                }
            }
        }
    }

    fn refuse_sends(&mut self, run: &Confirmations, error: &Condition) {
        if run.presettled {
            if self.is_link(run.key, run.peer, run.link) {
                self.end_link(run.key, error.clone());
            }
        } else if let Some(connection) = self.peers.speak(run.peer) {
            let state = rejected(error.clone()).into();
            let ids = (0..run.count).map(|n| run.first.wrapping_add(n));
            ids.for_each(|id| connection.settle(run.link, id, &state));
        }
    }

    fn refuse_commit(&mut self, commit: Commit, cause: &str) {
        self.set_leaving(&commit, false);
        self.undo(commit.settlements);
        if let Some(connection) = self.peers.speak(commit.peer) {
            connection.settle(
                commit.link,
                commit.delivery,
                &rejected(rolled_back(cause)).into(),
            );
        }
    }
}
