//! Topic names, the patterns that subscribe to them, and the matcher.

mod matcher;
#[cfg(test)]
mod tests;

use crate::error::{Error, Result, error};
pub use matcher::Matcher;

/// What the names of all clients' reply topics start with.
pub const REPLY_TOPICS: &str = "ferrymq/replies/";

const MAX_BYTES: usize = 1024;
const MAX_LEVELS: usize = 128;

/// One step of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Level {
    /// This level.
    Exact(Box<str>),
    /// `prefix*`: one level that starts with this, which is not empty.
    Prefix(Box<str>),
    /// `*`: any one level.
    One,
    /// `//`: zero or more levels. A final `>` is `One` and then this.
    Many,
}

/// A topic's name, or a set of topics written with wildcards of either style.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    levels: Box<[Level]>,
}

#[cold]
fn invalid(text: &str, what: &str, cause: &str) -> Error {
    error!(InvalidArgument, "{text:?} is not a valid {what}: {cause}")
}

fn check_size(text: &str) -> Result<()> {
    if text.is_empty() || text.len() > MAX_BYTES {
        return Err(error!(
            InvalidArgument,
            "a topic must have from 1 to {MAX_BYTES} bytes, not {}",
            text.len()
        ));
    }
    if text.contains(char::is_control) {
        return Err(invalid(text, "topic", "it has a control character"));
    }
    if text.split('/').count() > MAX_LEVELS {
        let cause = format!("it has more than {MAX_LEVELS} levels");
        return Err(invalid(text, "topic", &cause));
    }
    Ok(())
}

/// Refuses what cannot be published on.
pub fn check_name(name: &str) -> Result<()> {
    check_size(name)?;
    let cause = if name.contains('*') || name.split('/').any(|level| level == ">") {
        "it has a wildcard, which only a subscriber may use"
    } else if name.contains("//") {
        "it has an empty level, or the wildcard //, which only a subscriber may use"
    } else if name.split('/').any(|level| matches!(level, "" | ".")) {
        "it has a level that is empty or only a dot"
    } else {
        return Ok(());
    };
    Err(invalid(name, "topic to publish on", cause))
}

impl Pattern {
    /// Reads `*`, `prefix*` and a final `>`, and also `//` and a final `//.`.
    pub fn parse(text: &str) -> Result<Self> {
        check_size(text)?;
        let refuse = |cause| Err(invalid(text, "topic pattern", cause));
        if text.contains("///") {
            return refuse("it has three slashes in a row");
        }
        if text.ends_with('/') {
            return refuse("it ends with a slash; use /> or //. for all that is below a level");
        }
        if text.starts_with('/') && !text.starts_with("//") {
            return refuse("it starts with an empty level");
        }
        let mut levels = Vec::new();
        let mut parts = text.split('/').peekable();
        while let Some(part) = parts.next() {
            let stem = part.strip_suffix('*').unwrap_or(part);
            match part {
                "." => {}
                "" => levels.push(Level::Many),
                "*" => levels.push(Level::One),
                ">" if parts.peek().is_none() => levels.extend([Level::One, Level::Many]),
                ">" => return refuse("> can only be the last level"),
                _ if stem.contains('*') => return refuse("* can only end a level"),
                _ if stem != part => levels.push(Level::Prefix(stem.into())),
                _ => levels.push(Level::Exact(part.into())),
            }
        }
        levels.dedup_by(|a, b| *a == Level::Many && *b == Level::Many);
        if levels.is_empty() {
            return refuse("it has no level");
        }
        Ok(Self {
            levels: levels.into(),
        })
    }

    /// Its steps, of which there is at least one.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// Whether it can match more than one topic.
    pub fn has_wildcards(&self) -> bool {
        !(self.levels.iter()).all(|level| matches!(level, Level::Exact(_)))
    }

    /// The one topic that it matches, if it has no wildcards.
    pub fn only_topic(&self) -> Option<String> {
        let levels = self.levels.iter().map(|level| match level {
            Level::Exact(level) => Some(&**level),
            _ => None,
        });
        Some(levels.collect::<Option<Vec<_>>>()?.join("/"))
    }

    /// Whether it matches a valid name. A [`Matcher`] does this for many patterns at once.
    pub fn matches(&self, name: &str) -> bool {
        let levels = name.split('/').map(|level| Level::Exact(level.into()));
        self.overlaps(&Self {
            levels: levels.collect(),
        })
    }

    /// Whether there is a topic that both match.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.levels, &other.levels);
        // `reached[j]`: some topic takes this pattern to the present step and the other to step j.
        let mut reached = vec![false; theirs.len() + 1];
        reached[0] = true;
        for i in 0..=ours.len() {
            let mut next = vec![false; reached.len()];
            for j in 0..reached.len() {
                match (ours.get(i), theirs.get(j)) {
                    _ if !reached[j] => {}
                    (None, None) => return true,
                    (a, b) if a == Some(&Level::Many) || b == Some(&Level::Many) => {
                        next[j] = true;
                        if b.is_some() {
                            reached[j + 1] = true;
                        }
                    }
                    (Some(a), Some(b)) => next[j + 1] |= a.meets(b),
                    _ => {}
                }
            }
            reached = next;
        }
        false
    }
}

impl Level {
    fn meets(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a == b,
            (Self::Exact(level), Self::Prefix(prefix))
            | (Self::Prefix(prefix), Self::Exact(level)) => level.starts_with(&**prefix),
            (Self::Prefix(a), Self::Prefix(b)) => a.starts_with(&**b) || b.starts_with(&**a),
            _ => true,
        }
    }
}
