//! All of a transaction's receives and sends take effect, or none.

use std::sync::Barrier;
use std::thread;

use ferrymq::{Error, ErrorKind, Message, Transaction};

use crate::place::*;

behaviours! {
    everywhere: a_commit_covers_receives_and_sends_on_several_destinations,
        a_rollback_returns_messages_in_order_and_drops_sends, a_rollback_pauses_the_consumer,
        threads_each_run_their_own_on_one_client, threads_take_turns_on_one_consumer,
        a_transacted_session_covers_its_own_links, closing_rolls_back,
        a_consumer_may_close_before_the_commit, a_message_that_always_rolls_back_is_dead_lettered,
        a_large_transaction_is_not_held_up_by_its_windows, misuse_is_refused,
        a_message_that_was_looked_at_can_join_or_be_released;
    bus_only: a_failed_send_makes_the_commit_roll_back;
}

fn failure() -> Error {
    Error::new(ErrorKind::Rejected, "the work failed")
}

fn receive(transaction: &Transaction, consumer: &ferrymq::Consumer) -> Message {
    transaction
        .receive(consumer, PATIENCE)
        .unwrap()
        .expect("a message")
}

fn a_commit_covers_receives_and_sends_on_several_destinations(place: &Place) {
    let (client, queue) = place.filled(2);
    let (input, names) = (
        consumer(&client, &queue, ""),
        ["a", "b"].map(|name| place.queue(name)),
    );
    let producers = names.each_ref().map(|name| {
        client
            .producer(name, &options("stamp_transaction_id=true"))
            .unwrap()
    });
    let outputs = names.each_ref().map(|name| consumer(&client, name, ""));
    let work = |transaction: &Transaction| {
        for producer in &producers {
            transaction.send(producer, &receive(transaction, &input))?;
            producer.flush(PATIENCE)?;
        }
        assert_nothing_for(&outputs[0]);
        Ok::<_, Error>("done")
    };
    assert_eq!(client.transaction(work), Ok("done"));
    let [a, b] = outputs.each_ref().map(next);
    assert_eq!((number(&a), number(&b)), (0, 1));
    assert_eq!(
        a.transaction_id().unwrap().unwrap(),
        b.transaction_id().unwrap().unwrap()
    );
    drop(input);
    assert_empty(&client, &queue);
}

fn a_rollback_returns_messages_in_order_and_drops_sends(place: &Place) {
    let ((client, queue), results) = (place.filled(30), place.queue("results"));
    let (input, output) = (
        consumer(&client, &queue, "prefetch=10"),
        producer(&client, &results),
    );
    let result = client.transaction::<(), _>(|transaction| {
        for _ in 0..3 {
            transaction.send(&output, &receive(transaction, &input))?;
        }
        Err(failure())
    });
    assert_eq!(result, Err(failure()));
    assert_eq!(take(&input, 30), [run(0..3, 1), run(3..30, 0)].concat());
    assert_empty(&client, &results);
    output.close(PATIENCE).unwrap();
}

fn a_rollback_pauses_the_consumer(place: &Place) {
    let (client, queue) = place.filled(2);
    let session = client
        .session(&options(
            "acknowledge=transacted,retry_delay=1h,max_retry_delay=1h",
        ))
        .unwrap();
    let paused = session.consumer(&queue, &options("")).unwrap();
    next(&paused);
    session.rollback().unwrap();
    assert_nothing_for(&paused);
    assert_eq!(take(&consumer(&client, &queue, ""), 2), [(0, 1), (1, 0)]);
}

fn threads_each_run_their_own_on_one_client(place: &Place) {
    let ((client, queue), results) = (place.filled(40), place.queue("results"));
    let (output, all_inside) = (producer(&client, &results), Barrier::new(4));
    let work = |thread: usize| {
        let input = consumer(&client, &queue, "prefetch=0,retry_delay=1ms");
        for round in 0..11 {
            let fails = round == thread;
            let result = client.transaction(|transaction| {
                transaction.send(&output, &receive(transaction, &input))?;
                if round < 5 {
                    all_inside.wait();
                }
                if fails { Err(failure()) } else { Ok(()) }
            });
            assert_eq!(result.is_err(), fails, "{result:?}");
        }
    };
    thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
    let mut moved = take(&consumer(&client, &results, ""), 40);
    moved.sort();
    assert_eq!(moved, run(0..40, 0));
    assert_empty(&client, &results);
    assert_empty(&client, &queue);
}

fn threads_take_turns_on_one_consumer(place: &Place) {
    let ((client, queue), results) = (place.filled(60), place.queue("results"));
    let (input, output) = (consumer(&client, &queue, ""), producer(&client, &results));
    let step = |transaction: &Transaction| transaction.send(&output, &receive(transaction, &input));
    let work = || (0..20).for_each(|_| _ = client.transaction(step).unwrap());
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(take(&consumer(&client, &results, ""), 60), run(0..60, 0));
}

fn a_transacted_session_covers_its_own_links(place: &Place) {
    let (client, queue) = place.filled(0);
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let producer = session.producer(&queue, &options("")).unwrap();
    let consumer = session.consumer(&queue, &options("")).unwrap();
    session.commit().unwrap();
    assert!(producer.send(&text(0)).unwrap().in_transaction);
    session.rollback().unwrap();
    producer.send(&text(1)).unwrap();
    session.commit().unwrap();
    assert_eq!(take(&consumer, 1), [(1, 0)]);
    session.rollback().unwrap();
    assert_eq!(take(&consumer, 1), [(1, 1)]);
    session.commit().unwrap();
    session.close(PATIENCE).unwrap();
    assert_empty(&client, &queue);
}

fn closing_rolls_back(place: &Place) {
    let (client, queue) = place.filled(3);
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let links = (
        session.consumer(&queue, &options("")).unwrap(),
        session.producer(&queue, &options("")).unwrap(),
    );
    links.1.send(&next(&links.0)).unwrap();
    client.close(PATIENCE).unwrap();
    let consumer = consumer(&place.client(), &queue, "");
    assert_eq!(take(&consumer, 3), [(0, 1), (1, 0), (2, 0)]);
    assert_nothing_for(&consumer);
}

fn a_consumer_may_close_before_the_commit(place: &Place) {
    let (client, queue) = place.filled(3);
    let work = |transaction: &Transaction| {
        let brief = consumer(&client, &queue, "");
        assert_eq!(number(&receive(transaction, &brief)), 0);
        brief.close(PATIENCE)?;
        assert_eq!(take(&consumer(&client, &queue, ""), 2), run(1..3, 0));
        Ok::<_, Error>(())
    };
    client.transaction(work).unwrap();
    assert_empty(&client, &queue);
    client.close(PATIENCE).unwrap();
}

fn a_message_that_always_rolls_back_is_dead_lettered(place: &Place) {
    let (client, queue) = place.filled(0);
    let producer = producer(&client, &queue);
    [traceable(&queue), text(1)]
        .iter()
        .for_each(|message| _ = producer.send(message).unwrap());
    let consumer = consumer(&client, &queue, "retry_delay=1ms,max_retry_delay=5ms");
    for failures in 0..10 {
        let result = client.transaction::<(), _>(|transaction| {
            let message = receive(transaction, &consumer);
            assert_eq!(
                (body(&message), message.redelivery_count()?),
                (queue.clone(), failures)
            );
            Err(failure())
        });
        assert_eq!(result, Err(failure()));
    }
    assert_eq!(take(&consumer, 1), [(1, 0)]);
    dead_letter(&client, &queue);
}

fn a_large_transaction_is_not_held_up_by_its_windows(place: &Place) {
    let ((client, queue), results) = (place.filled(2500), place.queue("results"));
    let (input, output) = (consumer(&client, &queue, ""), producer(&client, &results));
    let work = |t: &Transaction| {
        (0..2500).try_for_each(|_| t.send(&output, &receive(t, &input)).map(drop))
    };
    client.transaction(work).unwrap();
    assert_eq!(
        take(&consumer(&client, &results, ""), 2500),
        run(0..2500, 0)
    );
}

fn misuse_is_refused(place: &Place) {
    let (client, queue) = place.filled(0);
    assert_fails(
        client.session(&options("")).unwrap().commit(),
        ErrorKind::IllegalState,
        "not transacted",
    );
    let transacted = options("acknowledge=transacted");
    assert_fails(
        client.session(&transacted).unwrap().recover(),
        ErrorKind::IllegalState,
        "cannot recover",
    );
    assert_fails(
        client.consumer(&queue, &transacted),
        ErrorKind::InvalidArgument,
        "whole session",
    );
    let foreign = producer(&place.client(), &queue);
    let result = client.transaction(|transaction| transaction.send(&foreign, &text(1)));
    assert_fails(result, ErrorKind::InvalidArgument, "another client");
}

fn a_failed_send_makes_the_commit_roll_back(place: &Place) {
    let ((client, queue), results) = (place.filled(1), place.queue("results"));
    let (input, output) = (consumer(&client, &queue, ""), producer(&client, &results));
    let result = client.transaction(|transaction| {
        transaction.send(&output, &receive(transaction, &input))?;
        transaction.send(&output, &text("x".repeat(5 << 20)))
    });
    assert_fails(result, ErrorKind::RolledBack, "max_transaction_bytes");
    assert_eq!(take(&input, 1), [(0, 1)]);
    assert_empty(&client, &results);
}

fn a_message_that_was_looked_at_can_join_or_be_released(place: &Place) {
    let (client, queue) = place.filled(2);
    let (input, other) = (
        consumer(&client, &queue, ""),
        consumer(&client, &place.queue("other"), ""),
    );
    let [left, taken] = [next(&input), next(&input)];
    let misplaced = client.transaction(|transaction| transaction.ack(&other, &taken));
    assert_fails(misplaced, ErrorKind::InvalidArgument, "this consumer");
    client
        .transaction(|transaction| transaction.ack(&input, &taken))
        .unwrap();
    input.close_releasing(PATIENCE).unwrap();
    assert_eq!(
        take(&consumer(&client, &queue, ""), 1),
        [(number(&left), 0)]
    );
    assert_empty(&client, &queue);
}
