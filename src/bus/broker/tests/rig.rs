//! A broker, its disk and its clients, all in one thread.

use bytes::Bytes;

pub use super::samples::*;
pub use crate::amqp::{
    Attach, Condition, DeliveryState, Outcome, Role, Source, Target, TargetOrCoordinator, Value,
    condition,
};
use crate::amqp::{
    Connection, Control, Coordinator, Event, FrameBatch, LinkId, Open, Outbox, SessionId,
    Transmission,
};
use crate::bus::Millis;
use crate::bus::batch::{Batch, Logs};
use crate::bus::broker::{Broker, PeerId};
use crate::bus::config::Config;
pub use crate::bus::simulated_disk::Disk;
pub use crate::message::{Message, Reliability};

pub const START: Millis = 1_700_000_000_123;

pub struct Client {
    pub peer: Option<PeerId>,
    pub connection: Connection,
    pub session: Option<SessionId>,
    pub closed: Option<Option<Condition>>,
    /// Whether it takes what the bus has for it.
    pub reads: bool,
}

/// A client's end of a link, with all that has happened to it.
pub struct End {
    pub client: usize,
    pub id: LinkId,
    pub answer: Option<Attach>,
    pub detached: Option<Option<Condition>>,
    pub inbox: Vec<Got>,
    pub flows: usize,
    /// One for each send.
    pub outcomes: Vec<Option<Outcome>>,
}

pub struct Got {
    pub end: usize,
    pub id: u32,
    pub message: Message,
}

impl Got {
    pub fn n(&self) -> i32 {
        match self.message.property("n").unwrap() {
            Some(Value::Int(n)) => n,
            other => panic!("n is {other:?}"),
        }
    }

    pub fn count(&self) -> i64 {
        self.message.redelivery_count().unwrap()
    }
}

pub fn numbers(got: &[Got]) -> Vec<i32> {
    got.iter().map(Got::n).collect()
}

pub struct Rig {
    pub broker: Broker,
    pub now: Millis,
    pub disk: Option<Disk>,
    /// Whether the store works whenever there is work, or only when told to.
    pub syncs: bool,
    pub clients: Vec<Client>,
    pub ends: Vec<End>,
    config: Config,
}

/// Runs a test in memory, on disk, and on disk with nothing cached.
pub fn everywhere(config: &str, test: impl Fn(&mut Rig)) {
    test(&mut Rig::new(config, None));
    on_disk(config, test);
}

pub fn on_disk(config: &str, test: impl Fn(&mut Rig)) {
    test(&mut Rig::new(config, Some(Disk::default())));
    test(&mut Rig::new(
        &format!("cache_bytes = 0\n{config}"),
        Some(Disk::default()),
    ));
}

impl Rig {
    /// Starts with one client, number 0.
    pub fn new(config: &str, disk: Option<Disk>) -> Self {
        let mut rig = Self {
            broker: Broker::new(1, false),
            now: START,
            disk,
            syncs: true,
            clients: Vec::new(),
            ends: Vec::new(),
            config: Config::parse(config).unwrap(),
        };
        rig.crash();
        rig
    }

    /// Starts again from what is on disk.
    pub fn crash(&mut self) {
        self.broker = Broker::new(self.now, self.disk.is_some());
        self.broker.set_time(self.now);
        if let Some(disk) = &mut self.disk {
            self.broker.recover(disk).unwrap();
        }
        // A host's threads start before anybody can configure it.
        self.broker.run();
        while self.disk.is_some() && self.broker.batch_due() <= self.now {
            self.sync();
        }
        self.broker.configure(self.config.clone());
        (self.clients, self.ends) = Default::default();
        self.connect();
    }

    pub fn restart_with(&mut self, config: &str) {
        self.config = Config::parse(config).unwrap();
        self.crash();
    }

    pub fn connect(&mut self) -> usize {
        self.connect_as(None, Open::default())
    }

    pub fn connect_as(&mut self, user: Option<&str>, open: Open) -> usize {
        let outbox = || Outbox::Values(FrameBatch::default());
        let mut connection = Connection::new(outbox(), usize::MAX);
        connection.open(open, None);
        let peer = Some(self.broker.connect(outbox(), user.map(String::from)));
        self.clients.push(Client {
            peer,
            connection,
            session: None,
            closed: None,
            reads: true,
        });
        self.settle();
        self.clients.len() - 1
    }

    pub fn cut(&mut self, client: usize) {
        self.broker
            .disconnect(self.clients[client].peer.take().unwrap());
        self.settle();
    }

    /// Lets everything happen that can at the present time.
    pub fn settle(&mut self) {
        for _ in 0..1_000_000 {
            self.broker.set_time(self.now);
            let mut busy = false;
            (0..self.clients.len()).for_each(|client| busy |= self.exchange(client));
            self.broker.run();
            while self.broker.next_talking().is_some() {
                busy = true;
            }
            if self.syncs && self.disk.is_some() && self.broker.batch_due() <= self.now {
                self.sync();
            } else if !busy && self.broker.deadline() > self.now {
                return;
            }
        }
        panic!("the bus never comes to rest");
    }

    pub fn sync(&mut self) {
        let batch = self.broker.take_batch(false);
        self.store(batch);
    }

    pub fn store(&mut self, batch: Batch) {
        let done = self.disk.as_mut().unwrap().run(batch).unwrap();
        self.broker.finish_batch(done).unwrap();
        self.broker.run();
    }

    /// Moves the clock on, stopping wherever the broker asks to be run.
    pub fn wait(&mut self, millis: Millis) {
        let until = self.now + millis;
        self.settle();
        while self.now < until {
            let batch_due = if self.syncs {
                self.broker.batch_due()
            } else {
                until
            };
            self.now = until.min(self.broker.deadline()).min(batch_due);
            self.settle();
        }
    }

    fn exchange(&mut self, index: usize) -> bool {
        let client = &mut self.clients[index];
        let Some(peer) = client.peer else {
            return false;
        };
        let take = |outbox: &mut Outbox| match outbox {
            Outbox::Values(frames) => std::mem::take(frames),
            Outbox::Encoded(_) => unreachable!(),
        };
        let (outgoing, mut incoming) = (take(client.connection.outbox()), FrameBatch::default());
        for (channel, frame, payload) in outgoing.iter() {
            self.broker.handle(peer, channel, frame, payload);
        }
        self.broker.run();
        if client.reads {
            self.broker
                .take_output(peer, |outbox| incoming = take(outbox));
        }
        for (channel, frame, payload) in incoming.iter() {
            match client.connection.handle(channel, frame, payload).unwrap() {
                Some(Event::Opened(_)) => client.session = client.connection.begin().ok(),
                Some(Event::Closed(error)) => client.closed = Some(error.cloned()),
                Some(Event::Attached { key, attach }) => {
                    self.ends[key].answer = Some(attach.clone())
                }
                Some(Event::Detached { link, key, detach }) => {
                    client.connection.detach(link, true, None);
                    self.ends[key].detached = Some(detach.error.as_deref().cloned());
                }
                Some(Event::Delivery(delivery)) => {
                    let message = Message::decode(&delivery.payload().to_vec()).unwrap();
                    let (end, id) = (delivery.key, delivery.id);
                    self.ends[end].inbox.push(Got { end, id, message });
                }
                Some(Event::Flow { key }) => self.ends[key].flows += 1,
                Some(Event::Settled(state)) => {
                    while let Some(sent) = client.connection.next_settlement() {
                        self.ends[sent.key].outcomes[sent.token as usize] = state.outcome.clone();
                    }
                }
                _ => {}
            }
        }
        !(outgoing.is_empty() && incoming.is_empty())
    }

    pub fn link(&mut self, end: usize) -> (&mut Connection, LinkId) {
        (
            &mut self.clients[self.ends[end].client].connection,
            self.ends[end].id,
        )
    }

    pub fn attach(&mut self, client: usize, mut attach: Attach) -> usize {
        let (
            end,
            Client {
                connection,
                session,
                ..
            },
        ) = (self.ends.len(), &mut self.clients[client]);
        if attach.name.is_empty() {
            attach.name = end.to_string();
        }
        let id = connection.attach(session.unwrap(), attach, end).unwrap();
        self.ends.push(End {
            client,
            id,
            answer: None,
            detached: None,
            inbox: Vec::new(),
            flows: 0,
            outcomes: Vec::new(),
        });
        self.settle();
        end
    }

    pub fn detach(&mut self, end: usize) {
        let (connection, link) = self.link(end);
        connection.detach(link, true, None);
        self.settle();
    }

    /// The condition that the bus detached a link with.
    pub fn detach_cause(&self, end: usize) -> &str {
        &self.ends[end]
            .detached
            .as_ref()
            .unwrap()
            .as_ref()
            .unwrap()
            .condition
            .0
    }

    pub fn producer(&mut self, queue: &str) -> usize {
        self.attach(0, to(queue))
    }

    pub fn consumer(&mut self, source: Source, credit: u32) -> usize {
        let end = self.attach(0, receiving(source));
        self.grant(end, credit);
        end
    }

    pub fn credit(&mut self, end: usize) -> u32 {
        let (connection, link) = self.link(end);
        connection.credit(link)
    }

    pub fn grant(&mut self, end: usize, credit: u32) {
        let (connection, link) = self.link(end);
        connection.grant(link, credit, false);
        self.settle();
    }

    /// Queues a transfer, credit or not.
    pub fn post(&mut self, end: usize, encoded: &[u8], tag: &[u8], transaction: Option<&Bytes>) {
        let token = Some(self.ends[end].outcomes.len() as u64);
        self.ends[end].outcomes.push(None);
        let (connection, link) = self.link(end);
        connection.send(
            link,
            Transmission {
                tag,
                token,
                transaction,
                payload: encoded.into(),
            },
        );
    }

    pub fn send_in(
        &mut self,
        transaction: Option<&Bytes>,
        end: usize,
        message: &Message,
    ) -> Option<Outcome> {
        self.post(end, &message.encode().unwrap(), b"tag", transaction);
        self.last_outcome(end)
    }

    pub fn send(&mut self, end: usize, message: &Message) -> Option<Outcome> {
        self.send_in(None, end, message)
    }

    pub fn last_outcome(&mut self, end: usize) -> Option<Outcome> {
        self.settle();
        self.ends[end].outcomes.last().unwrap().clone()
    }

    /// Sends messages in one go, and checks that all are accepted.
    pub fn fill(&mut self, queue: &str, messages: impl IntoIterator<Item = Message>) {
        self.send_all(to(queue), messages);
    }

    pub fn send_all(&mut self, attach: Attach, messages: impl IntoIterator<Item = Message>) {
        let end = self.attach(0, attach);
        for message in messages {
            self.post(end, &message.encode().unwrap(), b"tag", None);
        }
        self.detach_after_outcomes(end);
    }

    fn detach_after_outcomes(&mut self, end: usize) {
        self.settle();
        assert!(
            self.ends[end]
                .outcomes
                .iter()
                .all(|outcome| *outcome == Some(Outcome::Accepted))
        );
        self.detach(end);
    }

    pub fn take(&mut self, end: usize) -> Vec<Got> {
        self.settle();
        std::mem::take(&mut self.ends[end].inbox)
    }

    /// Takes what there is, up to `count`, with a drain.
    pub fn pull(&mut self, end: usize, count: u32) -> Vec<Got> {
        let (connection, link) = self.link(end);
        connection.grant(link, count, true);
        let got = self.take(end);
        assert_eq!(self.credit(end), 0, "the drain did not finish");
        got
    }

    pub fn answer_in(&mut self, transaction: Option<&Bytes>, got: &[Got], outcome: Outcome) {
        let state = DeliveryState {
            transaction: transaction.cloned(),
            outcome: Some(outcome),
        };
        for got in got {
            let (connection, link) = self.link(got.end);
            connection.settle(link, got.id, &state);
        }
        self.settle();
    }

    pub fn answer(&mut self, got: &[Got], outcome: Outcome) {
        self.answer_in(None, got, outcome);
    }

    /// Receives and acknowledges all that a queue has ready.
    pub fn empty(&mut self, queue: &str) -> Vec<Got> {
        let end = self.consumer(source(queue), 0);
        let got = self.pull(end, 1_000_000);
        self.answer(&got, Outcome::Accepted);
        self.detach(end);
        got
    }

    pub fn coordinator(&mut self, client: usize) -> usize {
        let target = Some(TargetOrCoordinator::Coordinator(Coordinator::default()));
        self.attach(
            client,
            Attach {
                target,
                ..Attach::default()
            },
        )
    }

    pub fn declare(&mut self, coordinator: usize) -> Bytes {
        self.post(coordinator, &Control::Declare.encode(), b"tag", None);
        match self.last_outcome(coordinator) {
            Some(Outcome::Declared(id)) => id,
            other => panic!("not declared: {other:?}"),
        }
    }

    pub fn discharge(&mut self, coordinator: usize, id: &Bytes, fail: bool) -> Option<Outcome> {
        let control = Control::Discharge {
            transaction: id.clone(),
            fail,
        };
        self.post(coordinator, &control.encode(), b"tag", None);
        self.last_outcome(coordinator)
    }

    /// Checks that, with its clients gone, the bus holds nothing in memory or on disk.
    pub fn assert_nothing_left(&mut self) {
        (0..self.clients.len()).for_each(|client| {
            if self.clients[client].peer.is_some() {
                self.cut(client)
            }
        });
        self.wait(5000);
        let broker = &self.broker;
        assert_eq!(
            (
                broker.backlog.bytes,
                broker.backlog.memory(),
                broker.staged_bytes
            ),
            (0, 0, 0)
        );
        assert_eq!(
            (
                broker.queues.len(),
                broker.links.len(),
                broker.queue_keys.len()
            ),
            (0, 0, 0)
        );
        assert!(broker.topics.is_empty());
        assert_eq!(broker.deadline(), crate::bus::NEVER);
        let mut logs = self.disk.iter().flat_map(|disk| disk.logs.keys());
        assert!(logs.all(|log| *log >= crate::bus::catalog::LOG));
    }
}
