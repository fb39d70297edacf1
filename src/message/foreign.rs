//! What a message from another client may hold besides its body, fields and properties. An export
//! needs it to lose nothing.

use super::body::Form;
use super::slots::Slot;
use super::table::entries;
use super::wire::REVERSE_PATH;
use super::{BodyType, Datum, Field, Message, Place};
use crate::amqp::{Value, code, utf8};
use crate::error::Result;

fn is_for_a_field(key: &str) -> bool {
    let holds = |field: &Field| match field.info().place {
        Place::Annotation(own) | Place::Mirrored(own, _) => own == key,
        _ => false,
    };
    key == REVERSE_PATH || Field::ALL.iter().any(holds)
}

impl Message {
    /// The AMQP message annotations that are not those of fields.
    pub fn foreign_annotations(&self) -> Result<Vec<(&str, Value)>> {
        self.readable()?;
        let mut foreign = Vec::new();
        for entry in entries(self.annotations.wire()) {
            let entry = entry?;
            let key = entry.name.map(utf8).transpose()?;
            if let Some(key) = key.filter(|key| !is_for_a_field(key)) {
                foreign.push((key, Datum::decode(entry.value)?.into_value()?));
            }
        }
        Ok(foreign)
    }

    /// Adds or replaces an AMQP message annotation. No field's rule is applied to it.
    pub fn set_annotation<'a>(&mut self, key: &str, value: impl Into<Datum<'a>>) -> Result<()> {
        let value = value.into();
        self.writable()?;
        value.check()?;
        self.annotations.set(code::SYMBOL8, key.as_bytes(), &value)
    }

    /// Whether its body, attachment, fields, properties and annotations are all that it has. If
    /// not, only [`Self::encode`] keeps it whole.
    pub fn fits_model(&self) -> bool {
        let has_more = (self.rare.as_deref())
            .is_some_and(|rare| rare.verbatim.is_some() || !rare.unknown_sections.is_empty());
        let is_named = |entry: Result<super::table::Entry>| entry.is_ok_and(|it| it.name.is_some());
        let has_usual_body = match (self.body.form, self.body.kind) {
            (Form::Sections, BodyType::Map) => {
                (self.body()).is_ok_and(|body| Self::new().set_body(body).is_ok())
            }
            (Form::Sections, kind) => kind == BodyType::Stream,
            _ => true,
        };
        (has_usual_body && !has_more && !self.slots.index.has(Slot::ReplyToGroupId))
            && entries(self.annotations.wire()).all(is_named)
    }

    /// Has sends keep its `expiration` in spite of a `ttl`, as they do for a received message.
    pub fn fix_expiration(&mut self) -> Result<()> {
        self.writable()?;
        self.state.deadline = self.view().expiration().unwrap_or(0);
        Ok(())
    }
}
