//! Messages arrive whole and in order.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use ferrymq::{ErrorKind, Field, Message, Reliability, Value};

use crate::place::*;

behaviours! {
    everywhere: every_body_and_property_type_arrives, header_fields_arrive,
        a_send_stamps_a_snapshot_and_leaves_the_message_alone, pipelined_sends_arrive_in_order,
        bodies_of_any_size_arrive_intact, a_batch_takes_what_is_there,
        threads_share_a_producer_and_a_consumer, forwarding_keeps_the_expiry,
        producer_options_give_defaults_and_stamps, each_pipelined_send_has_an_outcome,
        every_reliability_level_is_delivered, a_client_id_is_unique;
    bus_only: a_queue_that_may_not_be_created_is_an_error;
}

fn every_body_and_property_type_arrives(place: &Place) {
    let values = [
        Value::Null,
        Value::Bool(true),
        Value::Byte(-1),
        Value::Short(-2),
        Value::Int(-3),
        Value::Long(1 << 40),
        Value::UByte(1),
        Value::UShort(2),
        Value::UInt(3),
        Value::ULong(u64::MAX),
        Value::Float(1.5),
        Value::Double(-2.5),
        Value::Char('é'),
        Value::String("naïve \0 🚀".into()),
        Value::Binary(vec![0, 255]),
        Value::Uuid([7; 16]),
        Value::Timestamp(1_700_000_000_000),
    ];
    let named = || {
        values
            .iter()
            .cloned()
            .enumerate()
            .map(|(i, value)| (format!("p{i}"), value))
    };
    let mut messages = vec![Message::new(); 6];
    messages[1].set_text("naïve \0 🚀").unwrap();
    messages[2].set_bytes(&[0, 1, 255]).unwrap();
    messages[3].set_map(named()).unwrap();
    messages[4].set_stream(values.clone()).unwrap();
    messages[5].set_object(&[0xac, 0xed, 0, 5, 0x70]).unwrap();
    let (client, queue) = place.filled(0);
    let (producer, consumer) = (producer(&client, &queue), consumer(&client, &queue, ""));
    for mut sent in messages {
        named().for_each(|(name, value)| sent.set_property(&name, value).unwrap());
        producer.send(&sent).unwrap();
        let received = next(&consumer);
        assert_eq!(received.body_type(), sent.body_type());
        assert_eq!(received.body(), sent.body());
        assert_eq!(received.properties().unwrap(), named().collect::<Vec<_>>());
    }
}

fn header_fields_arrive(place: &Place) {
    let (client, queue) = place.filled(0);
    let mut sent = text("x");
    let fields = [
        (Field::Id, Value::String("mine".into())),
        (Field::CorrelationId, Value::Binary(vec![1, 2])),
        (Field::Type, Value::String("created".into())),
        (Field::ReplyTo, Value::String("topic://answers".into())),
        (Field::Priority, Value::Long(7)),
        (Field::GroupId, Value::String("g".into())),
        (Field::GroupSequence, Value::Long(3)),
        (Field::ContentType, Value::String("text/plain".into())),
    ];
    fields
        .iter()
        .for_each(|(field, value)| sent.set(*field, value.clone()).unwrap());
    assert_eq!(
        producer(&client, &queue)
            .send(&sent)
            .unwrap()
            .generated_id(),
        None
    );
    let received = next(&consumer(&client, &queue, ""));
    for (field, _) in fields {
        assert_eq!(received.get(field), sent.get(field), "{field:?}");
    }
    assert_eq!(received.destination().unwrap().unwrap().name(), queue);
    assert!(received.is_read_only());
}

fn a_send_stamps_a_snapshot_and_leaves_the_message_alone(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    let mut message = text("first");
    message.set(Field::Ttl, 60_000_i64).unwrap();
    let first = producer.send_nowait(&message).unwrap();
    message.set_text("second").unwrap();
    let second = producer.send(&message).unwrap();
    assert_eq!(
        (message.get(Field::Id), message.timestamp()),
        (Ok(None), Ok(None))
    );
    assert_ne!(first.generated_id(), second.generated_id());

    let consumer = consumer(&client, &queue, "");
    for (receipt, sent) in [(first, "first"), (second, "second")] {
        let received = next(&consumer);
        assert_eq!(body(&received), sent);
        assert_eq!(
            received.get(Field::Id),
            Ok(receipt.generated_id().map(Value::String))
        );
        assert_eq!(received.timestamp(), Ok(Some(receipt.timestamp)));
        assert_eq!(received.expiration(), Ok(Some(receipt.timestamp + 60_000)));
    }
}

fn pipelined_sends_arrive_in_order(place: &Place) {
    let (client, queue) = place.filled(5000);
    assert_eq!(take(&consumer(&client, &queue, ""), 5000), run(0..5000, 0));
    assert_empty(&client, &queue);
}

fn bodies_of_any_size_arrive_intact(place: &Place) {
    let (client, queue) = place.filled(0);
    let sizes = [
        0,
        255,
        256,
        4095,
        4097,
        65_536,
        131_000,
        262_144,
        5 << 20,
        10,
    ];
    let content = |size: usize| (0..size).map(|i| (i % 251) as u8).collect::<Vec<_>>();
    let producer = producer(&client, &queue);
    for size in sizes {
        let mut message = Message::new();
        message.set_bytes(&content(size)).unwrap();
        producer.send_nowait(&message).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let consumer = consumer(&client, &queue, "prefetch_bytes=100KiB");
    for size in sizes {
        assert!(
            next(&consumer).content().unwrap() == content(size),
            "{size} bytes"
        );
    }
}

fn a_batch_takes_what_is_there(place: &Place) {
    let (client, queue) = place.filled(25);
    let consumer = consumer(&client, &queue, "");
    let mut numbers = Vec::new();
    while numbers.len() < 25 {
        let batch = consumer.receive_batch(10, PATIENCE).unwrap();
        assert!((1..=10).contains(&batch.len()));
        numbers.extend(batch.iter().map(number));
    }
    assert_eq!(numbers, Vec::from_iter(0..25));
    assert!(
        consumer
            .receive_batch(10, Some(Duration::ZERO))
            .unwrap()
            .is_empty()
    );
}

fn threads_share_a_producer_and_a_consumer(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = &client.producer(&queue, &options("send_window=3")).unwrap();
    let consumer = &consumer(&client, &queue, "prefetch=5");
    let seen: HashSet<_> = thread::scope(|scope| {
        let receivers = [(); 4].map(|()| scope.spawn(|| take(consumer, 100)));
        for thread in 0..4 {
            scope.spawn(move || {
                (0..100).for_each(|i| _ = producer.send(&text(thread * 100 + i)).unwrap())
            });
        }
        receivers
            .into_iter()
            .flat_map(|receiver| receiver.join().unwrap())
            .collect()
    });
    assert_eq!(seen, HashSet::from_iter(run(0..400, 0)));
}

fn forwarding_keeps_the_expiry(place: &Place) {
    let (client, queue) = place.filled(0);
    let sent = client
        .producer(&queue, &options("ttl=1m"))
        .unwrap()
        .send(&text(1))
        .unwrap();
    next(&consumer(&client, &queue, ""));
    let redelivered = next(&consumer(&client, &queue, ""));
    assert_eq!(redelivered.redelivered(), Ok(true));
    thread::sleep(Duration::from_millis(5));

    let onward = place.queue("onward");
    producer(&client, &onward).send(&redelivered).unwrap();
    let forwarded = next(&consumer(&client, &onward, ""));
    assert_eq!(forwarded.expiration(), Ok(Some(sent.expiration)));
    assert_eq!(forwarded.redelivered(), Ok(false));
}

fn producer_options_give_defaults_and_stamps(place: &Place) {
    let (client, queue) = (
        place.client_with("service=till,priority=8").unwrap(),
        place.queue("q"),
    );
    let stamps = "stamp_sender_id=true,stamp_sender_service=true,stamp_sequence_number=true";
    client
        .producer(&queue, &options(stamps))
        .unwrap()
        .send(&text(1))
        .unwrap();
    let received = next(&consumer(&client, &queue, ""));
    assert_eq!(received.priority(), Ok(Some(8)));
    assert_eq!(received.sequence_number(), Ok(Some(1)));
    assert_eq!(received.sender_service().unwrap().unwrap(), "till");
    assert_eq!(
        received.sender_id().unwrap().unwrap(),
        client.name().unwrap()
    );
}

fn each_pipelined_send_has_an_outcome(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = client
        .producer(&queue, &options("report_outcomes=true"))
        .unwrap();
    let mut expected = Vec::new();
    for key in 0..50_i64 {
        let mut message = text(key);
        message.set(Field::CorrelationKey, key).unwrap();
        message.set(Field::AckImmediately, key % 2 == 0).unwrap();
        expected.push((
            producer.send_nowait(&message).unwrap().sequence,
            Ok(()),
            Some(Value::Long(key)),
        ));
    }
    let outcomes = (0..50).map(|_| producer.next_outcome(PATIENCE).unwrap().unwrap());
    let mut outcomes: Vec<_> = outcomes
        .map(|o| (o.sequence, o.result, o.correlation_key))
        .collect();
    outcomes.sort_by_key(|(sequence, ..)| *sequence);
    assert_eq!(outcomes, expected);
    assert_eq!(
        next(&consumer(&client, &queue, "")).get(Field::CorrelationKey),
        Ok(None)
    );
}

fn every_reliability_level_is_delivered(place: &Place) {
    let (client, queue) = place.filled(0);
    let consumer = consumer(&client, &queue, "");
    for level in [
        "best_effort",
        "express",
        "reliable",
        "reliable_persistent",
        "assured_persistent",
    ] {
        let producer = client
            .producer(&queue, &options(&format!("reliability={level}")))
            .unwrap();
        producer.send(&text(level)).unwrap();
        let received = next(&consumer);
        assert_eq!(body(&received), level);
        let reliability = received.reliability().unwrap();
        assert_eq!(
            reliability.unwrap_or(Reliability::AssuredPersistent),
            level.parse().unwrap()
        );
    }
}

fn a_client_id_is_unique(place: &Place) {
    let id = format!("client_id={}", place.queue("id"));
    let first = place.client_with(&id).unwrap();
    assert_fails(
        place.client_with(&id),
        ErrorKind::InvalidArgument,
        "cannot connect",
    );
    first.close(PATIENCE).unwrap();
    place.client_with(&id).unwrap();
}

fn a_queue_that_may_not_be_created_is_an_error(place: &Place) {
    let client = place.client();
    assert_fails(
        client.producer("typo", &options("")),
        ErrorKind::NotFound,
        "typo",
    );
    assert_fails(
        client.consumer("typo", &options("")),
        ErrorKind::NotFound,
        "typo",
    );
    producer(&client, "work").send(&text(1)).unwrap();
}
