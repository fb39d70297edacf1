//! Handles that are disposed with the client or session that made them.

use std::mem::MaybeUninit;
use std::time::Duration;

use parking_lot::Mutex;

use super::guard::required;
use super::handles::ferry_handle;
use super::lifetime::{close, ferry_is_disposed};
use super::objects::{Close, Kind, Object, new_object, with_object};
use crate::client::Owner;
use crate::error::{Result, error};
use crate::{Client, Consumer, Producer, Request, Session, Temporary};

/// A client or session, and the handles made from it; `None` once it has closed.
pub(crate) struct Parent<T> {
    pub inner: T,
    children: Mutex<Option<Vec<ferry_handle>>>,
}

impl<T> Parent<T> {
    pub fn new(inner: T) -> Self {
        let children = Mutex::new(Some(Vec::new()));
        Self { inner, children }
    }

    /// Gives a child its handle.
    pub fn adopt(&self, child: impl Object) -> Result<ferry_handle> {
        let handle = new_object(child)?;
        if let Some(children) = &mut *self.children.lock() {
            if children.len() == children.capacity() {
                children.retain(|child| !ferry_is_disposed(*child));
                children.reserve(children.len());
            }
            children.push(handle);
            return Ok(handle);
        }
        close(handle, None)?;
        Err(error!(Disposed, "its client or session has been closed"))
    }

    fn disown(&self, owner: &Owner) -> Vec<ferry_handle> {
        match owner.is_inherited() {
            true => Vec::new(),
            false => self.children.lock().take().unwrap_or_default(),
        }
    }
}

macro_rules! objects {
    ($($type:ty: $kind:ident, |$this:ident| $owner:expr $(, $children:expr)?;)+) => {$(
        impl Close for $type {
            fn close(&self, limit: Option<Duration>) -> Result<()> {
                let $this = self;
                let closed = $owner.close(limit);
                let children = self.take_children().into_iter();
                children.map(|child| close(child, limit)).fold(closed, Result::and)
            }

            fn owner(&self) -> Option<&Owner> {
                let $this = self;
                Some(&$owner)
            }

            $(fn take_children(&self) -> Vec<ferry_handle> {
                let $this = self;
                $children
            })?
        }

        impl Object for $type {
            const KIND: Kind = Kind::$kind;
        }
    )+};
}

objects! {
    Parent<Client>: Client, |this| this.inner.owner, this.disown(&this.inner.owner);
    Parent<Session>: Session, |this| this.inner.owner, this.disown(&this.inner.owner);
    Producer: Producer, |this| this.owner;
    Consumer: Consumer, |this| this.owner;
    Temporary: Temporary, |this| this.owner;
    Request: Request, |this| this.owner;
}

pub(crate) fn with_client<R>(
    c: ferry_handle,
    call: impl FnOnce(&Client) -> Result<R>,
) -> Result<R> {
    with_object(c, |client: &Parent<Client>| call(&client.inner))
}

pub(crate) fn with_session<R>(
    s: ferry_handle,
    call: impl FnOnce(&Session) -> Result<R>,
) -> Result<R> {
    with_object(s, |session: &Parent<Session>| call(&session.inner))
}

/// Runs `call` on the part of a client that any of its handles owns.
pub(crate) fn with_owner<R>(h: ferry_handle, call: impl FnOnce(&Owner) -> Result<R>) -> Result<R> {
    match Kind::of(h) {
        Some(Kind::Session) => with_session(h, |session| call(&session.owner)),
        Some(Kind::Producer) => with_object(h, |producer: &Producer| call(&producer.owner)),
        Some(Kind::Consumer) => with_object(h, |consumer: &Consumer| call(&consumer.owner)),
        Some(Kind::Temporary) => with_object(h, |held: &Temporary| call(&held.owner)),
        Some(Kind::Request) => with_object(h, |request: &Request| call(&request.owner)),
        _ => with_client(h, |client| call(&client.owner)),
    }
}

/// Runs `call` with the transaction that `session` names for a producer or consumer; 0 names none.
#[inline(always)]
pub(crate) fn with_transaction<R>(
    session: ferry_handle,
    member: &Owner,
    call: impl FnOnce(Option<usize>) -> Result<R>,
) -> Result<R> {
    match session {
        0 => call(None),
        _ => with_session(session, |session| call(session.transaction_for(member)?)),
    }
}

/// Opens a producer or consumer in a session, or in a client's own.
pub(crate) fn open_in<T: Object>(
    parent: ferry_handle,
    open: impl FnOnce(&Session) -> Result<T>,
) -> Result<ferry_handle> {
    match Kind::of(parent) {
        Some(Kind::Session) => with_object(parent, |s: &Parent<Session>| s.adopt(open(&s.inner)?)),
        _ => with_object(parent, |c: &Parent<Client>| {
            c.adopt(open(&c.inner.session)?)
        }),
    }
}

/// Whether to hand a new object to the caller at once, or when the broker has answered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Started,
    Answered,
}

pub(crate) fn hand_out(
    opening: Opening,
    out: Option<&mut MaybeUninit<ferry_handle>>,
    open: impl FnOnce() -> Result<ferry_handle>,
) -> Result<()> {
    let out = required(out, "out")?;
    let handle = open()?;
    if opening == Opening::Answered {
        // The failure to open is the one to report, and not that of tidying up after it.
        let discard = |_: &_| _ = close(handle, Some(Duration::ZERO));
        with_owner(handle, |owner| owner.wait(None)).inspect_err(discard)?;
    }
    out.write(handle);
    Ok(())
}
