//! Encoding, in the shortest form that each value has.

use super::code::*;
use super::value::{Array, Type, Value};

/// The size and count fields of a 32-bit list, map or array.
const WIDE_HEADER: usize = 8;

/// Appends AMQP values to a buffer. Sizes must fit 32 bits, which the message limit ensures.
#[allow(missing_docs)]
pub trait Writer {
    fn put_null(&mut self);
    fn put_bool(&mut self, value: bool);
    fn put_uint(&mut self, value: u32);
    fn put_ulong(&mut self, value: u64);
    fn put_int(&mut self, value: i32);
    fn put_long(&mut self, value: i64);
    /// A format code and the big-endian bytes that it announces.
    fn put_fixed<const N: usize>(&mut self, code: u8, bytes: [u8; N]);
    /// The start of a binary, string or symbol of `len` bytes, given its 8-bit format code.
    fn put_length(&mut self, code8: u8, len: usize);
    fn put_binary(&mut self, value: &[u8]);
    fn put_string(&mut self, value: &str);
    fn put_symbol(&mut self, value: &str);
    /// The start of a described value.
    fn put_descriptor(&mut self, descriptor: u64);
    /// The start of a list or map, given its 8-bit format code, whose `count` values take `len`
    /// bytes.
    fn put_compound_header(&mut self, code8: u8, count: usize, len: usize);
    /// A list or map, given its 8-bit format code. `values` writes them and returns their count.
    fn put_compound(&mut self, code8: u8, values: impl FnOnce(&mut Self) -> usize);
    fn put_value(&mut self, value: &Value);
}

impl Writer for Vec<u8> {
    #[inline]
    fn put_null(&mut self) {
        self.push(NULL);
    }

    #[inline]
    fn put_bool(&mut self, value: bool) {
        self.push(if value { TRUE } else { FALSE });
    }

    #[inline]
    fn put_uint(&mut self, value: u32) {
        match u8::try_from(value) {
            Ok(0) => self.push(UINT0),
            Ok(small) => self.put_fixed(SMALL_UINT, [small]),
            Err(_) => self.put_fixed(UINT, value.to_be_bytes()),
        }
    }

    #[inline]
    fn put_ulong(&mut self, value: u64) {
        match u8::try_from(value) {
            Ok(0) => self.push(ULONG0),
            Ok(small) => self.put_fixed(SMALL_ULONG, [small]),
            Err(_) => self.put_fixed(ULONG, value.to_be_bytes()),
        }
    }

    #[inline]
    fn put_int(&mut self, value: i32) {
        match i8::try_from(value) {
            Ok(small) => self.put_fixed(SMALL_INT, small.to_be_bytes()),
            Err(_) => self.put_fixed(INT, value.to_be_bytes()),
        }
    }

    #[inline]
    fn put_long(&mut self, value: i64) {
        match i8::try_from(value) {
            Ok(small) => self.put_fixed(SMALL_LONG, small.to_be_bytes()),
            Err(_) => self.put_fixed(LONG, value.to_be_bytes()),
        }
    }

    #[inline(always)]
    fn put_fixed<const N: usize>(&mut self, code: u8, bytes: [u8; N]) {
        let mut encoded = [code; 17];
        encoded[1..=N].copy_from_slice(&bytes);
        self.extend_from_slice(&encoded[..=N]);
    }

    #[inline]
    fn put_length(&mut self, code8: u8, len: usize) {
        match u8::try_from(len) {
            Ok(short) => self.put_fixed(code8, [short]),
            Err(_) => self.put_fixed(code8 | 0x10, (len as u32).to_be_bytes()),
        }
    }

    #[inline]
    fn put_binary(&mut self, value: &[u8]) {
        self.put_length(BINARY8, value.len());
        self.extend_from_slice(value);
    }

    #[inline]
    fn put_string(&mut self, value: &str) {
        self.put_length(STRING8, value.len());
        self.extend_from_slice(value.as_bytes());
    }

    #[inline]
    fn put_symbol(&mut self, value: &str) {
        self.put_length(SYMBOL8, value.len());
        self.extend_from_slice(value.as_bytes());
    }

    #[inline]
    fn put_descriptor(&mut self, descriptor: u64) {
        match u8::try_from(descriptor) {
            Ok(small) => self.put_fixed(DESCRIBED, [SMALL_ULONG, small]),
            Err(_) => {
                self.push(DESCRIBED);
                self.put_ulong(descriptor);
            }
        }
    }

    #[inline]
    fn put_compound_header(&mut self, code8: u8, count: usize, len: usize) {
        if len < 255 && count <= 255 {
            self.put_fixed(code8, [len as u8 + 1, count as u8]);
        } else {
            self.put_fixed(code8 | 0x10, wide_header(count, len));
        }
    }

    // Written narrow and widened if need be: most are small, and those then move no bytes.
    #[inline]
    fn put_compound(&mut self, code8: u8, values: impl FnOnce(&mut Self) -> usize) {
        let start = self.len();
        self.put_fixed(code8, [0, 0]);
        let count = values(self);
        let len = self.len() - start - 3;
        if count == 0 && code8 == LIST8 {
            self.truncate(start);
            self.push(LIST0);
        } else if len < 255 && count <= 255 {
            self[start + 1..start + 3].copy_from_slice(&[len as u8 + 1, count as u8]);
        } else {
            self[start] = code8 | 0x10;
            self.splice(start + 1..start + 3, wide_header(count, len));
        }
    }

    fn put_value(&mut self, value: &Value) {
        match value {
            Value::Bool(v) => self.put_bool(*v),
            Value::UInt(v) => self.put_uint(*v),
            Value::ULong(v) => self.put_ulong(*v),
            Value::Int(v) => self.put_int(*v),
            Value::Long(v) => self.put_long(*v),
            Value::Binary(v) => self.put_binary(v),
            Value::String(v) => self.put_string(v),
            Value::Symbol(v) => self.put_symbol(v),
            Value::List(values) => self.put_compound(LIST8, |out| put_list(out, values)),
            Value::Map(entries) => self.put_compound(MAP8, |out| put_map(out, entries)),
            Value::Described(described) => {
                self.push(DESCRIBED);
                self.put_value(&described.descriptor);
                self.put_value(&described.value);
            }
            _ => {
                self.extend(value.type_of().map(widest_code));
                put_element(self, value);
            }
        }
    }
}

#[inline]
fn wide_header(count: usize, len: usize) -> [u8; WIDE_HEADER] {
    ((len as u64 + 4) << 32 | count as u64).to_be_bytes()
}

fn put_list(out: &mut Vec<u8>, values: &[Value]) -> usize {
    values.iter().for_each(|value| out.put_value(value));
    values.len()
}

fn put_map(out: &mut Vec<u8>, entries: &[(Value, Value)]) -> usize {
    for (key, value) in entries {
        out.put_value(key);
        out.put_value(value);
    }
    entries.len() * 2
}

fn put_array(out: &mut Vec<u8>, array: &Array) -> usize {
    for descriptor in &array.descriptors {
        out.push(DESCRIBED);
        out.put_value(descriptor);
    }
    out.push(widest_code(array.element_type));
    array.elements.iter().for_each(|e| put_element(out, e));
    array.elements.len()
}

fn put_wide(out: &mut Vec<u8>, values: impl FnOnce(&mut Vec<u8>) -> usize) {
    let start = out.len();
    out.extend([0; WIDE_HEADER]);
    let header = wide_header(values(out), out.len() - start - WIDE_HEADER);
    out[start..start + WIDE_HEADER].copy_from_slice(&header);
}

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}

/// What follows the value's [`widest_code`], as in an array, where elements share one code.
fn put_element(out: &mut Vec<u8>, value: &Value) {
    match value {
        // `Array::new` admits no described element: its descriptors belong to the array.
        Value::Null | Value::Described(_) => {}
        Value::Bool(v) => out.push((*v).into()),
        Value::UByte(v) => out.push(*v),
        Value::UShort(v) => out.extend(v.to_be_bytes()),
        Value::UInt(v) => out.extend(v.to_be_bytes()),
        Value::ULong(v) => out.extend(v.to_be_bytes()),
        Value::Byte(v) => out.extend(v.to_be_bytes()),
        Value::Short(v) => out.extend(v.to_be_bytes()),
        Value::Int(v) => out.extend(v.to_be_bytes()),
        Value::Long(v) | Value::Timestamp(v) => out.extend(v.to_be_bytes()),
        Value::Float(v) => out.extend(v.to_be_bytes()),
        Value::Double(v) => out.extend(v.to_be_bytes()),
        Value::Decimal32(v) => out.extend(v),
        Value::Decimal64(v) => out.extend(v),
        Value::Decimal128(v) | Value::Uuid(v) => out.extend(v),
        Value::Char(v) => out.extend(u32::from(*v).to_be_bytes()),
        Value::Binary(v) => put_sized(out, v),
        Value::String(v) | Value::Symbol(v) => put_sized(out, v.as_bytes()),
        Value::List(values) => put_wide(out, |out| put_list(out, values)),
        Value::Map(entries) => put_wide(out, |out| put_map(out, entries)),
        Value::Array(array) => put_wide(out, |out| put_array(out, array)),
    }
}

fn widest_code(of: Type) -> u8 {
    match of {
        Type::Null => NULL,
        Type::Bool => BOOLEAN,
        Type::UByte => UBYTE,
        Type::UShort => USHORT,
        Type::UInt => UINT,
        Type::ULong => ULONG,
        Type::Byte => BYTE,
        Type::Short => SHORT,
        Type::Int => INT,
        Type::Long => LONG,
        Type::Float => FLOAT,
        Type::Double => DOUBLE,
        Type::Decimal32 => DECIMAL32,
        Type::Decimal64 => DECIMAL64,
        Type::Decimal128 => DECIMAL128,
        Type::Char => CHAR,
        Type::Timestamp => TIMESTAMP,
        Type::Uuid => UUID,
        Type::Binary => BINARY32,
        Type::String => STRING32,
        Type::Symbol => SYMBOL32,
        Type::List => LIST32,
        Type::Map => MAP32,
        Type::Array => ARRAY32,
    }
}
