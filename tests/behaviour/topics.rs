//! Publish and subscribe.

use std::thread;

use ferrymq::{Client, Consumer, ErrorKind, Field, Message};

use crate::brokers::lacks;
use crate::place::*;

behaviours! {
    everywhere: each_subscriber_gets_its_own_copy, wildcards_of_both_styles_match,
        a_named_subscription_is_durable_shared_and_global, a_client_id_makes_a_subscription_its_own,
        a_shared_subscription_that_is_not_durable_ends_with_its_consumers, no_local_leaves_out_its_own,
        a_subscription_is_free_once_its_session_has_settled, a_temporary_topic_reaches_its_owner,
        a_transaction_publishes_on_commit,
        a_slow_subscriber_drops_only_direct_messages, the_lowest_class_of_service_is_dropped_first,
        bad_topics_and_subscriptions_are_refused, what_only_the_bus_has_works_or_is_refused;
    bus_only: a_discriminator_extends_the_topic, deliver_to_one_picks_one_subscriber,
        the_bus_stamps_ids_and_sequence_numbers, the_bus_drops_direct_messages_for_a_stalled_subscriber,
        eliding_keeps_the_newest, the_cache_comes_before_live_messages, replay_starts_where_asked;
}

fn publish(client: &Client, topic: &str, numbers: std::ops::Range<usize>) {
    let producer = producer(client, topic);
    numbers.for_each(|number| _ = producer.send(&text(number)).unwrap());
}

fn direct(number: usize, field: Field, value: impl Into<ferrymq::Value>) -> Message {
    let mut message = text(number);
    message.set(Field::DeliveryMode, "direct").unwrap();
    message.set(field, value.into()).unwrap();
    message
}

/// Publishes the messages, and then 999 as one that cannot be dropped.
fn publish_and_mark(client: &Client, topic: &str, messages: impl Iterator<Item = Message>) {
    let producer = producer(client, topic);
    messages.for_each(|message| _ = producer.send(&message).unwrap());
    producer.send(&text(999)).unwrap();
    thread::sleep(MOMENT * 3);
}

/// What comes until the topic falls quiet.
fn all(consumer: &Consumer) -> Vec<Message> {
    let rest = std::iter::from_fn(|| consumer.receive(Some(MOMENT * 2)).unwrap());
    std::iter::once(next(consumer)).chain(rest).collect()
}

fn numbers(messages: &[Message]) -> Vec<usize> {
    messages.iter().map(number).collect()
}

fn each_subscriber_gets_its_own_copy(place: &Place) {
    let (client, topic) = (place.client(), place.topic("news"));
    publish(&client, &topic, 0..1);
    let subscribers = [(); 3].map(|()| consumer(&client, &topic, ""));
    publish(&place.client(), &topic, 1..4);
    subscribers
        .iter()
        .for_each(|subscriber| assert_eq!(take(subscriber, 3), run(1..4, 0)));
    assert_nothing_for(&subscribers[0]);
}

fn wildcards_of_both_styles_match(place: &Place) {
    let client = place.client();
    let topics = [
        "prices",
        "prices/eu",
        "prices/eu/fx",
        "prices/us/fx",
        "news/eu",
    ];
    let patterns: [(_, &[usize]); 5] = [
        ("prices/*", &[1]),
        ("prices/>", &[1, 2, 3]),
        ("prices//.", &[0, 1, 2, 3]),
        ("prices//fx", &[2, 3]),
        ("*/eu", &[1, 4]),
    ];
    let subscribers = patterns.map(|(pattern, _)| consumer(&client, &place.topic(pattern), ""));
    for (number, topic) in topics.iter().enumerate() {
        publish(&client, &place.topic(topic), number..number + 1);
    }
    for (subscriber, (pattern, expected)) in subscribers.iter().zip(patterns) {
        let received = all(subscriber);
        assert_eq!(numbers(&received), expected, "{pattern}");
        let published_on = received[0].destination().unwrap().unwrap();
        assert_eq!(published_on.to_string(), place.topic(topics[expected[0]]));
    }
}

fn a_named_subscription_is_durable_shared_and_global(place: &Place) {
    let (topic, name) = (place.topic("audit"), place.queue("audit"));
    let (first, second, named) = (
        place.client(),
        place.client(),
        format!("subscription={name},prefetch=0"),
    );
    drop(consumer(&first, &topic, &named));
    publish(&first, &topic, 0..3);
    let sharing = [&first, &second, &second].map(|client| consumer(client, &topic, &named));
    assert_eq!(
        sharing.each_ref().map(|consumer| take(consumer, 1)[0].0),
        [0, 1, 2]
    );
    assert_fails(
        second.unsubscribe(&name),
        ErrorKind::IllegalState,
        "active consumer",
    );
    drop(sharing);

    publish(&first, &topic, 3..4);
    second.unsubscribe(&name).unwrap();
    assert_fails(second.unsubscribe(&name), ErrorKind::NotFound, "");
    assert_nothing_for(&consumer(&first, &topic, &named));
}

fn a_client_id_makes_a_subscription_its_own(place: &Place) {
    let connect = |id| {
        place
            .client_with(&format!("topic_separator=.,client_id={}", place.queue(id)))
            .unwrap()
    };
    let (topic, named) = (place.topic("audit"), "subscription=audit");
    for client in [connect("a"), connect("b")] {
        let _active = consumer(&client, &topic, named);
        assert_fails(
            client.consumer(&topic, &options(named)),
            ErrorKind::IllegalState,
            "active consumer",
        );
    }
    publish(&place.client(), &topic, 0..2);
    for client in [connect("a"), connect("b")] {
        assert_eq!(take(&consumer(&client, &topic, named), 2), run(0..2, 0));
        client.unsubscribe("audit").unwrap();
    }
}

fn a_shared_subscription_that_is_not_durable_ends_with_its_consumers(place: &Place) {
    let (client, topic) = (place.client(), place.topic("jobs"));
    let named = format!(
        "subscription={},durable=false,prefetch=0",
        place.queue("pool")
    );
    let sharing = [(); 2].map(|()| consumer(&client, &topic, &named));
    publish(&client, &topic, 0..3);
    assert_eq!(
        sharing.each_ref().map(|consumer| take(consumer, 1)[0].0),
        [0, 1]
    );
    drop(sharing);
    thread::sleep(MOMENT);
    assert_nothing_for(&consumer(&client, &topic, &named));
}

fn no_local_leaves_out_its_own(place: &Place) {
    let (client, topic) = (place.client(), place.topic("chat"));
    let subscriber = consumer(
        &client,
        &topic,
        "no_local=true,selector=a IS NULL OR b IS NULL",
    );
    publish(&client, &topic, 0..1);
    publish(&place.client(), &topic, 1..2);
    assert_eq!(numbers(&all(&subscriber)), [1]);
}

fn a_subscription_is_free_once_its_session_has_settled(place: &Place) {
    for mode in ["client", "transacted"] {
        if mode == "transacted" && lacks(place, "transactions") {
            continue;
        }
        let topic = place.topic(mode);
        let id = format!("client_id={}", place.queue(mode));
        let client = place.client_with(&id).unwrap();
        let session = client.session(&options(&format!("acknowledge={mode}")));
        let session = session.unwrap();
        let subscribe = || session.consumer(&topic, &options("subscription=audit"));
        for number in 0..2 {
            let brief = subscribe().unwrap();
            publish(&client, &topic, number..number + 1);
            assert_eq!(numbers(&[next(&brief)]), [number]);
            brief.close(PATIENCE).unwrap();
            assert_fails(subscribe(), ErrorKind::IllegalState, "yet to acknowledge");
            match mode {
                "client" => session.acknowledge().unwrap(),
                _ => session.commit().unwrap(),
            }
        }
        client.unsubscribe("audit").unwrap();
    }
}

fn a_temporary_topic_reaches_its_owner(place: &Place) {
    let owner = place.client();
    let topic = owner.temporary_topic().unwrap();
    let name = topic.destination().unwrap().to_string();
    assert!(place.client().consumer(&name, &options("")).is_err());
    let subscribers = [(); 2].map(|()| consumer(&owner, &name, ""));
    publish(&place.client(), &name, 0..1);
    subscribers
        .iter()
        .for_each(|subscriber| assert_eq!(take(subscriber, 1), [(0, 0)]));
}

fn a_transaction_publishes_on_commit(place: &Place) {
    let (client, topic) = (place.client(), place.topic("news"));
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let subscriber = session.consumer(&topic, &options("")).unwrap();
    let publisher = session.producer(&topic, &options("")).unwrap();
    publisher.send(&text(0)).unwrap();
    session.rollback().unwrap();
    publisher.send(&text(1)).unwrap();
    session.commit().unwrap();
    assert_eq!(take(&subscriber, 1), [(1, 0)]);
    session.rollback().unwrap();
    assert_eq!(take(&subscriber, 1), [(1, 1)]);
}

fn a_slow_subscriber_drops_only_direct_messages(place: &Place) {
    let (client, topic) = (place.client(), place.topic("ticks"));
    let oldest = consumer(&client, &topic, "direct_buffer=3");
    let newest = consumer(
        &client,
        &topic,
        "direct_buffer=3,direct_overflow=drop_newest",
    );
    let keeping = consumer(&client, &topic, "");
    publish_and_mark(
        &client,
        &topic,
        (0..10).map(|number| direct(number, Field::ClassOfService, 0)),
    );
    let marked = |m: &Message| {
        (
            number(m),
            m.internal_discard().unwrap() || m.broker_discard().unwrap(),
        )
    };
    let seen = |consumer| Vec::from_iter(all(consumer).iter().map(marked));
    assert_eq!(
        seen(&oldest),
        [(7, true), (8, false), (9, false), (999, false)]
    );
    assert_eq!(
        seen(&newest),
        [(0, false), (1, false), (2, false), (999, true)]
    );
    assert_eq!(all(&keeping).len(), 11);
}

fn the_lowest_class_of_service_is_dropped_first(place: &Place) {
    let (client, topic) = (place.client(), place.topic("ticks"));
    let subscriber = consumer(&client, &topic, "direct_buffer=3");
    let classes = [2, 0, 1, 0, 2, 0].into_iter().enumerate();
    publish_and_mark(
        &client,
        &topic,
        classes.map(|(number, class)| direct(number, Field::ClassOfService, class)),
    );
    assert_eq!(numbers(&all(&subscriber)), [0, 2, 4, 999]);
}

fn bad_topics_and_subscriptions_are_refused(place: &Place) {
    let (client, invalid) = (place.client(), ErrorKind::InvalidArgument);
    assert_fails(
        client.producer(&place.topic("a/*"), &options("")),
        invalid,
        "wildcard",
    );
    assert_fails(
        client.consumer(&place.topic(">/a"), &options("")),
        invalid,
        "last level",
    );
    assert_fails(
        client.consumer("queue", &options("subscription=s")),
        invalid,
        "for topics",
    );
    assert_fails(
        client.consumer(&place.topic("a"), &options("subscription=a|b")),
        invalid,
        "\"|\"",
    );
    assert_fails(
        client.consumer(&place.topic("a"), &options("subscription=s,shared=false")),
        invalid,
        "client_id",
    );
}

fn what_only_the_bus_has_works_or_is_refused(place: &Place) {
    let plain = place.client_with("").unwrap();
    let attempts = [
        plain.consumer("topic://cached/>", &options("")),
        plain.consumer("topic://cached/a", &options("cache_last=1")),
        plain.consumer("topic://kept/a", &options("replay=beginning")),
        place.client().consumer("topic://cached/a*", &options("")),
    ];
    let kinds = attempts.map(|attempt| attempt.err().map(|error| error.kind()));
    assert!(
        kinds == [None; 4] || kinds == [Some(ErrorKind::Unsupported); 4],
        "{kinds:?}"
    );
    assert_eq!(kinds[0].is_none(), place.is_bus());
}

fn a_discriminator_extends_the_topic(place: &Place) {
    let client = place.client();
    let [below, plain] =
        ["topic://prices/eu/f*", "topic://prices"].map(|name| consumer(&client, name, ""));
    let mut message = text(1);
    message.set(Field::Discriminator, "eu/fx").unwrap();
    producer(&client, "topic://prices").send(&message).unwrap();
    assert_eq!(take(&below, 1), [(1, 0)]);
    assert_nothing_for(&plain);
}

fn deliver_to_one_picks_one_subscriber(place: &Place) {
    let client = place.client();
    let subscribers = [(); 2].map(|()| consumer(&client, "topic://jobs", ""));
    publish_and_mark(
        &client,
        "topic://jobs",
        (0..6).map(|number| direct(number, Field::DeliverToOne, true)),
    );
    let mut seen = subscribers
        .each_ref()
        .map(|subscriber| numbers(&all(subscriber)))
        .concat();
    seen.sort();
    assert_eq!(seen, [0, 1, 2, 3, 4, 5, 999, 999]);
}

fn the_bus_stamps_ids_and_sequence_numbers(place: &Place) {
    let client = place.client();
    let subscriber = consumer(&client, "topic://news", "");
    publish_and_mark(
        &client,
        "topic://news",
        [text(0), direct(1, Field::ClassOfService, 0)].into_iter(),
    );
    let received = all(&subscriber);
    let sequence = Vec::from_iter(
        received
            .iter()
            .map(|m| m.topic_sequence_number().unwrap().unwrap()),
    );
    assert_eq!(sequence, [sequence[0], sequence[0] + 1, sequence[0] + 2]);
    let ids = Vec::from_iter(received.iter().map(|m| m.system_id().unwrap()));
    assert!(ids[0].is_some() && ids[1].is_none() && ids[2].is_some() && ids[0] != ids[2]);
}

fn the_bus_drops_direct_messages_for_a_stalled_subscriber(place: &Place) {
    let client = place.client();
    let stalled = consumer(&client, "topic://ticks", "prefetch=0");
    publish_and_mark(
        &client,
        "topic://ticks",
        (1000..2200).map(|number| direct(number, Field::ClassOfService, 0)),
    );
    let first = next(&stalled);
    assert_eq!((number(&first), first.broker_discard()), (1200, Ok(true)));
}

fn eliding_keeps_the_newest(place: &Place) {
    let client = place.client();
    let slow = consumer(&client, "topic://ticks", "eliding=true,prefetch=0");
    publish_and_mark(
        &client,
        "topic://ticks",
        (0..10).map(|number| direct(number, Field::ElidingEligible, true)),
    );
    assert_eq!(numbers(&all(&slow)), [9, 999]);
}

fn the_cache_comes_before_live_messages(place: &Place) {
    let client = place.client();
    publish(&client, "topic://cached/a", 0..5);
    let late = consumer(
        &client,
        "topic://cached/>",
        "cache_last=2,cache_request_id=7",
    );
    publish(&client, "topic://cached/a", 5..6);
    let marks = |m: &Message| {
        (
            number(m),
            m.is_cached().unwrap(),
            m.cache_request_id().unwrap(),
        )
    };
    assert_eq!(
        Vec::from_iter(all(&late).iter().map(marks)),
        [(3, true, Some(7)), (4, true, Some(7)), (5, false, None)]
    );
    assert_fails(
        client.consumer("topic://other", &options("cache_last=1")),
        ErrorKind::Rejected,
        "cache",
    );
}

fn replay_starts_where_asked(place: &Place) {
    let client = place.client();
    for name in ["topic://kept/a", "kept"] {
        publish(&client, name, 0..2);
        thread::sleep(MOMENT);
        publish(&client, name, 2..4);
        let replay = |start: String| all(&consumer(&client, name, &format!("replay={start}")));
        let whole = replay("beginning".into());
        assert_eq!(numbers(&whole), [0, 1, 2, 3]);
        assert_eq!(
            numbers(&replay(whole[0].system_id().unwrap().unwrap().to_string())),
            [1, 2, 3]
        );
        assert_eq!(
            numbers(&replay(
                (whole[2].timestamp().unwrap().unwrap() - 1).to_string()
            )),
            [2, 3]
        );
    }
    assert_fails(
        client.consumer("other", &options("replay=beginning")),
        ErrorKind::Rejected,
        "retain",
    );
}
