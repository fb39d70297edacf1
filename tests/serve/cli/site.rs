//! A bus or broker, and short ways to run commands against it.

use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use ferrymq::{Client, Figures, Message};
use tempfile::TempDir;

pub use crate::process::{PATIENCE, Serve, eventually, options};
use crate::process::{command, connect, fill};

const CONFIG: &str = r#"
[[queue]]
name = "small*"
max_bytes = 2000

[[queue]]
name = "typo*"
auto_create = false

[[queue]]
name = "kept"
retain_age = "1h"
"#;

pub struct Site {
    pub url: String,
    pub server: Option<Serve>,
    pub folder: TempDir,
    /// Tells this test's queues from those of others on a shared broker.
    suffix: String,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code(),
            out: String::from_utf8_lossy(&output.stdout).into(),
            err: String::from_utf8_lossy(&output.stderr).into(),
            bytes: output.stdout,
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn fails(self, status: i32, words: &str) -> Self {
        let is_so = self.status == Some(status) && self.err.contains(words);
        assert!(is_so, "{:?}: {}", self.status, self.err);
        self
    }

    #[track_caller]
    pub fn objects(self) -> Vec<serde_json::Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.ok().lines().map(parse).collect()
    }
}

impl Site {
    pub fn bus() -> Self {
        Self::bus_with(&[], &[])
    }

    /// A bus that is given these files and further arguments.
    pub fn bus_with(files: &[(&str, &str)], arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("bus.toml", CONFIG)].iter().chain(files) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut serve = command();
        serve.args("--memory --listen 127.0.0.1:0 --config bus.toml".split(' '));
        let server = Serve::start(serve.args(arguments).current_dir(&folder));
        Self {
            url: server.url.clone(),
            server: Some(server),
            folder,
            suffix: String::new(),
        }
    }

    pub fn broker() -> Self {
        Self {
            url: std::env::var("FERRYMQ_TEST_URL").expect("FERRYMQ_TEST_URL names a broker"),
            server: None,
            folder: tempfile::tempdir().unwrap(),
            suffix: format!("-{:x}", getrandom::u64().unwrap()),
        }
    }

    pub fn is(&self, broker: &str) -> bool {
        self.server.is_none() && std::env::var("FERRYMQ_TEST_BROKER").is_ok_and(|it| it == broker)
    }

    pub fn queue(&self, name: &str) -> String {
        format!("{name}{}", self.suffix)
    }

    /// A shell that has the command and `FERRYMQ_URL`. `$Q` and `$R` are this test's queues.
    pub fn shell(&self, script: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_ferrymq")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-ec", script]);
        shell.env("PATH", path).env("FERRYMQ_URL", &self.url);
        shell.env("Q", self.queue("q")).env("R", self.queue("r"));
        shell.env_remove("FERRYMQ_PASSWORD");
        shell.current_dir(&self.folder).stdin(Stdio::piped());
        shell.stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// One command, as the child itself, so that signals reach it.
    pub fn start(&self, arguments: &str) -> Child {
        let script = format!("exec ferrymq {arguments}");
        self.shell(&script).spawn().unwrap()
    }

    pub fn run(&self, script: &str) -> Ran {
        self.feed(script, "")
    }

    pub fn feed(&self, script: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.shell(script).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command that fails may not read it all.
            scope.spawn(move || stdin.write_all(input));
            Ran::of(child)
        })
    }

    pub fn start_on_terminal(&self, script: &str) -> Child {
        let mut shell = self.shell(r#"exec script -qec "stty cols 120 rows 30; $LINE" /dev/null"#);
        shell.env("LINE", script).env("SHELL", "/bin/bash");
        shell.spawn().unwrap()
    }

    pub fn on_terminal(&self, script: &str) -> Ran {
        let mut child = self.start_on_terminal(script);
        let _keyboard = child.stdin.take();
        Ran::of(child)
    }

    pub fn client(&self) -> Client {
        connect(&self.url)
    }

    pub fn put(&self, queue: &str, messages: impl IntoIterator<Item = Message>) {
        fill(&self.url, &self.queue(queue), messages);
    }

    /// Messages whose text and property `n` are these numbers.
    pub fn fill(&self, queue: &str, numbers: Range<i32>) {
        let numbered = |n: i32| {
            let mut message = Message::new();
            message.set_text(&n.to_string()).unwrap();
            message.set_property("n", n).unwrap();
            message
        };
        self.put(queue, numbers.map(numbered));
    }

    /// Takes the `count` messages that a queue must have, and any that it should not.
    pub fn take(&self, queue: &str, count: usize) -> Vec<Message> {
        let client = self.client();
        let consumer = client.consumer(&self.queue(queue), &options("acknowledge=duplicates_ok"));
        let consumer = consumer.unwrap();
        let expected = (0..count).map(|_| consumer.receive(PATIENCE).unwrap().expect("a message"));
        let more = std::iter::from_fn(|| consumer.receive_if_any().unwrap());
        expected.chain(more).collect()
    }

    /// Empties a queue, which must have held just these numbers.
    #[track_caller]
    pub fn assert_holds(&self, queue: &str, numbers: Range<i32>) {
        let mut found = Vec::from_iter(self.take(queue, numbers.len()).iter().map(number));
        // Only the bus promises that what is handed back returns to its place.
        if self.server.is_none() {
            found.sort_unstable();
        }
        assert_eq!(found, Vec::from_iter(numbers));
    }

    /// Sends a queue's first `count` messages to the dead-letter queue.
    pub fn reject(&self, queue: &str, count: usize, reason: &str) {
        let client = self.client();
        let consumer = client.consumer(&self.queue(queue), &options("")).unwrap();
        for _ in 0..count {
            let message = consumer.receive(PATIENCE).unwrap().unwrap();
            consumer.reject(&message, reason).unwrap();
        }
    }

    pub fn figures(&self, queue: &str) -> Figures {
        let mut rows = self.client().bus_statistics().unwrap().destinations;
        rows.retain(|row| row.destination.name() == queue);
        rows.first().map(|row| row.figures).unwrap_or_default()
    }
}

pub fn text(message: &Message) -> String {
    message.text().unwrap().unwrap().into()
}

pub fn number(message: &Message) -> i32 {
    text(message).parse().unwrap()
}

pub fn lines(numbers: Range<i32>) -> String {
    numbers.map(|n| format!("{n}\n")).collect()
}

/// Reads a child's output up to a line that has these words.
pub fn await_line(child: &mut Child, words: &str) {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).split(b'\n');
    let has = |line: Vec<u8>| String::from_utf8_lossy(&line).contains(words);
    assert!(lines.any(|line| has(line.unwrap())), "no line had {words}");
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
