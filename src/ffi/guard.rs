//! What every entry point shares: statuses, errors, pointers and the barrier against panics.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result, error};

/// The result of a call. The numbers never change.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ferry_status {
    /// Success.
    FERRY_OK = 0,
    /// The time limit ran out. Nothing is lost, and the call may be repeated.
    FERRY_TIMEOUT = 1,
    /// The handle is stale, or was disposed while the call waited.
    FERRY_DISPOSED = 2,
    /// A null pointer, bad UTF-8, a handle of the wrong kind, or a refused value.
    FERRY_INVALID_ARGUMENT = 3,
    /// A value cannot be had as the type that was asked for.
    FERRY_CONVERSION = 4,
    /// The message or field cannot be written.
    FERRY_READ_ONLY = 5,
    /// Bytes are not a valid AMQP encoding.
    FERRY_MALFORMED = 6,
    /// The connection could not be made, or was lost.
    FERRY_CONNECTION = 7,
    /// The broker refused the credentials, or the user lacks a right.
    FERRY_UNAUTHORIZED = 8,
    /// The peer does not speak AMQP 1.0, or broke its rules.
    FERRY_PROTOCOL = 9,
    /// The destination does not exist.
    FERRY_NOT_FOUND = 10,
    /// The broker lacks the feature.
    FERRY_UNSUPPORTED = 11,
    /// The destination has no room; the message was not stored.
    FERRY_FULL = 12,
    /// The broker refused the operation.
    FERRY_REJECTED = 13,
    /// The transaction was rolled back instead of committed.
    FERRY_ROLLED_BACK = 14,
    /// The operation may or may not have taken effect.
    FERRY_IN_DOUBT = 15,
    /// The call is not allowed in the object's present state.
    FERRY_ILLEGAL_STATE = 16,
    /// The bus's store cannot be read or written.
    FERRY_STORAGE = 17,
    /// The object was inherited through `fork` and belongs to the parent.
    FERRY_FORKED = 18,
    /// A fault in ferrymq, or the system refused it a resource.
    FERRY_INTERNAL = 19,
    /// The result does not fit in the memory given for it; the call says how much would do.
    FERRY_TOO_SMALL = 20,
    /// The broker was asked, and has no message to receive; or a browse has reached its end.
    FERRY_EMPTY = 21,
    /// The body's format is not one that ferrymq knows.
    FERRY_UNSUPPORTED_FORMAT = 22,
    /// The format names a schema that is not registered.
    FERRY_SCHEMA_NOT_FOUND = 23,
    /// The body is of the wrong type for its format, or breaks its schema.
    FERRY_FORMAT_MISMATCH = 24,
    /// The body is not valid JSON, XML or UTF-8.
    FERRY_UNPARSABLE = 25,
    /// A dispatcher has no handler for the message's operation.
    FERRY_UNKNOWN_OPERATION = 26,
}

impl From<ErrorKind> for ferry_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Timeout => Self::FERRY_TIMEOUT,
            ErrorKind::Disposed => Self::FERRY_DISPOSED,
            ErrorKind::InvalidArgument => Self::FERRY_INVALID_ARGUMENT,
            ErrorKind::Conversion => Self::FERRY_CONVERSION,
            ErrorKind::ReadOnly => Self::FERRY_READ_ONLY,
            ErrorKind::Malformed => Self::FERRY_MALFORMED,
            ErrorKind::Connection => Self::FERRY_CONNECTION,
            ErrorKind::Unauthorized => Self::FERRY_UNAUTHORIZED,
            ErrorKind::Protocol => Self::FERRY_PROTOCOL,
            ErrorKind::NotFound => Self::FERRY_NOT_FOUND,
            ErrorKind::Unsupported => Self::FERRY_UNSUPPORTED,
            ErrorKind::Full => Self::FERRY_FULL,
            ErrorKind::Rejected => Self::FERRY_REJECTED,
            ErrorKind::RolledBack => Self::FERRY_ROLLED_BACK,
            ErrorKind::InDoubt => Self::FERRY_IN_DOUBT,
            ErrorKind::IllegalState => Self::FERRY_ILLEGAL_STATE,
            ErrorKind::Storage => Self::FERRY_STORAGE,
            ErrorKind::Forked => Self::FERRY_FORKED,
            ErrorKind::Internal => Self::FERRY_INTERNAL,
            ErrorKind::TooSmall => Self::FERRY_TOO_SMALL,
            ErrorKind::Empty => Self::FERRY_EMPTY,
            ErrorKind::UnsupportedFormat => Self::FERRY_UNSUPPORTED_FORMAT,
            ErrorKind::SchemaNotFound => Self::FERRY_SCHEMA_NOT_FOUND,
            ErrorKind::FormatMismatch => Self::FERRY_FORMAT_MISMATCH,
            ErrorKind::Unparsable => Self::FERRY_UNPARSABLE,
            ErrorKind::UnknownOperation => Self::FERRY_UNKNOWN_OPERATION,
        }
    }
}

/// Why a call failed. The caller owns it, and there is nothing in it to free.
#[repr(C)]
pub struct ferry_error {
    /// What the call returned.
    pub status: ferry_status,
    /// The cause, in UTF-8 that ends with NUL. A very long one is cut short.
    pub message: [c_char; 508],
}

impl ferry_error {
    /// cbindgen:ignore
    pub(crate) const NONE: Self = Self {
        status: ferry_status::FERRY_OK,
        message: [0; 508],
    };
}

impl From<&Error> for ferry_error {
    fn from(error: &Error) -> Self {
        Self {
            status: error.kind().into(),
            message: c_string(error.message()),
        }
    }
}

/// As many whole characters as fit before a final NUL.
pub(crate) fn c_string<const N: usize>(text: &str) -> [c_char; N] {
    let mut string = [0; N];
    let text = text.replace('\0', "\\0");
    let fitting = &text[..text.floor_char_boundary(N - 1)];
    for (slot, byte) in string.iter_mut().zip(fitting.bytes()) {
        *slot = byte as c_char;
    }
    string
}

/// Runs an entry point's body, and turns its error or panic into a status.
#[inline(always)]
pub(crate) fn guard(
    err: Option<&mut MaybeUninit<ferry_error>>,
    body: impl FnOnce() -> Result<()>,
) -> ferry_status {
    match contain(body) {
        Ok(()) => ferry_status::FERRY_OK,
        Err(error) => report(error, err),
    }
}

/// Runs `body`, and turns its panic into an error.
#[inline(always)]
pub(crate) fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Err(error!(
            Internal,
            "a fault in ferrymq: {}",
            text.unwrap_or("a panic")
        ))
    })
}

#[cold]
#[inline(never)]
fn report(error: Error, err: Option<&mut MaybeUninit<ferry_error>>) -> ferry_status {
    if let Some(err) = err {
        err.write((&error).into());
    }
    error.kind().into()
}

#[cold]
fn null(name: &str) -> Error {
    error!(InvalidArgument, "{name} is a null pointer")
}

#[cold]
fn not_utf8(name: &str, cause: std::str::Utf8Error) -> Error {
    error!(InvalidArgument, "{name} is not valid UTF-8: {cause}")
}

/// A pointer that must not be null. Check outputs first, so that a null one costs no message.
#[inline(always)]
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

/// Refuses a struct that has members which this version lacks, or that was not zeroed.
#[inline(always)]
pub(crate) fn unused(reserved: [u64; 2], name: &str) -> Result<()> {
    match reserved {
        [0, 0] => Ok(()),
        _ => Err(error!(
            InvalidArgument,
            "the reserved part of the {name} is not zero: initialise it, or use a newer library"
        )),
    }
}

/// The caller's array, which may be null if it is empty.
///
/// # Safety
/// Unless it is null, `start` points to `len` values that stay unchanged for `'a`.
#[inline(always)]
pub(crate) unsafe fn slice<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    check_array(start, len, name)?;
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: it is not null, its size is possible, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// The caller's room for results, which may be null if it is empty.
///
/// # Safety
/// Unless it is null, `start` points to room for `len` values that nothing else uses for `'a`.
#[inline(always)]
pub(crate) unsafe fn room<'a, T>(
    start: *mut T,
    len: usize,
    name: &str,
) -> Result<&'a mut [MaybeUninit<T>]> {
    check_array(start, len, name)?;
    if len == 0 {
        return Ok(&mut []);
    }
    // SAFETY: it is not null, its size is possible, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
}

#[inline(always)]
fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    if start.is_null() && len > 0 {
        return Err(null(name));
    }
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(error!(
            InvalidArgument,
            "{name} cannot have the length {len}"
        ));
    }
    Ok(())
}

/// The caller's text of a given length.
///
/// # Safety
/// As for [`slice`].
#[inline(always)]
pub(crate) unsafe fn text<'a>(start: *const c_char, len: usize, name: &str) -> Result<&'a str> {
    // SAFETY: the caller vouches for the same.
    let bytes = unsafe { slice(start.cast::<u8>(), len, name) }?;
    str::from_utf8(bytes).map_err(|cause| not_utf8(name, cause))
}

/// The caller's text that ends with NUL.
///
/// # Safety
/// Unless it is null, `start` points to such text, which stays unchanged for `'a`.
#[inline(always)]
pub(crate) unsafe fn c_text<'a>(start: *const c_char, name: &str) -> Result<&'a str> {
    if start.is_null() {
        return Err(null(name));
    }
    // SAFETY: it is not null, and the caller vouches for the rest.
    let text = unsafe { CStr::from_ptr(start) };
    text.to_str().map_err(|cause| not_utf8(name, cause))
}

/// The same, or none for null.
///
/// # Safety
/// As for [`c_text`].
pub(crate) unsafe fn optional_c_text<'a>(
    start: *const c_char,
    name: &str,
) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for the same.
    ((!start.is_null()).then(|| unsafe { c_text(start, name) })).transpose()
}

/// A time limit; a negative one is none.
#[inline(always)]
pub(crate) fn timeout(milliseconds: i64) -> Option<Duration> {
    u64::try_from(milliseconds).ok().map(Duration::from_millis)
}
