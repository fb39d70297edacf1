//! `jndi.properties`, as Qpid JMS, Artemis and ActiveMQ read it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::file::{self, Properties, under};
use super::{BindingKind, Format};
use crate::config::vendor::{Factory, Vendor};
use crate::config::without_prefix;
use crate::error::{Result, error};

const CLASS: &str = "java.naming.factory.initial";
const PROVIDER_URL: &str = "java.naming.provider.url";
const FACTORY_NAMES: &str = "connectionFactoryNames";
const FILE_SYSTEM_CLASS: &str = "com.sun.jndi.fscontext.";
const QPID_CLASS: &str = "org.apache.qpid.jms.";
/// Qpid has the first three, ActiveMQ the first four, and Artemis all.
const DEFAULT_FACTORIES: [&str; 6] = [
    "ConnectionFactory",
    "QueueConnectionFactory",
    "TopicConnectionFactory",
    "XAConnectionFactory",
    "XAQueueConnectionFactory",
    "XATopicConnectionFactory",
];
/// How many variables one value may use, however deeply. It also ends a cycle.
const MAX_VARIABLES: usize = 64;
const MAX_EXPANDED: usize = 64 << 10;

fn setting<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    let value = properties.get(key).map(|value| value.trim());
    value.filter(|value| !value.is_empty())
}

/// Java would take quotes for part of a name, which nobody means.
fn unquoted(value: &str) -> Result<&str> {
    let is_within = |quote| value.starts_with(quote) && value.ends_with(quote);
    match is_within('"') || is_within('\'') {
        true => Err(error!(
            InvalidArgument,
            "its value is in quotes, which a properties file does not use"
        )),
        false => Ok(value),
    }
}

/// Adds the entries of the file that the provider URL names, if it names one.
pub fn with_linked_file(mut properties: Properties) -> Result<Properties> {
    let Some(url) = setting(&properties, PROVIDER_URL) else {
        return Ok(properties);
    };
    let class = setting(&properties, CLASS).unwrap_or_default();
    let path_of = |rest: &str| {
        let path = percent_decode_str(rest.strip_prefix("//").unwrap_or(rest));
        PathBuf::from(&*path.decode_utf8_lossy())
    };
    let means_file = class.starts_with(FILE_SYSTEM_CLASS) || class.starts_with(QPID_CLASS);
    // To anyone else, a folder with no JNDI file is a durable bus.
    let is_linked =
        |path: &PathBuf| means_file || path.is_file() || !file::files_in(path).is_empty();
    let path = without_prefix(url, "file:").map(path_of).filter(is_linked);
    let path = path.or(without_prefix(url, "jndi:").map(path_of));
    if let Some(path) = path.or((!url.contains([':', '$'])).then(|| url.into())) {
        properties.remove(PROVIDER_URL);
        properties.append(&mut file::read(&path)?);
    }
    Ok(properties)
}

/// An ActiveMQ destination's name, and the names of the options after it.
pub fn without_options(physical: &str) -> (String, Vec<String>) {
    let (name, query) = physical.split_once('?').unwrap_or((physical, ""));
    let options = url::form_urlencoded::parse(query.as_bytes());
    (name.into(), options.map(|(name, _)| name.into()).collect())
}

pub struct Environment {
    properties: Properties,
    vendor: Vendor,
    /// ActiveMQ's options for every factory.
    bare_options: Properties,
    /// Each name's kind, and the key that holds its value.
    entries: BTreeMap<String, (BindingKind, String)>,
}

impl Environment {
    pub fn new(properties: Properties) -> Result<Self> {
        let vendor = vendor_of(&properties)?;
        let prefixes = [
            ("connectionfactory.", BindingKind::Factory),
            ("queue.", BindingKind::Queue),
            ("topic.", BindingKind::Topic),
        ];
        let mut entries = BTreeMap::new();
        for (prefix, kind) in prefixes {
            entries.extend(properties.keys().filter_map(|key| {
                Some((without_prefix(key, prefix)?.to_owned(), (kind, key.clone())))
            }));
        }
        let has_named = entries
            .values()
            .any(|(kind, _)| *kind == BindingKind::Factory);
        let has_url = setting(&properties, PROVIDER_URL).is_some();
        let defaults = match (vendor, setting(&properties, FACTORY_NAMES)) {
            (Vendor::ActiveMq, Some(names)) => names.split(',').map(str::trim).collect(),
            (Vendor::ActiveMq, None) => DEFAULT_FACTORIES[..4].to_vec(),
            (Vendor::Qpid, _) if has_named => Vec::new(),
            (Vendor::Qpid, _) => DEFAULT_FACTORIES[..3].to_vec(),
            _ if has_url => DEFAULT_FACTORIES.to_vec(),
            _ => Vec::new(),
        };
        for name in defaults.into_iter().filter(|name| !name.is_empty()) {
            let entry = entries.entry(name.into());
            entry.or_insert((BindingKind::Factory, PROVIDER_URL.into()));
        }
        let is_option = |key: &str| match key.split_once('.') {
            _ if vendor != Vendor::ActiveMq => false,
            Some((group, _)) => group.ends_with("Policy"),
            None => key != FACTORY_NAMES,
        };
        let bare_options = properties.iter().filter(|(key, _)| is_option(key));
        Ok(Self {
            bare_options: bare_options
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            properties,
            vendor,
            entries,
        })
    }

    /// Replaces Qpid's `${name}` and `${name:-default}`, from the environment or else the file.
    fn expand(&self, value: &str) -> Result<String> {
        let mut text = value.to_owned();
        if !matches!(self.vendor, Vendor::Qpid | Vendor::Unknown) {
            return Ok(text);
        }
        for _ in 0..=MAX_VARIABLES {
            let span = text
                .find("${")
                .and_then(|start| Some((start, start + text[start..].find('}')?)));
            let Some((start, end)) = span else {
                return Ok(text);
            };
            let variable = &text[start + 2..end];
            let (name, default) = variable
                .split_once(":-")
                .map_or((variable, None), |(name, default)| (name, Some(default)));
            let value = std::env::var(name)
                .ok()
                .or_else(|| self.properties.get(name).cloned());
            let value = value.or(default.map(String::from));
            let value =
                value.ok_or_else(|| error!(InvalidArgument, "the variable {name:?} is not set"))?;
            if text.len() + value.len() > MAX_EXPANDED {
                break;
            }
            text.replace_range(start..=end, &value);
        }
        Err(error!(
            InvalidArgument,
            "its variables refer to themselves, or pass the limit of {MAX_VARIABLES} variables or 64 KiB"
        ))
    }

    /// The options beside a factory's URL. Later ones win.
    fn options(&self, name: &str) -> Vec<(&str, &str)> {
        let properties = &self.properties;
        let login = [("user", "principal"), ("password", "credentials")];
        let login = login.into_iter().filter_map(|(name, key)| {
            Some((
                name,
                properties
                    .get(&format!("java.naming.security.{key}"))?
                    .as_str(),
            ))
        });
        let mut options: Vec<_> = login.collect();
        options.extend(under(&self.bare_options, ""));
        let prefixes = [
            "default.connectionfactory.".into(),
            "default.connectionFactory.".into(),
            format!("property.connectionfactory.{name}."),
            format!("property.connectionFactory.{name}."),
            format!("connection.{name}."),
        ];
        options.extend(prefixes.iter().flat_map(|prefix| under(properties, prefix)));
        options.retain(|(name, _)| *name != "brokerURL");
        options
    }
}

fn vendor_of(properties: &Properties) -> Result<Vendor> {
    let class = setting(properties, CLASS).unwrap_or_default();
    let class = unquoted(class).map_err(|cause| cause.context(CLASS))?;
    let vendors = [
        (QPID_CLASS, Vendor::Qpid),
        ("org.apache.activemq.artemis.", Vendor::Artemis),
        ("org.apache.activemq.", Vendor::ActiveMq),
        ("com.solacesystems.", Vendor::Solace),
    ];
    let is_neutral =
        class.is_empty() || class.starts_with("ferrymq.") || class.starts_with(FILE_SYSTEM_CLASS);
    match vendors.iter().find(|(prefix, _)| class.starts_with(prefix)) {
        Some((_, vendor)) => Ok(*vendor),
        None if !is_neutral => Err(error!(
            Unsupported,
            "{CLASS} is {class:?}; only the files of Qpid JMS, Artemis, ActiveMQ, Solace and the file-system context are understood"
        )),
        None if properties.contains_key(FACTORY_NAMES) => Ok(Vendor::ActiveMq),
        None => Ok(Vendor::Unknown),
    }
}

impl Format for Environment {
    fn names(&self) -> BTreeMap<String, BindingKind> {
        let entries = self.entries.iter();
        entries
            .map(|(name, (kind, _))| (name.clone(), *kind))
            .collect()
    }

    fn factory(&self, name: &str) -> Result<Factory> {
        let own_url = format!("connection.{name}.brokerURL");
        let keys = [&own_url, &self.entries[name].1, "brokerURL", PROVIDER_URL];
        let url = keys
            .into_iter()
            .find_map(|key| setting(&self.properties, key));
        let url = url.ok_or_else(|| {
            error!(
                InvalidArgument,
                "it has no URL, and {PROVIDER_URL} is not set"
            )
        })?;
        let mut factory = Factory::parse(&self.expand(unquoted(url)?)?, self.vendor)?;
        for (name, value) in self.options(name) {
            factory.set_theirs(name, &self.expand(value)?)?;
        }
        for (name, value) in under(&self.properties, "java.naming.security.") {
            match name {
                "principal" | "credentials" => {}
                "protocol" if value.trim() == "ssl" => factory.needs_tls = true,
                _ => factory.set_theirs(&format!("java.naming.security.{name}"), value)?,
            }
        }
        Ok(factory)
    }

    fn destination(&self, name: &str) -> Result<(String, Vec<String>)> {
        let physical = self.expand(unquoted(self.properties[&self.entries[name].1].trim())?)?;
        Ok(match self.vendor {
            Vendor::ActiveMq => without_options(&physical),
            _ => (physical, Vec::new()),
        })
    }

    fn is_direct(&self) -> bool {
        self.vendor == Vendor::Solace
    }
}
