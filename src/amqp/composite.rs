//! Composite types: described lists whose fields are known by position.

use bytes::Bytes;

use super::code::{self, LIST8};
use super::{Array, Reader, Token, Type, Value, Writer, utf8};
use crate::error::{Error, Result, error};

/// A type that can be a field of a composite type.
pub trait Field: Sized {
    /// Decodes a value that is present and not null.
    fn read(reader: &mut Reader) -> Result<Self>;

    /// Encodes a value that is not absent.
    fn write(&self, out: &mut Vec<u8>);

    /// What a null or missing field stands for; a mandatory one has no such value.
    #[inline]
    fn absent() -> Option<Self> {
        None
    }

    /// Whether this value can be left out.
    #[inline]
    fn is_absent(&self) -> bool {
        false
    }
}

#[cold]
pub(super) fn unexpected(wanted: &str) -> Error {
    error!(Malformed, "expected an AMQP {wanted}")
}

/// The fields of one composite value, read in order.
pub(super) struct FieldReader<'r, 'a> {
    reader: &'r mut Reader<'a>,
    remaining: u32,
}

impl<'r, 'a> FieldReader<'r, 'a> {
    /// Starts on the list that follows a descriptor.
    #[inline(always)]
    pub fn new(reader: &'r mut Reader<'a>) -> Result<Self> {
        match reader.token()? {
            Token::List(remaining) => Ok(Self { reader, remaining }),
            _ => Err(unexpected("list")),
        }
    }

    #[inline(always)]
    pub fn next<T: Field>(&mut self, name: &str) -> Result<T> {
        if self.remaining > 0 {
            self.remaining -= 1;
            match self.reader.rest() {
                [code::NULL, rest @ ..] => *self.reader = Reader::new(rest),
                _ => return T::read(self.reader).map_err(|cause| cause.context(name)),
            }
        }
        T::absent().ok_or_else(|| error!(Malformed, "{name} is missing"))
    }

    /// Passes over fields that this implementation has no use for.
    #[inline(always)]
    pub fn finish(self) -> Result<()> {
        (0..self.remaining).try_for_each(|_| self.reader.skip().map(drop))
    }
}

/// Writes fields in order, leaving out absent ones at the end.
pub(super) struct FieldWriter<'a> {
    out: &'a mut Vec<u8>,
    count: usize,
    nulls_owed: usize,
}

impl FieldWriter<'_> {
    #[inline(always)]
    pub fn write(out: &mut Vec<u8>, descriptor: u64, fields: impl FnOnce(&mut FieldWriter)) {
        out.put_descriptor(descriptor);
        out.put_compound(LIST8, |out| {
            let mut writer = FieldWriter {
                out,
                count: 0,
                nulls_owed: 0,
            };
            fields(&mut writer);
            writer.count
        });
    }

    #[inline(always)]
    pub fn next(&mut self, field: &impl Field) {
        if field.is_absent() {
            self.nulls_owed += 1;
            return;
        }
        (0..self.nulls_owed).for_each(|_| self.out.put_null());
        self.count += std::mem::take(&mut self.nulls_owed) + 1;
        field.write(self.out);
    }
}

/// Defines a composite type and its codec. Fields are named as in the specification.
macro_rules! composite {
    ($(#[$doc:meta])* $name:ident = $descriptor:ident { $($field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[allow(missing_docs)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl $name {
            pub(super) const FIELDS: &[&str] = &[$(stringify!($field)),*];

            /// Decodes what follows the descriptor.
            #[inline(always)]
            pub(super) fn read_fields(reader: &mut $crate::amqp::Reader) -> $crate::Result<Self> {
                let mut fields = $crate::amqp::composite::FieldReader::new(reader)?;
                let value = Self {
                    $($field: fields.next(concat!(stringify!($name), ".", stringify!($field)))?,)*
                };
                fields.finish()?;
                Ok(value)
            }
        }

        impl $crate::amqp::Field for $name {
            fn read(reader: &mut $crate::amqp::Reader) -> $crate::Result<Self> {
                if reader.descriptor()? != $crate::amqp::code::$descriptor {
                    return Err($crate::amqp::composite::unexpected(stringify!($name)));
                }
                Self::read_fields(reader)
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                let descriptor = $crate::amqp::code::$descriptor;
                $crate::amqp::composite::FieldWriter::write(out, descriptor, |fields| {
                    $(fields.next(&self.$field);)*
                });
            }
        }
    };
}
pub(super) use composite;

macro_rules! primitive_fields {
    ($($type:ty, $wanted:literal: $token:pat => $value:expr, |$this:ident, $out:ident| $write:expr;)+) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(reader: &mut Reader) -> Result<Self> {
                match reader.token()? {
                    $token => Ok($value),
                    _ => Err(unexpected($wanted)),
                }
            }

            #[inline(always)]
            fn write(&self, $out: &mut Vec<u8>) {
                let $this = self;
                $write
            }
        }
    )+};
}

primitive_fields! {
    u8, "ubyte": Token::UByte(v) => v, |v, out| out.put_fixed(code::UBYTE, [*v]);
    u16, "ushort": Token::UShort(v) => v, |v, out| out.put_fixed(code::USHORT, v.to_be_bytes());
    u32, "uint": Token::UInt(v) => v, |v, out| out.put_uint(*v);
    u64, "ulong": Token::ULong(v) => v, |v, out| out.put_ulong(*v);
    String, "string": Token::String(v) | Token::Symbol(v) => utf8(v)?.into(), |v, out| out.put_string(v);
    Symbol, "symbol": Token::String(v) | Token::Symbol(v) => utf8(v)?.into(), |v, out| out.put_symbol(&v.0);
    Bytes, "binary": Token::Binary(v) => Bytes::copy_from_slice(v), |v, out| out.put_binary(v);
    Tag, "binary": Token::Binary(v) => Tag::new(v).ok_or_else(|| unexpected("tag of at most 32 bytes"))?,
        |v, out| out.put_binary(v.as_bytes());
}

impl Field for bool {
    #[inline(always)]
    fn read(reader: &mut Reader) -> Result<Self> {
        match reader.token()? {
            Token::Bool(value) => Ok(value),
            _ => Err(unexpected("boolean")),
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        out.put_bool(*self);
    }

    #[inline(always)]
    fn absent() -> Option<Self> {
        Some(false)
    }

    #[inline(always)]
    fn is_absent(&self) -> bool {
        !self
    }
}

impl<T: Field> Field for Option<T> {
    #[inline(always)]
    fn read(reader: &mut Reader) -> Result<Self> {
        T::read(reader).map(Some)
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write(out));
    }

    #[inline(always)]
    fn absent() -> Option<Self> {
        Some(None)
    }

    #[inline(always)]
    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T: Field> Field for Box<T> {
    fn read(reader: &mut Reader) -> Result<Self> {
        T::read(reader).map(Box::new)
    }

    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }
}

/// A delivery tag: up to 32 bytes, held inline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag {
    bytes: [u8; 32],
    len: u8,
}

impl Tag {
    /// A tag, unless `bytes` is too long for one.
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut tag = Self::default();
        tag.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        tag.len = bytes.len() as u8;
        Some(tag)
    }

    /// The tag's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// A name from a constrained vocabulary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol(pub String);

impl From<&str> for Symbol {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

/// Any number of symbols, such as capabilities.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols(pub Vec<String>);

impl Symbols {
    /// Whether `name` is among them.
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|symbol| symbol == name)
    }
}

impl<const N: usize> From<[&str; N]> for Symbols {
    fn from(names: [&str; N]) -> Self {
        Self(names.map(String::from).into())
    }
}

impl Field for Symbols {
    fn read(reader: &mut Reader) -> Result<Self> {
        let value = reader.value()?;
        let values = match &value {
            Value::Array(array) => array.elements(),
            Value::List(values) => values,
            single => std::slice::from_ref(single),
        };
        let names = values.iter().map(|value| value.as_str().map(String::from));
        let names = names.collect::<Option<_>>();
        names.map(Self).ok_or_else(|| unexpected("symbol"))
    }

    // Always an array, because RabbitMQ refuses a lone symbol.
    fn write(&self, out: &mut Vec<u8>) {
        out.put_value(&Value::Array(Box::new(Array {
            descriptors: Vec::new(),
            element_type: Type::Symbol,
            elements: self.0.iter().cloned().map(Value::Symbol).collect(),
        })));
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }
}

/// A map with symbols for keys, such as properties or filters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Value)>);

impl Fields {
    /// The value under `name`. A null is as good as no entry.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let entry = self.0.iter().find(|(key, _)| key == name);
        entry
            .map(|(_, value)| value)
            .filter(|it| **it != Value::Null)
    }

    /// Adds an entry.
    pub fn push(&mut self, name: &str, value: Value) {
        self.0.push((name.into(), value));
    }
}

impl Field for Fields {
    fn read(reader: &mut Reader) -> Result<Self> {
        let Value::Map(entries) = reader.value()? else {
            return Err(unexpected("map"));
        };
        let named = |(key, value): (Value, Value)| Some((key.as_str()?.to_owned(), value));
        Ok(Self(entries.into_iter().filter_map(named).collect()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_compound(code::MAP8, |out| {
            for (name, value) in &self.0 {
                out.put_symbol(name);
                out.put_value(value);
            }
            self.0.len() * 2
        });
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }
}
