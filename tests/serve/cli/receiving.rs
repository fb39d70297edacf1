//! `receive` and `browse`.

use rustix::process::Signal;

use super::site::*;

everywhere!(
    count_takes_no_more_and_the_status_tells_a_timeout,
    a_closed_pipe_leaves_the_rest_on_the_queue,
    a_selector_chooses_and_browsing_takes_nothing,
);

fn count_takes_no_more_and_the_status_tells_a_timeout(site: &Site) {
    site.fill("q", 0..50);
    assert_eq!(site.run("ferrymq receive $Q --count 1").ok(), "0\n");
    let script = r#"ferrymq receive "$FERRYMQ_URL?acknowledge=auto" $Q --count 9 > out; cat out"#;
    assert_eq!(site.run(script).ok(), lines(1..10));
    site.assert_holds("q", 10..50);

    (site.run("ferrymq receive $Q --timeout 100ms")).fails(3, "no message");
    site.fill("q", 0..2);
    let short = site.run("ferrymq receive $Q --count 3 --timeout 0");
    assert_eq!(short.fails(3, "2 of 3").out, lines(0..2));
    site.fill("q", 0..2);
    assert_eq!(site.run("ferrymq receive $Q -t 0").ok(), lines(0..2));
}

fn a_closed_pipe_leaves_the_rest_on_the_queue(site: &Site) {
    site.fill("q", 0..300);
    site.run("ferrymq receive $Q | true").ok();
    let taken = site.run("ferrymq receive $Q | head -n 7").ok();
    let mut all = Vec::from_iter(taken.lines().map(|line| line.parse::<i32>().unwrap()));
    assert_eq!(all.len(), 7);
    all.extend(site.take("q", 293).iter().map(number));
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..300));
}

#[test]
fn what_a_reader_left_in_the_pipe_goes_back_with_no_failure_counted() {
    let site = Site::bus();
    site.fill("q", 0..20_000);
    site.run("ferrymq receive q | for _ in {1..500}; do read -r; done")
        .ok();
    let first = &site.run("ferrymq browse q -n 1 --json").objects()[0];
    assert!(first["body"] == "500" && first.get("redelivery_count").is_none());
    site.assert_holds("q", 500..20_000);
}

#[test]
fn a_parent_that_reads_only_after_the_end_gets_everything() {
    let site = Site::bus();
    site.fill("q", 0..5);
    let mut child = site.start("receive q --count 5");
    child.wait().unwrap();
    assert_eq!(Ran::of(child).ok(), lines(0..5));
    site.assert_holds("q", 0..0);
}

#[test]
fn a_reader_that_stalls_and_then_fails_costs_no_message() {
    let site = Site::bus();
    site.fill("q", 0..5);
    let script = "ferrymq receive q --count 5 | { read -r; sleep 2; }";
    site.run(script).ok();
    site.assert_holds("q", 1..5);
}

#[test]
fn a_signal_hands_back_what_a_stalled_reader_has_not_read() {
    let site = Site::bus();
    site.fill("q", 0..5);
    // The reader lasts until this test closes the standard input.
    let script = "exec 3<&0; exec ferrymq receive q --count 9 > >(read -r <&3)";
    let child = site.shell(script).spawn().unwrap();
    eventually("it listens", || site.figures("q").unacknowledged > 0);
    signal(&child, Signal::TERM);
    eventually("it has left", || site.figures("q").consumers == 0);
    Ran::of(child).fails(143, "interrupted");
    site.assert_holds("q", 0..5);
}

#[test]
fn output_that_cannot_be_written_costs_no_message() {
    let site = Site::bus();
    site.fill("q", 1000..2000);
    (site.run("ferrymq receive q -t 0 > /dev/full")).fails(1, "cannot write");
    // The limit is 1,024 bytes, which cuts the 205th line short.
    (site.run("ulimit -f 1; ferrymq receive q -t 0 > out")).fails(1, "cannot write");
    site.assert_holds("q", 1204..2000);
}

#[test]
fn a_signal_ends_it_in_good_order_and_a_lost_bus_is_no_timeout() {
    let mut site = Site::bus();
    for (arguments, status) in [("receive q", 0), ("receive q --count 9", 143)] {
        site.fill("q", 0..3);
        let mut child = site.start(arguments);
        await_line(&mut child, "2");
        signal(&child, Signal::TERM);
        assert_eq!(Ran::of(child).status, Some(status));
        site.assert_holds("q", 0..0);
    }
    let child = site.start("receive idle --timeout 3s");
    eventually("it listens", || site.figures("idle").consumers == 1);
    site.server.take().unwrap().stop(Signal::KILL);
    assert_eq!(Ran::of(child).status, Some(1));
    site.run("ferrymq receive q -t 1s").fails(1, "refused");
}

fn a_selector_chooses_and_browsing_takes_nothing(site: &Site) {
    site.fill("q", 0..10);
    if site.is("rabbitmq") {
        site.run("ferrymq browse $Q").fails(1, "does not support");
        (site.run("ferrymq receive $Q -s 'n > 1'")).fails(1, "does not support");
        return site.assert_holds("q", 0..10);
    }
    assert_eq!(site.run("ferrymq browse $Q").ok(), lines(0..10));
    let chosen = site.run("ferrymq browse $Q --selector 'n > 3' --count 2 --json");
    let numbers = chosen.objects().into_iter();
    let numbers = Vec::from_iter(numbers.map(|it| it["properties"]["n"].clone()));
    assert_eq!(numbers, [4, 5]);
    let taken = site.run("ferrymq receive $Q --selector 'n > 6' --count 3");
    assert_eq!(taken.ok(), lines(7..10));
    site.assert_holds("q", 0..7);
}

#[test]
fn a_pipe_gets_the_bytes_and_a_terminal_gets_no_controls() {
    let site = Site::bus();
    let hostile = "\x1b]0;title\x07\u{9b}2J\x7f";
    site.feed("ferrymq send q --file - -f type=$'\\e[31m'", hostile)
        .ok();
    assert_eq!(site.run("ferrymq browse q --raw").bytes, hostile.as_bytes());
    for script in ["browse q", "browse q --json", "receive q -n 1"] {
        let shown = site.on_terminal(&format!("ferrymq {script}")).ok();
        assert!(
            shown.contains(r"\u001b]0;title\u0007\u009b2J\u007f"),
            "{shown}"
        );
        assert!(!shown.replace("\r\n", "").contains(char::is_control));
    }
}
