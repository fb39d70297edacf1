//! A store that is dropped without being closed is one whose process was killed.

use std::collections::BTreeMap;
use std::fs;

use tempfile::{TempDir, tempdir};

use super::*;

type Model = BTreeMap<u64, Vec<u8>>;

fn commit(store: &mut Store, clears: &[u64], appends: &[(u64, Vec<u8>)]) {
    let mut batch = Batch {
        clears: clears.into(),
        adds_messages: true,
        ..Batch::default()
    };
    for (log, bytes) in appends {
        batch.append(*log, vec![bytes.clone().into()]);
    }
    assert_eq!(store.commit(&batch), Ok(None));
}

fn contents(store: &mut Store) -> Model {
    let (mut found, mut first) = (Model::new(), 0);
    while let Some(log) = store.next_log(first).unwrap() {
        found.insert(log, store.read(log).unwrap().into());
        first = log + 1;
    }
    found
}

#[test]
fn logs_read_the_same_wherever_their_parts_are_and_however_the_store_ended() {
    let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (mut store, mut model) = (Store::open(dir.path()).unwrap(), Model::new());
    let mut journalled = 0;
    for round in 0..300 {
        let clears = Vec::from_iter((0..6).filter(|_| random.u8(..8) == 0));
        let most = if random.u8(..20) == 0 { 100_000 } else { 6000 };
        let mut append = |_| (random.u64(..6), vec![round as u8; random.usize(1..most)]);
        let appends = [append(0), append(1)];
        commit(&mut store, &clears, &appends);
        model.retain(|log, _| !clears.contains(log));
        for (log, bytes) in appends {
            model.entry(log).or_default().extend(bytes);
        }
        journalled += usize::from(!store.journal.changes().is_empty());
        if let ending @ ..2 = random.u8(..40) {
            match ending {
                0 => drop(store),
                _ => store.close().unwrap(),
            }
            store = Store::open(dir.path()).unwrap();
        }
        assert!(contents(&mut store) == model, "round {round}");
    }
    assert!((150..300).contains(&journalled), "{journalled}");
}

/// Log 1 holds 0, 1, 2 and 3, of which the last three are the journal's records.
fn killed_with(damage: impl FnOnce(&mut Vec<u8>)) -> TempDir {
    let dir = tempdir().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    (0..4).for_each(|number| commit(&mut store, &[], &[(1, vec![number])]));
    drop(store);
    let mut journal = fs::read(dir.path().join("journal")).unwrap();
    damage(&mut journal);
    fs::write(dir.path().join("journal"), journal).unwrap();
    dir
}

#[test]
fn a_torn_last_record_is_left_out_and_written_over() {
    for place in 0..29 {
        let dir = killed_with(|journal| journal[2 * 4096 + place] ^= 0x10);
        let mut store = Store::open(dir.path()).unwrap();
        assert_eq!(store.read(1).unwrap(), [0, 1, 2][..]);
        commit(&mut store, &[], &[(1, vec![4])]);
        drop(store);
        let log = Store::open(dir.path()).unwrap().read(1).unwrap();
        assert_eq!(log, [0, 1, 2, 4][..]);
    }
}

#[test]
fn other_damage_to_the_journal_is_reported() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |journal| journal[28] ^= 1,
        |journal| journal[4096..8192].fill(0),
        |journal| journal.truncate(8192),
    ];
    for damage in damages {
        let refusal = Store::open(killed_with(damage).path()).err().unwrap();
        assert!(refusal.message().contains("damaged"), "{refusal}");
    }
}

#[test]
fn a_log_that_grows_slowly_takes_little_more_room_than_its_bytes() {
    let dir = tempdir().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    let pages = |store: &Store| {
        let transaction = store.database().unwrap().begin_write().unwrap();
        transaction.stats().unwrap().allocated_pages()
    };
    commit(&mut store, &[], &[(2, vec![0; 40_000])]);
    let (before, mut expected) = (pages(&store), Vec::new());
    for round in 0..100 {
        commit(&mut store, &[], &[(1, vec![round; 100])]);
        store.empty_journal().unwrap();
        expected.extend([round; 100]);
    }
    assert_eq!(store.read(1).unwrap(), expected);
    let grown = pages(&store) - before;
    assert!(grown < 20, "10,000 bytes take {grown} pages");
}
