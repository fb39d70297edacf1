//! The entries of a map section, kept encoded: scanned while they are few, indexed once many.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;

use super::datum::put_sized;
use super::run::share;
use super::{Datum, check_size};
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
        let (name, mut reader) = match start {
            [STRING8 | SYMBOL8, len, after @ ..] if after.len() >= usize::from(*len) => {
                let (name, after) = after.split_at(usize::from(*len));
                (Some(name), Reader::new(after))
            }
            _ => unusual_key(start)?,
        };
        let value = reader.skip()?;
        *rest = reader.rest();
        let whole = &start[..start.len() - rest.len()];
        Ok(Self { name, value, whole })
    }
}

#[cold]
fn unusual_key(bytes: &[u8]) -> Result<(Option<&[u8]>, Reader<'_>)> {
    let mut reader = Reader::new(bytes);
    let name = match Reader::new(reader.skip()?).token()? {
        Token::String(name) | Token::Symbol(name) => Some(name),
        _ => None,
    };
    Ok((name, reader))
}

/// The entries in `bytes`, ending after the first that is malformed.
#[inline(always)]
pub(super) fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Result<Entry<'_>>> {
    std::iter::from_fn(
        #[inline(always)]
        move || (!bytes.is_empty()).then(|| Entry::split(&mut bytes).inspect_err(|_| bytes = &[])),
    )
}

#[inline(always)]
fn scan<'a>(mut bytes: &'a [u8], name: &[u8]) -> Result<Option<Entry<'a>>> {
    while !bytes.is_empty() {
        let entry = Entry::split(&mut bytes)?;
        if entry.name.is_some_and(|key| same(key, name)) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

// Names are short and mostly differ, so the last byte usually saves the call to `memcmp`.
#[inline(always)]
fn same(key: &[u8], name: &[u8]) -> bool {
    key.len() == name.len() && key.last() == name.last() && key == name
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
        self.count = 0;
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
        self.count = count;
        if count > SCAN_LIMIT || bytes.len() > Payload::COPY_LIMIT {
            self.fill_large(bytes, source);
        } else {
            self.flat.extend_from_slice(bytes);
        }
    }

    #[cold]
    fn fill_large(&mut self, bytes: &[u8], source: Option<&Bytes>) {
        let shared = share(bytes, source).filter(|_| bytes.len() > Payload::COPY_LIMIT);
        self.large = Large::new(shared.unwrap_or_else(|| Bytes::copy_from_slice(bytes)));
    }

    /// Stores a checked value under a checked name, which is encoded with `key_code`.
    #[inline(always)]
    pub fn set(&mut self, key_code: u8, name: &[u8], value: &Datum<'_>) -> Result<()> {
        if self.large.is_some() || scan(&self.flat, name)?.is_some() {
            return self.replace(key_code, name, Some(value));
        }
        put_sized(&mut self.flat, key_code, name);
        value.put(&mut self.flat);
        self.count += 1;
        self.index_if_large();
        Ok(())
    }

    /// Removes an entry, and says whether there was one.
    pub fn remove(&mut self, name: &[u8]) -> Result<bool> {
        let present = self.entries().get(name)?.is_some();
        if present {
            self.replace(STRING8, name, None)?;
        }
        Ok(present)
    }

    #[inline(never)]
    fn replace(&mut self, key_code: u8, name: &[u8], value: Option<&Datum<'_>>) -> Result<()> {
        let entry = value.map(|value| {
            let mut entry = Vec::new();
            put_sized(&mut entry, key_code, name);
            value.put(&mut entry);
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

    #[inline(always)]
    fn index_if_large(&mut self) {
        if self.count > SCAN_LIMIT || self.flat.len() > Payload::COPY_LIMIT {
            self.large = Large::new(std::mem::take(&mut self.flat).into());
        }
    }

    pub fn footprint(&self) -> usize {
        self.flat.capacity() + self.large.as_ref().map_or(0, |large| large.size)
    }
}
