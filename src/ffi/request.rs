//! Request and reply.

use std::mem::MaybeUninit;

use super::guard::{ferry_error, ferry_status, guard, required, timeout};
use super::handles::ferry_handle;
use super::message::ferry_message;
use super::objects::{adopt_message, new_message, new_object, with_message, with_object};
use super::producer::ferry_producer;
use crate::error::{Result, error};
use crate::{Producer, Request};

/// A request in flight. Disposing it gives up, and a reply that comes later is discarded.
pub type ferry_request = ferry_handle;

fn start(p: ferry_producer, m: ferry_message) -> Result<Request> {
    with_object(p, |producer: &Producer| {
        with_message(m, |slot| producer.start_request(&slot.message))
    })
}

/// `source` is any handle: it marks the reply as received, and so as harmless to acknowledge.
fn await_reply(request: &Request, source: ferry_handle, timeout_ms: i64) -> Result<ferry_message> {
    let reply = request.reply(timeout(timeout_ms))?;
    let reply = reply.ok_or_else(|| error!(Timeout, "no reply came in time"))?;
    new_message(|slot| {
        slot.message.replace(reply);
        slot.consumer = source;
        Ok(())
    })
}

/// Sends a request and waits for its reply, which the caller owns and need not acknowledge. After
/// `FERRY_TIMEOUT` the request may still be acted on. `m` stays the caller's.
///
/// What is sent has `reply_to` set to the client's own inbox, or with a `reply_to_suffix` to a topic
/// that the client listens on, and has its id as its correlation id unless it has one.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_request(
    p: ferry_producer,
    m: ferry_message,
    timeout_ms: i64,
    reply: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(reply, "reply")?.write(await_reply(&start(p, m)?, p, timeout_ms)?);
        Ok(())
    })
}

/// Starts a `ferry_producer_request` without waiting for anything. The caller owns the request,
/// which its producer's disposal fails but does not dispose.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_start_request(
    p: ferry_producer,
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_request>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(new_object(start(p, m)?)?);
        Ok(())
    })
}

/// Waits for the reply, which the caller owns. After `FERRY_TIMEOUT` it may be called again.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_request_reply(
    r: ferry_request,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(with_object(r, |request| {
            await_reply(request, r, timeout_ms)
        })?);
        Ok(())
    })
}

/// Makes an empty reply to a request, which the caller owns: addressed to its `reply_to`, marked
/// `is_reply`, with its `correlation_id` or else its `id` as the correlation id, and with what its
/// `reply_*` fields ask for. Give it a body, and send it with an anonymous producer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_reply(
    request: ferry_message,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let (out, reply) = (
            required(out, "out")?,
            with_message(request, |slot| slot.message.reply())?,
        );
        out.write(adopt_message(reply)?);
        Ok(())
    })
}
