//! Two connections, back to back through their encodings, with no sockets or sleeps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::*;
use crate::ErrorKind;
use crate::amqp::*;

const MESSAGE_LIMIT: usize = 100_000;

struct End {
    connection: Connection,
    wire: Wire,
    link: Option<LinkId>,
    frames: Vec<Performative>,
    largest_frame: usize,
    received: Vec<(u32, Vec<u8>)>,
    settled: Vec<(u64, DeliveryState)>,
    oversized: usize,
}

fn bytes_of(connection: &mut Connection) -> &mut ByteQueue {
    match connection.outbox() {
        Outbox::Encoded(bytes) => bytes,
        Outbox::Values(_) => unreachable!(),
    }
}

impl End {
    fn new(wire: impl FnOnce(&mut ByteQueue) -> Wire) -> Self {
        let mut connection = Connection::new(Outbox::Encoded(ByteQueue::default()), MESSAGE_LIMIT);
        Self {
            wire: wire(bytes_of(&mut connection)),
            connection,
            link: None,
            frames: Vec::new(),
            largest_frame: 0,
            received: Vec::new(),
            settled: Vec::new(),
            oversized: 0,
        }
    }

    /// Takes the output a few bytes at a time, as a full socket would.
    fn output(&mut self) -> Vec<u8> {
        let (queue, mut all) = (bytes_of(&mut self.connection), Vec::new());
        while !queue.is_empty() {
            let part: Vec<_> = queue
                .slices()
                .take(2)
                .flat_map(|s| s.to_vec())
                .take(3001)
                .collect();
            queue.advance(part.len());
            all.extend(part);
        }
        all
    }

    fn input(&mut self, bytes: &[u8]) -> Result<()> {
        for mut part in bytes.chunks(7) {
            while !part.is_empty() {
                let count = std::io::Read::read(&mut part, self.wire.spare()).unwrap();
                self.wire.filled(count);
                self.handle_frames()?;
            }
        }
        Ok(())
    }

    fn handle_frames(&mut self) -> Result<()> {
        if !self.wire.handshake(bytes_of(&mut self.connection))? {
            return Ok(());
        }
        while let Some((channel, frame, payload)) = self.wire.next_frame()? {
            let mut encoded = vec![0; 8];
            frame.write(&mut encoded);
            self.largest_frame = self.largest_frame.max(encoded.len() + payload.len());
            match self.connection.handle(channel, &frame, payload.into())? {
                Some(Event::AttachRequested { link, .. }) => {
                    self.connection.accept(link, Attach::default(), 0);
                    self.link = Some(link);
                }
                Some(Event::Delivery(d)) => self.received.push((d.id, d.payload().to_vec())),
                Some(Event::Oversized { .. }) => self.oversized += 1,
                Some(Event::Settled(state)) => {
                    while let Some(settlement) = self.connection.next_settlement() {
                        self.settled.push((settlement.token, state.clone()));
                    }
                }
                _ => {}
            }
            self.frames.push(frame);
        }
        Ok(())
    }

    fn count(&self, is_counted: fn(&Performative) -> bool) -> usize {
        self.frames.iter().filter(|frame| is_counted(frame)).count()
    }
}

/// The client sends, and the server receives.
struct Pair {
    client: End,
    server: End,
}

impl Pair {
    fn logging_in(password: Option<&str>, admits_anonymous: bool) -> Self {
        let login = Login {
            mechanisms: vec![password.map_or(Mechanism::Anonymous, |_| Mechanism::Plain)],
            credentials: Credentials {
                user: "ann".into(),
                password: password.unwrap_or_default().into(),
            },
            has_token: false,
            hostname: "host".into(),
        };
        let admits = move |login: Option<&Credentials>| {
            login.map_or(admits_anonymous, |l| l.password == "right")
        };
        Self {
            client: End::new(|out| Wire::client(login, out)),
            server: End::new(|_| Wire::server(Arc::new(admits))),
        }
    }

    fn opened(idle_timeout: Option<Duration>) -> Self {
        let mut pair = Self::logging_in(None, true);
        pair.exchange().unwrap();
        pair.client.connection.open(Open::default(), None);
        pair.server.connection.open(Open::default(), idle_timeout);
        pair.exchange().unwrap();
        pair
    }

    /// With one link, and every counter at `start`.
    fn linked(start: u32) -> Self {
        let mut pair = Self::opened(None);
        let session = pair.client.connection.begin().unwrap();
        let link = pair.client.connection.attach(session, Attach::default(), 0);
        pair.client.link = link.ok();
        pair.exchange().unwrap();
        for end in [&mut pair.client, &mut pair.server] {
            end.connection.sessions[0].start_counting_at(start);
            end.connection.links[0].delivery_count = start;
        }
        pair
    }

    /// The client's view of any failure.
    fn exchange(&mut self) -> Result<()> {
        while self.client.connection.unsent() + self.server.connection.unsent() > 0 {
            let at_server = self.server.input(&self.client.output());
            self.client.input(&self.server.output())?;
            at_server?;
        }
        Ok(())
    }

    fn grant(&mut self, credit: u32, drain: bool) {
        self.server
            .connection
            .grant(self.server.link.unwrap(), credit, drain);
        self.exchange().unwrap();
    }

    fn send(&mut self, token: u64, head: &[u8], tail: Option<&Bytes>) {
        let link = self.client.link.unwrap();
        assert!(self.client.connection.can_send(link));
        let transmission = Transmission {
            tag: &[token as u8; 32],
            token: Some(token),
            transaction: None,
            payload: Payload { head, tail },
        };
        self.client.connection.send(link, transmission);
        self.exchange().unwrap();
    }

    fn credits(&self) -> [u32; 2] {
        [&self.client, &self.server].map(|end| end.connection.credit(end.link.unwrap()))
    }

    /// Gives the server a frame that the client's engine would not send.
    fn forge(&mut self, channel: u16, frame: Performative, payload: &[u8]) -> Result<()> {
        let mut bytes = ByteQueue::default();
        bytes.put_frame(0, channel, payload.into(), |out| frame.write(out));
        let bytes = Vec::from_iter(bytes.slices().flat_map(|it| it.to_vec()));
        let taken = self.server.input(&bytes);
        self.exchange().unwrap();
        taken
    }

    /// The condition that the server closed with.
    fn closed_with(&self) -> &Condition {
        match self.client.frames.last() {
            Some(Performative::Close(Close { error: Some(error) })) => error,
            other => panic!("not closed with an error: {other:?}"),
        }
    }

    /// Has the client see a session window of `frames`.
    fn open_window(&mut self, frames: u32) {
        let transfers = self
            .server
            .count(|frame| matches!(frame, Performative::Transfer(_)));
        let flow = Performative::Flow(Flow {
            next_incoming_id: Some(transfers as u32),
            incoming_window: frames,
            ..Flow::default()
        });
        self.client
            .connection
            .handle(0, &flow, Payload::default())
            .unwrap();
        self.exchange().unwrap();
    }
}

#[test]
fn logins_are_checked() {
    let mut pair = Pair::logging_in(Some("right"), false);
    pair.exchange().unwrap();
    assert_eq!(pair.server.wire.user(), Some("ann"));
    for (password, words) in [
        (Some("wrong"), "wrong password"),
        (None, "offers [\"PLAIN\"]"),
    ] {
        let error = Pair::logging_in(password, false).exchange().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unauthorized && error.message().contains(words),
            "{error}"
        );
    }
    let skipping = Pair::logging_in(None, false)
        .server
        .input(b"AMQP\0\x01\0\0");
    assert!(skipping.unwrap_err().message().contains("skips SASL"));
}

#[test]
fn messages_are_split_to_fit_the_peers_frames() {
    let mut pair = Pair::linked(0);
    pair.client.connection.out.peer_max_frame_size = 512;
    pair.grant(1000, false);
    let content = Bytes::from_iter((0..20_000).map(|i| (i % 251) as u8));
    for (size, head) in (400..1100)
        .step_by(3)
        .map(|size| (size, size / 2))
        .chain([(20_000, 0)])
    {
        pair.send(0, &content[..head], Some(&content.slice(head..size)));
        assert!(
            pair.server.received.pop().unwrap().1 == content[..size],
            "{size}"
        );
    }
    assert!((400..=512).contains(&pair.server.largest_frame));
}

#[test]
fn a_message_past_the_limit_is_discarded_and_the_next_arrives() {
    let mut pair = Pair::linked(0);
    pair.client.connection.out.peer_max_frame_size = 30_000;
    pair.grant(3, false);
    for size in [MESSAGE_LIMIT, MESSAGE_LIMIT * 2, 1] {
        pair.send(0, &[], Some(&vec![0; size].into()));
    }
    let sizes: Vec<_> = pair
        .server
        .received
        .iter()
        .map(|(_, bytes)| bytes.len())
        .collect();
    assert_eq!(
        (sizes, pair.server.oversized, pair.credits()),
        (vec![MESSAGE_LIMIT, 1], 1, [0, 0])
    );
}

#[test]
fn runs_are_settled_with_one_disposition_as_counters_wrap() {
    for start in [0, u32::MAX - 4] {
        let mut pair = Pair::linked(start);
        pair.grant(10, false);
        (0..10).for_each(|token| pair.send(token, b"x", None));
        assert_eq!(pair.credits(), [0, 0]);
        let state = |token| {
            DeliveryState::from(if token == 8 {
                Outcome::Released
            } else {
                Outcome::Accepted
            })
        };
        for (token, (id, _)) in pair.server.received.iter().enumerate() {
            pair.server
                .connection
                .settle(pair.server.link.unwrap(), *id, &state(token as u64));
        }
        pair.grant(5, false);
        assert_eq!(
            pair.client.settled,
            Vec::from_iter((0..10).map(|token| (token, state(token))))
        );
        assert_eq!(
            pair.client
                .count(|frame| matches!(frame, Performative::Disposition(_))),
            3
        );
        assert_eq!(pair.credits(), [5, 5]);
    }
}

#[test]
fn a_drain_uses_up_the_credit() {
    let mut pair = Pair::linked(u32::MAX - 2);
    pair.grant(10, false);
    pair.client.connection.drained(pair.client.link.unwrap());
    pair.send(0, b"x", None);
    assert_eq!(pair.credits(), [9, 9], "no drain was asked for");
    pair.grant(9, true);
    pair.client.connection.drained(pair.client.link.unwrap());
    pair.exchange().unwrap();
    assert_eq!(pair.credits(), [0, 0]);
    pair.grant(2, false);
    assert_eq!(pair.credits(), [2, 2]);
}

#[test]
fn frames_wait_for_the_session_window_and_a_detach_waits_for_them() {
    let mut pair = Pair::linked(0);
    pair.client.connection.out.peer_max_frame_size = 512;
    pair.grant(5, false);
    pair.open_window(2);
    pair.send(0, &[7; 2000], None);
    assert!(!pair.client.connection.can_send(pair.client.link.unwrap()));
    pair.client
        .connection
        .detach(pair.client.link.unwrap(), true, None);
    pair.open_window(2);
    assert_eq!(
        pair.server
            .count(|frame| matches!(frame, Performative::Transfer(_))),
        4
    );
    assert!(pair.server.received.is_empty());
    pair.open_window(2);
    assert_eq!(pair.server.received, [(0, vec![7; 2000])]);
    assert!(matches!(
        pair.server.frames.last(),
        Some(Performative::Detach(_))
    ));
}

#[test]
fn heartbeats_keep_a_connection_alive_and_silence_ends_it() {
    let (mut pair, start) = (Pair::opened(Some(Duration::from_secs(1))), Instant::now());
    let at = |tenths: u32| start + Duration::from_millis(100) * tenths;
    for tenths in 0..100 {
        pair.client.connection.tick(at(tenths)).unwrap();
        pair.exchange().unwrap();
        pair.server.connection.tick(at(tenths)).unwrap();
    }
    let failure = (100..200)
        .find_map(|tenths| Some((tenths, pair.server.connection.tick(at(tenths)).err()?)));
    let (tenths, error) = failure.unwrap();
    assert!((105..=110).contains(&tenths) && error.message().contains("idle timeout"));
}

#[test]
fn a_frame_that_breaks_the_rules_closes_the_connection() {
    let transfer = |handle| Transfer {
        handle,
        ..Transfer::default()
    };
    let cases = [
        (0, Performative::Open(Box::default()), "a second open"),
        (
            0,
            Performative::Begin(Begin::default()),
            "channel that is taken",
        ),
        (
            0,
            Performative::Attach(Box::default()),
            "handle that is taken",
        ),
        (9, Performative::Transfer(transfer(0)), "no session"),
        (0, Performative::Transfer(transfer(9)), "not attached"),
        (0, Performative::Transfer(transfer(0)), "no delivery id"),
    ];
    for (channel, frame, words) in cases {
        let mut pair = Pair::linked(0);
        let error = pair
            .server
            .connection
            .handle(channel, &frame, Payload::default())
            .unwrap_err();
        assert!(error.message().contains(words), "{error}");
        pair.exchange().unwrap();
        assert!(matches!(
            pair.client.frames.last(),
            Some(Performative::Close(Close { error: Some(_) }))
        ));
    }
}

#[test]
fn handles_and_channels_that_cannot_be_used_have_their_own_conditions() {
    let attach = |handle| Attach {
        handle,
        ..Attach::default()
    };
    for (channel, frame, name) in [
        (
            0,
            Performative::Attach(attach(0).into()),
            condition::HANDLE_IN_USE,
        ),
        (
            0,
            Performative::Attach(attach(1 << 16).into()),
            condition::FRAMING_ERROR,
        ),
        (
            1 << 12,
            Performative::Begin(Begin::default()),
            condition::FRAMING_ERROR,
        ),
    ] {
        let mut pair = Pair::linked(0);
        pair.forge(channel, frame, &[]).unwrap_err();
        assert_eq!(pair.closed_with().condition.0, name);
    }
}

fn part(id: u32, change: fn(&mut Transfer)) -> Performative {
    let mut transfer = Transfer {
        delivery_id: Some(id),
        ..Transfer::default()
    };
    change(&mut transfer);
    Performative::Transfer(transfer)
}

#[test]
fn aborted_and_resumed_deliveries_use_credit_and_are_not_delivered() {
    let mut pair = Pair::linked(0);
    pair.grant(5, false);
    for frame in [
        part(0, |it| it.more = true),
        part(0, |it| it.aborted = true),
        part(1, |it| it.resume = true),
        part(2, |it| (it.resume, it.more) = (true, true)),
        part(2, |_| {}),
        part(3, |it| it.more = true),
        part(3, |it| it.delivery_id = None),
    ] {
        pair.forge(0, frame, b"x").unwrap();
    }
    assert_eq!(pair.server.received, [(3, b"xx".to_vec())]);
    assert_eq!(pair.credits()[1], 1);
}

#[test]
fn two_deliveries_are_never_joined() {
    let mut pair = Pair::linked(0);
    pair.forge(0, part(0, |it| it.more = true), b"x").unwrap();
    pair.forge(0, part(1, |_| {}), b"y").unwrap_err();
    assert!(pair.server.received.is_empty());
}

#[test]
fn a_shut_window_does_not_hold_up_another_link() {
    let mut pair = Pair::linked(0);
    pair.client.connection.out.peer_max_frame_size = 512;
    pair.grant(1, false);
    pair.open_window(1);
    pair.send(0, &[7; 2000], None);
    let client = &mut pair.client.connection;
    let attach = Attach {
        role: Role::Receiver,
        ..Attach::default()
    };
    let receiver = client.attach(client.sessions[0].id(), attach, 1).unwrap();
    client.grant(receiver, 3, false);
    pair.exchange().unwrap();
    assert_eq!(pair.credits()[1], 3);
    assert!(pair.server.received.is_empty());
}

#[test]
fn nothing_is_said_of_a_link_before_its_attach_is_answered() {
    let asking = Performative::Flow(Flow {
        handle: Some(1),
        echo: true,
        ..Flow::default()
    });
    let endings: [fn(&mut Connection, LinkId); 2] = [
        |server, link| server.accept(link, Attach::default(), 1),
        |server, link| server.detach(link, true, None),
    ];
    for end in endings {
        let mut pair = Pair::linked(0);
        let attach = Attach {
            name: "slow".into(),
            handle: 1,
            ..Attach::default()
        };
        let (server, attach) = (
            &mut pair.server.connection,
            Performative::Attach(attach.into()),
        );
        let requested = server.handle(0, &attach, Payload::default()).unwrap();
        let Some(Event::AttachRequested { link, .. }) = requested else {
            panic!("{requested:?}");
        };
        server.defer(link, 1);
        server.handle(0, &asking, Payload::default()).unwrap();
        assert_eq!(server.unsent(), 0);
        end(server, link);
        pair.client.frames.clear();
        pair.client.input(&pair.server.output()).unwrap();
        let frames = &pair.client.frames[..];
        assert!(matches!(
            frames,
            [Performative::Attach(_), Performative::Flow(_), ..]
        ));
    }
}

#[test]
fn errors_and_answers_keep_to_the_peers_frame_size() {
    let small = || {
        let mut pair = Pair::linked(0);
        pair.server.connection.out.peer_max_frame_size = 512;
        pair
    };
    let (mut pair, long) = (small(), Condition::new("c", "é".repeat(1000)));
    let (server, link) = (&mut pair.server.connection, pair.server.link.unwrap());
    let state = DeliveryState {
        transaction: Some(vec![0; 32].into()),
        outcome: Some(Outcome::Rejected(Some(long.clone().into()))),
    };
    server.settle(link, u32::MAX, &state);
    server.detach(link, true, Some(long.clone()));
    server.end(server.sessions[0].id(), Some(long.clone()));
    server.close(Some(long));
    pair.exchange().unwrap();
    assert!((400..=512).contains(&pair.client.largest_frame));

    let mut pair = small();
    let attach = Attach {
        name: "n".repeat(600),
        handle: 1,
        ..Attach::default()
    };
    pair.forge(0, Performative::Attach(attach.into()), &[])
        .unwrap();
    assert_eq!(
        pair.closed_with().condition.0,
        condition::FRAME_SIZE_TOO_SMALL
    );
}

#[test]
fn damaged_streams_never_panic() {
    let mut pair = Pair::logging_in(None, true);
    let mut stream = Vec::new();
    let mut relay = |pair: &mut Pair| {
        let bytes = pair.client.output();
        stream.extend(&bytes);
        pair.server.input(&bytes).unwrap();
        pair.client.input(&pair.server.output()).unwrap();
    };
    (0..3).for_each(|_| relay(&mut pair));
    for end in [&mut pair.client, &mut pair.server] {
        end.connection.open(Open::default(), None);
    }
    relay(&mut pair);
    let client = &mut pair.client.connection;
    let session = client.begin().unwrap();
    let links = [Role::Sender, Role::Receiver].map(|role| {
        client
            .attach(
                session,
                Attach {
                    role,
                    ..Attach::default()
                },
                0,
            )
            .unwrap()
    });
    relay(&mut pair);
    let client = &mut pair.client.connection;
    let payload = [1; 40].as_slice().into();
    client.send(
        links[0],
        Transmission {
            tag: b"t",
            token: Some(0),
            transaction: None,
            payload,
        },
    );
    client.grant(links[1], 5, true);
    client.settle(links[1], 0, &Outcome::FAILED.into());
    client.detach(links[0], true, None);
    client.end(session, None);
    client.close(None);
    relay(&mut pair);

    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut damaged = stream.clone();
        for _ in 0..random.u8(1..4) {
            damaged[random.usize(..stream.len())] = random.u8(..);
        }
        refused += usize::from(Pair::logging_in(None, true).server.input(&damaged).is_err());
    }
    assert!(refused > 1000);
}

#[test]
fn a_ledger_forgets_what_was_settled_behind_an_old_entry() {
    let mut ledger = Ledger::default();
    for key in 0..10_000 {
        ledger.push(key, key);
        if key % 5000 != 0 {
            assert_eq!(ledger.remove(key), Some(key));
        }
    }
    assert!(format!("{ledger:?}").len() < 2000);
    assert_eq!((ledger.remove(1), ledger.get(5000)), (None, Some(&5000)));
    assert_eq!(Vec::from_iter(ledger.drain()), [(0, 0), (5000, 5000)]);
}
