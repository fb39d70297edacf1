//! `send`, `request` and `perf`.

use std::io::Write;

use ferrymq::{BodyType, Value};
use rustix::process::Signal;

use super::site::*;

everywhere!(
    an_argument_a_file_and_lines_are_sent,
    a_bad_line_is_named_with_what_was_sent_before_it,
    a_request_gets_its_reply_or_times_out,
    perf_reports_and_leaves_other_messages_alone,
);

fn an_argument_a_file_and_lines_are_sent(site: &Site) {
    let script = r#"
        ferrymq send "$FERRYMQ_URL" $Q 'two coffees' --property qty=3 -p zip=007 -p v=1.10 \
          -p big:long=5 -p ok=true -p price=2.5 -p a:b=c=d -f type=created -f ttl=1h
        printf '\xff\x00\n' > binary; ferrymq send $Q --file binary
        printf 'a\nb\n' | ferrymq send $Q --file -
        printf '\xef\xbb\xbfone\r\n\r\n \n two \nthree' | ferrymq send $Q"#;
    assert_eq!(site.run(script).ok(), "");
    let sent = site.take("q", 6);
    let expected = [
        ("qty", Value::Int(3)),
        ("zip", "007".into()),
        ("v", "1.10".into()),
        ("big", Value::Long(5)),
        ("ok", true.into()),
        ("price", 2.5.into()),
        ("a:b", "c=d".into()),
    ];
    for (name, value) in expected {
        assert_eq!(sent[0].property(name).unwrap(), Some(value));
    }
    assert_eq!(sent[0].r#type().unwrap().unwrap(), "created");
    assert!(sent[0].expiration().unwrap().is_some());
    assert_eq!(sent[1].body_type().unwrap(), BodyType::Bytes);
    assert_eq!(sent[1].content().unwrap(), b"\xff\x00\n");
    let texts = Vec::from_iter(sent[2..].iter().map(text));
    assert_eq!(texts, ["a\nb\n", "one", " two ", "three"]);
}

fn a_bad_line_is_named_with_what_was_sent_before_it(site: &Site) {
    let input = "\u{feff}{\"body\":\"0\"}\r\n\r\n{\"body\":\"1\"}\n{body}\n{\"body\":\"2\"}\n";
    (site.feed("ferrymq send $Q --json", input))
        .fails(1, "line 4: not JSON")
        .fails(1, "2 messages were sent before it");
    site.assert_holds("q", 0..2);
}

#[test]
fn text_in_another_encoding_is_refused_with_advice() {
    let site = Site::bus();
    (site.feed("ferrymq send q", b"0\ncaf\xe9\n")).fails(1, "line 2: byte 4 is not UTF-8");
    (site.feed("ferrymq send q --json", b"\xff\xfe{\0}\0")).fails(1, "UTF-16");
    site.feed("ferrymq send r --bytes", b"caf\xe9\n").ok();
    site.assert_holds("q", 0..1);
    assert_eq!(site.take("r", 1)[0].content().unwrap(), b"caf\xe9");
}

#[test]
fn a_refusal_stops_it_with_an_exact_count() {
    let site = Site::bus();
    let ran = site.feed("ferrymq send small -o when_full=fail", lines(0..50_000));
    let stored = site.figures("small").depth;
    let tally = format!("{stored} messages were sent");
    let ran = ran.fails(1, &format!("line {}: ", stored + 1));
    assert!(!ran.fails(1, &tally).err.contains("line 50000"));
    site.run("ferrymq send typo x").fails(1, "does not exist");
}

#[test]
fn lines_go_out_as_they_come_and_a_signal_tells_how_many() {
    let site = Site::bus();
    let mut child = site.start("send q");
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"0\n1\n2").unwrap();
    eventually("two were sent", || site.figures("q").depth == 2);
    signal(&child, Signal::INT);
    Ran::of(child).fails(130, "2 messages were sent");
    site.assert_holds("q", 0..2);
}

fn a_request_gets_its_reply_or_times_out(site: &Site) {
    let client = site.client();
    let requests = client.consumer(&site.queue("q"), &options("acknowledge=auto"));
    let (requests, replies) = (requests.unwrap(), client.anonymous_producer(&options("")));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..3 {
                let request = requests.receive(PATIENCE).unwrap().unwrap();
                let mut reply = request.reply().unwrap();
                reply.set_text(&text(&request).to_uppercase()).unwrap();
                replies.as_ref().unwrap().send(&reply).unwrap();
            }
        });
        assert_eq!(site.feed("ferrymq request $Q", "a\nb\n").ok(), "A\nB\n");
        let reply = site.run(r#"ferrymq request $Q '{"body":"c"}' --json-input --json"#);
        assert_eq!(reply.objects()[0]["body"], "C");
    });
    (site.run("ferrymq request $R anyone --timeout 200ms")).fails(3, "no reply");
}

fn perf_reports_and_leaves_other_messages_alone(site: &Site) {
    let report = &(site.run("ferrymq perf $Q -n 500 --size 1KiB --json")).objects()[0];
    assert_eq!(
        (&report["count"], &report["size"]),
        (&500.into(), &1024.into())
    );
    let figure = |name| report[name].as_f64().unwrap();
    assert!(0.0 < figure("latency_p50_ms") && figure("latency_p50_ms") <= figure("latency_max_ms"));
    if site.server.is_some() {
        assert_eq!(site.figures("q").acknowledged, 500);
    }
    site.fill("q", 0..3);
    site.run("ferrymq perf $Q").fails(1, "other messages");
    site.assert_holds("q", 0..3);
}
