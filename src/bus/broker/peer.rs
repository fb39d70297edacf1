//! Clients' connections, and the frames that come from them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use slab::Slab;

use super::Broker;
use super::access::Grant;
use super::durability::Answer;
use super::link::Parting;
use super::transaction::Transaction;
use crate::amqp::{
    Condition, Connection, Event, Fields, Open, Outbox, Payload, Performative, Value, condition,
};
use crate::bus::Millis;
use crate::error::{Error, ErrorKind};
use crate::key;

/// No message is dispatched to a connection with this many bytes unsent.
const HIGH_WATER: usize = 1 << 20;
const IDLE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);
pub(super) const SHARED_SUBS: &str = "SHARED-SUBS";
const SOLE_CONNECTION: &str = "sole-connection-for-container";

/// Names a connection. It is never used for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerId {
    /// Small, and unique among the present connections.
    pub key: usize,
    serial: u64,
}

pub(super) struct Peer {
    pub id: PeerId,
    pub connection: Connection,
    pub user: Option<String>,
    pub grant: Option<Grant>,
    pub container: Option<String>,
    /// The secret by which a ferrymq client is known on each of its connections.
    pub key: Option<u64>,
    pub links: BTreeSet<usize>,
    pub transactions: BTreeMap<u64, Transaction>,
    /// The weight of the sends in them.
    pub staged_bytes: u64,
    /// Its part of the broker's `partial_bytes`, and since when.
    pub partial_bytes: usize,
    pub partial_changed_at: Millis,
    /// Consumers that wait for the output to be taken.
    pub throttled: Vec<usize>,
    /// What was unsent just after the last message was dispatched.
    pub unsent_with_messages: usize,
    output: Output,
    /// Whether all that it had is given up, so that nothing more is taken from it.
    released: bool,
    /// Why the bus closed it.
    expulsion: Option<Condition>,
}

/// What the host knows of a connection's output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Taken,
    New,
    Announced,
}

impl Peer {
    /// Its user, if the server has users. Without them anybody may give any name.
    pub fn account(&self) -> Option<&str> {
        self.grant.as_ref().map(Grant::user)
    }

    fn container_key(&self, container_id: &str) -> ContainerKey {
        (self.account().map(String::from), container_id.into())
    }

    #[inline]
    pub fn is_congested(&self) -> bool {
        self.connection.unsent() >= HIGH_WATER
    }
}

/// A user and a container id. Each user has ids of their own, so that none can lock another out.
pub(super) type ContainerKey = (Option<String>, String);

/// The connections that use one container id.
#[derive(Default)]
pub(super) struct Container {
    connections: usize,
    sole: bool,
}

#[derive(Default)]
pub(super) struct Peers {
    all: Slab<Peer>,
    last_serial: u64,
    /// Those with new output.
    talking: Vec<PeerId>,
}

impl Peers {
    #[inline]
    pub fn get(&mut self, id: PeerId) -> Option<&mut Peer> {
        self.all.get_mut(id.key).filter(|peer| peer.id == id)
    }

    /// A connection that is about to be given frames to send, unless it has gone.
    #[inline]
    pub fn speak(&mut self, id: PeerId) -> Option<&mut Connection> {
        let peer = self.all.get_mut(id.key).filter(|peer| peer.id == id)?;
        if peer.output == Output::Taken {
            peer.output = Output::New;
            self.talking.push(id);
        }
        Some(&mut peer.connection)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Peer> {
        self.all.iter().map(|(_, peer)| peer)
    }
}

impl Index<PeerId> for Peers {
    type Output = Peer;

    #[inline]
    fn index(&self, id: PeerId) -> &Peer {
        &self.all[id.key]
    }
}

impl IndexMut<PeerId> for Peers {
    #[inline]
    fn index_mut(&mut self, id: PeerId) -> &mut Peer {
        &mut self.all[id.key]
    }
}

impl Broker {
    /// Adds a connection, for a user who has logged in or for nobody in particular.
    pub fn connect(&mut self, outbox: Outbox, user: Option<String>) -> PeerId {
        self.started = true;
        let peers = &mut self.peers;
        peers.last_serial += 1;
        let id = PeerId {
            key: peers.all.vacant_key(),
            serial: peers.last_serial,
        };
        peers.all.insert(Peer {
            id,
            connection: Connection::new(outbox, self.config.max_message_bytes.0 as usize)
                .labelled(format!("bus#{}", id.serial)),
            user,
            grant: None,
            container: None,
            key: None,
            links: BTreeSet::new(),
            transactions: BTreeMap::new(),
            staged_bytes: 0,
            partial_bytes: 0,
            partial_changed_at: 0,
            throttled: Vec::new(),
            unsent_with_messages: 0,
            output: Output::Taken,
            released: false,
            expulsion: None,
        });
        if let Some(cause) = self.stopped.clone() {
            self.expel(id, cause);
        }
        id
    }

    /// Forgets a connection, which counts as lost unless it had closed.
    pub fn disconnect(&mut self, id: PeerId) {
        self.release_peer(id, Parting::Lost);
        self.peers.all.remove(id.key);
    }

    /// Closes a connection from this side.
    pub fn expel(&mut self, id: PeerId, cause: Condition) {
        self.peers[id]
            .expulsion
            .get_or_insert_with(|| cause.clone());
        if let Some(connection) = self.peers.speak(id) {
            connection.close(Some(cause));
        }
        // Only now, or the client would be told that its temporary destinations are gone for good.
        self.release_peer(id, Parting::Lost);
    }

    fn release_peer(&mut self, id: PeerId, parting: Parting) {
        self.peers[id].released = true;
        self.note_partial_bytes(id, 0);
        for key in std::mem::take(&mut self.peers[id].links) {
            self.remove_link(key, parting);
        }
        let peer = &mut self.peers[id];
        if let Some(key) = peer.key.take() {
            self.keyed_peers.remove(&key);
        }
        if let Some(key) = peer.container.take().map(|it| peer.container_key(&it))
            && let Some(container) = self.containers.get_mut(&key)
        {
            container.connections -= 1;
            if container.connections == 0 {
                self.containers.remove(&key);
            }
        }
    }

    /// The engine of a connection, for heartbeats.
    pub fn connection(&mut self, id: PeerId) -> &mut Connection {
        &mut self.peers[id].connection
    }

    /// Whether a client has opened its connection, and is still using it.
    pub fn is_open(&self, id: PeerId) -> bool {
        self.peers[id].container.is_some()
    }

    /// Why the bus closed a connection, if it did.
    pub fn expulsion(&self, id: PeerId) -> Option<Error> {
        let cause = self.peers[id].expulsion.as_ref();
        cause.map(|cause| cause.to_error(ErrorKind::Connection))
    }

    /// Lets `take` take a connection's output, and resumes the consumers that waited for that.
    pub fn take_output(&mut self, id: PeerId, take: impl FnOnce(&mut Outbox)) {
        let peer = &mut self.peers[id];
        take(peer.connection.outbox());
        peer.output = Output::Taken;
        peer.unsent_with_messages = 0;
        for key in std::mem::take(&mut peer.throttled) {
            self.on_flow(key);
        }
    }

    /// The next connection that has had output since it was last taken. Each comes once.
    pub fn next_talking(&mut self) -> Option<PeerId> {
        while let Some(id) = self.peers.talking.pop() {
            let Some(peer) = self.peers.get(id) else {
                continue;
            };
            match (peer.output, peer.connection.unsent()) {
                (Output::New, 0) => peer.output = Output::Taken,
                (Output::New, _) => {
                    peer.output = Output::Announced;
                    return Some(id);
                }
                _ => {}
            }
        }
        None
    }

    /// Takes one frame. The host looks for that connection's output without being told to.
    #[inline(always)]
    pub fn handle(&mut self, id: PeerId, channel: u16, frame: &Performative, payload: Payload) {
        let peer = &mut self.peers[id];
        if peer.released {
            return;
        }
        match peer.connection.handle(channel, frame, payload) {
            Ok(Some(Event::Delivery(delivery))) => self.on_delivery(id, &delivery),
            Ok(Some(event)) => self.on_event(id, event),
            Ok(None) => {}
            Err(cause) => self.expel(id, Condition::new(condition::NOT_ALLOWED, cause.message())),
        }
    }

    fn on_event(&mut self, id: PeerId, event: Event) {
        match event {
            Event::Opened(open) => self.on_open(id, open),
            Event::Closed(_) => {
                self.release_peer(id, Parting::Orderly);
                self.say_when_stored(Answer::Close(id));
            }
            Event::Ended { keys, .. } => {
                for key in keys {
                    if self.peers[id].links.remove(&key) {
                        self.remove_link(key, Parting::Orderly);
                    }
                }
            }
            Event::AttachRequested { link, attach } => match self.authorize_link(id, attach) {
                Ok(()) => self.on_attach(id, link, attach),
                Err(cause) => self.peers[id].connection.refuse(link, cause),
            },
            Event::Detached { key, detach, .. } => self.on_detach(key, detach),
            Event::Flow { key } => self.on_flow(key),
            Event::WindowOpened => {
                let keys = self.peers[id].links.clone();
                keys.into_iter().for_each(|key| self.on_flow(key));
            }
            Event::Oversized { key, .. } => {
                let limit = self.config.max_message_bytes;
                let cause = format!("the message is larger than the limit of {limit}");
                self.end_link(key, Condition::new(condition::MESSAGE_SIZE_EXCEEDED, cause));
            }
            Event::Settled(state) => self.on_settled(id, state),
            Event::Delivery(delivery) => self.on_delivery(id, &delivery),
            Event::Attached { .. } => {}
        }
    }

    /// A client that connects again has given up its last connection. What is still on its way there,
    /// such as a commit, must not take effect after what the client does next.
    fn replace_earlier_connection(&mut self, id: PeerId, open: &Open) {
        let text = open.properties.get(key::PROPERTY).and_then(Value::as_str);
        let Some(key) = text.and_then(|text| text.parse().ok()) else {
            return;
        };
        if let Some(earlier) = self.keyed_peers.remove(&key) {
            let cause = "the client has connected again";
            self.expel(earlier, Condition::new(condition::CONNECTION_FORCED, cause));
        }
        self.keyed_peers.insert(key, id);
        self.peers[id].key = Some(key);
    }

    fn on_open(&mut self, id: PeerId, open: &Open) {
        self.replace_earlier_connection(id, open);
        let sole = open.desired_capabilities.contains(SOLE_CONNECTION);
        let key = self.peers[id].container_key(&open.container_id);
        let others = self.containers.get(&key);
        let taken = others.is_some_and(|others| sole || others.sole);
        let mut properties = Fields::default();
        properties.push("product", Value::String("ferrymq".into()));
        properties.push("version", Value::String(env!("CARGO_PKG_VERSION").into()));
        if taken {
            properties.push("amqp:connection-establishment-failed", Value::Bool(true));
        }
        let answer = Open {
            container_id: format!("ferrymq-{}", self.name),
            offered_capabilities: [
                SOLE_CONNECTION,
                "DELAYED_DELIVERY",
                "ANONYMOUS-RELAY",
                SHARED_SUBS,
            ]
            .into(),
            properties,
            ..Open::default()
        };
        let peer = &mut self.peers[id];
        let on_socket = matches!(peer.connection.outbox(), Outbox::Encoded(_));
        peer.connection
            .open(answer, on_socket.then_some(IDLE_TIMEOUT));
        if taken {
            let cause = format!("the client id {:?} is in use", open.container_id);
            let mut cause = Condition::new(condition::INVALID_FIELD, cause);
            cause
                .info
                .push("invalid-field", Value::Symbol("container-id".into()));
            return self.expel(id, cause);
        }
        peer.container = Some(open.container_id.clone());
        if let Some(grant) = &mut peer.grant {
            grant.take_key(peer.key);
        }
        let container = self.containers.entry(key).or_default();
        container.connections += 1;
        container.sole = sole;
    }
}
