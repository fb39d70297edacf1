//! The message as a whole.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::body::{ferry_buffer, new_buffer};
use super::space::give_text;
use super::{answer, change, ferry_message};
use crate::ffi::guard::{ferry_error, ferry_status, guard, required, slice};
use crate::ffi::handles::Recycle;
use crate::ffi::objects::{new_message, with_message};
use crate::{Message, Result};

/// Gives the caller a new message that `fill` has filled.
#[inline(always)]
pub(super) fn create(
    out: Option<&mut MaybeUninit<ferry_message>>,
    fill: impl FnOnce(&mut Message) -> Result<()>,
) -> Result<()> {
    required(out, "out")?.write(new_message(|slot| fill(&mut slot.message))?);
    Ok(())
}

fn create_from(out: Option<&mut MaybeUninit<ferry_message>>, message: Message) -> Result<()> {
    create(out, |empty| {
        empty.replace(message);
        Ok(())
    })
}

/// Makes an empty message, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_create(
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || create(out, |_| Ok(())))
}

/// Makes an independent, writable copy, which the caller owns. A large body is shared until one
/// side writes. Only the original can be acknowledged.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_clone(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        create_from(out, with_message(m, |slot| Ok(slot.message.clone()))?)
    })
}

/// Makes a message empty and writable for reuse. Settle a received message first: afterwards it
/// cannot be.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_reset(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_message(m, |slot| {
            slot.recycle();
            Ok(())
        })
    })
}

/// Refuses writes from now on. The message can still be sent, cloned and reset.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_set_read_only(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| {
        message.set_read_only();
        Ok(())
    })
}

/// Says whether writes are refused, as they are for a received message.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_is_read_only(
    m: ferry_message,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| Ok(message.is_read_only()))
}

/// Gives roughly how many bytes of memory the message keeps alive.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_footprint(
    m: ferry_message,
    out: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| Ok(message.footprint()))
}

/// Describes the message for people, as text that ends with NUL: briefly on one line, or in full.
/// `len`, which may be NULL, gets its length without the NUL, even with `FERRY_TOO_SMALL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_dump(
    m: ferry_message,
    full: bool,
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            let dump = if full {
                message.dump_full()
            } else {
                message.dump_brief()
            };
            give_text(dump.into(), buf, cap, len)
        })
    }
}

/// Gives the message in the AMQP 1.0 encoding, with every field but the local ones. The caller owns
/// the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_encode(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    answer(m, out, err, |message| new_buffer(message.encode()?.into()))
}

/// Makes a writable message, which the caller owns, from a copy of bytes in the AMQP 1.0 encoding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_decode(
    data: *const c_void,
    len: usize,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        guard(err, || {
            create_from(out, Message::decode(slice(data.cast(), len, "data")?)?)
        })
    }
}
