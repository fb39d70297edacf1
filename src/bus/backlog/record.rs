//! The form of a page's log. Numbers are big-endian.
//!
//! ```text
//! log     = lane:u64 name_length:u16 queue_name record*
//! record  = stored:u128 persistent:u128 out:u128 added:u128 count:u8 failure* message*
//! failure = slot:u8 failed_deliveries:u32
//! message = flags:u8 expires:u64 label? (own | share)
//! label   = is_topic:u8 number:u64 time:u64 due:u64 name_length:u16 destination_name
//! own     = head_length:u32 tail_length:u32 head tail
//! share   = position:u64 weight:u32
//! ```
//!
//! A record has one message for each bit of `added`. The rest of it replaces what earlier records
//! said. The vault's pages have an empty queue name.

use bytes::{Buf, BufMut, Bytes, BytesMut, TryGetError};

use super::entry::{Content, Entry, Label, Share};
use super::page::{Lane, Mask, Page, Position, SLOTS, slots};
use crate::error::{Result, error};

const RECORD_BYTES: usize = 128;
const MESSAGE_BYTES: usize = 21;

const GROUPED: u8 = 1;
const DIRECT: u8 = 2;
const UNSIFTED: u8 = 4;
const LABELLED: u8 = 8;
const SHARED: u8 = 16;

/// What a log comes to.
#[derive(Debug)]
pub struct Replayed {
    pub queue_name: String,
    pub(super) lane: Lane,
    pub(super) stored: Mask,
    pub(super) persistent: Mask,
    pub(super) out: Mask,
    pub(super) failures: Vec<(u8, u32)>,
    /// A message for each bit of `stored`.
    pub(super) entries: Vec<Option<Entry>>,
    pub(super) len: u64,
}

/// One record, in parts, so that large bodies are not copied. The `first` starts a log.
pub(super) fn encode(page: &Page, first: bool, stored: Mask, added: Mask) -> Vec<Bytes> {
    let entries = || slots(added).filter_map(|slot| page.entries[slot].as_ref());
    let heads: usize = entries()
        .map(|entry| MESSAGE_BYTES + entry.payload().head.len())
        .sum();
    let mut out = BytesMut::with_capacity(RECORD_BYTES + heads);
    let mut parts = Vec::new();
    if first {
        out.put_u64(page.lane.0);
        put_name(&mut out, &page.queue_name);
    }
    out.put_u128(stored);
    out.put_u128(page.persistent);
    out.put_u128(page.out);
    out.put_u128(added);
    out.put_u8(page.failures.len() as u8);
    for &(slot, count) in &page.failures {
        out.put_u8(slot);
        out.put_u32(count);
    }
    entries().for_each(|entry| put_entry(&mut out, &mut parts, entry));
    parts.push(out.freeze());
    parts
}

fn put_name(out: &mut BytesMut, name: &str) {
    out.put_u16(name.len() as u16);
    out.put_slice(name.as_bytes());
}

#[inline]
fn put_entry(out: &mut BytesMut, parts: &mut Vec<Bytes>, entry: &Entry) {
    let flag = |set: bool, flag: u8| if set { flag } else { 0 };
    out.put_u8(
        flag(entry.grouped, GROUPED)
            | flag(entry.direct, DIRECT)
            | flag(entry.unsifted, UNSIFTED)
            | flag(entry.label.is_some(), LABELLED)
            | flag(entry.share().is_some(), SHARED),
    );
    out.put_u64(entry.expires);
    if let Some(label) = &entry.label {
        out.put_u8(label.is_topic.into());
        out.put_u64(label.number);
        out.put_u64(label.time);
        out.put_u64(label.due);
        put_name(out, &label.destination);
    }
    match &entry.content {
        Content::Shared(share) => {
            out.put_u64(share.position.0);
            out.put_u32(share.weight);
        }
        Content::Own { head, tail } => {
            out.put_u32(head.len() as u32);
            out.put_u32(tail.as_ref().map_or(0, |tail| tail.len() as u32));
            out.put_slice(head);
            if let Some(tail) = tail {
                parts.extend([out.split().freeze(), Bytes::clone(tail)]);
            }
        }
    }
}

/// Reads a page's log. An empty one is a page with no messages.
pub fn replay(log: Bytes) -> Result<Replayed> {
    let mut page = Replayed {
        queue_name: String::new(),
        lane: Lane(0),
        stored: 0,
        persistent: 0,
        out: 0,
        failures: Vec::new(),
        entries: Vec::new(),
        len: log.len() as u64,
    };
    if !log.is_empty() {
        read_records(&log, &mut page).map_err(|_| error!(Storage, "a page's log is cut short"))?;
    }
    page.entries
        .resize_with(SLOTS - page.stored.leading_zeros() as usize, || None);
    for (slot, entry) in page.entries.iter_mut().enumerate() {
        match entry {
            _ if page.stored & (1 << slot) == 0 => *entry = None,
            Some(entry) => entry.persistent = page.persistent & (1 << slot) != 0,
            None => return Err(error!(Storage, "a page's log lacks a message")),
        }
    }
    Ok(page)
}

fn take<'a>(rest: &mut &'a [u8], requested: usize) -> Result<&'a [u8], TryGetError> {
    let available = rest.len();
    rest.split_off(..requested).ok_or(TryGetError {
        requested,
        available,
    })
}

fn read_records(log: &Bytes, page: &mut Replayed) -> Result<(), TryGetError> {
    let rest = &mut &log[..];
    page.lane = Lane(rest.try_get_u64()?);
    page.queue_name = take_name(rest)?;
    while !rest.is_empty() {
        page.stored = rest.try_get_u128()?;
        page.persistent = rest.try_get_u128()?;
        page.out = rest.try_get_u128()?;
        let added = rest.try_get_u128()?;
        page.failures = (0..rest.try_get_u8()?)
            .map(|_| Ok((rest.try_get_u8()?, rest.try_get_u32()?)))
            .collect::<Result<_, TryGetError>>()?;
        let len = page
            .entries
            .len()
            .max(SLOTS - added.leading_zeros() as usize);
        page.entries.resize_with(len, || None);
        for slot in slots(added) {
            page.entries[slot] = Some(take_entry(log, rest)?);
        }
    }
    Ok(())
}

fn take_name(rest: &mut &[u8]) -> Result<String, TryGetError> {
    let len = rest.try_get_u16()?.into();
    Ok(String::from_utf8_lossy(take(rest, len)?).into())
}

fn take_label(rest: &mut &[u8]) -> Result<Box<Label>, TryGetError> {
    Ok(Box::new(Label {
        is_topic: rest.try_get_u8()? != 0,
        number: rest.try_get_u64()?,
        time: rest.try_get_u64()?,
        due: rest.try_get_u64()?,
        destination: take_name(rest)?.into(),
    }))
}

fn take_entry(log: &Bytes, rest: &mut &[u8]) -> Result<Entry, TryGetError> {
    let (flags, expires) = (rest.try_get_u8()?, rest.try_get_u64()?);
    let has = |flag: u8| flags & flag != 0;
    let label = has(LABELLED).then(|| take_label(rest)).transpose()?;
    let content = if has(SHARED) {
        Content::Shared(Share {
            position: Position(rest.try_get_u64()?),
            weight: rest.try_get_u32()?,
        })
    } else {
        let (head_len, tail_len) = (rest.try_get_u32()?, rest.try_get_u32()?);
        let head = take(rest, head_len as usize)?.into();
        let tail = match take(rest, tail_len as usize)? {
            [] => None,
            // Sharing keeps the whole log in memory, which only most of a log is worth.
            tail if tail.len() > log.len() / 2 => Some(log.slice_ref(tail)),
            tail => Some(Bytes::copy_from_slice(tail)),
        };
        let tail = tail.map(Box::new);
        Content::Own { head, tail }
    };
    Ok(Entry {
        content,
        label,
        expires,
        persistent: false,
        grouped: has(GROUPED),
        direct: has(DIRECT),
        unsifted: has(UNSIFTED),
    })
}
