//! The state machine of one connection, for either role.
//!
//! The owner feeds [`Connection::handle`] each frame and acts on the event it gives. Ids stay safe
//! after their session or link has gone: calls on them do nothing.

mod event;
mod heartbeat;
mod link;
mod receiving;
mod sending;
mod session;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use slab::Slab;

pub use event::{Delivery, Event, LinkId, SessionId, Settlement, Transmission};
use heartbeat::Heartbeat;
use link::Link;
use session::Session;

use super::{
    ByteQueue, Close, Condition, Disposition, Field, MAX_FRAME_SIZE, Open, Outbox, Outcome,
    Payload, Performative, Pool, Role, condition, trace,
};
use crate::error::{Error, Result, error};

/// The highest channel that a peer may use.
const CHANNEL_MAX: u16 = 4095;
/// The frame size that every peer must take.
const MIN_MAX_FRAME_SIZE: u32 = 512;
/// More than a frame takes around the error in it.
const ERROR_OVERHEAD: usize = 112;

/// One AMQP connection, with its sessions and links.
#[derive(Debug)]
pub struct Connection {
    /// Where large incoming messages get their memory.
    pub pool: Pool,
    out: Output,
    open_received: bool,
    close_received: bool,
    peer_channel_max: u16,
    max_message_size: usize,
    heartbeat: Heartbeat,
    /// By our channel.
    sessions: Slab<Session>,
    /// Our channel, by the peer's.
    channels: Vec<Option<u16>>,
    links: Slab<Link>,
    link_bytes: usize,
    partial_bytes: usize,
    /// Tells apart the sessions and links that have held one slot.
    last_serial: u32,
    /// Channels whose session may hold a run of dispositions.
    settling: Vec<u16>,
    settlements: VecDeque<Settlement>,
}

/// The outbox, and what governs writing to it.
#[derive(Debug)]
struct Output {
    outbox: Outbox,
    /// What the log calls this connection.
    label: String,
    peer_max_frame_size: usize,
    open_sent: bool,
    close_sent: bool,
    sent_lately: bool,
    /// The sum of the sessions' `held_bytes`.
    held_bytes: usize,
}

impl Output {
    #[inline]
    fn push(&mut self, channel: u16, performative: Performative, payload: Payload) {
        if !self.close_sent {
            if trace::is_on() {
                trace::frame(
                    &self.label,
                    trace::SENT,
                    channel,
                    &performative,
                    payload.len(),
                );
            }
            self.sent_lately = true;
            self.outbox.push(channel, performative, payload);
        }
    }

    fn send(&mut self, channel: u16, performative: Performative) {
        self.push(channel, performative, Payload::default());
    }

    /// Cuts an error's description short, if its frame would be too large for the peer.
    #[cold]
    fn fit(&self, error: &mut Condition) {
        let mut encoded = vec![0; ERROR_OVERHEAD];
        error.write(&mut encoded);
        let excess = encoded.len().saturating_sub(self.peer_max_frame_size);
        if let (Some(text), Outbox::Encoded(_)) = (&mut error.description, &self.outbox) {
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(excess)));
        }
    }

    fn fitted(&self, error: Option<Condition>) -> Option<Box<Condition>> {
        let mut error = Box::new(error?);
        self.fit(&mut error);
        Some(error)
    }

    #[inline]
    fn send_disposition(&mut self, channel: u16, mut disposition: Disposition) {
        match &mut disposition.state.outcome {
            Some(Outcome::Rejected(Some(error))) => self.fit(error),
            // An answer says what was applied, and nothing here applies them.
            Some(Outcome::Modified { annotations, .. }) if disposition.role == Role::Sender => {
                *annotations = None
            }
            _ => {}
        }
        self.send(channel, Performative::Disposition(disposition));
    }
}

#[cold]
fn violation(what: &str) -> Error {
    error!(Protocol, "the peer broke the AMQP protocol: {what}")
}

impl Connection {
    /// A connection that has sent and received nothing, and takes messages up to the given size.
    pub fn new(outbox: Outbox, max_message_size: usize) -> Self {
        Self {
            pool: Pool::default(),
            out: Output {
                outbox,
                label: String::new(),
                peer_max_frame_size: MIN_MAX_FRAME_SIZE as usize,
                open_sent: false,
                close_sent: false,
                sent_lately: false,
                held_bytes: 0,
            },
            open_received: false,
            close_received: false,
            peer_channel_max: 0,
            max_message_size,
            heartbeat: Heartbeat::default(),
            sessions: Slab::new(),
            channels: Vec::new(),
            links: Slab::new(),
            link_bytes: 0,
            partial_bytes: 0,
            last_serial: 0,
            settling: Vec::new(),
            settlements: VecDeque::new(),
        }
    }

    /// Names it in traces of its frames.
    pub fn labelled(mut self, label: String) -> Self {
        self.out.label = label;
        self
    }

    /// Starts afresh, for a new socket. The ids of the old connection stay safe.
    pub fn restart(&mut self) {
        *self = Self {
            last_serial: self.last_serial,
            pool: std::mem::take(&mut self.pool),
            ..Self::new(Outbox::Encoded(ByteQueue::default()), self.max_message_size)
                .labelled(std::mem::take(&mut self.out.label))
        };
    }

    /// The frames to send, with every disposition made so far.
    #[inline]
    pub fn outbox(&mut self) -> &mut Outbox {
        self.flush_dispositions();
        &mut self.out.outbox
    }

    /// Roughly how many bytes wait in the outbox; zero only when there is nothing to send.
    #[inline]
    pub fn unsent(&self) -> usize {
        self.out.outbox.len() + self.settling.len()
    }

    /// The size of the frames, other than transfers, that wait for the peer's session windows.
    pub fn held_bytes(&self) -> usize {
        self.out.held_bytes
    }

    /// Roughly what the links that the peer has asked for take, until both ends have detached.
    pub fn link_bytes(&self) -> usize {
        self.link_bytes
    }

    /// What has come of the messages whose last frames have not.
    pub fn partial_bytes(&self) -> usize {
        self.partial_bytes
    }

    /// Opens our side; the sizes and limits in `open` are filled in here. A peer that is silent
    /// for `idle_timeout` is given up by [`Connection::tick`].
    pub fn open(&mut self, mut open: Open, idle_timeout: Option<Duration>) {
        if matches!(self.out.outbox, Outbox::Encoded(_)) {
            open.max_frame_size = Some(MAX_FRAME_SIZE);
        }
        open.channel_max = Some(CHANNEL_MAX);
        // Announcing half leaves room for a heartbeat that is sent at the last moment.
        let half = |limit: Duration| u32::try_from(limit.as_millis() / 2).unwrap_or(u32::MAX);
        open.idle_time_out = idle_timeout.map(half);
        self.heartbeat.silence_limit = idle_timeout;
        self.out.open_sent = true;
        self.out.send(0, Performative::Open(Box::new(open)));
    }

    /// Closes our side, unless it is closed already.
    pub fn close(&mut self, error: Option<Condition>) {
        if !self.out.open_sent {
            // Without this the peer would take itself to be connected until it read the close.
            let mut open = Open::default();
            let failed = super::Value::Bool(true);
            (open.properties).push("amqp:connection-establishment-failed", failed);
            self.open(open, None);
        }
        self.flush_dispositions();
        let error = self.out.fitted(error);
        self.out.send(0, Performative::Close(Close { error }));
        self.out.close_sent = true;
        for (_, link) in &mut self.links {
            self.partial_bytes -= link.drop_partial();
        }
    }

    /// Whether our side has closed.
    pub fn is_closed(&self) -> bool {
        self.out.close_sent
    }

    /// Takes one frame from the peer. On an error, a close that names it is in the outbox.
    #[inline(always)]
    pub fn handle<'a>(
        &mut self,
        channel: u16,
        performative: &'a Performative,
        payload: Payload<'a>,
    ) -> Result<Option<Event<'a>>> {
        if trace::is_on() {
            trace::frame(
                &self.out.label,
                trace::RECEIVED,
                channel,
                performative,
                payload.len(),
            );
        }
        self.heard();
        let result = match performative {
            Performative::Transfer(transfer) if !self.out.close_sent => {
                self.on_transfer(channel, transfer, payload)
            }
            _ => self.on_control(channel, performative),
        };
        result.inspect_err(|cause| {
            self.close(Some(Condition::new(
                condition::NOT_ALLOWED,
                cause.message(),
            )));
        })
    }

    fn on_control<'a>(
        &mut self,
        channel: u16,
        performative: &'a Performative,
    ) -> Result<Option<Event<'a>>> {
        match performative {
            Performative::Heartbeat => Ok(None),
            _ if self.close_received => Ok(None),
            Performative::Close(close) => {
                self.close_received = true;
                Ok(Some(Event::Closed(close.error.as_deref())))
            }
            _ if self.out.close_sent => Ok(None),
            Performative::Open(open) => self.on_open(open),
            _ if !self.open_received => Err(violation("a frame came before open")),
            Performative::Begin(begin) => self.on_begin(channel, begin),
            Performative::Attach(attach) => self.on_attach(channel, attach),
            Performative::Flow(flow) => self.on_flow(channel, flow),
            Performative::Disposition(disposition) => self.on_disposition(channel, disposition),
            Performative::Detach(detach) => self.on_detach(channel, detach),
            Performative::End(end) => self.on_end(channel, end),
            Performative::Transfer(_) => Ok(None),
        }
    }

    fn on_open<'a>(&mut self, open: &'a Open) -> Result<Option<Event<'a>>> {
        if std::mem::replace(&mut self.open_received, true) {
            return Err(violation("a second open"));
        }
        let max_frame_size = open.max_frame_size.unwrap_or(u32::MAX);
        if max_frame_size < MIN_MAX_FRAME_SIZE {
            return Err(violation("a maximum frame size below 512 bytes"));
        }
        self.out.peer_max_frame_size = max_frame_size as usize;
        self.peer_channel_max = open.channel_max.unwrap_or(u16::MAX).min(CHANNEL_MAX);
        self.heartbeat.pace_for(open.idle_time_out);
        Ok(Some(Event::Opened(open)))
    }

    /// Closes for a violation that the specification has a condition of its own for.
    #[cold]
    fn close_for(&mut self, condition: &str, what: &str) -> Error {
        let cause = violation(what);
        self.close(Some(Condition::new(condition, cause.message())));
        cause
    }

    fn next_serial(&mut self) -> u32 {
        self.last_serial = self.last_serial.wrapping_add(1);
        self.last_serial
    }
}
