//! Properties, by their own names and by qualified names.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::space::{as_bool, as_long, ferry_space, give, give_plain_text, give_text};
use super::value::{FERRY_TYPE_ANY, ferry_entry, ferry_type, ferry_value};
use super::{answer, c_bytes, change, ferry_message};
use crate::amqp::{Token, Value};
use crate::error::{Result, error};
use crate::ffi::guard::{c_text, ferry_error, ferry_status, slice};
use crate::message::{Datum, Message, Plain, Rules, ValueType, in_property};

/// Reads a property that must be there.
#[inline(never)]
fn read<T>(message: &Message, name: &[u8], take: impl FnOnce(Datum<'_>) -> Result<T>) -> Result<T> {
    let taken = match message.read_property(name)? {
        Some(value) => take(value),
        None => Err(error!(NotFound, "the message has none of this name")),
    };
    taken.map_err(|cause| in_property(name, cause))
}

/// Sets a property to a caller's value.
///
/// # Safety
/// As for [`c_bytes`] and [`ferry_value::to_datum`].
#[inline(always)]
pub(super) unsafe fn set(
    message: &mut Message,
    name: *const c_char,
    value: &ferry_value,
) -> Result<()> {
    // SAFETY: the caller vouches for the same.
    unsafe {
        let name = c_bytes(name, "the name of a property")?;
        match value.to_plain() {
            Some(plain) => message.write_plain_property(name, plain),
            None => message.write_property(
                name,
                &value.to_datum().map_err(|cause| in_property(name, cause))?,
            ),
        }
    }
}

fn as_double(value: Datum<'_>) -> Result<f64> {
    match value.convert(ValueType::Double, Rules::Lossless)?.token() {
        Token::Double(real) => Ok(real),
        _ => unreachable!("it was converted to a double"),
    }
}

/// Adds or replaces a property, with a copy of any value. A property can be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_property(
    m: ferry_message,
    name: *const c_char,
    value: ferry_value,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe { change(m, err, |message| set(message, name, &value)) }
}

/// Adds or replaces a property, with a copy of text that ends with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_string_property(
    m: ferry_message,
    name: *const c_char,
    value: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            let value = Plain::Text(c_bytes(value, "value")?);
            message.write_plain_property(c_bytes(name, "name")?, value)
        })
    }
}

/// Adds or replaces a property, with a 32-bit integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_int_property(
    m: ferry_message,
    name: *const c_char,
    value: i32,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.write_plain_property(c_bytes(name, "name")?, Plain::Int(value))
        })
    }
}

/// Adds or replaces a property, with a 64-bit integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_long_property(
    m: ferry_message,
    name: *const c_char,
    value: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.write_plain_property(c_bytes(name, "name")?, Plain::Long(value))
        })
    }
}

/// Adds or replaces a property, with a boolean.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_bool_property(
    m: ferry_message,
    name: *const c_char,
    value: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.write_plain_property(c_bytes(name, "name")?, Plain::Bool(value))
        })
    }
}

/// Adds or replaces a property, with a 64-bit float.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_double_property(
    m: ferry_message,
    name: *const c_char,
    value: f64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.write_property(c_bytes(name, "name")?, &value.into())
        })
    }
}

/// Copies a property out; `FERRY_TYPE_ABSENT` if there is none. `wanted` is `FERRY_TYPE_ANY`, or a
/// type to convert to; a conversion that would lose something gives `FERRY_CONVERSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_property(
    m: ferry_message,
    name: *const c_char,
    wanted: ferry_type,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            let name = c_bytes(name, "name")?;
            give(message.read_property(name)?, wanted, space)
                .map_err(|cause| in_property(name, cause))
        })
    }
}

/// Copies a property into `buf` as text that ends with NUL. `len`, which may be NULL, gets its
/// length without the NUL, even with `FERRY_TOO_SMALL`. If there is none, gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_string_property(
    m: ferry_message,
    name: *const c_char,
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            let name = c_bytes(name, "name")?;
            match message.plain_property(name) {
                Some(Plain::Text(text)) => {
                    give_plain_text(text, buf, cap, len).map_err(|cause| in_property(name, cause))
                }
                _ => read(message, name, |value| give_text(value, buf, cap, len)),
            }
        })
    }
}

/// Gives a property as an integer, whatever its width, or `FERRY_CONVERSION` if that would lose
/// something. If there is none, gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_long_property(
    m: ferry_message,
    name: *const c_char,
    out: Option<&mut MaybeUninit<i64>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            let name = c_bytes(name, "name")?;
            match message.plain_property(name) {
                Some(Plain::Int(number)) => Ok(number.into()),
                Some(Plain::Long(number)) => Ok(number),
                _ => read(message, name, as_long),
            }
        })
    }
}

/// Gives a property as a boolean, or `FERRY_CONVERSION` if that would lose
/// something. If there is none, gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_bool_property(
    m: ferry_message,
    name: *const c_char,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            let name = c_bytes(name, "name")?;
            match message.plain_property(name) {
                Some(Plain::Bool(flag)) => Ok(flag),
                _ => read(message, name, as_bool),
            }
        })
    }
}

/// Gives a property as a 64-bit float, or `FERRY_CONVERSION` if that would lose
/// something. If there is none, gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_double_property(
    m: ferry_message,
    name: *const c_char,
    out: Option<&mut MaybeUninit<f64>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            read(message, c_bytes(name, "name")?, as_double)
        })
    }
}

/// Says whether there is such a property, even a null one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_has_property(
    m: ferry_message,
    name: *const c_char,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            message.has_property(c_text(name, "name")?)
        })
    }
}

/// Removes a property, if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_delete_property(
    m: ferry_message,
    name: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.delete_property(c_text(name, "name")?).map(drop)
        })
    }
}

/// Copies the names of the properties out, as a stream of strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_property_names(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            let names: Vec<Value> = message
                .property_names()?
                .into_iter()
                .map(Value::from)
                .collect();
            give(Some(names.into()), FERRY_TYPE_ANY, space)
        })
    }
}

/// Copies all the properties out, as a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_properties(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            give(
                Some(Value::map(message.properties()?).into()),
                FERRY_TYPE_ANY,
                space,
            )
        })
    }
}

/// Replaces all the properties by copies of these.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_properties(
    m: ferry_message,
    entries: *const ferry_entry,
    count: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            let entries = slice(entries, count, "entries")?.iter();
            let entries = entries.map(|e| Ok((c_text(e.name, "a name")?, e.value.to_datum()?)));
            message.set_properties(entries.collect::<Result<Vec<_>>>()?)
        })
    }
}

/// Removes all the properties.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_properties(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear_properties())
}

/// As `ferry_message_get_property`, for `user.NAME`, which is a property, or for a `JMS*` or `SI_*`
/// name. A NULL name is absent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_qualified(
    m: ferry_message,
    name: *const c_char,
    wanted: ferry_type,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            let value = if name.is_null() {
                None
            } else {
                message.get_qualified(c_text(name, "name")?)?
            };
            give(value.map(Datum::from), wanted, space)
        })
    }
}

/// Sets a qualified name that is not read-only. A null value deletes it, and a NULL name does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_qualified(
    m: ferry_message,
    name: *const c_char,
    value: ferry_value,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| match name.is_null() {
            true => Ok(()),
            false => message.set_qualified(c_text(name, "name")?, value.to_datum()?),
        })
    }
}

/// Deletes a qualified name that is not read-only. A NULL name does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_delete_qualified(
    m: ferry_message,
    name: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe { ferry_message_set_qualified(m, name, ferry_value::ABSENT, err) }
}

/// Deletes every property, and the qualified names that act as properties.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_qualified(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear_qualified())
}
