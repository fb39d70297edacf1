//! What the command logs.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::process::*;

/// What a server logs while a client logs in, sends a message and fails it until it is dead.
fn log_at(level: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (path, config) = (folder.path().join("log"), folder.path().join("bus.toml"));
    fs::write(&config, "[[queue]]\nname = 'q'\nmax_deliveries = 1\n").unwrap();
    let mut command = command();
    command
        .args(["--memory", "--listen", "127.0.0.1:0", "--config"])
        .arg(config);
    command
        .env("FERRYMQ_LOG", level)
        .stderr(File::create(&path).unwrap());
    let mut serve = Serve::start(&mut command);

    let client = connect(&serve.url.replace("://", "://ann:hunter2@"));
    let mut message = ferrymq::Message::new();
    message.set_text("hunter2").unwrap();
    client
        .producer("q", &options("native.key=hunter2"))
        .unwrap()
        .send(&message)
        .unwrap();
    let consumer = client
        .consumer("q", &options("selector='\nforged' <> ''"))
        .unwrap();
    let _unsettled = consumer.receive(None).unwrap();
    client.close(None).unwrap();
    assert!(serve.stop(Signal::TERM).success());
    fs::read_to_string(path).unwrap()
}

#[test]
fn one_switch_traces_frames_without_secrets() {
    let log = log_at("trace");
    for shown in [
        r#"TRACE login <- sasl-init(mechanism="PLAIN", initial_response=***"#,
        r#""key": ***"#,
        "bus#1 [0] <- transfer(handle=0",
        r"'\nforged'",
    ] {
        assert!(log.contains(shown), "{shown} is not in {log}");
    }
    assert!(!log.contains("log.target"), "another crate logs: {log}");
    assert!(
        !log.contains("hunter2") && !log.contains("\nforged"),
        "{log}"
    );
}

#[test]
fn the_level_decides_what_is_logged() {
    let log = log_at("INFO");
    let poison = r#"INFO a message on "q" failed 1 deliveries, and goes to "DLQ""#;
    assert!(log.contains(poison) && !log.contains("TRACE"), "{log}");
    assert_eq!(log_at("off"), "");
}
