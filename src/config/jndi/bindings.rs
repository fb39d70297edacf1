//! The `.bindings` file of the file-system context, with IBM MQ's and ActiveMQ's objects.

use std::collections::BTreeMap;

use super::file::{Properties, under};
use super::{BindingKind, Format};
use crate::config::target::host_in_url;
use crate::config::vendor::{Factory, Server, Speaks, Vendor};
use crate::error::{Result, error};

const MQ_PORT: u16 = 1414;

/// A reference's addresses, by type.
type Addresses<'a> = BTreeMap<&'a str, &'a str>;

pub struct Bindings(Properties);

impl Bindings {
    /// `None` if the entries are of another kind of file.
    pub fn new(properties: &Properties) -> Option<Self> {
        let is_bindings = properties.keys().any(|key| key.contains("/RefAddr/"));
        is_bindings.then(|| Self(properties.clone()))
    }

    fn class(&self, name: &str) -> &str {
        let class = self.0.get(&format!("{name}/ClassName"));
        class.map_or("", |class| class.trim())
    }

    fn addresses(&self, name: &str) -> Addresses<'_> {
        let prefix = format!("{name}/RefAddr/");
        let addresses = under(&self.0, &prefix).filter_map(|(key, address_type)| {
            let index = key.strip_suffix("/Type")?;
            let content = self.0.get(&format!("{prefix}{index}/Content"))?;
            Some((address_type.trim(), content.as_str()))
        });
        addresses
            .filter(|(_, content)| !content.trim().is_empty())
            .collect()
    }
}

fn is_ibm(class: &str) -> bool {
    class.starts_with("com.ibm.mq.")
}

fn kind_of(class: &str) -> BindingKind {
    let is_activemq = class.starts_with("org.apache.activemq.") && !class.contains(".artemis.");
    match class {
        _ if !is_ibm(class) && !is_activemq => BindingKind::Other,
        _ if class.ends_with("ConnectionFactory") => BindingKind::Factory,
        _ if class.ends_with("Queue") => BindingKind::Queue,
        _ if class.ends_with("Topic") => BindingKind::Topic,
        _ => BindingKind::Other,
    }
}

/// Removes the addresses of these types, and gives the first.
fn take<'a>(addresses: &mut Addresses<'a>, types: &[&str]) -> Option<&'a str> {
    let found: Vec<_> = types
        .iter()
        .filter_map(|name| addresses.remove(*name))
        .collect();
    found.first().map(|content| content.trim())
}

impl Format for Bindings {
    fn names(&self) -> BTreeMap<String, BindingKind> {
        let names = self.0.iter().filter_map(|(key, class)| {
            Some((
                key.strip_suffix("/ClassName")?.into(),
                kind_of(class.trim()),
            ))
        });
        names.collect()
    }

    fn factory(&self, name: &str) -> Result<Factory> {
        let (class, mut addresses) = (self.class(name), self.addresses(name));
        let mut factory = match is_ibm(class) {
            true => ibm_factory(&mut addresses)?,
            false => {
                let url = take(&mut addresses, &["brokerURL", "java.naming.provider.url"]);
                let url = url.ok_or_else(|| error!(InvalidArgument, "it has no brokerURL"))?;
                Factory::parse(url, Vendor::ActiveMq)?
            }
        };
        for (name, value) in addresses {
            factory.set_theirs(name, value)?;
        }
        Ok(factory)
    }

    fn destination(&self, name: &str) -> Result<(String, Vec<String>)> {
        let mut addresses = self.addresses(name);
        let types = ["QU", "TOP", "XMSC_DESTINATION_NAME", "physicalName"];
        let physical = take(&mut addresses, &types)
            .ok_or_else(|| error!(InvalidArgument, "it has no QU, TOP or physicalName"))?;
        if !is_ibm(self.class(name)) {
            return Ok(super::environment::without_options(physical));
        }
        // Those that would change how or where a message goes. Below zero, they leave that to others.
        let is_set = |name: &&str| addresses.get(name).is_some_and(|it| !it.starts_with('-'));
        let ignored = ["EXP", "PER", "PRI", "QMGR"].into_iter().filter(is_set);
        Ok((physical.into(), ignored.map(String::from).collect()))
    }
}

/// Takes the addresses that say where the queue manager is, and leaves those that are options.
fn ibm_factory(addresses: &mut Addresses) -> Result<Factory> {
    let mut factory = Factory::default();
    // Every setting is written out, the unset ones too.
    addresses.retain(|name, content| {
        *name == "XMSC_PASSWORD" || !matches!(content.trim(), "0" | "false" | "null")
    });
    let (host, port) = (take(addresses, &["HOST"]), take(addresses, &["PORT"]));
    let list = take(
        addresses,
        &["CRSHOSTS", "XMSC_WMQ_CONNECTION_NAME_LIST_INT"],
    );
    let single = format!(
        "{}({})",
        host.unwrap_or("localhost"),
        port.unwrap_or_default()
    );
    for entry in list.unwrap_or(&single).split(',') {
        let (host, port) = entry.split_once('(').unwrap_or((entry, ""));
        let port = match port.trim().trim_end_matches(')') {
            "" => MQ_PORT,
            port => port
                .parse()
                .map_err(|_| error!(InvalidArgument, "{port:?} is not a port"))?,
        };
        factory.servers.push(Server {
            scheme: "wmq".into(),
            our_scheme: "amqp",
            host: host_in_url(host)?,
            port: Some(port),
            path: String::new(),
            speaks: Speaks::Only("IBM MQ's own protocol"),
            own: BTreeMap::new(),
        });
    }
    let channel = take(addresses, &["CHAN", "XMSC_WMQ_CHANNEL"]).unwrap_or_default();
    let manager = take(addresses, &["QMGR", "XMSC_WMQ_QUEUE_MANAGER"]).unwrap_or_default();
    let mode = match take(addresses, &["TRAN", "XMSC_WMQ_CONNECTION_MODE"]) {
        Some(_) => "client mode",
        None => "local bindings",
    };
    factory.remarks.push(format!(
        "the channel {channel:?}, the queue manager {manager:?} and {mode} are not used: the AMQP port selects the queue manager and its AMQP channel"
    ));
    if let Some(suite) = take(addresses, &["SCPHS", "XMSC_WMQ_SSL_CIPHER_SUITE"]) {
        factory.needs_tls = true;
        factory.remarks.push(format!(
            "the cipher suite {suite:?} turns TLS on, but the suite is negotiated"
        ));
    }
    if take(addresses, &["CCDTURL", "XMSC_WMQ_CCDTURL"]).is_some() {
        // The table that it names may ask for TLS, and overrides the host.
        factory.unmet.insert("CCDTURL".into(), None);
    }
    // The short names of the peer name, security exit and revocation lists say nothing of security.
    for name in ["SPEER", "SCX", "SCXI", "SCRL"] {
        if addresses.remove(name).is_some() {
            factory.unmet.insert(name.into(), None);
        }
    }
    Ok(factory)
}
