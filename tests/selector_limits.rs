//! Selectors at and past their limits, and what evaluating them may cost.

use ferrymq::amqp::Value;
use ferrymq::{ErrorKind, Message, Selector};

const MAX_LENGTH: usize = 64 * 1024;

/// The default for a thread under musl, the smallest in common use.
const SMALL_STACK: usize = 128 * 1024;

fn message(s: &str) -> Message {
    let mut message = Message::new();
    message.set_property("n", Value::Int(1)).unwrap();
    message.set_property("s", Value::String(s.into())).unwrap();
    message
}

/// Compiles, evaluates and drops on a thread of its own.
fn matches_on_stack(size: usize, selector: String) -> ferrymq::Result<bool> {
    let run = move || Ok(Selector::compile(&selector)?.matches(&message("last")));
    let thread = std::thread::Builder::new().stack_size(size);
    thread.spawn(run).unwrap().join().unwrap()
}

/// As many links as fit in the limit, then the end.
fn chain(start: &str, link: &str, end: &str) -> String {
    let count = (MAX_LENGTH - start.len() - end.len()) / link.len();
    format!("{start}{}{end}", link.repeat(count))
}

fn nested(depth: usize, open: &str, core: &str, close: &str) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn the_length_limit_is_exact_and_named() {
    let longest = chain("n = 1", " ", "");
    assert_eq!(matches_on_stack(SMALL_STACK, longest.clone()), Ok(true));
    let error = Selector::compile(&(longest + " ")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.message().contains("limit of 64 KiB"), "{error}");
}

#[test]
fn flat_chains_up_to_the_length_limit_fit_a_small_stack() {
    for selector in [
        chain("", "n=0 OR ", "n=1"),
        chain("", "NOT(n=0)AND ", "n=1"),
        chain("", "n=1 AND n=0 OR ", "n=1"),
        chain("n", "+n-1", "=1"),
        chain("n", "*n/1", "=1"),
        chain("n", "+-n*0", "=1"),
        chain("s IN (", "'x',", "'last')"),
        chain("s LIKE '", "%", "t'"),
        chain("s NOT LIKE '%", "a_", "%'"),
    ] {
        let start = selector[..20].to_owned();
        assert_eq!(matches_on_stack(SMALL_STACK, selector), Ok(true), "{start}");
    }
}

#[test]
fn the_nesting_limit_is_exact_and_named() {
    // Unoptimized frames are several times larger.
    let stack = SMALL_STACK * if cfg!(debug_assertions) { 4 } else { 1 };
    for (start, open, core, close) in [
        ("", "(", "n = 1", ")"),
        ("", "NOT ", "n = 1", ""),
        ("1 = ", "-", "n", ""),
        ("1 = ", "0 + 1 * -(", "n", ")"),
        ("", "n = 0 OR n = 1 AND NOT FALSE = (", "n = 1", ")"),
    ] {
        let at =
            |depth| matches_on_stack(stack, start.to_owned() + &nested(depth, open, core, close));
        assert_eq!(at(64), Ok(true), "{open}");
        for depth in [65, 1900] {
            let error = at(depth).unwrap_err();
            assert!(error.message().contains("limit of 64 levels"), "{error}");
        }
    }
    let every_operator = nested(64, "p OR p AND NOT n BETWEEN 1 AND 1 + 1 * -(", "n", ")");
    assert!(matches_on_stack(stack, every_operator).is_err());
}

/// A backtracking matcher would not finish these.
#[test]
fn like_never_tries_a_segment_twice() {
    let run = "a".repeat(200_000);
    for pattern in [
        format!("{}%b%", "%a".repeat(10_000)),
        format!("{}%b%", "%_a_a".repeat(5_000)),
        format!("%{}b%", "a".repeat(60_000)),
        format!("%{}b%", "_".repeat(60_000)),
        format!("%{}b%", "a_".repeat(1_000)),
    ] {
        let selector = Selector::compile(&format!("s LIKE '{pattern}'")).unwrap();
        assert!(!selector.matches(&message(&run)));
        assert!(selector.matches(&message(&format!("{run}b"))));
    }
}

#[test]
fn evaluating_allocates_nothing() {
    let members: Vec<_> = (0..5_000).map(|n| format!("'{n}'")).collect();
    let selector = format!(
        "s IN ({}) AND s NOT IN ('a') AND s LIKE '%9_9%' AND s LIKE '_%99%' AND s NOT LIKE '%{}%' \
         AND -n * 2.5 BETWEEN -3 AND 0 AND gone IS NULL AND JMSPriority = 4 \
         AND JMSDeliveryMode = 'PERSISTENT' AND JMSType IS NULL",
        members.join(","),
        "a_".repeat(100),
    );
    let compiling = allocation_counter::measure(|| drop(Selector::compile(&selector)));
    assert_ne!(compiling.count_total, 0);
    let (selector, message) = (Selector::compile(&selector).unwrap(), message("4999"));
    let evaluating = allocation_counter::measure(|| assert!(selector.matches(&message)));
    assert_eq!(evaluating.count_total, 0);
}
