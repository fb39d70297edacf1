//! A scripted AMQP server on loopback, for one connection.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ferrymq::amqp::*;
use ferrymq::{Client, Result};

pub const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `script` on the first connection to the URL that it gives.
pub fn listen<T: Send + 'static>(
    script: impl FnOnce(TcpStream) -> T + Send + 'static,
) -> (String, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("amqp://{}", listener.local_addr().unwrap());
    (
        url,
        thread::spawn(move || script(listener.accept().unwrap().0)),
    )
}

/// Connects to a peer that opens with `open`, and then follows `script`.
pub fn connect<T: Send + 'static>(
    options: &str,
    open: Open,
    script: impl FnOnce(&mut Peer) -> T + Send + 'static,
) -> (Result<Client>, JoinHandle<T>) {
    let (url, peer) = listen(|socket| script(&mut Peer::open(socket, open)));
    (
        Client::connect(&format!("{url}?reconnect=false"), &options.parse().unwrap()),
        peer,
    )
}

pub struct Peer {
    pub socket: TcpStream,
    pub connection: Connection,
    wire: Wire,
}

impl Peer {
    pub fn open(socket: TcpStream, open: Open) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut peer = Self {
            socket,
            connection: Connection::new(Outbox::Encoded(ByteQueue::default()), 8 << 20),
            wire: Wire::server(Arc::new(|login| {
                login.is_none_or(|l| l.password == "p/@%,:?#")
            })),
        };
        if peer
            .until(|_, event| matches!(event, Event::Opened(_)).then_some(()))
            .is_some()
        {
            let limit = open
                .idle_time_out
                .map(|half| Duration::from_millis(2 * u64::from(half)));
            peer.connection.open(open, limit);
            peer.flush();
        }
        peer
    }

    pub fn flush(&mut self) {
        let Outbox::Encoded(bytes) = self.connection.outbox() else {
            unreachable!()
        };
        bytes
            .slices()
            .for_each(|slice| _ = self.socket.write_all(&slice));
        bytes.advance(bytes.len());
    }

    /// Handles frames until `pick` makes something of an event; `None` if the client goes first.
    pub fn until<T>(
        &mut self,
        mut pick: impl FnMut(&mut Connection, Event) -> Option<T>,
    ) -> Option<T> {
        loop {
            let Outbox::Encoded(out) = self.connection.outbox() else {
                unreachable!()
            };
            let is_ready = self.wire.handshake(out);
            while is_ready == Ok(true)
                && let Some((channel, frame, payload)) = self.wire.next_frame().unwrap()
            {
                let event = self
                    .connection
                    .handle(channel, &frame, payload.into())
                    .unwrap();
                if let Some(picked) = event.and_then(|event| pick(&mut self.connection, event)) {
                    self.flush();
                    return Some(picked);
                }
            }
            self.flush();
            let count = self
                .socket
                .read(self.wire.spare())
                .ok()
                .filter(|count| *count > 0)?;
            self.wire.filled(count);
        }
    }

    /// Accepts the next link as it was asked for, with `credit` if it is a sender's.
    pub fn accept(&mut self, credit: u32) -> LinkId {
        self.accept_as(credit, |_| {})
    }

    pub fn accept_as(&mut self, credit: u32, change: impl Fn(&mut Attach)) -> LinkId {
        let accepted = self.until(|connection, event| {
            let Event::AttachRequested { link, attach } = event else {
                return None;
            };
            let mut answer = attach.clone();
            change(&mut answer);
            connection.accept(link, answer, 0);
            if credit > 0 {
                connection.grant(link, credit, false);
            }
            Some(link)
        });
        accepted.unwrap()
    }

    /// Takes the next message, and answers with `outcome` if there is one.
    pub fn take(&mut self, outcome: Option<Outcome>) -> Vec<u8> {
        let taken = self.until(|connection, event| {
            let Event::Delivery(delivery) = event else {
                return None;
            };
            if let Some(outcome) = outcome.clone() {
                connection.settle(delivery.link, delivery.id, &outcome.into());
            }
            Some(delivery.payload().to_vec())
        });
        taken.unwrap()
    }

    /// Answers detaches and the close until the client goes, and counts the messages that came.
    pub fn finish(&mut self) -> usize {
        let mut messages = 0;
        self.until::<()>(|connection, event| {
            match event {
                Event::Detached { link, .. } => connection.detach(link, true, None),
                Event::Closed(_) => connection.close(None),
                Event::Delivery(_) => messages += 1,
                _ => {}
            }
            None
        });
        messages
    }

    /// Answers nothing until the client goes, and gives the time of each read.
    pub fn ignore(&mut self) -> Vec<Instant> {
        let read = || {
            self.socket
                .read(&mut [0; 4096])
                .ok()
                .filter(|count| *count > 0)
                .map(|_| Instant::now())
        };
        std::iter::from_fn(read).collect()
    }
}
