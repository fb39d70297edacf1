//! What one user may send to and receive from.

use wildmatch::WildMatch;

use crate::error::{Result, error};
use crate::topic::{Level, Pattern};

/// What a user does with a destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Send,
    Receive,
}

#[derive(Default)]
struct Destinations {
    queues: Vec<WildMatch>,
    topics: Vec<Pattern>,
}

pub struct Rights {
    pub user: String,
    send: Destinations,
    receive: Destinations,
    /// Whether the user may send to temporary queues and topics.
    pub may_reply: bool,
}

impl Destinations {
    fn parse(patterns: &[String]) -> Result<Self> {
        let mut all = Self::default();
        for pattern in patterns {
            match pattern.split_once("://").unwrap_or(("queue", pattern)) {
                ("queue", name) => all.queues.push(WildMatch::new(name)),
                ("topic", name) => all.topics.push(Pattern::parse(name)?),
                _ => {
                    return Err(error!(
                        InvalidArgument,
                        "{pattern:?} must start with queue:// or topic://"
                    ));
                }
            }
        }
        Ok(all)
    }
}

impl Rights {
    pub fn new(user: &str, send: &[String], receive: &[String], may_reply: bool) -> Result<Self> {
        Ok(Self {
            user: user.into(),
            send: Destinations::parse(send)?,
            receive: Destinations::parse(receive)?,
            may_reply,
        })
    }

    fn destinations(&self, action: Action) -> &Destinations {
        match action {
            Action::Send => &self.send,
            Action::Receive => &self.receive,
        }
    }

    pub fn allow_queue(&self, action: Action, name: &str) -> bool {
        (self.destinations(action).queues.iter()).any(|granted| granted.matches(name))
    }

    /// Whether some topic at or below this one may be published on.
    pub fn allow_sending_below(&self, topic: &str) -> bool {
        let below = Pattern::parse(&format!("{topic}//."));
        below.is_ok_and(|below| self.send.topics.iter().any(|it| it.overlaps(&below)))
    }

    pub fn allow_receiving_all(&self) -> bool {
        let all = Pattern::parse(">");
        self.receive.queues.contains(&WildMatch::new("*"))
            && all.is_ok_and(|all| self.allow_topics(Action::Receive, &all))
    }

    /// Whether one right takes in every topic that `wanted` can match.
    pub fn allow_topics(&self, action: Action, wanted: &Pattern) -> bool {
        (self.destinations(action).topics.iter()).any(|granted| covers(granted, wanted))
    }
}

fn covers(granted: &Pattern, wanted: &Pattern) -> bool {
    let (granted, wanted) = (granted.levels(), wanted.levels());
    // Every topic has at least one level.
    if granted == [Level::One, Level::Many] {
        return true;
    }
    // `reached[j]`: the steps of `granted` so far take in the first j steps of `wanted`.
    let mut reached = vec![false; wanted.len() + 1];
    reached[0] = true;
    for (i, step) in granted.iter().enumerate() {
        let is_open_ended = *step == Level::One && granted.get(i + 1) == Some(&Level::Many);
        let mut next = vec![false; reached.len()];
        for j in 0..reached.len() {
            match (step, wanted.get(j)) {
                _ if !reached[j] => {}
                (Level::Many, _) => next[j..].fill(true),
                (_, Some(Level::Many)) => reached[j + 1] |= is_open_ended,
                (_, Some(level)) => next[j + 1] |= takes_in(step, level),
                (_, None) => {}
            }
        }
        reached = next;
    }
    reached[wanted.len()]
}

fn takes_in(granted: &Level, wanted: &Level) -> bool {
    match (granted, wanted) {
        (Level::Prefix(prefix), Level::Exact(start) | Level::Prefix(start)) => {
            start.starts_with(&**prefix)
        }
        _ => *granted == Level::One || granted == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every path of up to `depth` of these levels.
    fn paths(levels: &[&str], depth: usize) -> Vec<String> {
        let mut all: Vec<String> = levels.iter().map(|level| level.to_string()).collect();
        if depth > 1 {
            for rest in paths(levels, depth - 1) {
                all.extend(levels.iter().map(|level| format!("{level}/{rest}")));
            }
        }
        all
    }

    #[test]
    fn a_covered_subscription_matches_no_topic_outside_the_right() {
        let topics = paths(&["a", "ab", "b"], 4);
        let patterns: Vec<_> = (paths(&["a", "ab", "a*", "*", ">", "", "."], 3).iter())
            .filter_map(|text| Pattern::parse(text).ok())
            .map(|pattern| {
                let matched: Vec<_> = topics.iter().map(|name| pattern.matches(name)).collect();
                (pattern, matched)
            })
            .collect();
        for (granted, allowed) in &patterns {
            assert!(covers(granted, granted), "{granted:?}");
            for (wanted, seen) in patterns.iter().filter(|(it, _)| covers(granted, it)) {
                let leaks = seen
                    .iter()
                    .zip(allowed)
                    .any(|(seen, allowed)| seen > allowed);
                assert!(!leaks, "{granted:?} does not cover {wanted:?}");
            }
        }
    }

    #[test]
    fn a_narrower_subscription_is_covered_in_either_style() {
        for (granted, wanted) in [
            (">", "//."),
            ("a/>", "a//b"),
            ("a//.", "a/>"),
            ("a/*/c", "a/b*/c"),
            ("a*/>", "ab/*/>"),
        ] {
            let [granted, wanted] = [granted, wanted].map(|text| Pattern::parse(text).unwrap());
            assert!(covers(&granted, &wanted), "{granted:?} {wanted:?}");
        }
    }
}
