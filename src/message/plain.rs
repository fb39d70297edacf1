//! Shortcuts for the values that nearly all messages hold. Each gives up, changing nothing, on
//! anything unusual or wrong, and leaves that to the general path.
//!
//! They exist because a `Datum` that passes through a `Result` is copied piece by piece through
//! memory, which cost more than all the rest of a read or write.

use super::body::Form;
use super::quick::append;
use super::slots::Slot;
use super::{BodyType, Datum, Message, is_ascii};
use crate::amqp::code::*;
use crate::amqp::{Token, Writer};

/// A common value, small enough to stay in registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Plain<'a> {
    /// Not yet checked to be UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Bool(bool),
    Int(i32),
    Long(i64),
}

impl<'a> Plain<'a> {
    /// The value that `encoded` starts with, if it is a plain one.
    #[inline(always)]
    pub fn decode(encoded: &'a [u8]) -> Option<Self> {
        let (code, rest) = encoded.split_first()?;
        Some(match *code {
            STRING8 => Self::Text(rest.get(1..1 + usize::from(*rest.first()?))?),
            INT => Self::Int(i32::from_be_bytes(*rest.first_chunk()?)),
            SMALL_INT => Self::Int(rest.first()?.cast_signed().into()),
            LONG => Self::Long(i64::from_be_bytes(*rest.first_chunk()?)),
            SMALL_LONG => Self::Long(rest.first()?.cast_signed().into()),
            TRUE | FALSE => Self::Bool(*code == TRUE),
            _ => return None,
        })
    }

    /// An integer of no stated width: an int where it fits, else a long, so that Java can read
    /// it either way.
    #[inline(always)]
    pub fn narrowest(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    #[inline(always)]
    pub fn of(token: Token<'a>) -> Option<Self> {
        Some(match token {
            Token::String(text) => Self::Text(text),
            Token::Binary(bytes) => Self::Bytes(bytes),
            Token::Bool(flag) => Self::Bool(flag),
            Token::Int(number) => Self::Int(number),
            Token::Long(number) => Self::Long(number),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn token(self) -> Token<'a> {
        match self {
            Self::Text(text) => Token::String(text),
            Self::Bytes(bytes) => Token::Binary(bytes),
            Self::Bool(flag) => Token::Bool(flag),
            Self::Int(number) => Token::Int(number),
            Self::Long(number) => Token::Long(number),
        }
    }

    /// Appends the entry of a map, if its name and any text are short ASCII.
    #[inline(always)]
    pub(super) fn put_entry(self, name: &[u8], out: &mut Vec<u8>) -> bool {
        let is_short = |text: &[u8]| text.len() <= 255 && is_ascii(text);
        if name.is_empty() || !is_short(name) {
            return false;
        }
        let key = [STRING8, name.len() as u8];
        match self {
            Self::Text(text) if is_short(text) => {
                append(out, [&key, name, &[STRING8, text.len() as u8], text])
            }
            Self::Text(_) | Self::Bytes(_) => return false,
            Self::Bool(flag) => append(out, [&key, name, &[if flag { TRUE } else { FALSE }]]),
            Self::Int(small @ -128..128) => append(out, [&key, name, &[SMALL_INT, small as u8]]),
            Self::Int(number) => append(out, [&key, name, &[INT], &number.to_be_bytes()]),
            Self::Long(number) => {
                append(out, [&key, name]);
                out.put_long(number);
            }
        }
        true
    }
}

impl<'a> From<Plain<'a>> for Datum<'a> {
    #[inline(always)]
    fn from(plain: Plain<'a>) -> Self {
        Self::Scalar(plain.token())
    }
}

// A malformed message has no id, properties or content, so these need not ask whether it is one.
impl Message {
    #[inline(always)]
    pub(crate) fn plain_property(&self, name: &[u8]) -> Option<Plain<'_>> {
        Plain::decode(self.properties.find_quickly(name)?)
    }

    /// The id, if it is a short string; not yet checked to be UTF-8.
    #[inline(always)]
    pub(crate) fn plain_id(&self) -> Option<&[u8]> {
        match Plain::decode(
            self.slots
                .index
                .from(&self.slots.list, Slot::MessageId as usize)?,
        )? {
            Plain::Text(id) => Some(id),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn plain_body(&self) -> Option<Plain<'_>> {
        match (self.body.kind, self.body.form) {
            (BodyType::Bytes, _) => Some(Plain::Bytes(&self.body.content)),
            (BodyType::Text, Form::String | Form::Data) => Some(Plain::Text(&self.body.content)),
            _ => None,
        }
    }

    /// Adds a property that is not there yet, and says whether it did.
    #[inline(always)]
    pub(crate) fn add_plain_property(&mut self, name: &[u8], value: Plain<'_>) -> bool {
        !self.state.read_only && self.readable().is_ok() && self.properties.add_quickly(name, value)
    }
}
