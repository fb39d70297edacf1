//! A backlog of 2 GiB is written, reopened and drained in under 256 MiB: `make test-backlog`.

use std::time::{Instant, SystemTime};

use ferrymq::Message;
use rustix::process::Signal;

use crate::process::*;

const BACKLOG_BYTES: usize = 2 << 30;
const MAX_MEMORY_MIB: u64 = 256;

/// Runs with a tenth of the backlog and then with all of it, so that the times can be compared.
fn run(name: &str, size: usize, selectors: &[&str], adorn: impl Fn(i64, &mut Message)) {
    for count in [BACKLOG_BYTES / size / 10, BACKLOG_BYTES / size] {
        let dir = tempfile::tempdir().unwrap();
        let (mut serve, started) = (Serve::start(&mut on_disk(dir.path())), Instant::now());
        fill(
            &serve.url,
            "q",
            (0..count as i64).map(|n| {
                let mut message = numbered(n, size);
                adorn(n, &mut message);
                message
            }),
        );
        let (written, memory, disk) = (
            started.elapsed(),
            serve.peak_memory_mib(),
            footprint_mib(dir.path()),
        );
        serve.stop(Signal::KILL);

        let (serve, opened) = (Serve::start(&mut on_disk(dir.path())), started.elapsed());
        let (client, mut seen) = (connect(&serve.url), vec![false; count]);
        let consumers = selectors
            .iter()
            .map(|selector| options(&format!("acknowledge=duplicates_ok,selector={selector}")));
        for consumer in consumers.map(|options| client.consumer("q", &options).unwrap()) {
            for _ in 0..count / selectors.len() {
                let n = number_of(&consumer.receive(PATIENCE).unwrap().unwrap());
                assert!(!std::mem::replace(&mut seen[n as usize], true));
            }
            consumer.close(PATIENCE).unwrap();
        }
        let (drained, memory) = (started.elapsed(), memory.max(serve.peak_memory_mib()));
        assert_eq!(drain(&serve.url, "q").len(), count % selectors.len());
        println!(
            "{name}, {count} of {size} bytes: write {written:.1?}, reopen {:.1?}, drain {:.1?}, memory {memory} MiB, disk {disk} MiB",
            opened - written,
            drained - opened,
        );
        assert!(memory < MAX_MEMORY_MIB);
        eventually("the store shrank", || footprint_mib(dir.path()) <= 4);
    }
}

#[test]
#[ignore = "takes minutes and gigabytes"]
fn of_large_messages() {
    run("large", 64 << 10, &[""], |_, _| {});
}

#[test]
#[ignore = "takes minutes and gigabytes"]
fn of_small_messages() {
    run("small", 256, &[""], |_, _| {});
}

#[test]
#[ignore = "takes minutes and gigabytes"]
fn with_priorities_delays_expiry_groups_and_selectors() {
    run("mixed", 512, &["half = 0", "half = 1"], |n, message| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        let mut random = fastrand::Rng::with_seed(n as u64);
        message.set_property("half", n % 2).unwrap();
        message.set_priority(random.i64(0..10)).unwrap();
        message.set_ttl(random.i64(3_600_000..7_200_000)).unwrap();
        match random.u8(..4) {
            0 => message
                .set_delivery_time(now + random.i64(0..5000))
                .unwrap(),
            1 => message
                .set_group_id(format!("{}", n / 8 * 2 + n % 2).as_str())
                .unwrap(),
            _ => {}
        }
    });
}
