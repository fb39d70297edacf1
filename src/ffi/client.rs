//! Clients.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::family::{Opening, Parent, hand_out, with_client};
use super::guard::{c_text, ferry_error, ferry_status, guard, room};
use super::handles::ferry_handle;
use super::message::check_fit;
use super::objects::new_object;
use super::options::{copy_of, ferry_options};
use crate::{Client, Result};

/// A connection to a bus or broker.
pub type ferry_client = ferry_handle;

/// Changes whenever a program built for one version of this header could not use another.
pub const FERRY_ABI_VERSION: u32 = 0;

/// The `FERRY_ABI_VERSION` that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_abi_version() -> u32 {
    FERRY_ABI_VERSION
}

/// # Safety
/// As for [`c_text`].
unsafe fn open_client(
    url: *const c_char,
    options: ferry_options,
    opening: Opening,
) -> Result<ferry_client> {
    // SAFETY: the caller vouches for the same.
    let url = unsafe { c_text(url, "url") }?;
    let client = Client::open(url, &copy_of(options)?)?;
    if opening == Opening::Answered {
        client.check_needs_no_token()?;
    }
    new_object(Parent::new(client))
}

/// Connects to `mem://name`, `file:///folder` or `amqp://[user:password@]host[:port]`, within the
/// option `connect_timeout`. The caller owns the client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_create(
    url: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_client>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open_client(url, options, Opening::Answered) };
    guard(err, || hand_out(Opening::Answered, out, open))
}

/// As `ferry_client_create`, but it returns at once, and `ferry_wait` gives the result. The caller
/// owns the client whatever that is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_open(
    url: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_client>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open_client(url, options, Opening::Started) };
    guard(err, || hand_out(Opening::Started, out, open))
}

/// Fails, with the cause, if the client has lost its connection and is not reconnecting.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_client_check(
    c: ferry_client,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_client(c, Client::check))
}

/// Holds back messages from every receive of the client, or lets them through again.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_client_set_stopped(
    c: ferry_client,
    stopped: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_client(c, |client| client.set_stopped(stopped)))
}

/// # Safety
/// As for [`room`].
pub(super) unsafe fn copy_text(text: &str, buf: *mut c_char, cap: usize) -> Result<()> {
    // SAFETY: the caller vouches for the same.
    let room = unsafe { room(buf.cast::<u8>(), cap, "buf") }?;
    check_fit(text.len() + 1, cap)?;
    for (slot, byte) in room.iter_mut().zip(text.bytes().chain([0])) {
        slot.write(byte);
    }
    Ok(())
}

/// Copies out, with a final NUL, the client's `client_id` or the random name that it was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_name(
    c: ferry_client,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        copy_text(&with_client(c, Client::name)?, buf, cap)
    })
}

/// Removes the `mem://` bus that `url` names, with its messages, and disconnects its clients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_bus_destroy(
    url: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    guard(err, || Client::destroy_bus(unsafe { c_text(url, "url") }?))
}

/// Copies out, with a final NUL, the name of the topic under which `reply_to_suffix` names this
/// client's reply topics.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_reply_prefix(
    c: ferry_client,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        copy_text(&with_client(c, Client::reply_prefix)?, buf, cap)
    })
}
