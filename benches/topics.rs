//! Publishes through a server, with subscribers that match and others that do not: see README.md.

use std::time::{Duration, Instant};

use ferrymq::{Client, Consumer, Message, Options, Producer, Value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));
const BODY: [u8; 100] = [7; 100];
/// How many messages are published before they are received.
const ROUND: i64 = 500;
const BYSTANDERS_PER_CLIENT: usize = 1000;

/// Subscriptions that share levels with the topic, in every style of wildcard, and never match.
fn bystanders(url: &str, count: usize) -> Result<Vec<(Client, Vec<Consumer>)>> {
    let patterns = Vec::from_iter((0..count).map(|n| match n % 4 {
        0 => format!("topic://bench/eu/x{n}"),
        1 => format!("topic://bench/*/x{n}"),
        2 => format!("topic://bench/eu/x{n}*"),
        _ => format!("topic://bench//x{n}/>"),
    }));
    let options = Options::default();
    let subscribe = |patterns: &[String]| {
        let client = Client::connect(url, &options)?;
        let consumers = patterns.iter().map(|it| client.consumer(it, &options));
        let consumers = consumers.collect::<ferrymq::Result<_>>()?;
        Ok((client, consumers))
    };
    patterns
        .chunks(BYSTANDERS_PER_CLIENT)
        .map(subscribe)
        .collect()
}

fn pass(producer: &Producer, subscribers: &[Consumer], count: i64) -> Result<()> {
    let mut message = Message::new();
    message.set_bytes(&BODY)?;
    for first in (0..count).step_by(ROUND as usize) {
        let round = first..count.min(first + ROUND);
        for n in round.clone() {
            message.set_property("sequence", n)?;
            producer.send_nowait(&message)?;
        }
        producer.flush(PATIENCE)?;
        for subscriber in subscribers {
            for n in round.clone() {
                let got = subscriber
                    .receive(PATIENCE)?
                    .ok_or("a message is missing")?;
                if got.property("sequence")? != Some(Value::Long(n)) || *got.content()? != BODY {
                    return Err("a message is out of order, or has changed".into());
                }
            }
        }
    }
    Ok(())
}

#[allow(unsafe_code)]
fn cpu_time() -> Duration {
    // SAFETY: this is the C library's declaration, and the function touches no memory of ours.
    unsafe extern "C" {
        safe fn clock() -> std::ffi::c_long;
    }
    Duration::from_micros(clock().unsigned_abs())
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, subscribers, others, count] = &arguments[..] else {
        return Err("usage: topics URL SUBSCRIBERS BYSTANDERS COUNT".into());
    };
    let (subscribers, count): (i64, i64) = (subscribers.parse()?, count.parse()?);
    let _bystanders = bystanders(url, others.parse()?)?;
    let (topic, options) = ("topic://bench/eu/fx", Options::default());
    let (sender, receiver) = (
        Client::connect(url, &options)?,
        Client::connect(url, &options)?,
    );
    let producer = sender.producer(topic, &options)?;
    let receiving: Options = "acknowledge=duplicates_ok".parse()?;
    let consumers = (0..subscribers).map(|_| receiver.consumer(topic, &receiving));
    let consumers = consumers.collect::<ferrymq::Result<Vec<_>>>()?;
    pass(&producer, &consumers, count / 2)?;
    let (cpu, start) = (cpu_time(), Instant::now());
    pass(&producer, &consumers, count)?;
    let (cpu, wall) = (cpu_time() - cpu, start.elapsed());
    println!(
        "deliver {} {} {}",
        count * subscribers,
        cpu.as_nanos(),
        wall.as_nanos()
    );
    Ok(())
}
