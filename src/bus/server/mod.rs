//! A bus's listener, for AMQP 1.0 clients in other processes.

mod door;
mod settings;
mod socket;

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::Interest;
use parking_lot::Mutex;
use rustix::fd::AsFd;
use slab::Slab;

use super::Bus;
use crate::error::{Result, error};
use crate::net::{Registration, Task, system_error};
use door::Door;
pub use settings::{Listen, Settings, Tls};
use socket::Socket;

const ACCEPTS_PER_RUN: usize = 64;
const BACKLOG: i32 = 4096;
/// How long to leave connections waiting when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves a bus on TCP ports, until it is dropped.
pub struct Server {
    listeners: Vec<Arc<Listener>>,
}

struct Listener {
    this: Weak<Self>,
    listen: Listen,
    registration: Registration,
    /// `None` once the server is dropped.
    serving: Mutex<Option<Serving>>,
    epoch: u32,
}

struct Serving {
    door: Arc<Door>,
    listener: TcpListener,
    sockets: Slab<Arc<Socket>>,
    is_refusing: bool,
}

impl Server {
    /// Starts listening.
    pub fn start(bus: Bus, settings: Settings) -> Result<Self> {
        settings.check()?;
        let (ports, has_tls) = (settings.listen.clone(), settings.tls.is_some());
        let door = Arc::new(Door::new(bus, settings)?);
        let listeners = Vec::new();
        let mut server = Self { listeners };
        for mut listen in ports {
            if !*listen.is_secure.get_or_insert(has_tls) && !listen.is_loopback() {
                tracing::warn!("{listen} has no TLS: the network can read passwords and messages");
            }
            server.listeners.push(Listener::bind(door.clone(), listen)?);
        }
        Ok(server)
    }

    /// Where it listens, with the ports that the system chose where it was asked for 0.
    pub fn listening(&self) -> impl Iterator<Item = Listen> {
        self.listeners.iter().map(|listener| listener.listen)
    }

    /// Hangs up on every client with no goodbye, and says how many there were.
    pub fn cut_connections(&self) -> usize {
        let mut sockets = Vec::new();
        self.each_port(|serving| sockets.extend(serving.sockets.iter().map(|it| it.1.clone())));
        sockets.iter().filter(|socket| socket.hang_up(None)).count()
    }

    /// Hangs up on each new client at once, or stops doing so.
    pub fn set_refusing(&self, is_refusing: bool) {
        self.each_port(|serving| serving.is_refusing = is_refusing);
    }

    fn each_port(&self, mut call: impl FnMut(&mut Serving)) {
        for listener in &self.listeners {
            listener.serving.lock().as_mut().map(&mut call);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listeners.drain(..).for_each(Listener::stop);
    }
}

impl Listener {
    fn bind(door: Arc<Door>, listen: Listen) -> Result<Arc<Self>> {
        let address = listen.address;
        let bind = || {
            let listener = TcpListener::bind(address)?;
            rustix::net::listen(&listener, BACKLOG)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().map_err(|cause: std::io::Error| {
            error!(Connection, "cannot listen on {address}: {cause}")
        })?;
        let registration = Registration::reserve()?;
        registration.watch(listener.as_fd(), Interest::READABLE)?;
        let sockets = Slab::new();
        let listener = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            listen: Listen { address, ..listen },
            registration,
            serving: Mutex::new(Some(Serving {
                door,
                listener,
                sockets,
                is_refusing: false,
            })),
            epoch: crate::net::fork_epoch(),
        });
        listener.registration.assign(listener.this.clone());
        Ok(listener)
    }

    fn stop(self: Arc<Self>) {
        if self.epoch != crate::net::fork_epoch() {
            return std::mem::forget(self);
        }
        let serving = self.serving.lock().take();
        if let Some(serving) = serving {
            self.registration.unwatch(serving.listener.as_fd());
            serving.sockets.iter().for_each(|(_, socket)| socket.stop());
        }
    }

    /// Takes one connection, and says whether there was one.
    fn accept(&self, now: Instant) -> Result<bool> {
        let (door, (socket, from)) = match self.serving.lock().as_ref() {
            None => return Ok(false),
            Some(serving) => match serving.listener.accept() {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(false),
                Ok(_) if serving.is_refusing => return Ok(true),
                accepted => (serving.door.clone(), accepted.map_err(system_error)?),
            },
        };
        // Outside the lock, which a socket takes as it ends.
        door.make_room(now);
        if let Some(Serving { sockets, .. }) = self.serving.lock().as_mut()
            && let Some(seat) = door.seat(now)
        {
            let place = (self.this.clone(), sockets.vacant_key());
            let stream = door.stream(socket, &self.listen)?;
            sockets.insert(seat.lend(|seat| Socket::start(seat, stream, from, place))?);
        }
        Ok(true)
    }

    fn forget(&self, key: usize) {
        if let Some(serving) = self.serving.lock().as_mut() {
            serving.sockets.try_remove(key);
        }
    }
}

impl Task for Listener {
    fn run(&self, now: Instant) -> Option<Instant> {
        for _ in 0..ACCEPTS_PER_RUN {
            match self.accept(now) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    return Some(now + ACCEPT_PAUSE);
                }
            }
        }
        Some(now)
    }
}
