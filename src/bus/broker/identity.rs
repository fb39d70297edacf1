//! The numbering of a bus's messages.

use crate::amqp::Value;
use crate::bus::Millis;
use crate::bus::catalog::numbers;
use crate::error::Result;
use crate::message::SystemId;

/// Its name in the catalog.
pub(super) const IDENTITY: &str = "identity";
/// Numbers are not stored as they are given. Instead each life of a bus starts this far past the
/// start of the last, or at a number that follows the clock if that is greater.
const NUMBERS_PER_LIFE: u64 = 1 << 40;
const NUMBERS_PER_MILLISECOND: u64 = 1 << 20;

pub(super) struct Identity {
    /// The last id given.
    pub last: SystemId,
    first_number: u64,
}

impl Identity {
    pub fn new(instance: u64) -> Self {
        Self::starting(instance.max(1), 0)
    }

    fn starting(bus: u64, number: u64) -> Self {
        Self {
            last: SystemId { bus, number },
            first_number: number,
        }
    }

    #[inline]
    pub fn next_id(&mut self) -> SystemId {
        self.last.number += 1;
        self.last
    }

    pub fn to_value(&self) -> Value {
        Value::List([self.last.bus, self.first_number].map(Value::ULong).into())
    }

    /// The identity of the life that follows a stored one.
    pub fn after(stored: &Value, now: Millis) -> Result<Self> {
        let [bus, first] = numbers(stored)?;
        let by_clock = now.saturating_mul(NUMBERS_PER_MILLISECOND);
        let number = first.saturating_add(NUMBERS_PER_LIFE).max(by_clock);
        Ok(Self::starting(bus, number))
    }
}
