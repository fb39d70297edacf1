//! A server that lasts as long as a test needs it, and short ways to use one.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use ferrymq::{Client, Field, Message, Options, Value};
use rustix::process::{Pid, Signal, kill_process};

pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

pub struct Serve {
    child: Child,
    pub url: String,
    /// What it printed after its first line.
    pub greeting: String,
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
    command.arg("serve");
    command
}

pub fn on_disk(dir: &Path) -> Command {
    let mut command = command();
    command.args(["--listen", "127.0.0.1:0", "--data"]).arg(dir);
    command
}

/// What a server that refuses to start says.
pub fn complaint(command: &mut Command) -> String {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    if first_line.is_some() {
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    assert!(
        first_line.is_none()
            && output
                .status
                .code()
                .is_some_and(|code| code == 1 || code == 2),
        "{output:?}"
    );
    String::from_utf8(output.stderr).unwrap()
}

impl Serve {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        let mut serve = Self {
            child,
            url: String::new(),
            greeting: String::from_utf8_lossy(output.buffer()).into(),
        };
        serve.url = line
            .trim_end()
            .strip_prefix("listening on ")
            .expect("it did not start")
            .into();
        serve
    }

    pub fn in_memory() -> Self {
        Self::start(command().args(["--listen", "127.0.0.1:0", "--memory"]))
    }

    /// In memory, with this configuration.
    pub fn configured(config: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let arguments = ["--listen", "127.0.0.1:0", "--memory", "--config"];
        Self::start(command().args(arguments).arg(file.path()))
    }

    pub fn metrics_address(&self) -> String {
        let address = self.greeting.split("metrics on http://").nth(1).unwrap();
        address.strip_suffix("/metrics\n").unwrap().into()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        self.child.wait().unwrap()
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM:"))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
            / 1024
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn options(text: &str) -> Options {
    text.parse().unwrap()
}

pub fn connect(url: &str) -> Client {
    Client::connect(url, &options("reconnect=false")).unwrap()
}

pub fn numbered(n: i64, size: usize) -> Message {
    let mut message = Message::new();
    message.set_property("n", n).unwrap();
    message.set_bytes(&vec![n as u8; size]).unwrap();
    message
}

/// For a producer that has no destination.
pub fn addressed(destination: &str) -> Message {
    let mut request = Message::new();
    request.set(Field::ReplyTo, destination).unwrap();
    request.reply().unwrap()
}

/// A message's number, once its body is seen to be intact.
pub fn number_of(message: &Message) -> i64 {
    let Some(Value::Long(n)) = message.property("n").unwrap() else {
        panic!("no number")
    };
    let body = message.content().unwrap();
    assert!(
        body == vec![n as u8; body.len()],
        "the body of {n} is damaged"
    );
    n
}

pub fn fill(url: &str, queue: &str, messages: impl IntoIterator<Item = Message>) {
    let client = connect(url);
    let producer = client.producer(queue, &options("")).unwrap();
    messages
        .into_iter()
        .for_each(|message| _ = producer.send_nowait(&message).unwrap());
    producer.flush(PATIENCE).unwrap();
    client.close(PATIENCE).unwrap();
}

/// The numbers of all that a queue has ready, which is acknowledged unless it is browsed.
pub fn receive_all(url: &str, queue: &str, consumer_options: &str) -> Vec<i64> {
    let client = connect(url);
    let consumer = client.consumer(queue, &options(consumer_options)).unwrap();
    let all = std::iter::from_fn(|| consumer.receive_if_any().unwrap());
    let numbers = all.map(|message| number_of(&message)).collect();
    client.close(PATIENCE).unwrap();
    numbers
}

pub fn drain(url: &str, queue: &str) -> Vec<i64> {
    receive_all(url, queue, "acknowledge=duplicates_ok")
}

/// The disk space that a folder's files take.
pub fn footprint_mib(dir: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let files = std::fs::read_dir(dir)
        .unwrap()
        .filter_map(|file| file.ok()?.metadata().ok());
    files.map(|file| file.blocks()).sum::<u64>() / 2048
}

pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("it never came about that {what}");
}
