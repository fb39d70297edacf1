//! Moving a message along its forward path.
//!
//! The whole walk is made as the message is taken in, and the message is put only where it ends. So
//! a move is as atomic and as durable as the send, and no consumer on the way sees it.

use super::attach::{at_limit, invalid};
use super::temporary::temporary_root;
use super::transaction::Route;
use super::{Broker, PeerId};
use crate::amqp::{Attach, Condition, OwnedPayload, Value};
use crate::error::Error;
use crate::message::{
    DeadLetter, DeadLetterCause, Destination, DestinationKind, Field, MAX_HOPS, Sections,
};

/// Starts the catalog's names of the queues that a mediation has received from.
pub(super) const MEDIATED_PREFIX: &str = "$mediated.";

pub(super) fn is_topic(stop: &Destination) -> bool {
    stop.kind().is_topic() || temporary_root(stop.name()).is_some()
}

fn unfit(cause: Error) -> Condition {
    invalid(cause.context("the message cannot be routed").message())
}

impl Broker {
    /// From now on, paths stop at a queue whose new consumer is a mediation, even while that is
    /// away: a message must not slip past a check because its program is being restarted.
    pub(super) fn note_mediation(&mut self, key: usize, attach: &Attach) -> Result<(), Condition> {
        let (queue, limit) = (&self.queues[key], self.config.max_queues);
        if attach.properties.get("ferrymq:mediation").is_none()
            || queue.subscription.is_some()
            || queue.temporary
            || self.mediated.contains(&queue.shelf.name)
        {
            return Ok(());
        }
        if self.mediated.len() >= limit {
            return Err(at_limit("bus", limit, "mediated queues (max_queues)"));
        }
        self.mediated.insert(queue.shelf.name.clone());
        if self.backlog.on_disk() {
            let name = format!("{MEDIATED_PREFIX}{}", queue.shelf.name);
            self.catalog.set(&name, &Value::Bool(true));
        }
        Ok(())
    }

    /// Whether a message goes on from here by itself. A topic ends a path.
    fn passes_through(&self, route: &Route) -> bool {
        let Route::Queue(key) = *route else {
            return false;
        };
        let queue = &self.queues[key];
        let has_had_mediation = || self.mediated.contains(&queue.shelf.name);
        !queue.policy.mediated.unwrap_or_else(has_had_mediation)
    }

    /// Where a message's path takes it, and what it is there; `None` if it stays where it was sent.
    #[inline(never)]
    pub(super) fn follow_path(
        &mut self,
        peer: PeerId,
        sent_to: &Route,
        sections: &Sections,
    ) -> Result<Option<(Route, OwnedPayload)>, Condition> {
        let path = sections.path(Field::ForwardPath).map_err(unfit)?;
        self.authorize_path(peer, &path, sections)?;
        let stays = path.is_empty() || sections.is_dead_letter() || !self.passes_through(sent_to);
        let (Route::Queue(start), false) = (sent_to, stays) else {
            return Ok(None);
        };
        let mut head = Vec::new();
        let (route, tail) = match self.walk(*start, &path, sections.hops()) {
            Ok((route, moves)) => {
                let (stop, hops) = (&path[moves - 1], sections.hops() + moves as u32);
                let tail = sections.write_moved(stop, hops, &path[moves..], &mut head);
                (route, tail)
            }
            Err(reason) if sections.dead_letter_eligible() == Some(false) => {
                return Err(invalid(reason));
            }
            Err(reason) => {
                let queue = &self.queues[*start];
                let origin = Destination::new(DestinationKind::Queue, &*queue.shelf.name);
                let letter = DeadLetter {
                    cause: DeadLetterCause::Unroutable,
                    reason: &reason,
                    origin: &origin.map_err(unfit)?,
                    subscription: None,
                    time: self.now.cast_signed(),
                };
                let tail = sections.write_dead_letter(&letter, &mut head);
                let name = queue.policy.dead_letter_queue.clone();
                (Route::Queue(self.queue_named(&name)), tail)
            }
        };
        let (head, tail) = (head.into(), tail.map_err(unfit)?);
        Ok(Some((route, OwnedPayload { head, tail })))
    }

    /// Where a path that is not empty ends for now, and after how many moves; or why it cannot.
    fn walk(
        &mut self,
        start: usize,
        path: &[Destination],
        earlier_hops: u32,
    ) -> Result<(Route, usize), String> {
        let (mut route, mut visited) = (Route::Queue(start), Vec::new());
        for stop in path {
            match route {
                Route::Queue(key) if self.passes_through(&route) => visited.push(key),
                _ => break,
            }
            if visited.len() as u32 > MAX_HOPS.saturating_sub(earlier_hops) {
                return Err(format!("a routing loop: it has made {MAX_HOPS} hops"));
            }
            let next = match is_topic(stop) {
                true => self.valid_topic(stop.name()).map(Route::Topic),
                false => self.resolve(stop.name()).map(Route::Queue),
            };
            route = next.map_err(|cause| {
                let cause = cause.description.unwrap_or_default();
                format!("its forward_path cannot be followed: {cause}")
            })?;
            if matches!(route, Route::Queue(key) if visited.contains(&key)) {
                return Err(format!(
                    "a routing loop: its forward_path comes back to {stop}"
                ));
            }
        }
        Ok((route, visited.len()))
    }
}
