//! The dispatcher.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use parking_lot::RwLock;

use super::answer::{self, ferry_answer};
use super::consumer::{FERRY_RECEIVE_FOR_HANDLER, ferry_consumer, ferry_receive_options, receive};
use super::guard::{c_text, ferry_error, ferry_status, guard, required};
use super::handles::ferry_handle;
use super::lifetime::ferry_dispose;
use super::message::{ferry_message, ferry_value, with_body};
use super::objects::{Close, Kind, Object, new_object, with_message, with_object};
use super::settle::settle;
use crate::client::Verdict;
use crate::error::{ErrorKind, Result, error};
use crate::mediation::{Operations, Response};
use crate::{BodyType, Consumer, Message};

/// Gives each message to the handler of its operation: its `type`, or if that is not set,
/// `handleBase`, `handleText`, `handleBytes`, `handleMap`, `handleStream` or `handleObject`.
pub type ferry_dispatcher = ferry_handle;

/// Handles one message, on the thread that dispatches it, and says whether it succeeded. `m` and
/// its `body` are lent until it returns. To reply, it puts a message in `*reply`, and gives that up.
pub type ferry_operation = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        body: *const ferry_value,
        m: ferry_message,
        reply: *mut ferry_message,
    ) -> bool,
>;

/// For `ferry_dispatcher_add`: the operation takes a body of any type.
pub const FERRY_ANY_BODY: u32 = 255;

#[derive(Clone, Copy)]
struct Entry {
    number: usize,
    function: ferry_operation,
    /// The caller's pointer, which is only handed back.
    context: usize,
}

#[derive(Default)]
pub(crate) struct Table(RwLock<Operations<Entry>>);

impl Close for Table {}

impl Object for Table {
    const KIND: Kind = Kind::Dispatcher;
}

fn insert(d: ferry_dispatcher, name: &str, body_type: u32, mut entry: Entry) -> Result<usize> {
    let body = BodyType::ALL.get(body_type as usize).copied();
    if body.is_none() && body_type != FERRY_ANY_BODY {
        return Err(error!(InvalidArgument, "{body_type} is no body type"));
    }
    with_object(d, |table: &Table| {
        let mut operations = table.0.write();
        entry.number = operations.count();
        operations.add(name, body, entry).map(|()| entry.number)
    })
}

pub(crate) fn add(d: ferry_dispatcher, name: &str, body_type: u32) -> Result<usize> {
    let entry = Entry {
        number: 0,
        function: None,
        context: 0,
    };
    insert(d, name, body_type, entry)
}

/// The outer error is the dispatcher's, and the inner one the message's.
fn look_up(d: ferry_dispatcher, message: &Message) -> Result<Result<Entry>> {
    with_object(d, |table: &Table| {
        Ok(table.0.read().choose(message).copied())
    })
}

pub(crate) fn choose(d: ferry_dispatcher, message: &Message) -> Result<Result<usize>> {
    Ok(look_up(d, message)?.map(|entry| entry.number))
}

fn start_answer(m: ferry_message, response: Response) -> Result<ferry_answer> {
    with_message(m, |slot| answer::start(slot, m, response))
}

fn respond(m: ferry_message, response: Response) -> Result<()> {
    let a = start_answer(m, response)?;
    let ended = answer::wait(a, None);
    ferry_dispose(a);
    ended
}

fn as_reply(reply: ferry_message) -> Result<Response> {
    with_message(reply, |slot| {
        Ok(Response::Reply(Box::new(slot.message.clone())))
    })
}

/// Calls a message's handler, and gives its reply or 0. The inner error is why it has no handler.
///
/// # Safety
/// The dispatcher's functions can be called with their contexts.
unsafe fn call(d: ferry_dispatcher, m: ferry_message) -> Result<Result<ferry_message>> {
    let message = with_message(m, |slot| Ok(slot.message.clone()))?;
    let mut reply = 0;
    let called = look_up(d, &message)?.and_then(|entry| {
        with_body(&message, |body| {
            let context = std::ptr::with_exposed_provenance_mut(entry.context);
            // SAFETY: the caller vouches for the function, and the pointers outlive the call.
            (entry.function).map(|function| unsafe { function(context, body, m, &mut reply) })
        })
    });
    match called {
        Err(cause) => Ok(Err(cause)),
        Ok(Some(true)) => Ok(Ok(reply)),
        Ok(_) => {
            give_up(reply, m);
            Err(error!(Rejected, "the operation's handler failed"))
        }
    }
}

/// A handler that echoes replies with the very message that it was lent.
fn give_up(reply: ferry_message, m: ferry_message) {
    if reply != m {
        ferry_dispose(reply);
    }
}

/// Makes a dispatcher with no operations, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispatcher_create(
    out: Option<&mut MaybeUninit<ferry_dispatcher>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(new_object(Table::default())?);
        Ok(())
    })
}

/// Adds an operation. Its name must be new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_dispatcher_on(
    d: ferry_dispatcher,
    name: *const c_char,
    handler: ferry_operation,
    context: *mut c_void,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let entry = Entry {
            number: 0,
            function: Some(required(handler, "handler")?),
            context: context.expose_provenance(),
        };
        // SAFETY: the header's rule for pointers.
        insert(d, unsafe { c_text(name, "name") }?, FERRY_ANY_BODY, entry).map(drop)
    })
}

/// Calls the handler of one message, and neither sends nor settles. `*reply` is its reply, which the
/// caller owns, or 0; `reply` may be NULL. It returns `FERRY_UNKNOWN_OPERATION` if there is no such
/// handler, and `FERRY_REJECTED` if that fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_dispatcher_dispatch(
    d: ferry_dispatcher,
    m: ferry_message,
    reply: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let place = reply.map(|place| place.write(0));
        // SAFETY: whoever added the functions vouches for them.
        let reply = unsafe { call(d, m) }??;
        match place {
            Some(place) => *place = reply,
            None => give_up(reply, m),
        }
        Ok(())
    })
}

/// Dispatches a consumer's messages on this thread, and sends the replies. A message is
/// acknowledged if its handler succeeds, retried if that fails, and dead-lettered if it has none.
/// It returns `FERRY_OK` once the consumer is closed, and `FERRY_TIMEOUT` when no message has come
/// for `idle_ms`, unless that is negative. Several threads may run it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_dispatcher_run(
    d: ferry_dispatcher,
    c: ferry_consumer,
    idle_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let options = ferry_receive_options {
        flags: FERRY_RECEIVE_FOR_HANDLER,
        ..Default::default()
    };
    guard(err, || {
        with_object(c, |_: &Consumer| Ok(()))?;
        loop {
            with_object(d, |_: &Table| Ok(()))?;
            let m = match receive(c, Some(&options), idle_ms, |_| {}) {
                Err(end) if matches!(end.kind(), ErrorKind::Disposed | ErrorKind::Empty) => {
                    return Ok(());
                }
                received => received?,
            };
            // SAFETY: whoever added the functions vouches for them.
            let handled = unsafe { call(d, m) }.and_then(|reply| match reply {
                Err(cause) => respond(m, Response::Refusal(cause)),
                Ok(0) => Ok(()),
                Ok(reply) => {
                    let sent = as_reply(reply).and_then(|reply| respond(m, reply));
                    give_up(reply, m);
                    sent
                }
            });
            let verdict = Verdict::Handled(handled.is_ok());
            if let Err(cause) = handled.and(with_message(m, |slot| settle(slot, verdict))) {
                tracing::warn!("a message was not handled: {cause}");
            }
            ferry_dispose(m);
        }
    })
}

/// For wrappers, which call their own handlers: adds an operation that takes one `ferry_body_type`
/// or `FERRY_ANY_BODY`. Operations are numbered from 0, in the order that they were added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_dispatcher_add(
    d: ferry_dispatcher,
    name: *const c_char,
    body_type: u32,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let name = || unsafe { c_text(name, "name") };
    guard(err, || add(d, name()?, body_type).map(drop))
}

/// For wrappers: gives the number of a message's operation, and never waits.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispatcher_choose(
    d: ferry_dispatcher,
    m: ferry_message,
    out: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(with_message(m, |slot| choose(d, &slot.message))??);
        Ok(())
    })
}

/// For wrappers: starts to dead-letter a received message for which `ferry_dispatcher_choose`
/// failed, with that reason. The caller owns `*out`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispatcher_refuse(
    d: ferry_dispatcher,
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_answer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        let Err(cause) = with_message(m, |slot| choose(d, &slot.message))? else {
            return Err(error!(IllegalState, "the message has a handler"));
        };
        out.write(start_answer(m, Response::Refusal(cause))?);
        Ok(())
    })
}

/// For wrappers: addresses a copy of `reply` to a received message and starts to send it, unless
/// that asks for none. The caller owns `*out`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_dispatcher_reply(
    m: ferry_message,
    reply: ferry_message,
    out: Option<&mut MaybeUninit<ferry_answer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(start_answer(m, as_reply(reply)?)?);
        Ok(())
    })
}
