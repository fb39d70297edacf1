//! A full queue slows its producers, and drops nothing.

use std::thread;

use ferrymq::{ErrorKind, Message, Producer};

use crate::place::*;

behaviours! {
    everywhere: ;
    bus_only: a_full_queue_fails_a_send_after_its_timeout, a_producer_may_ask_to_fail_at_once,
        a_waiting_producer_goes_on_as_consumers_make_room, a_flush_reports_failed_pipelined_sends_once;
}

fn kilobyte(number: usize) -> Message {
    text(format!("{number:01000}"))
}

/// Sends until the queue is full, and says how many it took.
fn fill(producer: &Producer) -> usize {
    for number in 0..5000 {
        if let Err(error) = producer.send(&kilobyte(number)) {
            assert_fails::<()>(Err(error), ErrorKind::Full, "small");
            return number;
        }
    }
    panic!("the queue never filled");
}

fn a_full_queue_fails_a_send_after_its_timeout(place: &Place) {
    let client = place.client();
    let count = fill(
        &client
            .producer("small", &options("send_timeout=1s"))
            .unwrap(),
    );
    producer(&client, "other").send(&text(1)).unwrap();
    let consumer = consumer(&client, "small", "");
    assert_eq!(take(&consumer, count), run(0..count, 0));
    assert_nothing_for(&consumer);
}

fn a_producer_may_ask_to_fail_at_once(place: &Place) {
    let client = place.client();
    let producer = client
        .producer("small", &options("when_full=fail,send_timeout=1h"))
        .unwrap();
    let count = fill(&producer);
    assert!((10..=20).contains(&count), "{count}");
    let consumer = consumer(&client, "small", "");
    assert_eq!(take(&consumer, count), run(0..count, 0));
    consumer.close(PATIENCE).unwrap();
    producer.send(&kilobyte(0)).unwrap();
}

fn a_waiting_producer_goes_on_as_consumers_make_room(place: &Place) {
    let client = place.client();
    let producer = client
        .producer("small", &options("send_window=10"))
        .unwrap();
    thread::scope(|scope| {
        let sending = scope.spawn(|| {
            (0..500).for_each(|number| _ = producer.send_nowait(&kilobyte(number)).unwrap());
            producer.flush(PATIENCE)
        });
        thread::sleep(MOMENT);
        assert!(!sending.is_finished());
        assert_eq!(take(&consumer(&client, "small", ""), 500), run(0..500, 0));
        sending.join().unwrap().unwrap();
    });
}

fn a_flush_reports_failed_pipelined_sends_once(place: &Place) {
    let client = place.client();
    let producer = client
        .producer("small", &options("when_full=fail"))
        .unwrap();
    fill(&producer);
    (0..3).for_each(|number| _ = producer.send_nowait(&kilobyte(number)).unwrap());
    assert_fails(
        producer.flush(PATIENCE),
        ErrorKind::Full,
        "3 sends to \"small\" failed",
    );
    producer.flush(PATIENCE).unwrap();
    producer.send_nowait(&kilobyte(0)).unwrap();
    assert_fails(
        client.close(PATIENCE),
        ErrorKind::Full,
        "1 send to \"small\" failed",
    );
}
