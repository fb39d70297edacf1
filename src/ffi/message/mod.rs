//! The C ABI for messages.

mod body;
mod borrowed;
mod constants;
mod constructors;
pub(crate) mod fields;
pub(crate) mod graph;
mod marshal;
mod packed_in;
mod packed_out;
mod properties;
mod query;
mod record;
mod space;
#[cfg(test)]
mod tests;
mod value;
mod whole;

#[cfg(test)]
pub(crate) use body::ferry_buffer_data;
pub(crate) use body::{ferry_buffer, new_buffer};
pub(crate) use borrowed::with_body;
pub(crate) use packed_in::apply_packed;
pub(crate) use query::query;
pub use record::ferry_record;
pub(crate) use record::{apply_record, fill_record};
pub(crate) use space::check_fit;
pub use space::ferry_space;
pub use value::ferry_value;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use super::guard::{ferry_error, ferry_status, guard, required};
use super::handles::ferry_handle;
use super::objects::with_message;
use crate::{Message, Result};

/// A message.
pub type ferry_message = ferry_handle;

/// Runs an entry point that changes a message.
#[inline(always)]
fn change(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
    call: impl FnOnce(&mut Message) -> Result<()>,
) -> ferry_status {
    guard(
        err,
        #[inline(always)]
        || {
            with_message(
                m,
                #[inline(always)]
                |slot| call(&mut slot.message),
            )
        },
    )
}

/// Runs an entry point that writes one result.
#[inline(always)]
fn answer<T>(
    m: ferry_message,
    out: Option<&mut MaybeUninit<T>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
    call: impl FnOnce(&Message) -> Result<T>,
) -> ferry_status {
    change(
        m,
        err,
        #[inline(always)]
        |message| {
            let out = required(out, "the result")?;
            out.write(call(message)?);
            Ok(())
        },
    )
}

/// The caller's text that ends with NUL, not yet checked to be UTF-8.
///
/// # Safety
/// Unless it is null, `start` points to such text, which stays unchanged for `'a`.
#[inline(always)]
unsafe fn c_bytes<'a>(start: *const c_char, name: &str) -> Result<&'a [u8]> {
    let start = required(Some(start).filter(|start| !start.is_null()), name)?;
    // SAFETY: it is not null, and the caller vouches for the rest.
    Ok(unsafe { CStr::from_ptr(start) }.to_bytes())
}
