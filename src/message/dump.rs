//! A message, or one value, as text for people.

use std::fmt::{self, Write};

use uuid::Uuid;

use super::{Datum, Field, Kind, Message, Place, ValueType};
use crate::amqp::{Token, Value};
use crate::error::Result;

/// How many characters of text, or digits of bytes, a brief form shows.
const BRIEF_LENGTH: usize = 80;
/// How many properties, or values of a map or stream, a brief form shows.
const BRIEF_ITEMS: usize = 16;
/// How many characters a brief form gives to one value, with all that it holds.
const BRIEF_VALUE: usize = 400;

/// Users' text for an error message: in quotes, escaped, and cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    Printer::show(false, |printer| printer.text(text))
}

impl Datum<'_> {
    /// The type and the value, briefly, for an error message.
    pub(crate) fn describe(&self) -> String {
        Printer::show(false, |printer| match (self.token(), self.value_type()) {
            (Token::Binary(bytes), _) => write!(printer.out, "{} bytes", bytes.len()),
            (_, ValueType::Any) => printer.datum(self),
            (_, value_type) => {
                write!(printer.out, "the {value_type} ")?;
                printer.datum(self)
            }
        })
    }
}

struct Printer {
    out: String,
    full: bool,
}

impl Printer {
    fn show(full: bool, print: impl FnOnce(&mut Self) -> fmt::Result) -> String {
        let mut printer = Self {
            out: String::new(),
            full,
        };
        print(&mut printer).expect("a string accepts any text");
        printer.out
    }

    fn limit(&self, brief: usize) -> usize {
        if self.full { usize::MAX } else { brief }
    }

    fn text(&mut self, text: &str) -> fmt::Result {
        match (!self.full)
            .then(|| text.char_indices().nth(BRIEF_LENGTH))
            .flatten()
        {
            Some((end, _)) => write!(self.out, "{:?}... ({} bytes)", &text[..end], text.len()),
            None => write!(self.out, "{text:?}"),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> fmt::Result {
        let shown = &bytes[..bytes.len().min(self.limit(BRIEF_LENGTH / 2))];
        write!(self.out, "b\"{}\"", shown.escape_ascii())?;
        if shown.len() < bytes.len() {
            write!(self.out, "... ({} bytes)", bytes.len())?;
        }
        Ok(())
    }

    fn datum(&mut self, datum: &Datum<'_>) -> fmt::Result {
        match datum {
            Datum::Scalar(token) => self.token(*token),
            Datum::Owned(value) => self.value(
                value,
                self.out.len().saturating_add(self.limit(BRIEF_VALUE)),
            ),
        }
    }

    fn token(&mut self, token: Token<'_>) -> fmt::Result {
        match token {
            Token::Null => self.out.write_str("null"),
            Token::Bool(flag) => write!(self.out, "{flag}"),
            Token::Float(real) => write!(self.out, "{real:?}"),
            Token::Double(real) => write!(self.out, "{real:?}"),
            Token::Char(character) => write!(self.out, "{character:?}"),
            Token::Uuid(bytes) => write!(self.out, "{}", Uuid::from_bytes(*bytes)),
            Token::Binary(bytes) => self.bytes(bytes),
            Token::String(bytes) | Token::Symbol(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.text(text),
                Err(_) => self.bytes(bytes),
            },
            _ => match super::datum::integer(token) {
                Some(number) => write!(self.out, "{number}"),
                None => write!(self.out, "{token:?}"),
            },
        }
    }

    /// Lists and maps stop early once the output has reached `end`.
    fn value(&mut self, value: &Value, end: usize) -> fmt::Result {
        if let Some(destination) = value.as_destination() {
            return self.text(destination);
        }
        if let Some(serialized) = value.as_java_object() {
            return write!(self.out, "<Java object of {} bytes>", serialized.len());
        }
        match value {
            Value::List(values) => self.items("[]", values, end, |p, value| p.value(value, end)),
            Value::Array(array) => {
                self.items("[]", array.elements(), end, |p, value| p.value(value, end))
            }
            Value::Map(entries) => self.items("{}", entries, end, |printer, (key, value)| {
                printer.value(key, end)?;
                printer.out.push_str(": ");
                printer.value(value, end)
            }),
            Value::Described(described) => self.value(&described.value, end),
            _ => self.token(value.token()),
        }
    }

    fn items<T>(
        &mut self,
        brackets: &str,
        items: &[T],
        end: usize,
        print: impl Fn(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        self.out.push_str(&brackets[..1]);
        for (position, item) in items.iter().enumerate() {
            self.out.push_str(if position == 0 { "" } else { ", " });
            if position == self.limit(BRIEF_ITEMS) || self.out.len() > end {
                write!(self.out, "... ({} in all)", items.len())?;
                break;
            }
            print(self, item)?;
        }
        self.out.write_str(&brackets[1..])
    }

    /// Starts one part of a message, and prints its value or the reason it cannot be read.
    fn part(&mut self, label: &str, value: Result<Datum<'_>>) -> fmt::Result {
        match (self.full, self.out.ends_with('(')) {
            (true, _) => write!(self.out, "{:<25} ", format!("{label}:"))?,
            (false, true) => write!(self.out, "{label}=")?,
            (false, false) => write!(self.out, ", {label}=")?,
        }
        match value {
            Ok(value) => self.datum(&value)?,
            Err(cause) => write!(self.out, "<{cause}>")?,
        }
        self.out.write_str(if self.full { "\n" } else { "" })
    }

    fn message(&mut self, message: &Message) -> fmt::Result {
        if let Err(cause) = message.readable() {
            return self.part("body", Err(cause));
        }
        for &field in Field::ALL {
            let info = field.info();
            let is_view = matches!(info.place, Place::ViewOf(_) | Place::JmsViewOf(_));
            let is_detail = info.place == Place::Local || info.kind == Kind::BodyType;
            let repeats = field == Field::ReversePath
                && !message
                    .annotations
                    .has(super::wire::REVERSE_PATH)
                    .unwrap_or(false);
            if is_view || repeats || (is_detail && !self.full) {
                continue;
            }
            if let Some(value) = message.view().stored(field).transpose() {
                self.part(info.name, value)?;
            }
        }
        match message.properties() {
            Ok(properties) if self.full => {
                for (name, value) in properties {
                    let value = Datum::from(value);
                    self.part(
                        &format!("property {name:?} ({})", value.value_type()),
                        Ok(value),
                    )?;
                }
            }
            Ok(properties) if properties.is_empty() => {}
            properties => self.part("properties", properties.map(|all| Value::map(all).into()))?,
        }
        if let Ok(Some(attachment)) = message.attachment() {
            self.part("attachment", Ok(attachment.into()))?;
        }
        self.part("body", message.read_body_value())
    }
}

impl Message {
    /// One line that shows what is set, with long values cut short and control characters escaped.
    /// It is also what `Display` and `Debug` write.
    pub fn dump_brief(&self) -> String {
        Printer::show(false, |printer| {
            printer.out.push_str("Message(");
            printer.message(self)?;
            printer.out.write_char(')')
        })
    }

    /// All that is set, whole, with a line for each field and property.
    pub fn dump_full(&self) -> String {
        Printer::show(true, |printer| printer.message(self))
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dump_brief())
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
