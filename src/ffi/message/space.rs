//! The caller's memory that results are copied into.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use super::value::{checked, ferry_type, ferry_value, value_type};
use crate::amqp::Token;
use crate::error::{Error, Result, error};
use crate::ffi::guard::room;
use crate::message::{Datum, Rules, ValueType};

/// The caller's memory for the text, bytes and items of a result, which points into it. Each call
/// uses it from the start. Where a result is only a number, NULL will do in its place.
///
/// If it is too small, the call gives `FERRY_TOO_SMALL` and can be repeated with `needed` bytes.
#[repr(C)]
pub struct ferry_space {
    /// Memory of any alignment.
    pub data: *mut c_void,
    /// How many bytes are at `data`.
    pub size: usize,
    /// Set by the call: how many bytes are enough for the whole result.
    pub needed: usize,
}

/// Hands out a caller's memory from the start, and goes on counting once it has run out.
pub(super) struct Space<'a> {
    free: &'a mut [MaybeUninit<u8>],
    needed: usize,
}

/// Room for a known number of items, or none if the space ran out.
pub(super) struct Array<'a, T> {
    items: &'a mut [MaybeUninit<T>],
    len: usize,
}

impl<T> Array<'_, T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if let Some(place) = self.items.get_mut(self.len) {
            place.write(item);
        }
        self.len += 1;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn start(&self) -> *const T {
        self.items.as_ptr().cast()
    }
}

impl<'a> Space<'a> {
    /// Runs `fill` on the caller's space, and fails if that was too small.
    ///
    /// # Safety
    /// `space` describes memory that nothing else uses during the call.
    #[inline(always)]
    pub unsafe fn fill<T>(
        space: Option<&mut ferry_space>,
        fill: impl FnOnce(&mut Space<'_>) -> Result<T>,
    ) -> Result<T> {
        let (data, size) = space
            .as_ref()
            .map_or((ptr::null_mut(), 0), |space| (space.data, space.size));
        // SAFETY: the caller vouches for the memory.
        let free = unsafe { room(data.cast::<u8>(), size, "the space's data") }?;
        let mut used = Space { free, needed: 0 };
        let result = fill(&mut used)?;
        if let Some(space) = space {
            space.needed = used.needed;
        }
        check_fit(used.needed, size).map(|()| result)
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Option<&'a mut [MaybeUninit<u8>]> {
        self.needed += len;
        self.free.split_off_mut(..len)
    }

    /// A copy of `bytes` with a NUL after it.
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> *const u8 {
        self.take(bytes.len() + 1).map_or(ptr::null(), |place| {
            copy(place, bytes);
            place[bytes.len()].write(0);
            place.as_ptr().cast()
        })
    }

    /// The most that alignment can cost is always counted, so `needed` holds for any address.
    #[inline(always)]
    pub fn array<T>(&mut self, count: usize) -> Array<'a, T> {
        let size = if count == 0 {
            0
        } else {
            count * size_of::<T>() + align_of::<T>()
        };
        let place = self.take(size).unwrap_or_default();
        // SAFETY: any bytes are a valid `MaybeUninit`.
        let (_, items, _) = unsafe { place.align_to_mut() };
        Array { items, len: 0 }
    }
}

/// Copies `bytes` to the start of `room`, which must be large enough.
#[inline(always)]
pub(super) fn copy(room: &mut [MaybeUninit<u8>], bytes: &[u8]) {
    room[..bytes.len()].write_copy_of_slice(bytes);
}

/// Fails with `TooSmall` if a result of `needed` bytes did not fit in `size`.
#[inline(always)]
pub(crate) fn check_fit(needed: usize, size: usize) -> Result<()> {
    if needed > size {
        return Err(too_small(needed, size));
    }
    Ok(())
}

#[cold]
fn too_small(needed: usize, size: usize) -> Error {
    error!(
        TooSmall,
        "the result needs {needed} bytes, and there is room for {size}"
    )
}

/// A value for the caller, in the type that it asked for.
///
/// # Safety
/// As for [`Space::fill`].
pub(super) unsafe fn give(
    value: Option<Datum<'_>>,
    wanted: ferry_type,
    space: Option<&mut ferry_space>,
) -> Result<ferry_value> {
    let wanted = value_type(wanted)?;
    let value = value
        .map(|value| value.convert(wanted, Rules::Lossless))
        .transpose()?;
    // SAFETY: the caller vouches for the same.
    unsafe {
        Space::fill(space, |space| {
            value.map_or(Ok(ferry_value::ABSENT), |value| space.datum(&value))
        })
    }
}

/// Copies a value as text that ends with NUL, and reports its length even if it does not fit.
///
/// # Safety
/// Unless it is null, `buf` points to `cap` bytes that nothing else uses during the call.
pub(super) unsafe fn give_text(
    value: Datum<'_>,
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> Result<()> {
    let value = value.convert(ValueType::String, Rules::Lossless)?;
    let (Token::String(text) | Token::Symbol(text)) = value.token() else {
        unreachable!("it was converted to a string");
    };
    // SAFETY: the caller vouches for the same.
    unsafe { give_plain_text(text, buf, cap, len) }
}

/// As [`give_text`], for text that is not yet checked.
#[inline(always)]
pub(super) unsafe fn give_plain_text(
    text: &[u8],
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> Result<()> {
    if let Some(len) = len {
        len.write(text.len());
    }
    // SAFETY: the caller vouches for the memory.
    let room = unsafe { room(buf.cast::<u8>(), cap, "buf") }?;
    check_fit(text.len() + 1, cap)?;
    copy(room, checked(text)?);
    room[text.len()].write(0);
    Ok(())
}

/// A value as a 64-bit integer.
pub(super) fn as_long(value: Datum<'_>) -> Result<i64> {
    let long = value.convert(ValueType::Long, Rules::Lossless)?;
    Ok(long.integer().unwrap_or_default() as i64)
}

/// A value as a boolean.
pub(super) fn as_bool(value: Datum<'_>) -> Result<bool> {
    Ok(matches!(
        value.convert(ValueType::Bool, Rules::Lossless)?.token(),
        Token::Bool(true)
    ))
}
