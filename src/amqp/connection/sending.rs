//! Sending messages, and learning their outcomes.

use bytes::Bytes;

use super::session::Session;
use super::{Connection, Event, LinkId, Output, Settlement, Transmission};
use crate::amqp::{DeliveryState, Disposition, Payload, Performative, Role, Tag, Transfer};
use crate::error::Result;

/// More than a frame header and a transfer take, apart from a transaction id.
const TRANSFER_OVERHEAD: usize = 96;

impl Connection {
    /// Whether a sender has credit, and its session room, for another message.
    #[inline]
    pub fn can_send(&self, id: LinkId) -> bool {
        self.link(id)
            .is_some_and(|link| link.credit > 0 && !self.sessions[link.channel.into()].is_blocked())
    }

    /// Sends a message, in as many frames as it needs. Ask [`Connection::can_send`] first.
    #[inline(always)]
    pub fn send(&mut self, id: LinkId, message: Transmission) {
        let Some((link, session, out)) = self.open_link(id) else {
            return;
        };
        link.count_delivery();
        let delivery = session.next_delivery;
        session.next_delivery += 1;
        if let (Some(key), Some(token)) = (link.key, message.token) {
            session.unsettled.push(delivery, Settlement { key, token });
        }
        let in_transaction = |id: &Bytes| {
            Box::new(DeliveryState {
                transaction: Some(id.clone()),
                outcome: None,
            })
        };
        let transfer = Transfer {
            handle: link.handle,
            delivery_id: Some(delivery as u32),
            delivery_tag: Tag::new(message.tag),
            message_format: Some(0),
            settled: message.token.is_none(),
            state: message.transaction.map(in_transaction),
            ..Transfer::default()
        };
        let overhead = TRANSFER_OVERHEAD + message.transaction.map_or(0, Bytes::len);
        let room = out.peer_max_frame_size.saturating_sub(overhead).max(1);
        if message.payload.len() <= room {
            session.send_transfer(out, Performative::Transfer(transfer), message.payload);
        } else {
            send_in_parts(session, out, &transfer, message.payload, room);
        }
    }

    /// The next delivery of an [`Event::Settled`].
    #[inline]
    pub fn next_settlement(&mut self) -> Option<Settlement> {
        self.settlements.pop_front()
    }

    pub(super) fn on_disposition<'a>(
        &mut self,
        peer_channel: u16,
        disposition: &'a Disposition,
    ) -> Result<Option<Event<'a>>> {
        let Some(channel) = self.active_channel(peer_channel)? else {
            return Ok(None);
        };
        let is_final = disposition.settled || disposition.state.outcome.is_some();
        if disposition.role == Role::Sender || !is_final {
            return Ok(None);
        }
        let session = &mut self.sessions[channel];
        let next = session.next_delivery;
        let widen = |id: u32| {
            let offset = id.wrapping_sub(next as u32).cast_signed();
            next.checked_add_signed(offset.into())
        };
        let Some(last) = widen(disposition.last.unwrap_or(disposition.first)) else {
            return Ok(None);
        };
        let range = widen(disposition.first).unwrap_or(0)..=last;
        self.settlements.clear();
        let note = |settlement| self.settlements.push_back(settlement);
        session.unsettled.remove_range(range, note);
        if !disposition.settled {
            let answer = Disposition {
                role: Role::Sender,
                settled: true,
                ..disposition.clone()
            };
            self.out.send_disposition(session.channel, answer);
        }
        Ok(Some(Event::Settled(&disposition.state)))
    }
}

#[inline(never)]
fn send_in_parts(
    session: &mut Session,
    out: &mut Output,
    transfer: &Transfer,
    payload: Payload,
    room: usize,
) {
    let mut heads = payload.head;
    let mut tails = payload.tail.cloned().unwrap_or_default();
    let mut more = true;
    while more {
        let head;
        (head, heads) = heads.split_at(room.min(heads.len()));
        let tail = tails.split_to((room - head.len()).min(tails.len()));
        more = !heads.is_empty() || !tails.is_empty();
        let part = Performative::Transfer(Transfer {
            more,
            ..transfer.clone()
        });
        let tail = Some(&tail);
        session.send_transfer(out, part, Payload { head, tail });
    }
}
