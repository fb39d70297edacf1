//! What a handle's number means: which copy of the library made it, and what kind it is.

mod sync;
mod table;

use once_cell::race::OnceNonZeroUsize;
pub(super) use table::{Disposal, Recycle, Refusal, Table, Use};

use crate::error::{Error, Result, error};

/// Any object of the library. It is a number, never a pointer, and 0 is never live.
pub type ferry_handle = u64;

const KIND_BITS: u32 = 5;
const COPY_LIMIT: usize = 1 << 9;

/// The kinds of handle. None is zero, so no prefix is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Message = 1,
    Options,
    Client,
    Session,
    Producer,
    Consumer,
    Temporary,
    CompletionQueue,
    Buffer,
    Selector,
    Jndi,
    Request,
    Graph,
    Dispatcher,
    Mediation,
    Bus,
    Closing,
    Answer,
}

impl Kind {
    const NAMES: &[(Self, &str)] = &[
        (Self::Message, "message"),
        (Self::Options, "set of options"),
        (Self::Client, "client"),
        (Self::Session, "session"),
        (Self::Producer, "producer"),
        (Self::Consumer, "consumer"),
        (Self::Temporary, "temporary destination"),
        (Self::CompletionQueue, "completion queue"),
        (Self::Buffer, "buffer"),
        (Self::Selector, "selector"),
        (Self::Jndi, "JNDI source"),
        (Self::Request, "request"),
        (Self::Graph, "tree"),
        (Self::Dispatcher, "dispatcher"),
        (Self::Mediation, "mediation"),
        (Self::Bus, "bus"),
        (Self::Closing, "closing"),
        (Self::Answer, "dispatcher's answer"),
    ];

    #[inline(always)]
    pub fn is_kind_of(self, handle: ferry_handle) -> bool {
        (handle >> table::PREFIX_SHIFT) % (1 << KIND_BITS) == self as u64
    }

    /// The kind that a handle claims to be.
    pub fn of(handle: ferry_handle) -> Option<Self> {
        let mut kinds = Self::NAMES.iter().map(|(kind, _)| *kind);
        kinds.find(|kind| kind.is_kind_of(handle))
    }

    fn name(self) -> &'static str {
        Self::NAMES[self as usize - 1].1
    }

    #[inline(always)]
    pub(super) fn prefix(self) -> Result<u64> {
        Ok(this_copy()? << KIND_BITS | self as u64)
    }

    /// The error for a handle that could not be used as this kind.
    #[cold]
    pub(super) fn refused(self, handle: ferry_handle, refusal: Refusal) -> Error {
        let wanted = self.name();
        let is_ours = Ok(handle >> (table::PREFIX_SHIFT + KIND_BITS)) == this_copy();
        match Self::of(handle).map(Self::name).filter(|_| is_ours) {
            None => error!(
                InvalidArgument,
                "expected a {wanted}, but this copy of the library never made the handle {handle:#x}"
            ),
            Some(found) if found != wanted => {
                error!(
                    InvalidArgument,
                    "expected a {wanted}, but the handle is a {found}"
                )
            }
            _ if refusal == Refusal::Stale => error!(Disposed, "the {wanted} has been disposed"),
            _ => error!(
                Forked,
                "the {wanted} was in use in the parent process at the fork"
            ),
        }
    }
}

/// A number that no other copy of the library in this process has.
#[inline(always)]
fn this_copy() -> Result<u64> {
    static NUMBER: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let number = NUMBER.get_or_try_init(|| {
        // Thread-storage keys are small, unique in the process, and ours is never given back.
        new_storage_key()
            .and_then(|key| std::num::NonZero::new(key + 1))
            .filter(|number| number.get() < COPY_LIMIT)
            .ok_or_else(|| error!(Internal, "the process has run out of thread-storage keys"))
    })?;
    Ok(number.get() as u64)
}

#[cfg(unix)]
fn new_storage_key() -> Option<usize> {
    let mut key = 0;
    // SAFETY: `key` is valid for the write, and there is no destructor.
    let status = unsafe { libc::pthread_key_create(&mut key, None) };
    (status == 0).then_some(key as usize)
}

#[cfg(windows)]
fn new_storage_key() -> Option<usize> {
    // SAFETY: this is its declaration in kernel32, and it has no preconditions.
    unsafe extern "system" {
        safe fn TlsAlloc() -> u32;
    }
    Some(TlsAlloc())
        .filter(|key| *key != u32::MAX)
        .map(|key| key as usize)
}
