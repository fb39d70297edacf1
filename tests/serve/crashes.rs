//! SIGKILL at random moments under load. `FERRYMQ_ROUNDS` and `FERRYMQ_SEED` change the run.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ferrymq::{Client, Error, Result};
use parking_lot::Mutex;
use rustix::process::Signal;

use crate::process::*;

const TOPIC: &str = "topic://moved";

#[derive(Default)]
struct Ledger {
    last_number: AtomicI64,
    /// Sends to `in` that were confirmed.
    confirmed: Mutex<BTreeSet<i64>>,
    /// Messages whose move from `in` to both `a` and `b`, and to a topic, was committed.
    moved: Mutex<BTreeSet<i64>>,
}

fn produce(url: &str, ledger: &Ledger, mut random: Rng) -> Result<()> {
    let client = Client::connect(url, &options("reconnect=false"))?;
    let producer = client.producer("in", &options(""))?;
    loop {
        let count = random.i64(1..20);
        let first = ledger.last_number.fetch_add(count, Ordering::Relaxed);
        for n in first..first + count {
            let mut message = numbered(
                n,
                if random.u8(..30) == 0 {
                    70_000
                } else {
                    random.usize(..500)
                },
            );
            message.set_priority(random.i64(3..6))?;
            producer.send_nowait(&message)?;
        }
        producer.flush(PATIENCE)?;
        ledger.confirmed.lock().extend(first..first + count);
    }
}

fn transfer(url: &str, ledger: &Ledger, mut random: Rng) -> Result<()> {
    let client = Client::connect(url, &options("reconnect=false"))?;
    let consumer = client.consumer("in", &options("prefetch=50"))?;
    let targets = [
        client.producer("a", &options(""))?,
        client.producer("b", &options(""))?,
        client.producer(TOPIC, &options(""))?,
    ];
    loop {
        let moved = client.transaction(|transaction| {
            let mut numbers = Vec::new();
            while numbers.len() < random.usize(1..80)
                && let Some(message) =
                    transaction.receive(&consumer, Some(Duration::from_millis(5)))?
            {
                numbers.push(number_of(&message));
                targets
                    .iter()
                    .try_for_each(|target| transaction.send(target, &message).map(drop))?;
            }
            Ok::<_, Error>(numbers)
        })?;
        ledger.moved.lock().extend(moved);
    }
}

fn distinct(numbers: Vec<i64>) -> BTreeSet<i64> {
    let set = BTreeSet::from_iter(numbers.iter().copied());
    assert_eq!(set.len(), numbers.len(), "a message is stored twice");
    set
}

/// Empties two durable subscriptions, or starts them.
fn drain_subscriptions(url: &str) -> [BTreeSet<i64>; 2] {
    ["x", "y"].map(|name| {
        let how = format!("subscription={name},acknowledge=duplicates_ok");
        distinct(receive_all(url, TOPIC, &how))
    })
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn no_confirmed_send_is_lost_and_no_commit_is_undone_or_half_done() {
    let mut random = Rng::with_seed(setting("FERRYMQ_SEED", 1));
    let dir = tempfile::tempdir().unwrap();
    let (data, config) = (dir.path().join("data"), dir.path().join("bus.toml"));
    // A small cache, so that paging is part of the load. Each kill counts as a failed delivery.
    std::fs::write(
        &config,
        "cache_bytes = '1 MiB'\n[[queue]]\nname = 'in'\nmax_deliveries = 1000",
    )
    .unwrap();
    let command = || {
        let mut command = on_disk(&data);
        command
            .arg("--config")
            .arg(&config)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    };
    let (ledger, mut finished) = (&Ledger::default(), BTreeSet::new());
    let mut serve = Serve::start(&mut command());
    drain_subscriptions(&serve.url);
    let rounds = setting("FERRYMQ_ROUNDS", 20);
    for round in 0..rounds {
        thread::scope(|scope| {
            let before = ledger.moved.lock().len();
            let workers = [produce, produce, transfer, transfer].map(|work| {
                let (url, random) = (serve.url.clone(), random.fork());
                scope.spawn(move || work(&url, ledger, random))
            });
            // Owned here, so that a panic ends the server and with it the workers.
            let mut serve = serve;
            let has_failed = || workers.iter().any(|worker| worker.is_finished());
            eventually("work was done", || {
                ledger.moved.lock().len() > before || has_failed()
            });
            thread::sleep(Duration::from_micros(random.u64(..200_000)));
            let failed_early = has_failed();
            serve.stop(Signal::KILL);
            let endings = workers.map(|worker| worker.join().unwrap());
            assert!(!failed_early, "{endings:#?}");
        });
        let mut recovering = command().spawn().unwrap();
        thread::sleep(Duration::from_micros(random.u64(..30_000)));
        recovering.kill().unwrap();
        recovering.wait().unwrap();

        serve = Serve::start(&mut command());
        // Now and then the backlog is taken too, so that it does not grow without end.
        let keeps_backlog = round % 4 != 3;
        let how = if keeps_backlog {
            "browse=true"
        } else {
            "acknowledge=auto"
        };
        let waiting = distinct(receive_all(&serve.url, "in", how));
        let [a, b] = ["a", "b"].map(|queue| distinct(drain(&serve.url, queue)));
        let [x, y] = drain_subscriptions(&serve.url);
        assert!(
            a == b && a == x && a == y && a.is_disjoint(&waiting),
            "round {round}: a commit is half done: {:?}",
            [&a ^ &b, &a ^ &x, &a ^ &y, &a & &waiting]
        );
        assert!(
            finished.is_disjoint(&a) && finished.is_disjoint(&waiting),
            "round {round}: an acknowledged message is back"
        );
        assert!(
            std::mem::take(&mut *ledger.moved.lock()).is_subset(&a),
            "round {round}: a commit is undone"
        );
        let mut confirmed = ledger.confirmed.lock();
        assert!(
            confirmed.is_subset(&(&waiting | &a)),
            "round {round}: a message is lost"
        );
        confirmed.clear();
        if keeps_backlog {
            confirmed.extend(waiting)
        } else {
            finished.extend(waiting)
        }
        finished.extend(a);
    }
    println!("{rounds} rounds carried {} messages", finished.len());
}

#[test]
fn a_commit_after_the_server_has_died_is_rolled_back() {
    let mut serve = Serve::in_memory();
    fill(&serve.url, "q", [numbered(1, 0)]);
    let client = connect(&serve.url);
    let consumer = client.consumer("q", &options("")).unwrap();
    let result = client.transaction(|transaction| {
        transaction.receive(&consumer, PATIENCE)?.unwrap();
        serve.stop(Signal::KILL);
        eventually("the client noticed", || client.check().is_err());
        Ok::<_, Error>(())
    });
    assert_eq!(result.unwrap_err().kind(), ferrymq::ErrorKind::RolledBack);
}
