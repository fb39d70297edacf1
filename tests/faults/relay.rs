//! A TCP forwarder in front of a broker, which can cut, stall and half-close what passes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Cut,
    /// The sockets stay open, and what is sent either way vanishes.
    Stall,
    /// The broker's answers vanish, and the client's frames still arrive.
    Deafen,
    /// The broker sees the end of the stream, and the client does not.
    HalfClose,
}

struct Pipe {
    client: TcpStream,
    broker: TcpStream,
    is_stalled: [AtomicBool; 2],
}

#[derive(Default)]
struct Shared {
    pipes: Mutex<Vec<Arc<Pipe>>>,
    refuses: AtomicBool,
    connections: AtomicUsize,
}

pub struct Relay {
    pub url: String,
    shared: Arc<Shared>,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let target = url.trim_start_matches("amqp://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("amqp://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared::default());
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            while let (Ok((client, _)), Some(shared)) = (listener.accept(), weak.upgrade()) {
                shared.connections.fetch_add(1, SeqCst);
                if !shared.refuses.load(SeqCst)
                    && let Ok(broker) = TcpStream::connect(&target)
                {
                    let is_stalled = Default::default();
                    let pipe = Arc::new(Pipe {
                        client,
                        broker,
                        is_stalled,
                    });
                    shared.pipes.lock().push(pipe.clone());
                    for (direction, pipe) in [pipe.clone(), pipe].into_iter().enumerate() {
                        thread::spawn(move || pipe.forward(direction));
                    }
                }
            }
        });
        Self { url, shared }
    }

    /// Applies to the connections that are there now.
    pub fn inflict(&self, fault: Fault) {
        for pipe in self.shared.pipes.lock().drain(..) {
            match fault {
                Fault::Cut => pipe.cut(),
                Fault::Stall => pipe
                    .is_stalled
                    .iter()
                    .for_each(|flag| flag.store(true, SeqCst)),
                Fault::Deafen => pipe.is_stalled[1].store(true, SeqCst),
                Fault::HalfClose => _ = pipe.broker.shutdown(Shutdown::Write),
            }
        }
    }

    pub fn refuse(&self, refuses: bool) {
        self.shared.refuses.store(refuses, SeqCst);
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Pipe {
    fn forward(&self, direction: usize) {
        let ends = [&self.client, &self.broker];
        let (mut from, mut to, mut buffer) = (ends[direction], ends[1 - direction], [0; 8192]);
        let _ = to.set_nodelay(true);
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if !self.is_stalled[direction].load(SeqCst) && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        self.cut();
    }

    fn cut(&self) {
        let _ = (
            self.client.shutdown(Shutdown::Both),
            self.broker.shutdown(Shutdown::Both),
        );
    }
}
