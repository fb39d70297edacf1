//! A bus's listener, for AMQP 1.0 clients in other processes.

mod socket;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::Interest;
use parking_lot::Mutex;
use slab::Slab;

use super::Bus;
use crate::error::{Result, error};
use crate::net::{Registration, Task, system_error};
use socket::Socket;

const ACCEPTS_PER_RUN: usize = 64;
const BACKLOG: i32 = 4096;
/// How long to leave connections waiting when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves a bus on a TCP port, until it is dropped.
pub struct Server {
    listener: Arc<Listener>,
    address: SocketAddr,
}

struct Listener {
    this: Weak<Self>,
    registration: Registration,
    /// `None` once the server is dropped.
    serving: Mutex<Option<Serving>>,
    epoch: u32,
}

struct Serving {
    bus: Bus,
    listener: TcpListener,
    sockets: Slab<Arc<Socket>>,
}

impl Server {
    /// Starts listening. Anyone who can reach the address may use the bus.
    pub fn bind(bus: Bus, address: SocketAddr) -> Result<Self> {
        let listen = || {
            let listener = TcpListener::bind(address)?;
            rustix::net::listen(&listener, BACKLOG)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = listen().map_err(|cause: std::io::Error| {
            error!(Connection, "cannot listen on {address}: {cause}")
        })?;
        let registration = Registration::reserve()?;
        registration.watch(listener.as_fd(), Interest::READABLE)?;
        let sockets = Slab::new();
        let listener = Arc::new_cyclic(|this| Listener {
            this: this.clone(),
            registration,
            serving: Mutex::new(Some(Serving {
                bus,
                listener,
                sockets,
            })),
            epoch: crate::net::fork_epoch(),
        });
        listener.registration.assign(listener.this.clone());
        Ok(Self { listener, address })
    }

    /// The address that it listens on, with the port that the system chose if it was asked for 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.listener.epoch != crate::net::fork_epoch() {
            return std::mem::forget(self.listener.clone());
        }
        let serving = self.listener.serving.lock().take();
        if let Some(serving) = serving {
            self.listener.registration.unwatch(serving.listener.as_fd());
            serving.sockets.iter().for_each(|(_, socket)| socket.stop());
        }
    }
}

impl Listener {
    fn forget(&self, key: usize) {
        if let Some(serving) = self.serving.lock().as_mut() {
            serving.sockets.try_remove(key);
        }
    }
}

impl Task for Listener {
    fn run(&self, now: Instant) -> Option<Instant> {
        let mut serving = self.serving.lock();
        let Serving {
            bus,
            listener,
            sockets,
        } = serving.as_mut()?;
        for _ in 0..ACCEPTS_PER_RUN {
            let accepted = match listener.accept() {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return None,
                accepted => accepted.map_err(system_error),
            };
            let place = (self.this.clone(), sockets.vacant_key());
            match accepted
                .and_then(|(stream, from)| Socket::start(bus.clone(), stream, from, place))
            {
                Ok(socket) => _ = sockets.insert(socket),
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    return Some(now + ACCEPT_PAUSE);
                }
            }
        }
        Some(now)
    }
}
