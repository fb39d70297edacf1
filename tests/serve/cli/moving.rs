//! `move`, `purge` and `unsubscribe`.

use std::collections::BTreeSet;
use std::time::Duration;

use rustix::process::Signal;

use super::site::*;

everywhere!(
    move_takes_a_count_or_a_selection_or_all,
    move_loses_nothing_when_it_is_killed,
    dead_letters_go_back_to_their_origins,
    purge_asks_first,
);

fn move_takes_a_count_or_a_selection_or_all(site: &Site) {
    site.fill("q", 0..30);
    let moved = site.run("ferrymq move $Q $R --count 5");
    assert_eq!(moved.ok(), "moved 5 messages\n");
    site.assert_holds("r", 0..5);
    let chosen = site.run("ferrymq move $Q $R --selector 'n >= 20'");
    let mut rest = 5..30;
    if site.is("rabbitmq") {
        chosen.fails(1, "does not support selectors");
    } else {
        assert_eq!(chosen.ok(), "moved 10 messages\n");
        site.assert_holds("r", 20..30);
        rest.end = 20;
    }
    site.run("ferrymq move $Q queue://$Q").fails(2, "the same");
    site.run("ferrymq move $Q $R").ok();
    site.assert_holds("r", rest);
    site.assert_holds("q", 0..0);
}

/// Kills it at random once it has begun, lets it finish, and gives the numbers that arrived.
fn move_with_kills(from: &Site, to: &Site, arguments: &str, count: i32) -> Vec<i32> {
    from.fill("q", 0..count);
    let client = to.client();
    let target = client.consumer(&to.queue("r"), &options("acknowledge=duplicates_ok"));
    let target = target.unwrap();
    let (mut random, mut arrived, mut kills) = (fastrand::Rng::with_seed(9), Vec::new(), 0);
    for _ in 0..5 {
        let mut child = from.start(arguments);
        let before = arrived.len();
        while arrived.len() == before && child.try_wait().unwrap().is_none() {
            let first = target.receive(Some(Duration::from_millis(5))).unwrap();
            arrived.extend(first.iter().map(number));
        }
        std::thread::sleep(Duration::from_millis(random.u64(0..25)));
        child.kill().unwrap();
        kills += i32::from(child.wait().unwrap().code().is_none());
        arrived
            .extend(std::iter::from_fn(|| target.receive_if_any().unwrap()).map(|it| number(&it)));
    }
    assert!(kills > 0);
    // A broker takes back a dead client's messages when it notices.
    eventually("every message has arrived", || {
        Ran::of(from.start(arguments)).ok();
        arrived
            .extend(std::iter::from_fn(|| target.receive_if_any().unwrap()).map(|it| number(&it)));
        BTreeSet::from_iter(&arrived).len() == count as usize
    });
    arrived
}

fn move_loses_nothing_when_it_is_killed(site: &Site) {
    let arrived = move_with_kills(site, site, "move $Q $R", 8000);
    assert!(arrived.len() == 8000 || site.is("rabbitmq"));
}

#[test]
fn move_to_another_bus_loses_nothing_when_it_is_killed() {
    let (from, to) = (Site::bus(), Site::bus());
    move_with_kills(&from, &to, &format!("move q r --to-url {}", to.url), 8000);
    (from.run("ferrymq move q r --to-url mem://")).fails(2, "would end");
}

#[test]
fn a_move_that_fails_or_is_stopped_says_how_far_it_got() {
    let site = Site::bus();
    site.fill("q", 0..20_000);
    (site.run("ferrymq move q typo")).fails(1, "moved 0 messages");
    site.run("ferrymq send small $(printf %3000s | tr ' ' x)")
        .ok();
    (site.run("ferrymq move q small -o when_full=fail")).fails(1, "full");
    let first = &site.run("ferrymq browse q -n 1 --json").objects()[0];
    assert!(first.get("redelivery_count").is_none(), "{first}");
    let child = site.start("move q r");
    eventually("it has begun", || site.figures("r").depth > 0);
    signal(&child, Signal::INT);
    let ran = Ran::of(child);
    let moved = site.figures("r").depth as i32;
    let said = (ran.out + &ran.err).replace(',', "");
    assert!(said.contains(&format!("moved {moved} messages")), "{said}");
    site.assert_holds("r", 0..moved);
    site.assert_holds("q", moved..20_000);
}

fn dead_letters_go_back_to_their_origins(site: &Site) {
    if site.is("activemq") {
        // Classic does not say where one came from.
        site.fill("q", 0..2);
        let moved = site.run("ferrymq move $Q --to-origin").ok();
        assert!(moved.contains("left 2 with no queue"), "{moved}");
        return site.assert_holds("q", 0..2);
    }
    for (queue, numbers) in [("q", 0..3), ("r", 3..5)] {
        site.fill(queue, numbers.clone());
        site.reject(queue, numbers.len(), "no such customer");
    }
    let mut back = Vec::new();
    eventually("they are back", || {
        site.run("ferrymq move DLQ --to-origin").ok();
        for queue in ["q", "r"] {
            back.extend(site.take(queue, 0).iter().map(|it| (queue, number(it))));
        }
        back.len() >= 5
    });
    back.sort_unstable();
    assert_eq!(back, [("q", 0), ("q", 1), ("q", 2), ("r", 3), ("r", 4)]);
}

#[test]
fn letters_from_a_topic_or_from_nowhere_stay_as_they_are() {
    let site = Site::bus();
    site.fill("DLQ", 0..1);
    let client = site.client();
    let subscriber = client.consumer("topic://t", &options("")).unwrap();
    site.run("ferrymq send topic://t 1; ferrymq send q 2").ok();
    let published = subscriber.receive(PATIENCE).unwrap().unwrap();
    subscriber.reject(&published, "no").unwrap();
    subscriber.close(PATIENCE).unwrap();
    site.reject("q", 1, "no");
    let before = site.run("ferrymq browse DLQ --json -n 2").ok();
    let moved = site.run("ferrymq move DLQ --to-origin").ok();
    assert_eq!(
        moved,
        "moved 1 message; left 1 from topics, whose other subscribers would get them again; \
         left 1 with no queue to go back to\n"
    );
    assert_eq!(site.run("ferrymq browse DLQ --json").ok(), before);
    site.assert_holds("q", 2..3);
}

#[test]
fn a_letter_keeps_its_origin_until_it_is_back_there() {
    let site = Site::bus();
    site.fill("q", 0..2);
    site.reject("q", 2, "no such customer");
    site.run("ferrymq move DLQ parked").ok();
    let exported = site.run("ferrymq receive parked --json -n 2").ok();
    let (first, second) = exported.split_once('\n').unwrap();
    site.feed("ferrymq send restored --json", first).ok();
    let restored = site.run("ferrymq browse restored --json").objects();
    assert_eq!(restored[0]["dead_letter_reason"], "no such customer");
    site.run("ferrymq move restored --to-origin").ok();
    site.feed("ferrymq send q --json", second).ok();
    let back = site.run("ferrymq browse q --json").ok();
    assert!(!back.contains("dead_letter"), "{back}");
    site.assert_holds("q", 0..2);
}

#[test]
fn copies_of_a_message_go_back_to_each_of_their_queues() {
    let site = Site::bus();
    site.fill("first", 0..1001);
    site.run("ferrymq browse first --json | ferrymq send second --json")
        .ok();
    for queue in ["first", "second"] {
        site.reject(queue, 1001, "no");
    }
    let moved = site.run("ferrymq move DLQ --to-origin").ok();
    assert_eq!(moved, "moved 2,002 messages\n");
}

#[test]
fn letters_that_fail_again_at_once_are_moved_once() {
    let site = Site::bus();
    site.fill("q", 0..2500);
    site.reject("q", 2500, "no");
    site.fill("DLQ", 0..2500);
    std::thread::scope(|scope| {
        scope.spawn(|| site.reject("q", 2500, "still no"));
        let moved = site.run("ferrymq move DLQ --to-origin -s 'SI_ExceptionReason = 1'");
        assert!(moved.ok().starts_with("moved 2,500 messages"));
    });
    assert_eq!(site.figures("DLQ").depth, 5000);
}

fn purge_asks_first(site: &Site) {
    site.fill("q", 0..10);
    site.run("ferrymq purge $Q").fails(1, "--yes");
    (site.feed("ferrymq purge $Q", "n\n")).fails(1, "nothing was deleted");
    let some = site.feed("ferrymq purge $Q --count 4", "y\n");
    assert_eq!(some.fails(0, "[y/N]").out, "deleted 4 messages\n");
    let all = site.run("ferrymq purge $Q --yes");
    assert_eq!(all.ok(), "deleted 6 messages\n");
    site.assert_holds("q", 0..0);
}

#[test]
fn purge_keeps_to_its_selector_and_tells_of_what_it_cannot_reach() {
    let site = Site::bus();
    site.fill("q", 0..10);
    site.run("ferrymq send q later -f delivery_time=+1h").ok();
    let purged = site.run("ferrymq purge q -y -s 'n >= 4'").ok();
    assert_eq!(purged, "deleted 6 messages; left 1 delayed\n");
    site.assert_holds("q", 0..4);
}

#[test]
fn purging_everything_takes_delayed_messages_for_good() {
    let site = Site::bus();
    // Each command opens the store afresh.
    let script = r#"
        export FERRYMQ_URL=file://$PWD/data
        for name in audit other; do
          ferrymq receive topic://t --subscription $name -t 0 || test $? = 3
        done
        for to in q topic://t; do
          ferrymq send $to now; seq 300 | ferrymq send $to -f delivery_time=+1h
        done
        ferrymq purge q -y -n 5
        ferrymq purge q <<< y
        ferrymq purge topic://t --subscription audit -y
        ferrymq stats | cut -f 2,6"#;
    assert_eq!(
        site.run(script).fails(0, "Delete 300 messages").out,
        "deleted 1 message; left 300 delayed\ndeleted 300 messages\ndeleted 301 messages\n\
         subscription\tdepth\naudit\t0\nother\t301\n"
    );
}

#[test]
fn a_link_that_gets_only_some_messages_drops_no_delayed_ones() {
    let site = Site::bus();
    site.run("ferrymq send q later -f delivery_time=+1h").ok();
    let client = site.client();
    for (way, left) in [("selector=n = 1", 1), ("browse=true", 1), ("", 0)] {
        let way = options(&format!("native.ferrymq:purge=delayed,{way}"));
        let _consumer = client.consumer("q", &way).unwrap();
        let figures = site.figures("q");
        assert_eq!((figures.delayed, figures.acknowledged), (left, 1 - left));
    }
}

#[test]
fn a_subscription_is_never_replaced_by_accident() {
    let site = Site::bus();
    let subscribe = "ferrymq receive 'topic://t/>' --subscription audit -t 0";
    site.run(&format!("{subscribe} -s 'n > 0'")).fails(3, "");
    site.feed("ferrymq send topic://t/a -p n=1", lines(0..4))
        .ok();
    site.run(&format!("{subscribe} -s 'n > 5'"))
        .fails(1, "would replace");
    (site.run("ferrymq purge topic://t/a --subscription audit -y")).fails(1, "would replace");
    (site.run("ferrymq purge topic://t/a --subscription typo -y")).fails(1, "no subscription");
    (site.run("ferrymq purge topic://t/a -y")).fails(2, "--subscription");
    assert_eq!(site.run(&format!("{subscribe} -n 1")).ok(), "0\n");
    site.run("ferrymq move 'topic://t/>' q --subscription audit -n 2")
        .ok();
    site.assert_holds("q", 1..3);
    site.run("ferrymq unsubscribe audit")
        .fails(1, "nothing was deleted");
    assert_eq!(site.figures("t/>").depth, 1);
    site.run("ferrymq unsubscribe audit --yes").ok();
    assert!(site.run("ferrymq stats audit --json").objects().is_empty());
}
