//! A descriptor that one thread makes readable to wake another.

use std::io::Result;

use rustix::fd::{AsFd, BorrowedFd};

use super::system_error;

/// Readable from [`Bell::ring`] until [`Bell::silence`]. An edge-triggered poller hears each ring.
#[derive(Debug)]
pub struct Bell(Device);

impl Bell {
    pub fn new() -> crate::Result<Self> {
        Device::new().map(Self).map_err(system_error)
    }

    pub fn ring(&self) {
        // It fails only when it is ringing already.
        let _ = self.0.ring();
    }

    pub fn silence(&self) {
        self.0.silence();
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.0.as_fd()
    }
}

#[cfg(target_os = "linux")]
#[derive(Debug)]
struct Device(rustix::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Device {
    fn new() -> Result<Self> {
        use rustix::event::{EventfdFlags, eventfd};
        Ok(Self(eventfd(
            0,
            EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK,
        )?))
    }

    fn ring(&self) -> Result<usize> {
        Ok(rustix::io::write(&self.0, &1_u64.to_ne_bytes())?)
    }

    fn silence(&self) {
        // It fails only when it is silent already.
        let _ = rustix::io::read(&self.0, &mut [0_u8; 8]);
    }
}

/// Elsewhere it is a loopback socket that talks to itself, which even Windows can poll.
#[cfg(not(target_os = "linux"))]
#[derive(Debug)]
struct Device(std::net::UdpSocket);

#[cfg(not(target_os = "linux"))]
impl Device {
    fn new() -> Result<Self> {
        let socket = std::net::UdpSocket::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    fn ring(&self) -> Result<usize> {
        // The I/O thread never silences it, and a full socket would drop the ring.
        self.silence();
        self.0.send(&[0])
    }

    fn silence(&self) {
        while self.0.recv(&mut [0]).is_ok() {}
    }
}
