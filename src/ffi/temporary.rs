//! Temporary queues and topics.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::client::{copy_text, ferry_client};
use super::family::{Opening, Parent, hand_out};
use super::guard::{ferry_error, ferry_status, guard};
use super::handles::ferry_handle;
use super::objects::with_object;
use crate::{Client, DestinationKind, Result, Temporary};

/// A queue or topic that only its client can receive from, and that is deleted when this is
/// disposed.
pub type ferry_temporary = ferry_handle;

fn open(c: ferry_client, kind: DestinationKind) -> Result<ferry_temporary> {
    with_object(c, |client: &Parent<Client>| {
        client.adopt(client.inner.open_temporary(kind)?)
    })
}

/// Makes a temporary queue, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_temporary_queue_create(
    c: ferry_client,
    out: Option<&mut MaybeUninit<ferry_temporary>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Answered, out, || {
            open(c, DestinationKind::TemporaryQueue)
        })
    })
}

/// As `ferry_temporary_queue_create`, but it returns at once, and `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_temporary_queue_open(
    c: ferry_client,
    out: Option<&mut MaybeUninit<ferry_temporary>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Started, out, || {
            open(c, DestinationKind::TemporaryQueue)
        })
    })
}

/// Makes a temporary topic, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_temporary_topic_create(
    c: ferry_client,
    out: Option<&mut MaybeUninit<ferry_temporary>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Answered, out, || {
            open(c, DestinationKind::TemporaryTopic)
        })
    })
}

/// As `ferry_temporary_topic_create`, but it returns at once, and `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_temporary_topic_open(
    c: ferry_client,
    out: Option<&mut MaybeUninit<ferry_temporary>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Started, out, || {
            open(c, DestinationKind::TemporaryTopic)
        })
    })
}

/// Copies out, with a final NUL, the destination that names it, such as `temp-queue://NAME`. A
/// reconnect gives it a new one, and this client goes on understanding the old.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_temporary_destination(
    t: ferry_temporary,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let destination = with_object(t, Temporary::destination)?;
        // SAFETY: the header's rule for pointers.
        unsafe { copy_text(&destination.to_string(), buf, cap) }
    })
}
