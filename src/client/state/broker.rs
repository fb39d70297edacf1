//! The broker at hand: what it can do, and what it calls destinations.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::profile::{Feature, Many, Profile, Subscribing};
use crate::amqp::{Open, Symbols, Value};
use crate::config::{BrokerProfile, Options};
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind};
use crate::topic::{Level, Pattern, check_name};

pub const DELAYED_DELIVERY: &str = "DELAYED_DELIVERY";
pub const ANONYMOUS_RELAY: &str = "ANONYMOUS-RELAY";
pub const SHARED_SUBSCRIPTIONS: &str = "SHARED-SUBS";

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn percent_encoded(name: &str) -> String {
    utf8_percent_encode(name, ENCODED).to_string()
}

/// What the broker said of itself, and what the options say of it.
pub struct Broker {
    pub profile: &'static Profile,
    capabilities: Symbols,
    has_scheduler: bool,
    pub is_bus: bool,
    pub wants_token_property: bool,
    /// Whether its names for destinations are not the application's.
    pub renames: bool,
    queue_prefix: String,
    topic_prefix: String,
    /// What separates a topic's levels there.
    separator: Option<String>,
}

impl Default for Broker {
    fn default() -> Self {
        Self::new(&Open::default(), "", &Options::new())
    }
}

impl Broker {
    pub fn new(open: &Open, host: &str, options: &Options) -> Self {
        let property = |name| open.properties.get(name).and_then(Value::as_str);
        let profile = match options.profile() {
            Some(id) => Profile::named(*id),
            None => Profile::detect(property("product").unwrap_or_default(), host),
        };
        let is_bus = profile.id == BrokerProfile::Ferrymq;
        let queue_prefix = property("queue-prefix").unwrap_or(profile.queue_prefix);
        let topic_prefix = property("topic-prefix").unwrap_or(profile.topic_prefix);
        let separator = options.topic_separator().filter(|_| !is_bus).cloned();
        Self {
            profile,
            capabilities: open.offered_capabilities.clone(),
            has_scheduler: options.activemq_scheduler() && profile.id == BrokerProfile::Activemq,
            is_bus,
            wants_token_property: options.reconnect() && profile.detects_duplicates,
            renames: separator.is_some() || !queue_prefix.is_empty() || !topic_prefix.is_empty(),
            queue_prefix: queue_prefix.into(),
            topic_prefix: topic_prefix.into(),
            separator,
        }
    }

    /// Fails if the broker has put the client in its default virtual host, and not the one named.
    pub fn check_virtual_host(&self, options: &Options) -> Result<()> {
        let (broker, prefix) = (self.profile.name, self.profile.virtual_host_prefix);
        match options.virtual_host() {
            Some(host) if !host.starts_with(prefix) => Err(error!(
                InvalidArgument,
                "{broker} would ignore the option virtual_host; write it as \"{prefix}{host}\""
            )),
            _ => Ok(()),
        }
    }

    pub fn declares_queues(&self) -> bool {
        self.profile.subscribing == Subscribing::FromDeclaredQueue
    }

    pub fn require(&self, feature: Feature) -> Result<()> {
        let is_delay = feature == Feature::DelayedDelivery;
        let is_offered = match feature {
            Feature::DelayedDelivery => self.capabilities.contains(DELAYED_DELIVERY),
            Feature::AnonymousProducers => self.capabilities.contains(ANONYMOUS_RELAY),
            Feature::SharedSubscriptions => self.capabilities.contains(SHARED_SUBSCRIPTIONS),
            _ => true,
        };
        if is_offered && (!self.profile.lacks.contains(&feature) || is_delay && self.has_scheduler)
        {
            return Ok(());
        }
        let (broker, (feature, mut advice)) = (self.profile.name, feature.words());
        if is_delay && self.profile.id == BrokerProfile::Activemq {
            advice = " unless its scheduler is on; if it is, set the option activemq_scheduler";
        }
        Err(error!(
            Unsupported,
            "{broker} does not support {feature}{advice}"
        ))
    }

    /// Fails unless the broker is our own bus, which `feature` needs.
    pub fn require_bus(&self, feature: &str) -> Result<()> {
        match self.is_bus {
            true => Ok(()),
            false => Err(error!(
                Unsupported,
                "{feature} needs the ferrymq bus, and this broker lacks it"
            )),
        }
    }

    /// A destination to send to, as the broker names it.
    pub fn for_sending(&self, destination: Destination) -> Result<Destination> {
        if destination.kind() == DestinationKind::Topic {
            check_name(destination.name())?;
        }
        self.for_receiving(destination)
    }

    /// A destination to receive from, which may be a pattern, as the broker names it.
    pub fn for_receiving(&self, destination: Destination) -> Result<Destination> {
        let (kind, name) = (destination.kind(), self.plain_name(&destination)?);
        Destination::new(kind, self.address(kind, &name))
    }

    /// The address for a [`Self::plain_name`].
    pub fn address(&self, kind: DestinationKind, name: &str) -> String {
        match self.prefix(kind) {
            "" => name.into(),
            prefix if self.profile.encodes_names => prefix.to_owned() + &percent_encoded(name),
            prefix => prefix.to_owned() + name,
        }
    }

    fn prefix(&self, kind: DestinationKind) -> &str {
        match kind {
            DestinationKind::Queue => &self.queue_prefix,
            DestinationKind::Topic => &self.topic_prefix,
            DestinationKind::TemporaryQueue => self.profile.temporary_prefixes[0],
            DestinationKind::TemporaryTopic => self.profile.temporary_prefixes[1],
            DestinationKind::Address => "",
        }
    }

    /// The broker's name for a destination, with no prefix or encoding.
    pub fn plain_name(&self, destination: &Destination) -> Result<String> {
        let (kind, name) = (destination.kind(), destination.name());
        let reserved = name.chars().find(|c| self.profile.reserved.contains(c));
        let translated = match (kind, reserved) {
            (DestinationKind::Address, _) => Ok(name.into()),
            (_, Some(reserved)) => Err(format!("{reserved:?} has a meaning there")),
            (DestinationKind::Topic, _) => self.topic(name, &Pattern::parse(name)?),
            _ => Ok(name.into()),
        };
        let broker = self.profile.name;
        translated.map_err(|fault| {
            error!(
                Unsupported,
                "{name:?} cannot be expressed on {broker}: {fault}"
            )
        })
    }

    fn topic(&self, name: &str, pattern: &Pattern) -> Result<String, String> {
        if self.is_bus {
            return Ok(name.into());
        }
        let Some((one, many)) = self.profile.wildcards else {
            let fault = || "it has no wildcards".into();
            return (!pattern.has_wildcards())
                .then(|| name.into())
                .ok_or_else(fault);
        };
        let (Many::Anywhere(several) | Many::Last(several) | Many::LastAndNotEmpty(several)) = many;
        let Some(separator) = self.separator.as_deref() else {
            let looks_wild = name
                .split(['.', '/'])
                .any(|word| word == one || word == several);
            return match pattern.has_wildcards() || looks_wild {
                true => Err(
                    "it has a wildcard, which this broker would read otherwise; give the \
                             client the option topic_separator, such as topic_separator=."
                        .into(),
                ),
                false => Ok(name.into()),
            };
        };
        let mut words = Vec::new();
        for (position, level) in pattern.levels().iter().enumerate() {
            let is_last = position + 1 == pattern.levels().len();
            let word = match (level, many) {
                (Level::One, _) => one,
                (Level::Many, Many::Anywhere(_)) => several,
                (Level::Many, Many::Last(_)) if is_last => several,
                (Level::Many, Many::LastAndNotEmpty(_)) if is_last && words.pop() == Some(one) => {
                    several
                }
                (Level::Many, _) => return Err("it has no wildcard like //".into()),
                (Level::Prefix(start), _) => {
                    return Err(format!("it has no wildcard like {start}*"));
                }
                (Level::Exact(level), _) => {
                    let mut marks = [separator, one, several].into_iter();
                    if let Some(mark) = marks.find(|mark| level.contains(mark)) {
                        return Err(format!("the level {level:?} has {mark:?} in it"));
                    }
                    level
                }
            };
            words.push(word);
        }
        Ok(words.join(separator))
    }

    /// A destination that the broker named, as the application names it.
    pub fn for_application(&self, destination: Destination) -> Result<Destination> {
        let (kind, address) = (destination.kind(), destination.name());
        let prefix = self.prefix(kind);
        let name = match address.strip_prefix(prefix) {
            Some(name) if self.profile.encodes_names && !prefix.is_empty() => {
                percent_decode_str(name).decode_utf8_lossy()
            }
            name => name.unwrap_or(address).into(),
        };
        match &self.separator {
            Some(separator) if kind == DestinationKind::Topic => {
                Destination::new(kind, name.replace(separator, "/"))
            }
            _ => Destination::new(kind, name),
        }
    }
}

#[cfg(test)]
mod tests;
