//! Sessions and their transactions.

use std::mem::MaybeUninit;

use super::client::ferry_client;
use super::family::{Opening, Parent, hand_out, with_session};
use super::guard::{ferry_error, ferry_status, guard};
use super::handles::ferry_handle;
use super::objects::with_object;
use super::options::{copy_of, ferry_options};
use crate::{Client, Result, Session};

/// Producers and consumers that are acknowledged, recovered or committed together. Pass it in
/// place of the client to make them.
///
/// With the option `acknowledge=transacted`, all that they send and receive is part of its
/// transaction, and the next begins as each ends. The client's other producers and consumers can
/// take part call by call, through a `transaction` argument. Disposing the session rolls back
/// what is not committed. One that has made no producer or consumer is cheap to make again.
pub type ferry_session = ferry_handle;

fn open_session(c: ferry_client, options: ferry_options) -> Result<ferry_session> {
    let options = copy_of(options)?;
    with_object(c, |client: &Parent<Client>| {
        client.adopt(Parent::new(Session::open(&client.inner.owner, &options)?))
    })
}

/// Makes a session, which the caller owns. Its options are the defaults of its producers and
/// consumers. A transacted one fails with `FERRY_UNSUPPORTED` on a broker without transactions.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_create(
    c: ferry_client,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_session>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Answered, out, || open_session(c, options))
    })
}

/// As `ferry_session_create`, but it returns at once, and `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_open(
    c: ferry_client,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_session>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        hand_out(Opening::Started, out, || open_session(c, options))
    })
}

/// Commits. After `FERRY_ROLLED_BACK` nothing took effect; after `FERRY_IN_DOUBT`, all or nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_commit(
    s: ferry_session,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_session(s, Session::commit))
}

/// Rolls back. Received messages come again in order, after the retry delay.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_rollback(
    s: ferry_session,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_session(s, Session::rollback))
}

/// Starts a commit or a rollback and returns at once; `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_end_transaction(
    s: ferry_session,
    commit: bool,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_session(s, |session| session.end_transaction(commit))
    })
}

/// Acknowledges all that the session's consumers have received. It never waits.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_acknowledge(
    s: ferry_session,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_session(s, Session::acknowledge))
}

/// `ferry_consumer_recover`, for each of the session's consumers.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_session_recover(
    s: ferry_session,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || with_session(s, Session::recover))
}
