//! Passing the library's `tracing` records to a completion queue.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

use super::guard::{ferry_error, ferry_status, guard};
use super::objects::with_object;
use super::waiting::ferry_queue;
use crate::client::{CompletionQueue, Notice};
use crate::error::{Result, error};
use crate::net::PerProcess;

/// How much is logged: 0 for nothing, or one of the `FERRY_LOG_*` constants.
pub type ferry_log_level = u32;

/// The bus cannot go on storing messages.
pub const FERRY_LOG_ERROR: ferry_log_level = 1;
/// Something was lost, dropped or ignored, and no call reports it.
pub const FERRY_LOG_WARNING: ferry_log_level = 2;
/// Recoveries, and messages that will be delivered again.
pub const FERRY_LOG_INFO: ferry_log_level = 3;
/// Each connection, attempt, link and dead letter.
pub const FERRY_LOG_DEBUG: ferry_log_level = 4;
/// Each AMQP frame, without messages' content and with secrets masked.
pub const FERRY_LOG_TRACE: ferry_log_level = 5;

const LEVELS: [(ferry_log_level, Level); 5] = [
    (FERRY_LOG_ERROR, Level::ERROR),
    (FERRY_LOG_WARNING, Level::WARN),
    (FERRY_LOG_INFO, Level::INFO),
    (FERRY_LOG_DEBUG, Level::DEBUG),
    (FERRY_LOG_TRACE, Level::TRACE),
];

static SINK: PerProcess<Mutex<Option<CompletionQueue>>> = PerProcess::new();
static HIGHEST: AtomicU32 = AtomicU32::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

fn sink() -> Result<&'static Mutex<Option<CompletionQueue>>> {
    SINK.get_or_try_init(|| Ok(Mutex::new(None)))
}

pub(super) fn number_of(level: Level) -> ferry_log_level {
    LEVELS.iter().filter(|(_, other)| *other <= level).count() as ferry_log_level
}

/// The caller holds the lock of the sink.
fn set_highest(level: ferry_log_level) {
    if HIGHEST.swap(level, Ordering::Relaxed) == level {
        return;
    }
    if !IS_INSTALLED.swap(true, Ordering::Relaxed) {
        // It fails when a host written in Rust has its own subscriber, which gets the records.
        let _ = tracing::subscriber::set_global_default(Forwarder);
    }
    tracing::callsite::rebuild_interest_cache();
}

/// Sends the library's log records, up to `level`, to this queue and no other. Call it again to
/// change the level. Without it, or once the queue is disposed, no record is made. A queue holds
/// 4,096 unread records, and 1,024 more that are warnings or errors; a warning counts the rest.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_queue_forward_logs(
    queue: ferry_queue,
    level: ferry_log_level,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        if level > FERRY_LOG_TRACE {
            return Err(error!(InvalidArgument, "{level} is no FERRY_LOG_* level"));
        }
        with_object(queue, |queue: &CompletionQueue| {
            let mut sink = sink()?.lock();
            *sink = Some(queue.clone());
            set_highest(level);
            Ok(())
        })
    })
}

/// Stops making records, if they go to this queue.
pub(super) fn forget(queue: &CompletionQueue) -> Result<()> {
    let mut sink = sink()?.lock();
    if sink.take_if(|ours| ours == queue).is_some() {
        set_highest(0);
    }
    Ok(())
}

struct Forwarder;

impl Subscriber for Forwarder {
    /// With this, a record of a higher level costs one load and comparison.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        let highest = HIGHEST.load(Ordering::Relaxed);
        let level = LEVELS.iter().find(|(number, _)| *number == highest);
        Some(level.map(|(_, level)| *level).into())
    }

    fn register_callsite(&self, _metadata: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && number_of(*metadata.level()) <= HIGHEST.load(Ordering::Relaxed)
    }

    fn event(&self, event: &Event) {
        if let Some(queue) = sink().ok().and_then(|sink| sink.lock().clone()) {
            let record = Notice::Log(*event.metadata().level(), crate::logs::text_of(event));
            // A record that cannot be posted has nowhere to go.
            let _ = queue.post(record);
        }
    }

    fn new_span(&self, _span: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _span: &Id, _values: &Record) {}

    fn record_follows_from(&self, _span: &Id, _follows: &Id) {}

    fn enter(&self, _span: &Id) {}

    fn exit(&self, _span: &Id) {}
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// What a reader gets that comes only after all these records.
    fn read_late(records: &[(usize, Level, &str)]) -> Vec<String> {
        let queue = CompletionQueue::new().unwrap();
        for &(count, level, text) in records {
            (0..count).for_each(|_| queue.post(Notice::Log(level, text.into())).unwrap());
        }
        let next = || match queue.take(1, Some(Duration::ZERO)).unwrap().pop()? {
            Notice::Log(_, text) => Some(text),
            Notice::Ready(_) => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn unread_records_are_bounded_and_the_rest_are_counted() {
        let kept = [vec!["frame"; 4096], vec!["warning"; 1024]].concat();
        let at_limit = [
            (4096, Level::TRACE, "frame"),
            (1024, Level::WARN, "warning"),
        ];
        assert_eq!(read_late(&at_limit), kept);
        let mut read = read_late(&at_limit.map(|(count, level, text)| (10 * count, level, text)));
        assert!(
            read.pop()
                .unwrap()
                .starts_with("46080 log records were dropped")
        );
        assert_eq!(read, kept);
    }

    #[test]
    fn a_long_record_is_cut_between_characters() {
        let (longest, long) = ("x".repeat(1000), "€".repeat(1 << 20));
        let read = read_late(&[(1, Level::WARN, &longest), (1, Level::WARN, &long)]);
        assert_eq!(read, [longest, "€".repeat(333) + "..."]);
    }
}
