//! The thread on which a durable bus's store does its work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::batch::{Batch, Done, Logs};
use super::host::{Host, wait_until, wall_clock};
use super::store::Store;
use crate::amqp::{Condition, condition};
use crate::error::{Result, error};

const COMPACTION_CHECKS: Duration = Duration::from_secs(1);

/// Works until the bus has stopped and all its changes are stored, or the store has failed.
pub fn run(host: &Host, mut store: Store) -> Result<()> {
    let served = catch_unwind(AssertUnwindSafe(|| serve(host, &mut store)));
    let result = served.unwrap_or_else(|_| Err(error!(Storage, "its thread panicked")));
    let result = result
        .and_then(|()| store.close())
        .map_err(|cause| cause.context("the store failed"));
    if let Err(cause) = &result {
        tracing::error!("{cause}");
        let cause = Condition::new(condition::STORAGE_ERROR, cause.message());
        host.enter(|state| state.broker.stop(cause));
    }
    result
}

fn serve(host: &Host, store: &mut Store) -> Result<()> {
    let (mut worked_at, mut checked_at) = (Instant::now(), Instant::now());
    let mut may_compact = true;
    let mut done = None;
    loop {
        let patience = if may_compact {
            COMPACTION_CHECKS
        } else {
            Duration::MAX
        };
        match next_batch(host, done.take(), patience)? {
            (_, true) => return finish(host, store),
            (Some(batch), _) => {
                done = Some(store.run(batch)?);
                (worked_at, may_compact) = (Instant::now(), true);
            }
            _ => {}
        }
        if may_compact && checked_at.elapsed() >= COMPACTION_CHECKS {
            checked_at = Instant::now();
            store.empty_journal()?;
            match store.quiet_needed_to_compact() {
                Some(quiet) if worked_at.elapsed() < quiet => continue,
                Some(_) => store.compact()?,
                None => {}
            }
            may_compact = false;
        }
    }
}

/// Hands over the last answer, and waits a while for a batch. Also says whether the bus has stopped.
fn next_batch(
    host: &Host,
    done: Option<Done>,
    patience: Duration,
) -> Result<(Option<Batch>, bool)> {
    let mut state = host.state.lock();
    if let Some(done) = done {
        state.broker.set_time(wall_clock());
        state.broker.finish_batch(done)?;
        state.broker.run();
    } else if state.broker.stopped().is_none() {
        state.store_looks_at = state.broker.batch_due();
        let wait = wait_until(state.store_looks_at).min(patience);
        host.store_bell.wait_for(&mut state, wait);
        state.store_looks_at = 0;
    }
    // After a refusal, this must happen before any client can add to the batch.
    let now = wall_clock();
    state.broker.set_time(now);
    let stopped = state.broker.stopped().is_some();
    let batch =
        (!stopped && state.broker.batch_due() <= now).then(|| state.broker.take_batch(false));
    host.leave(state);
    Ok((batch, stopped))
}

/// Stores what is left. A second batch holds what the first one's answer changed, such as dead
/// letters whose pages had to be loaded, and a third is the retry of a refused one.
fn finish(host: &Host, store: &mut Store) -> Result<()> {
    let mut refusal = None;
    for _ in 0..3 {
        let done = store.run(host.enter(|state| state.broker.take_batch(true)))?;
        refusal.clone_from(&done.refusal);
        host.enter(|state| state.broker.finish_batch(done))?;
    }
    refusal.map_or(Ok(()), Err)
}
