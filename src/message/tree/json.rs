//! JSON, with the order of names and the digits of numbers kept.

use std::collections::HashSet;

use json_event_parser::{JsonEvent, SliceJsonParser};

use super::exact::beside_bound;
use super::too_deep;
use super::values::into_text;
use crate::amqp::{MAX_DEPTH, Value};
use crate::error::{Result, error};
use crate::message::dump::quoted;

pub(super) fn parse(json: &[u8]) -> Result<Value> {
    read(json).map_err(|cause| error!(Unparsable, "not valid JSON: {cause}"))
}

fn read(json: &[u8]) -> Result<Value, String> {
    let (mut open, mut whole) = (Vec::new(), None);
    for event in SliceJsonParser::new(json) {
        let value = match event.map_err(|cause| cause.to_string())? {
            JsonEvent::StartArray | JsonEvent::StartObject if open.len() == MAX_DEPTH => {
                return Err(too_deep());
            }
            JsonEvent::StartArray => {
                open.push(Value::List(Vec::new()));
                continue;
            }
            JsonEvent::StartObject => {
                open.push(Value::Map(Vec::new()));
                continue;
            }
            JsonEvent::ObjectKey(name) => {
                if let Some(Value::Map(entries)) = open.last_mut() {
                    entries.push((name.into_owned().into(), Value::Null));
                }
                continue;
            }
            JsonEvent::EndArray | JsonEvent::EndObject => open.pop().unwrap_or_default(),
            JsonEvent::String(text) => text.into_owned().into(),
            JsonEvent::Number(digits) => Value::number(&digits),
            JsonEvent::Boolean(flag) => flag.into(),
            JsonEvent::Null => Value::Null,
        };
        if let Value::Map(entries) = &value {
            check_names(entries)?;
        }
        match open.last_mut() {
            Some(Value::List(items)) => items.push(value),
            Some(Value::Map(entries)) => entries.last_mut().expect("a name came first").1 = value,
            _ => whole = Some(value),
        }
    }
    whole.ok_or_else(|| "it is empty".into())
}

/// Readers differ on which of two entries counts, so a schema could pass one and a program use the other.
fn check_names(entries: &[(Value, Value)]) -> Result<(), String> {
    let mut names = entries.iter().filter_map(|(name, _)| name.as_str());
    let repeated = if entries.len() <= 16 {
        let earlier = names.clone();
        let mut numbered = names.enumerate();
        (numbered.find(|(at, name)| earlier.clone().take(*at).any(|other| other == *name)))
            .map(|(_, name)| name)
    } else {
        let mut seen = HashSet::with_capacity(entries.len());
        names.find(|name| !seen.insert(*name))
    };
    repeated.map_or(Ok(()), |name| {
        Err(format!("an object has the name {} twice", quoted(name)))
    })
}

/// The value in JSON's types: what JSON lacks becomes text, and a timestamp its milliseconds.
pub(super) fn adapt(value: Value) -> Result<Value> {
    let list = |items: Vec<Value>| items.into_iter().map(adapt).collect::<Result<Vec<_>>>();
    Ok(match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Long(_) | Value::ULong(_) => value,
        Value::Byte(number) => i32::from(number).into(),
        Value::Short(number) => i32::from(number).into(),
        Value::UByte(number) => i32::from(number).into(),
        Value::UShort(number) => i32::from(number).into(),
        Value::UInt(number) => i64::from(number).into(),
        Value::Timestamp(milliseconds) => milliseconds.into(),
        Value::Double(real) if real.is_finite() => value,
        // Widening would write 0.1 as 0.10000000149011612.
        Value::Float(real) => adapt(real.to_string().parse().unwrap_or(f64::NAN).into())?,
        Value::Double(real) => return Err(error!(FormatMismatch, "JSON cannot hold {real}")),
        Value::List(items) => list(items)?.into(),
        Value::Array(array) => list(array.elements().to_vec())?.into(),
        Value::Map(entries) => {
            let entries = (entries.into_iter())
                .map(|(name, value)| Ok((into_text(name)?.into(), adapt(value)?)))
                .collect::<Result<Vec<_>>>()?;
            check_names(&entries).map_err(|cause| error!(FormatMismatch, "{cause}"))?;
            Value::Map(entries)
        }
        _ if value.as_digits().is_some() => value,
        _ => into_text(value)?.into(),
    })
}

/// Writes a value that [`parse`] or [`adapt`] gave.
pub(super) fn write(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    put(value, &mut out);
    out
}

fn put(value: &Value, out: &mut Vec<u8>) {
    const IN_MEMORY: &str = "writing to memory cannot fail";
    match value {
        Value::List(items) => put_all(*b"[]", items, out, put),
        Value::Map(entries) => put_all(*b"{}", entries, out, |(name, value), out| {
            put(name, out);
            out.push(b':');
            put(value, out);
        }),
        Value::String(text) => serde_json::to_writer(out, text).expect(IN_MEMORY),
        _ => match value.as_digits() {
            Some(digits) => out.extend_from_slice(digits.as_bytes()),
            None => serde_json::to_writer(out, &to_serde(value, &[])).expect(IN_MEMORY),
        },
    }
}

fn put_all<T>(brackets: [u8; 2], items: &[T], out: &mut Vec<u8>, put: fn(&T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        put(item, out);
    }
    out.push(brackets[1]);
}

/// A value that [`parse`] or [`adapt`] gave, as the schema library takes it to compare with `bounds`.
pub(super) fn to_serde(value: &Value, bounds: &[i128]) -> serde_json::Value {
    let to_serde = |inner| to_serde(inner, bounds);
    match value {
        _ if let Some(number) = beside_bound(value, bounds) => number,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Long(number) => (*number).into(),
        Value::ULong(number) => (*number).into(),
        Value::Double(real) => (*real).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_serde).collect(),
        Value::Map(entries) => (entries.iter())
            .map(|(name, value)| (name.as_str().unwrap_or_default(), to_serde(value)))
            .collect(),
        _ => (value.as_digits())
            .and_then(|digits| digits.parse::<f64>().ok())
            .map(|real| real.clamp(f64::MIN, f64::MAX))
            .into(),
    }
}
