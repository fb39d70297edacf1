//! Counters account for every message, and a trace context arrives as it was sent.

use std::thread;

use ferrymq::Counter::{self, *};
use ferrymq::mediation::{Mediation, Outcome, Steps};
use ferrymq::{Counters, Message, Options, Result};

use crate::brokers::lacks;
use crate::place::*;

behaviours! {
    everywhere: counters_tell_each_messages_fate, a_transactions_messages_count_when_it_ends,
        a_trace_context_goes_through_a_mediation;
    bus_only: refused_sends_and_dropped_messages_are_counted;
}

#[track_caller]
fn assert_counts(counters: Result<Counters>, expected: &[(Counter, u64)]) {
    let counters = counters.unwrap();
    let found = Vec::from_iter(expected.iter().map(|(it, _)| (*it, counters[*it])));
    assert_eq!(found, expected);
}

fn counters_tell_each_messages_fate(place: &Place) {
    let (client, queue) = place.filled(4);
    let consumer = consumer(&client, &queue, "retry_delay=1ms");
    let messages = [(); 4].map(|()| next(&consumer));
    consumer.ack(&messages[0]).unwrap();
    consumer.ack(&messages[0]).unwrap();
    consumer.reject(&messages[1], "no").unwrap();
    consumer.nack(&messages[2]).unwrap();
    let _again = next(&consumer);
    let fates = [
        (Received, 5),
        (Redelivered, 1),
        (Acknowledged, 1),
        (Rejected, 1),
        (Nacked, 1),
    ];
    assert_counts(consumer.counters(), &fates);
    assert_counts(consumer.counters(), &[(Unacknowledged, 2), (Sent, 0)]);

    consumer.close(PATIENCE).unwrap();
    drop(consumer);
    assert_counts(client.counters(), &fates);
    assert_counts(
        client.counters(),
        &[
            (Returned, 2),
            (Unacknowledged, 0),
            (Sent, 4),
            (Confirmed, 4),
            (Connected, 1),
        ],
    );
    let totals = client.counters().unwrap();
    assert!(totals[SentBytes] > 0 && totals[ReceivedBytes] > 0);
}

fn a_transactions_messages_count_when_it_ends(place: &Place) {
    if lacks(place, "transactions") {
        return;
    }
    let (client, queue) = place.filled(1);
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let consumer = session
        .consumer(&queue, &options("retry_delay=1ms"))
        .unwrap();
    next(&consumer);
    assert_counts(
        consumer.counters(),
        &[(Unacknowledged, 1), (Acknowledged, 0)],
    );
    session.rollback().unwrap();
    next(&consumer);
    session.commit().unwrap();
    session.commit().unwrap();
    assert_counts(
        client.counters(),
        &[
            (Unacknowledged, 0),
            (Returned, 1),
            (Acknowledged, 1),
            (Commits, 1),
            (Rollbacks, 1),
        ],
    );
}

fn refused_sends_and_dropped_messages_are_counted(place: &Place) {
    let client = place.client();
    let small = client
        .producer("small", &options("when_full=fail"))
        .unwrap();
    let results = [(); 4].map(|()| small.send(&text("x".repeat(15_000))));
    let refused = results.iter().filter(|result| result.is_err()).count() as u64;
    assert_ne!(refused, 0);
    assert_counts(
        small.counters(),
        &[
            (Sent, 4),
            (Failed, refused),
            (Confirmed, 4 - refused),
            (Unconfirmed, 0),
        ],
    );

    let topic = place.topic("ticks");
    let slow = consumer(&client, &topic, "direct_buffer=3");
    let direct = client
        .producer(&topic, &options("reliability=best_effort"))
        .unwrap();
    (0..10).for_each(|number| _ = direct.send(&text(number)).unwrap());
    let started = std::time::Instant::now();
    while slow.counters().unwrap()[Discarded] < 7 && Some(started.elapsed()) < PATIENCE {
        thread::sleep(MOMENT / 10);
    }
    assert_counts(
        slow.counters(),
        &[(Discarded, 7), (Prefetched, 3), (Received, 0)],
    );
}

fn a_trace_context_goes_through_a_mediation(place: &Place) {
    let context = [
        (
            "traceparent",
            "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        ),
        ("tracestate", "vendor=x"),
        ("uber-trace-id", "1:2:0:1"),
    ];
    let mut sent = text("old");
    sent.set_trace_context(&[("baggage", "stale=1")]).unwrap();
    sent.set_trace_context(&context).unwrap();
    let (client, from, to) = (place.client(), place.queue("from"), place.queue("to"));
    producer(&client, &from).send(&sent).unwrap();

    let mediation = Mediation::open(&client, &from, &client, Some(&to), &Options::new()).unwrap();
    let rewrite =
        |message: &mut Message| Ok(message.set_text("new").map(|()| Outcome::Continue)?);
    let results = consumer(&client, &to, "acknowledge=auto");
    let received = thread::scope(|scope| {
        scope.spawn(|| mediation.run(&mut Steps::new().then(rewrite)).unwrap());
        let received = results.receive(PATIENCE);
        mediation.stopper().stop();
        received.unwrap().expect("a message")
    });

    let mut without_properties = received.clone();
    without_properties.clear_properties().unwrap();
    for message in [&received, &without_properties] {
        let mut found = message.trace_context().unwrap();
        found.sort();
        assert_eq!(
            found,
            context.map(|(name, value)| (name.into(), value.into()))
        );
    }
    assert_eq!(body(&received), "new");
    assert!(
        received
            .has_property("uber__dash__trace__dash__id")
            .unwrap()
    );
}
