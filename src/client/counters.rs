//! The one table of counters. The wrappers' types and the reference page are generated from it.

use std::ops::{AddAssign, Index, IndexMut};

use crate::config::Scope;

/// One row of the table.
#[derive(Debug)]
pub struct CounterInfo {
    /// Its one spelling.
    pub name: &'static str,
    /// What it is kept for. A client also has the totals of its producers and consumers.
    pub scope: Scope,
    /// Whether it tells how things are now, and so can fall. The others only rise.
    pub is_gauge: bool,
    /// What it counts.
    pub doc: &'static str,
}

macro_rules! counters {
    (@is_gauge total) => { false };
    (@is_gauge gauge) => { true };
    ($($(#[doc = $doc:literal])+ $variant:ident = $name:ident, $scope:ident, $kind:ident;)+) => {
        /// Something that is counted.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $($(#[doc = $doc])+ $variant,)+
        }

        impl Counter {
            /// Every counter, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its row of the table.
            pub fn info(self) -> &'static CounterInfo {
                const TABLE: &[CounterInfo] = &[$(CounterInfo {
                    name: stringify!($name),
                    scope: Scope::$scope,
                    is_gauge: counters!(@is_gauge $kind),
                    doc: concat!($($doc),+).trim_ascii(),
                }),+];
                &TABLE[self as usize]
            }
        }
    };
}

// A row's position is its number in the C ABI, so new ones go last.
counters! {
    /// Messages that a send has taken. Each is then confirmed, failed or unconfirmed.
    Sent = sent, Producer, total;
    /// Their size, encoded.
    SentBytes = sent_bytes, Producer, total;
    /// Sends that the broker accepted, or that were direct and have gone out. Those of a
    /// transaction count before it ends.
    Confirmed = confirmed, Producer, total;
    /// Sends that were refused, timed out, were given up or ended in doubt.
    Failed = failed, Producer, total;
    /// Sends that had gone out unconfirmed when their connection or link was lost, and so were
    /// lined up to go again.
    Resent = resent, Producer, total;
    /// Sends that await credit or the broker's answer.
    Unconfirmed = unconfirmed, Producer, gauge;

    /// Messages that have left the prefetch. Unless it was browsed, each is then acknowledged,
    /// nacked, rejected, returned, expired or unacknowledged.
    Received = received, Consumer, total;
    /// Their size, encoded.
    ReceivedBytes = received_bytes, Consumer, total;
    /// Received messages that had been delivered before.
    Redelivered = redelivered, Consumer, total;
    /// Messages that the application, the mode or a commit acknowledged, or that needed no
    /// acknowledgement.
    Acknowledged = acknowledged, Consumer, total;
    /// Messages handed back for a retry, by a nack or a failed handler.
    Nacked = nacked, Consumer, total;
    /// Messages that the application sent to the dead-letter queue.
    Rejected = rejected, Consumer, total;
    /// Messages left unacknowledged by a rollback, a recover, a close or a lost connection.
    Returned = returned, Consumer, total;
    /// Messages that expired in the prefetch, and that the application never saw.
    Expired = expired, Consumer, total;
    /// Messages that the application, or an open transaction, has yet to settle.
    Unacknowledged = unacknowledged, Consumer, gauge;
    /// Messages that have arrived and wait for a receive.
    Prefetched = prefetched, Consumer, gauge;
    /// Direct messages that were dropped from a full `direct_buffer`, before being received.
    Discarded = discarded, Consumer, total;

    /// 1 while the connection is open, and else 0.
    Connected = connected, Client, gauge;
    /// How often the connection was lost.
    Interruptions = interruptions, Client, total;
    /// How often it was made again.
    Reconnects = reconnects, Client, total;
    /// Transactions that committed. An empty one does not count.
    Commits = commits, Client, total;
    /// Transactions that rolled back, or whose commit ended in doubt.
    Rollbacks = rollbacks, Client, total;
}

/// The counters of a client, producer or consumer at one moment. Those it lacks are 0.
///
/// ```
/// use ferrymq::{Client, Counter, Message, Options};
///
/// let client = Client::connect("mem://counted", &Options::new())?;
/// let producer = client.producer("orders", &Options::new())?;
/// producer.send(&Message::new())?;
/// assert_eq!(producer.counters()?[Counter::Confirmed], 1);
/// # Ok::<(), ferrymq::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters(pub(crate) [u64; Counter::ALL.len()]);

impl Index<Counter> for Counters {
    type Output = u64;

    #[inline(always)]
    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    #[inline(always)]
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        for (own, more) in self.0.iter_mut().zip(other.0) {
            *own += more;
        }
    }
}

macro_rules! counted {
    ($($type:ident),+) => {$(
        impl super::$type {
            /// Its counters, as they are now.
            pub fn counters(&self) -> crate::Result<Counters> {
                self.owner.counters()
            }
        }
    )+};
}

counted!(Client, Producer, Consumer);
