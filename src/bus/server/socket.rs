//! One client's socket. It is read and written outside the bus's lock.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use mio::Interest;
use parking_lot::Mutex;
use rustix::fd::AsFd;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use super::Listener;
use super::door::Seat;
use crate::amqp::{ByteQueue, Condition, Outbox, Wire, condition};
use crate::bus::broker::{Broker, PeerId};
use crate::error::{Error, Result, error};
use crate::net::{Registration, Stream, Task, Trimming};

/// How long a client has to take the bus's last words.
const PARTING_TIME: Duration = Duration::from_secs(2);

pub(super) struct Socket {
    /// Shared with the bus, which runs the socket through it when there is output.
    registration: Arc<Registration>,
    /// The listener, and the key that it keeps this socket under.
    place: (Weak<Listener>, usize),
    talk: Mutex<Option<Talk>>,
}

struct Talk {
    seat: Seat,
    from: SocketAddr,
    stream: Stream,
    /// Bytes taken from the bus and not yet written.
    output: ByteQueue,
    /// Whether the bus may hold more, which was left there because `output` was not empty.
    left_output: bool,
    /// Set while the client's password is being checked.
    verdict: Option<Arc<OnceLock<bool>>>,
    /// Set once the client has logged in.
    peer: Option<PeerId>,
    /// When to give up a client that has yet to open, or to go.
    give_up_at: Option<Instant>,
    /// Whether the bus has said all that it will.
    over: bool,
    trimming: Trimming,
}

impl Socket {
    pub fn start(
        seat: Seat,
        stream: Stream,
        from: SocketAddr,
        place: (Weak<Listener>, usize),
    ) -> Result<Arc<Self>> {
        let registration = Arc::new(Registration::reserve()?);
        registration.watch(stream.as_fd(), Interest::READABLE | Interest::WRITABLE)?;
        let talk = Mutex::new(Some(Talk {
            give_up_at: Instant::now().checked_add(seat.door.handshake_timeout),
            seat,
            from,
            stream,
            left_output: false,
            output: ByteQueue::default(),
            peer: None,
            verdict: None,
            over: false,
            trimming: Trimming::new(Instant::now()),
        }));
        let socket = Arc::new(Self {
            registration,
            place,
            talk,
        });
        socket
            .registration
            .assign(Arc::downgrade(&socket) as Weak<dyn Task>);
        Ok(socket)
    }

    /// Tells the client that the server is stopping, if that needs no wait, and hangs up.
    pub fn stop(&self) {
        let Some(mut talk) = self.talk.lock().take() else {
            return;
        };
        if let (Some(peer), Ok(host)) = (talk.peer, talk.seat.door.bus.host()) {
            let cause = Condition::new(condition::CONNECTION_FORCED, "the server is stopping");
            host.enter(|state| state.broker.expel(peer, cause));
            let _ = talk.advance(&self.registration, Instant::now());
        }
        talk.end(&self.registration, None);
    }

    /// Ends the connection without a word, unless it has ended, and says whether it did.
    pub fn hang_up(&self, cause: Option<Error>) -> bool {
        let Some(talk) = self.talk.lock().take() else {
            return false;
        };
        talk.end(&self.registration, cause);
        if let Some(listener) = self.place.0.upgrade() {
            listener.forget(self.place.1);
        }
        true
    }
}

impl Task for Socket {
    fn run(&self, now: Instant) -> Option<Instant> {
        let advanced = self.talk.lock().as_mut()?.advance(&self.registration, now);
        advanced.unwrap_or_else(|cause| {
            self.hang_up(Some(cause));
            None
        })
    }
}

impl Talk {
    /// Reads once and writes once, so that every other socket has its turn in between.
    fn advance(
        &mut self,
        registration: &Arc<Registration>,
        now: Instant,
    ) -> Result<Option<Instant>> {
        if self.give_up_at.is_some_and(|limit| limit <= now) {
            let limit = self.seat.door.handshake_timeout;
            return Err(error!(Timeout, "the client did not open within {limit:?}"));
        }
        if self.over {
            return self.part(now);
        }
        let Some(peer) = self.peer else {
            return self.log_in(registration, now).or_else(|cause| {
                report(self.from, &cause);
                (self.over, self.give_up_at) = (true, Some(now + PARTING_TIME));
                Ok(Some(now))
            });
        };
        let heard = self.stream.read()?;
        self.write(heard)?;
        let tick = self.exchange(peer, heard, now)?;
        self.write(heard)?;
        // Output that the bus kept back while the socket was full is not announced again.
        if heard || self.over || (self.left_output && self.output.is_empty()) {
            return Ok(Some(now));
        }
        Ok(tick.into_iter().chain(self.give_up_at).min())
    }

    /// A client that has hung up may have left acknowledgements, so while there is input, a failure
    /// to write is left for the next try.
    fn write(&mut self, heard: bool) -> Result<()> {
        let written = self.stream.write(&mut self.output);
        if heard { Ok(()) } else { written }
    }

    fn log_in(
        &mut self,
        registration: &Arc<Registration>,
        now: Instant,
    ) -> Result<Option<Instant>> {
        if let Some(verdict) = &self.verdict {
            let Some(&is_right) = verdict.get() else {
                return Ok(self.give_up_at);
            };
            self.verdict = None;
            self.stream.wire.conclude(is_right, &mut self.output)?;
        }
        let heard = self.stream.read()?;
        self.stream.certify();
        if self.stream.wire.handshake(&mut self.output)? {
            let peer = self.join(registration)?;
            self.peer = Some(peer);
            self.seat.keep();
            // A client that did not wait for answers has sent frames already, and may be gone.
            self.write(true)?;
            self.exchange(peer, heard, now)?;
            return Ok(Some(now));
        }
        let check = self.stream.wire.take_check();
        self.verdict = check.map(|check| self.seat.door.check(check, registration));
        self.write(heard)?;
        Ok(if heard { Some(now) } else { self.give_up_at })
    }

    fn join(&self, registration: &Arc<Registration>) -> Result<PeerId> {
        let (door, user) = (&self.seat.door, self.stream.wire.user());
        let rights = door.users.as_ref().map(|it| it.rights(user)).transpose()?;
        let registration = registration.clone();
        let notify = Arc::new(move || registration.run_by(Instant::now()));
        let outbox = Outbox::Encoded(ByteQueue::default());
        Ok(door.bus.host()?.enter(|state| {
            let peer = state.connect(outbox, user.map(String::from), notify);
            if let Some(rights) = rights {
                state.broker.restrict(peer, rights);
            }
            if self.seat.is_surplus {
                let limit = door.max_connections;
                let cause = format!("the server is at its limit of {limit} connections");
                let cause = Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause);
                state.broker.expel(peer, cause);
            }
            peer
        }))
    }

    /// Gives the bus the frames that have been read and takes its output. Says when the next
    /// heartbeat is due.
    fn exchange(&mut self, peer: PeerId, heard: bool, now: Instant) -> Result<Option<Instant>> {
        Ok(self.seat.door.bus.host()?.enter(|state| {
            let broker = &mut state.broker;
            if heard {
                broker.connection(peer).heard();
            }
            if let Err(cause) = feed(broker, peer, &mut self.stream.wire) {
                broker.expel(
                    peer,
                    Condition::new(condition::FRAMING_ERROR, cause.message()),
                );
            }
            let tick = broker.connection(peer).tick(now).inspect_err(|cause| {
                broker.expel(
                    peer,
                    Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause.message()),
                );
            });
            if self.trimming.is_due(now) {
                self.stream.wire.trim();
                self.output.trim();
                broker.connection(peer).outbox().trim();
            }
            broker.check_reading(peer);
            broker.run();
            self.left_output = !self.output.is_empty();
            if !self.left_output {
                broker.take_output(peer, |outbox| {
                    if let Outbox::Encoded(bytes) = outbox {
                        std::mem::swap(bytes, &mut self.output);
                    }
                });
            }
            if broker.is_open(peer) {
                self.give_up_at = None;
            } else if broker.connection(peer).is_closed() {
                self.give_up_at.get_or_insert(now + PARTING_TIME);
                self.over = !self.left_output;
            }
            tick.ok().flatten()
        }))
    }

    /// Writes the last bytes, and reads on until the client hangs up. Closing a socket with unread
    /// input would reset it, and the client might never learn the cause.
    fn part(&mut self, now: Instant) -> Result<Option<Instant>> {
        self.stream.write(&mut self.output)?;
        if self.output.is_empty() {
            self.stream.finish();
        }
        let unwanted = &mut [0_u8; 16 << 10];
        match recv(self.stream.as_fd(), unwanted, RecvFlags::empty()) {
            Err(Errno::WOULDBLOCK) => Ok(self.give_up_at),
            Ok((1.., _)) | Err(Errno::INTR) => Ok(Some(now)),
            _ => Err(self.stream.wire.ended()),
        }
    }

    fn end(self, registration: &Registration, cause: Option<Error>) {
        registration.unwatch(self.stream.as_fd());
        let mut cause = cause.filter(|_| !self.over);
        if let (Some(peer), Ok(host)) = (self.peer, self.seat.door.bus.host()) {
            cause = host.state.lock().broker.expulsion(peer).or(cause);
            host.disconnect(peer);
        }
        cause.inspect(|cause| report(self.from, cause));
        self.stream.shut_down();
    }
}

fn feed(broker: &mut Broker, peer: PeerId, wire: &mut Wire) -> Result<()> {
    while let Some((channel, frame, payload)) = wire.next_frame()? {
        broker.handle(peer, channel, &frame, payload.into());
    }
    Ok(())
}

fn report(from: SocketAddr, cause: &Error) {
    tracing::info!("the connection from {from} ended: {}", cause.message());
}
