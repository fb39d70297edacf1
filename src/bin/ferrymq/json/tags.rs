//! AMQP values as JSON. One whose type plain JSON would lose is an object with one key, a tag.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ferrymq::Value;
use ferrymq::amqp::Type;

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

pub fn type_named(name: &str) -> Option<Type> {
    TYPES.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn name_of(kind: Option<Type>) -> &'static str {
    let found = TYPES.iter().find(|it| Some(it.1) == kind);
    found.map_or("described", |it| it.0)
}

pub fn is_type(name: &str) -> bool {
    type_named(name).is_some() || matches!(name, "destination" | "object" | "described")
}

/// The type that an object with these entries stands for, unless it is an ordinary map.
pub fn tag_of(entries: &[(Value, Value)]) -> Option<&str> {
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

/// The first name that is there twice. An object's reader would keep only one of its values.
pub fn repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name))
}

pub fn twice(name: &str) -> String {
    format!("{name} is there twice")
}
