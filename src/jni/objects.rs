//! The native methods on handles.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use jni_sys::{jint, jlong};

use super::env::{Array, Env, Outcome, attempt, check, until_nul};
use super::messages::put_run;
use crate::ffi::client::*;
use crate::ffi::consumer::{ferry_client_start_unsubscribe, ferry_consumer_open};
use crate::ffi::family::with_client;
use crate::ffi::lifetime::{ferry_close, ferry_dispose_later, ferry_live_handles};
use crate::ffi::message::fields::ferry_system_id_compare;
use crate::ffi::objects::with_object;
use crate::ffi::options::{ferry_options_create, ferry_options_set};
use crate::ffi::producer::*;
use crate::ffi::selector::ferry_selector_create;
use crate::ffi::session::*;
use crate::ffi::temporary::*;
use crate::ffi::waiting::*;
use crate::ffi::{ferry_error, ferry_handle, ferry_status};
use crate::{Client, Producer};

/// The most notices, and the most outcomes, that one call takes.
const NOTICES: usize = 64;
const OUTCOMES: usize = 1024;

natives! {
    c"abiVersion" c"()I"
    |env| -> u32 { Ok(FERRY_ABI_VERSION) }

    c"createOptions" c"()J"
    |env| -> jlong {
        // SAFETY: null text is allowed.
        opened(|out, err| unsafe { ferry_options_create(std::ptr::null(), out, err) })
    }

    c"setOption" c"(J[B[B)V"
    |env, options: u64, name: Array, value: Array| -> () {
        let (name, value) = (env.c_string(name)?, env.c_string(value)?);
        // SAFETY: both are C strings that outlive the call.
        check(|err| unsafe { ferry_options_set(options, name.as_ptr(), value.as_ptr(), err) })
    }

    c"openClient" c"([BJ)J"
    |env, url: Array, options: u64| -> jlong {
        let url = env.c_string(url)?;
        // SAFETY: it is a C string that outlives the call.
        opened(|out, err| unsafe { ferry_client_open(url.as_ptr(), options, out, err) })
    }

    c"openSession" c"(JJ)J"
    |env, client: u64, options: u64| -> jlong {
        opened(|out, err| ferry_session_open(client, options, out, err))
    }

    c"openLink" c"(JZ[BJ)J"
    |env, session: u64, sends: bool, destination: Array, options: u64| -> jlong {
        let open = if sends { ferry_producer_open } else { ferry_consumer_open };
        let destination = env.c_string(destination)?;
        // SAFETY: it is a C string that outlives the call.
        opened(|out, err| unsafe { open(session, destination.as_ptr(), options, out, err) })
    }

    c"openAnonymousProducer" c"(JJ)J"
    |env, session: u64, options: u64| -> jlong {
        opened(|out, err| ferry_producer_open_anonymous(session, options, out, err))
    }

    c"openTemporary" c"(JZ)J"
    |env, client: u64, is_topic: bool| -> jlong {
        let open = if is_topic { ferry_temporary_topic_open } else { ferry_temporary_queue_open };
        opened(|out, err| open(client, out, err))
    }

    c"temporaryDestination" c"(J)[B"
    |env, temporary: u64| -> Array {
        let mut text: [c_char; 8192] = [0; _];
        let (buf, cap) = (text.as_mut_ptr(), text.len());
        // SAFETY: there is room for `cap` bytes at `buf`.
        check(|err| unsafe { ferry_temporary_destination(temporary, buf, cap, err) })?;
        env.array(&until_nul(&text), &[])
    }

    c"startUnsubscribe" c"(J[B)J"
    |env, client: u64, name: Array| -> jlong {
        let name = env.c_string(name)?;
        // SAFETY: it is a C string that outlives the call.
        opened(|out, err| unsafe { ferry_client_start_unsubscribe(client, name.as_ptr(), out, err) })
    }

    c"replyPrefix" c"(J)[B"
    |env, client: u64| -> Array {
        env.array(with_client(client, Client::reply_prefix)?.as_bytes(), &[])
    }

    c"createSelector" c"([B)J"
    |env, text: Array| -> jlong {
        let text = env.bytes(text)?;
        let (start, len) = (text.as_ptr().cast(), text.len());
        // SAFETY: the bytes outlive the call.
        opened(|out, err| unsafe { ferry_selector_create(start, len, out, err) })
    }

    c"close" c"(J)V"
    |env, handle: u64| -> () { check(|err| ferry_close(handle, -1, err)) }

    c"disposeLater" c"(J)V"
    |env, handle: u64| -> () {
        ferry_dispose_later(handle);
        Ok(())
    }

    c"liveHandles" c"()J"
    |env| -> jlong { Ok(ferry_live_handles() as jlong) }

    c"clientId" c"(J)[B"
    |env, client: u64| -> Array {
        let id = with_client(client, Client::client_id)?;
        id.map_or(Ok(Array::default()), |id| env.array(id.as_bytes(), &[]))
    }

    c"destroyBus" c"([B)V"
    |env, url: Array| -> () {
        let url = env.c_string(url)?;
        // SAFETY: it is a C string that outlives the call.
        check(|err| unsafe { ferry_bus_destroy(url.as_ptr(), err) })
    }

    c"compareSystemIds" c"([B[B)I"
    |env, first: Array, second: Array| -> jint {
        let (first, second) = (env.c_string(first)?, env.c_string(second)?);
        let (first, second, mut order) = (first.as_ptr(), second.as_ptr(), MaybeUninit::new(0));
        // SAFETY: both are C strings that outlive the call, and `order` always holds a number.
        unsafe {
            check(|err| ferry_system_id_compare(first, second, Some(&mut order), err))?;
            Ok(order.assume_init())
        }
    }

    c"checkClient" c"(J)V"
    |env, client: u64| -> () { check(|err| ferry_client_check(client, err)) }

    c"setStopped" c"(JZ)V"
    |env, client: u64, stopped: bool| -> () {
        check(|err| ferry_client_set_stopped(client, stopped, err))
    }

    c"endTransaction" c"(JZ)V"
    |env, session: u64, commit: bool| -> () {
        check(|err| ferry_session_end_transaction(session, commit, err))
    }

    c"acknowledge" c"(J)V"
    |env, session: u64| -> () { check(|err| ferry_session_acknowledge(session, err)) }

    c"recover" c"(J)V"
    |env, session: u64| -> () { check(|err| ferry_session_recover(session, err)) }

    c"awaitAnswer" c"(JJ)Z"
    |env, handle: u64, timeout_ms: jlong| -> bool {
        attempt(|err| ferry_wait(handle, timeout_ms, err))
    }

    c"awaitRoom" c"(JJ)Z"
    |env, producer: u64, timeout_ms: jlong| -> bool {
        attempt(|err| ferry_await(producer, FERRY_EVENT_ROOM, 0, timeout_ms, err))
    }

    c"confirm" c"(JJJ)Z"
    |env, producer: u64, sequence: u64, timeout_ms: jlong| -> bool {
        attempt(|err| ferry_producer_confirm(producer, sequence, timeout_ms, err))
    }

    c"abandon" c"(JJ)Z"
    |env, producer: u64, sequence: u64| -> bool { Ok(ferry_producer_abandon(producer, sequence)) }

    c"lastSequence" c"(J)J"
    |env, producer: u64| -> u64 { Ok(with_object(producer, Producer::last_sequence)?) }

    c"flushThrough" c"(JJJ)Z"
    |env, producer: u64, sequence: u64, timeout_ms: jlong| -> bool {
        let mut sequence = sequence;
        attempt(|err| ferry_producer_flush_through(producer, Some(&mut sequence), timeout_ms, err))
    }

    c"takeOutcomes" c"(J)[B"
    |env, producer: u64| -> Array {
        let mut out = Vec::new();
        with_object(producer, |producer: &Producer| {
            for _ in 0..OUTCOMES {
                match producer.next_outcome(Some(Duration::ZERO)) {
                    Ok(Some(outcome)) => put_outcome(&outcome, &mut out),
                    Err(cause) if out.is_empty() => return Err(cause),
                    _ => break,
                }
            }
            Ok(())
        })?;
        env.array(&out, &[])
    }

    c"createQueue" c"()J"
    |env| -> jlong { opened(|out, err| ferry_queue_create(out, err)) }

    c"watch" c"(JIJJ)V"
    |env, handle: u64, event: u32, queue: u64, token: u64| -> () {
        check(|err| ferry_watch(handle, event, 0, queue, token, err))
    }

    c"unwatch" c"(JJJ)V"
    |env, handle: u64, queue: u64, token: u64| -> () {
        ferry_unwatch(handle, queue, token);
        Ok(())
    }

    c"takeNotices" c"(JJ)[B"
    |env, queue: u64, timeout_ms: jlong| -> Array {
        let (mut notices, mut count) = (Vec::with_capacity(NOTICES), MaybeUninit::uninit());
        // SAFETY: there is room for that many, and a call that succeeds counts those it wrote.
        unsafe {
            let room = notices.as_mut_ptr();
            check(|err| ferry_queue_take(queue, timeout_ms, room, NOTICES, Some(&mut count), err))?;
            notices.set_len(count.assume_init());
        }
        let mut out = Vec::new();
        for notice in &notices {
            out.extend_from_slice(&notice.token.to_le_bytes());
            out.push(notice.level as u8);
            put_run(&mut out, |out| out.extend(until_nul(&notice.text)));
        }
        env.array(&out, &[])
    }
}

/// Makes a call of the C ABI that gives a handle.
pub(super) fn opened(
    call: impl FnOnce(
        Option<&mut MaybeUninit<ferry_handle>>,
        Option<&mut MaybeUninit<ferry_error>>,
    ) -> ferry_status,
) -> Outcome<jlong> {
    let mut handle = MaybeUninit::new(0);
    check(|err| call(Some(&mut handle), err))?;
    // SAFETY: it has held a number from the start.
    Ok(unsafe { handle.assume_init() } as jlong)
}

/// The sequence and the status, and after a failure its text.
fn put_outcome(outcome: &crate::SendOutcome, out: &mut Vec<u8>) {
    out.extend_from_slice(&outcome.sequence.to_le_bytes());
    match &outcome.result {
        Ok(()) => out.push(ferry_status::FERRY_OK as u8),
        Err(cause) => {
            out.push(ferry_status::from(cause.kind()) as u8);
            put_run(out, |out| out.extend_from_slice(cause.message().as_bytes()));
        }
    }
}
