//! A value on its way into or out of a message, borrowed where it can be.

use uuid::Uuid;

use super::quick::append;
use super::{Destination, check_size};
use crate::amqp::{Described, MAX_DEPTH, Reader, Token, Value, Writer, code};
use crate::error::{Error, Result, error};

const DESTINATION: &str = "ferrymq:destination";
const JAVA_OBJECT: &str = "ferrymq:java-object";

/// Any value that a setter takes. Numbers, `&str`, `&[u8]`, [`Destination`] and [`Value`] all
/// convert into one.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    /// A value that holds no others. Its text is checked where it is stored or handed out.
    Scalar(Token<'a>),
    /// Any value.
    Owned(Value),
}

impl<'a> Datum<'a> {
    /// The null value.
    pub const NULL: Self = Self::Scalar(Token::Null);

    pub(crate) fn decode(encoded: &'a [u8]) -> Result<Self> {
        match Reader::new(encoded).token()? {
            token if is_nested(token) => Reader::new(encoded).value().map(Self::Owned),
            token => Ok(Self::Scalar(token)),
        }
    }

    /// The value, or the start of it if it holds others.
    #[inline(always)]
    pub fn token(&self) -> Token<'_> {
        match self {
            Self::Scalar(token) => *token,
            Self::Owned(value) => value.token(),
        }
    }

    /// The value of an integer of any width.
    #[inline]
    pub(crate) fn integer(&self) -> Option<i128> {
        integer(self.token())
    }

    /// The text of a string or symbol, if it is one and is UTF-8.
    pub(crate) fn text(&self) -> Option<&str> {
        text(self.token())
    }

    /// A value that borrows nothing.
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Scalar(token) => scalar_value(token),
            Self::Owned(value) => Ok(value),
        }
    }

    /// Refuses what could not be encoded, or not decoded again.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Scalar(Token::String(text) | Token::Symbol(text)) => check_text(text),
            Self::Scalar(Token::Binary(bytes)) => check_size(bytes.len()),
            Self::Scalar(token) if is_nested(*token) => Err(not_scalar()),
            Self::Scalar(_) => Ok(()),
            Self::Owned(value) => check_size(least_size(value, 0)?),
        }
    }

    /// Appends the encoding of a value that has passed [`Self::check`].
    #[inline(always)]
    pub(super) fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Scalar(Token::String(text)) => put_sized(out, code::STRING8, text),
            Self::Scalar(Token::Bool(value)) => out.put_bool(value),
            Self::Scalar(Token::Int(value)) => out.put_int(value),
            Self::Scalar(Token::Long(value)) => out.put_long(value),
            _ => self.put_uncommon(out),
        }
    }

    fn put_uncommon(&self, out: &mut Vec<u8>) {
        match self {
            Self::Scalar(Token::Binary(bytes)) => out.put_binary(bytes),
            Self::Scalar(token) => out.put_value(&scalar_value(*token).unwrap_or_default()),
            Self::Owned(value) => out.put_value(value),
        }
    }
}

#[inline(always)]
pub(super) fn put_sized(out: &mut Vec<u8>, code8: u8, bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(len) => append(out, [&[code8, len], bytes]),
        Err(_) => put_long_run(out, code8, bytes),
    }
}

#[inline(never)]
fn put_long_run(out: &mut Vec<u8>, code8: u8, bytes: &[u8]) {
    out.put_length(code8, bytes.len());
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub(super) fn is_nested(token: Token<'_>) -> bool {
    matches!(
        token,
        Token::List(_) | Token::Map(_) | Token::Array(_) | Token::Described
    )
}

#[inline(always)]
pub(super) fn integer(token: Token<'_>) -> Option<i128> {
    Some(match token {
        Token::UByte(v) => v.into(),
        Token::UShort(v) => v.into(),
        Token::UInt(v) => v.into(),
        Token::ULong(v) => v.into(),
        Token::Byte(v) => v.into(),
        Token::Short(v) => v.into(),
        Token::Int(v) => v.into(),
        Token::Long(v) | Token::Timestamp(v) => v.into(),
        _ => return None,
    })
}

#[inline(always)]
pub(super) fn long(token: Token<'_>) -> Option<i64> {
    integer(token)?.try_into().ok()
}

#[inline]
pub(super) fn text(token: Token<'_>) -> Option<&str> {
    match token {
        Token::String(bytes) | Token::Symbol(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}

/// Refuses a caller's text that is not UTF-8, or is past the size limit.
#[inline(always)]
pub(super) fn check_text(text: &[u8]) -> Result<()> {
    check_size(text.len())?;
    if is_ascii(text) {
        Ok(())
    } else {
        check_utf8(text)
    }
}

/// As `<[u8]>::is_ascii`, but with no loop for the short names and values that most are.
#[inline(always)]
pub(crate) fn is_ascii(text: &[u8]) -> bool {
    if let (Some(first), Some(last), ..=8) = (text.first_chunk(), text.last_chunk(), text.len()) {
        return (u32::from_ne_bytes(*first) | u32::from_ne_bytes(*last)) & 0x8080_8080 == 0;
    }
    let (words, _) = text.as_chunks();
    match text.last_chunk() {
        Some(last) => {
            let bits = words.iter().fold(u64::from_ne_bytes(*last), |bits, word| {
                bits | u64::from_ne_bytes(*word)
            });
            bits & 0x8080_8080_8080_8080 == 0
        }
        None => text.is_ascii(),
    }
}

fn check_utf8(text: &[u8]) -> Result<()> {
    match str::from_utf8(text) {
        Ok(_) => Ok(()),
        Err(cause) => Err(error!(InvalidArgument, "text is not UTF-8: {cause}")),
    }
}

#[cold]
fn not_scalar() -> Error {
    error!(
        InvalidArgument,
        "a list, map, array or described value must be given whole"
    )
}

/// A lower bound of the encoded size, close enough that no size field can overflow unnoticed.
fn least_size(value: &Value, depth: usize) -> Result<usize> {
    if depth > MAX_DEPTH {
        return Err(error!(
            InvalidArgument,
            "values nest deeper than the limit of {MAX_DEPTH} levels"
        ));
    }
    let inner = |value| least_size(value, depth + 1);
    Ok(1 + match value {
        Value::Binary(bytes) => bytes.len(),
        Value::String(text) | Value::Symbol(text) => text.len(),
        Value::List(values) => values.iter().map(inner).sum::<Result<usize>>()?,
        Value::Array(array) => array.elements().iter().map(inner).sum::<Result<usize>>()?,
        Value::Map(entries) => {
            let sizes = entries
                .iter()
                .flat_map(|(key, value)| [inner(key), inner(value)]);
            sizes.sum::<Result<usize>>()?
        }
        Value::Described(described) => inner(&described.descriptor)? + inner(&described.value)?,
        _ => 0,
    })
}

macro_rules! scalars {
    (copied: $($copied:ident $type:ty),+; arrays: $($array:ident),+) => {
        fn scalar_value(token: Token<'_>) -> Result<Value> {
            Ok(match token {
                $(Token::$copied(v) => Value::$copied(v),)+
                $(Token::$array(v) => Value::$array(*v),)+
                Token::Null => Value::Null,
                Token::Timestamp(v) => Value::Timestamp(v),
                Token::Binary(v) => Value::Binary(v.into()),
                Token::String(v) => Value::String(crate::amqp::utf8(v)?.into()),
                Token::Symbol(v) => Value::Symbol(crate::amqp::utf8(v)?.into()),
                _ => return Err(not_scalar()),
            })
        }

        impl Value {
            /// The value as a token; for one that holds others, the token that starts it.
            pub fn token(&self) -> Token<'_> {
                match self {
                    $(Self::$copied(v) => Token::$copied(*v),)+
                    $(Self::$array(v) => Token::$array(v),)+
                    Self::Null => Token::Null,
                    Self::Timestamp(v) => Token::Timestamp(*v),
                    Self::Binary(v) => Token::Binary(v),
                    Self::String(v) => Token::String(v.as_bytes()),
                    Self::Symbol(v) => Token::Symbol(v.as_bytes()),
                    Self::List(v) => Token::List(v.len() as u32),
                    Self::Map(v) => Token::Map(v.len() as u32),
                    Self::Array(v) => Token::Array(v.elements().len() as u32),
                    Self::Described(_) => Token::Described,
                }
            }
        }

        $(
            impl From<$type> for Value {
                fn from(value: $type) -> Self {
                    Self::$copied(value)
                }
            }

            impl From<$type> for Datum<'_> {
                #[inline(always)]
                fn from(value: $type) -> Self {
                    Self::Scalar(Token::$copied(value))
                }
            }
        )+
    };
}

scalars! {
    copied: Bool bool, UByte u8, UShort u16, UInt u32, ULong u64, Byte i8, Short i16, Int i32,
        Long i64, Float f32, Double f64, Char char;
    arrays: Decimal32, Decimal64, Decimal128, Uuid
}

macro_rules! owned {
    ($($type:ty => |$value:ident| $convert:expr;)+) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $convert
            }
        }

        impl From<$type> for Datum<'_> {
            fn from(value: $type) -> Self {
                Self::Owned(value.into())
            }
        }
    )+};
}

owned! {
    String => |text| Self::String(text);
    Vec<u8> => |bytes| Self::Binary(bytes);
    Vec<Value> => |values| Self::List(values);
    Uuid => |uuid| Self::Uuid(uuid.into_bytes());
    &Destination => |destination| Self::destination(destination.to_string());
    &[Destination] => |path| Self::List(path.iter().map(Self::from).collect());
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl<'a> From<&'a str> for Datum<'a> {
    #[inline(always)]
    fn from(text: &'a str) -> Self {
        Self::Scalar(Token::String(text.as_bytes()))
    }
}

impl<'a> From<&'a [u8]> for Datum<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self::Scalar(Token::Binary(bytes))
    }
}

impl From<Value> for Datum<'_> {
    fn from(value: Value) -> Self {
        Self::Owned(value)
    }
}

impl Value {
    /// A map with string keys.
    pub fn map<K: Into<String>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        let entry = |(key, value): (K, V)| (Self::String(key.into()), value.into());
        Self::Map(entries.into_iter().map(entry).collect())
    }

    /// A serialized Java object, which is never looked into.
    pub fn java_object(serialized: Vec<u8>) -> Self {
        Self::named(JAVA_OBJECT, Self::Binary(serialized))
    }

    /// The bytes of a serialized Java object.
    pub fn as_java_object(&self) -> Option<&[u8]> {
        match self.under(JAVA_OBJECT)? {
            Self::Binary(serialized) => Some(serialized),
            _ => None,
        }
    }

    /// The text of a destination, which parses into a [`Destination`].
    pub fn as_destination(&self) -> Option<&str> {
        self.under(DESTINATION)?.as_str()
    }

    fn destination(text: String) -> Self {
        Self::named(DESTINATION, Self::String(text))
    }

    pub(super) fn named(name: &str, value: Self) -> Self {
        let descriptor = Self::Symbol(name.into());
        Self::Described(Box::new(Described { descriptor, value }))
    }

    pub(super) fn under(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Described(d) if d.descriptor.as_str() == Some(name) => Some(&d.value),
            _ => None,
        }
    }
}
