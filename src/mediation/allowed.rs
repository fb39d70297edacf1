//! The destinations that a message may name, as the option `allow` lists them.

use wildmatch::WildMatch;

use crate::client::BrokerTraits;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind};
use crate::topic::{Pattern, REPLY_TOPICS};

enum Rule {
    Topics(Pattern),
    Names(DestinationKind, WildMatch),
}

pub(super) struct Allowed {
    rules: Vec<Rule>,
    broker: BrokerTraits,
}

impl Allowed {
    pub fn parse(option: Option<&str>, broker: BrokerTraits) -> Result<Self> {
        let rule = |text: &str| -> Result<Rule> {
            let pattern: Destination = text.parse()?;
            Ok(match pattern.kind() {
                DestinationKind::Topic => Rule::Topics(Pattern::parse(pattern.name())?),
                kind => Rule::Names(kind, WildMatch::new(pattern.name())),
            })
        };
        let rules = option.unwrap_or_default().split_whitespace().map(rule);
        let rules = rules.collect::<Result<_>>();
        let rules = rules.map_err(|cause| cause.context("the option allow"))?;
        Ok(Self { rules, broker })
    }

    /// Fails unless every stop is allowed. On a topic, a message is published `below` it.
    pub fn check_path(&self, path: &[Destination], below: Option<&str>) -> Result<()> {
        refuse_first(path, "forward_path", |stop| self.admits(stop, below))
    }

    /// The same for the way of a reply, which may also end in its requester's inbox.
    pub fn check_reply_path(&self, path: &[Destination], below: Option<&str>) -> Result<()> {
        refuse_first(path, "reply address", |stop| {
            let is_topic = stop.kind() == DestinationKind::Topic;
            is_topic && stop.name().starts_with(REPLY_TOPICS)
                || self.broker.is_temporary(stop)
                || self.admits(stop, below)
        })
    }

    fn admits(&self, stop: &Destination, below: Option<&str>) -> bool {
        use DestinationKind::{TemporaryQueue, TemporaryTopic, Topic};
        self.rules.iter().any(|rule| match (rule, below) {
            (Rule::Topics(_), _) if stop.kind() != Topic => false,
            (Rule::Topics(topics), None) => topics.matches(stop.name()),
            (Rule::Topics(topics), Some(below)) => {
                topics.matches(&format!("{}/{below}", stop.name()))
            }
            (Rule::Names(kind @ (TemporaryQueue | TemporaryTopic), names), _) => {
                kind.is_topic() == stop.kind().is_topic()
                    && self.broker.is_temporary(stop)
                    && names.matches(stop.name())
            }
            (Rule::Names(kind, names), _) => *kind == stop.kind() && names.matches(stop.name()),
        })
    }
}

fn refuse_first(
    path: &[Destination],
    what: &str,
    admits: impl Fn(&Destination) -> bool,
) -> Result<()> {
    match path.iter().find(|stop| !admits(stop)) {
        None => Ok(()),
        Some(stop) => Err(error!(
            Unauthorized,
            "its {what} names {stop}, which the option allow does not"
        )),
    }
}
