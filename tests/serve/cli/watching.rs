//! `stats`, `top`, the progress bar and `serve --metrics`.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::site::*;
use crate::raw::http;

#[test]
fn stats_gives_the_same_figures_in_each_form() {
    let site = Site::bus();
    site.fill("orders", 0..1200);
    site.fill("other", 0..1);
    let client = site.client();
    let consumer = client.consumer("orders", &options("prefetch=0")).unwrap();
    consumer.receive(PATIENCE).unwrap().unwrap();

    let rows = site.run("ferrymq stats 'ord*' --json").objects();
    let figures = ["depth", "consumers", "unacknowledged"].map(|name| rows[0][name].as_i64());
    assert_eq!((rows.len(), figures), (1, [1200, 1, 1].map(Some)));
    assert!(rows[0]["oldest_time"].as_i64().unwrap() <= rows[0]["time"].as_i64().unwrap());
    let columns = site.run("ferrymq stats | cut -f 1,6").ok();
    assert_eq!(
        columns,
        "destination\tdepth\nqueue://orders\t1200\nqueue://other\t1\n"
    );
    let table = site.on_terminal("ferrymq stats").ok();
    assert!(
        table.contains("orders       1,200") && table.contains("no consumer"),
        "{table}"
    );
}

#[test]
#[ignore = "needs a broker at FERRYMQ_TEST_URL"]
fn another_broker_has_no_statistics() {
    for command in ["ferrymq stats", "ferrymq top"] {
        Site::broker()
            .run(command)
            .fails(1, "needs the ferrymq bus");
    }
}

#[test]
fn the_rates_of_top_add_up_to_what_was_sent() {
    let site = Site::bus();
    site.fill("q", 0..10);
    let mut child = site.start("top --json --interval 50ms");
    let readings = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    let mut readings = readings.map(|line| {
        let row: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
        ["time", "enqueued_per_second", "depth"].map(|name| row[name].as_f64().unwrap())
    });
    let (mut last, mut sent) = (readings.next().unwrap(), 0.0);
    site.fill("q", 0..500);
    while last[2] < 510.0 {
        let next = readings.next().unwrap();
        sent += next[1] * (next[0] - last[0]) / 1e3;
        last = next;
    }
    assert_eq!(sent.round(), 500.0);
    drop(readings);
    Ran::of(child).ok();
}

#[test]
fn top_draws_graphs_outlives_the_bus_and_gives_the_terminal_back() {
    let mut site = Site::bus();
    site.fill("orders", 0..1);
    let mut child =
        site.start_on_terminal("stty -g > before; ferrymq top -i 50ms; stty -g | cmp before");
    await_line(&mut child, "orders");
    site.fill("orders", 0..100);
    await_line(&mut child, "█");
    let mut keyboard = child.stdin.take().unwrap();
    keyboard.write_all(b"s").unwrap();
    await_line(&mut child, "by rate");
    site.server = None;
    await_line(&mut child, "OUT OF DATE");
    keyboard.write_all(b"q").unwrap();
    assert!(Ran::of(child).ok().ends_with("\x1b[?25h\x1b[?1049l"));
}

#[test]
fn long_work_has_a_progress_bar_on_a_terminal_only() {
    let (site, slow) = (Site::bus(), "ferrymq perf --count 80 --rate 100");
    let shown = site.on_terminal(slow).ok();
    let (bars, report) = shown.rsplit_once("\r\x1b[K").unwrap();
    assert!(
        bars.contains("%  received ") && report.starts_with("80 messages"),
        "{shown}"
    );
    assert_eq!(site.run(slow).err, "");
}

/// A site that is served by this command, the command, and the address of its metrics.
fn with_metrics(prelude: &str, arguments: &str) -> (Site, Serve, String) {
    let mut site = Site::bus();
    let script = format!(
        "{prelude} exec ferrymq serve --listen 127.0.0.1:0 --metrics 127.0.0.1:0 {arguments}"
    );
    let server = Serve::start(&mut site.shell(&script));
    let address = server.metrics_address();
    site.url = server.url.clone();
    (site, server, address)
}

#[test]
fn metrics_and_health_are_served_while_another_client_stalls() {
    let (site, _server, address) = with_metrics("", "--memory");
    let _silent = TcpStream::connect(&address).unwrap();
    site.fill(r#"a"b\c"#, 0..5);
    site.take(r#"a"b\c"#, 5);
    site.fill("q", 0..3);
    let client = site.client();
    let _temporary = client.temporary_queue().unwrap();
    let _subscriber = client.consumer("topic://t/>", &options("subscription=audit"));
    let page = http(&address, "GET /metrics HTTP/1.1");
    for expected in [
        "HTTP/1.1 200 OK",
        "# TYPE ferrymq_depth gauge",
        "# TYPE ferrymq_enqueued_total counter",
        r#"ferrymq_depth{kind="queue",destination="q"} 3"#,
        r#"ferrymq_acknowledged_total{kind="queue",destination="a\"b\\c"} 5"#,
        r#"ferrymq_consumers{kind="topic",destination="t/>",subscription="audit"} 1"#,
    ] {
        assert!(
            page.lines().any(|line| line == expected),
            "{expected}\n{page}"
        );
    }
    assert!(!page.contains("temporary"));
    for (request, status, ending) in [
        ("GET /health?probe HTTP/1.0", "200", "ok\n"),
        ("HEAD /metrics HTTP/1.1", "200", "\r\n\r\n"),
        ("GET /other HTTP/1.1", "404", "/health\n"),
        ("DELETE /metrics HTTP/1.1", "405", ""),
        ("not http", "400", ""),
    ] {
        let response = http(&address, request);
        assert!(
            response[9..].starts_with(status) && response.ends_with(ending),
            "{response}"
        );
    }
    let taken = format!("ferrymq serve --memory --listen 127.0.0.1:0 --metrics {address}");
    site.run(&taken).fails(1, "cannot serve metrics");
}

#[test]
fn metrics_keep_to_their_limits_and_silent_clients_keep_nobody_out() {
    let (_site, _server, address) = with_metrics("", "--memory");
    let dial = || {
        let stream = TcpStream::connect(&address).unwrap();
        stream.set_read_timeout(PATIENCE).unwrap();
        stream
    };
    let ask = |mut stream: &TcpStream, request: &str| {
        let mut response = String::new();
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_string(&mut response);
        response
    };
    let request = |size: usize| {
        format!(
            "GET /health HTTP/1.1\r\nA: {}\r\n\r\n",
            "a".repeat(size - 29)
        )
    };
    let first = Vec::from_iter((0..64).map(|_| dial()));
    assert!(ask(&first[0], &request(16 << 10)).ends_with("ok\n"));
    let _later = Vec::from_iter((0..100).map(|_| dial()));
    assert!(ask(&dial(), &request(30)).ends_with("ok\n"));
    assert!(first.iter().all(|it| ask(it, &request(30)).is_empty()));

    let large = request(16 << 20);
    assert!(ask(&dial(), &large[..16 << 10]).ends_with("is 16 KiB\n"));
    assert!(!ask(&dial(), &large).contains("200 OK"));
}

#[test]
fn a_full_disk_is_not_healthy() {
    let (site, _server, address) = with_metrics("ulimit -f 8192;", "--data data");
    let health = || http(&address, "GET /health HTTP/1.1");
    assert!(health().ends_with("ok\n"));
    let script = "head -c 10000000 /dev/zero > big; ferrymq send q --file big";
    site.run(script).fails(1, "store");
    assert!(health().starts_with("HTTP/1.1 503"), "{}", health());
    eventually("it recovers", || {
        site.run("ferrymq send q small");
        health().ends_with("ok\n")
    });
}

#[test]
fn a_replay_is_told_from_its_queue() {
    let site = Site::bus();
    site.fill("kept", 0..2);
    let replay = site.client().consumer("kept", &options("replay=beginning"));
    let _replay = replay.unwrap();
    let rows = site.run("ferrymq stats | tail -n +2 | cut -f 1,2").ok();
    assert_eq!(rows, "queue://kept\t\nqueue://kept\t$replay\n");
}
