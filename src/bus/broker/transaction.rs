//! Local transactions. They belong to a connection, and any of its sessions may use them.

use std::sync::Arc;

use bytes::Bytes;

use super::attach::at_limit;
use super::durability::Commit;
use super::envelope::Arrival;
use super::intake::rejected;
use super::link::Held;
use super::outcome::{Giver, abridged};
use super::{Broker, PeerId};
use crate::amqp::{Condition, Control, Delivery, Outcome, condition};

const MAX_TRANSACTIONS_PER_CONNECTION: usize = 65_536;
/// How many times the limit of one all open transactions may hold, and those of one connection.
const LIMITS_PER_BUS: u64 = 4;
const LIMITS_PER_CONNECTION: u64 = 2;

pub(super) struct Transaction {
    coordinator: usize,
    sends: Vec<(Route, Arrival)>,
    bytes: u64,
    settlements: Vec<Settlement>,
    /// Why it can only roll back.
    spoilt: Option<String>,
}

/// Where a message is bound.
#[derive(Clone)]
pub(super) enum Route {
    Queue(usize),
    Topic(Arc<str>),
}

/// An outcome that takes effect on commit.
pub(super) struct Settlement {
    pub held: Held,
    pub outcome: Outcome,
    pub giver: Giver,
}

fn number_of(id: &[u8]) -> u64 {
    id.try_into().map_or(0, u64::from_be_bytes)
}

fn unknown() -> Condition {
    Condition::new(
        condition::TRANSACTION_UNKNOWN_ID,
        "there is no such transaction",
    )
}

pub(super) fn rolled_back(cause: &str) -> Condition {
    let description = format!("the transaction was rolled back: {cause}");
    Condition::new(condition::TRANSACTION_ROLLBACK, description)
}

impl Broker {
    pub(super) fn on_control(&mut self, peer: PeerId, delivery: &Delivery) {
        if delivery.settled {
            let cause = "a message to the coordinator must not be settled";
            return self.end_link(
                delivery.key,
                Condition::new(condition::ILLEGAL_STATE, cause),
            );
        }
        self.credit_coordinator(delivery.key);
        let outcome = match Control::decode(&delivery.payload().to_vec()) {
            Ok(Control::Declare) => self.declare(peer, delivery.key).map(Some),
            Ok(Control::Discharge { transaction, .. })
                if self.peers[peer].connection.is_receiving_in(&transaction) =>
            {
                // The end of this link would not roll back what another had declared.
                _ = self.discharge(peer, delivery, &transaction, true);
                return self.end_link(delivery.key, rolled_back("a message was only partly sent"));
            }
            Ok(Control::Discharge { transaction, fail }) => {
                self.discharge(peer, delivery, &transaction, fail)
            }
            Err(cause) => Err(Condition::new(condition::DECODE_ERROR, cause.message())),
        };
        if let Some(outcome) = outcome.unwrap_or_else(|cause| Some(rejected(cause))) {
            self.peers[peer]
                .connection
                .settle(delivery.link, delivery.id, &outcome.into());
        }
    }

    fn declare(&mut self, peer: PeerId, coordinator: usize) -> Result<Outcome, Condition> {
        let number = self.next_id();
        let transactions = &mut self.peers[peer].transactions;
        if transactions.len() >= MAX_TRANSACTIONS_PER_CONNECTION {
            let limit = MAX_TRANSACTIONS_PER_CONNECTION;
            return Err(at_limit("connection", limit, "open transactions"));
        }
        let transaction = Transaction {
            coordinator,
            sends: Vec::new(),
            bytes: 0,
            settlements: Vec::new(),
            spoilt: None,
        };
        transactions.insert(number, transaction);
        Ok(Outcome::Declared(Bytes::copy_from_slice(
            &number.to_be_bytes(),
        )))
    }

    /// Gives no outcome if it has to wait for the store.
    fn discharge(
        &mut self,
        peer: PeerId,
        delivery: &Delivery,
        id: &[u8],
        fail: bool,
    ) -> Result<Option<Outcome>, Condition> {
        let transaction = self.peers[peer].transactions.remove(&number_of(id));
        let mut transaction = transaction.ok_or_else(unknown)?;
        let sends = self.unstage(peer, &mut transaction);
        let Transaction {
            settlements,
            spoilt,
            ..
        } = transaction;
        if fail || spoilt.is_some() {
            self.undo(settlements);
            return match spoilt {
                Some(cause) if !fail => Err(rolled_back(&cause)),
                _ => Ok(Some(Outcome::Accepted)),
            };
        }
        let (on_disk, has_sends) = (self.backlog.on_disk(), !sends.is_empty());
        for (route, arrival) in sends {
            match route {
                Route::Queue(queue) if self.queues[queue].deleted => {}
                Route::Queue(queue) => self.enqueue(queue, arrival, on_disk),
                Route::Topic(topic) => self.publish_staged(peer, &topic, arrival),
            }
        }
        if !on_disk {
            self.complete(settlements);
            return Ok(Some(Outcome::Accepted));
        }
        self.commit_when_stored(Commit {
            peer,
            link: delivery.link,
            delivery: delivery.id,
            has_sends,
            settlements,
        });
        Ok(None)
    }

    fn unstage(&mut self, peer: PeerId, transaction: &mut Transaction) -> Vec<(Route, Arrival)> {
        self.peers[peer].staged_bytes -= transaction.bytes;
        self.staged_bytes -= std::mem::take(&mut transaction.bytes);
        for (route, _) in &transaction.sends {
            if let Route::Queue(queue) = *route {
                self.queues[queue].staged -= 1;
                self.stir(queue);
            }
        }
        std::mem::take(&mut transaction.sends)
    }

    pub(super) fn complete(&mut self, settlements: Vec<Settlement>) {
        for Settlement {
            held,
            outcome,
            giver,
        } in settlements
        {
            self.apply(held, &outcome, Some(giver));
        }
    }

    pub(super) fn undo(&mut self, settlements: Vec<Settlement>) {
        for Settlement { held, giver, .. } in settlements {
            let default = self
                .consumer_of(giver)
                .and_then(|it| it.default_outcome.clone());
            self.apply(held, &default.unwrap_or(Outcome::FAILED), Some(giver));
        }
    }

    /// Rolls back the transactions of a coordinator that has gone.
    pub(super) fn abandon_transactions(&mut self, coordinator: usize) {
        let peer = self.links[coordinator].peer;
        let transactions = &mut self.peers[peer].transactions;
        let abandoned = transactions.extract_if(.., |_, open| open.coordinator == coordinator);
        for (_, mut transaction) in abandoned.collect::<Vec<_>>() {
            self.unstage(peer, &mut transaction);
            self.undo(transaction.settlements);
        }
    }

    /// Keeps a send until its transaction ends.
    pub(super) fn stage(
        &mut self,
        peer: PeerId,
        id: &[u8],
        route: Route,
        arrival: Arrival,
    ) -> Result<(), Condition> {
        let peer = &mut self.peers[peer];
        let transaction = peer.transactions.get_mut(&number_of(id));
        let transaction = transaction.ok_or_else(unknown)?;
        if let Some(cause) = &transaction.spoilt {
            return Err(rolled_back(cause));
        }
        let (limit, weight) = (self.config.max_transaction_bytes, arrival.entry.weight());
        let full = |cause| Err(Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause));
        if transaction.bytes > 0 && transaction.bytes + weight > limit.0 {
            return full(format!(
                "the transaction is past its limit of {limit} (max_transaction_bytes)"
            ));
        }
        for (whose, bytes, times) in [
            ("connection", peer.staged_bytes, LIMITS_PER_CONNECTION),
            ("bus", self.staged_bytes, LIMITS_PER_BUS),
        ] {
            if bytes / times >= limit.0.max(1) {
                return full(format!(
                    "the {whose}'s open transactions hold {times} times max_transaction_bytes ({limit})"
                ));
            }
        }
        transaction.bytes += weight;
        peer.staged_bytes += weight;
        self.staged_bytes += weight;
        if let Route::Queue(queue) = route {
            self.queues[queue].staged += 1;
        }
        transaction.sends.push((route, arrival));
        Ok(())
    }

    /// Makes sure that a transaction with a failed send is not committed without it.
    pub(super) fn spoil_transaction(&mut self, peer: PeerId, id: &[u8], cause: &Condition) {
        if let Some(transaction) = self.peers[peer].transactions.get_mut(&number_of(id)) {
            let cause = cause.description.as_deref().unwrap_or_default();
            transaction
                .spoilt
                .get_or_insert_with(|| format!("a send failed: {cause}"));
        }
    }

    pub(super) fn enlist(
        &mut self,
        peer: PeerId,
        id: &[u8],
        held: Held,
        outcome: &Outcome,
        giver: Giver,
    ) {
        let outcome = match outcome {
            Outcome::Rejected(Some(error)) => rejected(abridged(error)),
            // It holds bytes of the peer's choosing, and means no more than this from a consumer.
            Outcome::Declared(_) => Outcome::Released,
            outcome => outcome.clone(),
        };
        match self.peers[peer].transactions.get_mut(&number_of(id)) {
            Some(transaction) => transaction.settlements.push(Settlement {
                held,
                outcome,
                giver,
            }),
            None => self.apply(held, &Outcome::FAILED, None),
        }
    }
}
