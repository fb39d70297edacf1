//! What an application sees of reconnection: changes of state, and requests for a token.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::client::ferry_client;
use super::family::with_client;
use super::guard::{c_string, c_text, ferry_error, ferry_status, guard, required, timeout};
use crate::ConnectionEvent;
use crate::error::error;

/// For `ferry_change`: the connection was lost, and is being made again.
pub const FERRY_CHANGE_INTERRUPTED: u32 = 1;
/// For `ferry_change`: the connection has been made again.
pub const FERRY_CHANGE_RESTORED: u32 = 2;
/// For `ferry_change`: the client has given up.
pub const FERRY_CHANGE_FAILED: u32 = 3;

/// A change in the state of a client's connection.
#[repr(C)]
pub struct ferry_change {
    /// One of the `FERRY_CHANGE_*` constants.
    pub kind: u32,
    /// The cause; or, for a restored connection, `FERRY_OK` and the address.
    pub detail: ferry_error,
    /// Room for later members, which is filled with zeros.
    pub reserved: [u64; 2],
}

/// Takes the next change in the state of the connection; the latest 64 are kept. It fails once the
/// client is over and every change has been taken.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_client_next_change(
    c: ferry_client,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_change>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        let event = with_client(c, |client| client.next_event(timeout(timeout_ms)))?;
        let (kind, detail) = match event.ok_or_else(|| error!(Timeout, "nothing has changed"))? {
            ConnectionEvent::Interrupted(cause) => (FERRY_CHANGE_INTERRUPTED, (&cause).into()),
            ConnectionEvent::Failed(cause) => (FERRY_CHANGE_FAILED, (&cause).into()),
            ConnectionEvent::Restored(address) => {
                let message = c_string(&address);
                (
                    FERRY_CHANGE_RESTORED,
                    ferry_error {
                        message,
                        ..ferry_error::NONE
                    },
                )
            }
        };
        out.write(ferry_change {
            kind,
            detail,
            reserved: [0; 2],
        });
        Ok(())
    })
}

/// For a client opened by `ferry_client_open` with the option `token_provider`: waits until it
/// wants a bearer token, as it does before each attempt to connect. Answer with
/// `ferry_client_provide_token` within the option `connect_timeout`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_client_await_token_request(
    c: ferry_client,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let request = with_client(c, |client| client.await_token_request(timeout(timeout_ms)))?;
        request.ok_or_else(|| error!(Timeout, "no token is wanted"))
    })
}

/// Gives the token. If there is none to be had, `token` is NULL and `failure` says why, and the
/// client fails with `FERRY_UNAUTHORIZED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_client_provide_token(
    c: ferry_client,
    token: *const c_char,
    failure: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let answer = unsafe {
            match token.is_null() {
                true => Err(c_text(failure, "failure")?),
                false => Ok(c_text(token, "token")?.into()),
            }
        };
        with_client(c, |client| client.provide_token(answer))
    })
}
