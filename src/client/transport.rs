//! What carries a client's frames: a port of a bus in this process, or a socket.

use std::sync::Arc;
use std::time::Duration;

use rustix::fd::{AsFd, BorrowedFd};

use super::state::State;
use crate::amqp::{FrameBatch, Outbox};
use crate::bus::Port;
use crate::config::{Address, Options};
use crate::error::Result;
use crate::net::{self, Bell, Stream};

pub enum Transport {
    /// Before the socket has connected, and after the connection has ended.
    None,
    Port {
        port: Port,
        incoming: FrameBatch,
        /// The bus rings it when it has frames.
        bell: Arc<Bell>,
    },
    Socket {
        stream: Stream,
    },
}

/// A connection that has logged in, and is yet to be opened.
pub struct Dialled {
    stream: Stream,
    host: String,
}

/// Looks up the host, connects, does the handshakes of TLS and WebSocket, and logs in. It blocks.
/// `token` beats the option of that name. No retry cures an error of kind `Unauthorized`.
pub fn dial(
    address: &Address,
    options: &Options,
    token: Option<&str>,
    limit: Duration,
) -> Result<Dialled> {
    let options = address.options(options);
    let login = options.login(address, token)?;
    let host = login.hostname.clone();
    let stream = net::dial(address, &options, login, limit)?;
    Ok(Dialled { stream, host })
}

impl Transport {
    /// Opens the connection on a dialled socket.
    pub fn socket(dialled: Dialled, state: &mut State) -> Result<Self> {
        let Dialled { mut stream, host } = dialled;
        state.open(Some(&host));
        // A broker may have sent its own `open` along with its header.
        hand_over(&mut stream, state)?;
        Ok(Self::Socket { stream })
    }

    /// What becomes readable when there is input.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::None => None,
            Self::Port { bell, .. } => Some(bell.as_fd()),
            Self::Socket { stream, .. } => Some(stream.as_fd()),
        }
    }

    /// Hands one batch of input to the state, and says whether there was any.
    pub fn read(&mut self, state: &mut State) -> Result<bool> {
        match self {
            Self::None => Ok(false),
            Self::Port { port, incoming, .. } => exchange(port, incoming, state),
            Self::Socket { stream } => match stream.read()? {
                true => hand_over(stream, state).map(|()| true),
                false => Ok(false),
            },
        }
    }

    /// Frees what a burst of input has left.
    pub fn trim(&mut self) {
        match self {
            Self::None => {}
            Self::Port { incoming, .. } => incoming.trim(),
            Self::Socket { stream } => stream.wire.trim(),
        }
    }

    /// Writes what it can of the outbox. A bus answers at once, and that is handled too.
    pub fn write(&mut self, state: &mut State) -> Result<()> {
        match (self, state.connection.outbox()) {
            (Self::Socket { stream, .. }, Outbox::Encoded(bytes)) => stream.write(bytes),
            (Self::Port { port, incoming, .. }, _) => {
                while state.connection.unsent() > 0 && !state.has_ended() {
                    exchange(port, incoming, state)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

#[inline(always)]
fn hand_over(stream: &mut Stream, state: &mut State) -> Result<()> {
    state.begin_reading();
    while let Some((channel, performative, payload)) = stream.wire.next_frame()? {
        state.handle(channel, &performative, payload.into());
    }
    state.make_progress();
    Ok(())
}

fn exchange(port: &mut Port, incoming: &mut FrameBatch, state: &mut State) -> Result<bool> {
    let Outbox::Values(outgoing) = state.connection.outbox() else {
        unreachable!("a port's frames are values");
    };
    let exchanged = port.exchange(outgoing, incoming);
    let had_input = !incoming.is_empty();
    if had_input {
        state.begin_reading();
        for (channel, performative, payload) in incoming.iter() {
            state.handle(channel, performative, payload);
        }
        incoming.clear();
        state.make_progress();
    }
    exchanged.map(|()| had_input)
}
