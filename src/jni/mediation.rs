//! The native methods of dispatchers and mediations.

use jni_sys::{jint, jlong};

use super::cache::{self, Source, lend_content};
use super::env::{Array, Env, Outcome};
use super::messages::parcel;
use crate::Message;
use crate::error::error;
use crate::ffi::answer;
use crate::ffi::dispatcher::{Table, add, choose};
use crate::ffi::guard::timeout;
use crate::ffi::mediation::{conclude, create, mediation};
use crate::ffi::objects::new_object;
use crate::ffi::settle::settle;
use crate::mediation::{Response, Turn};

/// The bytes of a body, as Java holds them.
type Content = (Array, jint, jint);

/// A writable copy of a message of Java's, with its body.
pub(super) fn whole(env: Env, source: Source, content: Content) -> Outcome<Message> {
    cache::with(env, source, |slot, buffer| {
        lend_content(env, content, &mut slot.message, buffer)?;
        Ok(slot.message.clone())
    })
}

pub(super) fn optional_text(env: Env, text: Array) -> Outcome<Option<String>> {
    let bytes = env.bytes(text)?;
    Ok((!text.is_null()).then(|| String::from_utf8_lossy(&bytes).into()))
}

/// Starts to respond to a received message.
fn respond(
    env: Env,
    (consumer, awaits_settlement): (u64, bool),
    (source, content): (Source, Content),
    response: Response,
) -> Outcome<u64> {
    cache::with(env, source, |slot, buffer| {
        lend_content(env, content, &mut slot.message, buffer)?;
        (slot.consumer, slot.awaits_settlement) = (consumer, awaits_settlement);
        Ok(answer::start(slot, 0, response)?)
    })
}

/// A received message as it came.
fn unchanged(key: jlong, image: Array) -> Source {
    let (log, log_len) = (Array::default(), 0);
    Source {
        key,
        image,
        log,
        log_len,
    }
}

natives! {
    c"createDispatcher" c"()J"
    |env| -> u64 { Ok(new_object(Table::default())?) }

    c"addOperation" c"(J[BI)V"
    |env, dispatcher: u64, name: Array, body_type: jint| -> () {
        add(dispatcher, &optional_text(env, name)?.unwrap_or_default(), body_type as u32)?;
        Ok(())
    }

    c"chooseOperation" c"(JJ[B[BI)I"
    |env, dispatcher: u64, key: jlong, image: Array, log: Array, log_len: jint| -> jint {
        cache::with(env, Source { key, image, log, log_len }, |slot, _| {
            Ok(choose(dispatcher, &slot.message)?? as jint)
        })
    }

    c"refuse" c"(JZJ[B[BII[B)J"
    |env, consumer: u64, awaits_settlement: bool, key: jlong, image: Array,
        content: Array, start: jint, len: jint, reason: Array| -> u64 {
        let reason = optional_text(env, reason)?.unwrap_or_default();
        let request = (unchanged(key, image), (content, start, len));
        let refusal = Response::Refusal(error!(UnknownOperation, "{reason}"));
        respond(env, (consumer, awaits_settlement), request, refusal)
    }

    c"reply" c"(JZJ[B[BIIJ[B[BI[BII)J"
    |env, consumer: u64, awaits_settlement: bool, request_key: jlong, request_image: Array,
        request_content: Array, request_start: jint, request_len: jint,
        key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint| -> u64 {
        let reply = whole(env, Source { key, image, log, log_len }, (content, start, len))?;
        let request_content = (request_content, request_start, request_len);
        let request = (unchanged(request_key, request_image), request_content);
        respond(env, (consumer, awaits_settlement), request, Response::Reply(reply.into()))
    }

    c"settleAnswered" c"(JJZJ[B)Z"
    |env, answer: u64, consumer: u64, awaits_settlement: bool, key: jlong, image: Array| -> bool {
        let ending = answer::await_end(answer, None)??;
        cache::with(env, unchanged(key, image), |slot, _| {
            (slot.consumer, slot.awaits_settlement) = (consumer, awaits_settlement);
            settle(slot, ending.verdict())?;
            Ok(slot.awaits_settlement)
        })
    }

    c"createMediation" c"(J[BJ[BJ)J"
    |env, source: u64, from: Array, target: u64, to: Array, options: u64| -> u64 {
        let (from, to) = (optional_text(env, from)?.unwrap_or_default(), optional_text(env, to)?);
        Ok(create((source, &from), (target, to.as_deref()), options)?)
    }

    c"nextToMediate" c"(JJJ)[B"
    |env, handle: u64, timeout_ms: jlong, key: jlong| -> Array {
        match mediation(handle)?.next(timeout(timeout_ms))? {
            Turn::Idle => Ok(Array::default()),
            Turn::Ended => env.array(&[], &[]),
            Turn::Message(next) => cache::with_new(key, |message, buffer| {
                *message = next;
                parcel(env, message, false, buffer)
            }),
        }
    }

    c"conclude" c"(JI[BJ[B[BI[BII)V"
    |env, handle: u64, outcome: jint, text: Array, key: jlong, image: Array, log: Array,
        log_len: jint, content: Array, start: jint, len: jint| -> () {
        let message = whole(env, Source { key, image, log, log_len }, (content, start, len))?;
        let text = optional_text(env, text)?;
        Ok(conclude(&*mediation(handle)?, outcome as u32, text.as_deref(), || Ok(message))?)
    }

    c"stopMediation" c"(J)V"
    |env, handle: u64| -> () {
        mediation(handle)?.stopper().stop();
        Ok(())
    }

    c"mediationState" c"(J)[B"
    |env, handle: u64| -> Array {
        let mediation = mediation(handle)?;
        let totals = mediation.totals();
        let counts = [totals.forwarded, totals.dropped, totals.dead_lettered].map(u64::to_le_bytes);
        env.array(&[mediation.is_transacted().into()], counts.as_flattened())
    }
}
