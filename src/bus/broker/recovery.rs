//! Rebuilding a bus from its store.

use std::collections::HashMap;

use super::Broker;
use super::identity::{IDENTITY, Identity};
use super::routing::MEDIATED_PREFIX;
use super::served::SERVED_PREFIX;
use super::subscription::{SUBSCRIPTION_PREFIX, Subscription};
use crate::bus::backlog::{Position, record};
use crate::bus::batch::Logs;
use crate::bus::{catalog, tokens};
use crate::error::{Result, error};

impl Broker {
    /// Rebuilds the queues, subscriptions and histories from what a store holds.
    pub fn recover(&mut self, logs: &mut impl Logs) -> Result<()> {
        let (mut subscriptions, mut served) = (HashMap::new(), Vec::new());
        for (name, value) in self.catalog.recover(&logs.read(catalog::LOG)?)? {
            if name == IDENTITY {
                self.identity = Identity::after(&value, self.now)?;
            } else if name.starts_with(SUBSCRIPTION_PREFIX) {
                let key = self.add_subscription(Subscription::from_value(&value)?, Some(&name));
                subscriptions.insert(name, key);
            } else if let Some(queue) = name.strip_prefix(MEDIATED_PREFIX) {
                self.mediated.insert(queue.into());
            } else if name.starts_with(SERVED_PREFIX) {
                served.push((name, value));
            } else {
                self.recover_logbook(&name, &value)?;
            }
        }
        let mut next = 0;
        while let Some(number) = logs.next_log(next)?.filter(|log| *log < catalog::LOG) {
            if number >= Position::PAGES {
                return Err(error!(
                    Storage,
                    "the store is damaged: it has a page {number}"
                ));
            }
            let log = record::replay(logs.read(number)?)?;
            if log.queue_name.is_empty() {
                for (label, stand_in) in self.backlog.recover_vault(number, log) {
                    let logbook = self.open_logbook(&label.destination, label.is_topic);
                    self.retain(logbook, &label, &stand_in);
                }
            } else {
                let subscription = subscriptions.get(&log.queue_name).copied();
                let queue = subscription.unwrap_or_else(|| self.queue_named(&log.queue_name));
                (self.backlog).recover(&mut self.queues[queue].shelf, number, log);
            }
            next = number + 1;
        }
        for (name, value) in served {
            let queue = &name[SERVED_PREFIX.len()..];
            let key = subscriptions.get(queue).or(self.queue_keys.get(queue));
            self.recover_service(&name, key.copied(), &value)?;
        }
        let queues: Vec<usize> = self.queue_keys.values().copied().collect();
        queues.into_iter().for_each(|key| self.note_logbook(key));
        self.backlog.count_shares()?;
        self.tokens.recover(&logs.read(tokens::LOG)?)
    }
}
