//! Flows on the bus, with SQLite.

use std::collections::BTreeSet;
use std::time::Duration;

use super::rig::*;
use crate::process::{PATIENCE, Serve, connect, fill, options};

/// The ids of what has arrived, once `last` has.
fn arrivals(url: &str, last: usize) -> Vec<usize> {
    let client = connect(url);
    let consumer = client.consumer("orders.normal", &options("acknowledge=duplicates_ok"));
    let consumer = consumer.unwrap();
    let all = std::iter::from_fn(|| consumer.receive(PATIENCE).unwrap());
    all.map(|order| id_of(&order))
        .take_while(|id| *id != last)
        .collect()
}

fn is_empty(url: &str, queue: &str) -> bool {
    let client = connect(url);
    let consumer = client.consumer(queue, &options("")).unwrap();
    consumer.receive_if_any().unwrap().is_none()
}

#[test]
fn the_example_runs_in_transactions_on_one_bus() {
    let bus = Serve::in_memory();
    assert!(run_example(&bus.url, &bus.url, "", "orders").contains("in transactions"));
}

#[test]
fn the_example_bridges_two_buses() {
    let (from, to) = (Serve::in_memory(), Serve::in_memory());
    assert!(run_example(&from.url, &to.url, "", "orders").contains("at least once"));
}

/// Interrupts a flow over and over while it has work, then lets it finish.
fn interrupted(from: &str, to: &str, seed: u64, end: fn(Running)) -> (Vec<usize>, usize) {
    const ROUNDS: usize = 12;
    const EACH: usize = 80;
    let site = Site::new(&FLOW.replace("{ dead_letter", "{ batch = 7, dead_letter"));
    let (mut random, watcher) = (fastrand::Rng::with_seed(seed), connect(to));
    let progress = watcher.consumer("orders.normal", &options("acknowledge=auto"));
    let (progress, mut ids) = (progress.unwrap(), Vec::new());
    for round in 0..ROUNDS {
        fill(
            from,
            "orders",
            (round * EACH..).take(EACH).map(|id| order(id, "c-7")),
        );
        ids.extend(std::iter::from_fn(|| progress.receive_if_any().unwrap()).map(|it| id_of(&it)));
        let flow = site.start(from, to, "");
        // Counting arrivals puts the end in the middle of the work, however busy the machine is.
        for _ in 0..random.usize(1..EACH / 2) {
            ids.push(id_of(&progress.receive(PATIENCE).unwrap().unwrap()));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        end(flow);
    }
    watcher.close(PATIENCE).unwrap();
    let mut last = order(ROUNDS * EACH, "c-7");
    last.set_priority(0).unwrap();
    fill(from, "orders", [last]);
    let flow = site.start(from, to, "");
    ids.extend(arrivals(to, ROUNDS * EACH));
    flow.stop();
    ids.sort();
    (ids, ROUNDS * EACH)
}

#[test]
fn killing_a_flow_on_one_bus_loses_and_repeats_nothing() {
    let bus = Serve::in_memory();
    let (ids, count) = interrupted(&bus.url, &bus.url, 1, drop);
    assert_eq!(ids, Vec::from_iter(0..count));
}

#[test]
fn killing_a_bridge_loses_nothing() {
    let (from, to) = (Serve::in_memory(), Serve::in_memory());
    let (ids, count) = interrupted(&from.url, &to.url, 2, drop);
    assert_eq!(BTreeSet::from_iter(ids), BTreeSet::from_iter(0..count));
}

#[test]
fn stopping_a_bridge_loses_and_repeats_nothing() {
    let (from, to) = (Serve::in_memory(), Serve::in_memory());
    let (ids, count) = interrupted(&from.url, &to.url, 3, |flow| drop(flow.stop()));
    assert_eq!(ids, Vec::from_iter(0..count));
}

#[test]
fn a_flow_waits_while_its_database_is_locked_or_lacks_the_table() {
    let bus = Serve::in_memory();
    let site = Site::new(&FLOW.replace("not_found", "timeout = \"50ms\"\nnot_found"));
    let (flow, database) = (site.start(&bus.url, &bus.url, ""), site.sqlite());
    for (harm, words, cure) in [
        ("BEGIN EXCLUSIVE", "locked", "COMMIT"),
        (
            "DROP TABLE customers",
            "no such table",
            &format!("BEGIN; {CUSTOMERS} COMMIT"),
        ),
    ] {
        database.execute_batch(harm).unwrap();
        fill(&bus.url, "orders", (0..20).map(|id| order(id, "c-7")));
        flow.await_log(words, 1);
        database.execute_batch(cure).unwrap();
        let ids = Vec::from_iter(take(&bus.url, "orders.normal", 20).iter().map(id_of));
        assert_eq!(ids, Vec::from_iter(0..20));
    }

    database.execute_batch("DROP TABLE customers").unwrap();
    fill(&bus.url, "orders", [order(20, "c-7")]);
    flow.await_log("no such table", 2);
    assert!(
        flow.stop()
            .contains("40 forwarded, 0 dropped, 0 dead-lettered")
    );
    assert_eq!(take(&bus.url, "orders", 1)[0].redelivery_count(), Ok(0));
    assert!(is_empty(&bus.url, "orders.failed"));
}

#[test]
fn a_mistake_stops_a_flow_before_any_message_moves() {
    let bus = Serve::in_memory();
    fill(&bus.url, "orders", [order(1, "c-7")]);
    let site = Site::new(&FLOW.replace("FROM customers", "FROM custmers"));
    let (passed, text) = said(site.command(&bus.url, &bus.url, "").output().unwrap());
    assert!(
        !passed && text.contains("line 23: SQLite: no such table"),
        "{text}"
    );
    assert_eq!(take(&bus.url, "orders", 1)[0].redelivery_count(), Ok(0));
}
