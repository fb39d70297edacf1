//! Where a test runs, and shorthand for what most tests do.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use ferrymq::{Client, Consumer, Error, ErrorKind, Message, Options, Producer, Result};
use tempfile::TempDir;

use crate::brokers::broker_name;

/// Long enough for anything that is going to happen.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));
/// How long to watch for something that should not happen.
pub const MOMENT: Duration = Duration::from_millis(150);

/// Lists a file's tests, each a function that takes a `&Place`.
macro_rules! behaviours {
    (everywhere: $($shared:ident),*; bus_only: $($own:ident),*;) => {
        $(behaviours!(@test $shared,
            #[test]
            #[ignore = "needs a broker at FERRYMQ_TEST_URL"]
            fn broker() { crate::brokers::check(module_path!(), super::$shared) }
        );)*
        $(behaviours!(@test $own,);)*
    };
    (@test $name:ident, $($more:tt)*) => {
        mod $name {
            use crate::place::Place;
            #[test]
            fn mem() { super::$name(&Place::memory()) }
            #[test]
            fn file() { super::$name(&Place::folder()) }
            #[test]
            fn serve() { super::$name(&Place::server()) }
            $($more)*
        }
    };
}

/// On the bus, the start of a name gives a queue or topic these settings.
const CONFIG: &str = r#"
max_transaction_bytes = "4 MiB"

[[queue]]
name = "small*"
max_bytes = 20000

[[queue]]
name = "typo*"
auto_create = false

[[queue]]
name = "kept*"
retain_age = "1h"

[[topic]]
name = "cached/>"
cache_messages = 3

[[topic]]
name = "kept/>"
retain_age = "1h"
"#;

pub struct Place {
    url: String,
    /// Tells this test's queues from those of others on a shared broker.
    suffix: String,
    server: Option<Child>,
    folder: TempDir,
}

impl Place {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("bus.toml"), CONFIG).unwrap();
        Self {
            url: String::new(),
            suffix: format!("{:x}", getrandom::u64().unwrap()),
            server: None,
            folder,
        }
    }

    fn embedded(url: impl FnOnce(&Self) -> String) -> Self {
        let mut place = Self::new();
        place.url =
            url(&place) + &format!("?bus_config={}/bus.toml", place.folder.path().display());
        place
    }

    pub fn memory() -> Self {
        Self::embedded(|place| format!("mem://{}", place.suffix))
    }

    pub fn folder() -> Self {
        Self::embedded(|place| format!("file://{}/data", place.folder.path().display()))
    }

    pub fn server() -> Self {
        let mut place = Self::new();
        let mut serve = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
        serve.args(["serve", "--listen", "127.0.0.1:0", "--config", "bus.toml"]);
        serve.current_dir(&place.folder).stdout(Stdio::piped());
        let server = place.server.insert(serve.spawn().unwrap());
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let greeting = lines.next().unwrap().unwrap();
        place.url = greeting.strip_prefix("listening on ").unwrap().into();
        place
    }

    pub fn broker() -> Self {
        let mut place = Self::new();
        place.url = std::env::var("FERRYMQ_TEST_URL").expect("FERRYMQ_TEST_URL names a broker");
        if broker_name() == "activemq" {
            place.url += "?activemq_scheduler=true";
        }
        place
    }

    pub fn is_bus(&self) -> bool {
        self.server.is_some() || !self.url.starts_with("amqp")
    }

    pub fn client(&self) -> Client {
        self.client_with("topic_separator=.").unwrap()
    }

    pub fn client_with(&self, text: &str) -> Result<Client> {
        Client::connect(&self.url, &options(text))
    }

    pub fn topic(&self, name: &str) -> String {
        format!("topic://t{}/{name}", self.suffix)
    }

    pub fn queue(&self, name: &str) -> String {
        format!("{name}-{}", self.suffix)
    }

    /// A client, and a queue that holds the numbers up to `count` as text.
    pub fn filled(&self, count: usize) -> (Client, String) {
        let (client, queue) = (self.client(), self.queue("work"));
        let producer = producer(&client, &queue);
        for number in 0..count {
            producer.send_nowait(&text(number)).unwrap();
        }
        producer.close(PATIENCE).unwrap();
        (client, queue)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }
}

pub fn options(text: &str) -> Options {
    text.parse().unwrap()
}

pub fn producer(client: &Client, queue: &str) -> Producer {
    client.producer(queue, &Options::new()).unwrap()
}

pub fn consumer(client: &Client, queue: &str, text: &str) -> Consumer {
    client.consumer(queue, &options(text)).unwrap()
}

pub fn text(body: impl ToString) -> Message {
    let mut message = Message::new();
    message.set_text(&body.to_string()).unwrap();
    message
}

pub fn body(message: &Message) -> String {
    message.text().unwrap().unwrap().into()
}

pub fn number(message: &Message) -> usize {
    body(message).parse().unwrap()
}

#[track_caller]
pub fn next(consumer: &Consumer) -> Message {
    consumer.receive(PATIENCE).unwrap().expect("a message")
}

/// Receives and acknowledges `count` messages, and gives each one's number and redelivery count.
#[track_caller]
pub fn take(consumer: &Consumer, count: usize) -> Vec<(usize, i64)> {
    let mut taken = Vec::new();
    for _ in 0..count {
        let message = next(consumer);
        consumer.ack(&message).unwrap();
        taken.push((number(&message), message.redelivery_count().unwrap()));
    }
    taken
}

/// The numbers in a range, each with the same redelivery count.
pub fn run(numbers: std::ops::Range<usize>, redeliveries: i64) -> Vec<(usize, i64)> {
    numbers.map(|number| (number, redeliveries)).collect()
}

#[track_caller]
pub fn assert_nothing_for(consumer: &Consumer) {
    assert_eq!(
        consumer.receive(Some(MOMENT)).unwrap().as_ref().map(body),
        None
    );
}

#[track_caller]
pub fn assert_empty(client: &Client, queue: &str) {
    assert_nothing_for(&consumer(client, queue, ""));
}

/// Takes a [`traceable`] message off the queue `DLQ`.
pub fn dead_letter(client: &Client, sent: &str) -> Message {
    // With no selector, a consumer holds other tests' letters too until it closes.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let selector = options(&format!("selector=JMSType = '{sent}'"));
    let (_turn, letters, letter);
    match client.consumer("DLQ", &selector) {
        Err(error) if error.kind() == ErrorKind::Unsupported && broker_name() == "rabbitmq" => {
            _turn = ONE_AT_A_TIME.lock();
            letters = consumer(client, "DLQ", "");
            letter = std::iter::repeat_with(|| next(&letters))
                .find(|letter| body(letter) == sent)
                .unwrap();
        }
        selective => {
            letters = selective.unwrap();
            letter = next(&letters);
        }
    }
    letters.ack(&letter).unwrap();
    assert_eq!(body(&letter), sent);
    letter
}

/// A message that [`dead_letter`] can find.
pub fn traceable(name: &str) -> Message {
    let mut message = text(name);
    message.set(ferrymq::Field::Type, name).unwrap();
    message
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.map(drop).expect_err("an error");
    assert!(
        error.kind() == kind && error.message().contains(words),
        "{error:?}"
    );
    error
}
