//! A copy of the example flow, and short ways to run and feed it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use ferrymq::{Message, Value};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::process::{PATIENCE, connect, eventually, fill, options};

pub const FLOW: &str = include_str!("../../../examples/flow/flow.toml");
pub const CUSTOMERS: &str = include_str!("../../../examples/flow/customers.sql");
const SCHEMA: &str = include_str!("../../../examples/flow/order.schema.json");

/// A folder with a flow file, and the example's schema and SQLite database.
pub struct Site(TempDir);

impl Site {
    pub fn new(flow: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::write(site.path("flow.toml"), flow).unwrap();
        fs::write(site.path("order.schema.json"), SCHEMA).unwrap();
        site.sqlite().execute_batch(CUSTOMERS).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.path("customers.db")).unwrap();
        database.pragma_update(None, "synchronous", "off").unwrap();
        database
    }

    /// An empty `database` is the SQLite one.
    pub fn command(&self, from: &str, to: &str, database: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
        command.arg("mediate").arg(self.path("flow.toml"));
        command.envs([
            ("FROM_URL", from),
            ("TO_URL", to),
            ("DATABASE_URL", database),
        ]);
        command
    }

    /// Whether `--check` passed, and all that it said.
    pub fn check(&self, database: &str) -> (bool, String) {
        said(
            self.command("", "", database)
                .arg("--check")
                .output()
                .unwrap(),
        )
    }

    pub fn start(&self, from: &str, to: &str, database: &str) -> Running {
        Running::start(self.command(from, to, database), &self.path("log"))
    }
}

pub fn said(output: Output) -> (bool, String) {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

pub struct Running {
    child: Child,
    log: PathBuf,
    pub first_line: String,
}

impl Running {
    fn start(mut command: Command, log: &Path) -> Self {
        command.stdout(Stdio::piped());
        let child = command.stderr(fs::File::create(log).unwrap()).spawn();
        let mut running = Self {
            child: child.unwrap(),
            log: log.into(),
            first_line: String::new(),
        };
        let mut output = BufReader::new(running.child.stdout.as_mut().unwrap());
        output.read_line(&mut running.first_line).unwrap();
        assert!(
            running.first_line.starts_with("mediating "),
            "{}",
            running.log()
        );
        running
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn await_log(&self, words: &str, times: usize) {
        eventually(words, || self.log().matches(words).count() >= times);
    }

    /// Ends it with SIGTERM, and gives its log.
    pub fn stop(mut self) -> String {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
        self.log()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn text(body: &str) -> Message {
    let mut message = Message::new();
    message.set_text(body).unwrap();
    message
}

pub fn order(id: usize, customer: &str) -> Message {
    text(&format!(
        r#"{{"id":{id},"customer":"{customer}","qty":3,"card":"4111"}}"#
    ))
}

pub fn id_of(order: &Message) -> usize {
    let id = order.correlation_id().unwrap().unwrap();
    id.as_str().unwrap().parse().unwrap()
}

/// Waits for so many messages, and acknowledges them.
pub fn take(url: &str, queue: &str, count: usize) -> Vec<Message> {
    let client = connect(url);
    let consumer = client
        .consumer(queue, &options("acknowledge=auto"))
        .unwrap();
    let receive = |_| consumer.receive(PATIENCE).unwrap().expect(queue);
    let messages = (0..count).map(receive).collect();
    client.close(PATIENCE).unwrap();
    messages
}

pub fn reason(letter: &Message) -> String {
    letter.dead_letter_reason().unwrap().unwrap().into()
}

/// Sends a message down each way of the example, and checks what arrives. `name` starts each queue's.
pub fn run_example(from: &str, to: &str, database: &str, name: &str) -> String {
    let flow = FLOW.replace("\"orders", &format!("\"{name}"));
    let site = Site::new(&flow);
    let queue = |suffix| format!("{name}.{suffix}");
    let mut urgent = order(1, "c-7");
    urgent.set_priority(8).unwrap();
    let sly = order(3, "x' OR '1'='1'; DROP TABLE customers; --");
    let mut bad = [text("{"), text(r#"{"id":4,"customer":"c-7","qty":0}"#)];
    bad[1].set_format("JSON:").unwrap();
    let orders = [
        urgent,
        sly.clone(),
        bad[0].clone(),
        bad[1].clone(),
        order(2, "c-8"),
    ];
    fill(from, name, orders);
    let flow = site.start(from, to, database);

    for (way, id, customer, known_as, tier) in [
        ("urgent", 1, "c-7", "Harbour Café", "gold"),
        ("normal", 2, "c-8", "Quay Books", "standard"),
    ] {
        let order = &take(to, &queue(way), 1)[0];
        let body = Value::map([
            ("id", Value::Int(id)),
            ("customer", customer.into()),
            ("customer_name", known_as.into()),
            ("quantity", 3.into()),
        ]);
        assert_eq!(order.body().unwrap(), body);
        assert_eq!(order.property("tier").unwrap(), Some(tier.into()));
        assert_eq!(
            (id_of(order), order.r#type().unwrap()),
            (id as usize, Some("order".into()))
        );
    }
    assert_eq!(take(to, &queue("unknown"), 1)[0].text(), sly.text());
    let letters = take(from, &queue("failed"), 2);
    for ((letter, sent), cause) in letters.iter().zip(bad).zip(["not valid JSON", "qty"]) {
        assert_eq!(
            (letter.text(), letter.format()),
            (sent.text(), sent.format())
        );
        let reason = reason(letter);
        assert!(
            reason.contains("step 2 (lookup)") && reason.contains(cause),
            "{reason}"
        );
    }
    let first_line = flow.first_line.clone();
    let log = flow.stop();
    assert!(
        log.contains("3 forwarded, 0 dropped, 2 dead-lettered"),
        "{log}"
    );
    first_line
}
