//! Random work, with a slow store, a full disk and crashes, against a model of what is promised.

use std::collections::BTreeSet;

use bytes::Bytes;
use fastrand::Rng;

use super::rig::*;
use crate::bus::batch::Batch;

const QUEUES: [&str; 2] = ["q", "r"];

#[derive(Default)]
struct Work {
    sends: Vec<i32>,
    acks: Vec<i32>,
}

#[derive(Default)]
struct Model {
    next: i32,
    transient: BTreeSet<i32>,
    /// Confirmed and not acknowledged: these must be there.
    owed: BTreeSet<i32>,
    /// Refused, rolled back, or acknowledged in a commit: these must not come.
    gone: BTreeSet<i32>,
    /// Commits that a crash left unanswered.
    in_doubt: Vec<Work>,
}

/// What lasts from one crash to the next.
struct Life {
    producers: [usize; 2],
    consumers: [usize; 3],
    coordinator: usize,
    transaction: (Bytes, Work),
    held: Vec<Got>,
    /// Links and outcome numbers that are awaited, with the work that each decides.
    awaited: Vec<(usize, usize, Work)>,
    batch: Option<Batch>,
}

impl Life {
    fn begin(rig: &mut Rig) -> Self {
        let coordinator = rig.coordinator(0);
        let sources = [source("q"), selecting("q", "odd"), source("r")];
        rig.syncs = true;
        let consumers = sources.map(|source| rig.consumer(source, 0));
        rig.syncs = false;
        Self {
            producers: QUEUES.map(|queue| rig.producer(queue)),
            consumers,
            coordinator,
            transaction: (rig.declare(coordinator), Work::default()),
            held: Vec::new(),
            awaited: Vec::new(),
            batch: None,
        }
    }

    fn send(&mut self, rig: &mut Rig, model: &mut Model, random: &mut Rng) {
        model.next += 1;
        let (n, producer) = (model.next, self.producers[random.usize(..2)]);
        let mut message = sized(n, [0, 10, 10, 10, 6000, 90_000][random.usize(..6)]);
        message.set_property("odd", n % 2 == 1).unwrap();
        message.set_priority(random.i64(3..6)).unwrap();
        match random.u8(..8) {
            0 => message
                .set_delivery_time(rig.now as i64 + random.i64(0..9000))
                .unwrap(),
            1 => {
                message.set_persistent(false).unwrap();
                model.transient.insert(n);
            }
            2 => message.set_group_id(["a", "b"][n as usize % 2]).unwrap(),
            _ => {}
        }
        let (id, work) = &mut self.transaction;
        if random.bool() {
            assert_eq!(
                rig.send_in(Some(id), producer, &message),
                Some(Outcome::Accepted)
            );
            work.sends.push(n);
        } else {
            let work = Work {
                sends: vec![n],
                acks: Vec::new(),
            };
            self.awaited
                .push((producer, rig.ends[producer].outcomes.len(), work));
            rig.send(producer, &message);
        }
    }

    fn answer(&mut self, rig: &mut Rig, model: &mut Model, random: &mut Rng) {
        let got = [self.held.swap_remove(random.usize(..self.held.len()))];
        match random.u8(..8) {
            0 => rig.answer(&got, Outcome::Released),
            1 => rig.answer(&got, Outcome::FAILED),
            2 => rig.answer(&got, Outcome::Rejected(None)),
            3 | 4 => {
                model.owed.remove(&got[0].n());
                model.transient.insert(got[0].n());
                rig.answer(&got, Outcome::Accepted);
            }
            _ => {
                self.transaction.1.acks.push(got[0].n());
                rig.answer_in(Some(&self.transaction.0), &got, Outcome::Accepted);
            }
        }
    }

    fn discharge(&mut self, rig: &mut Rig, model: &mut Model, fail: bool) {
        let next = (rig.declare(self.coordinator), Work::default());
        let (id, work) = std::mem::replace(&mut self.transaction, next);
        if fail {
            model.gone.extend(work.sends);
        } else {
            self.awaited.push((
                self.coordinator,
                rig.ends[self.coordinator].outcomes.len(),
                work,
            ));
        }
        rig.discharge(self.coordinator, &id, fail);
    }

    fn observe(&mut self, rig: &mut Rig, model: &mut Model) {
        rig.settle();
        self.awaited.retain(|(end, number, work)| {
            match &rig.ends[*end].outcomes[*number] {
                None => return true,
                Some(Outcome::Accepted) => {
                    model.owed.extend(&work.sends);
                    model.owed.retain(|n| !work.acks.contains(n));
                    model.gone.extend(&work.acks);
                }
                Some(_) => model.gone.extend(&work.sends),
            }
            false
        });
        for consumer in self.consumers {
            for got in rig.take(consumer) {
                assert!(!model.gone.contains(&got.n()), "{} came back", got.n());
                assert!(
                    self.held.iter().all(|held| held.n() != got.n()),
                    "{} came twice",
                    got.n()
                );
                self.held.push(got);
            }
        }
    }

    fn step(&mut self, rig: &mut Rig, model: &mut Model, random: &mut Rng) {
        match random.u8(..24) {
            0..=7 => self.send(rig, model, random),
            8..=13 if !self.held.is_empty() => self.answer(rig, model, random),
            14 | 15 => rig.grant(self.consumers[random.usize(..3)], random.u32(..9)),
            16 => self.discharge(rig, model, random.u8(..4) == 0),
            17 => rig.wait(random.u64(..2000)),
            18 => {
                let disk = rig.disk.as_mut().unwrap();
                (disk.full, disk.read_only) = (random.u8(..5) == 0, random.u8(..12) == 0);
            }
            _ => match self.batch.take() {
                Some(batch) => rig.store(batch),
                None => self.batch = Some(rig.broker.take_batch(random.bool())),
            },
        }
        self.observe(rig, model);
    }
}

/// Lists every message, delayed ones too, and leaves them as they are.
fn survivors(rig: &mut Rig) -> BTreeSet<i32> {
    rig.syncs = true;
    rig.wait(10_000);
    let mut found = BTreeSet::new();
    for queue in ["q", "r", "DLQ"] {
        let browser = rig.consumer(
            Source {
                distribution_mode: Some("copy".into()),
                ..source(queue)
            },
            0,
        );
        for n in numbers(&rig.pull(browser, 100_000)) {
            assert!(found.insert(n), "{n} is stored twice");
        }
    }
    rig.syncs = false;
    found
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let config = format!(
        "cache_bytes = {}",
        [0, 20_000, 400_000, 1 << 30][random.usize(..4)]
    );
    let (rig, model) = (
        &mut Rig::new(&config, Some(Disk::default())),
        &mut Model::default(),
    );
    rig.syncs = false;
    for _ in 0..3 {
        let mut life = Life::begin(rig);
        (0..random.u32(..400)).for_each(|_| life.step(rig, model, &mut random));
        if let Some(batch) = life.batch.filter(|_| random.bool()) {
            crate::bus::batch::Logs::run(rig.disk.as_mut().unwrap(), batch).unwrap();
        }
        model.gone.extend(life.transaction.1.sends);
        model
            .in_doubt
            .extend(life.awaited.into_iter().map(|(_, _, work)| work));
        let disk = rig.disk.as_mut().unwrap();
        (disk.full, disk.read_only) = (false, false);
        rig.crash();

        let found = survivors(rig);
        for work in model.in_doubt.drain(..) {
            let lasting = |n: &&i32| !model.transient.contains(n);
            let sent = work.sends.iter().filter(lasting).map(|n| found.contains(n));
            let acked = work.acks.iter().filter(lasting).map(|n| !found.contains(n));
            assert!(
                BTreeSet::from_iter(sent.chain(acked)).len() < 2,
                "half a commit is applied"
            );
            model.owed.retain(|n| !work.acks.contains(n));
        }
        let lost: Vec<_> = model
            .owed
            .difference(&found)
            .filter(|n| !model.transient.contains(n))
            .collect();
        assert!(lost.is_empty(), "{lost:?} are lost");
        assert_eq!(found.intersection(&model.gone).next(), None);
        model.owed = found;
    }
    rig.syncs = true;
    ["q", "r", "DLQ"]
        .into_iter()
        .for_each(|queue| _ = rig.empty(queue));
    rig.assert_nothing_left();
}

#[test]
fn nothing_confirmed_is_lost_and_nothing_committed_is_undone() {
    let seeds = std::env::var("FERRYMQ_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        run(seed);
    }
}
