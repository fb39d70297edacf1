//! What a seed chooses before the run: the bus's settings, the programs and the kinds of fault.

use super::world::{MILLISECOND, SECOND, Time, below, one_in, pick};

pub const TOPIC: &str = "topic://news";
const QUEUES: [&str; 2] = ["first", "second"];

/// Where messages wait to be received: a queue or a durable subscription.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub name: &'static str,
    pub destination: &'static str,
    /// Whether a selector keeps out the messages with even numbers.
    pub takes_only_odd: bool,
    /// The machine of its consumer, if there is only one.
    pub sole_machine: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Program {
    Send {
        to: &'static str,
        count: u64,
    },
    Receive {
        place: usize,
    },
    /// Receives and sends in transactions.
    Move {
        place: usize,
        to: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Cut,
    Stall,
    KillClient,
    Crash,
    OrderlyStop,
    FailedSync,
    FullDisk,
}

#[derive(Debug)]
pub struct Plan {
    pub is_on_disk: bool,
    pub bus_config: String,
    pub latency: Time,
    pub sync_time: Time,
    /// How long faults go on.
    pub storm: Time,
    pub faults: Vec<Fault>,
    pub fault_count: u64,
    /// The sizes of bodies, to choose among.
    pub sizes: &'static [usize],
    /// The levels of sends outside transactions, to choose among.
    pub levels: &'static [&'static str],
    pub places: Vec<Place>,
    /// What runs on each machine, all on one client.
    pub machines: Vec<Vec<Program>>,
}

fn bus_config() -> String {
    let cache = pick(&[0, 20_000, 32 << 20]);
    let all = pick(&[30_000, 1 << 30, 1 << 30]);
    let each = pick(&[1, 2000, 50_000, 1 << 30, 1 << 30]);
    // Only a rejection is to make a dead letter, so that the model knows of each.
    let limits = format!("max_bytes = {each}\nmax_deliveries = 1000000");
    format!(
        "cache_bytes = {cache}\nmax_bytes = {all}\n\
         [[queue]]\nname = \"*\"\n{limits}\n[[topic]]\nname = \"news\"\n{limits}"
    )
}

/// Leaving whole kinds out lets the others go deeper.
fn faults() -> Vec<Fault> {
    use Fault::*;
    let all = [
        Cut,
        Cut,
        Cut,
        Stall,
        KillClient,
        Crash,
        OrderlyStop,
        FailedSync,
        FullDisk,
    ];
    all.into_iter().filter(|_| one_in(2)).collect()
}

fn places() -> Vec<Place> {
    let mut places = vec![(QUEUES[0], QUEUES[0])];
    let others = [(QUEUES[1], QUEUES[1]), ("left", TOPIC), ("right", TOPIC)];
    places.extend(others.into_iter().filter(|_| one_in(2)));
    let place = |(name, destination)| Place {
        name,
        destination,
        takes_only_odd: destination == TOPIC && one_in(3),
        sole_machine: None,
    };
    places.into_iter().map(place).collect()
}

impl Plan {
    pub fn new() -> Self {
        let mut plan = Self {
            is_on_disk: !one_in(6),
            bus_config: bus_config(),
            latency: pick(&[100, 2 * MILLISECOND, 10 * MILLISECOND]),
            sync_time: pick(&[200, 4 * MILLISECOND, 30 * MILLISECOND]),
            storm: pick(&[SECOND / 10, SECOND / 2, 2 * SECOND]),
            faults: faults(),
            fault_count: pick(&[1, 3, 6, 15]),
            sizes: pick(&[&[10][..], &[0, 10, 300], &[10, 6000], &[10, 10, 300_000]]),
            levels: pick(&[
                &["assured_persistent"][..],
                &["assured_persistent"],
                &["assured_persistent", "reliable_persistent", "reliable"],
            ]),
            places: places(),
            machines: vec![Vec::new(); 2 + below(3) as usize],
        };
        for _ in 0..=below(3) {
            let to = pick(&plan.places).destination;
            let count = pick(&[5, 15, 40]);
            plan.install(Program::Send { to, count });
        }
        for place in 0..plan.places.len() {
            let machine = plan.install(plan.receiver_for(place));
            match one_in(3) {
                true => _ = plan.install(plan.receiver_for(place)),
                false => plan.places[place].sole_machine = Some(machine),
            }
        }
        plan
    }

    /// Only the first queue's messages are moved on, so that none goes round for ever.
    fn receiver_for(&self, place: usize) -> Program {
        match &self.places[1..] {
            others @ [_, ..] if place == 0 && !one_in(3) => {
                let to = pick(others).destination;
                Program::Move { place, to }
            }
            _ => Program::Receive { place },
        }
    }

    fn install(&mut self, program: Program) -> usize {
        let machine = below(self.machines.len() as u64) as usize;
        self.machines[machine].push(program);
        machine
    }
}

impl Place {
    /// What a consumer of it must ask for.
    pub fn options(&self) -> Vec<(&'static str, &'static str)> {
        let subscription = (self.destination == TOPIC).then_some(("subscription", self.name));
        let selector = self.takes_only_odd.then_some(("selector", "odd"));
        subscription.into_iter().chain(selector).collect()
    }
}
