//! Real clients and the real bus in one thread, on a simulated clock, network and disk.
//!
//! A seed decides everything: the settings, what the programs do, and each fault. A model hears
//! what the programs are told, and panics when a promise is broken. See `docs/reliability.md`.

mod api;
mod driver;
mod model;
mod network;
mod plan;
mod receiving;
mod run;
mod sending;
mod server;
mod shift;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use world::Tally;

const SEED: &str = "FERRYMQ_SIMULATION_SEED";
const SEEDS: &str = "FERRYMQ_SIMULATION_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..300;

/// Each of these must come about in some run, or the model would have nothing to judge.
const MUST_HAPPEN: [&str; 14] = [
    "crashes",
    "orderly stops",
    "failed syncs",
    "refused writes",
    "cuts",
    "killed clients",
    "confirmed sends",
    "sends in doubt",
    "refused sends",
    "commits",
    "commits in doubt",
    "confirmed acknowledgements",
    "redeliveries",
    "dead letters",
];

/// Whether the seed passed, and its trace if one is asked for.
fn play(seed: u64, is_traced: bool) -> (bool, String) {
    world::begin(seed, is_traced);
    (catch_unwind(run::run).is_ok(), world::take_trace())
}

/// A count, or a range such as `5000..6000`.
fn seeds_asked_for() -> Option<Range<u64>> {
    let text = std::env::var(SEEDS).ok()?;
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    Some(start.parse().expect(SEEDS)..end.parse().expect(SEEDS))
}

/// The first few seeds that fail, and what happened in all that were played.
fn play_all(seeds: impl Iterator<Item = u64>) -> (Vec<u64>, Tally) {
    let failed = seeds.filter(|seed| !play(*seed, false).0);
    let failed = failed
        .inspect(|seed| println!("seed {seed} fails"))
        .take(5)
        .collect();
    (failed, world::take_tally())
}

#[test]
fn every_promise_holds() {
    if let Ok(seed) = std::env::var(SEED) {
        let (has_passed, trace) = play(seed.parse().expect(SEED), true);
        println!("{trace}");
        return assert!(has_passed, "seed {seed} fails where its trace ends");
    }
    let seeds = seeds_asked_for().unwrap_or(USUAL_SEEDS);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let (mut failed, mut tally) = (Vec::new(), BTreeMap::new());
    std::thread::scope(|scope| {
        let share = |first| seeds.clone().skip(first).step_by(threads);
        let spawn = |seeds| scope.spawn(move || play_all(seeds));
        for thread in Vec::from_iter((0..threads).map(share).map(spawn)) {
            let (its_failed, its_tally) = thread.join().unwrap();
            failed.extend(its_failed);
            for (what, count) in its_tally {
                *tally.entry(what).or_insert(0) += count;
            }
        }
    });
    failed.sort_unstable();
    assert!(
        failed.is_empty(),
        "seeds {failed:?} fail; for a trace, run this test with {SEED}={}",
        failed[0]
    );
    println!("seeds {seeds:?} passed, with {tally:#?}");
    if seeds.count() >= USUAL_SEEDS.count() {
        for what in MUST_HAPPEN {
            assert!(tally.contains_key(what), "there were no {what}");
        }
    }
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    let mut last = String::new();
    for seed in 0..10 {
        let (trace, again) = (play(seed, true).1, play(seed, true).1);
        let difference = trace.lines().zip(again.lines()).find(|(a, b)| a != b);
        assert_eq!(difference, None, "seed {seed}");
        assert!(trace == again && trace != last, "seed {seed}");
        last = trace;
    }
}
