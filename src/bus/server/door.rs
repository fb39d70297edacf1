//! What all the ports of a server share: its TLS, its users and its limits.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection};

use super::socket::Socket;
use super::{Listen, Settings};
use crate::amqp::{PasswordCheck, Wire};
use crate::bus::{Bus, Users};
use crate::error::{Result, error};
use crate::net::{Layers, Origins, Registration, Stream, WebSocket, system_error, tls};

/// This many clients past the limit are told why they are turned away; any more are just dropped.
const SURPLUS: usize = 64;
/// For this long, a client that has yet to log in keeps its seat even in a full server.
const GRACE: Duration = Duration::from_secs(1);

pub struct Door {
    pub bus: Bus,
    pub users: Option<Arc<Users>>,
    pub max_connections: usize,
    pub handshake_timeout: Duration,
    tls: Option<Arc<ServerConfig>>,
    origins: Origins,
    /// The connections within the limit, and those past it.
    counts: [AtomicUsize; 2],
    /// Those within the limit that have not logged in, by their seats' tickets.
    strangers: Mutex<BTreeMap<Ticket, Weak<Socket>>>,
    arrivals: AtomicUsize,
    checks: mpsc::Sender<Job>,
}

/// When a client came, and how many had come before it.
type Ticket = (Instant, usize);

/// A connection's place in the count, until it is dropped.
pub struct Seat {
    pub door: Arc<Door>,
    pub is_surplus: bool,
    ticket: Ticket,
}

struct Job {
    check: PasswordCheck,
    verdict: Weak<OnceLock<bool>>,
    socket: Weak<Registration>,
}

impl Door {
    pub fn new(bus: Bus, settings: Settings) -> Result<Self> {
        let files = settings.tls.as_ref();
        let tls = files
            .map(|it| tls::server(&it.certificate, it.key.as_deref(), it.client_ca.as_deref()));
        let origins = match (&settings.users, files.and_then(|it| it.client_ca.as_ref())) {
            (None, _) => Origins::Loopback,
            (_, Some(_)) => Origins::SameHost,
            _ => Origins::Any,
        };
        let (checks, jobs) = mpsc::channel();
        if settings.users.is_some() {
            let thread = thread::Builder::new().name("ferrymq-logins".into());
            let work = || jobs.into_iter().for_each(Job::run);
            thread.spawn(work).map_err(system_error)?;
        }
        Ok(Self {
            bus,
            tls: tls.transpose()?,
            users: settings.users.map(Arc::new),
            max_connections: settings.max_connections,
            handshake_timeout: settings.handshake_timeout,
            origins,
            counts: Default::default(),
            strangers: Mutex::default(),
            arrivals: AtomicUsize::new(0),
            checks,
        })
    }

    /// If the server is full, hangs up on the client that has been longest about logging in.
    pub fn make_room(&self, now: Instant) {
        if self.counts[0].load(Ordering::Relaxed) < self.max_connections {
            return;
        }
        let strangers = self.strangers.lock();
        let oldest = strangers.first_key_value();
        let overdue = oldest.filter(|((came, _), _)| *came + GRACE <= now);
        let socket = overdue.and_then(|(_, socket)| socket.upgrade());
        drop(strangers);
        if let Some(socket) = socket {
            let cause = error!(
                Timeout,
                "the server is full, and the client has not logged in"
            );
            socket.hang_up(Some(cause));
        }
    }

    /// `None` when there is no room even to refuse another client politely.
    pub fn seat(self: &Arc<Self>, now: Instant) -> Option<Seat> {
        let ticket = (now, self.arrivals.fetch_add(1, Ordering::Relaxed));
        let take = |is_surplus: bool, limit| {
            let count = &self.counts[usize::from(is_surplus)];
            let is_free = count.fetch_add(1, Ordering::Relaxed) < limit;
            let door = self.clone();
            is_free.then_some(Seat {
                door,
                is_surplus,
                ticket,
            })
        };
        take(false, self.max_connections).or_else(|| take(true, SURPLUS))
    }

    pub fn stream(&self, socket: TcpStream, listen: &Listen) -> Result<Stream> {
        let config = self.tls.clone().filter(|_| listen.is_secure == Some(true));
        let tls = config.map(ServerConnection::new).transpose();
        let websocket = listen.is_websocket.then(|| WebSocket::server(self.origins));
        let layers = Layers::new(tls.map_err(system_error)?.map(Into::into), websocket);
        let wire = match self.users.clone() {
            Some(users) => Wire::guarded(users),
            None => Wire::server(Arc::new(|_| true)),
        };
        Stream::new(socket, layers, wire)
    }

    /// Checks a password on another thread, since hashing it here would stall every client, and
    /// runs `socket` when the verdict is in.
    pub fn check(&self, check: PasswordCheck, socket: &Arc<Registration>) -> Arc<OnceLock<bool>> {
        let verdict = Arc::default();
        // If the thread has gone, the client runs into the limit on its handshake.
        let _ = self.checks.send(Job {
            check,
            verdict: Arc::downgrade(&verdict),
            socket: Arc::downgrade(socket),
        });
        verdict
    }
}

impl Job {
    fn run(self) {
        if let (Some(verdict), Some(socket)) = (self.verdict.upgrade(), self.socket.upgrade()) {
            verdict.get_or_init(|| self.check.run());
            socket.run_by(Instant::now());
        }
    }
}

impl Seat {
    /// Gives it to the socket that `start` makes, which may lose it until it is [kept](Self::keep).
    pub fn lend(self, start: impl FnOnce(Self) -> Result<Arc<Socket>>) -> Result<Arc<Socket>> {
        let (door, ticket, is_surplus) = (self.door.clone(), self.ticket, self.is_surplus);
        let socket = start(self)?;
        if !is_surplus {
            (door.strangers.lock()).insert(ticket, Arc::downgrade(&socket));
        }
        Ok(socket)
    }

    /// Notes that its client has logged in.
    pub fn keep(&self) {
        self.door.strangers.lock().remove(&self.ticket);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.door.strangers.lock().remove(&self.ticket);
        self.door.counts[usize::from(self.is_surplus)].fetch_sub(1, Ordering::Relaxed);
    }
}
