//! RabbitMQ's pair of management links, and the links that wait for what is asked over them.

use std::collections::{HashSet, VecDeque};

use super::attachment::{Key, Stage};
use super::declaring::{Answer, Life, Request, Task};
use super::{Phase, State};
use crate::amqp::{
    Attach, LinkId, Payload, Reader, Role, SEND_SETTLED, SessionId, Source, Target,
    TargetOrCoordinator, Transmission, Value, Writer, code,
};
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Destination, DestinationKind};

const ADDRESS: &str = "/management";
/// Past this many, the queues that producers without a destination have used are forgotten.
const MAX_KNOWN_QUEUES: usize = 10_000;

/// What has to be done before each attachment of a link.
pub struct Preparation {
    task: Task,
    /// The job that does it for the coming attachment.
    ticket: Option<u64>,
    is_done: bool,
}

impl Preparation {
    pub fn new(task: Task) -> Box<Self> {
        Box::new(Self {
            task,
            ticket: None,
            is_done: false,
        })
    }

    pub fn reset(&mut self) {
        (self.ticket, self.is_done) = (None, false);
    }
}

#[derive(Clone, Copy)]
enum Waiter {
    /// A link that is to attach, if it still has this ticket.
    Link(Key, u64),
    /// A producer without a destination, whose sends are held.
    Sends(usize),
}

/// It all belongs to one connection. One request is under way at a time, since the broker answers
/// a missing permission by ending the session.
#[derive(Default)]
pub struct Management {
    /// The session, its sender and its receiver.
    links: Option<(SessionId, LinkId, LinkId)>,
    jobs: VecDeque<(Waiter, Task)>,
    is_asking: bool,
    known_queues: HashSet<String>,
}

fn encode(request: Request) -> Vec<u8> {
    let text = |text: &str| Value::String(text.into());
    let (id, to, subject) = (Value::ULong(0), text(&request.path), text(request.method));
    let properties = Value::List(vec![id, Value::Null, to, subject, text("$me")]);
    let mut out = Vec::new();
    out.put_value(&Value::described(code::PROPERTIES, properties));
    out.put_value(&Value::described(code::AMQP_VALUE, request.body));
    out
}

fn decode(response: &[u8]) -> Result<Answer> {
    const SUBJECT: usize = 3;
    let (mut reader, mut status, mut body) = (Reader::new(response), None, Value::Null);
    while !reader.is_empty() {
        match (reader.descriptor()?, reader.value()?) {
            (code::PROPERTIES, Value::List(fields)) => {
                status = fields.get(SUBJECT).and_then(|s| s.as_str()?.parse().ok());
            }
            (code::AMQP_VALUE, value) => body = value,
            _ => {}
        }
    }
    let missing = || error!(Protocol, "a management response has no status");
    Ok(Answer::Status(status.ok_or_else(missing)?, body))
}

impl State {
    /// What makes a queue exist, if the broker would not create it by itself.
    pub(super) fn queue_declaration(&self, destination: &Destination) -> Result<Option<Task>> {
        let is_needed =
            self.broker.declares_queues() && destination.kind() == DestinationKind::Queue;
        let task = || Task::new(destination.name().into(), Some(Life::Durable), None);
        is_needed.then(task).transpose()
    }

    /// Whether a link that is due may attach. If not, it is touched when it may.
    pub(super) fn prepare(&mut self, key: Key) -> bool {
        let Some(preparation) = self.preparation(key) else {
            return true;
        };
        if preparation.ticket.is_some() {
            return preparation.is_done;
        }
        let (mut task, ticket) = (preparation.task.clone(), self.next_number());
        // The last attachment's queue stays locked until the broker has noticed its loss.
        if task.life == Some(Life::Private) {
            task.queue += &format!(".{:016x}-{ticket}", self.nonce);
        }
        if let Some(preparation) = self.preparation(key) {
            preparation.ticket = Some(ticket);
        }
        self.add_job(Waiter::Link(key, ticket), task);
        false
    }

    fn preparation(&mut self, key: Key) -> Option<&mut Preparation> {
        let link = self.link(key)?;
        let is_waiting = matches!(link.stage, Stage::Suspended(_));
        link.preparation.as_deref_mut().filter(|_| is_waiting)
    }

    /// Holds a producer's sends until the queue that the next one goes to exists.
    pub(super) fn declare_for_send(&mut self, index: usize, to: &Destination) -> Result<()> {
        if self.management.known_queues.contains(to.name()) {
            return Ok(());
        }
        let Some(task) = self.queue_declaration(to)? else {
            return Ok(());
        };
        let is_the_same = |(waiter, other): &(Waiter, Task)| {
            matches!(waiter, Waiter::Sends(i) if *i == index) && other.queue == task.queue
        };
        if !self.management.jobs.iter().any(is_the_same) {
            self.producers[index].awaited_queues += 1;
            self.add_job(Waiter::Sends(index), task);
            self.advance_management();
        }
        Ok(())
    }

    fn add_job(&mut self, waiter: Waiter, task: Task) {
        self.management.jobs.push_back((waiter, task));
        self.touch(Key::Management);
    }

    /// Starts afresh on a new connection. Links ask again by themselves, and held sends do not.
    pub(super) fn restart_management(&mut self) {
        let mut jobs = std::mem::take(&mut self.management).jobs;
        jobs.retain(|(waiter, _)| matches!(waiter, Waiter::Sends(_)));
        self.management.jobs = jobs;
        self.touch(Key::Management);
    }

    pub(super) fn advance_management(&mut self) {
        while self.phase == Phase::Open && !self.management.is_asking {
            let Some((_, task)) = self.management.jobs.front() else {
                return;
            };
            let request = encode(task.request());
            let (sender, receiver) = match self.management_links() {
                Ok((sender, _)) if !self.connection.can_send(sender) => return,
                Ok(links) => links,
                Err(cause) => {
                    self.finish_job(Err(cause));
                    continue;
                }
            };
            self.connection.grant(receiver, 1, false);
            let transmission = Transmission {
                tag: &[0],
                token: None,
                transaction: None,
                payload: request[..].into(),
            };
            self.connection.send(sender, transmission);
            (self.management.is_asking, self.is_urgent) = (true, true);
        }
    }

    fn management_links(&mut self) -> Result<(LinkId, LinkId)> {
        if let Some((_, sender, receiver)) = self.management.links {
            return Ok((sender, receiver));
        }
        let session = self.connection.begin()?;
        let mut request = Attach {
            name: "management".into(),
            snd_settle_mode: Some(SEND_SETTLED),
            rcv_settle_mode: Some(0),
            source: Some(Source {
                address: Some(ADDRESS.into()),
                ..Source::default()
            }),
            target: Some(TargetOrCoordinator::Target(Target {
                address: Some(ADDRESS.into()),
                ..Target::default()
            })),
            ..Attach::default()
        };
        request.properties.push("paired", Value::Bool(true));
        let mut attach = |role| {
            let request = Attach {
                role,
                ..request.clone()
            };
            self.connection
                .attach(session, request, Key::Management.into())
        };
        let (sender, receiver) = (attach(Role::Sender)?, attach(Role::Receiver)?);
        self.management.links = Some((session, sender, receiver));
        self.is_urgent = true;
        Ok((sender, receiver))
    }

    pub(super) fn on_management_response(&mut self, payload: Payload) {
        if self.management.is_asking {
            self.on_answer(decode(&payload.to_vec()));
        }
    }

    pub(super) fn on_management_gone(&mut self, cause: Option<Error>) {
        // The second of the pair has nothing to add.
        let Some((session, ..)) = self.management.links.take() else {
            return;
        };
        self.connection.end(session, None);
        self.on_answer(match cause {
            Some(cause) if cause.kind() == ErrorKind::Unauthorized => Ok(Answer::Denied(cause)),
            Some(cause) => Err(cause.context("cannot declare a queue, which needs RabbitMQ 4")),
            None => Err(error!(Connection, "the broker ended its management link")),
        });
    }

    fn on_answer(&mut self, answer: Result<Answer>) {
        self.management.is_asking = false;
        self.touch(Key::Management);
        if let Some((_, task)) = self.management.jobs.front_mut() {
            match answer.and_then(|answer| task.take(answer)) {
                Ok(true) => {}
                result => self.finish_job(result.map(drop)),
            }
        }
    }

    fn finish_job(&mut self, result: Result<()>) {
        match self.management.jobs.pop_front() {
            Some((Waiter::Link(key, ticket), task)) => self.on_prepared(key, ticket, &task, result),
            Some((Waiter::Sends(index), task)) => {
                let known = &mut self.management.known_queues;
                if known.len() == MAX_KNOWN_QUEUES {
                    known.clear();
                }
                match result {
                    Ok(()) => _ = known.insert(task.queue),
                    // The sends go out all the same, and fail as unroutable.
                    Err(cause) => tracing::warn!("{cause}"),
                }
                if let Some(producer) = self.producers.get_mut(index) {
                    producer.awaited_queues = producer.awaited_queues.saturating_sub(1);
                    self.touch(Key::Producer(index));
                }
            }
            None => {}
        }
    }

    fn on_prepared(&mut self, key: Key, ticket: u64, task: &Task, result: Result<()>) {
        let Some(preparation) = self.preparation(key).filter(|p| p.ticket == Some(ticket)) else {
            return;
        };
        preparation.is_done = true;
        self.touch(key);
        let is_restored = self.link(key).is_some_and(|link| link.has_been_attached);
        match (result, key) {
            (Err(cause), _) if is_restored && cause.kind() == ErrorKind::Connection => {
                tracing::warn!("trying again: {cause}");
                self.suspend(key);
            }
            (Err(cause), _) => self.on_gone(key, Some(cause)),
            // Deleting the queue is all that there is to unsubscribing.
            (Ok(()), Key::Consumer(index)) if task.life.is_none() => {
                self.consumers[index].link.has_been_attached = true;
                self.on_gone(key, None);
            }
            (Ok(()), Key::Consumer(index)) => {
                let consumer = &mut self.consumers[index];
                consumer.max_deliveries = task.max_deliveries;
                if let Some(source) = &mut consumer.link.request.source {
                    source.address = Some(self.broker.address(DestinationKind::Queue, &task.queue));
                }
            }
            (Ok(()), _) => {}
        }
    }
}
