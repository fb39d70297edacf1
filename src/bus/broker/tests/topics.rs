//! Subscriptions, and guaranteed messages on topics.

use std::collections::VecDeque;

use super::subscribers::*;
use crate::message::SystemId;

fn shared(name: &str, pattern: &str) -> Attach {
    let source = Source {
        capabilities: ["topic", "shared", "global"].into(),
        ..source(pattern)
    };
    durable(name, source)
}

fn id_of(got: &Got) -> SystemId {
    got.message.system_id().unwrap().unwrap().parse().unwrap()
}

#[test]
fn each_subscription_gets_what_it_matches_and_selects() {
    everywhere("", |rig| {
        rig.publish("p/eu", [message(9)]);
        let sources = [topic("p/>"), topic("//fx"), topic_where("p//.", "n > 0")];
        let [below, fx, selective] = sources.map(|source| rig.consumer(source, 0));
        let discriminated = with(1, |it| it.set_discriminator("eu/fx"));
        rig.publish("p/eu", [message(0)]);
        rig.publish("p", [discriminated, sized(2, 10_000)]);
        assert_eq!(numbers(&rig.consume(below)), [0, 1]);
        assert_eq!(numbers(&rig.consume(fx)), [1]);
        assert_eq!(numbers(&rig.consume(selective)), [1, 2]);
        rig.publish("p/eu", [message(3)]);
        rig.assert_nothing_left();
    });
}

#[test]
fn fan_out_keeps_one_copy_in_memory_and_on_disk() {
    everywhere("", |rig| {
        (0..50).for_each(|n| rig.register(&format!("s{n}"), topic("t")));
        rig.publish("t", (0..100).map(|n| sized(n, 4000)));
        let disk = rig.disk.as_ref().map_or(0, Disk::bytes) as u64;
        let memory = rig.broker.backlog.memory();
        assert!(memory.max(disk) < 2 * 400_000, "{memory} {disk}");
        for n in 0..50 {
            let end = rig.attach(0, durable(&format!("s{n}"), topic("t")));
            if n % 10 == 9 {
                let got = rig.consume(end);
                assert_eq!(numbers(&got), Vec::from_iter(0..100));
                assert_eq!(*got[99].message.content().unwrap(), [99; 4000]);
            }
            rig.detach(end);
        }
        rig.assert_nothing_left();
    });
}

#[test]
fn a_durable_subscription_survives_a_crash_with_its_filters_and_numbering() {
    on_disk("", |rig| {
        let source = || no_local(topic_where("t/*", "n <> 1"));
        let owner = rig.connect_named("owner");
        rig.attach(owner, durable("s", source()));
        rig.consumer(topic("t/*"), 0);
        let transient = with(2, |it| it.set_persistent(false));
        rig.publish("t/a", [message(0), message(1), transient, message(3)]);
        rig.crash();
        let owner = rig.connect_named("owner");
        let own = rig.attach(owner, to_topic("t/a"));
        rig.send(own, &message(4));
        rig.publish("t/a", [message(1), message(5)]);
        let end = rig.attach(owner, durable("s", source()));
        let got = rig.consume(end);
        assert_eq!(numbers(&got), [0, 3, 5]);
        let sequence = got.iter().map(|it| it.message.topic_sequence_number());
        assert_eq!(Vec::from_iter(sequence), [1, 4, 7].map(|n| Ok(Some(n))));
        assert!(id_of(&got[0]) < id_of(&got[1]) && id_of(&got[1]) < id_of(&got[2]));
        rig.detach(end);
        rig.crash();
        rig.assert_nothing_left();
    });
}

#[test]
fn a_durable_subscription_is_answered_only_once_it_is_stored() {
    on_disk("", |rig| {
        rig.syncs = false;
        let end = rig.attach(0, durable("s", topic("t")));
        rig.grant(end, 5);
        let producer = rig.attach(0, to_topic("t"));
        rig.send(producer, &direct(message(0)));
        assert!(rig.ends[end].answer.is_none() && rig.take(end).is_empty());
        rig.syncs = true;
        assert_eq!(numbers(&rig.take(end)), [0]);
        rig.disk.as_mut().unwrap().read_only = true;
        let unstored = durable("u", topic("t"));
        rig.assert_refused(0, unstored, condition::STORAGE_ERROR, "store");
    });
}

#[test]
fn named_subscriptions_follow_the_rules_of_jms() {
    use condition::{NOT_ALLOWED, NOT_FOUND, RESOURCE_LOCKED};
    everywhere("", |rig| {
        let (twin, other) = (rig.connect(), rig.connect_named("other"));
        let first = rig.attach(0, durable("s", topic("t")));
        rig.assert_refused(
            twin,
            durable("s", topic("t")),
            RESOURCE_LOCKED,
            "not shared",
        );
        let (busy, unknown) = (rig.unsubscribe(twin, "s"), rig.unsubscribe(other, "s"));
        assert_eq!(rig.detach_cause(busy), RESOURCE_LOCKED);
        assert_eq!(rig.detach_cause(unknown), NOT_FOUND);
        rig.publish("t", [message(0)]);
        rig.leave(first);
        let changed = rig.attach(0, durable("s", topic_where("t", "n < 5")));
        rig.publish("t", [message(1)]);
        assert_eq!(numbers(&rig.pull(changed, 9)), [1]);
        rig.leave(changed);
        let done = rig.unsubscribe(0, "s");
        assert_eq!(rig.ends[done].detached, Some(None));

        let a = rig.attach(0, shared("g|global", "t"));
        let b = rig.attach(other, shared("g|global2", "t"));
        rig.assert_refused(
            0,
            shared("g|global3", "u"),
            RESOURCE_LOCKED,
            "another topic",
        );
        [a, b].into_iter().for_each(|end| rig.grant(end, 9));
        rig.publish("t", (0..4).map(message));
        assert_eq!((rig.take(a).len(), rig.take(b).len()), (2, 2));
        rig.detach(a);
        assert_eq!(rig.take(b).len(), 2);
        rig.leave(b);
        rig.unsubscribe(twin, "g|global");

        rig.register("s", topic("t"));
        let mut as_shared = shared("s", "t");
        as_shared.source.as_mut().unwrap().capabilities = ["topic", "shared"].into();
        rig.assert_refused(0, as_shared, NOT_ALLOWED, "is not shared");
        rig.unsubscribe(0, "s");
        rig.assert_nothing_left();
    });
}

#[test]
fn bad_topics_are_refused_with_their_cause() {
    use condition::{INVALID_FIELD, NOT_FOUND};
    let rig = &mut Rig::new("", None);
    rig.assert_refused(0, to_topic("a/*"), INVALID_FIELD, "wildcard");
    rig.assert_refused(0, receiving(topic("a///b")), INVALID_FIELD, "slashes");
    rig.assert_refused(
        0,
        receiving(source("$subscription.1")),
        NOT_FOUND,
        "own use",
    );
    for (name, value) in [
        ("direct-buffer", Value::UInt(0)),
        ("direct-buffer", Value::Int(-1)),
        ("direct-overflow", text("drop_all")),
        ("eliding", text("yes")),
        ("cache-last", text("3")),
        ("replay", text("yesterday")),
    ] {
        let dynamic = Source {
            dynamic: true,
            ..topic("")
        };
        for source in [topic("t"), dynamic] {
            rig.assert_refused(
                0,
                asking(source, &[(name, value.clone())]),
                INVALID_FIELD,
                name,
            );
        }
    }
    let producer = rig.attach(0, to_topic("a"));
    let outcome = rig.send(producer, &with(0, |it| it.set_discriminator("b/>")));
    assert!(rejection(&outcome).1.contains("wildcard"));
    rig.assert_nothing_left();
}

#[test]
fn a_temporary_topic_is_private_and_goes_with_its_link() {
    everywhere("", |rig| {
        let target = Target {
            dynamic: true,
            capabilities: ["temporary-topic"].into(),
            ..Target::default()
        };
        let owner = rig.attach(0, sending(target));
        let answer = rig.ends[owner].answer.clone().unwrap();
        let Some(TargetOrCoordinator::Target(Target { address, .. })) = answer.target else {
            panic!("no target")
        };
        let (name, other) = (address.unwrap(), rig.connect());
        let own = rig.consumer(topic(&format!("{name}//.")), 0);
        let everything = rig.attach(other, receiving(topic("//.")));
        rig.assert_refused(
            other,
            receiving(topic(&name)),
            condition::RESOURCE_LOCKED,
            "made",
        );
        let replier = rig.attach(other, to(&name));
        rig.send(replier, &with(1, |it| it.set_discriminator("suffix")));
        assert_eq!(numbers(&rig.pull(own, 9)), [1]);
        assert!(rig.pull(everything, 9).is_empty());
        rig.detach(owner);
        for end in [own, replier] {
            assert_eq!(rig.detach_cause(end), condition::RESOURCE_DELETED);
        }
        rig.assert_refused(other, to_topic(&name), condition::NOT_FOUND, "no longer");
        rig.assert_nothing_left();
    });
}

#[test]
fn a_full_subscription_holds_back_only_guaranteed_messages_on_its_topics() {
    everywhere("[[topic]]\nname = 't'\nmax_bytes = 10000", |rig| {
        let stalled = rig.consumer(topic("t"), 0);
        let (producer, mut sent) = (rig.attach(0, to_topic("t")), 0);
        while rig.credit(producer) > 0 {
            assert_eq!(
                rig.send(producer, &sized(sent, 1000)),
                Some(Outcome::Accepted)
            );
            sent += 1;
            assert!(sent <= 10);
        }
        let mut impatient = to_topic("t");
        impatient.properties.push("ferrymq:when-full", text("fail"));
        let impatient = rig.attach(0, impatient);
        let outcome = rig.send(impatient, &message(99));
        assert!(
            rejection(&outcome)
                .1
                .contains("subscription to \"t\" is full")
        );
        let (neighbour, feed) = (rig.consumer(topic("t"), 100), rig.attach(0, to_topic("t")));
        for n in 100..150 {
            assert!(rig.credit(feed) > 0);
            rig.send(feed, &direct(message(n)));
        }
        assert_eq!(rig.take(neighbour).len(), 50);
        rig.publish("elsewhere", (0..50).map(|n| sized(n, 1000)));
        assert_eq!(
            numbers(&rig.consume(stalled)),
            Vec::from_iter((0..sent).chain(100..150))
        );
        assert!(rig.credit(producer) > 0);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_transaction_consumes_and_publishes_as_one() {
    on_disk("", |rig| {
        rig.register("out", topic("b"));
        let input = rig.attach(0, durable("in", topic("a")));
        rig.publish("a", [message(0)]);
        let (coordinator, producer) = (rig.coordinator(0), rig.attach(0, to_topic("b")));
        for (count, fail) in [(0, true), (1, false)] {
            let (id, got) = (rig.declare(coordinator), rig.pull(input, 9));
            assert_eq!((got[0].count(), id_of(&got[0]).number), (count, 3));
            rig.answer_in(Some(&id), &got, Outcome::Accepted);
            rig.send_in(Some(&id), producer, &message(10 + count as i32));
            assert_eq!(
                rig.discharge(coordinator, &id, fail),
                Some(Outcome::Accepted)
            );
        }
        rig.crash();
        for (name, pattern, expected) in [("in", "a", vec![]), ("out", "b", vec![11])] {
            let end = rig.attach(0, durable(name, topic(pattern)));
            assert_eq!(numbers(&rig.consume(end)), expected);
            rig.detach(end);
        }
        rig.assert_nothing_left();
    });
}

#[test]
fn delay_expiry_and_dead_letters_apply_to_each_subscription() {
    everywhere("", |rig| {
        let [a, b] = ["a", "b"].map(|name| rig.attach(0, durable(name, topic("t"))));
        let delayed = with(0, |it| it.set_delivery_time(START as i64 + 90_000));
        let expiring = with(1, |it| it.set_expiration(START as i64 + 500));
        rig.publish("t", [delayed, expiring, message(2)]);
        rig.wait(1000);
        let got = rig.pull(a, 9);
        assert_eq!(numbers(&got), [2]);
        rig.answer(&got, Outcome::Rejected(None));
        let letters = rig.empty("DLQ");
        let letter = &letters[0].message;
        assert_eq!(letter.dead_letter_subscription().unwrap().unwrap(), "a");
        assert_eq!(
            letter.dead_letter_origin().unwrap().unwrap().to_string(),
            "topic://t"
        );
        assert!(id_of(&letters[0]) > id_of(&got[0]));
        rig.wait(90_000);
        assert_eq!(numbers(&rig.consume(a)), [0]);
        assert_eq!(numbers(&rig.consume(b)), [2, 0]);
        [a, b].into_iter().for_each(|end| rig.detach(end));
        rig.assert_nothing_left();
    });
}

#[test]
fn deliver_to_one_takes_turns_among_those_that_are_there() {
    let rig = &mut Rig::new("", None);
    rig.register("absent", topic("t"));
    let ends = [topic("t"), topic("*")].map(|source| rig.consumer(source, 0));
    rig.publish(
        "t",
        (0..6).map(|n| with(n, |it| it.set_deliver_to_one(true))),
    );
    let mut got = ends.map(|end| numbers(&rig.consume(end)));
    got.sort();
    assert_eq!(got, [[0, 2, 4], [1, 3, 5]]);
}

#[test]
fn subscriptions_agree_with_a_model_through_paging_and_crashes() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cache = [0, 20_000, 1 << 20][seed as usize % 3];
        let rig = &mut Rig::new(&format!("cache_bytes = {cache}"), Some(Disk::default()));
        let subscriptions = [("all", "t/*"), ("a", "t/a"), ("b", "t/b")];
        let mut model: [Option<VecDeque<i32>>; 3] = Default::default();
        let mut next = 0;
        for _ in 0..80 {
            let which = random.usize(..3);
            let (name, pattern) = subscriptions[which];
            match random.u8(..12) {
                0 => rig.crash(),
                1 if model[which].take().is_some() => _ = rig.unsubscribe(0, name),
                1..6 => {
                    let end = rig.attach(0, durable(name, topic(pattern)));
                    let (got, waiting) = (rig.pull(end, 30), model[which].get_or_insert_default());
                    assert_eq!(
                        numbers(&got),
                        Vec::from_iter(waiting.iter().copied().take(30))
                    );
                    let (taken, returned) = got.split_at(random.usize(..=got.len()));
                    rig.answer(taken, Outcome::Accepted);
                    rig.answer(returned, Outcome::Released);
                    waiting.drain(..taken.len());
                    rig.leave(end);
                }
                _ => {
                    let (to, sent) = (random.usize(1..3), next..next + random.i32(1..25));
                    let messages = sent.clone().map(|n| sized(n, random.usize(..6000)));
                    rig.publish(subscriptions[to].1, messages);
                    for which in [0, to] {
                        model[which]
                            .iter_mut()
                            .for_each(|it| it.extend(sent.clone()));
                    }
                    next = sent.end;
                }
            }
        }
        for (name, _) in subscriptions {
            rig.unsubscribe(0, name);
        }
        rig.assert_nothing_left();
    }
}
