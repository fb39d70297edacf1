//! AMQP values as JSON. One whose type plain JSON would lose is an object with one key, a tag.

use std::collections::HashSet;
use std::fmt::{self, Display};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ferrymq::amqp::{Array, Described, Type};
use ferrymq::{Destination, Value};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};

/// Past this, programs that hold numbers as doubles change them.
const MAX_EXACT: u64 = 1 << 53;

const TYPES: [(&str, Type); 24] = [
    ("null", Type::Null),
    ("bool", Type::Bool),
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("int", Type::Int),
    ("long", Type::Long),
    ("ubyte", Type::UByte),
    ("ushort", Type::UShort),
    ("uint", Type::UInt),
    ("ulong", Type::ULong),
    ("float", Type::Float),
    ("double", Type::Double),
    ("decimal32", Type::Decimal32),
    ("decimal64", Type::Decimal64),
    ("decimal128", Type::Decimal128),
    ("char", Type::Char),
    ("timestamp", Type::Timestamp),
    ("uuid", Type::Uuid),
    ("bytes", Type::Binary),
    ("string", Type::String),
    ("symbol", Type::Symbol),
    ("list", Type::List),
    ("map", Type::Map),
    ("array", Type::Array),
];

fn type_named(name: &str) -> Option<Type> {
    TYPES.iter().find(|it| it.0 == name).map(|it| it.1)
}

fn name_of(kind: Option<Type>) -> &'static str {
    let found = TYPES.iter().find(|it| Some(it.1) == kind);
    found.map_or("described", |it| it.0)
}

pub fn is_type(name: &str) -> bool {
    type_named(name).is_some() || matches!(name, "destination" | "object" | "described")
}

/// The type that an object with these entries stands for, unless it is an ordinary map.
fn tag_of(entries: &[(Value, Value)]) -> Option<&str> {
    match entries {
        [(key, _)] => key.as_str()?.strip_prefix('$').filter(|it| is_type(it)),
        _ => None,
    }
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn from_base64(text: &str) -> Result<Vec<u8>, String> {
    let decoded = BASE64_STANDARD.decode(text);
    decoded.map_err(|cause| format!("it is not base64: {cause}"))
}

/// Writes a value.
pub struct Json<'a>(pub &'a Value);

/// Writes named values as an object, whatever their names.
pub struct Named<'a, K>(pub &'a [(K, Value)]);

impl<K: Serialize> Serialize for Named<'_, K> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, Json(value))))
    }
}

fn tagged<S: Serializer>(out: S, tag: &str, content: impl Serialize) -> Result<S::Ok, S::Error> {
    let mut object = out.serialize_map(Some(1))?;
    object.serialize_entry(&format_args!("${tag}"), &content)?;
    object.end()
}

fn is_plain_map(entries: &[(Value, Value)]) -> bool {
    let mut names = HashSet::with_capacity(entries.len());
    let mut keys = entries.iter().map(|(key, _)| key);
    tag_of(entries).is_none()
        && keys.all(|key| matches!(key, Value::String(name) if names.insert(name)))
}

fn all(values: &[Value]) -> Vec<Json<'_>> {
    values.iter().map(Json).collect()
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let tag = || name_of(self.0.type_of());
        if let Some(destination) = self.0.as_destination()
            && destination.parse::<Destination>().is_ok()
        {
            return tagged(out, "destination", destination);
        } else if let Some(serialized) = self.0.as_java_object() {
            return tagged(out, "object", base64(serialized));
        }
        match self.0 {
            Value::Null => out.serialize_unit(),
            Value::Bool(it) => it.serialize(out),
            Value::String(it) => it.serialize(out),
            Value::Int(it) => it.serialize(out),
            Value::Double(it) if it.is_finite() => it.serialize(out),
            Value::List(values) => out.collect_seq(values.iter().map(Json)),
            Value::Map(entries) if is_plain_map(entries) => {
                out.collect_map(entries.iter().map(|(key, it)| (Json(key), Json(it))))
            }
            Value::Long(it) | Value::Timestamp(it) if it.unsigned_abs() > MAX_EXACT => {
                tagged(out, tag(), it.to_string())
            }
            Value::ULong(it) if *it > MAX_EXACT => tagged(out, tag(), it.to_string()),
            Value::Long(it) if i32::try_from(*it).is_err() => it.serialize(out),
            Value::Long(it) | Value::Timestamp(it) => tagged(out, tag(), it),
            Value::Byte(it) => tagged(out, tag(), it),
            Value::Short(it) => tagged(out, tag(), it),
            Value::UByte(it) => tagged(out, tag(), it),
            Value::UShort(it) => tagged(out, tag(), it),
            Value::UInt(it) => tagged(out, tag(), it),
            Value::ULong(it) => tagged(out, tag(), it),
            Value::Float(it) if it.is_finite() => tagged(out, tag(), it),
            Value::Float(it) => tagged(out, tag(), it.to_string()),
            Value::Double(it) => tagged(out, tag(), it.to_string()),
            Value::Decimal32(it) => tagged(out, tag(), base64(it)),
            Value::Decimal64(it) => tagged(out, tag(), base64(it)),
            Value::Decimal128(it) => tagged(out, tag(), base64(it)),
            Value::Char(it) => tagged(out, tag(), it),
            Value::Uuid(it) => tagged(out, tag(), uuid::Uuid::from_bytes(*it).to_string()),
            Value::Binary(it) => tagged(out, tag(), base64(it)),
            Value::Symbol(it) => tagged(out, tag(), it),
            Value::Map(entries) => {
                let pairs = entries.iter().map(|(key, it)| [Json(key), Json(it)]);
                tagged(out, tag(), Vec::from_iter(pairs))
            }
            Value::Array(it) => {
                let kind = name_of(Some(it.element_type()));
                tagged(
                    out,
                    tag(),
                    (kind, all(it.elements()), all(it.descriptors())),
                )
            }
            Value::Described(it) => tagged(out, tag(), [Json(&it.descriptor), Json(&it.value)]),
        }
    }
}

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
        (Some(Type::Float), _) => Value::Float(parse(text)?),
        (Some(Type::Double), _) => Value::Double(parse(text)?),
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
        _ => return Err("such a value cannot be given as text or a number".into()),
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

fn from_tagged(tag: &str, content: Value) -> Result<Value, String> {
    let compound = match (tag, content) {
        (_, Value::String(text)) => return from_text(tag, &text),
        (_, Value::Int(number)) => return from_text(tag, &number.to_string()),
        (_, Value::Long(number)) => return from_text(tag, &number.to_string()),
        (_, Value::ULong(number)) => return from_text(tag, &number.to_string()),
        (_, Value::Double(number)) => return from_text(tag, &number.to_string()),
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
        let Some(tag) = tag_of(&entries).map(String::from) else {
            return Ok(Value::Map(entries));
        };
        from_tagged(&tag, entries.remove(0).1)
            .map_err(|cause| de::Error::custom(format_args!("${tag}: {cause}")))
    }
}
