//! Decoding: tokens that borrow from the input, and whole values built from them.

use super::code::*;
use super::value::{Array, Described, Type, Value};
use crate::error::{Error, Result, error};

/// How deeply values may nest.
pub const MAX_DEPTH: usize = 64;

/// How many array elements of no width (nulls, say) one value may hold. They cost memory and no
/// input, so the input's length does not bound them.
const MAX_EMPTY_ELEMENTS: usize = 65_536;

/// One step of an encoded value. What a list, map, array or described value holds comes after it.
///
/// Text is not checked until [`utf8`] is asked, so comparing names costs no validation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Token<'a> {
    Null,
    Bool(bool),
    UByte(u8),
    UShort(u16),
    UInt(u32),
    ULong(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal32(&'a [u8; 4]),
    Decimal64(&'a [u8; 8]),
    Decimal128(&'a [u8; 16]),
    Char(char),
    Timestamp(i64),
    Uuid(&'a [u8; 16]),
    Binary(&'a [u8]),
    String(&'a [u8]),
    Symbol(&'a [u8]),
    /// This many values follow.
    List(u32),
    /// This many pairs of key and value follow.
    Map(u32),
    /// A constructor and this many elements follow.
    Array(u32),
    /// A descriptor and a value follow.
    Described,
}

/// A position in encoded AMQP values.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

/// The text of a string or symbol token.
#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|cause| error!(Malformed, "text is not UTF-8: {cause}"))
}

#[cold]
fn truncated() -> Error {
    error!(Malformed, "an AMQP value is truncated")
}

#[cold]
fn unknown_code(code: u8) -> Error {
    error!(Malformed, "{code:#04x} is not an AMQP format code")
}

impl<'a> Reader<'a> {
    /// A reader at the start of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Whether everything has been read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Result<&'a [u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(truncated)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<u8> {
        Ok(self.fixed::<1>()?[0])
    }

    #[inline(always)]
    fn take(&mut self, len: u32) -> Result<&'a [u8]> {
        self.rest.split_off(..len as usize).ok_or_else(truncated)
    }

    /// A size or count, whose width is in the format code.
    #[inline(always)]
    fn number(&mut self, code: u8) -> Result<u32> {
        if code & 0x10 == 0 {
            Ok(self.byte()?.into())
        } else {
            Ok(u32::from_be_bytes(*self.fixed()?))
        }
    }

    #[inline(always)]
    fn sized(&mut self, code: u8) -> Result<&'a [u8]> {
        let len = self.number(code)?;
        self.take(len)
    }

    // The size is passed over: some writers get it wrong, and the count is enough.
    #[inline(always)]
    fn count(&mut self, code: u8) -> Result<u32> {
        self.number(code)?;
        self.number(code)
    }

    /// The next token.
    #[inline(always)]
    pub fn token(&mut self) -> Result<Token<'a>> {
        let code = self.byte()?;
        self.token_of(code)
    }

    #[inline(always)]
    fn token_of(&mut self, code: u8) -> Result<Token<'a>> {
        Ok(match code {
            DESCRIBED => Token::Described,
            NULL => Token::Null,
            TRUE => Token::Bool(true),
            FALSE => Token::Bool(false),
            BOOLEAN => Token::Bool(self.byte()? != 0),
            UBYTE => Token::UByte(self.byte()?),
            USHORT => Token::UShort(u16::from_be_bytes(*self.fixed()?)),
            UINT0 => Token::UInt(0),
            SMALL_UINT => Token::UInt(self.byte()?.into()),
            UINT => Token::UInt(u32::from_be_bytes(*self.fixed()?)),
            ULONG0 => Token::ULong(0),
            SMALL_ULONG => Token::ULong(self.byte()?.into()),
            ULONG => Token::ULong(u64::from_be_bytes(*self.fixed()?)),
            BYTE => Token::Byte(self.byte()?.cast_signed()),
            SHORT => Token::Short(i16::from_be_bytes(*self.fixed()?)),
            SMALL_INT => Token::Int(self.byte()?.cast_signed().into()),
            INT => Token::Int(i32::from_be_bytes(*self.fixed()?)),
            SMALL_LONG => Token::Long(self.byte()?.cast_signed().into()),
            LONG => Token::Long(i64::from_be_bytes(*self.fixed()?)),
            FLOAT => Token::Float(f32::from_be_bytes(*self.fixed()?)),
            DOUBLE => Token::Double(f64::from_be_bytes(*self.fixed()?)),
            DECIMAL32 => Token::Decimal32(self.fixed()?),
            DECIMAL64 => Token::Decimal64(self.fixed()?),
            DECIMAL128 => Token::Decimal128(self.fixed()?),
            CHAR => Token::Char(character(u32::from_be_bytes(*self.fixed()?))?),
            TIMESTAMP => Token::Timestamp(i64::from_be_bytes(*self.fixed()?)),
            UUID => Token::Uuid(self.fixed()?),
            BINARY8 | BINARY32 => Token::Binary(self.sized(code)?),
            STRING8 | STRING32 => Token::String(self.sized(code)?),
            SYMBOL8 | SYMBOL32 => Token::Symbol(self.sized(code)?),
            LIST0 => Token::List(0),
            LIST8 | LIST32 => Token::List(self.count(code)?),
            MAP8 | MAP32 => Token::Map(pairs(self.count(code)?)?),
            ARRAY8 | ARRAY32 => Token::Array(self.count(code)?),
            _ => return Err(unknown_code(code)),
        })
    }

    /// Passes over one whole value, trusting its size field, and returns its encoding.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        let start = self.rest;
        let mut values = 1_usize;
        while values > 0 {
            let code = self.byte()?;
            let len = match code >> 4 {
                0x4 => 0,
                0x5..=0x9 => 1 << ((code >> 4) - 5),
                0xa..=0xf => self.number(code)?,
                _ if code == DESCRIBED => {
                    values += 1;
                    continue;
                }
                _ => return Err(unknown_code(code)),
            };
            self.take(len)?;
            values -= 1;
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// Reads the start of a described value, and gives its descriptor as a number. A descriptor
    /// with no known number gives `u64::MAX`.
    #[inline(always)]
    pub fn descriptor(&mut self) -> Result<u64> {
        if let [DESCRIBED, SMALL_ULONG, descriptor, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok((*descriptor).into());
        }
        self.unusual_descriptor()
    }

    #[cold]
    fn unusual_descriptor(&mut self) -> Result<u64> {
        if self.byte()? != DESCRIBED {
            return Err(error!(Malformed, "expected a described AMQP value"));
        }
        Ok(match Reader::new(self.skip()?).token()? {
            Token::ULong(descriptor) => descriptor,
            Token::Symbol(name) => descriptor_named(name).unwrap_or(u64::MAX),
            _ => u64::MAX,
        })
    }

    /// Decodes one whole value, following counts and not size fields.
    pub fn value(&mut self) -> Result<Value> {
        let mut builder = Builder {
            reader: self,
            empty_elements: 0,
        };
        builder.value(0)
    }
}

#[inline]
fn character(code_point: u32) -> Result<char> {
    char::from_u32(code_point)
        .ok_or_else(|| error!(Malformed, "{code_point:#x} is not a Unicode character"))
}

#[inline]
fn pairs(count: u32) -> Result<u32> {
    if count % 2 == 1 {
        return Err(error!(Malformed, "an AMQP map has a key without a value"));
    }
    Ok(count / 2)
}

struct Builder<'r, 'a> {
    reader: &'r mut Reader<'a>,
    empty_elements: usize,
}

impl Builder<'_, '_> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        let code = self.reader.byte()?;
        self.value_of(code, depth)
    }

    // Collecting results grows each vector as elements really arrive, whatever the count claims.
    fn value_of(&mut self, code: u8, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(error!(
                Malformed,
                "values nest deeper than the limit of {MAX_DEPTH} levels"
            ));
        }
        // Some writers leave out the constructor of an empty array, which only its size shows.
        if let (ARRAY8, [1, 0, rest @ ..]) | (ARRAY32, [0, 0, 0, 4, 0, 0, 0, 0, rest @ ..]) =
            (code, self.reader.rest)
        {
            self.reader.rest = rest;
            return Ok(Value::Array(Box::new(Array {
                descriptors: Vec::new(),
                element_type: Type::Null,
                elements: Vec::new(),
            })));
        }
        let inner = depth + 1;
        Ok(match self.reader.token_of(code)? {
            Token::Null => Value::Null,
            Token::Bool(v) => Value::Bool(v),
            Token::UByte(v) => Value::UByte(v),
            Token::UShort(v) => Value::UShort(v),
            Token::UInt(v) => Value::UInt(v),
            Token::ULong(v) => Value::ULong(v),
            Token::Byte(v) => Value::Byte(v),
            Token::Short(v) => Value::Short(v),
            Token::Int(v) => Value::Int(v),
            Token::Long(v) => Value::Long(v),
            Token::Float(v) => Value::Float(v),
            Token::Double(v) => Value::Double(v),
            Token::Decimal32(v) => Value::Decimal32(*v),
            Token::Decimal64(v) => Value::Decimal64(*v),
            Token::Decimal128(v) => Value::Decimal128(*v),
            Token::Char(v) => Value::Char(v),
            Token::Timestamp(v) => Value::Timestamp(v),
            Token::Uuid(v) => Value::Uuid(*v),
            Token::Binary(v) => Value::Binary(v.into()),
            Token::String(v) => Value::String(utf8(v)?.into()),
            Token::Symbol(v) => Value::Symbol(utf8(v)?.into()),
            Token::List(count) => Value::List(
                (0..count)
                    .map(|_| self.value(inner))
                    .collect::<Result<_>>()?,
            ),
            Token::Map(pairs) => Value::Map(
                (0..pairs)
                    .map(|_| Ok((self.value(inner)?, self.value(inner)?)))
                    .collect::<Result<_>>()?,
            ),
            Token::Array(count) => Value::Array(Box::new(self.array(count, inner)?)),
            Token::Described => Value::Described(Box::new(Described {
                descriptor: self.value(inner)?,
                value: self.value(inner)?,
            })),
        })
    }

    fn array(&mut self, count: u32, depth: usize) -> Result<Array> {
        let mut descriptors = Vec::new();
        let code = loop {
            match self.reader.byte()? {
                DESCRIBED => descriptors.push(self.value(depth + descriptors.len())?),
                code => break code,
            }
        };
        let element_type = element_type(code)?;
        if code >> 4 == 0x4 {
            self.empty_elements += count as usize;
            if self.empty_elements > MAX_EMPTY_ELEMENTS {
                return Err(error!(
                    Malformed,
                    "arrays hold more than the limit of {MAX_EMPTY_ELEMENTS} empty elements"
                ));
            }
        }
        let elements = (0..count)
            .map(|_| self.value_of(code, depth))
            .collect::<Result<_>>()?;
        Ok(Array {
            descriptors,
            element_type,
            elements,
        })
    }
}

/// The type that a format code stands for, which is the type of its all-zero value.
fn element_type(code: u8) -> Result<Type> {
    if matches!(code, ARRAY8 | ARRAY32) {
        return Ok(Type::Array);
    }
    let mut zero = [0; 17];
    zero[0] = code;
    let value = Reader::new(&zero).value()?;
    value.type_of().ok_or_else(|| unknown_code(code))
}
