//! A client that is only bytes on a socket, and so can do what ours never would.

use std::io::{Read, Write};
use std::net::TcpStream;

use ferrymq::amqp::{Attach, Begin, Close, Flow, Open, Performative, Role, Source, Tag};
use ferrymq::amqp::{Target, TargetOrCoordinator, Transfer};

use crate::process::*;

pub const HEADER: &[u8] = b"AMQP\0\x01\0\0";

pub fn frame(performative: Performative, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0, 0, 0, 0, 2, 0, 0, 0];
    performative.write(&mut bytes);
    bytes.extend(payload);
    let size = bytes.len() as u32;
    bytes[..4].copy_from_slice(&size.to_be_bytes());
    bytes
}

/// A connection with one session, and no SASL.
pub fn opening() -> Vec<u8> {
    let begin = Begin {
        incoming_window: u32::MAX >> 1,
        ..Begin::default()
    };
    let open = frame(Performative::Open(Box::<Open>::default()), &[]);
    [HEADER, &open, &frame(Performative::Begin(begin), &[])].concat()
}

pub fn flow(handle: Option<u32>, echo: bool) -> Vec<u8> {
    flow_within(u32::MAX >> 1, handle, echo)
}

pub fn flow_within(incoming_window: u32, handle: Option<u32>, echo: bool) -> Vec<u8> {
    let link_credit = handle.map(|_| 1000);
    let flow = Flow {
        incoming_window,
        handle,
        link_credit,
        echo,
        ..Flow::default()
    };
    frame(Performative::Flow(flow), &[])
}

pub fn receiving(queue: &str) -> Vec<u8> {
    let source = Some(Source {
        address: Some(queue.into()),
        ..Source::default()
    });
    let attach = Attach {
        role: Role::Receiver,
        source,
        ..Attach::default()
    };
    frame(Performative::Attach(Box::new(attach)), &[])
}

pub fn consuming(queue: &str) -> Vec<u8> {
    [receiving(queue), flow(Some(0), false)].concat()
}

pub fn dial(serve: &Serve) -> TcpStream {
    let socket = TcpStream::connect(serve.url.strip_prefix("amqp://").unwrap()).unwrap();
    socket.set_read_timeout(PATIENCE).unwrap();
    socket.set_write_timeout(PATIENCE).unwrap();
    socket
}

/// All that the server says before it hangs up.
pub fn answer(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

pub fn assert_serving(serve: &Serve) {
    fill(&serve.url, "check", [numbered(7, 100)]);
    assert_eq!(drain(&serve.url, "check"), [7]);
}

pub fn attach(handle: u32, attach: Attach) -> Vec<u8> {
    let name = format!("{}{handle}", attach.name);
    let attach = Attach {
        name,
        handle,
        ..attach
    };
    frame(Performative::Attach(Box::new(attach)), &[])
}

pub fn to(queue: &str) -> Attach {
    let target = Target {
        address: Some(queue.into()),
        ..Target::default()
    };
    Attach {
        target: Some(TargetOrCoordinator::Target(target)),
        ..Attach::default()
    }
}

pub fn coordinator() -> Attach {
    Attach {
        target: Some(TargetOrCoordinator::Coordinator(Default::default())),
        ..Attach::default()
    }
}

pub fn transfer(handle: u32, id: u32) -> Transfer {
    Transfer {
        handle,
        delivery_id: Some(id),
        delivery_tag: Tag::new(b"tag"),
        ..Transfer::default()
    }
}

/// Says these things and then goodbye, and gives all that the server has said meanwhile.
pub fn converse(socket: TcpStream, frames: impl Iterator<Item = Vec<u8>> + Send) -> String {
    let mut writer = socket.try_clone().unwrap();
    let close = frame(Performative::Close(Close::default()), &[]);
    std::thread::scope(|scope| {
        // The server may have had enough before the end.
        scope.spawn(move || {
            frames
                .chain([close])
                .try_for_each(|it| writer.write_all(&it))
        });
        answer(socket)
    })
}

/// A connection with one session.
pub fn opened(serve: &Serve) -> TcpStream {
    let mut socket = dial(serve);
    socket.write_all(&opening()).unwrap();
    socket
}

/// Reads until the server has said these words.
pub fn await_words(socket: &mut TcpStream, words: &str) {
    let (mut said, mut byte) = (Vec::new(), [0]);
    while !said.ends_with(words.as_bytes()) {
        socket.read_exact(&mut byte).unwrap();
        said.extend(byte);
    }
}

pub fn http(address: &str, request: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{request}\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}
