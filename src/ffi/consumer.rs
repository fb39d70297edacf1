//! Receiving.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::client::ferry_client;
use super::family::{Opening, hand_out, open_in, with_client, with_transaction};
use super::guard::{
    c_text, ferry_error, ferry_status, guard, required, room, slice, timeout, unused,
};
use super::handles::ferry_handle;
use super::message::{ferry_message, ferry_record, ferry_space, fill_record, query};
use super::objects::{MessageSlot, new_message, with_object};
use super::options::{copy_of, ferry_options};
use super::session::ferry_session;
use crate::client::ReceiveOptions;
use crate::error::{Error, ErrorKind, Result, error};
use crate::{Consumer, Message};

/// Receives from one destination. Disposing it hands back all that is not acknowledged.
pub type ferry_consumer = ferry_handle;

/// For `ferry_receive_options`: a handler gets the message, and `ferry_message_handled` follows.
/// No acknowledgement mode acknowledges it before that.
pub const FERRY_RECEIVE_FOR_HANDLER: u32 = 1;
/// For `ferry_receive_options`: if nothing is prefetched, ask the broker, and return `FERRY_EMPTY`
/// if it has nothing either.
pub const FERRY_RECEIVE_UNTIL_EMPTY: u32 = 2;

/// How a message is received. NULL stands for all zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ferry_receive_options {
    /// A transacted session of the same client, whose transaction takes the message; or 0. While
    /// another transaction has received from the consumer, the call waits for that one to end.
    pub transaction: ferry_session,
    /// Any of the `FERRY_RECEIVE_*` flags.
    pub flags: u32,
    /// Room for later members. It must be zero.
    pub reserved: [u64; 2],
}

impl ferry_receive_options {
    /// Runs `call` with the consumer, and with these options as it takes them.
    #[inline(always)]
    pub(crate) fn apply<R>(
        self,
        c: ferry_consumer,
        call: impl FnOnce(&Consumer, ReceiveOptions) -> Result<R>,
    ) -> Result<R> {
        unused(self.reserved, "ferry_receive_options")?;
        with_object(
            c,
            #[inline(always)]
            |consumer: &Consumer| {
                with_transaction(
                    self.transaction,
                    &consumer.owner,
                    #[inline(always)]
                    |transaction| {
                        let options = ReceiveOptions {
                            transaction,
                            for_handler: self.flags & FERRY_RECEIVE_FOR_HANDLER != 0,
                            until_empty: self.flags & FERRY_RECEIVE_UNTIL_EMPTY != 0,
                        };
                        call(consumer, options)
                    },
                )
            },
        )
    }
}

/// A message, and the answers to a packed request about it.
#[repr(C)]
pub struct ferry_answered {
    /// The caller owns it.
    pub message: ferry_message,
    /// The size of the answers. They are in the buffer unless that is smaller, or this is 0; then
    /// ask `ferry_message_query`.
    pub size: usize,
}

/// # Safety
/// As for [`c_text`].
unsafe fn open(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
) -> Result<ferry_consumer> {
    // SAFETY: the caller vouches for the same.
    let destination = unsafe { c_text(destination, "destination") }?;
    open_in(c, |session| {
        let destination = session.destination(destination)?;
        Consumer::open(session, &destination, &copy_of(options)?)
    })
}

/// Makes a consumer, which the caller owns. `c` is a client or a session.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_consumer_create(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_consumer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open(c, destination, options) };
    guard(err, || hand_out(Opening::Answered, out, open))
}

/// As `ferry_consumer_create`, but it returns at once, and `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_consumer_open(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_consumer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open(c, destination, options) };
    guard(err, || hand_out(Opening::Started, out, open))
}

/// Starts to delete a durable subscription that has no consumer, with its messages. `ferry_wait` on
/// `*out`, which the caller owns, gives the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_start_unsubscribe(
    c: ferry_client,
    subscription: *const c_char,
    out: Option<&mut MaybeUninit<ferry_handle>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let name = unsafe { c_text(subscription, "subscription") }?;
        hand_out(Opening::Started, out, || {
            open_in(c, |session| Consumer::open_unsubscription(session, name))
        })
    })
}

/// Deletes a durable subscription that has no consumer, with its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_unsubscribe(
    c: ferry_client,
    subscription: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let name = || unsafe { c_text(subscription, "subscription") };
    guard(err, || with_client(c, |client| client.unsubscribe(name()?)))
}

#[cold]
fn no_message() -> Error {
    Error::new(ErrorKind::Timeout, "no message came in time")
}

#[inline(always)]
fn note_origin(slot: &mut MessageSlot, c: ferry_consumer, loaded: Option<bool>) -> Result<()> {
    slot.awaits_settlement = loaded.ok_or_else(no_message)?;
    slot.consumer = c;
    Ok(())
}

/// Receives into a new handle, and lets `read` look at the message while that costs no lock.
#[inline(always)]
pub(crate) fn receive(
    c: ferry_consumer,
    options: Option<&ferry_receive_options>,
    timeout_ms: i64,
    read: impl FnOnce(&Message),
) -> Result<ferry_message> {
    let options = options.copied().unwrap_or_default();
    options.apply(
        c,
        #[inline(always)]
        |consumer, options| {
            new_message(
                #[inline(always)]
                |slot| {
                    let loaded = consumer.load(options, timeout(timeout_ms), &mut slot.message)?;
                    note_origin(slot, c, loaded).map(|()| read(&slot.message))
                },
            )
        },
    )
}

/// Receives the next message, which the caller owns and which is read-only. It returns
/// `FERRY_TIMEOUT` if none comes in time, and `FERRY_EMPTY` at the end of a browse.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_consumer_receive(
    c: ferry_consumer,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(receive(c, None, timeout_ms, |_| {})?);
        Ok(())
    })
}

/// The general receive. It waits for the first message only, and takes up to `cap` that are there
/// by then. The caller owns the `*count` handles in `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_consumer_receive_batch(
    c: ferry_consumer,
    options: Option<&ferry_receive_options>,
    timeout_ms: i64,
    out: *mut ferry_message,
    cap: usize,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let count = required(count, "count")?;
        // SAFETY: the header's rule for pointers.
        let Some((first, rest)) = unsafe { room(out, cap, "out") }?.split_first_mut() else {
            return Err(error!(
                InvalidArgument,
                "a batch needs room for at least one message"
            ));
        };
        first.write(receive(c, options, timeout_ms, |_| {})?);
        let count = count.write(1);
        // What ends the batch early is for the next call to report: these messages are delivered.
        let _ = options
            .copied()
            .unwrap_or_default()
            .apply(c, |consumer, options| {
                rest.iter_mut().try_for_each(|place| {
                    place.write(new_message(|slot| {
                        let loaded = consumer.try_load(options, &mut slot.message);
                        note_origin(slot, c, loaded)
                    })?);
                    *count += 1;
                    Ok(())
                })
            });
        Ok(())
    })
}

/// `ferry_consumer_receive` and `ferry_message_get_record` in one call. `*out` is 0 unless a
/// message was received. The caller owns that even if the record could not be filled, as when the
/// status is `FERRY_TOO_SMALL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_consumer_receive_record(
    c: ferry_consumer,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_message>>,
    record: Option<&mut MaybeUninit<ferry_record>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let (out, record) = (required(out, "out")?.write(0), required(record, "record")?);
        let mut filled = Ok(());
        // SAFETY: the header's rule for pointers.
        let fill = |message: &Message| filled = unsafe { fill_record(message, record, space) };
        *out = receive(c, None, timeout_ms, fill)?;
        filled
    })
}

/// A receive and `ferry_message_query` in one call, for wrappers. It succeeds whenever a message
/// was received.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_consumer_receive_packed(
    c: ferry_consumer,
    options: Option<&ferry_receive_options>,
    timeout_ms: i64,
    request: *const c_void,
    request_len: usize,
    buf: *mut c_void,
    cap: usize,
    out: Option<&mut MaybeUninit<ferry_answered>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        // SAFETY: the header's rule for pointers.
        let (request, room) = unsafe {
            (
                slice(request.cast(), request_len, "request")?,
                room(buf.cast(), cap, "buf")?,
            )
        };
        let mut size = 0;
        let message = receive(c, options, timeout_ms, |message| {
            size = query(message, request, room).unwrap_or(0)
        })?;
        out.write(ferry_answered { message, size });
        Ok(())
    })
}

/// Has all that the consumer has received and not acknowledged delivered again, in order and
/// after the retry delay. It never waits.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_consumer_recover(
    c: ferry_consumer,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_object(c, Consumer::recover))
}
