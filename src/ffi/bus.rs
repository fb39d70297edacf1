//! A bus of one's own, for a test.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::client::copy_text;
use super::guard::{ferry_error, ferry_status, guard, required};
use super::handles::ferry_handle;
use super::objects::{Close, Kind, Object, new_object, with_object};
use crate::bus::PrivateBus;

/// A bus in memory with a name of its own. Disposing it removes its messages, and disconnects its
/// clients.
pub type ferry_bus = ferry_handle;

impl Close for PrivateBus {}

impl Object for PrivateBus {
    const KIND: Kind = Kind::Bus;
}

/// Makes an empty bus, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_bus_create(
    out: Option<&mut MaybeUninit<ferry_bus>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(new_object(PrivateBus::new()?)?);
        Ok(())
    })
}

/// Copies out, with a final NUL, the `mem://` URL by which clients in this process reach it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_bus_url(
    b: ferry_bus,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let url = with_object(b, |bus: &PrivateBus| Ok(bus.url()))?;
        // SAFETY: the header's rule for pointers.
        unsafe { copy_text(&url, buf, cap) }
    })
}

/// Listens on a free loopback port, unless it does already, and copies out the `amqp://` URL with a
/// final NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_bus_listen(
    b: ferry_bus,
    buf: *mut c_char,
    cap: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let url = with_object(b, PrivateBus::listen)?;
        // SAFETY: the header's rule for pointers.
        unsafe { copy_text(&url, buf, cap) }
    })
}

/// Hangs up on every client of its port, with no goodbye, as a broken network would. `count`, which
/// may be NULL, gets how many there were.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_bus_cut_connections(
    b: ferry_bus,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let cut = with_object(b, PrivateBus::cut_connections)?;
        if let Some(count) = count {
            count.write(cut);
        }
        Ok(())
    })
}

/// Hangs up on each new client of its port at once, or stops doing so.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_bus_set_refusing(
    b: ferry_bus,
    refusing: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_object(b, |bus: &PrivateBus| bus.set_refusing(refusing))
    })
}
