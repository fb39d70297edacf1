//! A real client and a real bus. A recording of the two seeds the targets that play one of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ferrymq::amqp::{Connection, FrameBatch, Outbox, Performative, Reader};
use ferrymq::internals::{
    Broker, Child, Config, Disk, Logs, PeerId, ReceiveOptions, SendOptions, State, Verdict, Want,
};
use ferrymq::{Message, Options, Result};

use crate::{put_piece, samples};

const START: u64 = 1_700_000_000_000;
/// A piece with a lower tag is a frame on that channel. One with this tag lets time pass.
pub const TIME_PASSES: u8 = 8;

/// Each recording's destination and its consumer's options.
pub const USES: [(&str, &str); 7] = [
    ("orders", "prefetch=2"),
    ("orders", "prefetch=0,selector=qty > 1"),
    ("orders", "browse=true"),
    ("kept", "replay=beginning"),
    ("topic://prices/eu", "subscription=all"),
    ("topic://prices/eu", "cache_last=2,eliding=true"),
    ("topic://prices/eu", "direct_buffer=1,no_local=true"),
];

fn values() -> Outbox {
    Outbox::Values(FrameBatch::default())
}

pub fn frame(piece: &[u8]) -> Option<(Performative, &[u8])> {
    let mut reader = Reader::new(piece);
    Some((Performative::read(&mut reader).ok()?, reader.rest()))
}

/// Takes what an outbox holds as pieces, and checks that a peer could read each frame.
fn take(outbox: &mut Outbox) -> Vec<u8> {
    let (Outbox::Values(frames), mut pieces) = (outbox, Vec::new()) else {
        unreachable!("it was made for values");
    };
    for (channel, performative, payload) in std::mem::take(frames).iter() {
        let mut piece = Vec::new();
        performative.write(&mut piece);
        assert!(frame(&piece).is_some(), "unreadable: {performative:?}");
        piece.extend(payload.to_vec());
        piece.truncate(u16::MAX.into());
        put_piece(&mut pieces, channel as u8 % TIME_PASSES, &piece);
    }
    pieces
}

pub struct Bus {
    pub broker: Broker,
    pub disk: Disk,
    now: u64,
}

impl Bus {
    pub fn start(logs: BTreeMap<u64, Vec<u8>>) -> Result<Self> {
        thread_local! {
            static CONFIG: Config = Config::parse(
                "cache_bytes = 2000\n[[queue]]\nname = 'kept'\nretain_bytes = 9000\n\
                 [[topic]]\nname = 'prices/>'\ncache_messages = 2\nretain_age = '9s'",
            )
            .unwrap();
        }
        let (mut broker, mut disk) = (Broker::new(1, true), Disk::default());
        disk.logs = logs;
        broker.set_time(START);
        broker.recover(&mut disk)?;
        broker.configure(CONFIG.with(Config::clone));
        let now = START;
        Ok(Self { broker, disk, now })
    }

    pub fn connect(&mut self) -> PeerId {
        self.broker.connect(values(), None)
    }

    /// Takes one piece, and gives the answers.
    pub fn hear(&mut self, peer: PeerId, tag: u8, piece: &[u8]) -> Result<Vec<u8>> {
        if tag >= TIME_PASSES {
            self.now += 10 << (tag % 12);
            self.broker.set_time(self.now);
        } else if let Some((frame, payload)) = frame(piece) {
            self.broker.handle(peer, tag.into(), &frame, payload.into());
        }
        self.rest()?;
        let mut answers = Vec::new();
        self.broker.take_output(peer, |it| answers = take(it));
        Ok(answers)
    }

    /// Does all the work that is due.
    pub fn rest(&mut self) -> Result<()> {
        for _ in 0..10_000 {
            self.broker.run();
            while self.broker.next_talking().is_some() {}
            if self.broker.batch_due() <= self.now {
                let done = self.disk.run(self.broker.take_batch(false))?;
                self.broker.finish_batch(done)?;
            } else if self.broker.deadline() > self.now {
                return Ok(());
            }
        }
        panic!("the bus never comes to rest");
    }
}

/// An application that takes its next step whenever the client lets it.
pub struct Application {
    pub state: State,
    destination: &'static str,
    options: Options,
    step: usize,
    /// What it waits for before that step.
    pub want: Want,
    children: Vec<usize>,
}

impl Application {
    pub fn new(choice: u8) -> Self {
        let (destination, options) = USES[usize::from(choice) % USES.len()];
        let clock = || START as i64;
        let mut state = State::new(values(), Options::new(), 1, Instant::now(), clock);
        state.open(None);
        Self {
            state,
            destination,
            options: options.parse().unwrap(),
            step: 0,
            want: Want::Connected,
            children: Vec::new(),
        }
    }

    pub fn connection(&mut self) -> &mut Connection {
        &mut self.state.connection
    }

    pub fn hear(&mut self, tag: u8, piece: &[u8]) {
        if tag >= TIME_PASSES {
            self.state.now += Duration::from_millis(10 << (tag % 14));
            self.state.patrol();
        } else if let Some((frame, payload)) = frame(piece) {
            self.state.begin_reading();
            self.state.handle(tag.into(), &frame, payload.into());
            self.state.make_progress();
        }
    }

    /// Goes as far as it can, and gives what the client has to say.
    pub fn speak(&mut self) -> Vec<u8> {
        while self.step < 20 && self.state.is_met(self.want) {
            // What fails to open is never used, so the application only has to close.
            let (step, is_opening) = (self.step, self.step < 4);
            self.step += 1;
            match self.take_step(step) {
                Ok(want) => self.want = want,
                Err(_) if is_opening => self.step = 18,
                Err(_) => {}
            }
            self.state.make_progress();
        }
        self.state.pursue(self.want);
        take(self.connection().outbox())
    }

    fn take_step(&mut self, step: usize) -> Result<Want> {
        let (state, children) = (&mut self.state, &mut self.children);
        let (to, none) = (self.destination.parse()?, Options::new());
        let mut opened = |kind: fn(usize) -> Child, index| {
            children.push(index);
            Ok(Want::Ready(kind(index)))
        };
        match step {
            0 => return opened(Child::Session, state.open_session(&none)?),
            1 => {
                let options = none.with("acknowledge", "transacted")?;
                return opened(Child::Session, state.open_session(&options)?);
            }
            2 => return opened(Child::Consumer, state.open_consumer(0, &to, &self.options)?),
            3 => {
                let producer = state.open_producer(0, Some(&to), &none, String::new)?;
                return opened(Child::Producer, producer);
            }
            18 => {
                state.begin_close();
                return Ok(Want::Quiet);
            }
            19 => return state.finish_closing_all().map(|()| Want::Disconnected),
            _ => {}
        }
        let [_, session, consumer, producer] = children[..] else {
            unreachable!("all four have opened");
        };
        let (sending, receiving) = (SendOptions::default(), ReceiveOptions::default());
        let transaction = (step >= 12).then_some(session);
        let asking = ReceiveOptions {
            until_empty: true,
            transaction,
            ..receiving
        };
        let mut message = Message::new();
        match step {
            4..=7 | 13 if state.is_met(Want::Room(producer, transaction)) => {
                message.set_property("qty", step as i32)?;
                message.set_text("two coffees")?;
                message.set_group_id("table")?;
                let options = SendOptions {
                    transaction,
                    ..sending
                };
                let receipt = state.post(producer, &message, options)?;
                Ok(Want::Confirmed(producer, receipt.sequence))
            }
            9..=11 | 15 if state.is_met(Want::Message(consumer, asking)) => {
                state.receive(consumer, asking, &mut message)?;
                samples::contents(&message);
                let verdict = [Verdict::Ack, Verdict::Nack, Verdict::Reject("no")][step % 3];
                state.settle(consumer, &message, verdict)?;
                Ok(Want::Message(consumer, asking))
            }
            16 => (state.end_transaction(session, true))
                .map(|()| Want::Ready(Child::Session(session))),
            17 => (state.readiness(Child::Session(session))).map(|()| Want::Connected),
            _ => Ok(Want::Message(consumer, asking)),
        }
    }
}

pub struct Recording {
    pub from_client: Vec<u8>,
    pub from_bus: Vec<u8>,
    /// The disk when it held the most.
    pub logs: BTreeMap<u64, Vec<u8>>,
}

/// Has an application talk to a bus with these logs, for as long as either has something to say.
pub fn record(choice: u8, logs: BTreeMap<u64, Vec<u8>>) -> Result<(Recording, bool)> {
    let (mut application, mut bus) = (Application::new(choice), Bus::start(logs)?);
    let peer = bus.connect();
    let (mut from_client, mut from_bus, mut logs) = (Vec::new(), Vec::new(), BTreeMap::new());
    let mut said = application.speak();
    while !said.is_empty() {
        let mut next = Vec::new();
        for (tag, piece) in crate::pieces(&said) {
            let answers = bus.hear(peer, tag, piece)?;
            for (tag, piece) in crate::pieces(&answers) {
                application.hear(tag, piece);
                next.extend(application.speak());
            }
            from_bus.extend(answers);
            if bus.disk.bytes() > logs.values().map(Vec::len).sum() {
                logs = bus.disk.logs.clone();
            }
        }
        from_client.extend(std::mem::replace(&mut said, next));
    }
    let recording = Recording {
        from_client,
        from_bus,
        logs,
    };
    Ok((recording, application.state.has_ended()))
}

/// One for each of [`USES`].
pub fn recordings() -> impl Iterator<Item = Recording> {
    (0..USES.len() as u8).map(|choice| {
        let (recording, has_ended) = record(choice, BTreeMap::new()).unwrap();
        assert!(has_ended, "conversation {choice} does not reach its end");
        recording
    })
}
