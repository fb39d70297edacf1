//! The time, the dice and the trace of the run that is on this thread.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};
use std::time::Instant;

use fastrand::Rng;

use crate::amqp::Performative;

/// Microseconds since the run began.
pub type Time = u64;
pub const MILLISECOND: Time = 1000;
pub const SECOND: Time = 1000 * MILLISECOND;
pub const NEVER: Time = Time::MAX;
/// The wall clock at the start, in milliseconds since 1970.
const EPOCH: u64 = 1_700_000_000_000;

pub type Tally = BTreeMap<&'static str, u64>;

thread_local! {
    static NOW: Cell<Time> = const { Cell::new(0) };
    /// Only differences from it are ever seen.
    static START: Instant = Instant::now();
    static DICE: RefCell<Rng> = const { RefCell::new(Rng::with_seed(0)) };
    static IS_TRACED: Cell<bool> = const { Cell::new(false) };
    static TRACE: RefCell<String> = const { RefCell::new(String::new()) };
    static TALLY: RefCell<Tally> = const { RefCell::new(Tally::new()) };
}

pub fn begin(seed: u64, is_traced: bool) {
    NOW.set(0);
    DICE.set(Rng::with_seed(seed));
    IS_TRACED.set(is_traced);
}

pub fn now() -> Time {
    NOW.get()
}

pub fn advance_to(time: Time) {
    NOW.set(time.max(now()));
}

pub fn instant() -> Instant {
    START.with(|start| *start + std::time::Duration::from_micros(now()))
}

pub fn time_of(instant: Option<Instant>) -> Time {
    let since_start = |instant| START.with(|start| instant - *start);
    instant.map_or(NEVER, |it| {
        since_start(it).as_nanos().div_ceil(1000) as Time
    })
}

pub fn wall_clock() -> u64 {
    EPOCH + now() / MILLISECOND
}

pub fn time_on_wall(millis: u64) -> Time {
    millis.saturating_sub(EPOCH).saturating_mul(MILLISECOND)
}

pub fn below(limit: u64) -> u64 {
    DICE.with_borrow_mut(|dice| dice.u64(..limit))
}

pub fn one_in(count: u64) -> bool {
    below(count) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[below(choices.len() as u64) as usize].clone()
}

/// A length of time up to `limit`, as likely to be of one order of magnitude as of another.
pub fn up_to(limit: Time) -> Time {
    below((limit >> below(10)) + 1)
}

pub fn count(what: &'static str) {
    TALLY.with_borrow_mut(|tally| *tally.entry(what).or_default() += 1);
}

pub fn take_tally() -> Tally {
    TALLY.take()
}

pub fn is_traced() -> bool {
    IS_TRACED.get()
}

pub fn write_note(who: &str, what: Arguments) {
    let (seconds, rest) = (now() / SECOND, now() % SECOND);
    TRACE.with_borrow_mut(|trace| _ = writeln!(trace, "{seconds:4}.{rest:06} {who:<14} {what}"));
}

pub fn take_trace() -> String {
    TRACE.take()
}

/// Adds a line to the trace. Without a trace its arguments are not evaluated, so they must not
/// throw the dice.
macro_rules! note {
    ($who:expr, $($format:tt)+) => {
        if $crate::simulation::world::is_traced() {
            $crate::simulation::world::write_note(&$who, format_args!($($format)+));
        }
    };
}
pub(super) use note;

/// What matters of a frame.
pub fn brief(frame: &Performative) -> String {
    let text = match frame {
        Performative::Open(open) => format!("open {}", open.container_id),
        Performative::Begin(_) => "begin".into(),
        Performative::Attach(it) => format!("attach {} as {:?} {}", it.name, it.role, it.handle),
        Performative::Flow(it) => format!(
            "flow {:?}: count {:?}, credit {:?}, drain {}",
            it.handle, it.delivery_count, it.link_credit, it.drain
        ),
        Performative::Transfer(it) => format!(
            "transfer {}: delivery {:?}, more {}, {:?}",
            it.handle, it.delivery_id, it.more, it.state
        ),
        Performative::Disposition(it) => {
            let (last, state) = (it.last.unwrap_or(it.first), &it.state);
            let (first, outcome, transaction) = (it.first, &state.outcome, &state.transaction);
            format!("settle {first}..={last}: {outcome:?}, transaction {transaction:?}")
        }
        other => format!("{other:?}"),
    };
    text.replace("Some", "").replace("\\0", "")
}
