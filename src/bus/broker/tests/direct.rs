//! Direct messages, and subscribers that are too slow for them.

use super::subscribers::*;

/// Each number, negated if it follows a gap.
fn marked(got: &[Got]) -> Vec<i32> {
    let sign = |got: &Got| {
        if got.message.broker_discard().unwrap() {
            -1
        } else {
            1
        }
    };
    got.iter().map(|got| got.n() * sign(got)).collect()
}

fn buffering(rig: &mut Rig, count: u32, overflow: &str) -> usize {
    let properties = [
        ("direct-buffer", Value::UInt(count)),
        ("direct-overflow", text(overflow)),
    ];
    rig.attach(0, asking(topic("t"), &properties))
}

#[test]
fn a_full_buffer_drops_as_asked_and_marks_the_message_after_the_gap() {
    everywhere("", |rig| {
        let [oldest, newest] = ["drop_oldest", "drop_newest"].map(|how| buffering(rig, 3, how));
        rig.publish("t", (1..=6).map(message).map(direct));
        assert_eq!(marked(&rig.pull(oldest, 9)), [-4, 5, 6]);
        assert_eq!(marked(&rig.pull(newest, 9)), [1, 2, 3]);
        rig.publish("t", (7..=8).map(message).map(direct));
        assert_eq!(marked(&rig.pull(oldest, 9)), [7, 8]);
        assert_eq!(marked(&rig.pull(newest, 9)), [-7, 8]);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_lower_class_goes_first_and_guaranteed_messages_never() {
    everywhere("", |rig| {
        let end = buffering(rig, 3, "drop_oldest");
        let class = |n, class| direct(with(n, |it| it.set_class_of_service(class)));
        rig.publish("t", [class(1, 2), class(2, 0), class(3, 1), class(4, 1)]);
        rig.publish("t", [message(5), class(6, 2), class(7, 0)]);
        assert_eq!(marked(&rig.consume(end)), [1, -4, 5, 6]);
    });
}

#[test]
fn eliding_keeps_the_newest_of_each_topic_for_a_slow_subscriber_only() {
    let rig = &mut Rig::new("", None);
    let eliding = || asking(topic("t/*"), &[("eliding", Value::Bool(true))]);
    let (slow, quick) = (rig.attach(0, eliding()), rig.attach(0, eliding()));
    let plain = rig.consumer(topic("t/*"), 0);
    rig.grant(quick, 99);
    let eligible = |n| direct(with(n, |it| it.set_eliding_eligible(true)));
    rig.publish("t/a", [eligible(1), direct(message(2)), eligible(3)]);
    rig.publish("t/b", [eligible(4), eligible(5)]);
    rig.publish("t/a", [eligible(6)]);
    assert_eq!(marked(&rig.pull(slow, 9)), [2, 5, 6]);
    assert_eq!(marked(&rig.take(quick)), [1, 2, 3, 4, 5, 6]);
    assert_eq!(marked(&rig.pull(plain, 9)), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_burst_costs_a_ready_subscriber_nothing_whatever_its_neighbours_do() {
    let rig = &mut Rig::new("", None);
    let deaf = rig.connect();
    let stalled = rig.attach(deaf, receiving(topic("t")));
    rig.grant(stalled, 1_000_000);
    rig.clients[deaf].reads = false;
    let ready = buffering(rig, 2, "drop_oldest");
    rig.grant(ready, 1_000_000);
    for round in 0..40 {
        let sent = round * 12 + 1..=round * 12 + 12;
        rig.publish("t", sent.clone().map(|n| direct(sized(n, 65_536))));
        assert_eq!(marked(&rig.take(ready)), Vec::from_iter(sent));
    }
    rig.clients[deaf].reads = true;
    let got = marked(&rig.take(stalled));
    // A mebibyte was on its way, and 16 waited.
    assert!(got.len() <= 17 * 16 + 1, "{}", got.len());
    assert_eq!(got.iter().filter(|n| **n < 0).count(), 1);
    assert_eq!(got.last(), Some(&480));
}

#[test]
fn direct_messages_are_not_stored_numbered_or_kept_for_the_absent() {
    on_disk("[[topic]]\nname = 't'\nretain_age = '1h'", |rig| {
        rig.register("absent", topic("t"));
        let present = rig.attach(0, durable("present", topic("t")));
        let commits = rig.disk.as_ref().unwrap().commits;
        let expired = with(0, |it| it.set_expiration(START as i64 + 5));
        rig.publish("t", [direct(expired), direct(message(1))]);
        rig.wait(100);
        let got = rig.pull(present, 9);
        assert_eq!(marked(&got), [1]);
        assert_eq!(got[0].message.system_id().unwrap(), None);
        assert_eq!(got[0].message.topic_sequence_number().unwrap(), Some(2));
        assert_eq!(rig.disk.as_ref().unwrap().commits, commits);
        let absent = rig.attach(0, durable("absent", topic("t")));
        assert!(rig.pull(absent, 9).is_empty());
    });
}
