//! Paths through maps and streams, which serve JSON too.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::path::{Step, leaves_a_gap};
use super::too_deep;
use crate::amqp::{MAX_DEPTH, Value};
use crate::error::{Result, error};
use crate::message::{BodyType, Datum, Rules, ValueType};

/// Where in `parent` a step leads.
fn position(parent: &Value, step: &Step) -> Option<usize> {
    match (parent, step) {
        (Value::Map(entries), Step::Name(name)) => {
            (entries.iter()).position(|(key, _)| key.as_str() == Some(name))
        }
        (Value::List(items), Step::Index(index)) => (*index < items.len()).then_some(*index),
        _ => None,
    }
}

pub(super) fn get<'a>(root: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps
        .iter()
        .try_fold(root, |parent, step| match (parent, step) {
            (Value::Map(entries), _) => Some(&entries[position(parent, step)?].1),
            (Value::List(items), Step::Index(index)) => items.get(*index),
            (Value::Array(array), Step::Index(index)) => array.elements().get(*index),
            _ => None,
        })
}

/// The last value on the path that exists, and the steps that are left.
fn descend<'v, 's>(mut node: &'v mut Value, mut steps: &'s [Step]) -> (&'v mut Value, &'s [Step]) {
    loop {
        if let Value::Array(array) = node {
            *node = Value::List(array.elements().to_vec());
        }
        let Some(place) = steps.first().and_then(|step| position(node, step)) else {
            return (node, steps);
        };
        steps = &steps[1..];
        node = match node {
            Value::Map(entries) => &mut entries[place].1,
            Value::List(items) => &mut items[place],
            _ => unreachable!("only maps and streams have positions"),
        };
    }
}

fn depth(value: &Value) -> usize {
    fn around<'a>(inner: impl IntoIterator<Item = &'a Value>) -> usize {
        1 + inner.into_iter().map(depth).max().unwrap_or(0)
    }
    match value {
        Value::List(items) => around(items),
        Value::Array(array) => around(array.elements()),
        Value::Map(entries) => around(entries.iter().flat_map(|(key, value)| [key, value])),
        Value::Described(it) if value.as_digits().is_none() => around([&it.descriptor, &it.value]),
        _ => 0,
    }
}

pub(super) fn set(root: &mut Value, steps: &[Step], value: Value) -> Result<()> {
    if steps.len() + depth(&value) > MAX_DEPTH {
        return Err(error!(InvalidArgument, "{}", too_deep()));
    }
    match descend(root, steps) {
        (node @ Value::Null, missing) | (node, missing @ []) => *node = nested(missing, value)?,
        (Value::Map(entries), [Step::Name(name), below @ ..]) => {
            entries.push((name.as_str().into(), nested(below, value)?));
        }
        (Value::List(items), [Step::Index(index), below @ ..]) => match *index == items.len() {
            true => items.push(nested(below, value)?),
            false => return Err(leaves_a_gap(*index, items.len())),
        },
        (node, [step, ..]) => {
            let wanted = match step {
                Step::Name(_) => "names",
                Step::Index(_) => "numbered items",
            };
            let found = Datum::from(node.clone()).describe();
            return Err(error!(InvalidArgument, "{found} has no {wanted}"));
        }
    }
    Ok(())
}

/// `value` under steps of which none exists yet.
fn nested(steps: &[Step], value: Value) -> Result<Value> {
    steps.iter().try_rfold(value, |inner, step| match step {
        Step::Name(name) => Ok(Value::map([(name, inner)])),
        Step::Index(0) => Ok(Value::List(vec![inner])),
        Step::Index(index) => Err(leaves_a_gap(*index, 0)),
    })
}

/// As [`set`], for a tree whose root must stay a body of this type.
pub(super) fn set_in_body(
    root: &mut Value,
    kind: BodyType,
    steps: &[Step],
    value: Value,
) -> Result<()> {
    let value = value.rounded();
    let is_nested = matches!(kind, BodyType::Map | BodyType::Stream);
    let fits = match (kind, &value) {
        _ if !steps.is_empty() => is_nested,
        (BodyType::Text, Value::String(_))
        | (BodyType::Bytes | BodyType::Object, Value::Binary(_))
        | (BodyType::Map, Value::Map(_))
        | (BodyType::Stream, Value::List(_)) => true,
        _ => false,
    };
    match (fits, steps) {
        (true, _) => set(root, steps, value),
        (false, []) => Err(error!(
            FormatMismatch,
            "{} is not a body of the format JMS:{kind}",
            Datum::from(value).describe()
        )),
        (false, _) => Err(error!(
            InvalidArgument,
            "a body of the format JMS:{kind} has no parts; read it as JSON: or XML:"
        )),
    }
}

pub(super) fn delete(root: &mut Value, steps: &[Step]) -> bool {
    let Some((last, above)) = steps.split_last() else {
        return false;
    };
    let (parent, []) = descend(root, above) else {
        return false;
    };
    match (position(parent, last), parent) {
        (Some(place), Value::Map(entries)) => drop(entries.remove(place)),
        (Some(place), Value::List(items)) => drop(items.remove(place)),
        _ => return false,
    }
    true
}

/// A value that holds no others, as a format with no such type writes it.
pub(super) fn into_text(value: Value) -> Result<String> {
    if let Some(digits) = value.as_digits() {
        return Ok(digits.into());
    }
    if let Some(serialized) = value.as_java_object() {
        return Ok(BASE64_STANDARD.encode(serialized));
    }
    Ok(match value {
        Value::String(text) | Value::Symbol(text) => text,
        Value::Binary(bytes) => BASE64_STANDARD.encode(bytes),
        Value::Double(real) if real.is_finite() => real.to_string(),
        Value::Float(real) if real.is_finite() => real.to_string(),
        other => match other.convert(ValueType::String, Rules::Lossless) {
            Ok(text) => return into_text(text),
            Err(cause) => return Err(error!(FormatMismatch, "{cause}")),
        },
    })
}
