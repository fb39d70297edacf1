//! Writing answers in the packed format (`docs/message-packed.md`).

use std::mem::MaybeUninit;

use super::space::copy;
use super::value::{checked, encoded};
use crate::amqp::{Token, Value};
use crate::error::Result;
use crate::message::{Datum, Plain};

/// The caller's room for answers. It goes on counting once that has run out.
pub(super) struct Output<'a> {
    room: &'a mut [MaybeUninit<u8>],
    pub size: usize,
}

impl<'a> Output<'a> {
    #[inline(always)]
    pub fn new(room: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { room, size: 0 }
    }

    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        self.put_at(self.size, bytes);
        self.size += bytes.len();
    }

    #[inline(always)]
    pub fn put_at(&mut self, offset: usize, bytes: &[u8]) {
        if let Some(place) = self.room.get_mut(offset..offset + bytes.len()) {
            copy(place, bytes);
        }
    }

    #[inline(always)]
    pub fn fixed<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) {
        let mut tagged = [tag; 17];
        tagged[1..=N].copy_from_slice(&bytes);
        self.put(&tagged[..=N]);
    }

    #[inline(always)]
    pub fn counted(&mut self, tag: u8, count: usize) {
        self.fixed(tag, (count as u32).to_le_bytes());
    }

    #[inline(always)]
    pub fn sized(&mut self, tag: u8, bytes: &[u8]) {
        self.counted(tag, bytes.len());
        self.put(bytes);
    }

    #[inline(always)]
    pub fn room_left(&self) -> usize {
        self.room.len().saturating_sub(self.size)
    }
}

/// A way to write values.
pub(crate) trait Dialect: Sized {
    fn room_left(&self) -> usize;
    /// For a field that is not set.
    fn not_set(&mut self);
    /// For anything else that is not there.
    fn absent(&mut self);
    /// A sender's text, which is checked here.
    fn text(&mut self, text: &[u8]) -> Result<()>;
    /// A value that holds no others.
    fn token(&mut self, token: Token<'_>) -> Result<()>;
    /// A destination, an object or another AMQP value, under its packed tag.
    fn special(&mut self, tag: u8, bytes: &[u8]) -> Result<()>;
    fn start_list(&mut self, count: usize);
    fn start_map(&mut self) -> usize;
    fn end_map(&mut self, start: usize, count: usize);
    /// Ends the `count` answers, and gives their size.
    fn finish(self, count: usize) -> usize;

    /// Each arm has its own copy of `token`, which the compiler cuts down to that one type.
    #[inline(always)]
    fn plain(&mut self, plain: Plain<'_>) -> Result<()> {
        match plain {
            Plain::Text(text) => self.text(text),
            Plain::Bytes(bytes) => self.token(Token::Binary(bytes)),
            Plain::Bool(flag) => self.token(Token::Bool(flag)),
            Plain::Int(number) => self.token(Token::Int(number)),
            Plain::Long(number) => self.token(Token::Long(number)),
        }
    }

    #[inline(never)]
    fn datum(&mut self, datum: &Datum<'_>) -> Result<()> {
        match datum {
            Datum::Scalar(token) => self.token(*token),
            Datum::Owned(value) => self.value(value),
        }
    }

    #[inline(never)]
    fn value(&mut self, value: &Value) -> Result<()> {
        let is_container = |(key, _): &(Value, Value)| {
            matches!(key, Value::List(_) | Value::Map(_) | Value::Array(_))
        };
        match (value, value.as_destination(), value.as_java_object()) {
            (_, Some(destination), _) => self.special(b'D', destination.as_bytes()),
            (_, _, Some(serialized)) => self.special(b'o', serialized),
            (Value::List(values), ..) => self.list(values),
            (Value::Array(array), ..) => self.list(array.elements()),
            // No wrapper's language has maps whose keys are lists or maps.
            (Value::Map(entries), ..) if !entries.iter().any(is_container) => {
                let start = self.start_map();
                for (key, value) in entries {
                    self.value(key)?;
                    self.value(value)?;
                }
                self.end_map(start, entries.len());
                Ok(())
            }
            (Value::Map(_) | Value::Described(_), ..) => self.special(b'x', &encoded(value)),
            _ => self.token(value.token()),
        }
    }

    fn list(&mut self, values: &[Value]) -> Result<()> {
        self.start_list(values.len());
        values.iter().try_for_each(|value| self.value(value))
    }

    /// A token of a type that has no tag.
    #[cold]
    fn other(&mut self, token: Token<'_>) -> Result<()> {
        self.special(b'x', &encoded(&Datum::Scalar(token).into_value()?))
    }
}

/// The format that changes are written in, which keeps every type.
pub(super) struct Flat<'a>(pub Output<'a>);

impl Dialect for Flat<'_> {
    fn room_left(&self) -> usize {
        self.0.room_left()
    }

    fn not_set(&mut self) {
        self.absent();
    }

    fn absent(&mut self) {
        self.0.put(b"-");
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> Result<()> {
        self.special(b's', checked(text)?)
    }

    #[inline(always)]
    fn token(&mut self, token: Token<'_>) -> Result<()> {
        let out = &mut self.0;
        match token {
            Token::Null => out.put(b"n"),
            Token::Bool(v) => out.fixed(b'?', [v.into()]),
            Token::Byte(v) => out.fixed(b'b', v.to_le_bytes()),
            Token::Short(v) => out.fixed(b'h', v.to_le_bytes()),
            Token::Int(v) => out.fixed(b'i', v.to_le_bytes()),
            Token::Long(v) => out.fixed(b'q', v.to_le_bytes()),
            Token::UByte(v) => out.fixed(b'B', v.to_le_bytes()),
            Token::UShort(v) => out.fixed(b'H', v.to_le_bytes()),
            Token::UInt(v) => out.fixed(b'I', v.to_le_bytes()),
            Token::ULong(v) => out.fixed(b'Q', v.to_le_bytes()),
            Token::Float(v) => out.fixed(b'f', v.to_le_bytes()),
            Token::Double(v) => out.fixed(b'd', v.to_le_bytes()),
            Token::Char(v) => out.fixed(b'c', u32::from(v).to_le_bytes()),
            Token::Timestamp(v) => out.fixed(b't', v.to_le_bytes()),
            Token::Uuid(v) => out.fixed(b'u', *v),
            Token::Binary(v) => out.sized(b'y', v),
            Token::String(v) | Token::Symbol(v) => self.text(v)?,
            _ => self.other(token)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn special(&mut self, tag: u8, bytes: &[u8]) -> Result<()> {
        self.0.sized(tag, bytes);
        Ok(())
    }

    fn start_list(&mut self, count: usize) {
        self.0.counted(b'l', count);
    }

    #[inline(always)]
    fn start_map(&mut self) -> usize {
        self.0.counted(b'm', 0);
        self.0.size
    }

    #[inline(always)]
    fn end_map(&mut self, start: usize, count: usize) {
        self.0.put_at(start - 4, &(count as u32).to_le_bytes());
    }

    fn finish(self, _: usize) -> usize {
        self.0.size
    }
}
