//! Fields, by their `FERRY_FIELD_*` constants.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::constants::{FERRY_FIELD_ID, ferry_field};
use super::space::{as_bool, as_long, ferry_space, give, give_plain_text, give_text};
use super::value::{ferry_type, ferry_value};
use super::{answer, c_bytes, change, ferry_message};
use crate::amqp::Token;
use crate::error::{Result, error};
use crate::ffi::guard::{c_text, ferry_error, ferry_status, guard, required};
use crate::message::{Datum, Field, Message, SystemId};

#[inline(always)]
pub(super) fn known(field: ferry_field) -> Result<Field> {
    Field::from_number(field).ok_or_else(|| error!(InvalidArgument, "{field} is not a FERRY_FIELD"))
}

/// Sets a field to a caller's value.
///
/// # Safety
/// As for [`ferry_value::to_datum`].
#[inline(never)]
pub(super) unsafe fn set(message: &mut Message, field: Field, value: ferry_value) -> Result<()> {
    // SAFETY: the caller vouches for the same.
    let value = unsafe { value.to_datum() };
    message.set(field, value.map_err(|cause| cause.context(field.name()))?)
}

/// Reads a field that must be set or have a default.
#[inline(never)]
fn read<T>(
    message: &Message,
    field: ferry_field,
    take: impl FnOnce(Datum<'_>) -> Result<T>,
) -> Result<T> {
    let field = known(field)?;
    match message.read(field)? {
        Some(value) => take(value).map_err(|cause| cause.context(field.name())),
        None => Err(error!(NotFound, "{} is not set", field.name())),
    }
}

/// Sets a field to a copy of a value; a null value clears it. A refused value leaves the message as
/// it was, and the error names the field and its rule.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_field(
    m: ferry_message,
    field: ferry_field,
    value: ferry_value,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe { change(m, err, |message| set(message, known(field)?, value)) }
}

/// Sets a field that holds a string, an id, a destination or one of a few names, from text that ends
/// with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_string_field(
    m: ferry_message,
    field: ferry_field,
    value: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.set(
                known(field)?,
                Datum::Scalar(Token::String(c_bytes(value, "value")?)),
            )
        })
    }
}

/// Sets a field that holds an integer, or a time or duration in milliseconds.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_set_long_field(
    m: ferry_message,
    field: ferry_field,
    value: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.set(known(field)?, value))
}

/// Sets a field that holds true or false.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_set_bool_field(
    m: ferry_message,
    field: ferry_field,
    value: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.set(known(field)?, value))
}

/// Copies a field out, or its default; `FERRY_TYPE_ABSENT` if it has neither. `wanted` is
/// `FERRY_TYPE_ANY`, or a type to convert to. Integers, times and durations are `FERRY_TYPE_LONG`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_field(
    m: ferry_message,
    field: ferry_field,
    wanted: ferry_type,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            give(message.read(known(field)?)?, wanted, space)
        })
    }
}

/// Copies a field into `buf` as text that ends with NUL. `len`, which may be NULL, gets its length
/// without the NUL, even with `FERRY_TOO_SMALL`. If it is not set, gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_string_field(
    m: ferry_message,
    field: ferry_field,
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            match message.plain_id().filter(|_| field == FERRY_FIELD_ID) {
                Some(id) => give_plain_text(id, buf, cap, len),
                None => read(message, field, |value| give_text(value, buf, cap, len)),
            }
        })
    }
}

/// Gives an integer, or a time or duration in milliseconds. A field that is not set and has no
/// default gives `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_get_long_field(
    m: ferry_message,
    field: ferry_field,
    out: Option<&mut MaybeUninit<i64>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| read(message, field, as_long))
}

/// Gives a field that holds true or false. One that is not set and has no default gives
/// `FERRY_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_get_bool_field(
    m: ferry_message,
    field: ferry_field,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| read(message, field, as_bool))
}

/// Says whether a field is set, as opposed to reading as its default.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_has_field(
    m: ferry_message,
    field: ferry_field,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| message.has(known(field)?))
}

/// Makes a field not set.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_field(
    m: ferry_message,
    field: ferry_field,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear(known(field)?))
}

/// Clears the discriminator, priority, reliability and time to live of a reply.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_reply_fields(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear_reply_fields())
}

/// Compares the text of two system ids, and gives -1, 0 or 1 as the first is earlier, the same or
/// later. Text that is not such an id, and ids of different buses, give `FERRY_INVALID_ARGUMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_system_id_compare(
    first: *const c_char,
    second: *const c_char,
    out: Option<&mut MaybeUninit<i32>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        guard(err, || {
            let first: SystemId = c_text(first, "first")?.parse()?;
            let order = first.partial_cmp(&c_text(second, "second")?.parse()?);
            let order = order.ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "system ids of different buses do not compare"
                )
            })?;
            required(out, "out")?.write(order as i32);
            Ok(())
        })
    }
}
