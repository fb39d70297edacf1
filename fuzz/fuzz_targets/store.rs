//! The store's records, as if their checksums had passed: the bus serves them, or says that they are damaged.
#![no_main]

use std::collections::BTreeMap;

use ferrymq::ErrorKind;
use ferrymq_fuzz::conversation::{record, recordings};
use ferrymq_fuzz::{pieces, put_piece};

/// Which application runs, and then a piece for each log: its number and its bytes.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (choice, recording) in (0..).zip(recordings()) {
        let mut seed = vec![choice];
        for (number, log) in recording.logs {
            put_piece(&mut seed, 0, &[&number.to_be_bytes(), &log[..]].concat());
        }
        seeds.push(seed);
    }
    seeds
}

fn check(data: &[u8]) -> Option<()> {
    let (choice, data) = data.split_first()?;
    let logs = pieces(data).filter_map(|(_, piece)| piece.split_first_chunk());
    let logs = logs.map(|(number, log)| (u64::from_be_bytes(*number), log.to_vec()));
    let cause = record(*choice, BTreeMap::from_iter(logs)).err()?;
    assert_eq!(cause.kind(), ErrorKind::Storage, "{cause}");
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
