//! The typed frames that client and bus exchange.

use super::composite::{composite, unexpected};
use super::{
    Condition, DeliveryState, Field, Fields, Reader, Source, Symbols, Tag, TargetOrCoordinator,
    Writer, code,
};
use crate::error::Result;

/// `snd_settle_mode`: every delivery waits for its outcome.
pub const SEND_UNSETTLED: u8 = 0;
/// `snd_settle_mode`: no delivery does.
pub const SEND_SETTLED: u8 = 1;
/// `snd_settle_mode`: the sender chooses for each delivery.
pub const SEND_MIXED: u8 = 2;

/// Which end of a link a frame speaks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Role {
    #[default]
    Sender,
    Receiver,
}

impl Role {
    /// The role of the other end.
    pub fn opposite(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }
}

impl Field for Role {
    fn read(reader: &mut Reader) -> Result<Self> {
        let receives = bool::read(reader)?;
        Ok(if receives {
            Self::Receiver
        } else {
            Self::Sender
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_bool(*self == Self::Receiver);
    }
}

composite! {
    /// Opens a connection.
    Open = OPEN {
        container_id: String,
        hostname: Option<String>,
        max_frame_size: Option<u32>,
        channel_max: Option<u16>,
        idle_time_out: Option<u32>,
        outgoing_locales: Symbols,
        incoming_locales: Symbols,
        offered_capabilities: Symbols,
        desired_capabilities: Symbols,
        properties: Fields,
    }
}

composite! {
    /// Begins a session.
    Begin = BEGIN {
        remote_channel: Option<u16>,
        next_outgoing_id: u32,
        incoming_window: u32,
        outgoing_window: u32,
        handle_max: Option<u32>,
    }
}

composite! {
    /// Attaches a link.
    Attach = ATTACH {
        name: String,
        handle: u32,
        role: Role,
        snd_settle_mode: Option<u8>,
        rcv_settle_mode: Option<u8>,
        source: Option<Source>,
        target: Option<TargetOrCoordinator>,
        unsettled: Fields,
        incomplete_unsettled: bool,
        initial_delivery_count: Option<u32>,
        max_message_size: Option<u64>,
        offered_capabilities: Symbols,
        desired_capabilities: Symbols,
        properties: Fields,
    }
}

composite! {
    /// Updates a session's window, and perhaps a link's credit.
    Flow = FLOW {
        next_incoming_id: Option<u32>,
        incoming_window: u32,
        next_outgoing_id: u32,
        outgoing_window: u32,
        handle: Option<u32>,
        delivery_count: Option<u32>,
        link_credit: Option<u32>,
        available: Option<u32>,
        drain: bool,
        echo: bool,
        properties: Fields,
    }
}

composite! {
    /// Carries a message, or a part of one.
    Transfer = TRANSFER {
        handle: u32,
        delivery_id: Option<u32>,
        delivery_tag: Option<Tag>,
        message_format: Option<u32>,
        settled: bool,
        more: bool,
        rcv_settle_mode: Option<u8>,
        state: Option<Box<DeliveryState>>,
        resume: bool,
        aborted: bool,
    }
}

composite! {
    /// Gives the state of a run of deliveries.
    Disposition = DISPOSITION {
        role: Role,
        first: u32,
        last: Option<u32>,
        settled: bool,
        state: DeliveryState,
    }
}

composite! {
    /// Detaches a link.
    Detach = DETACH {
        handle: u32,
        closed: bool,
        error: Option<Box<Condition>>,
    }
}

composite! {
    /// Ends a session.
    End = END {
        error: Option<Box<Condition>>,
    }
}

composite! {
    /// Closes a connection.
    Close = CLOSE {
        error: Option<Box<Condition>>,
    }
}

/// What a frame says. A transfer's payload travels beside it.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Performative {
    /// An empty frame.
    Heartbeat,
    Open(Box<Open>),
    Begin(Begin),
    Attach(Box<Attach>),
    Flow(Flow),
    Transfer(Transfer),
    Disposition(Disposition),
    Detach(Detach),
    End(End),
    Close(Close),
}

impl Performative {
    /// Decodes the start of a frame's body.
    #[inline(always)]
    pub fn read(reader: &mut Reader) -> Result<Self> {
        if reader.is_empty() {
            return Ok(Self::Heartbeat);
        }
        match reader.descriptor()? {
            code::TRANSFER => Transfer::read_fields(reader).map(Self::Transfer),
            descriptor => Self::read_other(descriptor, reader),
        }
    }

    #[inline(never)]
    fn read_other(descriptor: u64, reader: &mut Reader) -> Result<Self> {
        Ok(match descriptor {
            code::OPEN => Self::Open(Box::new(Open::read_fields(reader)?)),
            code::BEGIN => Self::Begin(Begin::read_fields(reader)?),
            code::ATTACH => Self::Attach(Box::new(Attach::read_fields(reader)?)),
            code::FLOW => Self::Flow(Flow::read_fields(reader)?),
            code::DISPOSITION => Self::Disposition(Disposition::read_fields(reader)?),
            code::DETACH => Self::Detach(Detach::read_fields(reader)?),
            code::END => Self::End(End::read_fields(reader)?),
            code::CLOSE => Self::Close(Close::read_fields(reader)?),
            _ => return Err(unexpected("performative")),
        })
    }

    /// Encodes the start of a frame's body.
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Heartbeat => {}
            Self::Open(open) => open.write(out),
            Self::Begin(begin) => begin.write(out),
            Self::Attach(attach) => attach.write(out),
            Self::Flow(flow) => flow.write(out),
            Self::Transfer(transfer) => transfer.write(out),
            Self::Disposition(disposition) => disposition.write(out),
            Self::Detach(detach) => detach.write(out),
            Self::End(end) => end.write(out),
            Self::Close(close) => close.write(out),
        }
    }
}
