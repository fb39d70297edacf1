//! Shorthands that make a `ferry_value`.

use std::ffi::{c_char, c_void};

use super::c_bytes;
use super::value::*;

/// A string value that borrows text that ends with NUL. NULL gives the null value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_string(text: *const c_char) -> ferry_value {
    // SAFETY: the header's rule for pointers.
    match unsafe { c_bytes(text, "text") } {
        Ok(bytes) => ferry_value::at(FERRY_TYPE_STRING, text, bytes.len()),
        Err(_) => ferry_value::number(FERRY_TYPE_NULL, 0),
    }
}

/// A value that borrows bytes.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_bytes(data: *const c_void, len: usize) -> ferry_value {
    ferry_value::at(FERRY_TYPE_BYTES, data, len)
}

/// A boolean value.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_bool(value: bool) -> ferry_value {
    ferry_value::number(FERRY_TYPE_BOOL, value.into())
}

/// A 32-bit integer value.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_int(value: i32) -> ferry_value {
    ferry_value::number(FERRY_TYPE_INT, value.into())
}

/// A 64-bit integer value.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_long(value: i64) -> ferry_value {
    ferry_value::number(FERRY_TYPE_LONG, value)
}

/// A 64-bit float value.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_double(value: f64) -> ferry_value {
    ferry_value {
        real: value,
        ..ferry_value::number(FERRY_TYPE_DOUBLE, 0)
    }
}

/// A map value that borrows its entries.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_map(entries: *const ferry_entry, count: usize) -> ferry_value {
    ferry_value::at(FERRY_TYPE_MAP, entries, count)
}

/// A stream value that borrows its values.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_stream(values: *const ferry_value, count: usize) -> ferry_value {
    ferry_value::at(FERRY_TYPE_STREAM, values, count)
}
