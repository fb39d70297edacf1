//! Waiting: on the caller's thread, or through a completion queue.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::time::Duration;

use rustix::fd::{AsFd, AsRawFd};

use super::answer;
use super::closing::Ending;
use super::consumer::{FERRY_RECEIVE_UNTIL_EMPTY, ferry_receive_options};
use super::family::{with_client, with_owner, with_transaction};
use super::guard::{c_string, ferry_error, ferry_status, guard, required, room, timeout};
use super::handles::ferry_handle;
use super::logs::{self, ferry_log_level};
use super::objects::{Close, Kind, Object, new_object, with_object};
use crate::Producer;
use crate::client::{Completion, CompletionQueue, Notice, Owner, SendOptions, Want};
use crate::error::{Result, error};

/// Notices from any number of clients, for a runtime that has its own poller. The pattern is to
/// make a call with a `timeout_ms` of 0, and after `FERRY_TIMEOUT` to `ferry_watch`, wait for the
/// token and call again.
pub type ferry_queue = ferry_handle;

/// What can be waited for: one of the `FERRY_EVENT_*` constants. Each also happens when the call
/// that it stands for would fail, as it would once the object is disposed.
pub type ferry_event = u32;

/// `ferry_wait` would not block; nor, for a request, `ferry_request_reply`.
pub const FERRY_EVENT_READY: ferry_event = 1;
/// `ferry_client_check` would fail.
pub const FERRY_EVENT_FAILURE: ferry_event = 2;
/// A producer's window has room. The argument is the send's `transaction`.
pub const FERRY_EVENT_ROOM: ferry_event = 3;
/// `ferry_producer_confirm` would not block. The argument is the sequence.
pub const FERRY_EVENT_CONFIRMED: ferry_event = 4;
/// `ferry_producer_flush_through` would not block. The argument is the sequence.
pub const FERRY_EVENT_FLUSHED: ferry_event = 5;
/// `ferry_producer_next_outcome` would not block.
pub const FERRY_EVENT_OUTCOME: ferry_event = 6;
/// A receive would not block. The argument is its `transaction`.
pub const FERRY_EVENT_MESSAGE: ferry_event = 7;
/// The same, for a receive with `FERRY_RECEIVE_UNTIL_EMPTY`.
pub const FERRY_EVENT_MESSAGE_OR_EMPTY: ferry_event = 8;

/// `ferry_client_next_change` would not block.
pub const FERRY_EVENT_CHANGE: ferry_event = 9;
/// `ferry_client_await_token_request` would not block.
pub const FERRY_EVENT_TOKEN: ferry_event = 10;

/// An entry of a completion queue.
#[repr(C)]
pub struct ferry_notice {
    /// The token of a watch; 0 in a log record.
    pub token: u64,
    /// 0 for a watch. For a log record, one of the `FERRY_LOG_*` constants.
    pub level: ferry_log_level,
    /// The text of a log record: one line of UTF-8 that ends with NUL.
    pub text: [c_char; 1012],
}

impl Close for CompletionQueue {
    fn close(&self, _limit: Option<Duration>) -> Result<()> {
        CompletionQueue::close(self);
        logs::forget(self)
    }
}

impl Object for CompletionQueue {
    const KIND: Kind = Kind::CompletionQueue;
}

/// Waits for the broker to answer a `ferry_*_open` or `ferry_session_end_transaction`, or for a
/// `ferry_closing` or `ferry_answer` to end, and returns the result. After `FERRY_TIMEOUT`, call it
/// again, or dispose the handle to give up.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_wait(
    h: ferry_handle,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let limit = timeout(timeout_ms);
    guard(err, || match Kind::of(h) {
        Some(Kind::Closing) => with_object(h, |ending: &Ending| ending.result(limit)),
        Some(Kind::Answer) => answer::wait(h, limit),
        _ => with_owner(h, |owner| owner.wait(limit)),
    })
}

fn with_want(
    h: ferry_handle,
    event: ferry_event,
    argument: u64,
    call: impl FnOnce(&Owner, Want) -> Result<()>,
) -> Result<()> {
    match event {
        FERRY_EVENT_READY => with_owner(h, |owner| call(owner, owner.readiness())),
        FERRY_EVENT_FAILURE => with_client(h, |client| call(&client.owner, Want::Unusable)),
        FERRY_EVENT_CHANGE => with_client(h, |client| call(&client.owner, Want::Event)),
        FERRY_EVENT_TOKEN => with_client(h, |client| call(&client.owner, Want::Token)),
        FERRY_EVENT_ROOM => with_object(h, |p: &Producer| {
            with_transaction(argument, &p.owner, |transaction| {
                let options = SendOptions {
                    transaction,
                    ..SendOptions::default()
                };
                call(&p.owner, p.room(options))
            })
        }),
        FERRY_EVENT_CONFIRMED => {
            with_object(h, |p: &Producer| call(&p.owner, p.confirmation(argument)))
        }
        FERRY_EVENT_FLUSHED => with_object(h, |p: &Producer| call(&p.owner, p.flushing(argument))),
        FERRY_EVENT_OUTCOME => with_object(h, |p: &Producer| call(&p.owner, p.outcome())),
        FERRY_EVENT_MESSAGE | FERRY_EVENT_MESSAGE_OR_EMPTY => {
            let options = ferry_receive_options {
                transaction: argument,
                flags: if event == FERRY_EVENT_MESSAGE {
                    0
                } else {
                    FERRY_RECEIVE_UNTIL_EMPTY
                },
                ..Default::default()
            };
            options.apply(h, |consumer, options| {
                call(&consumer.owner, consumer.message(options))
            })
        }
        _ => Err(error!(
            InvalidArgument,
            "{event} is no FERRY_EVENT_* constant"
        )),
    }
}

/// Waits on the calling thread until `event` has happened to `h`, and takes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_await(
    h: ferry_handle,
    event: ferry_event,
    argument: u64,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let limit = timeout(timeout_ms);
    guard(err, || match (Kind::of(h), event) {
        (Some(Kind::Closing), FERRY_EVENT_READY) => {
            with_object(h, |ending: &Ending| ending.await_end(limit))
        }
        (Some(Kind::Answer), FERRY_EVENT_READY) => answer::await_end(h, limit).map(drop),
        _ => with_want(h, event, argument, |owner, want| {
            owner.await_want(want, limit)
        }),
    })
}

fn completion(queue: ferry_queue, token: u64) -> Result<Completion> {
    let queue = with_object(queue, |queue: &CompletionQueue| Ok(queue.clone()))?;
    Ok(Completion { queue, token })
}

/// Posts `token` to `queue`, once, when `event` has happened to `h`; at once if it has already.
/// Another thread may get there first, so the call that follows can still time out.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_watch(
    h: ferry_handle,
    event: ferry_event,
    argument: u64,
    queue: ferry_queue,
    token: u64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let completion = completion(queue, token)?;
        match (Kind::of(h), event) {
            (Some(Kind::Closing), FERRY_EVENT_READY) => {
                with_object(h, |ending: &Ending| ending.watch(completion))
            }
            (Some(Kind::Answer), FERRY_EVENT_READY) => answer::watch(h, completion),
            _ => with_want(h, event, argument, |owner, want| {
                owner.watch(want, completion)
            }),
        }
    })
}

/// Withdraws a watch. Its token may be in the queue already.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_unwatch(h: ferry_handle, queue: ferry_queue, token: u64) {
    // With either handle disposed, there is no watch left to withdraw.
    guard(None, || {
        let completion = completion(queue, token)?;
        let unwatch = |owner: &Owner| owner.unwatch(&completion);
        match Kind::of(h) {
            Some(Kind::Closing) => with_object(h, |ending: &Ending| ending.unwatch(&completion)),
            Some(Kind::Answer) => with_owner(answer::consumer(h)?, unwatch),
            _ => with_owner(h, unwatch),
        }
    });
}

/// Makes a completion queue, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_queue_create(
    out: Option<&mut MaybeUninit<ferry_queue>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(new_object(CompletionQueue::new()?)?);
        Ok(())
    })
}

/// Gives a non-blocking descriptor that is readable while the queue has notices. The queue owns
/// it: poll it, or a duplicate, but do not read or close it. An edge-triggered poller hears of it
/// again only after the queue has been emptied.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_queue_descriptor(
    queue: ferry_queue,
    out: Option<&mut MaybeUninit<c_int>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let descriptor = with_object(queue, |queue: &CompletionQueue| {
            // A Windows socket's number fits too.
            Ok(queue.as_fd().as_raw_fd() as c_int)
        })?;
        required(out, "out")?.write(descriptor);
        Ok(())
    })
}

/// Takes up to `cap` notices, waiting up to `timeout_ms` for the first. If none comes, `*count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_queue_take(
    queue: ferry_queue,
    timeout_ms: i64,
    out: *mut ferry_notice,
    cap: usize,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let (room, count) = (unsafe { room(out, cap, "out") }?, required(count, "count")?);
        let notices = with_object(queue, |queue: &CompletionQueue| {
            queue.take(cap, timeout(timeout_ms))
        })?;
        count.write(notices.len());
        for (place, notice) in room.iter_mut().zip(notices) {
            let (token, level, text) = match notice {
                Notice::Ready(token) => (token, 0, c_string("")),
                Notice::Log(level, text) => (0, logs::number_of(level), c_string(&text)),
            };
            place.write(ferry_notice { token, level, text });
        }
        Ok(())
    })
}
