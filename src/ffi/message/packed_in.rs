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
use crate::message::{BodyType, Datum, Destination, Field, Message, in_property};

/// A position in packed bytes.
pub(super) struct Packed<'a> {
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

    #[inline(always)]
    pub fn datum(&mut self) -> Result<Datum<'a>> {
        self.datum_at(0)
    }

    #[inline(always)]
    fn datum_at(&mut self, depth: usize) -> Result<Datum<'a>> {
        Ok(Datum::Scalar(match self.byte()? {
            b's' => Token::String(self.sized()?),
            b'y' => Token::Binary(self.sized()?),
            b'S' if depth == 0 => Token::String(self.side),
            b'Y' if depth == 0 => Token::Binary(self.side),
            b'?' => Token::Bool(self.byte()? != 0),
            b'i' => Token::Int(i32::from_le_bytes(*self.fixed()?)),
            b'q' => Token::Long(i64::from_le_bytes(*self.fixed()?)),
            b'z' => return Ok(Datum::narrowest(i64::from_le_bytes(*self.fixed()?))),
            tag => return self.other_datum(tag, depth),
        }))
    }

    #[inline(never)]
    fn other_datum(&mut self, tag: u8, depth: usize) -> Result<Datum<'a>> {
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
            b'O' if depth == 0 => Value::java_object(self.side.into()).into(),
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
            b'b' => message.set_body(packed.datum().map_err(|cause| cause.context("body"))?)?,
            b'p' => {
                let name = packed.sized()?;
                let value = packed.datum().map_err(|cause| in_property(name, cause))?;
                message.write_property(name, &value)?;
            }
            b'f' => {
                let field = packed.field()?;
                message.set(
                    field,
                    packed
                        .datum()
                        .map_err(|cause| cause.context(field.name()))?,
                )?;
            }
            b'j' => message.write_jms_property(packed.sized()?, packed.datum()?)?,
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
            let properties = (0..packed.count()?).map(|_| Ok((packed.name()?, packed.datum()?)));
            message.set_properties(properties.collect::<Result<Vec<_>>>()?)
        }
        b'q' => message.set_qualified(packed.name()?, packed.datum()?),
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
