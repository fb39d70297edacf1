//! The store's folder: sharing it, damage to it, and running out of room in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ferrymq::ErrorKind;
use ferrymq::bus::Bus;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use tempfile::{TempDir, tempdir};

use crate::process::*;

fn url(dir: &Path) -> String {
    format!("file://{}", dir.display())
}

fn store_with_messages() -> TempDir {
    let dir = tempdir().unwrap();
    fill(&url(dir.path()), "q", (1..=100).map(|n| numbered(n, 2000)));
    dir
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

fn refusal(dir: &Path) -> String {
    let error = Bus::open(dir).err().expect("the store was opened");
    assert_eq!(error.kind(), ErrorKind::Storage);
    error.message().into()
}

#[test]
fn one_process_shares_a_folder_and_a_second_waits_its_turn() {
    let dir = store_with_messages();
    let bus = Bus::open(&dir.path().join("../").join(dir.path().file_name().unwrap())).unwrap();
    fill(&url(dir.path()), "q", [numbered(101, 0)]);
    assert!(complaint(&mut on_disk(dir.path())).contains("in use by another process"));
    drop(bus);
    let serve = Serve::start(&mut on_disk(dir.path()));
    assert!(refusal(dir.path()).contains("ferrymq serve"));
    assert_eq!(drain(&serve.url, "q"), Vec::from_iter(1..=101));
}

#[test]
fn threads_may_open_and_release_a_folder_at_once() {
    let dir = tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|n| fill(&url(dir.path()), "q", [numbered(n, 0)])));
        }
    });
    assert_eq!(drain(&url(dir.path()), "q").len(), 40);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let dir = store_with_messages();
    fs::write(dir.path().join("format"), "ferrymq store, format 2\n").unwrap();
    let before = files(dir.path());
    assert!(refusal(dir.path()).contains("format 2, from a newer ferrymq"));
    assert!(files(dir.path()) == before);
}

#[test]
fn damage_is_reported_every_time_and_never_taken_for_an_empty_store() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0),
        |bytes| bytes[..512].fill(0xff),
        |bytes| {
            let body = bytes
                .windows(1000)
                .position(|run| run == [50; 1000])
                .unwrap();
            bytes[body + 500] ^= 1;
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let dir = store_with_messages();
        let database = dir.path().join("messages.redb");
        let mut bytes = fs::read(&database).unwrap();
        damage(&mut bytes);
        fs::write(database, bytes).unwrap();
        for said in [refusal(dir.path()), complaint(&mut on_disk(dir.path()))] {
            assert!(said.contains("damaged"), "{number}: {said}");
        }
    }
    for file in ["format", "messages.redb", "journal"] {
        let dir = store_with_messages();
        fs::remove_file(dir.path().join(file)).unwrap();
        assert!(refusal(dir.path()).contains(&format!("`{file}` is missing")));
    }
}

#[test]
fn a_store_that_cannot_grow_fails_sends_loses_nothing_and_recovers() {
    // The smaller messages pass through the journal.
    for size in [100_000, 20_000] {
        fill_until_it_cannot_grow(size);
    }
}

fn fill_until_it_cannot_grow(size: usize) {
    let dir = tempdir().unwrap();
    let mut serve = Serve::start(&mut on_disk(dir.path()));
    let limit = Rlimit {
        current: Some(6 << 20),
        maximum: Some(6 << 20),
    };
    prlimit(Some(serve.pid()), Resource::Fsize, limit).unwrap();
    let client = connect(&serve.url);
    let producer = client.producer("q", &options("")).unwrap();
    let send = |n| producer.send(&numbered(n, size));
    let (confirmed, error) = (0..1000).find_map(|n| Some((n, send(n).err()?))).unwrap();
    assert!(confirmed > 20);
    assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
    assert_eq!(
        receive_all(&serve.url, "q", "selector=n < 20,acknowledge=auto"),
        Vec::from_iter(0..20)
    );
    eventually("sends worked again", || send(1000).is_ok());
    serve.stop(Signal::KILL);
    assert_eq!(
        drain(&url(dir.path()), "q"),
        Vec::from_iter((20..confirmed).chain([1000]))
    );
}

#[test]
fn a_store_that_cannot_be_written_at_all_stops_the_server_and_keeps_its_messages() {
    let dir = store_with_messages();
    let mut serve = Serve::start(on_disk(dir.path()).stderr(std::process::Stdio::null()));
    let limit = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    prlimit(Some(serve.pid()), Resource::Fsize, limit).unwrap();
    let client = connect(&serve.url);
    let producer = client.producer("q", &options("")).unwrap();
    let error = producer.send(&numbered(101, 10)).unwrap_err();
    assert!(error.message().contains("the store failed"), "{error}");
    assert_eq!(serve.stop(Signal::TERM).code(), Some(1));
    assert_eq!(drain(&url(dir.path()), "q"), Vec::from_iter(1..=100));
}

#[test]
fn space_comes_back_while_the_bus_runs() {
    let dir = tempdir().unwrap();
    let serve = Serve::start(&mut on_disk(dir.path()));
    fill(&serve.url, "q", (0..300).map(|n| numbered(n, 64 << 10)));
    fill(&serve.url, "stays", [numbered(1, 100)]);
    assert!(
        (18..=26).contains(&footprint_mib(dir.path())),
        "{}",
        footprint_mib(dir.path())
    );
    assert_eq!(drain(&serve.url, "q").len(), 300);
    eventually("the store shrank", || footprint_mib(dir.path()) <= 2);
    assert_eq!(drain(&serve.url, "stays"), [1]);
}
