//! Many callers that wait for the same thing.

use std::thread;

use crate::place::*;

behaviours! {
    everywhere: each_waiting_receiver_gets_a_message, more_senders_than_places_all_get_their_turn,
        requests_past_the_window_keep_their_order;
    bus_only: closing_a_producer_ends_its_requests;
}

fn each_waiting_receiver_gets_a_message(place: &Place) {
    for prefetch in [0, 1, 100] {
        let (client, queue) = place.filled(0);
        let options = format!("acknowledge=auto,prefetch={prefetch}");
        let (producer, consumer) = (
            producer(&client, &queue),
            consumer(&client, &queue, &options),
        );
        let mut got = thread::scope(|scope| {
            let waiting = Vec::from_iter((0..8).map(|_| scope.spawn(|| number(&next(&consumer)))));
            (0..8).for_each(|n| _ = producer.send(&text(n)).unwrap());
            Vec::from_iter(waiting.into_iter().map(|thread| thread.join().unwrap()))
        });
        got.sort_unstable();
        assert_eq!(got, Vec::from_iter(0..8));
    }
}

fn more_senders_than_places_all_get_their_turn(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = &client.producer(&queue, &options("send_window=2")).unwrap();
    thread::scope(|scope| {
        for n in 0..20 {
            scope.spawn(move || producer.send(&text(n)).unwrap());
        }
    });
    let mut got = take(&consumer(&client, &queue, "acknowledge=auto"), 20);
    got.sort_unstable();
    assert_eq!(got, run(0..20, 0));
}

fn requests_past_the_window_keep_their_order(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = client.producer(&queue, &options("send_window=2")).unwrap();
    let _waiting = Vec::from_iter((0..50).map(|n| producer.start_request(&text(n)).unwrap()));
    let service = consumer(&client, &queue, "acknowledge=auto");
    assert_eq!(take(&service, 50), run(0..50, 0));
}

fn closing_a_producer_ends_its_requests(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    let service = consumer(&client, &queue, "acknowledge=auto");
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let ended = producer.request(&text(1), None);
                assert_fails(ended, ferrymq::ErrorKind::Disposed, "closed")
            });
        }
        take(&service, 3);
        producer.close(None).unwrap();
    });
}
