//! The bus's limits, and its policies by queue and topic name, as read from a TOML file.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::Millis;
use crate::error::{Result, error};
use crate::topic::Pattern;

const LARGEST_MESSAGE_LIMIT: ByteSize = ByteSize::gib(1);
const DEAD_LETTER_QUEUE: &str = "DLQ";
const MAX_NAME_BYTES: usize = 1024;
/// What a queue, a subscription or a history holds, unless it is kept on disk or told otherwise.
const MAX_BYTES_IN_MEMORY: u64 = 1 << 30;

/// Settings for a whole bus.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_bytes: Option<ByteSize>,
    pub max_message_bytes: ByteSize,
    pub max_transaction_bytes: ByteSize,
    pub max_arriving_bytes: ByteSize,
    pub max_queues: usize,
    pub max_subscriptions: usize,
    pub cache_bytes: ByteSize,
    pub max_topic_cache_bytes: ByteSize,
    auto_create: bool,
    #[serde(rename = "queue")]
    rules: Vec<Rule>,
    #[serde(rename = "topic")]
    topic_rules: Vec<TopicRule>,
}

/// Settings for the queues whose names match a pattern.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
    auto_create: Option<bool>,
    max_bytes: Option<ByteSize>,
    max_deliveries: Option<NonZeroU32>,
    dead_letter_queue: Option<String>,
    exclusive: Option<bool>,
    mediated: Option<bool>,
    retain_bytes: Option<ByteSize>,
    #[serde(default, with = "humantime_serde")]
    retain_age: Option<Duration>,
}

/// Settings for the topics that match a pattern, and for the subscriptions to any of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TopicRule {
    #[serde(deserialize_with = "pattern")]
    name: Pattern,
    max_bytes: Option<ByteSize>,
    max_deliveries: Option<NonZeroU32>,
    dead_letter_queue: Option<String>,
    cache_messages: Option<u32>,
    retain_bytes: Option<ByteSize>,
    #[serde(default, with = "humantime_serde")]
    retain_age: Option<Duration>,
}

fn pattern<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Pattern, D::Error> {
    Pattern::parse(&String::deserialize(input)?).map_err(serde::de::Error::custom)
}

/// How much of a destination's past the bus keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keeping {
    pub cache_messages: u32,
    retain_bytes: Option<ByteSize>,
    retain_age: Option<Duration>,
}

impl Keeping {
    fn retaining(self, bytes: Option<ByteSize>, age: Option<Duration>) -> Self {
        Self {
            retain_bytes: bytes.or(self.retain_bytes),
            retain_age: age.or(self.retain_age),
            ..self
        }
    }

    fn under(mut self, rule: &TopicRule) -> Self {
        self.cache_messages = rule.cache_messages.unwrap_or(self.cache_messages);
        self.retaining(rule.retain_bytes, rule.retain_age)
    }

    /// The most bytes and the greatest age to retain, if any rule speaks of that.
    pub fn retention(&self, on_disk: bool) -> Option<(u64, Millis)> {
        let bytes = self.retain_bytes.map_or(default_bytes(on_disk), |it| it.0);
        let age = self.retain_age.map_or(u128::MAX, |age| age.as_millis());
        (self.retain_bytes.is_some() || self.retain_age.is_some())
            .then_some((bytes, age.try_into().unwrap_or(Millis::MAX)))
    }

    pub fn retains(&self) -> bool {
        self.retention(false)
            .is_some_and(|(bytes, age)| bytes > 0 && age > 0)
    }
}

fn default_bytes(on_disk: bool) -> u64 {
    if on_disk {
        u64::MAX
    } else {
        MAX_BYTES_IN_MEMORY
    }
}

/// What the rules come to for one queue or subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// Whether a client may use the name when no such queue exists yet.
    pub may_create: bool,
    pub max_bytes: u64,
    pub max_deliveries: u32,
    pub dead_letter_queue: String,
    pub exclusive: bool,
    /// Whether routing paths stop there, unless that is left to whether a mediation has come.
    pub mediated: Option<bool>,
    pub keeping: Keeping,
}

impl Policy {
    fn new(on_disk: bool) -> Self {
        Self {
            may_create: false,
            max_bytes: default_bytes(on_disk),
            max_deliveries: 10,
            dead_letter_queue: DEAD_LETTER_QUEUE.into(),
            exclusive: false,
            mediated: None,
            keeping: Keeping::default(),
        }
    }

    fn limit(&mut self, bytes: Option<ByteSize>, tries: Option<NonZeroU32>, to: Option<&str>) {
        self.max_bytes = bytes.map_or(self.max_bytes, |size| size.0);
        self.max_deliveries = tries.map_or(self.max_deliveries, u32::from);
        if let Some(queue) = to {
            queue.clone_into(&mut self.dead_letter_queue);
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_bytes: None,
            max_message_bytes: ByteSize::mib(256),
            max_transaction_bytes: ByteSize::mib(256),
            max_arriving_bytes: ByteSize::gib(1),
            max_queues: 1 << 20,
            max_subscriptions: 1 << 20,
            cache_bytes: ByteSize::mib(32),
            max_topic_cache_bytes: ByteSize::mib(256),
            auto_create: true,
            topic_rules: Vec::new(),
            rules: Vec::new(),
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        crate::config::read_text(path)
            .and_then(|text| Self::parse(&text))
            .map_err(|cause| cause.context(format_args!("bus configuration {}", path.display())))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let config: Self =
            toml::from_str(text).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        if !(ByteSize::b(1)..=LARGEST_MESSAGE_LIMIT).contains(&config.max_message_bytes) {
            return Err(error!(
                InvalidArgument,
                "max_message_bytes must be from 1 B to {LARGEST_MESSAGE_LIMIT}"
            ));
        }
        for rule in &config.rules {
            check_name(&rule.name)?;
            rule.dead_letter_queue
                .as_deref()
                .map_or(Ok(()), check_name)?;
        }
        for rule in &config.topic_rules {
            (rule.dead_letter_queue.as_deref()).map_or(Ok(()), check_name)?;
        }
        Ok(config)
    }

    /// The limit on all queues together.
    pub fn max_bytes(&self, on_disk: bool) -> u64 {
        let default = if on_disk { u64::MAX } else { 4 << 30 };
        self.max_bytes.map_or(default, |size| size.0)
    }

    /// How much may be loaded before it is needed, without pushing out what is.
    pub fn read_ahead(&self) -> u64 {
        self.cache_bytes.0 / 4
    }

    /// Every queue that dead letters may go to.
    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &str> + Clone {
        let of_queues = self.rules.iter().map(|it| &it.dead_letter_queue);
        let of_topics = self.topic_rules.iter().map(|it| &it.dead_letter_queue);
        let named = of_queues.chain(of_topics).flatten().map(String::as_str);
        named.chain([DEAD_LETTER_QUEUE])
    }

    /// Applies each matching rule in turn, so a later one overrides what an earlier one set.
    pub fn policy(&self, name: &str, on_disk: bool) -> Policy {
        let mut policy = Policy::new(on_disk);
        policy.may_create = self.auto_create;
        let mut declared = self.dead_letter_queues().any(|it| it == name);
        for rule in &self.rules {
            let dead_letter_queue = rule.dead_letter_queue.as_deref();
            declared |= rule.name == name;
            if !WildMatch::new(&rule.name).matches(name) {
                continue;
            }
            policy.may_create = rule.auto_create.unwrap_or(policy.may_create);
            policy.exclusive = rule.exclusive.unwrap_or(policy.exclusive);
            policy.mediated = rule.mediated.or(policy.mediated);
            policy.limit(rule.max_bytes, rule.max_deliveries, dead_letter_queue);
            policy.keeping = policy.keeping.retaining(rule.retain_bytes, rule.retain_age);
        }
        policy.may_create |= declared;
        policy
    }

    fn rules_for(&self, pattern: &Pattern) -> impl Iterator<Item = &TopicRule> {
        (self.topic_rules.iter()).filter(|rule| rule.name.overlaps(pattern))
    }

    /// The same for a subscription, by the rules for any topic that it can match.
    pub fn subscription_policy(&self, pattern: &Pattern, on_disk: bool) -> Policy {
        let mut policy = Policy::new(on_disk);
        for rule in self.rules_for(pattern) {
            let dead_letter_queue = rule.dead_letter_queue.as_deref();
            policy.limit(rule.max_bytes, rule.max_deliveries, dead_letter_queue);
        }
        policy
    }

    pub fn keeping_of_topic(&self, name: &str) -> Keeping {
        let rules = self.topic_rules.iter();
        (rules.filter(|rule| rule.name.matches(name))).fold(Keeping::default(), Keeping::under)
    }

    /// Whether a topic that matches a pattern may be kept in the way asked about.
    pub fn may_keep(&self, pattern: &Pattern, way: impl Fn(&Keeping) -> bool) -> bool {
        match pattern.only_topic() {
            Some(name) => way(&self.keeping_of_topic(&name)),
            None => (self.rules_for(pattern)).any(|rule| way(&Keeping::default().under(rule))),
        }
    }
}

/// Refuses what cannot be a queue's name.
pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(error!(
            InvalidArgument,
            "a queue name must have from 1 to {MAX_NAME_BYTES} bytes, not {}",
            name.len()
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "auto_create = false\n\n\
        [[queue]]\nname = \"orders.*\"\nmax_bytes = \"2 MiB\"\nmax_deliveries = 3\n\n\
        [[queue]]\nname = \"orders.eu\"\nmax_bytes = 500\ndead_letter_queue = \"failed\"\n";

    #[test]
    fn later_rules_override_only_what_they_set() {
        let config = Config::parse(RULES).unwrap();
        let (eu, us) = (
            config.policy("orders.eu", false),
            config.policy("orders.us", false),
        );
        assert_eq!((eu.max_bytes, eu.max_deliveries), (500, 3));
        assert_eq!((us.max_bytes, us.max_deliveries), (2 << 20, 3));
        assert_eq!(
            (&*eu.dead_letter_queue, &*us.dead_letter_queue),
            ("failed", "DLQ")
        );
    }

    #[test]
    fn names_written_in_full_exist_without_auto_create() {
        let config = Config::parse(RULES).unwrap();
        let exists = |name| config.policy(name, false).may_create;
        assert!(exists("orders.eu") && exists("failed") && exists("DLQ"));
        assert!(!exists("orders.us"));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let windows = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
        let policy = |text| Config::parse(text).unwrap().policy("orders.eu", true);
        assert_eq!(policy(&windows), policy(RULES));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("max_byte = 1", "unknown field `max_byte`"),
            ("\nmax_bytes = \"lots\"", "line 2"),
            ("max_message_bytes = \"2 GiB\"", "max_message_bytes"),
            ("[[queue]]\nname = \"a\"\nmax_deliveries = 0", "nonzero"),
            ("[[queue]]\nname = \"\"", "queue name"),
            ("[[topic]]\nname = \"a/>/b\"", "last level"),
            (
                "[[topic]]\nname = \"a\"\nretain_age = \"soon\"",
                "a duration",
            ),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
    }
}
