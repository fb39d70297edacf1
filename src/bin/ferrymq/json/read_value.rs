//! From JSON, or from the text of a named type, to a value.

use std::fmt::{self, Display};

use ferrymq::amqp::{Array, Described, Type};
use ferrymq::{Destination, Value};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::number::real;
use super::tags::{from_base64, repeated, tag_of, twice, type_named};

fn parse<T: std::str::FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|cause: T::Err| cause.to_string())
}

fn sized<const N: usize>(text: &str) -> Result<[u8; N], String> {
    let bytes = from_base64(text)?.try_into();
    bytes.map_err(|_| format!("it must have {N} bytes"))
}

/// A value of the named type, from its text.
pub fn from_text(kind: &str, text: &str) -> Result<Value, String> {
    Ok(match (type_named(kind), kind) {
        (Some(Type::Bool), _) => Value::Bool(parse(text)?),
        (Some(Type::Byte), _) => Value::Byte(parse(text)?),
        (Some(Type::Short), _) => Value::Short(parse(text)?),
        (Some(Type::Int), _) => Value::Int(parse(text)?),
        (Some(Type::Long), _) => Value::Long(parse(text)?),
        (Some(Type::UByte), _) => Value::UByte(parse(text)?),
        (Some(Type::UShort), _) => Value::UShort(parse(text)?),
        (Some(Type::UInt), _) => Value::UInt(parse(text)?),
        (Some(Type::ULong), _) => Value::ULong(parse(text)?),
        (Some(Type::Float), _) => Value::Float(real(text)?),
        (Some(Type::Double), _) => Value::Double(real(text)?),
        (Some(Type::Decimal32), _) => Value::Decimal32(sized(text)?),
        (Some(Type::Decimal64), _) => Value::Decimal64(sized(text)?),
        (Some(Type::Decimal128), _) => Value::Decimal128(sized(text)?),
        (Some(Type::Char), _) => Value::Char(parse(text)?),
        (Some(Type::Timestamp), _) => Value::Timestamp(parse(text)?),
        (Some(Type::Uuid), _) => parse::<uuid::Uuid>(text)?.into(),
        (Some(Type::Binary), _) => Value::Binary(from_base64(text)?),
        (Some(Type::String), _) => text.into(),
        (Some(Type::Symbol), _) => Value::Symbol(text.into()),
        (_, "destination") => (&parse::<Destination>(text)?).into(),
        (_, "object") => Value::java_object(from_base64(text)?),
        _ => return Err("such a value cannot be given as text".into()),
    })
}

fn pair(value: Value) -> Option<(Value, Value)> {
    match value {
        Value::List(two) => <[Value; 2]>::try_from(two).ok().map(|[a, b]| (a, b)),
        _ => None,
    }
}

fn array(parts: Vec<Value>) -> Option<Value> {
    let [kind, Value::List(elements), Value::List(descriptors)] =
        <[Value; 3]>::try_from(parts).ok()?
    else {
        return None;
    };
    let array = Array::new(descriptors, type_named(kind.as_str()?)?, elements)?;
    Some(Value::Array(array.into()))
}

/// A number's own spelling is gone by now, so it cannot stand for text, as `1.10` would for `1.1`.
fn from_number(tag: &str, number: impl Display) -> Result<Value, String> {
    use Type::*;
    match type_named(tag) {
        Some(Byte | Short | Int | Long | UByte | UShort | UInt | ULong)
        | Some(Float | Double | Timestamp) => from_text(tag, &number.to_string()),
        _ => Err("such a value cannot be given as a number".into()),
    }
}

fn from_tagged(tag: &str, content: Value) -> Result<Value, String> {
    let compound = match (tag, content) {
        (_, Value::String(text)) => return from_text(tag, &text),
        (_, Value::Int(number)) => return from_number(tag, number),
        (_, Value::Long(number)) => return from_number(tag, number),
        (_, Value::ULong(number)) => return from_number(tag, number),
        (_, Value::Double(number)) => return from_number(tag, number),
        ("null", same @ Value::Null)
        | ("bool", same @ Value::Bool(_))
        | ("list", same @ Value::List(_)) => Some(same),
        ("map", Value::List(pairs)) => pairs
            .into_iter()
            .map(pair)
            .collect::<Option<_>>()
            .map(Value::Map),
        ("array", Value::List(parts)) => array(parts),
        ("described", parts) => pair(parts)
            .map(|(descriptor, value)| Value::Described(Described { descriptor, value }.into())),
        _ => None,
    };
    compound.ok_or_else(|| "what follows it has the wrong form".into())
}

/// Reads a value.
pub struct Read(pub Value);

struct ValueVisitor;

impl<'de> Deserialize<'de> for Read {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ValueVisitor).map(Self)
    }
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::Long(number), Value::Int))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        (number.try_into()).map_or(Ok(Value::ULong(number)), |it| self.visit_i64(it))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut values = Vec::new();
        while let Some(Read(value)) = input.next_element()? {
            values.push(value);
        }
        Ok(Value::List(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((Read(key), Read(value))) = input.next_entry()? {
            entries.push((key, value));
        }
        if let Some(name) = repeated(entries.iter().filter_map(|(key, _)| key.as_str())) {
            return Err(de::Error::custom(twice(name)));
        }
        let Some(tag) = tag_of(&entries).map(String::from) else {
            return Ok(Value::Map(entries));
        };
        from_tagged(&tag, entries.remove(0).1)
            .map_err(|cause| de::Error::custom(format_args!("${tag}: {cause}")))
    }
}
