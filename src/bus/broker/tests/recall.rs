//! The topic cache, and replay.

use super::subscribers::*;
use condition::PRECONDITION_FAILED;

const CACHED: &str = "[[topic]]\nname = 'p/>'\ncache_messages = 3";
const RETAINED: &str = "[[topic]]\nname = 't/>'\nretain_age = '1m'\nretain_bytes = 20000\n\
    [[queue]]\nname = 'q'\nretain_age = '1m'";

fn last(source: Source, count: u32) -> Attach {
    let properties = [
        ("cache-last", Value::UInt(count)),
        ("cache-request-id", Value::Long(7)),
    ];
    asking(source, &properties)
}

fn replay(source: Source, start: Value) -> Attach {
    asking(source, &[("replay", start)])
}

fn after(got: &Got) -> Value {
    text(&got.message.system_id().unwrap().unwrap())
}

fn fetch(rig: &mut Rig, attach: Attach) -> Vec<Got> {
    let end = rig.attach(0, attach);
    let got = rig.consume(end);
    rig.detach(end);
    got
}

fn suspects(got: &[Got]) -> Vec<bool> {
    Vec::from_iter(got.iter().map(|it| it.message.is_suspect().unwrap()))
}

#[test]
fn the_last_of_each_topic_come_marked_and_before_live_ones() {
    everywhere(CACHED, |rig| {
        rig.publish("p/a", (0..4).map(message).map(direct));
        rig.publish("p/b", [sized(4, 9000)]);
        rig.publish("p/a", [message(5)]);
        let end = rig.attach(0, last(topic("p/*"), 2));
        rig.publish(
            "p/b",
            [direct(message(6)), with(7, |it| it.set_priority(9))],
        );
        let got = rig.consume(end);
        assert_eq!(numbers(&got), [3, 4, 5, 6, 7]);
        for Got { message, .. } in &got[..3] {
            assert_eq!(
                (message.is_cached(), message.cache_request_id()),
                (Ok(true), Ok(Some(7)))
            );
        }
        assert_eq!(got[3].message.is_cached(), Ok(false));
        assert_eq!(got[2].message.topic_sequence_number(), Ok(Some(5)));
        assert_eq!(suspects(&got), [false; 5]);
        assert_eq!(
            numbers(&fetch(rig, last(topic_where("p/a", "n <> 3"), 9))),
            [2, 5]
        );
        rig.assert_nothing_left();
    });
}

#[test]
fn a_cache_that_has_lost_messages_is_suspect_until_it_has_enough_again() {
    let check = |rig: &mut Rig| {
        assert_eq!(suspects(&fetch(rig, last(topic("p/a"), 2))), [true]);
        assert_eq!(suspects(&fetch(rig, last(topic("p/a"), 1))), [false]);
    };
    on_disk(CACHED, |rig| {
        rig.publish("p/a", [direct(message(0))]);
        rig.crash();
        rig.publish("p/a", [direct(message(1))]);
        check(rig);
    });
    let rig = &mut Rig::new(&format!("max_topic_cache_bytes = 3000\n{CACHED}"), None);
    rig.publish("p/a", [sized(0, 1000), sized(1, 1000)]);
    rig.publish("p/b", [sized(2, 1000)]);
    check(rig);
}

#[test]
fn what_is_not_configured_is_refused() {
    let rig = &mut Rig::new(&format!("{CACHED}\n{RETAINED}"), None);
    for source in [topic("t/a"), topic("x/>"), topic("p"), source("q")] {
        rig.assert_refused(0, last(source, 1), PRECONDITION_FAILED, "cache_messages");
    }
    for source in [topic("p/>"), source("other")] {
        let attach = replay(source, text("beginning"));
        rig.assert_refused(0, attach, PRECONDITION_FAILED, "retain_bytes");
    }
    let foreign = replay(
        source("q"),
        text("rmid1:00000-00000000009-00000000-00000000"),
    );
    rig.assert_refused(0, foreign, PRECONDITION_FAILED, "not given by this bus");
    rig.assert_nothing_left();
}

#[test]
fn a_replay_starts_where_asked_and_goes_on_live() {
    everywhere(RETAINED, |rig| {
        rig.publish("t/a", [message(0), with(1, |it| it.set_persistent(false))]);
        rig.wait(1000);
        rig.publish(
            "t/b",
            [with(2, |it| it.set_priority(9)), direct(message(99))],
        );
        rig.publish("t/a", [sized(3, 9000)]);
        let before = fetch(rig, replay(topic("t/*"), text("beginning")));
        if rig.disk.is_some() {
            rig.crash();
        }
        let ends = [
            replay(topic("t/*"), text("beginning")),
            replay(topic("t/*"), Value::Timestamp(START as i64 + 1000)),
            replay(topic("t/a"), after(&before[0])),
            replay(topic_where("t/*", "n <> 1 AND n <> 3"), Value::Timestamp(0)),
        ]
        .map(|attach| rig.attach(0, attach));
        rig.publish("t/a", [message(4)]);
        let expected: [&[i32]; 4] = [&[0, 1, 2, 3, 4], &[2, 3, 4], &[1, 3, 4], &[0, 2, 4]];
        assert_eq!(ends.map(|end| numbers(&rig.consume(end))), expected);
        rig.wait(61_000);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_replay_from_before_what_is_retained_is_refused_and_one_under_way_loses_nothing() {
    everywhere(RETAINED, |rig| {
        rig.publish("t/a", (0..2).map(|n| sized(n, 9000)));
        let early = fetch(rig, replay(topic("t/a"), text("beginning")));
        let slow = Attach {
            properties: replay(topic("t/a"), text("beginning")).properties,
            ..durable("slow", topic("t/a"))
        };
        let end = rig.attach(0, slow.clone());
        rig.leave(end);
        rig.publish("t/a", (2..4).map(|n| sized(n, 9000)));
        if rig.disk.is_some() {
            rig.crash();
        }
        for start in [after(&early[0]), Value::Timestamp(START as i64)] {
            let attach = replay(topic("t/>"), start);
            rig.assert_refused(0, attach, PRECONDITION_FAILED, "before what is retained");
        }
        for start in [after(&early[1]), text("beginning")] {
            assert_eq!(numbers(&fetch(rig, replay(topic("t/a"), start))), [2, 3]);
        }
        rig.wait(61_000);
        assert!(fetch(rig, replay(topic("t/a"), text("beginning"))).is_empty());
        assert_eq!(numbers(&fetch(rig, slow)), [0, 1, 2, 3]);
        rig.assert_nothing_left();
    });
}

#[test]
fn replaying_a_queue_takes_nothing_from_it() {
    everywhere(RETAINED, |rig| {
        rig.fill("q", (0..2).map(message));
        let consumed = rig.empty("q");
        rig.fill("q", [message(2)]);
        if rig.disk.is_some() {
            rig.crash();
        }
        let end = rig.attach(0, replay(source("q"), after(&consumed[0])));
        rig.fill("q", [message(3)]);
        assert_eq!(numbers(&rig.consume(end)), [1, 2, 3]);
        assert_eq!(numbers(&rig.empty("q")), [2, 3]);
        rig.wait(61_000);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_history_outlasts_its_configuration_until_it_has_a_gap() {
    on_disk(RETAINED, |rig| {
        rig.fill("q", [message(0)]);
        rig.restart_with("");
        rig.wait(1000);
        rig.restart_with(RETAINED);
        let kept = fetch(rig, replay(source("q"), text("beginning")));
        assert_eq!(numbers(&kept), [0]);
        rig.restart_with("");
        rig.fill("q", [message(1)]);
        rig.restart_with(RETAINED);
        rig.assert_refused(
            0,
            replay(source("q"), after(&kept[0])),
            PRECONDITION_FAILED,
            "before",
        );
        assert_eq!(numbers(&rig.empty("q")), [0, 1]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_message_that_the_store_refuses_is_not_delivered_cached_or_retained() {
    on_disk(
        &format!("{RETAINED}\n[[topic]]\nname = 't/a'\ncache_messages = 5"),
        |rig| {
            let live = rig.attach(0, durable("s", topic("t/a")));
            let producer = rig.attach(0, to_topic("t/a"));
            rig.send(producer, &message(0));
            rig.disk.as_mut().unwrap().full = true;
            assert_eq!(
                rejection(&rig.send(producer, &message(1))).0,
                condition::STORAGE_ERROR
            );
            rig.disk.as_mut().unwrap().full = false;
            rig.wait(2000);
            rig.send(producer, &message(2));
            assert_eq!(numbers(&rig.consume(live)), [0, 2]);
            assert_eq!(numbers(&fetch(rig, last(topic("t/a"), 5))), [0, 2]);
            assert_eq!(
                numbers(&fetch(rig, replay(topic("t/a"), text("beginning")))),
                [0, 2]
            );
        },
    );
}
