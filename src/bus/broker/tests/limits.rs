//! Back-pressure, and the limits that bound memory.

use super::subscribers::*;
use crate::message::{Destination, Field};

const SMALL_QUEUE: &str = "[[queue]]\nname = 'q'\nmax_bytes = 10_000";

fn failing_when_full(queue: &str) -> Attach {
    let mut attach = to(queue);
    attach
        .properties
        .push("ferrymq:when-full", Value::String("fail".into()));
    attach
}

/// Uses all credit as fast as it comes, and says how many messages that was.
fn flood(rig: &mut Rig, producer: usize, size: usize) -> usize {
    flood_with(rig, producer, &sized(0, size))
}

fn flood_with(rig: &mut Rig, producer: usize, message: &Message) -> usize {
    let (encoded, before) = (message.encode().unwrap(), rig.ends[producer].outcomes.len());
    while rig.credit(producer) > 0 {
        (0..rig.credit(producer)).for_each(|_| rig.post(producer, &encoded, b"tag", None));
        rig.settle();
    }
    rig.ends[producer].outcomes.len() - before
}

#[test]
fn a_full_queue_withholds_credit_until_there_is_room() {
    everywhere(SMALL_QUEUE, |rig| {
        let (producer, idle, elsewhere) = (rig.producer("q"), rig.producer("q"), rig.producer("r"));
        let weight = sized(0, 1000).encode().unwrap().len() + 64;
        assert_eq!(flood(rig, producer, 1000), 10_000_usize.div_ceil(weight));
        assert!(
            rig.ends[producer]
                .outcomes
                .iter()
                .all(|outcome| *outcome == Some(Outcome::Accepted))
        );
        assert_eq!(rig.credit(idle), 0);
        assert!(rig.credit(elsewhere) > 0);

        let consumer = rig.consumer(source("q"), 2);
        let got = rig.take(consumer);
        assert_eq!(rig.credit(producer), 0);
        rig.answer(&got, Outcome::Accepted);
        assert!(rig.credit(idle) > 0);
        assert_eq!(flood(rig, producer, 1000), 2);
    });
}

#[test]
fn a_producer_can_ask_to_fail_instead() {
    everywhere(SMALL_QUEUE, |rig| {
        let producer = rig.attach(0, failing_when_full("q"));
        assert_eq!(
            rig.send(producer, &sized(0, 20_000)),
            Some(Outcome::Accepted)
        );
        let outcome = rig.send(producer, &message(1));
        let cause = "the queue \"q\" is full: its limit is 10000 bytes";
        assert_eq!(
            rejection(&outcome),
            (condition::RESOURCE_LIMIT_EXCEEDED, cause)
        );
        assert!(rig.credit(producer) > 0);
        assert_eq!(numbers(&rig.empty("q")), [0]);
        assert_eq!(rig.send(producer, &message(2)), Some(Outcome::Accepted));
    });
}

#[test]
fn a_full_bus_blocks_neither_an_empty_queue_nor_dead_letters() {
    everywhere("max_bytes = 20_000", |rig| {
        let (first, second) = (rig.producer("q"), rig.producer("r"));
        assert!((17..=20).contains(&flood(rig, first, 1000)));
        assert_eq!(flood(rig, second, 1000), 1);
        let consumer = rig.consumer(source("q"), 5);
        let got = rig.take(consumer);
        rig.answer(&got, Outcome::Rejected(None));
        assert_eq!(rig.empty("r").len(), 1);
        assert!(rig.credit(second) > 0);
        assert_eq!(rig.empty("DLQ").len(), 5);
        assert!(rig.credit(first) > 0);
    });
}

#[test]
fn a_full_end_of_a_routing_path_withholds_credit_too() {
    let config = format!("{SMALL_QUEUE}\n[[topic]]\nname = 't'\nmax_bytes = 10_000");
    for (end, source) in [("q", source("q")), ("topic://t", topic("t"))] {
        everywhere(&config, |rig| {
            let (producer, consumer) = (rig.producer("a"), rig.consumer(source.clone(), 0));
            let (mut routed, path) = (sized(0, 1000), [end.parse::<Destination>().unwrap()]);
            routed.set(Field::ForwardPath, &path[..]).unwrap();
            rig.send(producer, &routed);
            let count = 1 + flood_with(rig, producer, &routed);
            assert!((8..=10).contains(&count), "{count}");
            let impatient = rig.attach(0, failing_when_full("a"));
            assert!(rejection(&rig.send(impatient, &routed)).1.contains("full"));
            assert_eq!(rig.consume(consumer).len(), count);
            rig.send(producer, &message(1));
            assert!(rig.credit(producer) > 1000, "it is bound elsewhere now");
        });
    }
}

#[test]
fn empty_queues_and_replays_do_not_take_a_full_bus_far_past_its_limit() {
    let config = "max_bytes = '8 MiB'\nmax_message_bytes = '2 MiB'
        [[queue]]\nname = 'kept'\nretain_bytes = 1000";
    let (rig, large) = (&mut Rig::new(config, None), sized(0, 1 << 20));
    let outcomes = (0..100).map(|n| {
        let producer = rig.producer(&n.to_string());
        rig.send(producer, &large)
    });
    let (taken, refused): (Vec<_>, Vec<_>) =
        outcomes.partition(|it| *it == Some(Outcome::Accepted));
    assert_eq!(taken.len(), 8 + 4 * 2 + 64);
    assert!(rejection(&refused[0]).1.contains("the bus is full"));
    let replay = || asking(source("kept"), &[("replay", text("beginning"))]);
    rig.assert_refused(0, replay(), condition::RESOURCE_LIMIT_EXCEEDED, "full");
    rig.empty("0");
    rig.fill("another", [message(1)]);
}

#[test]
fn one_connection_cannot_take_all_the_room_for_transactions() {
    let rig = &mut Rig::new("max_transaction_bytes = 5000", None);
    let hoard = |rig: &mut Rig, client| {
        let (coordinator, producer) = (rig.coordinator(client), rig.attach(client, to("q")));
        let outcomes = (0..3).map(|_| {
            let id = rig.declare(coordinator);
            rig.send_in(Some(&id), producer, &sized(0, 5000))
        });
        let refused = outcomes.filter(|it| *it != Some(Outcome::Accepted));
        Vec::from_iter(refused.map(|it| rejection(&it).1.to_owned()))
    };
    for (count, whose) in [(1, "connection's"), (1, "connection's"), (3, "bus's")] {
        let client = rig.connect();
        let causes = hoard(rig, client);
        assert!(
            causes.len() == count && causes[0].contains(whose),
            "{causes:?}"
        );
    }
    rig.assert_nothing_left();
}

#[test]
fn only_the_start_of_a_long_reason_is_kept() {
    let rig = &mut Rig::new("", None);
    rig.fill("q", (0..2).map(message));
    let (consumer, coordinator) = (rig.consumer(source("q"), 2), rig.coordinator(0));
    let (got, id) = (rig.take(consumer), rig.declare(coordinator));
    let cause = Condition::new("ferrymq:unroutable", "€".repeat(50_000));
    let outcome = Outcome::Rejected(Some(cause.into()));
    rig.answer(&got[..1], outcome.clone());
    rig.answer_in(Some(&id), &got[1..], outcome);
    rig.discharge(coordinator, &id, false);
    let said = rig.empty("DLQ").into_iter().map(|Got { message, .. }| {
        [Field::DeadLetterCode, Field::DeadLetterReason].map(|it| message.get(it).unwrap())
    });
    let expected = [Some(Value::Long(4)), Some(text(&"€".repeat(4096 / 3)))];
    assert_eq!(Vec::from_iter(said), [expected.clone(), expected]);
}

#[test]
fn credit_that_was_given_for_small_messages_cannot_be_spent_on_large_ones() {
    let rig = &mut Rig::new("[[queue]]\nname = 'q'\nmax_bytes = '1 MiB'", None);
    let producer = rig.producer("q");
    rig.send(producer, &message(0));
    assert!(rig.credit(producer) >= 1000);
    let large = sized(1, 1 << 20).encode().unwrap();
    (0..100).for_each(|_| rig.post(producer, &large, b"tag", None));
    assert_eq!(
        rejection(&rig.last_outcome(producer)).0,
        condition::RESOURCE_LIMIT_EXCEEDED
    );
    assert_eq!(rig.credit(producer), 0);
    assert!(rig.broker.backlog.memory() <= 67 << 20);
}

#[test]
fn producers_wait_for_a_slow_disk() {
    let rig = &mut Rig::new("cache_bytes = '1 MiB'", Some(Disk::default()));
    let producer = rig.producer("q");
    rig.syncs = false;
    flood(rig, producer, 100_000);
    assert!(rig.broker.backlog.memory() <= 34 << 20);
    rig.syncs = true;
    rig.settle();
    assert!(rig.broker.backlog.memory() <= 1 << 20);
    assert!(rig.credit(producer) > 0);
}

#[test]
fn a_client_that_does_not_read_is_given_little_and_the_rest_go_to_others() {
    everywhere("", |rig| {
        let slow_client = rig.connect();
        let slow = rig.attach(slow_client, receiving(source("q")));
        rig.grant(slow, 1000);
        rig.clients[slow_client].reads = false;
        rig.fill("q", (0..60).map(|n| sized(n, 100_000)));
        let fast = rig.consumer(source("q"), 0);
        assert_eq!(numbers(&rig.pull(fast, 9)), Vec::from_iter(11..20));
        rig.clients[slow_client].reads = true;
        assert_eq!(
            numbers(&rig.take(slow)),
            Vec::from_iter((0..11).chain(20..60))
        );
    });
}

#[test]
fn a_message_past_a_size_limit_ends_only_its_link() {
    let rig = &mut Rig::new("max_message_bytes = 5000", None);
    let producer = rig.producer("q");
    rig.send(producer, &sized(0, 2000));
    rig.send(producer, &sized(1, 5000));
    assert_eq!(rig.detach_cause(producer), condition::MESSAGE_SIZE_EXCEEDED);
    let narrow = rig.attach(
        0,
        Attach {
            max_message_size: Some(1000),
            ..receiving(source("q"))
        },
    );
    rig.grant(narrow, 1);
    assert_eq!(rig.detach_cause(narrow), condition::MESSAGE_SIZE_EXCEEDED);
    assert_eq!(numbers(&rig.empty("q")), [0]);
    rig.assert_nothing_left();
}
