//! Request and reply.

use std::thread;

use ferrymq::{Client, ErrorKind, Field, Message};

use crate::place::*;

behaviours! {
    everywhere: many_requests_are_in_flight_at_once, a_reply_carries_what_its_request_asked_for,
        a_late_reply_reaches_no_other_request, a_suffix_has_the_reply_come_on_a_topic,
        misused_requests_are_refused, a_request_in_a_transaction_is_refused;
    bus_only: a_request_that_cannot_be_sent_fails_at_once;
}

fn answer(client: &Client, requests: &[Message]) {
    let replier = client.anonymous_producer(&options("")).unwrap();
    for request in requests {
        let mut reply = request.reply().unwrap();
        reply.set_text(&(number(request) * 2).to_string()).unwrap();
        replier.send(&reply).unwrap();
    }
}

fn many_requests_are_in_flight_at_once(place: &Place) {
    let ((asker, queue), service) = (place.filled(0), place.client());
    let (producer, inbox) = (
        &producer(&asker, &queue),
        consumer(&service, &queue, "acknowledge=auto"),
    );
    thread::scope(|scope| {
        for asked in 0..20 {
            scope.spawn(move || {
                assert_eq!(
                    number(&producer.request(&text(asked), PATIENCE).unwrap().unwrap()),
                    asked * 2
                )
            });
        }
        let mut requests = Vec::from_iter((0..20).map(|_| next(&inbox)));
        requests.reverse();
        answer(&service, &requests);
    });
}

fn a_reply_carries_what_its_request_asked_for(place: &Place) {
    let (client, queue) = place.filled(0);
    let mut request = text(1);
    request.set(Field::CorrelationId, "order-7").unwrap();
    request.set(Field::ReplyPriority, 8).unwrap();
    request.set(Field::ReplyTtl, 60_000).unwrap();
    request.set(Field::ReplyReliability, "express").unwrap();
    request.set(Field::ReplyDiscriminator, "eu").unwrap();
    let producer = producer(&client, &queue);
    let pending = producer.start_request(&request).unwrap();
    assert_fails(
        producer.start_request(&request),
        ErrorKind::InvalidArgument,
        "awaits its reply",
    );
    answer(&client, &[next(&consumer(&client, &queue, ""))]);
    let reply = pending.reply(PATIENCE).unwrap().unwrap();
    assert_eq!(reply.is_reply(), Ok(true));
    for (field, asked) in [
        (Field::CorrelationId, Field::CorrelationId),
        (Field::Priority, Field::ReplyPriority),
        (Field::Ttl, Field::ReplyTtl),
        (Field::Reliability, Field::ReplyReliability),
        (Field::Discriminator, Field::ReplyDiscriminator),
    ] {
        assert_eq!(reply.get(field), request.get(asked), "{field:?}");
    }
}

fn a_late_reply_reaches_no_other_request(place: &Place) {
    let (client, queue) = place.filled(0);
    let (producer, inbox) = (
        producer(&client, &queue),
        consumer(&client, &queue, "acknowledge=auto"),
    );
    // More of them than the inbox's credit, which they would use up if they were kept.
    let given_up = Vec::from_iter((0..1200).map(|_| producer.start_request(&text(1)).unwrap()));
    let late = Vec::from_iter(given_up.iter().map(|_| next(&inbox)));
    assert!(given_up[0].reply(Some(MOMENT)).unwrap().is_none());
    drop(given_up);
    let pending = producer.start_request(&text(21)).unwrap();
    answer(&client, &[late, vec![next(&inbox)]].concat());
    assert_eq!(number(&pending.reply(PATIENCE).unwrap().unwrap()), 42);
}

fn a_suffix_has_the_reply_come_on_a_topic(place: &Place) {
    let ((client, queue), service) = (place.filled(0), place.client());
    let mut request = text(4);
    request.set(Field::ReplyToSuffix, "quotes/eu").unwrap();
    let producer = producer(&client, &queue);
    let pending = producer.start_request(&request).unwrap();
    let received = next(&consumer(&service, &queue, ""));
    let topic = format!("topic://{}/quotes/eu", client.reply_prefix().unwrap());
    assert_eq!(received.reply_to().unwrap().unwrap().to_string(), topic);
    answer(&service, &[received]);
    let reply = pending.reply(PATIENCE).unwrap().unwrap();
    assert_eq!(
        (
            number(&reply),
            reply.topic_suffix().unwrap().unwrap().to_string()
        ),
        (8, "quotes/eu".into())
    );
}

fn a_request_in_a_transaction_is_refused(place: &Place) {
    let (client, queue) = place.filled(0);
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let transacted = session.producer(&queue, &options("")).unwrap();
    assert_fails(
        transacted.request(&text(1), PATIENCE),
        ErrorKind::IllegalState,
        "transaction",
    );
}

fn misused_requests_are_refused(place: &Place) {
    let (client, queue) = place.filled(0);
    assert_fails(text(1).reply(), ErrorKind::InvalidArgument, "no reply_to");
    let anonymous = client.anonymous_producer(&options("")).unwrap();
    assert_fails(
        anonymous.send(&text(1)),
        ErrorKind::InvalidArgument,
        "no destination",
    );
    let pending = producer(&client, &queue).start_request(&text(1)).unwrap();
    client.close(PATIENCE).unwrap();
    assert_fails(pending.reply(None), ErrorKind::Disposed, "closed");
}

fn a_request_that_cannot_be_sent_fails_at_once(place: &Place) {
    let producer = place
        .client()
        .producer("small", &options("when_full=fail"))
        .unwrap();
    let large = text("x".repeat(30_000));
    while producer.send(&large).is_ok() {}
    assert_fails(producer.request(&large, None), ErrorKind::Full, "small");
}
