//! The process's handles: one table for messages, and one for everything else.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

pub(crate) use super::handles::Kind;
use super::handles::{Disposal, Recycle, Refusal, Table, Use, ferry_handle};
use crate::Message;
use crate::client::Owner;
use crate::error::{Error, Result, error};

const CHUNK: usize = 256;
const CHUNKS: usize = 65_536;

pub(super) static MESSAGES: Table<MessageSlot, CHUNK, CHUNKS> =
    Table::new(AtomicU64::new(0), [const { AtomicU64::new(0) }; 2]);
pub(super) static OBJECTS: Table<Option<Box<dyn Close>>, CHUNK, CHUNKS> =
    Table::new(AtomicU64::new(0), [const { AtomicU64::new(0) }; 2]);

pub(super) type ObjectDisposal = Disposal<'static, Option<Box<dyn Close>>, CHUNK, CHUNKS>;
pub(super) type ObjectUse = Use<'static, Option<Box<dyn Close>>>;

/// A message, and how to settle it.
#[derive(Default)]
pub(crate) struct MessageSlot {
    pub message: Message,
    /// The consumer that delivered it; 0 for a message that was not received.
    pub consumer: ferry_handle,
    /// Whether the application has yet to settle it.
    pub awaits_settlement: bool,
}

impl Recycle for MessageSlot {
    const WARM_SLOTS: u64 = 8192;

    #[inline]
    fn recycle(&mut self) {
        if self.awaits_settlement {
            super::settle::note_unsettled(self);
        }
        self.message.reset();
        self.consumer = 0;
        self.awaits_settlement = false;
    }
}

/// What disposal does to an object while calls on it may still be in flight.
pub(crate) trait Close: Any + Send + Sync {
    /// Wakes blocked calls and finishes the object's work, within its own time limit if none is given.
    fn close(&self, _limit: Option<Duration>) -> Result<()> {
        Ok(())
    }

    /// Its part of a client, if closing it waits for a broker.
    fn owner(&self) -> Option<&Owner> {
        None
    }

    /// The handles that go with it, for the first caller.
    fn take_children(&self) -> Vec<ferry_handle> {
        Vec::new()
    }
}

/// Anything but a message that a handle can name. Any number of threads use it at once.
pub(crate) trait Object: Close {
    const KIND: Kind;
}

impl Recycle for Option<Box<dyn Close>> {
    fn recycle(&mut self) {
        *self = None;
    }
}

#[cold]
fn table_full() -> Error {
    let limit = CHUNK * CHUNKS;
    error!(
        IllegalState,
        "the limit of {limit} live handles is reached; dispose some"
    )
}

/// A new message handle. `fill` is given an empty message, and may wait.
#[inline(always)]
pub(crate) fn new_message(
    fill: impl FnOnce(&mut MessageSlot) -> Result<()>,
) -> Result<ferry_handle> {
    let inserted = MESSAGES.insert(Kind::Message.prefix()?, fill);
    inserted.ok_or_else(table_full)?
}

/// A new handle for a message that was made elsewhere.
pub(crate) fn adopt_message(message: Message) -> Result<ferry_handle> {
    new_message(|slot| {
        slot.message.replace(message);
        Ok(())
    })
}

/// Runs `call`, which must not wait or use the same handle, as the message's only user.
#[inline(always)]
pub(crate) fn with_message<R>(
    handle: ferry_handle,
    call: impl FnOnce(&mut MessageSlot) -> Result<R>,
) -> Result<R> {
    let called = MESSAGES.write(handle, call);
    called.map_err(|refusal| Kind::Message.refused(handle, refusal))?
}

/// A new handle for an object.
pub(crate) fn new_object<T: Object>(object: T) -> Result<ferry_handle> {
    let inserted = OBJECTS.insert(T::KIND.prefix()?, |slot| {
        *slot = Some(Box::new(object));
        Ok(())
    });
    inserted.ok_or_else(table_full)?
}

/// Runs `call` on an object, which is not freed meanwhile.
#[inline(always)]
pub(crate) fn with_object<T: Object, R>(
    handle: ferry_handle,
    call: impl FnOnce(&T) -> Result<R>,
) -> Result<R> {
    let called = OBJECTS.read(handle, |slot| {
        let object: &dyn Any = slot.as_deref()?;
        object.downcast_ref().map(call)
    });
    let called = called.and_then(|called| called.ok_or(Refusal::Stale));
    called.map_err(|refusal| T::KIND.refused(handle, refusal))?
}
