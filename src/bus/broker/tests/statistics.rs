//! What the bus reports, on a simulated clock.

use super::subscribers::*;
use crate::amqp::condition;
use crate::bus::users::Rights;
use crate::statistics::{ADDRESS, BusStatistics, DestinationStatistics, Figures};

fn report(rig: &mut Rig, client: usize) -> Vec<DestinationStatistics> {
    let end = rig.attach(client, receiving(source(ADDRESS)));
    let mut statistics = BusStatistics::default();
    let parts = rig.consume(end).into_iter();
    let more = parts.map(|part| statistics.add_part(&part.message.body().unwrap()).unwrap());
    let more = Vec::from_iter(more);
    assert_eq!(more.iter().position(|more| !more), Some(more.len() - 1));
    rig.detach(end);
    statistics.destinations
}

fn names(rig: &mut Rig, client: usize) -> Vec<String> {
    let rows = report(rig, client).into_iter();
    rows.map(|row| row.destination.to_string()).collect()
}

#[test]
fn every_message_is_counted_where_it_is_and_by_how_it_left() {
    everywhere("", |rig| {
        let due = rig.now as i64 + 100_000;
        rig.fill("q", (0..300).map(message));
        rig.fill("q", [with(300, |it| it.set_delivery_time(due))]);
        rig.fill("q", [with(301, |it| it.set_ttl(10))]);
        let consumer = rig.consumer(source("q"), 0);
        let got = rig.pull(consumer, 10);
        rig.answer(&got[..3], Outcome::Accepted);
        rig.answer(&got[3..5], Outcome::Rejected(None));
        rig.answer(&got[5..6], Outcome::Released);
        rig.wait(70_000);
        let [letters, queue] = &report(rig, 0)[..] else {
            panic!("not two rows")
        };
        assert_eq!((letters.figures.depth, letters.figures.enqueued), (2, 2));
        let expected = Figures {
            depth: 296,
            ready: 291,
            delayed: 1,
            unacknowledged: 4,
            consumers: 1,
            enqueued: 302,
            acknowledged: 3,
            expired: 1,
            failed: 2,
            ..queue.figures
        };
        assert_eq!(queue.figures, expected);
        rig.wait(40_000);
        let later = report(rig, 0)[1].figures;
        assert_eq!((later.ready, later.delayed, later.enqueued), (292, 0, 302));
    });
}

#[test]
fn the_oldest_message_is_found_in_any_band_and_within_a_page() {
    everywhere("", |rig| {
        let mut times = Vec::new();
        for (n, priority) in [(0, 4), (1, 4), (2, 9), (3, 4)] {
            times.push(Some(rig.now as i64));
            rig.fill("q", [with(n, |it| it.set_priority(priority))]);
            rig.wait(5000);
        }
        let consumer = rig.consumer(source("q"), 0);
        let mut got = rig.pull(consumer, 4);
        got.sort_by_key(Got::n);
        for (n, time) in times.into_iter().enumerate() {
            assert_eq!(report(rig, 0)[0].oldest_time, time);
            rig.answer(&got[n..=n], Outcome::Accepted);
        }
        assert_eq!(report(rig, 0)[0].oldest_time, None);
    });
}

#[test]
fn after_a_restart_messages_keep_their_age() {
    on_disk("", |rig| {
        let sent = rig.now as i64;
        let stamped = || with(0, |it| it.set_timestamp(sent));
        rig.register("audit", topic("t"));
        rig.fill("q", [stamped()]);
        rig.publish("t", [stamped()]);
        rig.wait(60_000);
        rig.crash();
        let rows = report(rig, 0).into_iter();
        let seen = Vec::from_iter(rows.map(|row| (row.figures.depth, row.oldest_time)));
        assert_eq!(seen, [(1, Some(sent)); 2]);
    });
}

#[test]
fn totals_outlast_an_empty_queue_and_unnamed_subscribers_share_a_row() {
    everywhere("", |rig| {
        for round in 1..=2 {
            rig.fill("q", (0..3).map(message));
            rig.empty("q");
            assert_eq!(report(rig, 0)[0].figures.acknowledged, 3 * round);
        }
        let ends = [(); 3].map(|()| rig.consumer(topic("t/>"), 0));
        rig.publish("t/a", [message(0), direct(message(1))]);
        rig.consume(ends[0]);
        rig.detach(ends[0]);
        let figures = report(rig, 0)[1].figures;
        assert_eq!((figures.consumers, figures.depth), (2, 4));
        assert_eq!((figures.enqueued, figures.acknowledged), (6, 2));
    });
}

#[test]
fn a_user_is_told_only_of_what_they_may_receive() {
    everywhere("", |rig| {
        for queue in ["DLQ", "mine", "outbox", "secret", "gone"] {
            rig.fill(queue, [message(0)]);
        }
        rig.empty("gone");
        rig.register("narrow", topic("eu/a"));
        rig.register("wide", topic(">"));
        let temporary = Source {
            dynamic: true,
            ..Source::default()
        };
        rig.consumer(temporary.clone(), 0);
        let client = rig.connect();
        let receive = ["mine", "DLQ", "topic://eu/>"].map(String::from);
        let rights = Rights::new("ann", &["outbox".into()], &receive, false).unwrap();
        let peer = rig.clients[client].peer.unwrap();
        rig.broker.restrict(peer, rights.into());
        assert_eq!(names(rig, client), ["queue://mine", "topic://eu/a"]);
        rig.attach(client, receiving(temporary));
        assert_eq!((names(rig, client).len(), names(rig, 0).len()), (3, 9));
    });
}

#[test]
fn a_long_report_comes_in_parts_and_leaves_nothing_behind() {
    let rig = &mut Rig::new("", None);
    assert_eq!(report(rig, 0), []);
    for number in 0..1001 {
        rig.producer(&format!("q{number}"));
    }
    assert_eq!(report(rig, 0).len(), 1001);
    rig.assert_nothing_left();
}

#[test]
fn nobody_sends_to_the_address_or_hoards_reports() {
    let rig = &mut Rig::new("", None);
    rig.assert_refused(0, to(ADDRESS), condition::NOT_FOUND, "bus's own use");
    for _ in 0..16 {
        rig.consumer(source(ADDRESS), 0);
    }
    let limit = condition::RESOURCE_LIMIT_EXCEEDED;
    rig.assert_refused(0, receiving(source(ADDRESS)), limit, "16 links");
    rig.assert_nothing_left();
}
