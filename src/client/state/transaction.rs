//! A session's transactions, one after another, over a link to the broker's coordinator.

use std::time::Instant;

use bytes::Bytes;

use super::attachment::{Attachment, Key, unanswered};
use super::producing::refusal;
use super::{PATROL_INTERVAL, State};
use crate::amqp::{
    Attach, Control, Coordinator, DeliveryState, Outcome, Role, SEND_UNSETTLED, Source,
    TargetOrCoordinator, Transmission,
};
use crate::client::Counter;
use crate::config::Options;
use crate::error::{Error, ErrorKind, Result, error};

const DECLARATION: u64 = 0;
const DISCHARGE: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Working,
    /// Waiting for its sends to be confirmed, before the commit.
    Committing,
    /// Waiting for its sends, and for its consumers to drain, before the rollback.
    RollingBack,
    AwaitingCommit,
    AwaitingRollback,
}

pub struct Transaction {
    pub link: Attachment,
    step: Step,
    id: Option<Bytes>,
    is_declaring: bool,
    /// Whether the broker has ever begun a transaction here.
    is_proven: bool,
    /// Since when an answer from the coordinator has been awaited.
    asked_at: Instant,
    /// Our own number for the present transaction.
    number: u64,
    has_work: bool,
    unconfirmed_sends: usize,
    consumers: Vec<usize>,
    /// Those of `consumers` that a rollback is still waiting for.
    draining: Vec<usize>,
    /// Why it cannot commit.
    doom: Option<Error>,
    /// Whether the application asked for a commit.
    wants_commit: bool,
    /// What went wrong with the last commit, until the application has been told.
    failure: Option<Error>,
    /// Why the session can have no more transactions.
    fatal: Option<Error>,
}

impl Transaction {
    pub fn id(&self) -> Option<&Bytes> {
        self.id.as_ref()
    }

    pub fn note_send(&mut self) {
        self.has_work = true;
        self.unconfirmed_sends += 1;
    }

    pub fn note_outcome(&mut self, result: Result<(), &Error>) {
        self.unconfirmed_sends -= 1;
        if let Err(cause) = result {
            self.doom(&cause.clone().context("a send failed"));
        }
    }

    pub fn doom(&mut self, cause: &Error) {
        self.doom.get_or_insert_with(|| cause.clone());
    }

    /// Whether no commit or rollback is under way.
    pub fn is_at_rest(&self) -> bool {
        self.step == Step::Working
    }

    /// Whether it is as good as a new one.
    pub fn is_fresh(&self) -> bool {
        self.is_at_rest()
            && !self.has_work
            && self.link.is_attached()
            && self.fatal.is_none()
            && self.failure.is_none()
    }

    fn is_open(&self) -> bool {
        self.is_at_rest() && self.id.is_some()
    }

    fn awaits_answer(&self) -> bool {
        self.is_declaring || matches!(self.step, Step::AwaitingCommit | Step::AwaitingRollback)
    }
}

impl State {
    pub(super) fn transaction(&mut self, session: usize) -> &mut Transaction {
        let transaction = self.sessions[session].transaction.as_mut();
        transaction.expect("only a transacted session is named here")
    }

    pub(super) fn attach_coordinator(&mut self, session: usize) {
        let capabilities = ["amqp:local-transactions"].into();
        let attach = Attach {
            role: Role::Sender,
            snd_settle_mode: Some(SEND_UNSETTLED),
            source: Some(Source {
                outcomes: ["amqp:accepted:list", "amqp:rejected:list"].into(),
                ..Source::default()
            }),
            target: Some(TargetOrCoordinator::Coordinator(Coordinator {
                capabilities,
            })),
            ..Attach::default()
        };
        let mut link = self.new_link(session, Key::Coordinator(session), attach, &Options::new());
        let earlier = self.sessions[session].transaction.take();
        let is_proven = earlier.as_ref().is_some_and(|earlier| earlier.is_proven);
        link.has_been_attached = is_proven;
        self.sessions[session].transaction = Some(Transaction {
            link,
            step: Step::Working,
            id: None,
            is_declaring: false,
            is_proven,
            asked_at: self.now,
            number: self.next_number(),
            has_work: false,
            unconfirmed_sends: 0,
            consumers: Vec::new(),
            draining: Vec::new(),
            doom: None,
            wants_commit: false,
            failure: earlier.and_then(|earlier| earlier.failure),
            fatal: None,
        });
    }

    /// Whether a send or receive in this session's transaction would fail at once.
    pub(super) fn cannot_be_joined(&self, session: usize) -> bool {
        self.unit_of_work(session).is_err()
    }

    /// Whether a send or receive need not wait for this session's transaction.
    #[inline(always)]
    pub(super) fn can_join(&self, session: Option<usize>) -> bool {
        session.is_none_or(|session| {
            let transaction = self.sessions[session].transaction.as_ref();
            transaction.is_some_and(Transaction::is_open) || self.cannot_be_joined(session)
        })
    }

    /// The number of a session's present transaction, if work can be added to it.
    pub(super) fn unit_of_work(&self, session: usize) -> Result<u64> {
        let transaction = self.transacted(session)?;
        self.check_session(session)?;
        match (&transaction.fatal, &transaction.doom) {
            (Some(fatal), _) => Err(fatal.clone()),
            (_, Some(doom)) if transaction.is_at_rest() => Err(error!(
                RolledBack,
                "the transaction can only roll back: {doom}"
            )),
            _ => Ok(transaction.number),
        }
    }

    fn transacted(&self, session: usize) -> Result<&Transaction> {
        let transaction = self.sessions[session].transaction.as_ref();
        transaction.ok_or_else(|| error!(IllegalState, "the session is not transacted"))
    }

    /// Makes a delivery's acknowledgement part of a transaction.
    pub(super) fn receive_in(&mut self, session: usize, index: usize, id: u32, failures: u32) {
        let is_new = self.consumers[index].enlisted_in.replace(session).is_none();
        let transaction = self.transaction(session);
        transaction.has_work = true;
        transaction.consumers.extend(is_new.then_some(index));
        let state = DeliveryState {
            transaction: transaction.id.clone(),
            outcome: Some(Outcome::Accepted),
        };
        let consumer = &mut self.consumers[index];
        consumer.in_transaction += 1;
        consumer.most_failures = failures.max(if is_new { 0 } else { consumer.most_failures });
        self.connection.settle(consumer.link.id, id, &state);
    }

    /// Starts to commit or roll back. `Want::Ready` is met when that is over.
    pub fn end_transaction(&mut self, session: usize, commit: bool) -> Result<()> {
        let transaction = self.transacted(session)?;
        // Work that a lost connection took with it is reported as rolled back.
        if !transaction.has_work || self.sessions[session].is_closing {
            self.check_session(session)?;
        }
        if !transaction.is_at_rest() {
            return Err(error!(IllegalState, "a commit or rollback is under way"));
        }
        let transaction = self.transaction(session);
        transaction.failure = None;
        if transaction.has_work {
            transaction.wants_commit = commit;
            transaction.step = Step::Committing;
            self.touch(Key::Coordinator(session));
        }
        Ok(())
    }

    /// Rolls back a closing session's transaction, unless it is ending already.
    pub(super) fn abandon_transaction(&mut self, session: usize) {
        if let Some(transaction) = &mut self.sessions[session].transaction
            && transaction.is_at_rest()
            && transaction.has_work
        {
            transaction.wants_commit = false;
            transaction.step = Step::Committing;
            self.touch(Key::Coordinator(session));
        }
    }

    pub(super) fn is_session_ready(&self, session: usize) -> bool {
        let session = &self.sessions[session];
        session.transaction.as_ref().is_none_or(|transaction| {
            let is_answered = transaction.is_proven || transaction.failure.is_some();
            let is_over = transaction.fatal.is_some() || self.error.is_some();
            session.is_closing || transaction.is_at_rest() && (is_answered || is_over)
        })
    }

    pub(super) fn session_result(&mut self, session: usize) -> Result<()> {
        match &mut self.sessions[session].transaction {
            Some(transaction) if !transaction.is_at_rest() => Err(error!(
                InDoubt,
                "the session was closed while its transaction was ending"
            )),
            Some(transaction) if !transaction.is_proven || transaction.failure.is_some() => {
                let failure = transaction.failure.take().or(transaction.fatal.clone());
                failure.map_or_else(|| self.check_session(session), Err)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn note_drained(&mut self, session: usize, consumer: usize) {
        let draining = &mut self.transaction(session).draining;
        if let Some(position) = draining.iter().position(|index| *index == consumer) {
            draining.swap_remove(position);
            self.touch(Key::Coordinator(session));
        }
    }

    pub(super) fn advance_transaction(&mut self, session: usize) {
        let Some(transaction) = self
            .sessions
            .get(session)
            .and_then(|s| s.transaction.as_ref())
        else {
            return;
        };
        if transaction.step == Step::Committing
            && (!transaction.wants_commit || transaction.doom.is_some())
        {
            self.begin_rollback(session);
        }
        let transaction = self.transaction(session);
        let is_due = matches!(transaction.step, Step::Committing | Step::RollingBack)
            && transaction.unconfirmed_sends == 0
            && transaction.draining.is_empty();
        if is_due {
            self.discharge(session);
        }
        self.prepare_next(session);
    }

    fn begin_rollback(&mut self, session: usize) {
        self.withdraw_sends(session);
        let transaction = self.transaction(session);
        transaction.step = Step::RollingBack;
        transaction.draining.clone_from(&transaction.consumers);
        for index in transaction.consumers.clone() {
            let consumer = &mut self.consumers[index];
            consumer
                .begin_restart(&mut self.connection, self.now)
                .awaits_rollback = true;
            self.touch(Key::Consumer(index));
        }
    }

    fn discharge(&mut self, session: usize) {
        let transaction = self.transaction(session);
        let fail = transaction.step == Step::RollingBack;
        let Some(id) = transaction
            .id
            .clone()
            .filter(|_| transaction.link.is_attached())
        else {
            // The broker rolls back what a lost coordinator leaves open.
            let cause = transaction.doom.clone().or(transaction.link.error.clone());
            return self.conclude(session, Err(rolled_back(cause)));
        };
        // Its acknowledgements may be on another session, and must not be overtaken.
        self.connection.flush_dispositions();
        if self.send_control(
            session,
            Control::Discharge {
                transaction: id,
                fail,
            },
        ) {
            let transaction = self.transaction(session);
            transaction.id = None;
            transaction.step = if fail {
                Step::AwaitingRollback
            } else {
                Step::AwaitingCommit
            };
        }
    }

    /// Declares the next transaction without waiting for the last, or tidies up if there is none.
    fn prepare_next(&mut self, session: usize) {
        let is_orphan = self.sessions[session].is_orphan;
        let is_usable = self.check_session(session).is_ok();
        let transaction = self.sessions[session].transaction.as_mut();
        let Some(transaction) = transaction else {
            return;
        };
        let is_idle = transaction.is_at_rest() && !transaction.has_work;
        if is_orphan && is_idle {
            match transaction.link.is_gone() {
                true => self.remove_session(session),
                false => transaction.link.detach(&mut self.connection),
            }
        } else if is_usable && transaction.fatal.is_none() {
            if is_idle && transaction.link.is_gone() {
                self.attach_coordinator(session);
            } else if transaction.id.is_none() && !transaction.is_declaring {
                let is_declaring = self.send_control(session, Control::Declare);
                self.transaction(session).is_declaring = is_declaring;
            }
        }
    }

    /// False if the link has no credit yet.
    fn send_control(&mut self, session: usize, control: Control) -> bool {
        let now = self.now;
        let link = self.transaction(session).link.id;
        if !self.connection.can_send(link) {
            return false;
        }
        self.transaction(session).asked_at = now;
        let message = control.encode();
        let transmission = Transmission {
            tag: &self.next_number().to_be_bytes(),
            token: Some(if control == Control::Declare {
                DECLARATION
            } else {
                DISCHARGE
            }),
            transaction: None,
            payload: message.as_slice().into(),
        };
        self.connection.send(link, transmission);
        self.is_urgent = true;
        true
    }

    pub(super) fn on_control_settled(&mut self, session: usize, token: u64, state: &DeliveryState) {
        let transaction = self.transaction(session);
        let result = match (token, &state.outcome) {
            (DECLARATION, outcome) => {
                transaction.is_declaring = false;
                match outcome {
                    Some(Outcome::Declared(id)) => {
                        (transaction.id, transaction.is_proven) = (Some(id.clone()), true);
                    }
                    other => transaction.fatal = Some(cannot_begin(refusal(other.as_ref()))),
                }
                return;
            }
            _ if transaction.step == Step::AwaitingRollback => {
                Err(rolled_back(transaction.doom.clone()))
            }
            (_, Some(Outcome::Accepted)) => Ok(()),
            (_, None) => Err(in_doubt(&refusal(None))),
            (_, other) => Err(rolled_back(Some(refusal(other.as_ref())))),
        };
        self.conclude(session, result);
    }

    /// The transaction goes with the connection, and the next gets a new coordinator.
    pub(super) fn interrupt_coordinator(&mut self, session: usize, cause: &Error) {
        let fatal = self.transaction(session).fatal.take();
        self.on_coordinator_gone(session, Some(error!(Connection, "{cause}")));
        self.transaction(session).fatal = fatal;
    }

    pub(super) fn on_coordinator_gone(&mut self, session: usize, cause: Option<Error>) {
        let transaction = self.transaction(session);
        let was_attached = transaction.link.is_attached();
        let cause = transaction.link.end(cause);
        transaction.is_declaring = false;
        match transaction.step {
            Step::AwaitingCommit if cause.kind() != ErrorKind::RolledBack => {
                self.conclude(session, Err(in_doubt(&cause)));
            }
            Step::AwaitingCommit | Step::AwaitingRollback => {
                self.conclude(session, Err(rolled_back(Some(cause))));
            }
            _ if transaction.has_work => {
                transaction.doom(&cause);
                // They would otherwise go out naming a transaction that no longer exists.
                self.withdraw_sends(session);
            }
            _ if was_attached && transaction.id.take().is_some() => {}
            _ => transaction.fatal = Some(cannot_begin(cause)),
        }
    }

    /// The transaction is over. Unless it committed, its consumers start again after a pause.
    fn conclude(&mut self, session: usize, result: Result<()>) {
        let (ending, fate) = match result {
            Ok(()) => (Counter::Commits, Counter::Acknowledged),
            Err(_) => (Counter::Rollbacks, Counter::Returned),
        };
        self.counted[ending] += 1;
        let number = self.next_number();
        let transaction = self.transaction(session);
        (transaction.step, transaction.number) = (Step::Working, number);
        (transaction.has_work, transaction.doom) = (false, None);
        if !transaction.link.is_attached() {
            transaction.id = None;
        }
        transaction.failure = result.clone().err().filter(|_| transaction.wants_commit);
        for index in std::mem::take(&mut transaction.consumers) {
            let consumer = &mut self.consumers[index];
            consumer.enlisted_in = None;
            consumer.counted[fate] += std::mem::take(&mut consumer.in_transaction);
            if result.is_err() {
                let restart = consumer.begin_restart(&mut self.connection, self.now);
                restart.returns_failures |= std::mem::take(&mut restart.awaits_rollback);
                consumer.pause_for_retry(self.now);
            }
            self.touch(Key::Consumer(index));
        }
    }

    pub(super) fn patrol_transaction(&mut self, session: usize) -> Option<Instant> {
        let (now, limit) = (self.now, self.options.request_timeout());
        let transaction = self.sessions[session].transaction.as_mut()?;
        let attaching = transaction.link.patrol(&mut self.connection, now, limit);
        if transaction.awaits_answer() && now >= transaction.asked_at + limit {
            transaction.link.fail(
                &mut self.connection,
                unanswered("a transaction's start or end", limit),
            );
        }
        if transaction.fatal.is_none()
            && (!transaction.link.is_gone() || !transaction.is_proven)
            && let Some(cause) = transaction.link.error.clone()
        {
            transaction.fatal = Some(cause.clone());
            transaction.is_declaring = false;
            if transaction.awaits_answer() {
                self.conclude(session, Err(in_doubt(&cause)));
            }
            return None;
        }
        attaching.or(transaction.awaits_answer().then(|| now + PATROL_INTERVAL))
    }
}

fn rolled_back(cause: Option<Error>) -> Error {
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    error!(RolledBack, "the transaction was rolled back{cause}")
}

fn in_doubt(cause: &Error) -> Error {
    error!(
        InDoubt,
        "the transaction may or may not have committed: {cause}"
    )
}

fn cannot_begin(cause: Error) -> Error {
    match cause.kind() {
        ErrorKind::Unsupported | ErrorKind::Rejected => error!(
            Unsupported,
            "the broker has no transactions; use the handler loop, which acknowledges a message \
             only after its handler has succeeded: {cause}"
        ),
        _ => cause,
    }
}
