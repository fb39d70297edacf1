//! The messages that each thread has used last.
//!
//! A Java message owns no native memory, so the collector sees its true size and nothing needs
//! disposing. It is an image, a log of packed changes made since, and the bytes of its body. A key
//! names one image and a log that only grows, so a call on a cached message applies just the log's
//! new end, and a call on any other rebuilds it.

use std::cell::RefCell;

use bytes::Bytes;
use jni_sys::jint;

use super::env::{Array, Env, Outcome};
use crate::Message;
use crate::amqp::Payload;
use crate::ffi::message::apply_packed;
use crate::ffi::objects::MessageSlot;

/// Enough for a loop that reads some messages and writes others.
const ENTRIES: usize = 4;

/// A larger buffer is not kept from one call to the next.
const KEPT_BYTES: usize = 64 << 10;

/// A message as Java holds it, without its body's bytes.
#[derive(Clone, Copy)]
pub struct Source {
    pub key: i64,
    /// Null for an empty message, or else a 32-bit length and the image.
    pub image: Array,
    pub log: Array,
    pub log_len: jint,
}

#[derive(Default)]
struct Entry {
    /// 0 while it is nobody's.
    key: i64,
    applied: jint,
    last_use: u64,
    slot: MessageSlot,
}

#[derive(Default)]
struct Cache {
    entries: [Entry; ENTRIES],
    uses: u64,
    buffer: Vec<u8>,
}

thread_local!(static CACHE: RefCell<Cache> = RefCell::default());

/// Runs `call` on the entry with this key, or else on the oldest. A failure forgets the entry.
#[inline(always)]
fn with_entry<R>(
    key: i64,
    call: impl FnOnce(&mut Entry, bool, &mut Vec<u8>) -> Outcome<R>,
) -> Outcome<R> {
    CACHE.with_borrow_mut(|cache| {
        let entries = cache.entries.iter_mut();
        let entry = entries.min_by_key(|entry| (entry.key != key, entry.last_use));
        let entry = entry.expect("there are entries");
        let is_cached = std::mem::take(&mut entry.key) == key;
        if !is_cached {
            entry.applied = 0;
        }
        cache.uses += 1;
        entry.last_use = cache.uses;
        let outcome = call(entry, is_cached, &mut cache.buffer);
        entry.slot.message.set_loose_content(&[], None);
        if outcome.is_ok() {
            entry.key = key;
        }
        if cache.buffer.capacity() > KEPT_BYTES {
            cache.buffer = Vec::new();
        }
        outcome
    })
}

/// Runs `fill` on a message to overwrite, which is then the one with this new key.
#[inline(always)]
pub fn with_new<R>(
    key: i64,
    fill: impl FnOnce(&mut Message, &mut Vec<u8>) -> Outcome<R>,
) -> Outcome<R> {
    with_entry(key, |entry, _, buffer| {
        fill(&mut entry.slot.message, buffer)
    })
}

/// Runs `call`, which must not change the message, with a buffer for its own use.
#[inline(always)]
pub fn with<R>(
    env: Env,
    source: Source,
    call: impl FnOnce(&mut MessageSlot, &mut Vec<u8>) -> Outcome<R>,
) -> Outcome<R> {
    with_entry(source.key, |entry, is_cached, buffer| {
        let message = &mut entry.slot.message;
        if !is_cached && source.image.is_null() {
            message.reset();
        } else if !is_cached {
            env.read(source.image, 0, 4, buffer)?;
            let len = jint::from_le_bytes([buffer[0], buffer[1], buffer[2], buffer[3]]);
            env.read(source.image, 4, len, buffer)?;
            *message = Message::from_image(buffer)?;
        }
        if source.log_len > entry.applied {
            let len = source.log_len - entry.applied;
            env.read(source.log, entry.applied, len, buffer)?;
            apply_packed(message, buffer, &[])?;
            entry.applied = source.log_len;
        }
        Ok(call(&mut entry.slot, buffer))
    })?
}

/// Gives a message the bytes of its body, until the end of the call.
#[inline(always)]
pub fn lend_content(
    env: Env,
    (content, start, len): (Array, jint, jint),
    message: &mut Message,
    buffer: &mut Vec<u8>,
) -> Outcome<()> {
    if len as usize <= Payload::COPY_LIMIT {
        env.read(content, start, len, buffer)?;
        message.set_loose_content(buffer, None);
    } else {
        let mut large = Vec::new();
        env.read(content, start, len, &mut large)?;
        let large = Bytes::from(large);
        message.set_loose_content(&large, Some(&large));
    }
    Ok(())
}
