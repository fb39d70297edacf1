//! Clients that keep to the protocol, but have the server hold ever more for them.

use std::io::{Read, Write};
use std::net::TcpStream;

use ferrymq::amqp::{Attach, Begin, Open, Performative, Transfer};

use crate::process::*;
use crate::raw::*;

const PART: usize = 128 << 10;

/// A link, and so many mebibytes of a message that never ends.
fn unfinished(handle: u32, mebibytes: usize) -> Vec<u8> {
    let part = Transfer {
        more: true,
        ..transfer(handle, handle)
    };
    let part = frame(Performative::Transfer(part), &vec![0; PART]);
    [
        attach(handle, to("q")),
        part.repeat((mebibytes << 20) / PART),
    ]
    .concat()
}

const ARRIVING: &str = "max_message_bytes = '4 MiB'\nmax_arriving_bytes = '10 MiB'";

#[test]
fn unfinished_messages_do_not_add_up_over_links() {
    let serve = Serve::configured(ARRIVING);
    let within = converse(opened(&serve), (0..3).map(|link| unfinished(link, 3)));
    assert!(!within.contains("max_arriving_bytes"));
    let past = converse(opened(&serve), (0..30).map(|link| unfinished(link, 3)));
    assert!(
        past.contains("limit of 10.0 MiB (max_arriving_bytes)"),
        "{past:?}"
    );
    assert!(serve.peak_memory_mib() < 64);
    assert_serving(&serve);
}

#[test]
fn clients_that_stall_within_messages_give_way_to_one_that_does_not() {
    let serve = Serve::configured(ARRIVING);
    let stalled = [(); 30].map(|()| {
        let mut socket = opened(&serve);
        let frames = [unfinished(0, 3), attach(1, to("all-read"))];
        socket.write_all(&frames.concat()).unwrap();
        await_words(&mut socket, "all-read");
        socket
    });
    fill(&serve.url, "q", (0..3).map(|n| numbered(n, 3 << 20)));
    assert_eq!(drain(&serve.url, "q"), [0, 1, 2]);
    assert!(serve.peak_memory_mib() < 80);
    let [mut first, ..] = stalled;
    await_words(&mut first, "max_arriving_bytes");
}

#[test]
fn large_links_are_refused_and_a_client_that_keeps_them_is_dropped() {
    let serve = Serve::in_memory();
    let large = Attach {
        name: "x".repeat(PART),
        ..to("q")
    };
    let mut socket = opened(&serve);
    let mut said = Vec::new();
    // It reads each answer, so as not to be dropped for leaving them unread.
    for handle in 0..2000 {
        let _ = socket.write_all(&attach(handle, large.clone()));
        said.extend(frames_until_a_large_one(&mut socket));
        if said
            .last()
            .is_some_and(|it| it.contains("keeps links that were refused"))
        {
            let is_refusal = |it: &&String| it.contains("limit of 64 MiB for links");
            let refusals = said.iter().filter(is_refusal).count();
            assert!(
                (500..=520).contains(&refusals) && handle > 1000,
                "{refusals}"
            );
            return assert_serving(&serve);
        }
    }
    panic!("the client is never dropped");
}

/// The small frames up to the next large one, or to the end.
fn frames_until_a_large_one(socket: &mut TcpStream) -> Vec<String> {
    let (mut small, mut size) = (Vec::new(), [0; 4]);
    while socket.read_exact(&mut size).is_ok() {
        let size = if size == HEADER[..4] {
            8
        } else {
            u32::from_be_bytes(size)
        };
        let mut rest = vec![0; size as usize - 4];
        socket.read_exact(&mut rest).unwrap();
        if rest.len() > PART {
            break;
        }
        small.push(String::from_utf8_lossy(&rest).into());
    }
    small
}

#[test]
fn answers_do_not_pile_up_behind_a_closed_session_window() {
    let serve = Serve::in_memory();
    fill(&serve.url, "q", [numbered(1, 10_000)]);
    let open = Open {
        max_frame_size: Some(512),
        ..Open::default()
    };
    let begin = Begin {
        incoming_window: 1,
        ..Begin::default()
    };
    let mut socket = dial(&serve);
    let start = [Performative::Open(open.into()), Performative::Begin(begin)];
    let start = start.map(|it| frame(it, &[])).concat();
    let receiver = [
        HEADER,
        &start,
        &receiving("q"),
        &flow_within(1, Some(0), false),
    ];
    socket.write_all(&receiver.concat()).unwrap();
    await_words(&mut socket, &"\x01".repeat(100));
    let questions = flow_within(1, Some(0), true).repeat(1000);
    let said = converse(socket, (0..1000).map(|_| questions.clone()));
    assert!(said.contains("does not read what it is sent"), "{said:?}");
    assert_serving(&serve);
}
