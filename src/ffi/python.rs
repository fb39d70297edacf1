//! Shorter forms of the calls that Python makes for each message.
//!
//! ctypes charges for every argument, and more for one that is written to. So these take few,
//! return their result, and never wait, which lets the caller keep its interpreter lock.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::consumer::{ferry_consumer, ferry_receive_options, receive};
use super::guard::{contain, ferry_error, ferry_status, guard, required, slice};
use super::message::{apply_packed, ferry_message, query};
use super::objects::{new_message, with_message, with_object};
use super::producer::ferry_producer;
use crate::client::SendOptions;
use crate::{Message, Producer};

/// The size of a `ferry_preview`'s answers.
pub const FERRY_PREVIEW_SIZE: usize = 4096;

/// What `ferry_python_receive` writes.
#[repr(C)]
pub struct ferry_preview {
    /// The id, properties and body, in the dialect `m`. What does not fit is left out.
    pub answers: [u8; FERRY_PREVIEW_SIZE],
    /// Why there is no message.
    pub err: ferry_error,
}

/// For the Python wrapper: `ferry_message_from_packed`. It returns 0 where that would fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_python_message(
    changes: *const c_void,
    len: u32,
    side: *const c_void,
    side_len: u32,
) -> ferry_message {
    let create = || {
        // SAFETY: the header's rule for pointers.
        let (changes, side) = unsafe {
            (
                slice(changes.cast(), len as usize, "changes")?,
                slice(side.cast(), side_len as usize, "side")?,
            )
        };
        new_message(|slot| apply_packed(&mut slot.message, changes, side))
    };
    contain(create).unwrap_or(0)
}

/// For the Python wrapper: a pipelined `ferry_producer_post`. It returns the sequence, or 0 where
/// that would wait or fail, and then nothing has been sent.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_python_post(p: ferry_producer, m: ferry_message) -> u64 {
    let post = |producer: &Producer| {
        with_message(m, |slot| {
            producer.try_post(&slot.message, SendOptions::default())
        })
    };
    let receipt = contain(|| with_object(p, post)).ok().flatten();
    receipt.map_or(0, |receipt| receipt.sequence)
}

/// For the Python wrapper, whose asyncio producer waits for room after a send and not before: the
/// same, even if the window is full.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_python_post_past_window(
    p: ferry_producer,
    m: ferry_message,
    sequence: Option<&mut MaybeUninit<u64>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let post =
        |producer: &Producer| with_message(m, |slot| producer.post_past_window(&slot.message));
    guard(err, || {
        required(sequence, "sequence")?.write(with_object(p, post)?.sequence);
        Ok(())
    })
}

/// For the Python wrapper: `ferry_consumer_receive_packed` with a `timeout_ms` of 0. It returns
/// the message, which the caller owns, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_python_receive(
    c: ferry_consumer,
    options: Option<&ferry_receive_options>,
    preview: Option<&mut MaybeUninit<ferry_preview>>,
) -> ferry_message {
    const REQUEST: &[u8] = b"mf\x01PB";
    let Ok(preview) = required(preview, "preview").map(MaybeUninit::as_mut_ptr) else {
        return 0;
    };
    // SAFETY: these are two distinct members of the caller's struct, and neither is read.
    let (answers, err): (&mut [_; FERRY_PREVIEW_SIZE], _) = unsafe {
        (
            &mut *(&raw mut (*preview).answers).cast(),
            &mut *(&raw mut (*preview).err).cast(),
        )
    };
    let mut message = 0;
    guard(Some(err), || {
        message = receive(c, options, 0, |received| {
            if !query(received, REQUEST, answers).is_ok_and(|size| size <= FERRY_PREVIEW_SIZE) {
                // An empty message always has answers, and they leave everything out.
                let _ = query(&Message::new(), REQUEST, answers);
            }
        })?;
        Ok(())
    });
    message
}
