//! Headers, SASL and framing, at both ends: how the bytes are split changes nothing.
#![no_main]

use std::sync::Arc;

use ferrymq::Result;
use ferrymq::amqp::{ByteQueue, Credentials, Login, Mechanism, Wire};

const MECHANISMS: [Mechanism; 5] = [
    Mechanism::Anonymous,
    Mechanism::Plain,
    Mechanism::ScramSha256,
    Mechanism::External,
    Mechanism::Xoauth2,
];
const SERVER: u8 = 5;
const HEARTBEAT_AND_CLOSE: &[u8] = b"\0\0\0\x08\x02\0\0\0\0\0\0\x0c\x02\0\0\0\0\x53\x18\x45";

fn end(role: u8, out: &mut ByteQueue) -> Wire {
    let Some(&mechanism) = MECHANISMS.get(usize::from(role % (SERVER + 1))) else {
        return Wire::server(Arc::new(|login| login.is_none_or(|it| it.password == "pw")));
    };
    let login = Login {
        mechanisms: vec![mechanism],
        credentials: Credentials {
            user: "ann".into(),
            password: "pw".into(),
        },
        has_token: mechanism == Mechanism::Xoauth2,
        hostname: "bus".into(),
    };
    Wire::client(login, out)
}

fn take(out: &mut ByteQueue) -> Vec<u8> {
    let bytes = Vec::from_iter(out.slices().flat_map(|slice| slice.to_vec()));
    out.advance(bytes.len());
    bytes
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for client in 0..SERVER {
        let mut out = ByteQueue::default();
        let mut ends = [SERVER, client].map(|role| (end(role, &mut out), vec![role, 3]));
        for turn in 0..8 {
            let ((wire, seed), bytes) = (&mut ends[turn % 2], take(&mut out));
            wire.append(&bytes);
            seed.extend(bytes);
            let _ = wire.handshake(&mut out);
        }
        seeds.extend(ends.map(|(_, seed)| [&seed, HEARTBEAT_AND_CLOSE].concat()));
    }
    seeds
}

/// The frames that came of it, who logged in, and whether it ended well.
fn feed(role: u8, bytes: &[u8], chunk: usize) -> (Vec<String>, Option<String>, bool) {
    let (mut out, mut frames) = (ByteQueue::default(), Vec::new());
    let mut wire = end(role, &mut out);
    let result = bytes.chunks(chunk).try_for_each(|chunk| -> Result<()> {
        wire.append(chunk);
        while wire.handshake(&mut out)?
            && let Some(frame) = wire.next_frame()?
        {
            frames.push(format!("{frame:?}"));
        }
        Ok(())
    });
    (frames, wire.user().map(String::from), result.is_ok())
}

fn check(data: &[u8]) {
    if let [role, chunk, bytes @ ..] = data {
        let whole = feed(*role, bytes, usize::MAX);
        assert_eq!(feed(*role, bytes, usize::from(*chunk) + 1), whole);
    }
}

ferrymq_fuzz::target!(seeds, check);
