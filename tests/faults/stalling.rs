//! No call hangs on a peer that is slow or silent, and no send is left without an outcome.

use std::thread;
use std::time::Duration;

use ferrymq::amqp::{Condition, Control, Event, Open, Outcome, Transmission, condition};
use ferrymq::{Client, ErrorKind, Message, Options, Result};

use crate::assert_fails;
use crate::peer::{PATIENCE, Peer, connect, listen};

const BRIEF: Option<Duration> = Some(Duration::from_millis(300));

fn pipeline(client: &Client, count: i32) -> ferrymq::Producer {
    let producer = client.producer("q", &Options::new()).unwrap();
    for number in 0..count {
        let mut message = Message::new();
        message.set_body(number.to_string().as_str()).unwrap();
        producer.send_nowait(&message).unwrap();
    }
    producer
}

#[test]
fn close_waits_for_credit_that_comes_late() {
    let (client, peer) = connect("", Open::default(), |peer| {
        let link = peer.accept(0);
        thread::sleep(BRIEF.unwrap());
        peer.connection.grant(link, 100, false);
        let taken: Vec<_> = (0..100)
            .map(|_| peer.take(Some(Outcome::Accepted)))
            .collect();
        peer.finish();
        taken
    });
    let client = client.unwrap();
    let _producer = pipeline(&client, 100);
    client.close(Some(PATIENCE)).unwrap();
    for (number, encoded) in peer.join().unwrap().iter().enumerate() {
        assert_eq!(
            Message::decode(encoded).unwrap().text().unwrap().unwrap(),
            number.to_string()
        );
    }
}

#[test]
fn close_reports_every_send_that_it_could_not_flush() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.accept(0);
        peer.finish();
    });
    let client = client.unwrap();
    let _producer = pipeline(&client, 100);
    assert_fails(
        client.close(BRIEF),
        ErrorKind::Timeout,
        "100 sends to \"q\" failed",
    );
}

#[test]
fn a_send_that_timed_out_for_lack_of_credit_is_never_sent() {
    let (client, peer) = connect("send_timeout=100ms", Open::default(), |peer| {
        let link = peer.accept(0);
        peer.accept(0);
        peer.connection.grant(link, 10, false);
        peer.finish()
    });
    let client = client.unwrap();
    let producer = pipeline(&client, 0);
    assert_fails(producer.send(&Message::new()), ErrorKind::Full, "not sent");
    drop((pipeline(&client, 0), producer, client));
    assert_eq!(peer.join().unwrap(), 0);
}

#[test]
fn a_send_that_is_never_confirmed_is_in_doubt() {
    let (client, _) = connect("send_timeout=100ms", Open::default(), |peer| {
        peer.accept(1);
        peer.finish();
    });
    assert_fails(
        pipeline(&client.unwrap(), 0).send(&Message::new()),
        ErrorKind::InDoubt,
        "send_timeout",
    );
}

#[test]
fn a_peer_that_stops_answering_does_not_hang_a_close() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.accept(1);
        peer.accept(0);
        peer.ignore();
    });
    let client = client.unwrap();
    let (producer, consumer) = (
        pipeline(&client, 0),
        client.consumer("q", &Options::new()).unwrap(),
    );
    assert_fails(
        producer.close(BRIEF),
        ErrorKind::Timeout,
        "has not confirmed",
    );
    assert_fails(
        consumer.close(BRIEF),
        ErrorKind::Timeout,
        "has not confirmed",
    );
    drop((producer, consumer));
    client.close(BRIEF).unwrap();
}

#[test]
fn a_flush_fails_when_its_link_is_not_restored() {
    let (url, _peer) = listen(|socket| {
        let peer = &mut Peer::open(socket, Open::default());
        let link = peer.accept(1);
        peer.take(None);
        let forced = Condition::new(condition::DETACH_FORCED, "for now");
        peer.connection.detach(link, false, Some(forced));
        peer.flush();
        peer.ignore();
    });
    let client = Client::connect(&url, &"request_timeout=2s".parse().unwrap()).unwrap();
    let producer = pipeline(&client, 2);
    let flushed = producer.flush(Some(PATIENCE));
    assert_fails(flushed, ErrorKind::InDoubt, "2 sends");
    let _ = client.close(BRIEF);
}

#[test]
fn an_attach_that_is_answered_late_fails_alone() {
    let (client, _) = connect("request_timeout=2s", Open::default(), |peer| {
        let late = peer.until(|_, event| match event {
            Event::AttachRequested { link, attach } => Some((link, attach.clone())),
            _ => None,
        });
        peer.until(|connection, event| {
            let Event::AttachRequested { link, attach } = event else {
                return None;
            };
            let (late_link, late_attach) = late.clone().unwrap();
            connection.accept(late_link, late_attach, 0);
            connection.detach(late_link, true, None);
            connection.accept(link, attach.clone(), 0);
            connection.grant(link, 1, false);
            Some(())
        });
        peer.take(Some(Outcome::Accepted));
        peer.finish();
    });
    let client = client.unwrap();
    assert_fails(
        client.consumer("q", &Options::new()),
        ErrorKind::Connection,
        "request_timeout",
    );
    pipeline(&client, 0).send(&Message::new()).unwrap();
}

#[test]
fn a_drain_that_is_ignored_is_asked_for_again() {
    let (client, _) = connect("prefetch=0", Open::default(), |peer| {
        let link = peer.accept(0);
        for _ in 0..2 {
            peer.until(|_, event| matches!(event, Event::Flow { .. }).then_some(()));
        }
        peer.connection.drained(link);
        peer.finish();
    });
    let consumer = client.unwrap().consumer("q", &Options::new()).unwrap();
    assert!(consumer.receive_if_any().unwrap().is_none());
}

#[test]
fn a_browse_goes_on_past_drains_that_are_cut_short() {
    // Artemis at its worst: the late end of each drain takes the credit of the next.
    let (client, _) = connect("profile=artemis", Open::default(), |peer| {
        let link = peer.accept(0);
        let mut sent = 0;
        while sent < 3 {
            peer.until(|_, event| matches!(event, Event::Flow { .. }).then_some(()));
            let connection = &mut peer.connection;
            if sent > 0 {
                connection.drained(link);
            }
            if connection.credit(link) > 0 {
                sent += 1;
                let encoded = Message::new().encode().unwrap();
                let message = Transmission {
                    tag: &[],
                    token: None,
                    transaction: None,
                    payload: encoded.as_slice().into(),
                };
                connection.send(link, message);
            }
        }
        peer.finish();
    });
    let browser = client
        .unwrap()
        .consumer("q", &"browse=true,prefetch=0".parse().unwrap())
        .unwrap();
    for _ in 0..3 {
        assert!(browser.receive(None).unwrap().is_some());
    }
}

#[test]
fn a_silent_peer_fails_a_blocked_receive() {
    let (client, _) = connect("idle_timeout=2s", Open::default(), |peer| {
        peer.accept(0);
        peer.ignore();
    });
    let consumer = client.unwrap().consumer("q", &Options::new()).unwrap();
    assert_fails(
        consumer.receive(None),
        ErrorKind::Connection,
        "idle timeout",
    );
}

#[test]
fn heartbeats_flow_while_the_application_makes_no_call() {
    let open = Open {
        idle_time_out: Some(60),
        ..Open::default()
    };
    let (_client, peer) = connect("", open, |peer| {
        let mut frames = [0; 8 * 10];
        std::io::Read::read_exact(&mut peer.socket, &mut frames).map(|()| frames)
    });
    assert_eq!(
        peer.join().unwrap().unwrap()[..],
        [0, 0, 0, 8, 2, 0, 0, 0].repeat(10)
    );
}

/// Plays a broker up to the point at which a transaction with one send is discharged.
fn commit_one_send(options: &str, then: fn(&mut Peer)) -> Result<()> {
    let (client, _) = connect(options, Open::default(), move |peer| {
        peer.accept(9);
        peer.accept(9);
        let declaration = peer.take(Some(Outcome::Declared("id".into())));
        assert_eq!(Control::decode(&declaration), Ok(Control::Declare));
        peer.take(Some(Outcome::Accepted));
        then(peer);
    });
    let client = client.unwrap();
    let producer = pipeline(&client, 0);
    client.transaction(|transaction| transaction.send(&producer, &Message::new()).map(drop))
}

#[test]
fn a_commit_that_gets_no_answer_is_in_doubt() {
    let cut = commit_one_send("", |peer| _ = peer.take(None));
    assert_fails(cut, ErrorKind::InDoubt, "may or may not have committed");
    let ignored = commit_one_send("request_timeout=300ms", |peer| _ = peer.finish());
    assert_fails(ignored, ErrorKind::InDoubt, "request_timeout");
}

#[test]
fn a_session_that_is_rolling_back_as_it_closes_says_that_it_is_closed() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.accept(9);
        peer.take(Some(Outcome::Declared("id".into())));
        peer.accept(9);
        peer.take(Some(Outcome::Accepted));
        peer.ignore();
    });
    let transacted = Options::new().with("acknowledge", "transacted").unwrap();
    let client = client.unwrap();
    let session = client.session(&transacted).unwrap();
    let producer = session.producer("q", &Options::new()).unwrap();
    producer.send(&Message::new()).unwrap();
    assert!(session.close(BRIEF).is_err());
    assert_fails(session.commit(), ErrorKind::Disposed, "closed");
    assert_fails(session.rollback(), ErrorKind::Disposed, "closed");
    let _ = client.close(BRIEF);
}

#[test]
fn a_commit_that_is_refused_has_rolled_back() {
    let refused = commit_one_send("", |peer| {
        let cause = Condition::new(condition::TRANSACTION_ROLLBACK, "disk trouble");
        peer.take(Some(Outcome::Rejected(Some(Box::new(cause)))));
        peer.finish();
    });
    assert_fails(refused, ErrorKind::RolledBack, "disk trouble");
}

#[test]
fn a_broker_without_transactions_points_to_the_handler_loop() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.until(|connection, event| {
            let Event::AttachRequested { link, .. } = event else {
                return None;
            };
            connection.refuse(
                link,
                Condition::new(condition::NOT_IMPLEMENTED, "no coordinator"),
            );
            Some(())
        });
        peer.finish();
    });
    assert_fails(
        client.unwrap().transaction(|_| Ok(())),
        ErrorKind::Unsupported,
        "handler loop",
    );
}
