//! What a URL names.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::address::refuse_tls;
use super::{Address, Options};
use crate::error::{Error, Result, error};

const FORMS: &str = "expected mem://name, file:///folder, amqp://host:port (or amqps, ws or wss) \
                     or failover:(url,url)";
const ESCAPES: &str = "in a password, write / ? and # as %2F %3F and %23";
const FAILOVER: &str = "failover:";

/// A bus or a broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// The bus of this name in this process.
    Memory(String),
    /// The durable bus in this folder.
    Folder(PathBuf),
    /// One broker, or those of a failover list. There is at least one.
    Remote(Vec<Address>),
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
        let text = text.trim();
        match text.split_at_checked(FAILOVER.len()) {
            Some((scheme, list)) if scheme.eq_ignore_ascii_case(FAILOVER) => Self::parse_list(list),
            _ => Self::parse_one(text),
        }
    }

    /// Refuses options that make no sense for it.
    pub(crate) fn check(&self, options: &Options) -> Result<()> {
        match self {
            Self::Remote(addresses) => addresses.iter().try_for_each(|one| one.check(options)),
            _ => refuse_tls(options, self),
        }
    }

    fn parse_list(text: &str) -> Result<(Self, Options)> {
        let list = text.trim_start_matches("//").strip_prefix('(');
        let parts = list.and_then(|list| {
            let without_options = || Some((list.strip_suffix(')')?, ""));
            list.split_once(")?").or_else(without_options)
        });
        let (list, query) = parts.ok_or_else(|| malformed("expected failover:(url,url)"))?;
        let entry = |url| match Self::parse_one(url)? {
            (Self::Remote(mut one), own) => Ok(Address {
                own,
                ..one.remove(0)
            }),
            _ => Err(malformed("a failover list is of brokers, not of buses")),
        };
        let addresses: Vec<_> = entries(list).map(entry).collect::<Result<_>>()?;
        if (addresses.iter()).any(|address| address.is_secure != addresses[0].is_secure) {
            return Err(malformed(
                "a failover list must not mix encrypted and plain URLs, or an outage would turn \
                 TLS off",
            ));
        }
        let mut options = Options::new();
        read_query(query, &mut options)?;
        Ok((Self::Remote(addresses), options))
    }

    fn parse_one(text: &str) -> Result<(Self, Options)> {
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
            "amqp" | "amqps" if has_path => {
                let advice = "a virtual host goes in the option virtual_host";
                return Err(malformed(format_args!(
                    "it has a path; {advice}, and {ESCAPES}"
                )));
            }
            "ws" | "wss" if url.path().contains('@') => return Err(malformed(ESCAPES)),
            "amqp" => remote(&url, 5672)?,
            "amqps" => remote(&url, 5671)?,
            "ws" => remote(&url, 80)?,
            "wss" => remote(&url, 443)?,
            _ => return Err(malformed(format_args!("unknown scheme; {FORMS}"))),
        };
        let mut options = Options::new();
        if !url.username().is_empty() {
            options.set("user", &decoded(url.username())?)?;
        }
        if let Some(password) = url.password() {
            options.set("password", &decoded(password)?)?;
        }
        read_query(url.query().unwrap_or_default(), &mut options)?;
        Ok((endpoint, options))
    }
}

fn remote(url: &Url, default_port: u16) -> Result<Endpoint> {
    Ok(Endpoint::Remote(vec![Address {
        is_secure: matches!(url.scheme(), "amqps" | "wss"),
        host: match url.host().ok_or_else(|| malformed("it has no host"))? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        },
        port: url.port().unwrap_or(default_port),
        websocket_path: url.scheme().starts_with("ws").then(|| url.path().into()),
        own: Options::new(),
    }]))
}

fn read_query(query: &str, options: &mut Options) -> Result<()> {
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        // It may be the rest of a password, which an error about options would quote.
        if name.contains('@') || value.contains('@') && !Options::is_known(&name) {
            return Err(malformed(ESCAPES));
        }
        options.set(&name, &value)?;
    }
    Ok(())
}

/// The URLs of a list. A comma that no scheme follows is part of a password or an option.
pub(super) fn entries(list: &str) -> impl Iterator<Item = &str> {
    let starts_url = |at: &usize| {
        let rest = list[at + 1..].trim_start();
        let after_scheme = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '+');
        after_scheme.starts_with("://")
    };
    let commas = list.match_indices(',').map(|(at, _)| at);
    let mut from = 0;
    let ends = commas.filter(starts_url).chain([list.len()]);
    ends.map(move |end| list[std::mem::replace(&mut from, end + 1)..end].trim())
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Memory(name) => write!(formatter, "mem://{name}"),
            Self::Folder(path) => write!(formatter, "file://{}", path.display()),
            Self::Remote(one) if one.len() == 1 => one[0].fmt(formatter),
            Self::Remote(addresses) => {
                let urls: Vec<_> = addresses.iter().map(Address::to_string).collect();
                write!(formatter, "{FAILOVER}({})", urls.join(","))
            }
        }
    }
}
