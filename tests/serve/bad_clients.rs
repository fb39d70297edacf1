//! Clients that break the protocol are told why, and do not disturb the others.

use std::io::{Read, Write};
use std::net::Shutdown;

use ferrymq::amqp::{Control, Disposition, Outcome, Performative, Role, Tag, Transfer};
use rustix::process::Signal;

use crate::process::*;
use crate::raw::*;

#[test]
fn other_protocols_get_the_header_and_broken_frames_the_cause() {
    let serve = Serve::in_memory();
    let after_opening = |bytes: &[u8]| [&opening(), bytes].concat();
    for (bytes, expected) in [
        (
            b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".to_vec(),
            "AMQP\u{3}\u{1}\0\0",
        ),
        (b"AMQP\0\0\x09\x01".to_vec(), "AMQP\u{3}\u{1}\0\0"),
        (
            after_opening(b"\x7f\xff\xff\xff\x02\0\0\0"),
            "oversized frame",
        ),
        (
            after_opening(b"\0\0\0\x08\x01\0\0\0"),
            "malformed frame header",
        ),
        (after_opening(b"\0\0\0\x0a\x02\0\0\0\0\x53"), "truncated"),
        (after_opening(&flow(Some(5), false)), "not attached"),
        ([HEADER, &flow(None, false)].concat(), "before open"),
    ] {
        let mut socket = dial(&serve);
        socket.write_all(&bytes).unwrap();
        let said = answer(socket);
        assert!(said.contains(expected), "{said:?}");
        assert_serving(&serve);
    }
}

#[test]
fn clients_that_never_open_are_dropped() {
    let serve = Serve::in_memory();
    let mut stalled: Vec<_> = (0..50).map(|_| dial(&serve)).collect();
    stalled[0].write_all(&opening()[..12]).unwrap();
    assert_serving(&serve);
    stalled.into_iter().for_each(|socket| _ = answer(socket));
}

#[test]
fn a_consumer_that_stops_reading_holds_few_messages_and_loses_none() {
    let serve = Serve::in_memory();
    let mut stalled = dial(&serve);
    stalled
        .write_all(&[opening(), consuming("q")].concat())
        .unwrap();
    fill(&serve.url, "q", (0..600).map(|n| numbered(n, 64 << 10)));
    let mut received = drain(&serve.url, "q");
    assert!((300..600).contains(&received.len()), "{}", received.len());
    drop(stalled);
    eventually("the rest came back", || {
        received.extend(drain(&serve.url, "q"));
        received.len() >= 600
    });
    received.sort_unstable();
    assert_eq!(received, Vec::from_iter(0..600));
}

#[test]
fn a_client_that_floods_without_reading_is_dropped() {
    let serve = Serve::in_memory();
    let (mut flooder, questions) = (dial(&serve), flow(None, true).repeat(10_000));
    flooder.write_all(&opening()).unwrap();
    std::thread::scope(|scope| {
        let flood =
            scope.spawn(|| (0..1_000_000).find_map(|_| flooder.write_all(&questions).err()));
        assert_serving(&serve);
        let error = flood.join().unwrap().unwrap();
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock);
    });
    assert!(serve.peak_memory_mib() < 64);
}

#[test]
fn a_message_id_does_not_let_others_pass_off_its_senders_next_messages_as_duplicates() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    let producer = client.producer("q", &options("")).unwrap();
    let id = producer.send(&numbered(1, 0)).unwrap().generated_id();
    let token = u128::from_str_radix(&id.unwrap()["ID:".len()..], 16).unwrap();
    let mut link = to("elsewhere");
    link.properties.push("ferrymq:tokens", true.into());
    let guesses = (1..10).map(|ahead| {
        let guess = Transfer {
            delivery_tag: Tag::new(&(token + u128::from(ahead)).to_be_bytes()),
            ..transfer(0, ahead - 1)
        };
        frame(
            Performative::Transfer(guess),
            &numbered(0, 0).encode().unwrap(),
        )
    });
    converse(opened(&serve), [attach(0, link)].into_iter().chain(guesses));
    producer.send(&numbered(2, 0)).unwrap();
    assert_eq!(drain(&serve.url, "elsewhere").len(), 9);
    assert_eq!(drain(&serve.url, "q"), [1, 2]);
}

/// A conversation that uses each kind of link.
fn conversation() -> Vec<u8> {
    let send = |handle, payload: &[u8]| {
        frame(
            Performative::Transfer(transfer(handle, handle - 1)),
            payload,
        )
    };
    let mut message = numbered(1, 10);
    message.set_group_id("group").unwrap();
    message.set_delivery_time(1).unwrap();
    message.set_expiration(i64::MAX).unwrap();
    let state = Outcome::Rejected(None).into();
    let rejection = Disposition {
        role: Role::Receiver,
        first: 0,
        last: Some(9),
        settled: true,
        state,
    };
    [
        opening(),
        consuming("q"),
        attach(1, to("q")),
        attach(2, coordinator()),
        send(1, &message.encode().unwrap()),
        send(2, &Control::Declare.encode()),
        frame(Performative::Disposition(rejection), &[]),
    ]
    .concat()
}

#[test]
fn mangled_conversations_do_no_harm() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log");
    let mut serve = Serve::start(
        on_disk(&dir.path().join("data")).stderr(std::fs::File::create(&log).unwrap()),
    );
    let (mut random, original) = (fastrand::Rng::with_seed(1), conversation());
    for _ in 0..1500 {
        let mut bytes = original.clone();
        for _ in 0..random.u8(1..4) {
            bytes[random.usize(HEADER.len()..original.len())] = random.u8(..);
        }
        let mut socket = dial(&serve);
        socket.write_all(&bytes).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        let _ = socket.read_to_end(&mut Vec::new());
    }
    assert_serving(&serve);
    assert!(serve.stop(Signal::TERM).success());
    assert!(!std::fs::read_to_string(log).unwrap().contains("panicked"));
}
