//! Reading the packed format (`docs/message-packed.md`): values, and changes to a message.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::fields::known;
use super::value::{character, check_depth, decode_whole};
use super::whole::create;
use super::{change, ferry_message};
use crate::amqp::{Token, Value};
use crate::error::{Error, Result, error};
use crate::ffi::guard::{ferry_error, ferry_status, guard, slice};
use crate::message::{BodyType, Datum, Destination, Field, Message, Plain, in_property};

/// A position in packed bytes.
pub(crate) struct Packed<'a> {
    pub rest: &'a [u8],
    /// One run of bytes that the caller passed apart, so as not to copy it.
    pub side: &'a [u8],
}

#[cold]
fn truncated() -> Error {
    error!(InvalidArgument, "packed bytes end too early")
}

#[cold]
pub(super) fn unknown(what: &str, tag: u8) -> Error {
    error!(
        InvalidArgument,
        "'{}' is not a packed {what}",
        tag.escape_ascii()
    )
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|cause| error!(InvalidArgument, "text is not UTF-8: {cause}"))
}

impl<'a> Packed<'a> {
    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Result<&'a [u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(truncated)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.fixed::<1>()?[0])
    }

    #[inline(always)]
    fn count(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(*self.fixed()?))
    }

    #[inline(always)]
    pub fn sized(&mut self) -> Result<&'a [u8]> {
        let len = self.count()? as usize;
        self.rest.split_off(..len).ok_or_else(truncated)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        text(self.sized()?)
    }

    #[inline(always)]
    pub fn field(&mut self) -> Result<Field> {
        known(self.byte()?.into())
    }

    /// The next value if it is a plain one; else nothing is read.
    #[inline(always)]
    fn plain(&mut self) -> Result<Option<Plain<'a>>> {
        let start = self.rest;
        Ok(Some(match self.byte()? {
            b's' => Plain::Text(self.sized()?),
            b'y' => Plain::Bytes(self.sized()?),
            b'S' => Plain::Text(self.side),
            b'Y' => Plain::Bytes(self.side),
            b'?' => Plain::Bool(self.byte()? != 0),
            b'i' => Plain::Int(i32::from_le_bytes(*self.fixed()?)),
            b'q' => Plain::Long(i64::from_le_bytes(*self.fixed()?)),
            b'z' => Plain::narrowest(i64::from_le_bytes(*self.fixed()?)),
            _ => {
                self.rest = start;
                return Ok(None);
            }
        }))
    }

    pub fn datum(&mut self) -> Result<Datum<'a>> {
        self.datum_at(0)
    }

    #[inline(never)]
    fn datum_at(&mut self, depth: usize) -> Result<Datum<'a>> {
        if let ([tag @ (b'S' | b'Y' | b'O'), ..], 1..) = (self.rest, depth) {
            return Err(unknown("value within another", *tag));
        }
        if let Some(plain) = self.plain()? {
            return Ok(plain.into());
        }
        let tag = self.byte()?;
        Ok(match tag {
            b'n' => Datum::NULL,
            b'b' => self.byte()?.cast_signed().into(),
            b'h' => i16::from_le_bytes(*self.fixed()?).into(),
            b'B' => self.byte()?.into(),
            b'H' => u16::from_le_bytes(*self.fixed()?).into(),
            b'I' => self.count()?.into(),
            b'Q' => u64::from_le_bytes(*self.fixed()?).into(),
            b'f' => f32::from_le_bytes(*self.fixed()?).into(),
            b'd' => f64::from_le_bytes(*self.fixed()?).into(),
            b'c' => character(self.count()?.into())?.into(),
            b't' => Datum::Scalar(Token::Timestamp(i64::from_le_bytes(*self.fixed()?))),
            b'u' => Datum::Scalar(Token::Uuid(self.fixed()?)),
            b'D' => (&self.name()?.parse::<Destination>()?).into(),
            b'o' => Value::java_object(self.sized()?.into()).into(),
            b'O' => Value::java_object(self.side.into()).into(),
            b'x' => decode_whole(self.sized()?)?.into(),
            b'l' => (0..self.count()?)
                .map(|_| self.inner(depth))
                .collect::<Result<Vec<_>>>()?
                .into(),
            b'm' => {
                let entries =
                    (0..self.count()?).map(|_| Ok((self.inner(depth)?, self.inner(depth)?)));
                Value::Map(entries.collect::<Result<_>>()?).into()
            }
            _ => return Err(unknown("value", tag)),
        })
    }

    fn inner(&mut self, depth: usize) -> Result<Value> {
        check_depth(depth + 1)?;
        match self.datum_at(depth + 1)? {
            Datum::Scalar(Token::String(bytes)) => text(bytes).map(Value::from),
            other => other.into_value(),
        }
    }

    fn named(&mut self) -> Result<(&'a str, Datum<'a>)> {
        let name = self.name()?;
        let value = self.datum();
        Ok((name, value.map_err(|e| in_property(name.as_bytes(), e))?))
    }

    fn run(&mut self) -> Result<Option<&'a [u8]>> {
        match self.datum()? {
            Datum::Scalar(Token::String(bytes) | Token::Binary(bytes)) => Ok(Some(bytes)),
            Datum::Scalar(Token::Null) => Ok(None),
            other => Err(error!(
                InvalidArgument,
                "expected bytes, not {}",
                other.describe()
            )),
        }
    }
}

/// Makes the packed changes in order, up to the first that is refused.
#[inline]
pub(crate) fn apply_packed(message: &mut Message, changes: &[u8], side: &[u8]) -> Result<()> {
    let mut packed = Packed {
        rest: changes,
        side,
    };
    while let Some(change) = packed.rest.split_off_first() {
        match *change {
            b'b' => match packed.plain()? {
                Some(Plain::Text(text)) => message.set_content(BodyType::Text, text)?,
                Some(Plain::Bytes(bytes)) => message.set_content(BodyType::Bytes, bytes)?,
                Some(other) => message.set_body(other)?,
                None => message.set_body(packed.datum().map_err(|cause| cause.context("body"))?)?,
            },
            b'p' => match (packed.sized()?, packed.plain()?) {
                (name, Some(plain)) => message.write_plain_property(name, plain)?,
                (name, None) => message.write_property(
                    name,
                    &packed.datum().map_err(|cause| in_property(name, cause))?,
                )?,
            },
            b'j' => match (packed.sized()?, packed.plain()?) {
                (name, Some(plain)) => message.write_plain_jms_property(name, plain)?,
                (name, None) => message.write_jms_property(name, packed.datum()?)?,
            },
            b'f' => {
                let field = packed.field()?;
                message.set(
                    field,
                    packed
                        .datum()
                        .map_err(|cause| cause.context(field.name()))?,
                )?;
            }

            other => apply_other(message, other, &mut packed)?,
        }
    }
    Ok(())
}

#[inline(never)]
fn apply_other(message: &mut Message, change: u8, packed: &mut Packed<'_>) -> Result<()> {
    match change {
        b'x' => message.delete_property(packed.name()?).map(drop),
        b'P' => {
            let properties = (0..packed.count()?).map(|_| packed.named());
            message.set_properties(properties.collect::<Result<Vec<_>>>()?)
        }
        b'q' => {
            let (name, value) = packed.named()?;
            message.set_qualified(name, value)
        }
        b'Q' => message.clear_qualified(),
        b'J' => message.clear_jms_properties(),
        b'e' => {
            let kind = packed.byte()?;
            let known = BodyType::ALL.get(usize::from(kind));
            message.set_empty_body(*known.ok_or_else(|| unknown("body type", kind))?)
        }
        b'w' => message.append_body(packed.run()?.unwrap_or_default()),
        b'a' => match packed.run()? {
            Some(bytes) => message.set_attachment(bytes),
            None => message.clear_attachment(),
        },
        b'A' => message.append_attachment(packed.run()?.unwrap_or_default()),
        b'r' => message.set_trace_context_from(&packed.datum()?.into_value()?),
        b'R' => message.clear_reply_fields(),
        b'W' => {
            message.make_writable();
            Ok(())
        }
        _ => Err(unknown("change", change)),
    }
}

/// For wrappers: makes a message, which the caller owns, from changes in the packed format
/// (docs/message-packed.md). `side` is a run of bytes that they may refer to. Both are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_from_packed(
    changes: *const c_void,
    len: usize,
    side: *const c_void,
    side_len: usize,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        guard(err, || {
            create(out, |message| {
                apply_packed(
                    message,
                    slice(changes.cast(), len, "changes")?,
                    slice(side.cast(), side_len, "side")?,
                )
            })
        })
    }
}

/// For wrappers: makes changes in the packed format in order, up to the first that is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_apply(
    m: ferry_message,
    changes: *const c_void,
    len: usize,
    side: *const c_void,
    side_len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            apply_packed(
                message,
                slice(changes.cast(), len, "changes")?,
                slice(side.cast(), side_len, "side")?,
            )
        })
    }
}
