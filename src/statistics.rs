//! What a bus reports of its queues and subscriptions, and how that travels.

use crate::amqp::Value;
use crate::error::{Error, Result, error};
use crate::message::Destination;

/// A consumer of this address gets one report, as one or more map messages.
pub(crate) const ADDRESS: &str = "$statistics";
const ROWS_PER_MESSAGE: usize = 1000;

/// A bus at one moment. Times are milliseconds since 1970, by the bus's clock.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BusStatistics {
    /// When the figures were taken.
    pub time: i64,
    /// When the bus started, which is when its totals were zero.
    pub start_time: i64,
    /// In order of name, queues first.
    pub destinations: Vec<DestinationStatistics>,
}

/// A queue, a named subscription, or all the unnamed subscriptions to one pattern.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DestinationStatistics {
    /// The queue, or what the subscription is to.
    pub destination: Destination,
    /// The subscription's name.
    pub subscription: Option<String>,
    /// The client that a named subscription belongs to, unless it is global.
    pub client_id: Option<String>,
    /// A named subscription's selector.
    pub selector: Option<String>,
    /// When its oldest message that is not delayed arrived, to within a second.
    pub oldest_time: Option<i64>,
    /// What it holds, and what has passed through it.
    pub figures: Figures,
}

/// Describes one of [`Figures`].
pub struct Figure {
    /// Its name, everywhere.
    pub name: &'static str,
    /// What it counts.
    pub doc: &'static str,
    /// Whether it only rises, so that its differences are rates.
    pub is_total: bool,
}

macro_rules! figures {
    ($($(#[doc = $doc:literal])+ $name:ident: $is_total:expr,)+) => {
        /// The counts of one destination.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Figures {
            $($(#[doc = $doc])+ pub $name: u64,)+
        }

        impl Figures {
            /// In the order of [`Self::values`].
            pub const ALL: &[Figure] = &[$(Figure {
                name: stringify!($name),
                doc: concat!($($doc),+).trim_ascii(),
                is_total: $is_total,
            }),+];

            /// Every count.
            pub fn values(&self) -> [u64; Self::ALL.len()] {
                [$(self.$name),+]
            }

            fn by_name(value: impl Fn(&str) -> u64) -> Self {
                Self { $($name: value(stringify!($name))),+ }
            }
        }

        impl std::ops::AddAssign for Figures {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)+
            }
        }
    };
}

const LEVEL: bool = false;
const TOTAL: bool = true;

figures! {
    /// Messages held: ready, delayed and unacknowledged.
    depth: LEVEL,
    /// Messages that wait for a consumer.
    ready: LEVEL,
    /// Messages that wait for their delivery time.
    delayed: LEVEL,
    /// Messages that consumers have and have not acknowledged, prefetched ones included.
    unacknowledged: LEVEL,
    /// What the messages count for against the limit in bytes.
    bytes: LEVEL,
    /// Consumers attached, not counting browsers.
    consumers: LEVEL,
    /// Producers attached to the queue.
    producers: LEVEL,
    /// 1 if it is at its limit in bytes, so that producers wait.
    full: LEVEL,
    /// Messages that have arrived.
    enqueued: TOTAL,
    /// Messages that consumers have acknowledged.
    acknowledged: TOTAL,
    /// Messages that have expired.
    expired: TOTAL,
    /// Messages that were rejected, or failed too many deliveries.
    failed: TOTAL,
}

fn malformed(name: &str) -> Error {
    error!(Protocol, "the bus's statistics have no valid {name}")
}

/// A map's entry, or null.
fn entry<'a>(map: &'a Value, name: &str) -> &'a Value {
    let Value::Map(entries) = map else {
        return &Value::Null;
    };
    let found = entries.iter().find(|(key, _)| key.as_str() == Some(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn number(map: &Value, name: &str) -> Option<i64> {
    match entry(map, name) {
        Value::Long(number) => Some(*number),
        _ => None,
    }
}

impl DestinationStatistics {
    /// It as a map, with a key for each name and figure that it has.
    pub fn to_value(&self) -> Value {
        let named = [
            ("destination", Some(self.destination.to_string().into())),
            ("subscription", self.subscription.clone().map(Value::from)),
            ("client_id", self.client_id.clone().map(Value::from)),
            ("selector", self.selector.clone().map(Value::from)),
            ("oldest_time", self.oldest_time.map(Value::from)),
        ];
        let named = (named.into_iter()).filter_map(|(name, value)| Some((name, value?)));
        let figures = Figures::ALL.iter().zip(self.figures.values());
        let figures = figures.map(|(figure, value)| (figure.name, value.cast_signed().into()));
        Value::map(named.chain(figures))
    }

    fn from_value(map: &Value) -> Result<Self> {
        let text = |name| entry(map, name).as_str().map(String::from);
        let destination = text("destination").ok_or_else(|| malformed("destination"))?;
        Ok(Self {
            destination: destination.parse()?,
            subscription: text("subscription"),
            client_id: text("client_id"),
            selector: text("selector"),
            oldest_time: number(map, "oldest_time"),
            figures: Figures::by_name(|name| number(map, name).unwrap_or(0).cast_unsigned()),
        })
    }
}

impl BusStatistics {
    /// The bodies of the messages that carry it. There is at least one.
    pub(crate) fn to_parts(&self) -> impl Iterator<Item = Value> {
        let count = self.destinations.len().div_ceil(ROWS_PER_MESSAGE).max(1);
        let mut chunks = self.destinations.chunks(ROWS_PER_MESSAGE);
        (1..=count).map(move |number| {
            let rows = chunks.next().unwrap_or_default().iter();
            let rows = rows.map(DestinationStatistics::to_value).collect();
            Value::map([
                ("time", self.time.into()),
                ("start_time", self.start_time.into()),
                ("destinations", Value::List(rows)),
                ("more", (number < count).into()),
            ])
        })
    }

    /// Takes in one of those bodies, and says whether more follow.
    pub(crate) fn add_part(&mut self, part: &Value) -> Result<bool> {
        let time = |name| number(part, name).ok_or_else(|| malformed(name));
        let Value::List(rows) = entry(part, "destinations") else {
            return Err(malformed("destinations"));
        };
        if time("time")? != self.time {
            // After a reconnect the link gets a new report, from its start.
            self.destinations.clear();
        }
        (self.time, self.start_time) = (time("time")?, time("start_time")?);
        for row in rows {
            (self.destinations).push(DestinationStatistics::from_value(row)?);
        }
        Ok(*entry(part, "more") == Value::Bool(true))
    }
}
