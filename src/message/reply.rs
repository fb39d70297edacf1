//! Building a reply, and changing the names of a message's destinations.

use super::slots::Slot;
use super::{Destination, Field, Message};
use crate::error::{Result, error};

impl Message {
    /// An empty reply to this message: addressed along its `reverse_path` to its `reply_to`, marked
    /// `is_reply`, with its `correlation_id` or else its `id` as the correlation id, and with what
    /// its `reply_*` fields ask for. An anonymous producer sends it there.
    pub fn reply(&self) -> Result<Self> {
        self.reply_with(Self::new())
    }

    /// As [`Self::reply`], with all else that a writable message holds.
    pub(crate) fn reply_with(&self, mut reply: Self) -> Result<Self> {
        let path = self.reverse_path()?.unwrap_or_default();
        let no_address = || error!(InvalidArgument, "the message has no reply_to to reply to");
        let (first, rest) = path.split_first().ok_or_else(no_address)?;
        if reply.state.received {
            // They were the earlier message's own.
            reply.clear_reply_fields()?;
            for field in [Field::Id, Field::Timestamp, Field::ReplyTo] {
                reply.clear(field)?;
            }
        }
        reply.set(Field::IsReply, true)?;
        reply.store_destination(first);
        reply.store_path(rest)?;
        let correlation_id = self.read(Field::CorrelationId)?;
        reply.store(
            Field::CorrelationId,
            correlation_id.or(self.read(Field::Id)?),
        )?;
        for (asked, field) in [
            (Field::ReplyDiscriminator, Field::Discriminator),
            (Field::ReplyPriority, Field::Priority),
            (Field::ReplyReliability, Field::Reliability),
            (Field::ReplyTtl, Field::Ttl),
        ] {
            if let Some(value) = self.read(asked)?.filter(|_| self.has(asked) == Ok(true)) {
                reply.set(field, value)?;
            }
        }
        Ok(reply)
    }

    pub(crate) fn store_destination(&mut self, destination: &Destination) {
        self.header.destination_kind = Some(destination.kind());
        self.slots.set(Slot::To, &destination.name().into());
    }

    /// Replaces `destination` and `reply_to` with what `rename` makes of them, even in a read-only
    /// message.
    pub(crate) fn rename_destinations(
        &mut self,
        rename: impl Fn(Destination) -> Result<Destination>,
    ) -> Result<()> {
        if let Some(destination) = self.destination()? {
            self.store_destination(&rename(destination)?);
        }
        if let Some(reply_to) = self.reply_to()?.map(rename).transpose()? {
            self.header.reply_kind = Some(reply_to.kind());
            self.slots.set(Slot::ReplyTo, &reply_to.name().into());
        }
        Ok(())
    }
}
