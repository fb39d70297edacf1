//! Faults that a real broker shows only now and then, from a peer that shows them every time.

use ferrymq::amqp::{Condition, Event, LinkId, Open, Outcome, Transmission, Value, condition};
use ferrymq::{Client, Consumer, ErrorKind, Message, Options};

use crate::assert_fails;
use crate::peer::{PATIENCE, Peer, connect, listen};

/// Message `number`, after this many failed deliveries.
fn encoded(number: u8, failures: u8) -> Vec<u8> {
    let header = [
        0, 0x53, 0x70, 0xc0, 7, 5, 0x41, 0x40, 0x40, 0x40, 0x52, failures,
    ];
    let id = [0, 0x53, 0x73, 0xc0, 3, 1, 0x53, number];
    let body = [0, 0x53, 0x77, 0xa1, 1, b'0' + number];
    [&header[..], &id, &body].concat()
}

/// Sends a message when there is credit.
fn deliver(peer: &mut Peer, link: LinkId, (number, failures): (u8, u8)) {
    if !peer.connection.can_send(link) {
        peer.until(|connection, _| connection.can_send(link).then_some(()))
            .unwrap();
    }
    let payload = encoded(number, failures);
    let transmission = Transmission {
        tag: &[number, failures],
        token: Some(number.into()),
        transaction: None,
        payload: payload.as_slice().into(),
    };
    peer.connection.send(link, transmission);
    peer.flush();
}

/// Waits for the next outcome, and gives it with the messages that it is for.
fn outcome(peer: &mut Peer) -> (Outcome, Vec<u64>) {
    let settled = peer.until(|connection, event| {
        let Event::Settled(state) = event else {
            return None;
        };
        let numbers = std::iter::from_fn(|| connection.next_settlement());
        Some((state.outcome.clone()?, numbers.map(|it| it.token).collect()))
    });
    settled.unwrap()
}

fn take(consumer: &Consumer, count: usize) -> Vec<(String, bool)> {
    let read = |message: Message| {
        let text = message.text().unwrap().unwrap().to_string();
        (text, message.redelivered().unwrap())
    };
    Vec::from_iter((0..count).map(|_| read(consumer.receive(Some(PATIENCE)).unwrap().unwrap())))
}

fn play(options: &str, script: fn(&mut Peer), program: fn(&Consumer)) {
    let (url, peer) = listen(move |socket| {
        let peer = &mut Peer::open(socket, Open::default());
        script(peer);
        peer.finish();
    });
    let client = Client::connect(&url, &options.parse().unwrap()).unwrap();
    let consumer = client.consumer("q", &Options::new()).unwrap();
    program(&consumer);
    let _ = client.close(Some(std::time::Duration::ZERO));
    peer.join().unwrap();
}

#[test]
fn what_artemis_gives_again_unmarked_is_marked() {
    let script = |peer: &mut Peer| {
        let link = peer.accept(0);
        (0..3).for_each(|number| deliver(peer, link, (number, 0)));
        assert_eq!(outcome(peer), (Outcome::Accepted, vec![1]));
        let forced = Condition::new(condition::DETACH_FORCED, "for now");
        peer.connection.detach(link, false, Some(forced));
        let link = peer.accept(0);
        for number in [0, 3, 1, 2] {
            deliver(peer, link, (number, 0));
        }
    };
    play("profile=artemis", script, |consumer| {
        let receive = || consumer.receive(Some(PATIENCE)).unwrap().unwrap();
        let seen = [receive(), receive(), receive()];
        consumer.ack(&seen[1]).unwrap();
        let again = [("0", true), ("3", false), ("1", true), ("2", true)];
        assert_eq!(take(consumer, 4), again.map(|(n, mark)| (n.into(), mark)));
    });
}

#[test]
fn what_was_sent_before_credit_was_cut_does_not_overtake_what_comes_back() {
    let script = |peer: &mut Peer| {
        let link = peer.accept(0);
        deliver(peer, link, (0, 0));
        // Time for the client to cut its credit and recover, which this end has not read of.
        std::thread::sleep(std::time::Duration::from_millis(300));
        deliver(peer, link, (1, 0));
        peer.until(|connection, event| {
            connection.drained(link);
            matches!(event, Event::Settled(_)).then_some(())
        });
        assert_eq!(outcome(peer), (Outcome::Released, vec![1]));
        deliver(peer, link, (0, 1));
    };
    play("profile=ferrymq,prefetch_bytes=1", script, |consumer| {
        take(consumer, 1);
        consumer.recover().unwrap();
        assert_eq!(take(consumer, 1), [("0".into(), true)]);
    });
}

#[test]
fn what_classic_took_past_a_drain_does_not_overtake_what_comes_back() {
    let script = |peer: &mut Peer| {
        let link = peer.accept(0);
        (0..2).for_each(|number| deliver(peer, link, (number, 0)));
        peer.until(|connection, event| {
            connection.drained(link);
            matches!(event, Event::Settled(_)).then_some(())
        });
        assert_eq!(outcome(peer), (Outcome::Released, vec![1]));
        for stray in [2, 3] {
            deliver(peer, link, (stray, 0));
            assert_eq!(outcome(peer), (Outcome::Released, vec![stray.into()]));
        }
        for message in [(0, 1), (1, 0), (2, 0), (3, 0)] {
            deliver(peer, link, message);
        }
    };
    play("profile=activemq,prefetch=8", script, |consumer| {
        take(consumer, 1);
        consumer.recover().unwrap();
        let order = [("0", true), ("1", false), ("2", false), ("3", false)];
        assert_eq!(take(consumer, 4), order.map(|(n, mark)| (n.into(), mark)));
    });
}

#[test]
fn a_full_queue_on_rabbitmq_is_no_fault_of_the_message() {
    let (client, peer) = connect("profile=rabbitmq", Open::default(), |peer| {
        peer.accept(1);
        peer.take(Some(Outcome::Rejected(None)));
        peer.finish();
    });
    let client = client.unwrap();
    let producer = client.producer("address:///queues/q", &Options::new());
    assert_fails(
        producer.unwrap().send(&Message::new()),
        ErrorKind::Full,
        "full",
    );
    client.close(None).unwrap();
    peer.join().unwrap();
}

#[test]
fn a_producer_with_nothing_to_send_answers_a_drain() {
    let (client, peer) = connect("", Open::default(), |peer| {
        let link = peer.accept(0);
        peer.connection.grant(link, 5, true);
        peer.until(|connection, _| (connection.credit(link) == 0).then_some(()))
    });
    let client = client.unwrap();
    let _producer = client.producer("q", &Options::new());
    assert_eq!(peer.join().unwrap(), Some(()));
}

#[test]
fn a_filter_that_is_answered_with_null_is_not_applied() {
    let (client, peer) = connect("", Open::default(), |peer| {
        peer.accept_as(0, |answer| {
            answer.source.as_mut().unwrap().filter.0[0].1 = Value::Null
        });
        peer.finish();
    });
    let client = client.unwrap();
    let options = Options::new().with("selector", "n = 1").unwrap();
    assert_fails(
        client.consumer("q", &options),
        ErrorKind::Unsupported,
        "selectors",
    );
    client.close(None).unwrap();
    peer.join().unwrap();
}

#[test]
fn a_producer_tells_the_broker_that_it_may_reject() {
    let (client, peer) = connect("", Open::default(), |peer| {
        peer.until(|_, event| match event {
            Event::AttachRequested { attach, .. } => attach.source.clone(),
            _ => None,
        })
    });
    let _ = client.unwrap().producer("q", &Options::new());
    let source = peer.join().unwrap().unwrap();
    assert!(source.outcomes.contains("amqp:rejected:list"));
}

#[test]
fn all_sessions_share_one_on_ibm_mq() {
    let (client, peer) = connect("profile=ibm_mq", Open::default(), |peer| {
        let mut sessions = Vec::new();
        peer.until::<()>(|connection, event| {
            match event {
                Event::AttachRequested { link, attach } => {
                    sessions.push((connection.first_session(), attach.handle));
                    connection.accept(link, attach.clone(), 0);
                }
                Event::Detached { link, .. } => connection.detach(link, true, None),
                Event::Closed(_) => connection.close(None),
                _ => {}
            }
            None
        });
        sessions
    });
    let (client, none) = (client.unwrap(), &Options::new());
    let open = || {
        let session = client.session(none).unwrap();
        (session.producer("q", none).unwrap(), session)
    };
    let (first, _second) = (open(), open());
    first.1.close(None).unwrap();
    drop(first);
    let _third = open();
    client.close(None).unwrap();
    // Handles are numbered within a session.
    let links = peer.join().unwrap();
    assert_eq!(links, [0, 1, 0].map(|handle| (links[0].0, handle)));
}
