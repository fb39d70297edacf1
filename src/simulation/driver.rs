//! A client's I/O and timers. It is no more attentive than the real driver, so that a state
//! machine that forgets to ask for a patrol stalls here too.

use std::rc::Rc;

use super::network::Plug;
use super::run::Scene;
use super::world::{self, MILLISECOND, NEVER, Time, below, brief, note, now};
use crate::amqp::{ByteQueue, Credentials, Login, Mechanism, Outbox, Wire};
use crate::client::parts::State;
use crate::config::Options;
use crate::error::Result;

const TICK: Time = MILLISECOND;
const PATROL_SPACING: Time = 10 * MILLISECOND;

struct Line {
    plug: Plug,
    wire: Wire,
    is_logged_in: bool,
}

pub struct Driver {
    pub state: State,
    /// How many connections it has lost.
    pub losses: u32,
    scene: Rc<Scene>,
    machine: usize,
    line: Option<Line>,
    write_at: Time,
    patrolled_at: Time,
    patrol_at: Time,
}

impl Driver {
    pub fn new(scene: &Rc<Scene>, machine: usize, options: Options) -> Self {
        let outbox = Outbox::Encoded(ByteQueue::default());
        let clock = || world::wall_clock() as i64;
        Self {
            state: State::new(outbox, options, below(u64::MAX), world::instant(), clock),
            losses: 0,
            scene: scene.clone(),
            machine,
            line: None,
            write_at: NEVER,
            patrolled_at: now(),
            patrol_at: now(),
        }
    }

    /// Whether the bus has taken back all that it delivered on the present connection.
    pub fn is_forsaken(&self) -> bool {
        (self.line.as_ref()).is_none_or(|line| line.plug.cable.borrow().is_forsaken)
    }

    pub fn due(&self) -> Time {
        let Some(Line { plug, .. }) = &self.line else {
            return self.patrol_at;
        };
        let write_at = if plug.has_room() {
            self.write_at
        } else {
            NEVER
        };
        self.patrol_at.min(plug.readable_at()).min(write_at)
    }

    pub fn step(&mut self) {
        if self.due() > now() {
            return;
        }
        self.state.now = world::instant();
        let unsent = self.state.connection.unsent();
        match self.read() {
            Ok(false) => {}
            Ok(true) => self.patrol_soon(),
            Err(cause) => self.state.lose(cause),
        }
        self.check_io();
        if self.patrol_at <= now() {
            (self.patrolled_at, self.patrol_at) = (now(), world::time_of(self.state.patrol()));
            self.check_io();
        }
        if self.write_at <= now() || self.state.connection.unsent() != unsent {
            self.write();
        }
    }

    pub fn after_call(&mut self) {
        self.patrol_soon();
        if self.state.is_urgent {
            self.write();
        } else if self.write_at == NEVER && self.state.connection.unsent() > 0 {
            self.write_at = now() + below(2 * TICK);
        }
    }

    pub fn patrol_soon(&mut self) {
        let soon = (self.patrolled_at + PATROL_SPACING).max(now() + TICK);
        self.patrol_at = self.patrol_at.min(soon);
    }

    pub fn write(&mut self) {
        (self.state.is_urgent, self.write_at) = (false, NEVER);
        let line = self.line.as_ref().filter(|line| line.is_logged_in);
        if let (Some(line), Outbox::Encoded(bytes)) = (line, self.state.connection.outbox())
            && !bytes.is_empty()
        {
            line.plug.write(bytes);
            self.write_at = if bytes.is_empty() { NEVER } else { now() };
        }
    }

    fn read(&mut self) -> Result<bool> {
        let Some(line) = &mut self.line else {
            return Ok(false);
        };
        if !line.plug.read(&mut line.wire)? {
            return Ok(false);
        }
        if !line.is_logged_in {
            let mut output = ByteQueue::default();
            line.is_logged_in = line.wire.handshake(&mut output)?;
            line.plug.write(&mut output);
            if !line.is_logged_in {
                return Ok(true);
            }
            self.state.open(Some("bus"));
        }
        self.state.begin_reading();
        while let Some((channel, frame, payload)) = line.wire.next_frame().unwrap() {
            let who = &line.plug.cable.borrow().name;
            note!(who, "    client reads {channel}: {}", brief(&frame));
            self.state.handle(channel, &frame, payload.into());
        }
        self.state.make_progress();
        Ok(true)
    }

    /// Hangs up and dials as the state asks.
    pub fn check_io(&mut self) {
        if std::mem::take(&mut self.state.attempts.must_hang_up) {
            self.write();
            if let Some(line) = self.line.take() {
                note!(line.plug.cable.borrow().name, "the client hangs up");
            }
            self.losses += u32::from(!self.state.attempts.is_leaving);
            self.patrol_at = now();
        }
        if self.state.attempts.to_start.take().is_some() {
            let (network, plan) = (&self.scene.network, &self.scene.plan);
            let plug = network.borrow_mut().dial(self.machine, plan.latency);
            note!(plug.cable.borrow().name, "machine {} dials", self.machine);
            let login = Login {
                mechanisms: vec![Mechanism::Anonymous],
                credentials: Credentials::default(),
                has_token: false,
                hostname: "bus".into(),
            };
            let mut output = ByteQueue::default();
            let wire = Wire::client(login, &mut output);
            plug.write(&mut output);
            self.line = Some(Line {
                plug,
                wire,
                is_logged_in: false,
            });
        }
    }
}
