//! The body and the attachment, and buffers that keep their bytes alive.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use bytes::Bytes;

use super::space::{copy, ferry_space, give};
use super::value::{ferry_type, ferry_value};
use super::{answer, change, ferry_message};
use crate::error::Result;
use crate::ffi::guard::{ferry_error, ferry_status, guard, required, room, slice};
use crate::ffi::handles::ferry_handle;
use crate::ffi::objects::{Close, Kind, Object, new_object, with_object};
use crate::message::BodyType;

/// Bytes that stay alive and unchanged until this handle is disposed, whatever becomes of the
/// message that they came from.
pub type ferry_buffer = ferry_handle;

/// What a message's body holds.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum ferry_body_type {
    /// Nothing.
    FERRY_BODY_NONE = 0,
    /// UTF-8 text.
    FERRY_BODY_TEXT = 1,
    /// Bytes.
    FERRY_BODY_BYTES = 2,
    /// Named values.
    FERRY_BODY_MAP = 3,
    /// A sequence of values.
    FERRY_BODY_STREAM = 4,
    /// A serialized Java object, or an AMQP value that fits no other type.
    FERRY_BODY_OBJECT = 5,
}

impl From<BodyType> for ferry_body_type {
    fn from(kind: BodyType) -> Self {
        match kind {
            BodyType::None => Self::FERRY_BODY_NONE,
            BodyType::Text => Self::FERRY_BODY_TEXT,
            BodyType::Bytes => Self::FERRY_BODY_BYTES,
            BodyType::Map => Self::FERRY_BODY_MAP,
            BodyType::Stream => Self::FERRY_BODY_STREAM,
            BodyType::Object => Self::FERRY_BODY_OBJECT,
        }
    }
}

struct Buffer(Bytes);

impl Close for Buffer {}

impl Object for Buffer {
    const KIND: Kind = Kind::Buffer;
}

pub(crate) fn new_buffer(bytes: Bytes) -> Result<ferry_buffer> {
    new_object(Buffer(bytes))
}

/// Copies what there is from `offset` on, as far as it fits.
#[inline(always)]
fn read_at(bytes: &[u8], offset: usize, room: &mut [MaybeUninit<u8>]) -> usize {
    let rest = bytes.get(offset..).unwrap_or_default();
    let part = &rest[..rest.len().min(room.len())];
    copy(room, part);
    part.len()
}

/// Gives what the body holds.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_get_body_type(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_body_type>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| {
        message.checked_body_kind().map(Into::into)
    })
}

/// Replaces the body by a copy of `len` bytes of UTF-8, which may hold NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_text(
    m: ferry_message,
    utf8: *const c_char,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.set_content(BodyType::Text, slice(utf8.cast(), len, "utf8")?)
        })
    }
}

/// Replaces the body by a copy of some bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_bytes(
    m: ferry_message,
    data: *const c_void,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.set_content(BodyType::Bytes, slice(data.cast(), len, "data")?)
        })
    }
}

/// Replaces the body by a copy of a string, bytes, a map, a stream or an object; or by nothing, for
/// a null value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_body(
    m: ferry_message,
    body: ferry_value,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe { change(m, err, |message| message.set_body(body.to_datum()?)) }
}

/// Copies the body out as a value, which is null if there is none. `wanted` is `FERRY_TYPE_ANY`, or
/// a type such as `FERRY_TYPE_MAP`; a body that cannot be had as that gives `FERRY_CONVERSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_body(
    m: ferry_message,
    wanted: ferry_type,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, out, err, |message| {
            give(Some(message.read_body_value()?), wanted, space)
        })
    }
}

/// Adds a copy of some bytes to the end of the body; with no body, starts one of bytes. What is
/// added to text must be UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_append_body(
    m: ferry_message,
    data: *const c_void,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.append_body(slice(data.cast(), len, "data")?)
        })
    }
}

/// Leaves the message with no body.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_body(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear_body())
}

/// Gives the length in bytes of text, bytes or an object, and 0 for no body. A map or stream gives
/// `FERRY_CONVERSION`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_body_length(
    m: ferry_message,
    out: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| Ok(message.content()?.len()))
}

/// Copies what there is of text, bytes or an object from `offset` on, up to `cap` bytes, and adds no
/// NUL. At or past the end it copies nothing. A map or stream gives `FERRY_CONVERSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_read_body(
    m: ferry_message,
    offset: usize,
    buf: *mut c_void,
    cap: usize,
    copied: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, copied, err, |message| {
            Ok(read_at(
                message.content()?,
                offset,
                room(buf.cast(), cap, "buf")?,
            ))
        })
    }
}

/// Gives the bytes that `ferry_message_read_body` reads, without copying a large body. The caller
/// owns the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_body_buffer(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| new_buffer(message.shared_content()?))
}

/// Replaces the attachment, a second run of bytes, by a copy of these.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_attachment(
    m: ferry_message,
    data: *const c_void,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.set_attachment(slice(data.cast(), len, "data")?)
        })
    }
}

/// Adds a copy of some bytes to the end of the attachment, starting one if need be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_append_attachment(
    m: ferry_message,
    data: *const c_void,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            message.append_attachment(slice(data.cast(), len, "data")?)
        })
    }
}

/// Leaves the message with no attachment.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clear_attachment(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| message.clear_attachment())
}

/// Says whether there is an attachment, even an empty one.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_has_attachment(
    m: ferry_message,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| Ok(message.attachment()?.is_some()))
}

/// Gives the length of the attachment, and 0 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_attachment_length(
    m: ferry_message,
    out: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| {
        Ok(message.attachment()?.unwrap_or_default().len())
    })
}

/// Copies what there is of the attachment from `offset` on, up to `cap` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_read_attachment(
    m: ferry_message,
    offset: usize,
    buf: *mut c_void,
    cap: usize,
    copied: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        answer(m, copied, err, |message| {
            let attachment = message.attachment()?.unwrap_or_default();
            Ok(read_at(attachment, offset, room(buf.cast(), cap, "buf")?))
        })
    }
}

/// Gives the attachment, without copying a large one. The caller owns the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_attachment_buffer(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| {
        new_buffer(message.shared_attachment()?.unwrap_or_default())
    })
}

/// Points to a buffer's bytes. They belong to the buffer, must not be written, and are valid until
/// it is disposed.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_buffer_data(
    b: ferry_buffer,
    data: Option<&mut MaybeUninit<*const c_void>>,
    len: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let (data, len) = (required(data, "data")?, required(len, "len")?);
        with_object(b, |Buffer(bytes)| {
            data.write(bytes.as_ptr().cast());
            len.write(bytes.len());
            Ok(())
        })
    })
}
