//! What all programs share: a client's life, the sessions within it, and closing at each level.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use super::api::{Machine, options};
use super::model::Delivery;
use super::plan::Program;
use super::run::Phase;
use super::world::{
    MILLISECOND, NEVER, SECOND, Time, below, count, note, now, one_in, pick, up_to,
};
use super::{receiving, sending};
use crate::client::parts::Child;
use crate::error::{Error, ErrorKind, Result};

/// What a close confirms if it succeeds.
#[derive(Default)]
pub struct Claims {
    /// Pipelined sends, as the model's units.
    pub sends: Vec<usize>,
    /// Acknowledged deliveries, each with how many connections had been lost before it came.
    pub acknowledged: Vec<(Delivery, u32)>,
    pub unsettled: Vec<Delivery>,
}

/// One program's use of one session, from opening it to closing it.
pub struct Shift<'a> {
    pub machine: &'a Machine,
    pub name: String,
    pub claims: Claims,
    /// What is open, in the order of opening.
    pub open: Vec<Child>,
    pub ends_at: Time,
}

impl Shift<'_> {
    pub fn phase(&self) -> Phase {
        self.machine.scene.phase.get()
    }

    pub fn is_over(&self) -> bool {
        self.ends_at <= now() || self.phase() == Phase::Ending
    }

    pub fn is_stormy(&self) -> bool {
        self.phase() == Phase::Storm
    }

    pub async fn session(&mut self, mode: &str) -> Result<usize> {
        note!(self.name, "opens a session with acknowledge={mode}");
        let session = self.machine.session(mode).await?;
        self.open.push(Child::Session(session));
        Ok(session)
    }

    /// A pause for work, which is often none.
    pub async fn work(&self) {
        if self.is_stormy() && one_in(2) {
            let scale = self.machine.scene.plan.storm / 4;
            self.machine.sleep(up_to(scale)).await;
        }
    }

    /// Closes its links and then their session, or has the session close them.
    async fn close(&mut self) {
        let (machine, mut closed) = (self.machine, Ok(()));
        if let Some(&session) = self.open.first().filter(|_| one_in(2)) {
            note!(self.name, "closes its session first");
            closed = machine.close_and_keep(session).await;
        }
        while let Some(child) = self.open.pop() {
            note!(self.name, "closes {child:?}");
            closed = machine.close(child).await.and(closed);
        }
        note!(self.name, "has closed: {closed:?}");
        std::mem::take(&mut self.claims).settle(machine, &closed);
    }
}

impl Claims {
    fn settle(self, machine: &Machine, closed: &Result<()>) {
        let (model, losses) = (&mut *machine.model(), machine.driver().losses);
        if closed.is_err() {
            return model.excuse_order(machine.number);
        }
        for unit in self.sends {
            count("confirmed sends");
            model.conclude(unit, closed);
        }
        for (delivery, _) in self.acknowledged.iter().filter(|(_, it)| *it == losses) {
            count("confirmed acknowledgements");
            model.consume(*delivery);
        }
        (self.unsettled.into_iter()).for_each(|delivery| model.hand_back(delivery));
    }
}

/// A link or session may end only for a cause that the manual gives.
fn check_cause(cause: &Error) {
    let is_allowed = cause.kind() == ErrorKind::Storage || cause.message().contains("_timeout");
    assert!(is_allowed, "a call fails as {:?}: {cause}", cause.kind());
}

/// A time in the storm, or else never, so that what is open when it ends has to carry on.
fn some_end(machine: &Machine) -> Time {
    let scene = &machine.scene;
    let end = now() + 1 + below(2 * scene.plan.storm);
    if end < scene.calm_at.get() {
        end
    } else {
        NEVER
    }
}

/// Runs a program until its client is to close, and gives what it has left open for that close.
async fn run_program(machine: &Machine, index: usize, client_ends_at: Time) -> Claims {
    let program = machine.scene.plan.machines[machine.number][index];
    loop {
        let mut shift = Shift {
            machine,
            name: format!("program {}.{index}", machine.number),
            claims: Claims::default(),
            open: Vec::new(),
            ends_at: some_end(machine).min(client_ends_at),
        };
        if shift.is_over() {
            return shift.claims;
        }
        let worked = match program {
            Program::Send { to, count } => sending::send(&mut shift, index, to, count).await,
            Program::Receive { place } if one_in(4) => {
                receiving::transact(&mut shift, place, None).await
            }
            Program::Receive { place } => receiving::receive(&mut shift, place).await,
            Program::Move { place, to } => receiving::transact(&mut shift, place, Some(to)).await,
        };
        if let Err(cause) = &worked {
            note!(shift.name, "fails as {:?}: {cause}", cause.kind());
            check_cause(cause);
            machine.model().excuse_order(machine.number);
        } else if (client_ends_at <= now() || shift.phase() == Phase::Ending) && one_in(2) {
            return shift.claims;
        }
        shift.close().await;
        if worked.is_err() {
            machine.sleep(50 * MILLISECOND).await;
        }
    }
}

/// Polls each future in turn until all have finished.
async fn join<T>(futures: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
    let (mut running, results) = (
        Vec::from_iter(futures.map(Box::pin)),
        RefCell::new(Vec::new()),
    );
    poll_fn(|context| {
        running.retain_mut(|future| match Pin::as_mut(future).poll(context) {
            Poll::Ready(result) => {
                results.borrow_mut().push(result);
                false
            }
            Poll::Pending => true,
        });
        match running.is_empty() {
            true => Poll::Ready(results.take()),
            false => Poll::Pending,
        }
    })
    .await
}

/// Connects, runs a machine's programs and closes, again and again until the run ends.
pub async fn run_machine(machine: Rc<Machine>) {
    let (machine, name) = (&*machine, format!("machine {}", machine.number));
    let programs = 0..machine.scene.plan.machines[machine.number].len();
    while machine.scene.phase.get() != Phase::Ending && !programs.is_empty() {
        let settings = [
            ("idle_timeout", pick(&["1s", "5s", "60s"])),
            ("reconnect_delay", pick(&["1ms", "100ms"])),
            ("max_reconnect_delay", "1s"),
            ("close_timeout", pick(&["50ms", "10s", "10s"])),
            ("request_timeout", pick(&["1s", "60s", "60s"])),
            ("retry_delay", pick(&["1ms", "100ms"])),
            ("max_retry_delay", "300ms"),
        ];
        note!(name, "connects with {settings:?}");
        if let Err(cause) = machine.connect(options(&settings)).await {
            note!(name, "{cause}");
            machine.sleep(up_to(SECOND) + 10 * MILLISECOND).await;
            continue;
        }
        let ends_at = some_end(machine);
        let run = |index| run_program(machine, index, ends_at);
        let all_claims = join(programs.clone().map(run)).await;
        note!(name, "closes its client");
        let closed = machine.close_client().await;
        note!(name, "has closed: {closed:?}");
        (all_claims.into_iter()).for_each(|claims| claims.settle(machine, &closed));
    }
}
