//! The form of a page's log. Numbers are big-endian.
//!
//! ```text
//! log     = lane:u64 name_length:u16 queue_name record*
//! record  = stored:u128 persistent:u128 out:u128 added:u128 count:u8 failure* message*
//! failure = slot:u8 failed_deliveries:u32
//! message = grouped:u8 expires:u64 head_length:u32 tail_length:u32 head tail
//! ```
//!
//! A record has one message for each bit of `added`. The rest of it replaces what earlier records
//! said.

use bytes::{Buf, BufMut, Bytes, TryGetError};

use super::page::{Entry, Lane, Mask, Page, SLOTS, slots};
use crate::error::{Result, error};

const RECORD_BYTES: usize = 128;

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
    let heads: usize = entries().map(|entry| 17 + entry.head.len()).sum();
    let mut out = bytes::BytesMut::with_capacity(RECORD_BYTES + heads);
    let mut parts = Vec::new();
    if first {
        out.put_u64(page.lane.0);
        out.put_u16(page.queue_name.len() as u16);
        out.put_slice(page.queue_name.as_bytes());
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
    for entry in entries() {
        out.put_u8(entry.grouped.into());
        out.put_u64(entry.expires);
        out.put_u32(entry.head.len() as u32);
        out.put_u32(entry.tail.as_ref().map_or(0, |tail| tail.len() as u32));
        out.put_slice(&entry.head);
        if let Some(tail) = &entry.tail {
            parts.extend([out.split().freeze(), Bytes::clone(tail)]);
        }
    }
    parts.push(out.freeze());
    parts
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
    let name_len = rest.try_get_u16()?.into();
    page.queue_name = String::from_utf8_lossy(take(rest, name_len)?).into();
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
            let (grouped, expires) = (rest.try_get_u8()? != 0, rest.try_get_u64()?);
            let (head_len, tail_len) = (rest.try_get_u32()?, rest.try_get_u32()?);
            let head = take(rest, head_len as usize)?.into();
            let tail = match take(rest, tail_len as usize)? {
                [] => None,
                // Sharing keeps the whole log in memory, which only most of a log is worth.
                tail if tail.len() > log.len() / 2 => Some(log.slice_ref(tail)),
                tail => Some(Bytes::copy_from_slice(tail)),
            };
            page.entries[slot] = Some(Entry {
                head,
                tail: tail.map(Box::new),
                expires,
                persistent: false,
                grouped,
            });
        }
    }
    Ok(())
}
