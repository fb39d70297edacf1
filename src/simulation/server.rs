//! What `ferrymq serve` puts around the bus: sockets, a timer and a store, each of which can fail.

use std::rc::Rc;
use std::sync::Arc;

use super::model::Restart;
use super::network::Plug;
use super::run::Scene;
use super::world::{
    self, NEVER, SECOND, Time, below, brief, count, note, now, one_in, time_on_wall, up_to,
};
use crate::amqp::{ByteQueue, Condition, Outbox, Wire, condition};
use crate::bus::parts::{Batch, Broker, Config, Disk, Logs, PeerId};
use crate::error::Result;

const HANDSHAKE_TIME: Time = 10 * SECOND;
const PARTING_TIME: Time = 2 * SECOND;

struct Socket {
    plug: Plug,
    wire: Wire,
    output: ByteQueue,
    peer: Option<PeerId>,
    /// When the bus next wants it looked at, for output or a heartbeat.
    wanted_at: Time,
    /// When it is dropped if it has not opened, or has not taken the bus's last words.
    given_up_at: Time,
    /// Its machine has dialled again.
    is_superseded: bool,
}

impl Socket {
    fn due(&self) -> Time {
        match !self.output.is_empty() && self.plug.has_room() {
            true => 0,
            false => (self.wanted_at.min(self.given_up_at)).min(self.plug.readable_at()),
        }
    }

    /// Reads once and writes once, and says whether there is any more use for it.
    fn advance(&mut self, broker: &mut Broker) -> Result<bool> {
        if self.given_up_at <= now() {
            return Ok(false);
        }
        self.wanted_at = NEVER;
        let has_heard = self.plug.read(&mut self.wire)?;
        if self.peer.is_none() && self.wire.handshake(&mut self.output)? {
            self.peer = Some(broker.connect(Outbox::Encoded(ByteQueue::default()), None));
        }
        self.plug.write(&mut self.output);
        let Some(peer) = self.peer else {
            return Ok(true);
        };
        if has_heard {
            broker.connection(peer).heard();
        }
        while let Some((channel, frame, payload)) = self.wire.next_frame().unwrap() {
            let who = &self.plug.cable.borrow().name;
            note!(who, "    bus reads {channel}: {}", brief(&frame));
            broker.handle(peer, channel, &frame, payload.into());
        }
        self.wanted_at = world::time_of(broker.connection(peer).tick(world::instant())?);
        broker.check_reading(peer);
        broker.run();
        self.say_more(broker, peer);
        if broker.is_open(peer) {
            self.given_up_at = NEVER;
        }
        let connection = broker.connection(peer);
        let is_closed = connection.is_closed();
        if is_closed {
            self.given_up_at = self.given_up_at.min(now() + PARTING_TIME);
        }
        self.plug.cable.borrow_mut().is_forsaken |= is_closed;
        Ok(!is_closed || connection.unsent() > 0 || !self.output.is_empty())
    }

    fn say_more(&mut self, broker: &mut Broker, peer: PeerId) {
        if self.output.is_empty() {
            broker.take_output(peer, |outbox| match outbox {
                Outbox::Encoded(bytes) => std::mem::swap(bytes, &mut self.output),
                Outbox::Values(_) => unreachable!(),
            });
            self.plug.write(&mut self.output);
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.plug.cable.borrow_mut().is_forsaken = true;
    }
}

/// The server from a start to the next stop.
struct Process {
    broker: Broker,
    sockets: Vec<Socket>,
    /// What the store is writing, and when that will be synced.
    writing: Option<(Time, Batch)>,
}

pub struct Server {
    scene: Rc<Scene>,
    disk: Option<Disk>,
    process: Option<Process>,
    starts_at: Time,
    disk_recovers_at: Time,
    due: Time,
    pub steps: u64,
}

impl Server {
    pub fn new(scene: &Rc<Scene>) -> Self {
        Self {
            scene: scene.clone(),
            disk: scene.plan.is_on_disk.then(Disk::default),
            process: None,
            starts_at: 0,
            disk_recovers_at: NEVER,
            due: 0,
            steps: 0,
        }
    }

    pub fn due(&self) -> Time {
        let sockets = self.process.iter().flat_map(|process| &process.sockets);
        match self.scene.network.borrow().callers.is_empty() {
            true => sockets.map(Socket::due).fold(self.due, Time::min),
            false => 0,
        }
    }

    /// Whether it is up, with a sound disk and no connections.
    pub fn is_at_ease(&self) -> bool {
        let is_alone = |process: &Process| process.sockets.is_empty() && process.writing.is_none();
        self.process.as_ref().is_some_and(is_alone) && self.disk_recovers_at == NEVER
    }

    pub fn step(&mut self) {
        self.steps += 1;
        if let Some(disk) = self
            .disk
            .as_mut()
            .filter(|_| self.disk_recovers_at <= now())
        {
            note!("disk", "takes writes again");
            (disk.full, disk.read_only, self.disk_recovers_at) = (false, false, NEVER);
        }
        if self.process.is_none() && self.starts_at <= now() {
            self.start();
        }
        let callers = std::mem::take(&mut self.scene.network.borrow_mut().callers);
        let Some(process) = &mut self.process else {
            self.due = self.starts_at;
            return;
        };
        process.broker.set_time(world::wall_clock());
        callers.into_iter().for_each(|plug| process.accept(plug));
        if let Some(disk) = &mut self.disk {
            if let Some((_, batch)) = process.writing.take_if(|(time, _)| *time <= now()) {
                process.store(disk, batch);
                process.begin_writing(self.scene.plan.sync_time);
            }
            process.talk(&self.scene);
            process.begin_writing(self.scene.plan.sync_time);
        } else {
            process.talk(&self.scene);
        }
        process.announce_output();
        let store_due = match &process.writing {
            Some((time, _)) => *time,
            None if self.disk.is_some() => time_on_wall(process.broker.batch_due()),
            None => NEVER,
        };
        let timer = time_on_wall(process.broker.deadline());
        self.due = timer.min(store_due).min(self.disk_recovers_at);
    }

    fn start(&mut self) {
        note!("bus", "starts");
        let mut broker = Broker::new(1 + below(u64::MAX), self.disk.is_some());
        broker.set_time(world::wall_clock());
        if let Some(disk) = &mut self.disk {
            broker.recover(disk).unwrap();
        }
        broker.configure(Config::parse(&self.scene.plan.bus_config).unwrap());
        self.process = Some(Process {
            broker,
            sockets: Vec::new(),
            writing: None,
        });
    }

    /// Ends the process. `ending` has it do its last work, and says what that leaves of its messages.
    fn end(&mut self, what: &'static str, ending: impl FnOnce(&mut Process, &mut Disk) -> Restart) {
        if let Some(disk) = &mut self.disk
            && let Some(mut process) = self.process.take()
        {
            note!("bus", "FAULT: one of the {what}");
            count(what);
            process.broker.set_time(world::wall_clock());
            let restart = ending(&mut process, disk);
            self.scene.model.borrow_mut().restart(restart);
            (self.starts_at, self.due) = (now() + up_to(SECOND), 0);
        }
    }

    pub fn crash(&mut self) {
        self.end("crashes", Process::lose_power);
    }

    /// The store cannot tell what it has written, so the bus tells its clients and stops.
    pub fn fail_sync(&mut self) {
        self.end("failed syncs", |process, disk| {
            process.stop(condition::STORAGE_ERROR);
            process.lose_power(disk)
        });
    }

    pub fn stop_in_order(&mut self) {
        self.end("orderly stops", |process, disk| {
            process.stop(condition::CONNECTION_FORCED);
            if let Some((_, batch)) = process.writing.take() {
                process.store(disk, batch);
            }
            let flushes = [(); 3].map(|()| {
                let batch = process.broker.take_batch(true);
                process.store(disk, batch)
            });
            match flushes {
                [true, true, true] => Restart::Orderly,
                _ => Restart::Crash,
            }
        });
    }

    /// The disk takes no new messages for a while, or now and then nothing at all.
    pub fn fill_disk(&mut self) {
        if let Some(disk) = &mut self.disk {
            (disk.full, disk.read_only) = (true, one_in(4));
            note!("disk", "FAULT: is full; read only: {}", disk.read_only);
            (self.disk_recovers_at, self.due) = (now() + up_to(2 * SECOND), 0);
        }
    }
}

impl Process {
    fn accept(&mut self, plug: Plug) {
        let machine = plug.cable.borrow().machine;
        for socket in &mut self.sockets {
            socket.is_superseded |= socket.plug.cable.borrow().machine == machine;
        }
        self.sockets.push(Socket {
            plug,
            wire: Wire::server(Arc::new(|_| true)),
            output: ByteQueue::default(),
            peer: None,
            wanted_at: NEVER,
            given_up_at: now() + HANDSHAKE_TIME,
            is_superseded: false,
        });
    }

    fn talk(&mut self, scene: &Scene) {
        let broker = &mut self.broker;
        self.sockets.retain_mut(|socket| {
            if socket.is_superseded {
                let machine = socket.plug.cable.borrow().machine;
                scene.model.borrow_mut().excuse_order(machine);
            }
            let is_of_use = socket.due() > now() || socket.advance(broker) == Ok(true);
            if let Some(peer) = socket.peer.filter(|_| !is_of_use) {
                let is_replaced = |why: &crate::Error| why.message().contains("connected again");
                let why = broker.expulsion(peer).filter(|why| !is_replaced(why));
                note!(socket.plug.cable.borrow().name, "the bus hangs up");
                assert_eq!(why, None, "a client is expelled");
                broker.disconnect(peer);
            }
            is_of_use
        });
        broker.run();
    }

    fn announce_output(&mut self) {
        while let Some(peer) = self.broker.next_talking() {
            for socket in self.sockets.iter_mut().filter(|it| it.peer == Some(peer)) {
                socket.wanted_at = now();
            }
        }
    }

    fn begin_writing(&mut self, sync_time: Time) {
        if self.writing.is_none() && self.broker.batch_due() <= world::wall_clock() {
            let synced_at = now() + sync_time / 2 + below(sync_time);
            self.writing = Some((synced_at, self.broker.take_batch(false)));
        }
    }

    /// Says whether the disk took the batch.
    fn store(&mut self, disk: &mut Disk, batch: Batch) -> bool {
        let done = disk.run(batch).unwrap();
        let is_stored = done.refusal.is_none();
        note!("disk", "{}", if is_stored { "syncs" } else { "refuses" });
        if !is_stored {
            count("refused writes");
        }
        self.broker.finish_batch(done).unwrap();
        self.broker.run();
        is_stored
    }

    /// What was being written may have reached the disk or not. All that came after it is lost.
    fn lose_power(&mut self, disk: &mut Disk) -> Restart {
        if let Some((_, batch)) = self.writing.take().filter(|_| one_in(2)) {
            note!("disk", "has the last batch, though nobody was told");
            disk.run(batch).unwrap();
        }
        Restart::Crash
    }

    fn stop(&mut self, condition: &str) {
        self.broker.stop(Condition::new(condition, "the bus stops"));
        for mut socket in self.sockets.drain(..) {
            if let Some(peer) = socket.peer {
                socket.say_more(&mut self.broker, peer);
                self.broker.disconnect(peer);
            }
        }
    }
}
