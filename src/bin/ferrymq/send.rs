//! `ferrymq send`.

use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use ferrymq::config::Scope;
use ferrymq::{Destination, Producer};

use crate::compose::{Compose, Input, at_line};
use crate::connect::Connect;
use crate::display::messages;
use crate::exit::{Failure, Outcome};
use crate::lines::Next;
use crate::operands::{URL_HELP, operands, required};
use crate::progress::Progress;
use crate::signals::{GLANCE, Stop};
use crate::source::resolve;

/// The library's own window. Waiting here, and not in the send, notices the first failure.
const WINDOW: usize = 1000;
const WINDOW_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq send [URL] DESTINATION [BODY] [OPTIONS]",
    after_help = "Examples:
  ferrymq send amqp://localhost orders 'two coffees' --property qty=2 --field priority=7
  ferrymq send amqp://localhost topic://logs/app < app.log
  ferrymq send amqp://localhost scans --file scan.pdf --field content_type=application/pdf
  ferrymq send amqp://localhost orders --json < orders.jsonl"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// A queue's name, or topic://NAME
    destination: Option<String>,
    /// The text to send. Without it, each line of standard input is a message
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// Read whole messages, one JSON object a line, as `receive --json` writes them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compose: Compose,
    #[command(flatten)]
    connect: Connect,
}

/// Pipelined sends, and what has come of them.
struct Window {
    producer: Producer,
    /// Where the messages go, if they may be dead letters.
    import_to: Option<Destination>,
    /// The line and size of each send that has no outcome, by its sequence.
    unconfirmed: HashMap<u64, (Option<u64>, usize)>,
    bytes: usize,
    confirmed: u64,
    refused: u64,
    first_refusal: Option<Failure>,
}

impl Window {
    /// Takes one outcome, and says whether there was one within `limit`.
    fn collect(&mut self, limit: Duration) -> Outcome<bool> {
        if self.unconfirmed.is_empty() {
            return Ok(false);
        }
        let Some(outcome) = self.producer.next_outcome(Some(limit))? else {
            return Ok(false);
        };
        let (line, size) = (self.unconfirmed.remove(&outcome.sequence)).unwrap_or_default();
        self.bytes -= size;
        match outcome.result {
            Ok(()) => self.confirmed += 1,
            Err(cause) => {
                self.refused += 1;
                (self.first_refusal).get_or_insert_with(|| at_line(cause.into(), line));
            }
        }
        Ok(true)
    }

    /// Sends until the input ends, a line is bad, or the broker refuses one.
    fn feed(&mut self, input: &mut Input, stop: &Stop) -> Outcome {
        let mut progress = Progress::new("sent", input.size, !input.is_typed);
        while self.first_refusal.is_none() {
            stop.check()?;
            progress.show(self.confirmed, input.bytes_read());
            if self.unconfirmed.len() >= WINDOW || self.bytes >= WINDOW_BYTES {
                self.collect(GLANCE)?;
                continue;
            }
            let posted = match input.next() {
                Ok(Next::Item(message)) => {
                    let letter = (self.import_to.as_ref()).and_then(|to| message.as_letter_for(to));
                    match self
                        .producer
                        .send_nowait(letter.as_ref().unwrap_or(message))
                    {
                        Ok(receipt) => Ok((receipt.sequence, message.footprint())),
                        Err(cause) => Err(cause.into()),
                    }
                }
                Ok(Next::Pause) => {
                    while self.collect(Duration::ZERO)? {}
                    continue;
                }
                Ok(Next::End) => break,
                Err(cause) => Err(cause),
            };
            let (sequence, size) = posted.map_err(|cause| at_line(cause, input.line()))?;
            self.unconfirmed.insert(sequence, (input.line(), size));
            self.bytes += size;
        }
        Ok(())
    }

    /// Every send gets an outcome within `send_timeout`.
    fn drain(&mut self) -> Outcome {
        while !self.unconfirmed.is_empty() {
            self.collect(GLANCE)?;
        }
        Ok(())
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [destination, body]) =
        operands(&arguments.url, [&arguments.destination, &arguments.body])?;
    let destination = required(destination, "DESTINATION")?;
    let mut input = arguments.compose.open(body, arguments.json)?;
    let options = arguments.connect.options(Scope::Producer)?;
    let client = arguments.connect.client(&url)?;
    let mut window = Window {
        producer: client.producer(&destination, &options.with("report_outcomes", true)?)?,
        import_to: (arguments.json.then(|| resolve(&client, &destination))).transpose()?,
        unconfirmed: HashMap::new(),
        bytes: 0,
        confirmed: 0,
        refused: 0,
        first_refusal: None,
    };
    let stop = Stop::catch()?;
    let fed = window.feed(&mut input, &stop);
    let drained = window.drain();
    let sent = messages(window.confirmed);
    let were = if window.confirmed == 1 { "was" } else { "were" };
    match (window.first_refusal, fed.and(drained)) {
        (Some(cause), _) | (_, Err(cause)) if input.line().is_none() => Err(cause),
        (Some(cause), _) => {
            let (refused, last) = (window.refused, input.line().unwrap_or(0));
            let tally = format!("up to line {last}, {sent} {were} sent and {refused} failed");
            Err(cause.after(tally))
        }
        (_, Err(cause)) => Err(cause.after(format_args!("{sent} {were} sent before it"))),
        (None, Ok(())) => {
            client.close(None)?;
            if stderr().is_terminal() {
                eprintln!("sent {sent}");
            }
            Ok(())
        }
    }
}
