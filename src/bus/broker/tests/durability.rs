//! What reaches the disk, when, and what happens when it cannot.

use super::subscribers::*;
use super::transactions::{begin_transfer, contents};

fn at_level(n: i32, level: Reliability) -> Message {
    with(n, |message| message.set_reliability(level))
}

fn counts(got: &[Got]) -> Vec<i64> {
    got.iter().map(Got::count).collect()
}

fn disk(rig: &mut Rig) -> &mut Disk {
    rig.disk.as_mut().unwrap()
}

fn with_tokens(rig: &mut Rig) -> usize {
    let mut attach = to("q");
    attach.properties.push("ferrymq:tokens", Value::Bool(true));
    rig.attach(0, attach)
}

fn send_token(rig: &mut Rig, producer: usize, client: u64, counter: u64) -> Option<Outcome> {
    let tag = [client.to_be_bytes(), counter.to_be_bytes()].concat();
    rig.post(
        producer,
        &message(counter as i32).encode().unwrap(),
        &tag,
        None,
    );
    rig.last_outcome(producer)
}

#[test]
fn assured_sends_are_confirmed_and_seen_only_after_one_shared_sync() {
    on_disk("", |rig| {
        let (producers, consumer) = (
            [rig.producer("q"), rig.producer("q")],
            rig.consumer(source("q"), 9),
        );
        (rig.syncs, disk(rig).commits) = (false, 0);
        assert_eq!(rig.send(producers[0], &message(0)), None);
        assert_eq!(rig.send(producers[1], &message(1)), None);
        assert_eq!(
            rig.send(producers[1], &at_level(2, Reliability::Express)),
            None
        );
        assert!(rig.take(consumer).is_empty());
        rig.syncs = true;
        assert_eq!(numbers(&rig.take(consumer)), [0, 1, 2]);
        assert_eq!(rig.last_outcome(producers[0]), Some(Outcome::Accepted));
        assert_eq!(disk(rig).commits, 1);
    });
}

#[test]
fn each_level_survives_what_it_promises() {
    use Reliability::*;
    on_disk("", |rig| {
        let levels = [
            BestEffort,
            Express,
            Reliable,
            ReliablePersistent,
            AssuredPersistent,
        ];
        let producer = rig.producer("q");
        rig.syncs = false;
        let confirmed = (0..5).map(|n| {
            rig.send(producer, &at_level(n, levels[n as usize]))
                .is_some()
        });
        assert_eq!(Vec::from_iter(confirmed), [true, true, true, true, false]);
        rig.syncs = true;
        rig.settle();
        rig.crash();
        assert_eq!(numbers(&rig.empty("q")), [3, 4]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_backlog_that_is_not_persistent_leaves_memory_but_not_a_restart() {
    let rig = &mut Rig::new("cache_bytes = '100 KiB'", Some(Disk::default()));
    for queue in ["q", "r"] {
        rig.fill(queue, (0..3000).map(|n| at_level(n, Reliability::Reliable)));
    }
    assert!(rig.broker.backlog.memory() <= 100 << 10);
    assert_eq!(numbers(&rig.empty("q")), Vec::from_iter(0..3000));
    rig.crash();
    rig.assert_nothing_left();
}

#[test]
fn a_restart_keeps_order_counts_delays_and_dead_letters() {
    on_disk("", |rig| {
        let later = with(9, |message| {
            message.set_delivery_time(START as i64 + 3_600_000)
        });
        rig.fill("q", (0..4).map(message).chain([later]));
        let consumer = rig.consumer(source("q"), 3);
        let got = rig.take(consumer);
        for (n, outcome) in [Outcome::Accepted, Outcome::FAILED, Outcome::Rejected(None)]
            .into_iter()
            .enumerate()
        {
            rig.answer(&got[n..=n], outcome);
        }
        rig.detach(consumer);
        rig.fill("q", [with(4, |message| message.set_priority(9))]);
        rig.crash();
        rig.fill("q", [message(5)]);
        let kept: Vec<_> = rig
            .empty("q")
            .iter()
            .map(|got| (got.n(), got.count()))
            .collect();
        assert_eq!(kept, [(4, 0), (1, 1), (3, 0), (5, 0)]);
        assert_eq!(numbers(&rig.empty("DLQ")), [2]);
        rig.wait(3_600_000);
        assert_eq!(numbers(&rig.empty("q")), [9]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_crash_counts_as_a_failed_delivery_of_what_was_out() {
    on_disk("", |rig| {
        rig.fill("q", (0..3).map(message));
        let consumer = rig.consumer(source("q"), 2);
        let got = rig.take(consumer);
        rig.wait(10);
        rig.answer(&got, Outcome::FAILED);
        rig.grant(consumer, 1);
        rig.wait(10);
        rig.crash();
        assert_eq!(counts(&rig.empty("q")), [2, 1, 1]);
    });
}

#[test]
fn what_may_have_gone_out_just_before_a_crash_is_marked_and_nothing_else() {
    on_disk("", |rig| {
        let delayed = |n, delay| with(n, |it| it.set_delivery_time(START as i64 + delay));
        rig.fill("q", [message(0), delayed(1, 5000), delayed(2, 9000)]);
        rig.fill("unread", [message(3)]);
        rig.register("s", topic("t"));
        rig.publish("t", [message(4)]);
        rig.attach(0, durable("s", topic("t")));
        let consumer = rig.consumer(source("q"), 9);
        rig.wait(4999);
        rig.syncs = false;
        rig.wait(1);
        let is_cached = rig.take(consumer).len() == 2;
        assert!(is_cached || rig.broker.backlog.memory() == 0);
        rig.syncs = true;
        for n in 5..7 {
            rig.crash();
            rig.fill("q", [message(n)]);
        }
        rig.wait(4000);
        let mut got = rig.empty("q");
        let subscriber = rig.attach(0, durable("s", topic("t")));
        got.extend(
            rig.empty("unread")
                .into_iter()
                .chain(rig.consume(subscriber)),
        );
        got.sort_by_key(Got::n);
        assert_eq!(counts(&got), [1, 1, 0, 0, 1, 0, 0]);
        rig.detach(subscriber);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_consumer_gets_nothing_until_the_store_knows_of_it() {
    on_disk("", |rig| {
        rig.fill("q", [message(0)]);
        rig.syncs = false;
        let consumer = rig.consumer(source("q"), 1);
        assert!(rig.take(consumer).is_empty());
        (rig.syncs, disk(rig).full) = (true, true);
        assert_eq!(counts(&rig.take(consumer)), [0]);
    });
}

#[test]
fn what_expired_while_the_bus_was_down_follows_the_configured_policy() {
    on_disk(
        "[[queue]]\nname = 'q'\ndead_letter_queue = 'failed'",
        |rig| {
            let mut expiring = with(0, |message| message.set_expiration(START as i64 + 500));
            expiring.set_dead_letter_eligible(true).unwrap();
            rig.fill("q", [expiring]);
            rig.now += 1000;
            rig.crash();
            assert_eq!(numbers(&rig.empty("failed")), [0]);
        },
    );
}

#[test]
fn a_detach_is_answered_once_its_acknowledgements_are_stored() {
    on_disk("", |rig| {
        rig.fill("q", [message(0)]);
        let consumer = rig.consumer(source("q"), 1);
        let got = rig.take(consumer);
        rig.syncs = false;
        rig.answer(&got, Outcome::Accepted);
        rig.detach(consumer);
        assert_eq!(rig.ends[consumer].detached, None);
        rig.syncs = true;
        rig.settle();
        assert_eq!(rig.ends[consumer].detached, Some(None));
        rig.crash();
        rig.assert_nothing_left();
    });
}

#[test]
fn a_commit_is_one_write() {
    for stored in [false, true] {
        on_disk("", |rig| {
            let (coordinator, id) = begin_transfer(rig);
            rig.syncs = false;
            assert_eq!(rig.discharge(coordinator, &id, false), None);
            if stored {
                rig.sync();
            }
            rig.syncs = true;
            rig.crash();
            let expected = if stored {
                [vec![2], vec![10], vec![11]]
            } else {
                [vec![0, 1, 2], vec![], vec![]]
            };
            assert_eq!(contents(rig), expected);
        });
    }
}

#[test]
fn a_few_messages_left_behind_do_not_keep_the_space_of_the_rest() {
    let rig = &mut Rig::new("", Some(Disk::default()));
    rig.fill(
        "q",
        (0..1000).map(|n| {
            with(n, |message| {
                message.set_property("keep", n % 100 == 0)?;
                message.set_bytes(&[0; 2000])
            })
        }),
    );
    let (before, consumer) = (
        disk(rig).bytes(),
        rig.consumer(selecting("q", "NOT keep"), 0),
    );
    let got = rig.pull(consumer, 1000);
    rig.answer(&got, Outcome::Accepted);
    rig.wait(100);
    assert!(disk(rig).bytes() < before / 50);
    rig.crash();
    assert_eq!(
        numbers(&rig.empty("q")),
        Vec::from_iter((0..1000).step_by(100))
    );
}

#[test]
fn a_full_disk_fails_sends_and_their_transactions_but_lets_consumers_go_on() {
    on_disk("", |rig| {
        let (coordinator, id) = begin_transfer(rig);
        let producer = rig.producer("a");
        disk(rig).full = true;
        assert_eq!(
            rejection(&rig.discharge(coordinator, &id, false)).0,
            condition::TRANSACTION_ROLLBACK
        );
        for level in [
            Reliability::AssuredPersistent,
            Reliability::ReliablePersistent,
        ] {
            let outcome = rig.send(producer, &at_level(7, level));
            let cause = "the store cannot be written: the disk is full";
            assert_eq!(rejection(&outcome), (condition::STORAGE_ERROR, cause));
        }

        let (id, consumer) = (rig.declare(coordinator), rig.consumer(source("in"), 1));
        let got = rig.take(consumer);
        rig.answer_in(Some(&id), &got, Outcome::Accepted);
        rig.post(producer, &message(8).encode().unwrap(), b"tag", None);
        assert_eq!(
            rig.discharge(coordinator, &id, false),
            Some(Outcome::Accepted)
        );

        disk(rig).full = false;
        assert_eq!(rig.send(producer, &message(9)), Some(Outcome::Accepted));
        rig.crash();
        assert_eq!(contents(rig), [vec![1, 2], vec![9], vec![]]);
    });
}

#[test]
fn acknowledgements_that_cannot_be_stored_are_reported_and_stored_later() {
    on_disk("", |rig| {
        rig.fill("q", (0..2).map(message));
        let consumer = rig.consumer(source("q"), 1);
        disk(rig).read_only = true;
        let got = rig.take(consumer);
        rig.answer(&got, Outcome::Accepted);
        rig.detach(consumer);
        assert_eq!(rig.detach_cause(consumer), condition::STORAGE_ERROR);
        disk(rig).read_only = false;
        rig.wait(1000);
        rig.crash();
        assert_eq!(numbers(&rig.empty("q")), [1]);
    });
}

#[test]
fn a_resend_is_stored_once_even_after_it_was_consumed() {
    everywhere("", |rig| {
        let producer = with_tokens(rig);
        for (client, counter) in [(1, 1), (1, 3), (1, 1), (1, 2), (2, 1), (1, 3)] {
            assert_eq!(
                send_token(rig, producer, client, counter),
                Some(Outcome::Accepted)
            );
        }
        assert_eq!(numbers(&rig.empty("q")), [1, 3, 2, 1]);
        if rig.disk.is_some() {
            rig.crash();
        }
        let (producer, foreign) = (with_tokens(rig), rig.producer("q"));
        for (producer, counter) in [(producer, 3), (producer, 4), (foreign, 2), (foreign, 2)] {
            send_token(rig, producer, 1, counter);
        }
        assert_eq!(numbers(&rig.empty("q")), [4, 2, 2]);
    });
}

#[test]
fn a_resend_shares_the_fate_of_a_send_that_is_being_stored() {
    on_disk("", |rig| {
        let producer = with_tokens(rig);
        rig.syncs = false;
        send_token(rig, producer, 1, 1);
        let batch = rig.broker.take_batch(false);
        assert_eq!(send_token(rig, producer, 1, 1), None);
        disk(rig).full = true;
        rig.store(batch);
        rig.syncs = true;
        assert_eq!(
            rejection(&rig.last_outcome(producer)).0,
            condition::STORAGE_ERROR
        );
        disk(rig).full = false;
        assert_eq!(send_token(rig, producer, 1, 2), Some(Outcome::Accepted));
        assert_eq!(numbers(&rig.empty("q")), [2]);
    });
}

#[test]
fn a_refused_send_stays_refused_so_that_it_cannot_follow_later_ones() {
    on_disk("", |rig| {
        let producer = with_tokens(rig);
        disk(rig).full = true;
        send_token(rig, producer, 1, 1);
        disk(rig).full = false;
        let tag = [1_u64.to_be_bytes(), 2_u64.to_be_bytes()].concat();
        rig.post(producer, b"malformed", &tag, None);
        assert_eq!(send_token(rig, producer, 1, 3), Some(Outcome::Accepted));
        for _ in 0..2 {
            let producer = with_tokens(rig);
            for counter in [1, 2] {
                let outcome = send_token(rig, producer, 1, counter);
                assert_eq!(rejection(&outcome).0, condition::PRECONDITION_FAILED);
            }
            rig.crash();
        }
        assert_eq!(numbers(&rig.empty("q")), [3]);
    });
}

#[test]
fn numbers_that_no_bus_writes_mean_a_damaged_store() {
    let backwards = [1_u64, 9, 8].map(u64::to_be_bytes).concat();
    for log in [(1 << 60, Vec::new()), (crate::bus::tokens::LOG, backwards)] {
        let mut disk = Disk::default();
        disk.logs.extend([log]);
        let recovered = crate::bus::broker::Broker::new(1, true).recover(&mut disk);
        assert!(recovered.unwrap_err().message().contains("damaged"));
    }
}

#[test]
fn a_stored_topic_or_selector_that_does_not_parse_means_a_damaged_store() {
    use crate::amqp::Value::{Bool, List, Null, String};
    let read = |topic: &str, selector: &str| {
        let [name, topic, selector] = ["audit", topic, selector].map(|it| String(it.into()));
        let stored = List(vec![Null, name, topic, selector, Null, Null, Bool(true)]);
        let read = crate::bus::broker::subscription::Subscription::from_value(&stored);
        read.map(drop).map_err(|cause| cause.kind())
    };
    assert_eq!(read("a/b", "n = 1"), Ok(()));
    assert_eq!(read("a\0b", "n = 1"), Err(crate::ErrorKind::Storage));
    assert_eq!(read("a/b", "n ="), Err(crate::ErrorKind::Storage));
}

#[test]
fn the_log_of_tokens_stays_small() {
    let rig = &mut Rig::new("", Some(Disk::default()));
    let producer = with_tokens(rig);
    (0..3000).for_each(|counter| _ = send_token(rig, producer, 1, counter));
    assert!(disk(rig).logs[&crate::bus::tokens::LOG].len() < 30_000);
    rig.crash();
    let producer = with_tokens(rig);
    (0..3000)
        .step_by(99)
        .for_each(|counter| _ = send_token(rig, producer, 1, counter));
    assert_eq!(rig.empty("q").len(), 3000);
}
