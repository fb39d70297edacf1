//! `ferry_value`: any value of a message, as C sees it.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::space::Space;
use crate::amqp::{MAX_DEPTH, Reader, Token, Value, Writer, utf8};
use crate::error::{Result, error};
use crate::ffi::guard::{c_text, slice, text};
use crate::message::{Datum, Destination, MAX_MESSAGE_SIZE, Plain, Rules, ValueType};

/// The type of a `ferry_value`: one of the `FERRY_TYPE_*` constants.
pub type ferry_type = u32;

/// No value: a field that is not set, or a property that is not there.
pub const FERRY_TYPE_ABSENT: ferry_type = 0;
/// Asks a getter for a value in whatever type it has.
pub const FERRY_TYPE_ANY: ferry_type = 0;
/// 0 or 1 in `integer`.
pub const FERRY_TYPE_BOOL: ferry_type = 1;
/// 8 bits, signed, in `integer`.
pub const FERRY_TYPE_BYTE: ferry_type = 2;
/// 16 bits, signed, in `integer`.
pub const FERRY_TYPE_SHORT: ferry_type = 3;
/// 32 bits, signed, in `integer`.
pub const FERRY_TYPE_INT: ferry_type = 4;
/// 64 bits, signed, in `integer`.
pub const FERRY_TYPE_LONG: ferry_type = 5;
/// 8 bits, unsigned, in `integer`.
pub const FERRY_TYPE_UBYTE: ferry_type = 6;
/// 16 bits, unsigned, in `integer`.
pub const FERRY_TYPE_USHORT: ferry_type = 7;
/// 32 bits, unsigned, in `integer`.
pub const FERRY_TYPE_UINT: ferry_type = 8;
/// 64 bits, unsigned: cast `integer` to and from `uint64_t`.
pub const FERRY_TYPE_ULONG: ferry_type = 9;
/// A 32-bit float in `real`.
pub const FERRY_TYPE_FLOAT: ferry_type = 10;
/// A 64-bit float in `real`.
pub const FERRY_TYPE_DOUBLE: ferry_type = 11;
/// A Unicode code point in `integer`.
pub const FERRY_TYPE_CHAR: ferry_type = 12;
/// `len` bytes of UTF-8 at `data`.
pub const FERRY_TYPE_STRING: ferry_type = 13;
/// `len` bytes at `data`.
pub const FERRY_TYPE_BYTES: ferry_type = 14;
/// 16 bytes at `data`, with `len` 16.
pub const FERRY_TYPE_UUID: ferry_type = 15;
/// Milliseconds since 1970 in `integer`.
pub const FERRY_TYPE_TIMESTAMP: ferry_type = 16;
/// The text of a destination, such as `topic://prices`: `len` bytes at `data`.
pub const FERRY_TYPE_DESTINATION: ferry_type = 17;
/// `len` of `ferry_entry` at `data`.
pub const FERRY_TYPE_MAP: ferry_type = 18;
/// `len` of `ferry_value` at `data`.
pub const FERRY_TYPE_STREAM: ferry_type = 19;
/// A serialized Java object: `len` bytes at `data`.
pub const FERRY_TYPE_OBJECT: ferry_type = 20;
/// The null value.
pub const FERRY_TYPE_NULL: ferry_type = 21;
/// A value of any other AMQP type, such as a decimal: `len` bytes of its encoding at `data`.
pub const FERRY_TYPE_AMQP: ferry_type = 22;

/// Any value. Its `type` says which other members count.
///
/// A setter copies it, with all that it points to. A getter points it into the caller's
/// `ferry_space`, and puts a NUL after text and bytes that `len` does not count. There is never
/// anything to free.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferry_value {
    /// One of the `FERRY_TYPE_*` constants.
    pub r#type: ferry_type,
    /// A boolean, integer, character or timestamp.
    pub integer: i64,
    /// A float or double.
    pub real: f64,
    /// Text, bytes, or the items of a map or stream.
    pub data: *const c_void,
    /// How many bytes or items are at `data`.
    pub len: usize,
}

/// A property, or an entry of a map. Another client's key that is not a string is given as text.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferry_entry {
    /// UTF-8 that ends with NUL.
    pub name: *const c_char,
    /// What it holds.
    pub value: ferry_value,
}

/// The type that a getter is asked for.
#[inline]
pub(super) fn value_type(wanted: ferry_type) -> Result<ValueType> {
    let known = ValueType::ALL.get(wanted as usize).copied();
    known.ok_or_else(|| {
        error!(
            InvalidArgument,
            "{wanted} is not a type that can be asked for"
        )
    })
}

/// Decodes exactly one value that a caller gave in the AMQP encoding.
pub(super) fn decode_whole(encoded: &[u8]) -> Result<Value> {
    let mut reader = Reader::new(encoded);
    match reader.value()? {
        value if reader.is_empty() => Ok(value),
        _ => Err(error!(Malformed, "bytes follow the end of an AMQP value")),
    }
}

pub(super) fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_value(value);
    bytes
}

#[inline]
pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(error!(
            InvalidArgument,
            "values nest deeper than the limit of {MAX_DEPTH} levels"
        ));
    }
    Ok(())
}

impl ferry_value {
    pub(super) const ABSENT: Self = Self::number(FERRY_TYPE_ABSENT, 0);

    #[inline(always)]
    pub(super) const fn number(r#type: ferry_type, integer: i64) -> Self {
        Self {
            r#type,
            integer,
            real: 0.0,
            data: ptr::null(),
            len: 0,
        }
    }

    #[inline(always)]
    pub(super) fn at<T>(r#type: ferry_type, data: *const T, len: usize) -> Self {
        Self {
            data: data.cast(),
            len,
            ..Self::number(r#type, 0)
        }
    }

    /// The caller's value, if it is a plain one.
    ///
    /// # Safety
    /// As for [`Self::to_datum`].
    #[inline(always)]
    pub(super) unsafe fn to_plain<'a>(self) -> Option<Plain<'a>> {
        let is_run = !self.data.is_null() && self.len <= MAX_MESSAGE_SIZE;
        // SAFETY: it is not null, its size is possible, and the caller vouches for the rest.
        let bytes = || unsafe { std::slice::from_raw_parts(self.data.cast(), self.len) };
        Some(match self.r#type {
            FERRY_TYPE_STRING if is_run => Plain::Text(bytes()),
            FERRY_TYPE_BYTES if is_run => Plain::Bytes(bytes()),
            FERRY_TYPE_BOOL => Plain::Bool(self.integer != 0),
            FERRY_TYPE_INT => Plain::Int(self.integer.try_into().ok()?),
            FERRY_TYPE_LONG => Plain::Long(self.integer),
            _ => return None,
        })
    }

    /// The caller's value. An absent one is null.
    ///
    /// # Safety
    /// What it points to is as its type says, and stays unchanged for `'a`.
    pub(super) unsafe fn to_datum<'a>(self) -> Result<Datum<'a>> {
        // SAFETY: the caller vouches for the same.
        unsafe { self.to_nested_datum(0, &mut 0) }
    }

    /// `size` adds up what has been read, since C can point to one large value many times.
    #[inline(never)]
    unsafe fn to_nested_datum<'a>(self, depth: usize, size: &mut usize) -> Result<Datum<'a>> {
        check_depth(depth)?;
        let has_data = matches!(
            self.r#type,
            FERRY_TYPE_STRING | FERRY_TYPE_BYTES | FERRY_TYPE_DESTINATION
                ..=FERRY_TYPE_OBJECT | FERRY_TYPE_AMQP
        );
        *size = size.saturating_add(if has_data { self.len } else { 0 });
        if *size > MAX_MESSAGE_SIZE {
            return Err(error!(
                InvalidArgument,
                "the value is past the message size limit of {} MiB",
                MAX_MESSAGE_SIZE >> 20
            ));
        }
        const DATA: &str = "the value's data";
        let narrow = |to| {
            let number = Datum::from(self.integer).convert(to, Rules::Lossless);
            number.map_err(|_| {
                error!(
                    InvalidArgument,
                    "{} does not fit the type {to}", self.integer
                )
            })
        };
        // SAFETY: throughout, the caller vouches that `data` points to what the type says.
        unsafe {
            let bytes = || slice(self.data.cast::<u8>(), self.len, DATA);
            let mut inner = |value: ferry_value| match value.to_nested_datum(depth + 1, size)? {
                Datum::Scalar(Token::String(utf8)) => {
                    Ok(text(utf8.as_ptr().cast(), utf8.len(), "a string")?.into())
                }
                other => other.into_value(),
            };
            Ok(match self.r#type {
                FERRY_TYPE_ABSENT | FERRY_TYPE_NULL => Datum::NULL,
                FERRY_TYPE_STRING => Plain::Text(bytes()?).into(),
                FERRY_TYPE_BYTES => bytes()?.into(),
                FERRY_TYPE_BOOL => (self.integer != 0).into(),
                FERRY_TYPE_ULONG => self.integer.cast_unsigned().into(),
                FERRY_TYPE_BYTE..=FERRY_TYPE_UINT | FERRY_TYPE_TIMESTAMP => {
                    narrow(value_type(self.r#type)?)?
                }
                FERRY_TYPE_FLOAT if self.real.is_finite() && (self.real as f32).is_infinite() => {
                    return Err(error!(
                        InvalidArgument,
                        "{:e} does not fit the type float", self.real
                    ));
                }
                FERRY_TYPE_FLOAT => (self.real as f32).into(),
                FERRY_TYPE_DOUBLE => self.real.into(),
                FERRY_TYPE_CHAR => character(self.integer)?.into(),
                FERRY_TYPE_UUID => {
                    let uuid = bytes()?.try_into();
                    Datum::Scalar(Token::Uuid(
                        uuid.map_err(|_| error!(InvalidArgument, "a UUID must be 16 bytes"))?,
                    ))
                }
                FERRY_TYPE_DESTINATION => {
                    (&text(self.data.cast(), self.len, DATA)?.parse::<Destination>()?).into()
                }
                FERRY_TYPE_OBJECT => Value::java_object(bytes()?.into()).into(),
                FERRY_TYPE_AMQP => decode_whole(bytes()?)?.into(),
                FERRY_TYPE_STREAM => {
                    let values = slice(self.data.cast::<Self>(), self.len, DATA)?.iter();
                    values
                        .map(|value| inner(*value))
                        .collect::<Result<Vec<_>>>()?
                        .into()
                }
                FERRY_TYPE_MAP => {
                    let entries = slice(self.data.cast::<ferry_entry>(), self.len, DATA)?.iter();
                    let entries =
                        entries.map(|e| Ok((c_text(e.name, "a name")?.into(), inner(e.value)?)));
                    Value::Map(entries.collect::<Result<_>>()?).into()
                }
                unknown => return Err(error!(InvalidArgument, "{unknown} is not a FERRY_TYPE")),
            })
        }
    }
}

pub(super) fn character(code_point: i64) -> Result<char> {
    let character = u32::try_from(code_point).ok().and_then(char::from_u32);
    character.ok_or_else(|| {
        error!(
            InvalidArgument,
            "{code_point:#x} is not a Unicode character"
        )
    })
}

impl Space<'_> {
    #[inline(always)]
    pub fn plain(&mut self, plain: Plain<'_>) -> Result<ferry_value> {
        Ok(match plain {
            Plain::Text(text) => self.run(FERRY_TYPE_STRING, checked(text)?),
            Plain::Bytes(bytes) => self.run(FERRY_TYPE_BYTES, bytes),
            Plain::Bool(flag) => ferry_value::number(FERRY_TYPE_BOOL, flag.into()),
            Plain::Int(number) => ferry_value::number(FERRY_TYPE_INT, number.into()),
            Plain::Long(number) => ferry_value::number(FERRY_TYPE_LONG, number),
        })
    }

    /// A copy of a value for the caller.
    #[inline(never)]
    pub fn datum(&mut self, datum: &Datum<'_>) -> Result<ferry_value> {
        match datum {
            Datum::Scalar(token) => self.token(*token),
            Datum::Owned(value) => self.value(value),
        }
    }

    #[inline(always)]
    pub fn run(&mut self, r#type: ferry_type, bytes: &[u8]) -> ferry_value {
        ferry_value::at(r#type, self.bytes(bytes), bytes.len())
    }

    #[inline(always)]
    fn token(&mut self, token: Token<'_>) -> Result<ferry_value> {
        let number = ferry_value::number;
        let real = |r#type, real| ferry_value {
            real,
            ..number(r#type, 0)
        };
        Ok(match token {
            Token::Null => number(FERRY_TYPE_NULL, 0),
            Token::Bool(v) => number(FERRY_TYPE_BOOL, v.into()),
            Token::Byte(v) => number(FERRY_TYPE_BYTE, v.into()),
            Token::Short(v) => number(FERRY_TYPE_SHORT, v.into()),
            Token::Int(v) => number(FERRY_TYPE_INT, v.into()),
            Token::Long(v) => number(FERRY_TYPE_LONG, v),
            Token::UByte(v) => number(FERRY_TYPE_UBYTE, v.into()),
            Token::UShort(v) => number(FERRY_TYPE_USHORT, v.into()),
            Token::UInt(v) => number(FERRY_TYPE_UINT, v.into()),
            Token::ULong(v) => number(FERRY_TYPE_ULONG, v.cast_signed()),
            Token::Char(v) => number(FERRY_TYPE_CHAR, u32::from(v).into()),
            Token::Timestamp(v) => number(FERRY_TYPE_TIMESTAMP, v),
            Token::Float(v) => real(FERRY_TYPE_FLOAT, v.into()),
            Token::Double(v) => real(FERRY_TYPE_DOUBLE, v),
            Token::Uuid(bytes) => self.run(FERRY_TYPE_UUID, bytes),
            Token::Binary(bytes) => self.run(FERRY_TYPE_BYTES, bytes),
            Token::String(text) | Token::Symbol(text) => {
                self.run(FERRY_TYPE_STRING, checked(text)?)
            }
            _ => self.other(token)?,
        })
    }

    #[cold]
    fn other(&mut self, token: Token<'_>) -> Result<ferry_value> {
        Ok(self.run(
            FERRY_TYPE_AMQP,
            &encoded(&Datum::Scalar(token).into_value()?),
        ))
    }

    #[inline(never)]
    fn value(&mut self, value: &Value) -> Result<ferry_value> {
        Ok(
            match (value, value.as_destination(), value.as_java_object()) {
                (_, Some(destination), _) => {
                    self.run(FERRY_TYPE_DESTINATION, destination.as_bytes())
                }
                (_, _, Some(serialized)) => self.run(FERRY_TYPE_OBJECT, serialized),
                (Value::Described(_), ..) => self.run(FERRY_TYPE_AMQP, &encoded(value)),
                (Value::List(values), ..) => self.stream(values)?,
                (Value::Array(array), ..) => self.stream(array.elements())?,
                (Value::Map(entries), ..) => {
                    let mut array = self.array(entries.len());
                    for (key, value) in entries {
                        let name = Datum::from(key.clone()).into_text();
                        let name = self
                            .bytes(name.text().unwrap_or_default().as_bytes())
                            .cast();
                        array.push(ferry_entry {
                            name,
                            value: self.value(value)?,
                        });
                    }
                    ferry_value::at(FERRY_TYPE_MAP, array.start(), entries.len())
                }
                _ => self.token(value.token())?,
            },
        )
    }

    fn stream(&mut self, values: &[Value]) -> Result<ferry_value> {
        let mut array = self.array(values.len());
        for value in values {
            array.push(self.value(value)?);
        }
        Ok(ferry_value::at(
            FERRY_TYPE_STREAM,
            array.start(),
            values.len(),
        ))
    }
}

/// A sender's text, refused if it is not UTF-8.
#[inline(always)]
pub(super) fn checked(text: &[u8]) -> Result<&[u8]> {
    if !crate::message::is_ascii(text) {
        utf8(text)?;
    }
    Ok(text)
}
