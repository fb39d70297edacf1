//! Sessions: beginning, ending, and the window that counts frames.

use std::collections::{HashMap, HashSet, VecDeque};

use slab::Slab;

use super::{CHANNEL_MAX, Connection, Event, Output, SessionId, Settlement, violation};
use crate::amqp::{
    Begin, Condition, DeliveryState, Disposition, End, Flow, Ledger, OwnedPayload, Payload,
    Performative, Role, condition,
};
use crate::error::{Result, error};

/// Back-pressure is link credit, so the window is as wide as RabbitMQ's arithmetic allows.
const WINDOW: u32 = i32::MAX as u32;
/// The highest handle that a peer may use.
pub(super) const HANDLE_MAX: u32 = 65_535;

#[derive(Debug, Default)]
pub(super) struct Session {
    pub channel: u16,
    pub serial: u32,
    begin_received: bool,
    pub end_sent: bool,
    pub peer_handle_max: u32,
    /// Link indexes by our handle.
    pub handles: Slab<u32>,
    /// Link indexes by the peer's handle, and the pair last used.
    pub peer_handles: HashMap<u32, u32>,
    pub last_peer_handle: Option<(u32, u32)>,
    /// Links that we attached and the peer has not answered, by name and our role.
    pub unanswered: HashMap<(String, Role), u32>,

    next_outgoing_id: u32,
    peer_window: u32,
    /// Transfers that wait for the window, and the frames that must not overtake them.
    held: VecDeque<(Performative, OwnedPayload)>,
    /// Our handles for the links that have had frames in `held` since it was last empty.
    held_handles: HashSet<u32>,
    /// The size of all the other frames that have been in `held` since it was last empty.
    held_bytes: usize,
    /// Its low 32 bits are the delivery id.
    pub next_delivery: u64,
    pub unsettled: Ledger<Settlement>,

    next_incoming_id: u32,
    frames_since_flow: u32,
    /// Consecutive deliveries that one disposition will settle.
    pub run: Option<(u32, u32, DeliveryState)>,
}

impl Session {
    pub fn id(&self) -> SessionId {
        SessionId {
            channel: self.channel,
            serial: self.serial,
        }
    }

    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.peer_window == 0
    }

    #[inline(always)]
    pub fn send_transfer(&mut self, out: &mut Output, transfer: Performative, payload: Payload) {
        if self.is_blocked() {
            self.hold(transfer, payload);
        } else {
            self.peer_window -= 1;
            self.next_outgoing_id = self.next_outgoing_id.wrapping_add(1);
            out.push(self.channel, transfer, payload);
        }
    }

    #[inline(never)]
    fn hold(&mut self, frame: Performative, payload: Payload) {
        if let Performative::Transfer(transfer) = &frame {
            self.held_handles.insert(transfer.handle);
        }
        self.held.push_back((frame, payload.to_owned()));
    }

    /// Sends a link's attach, flow or detach, after that link's transfers and all dispositions. It
    /// passes other links' transfers, since the window may stay shut until a receiver has had credit.
    pub fn send_in_order(&mut self, out: &mut Output, handle: u32, frame: Performative) {
        if !self.held_handles.contains(&handle) {
            self.send_now(out, frame);
        } else {
            let mut encoded = Vec::new();
            frame.write(&mut encoded);
            self.held_bytes += encoded.len();
            out.held_bytes += encoded.len();
            self.held.push_back((frame, OwnedPayload::default()));
        }
    }

    fn send_now(&mut self, out: &mut Output, mut frame: Performative) {
        self.flush_run(out);
        if let Performative::Flow(flow) = &mut frame {
            flow.next_incoming_id = self.begin_received.then_some(self.next_incoming_id);
            flow.incoming_window = WINDOW;
            flow.next_outgoing_id = self.next_outgoing_id;
            flow.outgoing_window = WINDOW;
            self.frames_since_flow = 0;
        }
        out.send(self.channel, frame);
    }

    pub fn send_window(&mut self, out: &mut Output) {
        self.send_now(out, Performative::Flow(Flow::default()));
    }

    pub fn flush_run(&mut self, out: &mut Output) {
        if let Some((first, last, state)) = self.run.take() {
            let disposition = Disposition {
                role: Role::Receiver,
                first,
                last: (last != first).then_some(last),
                settled: true,
                state,
            };
            out.send_disposition(self.channel, disposition);
        }
    }

    #[inline]
    pub fn count_incoming_frame(&mut self, out: &mut Output) {
        self.next_incoming_id = self.next_incoming_id.wrapping_add(1);
        self.frames_since_flow += 1;
        if self.frames_since_flow > WINDOW / 2 {
            self.send_window(out);
        }
    }

    /// Takes the peer's window, and says whether that unblocked the session.
    pub fn update_window(&mut self, out: &mut Output, flow: &Flow) -> bool {
        let was_blocked = self.is_blocked();
        let seen = flow.next_incoming_id.unwrap_or(0);
        let under_way = self
            .next_outgoing_id
            .wrapping_sub(seen)
            .cast_signed()
            .max(0);
        self.peer_window = flow
            .incoming_window
            .saturating_sub(under_way.cast_unsigned());
        while let Some((frame, payload)) = self.held.pop_front() {
            if !matches!(frame, Performative::Transfer(_)) {
                self.send_now(out, frame);
            } else if self.is_blocked() {
                self.held.push_front((frame, payload));
                break;
            } else {
                self.send_transfer(out, frame, payload.as_payload());
            }
        }
        if self.held.is_empty() {
            self.held_handles.clear();
            out.held_bytes -= std::mem::take(&mut self.held_bytes);
        }
        was_blocked && !self.is_blocked()
    }

    #[cfg(test)]
    pub fn start_counting_at(&mut self, id: u32) {
        self.next_outgoing_id = id;
        self.next_incoming_id = id;
        self.next_delivery = id.into();
    }
}

impl Connection {
    /// Begins a session, once the peer has opened. Links may be attached to it at once.
    pub fn begin(&mut self) -> Result<SessionId> {
        self.add_session(None)
    }

    /// The session on the first channel, if there is one.
    pub fn first_session(&self) -> Option<SessionId> {
        self.sessions.get(0).map(Session::id)
    }

    fn add_session(&mut self, remote_channel: Option<u16>) -> Result<SessionId> {
        if self.sessions.vacant_key() > self.peer_channel_max.into() {
            let limit = u32::from(self.peer_channel_max) + 1;
            return Err(error!(
                IllegalState,
                "the connection is at its limit of {limit} sessions"
            ));
        }
        let session = Session {
            channel: self.sessions.vacant_key() as u16,
            serial: self.next_serial(),
            peer_handle_max: HANDLE_MAX,
            ..Session::default()
        };
        let id = session.id();
        self.sessions.insert(session);
        let begin = Begin {
            remote_channel,
            next_outgoing_id: 0,
            incoming_window: WINDOW,
            outgoing_window: WINDOW,
            handle_max: Some(HANDLE_MAX),
        };
        self.out.send(id.channel, Performative::Begin(begin));
        Ok(id)
    }

    /// Ends a session. [`Event::Ended`] follows when the peer agrees.
    pub fn end(&mut self, id: SessionId, error: Option<Condition>) {
        if let Some(session) = self.sessions.get_mut(id.channel.into())
            && session.serial == id.serial
            && !session.end_sent
        {
            let error = self.out.fitted(error);
            session.send_now(&mut self.out, Performative::End(End { error }));
            session.end_sent = true;
        }
    }

    #[inline]
    fn our_channel(&self, peer_channel: u16) -> Result<usize> {
        match self.channels.get(usize::from(peer_channel)) {
            Some(Some(channel)) => Ok((*channel).into()),
            _ => Err(violation("a frame on a channel with no session")),
        }
    }

    /// Our channel for the peer's, unless we have ended that session and so ignore its frames.
    #[inline]
    pub(super) fn active_channel(&self, peer_channel: u16) -> Result<Option<usize>> {
        let channel = self.our_channel(peer_channel)?;
        Ok((!self.sessions[channel].end_sent).then_some(channel))
    }

    pub(super) fn on_begin<'a>(&mut self, peer: u16, begin: &Begin) -> Result<Option<Event<'a>>> {
        if peer > CHANNEL_MAX {
            let what = "a begin on a channel that is too high";
            return Err(self.close_for(condition::FRAMING_ERROR, what));
        } else if self.our_channel(peer).is_ok() {
            return Err(violation("a begin on a channel that is taken"));
        }
        let channel = match begin.remote_channel {
            Some(channel) => channel,
            None => self.add_session(Some(peer))?.channel,
        };
        let session = self.sessions.get_mut(channel.into());
        let Some(session) = session.filter(|session| !session.begin_received) else {
            return Err(violation("a begin that answers no session"));
        };
        session.begin_received = true;
        session.next_incoming_id = begin.next_outgoing_id;
        session.peer_window = begin.incoming_window;
        session.peer_handle_max = begin.handle_max.unwrap_or(HANDLE_MAX).min(HANDLE_MAX);
        let len = self.channels.len().max(usize::from(peer) + 1);
        self.channels.resize(len, None);
        self.channels[usize::from(peer)] = Some(channel);
        Ok(None)
    }

    pub(super) fn on_end<'a>(&mut self, peer: u16, end: &'a End) -> Result<Option<Event<'a>>> {
        let channel = self.our_channel(peer)?;
        let id = self.sessions[channel].id();
        self.end(id, None);
        self.channels[usize::from(peer)] = None;
        let session = self.sessions.remove(channel);
        self.out.held_bytes -= session.held_bytes;
        let key_of = |(_, index): (usize, u32)| self.take_link(index).key;
        Ok(Some(Event::Ended {
            session: id,
            keys: session.handles.into_iter().filter_map(key_of).collect(),
            error: end.error.as_deref(),
        }))
    }
}
