//! From a line of JSON to a message.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;

use ferrymq::message::Kind;
use ferrymq::{BodyType, Field, Message, Value};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::error::Category;

use super::number;
use super::read_value::Read;
use super::tags::{from_base64, repeated, twice};

type Fault = Box<dyn Error>;

/// An object's entries in order. No key is taken for a tag.
#[derive(Default)]
struct Entries(Vec<(String, Value)>);

/// What a line says, before any of it is checked against a message.
#[derive(Default)]
struct Line {
    properties: Option<Entries>,
    annotations: Option<Entries>,
    others: Entries,
}

/// What is read from an object, an entry at a time.
trait Gather: Default {
    fn add<'de, A: MapAccess<'de>>(&mut self, key: String, input: &mut A) -> Result<(), A::Error>;
}

struct Gatherer<T>(PhantomData<T>);

impl<'de, T: Gather> Visitor<'de> for Gatherer<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<T, A::Error> {
        let mut gathered = T::default();
        while let Some(key) = input.next_key()? {
            gathered.add(key, &mut input)?;
        }
        Ok(gathered)
    }
}

impl Gather for Entries {
    fn add<'de, A: MapAccess<'de>>(&mut self, key: String, input: &mut A) -> Result<(), A::Error> {
        input.next_value().map(|Read(it)| self.0.push((key, it)))
    }
}

impl Gather for Line {
    fn add<'de, A: MapAccess<'de>>(&mut self, key: String, input: &mut A) -> Result<(), A::Error> {
        let part = match key.as_str() {
            "properties" => &mut self.properties,
            "annotations" => &mut self.annotations,
            _ => return self.others.add(key, input),
        };
        match part {
            Some(_) => Err(serde::de::Error::custom(twice(&key))),
            None => input.next_value().map(|entries| *part = entries),
        }
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Gatherer(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Gatherer(PhantomData))
    }
}

impl Entries {
    fn take(&mut self, name: &str) -> Result<Option<Value>, Fault> {
        let mut found = self.0.extract_if(.., |(key, _)| key == name);
        match (found.next(), found.next()) {
            (first, None) => Ok(first.map(|(_, value)| value)),
            _ => Err(twice(name).into()),
        }
    }

    fn distinct(self) -> Result<Vec<(String, Value)>, Fault> {
        match repeated(self.0.iter().map(|(name, _)| name.as_str())) {
            Some(name) => Err(twice(name).into()),
            None => Ok(self.0),
        }
    }

    fn take_bytes(&mut self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        let value = self.take(name)?.filter(|value| *value != Value::Null);
        value.map(|value| bytes(name, value)).transpose()
    }
}

fn bytes(name: &str, value: Value) -> Result<Vec<u8>, Fault> {
    match value {
        Value::Binary(bytes) => Ok(bytes),
        Value::String(text) => from_base64(&text).map_err(|it| format!("{name}: {it}").into()),
        _ => Err(format!("{name}: must be a string of base64").into()),
    }
}

/// The parser counts lines within what it was given, which is only one.
fn describe(cause: serde_json::Error, line: &str) -> String {
    let whole = cause.to_string();
    let (fault, _) = whole.rsplit_once(" at line ").unwrap_or((&whole, ""));
    let fault = &fault[..fault.floor_char_boundary(200)];
    match cause.classify() {
        Category::Eof => "the JSON is cut short; each line must hold one whole object".into(),
        Category::Data if line.trim_ascii_start().starts_with('[') => {
            "expected an object on each line, and not an array; jq -c '.[]' converts one".into()
        }
        Category::Syntax if line.contains('\r') => "lines must end in LF or CRLF, not CR".into(),
        Category::Syntax => format!("not JSON: {fault} at column {}", cause.column()),
        _ => format!("{fault} at column {}", cause.column()),
    }
}

pub fn read_value(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().map(|Read(value)| value)
}

/// Read-only fields are passed over, but for a dead letter's.
pub fn read(text: &str) -> Result<Message, String> {
    let line = serde_json::from_str(text).map_err(|cause| describe(cause, text))?;
    number::check_all(text)?;
    assemble(line).map_err(|cause| cause.to_string())
}

fn assemble(mut line: Line) -> Result<Message, Fault> {
    let rest = &mut line.others;
    let mut message = match (rest.take_bytes("encoded")?, rest.take("malformed")?) {
        (Some(encoded), Some(_)) => Message::decode_or_keep(&encoded)?,
        (Some(encoded), None) => Message::decode(&encoded).map_err(|it| it.context("encoded"))?,
        (None, Some(_)) => return Err("malformed needs encoded".into()),
        (None, None) => Message::new(),
    };
    set_body(&mut message, rest.take("body_type")?, rest.take("body")?)?;
    if let Some(attachment) = rest.take_bytes("attachment")? {
        message.set_attachment(&attachment)?;
    }
    if let Some(properties) = line.properties {
        message.set_properties(properties.distinct()?)?;
    }
    for (key, value) in line.annotations.unwrap_or_default().distinct()? {
        message.set_annotation(&key, value)?;
    }
    set_fields(&mut message, line.others)?;
    Ok(message)
}

fn set_body(message: &mut Message, kind: Option<Value>, body: Option<Value>) -> Result<(), Fault> {
    let kind = kind.filter(|kind| *kind != Value::Null);
    let kind = kind.map(|kind| kind.as_str().unwrap_or_default().parse::<BodyType>());
    let kind = kind.transpose().map_err(|it| it.context("body_type"))?;
    if kind.is_none() && body.is_none() {
        return Ok(());
    }
    let body = body.unwrap_or_default();
    // What was decoded may have a form that setting it again would change.
    let is_kept = |message: &Message, body: &Value| {
        kind.is_some() && message.body_type().ok() == kind && message.body().as_ref() == Ok(body)
    };
    let body = match (kind, body) {
        (_, body) if is_kept(message, &body) => return Ok(()),
        (Some(kind), Value::Null) => return Ok(message.set_empty_body(kind)?),
        (Some(BodyType::Bytes), body) => bytes("body", body)?.into(),
        (Some(BodyType::Object), body @ Value::String(_)) => {
            Value::java_object(bytes("body", body)?)
        }
        (_, body) => body,
    };
    if !is_kept(message, &body) {
        message.set_body(body)?;
    }
    match (kind, message.body_type()?) {
        (Some(said), found) if said != found => {
            Err(format!("body_type is {said}, but the body is {found}").into())
        }
        _ => Ok(()),
    }
}

/// Spreadsheets and data frames write whole numbers with a fraction.
fn whole(field: Field, value: Value) -> Value {
    match (field.info().kind, value) {
        (Kind::Int | Kind::Time | Kind::Duration, Value::Double(number)) => {
            (number.to_string().parse()).map_or(Value::Double(number), Value::Long)
        }
        (_, value) => value,
    }
}

fn set_fields(message: &mut Message, entries: Entries) -> Result<(), Fault> {
    let advice = "application data goes in \"body\" or \"properties\"";
    let mut fields = Vec::with_capacity(entries.0.len());
    for (name, value) in entries.0 {
        let field: Field = name.parse().map_err(|it| format!("{it}; {advice}"))?;
        if fields.iter().any(|(other, _)| *other == field) {
            return Err(twice(&name).into());
        }
        fields.push((field, value));
    }
    // Some fields change others, so the order of the keys must not count.
    fields.sort_by_key(|(field, _)| field.number());
    let has = |wanted| (fields.iter()).any(|(it, value)| *it == wanted && *value != Value::Null);
    let (expires, has_reply_to) = (has(Field::Expiration), has(Field::ReplyTo));
    for (field, value) in fields {
        match (
            field.info().kind,
            field.info().place.key(),
            whole(field, value),
        ) {
            (.., value) if !field.info().writable => message.restore_mark(field, value)?,
            (_, _, Value::Null) if !message.has(field)? => {}
            (Kind::Bytes, _, text @ Value::String(_)) => {
                message.set(field, bytes(field.name(), text)?)?;
            }
            // Its first send has resolved it, and its setter would undo that.
            (_, Some(key), suffix @ Value::String(_))
                if field == Field::ReplyToSuffix && has_reply_to =>
            {
                message.set_annotation(key, suffix)?;
            }
            (.., value) => message.set(field, value)?,
        }
    }
    if expires {
        message.fix_expiration()?;
    }
    Ok(())
}
