//! Holding a user to their rights.

use std::sync::Arc;

use super::attach::{invalid, is_on_topic};
use super::routing::is_topic;
use super::subscription::SubscriptionName;
use super::temporary::{is_temporary, is_temporary_queue, temporary_root};
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{Attach, Condition, Role, TargetOrCoordinator, condition};
use crate::bus::config::check_name;
use crate::bus::users::{Action, Rights};
use crate::key;
use crate::message::{Destination, Field, Sections};
use crate::topic::{Pattern, REPLY_TOPICS};

/// The rights of one connection.
pub(super) struct Grant {
    rights: Arc<Rights>,
    /// The last topic that it was allowed to publish on, which is usually the next as well.
    last_topic: Option<Arc<str>>,
    /// The reply topics that it has shown the key to.
    reply_prefix: Option<String>,
}

fn refusal(rights: &Rights, action: Action, kind: &str, name: &str) -> Condition {
    let verb = match action {
        Action::Send => "send to",
        Action::Receive => "receive from",
    };
    let user = &rights.user;
    let cause = format!("the user {user:?} may not {verb} the {kind} {name:?}");
    Condition::new(condition::UNAUTHORIZED_ACCESS, cause)
}

/// Only the connection that made a temporary destination can receive from it anyway.
fn may_use_temporary(rights: &Rights, action: Action) -> bool {
    action == Action::Receive || rights.may_reply
}

fn check_queue(rights: &Rights, action: Action, name: &str) -> Result<(), Condition> {
    check_name(name).map_err(|cause| invalid(cause.message()))?;
    let is_reply = is_temporary_queue(name) && may_use_temporary(rights, action);
    let is_allowed = is_reply || rights.allow_queue(action, name);
    (is_allowed.then_some(())).ok_or_else(|| refusal(rights, action, "queue", name))
}

fn check_topics(rights: &Rights, action: Action, address: &str) -> Result<(), Condition> {
    let wanted = Pattern::parse(address).map_err(|cause| invalid(cause.message()))?;
    let is_reply = match temporary_root(address) {
        Some(_) => may_use_temporary(rights, action),
        None => action == Action::Send && rights.may_reply && address.starts_with(REPLY_TOPICS),
    };
    let is_allowed = is_reply || rights.allow_topics(action, &wanted);
    (is_allowed.then_some(())).ok_or_else(|| refusal(rights, action, "topic", address))
}

fn check_stop(
    rights: &Rights,
    name: &str,
    is_topic: bool,
    below: Option<&str>,
) -> Result<(), Condition> {
    match (is_topic, below) {
        (false, _) => check_queue(rights, Action::Send, name),
        (true, None) => check_topics(rights, Action::Send, name),
        (true, Some(below)) => check_topics(rights, Action::Send, &format!("{name}/{below}")),
    }
}

impl Grant {
    pub fn user(&self) -> &str {
        &self.rights.user
    }

    pub fn take_key(&mut self, key: Option<u64>) {
        self.reply_prefix = key.map(key::nonce).map(key::reply_prefix);
    }

    /// Whether a topic, or all that a pattern matches, is for this connection's replies.
    fn takes_replies_on(&self, address: &str) -> bool {
        let rest = (self.reply_prefix.as_ref()).and_then(|it| address.strip_prefix(it));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl Broker {
    /// Limits a new connection, which could otherwise do anything.
    pub fn restrict(&mut self, peer: PeerId, rights: Arc<Rights>) {
        self.peers[peer].grant = Some(Grant {
            rights,
            last_topic: None,
            reply_prefix: None,
        });
    }

    pub(super) fn rights_of(&self, peer: PeerId) -> Option<&Arc<Rights>> {
        self.peers[peer].grant.as_ref().map(|grant| &grant.rights)
    }

    /// Judges a link before anything is looked up or made for it. That covers a cache or a replay,
    /// which hold only what the link's address matches.
    pub(super) fn authorize_link(&self, peer: PeerId, attach: &Attach) -> Result<(), Condition> {
        let (action, address, capabilities) = match (attach.role, &attach.source, &attach.target) {
            (Role::Receiver, Some(from), _) => (Action::Receive, &from.address, &from.capabilities),
            (Role::Sender, _, Some(TargetOrCoordinator::Target(to))) => {
                (Action::Send, &to.address, &to.capabilities)
            }
            _ => return Ok(()),
        };
        let (Some(grant), Some(address)) = (&self.peers[peer].grant, address) else {
            return Ok(());
        };
        let rights = &grant.rights;
        if !is_on_topic(capabilities, Some(address)) {
            // A report leaves out what the user may not know.
            if action == Action::Receive && address == crate::statistics::ADDRESS {
                return Ok(());
            }
            return check_queue(rights, action, address);
        }
        let is_durable = (attach.source.as_ref()).is_some_and(|it| it.durable > Some(0));
        match action {
            // A discriminator may take each message to a topic that is allowed.
            Action::Send if rights.allow_sending_below(address) => Ok(()),
            Action::Receive if grant.takes_replies_on(address) && !is_durable => Ok(()),
            _ => check_topics(rights, action, address),
        }
    }

    /// Keeps a user from joining, replacing or ending a subscription that is another's, or that they
    /// could not have made. One who may receive everything can see to any.
    pub(super) fn authorize_subscription(
        &self,
        peer: PeerId,
        name: Option<&SubscriptionName>,
    ) -> Result<(), Condition> {
        let key = name.and_then(|name| self.topics.named.get(name));
        let existing = key.and_then(|key| self.queues[*key].subscription.as_ref());
        let (Some(rights), Some(name), Some(existing)) = (self.rights_of(peer), name, existing)
        else {
            return Ok(());
        };
        let is_foreign = (existing.owner.as_ref()).is_some_and(|owner| *owner != rights.user);
        if is_foreign && !rights.allow_receiving_all() {
            let cause = format!("the subscription {:?} belongs to another user", name.name);
            return Err(Condition::new(condition::UNAUTHORIZED_ACCESS, cause));
        }
        check_topics(rights, Action::Receive, &existing.address)
            .map_err(|_| refusal(rights, Action::Receive, "subscription", &name.name))
    }

    /// Judges a message for a queue that its link did not name when it was attached.
    #[inline]
    pub(super) fn authorize_send(
        &self,
        peer: PeerId,
        route: Option<&Route>,
        on_topic: bool,
        sections: &Sections,
    ) -> Result<(), Condition> {
        let Some(rights) = self.rights_of(peer).filter(|_| !on_topic) else {
            return Ok(());
        };
        let name = match route {
            Some(&Route::Queue(key)) if self.queues[key].temporary => {
                Some(&*self.queues[key].shelf.name)
            }
            Some(_) => None,
            None => sections.to(),
        };
        name.map_or(Ok(()), |name| check_queue(rights, Action::Send, name))
    }

    /// Judges a message by the topic that its discriminator has completed.
    #[inline]
    pub(super) fn authorize_publication(
        &mut self,
        peer: PeerId,
        topic: &Arc<str>,
    ) -> Result<(), Condition> {
        if let Some(grant) = &mut self.peers[peer].grant
            && grant.last_topic.as_ref() != Some(topic)
        {
            check_topics(&grant.rights, Action::Send, topic)?;
            grant.last_topic = Some(topic.clone());
        }
        Ok(())
    }

    /// Judges every stop of a routing path, though the message may not get to them all at once.
    pub(super) fn authorize_path(
        &self,
        peer: PeerId,
        path: &[Destination],
        sections: &Sections,
    ) -> Result<(), Condition> {
        let Some(rights) = self.rights_of(peer) else {
            return Ok(());
        };
        let below = sections.discriminator();
        (path.iter()).try_for_each(|stop| check_stop(rights, stop.name(), is_topic(stop), below))
    }

    /// Keeps a sender from having whoever replies send where the sender could not.
    #[inline]
    pub(super) fn authorize_reply_addresses(
        &self,
        peer: PeerId,
        on_topic: bool,
        sections: &Sections,
    ) -> Result<(), Condition> {
        let Some(grant) = &self.peers[peer].grant else {
            return Ok(());
        };
        // Another kind of client may reply to an address that cannot be read here.
        let path = (sections.path(Field::ReversePath))
            .or_else(|_| sections.reply_to().map(Vec::from_iter))
            .map_err(|cause| invalid(cause.context("reply_to").message()))?;
        let check = |name, is_topic| match self.is_own_inbox(peer, grant, name, is_topic) {
            true => Ok(()),
            false => check_stop(
                &grant.rights,
                name,
                is_topic,
                sections.reply_discriminator(),
            ),
        };
        let may_reach_topic = || {
            let onward = sections.path(Field::ForwardPath);
            on_topic || onward.is_ok_and(|onward| onward.iter().any(is_topic))
        };
        // A subscriber may take an address with no kind for a topic, or for a queue.
        let ambiguous = path.last().filter(|last| {
            !is_temporary(last.name()) && sections.view().is_reply_kind_open() && may_reach_topic()
        });
        let stops = path.iter().map(|stop| (stop.name(), is_topic(stop)));
        let mut stops = stops.chain(ambiguous.map(|last| (last.name(), true)));
        let checked = stops.try_for_each(|(name, is_topic)| check(name, is_topic));
        checked.map_err(|mut refusal| {
            let cause = refusal.description.get_or_insert_default();
            cause.push_str(", nor ask for a reply there");
            refusal
        })
    }

    /// Whether only this connection can be meant to receive from a destination. A temporary one
    /// that has gone is harmless, as its name is not used again. One that is yet to come is not.
    fn is_own_inbox(&self, peer: PeerId, grant: &Grant, name: &str, is_topic: bool) -> bool {
        let root = temporary_root(name);
        let owner = match root {
            Some(root) => self.topics.temporary.get(root).map(|topic| topic.owner),
            None if is_topic => return grant.takes_replies_on(name),
            None if is_temporary_queue(name) => {
                (self.queue_keys.get(name)).and_then(|key| self.queues[*key].owner)
            }
            None => return false,
        };
        match owner.and_then(|link| self.links.get(link)) {
            Some(link) => link.peer == peer,
            None => !self.may_yet_give(root.unwrap_or(name)),
        }
    }

    pub(super) fn may_receive_all(&self, peer: PeerId) -> bool {
        (self.rights_of(peer)).is_none_or(|rights| rights.allow_receiving_all())
    }

    /// Whether a user could receive every message that a queue or a subscription holds, which is
    /// not so of a dead-letter queue that holds other users' too.
    pub(super) fn may_count(&self, peer: PeerId, on_topic: bool, address: &str) -> bool {
        self.rights_of(peer).is_none_or(|rights| match on_topic {
            true => check_topics(rights, Action::Receive, address).is_ok(),
            false => {
                let mut shared = self.config.dead_letter_queues();
                rights.allow_queue(Action::Receive, address)
                    && (!shared.any(|name| name == address) || rights.allow_receiving_all())
            }
        })
    }
}
