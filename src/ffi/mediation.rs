//! Mediations.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use super::client::ferry_client;
use super::family::{Parent, with_client};
use super::guard::{
    c_text, ferry_error, ferry_status, guard, optional_c_text, required, slice, timeout,
};
use super::handles::ferry_handle;
use super::lifetime::ferry_dispose;
use super::message::ferry_message;
use super::objects::{Close, Kind, Object, adopt_message, with_message, with_object};
use super::options::{copy_of, ferry_options};
use crate::error::{ErrorKind, Result, error};
use crate::mediation::{Failure, Fate, Mediation, Turn};
use crate::{Client, Message};

/// Moves messages from one destination to others, by way of handlers. Disposing it finishes the
/// messages that they are done with, and hands back the rest.
pub type ferry_mediation = ferry_handle;

/// What a mediation's handler makes of a message: one of the `FERRY_STEP_*` constants.
pub type ferry_step_outcome = u32;

/// On to the next handler. With a text, the message then goes to that destination.
pub const FERRY_STEP_CONTINUE: ferry_step_outcome = 0;
/// It goes to the destination in the text, and no further handler sees it.
pub const FERRY_STEP_DIVERT: ferry_step_outcome = 1;
/// It is acknowledged, and nothing is sent.
pub const FERRY_STEP_DROP: ferry_step_outcome = 2;
/// It is dead-lettered as it came, with the text as the reason.
pub const FERRY_STEP_INVALID: ferry_step_outcome = 3;
/// Something that the handler needs is away, as the text says. The mediation waits, and then gives
/// all handlers a fresh copy. No delivery is used up.
pub const FERRY_STEP_UNAVAILABLE: ferry_step_outcome = 4;

/// A mediation's handler. It is lent a writable message. It may point `*text` to a string that
/// outlasts the call, which is copied at once.
pub type ferry_step_function = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        m: ferry_message,
        text: *mut *const c_char,
    ) -> ferry_step_outcome,
>;

/// A handler, and what it is given first.
#[repr(C)]
pub struct ferry_step {
    /// It runs on the thread that runs the mediation.
    pub function: ferry_step_function,
    /// Any pointer.
    pub context: *mut c_void,
}

/// What a mediation is, and how many messages it has settled in each way.
#[repr(C)]
pub struct ferry_mediation_state {
    /// Sent on.
    pub forwarded: u64,
    /// Dropped by a handler.
    pub dropped: u64,
    /// Dead-lettered.
    pub dead_lettered: u64,
    /// Whether each message is received and sent in one transaction.
    pub is_transacted: bool,
    /// Zero.
    pub reserved: [u64; 2],
}

impl Close for Arc<Mediation> {
    fn close(&self, limit: Option<Duration>) -> Result<()> {
        Mediation::close(self, limit)
    }
}

impl Object for Arc<Mediation> {
    const KIND: Kind = Kind::Mediation;
}

/// The mediation apart from its handle, which must not be held while a handler runs.
pub(crate) fn mediation(handle: ferry_mediation) -> Result<Arc<Mediation>> {
    with_object(handle, |mediation: &Arc<Mediation>| {
        match mediation.is_inherited() {
            true => Err(error!(
                Forked,
                "the mediation was made before a fork and belongs to the parent"
            )),
            false => Ok(mediation.clone()),
        }
    })
}

pub(crate) fn create(
    (source, from): (ferry_client, &str),
    (target, to): (ferry_client, Option<&str>),
    options: ferry_options,
) -> Result<ferry_mediation> {
    let options = copy_of(options)?;
    with_object(source, |parent: &Parent<Client>| {
        let open = |target: &Client| Mediation::open(&parent.inner, from, target, to, &options);
        let opened = match target == 0 || target == source {
            true => open(&parent.inner),
            false => with_client(target, open),
        };
        parent.adopt(Arc::new(opened?))
    })
}

/// Hands back what the handlers made of a message, which `take` gives if it is needed.
pub(crate) fn conclude(
    mediation: &Mediation,
    outcome: ferry_step_outcome,
    text: Option<&str>,
    take: impl FnOnce() -> Result<Message>,
) -> Result<()> {
    let reason = || text.unwrap_or("a handler failed").into();
    let send = || {
        let to = text.map(|to| mediation.destination(to)).transpose()?;
        let message = take()?;
        Ok(Fate::Send { message, to })
    };
    mediation.conclude(match outcome {
        FERRY_STEP_CONTINUE | FERRY_STEP_DIVERT => send(),
        FERRY_STEP_DROP => Ok(Fate::Drop),
        FERRY_STEP_INVALID => Err(Failure::Invalid(reason())),
        FERRY_STEP_UNAVAILABLE => Err(Failure::Unavailable(reason())),
        _ => {
            return Err(error!(
                InvalidArgument,
                "{outcome} is no FERRY_STEP_* constant"
            ));
        }
    })
}

fn copy(m: ferry_message) -> Result<Message> {
    with_message(m, |slot| Ok(slot.message.clone()))
}

fn next(mediation: &Mediation, limit: Option<Duration>) -> Result<ferry_message> {
    match mediation.next(limit)? {
        Turn::Idle => Err(error!(Timeout, "no message came in time")),
        Turn::Ended => Err(error!(Empty, "the mediation has ended")),
        Turn::Message(message) => adopt_message(message),
    }
}

/// # Safety
/// The functions can be called with their contexts, and give valid texts.
unsafe fn apply(mediation: &Mediation, steps: &[ferry_step], m: ferry_message) -> Result<()> {
    let (mut outcome, mut last_text) = (FERRY_STEP_CONTINUE, None);
    for step in steps {
        let (function, mut text) = (required(step.function, "a step")?, std::ptr::null());
        // SAFETY: the caller vouches for the function, and for the text that it gives.
        let text = unsafe {
            outcome = function(step.context, m, &mut text);
            optional_c_text(text, "a step's text")?.map(String::from)
        };
        if outcome != FERRY_STEP_CONTINUE {
            last_text = text;
            break;
        }
        last_text = text.or(last_text);
    }
    conclude(mediation, outcome, last_text.as_deref(), || copy(m))
}

/// Makes a mediation of what `source` receives from `from`, which the caller owns. `target` sends
/// each message where its handlers say, or else along its `forward_path`, or else to `to`, which may
/// be NULL. If `target` is 0 or `source`, it works in transactions where the broker has them. The
/// options are a consumer's, among them `allow`, `batch`, `dead_letter` and `max_hops`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_mediation_create(
    source: ferry_client,
    from: *const c_char,
    target: ferry_client,
    to: *const c_char,
    options: ferry_options,
    out: Option<&mut MaybeUninit<ferry_mediation>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        // SAFETY: the header's rule for pointers.
        let (from, to) = unsafe { (c_text(from, "from")?, optional_c_text(to, "to")?) };
        out.write(create((source, from), (target, to), options)?);
        Ok(())
    })
}

/// Gives each message to `count` handlers in turn, on this thread, until the mediation is stopped
/// or disposed. It waits out a lost connection or a full destination.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_mediation_run(
    h: ferry_mediation,
    steps: *const ferry_step,
    count: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let (mediation, steps) = (mediation(h)?, unsafe { slice(steps, count, "steps") }?);
        loop {
            let m = match next(&mediation, None) {
                Err(end) if end.kind() == ErrorKind::Empty => return Ok(()),
                lent => lent?,
            };
            // SAFETY: the caller vouches for the functions.
            let applied = unsafe { apply(&mediation, steps, m) };
            ferry_dispose(m);
            applied?;
        }
    })
}

/// Has a mediation finish the messages in hand, and then end for good. It does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_mediation_stop(
    h: ferry_mediation,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || mediation(h).map(|it| it.stopper().stop()))
}

/// Tells what a mediation has done so far.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_mediation_get_state(
    h: ferry_mediation,
    out: Option<&mut MaybeUninit<ferry_mediation_state>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let mediation = mediation(h)?;
        let totals = mediation.totals();
        required(out, "out")?.write(ferry_mediation_state {
            forwarded: totals.forwarded,
            dropped: totals.dropped,
            dead_lettered: totals.dead_lettered,
            is_transacted: mediation.is_transacted(),
            reserved: [0; 2],
        });
        Ok(())
    })
}

/// For a loop of the caller's own: sends and settles what is due, and gives a writable copy of the
/// next message, which the caller owns. Until `ferry_mediation_conclude`, that is the same message
/// again. After `FERRY_TIMEOUT`, call it again soon; `FERRY_EMPTY` means that it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_mediation_next(
    h: ferry_mediation,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(next(&*mediation(h)?, timeout(timeout_ms))?);
        Ok(())
    })
}

/// Says what has become of the message of `ferry_mediation_next`, and never waits for the broker.
/// What is sent is a copy of `m`, which may be any message. `text` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_mediation_conclude(
    h: ferry_mediation,
    m: ferry_message,
    outcome: ferry_step_outcome,
    text: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let text = unsafe { optional_c_text(text, "text") }?;
        conclude(&*mediation(h)?, outcome, text, || copy(m))
    })
}
