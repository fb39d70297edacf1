//! A connection that cannot be made, or that breaks, says why.

use std::io::{Read, Write};
use std::net::TcpListener;

use ferrymq::amqp::{Condition, Open, Outcome, Value, condition};
use ferrymq::{Client, ErrorKind, Message, Options};

use crate::assert_fails;
use crate::peer::{PATIENCE, connect, listen};

#[test]
fn a_refused_connection_names_the_address_and_no_password() {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let refused = Client::connect(&format!("amqp://ann:hunter2@{address}"), &Options::new());
    let words = format!("cannot connect to amqp://{address}: Connection refused");
    assert!(
        !format!("{:?}", assert_fails(refused, ErrorKind::Connection, &words)).contains("hunter2")
    );
}

#[test]
fn a_peer_that_speaks_something_else_is_named() {
    let cases: [(&[u8], _, _); 6] = [
        (
            b"HTTP/1.1 400 Bad Request\r\n\r\n",
            ErrorKind::Protocol,
            "speaks HTTP",
        ),
        (
            b"AMQP\0\0\x09\x01",
            ErrorKind::Protocol,
            "speaks AMQP 0-9-1",
        ),
        (
            b"\x15\x03\x03\0\x02\x02\x50",
            ErrorKind::Protocol,
            "speaks TLS",
        ),
        (
            b"SSH-2.0\r\n",
            ErrorKind::Protocol,
            "began with \"SSH-2.0\\r\"",
        ),
        (
            b"",
            ErrorKind::Connection,
            "without sending an AMQP 1.0 header",
        ),
        (
            b"AMQP\x03\x01\0\0\x7f\xff\xff\xff\x02\x01\0\0",
            ErrorKind::Protocol,
            "oversized frame",
        ),
    ];
    for (answer, kind, words) in cases {
        let (url, _) = listen(|mut socket| {
            socket.read_exact(&mut [0; 8]).unwrap();
            socket.write_all(answer).unwrap();
        });
        assert_fails(Client::connect(&url, &Options::new()), kind, words);
    }
}

#[test]
fn a_peer_that_says_nothing_runs_into_the_connect_timeout() {
    let (url, _) = listen(|mut socket| socket.read_to_end(&mut Vec::new()));
    let silent = Client::connect(&format!("{url}?connect_timeout=200ms"), &Options::new());
    assert_fails(
        silent,
        ErrorKind::Connection,
        "no AMQP 1.0 answer within connect_timeout",
    );
}

#[test]
fn a_password_is_checked_and_may_hold_any_character() {
    let (wrong, _) = connect("user=ann,password=hunter2", Open::default(), |_| ());
    assert!(
        !assert_fails(wrong, ErrorKind::Unauthorized, "wrong password")
            .message()
            .contains("hunter2")
    );
    let (right, _) = connect(r#"user=ann,password="p/@%,:?#""#, Open::default(), |peer| {
        peer.finish()
    });
    right.unwrap().close(Some(PATIENCE)).unwrap();
}

#[test]
#[ignore = "needs the broker of tools/broker at FERRYMQ_TEST_URL"]
fn a_real_broker_checks_the_password() {
    let url = std::env::var("FERRYMQ_TEST_URL").unwrap();
    let login = |password| {
        Client::connect(
            &url.replace("//", &format!("//ferry:{password}@")),
            &Options::new(),
        )
    };
    assert_fails(login("hunter2"), ErrorKind::Unauthorized, "wrong password");
    login("ferry-secret").unwrap();
}

#[test]
fn a_broken_frame_ends_blocked_calls_with_its_cause() {
    let cases: [(&[u8], _, _); 4] = [
        (
            b"\0\0\0\x40\x02\0\0\0\0\x53",
            ErrorKind::Connection,
            "truncated frame",
        ),
        (
            b"\xff\xff\xff\xff\x02\0\0\0",
            ErrorKind::Protocol,
            "oversized frame",
        ),
        (
            b"\0\0\0\x04\x02\0\0\0",
            ErrorKind::Protocol,
            "malformed frame header",
        ),
        (
            b"\0\0\0\x0c\x02\0\0\0\0\x53\x14\xc0",
            ErrorKind::Protocol,
            "malformed frame",
        ),
    ];
    for (bytes, kind, words) in cases {
        let (client, _) = connect("", Open::default(), |peer| {
            peer.accept(0);
            peer.until(|_, _| Some(()));
            peer.socket.write_all(bytes).unwrap();
        });
        let client = client.unwrap();
        assert_fails(
            client
                .consumer("q", &Options::new())
                .and_then(|c| c.receive(None)),
            kind,
            words,
        );
        assert_fails(client.check(), kind, words);
    }
}

#[test]
fn a_lost_connection_leaves_sent_messages_in_doubt() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.accept(1);
        peer.take(None);
    });
    let producer = client.unwrap().producer("q", &Options::new()).unwrap();
    assert_fails(
        producer.send(&Message::new()),
        ErrorKind::InDoubt,
        "may or may not",
    );
    assert_fails(
        producer.send(&Message::new()),
        ErrorKind::Connection,
        "closed the connection",
    );
}

#[test]
fn only_accepted_is_success_and_a_detach_spares_other_links() {
    let (client, _) = connect("", Open::default(), |peer| {
        let first = peer.accept(9);
        peer.accept(9);
        peer.take(Some(Outcome::Released));
        peer.take(Some(Outcome::Rejected(None)));
        let denied = Condition::new(condition::UNAUTHORIZED_ACCESS, "no more");
        peer.connection.detach(first, true, Some(denied));
        peer.take(Some(Outcome::Accepted));
        peer.finish();
    });
    let client = client.unwrap();
    let [first, second] = ["a", "b"].map(|name| client.producer(name, &Options::new()).unwrap());
    assert_fails(
        first.send(&Message::new()),
        ErrorKind::Rejected,
        "could not route",
    );
    assert_fails(first.send(&Message::new()), ErrorKind::Rejected, "rejected");
    second.send(&Message::new()).unwrap();
    assert_fails(
        first.send(&Message::new()),
        ErrorKind::Unauthorized,
        "no more",
    );
}

#[test]
fn a_feature_that_the_broker_ignores_is_an_error() {
    for (option, words) in [
        ("selector=a = 1", "selectors"),
        ("browse=true", "browsing"),
        ("exclusive=true", "exclusive"),
    ] {
        let (client, peer) = connect("", Open::default(), |peer| {
            let link = peer.accept_as(0, |attach| attach.source = Some(Default::default()));
            let credit = peer.until(|connection, _| Some(connection.credit(link)));
            peer.connection.detach(link, true, None);
            peer.finish();
            credit
        });
        assert_fails(
            client.unwrap().consumer("q", &option.parse().unwrap()),
            ErrorKind::Unsupported,
            words,
        );
        assert_eq!(peer.join().unwrap(), Some(0), "no message may be touched");
    }
}

#[test]
fn rabbitmq_is_not_asked_to_browse() {
    let mut open = Open::default();
    open.properties
        .push("product", Value::String("RabbitMQ".into()));
    let (client, _) = connect("", open, |peer| peer.finish());
    assert_fails(
        client
            .unwrap()
            .consumer("q", &"browse=true".parse().unwrap()),
        ErrorKind::Unsupported,
        "RabbitMQ",
    );
}

#[test]
fn a_message_that_the_broker_cannot_take_fails_alone() {
    let (client, _) = connect("", Open::default(), |peer| {
        peer.accept(9);
        peer.take(Some(Outcome::Accepted));
        peer.finish();
    });
    let producer = client.unwrap().producer("q", &Options::new()).unwrap();
    let (mut large, mut delayed) = (Message::new(), Message::new());
    large.set_bytes(&vec![0; 9 << 20]).unwrap();
    delayed
        .set(ferrymq::Field::DeliveryTime, i64::MAX / 2)
        .unwrap();
    assert_fails(
        producer.send(&large),
        ErrorKind::InvalidArgument,
        "limit is 8388608",
    );
    assert_fails(
        producer.send(&delayed),
        ErrorKind::Unsupported,
        "delayed delivery",
    );
    producer.send(&Message::new()).unwrap();
}
