//! Closing flushes, wakes whoever waits, and can be repeated.

use std::thread;

use ferrymq::ErrorKind;

use crate::brokers::lacks;
use crate::place::*;

behaviours! {
    everywhere: closing_a_client_flushes_sends_and_acknowledgements, closing_wakes_blocked_calls,
        a_closed_client_takes_its_children_with_it, a_lone_pipelined_send_needs_no_flush;
    bus_only: ;
}

fn closing_a_client_flushes_sends_and_acknowledgements(place: &Place) {
    let (sender, queue) = place.filled(0);
    let pipelined = producer(&sender, &queue);
    (0..300).for_each(|number| _ = pipelined.send_nowait(&text(number)).unwrap());
    sender.close(PATIENCE).unwrap();

    let receiver = place.client();
    let first = consumer(&receiver, &queue, "");
    assert_eq!(take(&first, 100), run(0..100, 0));
    receiver.close(PATIENCE).unwrap();

    assert_eq!(
        take(&consumer(&place.client(), &queue, ""), 200),
        run(100..300, 0)
    );
}

fn closing_wakes_blocked_calls(place: &Place) {
    let (client, queue) = place.filled(0);
    let (first, second) = (consumer(&client, &queue, ""), consumer(&client, &queue, ""));
    thread::scope(|scope| {
        let [a, b, c] =
            [&first, &first, &second].map(|consumer| scope.spawn(|| consumer.receive(None)));
        thread::sleep(MOMENT);
        first.close(PATIENCE).unwrap();
        assert_fails(
            a.join().unwrap(),
            ErrorKind::Disposed,
            "consumer has been closed",
        );
        assert_fails(
            b.join().unwrap(),
            ErrorKind::Disposed,
            "consumer has been closed",
        );
        assert!(!c.is_finished());
        client.close(PATIENCE).unwrap();
        assert_fails(c.join().unwrap(), ErrorKind::Disposed, "closed");
    });
}

fn a_closed_client_takes_its_children_with_it(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    let mode = if lacks(place, "transactions") {
        "client"
    } else {
        "transacted"
    };
    let session = client
        .session(&options(&format!("acknowledge={mode}")))
        .unwrap();
    client.close(PATIENCE).unwrap();
    assert_fails(producer.send(&text(1)), ErrorKind::Disposed, "closed");
    assert_fails(session.acknowledge(), ErrorKind::Disposed, "closed");
    if mode == "transacted" {
        assert_fails(session.commit(), ErrorKind::Disposed, "closed");
    }
    assert_fails(
        client.consumer(&queue, &options("")),
        ErrorKind::Disposed,
        "closed",
    );
    assert_eq!((producer.close(None), client.close(None)), (Ok(()), Ok(())));
}

fn a_lone_pipelined_send_needs_no_flush(place: &Place) {
    let (client, queue) = place.filled(0);
    let (producer, consumer) = (
        producer(&client, &queue),
        consumer(&place.client(), &queue, ""),
    );
    for number in 0..3 {
        producer.send_nowait(&text(number)).unwrap();
        assert_eq!(take(&consumer, 1), [(number, 0)]);
    }
}
