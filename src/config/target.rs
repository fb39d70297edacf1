//! From what the user gave to where a client connects.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::jndi::{Directory, Names};
use super::syntax::{OptionValue, choice};
use super::vendor::{Factory, Vendor, is_foreign};
use super::{Endpoint, Options, without_prefix};
use crate::error::{Result, error};

choice! {
    /// How the broker at `host` is reached.
    Protocol {
        /// AMQP over TCP.
        Amqp = "amqp",
        /// AMQP over TLS.
        Amqps = "amqps",
        /// AMQP over WebSocket.
        Ws = "ws",
        /// AMQP over WebSocket and TLS.
        Wss = "wss",
        /// The same as `amqp`.
        Tcp = "tcp",
        /// The same as `amqps`.
        Ssl = "ssl",
        /// The file at `jndi_path` names the broker.
        File = "file",
    }
}

/// A TCP port.
#[derive(Clone, Copy, Debug)]
pub struct Port(pub std::num::NonZeroU16);

impl OptionValue for Port {
    const TYPE: &'static str = "count";

    fn parse(text: &str) -> Result<Self, String> {
        let port = text.trim().parse().map(Self);
        port.map_err(|_| "a port from 1 to 65535".into())
    }
}

/// Where a client connects, and how.
pub struct Target {
    /// The bus or broker.
    pub endpoint: Endpoint,
    /// The given options, over those of the URL, over those of a JNDI connection factory.
    pub options: Options,
    /// What `jndi:NAME` destinations stand for.
    pub names: Names,
}

impl Target {
    /// Reads a URL of ours or of another vendor, a `jndi:` URL, or, if `url` is empty, the options
    /// `host`, `port` and `protocol`, or `jndi_path`.
    pub fn resolve(url: &str, options: &Options) -> Result<Self> {
        let (url, mut options) = (url.trim(), with_login(options.clone())?);
        let jndi_url = without_prefix(url, "jndi:");
        if let Some(rest) = jndi_url {
            let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
            let in_url = Factory::options_of_query(query, &options)?;
            options = options.over_url(&with_login(in_url)?);
            if options.jndi_path().is_some() {
                return Err(misplaced("jndi_path", "a jndi: URL"));
            }
            let path = percent_decode_str(path.strip_prefix("//").unwrap_or(path));
            options.set("jndi_path", &path.decode_utf8_lossy())?;
        }
        let open = |path: &String| Directory::open(&PathBuf::from(path));
        let mut directory = None;
        let (endpoint, inherited) = if jndi_url.is_none() && !url.is_empty() {
            let mut parts = ["host", "port", "protocol"].into_iter();
            if let Some(part) = parts.find(|part| options.has(part)) {
                return Err(misplaced(part, "a URL"));
            }
            match is_foreign(url) {
                true => Endpoint::parse(&Factory::parse(url, Vendor::Unknown)?.url(&options)?)?,
                false if options.amqp_port().is_some() => {
                    return Err(misplaced(
                        "amqp_port",
                        "an AMQP URL, which has its own port",
                    ));
                }
                false => Endpoint::parse(url)?,
            }
        } else if let Some(path) = options.jndi_path() {
            if options.port().is_some() {
                return Err(error!(
                    InvalidArgument,
                    "the option amqp_port, not port, replaces a connection factory's port"
                ));
            }
            if options.protocol().is_some_and(|way| *way != Protocol::File) {
                return Err(misplaced("protocol", "a JNDI file unless it is `file`"));
            }
            let name = options.connection_factory().map(String::as_str);
            let factory = directory.insert(open(path)?).factory(name)?;
            Endpoint::parse(&factory.url(&options)?)?
        } else {
            Endpoint::parse(&url_of_parts(&options)?)?
        };
        let mut parts = ["host", "port", "protocol", "amqp_port"].into_iter();
        if let Some(part) = parts.find(|part| inherited.has(part)) {
            return Err(misplaced(part, "a URL's own host and port"));
        }
        let options = options.over_url(&with_login(inherited)?);
        let is_own_directory = options.jndi_provider();
        if directory.is_none() && !is_own_directory && options.connection_factory().is_some() {
            return Err(error!(
                InvalidArgument,
                "the option connection_factory is for a jndi: URL, or jndi_path with no URL, or jndi_provider=true"
            ));
        }
        if directory.is_none() {
            directory = options.jndi_path().map(open).transpose()?;
        }
        Ok(Self {
            endpoint,
            names: Names::new(directory, is_own_directory),
            options,
        })
    }

    /// Whether it names a user, and nothing to prove that with.
    pub fn lacks_password(&self) -> bool {
        let has = |name| {
            let addresses = match &self.endpoint {
                Endpoint::Remote(addresses) => &addresses[..],
                _ => &[],
            };
            self.options.has(name) || addresses.iter().any(|address| address.own.has(name))
        };
        has("user") && !has("password") && !has("token")
    }
}

fn misplaced(option: &str, place: &str) -> crate::Error {
    error!(
        InvalidArgument,
        "the option {option} does not go with {place}"
    )
}

/// Spells out `credentials`, whose password is all that follows the first slash.
fn with_login(mut options: Options) -> Result<Options> {
    let Some(credentials) = options.credentials().cloned() else {
        return Ok(options);
    };
    if options.user().is_some() || options.password().is_some() {
        return Err(misplaced("credentials", "user or password"));
    }
    // Taken for a user's name, `user:password` would reach the broker's log.
    let login = credentials.0.split_once('/');
    let Some((user, password)) = login.filter(|(user, _)| !user.is_empty()) else {
        return Err(error!(
            InvalidArgument,
            "the option credentials must be user/password"
        ));
    };
    options.set("user", user)?;
    options.set("password", password)?;
    Ok(options)
}

/// A host as a URL spells it.
pub(super) fn host_in_url(host: &str) -> Result<String> {
    let host = host.trim();
    if host.parse::<std::net::Ipv6Addr>().is_ok() {
        return Ok(format!("[{host}]"));
    }
    // It is not quoted: a URL given by mistake may hold a password.
    let host = url::Host::parse(host).map(|host| host.to_string());
    host.ok()
        .filter(|host| !host.contains([',', '(', ')']))
        .ok_or_else(|| {
            error!(
                InvalidArgument,
                "a host must be a name or an IP address, with no scheme, port or path"
            )
        })
}

fn url_of_parts(options: &Options) -> Result<String> {
    let scheme = match options.protocol() {
        None | Some(Protocol::Amqp | Protocol::Tcp) => "amqp",
        Some(Protocol::Amqps | Protocol::Ssl) => "amqps",
        Some(Protocol::Ws) => "ws",
        Some(Protocol::Wss) => "wss",
        Some(Protocol::File) => {
            return Err(error!(
                InvalidArgument,
                "protocol=file needs the option jndi_path"
            ));
        }
    };
    let host = options.host().ok_or_else(|| {
        error!(
            InvalidArgument,
            "the URL is empty; give one such as mem:// or amqp://host:port, or the option host or jndi_path"
        )
    })?;
    let host = host_in_url(host)?;
    Ok(match options.amqp_port().or(options.port()) {
        Some(Port(port)) => format!("{scheme}://{host}:{port}"),
        None => format!("{scheme}://{host}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_divide_at_the_first_slash_and_beat_the_url() {
        let given = Options::new().with("credentials", "ann/p/@%2F,").unwrap();
        for url in ["amqp://bob:x@a.test", "tcp://a.test?credentials=bob/x"] {
            let options = Target::resolve(url, &given).unwrap().options;
            assert_eq!(options.user().unwrap(), "ann");
            assert_eq!(options.password().unwrap().0, "p/@%2F,");
        }
    }
}
