//! A message as one line of JSON: its fields by their names, `properties`, `body` and `attachment`.

mod number;
mod parse;
mod read_value;
mod tags;
mod write_value;

use std::sync::LazyLock;

use ferrymq::message::{Kind, Place};
use ferrymq::{BodyType, Field, Message, Value};
use serde::Serialize;

pub use parse::{read, read_value};
pub use read_value::from_text;
use tags::base64;
pub use tags::is_type;
use write_value::{Json, Named};

/// The fields that travel, without those that only show another in a different way.
static WRITTEN: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let is_own = |field: &Field| {
        let place = field.info().place;
        !matches!(place, Place::ViewOf(_) | Place::JmsViewOf(_) | Place::Local)
    };
    Field::ALL.iter().copied().filter(is_own).collect()
});

fn put(out: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(out, &value).expect("keys are strings, and memory takes any write");
}

pub fn write_value(value: &Value, out: &mut Vec<u8>) {
    put(out, Json(value));
}

pub fn value_text(value: &Value) -> String {
    let mut out = Vec::new();
    write_value(value, &mut out);
    String::from_utf8_lossy(&out).into()
}

/// An object that is being written.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl<'a> Object<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        let separator = b'{';
        Self { out, separator }
    }

    /// `name` needs no escaping.
    pub fn add(&mut self, name: &str, value: impl Serialize) {
        let separator = std::mem::replace(&mut self.separator, b',');
        for part in [&[separator, b'"'], name.as_bytes(), b"\":"] {
            self.out.extend_from_slice(part);
        }
        put(self.out, value);
    }

    /// Adds a value whose type follows from its name, and so needs no tag.
    pub fn add_untagged(&mut self, name: &str, value: &Value) {
        match value {
            Value::Long(number) => self.add(name, number),
            Value::Binary(bytes) => self.add(name, base64(bytes)),
            Value::List(path) => {
                self.add(name, Vec::from_iter(path.iter().map(Value::as_destination)));
            }
            _ => match value.as_destination() {
                Some(destination) => self.add(name, destination),
                None => self.add(name, Json(value)),
            },
        }
    }

    /// There must be an entry by now.
    pub fn end_line(self) {
        self.out.extend_from_slice(b"}\n");
    }
}

/// Appends a message and a newline.
pub fn write(message: &Message, out: &mut Vec<u8>) -> ferrymq::Result<()> {
    let start = out.len();
    if let Err(cause) = write_parts(message, Object::new(out)) {
        out.truncate(start);
        let mut object = Object::new(out);
        object.add("malformed", cause.message());
        object.add("encoded", base64(&message.encode()?));
        object.end_line();
    }
    Ok(())
}

fn write_parts(message: &Message, mut object: Object) -> ferrymq::Result<()> {
    message.visit_fields(&WRITTEN, |field, value| {
        match (field.info().kind, value) {
            // It would only say `reply_to` again.
            (_, Value::List(path)) if field == Field::ReversePath && path.len() == 1 => {}
            (Kind::Id | Kind::Any, value) => object.add(field.name(), Json(&value)),
            (_, value) => object.add_untagged(field.name(), &value),
        }
    })?;
    if message.property_count() > 0 {
        object.add("properties", Named(&message.properties()?));
    }
    let annotations = message.foreign_annotations()?;
    if !annotations.is_empty() {
        object.add("annotations", Named(&annotations));
    }
    let body = message.body()?;
    match (message.body_type()?, &body, body.as_java_object()) {
        (BodyType::None, ..) => {}
        (BodyType::Bytes, Value::Binary(bytes), _) => object.add("body", base64(bytes)),
        (BodyType::Object, _, Some(serialized)) => object.add("body", base64(serialized)),
        _ => object.add("body", Json(&body)),
    }
    if let Some(attachment) = message.attachment()? {
        object.add("attachment", base64(attachment));
    }
    if !message.fits_model() {
        object.add("encoded", base64(&message.encode()?));
    }
    object.end_line();
    Ok(())
}
