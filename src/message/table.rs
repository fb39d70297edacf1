//! The entries of a map section, kept encoded: scanned while they are few, indexed once many.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;

use super::datum::put_sized;
use super::quick::{append, split_value};
use super::run::share;
use super::{Datum, Plain, check_size, same_text};
use crate::amqp::code::{STRING8, SYMBOL8};
use crate::amqp::{Payload, Reader, Token};
use crate::error::Result;

/// Past this many entries, a scan costs more than a hash.
const SCAN_LIMIT: usize = 32;

/// One key and value of an encoded map.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    /// The key's text, unless it is neither a string nor a symbol.
    pub name: Option<&'a [u8]>,
    /// The encoded value.
    pub value: &'a [u8],
    /// The encoded key and value.
    pub whole: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Takes one entry off the front of `rest`.
    #[inline(always)]
    pub fn split(rest: &mut &'a [u8]) -> Result<Self> {
        let start = *rest;
        let (name, after_key) = match start {
            [STRING8 | SYMBOL8, len, after @ ..] if after.len() >= usize::from(*len) => {
                let (name, after) = after.split_at(usize::from(*len));
                (Some(name), after)
            }
            _ => unusual_key(start)?,
        };
        let value;
        (value, *rest) = split_value(after_key)?;
        let whole = &start[..start.len() - rest.len()];
        Ok(Self { name, value, whole })
    }
}

#[cold]
fn unusual_key(bytes: &[u8]) -> Result<(Option<&[u8]>, &[u8])> {
    let (key, rest) = split_value(bytes)?;
    Ok(match Reader::new(key).token()? {
        Token::String(name) | Token::Symbol(name) => (Some(name), rest),
        _ => (None, rest),
    })
}

fn put_entry(out: &mut Vec<u8>, key_code: u8, name: &[u8], value: &Datum<'_>) {
    put_sized(out, key_code, name);
    value.put(out);
}

/// The entries in some bytes, ending after the first that is malformed.
pub(super) struct Iter<'a>(&'a [u8]);

impl<'a> Iterator for Iter<'a> {
    type Item = Result<Entry<'a>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let entry = Entry::split(&mut self.0);
        if entry.is_err() {
            self.0 = &[];
        }
        Some(entry)
    }
}

#[inline(always)]
pub(super) fn entries(bytes: &[u8]) -> Iter<'_> {
    Iter(bytes)
}

#[inline(always)]
fn scan<'a>(mut bytes: &'a [u8], name: &[u8]) -> Result<Option<Entry<'a>>> {
    while !bytes.is_empty() {
        let entry = Entry::split(&mut bytes)?;
        if entry.name.is_some_and(|key| same_text(key, name)) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// Bytes that start with the value under `name`, among entries that have short string keys.
#[inline(always)]
fn find_quickly<'a>(mut rest: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    while let [STRING8, len, after @ ..] = rest {
        let (key, value) = after.split_at_checked(usize::from(*len))?;
        if same_text(key, name) {
            return Some(value);
        }
        rest = split_value(value).ok()?.1;
    }
    None
}

/// One bit of 64 that stands for a name.
#[inline(always)]
fn name_bit(name: &[u8]) -> u64 {
    let end = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or(0));
    1 << ((end(name.first()) * 5 + end(name.last()) + name.len() * 9) % 64)
}

/// Entries to look names up in, wherever they are kept.
#[derive(Clone, Copy)]
pub(super) enum Entries<'a> {
    Flat(&'a [u8]),
    Large(&'a Large),
}

impl<'a> Entries<'a> {
    /// The encoded value of the first entry with this name.
    #[inline(always)]
    pub fn get(self, name: &[u8]) -> Result<Option<&'a [u8]>> {
        match self {
            Self::Flat(bytes) => Ok(scan(bytes, name)?.map(|entry| entry.value)),
            Self::Large(large) => large.get(name),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Table {
    /// The entries unless they are large. Its capacity is kept for reuse.
    flat: Vec<u8>,
    count: usize,
    /// The `name_bit` of at least every name, so that a new one seldom needs a scan.
    names: u64,
    large: Option<Arc<Large>>,
}

/// Whole encoded entries by name.
type Index = IndexMap<Box<[u8]>, Box<[u8]>>;

/// At least one form is present, and the other is made from it when first needed.
#[derive(Clone)]
pub(super) struct Large {
    wire: OnceLock<Bytes>,
    index: OnceLock<Result<Index>>,
    size: usize,
}

impl Large {
    fn new(wire: Bytes) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            size: wire.len(),
            wire: wire.into(),
            index: OnceLock::new(),
        }))
    }

    fn wire(&self) -> &[u8] {
        self.wire.get_or_init(|| {
            let index = self.index.get().into_iter().flatten();
            let entries: Vec<&[u8]> = index.flat_map(Index::values).map(|e| &**e).collect();
            entries.concat().into()
        })
    }

    fn index(&self) -> Result<&Index> {
        let index = self.index.get_or_init(|| {
            let mut index = Index::new();
            for entry in entries(self.wire()) {
                let entry = entry?;
                // No text starts with 0xff, so a key of another type collides with no name.
                let name = entry
                    .name
                    .map_or_else(|| [&[0xff], entry.whole].concat(), Vec::from);
                index.entry(name.into()).or_insert(entry.whole.into());
            }
            Ok(index)
        });
        index.as_ref().map_err(Clone::clone)
    }

    #[inline(never)]
    fn get(&self, name: &[u8]) -> Result<Option<&[u8]>> {
        let entry = self.index()?.get(name);
        entry
            .map(|entry| Ok(Entry::split(&mut &**entry)?.value))
            .transpose()
    }

    /// Stores or removes one entry, and gives the new count.
    fn replace(this: &mut Arc<Self>, name: &[u8], entry: Option<Vec<u8>>) -> Result<usize> {
        let old = this.index()?.get(name).map_or(0, |entry| entry.len());
        let size = this.size - old + entry.as_ref().map_or(0, Vec::len);
        check_size(size)?;
        let this = Arc::make_mut(this);
        this.size = size;
        this.wire.take();
        let index = this.index.get_mut().and_then(|index| index.as_mut().ok());
        let index = index.expect("the index was built above");
        match entry {
            Some(entry) => index.insert(name.into(), entry.into()),
            None => index.swap_remove(name),
        };
        Ok(index.len())
    }
}

impl Table {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.flat.clear();
        (self.count, self.names) = (0, 0);
        if self.large.is_some() {
            self.large = None;
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The encoded entries, with no map header.
    #[inline(always)]
    pub fn wire(&self) -> &[u8] {
        self.large.as_ref().map_or(&self.flat, |large| large.wire())
    }

    #[inline(always)]
    pub fn entries(&self) -> Entries<'_> {
        self.large
            .as_deref()
            .map_or(Entries::Flat(&self.flat), Entries::Large)
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(self.entries().get(name.as_bytes())?.is_some())
    }

    /// Fills an empty table, sharing `bytes` if they are large and lie within `source`.
    #[inline(always)]
    pub fn fill(&mut self, bytes: &[u8], count: usize, source: Option<&Bytes>) {
        (self.count, self.names) = (count, if count == 0 { 0 } else { u64::MAX });
        if count > SCAN_LIMIT || bytes.len() > Payload::COPY_LIMIT {
            self.fill_large(bytes, source);
        } else {
            append(&mut self.flat, [bytes]);
        }
    }

    #[cold]
    fn fill_large(&mut self, bytes: &[u8], source: Option<&Bytes>) {
        let shared = share(bytes, source).filter(|_| bytes.len() > Payload::COPY_LIMIT);
        self.large = Large::new(shared.unwrap_or_else(|| Bytes::copy_from_slice(bytes)));
    }

    /// As [`Entries::get`], but it may miss what is there.
    #[inline(always)]
    pub fn find_quickly(&self, name: &[u8]) -> Option<&[u8]> {
        find_quickly(&self.flat, name)
    }

    /// Adds an entry if it is plainly new and the table is small, and says whether it did.
    #[inline(always)]
    pub fn add_quickly(&mut self, name: &[u8], value: Plain<'_>) -> bool {
        let bit = name_bit(name);
        let is_small = self.large.is_none() && self.count < SCAN_LIMIT;
        let added = self.names & bit == 0 && is_small && value.put_entry(name, &mut self.flat);
        if added {
            self.count += 1;
            self.names |= bit;
        }
        added
    }

    /// Stores a checked value under a checked name, which is encoded with `key_code`.
    pub fn set(&mut self, key_code: u8, name: &[u8], value: &Datum<'_>) -> Result<()> {
        self.names |= name_bit(name);
        if self.large.is_some() || scan(&self.flat, name)?.is_some() {
            return self.replace(key_code, name, Some(value));
        }
        put_entry(&mut self.flat, key_code, name, value);
        self.count += 1;
        self.index_if_large();
        Ok(())
    }

    /// Removes an entry, and says whether there was one.
    pub fn remove(&mut self, name: &[u8]) -> Result<bool> {
        let mut was_present = false;
        // Another client may have written a name twice.
        while self.entries().get(name)?.is_some() {
            self.replace(STRING8, name, None)?;
            was_present = true;
        }
        Ok(was_present)
    }

    #[inline(never)]
    fn replace(&mut self, key_code: u8, name: &[u8], value: Option<&Datum<'_>>) -> Result<()> {
        let entry = value.map(|value| {
            let mut entry = Vec::new();
            put_entry(&mut entry, key_code, name, value);
            entry
        });
        if let Some(large) = &mut self.large {
            self.count = Large::replace(large, name, entry)?;
        } else if let Some(old) = self.flat_range(name)? {
            self.count = self.count.saturating_sub(entry.is_none().into());
            self.flat.splice(old, entry.unwrap_or_default());
            self.index_if_large();
        }
        Ok(())
    }

    fn flat_range(&self, name: &[u8]) -> Result<Option<Range<usize>>> {
        Ok(scan(&self.flat, name)?.map(|entry| {
            let start = entry.whole.as_ptr().addr() - self.flat.as_ptr().addr();
            start..start + entry.whole.len()
        }))
    }

    fn index_if_large(&mut self) {
        if self.count > SCAN_LIMIT || self.flat.len() > Payload::COPY_LIMIT {
            self.large = Large::new(std::mem::take(&mut self.flat).into());
        }
    }

    pub fn footprint(&self) -> usize {
        self.flat.capacity() + self.large.as_ref().map_or(0, |large| large.size)
    }
}
