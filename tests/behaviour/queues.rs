//! Which message goes to which consumer, and when.

use std::collections::HashMap;
use std::thread;
use std::time::SystemTime;

use ferrymq::{ErrorKind, Field};

use crate::place::*;

behaviours! {
    everywhere: higher_priorities_come_first, selectors_leave_the_rest_on_the_queue,
        an_expired_message_is_not_delivered, a_message_that_expires_in_the_prefetch_is_not_delivered,
        a_delayed_message_waits_for_its_time, a_group_goes_to_one_consumer_in_order,
        browsing_takes_nothing, a_temporary_queue_carries_a_reply, a_slow_consumer_keeps_only_its_prefetch,
        without_prefetch_an_idle_consumer_holds_nothing, asking_the_broker_tells_empty_from_slow,
        a_closed_temporary_queue_is_not_found_by_its_own_client;
    bus_only: an_exclusive_consumer_gets_everything_until_it_leaves, consumers_share_fairly,
        a_temporary_queue_is_private_and_goes_with_its_owner, prefetch_is_bounded_in_bytes,
        an_eligible_message_is_dead_lettered_on_expiry;
}

fn higher_priorities_come_first(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    for (number, priority) in [(3, 0_i64), (2, 4), (0, 9), (4, 0), (1, 9)] {
        let mut message = text(number);
        message.set(Field::Priority, priority).unwrap();
        producer.send(&message).unwrap();
    }
    assert_eq!(take(&consumer(&client, &queue, ""), 5), run(0..5, 0));
}

fn selectors_leave_the_rest_on_the_queue(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    for number in 0..10 {
        let mut message = text(number);
        message.set_property("qty", number).unwrap();
        message
            .set_property("region", if number < 8 { "eu" } else { "us" })
            .unwrap();
        producer.send(&message).unwrap();
    }
    let choosy = consumer(
        &client,
        &queue,
        r#"selector="qty > 4 AND region IN ('eu', 'uk')""#,
    );
    assert_eq!(take(&choosy, 3), run(5..8, 0));
    assert_nothing_for(&choosy);
    assert_eq!(
        take(&consumer(&client, &queue, ""), 7),
        [run(0..5, 0), run(8..10, 0)].concat()
    );
    assert_fails(
        client.consumer(&queue, &options("selector=qty >")),
        ErrorKind::InvalidArgument,
        "expected",
    );
}

fn an_expired_message_is_not_delivered(place: &Place) {
    let (client, queue) = place.filled(0);
    client
        .producer(&queue, &options("ttl=20ms"))
        .unwrap()
        .send(&text(0))
        .unwrap();
    producer(&client, &queue).send(&text(1)).unwrap();
    thread::sleep(MOMENT);
    assert_eq!(take(&consumer(&client, &queue, ""), 1), [(1, 0)]);
}

fn a_message_that_expires_in_the_prefetch_is_not_delivered(place: &Place) {
    let (client, queue) = place.filled(0);
    let first = consumer(&client, &queue, "");
    client
        .producer(&queue, &options("ttl=100ms"))
        .unwrap()
        .send(&text(0))
        .unwrap();
    producer(&client, &queue).send(&text(1)).unwrap();
    thread::sleep(MOMENT);
    assert_eq!(take(&first, 1), [(1, 0)]);
    drop(first);
    assert_empty(&client, &queue);
}

fn a_delayed_message_waits_for_its_time(place: &Place) {
    let (client, queue) = place.filled(0);
    let consumer = consumer(&client, &queue, "");
    let delayed = client
        .producer(&queue, &options("delivery_delay=300ms"))
        .unwrap()
        .send(&text(1))
        .unwrap();
    assert_eq!(delayed.delivery_time, delayed.timestamp + 300);
    assert_eq!(take(&consumer, 1), [(1, 0)]);
    assert!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 >= delayed.delivery_time);
}

fn a_group_goes_to_one_consumer_in_order(place: &Place) {
    let (client, queue) = place.filled(0);
    let consumers = [(); 2].map(|()| consumer(&client, &queue, ""));
    let producer = producer(&client, &queue);
    for number in 0..30 {
        let mut message = text(number);
        message
            .set(Field::GroupId, format!("g{}", number % 3).as_str())
            .unwrap();
        producer.send(&message).unwrap();
    }
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (index, consumer) in consumers.iter().enumerate() {
        while let Some(message) = consumer.receive(Some(MOMENT * 2)).unwrap() {
            groups
                .entry((number(&message) % 3, index))
                .or_default()
                .push(number(&message));
        }
    }
    assert_eq!(groups.len(), 3);
    for ((group, _), numbers) in groups {
        assert_eq!(numbers, Vec::from_iter((group..30).step_by(3)));
    }
}

fn browsing_takes_nothing(place: &Place) {
    let (client, queue) = place.filled(25);
    for prefetch in [0, 4, 1000] {
        let browser = consumer(&client, &queue, &format!("browse=true,prefetch={prefetch}"));
        let browsed = std::iter::from_fn(|| browser.receive(None).unwrap());
        assert_eq!(
            Vec::from_iter(browsed.map(|m| number(&m))),
            Vec::from_iter(0..25),
            "{prefetch}"
        );
    }
    assert_eq!(take(&consumer(&client, &queue, ""), 25), run(0..25, 0));
}

fn a_temporary_queue_carries_a_reply(place: &Place) {
    let ((asker, queue), answerer) = (place.filled(0), place.client());
    let inbox = asker.temporary_queue().unwrap();
    let name = inbox.destination().unwrap().to_string();
    let mut question = text("question");
    question.set(Field::ReplyTo, name.as_str()).unwrap();
    producer(&asker, &queue).send(&question).unwrap();

    let reply_to = next(&consumer(&answerer, &queue, ""))
        .reply_to()
        .unwrap()
        .unwrap();
    producer(&answerer, &reply_to.to_string())
        .send(&text(42))
        .unwrap();
    assert_eq!(take(&consumer(&asker, &name, ""), 1), [(42, 0)]);
    let _listening = consumer(&asker, &name, "");
    asker.close(PATIENCE).unwrap();
}

fn a_closed_temporary_queue_is_not_found_by_its_own_client(place: &Place) {
    let client = place.client();
    let inbox = client.temporary_queue().unwrap();
    let name = inbox.destination().unwrap().to_string();
    let mut question = text(1);
    question.set(Field::ReplyTo, name.as_str()).unwrap();
    inbox.close(PATIENCE).unwrap();
    let opened = client.producer(&name, &options(""));
    assert_fails(opened, ErrorKind::NotFound, "has been deleted");
    let replier = client.anonymous_producer(&options("")).unwrap();
    let sent = replier.send(&question.reply().unwrap());
    assert_fails(sent, ErrorKind::NotFound, "has been deleted");
    assert_fails(inbox.destination(), ErrorKind::Disposed, "");
}

fn a_temporary_queue_is_private_and_goes_with_its_owner(place: &Place) {
    let (owner, other) = (place.client(), place.client());
    let inbox = owner.temporary_queue().unwrap();
    let name = inbox.destination().unwrap().to_string();
    assert!(other.consumer(&name, &options("")).is_err());
    let producer = producer(&other, &name);
    owner.close(PATIENCE).unwrap();
    assert!(producer.send(&text(1)).is_err());
    assert_fails(producer.send(&text(2)), ErrorKind::NotFound, "");
    assert_fails(other.producer(&name, &options("")), ErrorKind::NotFound, "");
}

fn a_slow_consumer_keeps_only_its_prefetch(place: &Place) {
    let (client, queue) = place.filled(100);
    for prefetch in [1, 10] {
        let slow = consumer(&client, &queue, &format!("prefetch={prefetch}"));
        next(&slow);
        thread::sleep(MOMENT);
        let fast = consumer(&client, &queue, "");
        (0..100 - 1 - prefetch).for_each(|_| _ = next(&fast));
    }
}

fn prefetch_is_bounded_in_bytes(place: &Place) {
    let (client, queue) = place.filled(0);
    let (producer, large) = (producer(&client, &queue), text("x".repeat(1 << 20)));
    (0..60).for_each(|_| _ = producer.send_nowait(&large).unwrap());
    producer.flush(PATIENCE).unwrap();
    for asks_the_broker in [false, true] {
        let slow = consumer(&place.client(), &queue, "prefetch_bytes=2MiB");
        match asks_the_broker {
            true => assert!(slow.receive_if_any().unwrap().is_some()),
            false => _ = next(&slow),
        }
        thread::sleep(MOMENT * 3);
        // The sockets' buffers hold some more, which were on their way when the credit was cut.
        let fast = consumer(&client, &queue, "");
        (0..40).for_each(|_| _ = next(&fast));
    }
}

fn without_prefetch_an_idle_consumer_holds_nothing(place: &Place) {
    let (client, queue) = place.filled(0);
    let idle = consumer(&client, &queue, "prefetch=0");
    assert_nothing_for(&idle);
    let producer = producer(&client, &queue);
    (0..3).for_each(|number| _ = producer.send(&text(number)).unwrap());
    let other = consumer(&client, &queue, "");
    let mut taken = take(&other, 3);
    taken.sort();
    assert_eq!(taken, run(0..3, 0));
    drop(other);
    (3..5).for_each(|number| _ = producer.send(&text(number)).unwrap());
    assert_eq!(take(&idle, 2), run(3..5, 0));
}

fn asking_the_broker_tells_empty_from_slow(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&place.client(), &queue);
    for prefetch in [0, 1000] {
        let consumer = consumer(
            &client,
            &queue,
            &format!("acknowledge=auto,prefetch={prefetch}"),
        );
        for round in 0..5 {
            assert!(consumer.receive_if_any().unwrap().is_none());
            producer.send(&text(round)).unwrap();
            assert_eq!(
                consumer.receive_if_any().unwrap().as_ref().map(number),
                Some(round)
            );
        }
    }
}

fn an_exclusive_consumer_gets_everything_until_it_leaves(place: &Place) {
    let (client, queue) = place.filled(0);
    let [first, second] = [(); 2].map(|()| consumer(&client, &queue, "exclusive=true,prefetch=2"));
    place.filled(10);
    assert_eq!(take(&first, 5), run(0..5, 0));
    assert_nothing_for(&second);
    drop(first);
    assert_eq!(take(&second, 5), run(5..10, 0));
}

fn consumers_share_fairly(place: &Place) {
    let (client, queue) = place.filled(0);
    let consumers = [(); 3].map(|()| consumer(&client, &queue, ""));
    let producer = producer(&client, &queue);
    (0..30).for_each(|number| _ = producer.send(&text(number)).unwrap());
    consumers.iter().for_each(|consumer| _ = take(consumer, 10));
}

fn an_eligible_message_is_dead_lettered_on_expiry(place: &Place) {
    let (client, queue) = place.filled(0);
    let mut message = traceable("late");
    message.set(Field::DeadLetterEligible, true).unwrap();
    client
        .producer(&queue, &options("ttl=10ms"))
        .unwrap()
        .send(&message)
        .unwrap();
    assert!(
        dead_letter(&client, "late")
            .dead_letter_reason()
            .unwrap()
            .unwrap()
            .contains("expired")
    );
}
