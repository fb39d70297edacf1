//! Sending.

use std::cell::RefCell;
use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::client::ferry_client;
use super::family::{Opening, hand_out, open_in, with_transaction};
use super::guard::{c_text, ferry_error, ferry_status, guard, required, timeout, unused};
use super::handles::ferry_handle;
use super::message::{apply_record, ferry_message, ferry_record};
use super::objects::{new_message, with_message, with_object};
use super::options::{copy_of, ferry_options};
use super::session::ferry_session;
use crate::client::{Deadline, Report, SendOptions};
use crate::error::{Result, error};
use crate::{Message, Overrides, Producer, Receipt, Reliability};

/// Sends to one destination, in the order of the calls. No send changes or consumes its message.
pub type ferry_producer = ferry_handle;

/// For `ferry_send_options`: the caller will call `ferry_producer_confirm` or
/// `ferry_producer_abandon`, unless the receipt says that the send is in a transaction.
pub const FERRY_SEND_CONFIRMED: u32 = 1;
/// For `ferry_send_options`: keep the outcome for `ferry_producer_next_outcome`.
pub const FERRY_SEND_OUTCOME: u32 = 2;
/// For `ferry_send_options`: a JMS send. The values that follow beat the message's own, and its
/// id, timestamp and expiration are made afresh.
pub const FERRY_SEND_OVERRIDE: u32 = 4;

/// How `ferry_producer_post` sends. All zero is a pipelined send.
#[repr(C)]
#[derive(Default)]
pub struct ferry_send_options {
    /// A transacted session of the same client, whose transaction the send joins; or 0.
    pub transaction: ferry_session,
    /// Any of the `FERRY_SEND_*` flags.
    pub flags: u32,
    /// With `FERRY_SEND_OVERRIDE`: not zero for persistent.
    pub persistent: u8,
    /// With `FERRY_SEND_OVERRIDE`: the priority.
    pub priority: u8,
    /// With `FERRY_SEND_OVERRIDE`: milliseconds to live; 0 is for ever.
    pub ttl_ms: i64,
    /// With `FERRY_SEND_OVERRIDE`: milliseconds before it may be delivered.
    pub delivery_delay_ms: i64,
    /// Room for later members. It must be zero.
    pub reserved: [u64; 2],
}

/// What a send stamped on its snapshot of the message. Times are milliseconds since 1970.
#[repr(C)]
pub struct ferry_receipt {
    /// Its number on its producer, from 1.
    pub sequence: u64,
    /// When it was sent.
    pub timestamp: i64,
    /// When it expires; 0 is never.
    pub expiration: i64,
    /// When it may be delivered; 0 is at once.
    pub delivery_time: i64,
    /// The id that it was given, ending with NUL; empty if the message had its own.
    pub id: [c_char; 36],
    /// Whether it is part of a transaction, whose commit reports its failure.
    pub in_transaction: bool,
    /// Room for later members, which is filled with zeros.
    pub reserved: [u64; 2],
}

impl From<Receipt> for ferry_receipt {
    #[inline]
    fn from(receipt: Receipt) -> Self {
        let mut id = [0; 36];
        if let Some(generated) = receipt.generated_id_bytes() {
            id[..35].copy_from_slice(&generated.map(|byte| byte as c_char));
        }
        Self {
            sequence: receipt.sequence,
            timestamp: receipt.timestamp,
            expiration: receipt.expiration,
            delivery_time: receipt.delivery_time,
            id,
            in_transaction: receipt.in_transaction,
            reserved: [0; 2],
        }
    }
}

/// How a pipelined send ended.
#[repr(C)]
pub struct ferry_outcome {
    /// The sequence in its receipt.
    pub sequence: u64,
    /// 0, or a message that the caller owns, in which only the `correlation_key` is set.
    pub key: ferry_message,
    /// `FERRY_OK` if the broker accepted it, or else why not.
    pub result: ferry_error,
    /// Room for later members, which is filled with zeros.
    pub reserved: [u64; 2],
}

/// # Safety
/// As for [`c_text`].
unsafe fn open(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
) -> Result<ferry_producer> {
    // SAFETY: the caller vouches for the same.
    let destination = unsafe { c_text(destination, "destination") }?;
    open_in(c, |session| {
        let destination = session.destination(destination)?;
        Producer::open(session, Some(&destination), &copy_of(options)?)
    })
}

/// Makes a producer, which the caller owns, for a destination such as `orders`. `c` is a client
/// or a session.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_producer_create(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_producer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open(c, destination, options) };
    guard(err, || hand_out(Opening::Answered, out, open))
}

/// As `ferry_producer_create`, but it returns at once, and `ferry_wait` gives the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_producer_open(
    c: ferry_client,
    destination: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_producer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    let open = || unsafe { open(c, destination, options) };
    guard(err, || hand_out(Opening::Started, out, open))
}

/// As `ferry_producer_open`, for a producer that sends each message to its own `destination`, as
/// `ferry_message_reply` sets it. Call `ferry_wait` before using it.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_open_anonymous(
    c: ferry_client,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_producer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let open = || {
        open_in(c, |session| {
            Producer::open(session, None, &copy_of(options)?)
        })
    };
    guard(err, || hand_out(Opening::Started, out, open))
}

/// The message is locked only while its snapshot is made, and not while waiting for room.
#[inline(always)]
fn post(
    producer: &Producer,
    m: ferry_message,
    options: SendOptions,
    timeout_ms: i64,
) -> Result<Receipt> {
    let mut deadline = Deadline::from(timeout(timeout_ms));
    loop {
        let posted = with_message(
            m,
            #[inline(always)]
            |slot| producer.try_post(&slot.message, options),
        );
        if let Some(receipt) = posted? {
            return Ok(receipt);
        }
        producer.await_room(options, &mut deadline)?;
    }
}

/// Sends, and returns once the broker has accepted the message, or the option `send_timeout` has
/// run out. In a transacted session it returns at once, and the commit reports a failure. `m`
/// stays the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_send(
    p: ferry_producer,
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let options = SendOptions {
        report: Report::Caller,
        ..SendOptions::default()
    };
    guard(err, || {
        with_object(p, |producer: &Producer| {
            producer.await_receipt(&post(producer, m, options, -1)?)
        })
    })
}

/// Sends without waiting for the broker, but only for room in the window. The next flush or close
/// reports a failure. `m` stays the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_send_nowait(
    p: ferry_producer,
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_object(p, |producer: &Producer| {
            post(producer, m, SendOptions::default(), -1).map(drop)
        })
    })
}

/// As `ferry_producer_send_nowait`, for a message that is given as a record and needs no handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_producer_send_record(
    p: ferry_producer,
    record: Option<&ferry_record>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // It keeps its buffers from one call to the next, and no state.
    thread_local!(static SCRATCH: RefCell<Message> = RefCell::default());
    let send = |message: &mut Message| {
        // SAFETY: the header's rule for pointers.
        let applied =
            required(record, "record").and_then(|record| unsafe { apply_record(message, record) });
        let sent = applied.and_then(|()| {
            with_object(p, |producer: &Producer| {
                producer.send_nowait(message).map(drop)
            })
        });
        message.reset();
        sent
    };
    guard(err, || SCRATCH.with_borrow_mut(send))
}

/// The general send. It waits up to `timeout_ms` for room in the window, and after `FERRY_TIMEOUT`
/// nothing has been sent. `options` and `receipt` may be NULL. `m` stays the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_post(
    p: ferry_producer,
    m: ferry_message,
    options: Option<&ferry_send_options>,
    timeout_ms: i64,
    receipt: Option<&mut MaybeUninit<ferry_receipt>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let defaults = ferry_send_options::default();
    let options = options.unwrap_or(&defaults);
    let has = |flag: u32| options.flags & flag != 0;
    let overrides = has(FERRY_SEND_OVERRIDE).then_some(Overrides {
        reliability: match options.persistent {
            0 => Reliability::Express,
            _ => Reliability::AssuredPersistent,
        },
        priority: options.priority,
        ttl: options.ttl_ms,
        delivery_delay: options.delivery_delay_ms,
    });
    guard(err, || {
        unused(options.reserved, "ferry_send_options")?;
        let report = match options.flags & !FERRY_SEND_OVERRIDE {
            0 => Report::Flush,
            FERRY_SEND_CONFIRMED => Report::Caller,
            FERRY_SEND_OUTCOME => Report::Outcome,
            flags => {
                return Err(error!(
                    InvalidArgument,
                    "{flags:#x} is no valid set of send flags"
                ));
            }
        };
        let stamped = with_object(p, |producer: &Producer| {
            with_transaction(options.transaction, &producer.owner, |transaction| {
                let overrides = overrides.as_ref();
                post(
                    producer,
                    m,
                    SendOptions {
                        report,
                        transaction,
                        overrides,
                    },
                    timeout_ms,
                )
            })
        })?;
        if let Some(receipt) = receipt {
            receipt.write(stamped.into());
        }
        Ok(())
    })
}

/// Waits for the outcome of a send that was posted with `FERRY_SEND_CONFIRMED`, and returns it.
/// After `FERRY_TIMEOUT`, call this again or `ferry_producer_abandon`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_confirm(
    p: ferry_producer,
    sequence: u64,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_object(p, |producer: &Producer| {
            producer.confirm(sequence, timeout(timeout_ms))
        })
    })
}

/// Stops waiting for such a send. True if it had not left the client, and now never will; false
/// if it may be stored.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_abandon(p: ferry_producer, sequence: u64) -> bool {
    let abandon = || with_object(p, |producer: &Producer| producer.abandon(sequence));
    super::guard::contain(abandon).unwrap_or(false)
}

/// Waits until every earlier send has its outcome, and fails if a pipelined one failed since the
/// last flush.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_flush(
    p: ferry_producer,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        with_object(p, |producer: &Producer| producer.flush(timeout(timeout_ms)))
    })
}

/// A flush that can be resumed without waiting for later sends too. Start with `*sequence` at 0,
/// which is replaced by the sequence of the latest send, and pass that again after `FERRY_TIMEOUT`.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_flush_through(
    p: ferry_producer,
    sequence: Option<&mut u64>,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let sequence = required(sequence, "sequence")?;
        with_object(p, |producer: &Producer| {
            if *sequence == 0 {
                *sequence = producer.last_sequence()?;
            }
            producer.flush_through(*sequence, timeout(timeout_ms))
        })
    })
}

/// Takes the outcome of the next send to end, of those made with `FERRY_SEND_OUTCOME` or pipelined
/// under the option `report_outcomes`. Outcomes go with the producer, so take them before closing.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_producer_next_outcome(
    p: ferry_producer,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_outcome>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        let outcome = with_object(p, |producer: &Producer| {
            producer.next_outcome(timeout(timeout_ms))
        })?;
        let outcome = outcome.ok_or_else(|| error!(Timeout, "no send has ended"))?;
        let key = outcome.correlation_key.map_or(Ok(0), |key| {
            new_message(|slot| {
                slot.message.with_local_key(key);
                Ok(())
            })
        })?;
        out.write(ferry_outcome {
            sequence: outcome.sequence,
            key,
            result: outcome
                .result
                .map_or_else(|cause| (&cause).into(), |()| ferry_error::NONE),
            reserved: [0; 2],
        });
        Ok(())
    })
}
