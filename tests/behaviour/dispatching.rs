//! Dispatchers in a running loop.

use std::thread;

use ferrymq::mediation::{Body, Dispatcher};
use ferrymq::{Consumer, Field};

use crate::mediation::{assert_letter, letters_option, path};
use crate::place::*;

behaviours! {
    everywhere: a_reply_goes_back_and_an_unknown_operation_is_dead_lettered,
        a_named_reply_address_must_be_allowed, a_requester_that_has_gone_is_no_failure;
    bus_only: a_reply_and_a_dead_letter_join_the_transaction;
}

/// Runs `work` while a dispatcher serves the consumer.
fn serving(consumer: &Consumer, work: impl FnOnce()) {
    struct Close<'a>(&'a Consumer);
    impl Drop for Close<'_> {
        fn drop(&mut self) {
            self.0.close(PATIENCE).unwrap();
        }
    }
    let dispatcher = Dispatcher::new()
        .on("handleText", |body, _| match body {
            Body::Text(words) => Ok(Some(text(words.repeat(2)))),
            other => panic!("{other:?}"),
        })
        .and_then(|it| it.on("echo", |_, request| Ok(Some(request.clone()))))
        .unwrap();
    thread::scope(|scope| {
        let _close = Close(consumer);
        scope.spawn(|| dispatcher.run(consumer, 1).unwrap());
        work();
    });
}

fn inbox_options(place: &Place, more: &str) -> String {
    format!("retry_delay=1ms{}{more}", letters_option(place))
}

fn a_reply_goes_back_and_an_unknown_operation_is_dead_lettered(place: &Place) {
    let ((client, queue), unknown) = (place.filled(1), place.queue("unknown"));
    let sender = producer(&client, &queue);
    serving(
        &consumer(&client, &queue, &inbox_options(place, "")),
        || {
            sender.send(&traceable(&unknown)).unwrap();
            let mut request = text(4);
            request.set(Field::ReplyPriority, 8).unwrap();
            request.set_property("traceparent", "00-1-2-01").unwrap();
            let reply = sender.request(&request, PATIENCE).unwrap().unwrap();
            assert_eq!((number(&reply), reply.priority()), (44, Ok(Some(8))));
            assert_eq!(reply.properties(), request.properties());

            request.set(Field::Type, "echo").unwrap();
            let echo = sender.request(&request, PATIENCE).unwrap().unwrap();
            assert_eq!((number(&echo), echo.reply_to()), (4, Ok(None)));
            assert_ne!(echo.id(), echo.correlation_id());
            let words = format!("{unknown:?}; the operations are: echo, handleText");
            assert_letter(&client, &unknown, 1, &words);
        },
    );
}

fn a_named_reply_address_must_be_allowed(place: &Place) {
    let (client, queue) = place.filled(0);
    let [replies, secret] = ["replies", "secret"].map(|name| place.queue(name));
    let ask = |body: &str, reply_to: &str| {
        let mut request = traceable(body);
        request.set(Field::Type, "echo").unwrap();
        (request.set(Field::ReversePath, &path(&[reply_to])[..])).unwrap();
        producer(&client, &queue).send(&request).unwrap();
    };
    let parked = place.queue("parked");
    let letters = consumer(&client, &parked, "acknowledge=auto");
    // The bus has checked the requester's own rights, so there the default is to reply anywhere.
    for allow in [",allow=replies-*", ""]
        .iter()
        .take(1 + usize::from(!place.is_bus()))
    {
        let settings = format!("dead_letter={parked}{allow}");
        serving(&consumer(&client, &queue, &settings), || {
            ask("1", &secret);
            let reason = next(&letters)
                .dead_letter_reason()
                .unwrap()
                .unwrap()
                .to_string();
            assert!(
                reason.contains(&secret) && reason.contains("allow"),
                "{reason}"
            );
            if !allow.is_empty() {
                ask("2", &replies);
                assert_eq!(take(&consumer(&client, &replies, ""), 1), [(2, 0)]);
            }
        });
    }
    assert_empty(&client, &secret);
}

fn a_requester_that_has_gone_is_no_failure(place: &Place) {
    let ((client, queue), parked) = (place.filled(0), place.queue("parked"));
    let mut request = text(1);
    let inbox = client.temporary_queue().unwrap();
    (request.set(Field::ReplyTo, &inbox.destination().unwrap())).unwrap();
    let sender = producer(&client, &queue);
    sender.send(&request).unwrap();
    inbox.close(PATIENCE).unwrap();
    let service = place.client();
    serving(
        &consumer(&service, &queue, &format!("dead_letter={parked}")),
        || {
            assert_eq!(
                number(&sender.request(&text(2), PATIENCE).unwrap().unwrap()),
                22
            );
        },
    );
    assert_empty(&client, &parked);
}

fn a_reply_and_a_dead_letter_join_the_transaction(place: &Place) {
    let (client, queue) = place.filled(0);
    let mut request = text(1);
    (request.set(Field::ReversePath, &path(&["replies"])[..])).unwrap();
    let mut last = text(2);
    last.set(Field::Type, "last").unwrap();
    for message in [traceable("unknown"), request, last] {
        producer(&client, &queue).send(&message).unwrap();
    }
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let inbox = session.consumer(&queue, &options("")).unwrap();
    let dispatcher = Dispatcher::new()
        .on("handleText", |_, _| Ok(Some(text(5))))
        .and_then(|it| {
            it.on("last", |_, _| {
                assert_empty(&client, "replies");
                assert_empty(&client, "DLQ");
                session.commit()?;
                inbox.close(PATIENCE).map(|()| None)
            })
        });
    dispatcher.unwrap().run(&inbox, 1).unwrap();
    assert_eq!(take(&consumer(&client, "replies", ""), 1), [(5, 0)]);
    assert_letter(&client, "unknown", 1, "no handler");
    assert_empty(&client, &queue);
}
