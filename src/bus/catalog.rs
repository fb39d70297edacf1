//! What a store keeps beside messages: a small map from names to values.
//!
//! Its log is a run of AMQP values, a name and then what it is set to. Null removes it.

use std::collections::{BTreeMap, BTreeSet};

use super::batch::Batch;
use crate::amqp::{Reader, Value, Writer};
use crate::error::{Error, Result, error};

/// Sorts after every page.
pub const LOG: u64 = u64::MAX - 1;
/// How far the log may outgrow twice what it stands for.
const SPARE_BYTES: usize = 64 << 10;

#[derive(Debug, Default)]
pub struct Catalog {
    /// Each name's latest record, and the length of them all.
    records: BTreeMap<String, Vec<u8>>,
    bytes: usize,
    changed: BTreeSet<String>,
    writing: BTreeSet<String>,
    logged: usize,
    /// What `logged` will be if the batch is stored.
    logging: usize,
}

fn record(name: &str, value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_string(name);
    out.put_value(value);
    out
}

impl Catalog {
    pub fn set(&mut self, name: &str, value: &Value) {
        let before = if *value == Value::Null {
            self.records.remove(name)
        } else {
            let record = record(name, value);
            self.bytes += record.len();
            self.records.insert(name.into(), record)
        };
        self.bytes -= before.as_ref().map_or(0, Vec::len);
        if before.as_ref() != self.records.get(name) {
            self.changed.insert(name.into());
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn write_changes(&mut self, batch: &mut Batch) {
        self.writing = std::mem::take(&mut self.changed);
        self.logging = self.logged;
        if self.writing.is_empty() {
            return;
        }
        let mut out = Vec::new();
        if self.logged > 2 * self.bytes + SPARE_BYTES {
            batch.clears.push(LOG);
            self.logging = 0;
            out.extend(self.records.values().flatten());
        } else {
            for name in &self.writing {
                match self.records.get(name) {
                    Some(record) => out.extend(record),
                    None => out.extend(record(name, &Value::Null)),
                }
            }
        }
        self.logging += out.len();
        batch.append(LOG, vec![out.into()]);
    }

    /// Takes note of whether the last batch was stored. If not, its changes go into the next.
    pub fn written(&mut self, stored: bool) {
        let mut written = std::mem::take(&mut self.writing);
        if stored {
            self.logged = self.logging;
        } else {
            self.changed.append(&mut written);
        }
    }

    /// Reads its log, and gives all that it holds.
    pub fn recover(&mut self, log: &[u8]) -> Result<BTreeMap<String, Value>> {
        let (mut reader, mut values) = (Reader::new(log), BTreeMap::new());
        while !reader.is_empty() {
            let (Ok(Value::String(name)), Ok(value)) = (reader.value(), reader.value()) else {
                return Err(damaged());
            };
            values.insert(name, value);
        }
        values.retain(|_, value| *value != Value::Null);
        values.iter().for_each(|(name, it)| self.set(name, it));
        self.changed.clear();
        self.logged = log.len();
        Ok(values)
    }
}

fn damaged() -> Error {
    error!(Storage, "the store's catalog is damaged")
}

/// Reads a value that is a number.
pub fn number(value: &Value) -> Result<u64> {
    match value {
        Value::ULong(number) => Ok(*number),
        _ => Err(damaged()),
    }
}

/// Reads a value that is a list of numbers.
pub fn numbers<const N: usize>(value: &Value) -> Result<[u64; N]> {
    let Value::List(values) = value else {
        return Err(damaged());
    };
    let numbers = values.iter().map(number).collect::<Result<Vec<_>>>()?;
    numbers.try_into().map_err(|_| damaged())
}
