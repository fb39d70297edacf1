//! A non-blocking socket that carries AMQP.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use rustix::fd::{AsFd, BorrowedFd};

use super::Layers;
use crate::amqp::{ByteQueue, Wire};
use crate::error::{Error, Result, error};

const SLICES_PER_WRITE: usize = 64;

/// A connected socket, with the frames read from it.
pub struct Stream {
    socket: Arc<TcpStream>,
    layers: Option<Box<Layers>>,
    /// What has been read.
    pub wire: Wire,
}

#[cold]
pub(super) fn lost(cause: io::Error) -> Error {
    error!(Connection, "the connection was lost: {cause}")
}

/// Writes once, and says how much; `None` if the socket is full.
#[inline]
pub(super) fn send(socket: &TcpStream, slices: &[IoSlice]) -> Result<Option<usize>> {
    match write_unsignalled(socket, slices) {
        Ok(count) => Ok(Some(count)),
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(cause) if cause.kind() == ErrorKind::Interrupted => Ok(Some(0)),
        Err(cause) => Err(lost(cause)),
    }
}

/// Not `write_vectored`, which raises SIGPIPE in a host that does not ignore it.
#[cfg(not(any(windows, target_vendor = "apple")))]
#[inline]
fn write_unsignalled(socket: &TcpStream, slices: &[IoSlice]) -> io::Result<usize> {
    use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};
    let control = &mut SendAncillaryBuffer::default();
    Ok(sendmsg(socket, slices, control, SendFlags::NOSIGNAL)?)
}

/// Windows has no SIGPIPE, and Apple's systems turn it off for the socket.
#[cfg(any(windows, target_vendor = "apple"))]
#[inline]
fn write_unsignalled(mut socket: &TcpStream, slices: &[IoSlice]) -> io::Result<usize> {
    io::Write::write_vectored(&mut socket, slices)
}

impl Stream {
    pub fn new(socket: TcpStream, layers: Option<Box<Layers>>, wire: Wire) -> Result<Self> {
        socket.set_nonblocking(true).map_err(lost)?;
        // Frames are batched here, where it is known whether more will follow.
        socket.set_nodelay(true).map_err(lost)?;
        #[cfg(target_vendor = "apple")]
        rustix::net::sockopt::set_socket_nosigpipe(&socket, true).map_err(|it| lost(it.into()))?;
        let socket = Arc::new(socket);
        Ok(Self {
            socket,
            layers,
            wire,
        })
    }

    /// The socket, for waiting on while another thread uses the stream.
    pub fn socket(&self) -> Arc<TcpStream> {
        self.socket.clone()
    }

    /// Reads once into the wire, and says whether bytes came. The end of the stream is an error.
    pub fn read(&mut self) -> Result<bool> {
        if let Some(layers) = &mut self.layers {
            return layers.read(&self.socket, &mut self.wire);
        }
        loop {
            match io::Read::read(&mut &*self.socket, self.wire.spare()) {
                Ok(0) => return Err(self.wire.ended()),
                Ok(count) => {
                    self.wire.filled(count);
                    return Ok(true);
                }
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(lost(cause)),
            }
        }
    }

    /// Writes until `bytes` is empty or the socket is full.
    pub fn write(&mut self, bytes: &mut ByteQueue) -> Result<()> {
        if let Some(layers) = &mut self.layers {
            return layers.write(&self.socket, bytes);
        }
        while !bytes.is_empty() {
            let mut slices = [IoSlice::new(&[]); SLICES_PER_WRITE];
            let filled = slices.iter_mut().zip(bytes.slices());
            let count = filled.map(|(slot, slice)| *slot = slice).count();
            match send(&self.socket, &slices[..count])? {
                Some(count) => bytes.advance(count),
                None => break,
            }
        }
        Ok(())
    }

    /// Whether the last write of `bytes` stopped because the socket was full.
    pub fn is_clogged(&self, bytes: &ByteQueue) -> bool {
        let layers = self.layers.as_deref();
        layers.map_or(!bytes.is_empty(), Layers::has_output)
    }

    /// TLS or WebSocket, while its handshake is under way.
    pub fn unfinished_layer(&self) -> Option<&'static str> {
        self.layers.as_ref()?.unfinished()
    }

    /// Tells the wire whose certificate the client has shown, if any.
    pub fn certify(&mut self) {
        self.wire.certify(|| self.layers.as_ref()?.peer_name());
    }

    /// Tells the peer that nothing more will be written.
    pub fn finish(&mut self) {
        if let Some(layers) = &mut self.layers {
            layers.close(&self.socket);
        }
        // It fails only when the connection has ended already.
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Ends the connection, even where a forked child holds the descriptor too.
    pub fn shut_down(mut self) {
        self.finish();
        let _ = self.socket.shutdown(Shutdown::Read);
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
