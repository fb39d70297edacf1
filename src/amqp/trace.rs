//! Frames as log records, at the level `TRACE`. No message's content is shown, nor any secret.

use std::fmt::{self, Display, Formatter};

use tracing::Level;
use tracing::level_filters::LevelFilter;

use super::code::{self, name_of_descriptor};
use super::{Performative, Reader, Value, frames, sasl, terminus};
use crate::logs::MASK;

pub(super) const SENT: &str = "->";
pub(super) const RECEIVED: &str = "<-";

/// The fields of SASL frames that carry a password, a token or a proof.
const SECRET_FIELDS: [&str; 2] = ["initial_response", "data"];
/// Applications put what they like among a connection's or link's properties, tokens included.
const PUBLIC_PROPERTIES: [&str; 3] = ["product", "version", "platform"];

#[inline(always)]
pub(super) fn is_on() -> bool {
    Level::TRACE <= LevelFilter::current()
}

#[cold]
#[inline(never)]
pub(super) fn frame(who: &str, way: &str, channel: u16, frame: &Performative, payload: usize) {
    let mut encoded = Vec::new();
    frame.write(&mut encoded);
    let frame = Encoded(&encoded);
    match payload {
        0 => tracing::trace!("{who} [{channel}] {way} {frame}"),
        _ => tracing::trace!("{who} [{channel}] {way} {frame} and {payload} bytes"),
    }
}

/// A peer may put anything in a SASL frame, so one of no known kind is left out.
pub(super) fn sasl_frame(way: &str, encoded: &[u8]) {
    let is_known = |code| (code::SASL_MECHANISMS..=code::SASL_OUTCOME).contains(&code);
    if is_on() && Reader::new(encoded).descriptor().is_ok_and(is_known) {
        tracing::trace!("login {way} {}", Encoded(encoded));
    }
}

fn field_names(descriptor: u64) -> &'static [&'static str] {
    match descriptor {
        code::OPEN => frames::Open::FIELDS,
        code::BEGIN => frames::Begin::FIELDS,
        code::ATTACH => frames::Attach::FIELDS,
        code::FLOW => frames::Flow::FIELDS,
        code::TRANSFER => frames::Transfer::FIELDS,
        code::DISPOSITION => frames::Disposition::FIELDS,
        code::DETACH => frames::Detach::FIELDS,
        code::END => frames::End::FIELDS,
        code::CLOSE => frames::Close::FIELDS,
        code::ERROR => super::Condition::FIELDS,
        code::SOURCE => terminus::Source::FIELDS,
        code::TARGET => terminus::Target::FIELDS,
        code::COORDINATOR => terminus::Coordinator::FIELDS,
        code::REJECTED => &["error"],
        code::MODIFIED => &[
            "delivery_failed",
            "undeliverable_here",
            "message_annotations",
        ],
        code::DECLARED | code::TRANSACTIONAL_STATE => &["txn_id", "outcome"],
        other => sasl::field_names(other),
    }
}

struct Encoded<'a>(&'a [u8]);

impl Display for Encoded<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match Reader::new(self.0).value() {
            _ if self.0.is_empty() => out.write_str("heartbeat"),
            Ok(value) => show(out, &value),
            Err(_) => out.write_str("malformed"),
        }
    }
}

fn show_all<T>(
    out: &mut Formatter,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    show_one: impl Fn(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    out.write_str(open)?;
    for (position, item) in items.into_iter().enumerate() {
        out.write_str(if position == 0 { "" } else { ", " })?;
        show_one(out, item)?;
    }
    out.write_str(close)
}

fn show(out: &mut Formatter, value: &Value) -> fmt::Result {
    match value {
        Value::Bool(flag) => flag.fmt(out),
        Value::UByte(number) => number.fmt(out),
        Value::UShort(number) => number.fmt(out),
        Value::UInt(number) => number.fmt(out),
        Value::ULong(number) => number.fmt(out),
        Value::Binary(bytes) => write!(out, "0x{}", hex::encode(bytes)),
        Value::String(text) | Value::Symbol(text) => write!(out, "{text:?}"),
        Value::List(values) => show_all(out, ["[", "]"], values, show),
        Value::Array(array) => show_all(out, ["[", "]"], array.elements(), show),
        Value::Map(entries) => show_map(out, entries, |_, _| true),
        Value::Described(described) => match value.as_described() {
            Some((descriptor, Value::List(fields))) => show_composite(out, descriptor, fields),
            Some((code::SASL_MECHANISMS..=code::SASL_OUTCOME, _)) => out.write_str("malformed"),
            _ => show(out, &described.value),
        },
        other => write!(out, "{other:?}"),
    }
}

fn show_map(
    out: &mut Formatter,
    entries: &[(Value, Value)],
    is_public: fn(&str, &Value) -> bool,
) -> fmt::Result {
    show_all(out, ["{", "}"], entries, |out, (key, value)| {
        show(out, key)?;
        out.write_str(": ")?;
        match is_public(key.as_str().unwrap_or_default(), value) {
            true => show(out, value),
            false => out.write_str(MASK),
        }
    })
}

fn show_composite(out: &mut Formatter, descriptor: u64, fields: &[Value]) -> fmt::Result {
    // A descriptor's name is such as `amqp:open:list`.
    match name_of_descriptor(descriptor).and_then(|name| name.split(':').nth(1)) {
        Some(name) => out.write_str(name)?,
        None => write!(out, "{descriptor:#x}")?,
    }
    let named = field_names(descriptor).iter().zip(fields);
    let present = named.filter(|(_, value)| **value != Value::Null);
    show_all(out, ["(", ")"], present, |out, (name, value)| {
        write!(out, "{name}=")?;
        match value {
            _ if SECRET_FIELDS.contains(name) => out.write_str(MASK),
            Value::Bool(receives) if *name == "role" => {
                out.write_str(if *receives { "receiver" } else { "sender" })
            }
            Value::Map(entries) if *name != "filter" => show_map(out, entries, |key, value| {
                PUBLIC_PROPERTIES.contains(&key) || matches!(value, Value::Bool(_))
            }),
            _ => show(out, value),
        }
    })
}
