//! Holding a user to their rights.

use std::sync::Arc;

use super::queue::TEMPORARY_PREFIX;
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{Attach, Condition, Role, TargetOrCoordinator, condition};
use crate::bus::users::{Action, Rights};
use crate::message::Sections;

fn check_queue(rights: &Rights, action: Action, name: &str) -> Result<(), Condition> {
    // Only the connection that made a temporary queue can receive from it anyway.
    let is_reply =
        name.starts_with(TEMPORARY_PREFIX) && (action == Action::Receive || rights.may_reply);
    if is_reply || rights.allow_queue(action, name) {
        return Ok(());
    }
    let verb = match action {
        Action::Send => "send to",
        Action::Receive => "receive from",
    };
    let cause = format!(
        "the user {:?} may not {verb} the queue {name:?}",
        rights.user
    );
    Err(Condition::new(condition::UNAUTHORIZED_ACCESS, cause))
}

impl Broker {
    /// Limits a new connection, which could otherwise do anything.
    pub fn restrict(&mut self, peer: PeerId, rights: Arc<Rights>) {
        self.peers[peer].rights = Some(rights);
    }

    pub(super) fn authorize_link(&self, peer: PeerId, attach: &Attach) -> Result<(), Condition> {
        let (action, name) = match (attach.role, &attach.source, &attach.target) {
            (Role::Receiver, Some(source), _) => (Action::Receive, &source.address),
            (Role::Sender, _, Some(TargetOrCoordinator::Target(to))) => (Action::Send, &to.address),
            _ => return Ok(()),
        };
        match (&self.peers[peer].rights, name) {
            (Some(rights), Some(name)) => check_queue(rights, action, name),
            _ => Ok(()),
        }
    }

    /// Judges a message whose link named no destination when it was attached.
    #[inline]
    pub(super) fn authorize_send(
        &self,
        peer: PeerId,
        route: Option<&Route>,
        sections: &Sections,
    ) -> Result<(), Condition> {
        let Some(rights) = &self.peers[peer].rights else {
            return Ok(());
        };
        match route {
            Some(&Route::Queue(key)) if self.queues[key].temporary => {
                check_queue(rights, Action::Send, &self.queues[key].shelf.name)
            }
            Some(_) => Ok(()),
            None => check_queue(rights, Action::Send, sections.to().unwrap_or_default()),
        }
    }
}
