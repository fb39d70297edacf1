//! Making a connection and logging in. It all blocks, so it is for a thread of its own.

use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Layers, Stream, WebSocket, tls};
use crate::amqp::{ByteQueue, Login, Wire};
use crate::config::{Address, Options};
use crate::error::{Result, error};

/// A stream that is ready for frames.
pub fn dial(address: &Address, options: &Options, login: Login, limit: Duration) -> Result<Stream> {
    let started = Instant::now();
    let time_left = || limit.saturating_sub(started.elapsed());
    let tls = (address.is_secure()).then(|| tls::client(address.host(), options));
    let websocket = (address.is_websocket()).then(|| WebSocket::client(&address.to_string()));
    let layers = Layers::new(tls.transpose()?, websocket.transpose()?);
    let socket = connect(address, time_left())?;
    let mut output = ByteQueue::default();
    let mut stream = Stream::new(socket, layers, Wire::client(login, &mut output))?;
    loop {
        let is_logged_in = stream.wire.handshake(&mut output)?;
        // A peer that has refused us may be gone before this write, and its reason is yet unread.
        let written = stream.write(&mut output);
        let is_clogged = stream.is_clogged(&output);
        if is_logged_in && !is_clogged {
            return written.map(|()| stream);
        }
        if time_left().is_zero() {
            let awaited = stream.unfinished_layer().unwrap_or("AMQP 1.0");
            return Err(error!(
                Connection,
                "no {awaited} answer within connect_timeout"
            ));
        }
        if !stream.read()? {
            written?;
            wait(&stream, is_clogged, time_left());
        }
    }
}

fn wait(stream: &Stream, wants_room: bool, limit: Duration) {
    let mut interest = PollFlags::IN;
    interest.set(PollFlags::OUT, wants_room);
    let limit = Timespec::try_from(limit).ok();
    // An interrupted wait is one that found nothing.
    let _ = poll(&mut [PollFd::new(stream, interest)], limit.as_ref());
}

/// Connects to the first of a host's addresses that answers.
fn connect(address: &Address, limit: Duration) -> Result<TcpStream> {
    let found = (address.host(), address.port()).to_socket_addrs();
    let found: Vec<_> = found
        .map_err(|cause| error!(Connection, "{cause}"))?
        .collect();
    let mut failure = error!(Connection, "the host has no address");
    for candidate in &found {
        let share = (limit / found.len() as u32).max(Duration::from_millis(1));
        match TcpStream::connect_timeout(candidate, share) {
            Ok(socket) => return Ok(socket),
            Err(cause) => failure = error!(Connection, "{cause}"),
        }
    }
    Err(failure)
}
