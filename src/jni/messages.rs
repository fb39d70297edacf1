//! The native methods that take or give a message.

use jni_sys::{jint, jlong};

use super::cache::{self, Source, lend_content};
use super::env::{Array, Env, Outcome};
use crate::client::{Report, SendOptions, Verdict};
use crate::error::{ErrorKind, Result};
use crate::ffi::consumer::ferry_receive_options;
use crate::ffi::guard::timeout;
use crate::ffi::message::query;
use crate::ffi::objects::{new_object, with_object};
use crate::ffi::settle::settle;
use crate::{
    Consumer, Field, Message, Overrides, Producer, Receipt, Reliability, Request, Selector,
};

/// What nearly every receiver reads: the id and the properties.
const PREVIEW: [u8; 4] = [b'p', b'f', number(Field::JmsMessageId), b'P'];

natives! {
    c"apply" c"(J[B[BI)V"
    |env, key: jlong, image: Array, log: Array, log_len: jint| -> () {
        cache::with(env, Source { key, image, log, log_len }, |_, _| Ok(()))
    }

    c"query" c"(J[B[BI[BII[B)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint, request: Array| -> Array {
        let request = env.bytes(request)?;
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            lend_content(env, (content, start, len), &mut slot.message, buffer)?;
            buffer.clear();
            put_answers(&slot.message, &request, buffer)?;
            env.array(buffer, &[])
        })
    }

    c"image" c"(J[B[BIZ)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint, of_clone: bool| -> Array {
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            let clone = of_clone.then(|| slot.message.clone());
            buffer.clear();
            put_run(buffer, |out| clone.as_ref().unwrap_or(&slot.message).put_image(out));
            env.array(buffer, &[])
        })
    }

    c"encode" c"(J[B[BI[BII)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint| -> Array {
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            lend_content(env, (content, start, len), &mut slot.message, buffer)?;
            env.array(&slot.message.encode()?, &[])
        })
    }

    c"decode" c"(J[B)[B"
    |env, key: jlong, encoded: Array| -> Array {
        cache::with_new(key, |message, buffer| {
            *message = Message::decode(&env.bytes(encoded)?)?;
            parcel(env, message, false, buffer)
        })
    }

    c"matches" c"(JJ[B[BI)Z"
    |env, selector: jlong, key: jlong, image: Array, log: Array, log_len: jint| -> bool {
        cache::with(env, Source { key, image, log, log_len }, |slot, _| {
            let matches = |selector: &Selector| Ok(selector.matches(&slot.message));
            Ok(with_object(selector as u64, matches)?)
        })
    }

    c"post" c"(JJ[B[BI[BIIIIIJJ)[B"
    |env, producer: jlong, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint,
        report: jint, mode: jint, priority: jint, ttl: jlong, delivery_delay: jlong| -> Array {
        let overrides = (mode != 0).then_some(Overrides {
            reliability: [Reliability::Express, Reliability::AssuredPersistent][usize::from(mode == 2)],
            priority: priority as u8,
            ttl,
            delivery_delay,
        });
        let options = SendOptions {
            report: [Report::Flush, Report::Caller, Report::Outcome][report as usize],
            transaction: None,
            overrides: overrides.as_ref(),
        };
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            lend_content(env, (content, start, len), &mut slot.message, buffer)?;
            let post = |producer: &Producer| producer.try_post(&slot.message, options);
            let Some(receipt) = with_object(producer as u64, post)? else {
                return Ok(Array::default());
            };
            put_receipt(&receipt, buffer);
            env.array(buffer, &[])
        })
    }

    c"receive" c"(JIJJ)[B"
    |env, consumer: jlong, flags: jint, timeout_ms: jlong, key: jlong| -> Array {
        let options = ferry_receive_options { flags: flags as u32, ..Default::default() };
        cache::with_new(key, |message, buffer| {
            let loaded = options.apply(consumer as u64, |consumer, options| {
                consumer.load(options, timeout(timeout_ms), message)
            });
            match loaded {
                Ok(Some(awaits_settlement)) => parcel(env, message, awaits_settlement, buffer),
                Ok(None) => Ok(Array::default()),
                Err(empty) if empty.kind() == ErrorKind::Empty => env.array(&[], &[]),
                Err(cause) => Err(cause.into()),
            }
        })
    }

    c"unreceive" c"(JJ[B[BIIZ)V"
    |env, consumer: u64, key: jlong, image: Array, content: Array, start: jint, len: jint,
        was_unsettled: bool| -> () {
        let source = Source { key, image, log: Array::default(), log_len: 0 };
        cache::with(env, source, |slot, buffer| {
            lend_content(env, (content, start, len), &mut slot.message, buffer)?;
            let undo = |consumer: &Consumer| consumer.unreceive(&slot.message, was_unsettled);
            Ok(with_object(consumer, undo)?)
        })
    }

    c"startRequest" c"(JJ[B[BI[BII)J"
    |env, producer: u64, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint| -> u64 {
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            lend_content(env, (content, start, len), &mut slot.message, buffer)?;
            let start = |producer: &Producer| producer.start_request(&slot.message);
            Ok(new_object(with_object(producer, start)?)?)
        })
    }

    c"awaitReply" c"(JJ)[B"
    |env, request: u64, timeout_ms: jlong| -> Array {
        match with_object(request, |request: &Request| request.reply(timeout(timeout_ms)))? {
            Some(mut reply) => parcel(env, &mut reply, false, &mut Vec::new()),
            None => Ok(Array::default()),
        }
    }

    c"buildReply" c"(J[B[BI)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint| -> Array {
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            parcel(env, &mut slot.message.reply()?, false, buffer)
        })
    }

    c"settle" c"(JJ[BZI[B)Z"
    |env, consumer: jlong, key: jlong, image: Array, awaits_settlement: bool,
        verdict: jint, reason: Array| -> bool {
        let reason = env.bytes(reason)?;
        let reason = String::from_utf8_lossy(&reason);
        let source = Source { key, image, log: Array::default(), log_len: 0 };
        cache::with(env, source, |slot, _| {
            (slot.consumer, slot.awaits_settlement) = (consumer as u64, awaits_settlement);
            match verdict {
                0 => settle(slot, Verdict::Ack)?,
                1 => settle(slot, Verdict::Nack)?,
                2 => settle(slot, Verdict::Reject(&reason))?,
                3 | 4 => settle(slot, Verdict::Handled(verdict == 3))?,
                _ => crate::ffi::settle::note_unsettled(slot),
            }
            Ok(slot.awaits_settlement)
        })
    }
}

/// Appends a 32-bit length and what `put` writes.
#[inline(always)]
pub(super) fn put_run(out: &mut Vec<u8>, put: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + 4;
    out.extend_from_slice(&[0; 4]);
    put(out);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_le_bytes());
}

/// Appends the answers to a packed request, or on an error nothing.
#[inline(always)]
pub(super) fn put_answers(message: &Message, request: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut size = 1024;
    loop {
        out.reserve(size);
        size = query(message, request, out.spare_capacity_mut())?;
        if size <= out.capacity() - out.len() {
            // SAFETY: answers that fit have been written.
            unsafe { out.set_len(out.len() + size) };
            return Ok(());
        }
    }
}

/// All of a message that is new to Java, as `MessageData.unpack` reads it.
#[inline(always)]
pub(super) fn parcel(
    env: Env,
    message: &mut Message,
    awaits_settlement: bool,
    out: &mut Vec<u8>,
) -> Outcome<Array> {
    // JMS has its own rules for what may be written to a received message.
    message.make_writable();
    out.clear();
    put_run(out, |out| message.put_image(out));
    // Without a preview, the getters ask for themselves and report what is malformed.
    put_run(out, |out| _ = put_answers(message, &PREVIEW, out));
    let content = message.loose_content();
    let kind = message.checked_body_kind().unwrap_or_default() as u8;
    out.extend_from_slice(&[kind, awaits_settlement.into(), content.is_some().into()]);
    match content.unwrap_or_default() {
        large if large.len() > 1024 => env.array(out, large),
        small => {
            out.extend_from_slice(small);
            env.array(out, &[])
        }
    }
}

/// The sequence, the delivery time, whether it is in a transaction, and packed changes that stamp
/// a message as the send stamped its snapshot.
#[inline(always)]
fn put_receipt(receipt: &Receipt, out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(&receipt.sequence.to_le_bytes());
    out.extend_from_slice(&receipt.delivery_time.max(receipt.timestamp).to_le_bytes());
    out.push(receipt.in_transaction.into());
    if let Some(id) = receipt.generated_id_bytes() {
        out.extend_from_slice(&[b'f', number(Field::Id), b's']);
        put_run(out, |out| out.extend_from_slice(&id));
        for (field, time) in [
            (Field::Timestamp, receipt.timestamp),
            (Field::Expiration, receipt.expiration),
        ] {
            out.extend_from_slice(&[b'f', number(field), b'q']);
            out.extend_from_slice(&time.to_le_bytes());
        }
    }
}

/// A field's number in the packed format.
const fn number(field: Field) -> u8 {
    field as u8 + 1
}
