//! `ferrymq receive`.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use ferrymq::{Consumer, Message};

use crate::connect::{Connect, check_connected, duration};
use crate::display::messages;
use crate::exit::{Failure, Outcome};
use crate::operands::{URL_HELP, operands, required};
use crate::progress::Progress;
use crate::render::{Render, Style};
use crate::signals::{GLANCE, Stop};
use crate::sink::{Medium, Sink};
use crate::source::Source;

const BATCH: u64 = 512;
/// A reader such as `head` drops what it has read beyond its need, so the first messages go into a
/// pipe one at a time, each when the last has been read.
const PACED: u64 = 100;
/// A file is synced when this many messages or bytes wait for it, or after this long.
const SYNC_COUNT: usize = 16_384;
const SYNC_BYTES: u64 = 8 << 20;
const SYNC_PERIOD: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq receive [URL] DESTINATION [OPTIONS]",
    after_help = "A message is acknowledged only once it has been written out.

Examples:
  ferrymq receive amqp://localhost orders --count 1 --timeout 5s
  ferrymq receive amqp://localhost 'topic://prices/>'
  ferrymq receive amqp://localhost orders --json --timeout 0 > orders.jsonl
  ferrymq receive amqp://localhost scans --count 1 --raw > scan.pdf"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// A queue's name, or topic://PATTERN
    destination: Option<String>,
    #[command(flatten)]
    source: Source,
    /// Stop when nothing has come for this long, such as 2s; with 0, when nothing more is waiting
    #[arg(short, long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    render: Render,
    #[command(flatten)]
    connect: Connect,
}

struct Pump {
    consumer: Consumer,
    sink: Sink,
    style: Style,
    stop: Stop,
    buffer: Vec<u8>,
    /// Messages that are not acknowledged, each with where it ends in the output.
    pending: VecDeque<(u64, Message)>,
    settled_at: Instant,
    taken: u64,
    is_pacing: bool,
}

impl Pump {
    fn acknowledge_through(&mut self, arrived: u64) -> Outcome {
        while let Some((_, message)) = self.pending.pop_front_if(|(end, _)| *end <= arrived) {
            self.consumer.ack(&message)?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Outcome {
        let arrived = self.sink.arrived()?;
        self.settled_at = Instant::now();
        self.acknowledge_through(arrived)
    }

    fn should_settle(&self) -> bool {
        let first = self.pending.front().map_or(u64::MAX, |(end, _)| *end);
        self.sink.medium != Medium::File
            || self.pending.len() >= SYNC_COUNT
            || self.sink.written.saturating_sub(first) >= SYNC_BYTES
            || self.settled_at.elapsed() >= SYNC_PERIOD
    }

    fn write(&mut self, batch: Vec<Message>) -> Outcome {
        self.buffer.clear();
        self.taken += batch.len() as u64;
        for message in batch {
            self.style.write(&message, &mut self.buffer)?;
            let end = self.sink.written + self.buffer.len() as u64;
            self.pending.push_back((end, message));
        }
        self.sink.write(&self.buffer, &self.stop)?;
        self.is_pacing = self.is_pacing && self.sink.catch_up()? && self.taken < PACED;
        if self.should_settle() {
            self.settle()?;
        }
        Ok(())
    }

    /// Says whether it was the timeout that ended it.
    fn run(&mut self, count: Option<u64>, timeout: Option<Duration>) -> Outcome<bool> {
        // Whatever reads a pipe may be writing on the same terminal.
        let mut progress = Progress::new("received", count, self.sink.medium == Medium::File);
        let mut active_at = Instant::now();
        while Some(self.taken) != count && !self.sink.is_closed {
            self.stop.check()?;
            progress.show(self.taken, self.taken);
            let room = count.map_or(BATCH, |count| BATCH.min(count - self.taken));
            let room = if self.is_pacing { 1 } else { room as usize };
            let left = timeout.map(|timeout| timeout.saturating_sub(active_at.elapsed()));
            let pause = GLANCE / if self.pending.is_empty() { 1 } else { 10 };
            let limit = left.map_or(pause, |left| left.min(pause));
            let mut batch = self.consumer.receive_batch(room, Some(limit))?;
            if batch.is_empty() && timeout == Some(Duration::ZERO) {
                batch.extend(self.consumer.receive_if_any()?);
            }
            if !batch.is_empty() {
                self.write(batch)?;
                active_at = Instant::now();
            } else if left == Some(Duration::ZERO) {
                return Ok(true);
            } else {
                self.settle()?;
            }
        }
        Ok(false)
    }

    /// Waits until the output has all arrived or its reader has gone, and acknowledges what has.
    fn await_reader(&mut self) -> Outcome {
        if !self.sink.catch_up()? && !self.sink.is_closed && self.sink.leads_to_ancestor()? {
            return self.acknowledge_through(self.sink.written);
        }
        while !self.sink.catch_up()? && !self.sink.is_closed {
            self.settle()?;
            self.stop.check().map_err(|cause| {
                let unread = messages(self.pending.len() as u64);
                cause.after(format_args!(
                    "handed back {unread} that the reader may yet read"
                ))
            })?;
            thread::sleep(GLANCE);
        }
        self.settle()
    }

    /// Acknowledges what is out, and hands back the rest.
    fn finish(&mut self) -> Outcome {
        let settled = self.await_reader();
        let closed = self.consumer.close_releasing(None);
        settled.and(closed.map_err(Into::into))
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [destination]) = operands(&arguments.url, [&arguments.destination])?;
    let destination = required(destination, "DESTINATION")?;
    let (connect, count) = (&arguments.connect, arguments.source.choice.count);
    let client = match arguments.timeout {
        Some(Duration::ZERO) => connect.client_for_one_go(&url)?,
        _ => connect.client(&url)?,
    };
    let tap = arguments.source.tap(&client, connect, &destination)?;
    let sink = Sink::stdout()?;
    let mut pump = Pump {
        stop: Stop::catch()?,
        consumer: tap.consumer(&client)?,
        is_pacing: sink.medium == Medium::Pipe,
        sink,
        style: arguments.render.style(),
        buffer: Vec::new(),
        pending: VecDeque::new(),
        settled_at: Instant::now(),
        taken: 0,
    };
    let ended = pump.run(count, arguments.timeout);
    let connected = check_connected(&client);
    let finished = pump.finish();
    // With neither of these, a signal is the usual end.
    let is_endless = count.is_none() && arguments.timeout.is_none();
    let timed_out = match ended {
        Err(cause) if cause.is_interruption() && (is_endless || finished.is_err()) => false,
        ended => ended?,
    };
    connected.and(finished)?;
    client.close(None)?;
    match count {
        _ if !timed_out => Ok(()),
        _ if pump.taken == 0 => Err(Failure::timeout("timed out with no message")),
        Some(count) => Err(Failure::timeout(format_args!(
            "timed out after {} of {}",
            pump.taken,
            messages(count)
        ))),
        None => Ok(()),
    }
}
