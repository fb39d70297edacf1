//! Where a server listens, and whom it admits.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::bus::Users;
use crate::error::{Error, Result, error};

/// A port to listen on, and what is spoken there. Its text is `amqp://HOST:PORT`, with `amqps`,
/// `ws` or `wss` for `amqp`; or only `HOST:PORT`, for AMQP with TLS if there is a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    /// The address and port.
    pub address: SocketAddr,
    pub(super) is_secure: Option<bool>,
    pub(super) is_websocket: bool,
}

/// A server's PEM files.
pub struct Tls {
    /// Its certificate, followed by those that issued it.
    pub certificate: PathBuf,
    /// Its private key, if that is not with the certificate.
    pub key: Option<PathBuf>,
    /// The authorities of which one must have issued a certificate to each client.
    pub client_ca: Option<PathBuf>,
}

/// How a bus is served.
pub struct Settings {
    /// Without users, only loopback addresses are allowed.
    pub listen: Vec<Listen>,
    /// For `amqps` and `wss`.
    pub tls: Option<Tls>,
    /// Without them, anyone may log in under any name and do anything.
    pub users: Option<Users>,
    /// Over all ports.
    pub max_connections: usize,
    /// How long a client has from connecting until it has logged in and opened.
    pub handshake_timeout: Duration,
}

impl Listen {
    pub(super) fn is_loopback(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }
}

impl Settings {
    /// Refuses settings that leave the bus open, or that promise what they do not do.
    pub fn check(&self) -> Result<()> {
        let exposed = self.listen.iter().find(|listen| !listen.is_loopback());
        let is = |secure| move |listen: &Listen| listen.is_secure == Some(secure);
        let checks_clients = self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
        let fault = if let (Some(Listen { address, .. }), None) = (exposed, &self.users) {
            &format!(
                "{address} is not a loopback address; no users are configured, so anyone who \
                 reached it could read and send every message"
            )
        } else if self.tls.is_none() && self.listen.iter().any(is(true)) {
            "amqps:// and wss:// need a TLS certificate"
        } else if self.tls.is_some() && self.listen.iter().all(is(false)) {
            "there is a TLS certificate, but no amqps:// or wss:// address to use it on"
        } else if !checks_clients && self.users.as_ref().is_some_and(Users::has_certificates) {
            "a user logs in by certificate, but there is no client CA to check it against"
        } else {
            return Ok(());
        };
        Err(error!(InvalidArgument, "{fault}"))
    }
}

impl FromStr for Listen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &dyn fmt::Display| {
            let forms = "HOST:PORT, which amqp://, amqps://, ws:// or wss:// may precede";
            error!(InvalidArgument, "expected {forms} ({cause})")
        };
        let (scheme, place) = text.split_once("://").unwrap_or(("", text));
        let (is_secure, is_websocket) = match scheme.to_lowercase().as_str() {
            "" => (None, false),
            "amqp" => (Some(false), false),
            "amqps" => (Some(true), false),
            "ws" => (Some(false), true),
            "wss" => (Some(true), true),
            _ => return Err(refuse(&"unknown scheme")),
        };
        let found = place.trim_end_matches('/').to_socket_addrs();
        let found = found.map_err(|cause| refuse(&cause))?;
        let address = found.min_by_key(SocketAddr::is_ipv6);
        Ok(Self {
            address: address.ok_or_else(|| refuse(&"the host has no address"))?,
            is_secure,
            is_websocket,
        })
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let scheme = crate::config::scheme(self.is_secure == Some(true), self.is_websocket);
        write!(formatter, "{scheme}://{}", self.address)
    }
}
