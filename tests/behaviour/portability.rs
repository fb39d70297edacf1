//! What a broker's profile has to mend, where the broker does not do it by itself.

use ferrymq::{ErrorKind, Field};

use crate::brokers::{broker_name, lacks};
use crate::place::*;

behaviours! {
    everywhere: names_need_no_escaping, the_commonest_wildcards_match, many_messages_may_await_acknowledgement,
        an_anonymous_producer_creates_queues_and_keeps_the_order,
        a_prefetch_may_be_handed_back_any_number_of_times, another_topic_starts_a_subscription_afresh,
        transactions_work_or_point_to_the_handler_loop, a_virtual_host_is_never_ignored_by_rabbitmq,
        a_queue_with_other_settings_is_used_as_it_is;
    bus_only: ;
}

fn names_need_no_escaping(place: &Place) {
    let (client, queue) = (place.client(), place.queue("a/b %41 é"));
    let mut message = text(1);
    message.set(Field::ReplyTo, queue.as_str()).unwrap();
    producer(&client, &queue).send(&message).unwrap();
    let received = next(&consumer(&client, &queue, ""));
    assert_eq!(received.destination().unwrap().unwrap().name(), queue);
    assert_eq!(received.reply_to().unwrap().unwrap().name(), queue);
}

fn the_commonest_wildcards_match(place: &Place) {
    let client = place.client();
    let [one, below] = ["a/*", "a/>"].map(|name| consumer(&client, &place.topic(name), ""));
    for (number, name) in ["a", "a/b", "a/b/c", "b/b"].into_iter().enumerate() {
        producer(&client, &place.topic(name))
            .send(&text(number))
            .unwrap();
    }
    assert_eq!(
        (take(&one, 1), take(&below, 2)),
        (run(1..2, 0), run(1..3, 0))
    );
    [one, below].iter().for_each(assert_nothing_for);
}

fn an_anonymous_producer_creates_queues_and_keeps_the_order(place: &Place) {
    let (client, queues) = (place.client(), ["a", "b"].map(|name| place.queue(name)));
    let anonymous = client.anonymous_producer(&options("")).unwrap();
    for number in 0..10 {
        for name in [&queues[0], &place.topic("unheard"), &queues[1]] {
            let mut question = text("");
            question.set(Field::ReplyTo, name.as_str()).unwrap();
            let mut message = question.reply().unwrap();
            message.set_text(&number.to_string()).unwrap();
            anonymous.send_nowait(&message).unwrap();
        }
    }
    anonymous.flush(PATIENCE).unwrap();
    for queue in queues {
        assert_eq!(take(&consumer(&client, &queue, ""), 10), run(0..10, 0));
    }
}

fn a_prefetch_may_be_handed_back_any_number_of_times(place: &Place) {
    let (client, queue) = place.filled(25);
    for number in 0..25 {
        assert_eq!(take(&consumer(&client, &queue, ""), 1), [(number, 0)]);
    }
}

fn many_messages_may_await_acknowledgement(place: &Place) {
    let (client, queue) = place.filled(1500);
    let consumer = consumer(&client, &queue, "");
    assert!((0..1500).all(|expected| number(&next(&consumer)) == expected));
}

fn another_topic_starts_a_subscription_afresh(place: &Place) {
    let own = format!("topic_separator=.,client_id={}", place.queue("id"));
    let client = place.client_with(&own).unwrap();
    let [old, new] = ["old", "new"].map(|name| place.topic(name));
    drop(consumer(&client, &old, "subscription=s"));
    producer(&client, &old).send(&text(0)).unwrap();
    let moved = consumer(&client, &new, "subscription=s");
    producer(&client, &old).send(&text(1)).unwrap();
    producer(&client, &new).send(&text(2)).unwrap();
    assert_eq!(take(&moved, 1), [(2, 0)]);
}

fn transactions_work_or_point_to_the_handler_loop(place: &Place) {
    let session = place.client().session(&options("acknowledge=transacted"));
    match lacks(place, "transactions") {
        true => drop(assert_fails(
            session,
            ErrorKind::Unsupported,
            "handler loop",
        )),
        false => drop(session.unwrap()),
    }
}

fn a_virtual_host_is_never_ignored_by_rabbitmq(place: &Place) {
    let plain = place.client_with("profile=rabbitmq,virtual_host=sales");
    assert_fails(plain, ErrorKind::InvalidArgument, "vhost:sales");
    if !place.is_bus() && broker_name() == "rabbitmq" {
        place.client_with("virtual_host=vhost:/").unwrap();
    }
}

fn a_queue_with_other_settings_is_used_as_it_is(place: &Place) {
    let (client, name) = (place.client(), place.queue("pool"));
    // On RabbitMQ this makes a classic queue, where the client would declare a quorum queue.
    let _maker = (!lacks(place, "shared subscriptions")).then(|| {
        let shared = format!("subscription={name},durable=false,prefetch=0");
        consumer(&client, &place.topic("jobs"), &shared)
    });
    let queue = format!("ferrymq.shared.{name}");
    producer(&client, &queue).send(&text(1)).unwrap();
    assert_eq!(take(&consumer(&client, &queue, ""), 1), [(1, 0)]);
}
