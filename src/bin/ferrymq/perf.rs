//! `ferrymq perf`.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ferrymq::config::{OptionValue, Scope};
use ferrymq::{Consumer, MAX_MESSAGE_SIZE, Message, Producer, Value};

use crate::connect::{Connect, duration};
use crate::display::{messages, number, rate};
use crate::exit::{Failure, Outcome};
use crate::json::Object;
use crate::operands::{URL_HELP, operands};
use crate::output::{print, print_lines};
use crate::progress::Progress;
use crate::signals::{GLANCE, Stop};

/// The properties that tell which run a message is of, and when in that run it was due.
const RUN: &str = "ferrymq_perf_run";
const DUE: &str = "ferrymq_perf_due";
const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq perf [URL] [DESTINATION] [OPTIONS]",
    after_help = "It sends on one connection while it receives on another. Without --rate, latency is mostly time spent queued.

Examples:
  ferrymq perf amqp://localhost --count 1000000
  ferrymq perf amqp://localhost --size 64KiB --rate 500 --count 5000 --option reliability=express"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// A queue or topic that nothing else uses [default: ferrymq-perf]
    destination: Option<String>,
    /// How many messages to send
    #[arg(short = 'n', long, value_name = "N", default_value = "100000")]
    count: NonZeroU64,
    /// The size of each body, such as 100 or 64KiB
    #[arg(long, value_name = "BYTES", value_parser = size, default_value = "100")]
    size: usize,
    /// How many to send a second [default: as many as can be]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU64>,
    /// Give up when a message that was sent has not come for this long
    #[arg(short, long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
    timeout: Duration,
    /// Write the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

fn size(text: &str) -> Result<usize, String> {
    match usize::parse(text).map_err(|wanted| format!("expected {wanted}"))? {
        size @ ..=MAX_MESSAGE_SIZE => Ok(size),
        _ => Err("the limit is 256 MiB".into()),
    }
}

struct Trial<'a> {
    arguments: &'a Arguments,
    run: i64,
    start: Instant,
    /// Either side has failed.
    is_over: AtomicBool,
}

/// When a message of this run was due. One that an earlier run left has no such time.
fn due(message: &Message, run: i64) -> Outcome<Option<i64>> {
    match (message.property(RUN)?, message.property(DUE)?) {
        (Some(Value::Long(its)), Some(Value::Long(due))) => Ok((its == run).then_some(due)),
        _ => Err("the destination has other messages, which were left there; name another".into()),
    }
}

impl Trial<'_> {
    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    fn note<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        outcome.inspect_err(|_| self.is_over.store(true, Ordering::Relaxed))
    }

    /// Gives the time until the last was confirmed.
    fn send(&self, producer: &Producer) -> Outcome<Duration> {
        let mut body = vec![0; self.arguments.size];
        fastrand::Rng::with_seed(1).fill(&mut body);
        let mut message = Message::new();
        message.set_shared_bytes(body.into())?;
        message.set_property(RUN, self.run)?;
        for number in (0..self.arguments.count.get()).take_while(|_| !self.is_over()) {
            // Counting from when it was due keeps a stall from hiding the waits that it causes.
            let due = match self.arguments.rate {
                Some(rate) => Duration::from_secs_f64(number as f64 / rate.get() as f64),
                None => self.start.elapsed(),
            };
            if let Some(wait) = due.checked_sub(self.start.elapsed()) {
                thread::sleep(wait);
            }
            message.set_property(DUE, due.as_micros() as i64)?;
            producer.send_nowait(&message)?;
        }
        producer.flush(None)?;
        Ok(self.start.elapsed())
    }

    /// Gives each message's latency in microseconds.
    fn receive(&self, consumer: &Consumer, stop: &Stop) -> Outcome<Vec<u32>> {
        let (count, mut latencies) = (self.arguments.count.get(), Vec::new());
        let mut progress = Progress::new("received", Some(count), true);
        let mut active_at = Instant::now();
        while (latencies.len() as u64) < count && !self.is_over() {
            stop.check()?;
            progress.show(latencies.len() as u64, latencies.len() as u64);
            if let Some(message) = consumer.receive(Some(GLANCE))? {
                active_at = Instant::now();
                let now = (active_at - self.start).as_micros() as i64;
                let latency = due(&message, self.run)?.map(|due| now - due);
                latencies.extend(latency.map(|it| it.try_into().unwrap_or(u32::MAX)));
                consumer.ack(&message)?;
            } else if active_at.elapsed() > self.arguments.timeout {
                let tally = format!("timed out after {} of {}", latencies.len(), messages(count));
                return Err(Failure::timeout(tally));
            }
        }
        Ok(latencies)
    }
}

fn report(arguments: &Arguments, times: [Duration; 2], mut latencies: Vec<u32>) -> Outcome<bool> {
    let (count, size) = (arguments.count.get(), arguments.size as u64);
    let [sent, received] = times.map(|time| count as f64 / time.as_secs_f64());
    latencies.sort_unstable();
    let percentiles = PERCENTILES.map(|(name, part)| {
        let rank = (latencies.len() as f64 * part).ceil() as usize;
        (name, f64::from(latencies[rank - 1]) / 1e3)
    });
    if arguments.json {
        let mut line = Vec::new();
        let mut object = Object::new(&mut line);
        object.add("count", count);
        object.add("size", size);
        object.add("sent_per_second", sent);
        object.add("received_per_second", received);
        for (name, milliseconds) in percentiles {
            object.add(
                &format!("latency_{}_ms", name.replace('.', "")),
                milliseconds,
            );
        }
        object.end_line();
        return print(line);
    }
    let speed = |per_second: f64| {
        let mebibytes = per_second * size as f64 / f64::from(1 << 20);
        format!("{}/s  {mebibytes:.1} MiB/s", rate(per_second))
    };
    let percentiles = percentiles.map(|(name, it)| format!("{name} {it:.2} ms"));
    print_lines([
        format!("{} of {} bytes", messages(count), number(size)),
        format!("sent      {}", speed(sent)),
        format!("received  {}", speed(received)),
        format!("latency   {}", percentiles.join("  ")),
    ])
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [destination]) = operands(&arguments.url, [&arguments.destination])?;
    let destination = destination.as_deref().unwrap_or("ferrymq-perf");
    let connect = &arguments.connect;
    let (sender, receiver) = (
        connect.client_for_one_go(&url)?,
        connect.client_for_one_go(&url)?,
    );
    let producer = sender.producer(destination, &connect.options(Scope::Producer)?)?;
    let options = connect.options(Scope::Consumer)?;
    let consumer = receiver.consumer(destination, &options.with("acknowledge", "explicit")?)?;
    let (stop, run) = (
        Stop::catch()?,
        getrandom::u64().map_err(|it| it.to_string())?.cast_signed(),
    );
    let measure = || -> Outcome<_> {
        while let Some(leftover) = consumer.receive_if_any()? {
            due(&leftover, run)?;
            consumer.ack(&leftover)?;
        }
        let trial = Trial {
            arguments,
            run,
            start: Instant::now(),
            is_over: AtomicBool::new(false),
        };
        thread::scope(|scope| {
            let sending = scope.spawn(|| trial.note(trial.send(&producer)));
            let latencies = trial.note(trial.receive(&consumer, &stop));
            let received_in = trial.start.elapsed();
            let sent_in = sending.join().map_err(|_| "the sender panicked")?;
            Ok(([sent_in?, received_in], latencies?))
        })
    };
    let measured = measure();
    let closed = consumer.close_releasing(None);
    let (times, latencies) = measured?;
    closed?;
    report(arguments, times, latencies).map(drop)
}
