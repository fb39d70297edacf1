//! Links: attaching, detaching and credit.

use super::receiving::Partial;
use super::session::{HANDLE_MAX, Session};
use super::{Connection, Event, LinkId, Output, SessionId, violation};
use crate::amqp::outbox::FRAME_HEADER;
use crate::amqp::{Attach, Condition, Detach, Field, Flow, Performative, Role, condition};
use crate::error::{Result, error};

/// What a link is taken to cost beyond the size of its attach.
const LINK_COST: usize = 512;
/// The most that an attach grows by as it is sent.
const FILLED_IN: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Link {
    pub serial: u32,
    /// The owner's number for it; a link that the peer asked for has none until it is accepted.
    pub key: Option<usize>,
    name: String,
    /// Its part of the connection's `link_bytes`.
    weight: usize,
    pub role: Role,
    pub channel: u16,
    pub handle: u32,
    attach_sent: bool,
    /// Whether the peer asked for our state before we had answered its attach.
    owes_flow: bool,
    pub detach_sent: bool,
    detach_received: bool,
    /// Whether the sender's first delivery count is known.
    counting: bool,
    pub delivery_count: u32,
    pub credit: u32,
    drain: bool,
    /// Whether the receiver has asked for its deliveries to be part of a transaction.
    acquires_in_transaction: bool,
    /// How many cuts of its credit the sender has yet to answer.
    unanswered_cuts: u32,
    pub partial: Option<Box<Partial>>,
    /// The size of the last message that came in several frames. The next is expected to match.
    pub last_gathered: usize,
}

/// With room for the frame's header, and for what is filled in.
fn size_of_frame(attach: &Attach) -> usize {
    let mut encoded = vec![0; FRAME_HEADER + FILLED_IN];
    attach.write(&mut encoded);
    encoded.len()
}

impl Link {
    /// Its key, while its owner still cares what the peer says on it.
    #[inline]
    pub fn active_key(&self) -> Option<usize> {
        self.key.filter(|_| !self.detach_sent)
    }

    #[inline]
    pub fn count_delivery(&mut self) {
        self.delivery_count = self.delivery_count.wrapping_add(1);
        self.credit = self.credit.saturating_sub(1);
    }

    /// Says how many bytes that frees.
    pub fn drop_partial(&mut self) -> usize {
        self.partial.take().map_or(0, |partial| partial.weight())
    }

    fn flow(&self) -> Flow {
        Flow {
            handle: Some(self.handle),
            delivery_count: self.counting.then_some(self.delivery_count),
            link_credit: Some(self.credit),
            drain: self.drain,
            ..Flow::default()
        }
    }

    fn send_flow(&self, session: &mut Session, out: &mut Output) {
        session.send_in_order(out, self.handle, Performative::Flow(self.flow()));
    }

    fn take_flow(&mut self, flow: &Flow) {
        // Counts are serial numbers: only their difference means anything.
        let ahead = |of: u32, than: u32| of.wrapping_sub(than).cast_signed().max(0).cast_unsigned();
        self.unanswered_cuts = self.unanswered_cuts.saturating_sub((!flow.drain).into());
        self.acquires_in_transaction |= flow.properties.get("txn-id").is_some();
        match (self.role, flow.link_credit, flow.delivery_count) {
            (Role::Sender, Some(credit), seen) => {
                self.credit = credit.saturating_sub(ahead(self.delivery_count, seen.unwrap_or(0)));
                self.drain = flow.drain;
            }
            // Senders differ on whether their count includes a delivery that is half sent.
            (Role::Receiver, _, Some(count)) if self.partial.is_none() => {
                let skipped = ahead(count, self.delivery_count);
                self.credit = self.credit.saturating_sub(skipped);
                self.delivery_count = self.delivery_count.wrapping_add(skipped);
            }
            _ => {}
        }
    }
}

impl Session {
    #[inline]
    pub(super) fn link_index(&mut self, peer_handle: u32) -> Result<u32> {
        if let Some((handle, index)) = self.last_peer_handle
            && handle == peer_handle
        {
            return Ok(index);
        }
        let index = self.peer_handles.get(&peer_handle);
        let index = *index.ok_or_else(|| violation("a frame for a link that is not attached"))?;
        self.last_peer_handle = Some((peer_handle, index));
        Ok(index)
    }
}

impl Connection {
    /// A link on which our side may still speak, with what speaking takes.
    #[inline(always)]
    pub(super) fn open_link(
        &mut self,
        id: LinkId,
    ) -> Option<(&mut Link, &mut Session, &mut Output)> {
        let link = self.links.get_mut(id.index as usize)?;
        let session = &mut self.sessions[link.channel.into()];
        let open = link.serial == id.serial && !link.detach_sent && !session.end_sent;
        open.then_some((link, session, &mut self.out))
    }

    #[inline]
    pub(super) fn link(&self, id: LinkId) -> Option<&Link> {
        let link = self.links.get(id.index as usize)?;
        (link.serial == id.serial && !link.detach_sent).then_some(link)
    }

    fn add_link(&mut self, channel: u16, name: &str, role: Role) -> Result<LinkId> {
        let serial = self.next_serial();
        let session = &mut self.sessions[channel.into()];
        if session.handles.vacant_key() > session.peer_handle_max as usize {
            let limit = session.peer_handle_max + 1;
            return Err(error!(
                IllegalState,
                "the session is at its limit of {limit} links"
            ));
        }
        let index = self.links.vacant_key() as u32;
        self.links.insert(Link {
            serial,
            name: name.into(),
            role,
            channel,
            handle: session.handles.insert(index) as u32,
            counting: role == Role::Sender,
            ..Link::default()
        });
        Ok(LinkId { index, serial })
    }

    /// Attaches a link, which events will name by `key`. The handle, the first delivery count and
    /// a receiver's size limit are filled in here.
    pub fn attach(&mut self, session: SessionId, attach: Attach, key: usize) -> Result<LinkId> {
        let found = self.sessions.get(session.channel.into());
        if !found.is_some_and(|found| found.serial == session.serial && !found.end_sent) {
            return Err(error!(IllegalState, "the session has ended"));
        }
        let (size, limit) = (size_of_frame(&attach), self.out.peer_max_frame_size);
        if size > limit {
            return Err(error!(
                InvalidArgument,
                "the link's names, selector and properties take {size} bytes, \
                 and the broker's limit on a frame is {limit}"
            ));
        }
        let link = self.add_link(session.channel, &attach.name, attach.role)?;
        let unanswered = &mut self.sessions[session.channel.into()].unanswered;
        unanswered.insert((attach.name.clone(), attach.role), link.index);
        self.accept(link, attach, key);
        Ok(link)
    }

    /// Answers [`Event::AttachRequested`]. As for `attach`, and the name and role are filled in.
    pub fn accept(&mut self, id: LinkId, attach: Attach, key: usize) {
        self.send_attach(id, attach, Some(key));
    }

    /// Has events name a requested link by `key` although its answer is yet to be given.
    pub fn defer(&mut self, id: LinkId, key: usize) {
        if let Some((link, ..)) = self.open_link(id) {
            link.key = Some(key);
        }
    }

    /// Answers [`Event::AttachRequested`] with a refusal. No event names the link again.
    pub fn refuse(&mut self, id: LinkId, error: Condition) {
        self.send_attach(id, Attach::default(), None);
        self.detach(id, true, Some(error));
    }

    fn send_attach(&mut self, id: LinkId, mut attach: Attach, key: Option<usize>) {
        let max_message_size = self.max_message_size as u64;
        let Some((link, session, out)) = self.open_link(id) else {
            return;
        };
        link.key = key;
        attach.name.clone_from(&link.name);
        attach.handle = link.handle;
        attach.role = link.role;
        match link.role {
            Role::Sender => attach.initial_delivery_count = Some(link.delivery_count),
            Role::Receiver => _ = attach.max_message_size.get_or_insert(max_message_size),
        }
        // An answer repeats much of what the peer sent, which our own larger limit let through.
        if size_of_frame(&attach) - FILLED_IN > out.peer_max_frame_size {
            let cause = "the answer to an attach is larger than the peer's limit on a frame";
            return self.close(Some(Condition::new(condition::FRAME_SIZE_TOO_SMALL, cause)));
        }
        link.attach_sent = true;
        session.send_in_order(out, link.handle, Performative::Attach(Box::new(attach)));
        if std::mem::take(&mut link.owes_flow) {
            link.send_flow(session, out);
        }
    }

    /// Detaches our end of a link, unless that is done. No settlement names it again.
    pub fn detach(&mut self, id: LinkId, closed: bool, error: Option<Condition>) {
        if let Some(unanswered) = self.link(id).filter(|link| !link.attach_sent) {
            self.send_attach(id, Attach::default(), unanswered.key);
        }
        let Some((link, session, out)) = self.open_link(id) else {
            return;
        };
        link.detach_sent = true;
        let freed = link.drop_partial();
        let detach = Detach {
            handle: link.handle,
            closed,
            error: out.fitted(error),
        };
        session.send_in_order(out, link.handle, Performative::Detach(detach));
        if link.role == Role::Sender {
            session.unsettled.retain(|sent| Some(sent.key) != link.key);
        }
        if link.detach_received {
            self.remove_link(id.index);
        }
        self.partial_bytes -= freed;
    }

    /// Forgets a link, though its session may still list it.
    pub(super) fn take_link(&mut self, index: u32) -> Link {
        let mut link = self.links.remove(index as usize);
        self.link_bytes -= link.weight;
        self.partial_bytes -= link.drop_partial();
        link
    }

    fn remove_link(&mut self, index: u32) {
        let link = self.take_link(index);
        let handles = &mut self.sessions[link.channel.into()].handles;
        handles.remove(link.handle as usize);
    }

    /// How many more messages the sender may send.
    #[inline]
    pub fn credit(&self, id: LinkId) -> u32 {
        self.link(id).map_or(0, |link| link.credit)
    }

    /// Whether a receiver has asked for its deliveries to be part of a transaction.
    pub fn acquires_in_transaction(&self, id: LinkId) -> bool {
        self.link(id)
            .is_some_and(|link| link.acquires_in_transaction)
    }

    /// Sets a receiver's credit. With `drain`, the sender uses it up at once, with messages or
    /// without, so the drain is over when the credit is zero.
    pub fn grant(&mut self, id: LinkId, credit: u32, drain: bool) {
        if let Some((link, session, out)) = self.open_link(id) {
            link.credit = credit;
            link.drain = drain;
            link.send_flow(session, out);
        }
    }

    /// Lowers a receiver's credit, and asks for an answer. Until that comes, more may be on its way
    /// than the credit shows.
    pub fn cut(&mut self, id: LinkId, credit: u32) {
        if let Some((link, session, out)) = self.open_link(id) {
            (link.credit, link.drain) = (credit, false);
            link.unanswered_cuts = link.unanswered_cuts.saturating_add(1);
            let flow = Flow {
                echo: true,
                ..link.flow()
            };
            session.send_in_order(out, link.handle, Performative::Flow(flow));
        }
    }

    /// Whether the sender has yet to answer a [cut](Self::cut). Not every broker does.
    pub fn has_unanswered_cut(&self, id: LinkId) -> bool {
        self.link(id).is_some_and(|link| link.unanswered_cuts > 0)
    }

    /// Tells a receiver that asked for a drain that it is over. Call it whenever a sender runs out
    /// of messages or of credit: some receivers wait for the answer even if no credit is left.
    #[inline]
    pub fn drained(&mut self, id: LinkId) {
        if let Some((link, session, out)) = self.open_link(id)
            && link.drain
        {
            let unused = std::mem::take(&mut link.credit);
            link.delivery_count = link.delivery_count.wrapping_add(unused);
            link.send_flow(session, out);
            link.drain = false;
        }
    }

    pub(super) fn on_attach<'a>(
        &mut self,
        peer_channel: u16,
        attach: &'a Attach,
    ) -> Result<Option<Event<'a>>> {
        let Some(channel) = self.active_channel(peer_channel)? else {
            return Ok(None);
        };
        let session = &mut self.sessions[channel];
        if attach.handle > HANDLE_MAX {
            let what = "an attach with a handle that is too high";
            return Err(self.close_for(condition::FRAMING_ERROR, what));
        } else if session.peer_handles.contains_key(&attach.handle) {
            let what = "an attach with a handle that is taken";
            return Err(self.close_for(condition::HANDLE_IN_USE, what));
        }
        let role = attach.role.opposite();
        let (index, event) = match session.unanswered.remove(&(attach.name.clone(), role)) {
            Some(index) => {
                let key = self.links[index as usize].active_key();
                (index, key.map(|key| Event::Attached { key, attach }))
            }
            None => {
                let link = self.add_link(channel as u16, &attach.name, role)?;
                let weight = LINK_COST + size_of_frame(attach);
                self.links[link.index as usize].weight = weight;
                self.link_bytes += weight;
                (link.index, Some(Event::AttachRequested { link, attach }))
            }
        };
        self.sessions[channel]
            .peer_handles
            .insert(attach.handle, index);
        if role == Role::Receiver {
            let link = &mut self.links[index as usize];
            link.delivery_count = attach.initial_delivery_count.unwrap_or(0);
            link.counting = true;
        }
        Ok(event)
    }

    pub(super) fn on_detach<'a>(
        &mut self,
        peer_channel: u16,
        detach: &'a Detach,
    ) -> Result<Option<Event<'a>>> {
        let Some(channel) = self.active_channel(peer_channel)? else {
            return Ok(None);
        };
        let session = &mut self.sessions[channel];
        let index = session.link_index(detach.handle)?;
        session.peer_handles.remove(&detach.handle);
        session.last_peer_handle = None;
        let link = &mut self.links[index as usize];
        link.detach_received = true;
        let (key, serial) = (link.key, link.serial);
        if link.detach_sent {
            self.remove_link(index);
        }
        let link = LinkId { index, serial };
        Ok(key.map(|key| Event::Detached { link, key, detach }))
    }

    pub(super) fn on_flow<'a>(&mut self, peer: u16, flow: &Flow) -> Result<Option<Event<'a>>> {
        let Some(channel) = self.active_channel(peer)? else {
            return Ok(None);
        };
        let session = &mut self.sessions[channel];
        let window_opened = session.update_window(&mut self.out, flow);
        let mut key = None;
        if let Some(handle) = flow.handle {
            let link = &mut self.links[session.link_index(handle)? as usize];
            link.take_flow(flow);
            key = link.active_key();
            link.owes_flow |= flow.echo && !link.attach_sent;
            if flow.echo && link.attach_sent && key.is_some() {
                link.send_flow(session, &mut self.out);
            }
        } else if flow.echo {
            session.send_window(&mut self.out);
        }
        Ok(match key {
            _ if window_opened => Some(Event::WindowOpened),
            key => key.map(|key| Event::Flow { key }),
        })
    }
}
