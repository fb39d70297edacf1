//! Counters, and what a tracer needs.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use once_cell::race::OnceBox;

use super::client::copy_text;
use super::counter_constants::ferry_counter;
use super::family::with_owner;
use super::guard::{c_text, ferry_error, ferry_status, guard, required, room};
use super::handles::ferry_handle;
use super::message::ferry_message;
use super::objects::{adopt_message, with_message};
use crate::client::{Operation, Owner};
use crate::error::{Result, error};
use crate::{Counter, Message};

/// What a span covers: one of the `FERRY_SPAN_*` constants.
pub type ferry_span = u32;

/// A producer sends the message.
pub const FERRY_SPAN_SEND: ferry_span = 1;
/// A receive has given the message to its caller.
pub const FERRY_SPAN_RECEIVE: ferry_span = 2;
/// A handler works on the message.
pub const FERRY_SPAN_PROCESS: ferry_span = 3;

/// Copies out the first `cap` counters of a client, producer or consumer, all from one moment.
/// Index them with the `FERRY_COUNTER_*` constants. Those that the handle lacks are 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_counters(
    h: ferry_handle,
    out: *mut u64,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let room = unsafe { room(out, cap, "out") }?;
        let counters = with_owner(h, Owner::counters)?.0;
        for (number, place) in room.iter_mut().enumerate() {
            place.write(counters.get(number).copied().unwrap_or(0));
        }
        Ok(())
    })
}

/// A counter's name, such as `sent_bytes`, which is never freed; NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_counter_name(counter: ferry_counter) -> *const c_char {
    static NAMES: OnceBox<Vec<CString>> = OnceBox::new();
    let name = |counter: &Counter| CString::new(counter.info().name).unwrap_or_default();
    let names = NAMES.get_or_init(|| Box::new(Counter::ALL.iter().map(name).collect()));
    let name = names.get(counter as usize);
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Replaces a message's trace context by a W3C `traceparent` and `tracestate`, where both
/// OpenTelemetry's JMS instrumentation and Qpid JMS find them. NULL leaves either out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_trace_context(
    m: ferry_message,
    traceparent: *const c_char,
    tracestate: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let mut context = Vec::new();
        for (name, value) in [("traceparent", traceparent), ("tracestate", tracestate)] {
            if !value.is_null() {
                // SAFETY: the header's rule for pointers.
                context.push((name, unsafe { c_text(value, name) }?));
            }
        }
        with_message(m, |slot| slot.message.set_trace_context(&context))
    })
}

/// Copies out, with a final NUL, the entry of a message's trace context that has this name, such
/// as `traceparent`; or empty text if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_trace_context(
    m: ferry_message,
    name: *const c_char,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let name = unsafe { c_text(name, "name") }?;
        let context = with_message(m, |slot| slot.message.trace_context())?;
        let entry = context.iter().find(|(key, _)| key == name);
        // SAFETY: the same rule.
        unsafe { copy_text(entry.map_or("", |(_, value)| value), buf, cap) }
    })
}

pub(crate) fn describe_span(
    h: ferry_handle,
    span: ferry_span,
    message: &Message,
) -> Result<Message> {
    let operation = match span {
        FERRY_SPAN_SEND => Operation::Send,
        FERRY_SPAN_RECEIVE => Operation::Receive,
        FERRY_SPAN_PROCESS => Operation::Process,
        _ => {
            return Err(error!(
                InvalidArgument,
                "{span} is no FERRY_SPAN_* constant"
            ));
        }
    };
    let mut description = Message::new();
    description.set_body(with_owner(h, |owner| {
        owner.describe_span(operation, message)
    })?)?;
    Ok(description)
}

/// For a tracer: describes, by OpenTelemetry's messaging conventions, the span in which the
/// producer or consumer `h` deals with `m`. The caller owns the result, whose body is a map of:
///
/// - `name`;
/// - `kind`: `producer`, `consumer` or `client`. Only a `producer` span puts its context in the
///   message. A send is a `client` span if the application has set a context itself;
/// - `attributes`, a map;
/// - `message_attributes`, a map of those that a batch's span puts on its links instead;
/// - `context`, a map of the message's trace context.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_span_describe(
    h: ferry_handle,
    span: ferry_span,
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        let description = with_message(m, |slot| describe_span(h, span, &slot.message))?;
        out.write(adopt_message(description)?);
        Ok(())
    })
}
