//! Answering a client's request for a link.

use std::collections::HashMap;

use slab::Slab;

use super::conduct::MAX_LINK_BYTES;
use super::durability::Answer;
use super::link::{Consumer, Kind, Link, Producer, Standing};
use super::outcome::no_annotations;
use super::peer::SHARED_SUBS;
use super::recall::Recall;
use super::subscribe::is_no_local;
use super::temporary::temporary_root;
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{
    Attach, Condition, Coordinator, Fields, LinkId, Outcome, Role, SEND_MIXED, SEND_SETTLED,
    SEND_UNSETTLED, Source, Symbols, Target, TargetOrCoordinator, Value, code, condition,
};
use crate::selector::Selector;
use crate::statistics;

const MAX_LINKS_PER_CONNECTION: usize = 65_536;
const COORDINATOR_CAPABILITIES: [&str; 3] = [
    "amqp:local-transactions",
    "amqp:multi-txns-per-ssn",
    "amqp:multi-ssns-per-txn",
];

/// What a source or a target says about the destination it means.
struct Node<'a> {
    address: Option<&'a str>,
    dynamic: bool,
    capabilities: &'a Symbols,
}

/// The destination that a link has.
enum Place {
    Queue(usize),
    /// A name or pattern that is yet to be checked.
    Topic(String),
}

pub(super) fn invalid(cause: impl Into<String>) -> Condition {
    Condition::new(condition::INVALID_FIELD, cause)
}

#[cold]
pub(super) fn lacking(feature: &str) -> Condition {
    Condition::new(
        condition::NOT_IMPLEMENTED,
        format!("the bus does not {feature}"),
    )
}

pub(super) fn at_limit(holder: &str, limit: usize, what: &str) -> Condition {
    let cause = format!("the {holder} is at its limit of {limit} {what}");
    Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause)
}

pub(super) fn is_on_topic(capabilities: &Symbols, address: Option<&str>) -> bool {
    capabilities.contains("topic")
        || capabilities.contains("temporary-topic")
        || address.and_then(temporary_root).is_some()
}

fn no_destination() -> Condition {
    Condition::new(condition::NOT_FOUND, "the link names no queue or topic")
}

/// Those of a terminus's capabilities that the bus acts on.
fn honoured(capabilities: &Symbols, on_topic: bool) -> Symbols {
    let known: &[&str] = match on_topic {
        true => &["topic", "temporary-topic", "exclusive", "shared", "global"],
        false => &["queue", "temporary-queue", "exclusive"],
    };
    let is_known = |name: &&String| known.contains(&name.as_str());
    Symbols(capabilities.0.iter().filter(is_known).cloned().collect())
}

/// A temporary destination goes with its link, whatever was asked for.
fn node_properties(is_dynamic: bool) -> Fields {
    let policy = Value::described(code::DELETE_ON_CLOSE, Value::List(Vec::new()));
    Fields(Vec::from_iter(
        is_dynamic.then(|| ("lifetime-policy".into(), policy)),
    ))
}

/// The selector among a source's filters, and the filter that it came from.
fn selector_of(filters: &Fields) -> Result<(Option<Selector>, Fields), Condition> {
    for (name, filter) in &filters.0 {
        let Some((code::SELECTOR_FILTER, text)) = filter.as_described() else {
            continue;
        };
        let text = text
            .as_str()
            .ok_or_else(|| invalid("a selector must be a string"))?;
        let selector = Selector::compile(text).map_err(|cause| invalid(cause.message()))?;
        let applied = Fields(vec![(name.clone(), filter.clone())]);
        return Ok(((!selector.is_empty()).then_some(selector), applied));
    }
    Ok((None, Fields::default()))
}

impl Broker {
    pub(super) fn on_attach(&mut self, peer: PeerId, id: LinkId, attach: &Attach) {
        let key = self.links.vacant_key();
        let mut answer = Attach {
            snd_settle_mode: attach.snd_settle_mode,
            source: attach.source.clone(),
            target: attach.target.clone(),
            ..Attach::default()
        };
        let kind = match (attach.role, &attach.source, &attach.target) {
            _ if self.peers[peer].links.len() >= MAX_LINKS_PER_CONNECTION => {
                Err(at_limit("connection", MAX_LINKS_PER_CONNECTION, "links"))
            }
            _ if self.peers[peer].connection.link_bytes() > MAX_LINK_BYTES => Err(at_limit(
                "connection",
                MAX_LINK_BYTES >> 20,
                "MiB for links",
            )),
            (Role::Receiver, Some(source), _) => {
                self.new_consumer(peer, key, attach, source, None, &mut answer)
            }
            (Role::Receiver, None, _) => {
                self.look_up_subscription(peer, attach)
                    .and_then(|(queue, source)| {
                        self.new_consumer(peer, key, attach, &source, Some(queue), &mut answer)
                    })
            }
            (Role::Sender, _, Some(TargetOrCoordinator::Target(target))) => {
                self.new_producer(key, attach, target, &mut answer)
            }
            (Role::Sender, _, Some(TargetOrCoordinator::Coordinator(_))) => {
                let capabilities = COORDINATOR_CAPABILITIES.into();
                answer.target = Some(TargetOrCoordinator::Coordinator(Coordinator {
                    capabilities,
                }));
                Ok(Kind::Coordinator)
            }
            _ => Err(no_destination()),
        };
        let kind = match kind {
            Ok(kind) => kind,
            Err(cause) => {
                self.abandon_temporary_topic(key);
                return self.peers[peer].connection.refuse(id, cause);
            }
        };
        if attach.desired_capabilities.contains(SHARED_SUBS) {
            answer.offered_capabilities = [SHARED_SUBS].into();
        }
        let address = match (attach.role, &answer.source, &answer.target) {
            (Role::Receiver, Some(source), _) => source.address.as_deref(),
            (Role::Sender, _, Some(TargetOrCoordinator::Target(it))) => it.address.as_deref(),
            _ => None,
        };
        let temporary_topic = address.and_then(|it| self.join_temporary_topic(key, it));
        self.peers[peer].links.insert(key);
        self.links.insert(Link {
            peer,
            id,
            kind,
            temporary_topic,
        });
        let mut waits = false;
        match &self.links[key].kind {
            Kind::Consumer(consumer) => {
                let (queue, browses) = (consumer.queue, consumer.browses);
                if consumer.claims_all(&self.queues[queue].policy) {
                    self.elect_exclusive(queue);
                }
                // It may rely on its durable subscription, and on the marks of redelivery.
                waits = !browses && self.note_service(queue);
            }
            Kind::Producer(_) => self.review_credit_later(key),
            _ => {}
        }
        let connection = &mut self.peers[peer].connection;
        if let Some(consumer) = self.links[key].consumer().filter(|_| waits) {
            consumer.standing = Standing::Unanswered;
            connection.defer(id, key);
            let (link, attach) = (id, Box::new(answer));
            return self.say_when_stored(Answer::Attach {
                peer,
                link,
                key,
                attach,
            });
        }
        connection.accept(id, answer, key);
        if matches!(self.links[key].kind, Kind::Coordinator) {
            self.credit_coordinator(key);
        }
    }

    fn place_of(&mut self, link: usize, node: &Node) -> Result<Option<Place>, Condition> {
        let on_topic = is_on_topic(node.capabilities, node.address);
        Ok(match (node.dynamic, on_topic, node.address) {
            (true, true, _) => Some(Place::Topic(self.create_temporary_topic(link))),
            (true, false, _) => Some(Place::Queue(self.create_temporary_queue(link))),
            (_, true, Some(address)) => Some(Place::Topic(address.into())),
            (_, false, Some(name)) => Some(Place::Queue(self.resolve(name)?)),
            (.., None) => None,
        })
    }

    fn new_producer(
        &mut self,
        key: usize,
        attach: &Attach,
        target: &Target,
        answer: &mut Attach,
    ) -> Result<Kind, Condition> {
        let node = Node {
            address: target.address.as_deref(),
            dynamic: target.dynamic,
            capabilities: &target.capabilities,
        };
        let (route, address) = match self.place_of(key, &node)? {
            Some(Place::Queue(queue)) => {
                self.queues[queue].producers.insert(key);
                let name = self.queues[queue].shelf.name.to_string();
                (Some(Route::Queue(queue)), Some(name))
            }
            Some(Place::Topic(name)) => {
                let topic = self.valid_topic(&name)?;
                self.topics.producers.insert(key);
                (Some(Route::Topic(topic)), Some(name))
            }
            None => (None, None),
        };
        let on_topic = matches!(route, Some(Route::Topic(_)));
        answer.target = Some(TargetOrCoordinator::Target(Target {
            address,
            capabilities: honoured(&target.capabilities, on_topic),
            expiry_policy: Some("link-detach".into()),
            timeout: None,
            dynamic_node_properties: node_properties(target.dynamic),
            ..target.clone()
        }));
        let when_full = attach
            .properties
            .get("ferrymq:when-full")
            .and_then(Value::as_str);
        Ok(Kind::Producer(Producer {
            // Credit is for one destination, so a link to all of them cannot be made to wait.
            fails_when_full: when_full == Some("fail") || route.is_none(),
            route,
            may_send_direct: attach.snd_settle_mode != Some(SEND_UNSETTLED),
            has_tokens: attach.properties.get("ferrymq:tokens") == Some(&Value::Bool(true)),
            ..Producer::default()
        }))
    }

    fn new_consumer(
        &mut self,
        peer: PeerId,
        key: usize,
        attach: &Attach,
        source: &Source,
        looked_up: Option<usize>,
        answer: &mut Attach,
    ) -> Result<Kind, Condition> {
        if let Some(Outcome::Modified {
            annotations: Some(_),
            ..
        }) = source.default_outcome
        {
            return Err(no_annotations());
        }
        let (mut selector, mut filter) = selector_of(&source.filter)?;
        let node = Node {
            address: source.address.as_deref(),
            dynamic: source.dynamic,
            capabilities: &source.capabilities,
        };
        let recall = Recall::asked_for(&attach.properties)?;
        let is_report = node.address == Some(statistics::ADDRESS)
            && !is_on_topic(node.capabilities, node.address);
        if (node.dynamic || is_report) && recall.is_some() {
            let cause = "a temporary destination has no cache, and cannot be replayed";
            return Err(Condition::new(condition::PRECONDITION_FAILED, cause));
        }
        let place = match is_report {
            true => Place::Queue(self.create_report(peer, key)?),
            false => self.place_of(key, &node)?.ok_or_else(no_destination)?,
        };
        let on_topic = matches!(place, Place::Topic(_));
        let (queue_key, address) = match place {
            Place::Topic(address) => {
                let no_local = source.filter.0.iter().filter(|(_, it)| is_no_local(it));
                filter.0.extend(no_local.cloned());
                let selector = selector.take();
                let queue = match looked_up {
                    Some(queue) => queue,
                    None => self.subscribe(peer, attach, source, &address, selector, recall)?,
                };
                (queue, address)
            }
            Place::Queue(queue) if is_report => (queue, statistics::ADDRESS.into()),
            Place::Queue(queue) => {
                let owner = self.queues[queue].owner.and_then(|it| self.links.get(it));
                if owner.is_some_and(|owner| owner.peer != peer) {
                    let cause =
                        "only the connection that made a temporary queue may receive from it";
                    return Err(Condition::new(condition::RESOURCE_LOCKED, cause));
                }
                let address = self.queues[queue].shelf.name.to_string();
                match recall {
                    Some(recall) => (self.follow(queue, recall, selector.take())?, address),
                    None => (queue, address),
                }
            }
        };
        self.note_mediation(queue_key, attach)?;
        let clearance = self.clearance(peer, (!on_topic).then_some(&address));
        let queue = &mut self.queues[queue_key];
        queue.consumers.push(key);
        let subscribes = queue.subscription.is_some();
        let copies = (source.distribution_mode.as_ref()).is_some_and(|mode| mode.0 == "copy");
        let browses = copies && !subscribes;
        let purges = attach
            .properties
            .get("ferrymq:purge")
            .and_then(Value::as_str);
        // Only a link that would be given every one of them may drop them.
        if purges == Some("delayed") && !browses && selector.is_none() && clearance.is_none() {
            queue.totals.acknowledged += self.backlog.purge_delayed(&mut queue.shelf);
            self.stir(queue_key);
        }
        let mode = match attach.snd_settle_mode {
            Some(mode @ (SEND_SETTLED | SEND_UNSETTLED)) => mode,
            _ if browses => SEND_SETTLED,
            _ if on_topic => SEND_MIXED,
            _ => SEND_UNSETTLED,
        };
        // Whatever is sent fits the mixed mode, and some clients give up on any other answer.
        let is_mixed = attach.snd_settle_mode == Some(SEND_MIXED);
        answer.snd_settle_mode = Some(if is_mixed { SEND_MIXED } else { mode });
        answer.rcv_settle_mode = attach.rcv_settle_mode;
        let is_durable = on_topic && source.durable.is_some_and(|level| level > 0);
        answer.source = Some(Source {
            address: Some(address),
            distribution_mode: Some(if copies || subscribes { "copy" } else { "move" }.into()),
            filter,
            capabilities: honoured(&source.capabilities, on_topic),
            expiry_policy: Some(if is_durable { "never" } else { "link-detach" }.into()),
            timeout: None,
            dynamic_node_properties: node_properties(source.dynamic),
            ..source.clone()
        });
        Ok(Kind::Consumer(Box::new(Consumer {
            queue: queue_key,
            selector,
            clearance,
            browses,
            presettled: mode == SEND_SETTLED,
            presettles_direct: mode != SEND_UNSETTLED,
            exclusive: source.capabilities.contains("exclusive"),
            looked_up: looked_up.is_some(),
            default_outcome: source.default_outcome.clone(),
            max_message_size: attach
                .max_message_size
                .filter(|size| *size > 0)
                .unwrap_or(u64::MAX),
            cursor: Default::default(),
            barred: HashMap::new(),
            unsettled: Slab::new(),
            standing: Standing::Sated,
            may_drain: false,
        })))
    }
}
