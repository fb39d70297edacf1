//! Where a message goes once a mediation's handlers are done with it.

use super::allowed::Allowed;
use crate::error::{Result, error};
use crate::message::{Destination, Message};

/// The properties by which a trace follows a message.
const TRACE_CONTEXT: [&str; 2] = ["traceparent", "tracestate"];

pub(super) struct Router {
    pub to: Option<Destination>,
    pub allowed: Allowed,
    pub max_hops: u32,
    /// The target is a bus that would take the reply addresses of another broker's senders on the
    /// mediation's word.
    pub vouches_for_replies: bool,
}

impl Router {
    /// Readies `message`, which the handlers made of `original`, for its next stop, and gives that.
    pub fn route(
        &self,
        original: &Message,
        message: &mut Message,
        chosen: Option<Destination>,
    ) -> Result<Destination> {
        let hops = original.hops();
        if hops >= self.max_hops {
            return Err(error!(
                Rejected,
                "a routing loop: it has made {hops} hops (max_hops)"
            ));
        }
        // All of it, since a bus would follow the rest with the mediation's rights.
        let path = message.forward_path()?.unwrap_or_default();
        if !path.is_empty() {
            (self.allowed).check_path(&path, message.discriminator()?.as_deref())?;
        }
        if self.vouches_for_replies {
            let way_back = message.reverse_path()?.unwrap_or_default();
            let below = message.reply_discriminator()?;
            self.allowed.check_reply_path(&way_back, below.as_deref())?;
        }
        let (next, rest) = match (chosen, path.split_first()) {
            (Some(chosen), _) => (Some(chosen), &path[..]),
            (None, Some((next, rest))) => (Some(next.clone()), rest),
            (None, None) => (self.to.clone(), &[][..]),
        };
        carry_trace(original, message)?;
        message.move_on(hops + 1, rest)?;
        next.ok_or_else(|| {
            error!(
                NotFound,
                "it has nowhere to go: it has no forward_path, and the mediation no destination"
            )
        })
    }
}

/// Keeps a trace whole where a handler has put another message in a message's place.
pub(super) fn carry_trace(from: &Message, to: &mut Message) -> Result<()> {
    if !from.has_property(TRACE_CONTEXT[0])? || to.has_property(TRACE_CONTEXT[0])? {
        return Ok(());
    }
    for name in TRACE_CONTEXT {
        if let Some(value) = from.property(name)? {
            to.set_property(name, value)?;
        }
    }
    Ok(())
}
