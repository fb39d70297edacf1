//! What a URL names.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::Options;
use crate::error::{Error, Result, error};

const AMQP_PORT: u16 = 5672;

/// A bus or a broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// The bus of this name in this process.
    Memory(String),
    /// The durable bus in this folder.
    Folder(PathBuf),
    /// A broker's host and port.
    Tcp(String, u16),
}

/// The URL is never quoted: when it is malformed, there is no telling which part is the password.
fn malformed(fault: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "malformed URL: {fault}")
}

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8();
    text.map(String::from).map_err(malformed)
}

impl Endpoint {
    /// Reads a URL, and the credentials and options in it.
    pub fn parse(text: &str) -> Result<(Self, Options)> {
        const FORMS: &str = "expected mem://name, file:///folder or amqp://host:port";
        const ESCAPES: &str = "in a password, write / ? and # as %2F %3F and %23";
        let Some((_, rest)) = text.split_once("://") else {
            return Err(malformed(FORMS));
        };
        let url = Url::parse(text).map_err(|fault| match rest.contains('@') {
            true => malformed(format_args!("{fault}; {ESCAPES}")),
            false => malformed(format_args!("{fault}; {FORMS}")),
        })?;
        if url.fragment().is_some() {
            return Err(malformed("write # as %23"));
        }
        let has_path = !matches!(url.path(), "" | "/");
        let endpoint = match url.scheme() {
            "mem" if has_path || url.port().is_some() => {
                return Err(malformed("the name of a bus has no port or path"));
            }
            "mem" => Self::Memory(decoded(url.host_str().unwrap_or_default())?),
            "file" => Self::Folder(url.to_file_path().ok().filter(|_| has_path).ok_or_else(
                || malformed("a durable bus needs a folder's absolute path, as in file:///var/bus"),
            )?),
            "amqp" if has_path => {
                let advice = "a virtual host goes in the option virtual_host";
                return Err(malformed(format_args!(
                    "it has a path; {advice}, and {ESCAPES}"
                )));
            }
            "amqp" => {
                let host = match url.host().ok_or_else(|| malformed("it has no host"))? {
                    Host::Ipv6(address) => address.to_string(),
                    host => host.to_string(),
                };
                Self::Tcp(host, url.port().unwrap_or(AMQP_PORT))
            }
            scheme @ ("amqps" | "ws" | "wss" | "failover") => {
                return Err(error!(
                    Unsupported,
                    "{scheme} URLs are not supported; {FORMS}"
                ));
            }
            _ => return Err(malformed(format_args!("unknown scheme; {FORMS}"))),
        };
        let mut options = Options::new();
        if !url.username().is_empty() {
            options.set("user", &decoded(url.username())?)?;
        }
        if let Some(password) = url.password() {
            options.set("password", &decoded(password)?)?;
        }
        for (name, value) in url.query_pairs() {
            // It may be the rest of a password, which an error about options would quote.
            if name.contains('@') || value.contains('@') && !Options::is_known(&name) {
                return Err(malformed(ESCAPES));
            }
            options.set(&name, &value)?;
        }
        Ok((endpoint, options))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Memory(name) => write!(formatter, "mem://{name}"),
            Self::Folder(path) => write!(formatter, "file://{}", path.display()),
            Self::Tcp(host, port) if host.contains(':') => {
                write!(formatter, "amqp://[{host}]:{port}")
            }
            Self::Tcp(host, port) => write!(formatter, "amqp://{host}:{port}"),
        }
    }
}
