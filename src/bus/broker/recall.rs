//! The past that a new subscription starts with: a topic's cache, or a replay.
//!
//! It is gathered in the same step that starts the subscription, so there is no gap between it
//! and the live messages, and no overlap.

use super::Broker;
use super::attach::invalid;
use super::envelope::{Arrival, rewritten, sections_of};
use super::logbook::Logbook;
use super::subscribe::whole;
use super::subscription::{Feed, Subscription};
use super::temporary::temporary_root;
use crate::amqp::{Condition, Fields, Value, condition};
use crate::bus::Millis;
use crate::bus::backlog::{Content, Entry};
use crate::bus::config::Keeping;
use crate::message::{Blanks, SystemId};
use crate::topic::Matcher;

#[derive(Clone, Copy)]
pub(super) enum Recall {
    Cache {
        last: usize,
        request_id: Option<i64>,
    },
    Replay(Start),
}

#[derive(Clone, Copy)]
pub(super) enum Start {
    Beginning,
    Time(Millis),
    After(SystemId),
}

fn cannot(cause: String) -> Condition {
    Condition::new(condition::PRECONDITION_FAILED, cause)
}

impl Recall {
    /// What a link's properties ask for.
    pub fn asked_for(properties: &Fields) -> Result<Option<Self>, Condition> {
        let start = match properties.get("ferrymq:replay") {
            None => None,
            Some(Value::Timestamp(time)) => Some(Start::Time((*time).max(0).cast_unsigned())),
            Some(value) => Some(match value.as_str().unwrap_or_default() {
                "beginning" => Start::Beginning,
                id => Start::After(id.parse().map_err(|_| {
                    invalid("ferrymq:replay must be \"beginning\", a timestamp or a system id")
                })?),
            }),
        };
        let request_id = whole(properties, "ferrymq:cache-request-id")?;
        match (whole(properties, "ferrymq:cache-last")?, start) {
            (None | Some(0), start) => Ok(start.map(Self::Replay)),
            (Some(last), None) => Ok(Some(Self::Cache { last, request_id })),
            _ => Err(invalid("a link cannot ask for both the cache and a replay")),
        }
    }
}

/// Puts an old message ahead of the live ones, whatever its priority.
fn ahead(entry: Entry, due: Millis) -> Arrival {
    Arrival {
        entry,
        priority: u8::MAX,
        due,
        blanks: Blanks::default(),
    }
}

impl Broker {
    pub(super) fn check_configured(
        &self,
        subscription: &Subscription,
        recall: &Recall,
    ) -> Result<(), Condition> {
        let address = &subscription.address;
        let way = |keeping: &Keeping| match recall {
            Recall::Cache { .. } => keeping.cache_messages > 0,
            Recall::Replay(_) => keeping.retains(),
        };
        let (kind, configured) = match &subscription.feed {
            Feed::Topics(pattern) => (
                "topic",
                temporary_root(address).is_none() && self.config.may_keep(pattern, way),
            ),
            Feed::Queue(queue) => ("queue", way(&self.queues[*queue].policy.keeping)),
        };
        let lack = match recall {
            _ if configured => return Ok(()),
            Recall::Cache { .. } => "has no cache; cache_messages gives a topic one",
            Recall::Replay(_) => "cannot be replayed; it needs retain_bytes or retain_age",
        };
        let cause = format!("the {kind} {address:?} {lack} in the bus's configuration");
        Err(cannot(cause))
    }

    fn logbooks_of(&self, subscription: &Subscription) -> Vec<usize> {
        let Feed::Topics(pattern) = &subscription.feed else {
            return Vec::from_iter(self.logbooks.find(&subscription.address, false));
        };
        if let Some(name) = pattern.only_topic() {
            return Vec::from_iter(self.logbooks.find(&name, true));
        }
        let (mut matcher, mut found) = (Matcher::default(), Vec::new());
        matcher.insert(pattern, 0);
        let matching = self.logbooks.all.iter().filter(|(_, book)| {
            found.clear();
            if book.is_topic && book.keeping != Keeping::default() {
                matcher.find(&book.name, &mut found);
            }
            !found.is_empty()
        });
        matching.map(|(key, _)| key).collect()
    }

    /// The messages that were asked for, in the order that the bus took them.
    pub(super) fn recall(
        &mut self,
        subscription: &Subscription,
        recall: Recall,
    ) -> Result<Vec<Arrival>, Condition> {
        if let Recall::Replay(Start::After(id)) = recall
            && id
                .partial_cmp(&self.identity.last)
                .is_none_or(|it| it.is_gt())
        {
            return Err(cannot(format!("the id {id} was not given by this bus")));
        }
        let mut past = Vec::new();
        for key in self.logbooks_of(subscription) {
            self.trim_history(key);
            let book = &self.logbooks[key];
            match recall {
                Recall::Cache { last, request_id } => past.extend(cached(book, last, request_id)),
                Recall::Replay(start) => past.extend(replayed(book, start)?),
            }
        }
        past.retain(|(_, arrival)| arrival.entry.expires > self.now);
        past.sort_by_key(|(number, _)| *number);
        let mark = |(_, mut arrival): (u64, Arrival)| {
            arrival.entry.unsifted = subscription.selector.is_some();
            arrival
        };
        Ok(past.into_iter().map(mark).collect())
    }
}

fn cached(
    book: &Logbook,
    last: usize,
    request_id: Option<i64>,
) -> impl Iterator<Item = (u64, Arrival)> {
    let due = last.min(book.keeping.cache_messages as usize);
    let suspect = book.cache_lost && book.cache.len() < due;
    let first = book.cache.len().saturating_sub(last);
    book.cache.range(first..).filter_map(move |cached| {
        let marked = rewritten(&sections_of(&cached.entry)?, 0, |given| {
            (given.is_cached, given.is_suspect) = (true, suspect);
            given.cache_request_id = request_id;
        });
        let entry = cached.entry.with(marked.into());
        Some((cached.number, ahead(entry, cached.due)))
    })
}

fn replayed(
    book: &Logbook,
    start: Start,
) -> Result<impl Iterator<Item = (u64, Arrival)>, Condition> {
    let (history, (lost_number, lost_time)) = (&book.history, book.horizon);
    let (first, too_early) = match start {
        Start::Beginning => (0, false),
        // The clock may have been set back, so times need not be in order.
        Start::Time(time) => (
            history.iter().take_while(|it| it.time < time).count(),
            lost_number > 0 && time <= lost_time,
        ),
        Start::After(id) => (
            history.partition_point(|it| it.number <= id.number),
            id.number < lost_number,
        ),
    };
    if too_early {
        let name = &book.name;
        return Err(cannot(format!(
            "the replay starts before what is retained of {name:?}; \
             \"beginning\" gives all that is left"
        )));
    }
    Ok(history.range(first..).map(|retained| {
        let entry = Entry {
            content: Content::Shared(retained.share),
            label: None,
            expires: retained.expires,
            persistent: true,
            grouped: retained.grouped,
            direct: false,
            unsifted: false,
        };
        (retained.number, ahead(entry, retained.due))
    }))
}
