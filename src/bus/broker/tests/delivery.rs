//! Which message goes to which consumer, and when.

use super::rig::*;
use crate::amqp::SEND_SETTLED;

const NOT_HERE: Outcome = Outcome::Modified {
    delivery_failed: false,
    undeliverable_here: true,
    annotations: None,
};

fn grouped(n: i32, group: &str) -> Message {
    with(n, |message| message.set_group_id(group))
}

fn at(time: u64) -> i64 {
    (START + time) as i64
}

#[test]
fn messages_of_any_size_come_in_order_and_intact() {
    everywhere("", |rig| {
        let size = |n: i32| [0, 100, 5000, 300_000][if n % 50 == 0 { 3 } else { n as usize % 3 }];
        rig.fill("q", (0..400).map(|n| sized(n, size(n))));
        let got = rig.empty("q");
        assert_eq!(numbers(&got), Vec::from_iter(0..400));
        assert!(
            got.iter()
                .all(|got| got.message.content().unwrap() == vec![got.n() as u8; size(got.n())])
        );
        rig.assert_nothing_left();
    });
}

#[test]
fn priorities_are_ten_bands() {
    everywhere("", |rig| {
        let priorities = [0, 9, 4, 200, 5, 9, 0];
        rig.fill(
            "q",
            (0..7).map(|n| with(n, |message| message.set_priority(priorities[n as usize]))),
        );
        let consumer = rig.consumer(source("q"), 4);
        assert_eq!(numbers(&rig.take(consumer)), [1, 3, 5, 4]);
        rig.fill(
            "q",
            [message(7), with(8, |message| message.set_priority(8))],
        );
        assert_eq!(numbers(&rig.pull(consumer, 9)), [8, 2, 7, 0, 6]);
    });
}

#[test]
fn consumers_share_in_turn_as_far_as_their_credit_goes() {
    everywhere("", |rig| {
        let consumers = [1, 100, 100].map(|credit| rig.consumer(source("q"), credit));
        rig.fill("q", (0..7).map(message));
        let shares = consumers.map(|consumer| numbers(&rig.take(consumer)));
        assert_eq!(shares, [vec![0], vec![1, 3, 5], vec![2, 4, 6]]);
        rig.grant(consumers[1], 0);
        rig.fill("q", (7..9).map(message));
        assert_eq!(numbers(&rig.take(consumers[2])), [7, 8]);
    });
}

#[test]
fn consumers_that_take_one_at_a_time_alternate() {
    everywhere("", |rig| {
        let consumers = [1, 1].map(|credit| rig.consumer(source("q"), credit));
        for n in 0..6 {
            rig.fill("q", [message(n)]);
            let consumer = consumers[n as usize % 2];
            assert_eq!(numbers(&rig.take(consumer)), [n]);
            rig.grant(consumer, 1);
        }
    });
}

#[test]
fn returned_messages_go_back_in_place_and_only_failures_count() {
    everywhere("", |rig| {
        rig.fill("q", (0..5).map(message));
        let consumer = rig.consumer(source("q"), 4);
        let got = rig.take(consumer);
        rig.answer(&got[3..], Outcome::Released);
        rig.answer(&got[..1], Outcome::FAILED);
        rig.answer(&got[1..2], Outcome::Accepted);
        rig.answer(&got[1..2], Outcome::Released);
        rig.detach(consumer);
        let again: Vec<_> = rig
            .empty("q")
            .iter()
            .map(|got| (got.n(), got.count()))
            .collect();
        assert_eq!(again, [(0, 1), (2, 1), (3, 0), (4, 0)]);
        rig.assert_nothing_left();
    });
}

#[test]
fn without_a_default_outcome_only_a_lost_link_counts_as_a_failure() {
    everywhere("", |rig| {
        rig.fill("q", [message(0)]);
        let plain = Source {
            default_outcome: None,
            ..source("q")
        };
        let consumer = rig.consumer(plain.clone(), 1);
        rig.detach(consumer);
        let client = rig.connect();
        let consumer = rig.attach(client, receiving(plain));
        assert_eq!(rig.pull(consumer, 1)[0].count(), 0);
        rig.cut(client);
        assert_eq!(rig.empty("q")[0].count(), 1);
    });
}

#[test]
fn a_message_undeliverable_here_goes_only_to_others() {
    everywhere("", |rig| {
        rig.fill("q", (0..2).map(message));
        let (first, second) = (rig.consumer(source("q"), 0), rig.consumer(source("q"), 0));
        let got = rig.pull(first, 1);
        rig.answer(&got, NOT_HERE);
        assert_eq!(numbers(&rig.pull(first, 5)), [1]);
        let got = rig.pull(second, 5);
        rig.answer(&got, Outcome::Released);
        assert!(rig.pull(first, 5).is_empty());
        assert_eq!(numbers(&rig.pull(second, 5)), [0]);
    });
}

fn fate(got: &Got) -> (i32, String, String) {
    let origin = got.message.dead_letter_origin().unwrap().unwrap();
    let reason = got.message.dead_letter_reason().unwrap().unwrap();
    (got.n(), origin.name().into(), reason.into())
}

#[test]
fn the_tenth_failure_is_dead_lettered_and_then_stays() {
    everywhere("", |rig| {
        rig.fill("q", [sized(0, 10_000)]);
        for (queue, deliveries) in [("q", 10), ("DLQ", 30)] {
            let consumer = rig.consumer(source(queue), 0);
            for count in 0..deliveries {
                let got = rig.pull(consumer, 5);
                assert_eq!(got[0].count(), count);
                rig.answer(&got, Outcome::FAILED);
            }
            rig.detach(consumer);
        }
        assert!(rig.empty("q").is_empty());
        let letters = rig.empty("DLQ");
        assert_eq!(
            fate(&letters[0]),
            (0, "q".into(), "it failed in 10 deliveries".into())
        );
        assert_eq!(letters[0].message.content().unwrap(), [0; 10_000]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_rejected_message_is_dead_lettered_unless_it_asks_not_to_be() {
    everywhere(
        "[[queue]]\nname = 'q*'\ndead_letter_queue = 'failed'",
        |rig| {
            let expiring = with(0, |message| message.set_expiration(at(1000)));
            rig.fill(
                "q",
                [
                    expiring,
                    with(1, |message| message.set_dead_letter_eligible(false)),
                ],
            );
            let consumer = rig.consumer(source("q"), 5);
            let got = rig.take(consumer);
            let error = Condition::new(condition::INTERNAL_ERROR, "no such customer");
            rig.answer(&got, Outcome::Rejected(Some(Box::new(error))));
            rig.wait(5000);
            let letters: Vec<_> = rig.empty("failed").iter().map(fate).collect();
            assert_eq!(letters, [(0, "q".into(), "no such customer".into())]);
            rig.assert_nothing_left();
        },
    );
}

#[test]
fn expired_messages_leave_without_a_consumer() {
    everywhere("", |rig| {
        let expiring = |n, time| with(n, |message| message.set_expiration(at(time)));
        let mut eligible = expiring(1, 2000);
        eligible.set_dead_letter_eligible(true).unwrap();
        rig.fill(
            "q",
            [
                expiring(0, 1000),
                eligible,
                expiring(2, 600_000),
                message(3),
            ],
        );
        rig.wait(1999);
        assert!(rig.empty("DLQ").is_empty());
        rig.wait(61_000);
        assert_eq!(
            fate(&rig.empty("DLQ")[0]),
            (1, "q".into(), "it expired".into())
        );
        assert_eq!(numbers(&rig.empty("q")), [2, 3]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_message_that_expired_while_out_is_not_delivered_again() {
    everywhere("", |rig| {
        rig.fill("q", [with(0, |message| message.set_expiration(at(100)))]);
        let consumer = rig.consumer(source("q"), 5);
        let got = rig.take(consumer);
        rig.wait(100);
        rig.answer(&got, Outcome::Released);
        assert!(rig.take(consumer).is_empty());
        rig.assert_nothing_left();
    });
}

#[test]
fn delayed_messages_come_at_their_time_and_in_order() {
    everywhere("", |rig| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut times: Vec<(u64, i32)> = (0..300)
            .map(|n| (1 + (random.u64(..1 << 32) >> random.u32(..32)), n))
            .collect();
        let delayed =
            |&(time, n): &(u64, i32)| with(n, |message| message.set_delivery_time(at(time)));
        rig.fill("q", times.iter().map(delayed));
        times.sort_unstable();
        let consumer = rig.consumer(source("q"), 1000);
        for due in times.chunk_by(|a, b| a.0 == b.0) {
            rig.wait(START + due[0].0 - 1 - rig.now);
            assert!(rig.take(consumer).is_empty());
            rig.wait(1);
            let got = rig.take(consumer);
            assert_eq!(numbers(&got), Vec::from_iter(due.iter().map(|(_, n)| *n)));
            rig.answer(&got, Outcome::Accepted);
        }
        rig.assert_nothing_left();
    });
}

#[test]
fn a_group_stays_with_one_consumer_until_it_leaves() {
    everywhere("", |rig| {
        let (first, second) = (rig.consumer(source("q"), 2), rig.consumer(source("q"), 100));
        rig.fill(
            "q",
            ["a", "b", "a", "a", "b", "c"]
                .iter()
                .zip(0..)
                .map(|(group, n)| grouped(n, group)),
        );
        assert_eq!(numbers(&rig.take(first)), [0, 2]);
        assert_eq!(numbers(&rig.take(second)), [1, 4, 5]);
        rig.detach(first);
        assert_eq!(numbers(&rig.take(second)), [0, 2, 3]);
    });
}

#[test]
fn a_group_waits_for_the_transaction_of_a_consumer_that_left() {
    everywhere("", |rig| {
        rig.fill("q", [grouped(0, "a"), grouped(1, "a")]);
        let (first, second) = (rig.consumer(source("q"), 1), rig.consumer(source("q"), 5));
        let coordinator = rig.coordinator(0);
        let (id, got) = (rig.declare(coordinator), rig.take(first));
        rig.answer_in(Some(&id), &got, Outcome::Accepted);
        rig.detach(first);
        assert!(rig.take(second).is_empty());
        rig.discharge(coordinator, &id, true);
        assert_eq!(numbers(&rig.take(second)), [0, 1]);
    });
}

#[test]
fn selectors_see_new_and_returned_messages() {
    everywhere("", |rig| {
        rig.fill("q", (0..300).map(message));
        let all = rig.consumer(source("q"), 2);
        let some = rig.consumer(selecting("q", "n < 2 OR n > 298"), 100);
        assert_eq!(numbers(&rig.take(some)), [299]);
        rig.fill("q", [message(-1), message(5)]);
        rig.detach(all);
        assert_eq!(numbers(&rig.take(some)), [-1, 0, 1]);
    });
}

#[test]
fn a_selector_sees_more_returned_messages_than_it_keeps_note_of() {
    let rig = &mut Rig::new("", None);
    rig.fill("q", (0..20_000).map(message));
    let all = rig.consumer(source("q"), 19_000);
    let some = rig.consumer(selecting("q", "n = 3 OR n = 18000 OR n = 19999"), 100);
    rig.detach(all);
    assert_eq!(numbers(&rig.take(some)), [19_999, 3, 18_000]);
}

#[test]
fn a_selector_reads_a_backlog_on_disk_once() {
    let rig = &mut Rig::new("cache_bytes = '256 KiB'", Some(Disk::default()));
    rig.fill("q", (0..5000).map(|n| sized(n, 200)));
    let (all, rare) = (
        rig.consumer(source("q"), 0),
        rig.consumer(selecting("q", "n < 0"), 1000),
    );
    for n in 1..50 {
        let got = rig.pull(all, 1);
        rig.answer(&got, Outcome::Released);
        rig.fill("q", [message(-n)]);
        assert_eq!(numbers(&rig.take(rare)), [-n]);
    }
    let disk = rig.disk.as_ref().unwrap();
    assert!(
        disk.bytes_read < 2 * disk.bytes(),
        "{} of {}",
        disk.bytes_read,
        disk.bytes()
    );
}

#[test]
fn browsing_takes_nothing() {
    everywhere("", |rig| {
        rig.fill("q", (0..300).map(|n| grouped(n, "a")));
        let copy = Source {
            distribution_mode: Some("copy".into()),
            ..selecting("q", "n >= 10")
        };
        let browser = rig.consumer(copy.clone(), 0);
        let answer = rig.ends[browser].answer.clone().unwrap();
        let echoed = answer.source.unwrap();
        assert_eq!(
            (echoed.distribution_mode, echoed.filter),
            (copy.distribution_mode, copy.filter)
        );
        assert_eq!(answer.snd_settle_mode, Some(SEND_SETTLED));
        assert_eq!(numbers(&rig.pull(browser, 1000)), Vec::from_iter(10..300));
        assert!(rig.pull(browser, 1000).is_empty());
        assert_eq!(rig.empty("q").len(), 300);
    });
}

#[test]
fn a_presettled_consumer_takes_messages_for_good() {
    everywhere("", |rig| {
        rig.fill("q", (0..3).map(message));
        let consumer = rig.attach(
            0,
            Attach {
                snd_settle_mode: Some(SEND_SETTLED),
                ..receiving(source("q"))
            },
        );
        assert_eq!(rig.pull(consumer, 5).len(), 3);
        rig.assert_nothing_left();
    });
}

#[test]
fn the_first_exclusive_consumer_gets_everything() {
    let exclusive = Source {
        capabilities: ["exclusive"].into(),
        ..source("q")
    };
    for (config, source) in [
        ("", exclusive),
        ("[[queue]]\nname = 'q'\nexclusive = true", source("q")),
    ] {
        everywhere(config, |rig| {
            let (first, second) = (
                rig.consumer(source.clone(), 2),
                rig.consumer(source.clone(), 9),
            );
            rig.fill("q", (0..3).map(message));
            assert_eq!(numbers(&rig.take(first)), [0, 1]);
            assert!(rig.pull(second, 9).is_empty());
            rig.grant(second, 9);
            rig.detach(first);
            assert_eq!(numbers(&rig.take(second)), [0, 1, 2]);
        });
    }
}
