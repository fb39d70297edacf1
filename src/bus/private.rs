//! A bus of one's own, for a test.

use parking_lot::Mutex;

use super::{Bus, Server, Settings};
use crate::error::{Result, error};
use crate::net::system_error;

/// A bus in memory that nobody else knows the name of, and that is destroyed when this is dropped.
/// It can listen on a port, and break the connections to that port as a network would.
pub struct PrivateBus {
    name: String,
    bus: Bus,
    server: Mutex<Option<Server>>,
}

impl PrivateBus {
    /// A new, empty bus.
    pub fn new() -> Result<Self> {
        let name = format!("private-{:016x}", getrandom::u64().map_err(system_error)?);
        let (bus, server) = (Bus::named(&name)?, Mutex::new(None));
        Ok(Self { name, bus, server })
    }

    /// Its `mem://` URL, for clients in this process.
    pub fn url(&self) -> String {
        format!("mem://{}", self.name)
    }

    /// Listens on a free loopback port, unless it does already, and gives the `amqp://` URL.
    pub fn listen(&self) -> Result<String> {
        self.bus.check()?;
        let mut server = self.server.lock();
        if server.is_none() {
            let settings = Settings {
                listen: vec!["amqp://127.0.0.1:0".parse()?],
                tls: None,
                users: None,
                max_connections: 10_000,
                handshake_timeout: std::time::Duration::from_secs(60),
            };
            *server = Some(Server::start(self.bus.clone(), settings)?);
        }
        let ports = server.iter().flat_map(Server::listening);
        Ok(ports.map(|port| port.to_string()).collect())
    }

    /// Hangs up on every client of its port, with no goodbye, and says how many there were.
    pub fn cut_connections(&self) -> Result<usize> {
        self.with_server(Server::cut_connections)
    }

    /// Hangs up on each new client of its port at once, or stops doing so.
    pub fn set_refusing(&self, is_refusing: bool) -> Result<()> {
        self.with_server(|server| server.set_refusing(is_refusing))
    }

    fn with_server<R>(&self, call: impl FnOnce(&Server) -> R) -> Result<R> {
        self.bus.check()?;
        let called = self.server.lock().as_ref().map(call);
        called.ok_or_else(|| {
            error!(
                IllegalState,
                "the bus is not listening, and only connections to its port can be broken"
            )
        })
    }
}

impl Drop for PrivateBus {
    fn drop(&mut self) {
        drop(self.server.get_mut().take());
        Bus::destroy(&self.name);
    }
}
