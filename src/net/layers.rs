//! TLS and WebSocket between AMQP and a socket.
//!
//! Neither holds anything back from those who wait on the socket: all that has been read goes to
//! the wire at once, and bytes stay in the outbox until the socket has taken what they became.

use std::io::{BufRead, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpStream};

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use rustls::Connection;

use super::stream::{lost, send};
use super::{WebSocket, tls};
use crate::amqp::{ByteQueue, Wire};
use crate::error::{Error, Result, error};

const READ_BYTES: usize = 32 << 10;
/// How much of the outbox is wrapped at a time. It is also the largest WebSocket frame that
/// Netty, and so Artemis, takes.
const WRAP_BYTES: usize = 64 << 10;
/// A peer that provokes this much in answers to pings, and reads none of them, is given up.
const MAX_UNSENT: usize = 1 << 20;

pub struct Layers {
    tls: Option<Connection>,
    websocket: Option<WebSocket>,
    /// What the socket has yet to take.
    wrapped: Vec<u8>,
    /// How many bytes at the front of the outbox have gone into `wrapped`.
    taken: usize,
    /// What ended the input, kept until the bytes before it have been handled.
    ending: Option<Error>,
}

impl Layers {
    /// `None` for plain TCP.
    pub fn new(mut tls: Option<Connection>, websocket: Option<WebSocket>) -> Option<Box<Self>> {
        if let Some(tls) = &mut tls {
            tls.set_buffer_limit(None);
        }
        (tls.is_some() || websocket.is_some()).then(|| {
            Box::new(Self {
                tls,
                websocket,
                wrapped: Vec::new(),
                taken: 0,
                ending: None,
            })
        })
    }

    /// The layer whose handshake is under way.
    pub(super) fn unfinished(&self) -> Option<&'static str> {
        match (&self.tls, &self.websocket) {
            (Some(tls), _) if tls.is_handshaking() => Some("TLS"),
            (_, Some(websocket)) if !websocket.is_open() => Some("WebSocket"),
            _ => None,
        }
    }

    pub(super) fn has_output(&self) -> bool {
        !self.wrapped.is_empty()
    }

    pub(super) fn peer_name(&self) -> Option<String> {
        tls::peer_name(self.tls.as_ref()?)
    }

    pub(super) fn read(&mut self, socket: &TcpStream, wire: &mut Wire) -> Result<bool> {
        self.ending.clone().map_or(Ok(()), Err)?;
        let mut room = [MaybeUninit::uninit(); READ_BYTES];
        let bytes = loop {
            match recv(socket, &mut room, RecvFlags::empty()) {
                Ok(((bytes, _), _)) => break bytes,
                Err(Errno::WOULDBLOCK) => return Ok(false),
                Err(Errno::INTR) => {}
                Err(cause) => return Err(self.explain(lost(cause.into()))),
            }
        };
        if bytes.is_empty() {
            return Err(self.explain(wire.ended()));
        }
        let unwrapped = self.unwrap(bytes, wire);
        // A failure to send an alert or a pong is met again by the next read or write.
        let _ = self.flush(socket);
        if let Err(cause) = unwrapped {
            self.ending = Some(cause);
            if wire.is_logged_in() {
                // That makes the socket readable, so whoever waits on it comes back for the error.
                let _ = socket.shutdown(Shutdown::Read);
            }
        } else if self.wrapped.len() > MAX_UNSENT {
            return Err(error!(Protocol, "the peer does not read what it is sent"));
        }
        Ok(true)
    }

    fn explain(&self, cause: Error) -> Error {
        match self.unfinished() {
            Some(layer) => error!(
                Connection,
                "the peer hung up during the {layer} handshake; it may not speak {layer} on this \
                 port, or may demand a client certificate"
            ),
            None => cause,
        }
    }

    fn unwrap(&mut self, mut bytes: &[u8], wire: &mut Wire) -> Result<()> {
        let mut pass_on = |bytes: &[u8], wire: &mut Wire| match &mut self.websocket {
            Some(websocket) => websocket.unwrap(bytes, wire),
            None => {
                wire.append(bytes);
                Ok(())
            }
        };
        let Some(tls) = &mut self.tls else {
            return pass_on(bytes, wire);
        };
        while !bytes.is_empty() {
            tls.read_tls(&mut bytes).map_err(lost)?;
            let processed = tls.process_new_packets();
            let mut reader = tls.reader();
            // Its only error here is that it has no more.
            while let Ok(plain) = reader.fill_buf() {
                let count = plain.len();
                if count == 0 {
                    return Err(wire.ended());
                }
                pass_on(plain, wire)?;
                reader.consume(count);
            }
            processed.map_err(|cause| tls::failure(cause, tls))?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, socket: &TcpStream, outbox: &mut ByteQueue) -> Result<()> {
        while self.flush(socket)? {
            outbox.advance(std::mem::take(&mut self.taken));
            if outbox.is_empty() || self.unfinished().is_some() {
                break;
            }
            self.wrap(outbox)?;
        }
        Ok(())
    }

    fn wrap(&mut self, outbox: &ByteQueue) -> Result<()> {
        self.taken = outbox.len().min(WRAP_BYTES);
        let mut left = self.taken;
        let slices: Vec<_> = (outbox.slices())
            .map_while(|slice| {
                let count = slice.len().min(left);
                left -= count;
                (count > 0).then_some((slice, count))
            })
            .collect();
        let parts = slices.iter().map(|(slice, count)| &slice[..*count]);
        match (&mut self.websocket, &mut self.tls) {
            (Some(websocket), _) => websocket.wrap(parts.collect::<Vec<_>>().concat()),
            (None, Some(tls)) => {
                let parts: Vec<_> = parts.map(IoSlice::new).collect();
                tls.writer().write_vectored(&parts).map(drop).map_err(lost)
            }
            (None, None) => unreachable!("plain TCP has no layers"),
        }
    }

    /// Sends what the layers have to say, and tells whether the socket took all of it.
    fn flush(&mut self, socket: &TcpStream) -> Result<bool> {
        let messages = self.websocket.as_mut().map(WebSocket::take_output);
        let messages = messages.unwrap_or_default();
        match &mut self.tls {
            Some(tls) => {
                tls.writer().write_all(&messages).map_err(lost)?;
                while tls.wants_write() {
                    tls.write_tls(&mut self.wrapped).map_err(lost)?;
                }
            }
            None => self.wrapped.extend_from_slice(&messages),
        }
        while !self.wrapped.is_empty() {
            match send(socket, &[IoSlice::new(&self.wrapped)])? {
                Some(count) => _ = self.wrapped.drain(..count),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Tells the peer that the end is meant, if that needs no wait.
    pub(super) fn close(&mut self, socket: &TcpStream) {
        if let Some(websocket) = &mut self.websocket {
            websocket.close();
            let _ = self.flush(socket);
        }
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            let _ = self.flush(socket);
        }
    }
}
