//! Knowing, after a crash, which messages may have been handed out.
//!
//! A delivery does not wait for the store, which hears of it a little later. So the store is told
//! that a queue has consumers before they get anything, and a crash casts doubt on all that such a
//! queue holds. A message in doubt is delivered as if one delivery had failed.

use super::Broker;
use crate::amqp::Value;
use crate::bus::catalog::number;
use crate::error::Result;

/// Starts the catalog's names of the queues in doubt. Each has the first page that is not.
pub(super) const SERVED_PREFIX: &str = "$served.";

impl Broker {
    /// Tells the store whether a queue has consumers, and says whether it is the store's concern.
    pub(super) fn note_service(&mut self, key: usize) -> bool {
        let queue = &self.queues[key];
        if queue.temporary || !self.backlog.on_disk() {
            return false;
        }
        let mut consumers = queue.consumers.iter().filter_map(|it| self.consumer(*it));
        let value = match queue.shelf.doubted_below {
            _ if consumers.any(|consumer| !consumer.browses) => Value::ULong(u64::MAX),
            below if below > 0 && !queue.shelf.is_empty() => Value::ULong(below),
            _ => Value::Null,
        };
        let name = format!("{SERVED_PREFIX}{}", queue.shelf.name);
        self.catalog.set(&name, &value);
        true
    }

    /// Takes such an entry of the catalog, once the pages of its queue have been recovered.
    pub(super) fn recover_service(
        &mut self,
        name: &str,
        queue: Option<usize>,
        value: &Value,
    ) -> Result<()> {
        self.catalog.set(name, &Value::Null);
        if let Some(key) = queue {
            (self.backlog).doubt(&mut self.queues[key].shelf, number(value)?);
            self.note_service(key);
        }
        Ok(())
    }
}
