//! Where one broker listens, and how it is spoken to.

use std::fmt;

use super::Options;
use crate::error::{Result, error};

/// The options that an entry of a failover list may have for itself, besides those of TLS.
const LOGIN_OPTIONS: [&str; 5] = [
    "user",
    "password",
    "token",
    "sasl_mechanism",
    "virtual_host",
];

/// One broker. It shows as its URL, with no credentials or options.
#[derive(Clone, Debug)]
pub struct Address {
    pub(super) is_secure: bool,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) websocket_path: Option<String>,
    /// What an entry of a failover list says for itself.
    pub(super) own: Options,
}

pub(crate) fn scheme(is_secure: bool, is_websocket: bool) -> &'static str {
    [["amqp", "amqps"], ["ws", "wss"]][usize::from(is_websocket)][usize::from(is_secure)]
}

fn is_for_tls(option: &str) -> bool {
    option.starts_with("tls_")
}

impl Address {
    /// A name or an IP address, with no brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether it is reached through TLS.
    pub fn is_secure(&self) -> bool {
        self.is_secure
    }

    /// Whether it is reached through WebSocket.
    pub fn is_websocket(&self) -> bool {
        self.websocket_path.is_some()
    }

    /// The client's options, under those that are particular to this broker.
    pub(crate) fn options(&self, client: &Options) -> Options {
        self.own.or(client)
    }

    pub(super) fn check(&self, client: &Options) -> Result<()> {
        let is_shared = |name: &&str| !is_for_tls(name) && !LOGIN_OPTIONS.contains(name);
        let native = self.own.native().map(|_| "native");
        if let Some(name) = self.own.given_names().chain(native).find(is_shared) {
            return Err(error!(
                InvalidArgument,
                "the option {name} is for a whole failover list: write failover:(...)?{name}=..."
            ));
        }
        let options = self.options(client);
        if !self.is_secure {
            return refuse_tls(&options, self);
        }
        if options.tls_key_file().is_some() && options.tls_certificate_file().is_none() {
            return Err(error!(
                InvalidArgument,
                "the option tls_key_file needs the option tls_certificate_file"
            ));
        }
        Ok(())
    }
}

/// Someone who sets an option of TLS believes that the connection is encrypted.
pub(super) fn refuse_tls(options: &Options, place: impl fmt::Display) -> Result<()> {
    match options.given_names().find(|name| is_for_tls(name)) {
        Some(name) => Err(error!(
            InvalidArgument,
            "the option {name} needs an amqps:// or wss:// URL, and {place} is not encrypted"
        )),
        None => Ok(()),
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Address {}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let scheme = scheme(self.is_secure, self.is_websocket());
        let Self { host, port, .. } = self;
        let path = self.websocket_path.as_deref().unwrap_or_default();
        match host.contains(':') {
            true => write!(formatter, "{scheme}://[{host}]:{port}{path}"),
            false => write!(formatter, "{scheme}://{host}:{port}{path}"),
        }
    }
}
