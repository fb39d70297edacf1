//! A non-blocking socket that carries AMQP.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};

use crate::amqp::{ByteQueue, Wire};
use crate::error::{Error, Result, error};

const SLICES_PER_WRITE: usize = 64;

/// A connected socket, with the frames read from it.
pub struct Stream {
    socket: Arc<TcpStream>,
    /// What has been read.
    pub wire: Wire,
}

#[cold]
fn lost(cause: io::Error) -> Error {
    error!(Connection, "the connection was lost: {cause}")
}

impl Stream {
    pub fn new(socket: TcpStream, wire: Wire) -> Result<Self> {
        socket.set_nonblocking(true).map_err(lost)?;
        // Frames are batched here, where it is known whether more will follow.
        socket.set_nodelay(true).map_err(lost)?;
        let socket = Arc::new(socket);
        Ok(Self { socket, wire })
    }

    /// The socket, for waiting on while another thread uses the stream.
    pub fn socket(&self) -> Arc<TcpStream> {
        self.socket.clone()
    }

    /// Reads once into the wire, and says whether bytes came. The end of the stream is an error.
    pub fn read(&mut self) -> Result<bool> {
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
        while !bytes.is_empty() {
            let mut slices = [IoSlice::new(&[]); SLICES_PER_WRITE];
            let filled = slices.iter_mut().zip(bytes.slices());
            let count = filled.map(|(slot, slice)| *slot = slice).count();
            // Not `write_vectored`, which raises SIGPIPE in a host that does not ignore it.
            let control = &mut SendAncillaryBuffer::default();
            let sent = sendmsg(&self.socket, &slices[..count], control, SendFlags::NOSIGNAL);
            match sent.map_err(io::Error::from) {
                Ok(count) => bytes.advance(count),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(lost(cause)),
            }
        }
        Ok(())
    }

    /// Ends the connection, even where a forked child holds the descriptor too.
    pub fn shut_down(&self) {
        // It fails only when the connection has ended already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
