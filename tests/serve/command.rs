//! Arguments, signals and the configuration file.

use std::fs;

use ferrymq::{ErrorKind, Reliability};
use rustix::process::Signal;
use tempfile::tempdir;

use crate::process::*;

#[test]
fn a_signal_stops_it_with_everything_stored_and_its_clients_told() {
    for signal in [Signal::TERM, Signal::INT] {
        let dir = tempdir().unwrap();
        let start = || {
            Serve::start(
                command()
                    .args(["--listen", "localhost:0"])
                    .current_dir(&dir),
            )
        };
        let mut serve = start();
        let client = connect(&serve.url);
        let (producer, idle) = (
            client.producer("q", &options("")),
            client.consumer("idle", &options("")),
        );
        let producer = producer.unwrap();
        for (n, level) in [
            (0, Reliability::Reliable),
            (1, Reliability::ReliablePersistent),
        ] {
            let mut message = numbered(n, 10);
            message.set_reliability(level).unwrap();
            producer.send(&message).unwrap();
        }
        assert!(serve.stop(signal).success());
        let error = idle.unwrap().receive(PATIENCE).unwrap_err();
        assert!(
            error.message().contains("the server is stopping"),
            "{error}"
        );
        assert!(dir.path().join("ferrymq-data").is_dir());
        assert_eq!(drain(&start().url, "q"), [1]);
    }
}

#[test]
fn bad_arguments_are_named() {
    let taken = Serve::in_memory();
    let taken = taken.url.strip_prefix("amqp://").unwrap();
    for (arguments, cause) in [
        (&["--listen", "0.0.0.0:0"][..], "not a loopback address"),
        (&["--listen", "5672"], "expected HOST:PORT"),
        (&["--listen", taken], "Address already in use"),
        (&["--data", "somewhere"], "cannot be used with"),
        (
            &["--listen", "127.0.0.1:0", "--config", "missing.toml"],
            "missing.toml: No such file",
        ),
    ] {
        let said = complaint(command().arg("--memory").args(arguments));
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn the_configuration_in_the_manual_does_what_it_says() {
    let manual = include_str!("../../docs/bus.md");
    let example = manual
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let dir = tempdir().unwrap();
    let config = dir.path().join("bus.toml");
    fs::write(&config, example).unwrap();
    let serve = Serve::start(
        on_disk(&dir.path().join("data"))
            .arg("--config")
            .arg(config),
    );
    let client = connect(&serve.url);
    let typo = client.producer("ordrs.eu", &options("")).err().unwrap();
    assert_eq!(typo.kind(), ErrorKind::NotFound);

    fill(&serve.url, "orders.eu", [numbered(1, 10)]);
    let consumer = client
        .consumer("orders.eu", &options("retry_delay=0ms"))
        .unwrap();
    for _ in 0..3 {
        consumer
            .nack(&consumer.receive(PATIENCE).unwrap().unwrap())
            .unwrap();
    }
    let letters = client.consumer("orders-failed", &options("")).unwrap();
    assert_eq!(number_of(&letters.receive(PATIENCE).unwrap().unwrap()), 1);
}
