//! Reporting what the queues and subscriptions hold.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::attach::at_limit;
use super::envelope::Arrival;
use super::queue::Queue;
use super::subscription::{Feed, Subscription};
use super::temporary::temporary_root;
use super::{Broker, PeerId};
use crate::amqp::{Condition, condition};
use crate::error::Result;
use crate::message::{Destination, DestinationKind, Message, Sections};
use crate::statistics::{BusStatistics, DestinationStatistics, Figures};

/// How many queues and subscriptions that have gone keep their totals.
const MAX_RETIRED: usize = 2048;
/// Each open report holds memory that no limit on sends covers.
const MAX_REPORTS_PER_CONNECTION: usize = 16;

/// What the figures of queues are gathered under.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Row {
    is_subscription: bool,
    address: String,
    kind: DestinationKind,
    /// A subscription's name and client id.
    name: Option<(String, Option<String>)>,
}

/// The totals of queues that went when they were left empty, and of unnamed subscriptions. Without
/// them, clients that come and go would seem to do nothing.
#[derive(Default)]
pub(super) struct Retired(IndexMap<Row, Figures>);

impl Row {
    fn of(queue: &Queue) -> Self {
        let subscription = queue.subscription.as_deref();
        let address = subscription.map_or(&*queue.shelf.name, |it| &it.address);
        let kind = match subscription.map(|it| &it.feed) {
            None if queue.temporary => DestinationKind::TemporaryQueue,
            None | Some(Feed::Queue(_)) => DestinationKind::Queue,
            _ if temporary_root(address).is_some() => DestinationKind::TemporaryTopic,
            _ => DestinationKind::Topic,
        };
        let name = subscription.and_then(|it| match (&it.name, &it.feed) {
            (Some(name), _) => Some((name.name.clone(), name.client_id.clone())),
            // Without a name it could not be told from the queue that it replays.
            (None, Feed::Queue(_)) => Some(("$replay".into(), None)),
            (None, Feed::Topics(_)) => None,
        });
        Self {
            is_subscription: subscription.is_some(),
            address: address.into(),
            kind,
            name,
        }
    }

    fn is_temporary(&self) -> bool {
        use DestinationKind::{TemporaryQueue, TemporaryTopic};
        matches!(self.kind, TemporaryQueue | TemporaryTopic)
    }

    fn blank(&self) -> Option<DestinationStatistics> {
        let (subscription, client_id) = self.name.clone().unzip();
        Some(DestinationStatistics {
            destination: Destination::new(self.kind, &self.address).ok()?,
            subscription,
            client_id: client_id.flatten(),
            selector: None,
            oldest_time: None,
            figures: Figures::default(),
        })
    }
}

impl Retired {
    /// Keeps the totals of a queue or subscription that is about to go.
    pub fn keep(&mut self, queue: &Queue) {
        let is_used = queue.totals != Figures::default();
        let row = (is_used && !queue.deleted).then(|| Row::of(queue));
        if let Some(row) = row.filter(|row| row.name.is_none() && !row.is_temporary()) {
            if self.0.len() >= MAX_RETIRED && !self.0.contains_key(&row) {
                self.0.drain(..MAX_RETIRED / 2);
            }
            *self.0.entry(row).or_default() += queue.totals;
        }
    }
}

impl Broker {
    /// What a connection may know, or with none, all.
    pub fn statistics(&self, peer: Option<PeerId>) -> BusStatistics {
        let may_see = |row: &Row| {
            peer.is_none_or(|peer| match row.is_temporary() {
                true => self.may_receive_all(peer),
                false => self.may_count(peer, row.kind.is_topic(), &row.address),
            })
        };
        let is_own = |queue: &Queue| {
            let mut links = queue.owner.iter().chain(&queue.consumers);
            links.any(|link| Some(self.links[*link].peer) == peer)
        };
        let mut rows = BTreeMap::new();
        let queues = self.queues.iter().map(|(_, queue)| queue);
        for queue in queues.filter(|queue| !queue.deleted && !queue.is_report) {
            let row = Row::of(queue);
            if (may_see(&row) || row.is_temporary() && is_own(queue))
                && let Some(sum) = rows.entry(row).or_insert_with_key(Row::blank)
            {
                self.add_figures(queue, sum);
            }
        }
        for (row, totals) in &self.retired.0 {
            if (rows.contains_key(row) || !row.is_subscription && may_see(row))
                && let Some(sum) = rows.entry(row.clone()).or_insert_with_key(Row::blank)
            {
                sum.figures += *totals;
            }
        }
        BusStatistics {
            time: self.now.cast_signed(),
            start_time: self.start_time.cast_signed(),
            destinations: rows.into_values().flatten().collect(),
        }
    }

    fn add_figures(&self, queue: &Queue, sum: &mut DestinationStatistics) {
        let figures = &mut sum.figures;
        *figures += queue.totals;
        self.backlog.count(&queue.shelf, figures);
        let consumers = queue.consumers.iter().filter_map(|it| self.consumer(*it));
        figures.consumers += consumers.filter(|it| !it.browses).count() as u64;
        figures.producers += queue.producers.len() as u64;
        figures.full |= u64::from(queue.room() == 0);
        if let Some(subscription) = &queue.subscription {
            figures.depth += subscription.direct.len() as u64;
            figures.ready += subscription.direct.len() as u64;
        }
        let named = queue.subscription.as_deref().filter(|it| it.name.is_some());
        sum.selector = named.and_then(Subscription::selector_text).map(Into::into);
        let oldest = self.backlog.oldest(&queue.shelf, self.start_time);
        let oldest = oldest.map(|time| time.min(self.now).cast_signed());
        sum.oldest_time = sum.oldest_time.into_iter().chain(oldest).min();
    }

    /// Makes a queue that holds a report, and lasts as long as the link that asked for it.
    pub(super) fn create_report(&mut self, peer: PeerId, owner: usize) -> Result<usize, Condition> {
        let consumers = (self.peers[peer].links.iter()).filter_map(|it| self.consumer(*it));
        let reports = consumers.filter(|it| self.queues[it.queue].is_report);
        if reports.count() >= MAX_REPORTS_PER_CONNECTION {
            let limit = MAX_REPORTS_PER_CONNECTION;
            return Err(at_limit("connection", limit, "links to statistics"));
        }
        let arrival = |body| {
            let mut message = Message::new();
            message.set_body(body)?;
            let encoded = message.encode()?;
            let sections = Sections::parse(encoded[..].into())?;
            Ok(Arrival::new(&sections, false, self.now))
        };
        let statistics = self.statistics(Some(peer));
        let parts = (statistics
            .to_parts()
            .map(arrival)
            .collect::<Result<Vec<_>>>())
        .map_err(|cause| Condition::new(condition::INTERNAL_ERROR, cause.message()))?;
        let key = self.create_temporary_queue(owner);
        self.queues[key].is_report = true;
        for part in parts {
            self.enqueue(key, part, false);
        }
        Ok(key)
    }
}
