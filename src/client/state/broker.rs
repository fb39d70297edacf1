//! What differs from one broker to the next.

use crate::amqp::{Open, Symbols, Value};
use crate::config::Options;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind};
use crate::topic::{Level, Pattern, check_name};

pub const DELAYED_DELIVERY: &str = "DELAYED_DELIVERY";
pub const ANONYMOUS_RELAY: &str = "ANONYMOUS-RELAY";
pub const SHARED_SUBSCRIPTIONS: &str = "SHARED-SUBS";

/// What the broker said of itself, and what the options say of it.
#[derive(Default)]
pub struct Broker {
    pub product: String,
    pub capabilities: Symbols,
    pub is_bus: bool,
    /// It stores a resend once if the token is also a property of the message.
    pub wants_token_property: bool,
    /// What separates a topic's levels there, if that is not a slash.
    pub separator: Option<String>,
}

impl Broker {
    pub fn new(open: &Open, options: &Options) -> Self {
        let product = open.properties.get("product").and_then(Value::as_str);
        let product = product.unwrap_or_default();
        let is_bus = product == "ferrymq";
        Self {
            product: product.into(),
            capabilities: open.offered_capabilities.clone(),
            is_bus,
            wants_token_property: options.reconnect() && product.contains("artemis"),
            separator: options.topic_separator().filter(|_| !is_bus).cloned(),
        }
    }

    /// Fails unless the broker offered the capability that `feature` needs.
    pub fn require(&self, capability: &str, feature: &str) -> Result<()> {
        match self.capabilities.contains(capability) {
            true => Ok(()),
            false => Err(error!(Unsupported, "the broker does not offer {feature}")),
        }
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
        if destination.kind() != DestinationKind::Topic {
            return Ok(destination);
        }
        let name = destination.name();
        let pattern = Pattern::parse(name)?;
        let Some(separator) = &self.separator else {
            return match pattern.has_wildcards() && !self.is_bus {
                true => Err(error!(
                    Unsupported,
                    "{name:?} has a wildcard, which this broker would read otherwise; give the \
                     client the option topic_separator, such as topic_separator=."
                )),
                false => Ok(destination),
            };
        };
        let levels = pattern.levels().iter().map(|level| match level {
            Level::One => Ok("*"),
            Level::Many => Ok("#"),
            Level::Exact(level) if !level.contains(separator.as_str()) && !level.contains('#') => {
                Ok(&**level)
            }
            Level::Exact(level) => Err(format!(
                "the level {level:?} has {separator:?} or \"#\" in it"
            )),
            Level::Prefix(prefix) => Err(format!("it has no wildcard like {prefix}*")),
        });
        let levels: Vec<_> = levels.collect::<Result<_, _>>().map_err(|fault| {
            error!(
                Unsupported,
                "{name:?} cannot be expressed on this broker: {fault}"
            )
        })?;
        Destination::new(DestinationKind::Topic, levels.join(separator))
    }

    /// A destination that the broker named, as the application names it.
    pub fn for_application(&self, destination: Destination) -> Result<Destination> {
        match &self.separator {
            Some(separator) if destination.kind() == DestinationKind::Topic => Destination::new(
                DestinationKind::Topic,
                destination.name().replace(separator, "/"),
            ),
            _ => Ok(destination),
        }
    }
}
