//! The body.

use bytes::Bytes;

use super::datum::check_text;
use super::quick::append;
use super::run::Run;
use super::slots::Slot;
use super::tree::BodyState;
use super::wire::JAVA_OBJECT;
use super::{BodyType, Datum, Message, check_size};
use crate::amqp::{Reader, Token, Value, Writer, code, utf8};
use crate::error::{Error, Result, error};

/// How a body's content is wrapped on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Form {
    /// An amqp-value of null, as a message must have some body section.
    #[default]
    Null,
    /// No section at all, as some senders write it.
    Absent,
    Data,
    /// An amqp-value that is a string.
    String,
    /// An amqp-value that is a binary.
    Binary,
    /// The content is whole sections, encoded.
    Sections,
}

#[derive(Clone, Default)]
pub(super) struct Body {
    pub kind: BodyType,
    pub form: Form,
    pub content: Run,
}

impl Body {
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.kind, self.form) = (BodyType::None, Form::Null);
        self.content.clear();
    }

    pub fn default_format(&self) -> &'static str {
        [
            "JMS:",
            "JMS:text",
            "JMS:bytes",
            "JMS:map",
            "JMS:stream",
            "JMS:object",
        ][self.kind as usize]
    }

    /// Writes what comes before the content.
    #[inline(always)]
    pub fn put_start(&self, out: &mut Vec<u8>) {
        let (descriptor, code8) = match self.form {
            Form::Absent | Form::Sections => return,
            Form::Null => (code::AMQP_VALUE, code::NULL),
            Form::Data => (code::DATA, code::BINARY8),
            Form::String => (code::AMQP_VALUE, code::STRING8),
            Form::Binary => (code::AMQP_VALUE, code::BINARY8),
        };
        let start = [
            code::DESCRIBED,
            code::SMALL_ULONG,
            descriptor as u8,
            code8,
            self.content.len() as u8,
        ];
        match (self.form, self.content.len()) {
            (Form::Null, _) => out.extend_from_slice(&start[..4]),
            (_, 0..=255) => append(out, [&start]),
            (_, len) => {
                out.extend_from_slice(&start[..3]);
                out.put_length(code8, len);
            }
        }
    }

    /// The value of encoded sections: sequences run together, and else the last section counts.
    fn decode_sections(&self) -> Result<Value> {
        let mut reader = Reader::new(&self.content);
        let mut body = Value::Null;
        while !reader.is_empty() {
            let descriptor = reader.descriptor()?;
            body = match (descriptor, body, reader.value()?) {
                (code::AMQP_SEQUENCE, Value::List(mut all), Value::List(more)) => {
                    all.extend(more);
                    Value::List(all)
                }
                (.., Value::Array(array)) => Value::List(array.elements().to_vec()),
                (.., value) => value,
            };
        }
        Ok(body)
    }
}

impl Message {
    /// The body as a value: null, a string, bytes, a map, a list, or a serialized Java object.
    pub fn body(&self) -> Result<Value> {
        self.read_body_value()?.into_value()
    }

    /// As [`Self::body`], but borrowing. Text is not yet checked, and an object is plain bytes.
    #[inline(always)]
    pub(crate) fn read_body_datum(&self) -> Result<Datum<'_>> {
        self.readable()?;
        let content = &*self.body.content;
        Ok(match (self.body.form, self.body.kind) {
            (Form::Sections, _) => self.body.decode_sections()?.into(),
            (Form::Null | Form::Absent, BodyType::Map) => Value::Map(Vec::new()).into(),
            (Form::Null | Form::Absent, BodyType::Stream) => Value::List(Vec::new()).into(),
            (_, BodyType::Bytes) => content.into(),
            (Form::Null | Form::Absent, _) => Datum::NULL,
            (_, BodyType::Text) => Datum::Scalar(Token::String(content)),
            _ => content.into(),
        })
    }

    pub(crate) fn read_body_value(&self) -> Result<Datum<'_>> {
        Ok(match (self.read_body_datum()?, self.body.kind) {
            (Datum::Scalar(Token::Binary(bytes)), BodyType::Object) => {
                Value::java_object(bytes.into()).into()
            }
            (body, _) => body,
        })
    }

    #[inline]
    pub(crate) fn checked_body_kind(&self) -> Result<BodyType> {
        self.readable().map(|()| self.body.kind)
    }

    /// The body as text, if it is text or bytes that are UTF-8.
    pub fn text(&self) -> Result<Option<&str>> {
        Ok(match (self.bytes()?, self.body.kind) {
            (Some(text), BodyType::Text) => Some(utf8(text)?),
            (Some(bytes), BodyType::Bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        })
    }

    /// The body as bytes, if it is text, bytes or a serialized object.
    #[inline]
    pub fn bytes(&self) -> Result<Option<&[u8]>> {
        self.readable()?;
        Ok(match (self.body.form, self.body.kind) {
            (Form::Data | Form::String | Form::Binary, _) | (_, BodyType::Bytes) => {
                Some(&self.body.content)
            }
            _ => None,
        })
    }

    /// The entries of the body, if it is a map.
    pub fn map(&self) -> Result<Option<Vec<(Value, Value)>>> {
        Ok(match self.read_body_datum()? {
            Datum::Owned(Value::Map(entries)) => Some(entries),
            _ => None,
        })
    }

    /// The values of the body, if it is a stream.
    pub fn stream(&self) -> Result<Option<Vec<Value>>> {
        Ok(match self.read_body_datum()? {
            Datum::Owned(Value::List(values)) => Some(values),
            _ => None,
        })
    }

    /// The bytes of the body, which are none if it is empty. A map or stream is an error.
    #[inline(always)]
    pub fn content(&self) -> Result<&[u8]> {
        self.readable()?;
        match self.body.form {
            Form::Sections => Err(not_bytes(self.body.kind)),
            _ => Ok(&self.body.content),
        }
    }

    /// As [`Self::content`], but outliving the message. Large bodies are not copied.
    pub fn shared_content(&self) -> Result<Bytes> {
        self.content()?;
        Ok(self.body.content.to_bytes())
    }

    /// Replaces the body by any value that [`Self::body`] can give.
    #[inline(always)]
    pub fn set_body<'a>(&mut self, body: impl Into<Datum<'a>>) -> Result<()> {
        match body.into() {
            Datum::Scalar(Token::String(text)) => self.set_content(BodyType::Text, text),
            Datum::Scalar(Token::Binary(bytes)) => self.set_content(BodyType::Bytes, bytes),
            other => self.set_other_body(other),
        }
    }

    fn set_other_body(&mut self, body: Datum<'_>) -> Result<()> {
        self.writable()?;
        body.check().map_err(in_body)?;
        let body = body.into_value()?;
        if let Some(serialized) = body.as_java_object() {
            return self.set_object(serialized);
        }
        let (kind, descriptor) = match body {
            Value::Null => return self.clear_body(),
            Value::String(text) => return self.set_text(&text),
            Value::Binary(bytes) => return self.set_shared_bytes(bytes.into()),
            Value::List(_) => (BodyType::Stream, code::AMQP_SEQUENCE),
            Value::Map(_) => (BodyType::Map, code::AMQP_VALUE),
            _ => {
                let given = Datum::from(body).describe();
                let types = "text, bytes, a map, a stream, a serialized object or nothing";
                return Err(error!(
                    InvalidArgument,
                    "body: must be {types}, not {given}"
                ));
            }
        };
        if let Value::Map(entries) = &body {
            check_names(entries).map_err(in_body)?;
        }
        let mut section = Vec::new();
        section.put_descriptor(descriptor);
        section.put_value(&body);
        check_size(section.len()).map_err(in_body)?;
        self.start_body(kind, Form::Sections);
        self.body.content = Bytes::from(section).into();
        Ok(())
    }

    /// Replaces the body by text.
    #[inline]
    pub fn set_text(&mut self, text: &str) -> Result<()> {
        self.set_content(BodyType::Text, text.as_bytes())
    }

    /// Replaces the body by a copy of `bytes`.
    #[inline]
    pub fn set_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.set_content(BodyType::Bytes, bytes)
    }

    /// Replaces the body by bytes that are not copied if they are large.
    pub fn set_shared_bytes(&mut self, bytes: Bytes) -> Result<()> {
        check_size(bytes.len()).map_err(in_body)?;
        self.set_bytes(&[])?;
        self.body.content.fill(&bytes, Some(&bytes));
        Ok(())
    }

    /// Replaces the body by a serialized Java object.
    pub fn set_object(&mut self, serialized: &[u8]) -> Result<()> {
        self.set_content(BodyType::Object, serialized)
    }

    /// Replaces the body by named values.
    pub fn set_map<K, V>(&mut self, entries: impl IntoIterator<Item = (K, V)>) -> Result<()>
    where
        K: Into<String>,
        V: Into<Value>,
    {
        self.set_body(Value::map(entries))
    }

    /// Replaces the body by a sequence of values.
    pub fn set_stream<V: Into<Value>>(
        &mut self,
        values: impl IntoIterator<Item = V>,
    ) -> Result<()> {
        self.set_body(Value::List(values.into_iter().map(V::into).collect()))
    }

    /// Leaves the message with no body.
    pub fn clear_body(&mut self) -> Result<()> {
        self.set_empty_body(BodyType::None)
    }

    /// Replaces the body by one of this type that holds nothing. Text and object are then null,
    /// as in a new JMS message.
    pub fn set_empty_body(&mut self, kind: BodyType) -> Result<()> {
        self.writable()?;
        match kind {
            BodyType::Bytes => self.start_body(kind, Form::Data),
            BodyType::Map => self.set_body(Value::Map(Vec::new()))?,
            BodyType::Stream => self.set_body(Value::List(Vec::new()))?,
            _ => self.start_body(kind, Form::Null),
        }
        Ok(())
    }

    /// Replaces the body by text, bytes or an object. Text is checked here.
    #[inline(always)]
    pub(crate) fn set_content(&mut self, kind: BodyType, content: &[u8]) -> Result<()> {
        self.writable()?;
        let is_text = kind == BodyType::Text;
        if is_text {
            check_text(content)
        } else {
            check_size(content.len())
        }
        .map_err(in_body)?;
        self.start_body(kind, if is_text { Form::String } else { Form::Data });
        self.body.content.append(content);
        Ok(())
    }

    #[inline(always)]
    fn start_body(&mut self, kind: BodyType, form: Form) {
        let was_object = self.body.kind == BodyType::Object;
        if was_object
            && self.slots.token(Slot::ContentType) == Some(Token::Symbol(JAVA_OBJECT.as_bytes()))
        {
            self.slots.clear(Slot::ContentType);
        }
        self.body.content.clear();
        self.retype_body(kind, form);
    }

    #[inline(always)]
    fn retype_body(&mut self, kind: BodyType, form: Form) {
        (self.body.kind, self.body.form) = (kind, form);
        self.header.tag_body(kind);
        self.state.body = BodyState::Changed;
        if let Some(rare) = &mut self.rare {
            rare.verbatim = None;
        }
    }

    /// Adds bytes to the end of the body; with no body, starts one of bytes. What is added to
    /// text must be UTF-8.
    pub fn append_body(&mut self, bytes: &[u8]) -> Result<()> {
        self.writable()?;
        check_size(self.content()?.len().saturating_add(bytes.len())).map_err(in_body)?;
        match self.body.kind {
            BodyType::Text => {
                check_text(bytes).map_err(in_body)?;
                self.retype_body(BodyType::Text, Form::String);
            }
            BodyType::None | BodyType::Bytes => self.retype_body(BodyType::Bytes, Form::Data),
            BodyType::Object => self.retype_body(BodyType::Object, Form::Data),
            kind => return Err(not_bytes(kind)),
        }
        self.body.content.append(bytes);
        Ok(())
    }
}

/// JMS clients read only maps whose keys are strings, and AMQP allows each key once.
fn check_names(entries: &[(Value, Value)]) -> Result<()> {
    let mut names = std::collections::HashSet::with_capacity(entries.len());
    for (key, _) in entries {
        let fault = match key {
            Value::String(name) if names.insert(name) => continue,
            Value::String(_) => "is there twice",
            _ => "is not a string",
        };
        let key = Datum::Scalar(key.token()).describe();
        return Err(error!(InvalidArgument, "a key of the map, {key}, {fault}"));
    }
    Ok(())
}

#[cold]
fn in_body(cause: Error) -> Error {
    cause.context("body")
}

#[cold]
fn not_bytes(kind: BodyType) -> Error {
    error!(Conversion, "this {kind} body is not a run of bytes")
}
