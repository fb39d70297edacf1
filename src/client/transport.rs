//! What carries a client's frames: a port of a bus in this process, or a socket.

use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use super::state::State;
use crate::amqp::{Credentials, FrameBatch, Outbox, Wire};
use crate::bus::Port;
use crate::config::{Address, Options};
use crate::error::{Result, error};
use crate::net::{Bell, Stream};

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
        /// Here until the handshake is over.
        host: Option<String>,
    },
}

/// A connection on which AMQP has yet to be spoken.
pub struct Dialled {
    socket: TcpStream,
    host: String,
    credentials: Option<Credentials>,
}

/// Looks up the host, connects, and does the handshakes of TLS and WebSocket. It blocks. `token`
/// beats the option of that name. No retry cures an error of kind `Unauthorized`.
pub fn dial(
    address: &Address,
    options: &Options,
    token: Option<&str>,
    limit: Duration,
) -> Result<Dialled> {
    if address.is_secure() || address.is_websocket() {
        return Err(error!(Unsupported, "only amqp:// URLs are supported"));
    }
    let options = address.options(options);
    let secret = options.token().or(options.password());
    let secret = token.or(secret.map(|secret| secret.0.as_str()));
    let credentials = options.user().map(|user| Credentials {
        user: user.clone(),
        password: secret.unwrap_or_default().into(),
    });
    Ok(Dialled {
        socket: connect(address.host(), address.port(), limit)?,
        host: address.host().into(),
        credentials,
    })
}

/// Connects to the first of a host's addresses that answers.
fn connect(host: &str, port: u16, limit: Duration) -> Result<TcpStream> {
    let addresses = (host, port).to_socket_addrs();
    let addresses: Vec<_> = addresses
        .map_err(|cause| error!(Connection, "{cause}"))?
        .collect();
    let mut failure = error!(Connection, "the host has no address");
    for address in &addresses {
        match TcpStream::connect_timeout(address, limit / addresses.len() as u32) {
            Ok(socket) => return Ok(socket),
            Err(cause) => failure = error!(Connection, "{cause}"),
        }
    }
    Err(failure)
}

impl Transport {
    /// Starts the handshake on a connected socket.
    pub fn socket(dialled: Dialled, state: &mut State) -> Result<Self> {
        let Dialled {
            socket,
            host,
            credentials,
        } = dialled;
        let Outbox::Encoded(out) = state.connection.outbox() else {
            unreachable!("a socket's frames are encoded");
        };
        let stream = Stream::new(socket, Wire::client(credentials, &host, out))?;
        let host = Some(host);
        Ok(Self::Socket { stream, host })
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
            Self::Socket { stream, host } => {
                if !stream.read()? {
                    return Ok(false);
                }
                if host.is_some() {
                    if let Outbox::Encoded(out) = state.connection.outbox()
                        && !stream.wire.handshake(out)?
                    {
                        return Ok(true);
                    }
                    state.open(host.take().as_deref());
                }
                state.begin_reading();
                while let Some((channel, performative, payload)) = stream.wire.next_frame()? {
                    state.handle(channel, &performative, payload.into());
                }
                state.make_progress();
                Ok(true)
            }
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
