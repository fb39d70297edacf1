//! Rust's end of the check between languages: see `tests/cases/README.md`.

#[path = "../cases/mod.rs"]
mod cases;

use std::collections::BTreeMap;
use std::time::Duration;

use cases::{cases, value};
use ferrymq::{Client, Message, Options, Result, Value};

type Cases = BTreeMap<i32, [String; 5]>;

fn send(client: &Client, queue: &str, cases: &Cases) -> Result<usize> {
    let producer = client.producer(queue, &Options::default())?;
    for (line, [field, given, ..]) in cases {
        let mut message = Message::new();
        message.set(field.parse()?, value(given).unwrap_or_default())?;
        message.set_property("case", *line)?;
        producer.send(&message)?;
    }
    let mut last = Message::new();
    last.set_property("case", 0)?;
    last.set_priority(0)?;
    producer.send(&last).map(|_| cases.len())
}

fn receive(client: &Client, queue: &str, cases: &Cases) -> Result<usize> {
    let consumer = client.consumer(queue, &Options::default())?;
    let mut compared = 0;
    loop {
        let message = consumer.receive(Some(Duration::from_secs(10)))?;
        let message = message.expect("the last message never came");
        consumer.ack(&message)?;
        let case @ [_, _, field, expected, _] = match message.property("case")? {
            Some(Value::Int(0)) => return Ok(compared),
            Some(Value::Int(line)) => &cases[&line],
            other => panic!("the property `case` is {other:?}"),
        };
        assert_eq!(message.get(field.parse()?)?, value(expected), "{case:?}");
        compared += 1;
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (run, url, queue): (fn(&_, &_, &_) -> _, _, _) = match &arguments[..] {
        [direction, url, queue] if direction == "send" => (send, url, queue),
        [direction, url, queue] if direction == "receive" => (receive, url, queue),
        _ => panic!("usage: cases-rust send|receive URL QUEUE"),
    };
    let is_shared = |(_, [set, _, read, _, trip]): &(i32, [String; 5])| {
        trip == "travels" && !set.starts_with("jms_") && !read.starts_with("jms_")
    };
    let shared = (1..).zip(cases()).filter(is_shared).collect();
    let client = Client::connect(url, &Options::default())?;
    println!("{}", run(&client, queue, &shared)?);
    client.close(None)
}
