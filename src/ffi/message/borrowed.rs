//! A body that is lent to a function of the caller's.

use std::mem::MaybeUninit;

use super::space::{ferry_space, give};
use super::value::{FERRY_TYPE_ANY, ferry_value};
use crate::error::{ErrorKind, Result};
use crate::message::Message;

/// Runs `call` with the body as `ferry_message_get_body` gives it.
pub(crate) fn with_body<R>(message: &Message, call: impl FnOnce(&ferry_value) -> R) -> Result<R> {
    let mut memory = Vec::<MaybeUninit<u8>>::with_capacity(1024);
    loop {
        let mut space = ferry_space {
            data: memory.as_mut_ptr().cast(),
            size: memory.capacity(),
            needed: 0,
        };
        let body = Some(message.read_body_value()?);
        // SAFETY: the space is the vector's, which nothing else uses.
        match unsafe { give(body, FERRY_TYPE_ANY, Some(&mut space)) } {
            Err(cause) if cause.kind() == ErrorKind::TooSmall => memory.reserve(space.needed),
            body => return Ok(call(&body?)),
        }
    }
}
