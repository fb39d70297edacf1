//! Settling received messages. None of these calls waits.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::guard::{ferry_error, ferry_status, guard, optional_c_text};
use super::message::ferry_message;
use super::objects::{MessageSlot, with_message, with_object};
use crate::Consumer;
use crate::client::{Verdict, already_settled, will_be_redelivered};
use crate::error::{Result, error};

#[inline(always)]
pub(crate) fn settle(slot: &mut MessageSlot, verdict: Verdict) -> Result<()> {
    if slot.consumer == 0 {
        return Err(error!(
            IllegalState,
            "only a received message can be settled, and not its clone"
        ));
    }
    // Its consumer, which would say the same, may be gone by now.
    if !slot.awaits_settlement {
        return match verdict {
            Verdict::Ack | Verdict::Handled(_) => Ok(()),
            _ => Err(already_settled()),
        };
    }
    let settled = with_object(
        slot.consumer,
        #[inline(always)]
        |consumer: &Consumer| Ok(consumer.settle(&slot.message, verdict)),
    );
    slot.awaits_settlement = settled.map_err(will_be_redelivered)??;
    Ok(())
}

/// Notes that the application has given up a message without settling it.
#[cold]
pub(crate) fn note_unsettled(slot: &MessageSlot) {
    // A consumer that has gone has handed the message back already.
    let _ = with_object(slot.consumer, |consumer: &Consumer| {
        consumer.note_dropped(&slot.message)
    });
}

/// Acknowledges a received message; with `acknowledge=client`, all that its session has received.
/// A second call is harmless. Once its consumer has closed it fails, and the message will be
/// redelivered. `m` stays the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_ack(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_message(m, |slot| settle(slot, Verdict::Ack)))
}

/// Hands a received message back, to be tried again after the retry delay.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_nack(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_message(m, |slot| settle(slot, Verdict::Nack)))
}

/// Sends a received message to the dead-letter queue. `reason` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_reject(
    m: ferry_message,
    reason: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let reason = unsafe { optional_c_text(reason, "reason") }?;
        let reason = reason.unwrap_or("rejected by the application");
        with_message(m, |slot| settle(slot, Verdict::Reject(reason)))
    })
}

/// Ends the handling of a message that was received with `FERRY_RECEIVE_FOR_HANDLER`: it is
/// acknowledged if the handler `succeeded`, and otherwise retried. It does nothing if the handler
/// settled the message itself, in a transaction, or with `acknowledge=client`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_handled(
    m: ferry_message,
    succeeded: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_message(m, |slot| settle(slot, Verdict::Handled(succeeded)))
    })
}
