//! Mediations, and routing paths.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use ferrymq::mediation::{Failure, Mediation, Outcome, Steps, Stopper, Totals};
use ferrymq::{Client, Destination, ErrorKind, Field, Message};

use crate::brokers::broker_name;
use crate::place::*;

behaviours! {
    everywhere: handlers_change_reroute_and_drop, a_failed_message_is_dead_lettered_as_it_came,
        an_outage_uses_up_no_deliveries, a_stop_loses_and_repeats_nothing,
        a_path_of_three_hops_is_followed_there_and_back, a_loop_of_mediations_is_dead_lettered,
        only_allowed_destinations_are_followed, a_bridge_carries_messages_both_ways,
        misused_mediations_are_refused;
    bus_only: the_bus_follows_a_path_by_itself, a_path_that_cannot_end_is_dead_lettered,
        a_path_waits_for_a_mediation_that_is_away, a_path_is_followed_only_on_commit,
        a_full_destination_uses_up_no_deliveries, a_batch_shrinks_to_fit_a_transaction,
        a_destination_that_is_missing_fails_only_its_message, a_broken_body_is_not_sent,
        the_loss_of_its_own_destination_fails_no_message,
        messages_that_keep_failing_are_fetched_one_at_a_time, other_messages_are_fetched_ahead;
}

/// Classic is set up here with a dead-letter queue that is not its usual one.
pub fn letters_option(place: &Place) -> &'static str {
    match !place.is_bus() && broker_name() == "activemq" {
        true => ",dead_letter=DLQ",
        false => "",
    }
}

fn open(place: &Place, client: &Client, from: &str, to: Option<&str>, more: &str) -> Mediation {
    let text = format!("retry_delay=1ms{}{more}", letters_option(place));
    Mediation::open(client, from, client, to, &options(&text)).unwrap()
}

/// Runs `work` while the mediations run, and then stops them.
fn beside<const N: usize>(running: [(&Mediation, Steps); N], work: impl FnOnce()) {
    struct Stop(Stopper);
    impl Drop for Stop {
        fn drop(&mut self) {
            self.0.stop();
        }
    }
    thread::scope(|scope| {
        let _stops = running.map(|(mediation, mut steps)| {
            scope.spawn(move || mediation.run(&mut steps).unwrap());
            Stop(mediation.stopper())
        });
        work();
    });
}

fn totals(forwarded: u64, dropped: u64, dead_lettered: u64) -> Totals {
    Totals {
        forwarded,
        dropped,
        dead_lettered,
    }
}

pub fn path(names: &[&str]) -> Vec<Destination> {
    names.iter().map(|name| name.parse().unwrap()).collect()
}

fn routed(mut message: Message, names: &[&str]) -> Message {
    message.set(Field::ForwardPath, &path(names)[..]).unwrap();
    message
}

/// Adds to the body.
fn signing(name: &'static str) -> Steps {
    Steps::new().then(move |message: &mut Message| {
        message.append_body(name.as_bytes())?;
        Ok(Outcome::Continue)
    })
}

#[track_caller]
pub fn assert_letter(client: &Client, sent: &str, code: i64, words: &str) -> Message {
    let letter = dead_letter(client, sent);
    let reason = letter.dead_letter_reason().unwrap().unwrap_or_default();
    assert!(reason.contains(words), "{reason}");
    assert_eq!(letter.dead_letter_code(), Ok(Some(code)));
    letter
}

fn handlers_change_reroute_and_drop(place: &Place) {
    let (client, from) = place.filled(40);
    let [to, odd, early] = ["to", "odd", "early"].map(|name| place.queue(name));
    let [rerouted, diverted] = path(&[&odd, &early]).try_into().unwrap();
    let steps = Steps::new()
        .then(move |message: &mut Message| {
            Ok(match number(message) % 4 {
                0 => Outcome::Continue,
                1 => Outcome::Reroute(rerouted.clone()),
                2 => Outcome::Divert(diverted.clone()),
                _ => Outcome::Drop,
            })
        })
        .then(|message: &mut Message| {
            *message = text(number(message) + 100);
            Ok(Outcome::Continue)
        });
    let mut traced = text(40);
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    traced.set_property("traceparent", trace).unwrap();
    producer(&client, &from).send(&traced).unwrap();
    let mediation = open(place, &client, &from, Some(&to), ",batch=7");
    let has_transactions = client.transaction(|_| Ok::<_, ferrymq::Error>(())).is_ok();
    assert_eq!(mediation.is_transacted(), has_transactions);
    beside([(&mediation, steps)], || {
        let ends = [&to, &odd, &early].map(|queue| consumer(&client, queue, ""));
        for (end, first) in ends.iter().zip([100, 101, 2]) {
            let expected = Vec::from_iter((0..10).map(|step| (first + 4 * step, 0)));
            assert_eq!(take(end, 10), expected);
        }
        assert_eq!(
            next(&ends[0]).property("traceparent"),
            Ok(Some(trace.into()))
        );
    });
    assert_eq!(mediation.totals(), totals(31, 10, 0));
    assert_empty(&client, &from);
}

fn a_failed_message_is_dead_lettered_as_it_came(place: &Place) {
    let ((client, from), to) = (place.filled(1), place.queue("to"));
    let bad = place.queue("bad");
    for message in [traceable(&bad), text(1)] {
        producer(&client, &from).send(&message).unwrap();
    }
    let steps = signing("0").then(|message: &mut Message| match body(message).parse::<u32>() {
        Ok(_) => Ok(Outcome::Continue),
        Err(_) => Err(Failure::Invalid("it is no number".into())),
    });
    let mediation = open(place, &client, &from, Some(&to), "");
    beside([(&mediation, steps)], || {
        assert_eq!(take(&consumer(&client, &to, ""), 2), [(0, 0), (10, 0)]);
        let letter = assert_letter(&client, &bad, 5, "it is no number");
        assert_eq!(letter.dead_letter_origin(), Ok(from.parse().ok()));
    });
    assert_eq!(mediation.totals(), totals(2, 0, 1));
    assert_empty(&client, &from);
}

fn an_outage_uses_up_no_deliveries(place: &Place) {
    let ((client, from), to) = (place.filled(5), place.queue("to"));
    let (report, tries) = mpsc::channel();
    let away_for = |outage: usize| {
        let (report, mut failures) = (report.clone(), 0);
        signing("0").then(move |message: &mut Message| {
            assert_eq!(message.redelivery_count(), Ok(0));
            if number(message) < 20 || failures == outage {
                return Ok(Outcome::Continue);
            }
            failures += 1;
            report.send(number(message)).unwrap();
            Err(Failure::Unavailable("the database is down".into()))
        })
    };
    let results = consumer(&client, &to, "");
    let waiting = open(place, &client, &from, Some(&to), ",max_retry_delay=2ms");
    beside([(&waiting, away_for(usize::MAX))], || {
        assert_eq!(take(&results, 2), [(0, 0), (10, 0)]);
        assert_eq!(Vec::from_iter(tries.iter().take(30)), [20; 30]);
    });
    assert_eq!(waiting.totals(), totals(2, 0, 0));
    let recovering = open(place, &client, &from, Some(&to), ",max_retry_delay=2ms");
    // RabbitMQ counts what is handed back in its own way.
    let steps = if place.is_bus() {
        away_for(15)
    } else {
        signing("0")
    };
    beside([(&recovering, steps)], || {
        let mut rest = take(&results, 3);
        rest.sort_unstable_by_key(|(number, _)| number * usize::from(!place.is_bus()));
        assert_eq!(rest, [(20, 0), (30, 0), (40, 0)]);
    });
}

fn a_stop_loses_and_repeats_nothing(place: &Place) {
    let ((client, from), to) = (place.filled(60), place.queue("to"));
    for share in [1, 13, 25, 21] {
        let mediation = open(place, &client, &from, Some(&to), ",batch=10");
        let (stopper, mut left) = (mediation.stopper(), share);
        let mut steps = Steps::new().then(move |_: &mut Message| {
            left -= 1;
            if left == 0 {
                stopper.stop();
            }
            Ok(Outcome::Continue)
        });
        mediation.run(&mut steps).unwrap();
        assert_eq!(mediation.totals(), totals(share, 0, 0));
    }
    let results = consumer(&client, &to, "");
    let mut moved = take(&results, 60);
    moved.sort_unstable();
    assert_eq!(moved, run(0..60, 0));
    assert_nothing_for(&results);
    assert_empty(&client, &from);
}

fn a_path_of_three_hops_is_followed_there_and_back(place: &Place) {
    let client = place.client();
    let [a, b, c, service, back] = ["a", "b", "c", "service", "back"].map(|it| place.queue(it));
    let allow = format!(",allow={b} {c} {service} temp-queue://*");
    let stops = [&a, &b, &c, &back].map(|stop| open(place, &client, stop, None, &allow));
    let mut request = routed(text(">"), &[&b, &c, &service]);
    let way_back = path(&[&back, "the-inbox-takes-this-place"]);
    request.set(Field::ReversePath, &way_back[..]).unwrap();
    request.set(Field::ReplyPriority, 8).unwrap();
    request.set(Field::ReplyTtl, 600_000).unwrap();
    let names = ["a", "b", "c", "r"];
    beside([0, 1, 2, 3].map(|i| (&stops[i], signing(names[i]))), || {
        let producer = producer(&client, &a);
        let pending = producer.start_request(&request).unwrap();
        let arrived = next(&consumer(&client, &service, "acknowledge=auto"));
        assert_eq!(
            (&*body(&arrived), arrived.forward_path()),
            (">abc", Ok(None))
        );
        let mut reply = arrived.reply().unwrap();
        reply.set_text("<").unwrap();
        let replier = client.anonymous_producer(&options("")).unwrap();
        replier.send(&reply).unwrap();
        let reply = pending.reply(PATIENCE).unwrap().unwrap();
        assert_eq!((&*body(&reply), reply.is_reply()), ("<r", Ok(true)));
        assert_eq!(reply.priority(), Ok(Some(8)));
        assert_eq!(reply.ttl(), Ok(Some(600_000)));
    });
}

fn a_loop_of_mediations_is_dead_lettered(place: &Place) {
    let (client, name) = (place.client(), place.queue("looping"));
    let [a, b, out] = ["a", "b", "out"].map(|name| place.queue(name));
    let there = open(place, &client, &a, Some(&b), ",max_hops=6");
    let back = open(place, &client, &b, Some(&a), ",max_hops=6");
    producer(&client, &a).send(&traceable(&name)).unwrap();
    let mut letter = Message::new();
    beside([(&there, Steps::new()), (&back, Steps::new())], || {
        letter = assert_letter(&client, &name, 4, "a routing loop");
    });
    assert_eq!(
        (there.totals(), back.totals()),
        (totals(3, 0, 1), totals(3, 0, 0))
    );
    // Once the loop is mended, the letter can be sent again.
    producer(&client, &a).send(&letter).unwrap();
    let mended = open(place, &client, &a, Some(&out), ",max_hops=6");
    beside([(&mended, Steps::new())], || {
        let arrived = next(&consumer(&client, &out, ""));
        assert_eq!(arrived.dead_letter_reason(), Ok(None));
    });
}

fn only_allowed_destinations_are_followed(place: &Place) {
    let client = place.client();
    let [from, open_to_all, secret] = ["from", "open", "secret"].map(|name| place.queue(name));
    let allow = format!(",allow=open-* temp-queue://* {}", place.topic("open/*"));
    let mediation = open(place, &client, &from, None, &allow);
    let posing = format!("temp-queue://{secret}");
    let mut forbidden = vec![
        vec![&*secret],
        vec![&*open_to_all, &*secret],
        vec!["topic://open-topic"],
        vec![],
    ];
    // Classic keeps temporary queues apart, so there the name leads nowhere.
    if place.is_bus() || broker_name() != "activemq" {
        forbidden.push(vec![&*posing]);
    }
    let sender = producer(&client, &from);
    beside([(&mediation, Steps::new())], || {
        for (number, stops) in forbidden.iter().enumerate() {
            let name = place.queue(&number.to_string());
            sender.send(&routed(traceable(&name), stops)).unwrap();
            let words = stops.last().unwrap_or(&"nowhere to go");
            let letter = assert_letter(&client, &name, 4, words);
            assert_eq!(
                letter.forward_path().unwrap().unwrap_or_default(),
                path(stops)
            );
        }
        sender.send(&routed(text(7), &[&open_to_all])).unwrap();
        assert_eq!(take(&consumer(&client, &open_to_all, ""), 1), [(7, 0)]);
    });
    assert_empty(&client, &secret);
}

fn a_bridge_carries_messages_both_ways(place: &Place) {
    let ((far, from), to) = (place.filled(250), place.queue("to"));
    let bus = Place::memory();
    let near = bus.client();
    let there = Mediation::open(&far, &from, &near, Some("between"), &options("")).unwrap();
    let back = Mediation::open(&near, "between", &far, Some(&to), &options("")).unwrap();
    assert!(!there.is_transacted());
    beside([(&there, Steps::new()), (&back, Steps::new())], || {
        assert_eq!(take(&consumer(&far, &to, ""), 250), run(0..250, 0));
    });
    assert_eq!([there.totals(), back.totals()], [totals(250, 0, 0); 2]);
    assert_empty(&far, &from);
    assert_empty(&near, "between");
}

fn misused_mediations_are_refused(place: &Place) {
    let (client, from) = place.filled(0);
    for (to, text, words) in [
        ("to", "batch=0", "batch"),
        ("to", "acknowledge=auto", "acknowledge"),
        ("to", "allow=topic://a/>/b", "allow"),
        ("to", "dead_letter=nowhere://x", "dead_letter"),
        ("topic://a/*", "", "wildcard"),
    ] {
        let to = if to == "to" { &from } else { to };
        let opened = Mediation::open(&client, &from, &client, Some(to), &options(text));
        assert_fails(opened, ErrorKind::InvalidArgument, words);
    }
}

fn the_bus_follows_a_path_by_itself(place: &Place) {
    let client = place.client();
    let ends = ["a", "b", "c", "d", "topic://news/eu"].map(|it| consumer(&client, it, ""));
    let large = "x".repeat(300_000);
    let mut message = routed(text(&large), &["b", "c", "d"]);
    message.set_property("kept", 3).unwrap();
    let sender = producer(&client, "a");
    let receipt = sender.send(&message).unwrap();
    let arrived = next(&ends[3]);
    assert!(body(&arrived) == large && arrived.system_id().unwrap().is_some());
    assert_eq!(arrived.id(), Ok(receipt.generated_id().map(Into::into)));
    assert_eq!(arrived.properties(), message.properties());
    assert_eq!(arrived.destination(), Ok("d".parse().ok()));
    assert_eq!(arrived.forward_path(), Ok(None));

    let mut news = routed(text(1), &["b", "topic://news", "c"]);
    news.set(Field::Discriminator, "eu").unwrap();
    sender.send(&news).unwrap();
    assert_eq!(next(&ends[4]).forward_path(), Ok(Some(path(&["c"]))));
    for passed in &ends[..3] {
        assert!(passed.receive_if_any().unwrap().is_none());
    }
}

fn a_path_that_cannot_end_is_dead_lettered(place: &Place) {
    let client = place.client();
    let long = Vec::from_iter((0..65).map(|stop| format!("stop{stop}")));
    let long = Vec::from_iter(long.iter().map(String::as_str));
    let sender = producer(&client, "a");
    for (stops, words) in [
        (
            &["b", "c", "b", "d"][..],
            "loop: its forward_path comes back",
        ),
        (&["b", "a"], "comes back to queue://a"),
        (&long, "loop: it has made 64 hops"),
        (&["b", "typo"], "\"typo\" does not exist"),
    ] {
        let mut message = routed(traceable("lost"), stops);
        sender.send(&message).unwrap();
        let letter = assert_letter(&client, "lost", 4, words);
        assert_eq!(letter.forward_path(), Ok(Some(path(stops))));
        message.set(Field::DeadLetterEligible, false).unwrap();
        let refusal = sender.send(&message).unwrap_err();
        assert!(refusal.message().contains(words), "{refusal}");
    }
    sender.send(&routed(text(1), &long[..64])).unwrap();
    assert_eq!(number(&next(&consumer(&client, "stop63", ""))), 1);
}

fn a_path_waits_for_a_mediation_that_is_away(place: &Place) {
    let mut client = place.client();
    drop(open(place, &client, "check", None, ""));
    // With its only client gone, a bus on disk is closed and has to be read back.
    for number in 0..2 {
        let message = routed(text(number), &["check", "b", "end"]);
        producer(&client, "a").send(&message).unwrap();
        drop(client);
        client = place.client();
    }
    assert_empty(&client, "end");
    let mediation = open(place, &client, "check", None, ",allow=b end");
    beside([(&mediation, signing("0"))], || {
        assert_eq!(take(&consumer(&client, "end", ""), 2), [(0, 0), (10, 0)]);
    });
}

fn a_path_is_followed_only_on_commit(place: &Place) {
    let client = place.client();
    let session = client.session(&options("acknowledge=transacted")).unwrap();
    let sender = session.producer("a", &options("")).unwrap();
    for commits in [false, true] {
        sender
            .send(&routed(text(u8::from(commits)), &["b", "c"]))
            .unwrap();
        sender.send(&routed(traceable("lost"), &["a"])).unwrap();
        assert_empty(&client, "c");
        if commits {
            session.commit()
        } else {
            session.rollback()
        }
        .unwrap();
    }
    assert_eq!(take(&consumer(&client, "c", ""), 1), [(1, 0)]);
    assert_letter(&client, "lost", 4, "loop");
    assert_empty(&client, "DLQ");
}

fn a_full_destination_uses_up_no_deliveries(place: &Place) {
    let (_, from) = place.filled(20);
    let impatient = || place.client_with("when_full=fail").unwrap();
    let (client, other) = (impatient(), impatient());
    for (target, count) in [(&client, 8), (&other, 12)] {
        let filler = producer(&client, "small");
        filler.send(&text("0".repeat(30_000))).unwrap();
        let settings = options("retry_delay=1ms,max_retry_delay=1ms");
        let mediation = Mediation::open(&client, &from, target, Some("small"), &settings).unwrap();
        let (seen, stopper) = (Arc::new(AtomicUsize::new(0)), mediation.stopper());
        let counter = seen.clone();
        let steps = Steps::new().then(move |message: &mut Message| {
            assert_eq!(message.redelivery_count(), Ok(0));
            match counter.fetch_update(Relaxed, Relaxed, |n| (n < count).then_some(n + 1)) {
                Ok(_) => Ok(Outcome::Continue),
                Err(_) => Err(Failure::Unavailable("enough".into())),
            }
        });
        beside([(&mediation, steps)], || {
            thread::sleep(2 * MOMENT);
            assert_eq!(mediation.totals(), totals(0, 0, 0));
            let first = if count == 8 { 0 } else { 8 };
            let arrived = take(&consumer(&client, "small", ""), 1 + count);
            assert_eq!(arrived[1..], run(first..first + count, 0));
            stopper.stop();
        });
        assert_eq!(seen.load(Relaxed), count);
    }
    assert_empty(&client, "DLQ");
}

fn a_batch_shrinks_to_fit_a_transaction(place: &Place) {
    let (client, from) = place.filled(12);
    let padding = "0".repeat(600_000);
    let steps = Steps::new().then(move |message: &mut Message| {
        message.set_text(&format!("{padding}{}", body(message)))?;
        Ok(Outcome::Continue)
    });
    let mediation = open(place, &client, &from, Some("to"), "");
    beside([(&mediation, steps)], || {
        assert_eq!(take(&consumer(&client, "to", ""), 12), run(0..12, 0));
    });
    assert_empty(&client, "to");
}

fn a_destination_that_is_missing_fails_only_its_message(place: &Place) {
    let (client, from) = place.filled(2);
    let sender = producer(&client, &from);
    let missing = Mediation::open(&client, &from, &client, Some("typo"), &options(""));
    assert_fails(missing, ErrorKind::NotFound, "typo");
    let mediation = open(
        place,
        &client,
        &from,
        Some("to"),
        ",allow=*,dead_letter=parked",
    );
    sender.send(&routed(text(9), &["typo"])).unwrap();
    sender.send(&text(2)).unwrap();
    beside([(&mediation, Steps::new())], || {
        assert_eq!(take(&consumer(&client, "to", ""), 3), run(0..3, 0));
        let letter = next(&consumer(&client, "parked", ""));
        let reason = letter.dead_letter_reason().unwrap().unwrap();
        assert!(
            reason.contains("could not be sent to queue://typo"),
            "{reason}"
        );
        assert_eq!(letter.forward_path(), Ok(Some(path(&["typo"]))));
    });
    assert_empty(&client, "to");
}

fn the_loss_of_its_own_destination_fails_no_message(place: &Place) {
    let (client, from) = place.filled(3);
    let owner = place.client();
    let temporary = owner.temporary_queue().unwrap();
    let to = temporary.destination().unwrap().to_string();
    let mediation = open(place, &client, &from, Some(&to), "");
    temporary.close(PATIENCE).unwrap();
    let ended = mediation.run(&mut Steps::new());
    assert_eq!(mediation.totals(), totals(0, 0, 0));
    assert_fails(ended, ErrorKind::NotFound, "");
    assert_eq!(take(&consumer(&client, &from, ""), 3), run(0..3, 0));
}

fn messages_that_keep_failing_are_fetched_one_at_a_time(place: &Place) {
    let (client, from) = place.filled(3);
    for _ in 0..2 {
        let crashing = consumer(&client, &from, "");
        (0..3).for_each(|_| drop(next(&crashing)));
        crashing.close(PATIENCE).unwrap();
    }
    let to = place.queue("to");
    let mediation = open(place, &client, &from, Some(&to), "");
    let ((enter, entered), (leave, left)) = (mpsc::channel(), mpsc::channel::<()>());
    let steps = Steps::new().then(move |message: &mut Message| {
        enter.send(number(message)).unwrap();
        let _ = left.recv();
        Ok(Outcome::Continue)
    });
    beside([(&mediation, steps)], || {
        let (leave, first) = (leave, entered.recv().unwrap());
        leave.send(()).unwrap();
        let second = entered.recv().unwrap();
        // A crash now would cost neither the first nor the third a delivery.
        assert_eq!(number(&next(&consumer(&client, &to, ""))), first);
        let other = consumer(&client, &from, "");
        let third = next(&other);
        assert_eq!(first + second + number(&third), 3);
        other.ack(&third).unwrap();
    });
}

fn other_messages_are_fetched_ahead(place: &Place) {
    let (client, from) = place.filled(5);
    let mediation = open(place, &client, &from, Some("to"), "");
    let (leave, left) = mpsc::channel::<()>();
    let steps = Steps::new().then(move |_: &mut Message| {
        let _ = left.recv();
        Ok(Outcome::Continue)
    });
    beside([(&mediation, steps)], || {
        let (_leave, start) = (leave, std::time::Instant::now());
        let rows = || client.bus_statistics().unwrap().destinations;
        while !rows().iter().any(|row| row.figures.unacknowledged == 5) {
            assert!(Some(start.elapsed()) < PATIENCE);
            thread::sleep(MOMENT / 10);
        }
    });
}

fn a_broken_body_is_not_sent(place: &Place) {
    let (client, from) = place.filled(0);
    let mut message = traceable("7");
    message.set(Field::Format, "JSON:").unwrap();
    producer(&client, &from).send(&message).unwrap();
    let mediation = open(place, &client, &from, Some("to"), "");
    beside([(&mediation, signing("}"))], || {
        assert_letter(&client, "7", 5, "not well formed");
    });
}
