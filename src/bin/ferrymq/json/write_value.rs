//! From a value to JSON.

use ferrymq::{Destination, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::tags::{base64, name_of, repeated, tag_of};

/// Past this, programs that hold numbers as doubles change them.
const MAX_EXACT: u64 = 1 << 53;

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
    let keys = || entries.iter().map(|(key, _)| key);
    tag_of(entries).is_none()
        && keys().all(|key| matches!(key, Value::String(_)))
        && repeated(keys().filter_map(Value::as_str)).is_none()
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
