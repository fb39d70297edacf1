//! A mediation's producers: one for each destination, so that a full one makes it wait.
//!
//! No call here waits longer than it is told to, and each can be repeated.

use std::collections::HashMap;
use std::time::Duration;

use crate::client::{Owner, Report, SendOptions, Want};
use crate::config::Options;
use crate::error::{ErrorKind, Result};
use crate::message::{Destination, Message};
use crate::{Producer, Session};

/// Past this many, they are closed between two batches.
const MAX_PRODUCERS: usize = 256;

/// Whether what is wanted has come about within `limit`.
pub(super) fn comes(owner: &Owner, want: Want, limit: Duration) -> bool {
    // Any other failure is met again by the call that follows.
    !(owner.await_want(want, Some(limit))).is_err_and(|cause| cause.kind() == ErrorKind::Timeout)
}

struct Outlet {
    producer: Producer,
    is_open: bool,
    /// The caller's number for each send that has no outcome yet, by its sequence.
    pending: HashMap<u64, usize>,
}

pub(super) struct Outlets {
    pub session: Session,
    open: HashMap<Destination, Outlet>,
}

impl Outlets {
    pub fn new(session: Session) -> Self {
        let open = HashMap::new();
        Self { session, open }
    }

    /// Whether there is a producer for a destination by now.
    pub fn prepare(&mut self, to: &Destination, limit: Duration) -> Result<bool> {
        if !self.open.contains_key(to) {
            // A send that failed at once would be overtaken by those behind it, as room came.
            let options = Options::new().with("when_full", "wait")?;
            let outlet = Outlet {
                producer: Producer::open(&self.session, Some(to), &options)?,
                is_open: false,
                pending: HashMap::new(),
            };
            self.open.insert(to.clone(), outlet);
        }
        let Some(outlet) = self.open.get_mut(to).filter(|outlet| !outlet.is_open) else {
            return Ok(true);
        };
        let owner = &outlet.producer.owner;
        if comes(owner, owner.readiness(), limit) {
            owner.wait(Some(Duration::ZERO))?;
            outlet.is_open = true;
        }
        Ok(outlet.is_open)
    }

    /// Starts a send to a destination that is prepared. False if there is no room for it yet.
    pub fn post(
        &mut self,
        (to, message): &(Destination, Message),
        number: usize,
        transaction: Option<&Session>,
        limit: Duration,
    ) -> Result<bool> {
        let Some(Outlet {
            producer, pending, ..
        }) = self.open.get_mut(to)
        else {
            return Ok(false);
        };
        let joined = transaction.map(|session| session.transaction_for(&producer.owner));
        let options = SendOptions {
            report: Report::Outcome,
            transaction: joined.transpose()?.flatten(),
            overrides: None,
        };
        let mut receipt = producer.try_post(message, options)?;
        if receipt.is_none() && comes(&producer.owner, producer.room(options), limit) {
            receipt = producer.try_post(message, options)?;
        }
        pending.extend(receipt.map(|receipt| (receipt.sequence, number)));
        Ok(receipt.is_some())
    }

    /// Reports the sends that end, and says whether all have.
    pub fn collect(&mut self, limit: Duration, mut report: impl FnMut(usize, Result<()>)) -> bool {
        for outlet in self.open.values_mut() {
            while !outlet.pending.is_empty() {
                match outlet.producer.next_outcome(Some(limit)) {
                    Ok(None) => return false,
                    Ok(Some(outcome)) => {
                        if let Some(number) = outlet.pending.remove(&outcome.sequence) {
                            report(number, outcome.result);
                        }
                    }
                    Err(cause) => (outlet.pending.drain())
                        .for_each(|(_, number)| report(number, Err(cause.clone()))),
                }
            }
        }
        true
    }

    /// Lets go of the producers that have failed, so that the next send makes new ones.
    pub fn forget_failed(&mut self) {
        let is_sound = |outlet: &Outlet| outlet.producer.owner.wait(Some(Duration::ZERO)).is_ok();
        self.open.retain(|_, outlet| is_sound(outlet));
    }

    /// Keeps messages that each name another destination from using up the broker's links.
    pub fn trim(&mut self) {
        if self.open.len() > MAX_PRODUCERS {
            self.open.clear();
        }
    }
}
