//! The handle table under every interleaving of its threads.
#![allow(unsafe_code, missing_docs)]

#[path = "../src/ffi/handles/table.rs"]
mod table;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering};

    thread_local!(pub static EPOCH: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

    pub fn fork_epoch() -> u32 {
        EPOCH.get()
    }

    pub fn pause(_attempts: &mut u32) {
        loom::thread::yield_now();
    }
}

use std::sync::Arc;

use loom::thread;
use sync::{AtomicU64, Ordering};
use table::{Recycle, Refusal, Table};

#[derive(Default)]
struct Number(u32);

impl Recycle for Number {
    fn recycle(&mut self) {
        self.0 = 0;
    }
}

type Numbers = Table<Number, 2, 1>;

fn insert(table: &Numbers, number: u32) -> u64 {
    let inserted = table.insert(1, |slot| {
        assert_eq!(slot.0, 0, "a slot was given out twice, or not recycled");
        slot.0 = number;
        Ok::<_, ()>(())
    });
    inserted.unwrap().unwrap()
}

/// Runs `scenario` on a table that holds the number 7.
fn model(scenario: fn(Arc<Numbers>, u64)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(move || {
        sync::EPOCH.set(0);
        let table = Arc::new(Numbers::new(AtomicU64::new(0), Default::default()));
        let handle = insert(&table, 7);
        scenario(table, handle);
    });
}

fn spawn<R: 'static>(
    table: &Arc<Numbers>,
    work: impl FnOnce(&Numbers) -> R + 'static,
) -> thread::JoinHandle<R> {
    let table = table.clone();
    thread::spawn(move || work(&table))
}

#[test]
fn writers_exclude_each_other() {
    model(|table, handle| {
        let other = spawn(&table, move |table| table.write(handle, |n| n.0 += 1));
        table.write(handle, |n| n.0 += 1).unwrap();
        other.join().unwrap().unwrap();
        assert_eq!(table.read(handle, |n| n.0), Ok(9));
    });
}

#[test]
fn a_stale_handle_never_reaches_the_slots_next_value() {
    let uses: [fn(Arc<Numbers>, u64); 2] = [
        |table, old| reuse_during(table, old, |table, old| table.write(old, |n| n.0)),
        |table, old| reuse_during(table, old, |table, old| table.read(old, |n| n.0)),
    ];
    uses.into_iter().for_each(model);
}

fn reuse_during(table: Arc<Numbers>, old: u64, call: fn(&Numbers, u64) -> Result<u32, Refusal>) {
    let user = spawn(&table, move |table| call(table, old));
    drop(table.begin_disposal(old));
    let new = insert(&table, 8);
    assert_ne!(new, old);
    assert_eq!(table.write(new, |n| n.0), Ok(8));
    assert!(matches!(user.join().unwrap(), Ok(7) | Err(Refusal::Stale)));
}

#[test]
fn one_of_two_disposers_does_the_work_and_the_other_waits_for_it() {
    model(|table, handle| {
        let closes = Arc::new(AtomicU64::new(0));
        let dispose = move |table: &Numbers| {
            if let Some(disposal) = table.begin_disposal(handle) {
                assert!(!table.is_live(handle));
                assert_eq!(disposal.read(|n| n.0), Ok(7));
                closes.fetch_add(1, Ordering::Relaxed);
            }
            assert_eq!(closes.load(Ordering::Relaxed), 1);
        };
        let other = spawn(&table, dispose.clone());
        dispose(&table);
        other.join().unwrap();
        assert_eq!(table.count(), 0);
    });
}

#[test]
fn the_free_stack_gives_each_slot_to_one_thread() {
    model(|table, first| {
        let second = insert(&table, 8);
        drop(table.begin_disposal(first));
        drop(table.begin_disposal(second));
        let other = spawn(&table, |table| insert(table, 1));
        let passing = insert(&table, 2);
        drop(table.begin_disposal(passing));
        let ours = insert(&table, 3);
        let theirs = other.join().unwrap();
        assert_eq!(table.read(ours, |n| n.0), Ok(3));
        assert_eq!(table.read(theirs, |n| n.0), Ok(1));
        assert!(table.insert(1, |_| Ok::<_, ()>(())).is_none());
    });
}

#[test]
fn only_the_first_slots_keep_their_buffers_and_they_are_used_first() {
    #[derive(Default)]
    struct Buffer(Vec<u8>);
    impl Recycle for Buffer {
        const WARM_SLOTS: u64 = 1;
        fn recycle(&mut self) {
            self.0.clear();
        }
    }
    loom::model(|| {
        let table = Table::<Buffer, 2, 1>::new(AtomicU64::new(0), Default::default());
        let mut were_warm = Vec::new();
        for _ in 0..2 {
            let handles = [(); 2].map(|()| {
                table.insert(1, |buffer| {
                    were_warm.push(buffer.0.capacity() > 0);
                    buffer.0.push(1);
                    Ok::<_, ()>(())
                })
            });
            for handle in handles {
                drop(table.begin_disposal(handle.unwrap().unwrap()));
            }
        }
        assert_eq!(were_warm, [false, false, true, false]);
    });
}

#[test]
fn no_number_but_the_handle_reaches_a_slot() {
    model(|table, handle| {
        for bit in 0..64 {
            assert_eq!(table.read(handle ^ 1 << bit, |n| n.0), Err(Refusal::Stale));
        }
        let disposal = table.begin_disposal(handle);
        assert!(!table.is_live(handle | 1 << 63));
        drop(disposal);
        assert!(!table.is_live(handle % (1 << table::PREFIX_SHIFT)));
    });
}

#[test]
fn a_forked_child_does_not_wait_for_its_parents_threads() {
    model(|table, handle| {
        let in_child = |_: &Number| {
            sync::EPOCH.set(1);
            assert_eq!(table.read(handle, |n| n.0), Err(Refusal::Abandoned));
            drop(table.begin_disposal(handle));
            assert!(!table.is_live(handle));
        };
        table.read(handle, in_child).unwrap();
    });
}
