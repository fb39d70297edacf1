//! One run: subscriptions are made, a storm of faults passes, everything drains, and an audit
//! empties the bus.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use super::api::{Machine, options};
use super::model::Model;
use super::network::Network;
use super::plan::{Fault, Plan, Program};
use super::server::Server;
use super::shift::run_machine;
use super::world::{NEVER, SECOND, Time, advance_to, below, count, note, now, one_in, pick};
use crate::client::parts::{ReceiveOptions, Verdict};
use crate::config::Options;
use crate::error::{ErrorKind, Result};

/// Enough for the bus to give up a silent client, and for every time limit of a client's after that.
const PATIENCE: Time = 300 * SECOND;
const MAX_STEPS_AT_ONE_TIME: u32 = 100_000;
/// How often the model is asked whether all has drained.
const DRAIN_CHECKS: Time = SECOND / 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Storm,
    /// There are no new faults, and programs do their best.
    Calm,
    Ending,
}

/// What all parts of a run share.
pub struct Scene {
    pub plan: Plan,
    pub model: RefCell<Model>,
    pub network: RefCell<Network>,
    pub phase: Cell<Phase>,
    pub calm_at: Cell<Time>,
    /// The programs that have more to send, by machine and index, and how much they have sent.
    pub senders: RefCell<BTreeMap<(usize, usize), u64>>,
}

impl Scene {
    pub fn count_send(&self, program: (usize, usize)) -> u64 {
        let senders = &mut *self.senders.borrow_mut();
        let sent = senders.get_mut(&program).unwrap();
        *sent += 1;
        *sent
    }
}

/// What runs on a machine.
struct Process {
    machine: Rc<Machine>,
    future: Pin<Box<dyn Future<Output = ()>>>,
    due: Time,
}

impl Process {
    fn start<F>(scene: &Rc<Scene>, number: usize, main: fn(Rc<Machine>) -> F) -> Self
    where
        F: Future<Output = ()> + 'static,
    {
        let machine = Rc::new(Machine {
            number,
            scene: scene.clone(),
            driver: RefCell::new(None),
            wake_at: Cell::new(0),
        });
        let future = Box::pin(main(machine.clone()));
        Self {
            machine,
            future,
            due: 0,
        }
    }

    fn due(&self) -> Time {
        let io = self.machine.driver.borrow().as_ref().map(|it| it.due());
        self.machine.wake_at.get().min(io.unwrap_or(NEVER))
    }

    /// Says whether it is still running.
    fn step(&mut self) -> bool {
        if let Some(driver) = &mut *self.machine.driver.borrow_mut() {
            driver.step();
        }
        self.machine.wake_at.set(NEVER);
        let context = &mut Context::from_waker(Waker::noop());
        self.future.as_mut().poll(context).is_pending()
    }
}

struct Run {
    scene: Rc<Scene>,
    server: Server,
    processes: Vec<Process>,
}

pub fn run() {
    let plan = Plan::new();
    note!("plan", "{plan:?}");
    let mut senders = BTreeMap::new();
    for (machine, programs) in plan.machines.iter().enumerate() {
        let sends = |index: &usize| matches!(programs[*index], Program::Send { .. });
        senders.extend(
            (0..programs.len())
                .filter(sends)
                .map(|it| ((machine, it), 0)),
        );
    }
    let scene = Rc::new(Scene {
        model: RefCell::new(Model::new(&plan.places)),
        plan,
        network: RefCell::default(),
        phase: Cell::new(Phase::Storm),
        calm_at: Cell::new(NEVER),
        senders: RefCell::new(senders),
    });
    let mut run = Run {
        server: Server::new(&scene),
        processes: Vec::new(),
        scene: scene.clone(),
    };
    run.audit();
    run.storm();
    run.drain();
    run.enter(Phase::Ending);
    run.finish_processes();
    if one_in(2) {
        run.server.crash();
    }
    run.audit();
    scene.model.borrow_mut().finish();
}

impl Run {
    /// Lets time pass, until `end` or until `is_over`.
    fn play(&mut self, end: Time, is_over: impl Fn(&Self) -> bool) {
        let mut steps = 0;
        while !is_over(self) {
            let server_due = self.server.due();
            (self.processes.iter_mut()).for_each(|process| process.due = process.due());
            let due = (self.processes.iter()).fold(server_due, |due, it| due.min(it.due));
            if due > end {
                return advance_to(end);
            }
            steps = if due > now() { 0 } else { steps + 1 };
            assert!(steps < MAX_STEPS_AT_ONE_TIME, "something spins");
            advance_to(due);
            if server_due <= now() {
                self.server.step();
            }
            (self.processes).retain_mut(|process| process.due > now() || process.step());
        }
    }

    fn enter(&mut self, phase: Phase) {
        note!("run", "{phase:?}");
        self.scene.phase.set(phase);
        (self.processes.iter()).for_each(|process| process.machine.wake_at.set(now()));
    }

    fn finish_processes(&mut self) {
        self.play(now() + PATIENCE, |run| run.processes.is_empty());
        let stuck = Vec::from_iter(self.processes.iter().map(|it| it.machine.number));
        assert!(stuck.is_empty(), "machines {stuck:?} never finish");
    }

    fn storm(&mut self) {
        let (scene, start) = (self.scene.clone(), now());
        let plan = &scene.plan;
        scene.calm_at.set(start + plan.storm);
        let begin = |number| Process::start(&scene, number, run_machine);
        self.processes.extend((0..plan.machines.len()).map(begin));
        let mut times = Vec::from_iter((0..plan.fault_count).map(|_| start + below(plan.storm)));
        times.sort_unstable();
        for time in times.into_iter().filter(|_| !plan.faults.is_empty()) {
            self.play(time, |_| false);
            // The worst time for a fault is while something is under way.
            let steps = self.server.steps + pick(&[0, 1, 1, 2, 3, 5, 8]);
            self.play(start + plan.storm, |run| run.server.steps >= steps);
            self.strike(pick(&plan.faults));
        }
        self.play(start + plan.storm, |_| false);
    }

    fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::Cut => self.scene.network.borrow().cut_one(),
            Fault::Stall => self.scene.network.borrow().hold_up_one(),
            Fault::Crash => self.server.crash(),
            Fault::OrderlyStop => self.server.stop_in_order(),
            Fault::FailedSync => self.server.fail_sync(),
            Fault::FullDisk => self.server.fill_disk(),
            Fault::KillClient => {
                let victim = below(self.processes.len() as u64) as usize;
                let number = self.processes[victim].machine.number;
                note!("run", "FAULT: machine {number} is killed and starts again");
                count("killed clients");
                self.processes[victim] = Process::start(&self.scene, number, run_machine);
            }
        }
    }

    /// Every producer must get a send through, and every consumer all that is promised to it.
    fn drain(&mut self) {
        self.enter(Phase::Calm);
        let (scene, limit) = (self.scene.clone(), now() + PATIENCE);
        loop {
            self.play(now() + DRAIN_CHECKS, |_| false);
            let (senders, awaited) = (scene.senders.borrow(), scene.model.borrow().awaited());
            if senders.is_empty() && awaited.is_empty() {
                return;
            }
            assert!(
                now() < limit,
                "stalled or lost: the messages {awaited:?} never come, and the programs {:?} \
                 cannot send",
                senders.keys()
            );
        }
    }

    fn audit(&mut self) {
        note!("run", "Audit");
        self.play(now() + PATIENCE, |run| run.server.is_at_ease());
        let number = self.scene.plan.machines.len();
        let main = |machine: Rc<Machine>| async move { empty_all(&machine).await.unwrap() };
        self.processes = vec![Process::start(&self.scene, number, main)];
        self.finish_processes();
    }
}

/// Receives all that is in every place, which also makes the subscriptions, and the dead letters.
async fn empty_all(machine: &Machine) -> Result<()> {
    machine.connect(Options::new()).await?;
    let session = machine.session("explicit").await?;
    let places = machine.scene.plan.places.iter().enumerate();
    let sources = places.map(|(index, place)| (Some(index), place.destination, place.options()));
    for (place, from, settings) in sources.chain([(None, "DLQ", Vec::new())]) {
        let consumer = machine.consumer(session, from, &options(&settings)).await?;
        let asking = ReceiveOptions {
            until_empty: true,
            ..ReceiveOptions::default()
        };
        loop {
            let message = match machine.receive(consumer, asking, NEVER, || false).await {
                Err(cause) if cause.kind() == ErrorKind::Empty => break,
                received => received?.expect("it waits for ever"),
            };
            note!("audit", "finds {:?} in {from}", message.property("id")?);
            let model = &mut *machine.model();
            match place.map(|place| model.receive(place, &message, false)) {
                Some(delivery) => model.acknowledge(delivery),
                None => model.receive_dead_letter(&message),
            }
            machine.quickly(|state| state.settle(consumer, &message, Verdict::Ack))?;
        }
    }
    machine.close_client().await
}
