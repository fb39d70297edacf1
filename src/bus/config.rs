//! The bus's limits, and its policies by queue name, as read from a TOML file.

use std::fs::File;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;

use bytesize::ByteSize;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::error::{Result, error};

const MAX_FILE_BYTES: u64 = 16 << 20;
const LARGEST_MESSAGE_LIMIT: ByteSize = ByteSize::gib(1);
const MAX_NAME_BYTES: usize = 1024;

/// Settings for a whole bus.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_bytes: Option<ByteSize>,
    pub max_message_bytes: ByteSize,
    pub max_transaction_bytes: ByteSize,
    pub cache_bytes: ByteSize,
    auto_create: bool,
    #[serde(rename = "queue")]
    rules: Vec<Rule>,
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
}

/// What the rules come to for one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// Whether a client may use the name when no such queue exists yet.
    pub may_create: bool,
    pub max_bytes: u64,
    pub max_deliveries: u32,
    pub dead_letter_queue: String,
    pub exclusive: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_bytes: None,
            max_message_bytes: ByteSize::mib(256),
            max_transaction_bytes: ByteSize::mib(256),
            cache_bytes: ByteSize::mib(32),
            auto_create: true,
            rules: Vec::new(),
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let mut text = String::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|cause| error!(InvalidArgument, "{cause}"))
            .and_then(|_| Self::parse(&text))
            .map_err(|cause| cause.context(format_args!("bus configuration {}", path.display())))
    }

    pub fn parse(text: &str) -> Result<Self> {
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(error!(InvalidArgument, "larger than the limit of 16 MiB"));
        }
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

    /// Applies each matching rule in turn, so a later one overrides what an earlier one set.
    pub fn policy(&self, name: &str, on_disk: bool) -> Policy {
        let mut policy = Policy {
            may_create: self.auto_create,
            max_bytes: if on_disk { u64::MAX } else { 1 << 30 },
            max_deliveries: 10,
            dead_letter_queue: "DLQ".into(),
            exclusive: false,
        };
        let mut declared = name == policy.dead_letter_queue;
        for rule in &self.rules {
            declared |= rule.name == name || rule.dead_letter_queue.as_deref() == Some(name);
            if !WildMatch::new(&rule.name).matches(name) {
                continue;
            }
            policy.may_create = rule.auto_create.unwrap_or(policy.may_create);
            policy.max_bytes = rule.max_bytes.map_or(policy.max_bytes, |size| size.0);
            policy.max_deliveries = rule.max_deliveries.map_or(policy.max_deliveries, u32::from);
            policy.exclusive = rule.exclusive.unwrap_or(policy.exclusive);
            if let Some(queue) = &rule.dead_letter_queue {
                policy.dead_letter_queue.clone_from(queue);
            }
        }
        policy.may_create |= declared;
        policy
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
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
    }
}
