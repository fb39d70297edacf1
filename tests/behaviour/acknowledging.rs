//! Each acknowledgement mode, retries, dead letters and the handler loop.

use std::sync::Barrier;
use std::sync::mpsc::channel;
use std::thread;

use ferrymq::{ErrorKind, Message};

use crate::place::*;

behaviours! {
    everywhere: only_what_was_seen_counts_as_redelivered, acknowledgements_may_come_in_any_order,
        auto_modes_acknowledge_on_receipt_and_never_the_prefetch, client_mode_acknowledges_the_session,
        a_closed_consumers_messages_stay_with_its_session, a_nacked_message_waits_while_others_pass,
        a_rejected_message_is_dead_lettered,
        a_message_that_always_fails_is_dead_lettered_after_ten_deliveries,
        recover_redelivers_in_order, settling_twice_or_too_late, a_handler_that_fails_is_retried,
        handlers_run_side_by_side, a_stopped_client_delivers_nothing;
    bus_only: a_dead_letter_tells_its_origin_and_reason;
}

fn only_what_was_seen_counts_as_redelivered(place: &Place) {
    let (client, queue) = place.filled(10);
    let first = consumer(&client, &queue, "");
    take(&first, 2);
    let seen = [next(&first), next(&first)];
    first.close(PATIENCE).unwrap();
    assert_eq!(seen.each_ref().map(number), [2, 3], "they stay readable");
    assert_eq!(
        take(&consumer(&client, &queue, ""), 8),
        [run(2..4, 1), run(4..10, 0)].concat()
    );
}

fn acknowledgements_may_come_in_any_order(place: &Place) {
    let (client, queue) = place.filled(200);
    let first = consumer(&client, &queue, "");
    let messages: Vec<_> = (0..200).map(|_| next(&first)).collect();
    for message in messages
        .iter()
        .rev()
        .filter(|message| number(message) % 50 != 7)
    {
        first.ack(message).unwrap();
    }
    drop(first);
    assert_eq!(
        take(&consumer(&client, &queue, ""), 4),
        [(7, 1), (57, 1), (107, 1), (157, 1)]
    );
    assert_empty(&client, &queue);
}

fn auto_modes_acknowledge_on_receipt_and_never_the_prefetch(place: &Place) {
    let (client, queue) = place.filled(6);
    for (mode, expected) in [("auto", 0), ("duplicates_ok", 1)] {
        let consumer = consumer(&client, &queue, &format!("acknowledge={mode}"));
        let message = next(&consumer);
        assert_eq!(number(&message), expected);
        assert_fails(
            consumer.nack(&message),
            ErrorKind::IllegalState,
            "settled already",
        );
    }
    assert_eq!(take(&consumer(&client, &queue, ""), 4), run(2..6, 0));
}

fn client_mode_acknowledges_the_session(place: &Place) {
    let ((client, queue), other) = (place.filled(3), place.queue("other"));
    producer(&client, &other).send(&text(9)).unwrap();
    let session = client.session(&options("acknowledge=client")).unwrap();
    let [first, second] =
        [&queue, &other].map(|name| session.consumer(name, &options("")).unwrap());
    let messages = [next(&first), next(&first), next(&second)];
    first.ack(&messages[0]).unwrap();
    next(&first);
    session.close(PATIENCE).unwrap();
    assert_eq!(take(&consumer(&client, &queue, ""), 1), [(2, 1)]);
    assert_empty(&client, &other);
}

fn a_closed_consumers_messages_stay_with_its_session(place: &Place) {
    let (client, queue) = place.filled(2);
    let session = client.session(&options("acknowledge=client")).unwrap();
    let receive_briefly = || {
        let brief = session.consumer(&queue, &options("")).unwrap();
        let message = next(&brief);
        brief.close(PATIENCE).unwrap();
        (number(&message), message.redelivery_count().unwrap())
    };
    assert_eq!(receive_briefly(), (0, 0));
    assert_eq!(receive_briefly(), (1, 0), "only the prefetch went back");
    assert_empty(&client, &queue);
    session.acknowledge().unwrap();

    producer(&client, &queue).send(&text(2)).unwrap();
    assert_eq!(receive_briefly(), (2, 0));
    session.recover().unwrap();
    assert_eq!(receive_briefly(), (2, 1));
    session.close(PATIENCE).unwrap();
    assert_eq!(take(&consumer(&client, &queue, ""), 1), [(2, 2)]);
    assert_empty(&client, &queue);
}

fn a_nacked_message_waits_while_others_pass(place: &Place) {
    let (client, queue) = place.filled(3);
    let patient = consumer(&client, &queue, "retry_delay=1h,max_retry_delay=1h");
    patient.nack(&next(&patient)).unwrap();
    assert_eq!(take(&patient, 2), run(1..3, 0));
    assert_nothing_for(&patient);
    drop(patient);

    let usual = consumer(&client, &queue, "");
    usual.nack(&next(&usual)).unwrap();
    assert_eq!(take(&usual, 1), [(0, 2)]);
}

fn a_rejected_message_is_dead_lettered(place: &Place) {
    let (client, queue) = place.filled(0);
    producer(&client, &queue).send(&traceable(&queue)).unwrap();
    let consumer = consumer(&client, &queue, "");
    consumer
        .reject(&next(&consumer), "no such customer")
        .unwrap();
    dead_letter(&client, &queue);
    assert_nothing_for(&consumer);
}

fn a_message_that_always_fails_is_dead_lettered_after_ten_deliveries(place: &Place) {
    let (client, queue) = place.filled(0);
    producer(&client, &queue).send(&traceable(&queue)).unwrap();
    let consumer = consumer(&client, &queue, "retry_delay=1ms,max_retry_delay=5ms");
    for failures in 0..10 {
        let message = next(&consumer);
        assert_eq!(message.redelivery_count(), Ok(failures));
        consumer.nack(&message).unwrap();
    }
    dead_letter(&client, &queue);
    assert_nothing_for(&consumer);
}

fn a_dead_letter_tells_its_origin_and_reason(place: &Place) {
    let (client, queue) = place.filled(0);
    client
        .producer(&queue, &options("ttl=1h"))
        .unwrap()
        .send(&traceable("bad"))
        .unwrap();
    let consumer = consumer(&client, &queue, "");
    consumer
        .reject(&next(&consumer), "no such customer")
        .unwrap();
    let letter = dead_letter(&client, "bad");
    assert!(
        letter
            .dead_letter_reason()
            .unwrap()
            .unwrap()
            .contains("no such customer")
    );
    assert_eq!(letter.dead_letter_origin().unwrap().unwrap().name(), queue);
    assert_eq!(letter.expiration(), Ok(None));
}

fn recover_redelivers_in_order(place: &Place) {
    let (client, queue) = place.filled(10);
    let consumer = consumer(&client, &queue, "prefetch=6");
    take(&consumer, 1);
    let stale = [next(&consumer), next(&consumer), next(&consumer)];
    consumer.recover().unwrap();
    consumer.ack(&stale[0]).unwrap();
    assert_eq!(take(&consumer, 9), [run(1..4, 1), run(4..10, 0)].concat());
}

fn settling_twice_or_too_late(place: &Place) {
    let (client, queue) = place.filled(2);
    let (first, other) = (
        consumer(&client, &queue, ""),
        consumer(&client, &place.queue("other"), ""),
    );
    let (early, late) = (next(&first), next(&first));
    first.ack(&early).unwrap();
    first.ack(&early).unwrap();
    assert_fails(
        first.reject(&early, ""),
        ErrorKind::IllegalState,
        "settled already",
    );
    assert_fails(
        other.ack(&late),
        ErrorKind::InvalidArgument,
        "not received from this consumer",
    );
    first.close(PATIENCE).unwrap();
    assert_fails(first.ack(&late), ErrorKind::Disposed, "will be redelivered");
    assert_eq!(take(&consumer(&client, &queue, ""), 1), [(1, 1)]);
}

fn a_handler_that_fails_is_retried(place: &Place) {
    for mode in ["explicit", "auto"] {
        let (client, queue) = place.filled(3);
        let consumer = consumer(&client, &queue, &format!("acknowledge={mode}"));
        let (report, calls) = channel();
        let handler = |message: &Message| {
            let call = (number(message), message.redelivery_count().unwrap());
            report.send(call).unwrap();
            if call == (1, 0) {
                Err("not now")
            } else {
                Ok(())
            }
        };
        thread::scope(|scope| {
            let running = scope.spawn(|| consumer.run(1, handler));
            let calls = [(); 4].map(|()| calls.recv_timeout(PATIENCE.unwrap()));
            thread::sleep(MOMENT);
            consumer.close(PATIENCE).unwrap();
            assert_eq!(calls, [(0, 0), (1, 0), (2, 0), (1, 1)].map(Ok));
            assert_eq!(running.join().unwrap(), Ok(()));
        });
        assert_empty(&client, &queue);
    }
}

fn handlers_run_side_by_side(place: &Place) {
    let (client, queue) = place.filled(4);
    let (consumer, all_inside) = (consumer(&client, &queue, ""), Barrier::new(4));
    let handler = |_: &Message| match all_inside.wait().is_leader() {
        true => consumer.close(PATIENCE),
        false => Ok(()),
    };
    assert_eq!(consumer.run(4, handler), Ok(()));
}

fn a_stopped_client_delivers_nothing(place: &Place) {
    let (client, queue) = place.filled(1);
    client.set_stopped(true).unwrap();
    let consumer = consumer(&client, &queue, "");
    assert_nothing_for(&consumer);
    thread::scope(|scope| {
        let waiting = scope.spawn(|| take(&consumer, 1));
        thread::sleep(MOMENT);
        client.set_stopped(false).unwrap();
        assert_eq!(waiting.join().unwrap(), [(0, 0)]);
    });
}
