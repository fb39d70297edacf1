//! Answering a client's request for a link.

use std::collections::HashMap;

use slab::Slab;

use super::link::{Consumer, Kind, Link, Producer, Standing};
use super::{Broker, PeerId};
use crate::amqp::{
    Attach, Condition, Coordinator, Fields, LinkId, Role, SEND_SETTLED, SEND_UNSETTLED, Source,
    Symbols, Target, TargetOrCoordinator, Value, code, condition,
};
use crate::selector::Selector;

const MAX_LINKS_PER_CONNECTION: usize = 65_536;
const COORDINATOR_CAPABILITIES: [&str; 3] = [
    "amqp:local-transactions",
    "amqp:multi-txns-per-ssn",
    "amqp:multi-ssns-per-txn",
];

/// What a source or a target says about the queue it means.
struct Node<'a> {
    address: Option<&'a str>,
    dynamic: bool,
    capabilities: &'a Symbols,
}

pub(super) fn no_topics() -> Condition {
    Condition::new(
        condition::NOT_IMPLEMENTED,
        "this bus has queues, but no topics",
    )
}

/// Those of a terminus's capabilities that the bus acts on.
fn honoured(capabilities: &Symbols) -> Symbols {
    let known = |name: &&String| ["queue", "temporary-queue", "exclusive"].contains(&name.as_str());
    Symbols(capabilities.0.iter().filter(known).cloned().collect())
}

/// The selector among a source's filters, and the filter that it came from.
fn selector_of(filters: &Fields) -> Result<(Option<Selector>, Fields), Condition> {
    for (name, filter) in &filters.0 {
        let Some((code::SELECTOR_FILTER, text)) = filter.as_described() else {
            continue;
        };
        let invalid = |cause: &str| Condition::new(condition::INVALID_FIELD, cause);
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
            _ if self.peers[peer].links.len() >= MAX_LINKS_PER_CONNECTION => Err(Condition::new(
                condition::RESOURCE_LIMIT_EXCEEDED,
                format!("the connection is at its limit of {MAX_LINKS_PER_CONNECTION} links"),
            )),
            (Role::Receiver, Some(source), _) => {
                self.new_consumer(peer, key, attach, source, &mut answer)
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
            _ => Err(Condition::new(
                condition::NOT_FOUND,
                "the link names no queue",
            )),
        };
        let kind = match kind {
            Ok(kind) => kind,
            Err(cause) => return self.peers[peer].connection.refuse(id, cause),
        };
        self.peers[peer].connection.accept(id, answer, key);
        self.peers[peer].links.insert(key);
        self.links.insert(Link { peer, id, kind });
        match &self.links[key].kind {
            Kind::Consumer(consumer) => self.elect_exclusive(consumer.queue),
            Kind::Producer(_) => self.review_credit_later(key),
            _ => self.credit_coordinator(key),
        }
    }

    fn queue_of_node(&mut self, link: usize, node: &Node) -> Result<Option<usize>, Condition> {
        if node.capabilities.contains("topic") || node.capabilities.contains("temporary-topic") {
            return Err(no_topics());
        }
        if node.dynamic {
            return Ok(Some(self.create_temporary_queue(link)));
        }
        node.address.map(|name| self.resolve(name)).transpose()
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
        let queue = self.queue_of_node(key, &node)?;
        let address = queue.map(|queue| {
            self.queues[queue].producers.insert(key);
            self.queues[queue].shelf.name.to_string()
        });
        answer.target = Some(TargetOrCoordinator::Target(Target {
            address,
            capabilities: honoured(&target.capabilities),
            ..target.clone()
        }));
        let when_full = attach
            .properties
            .get("ferrymq:when-full")
            .and_then(Value::as_str);
        Ok(Kind::Producer(Producer {
            queue,
            // Credit is for one queue, so a link to all of them cannot be made to wait.
            fails_when_full: when_full == Some("fail") || queue.is_none(),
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
        answer: &mut Attach,
    ) -> Result<Kind, Condition> {
        let (selector, filter) = selector_of(&source.filter)?;
        let node = Node {
            address: source.address.as_deref(),
            dynamic: source.dynamic,
            capabilities: &source.capabilities,
        };
        let queue_key = self.queue_of_node(key, &node)?;
        let queue_key = queue_key
            .ok_or_else(|| Condition::new(condition::NOT_FOUND, "the link names no queue"))?;
        let queue = &mut self.queues[queue_key];
        let owner = queue.owner.and_then(|owner| self.links.get(owner));
        if owner.is_some_and(|owner| owner.peer != peer) {
            let cause = "only the connection that made a temporary queue may receive from it";
            return Err(Condition::new(condition::RESOURCE_LOCKED, cause));
        }
        queue.consumers.push(key);
        let browses = source
            .distribution_mode
            .as_ref()
            .is_some_and(|mode| mode.0 == "copy");
        let presettled = attach.snd_settle_mode == Some(SEND_SETTLED)
            || (browses && attach.snd_settle_mode != Some(SEND_UNSETTLED));
        answer.snd_settle_mode = Some(if presettled {
            SEND_SETTLED
        } else {
            SEND_UNSETTLED
        });
        answer.rcv_settle_mode = attach.rcv_settle_mode;
        answer.source = Some(Source {
            address: Some(queue.shelf.name.to_string()),
            distribution_mode: Some(if browses { "copy" } else { "move" }.into()),
            filter,
            capabilities: honoured(&source.capabilities),
            ..source.clone()
        });
        Ok(Kind::Consumer(Box::new(Consumer {
            queue: queue_key,
            selector,
            browses,
            presettled,
            exclusive: source.capabilities.contains("exclusive"),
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
