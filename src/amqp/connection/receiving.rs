//! Receiving messages, and settling runs of them with one disposition.

use bytes::Bytes;

use super::link::Link;
use super::{Connection, Delivery, Event, LinkId, violation};
use crate::amqp::{DeliveryState, Payload, Pool, Role, Transfer};
use crate::error::Result;

/// A message whose last frame is still to come.
#[derive(Debug)]
pub(super) struct Partial {
    first: Transfer,
    /// `None` if the message is to be ignored, as one past the size limit is.
    bytes: Option<Vec<u8>>,
}

impl Partial {
    pub fn weight(&self) -> usize {
        self.transaction().map_or(0, Bytes::len) + self.bytes.as_ref().map_or(0, Vec::len)
    }

    fn transaction(&self) -> Option<&Bytes> {
        self.first.state.as_ref()?.transaction.as_ref()
    }
}

impl Connection {
    /// Settles a delivery that arrived on a link, unless we have detached that link.
    #[inline]
    pub fn settle(&mut self, link: LinkId, id: u32, state: &DeliveryState) {
        let Some((_, session, out)) = self.open_link(link) else {
            return;
        };
        if let Some((_, last, run_state)) = &mut session.run
            && last.wrapping_add(1) == id
            && run_state == state
        {
            *last = id;
            return;
        }
        let listed = session.run.is_some();
        session.flush_run(out);
        session.run = Some((id, id, state.clone()));
        if !listed {
            let channel = session.channel;
            self.settling.push(channel);
        }
    }

    /// Whether a message of this transaction has begun to arrive, and has not ended.
    pub fn is_receiving_in(&self, transaction: &Bytes) -> bool {
        let mut partials = (self.links.iter()).filter_map(|(_, link)| link.partial.as_ref());
        self.partial_bytes > 0 && partials.any(|it| it.transaction() == Some(transaction))
    }

    /// Puts every disposition made so far in the outbox, so that no later transfer overtakes it.
    #[inline]
    pub fn flush_dispositions(&mut self) {
        while let Some(channel) = self.settling.pop() {
            if let Some(session) = self.sessions.get_mut(channel.into()) {
                session.flush_run(&mut self.out);
            }
        }
    }

    #[inline(always)]
    pub(super) fn on_transfer<'a>(
        &mut self,
        peer_channel: u16,
        transfer: &Transfer,
        payload: Payload<'a>,
    ) -> Result<Option<Event<'a>>> {
        let Some(channel) = self.active_channel(peer_channel)? else {
            return Ok(None);
        };
        let session = &mut self.sessions[channel];
        session.count_incoming_frame(&mut self.out);
        let index = session.link_index(transfer.handle)?;
        let link = &mut self.links[index as usize];
        if link.role == Role::Sender {
            return Err(violation("a transfer from the receiving end of a link"));
        }
        let Some(key) = link.active_key() else {
            return Ok(None);
        };
        let id = LinkId {
            index,
            serial: link.serial,
        };
        let whole = link.partial.is_none() && !(transfer.more | transfer.aborted | transfer.resume);
        if whole && payload.len() <= self.max_message_size {
            deliver(link, id, key, transfer, payload.head, payload.tail.cloned())
        } else {
            let (limit, pool) = (self.max_message_size, &mut self.pool);
            let weight = |link: &Link| link.partial.as_ref().map_or(0, |it| it.weight());
            self.partial_bytes -= weight(link);
            let event = gather(link, id, key, transfer, payload, limit, pool);
            self.partial_bytes += weight(link);
            event
        }
    }
}

#[inline(always)]
fn deliver<'a>(
    link: &mut Link,
    id: LinkId,
    key: usize,
    transfer: &Transfer,
    head: &'a [u8],
    tail: Option<Bytes>,
) -> Result<Option<Event<'a>>> {
    let over_credit = link.credit == 0;
    link.count_delivery();
    let delivery_id = transfer.delivery_id;
    let state = transfer.state.as_ref();
    Ok(Some(Event::Delivery(Delivery {
        link: id,
        key,
        id: delivery_id.ok_or_else(|| violation("a transfer with no delivery id"))?,
        tag: transfer.delivery_tag.unwrap_or_default(),
        format: transfer.message_format.unwrap_or(0),
        settled: transfer.settled,
        over_credit,
        transaction: state.and_then(|state| state.transaction.clone()),
        head,
        tail,
    })))
}

#[inline(never)]
fn gather<'a>(
    link: &mut Link,
    id: LinkId,
    key: usize,
    transfer: &Transfer,
    payload: Payload,
    limit: usize,
    pool: &mut Pool,
) -> Result<Option<Event<'a>>> {
    let mut partial = link.partial.take().unwrap_or_else(|| {
        let mut first = transfer.clone();
        // Nothing reads it, and it may be large.
        first.state.iter_mut().for_each(|it| it.outcome = None);
        Box::new(Partial {
            first,
            // No delivery outlives its link here, so none can be resumed.
            bytes: (!transfer.resume).then(|| pool.take(link.last_gathered)),
        })
    });
    if (transfer.delivery_id).is_some_and(|id| Some(id) != partial.first.delivery_id) {
        return Err(violation("a new delivery before the last one had ended"));
    }
    partial.first.settled |= transfer.settled;
    let too_large = |bytes: &mut Vec<u8>| bytes.len() + payload.len() > limit;
    let oversized = partial.bytes.take_if(too_large).is_some();
    if let Some(bytes) = &mut partial.bytes {
        bytes.extend_from_slice(payload.head);
        bytes.extend_from_slice(payload.tail.map_or(&[], |tail| &tail[..]));
    }
    if transfer.more && !transfer.aborted {
        link.partial = Some(partial);
    } else if let Some(bytes) = partial.bytes.filter(|_| !transfer.aborted) {
        link.last_gathered = bytes.len();
        let tail = Some(pool.share(bytes));
        return deliver(link, id, key, &partial.first, &[], tail);
    } else {
        link.count_delivery();
        if !oversized {
            return Ok(Some(Event::Flow { key }));
        }
    }
    Ok(oversized.then_some(Event::Oversized { link: id, key }))
}
