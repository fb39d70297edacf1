//! `ferrymq move`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::path::PathBuf;

use ferrymq::config::Scope;
use ferrymq::{Client, Consumer, Destination, DestinationKind, ErrorKind, Field, Message};
use ferrymq::{Options, Producer};

use crate::connect::Connect;
use crate::display::{left, messages};
use crate::exit::{Failure, Outcome};
use crate::operands::{URL_HELP, operands, required};
use crate::output::print_lines;
use crate::progress::Progress;
use crate::render::field_text;
use crate::signals::Stop;
use crate::source::{Source, resolve};

const BATCH: u64 = 1000;
const BATCH_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq move [URL] SOURCE TARGET [OPTIONS]
       ferrymq move [URL] SOURCE --to-origin [OPTIONS]",
    after_help = "Nothing is lost if it is killed. Within one broker that has transactions, nothing is doubled either.

Examples:
  ferrymq move amqp://localhost DLQ --to-origin
  ferrymq move amqp://localhost orders parked --selector \"customer = 'acme'\"
  ferrymq move file:///var/bus orders orders --to-url amqp://broker.example.com"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// The queue to take from, or the topic of a --subscription
    #[arg(value_name = "SOURCE")]
    from: Option<String>,
    /// The queue or topic to send to
    target: Option<String>,
    /// Send each dead letter back to the queue that it came from
    #[arg(long)]
    to_origin: bool,
    #[command(flatten)]
    source: Source,
    /// The target's bus or broker, if it is another, with its own user and options
    #[arg(long, value_name = "URL")]
    to_url: Option<String>,
    /// A file whose first line is the password for --to-url
    #[arg(long, value_name = "FILE", requires = "to_url")]
    to_password_file: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

/// Where a dead letter came from.
enum Origin {
    Queue(Destination),
    /// It cannot go back there: the topic's other subscribers would get it again.
    Topic,
}

/// As the bus, Artemis or RabbitMQ records it.
fn origin(message: &Message) -> Option<Origin> {
    match message.dead_letter_origin().ok()? {
        Some(it) if it.kind() == DestinationKind::Queue => return Some(Origin::Queue(it)),
        Some(it) => return it.kind().is_topic().then_some(Origin::Topic),
        None => {}
    }
    let annotations = message.foreign_annotations().ok()?;
    let text = |key| annotations.iter().find(|it| it.0 == key)?.1.as_str();
    let (name, is_subscription) = match text("x-opt-ORIG-QUEUE") {
        Some(name) => (name, text("x-opt-ORIG-ADDRESS") != Some(name)),
        None => text("x-last-death-queue").map(|it| (it, it.starts_with("ferrymq.")))?,
    };
    match is_subscription {
        true => Some(Origin::Topic),
        false => (Destination::new(DestinationKind::Queue, name).ok()).map(Origin::Queue),
    }
}

struct Mover<'a> {
    consumer: Consumer,
    from: Destination,
    /// Without one, each message goes to its origin.
    target: Option<Destination>,
    target_client: &'a Client,
    is_transacted: bool,
    options: Options,
    producers: HashMap<Destination, Producer>,
    /// Hashes of the dead letters that have been moved, which may fail again and come back.
    returned: HashSet<u64>,
    /// Those of the batch in hand.
    returning: Vec<u64>,
    moved: u64,
    from_topics: u64,
    without_origin: u64,
    came_back: u64,
}

impl Mover<'_> {
    /// Where a message goes, unless it stays.
    fn route(&mut self, message: &Message) -> Option<Destination> {
        let origin = origin(message);
        let target = match (&self.target, &origin) {
            (Some(target), _) => target,
            (None, Some(Origin::Queue(queue))) if *queue != self.from => queue,
            (None, Some(Origin::Topic)) => {
                self.from_topics += 1;
                return None;
            }
            (None, _) => {
                self.without_origin += 1;
                return None;
            }
        };
        if origin.is_some() {
            let fields = [Field::Id, Field::Timestamp].map(|field| field_text(message, field));
            let letter = (self.returned.hasher()).hash_one((target, fields, message.bytes().ok()));
            if self.returned.contains(&letter) {
                self.came_back += 1;
                return None;
            }
            self.returning.push(letter);
        }
        Some(target.clone())
    }

    fn open_producer(&mut self, target: &Destination) -> Outcome {
        if !self.producers.contains_key(target) {
            let producer = (self.target_client).producer(&target.to_string(), &self.options)?;
            self.producers.insert(target.clone(), producer);
        }
        Ok(())
    }

    fn forward(&mut self, batch: &[(Destination, Message)]) -> Outcome {
        (batch.iter()).try_for_each(|(target, _)| self.open_producer(target))?;
        // Acknowledging comes last, so that a refused send costs no message a delivery.
        let flush = || (self.producers.values()).try_for_each(|producer| producer.flush(None));
        let outgoing = batch.iter().map(|(target, message)| {
            let letter = message.as_letter_for(target);
            (
                &self.producers[target],
                letter.map_or(Cow::Borrowed(message), Cow::Owned),
            )
        });
        let outgoing = Vec::from_iter(outgoing);
        if self.is_transacted {
            self.target_client.transaction(|transaction| {
                for (producer, message) in &outgoing {
                    transaction.send(producer, message)?;
                }
                flush()?;
                (batch.iter()).try_for_each(|(_, message)| transaction.ack(&self.consumer, message))
            })?;
        } else {
            for (producer, message) in &outgoing {
                producer.send_nowait(message)?;
            }
            flush()?;
            (batch.iter()).try_for_each(|(_, message)| self.consumer.ack(message))?;
        }
        self.moved += batch.len() as u64;
        self.returned.extend(self.returning.drain(..));
        Ok(())
    }

    /// Moves up to `count` messages, and looks at no more than `ready`.
    fn run(&mut self, count: u64, mut ready: u64, mut progress: Progress) -> Outcome {
        let stop = Stop::catch()?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while ready > 0
            && self.moved + (batch.len() as u64) < count
            && let Some(message) = self.consumer.receive_if_any()?
        {
            stop.check()?;
            progress.show(
                self.moved,
                self.moved + self.from_topics + self.without_origin,
            );
            ready -= 1;
            if let Some(target) = self.route(&message) {
                bytes += message.footprint();
                batch.push((target, message));
            }
            if batch.len() as u64 == BATCH || bytes >= BATCH_BYTES {
                self.forward(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        self.forward(&batch)
    }

    fn summary(&self) -> String {
        let left = left([
            (
                self.from_topics,
                "from topics, whose other subscribers would get them again",
            ),
            (self.without_origin, "with no queue to go back to"),
            (self.came_back, "that failed again"),
        ]);
        format!("moved {}{left}", messages(self.moved))
    }
}

fn has_transactions(client: &Client) -> Outcome<bool> {
    match client.transaction(|_| Ok::<_, ferrymq::Error>(())) {
        Err(cause) if cause.kind() == ErrorKind::Unsupported => Ok(false),
        tried => Ok(tried.map(|()| true)?),
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [from, target]) = operands(&arguments.url, [&arguments.from, &arguments.target])?;
    let (name, connect) = (required(from, "SOURCE")?, &arguments.connect);
    if target.is_some() == arguments.to_origin {
        return Err(Failure::usage("give either TARGET or --to-origin"));
    }
    let to_url = arguments.to_url.as_ref().filter(|to_url| **to_url != url);
    if to_url.is_some_and(|it| it.trim().to_lowercase().starts_with("mem:")) {
        return Err(Failure::usage("a mem:// bus would end with this command"));
    }
    let client = connect.client_for_one_go(&url)?;
    let to_connect = Connect::with_password_file(arguments.to_password_file.clone());
    let other = (to_url.map(|it| to_connect.client_for_one_go(it))).transpose();
    let other = other.map_err(|cause| cause.context("--to-url"))?;
    let target_client = other.as_ref().unwrap_or(&client);
    let backlog = arguments.source.backlog(&client, connect, &name)?;
    let from = backlog.destination.clone();
    let target = target.map(|it| resolve(target_client, &it)).transpose()?;
    if other.is_none() && target.as_ref() == Some(&from) {
        return Err(Failure::usage("SOURCE and TARGET are the same"));
    }
    let mut mover = Mover {
        is_transacted: other.is_none() && has_transactions(&client)?,
        options: connect
            .options(Scope::Producer)?
            .with("report_outcomes", false)?,
        consumer: backlog.consumer(&client)?,
        from,
        target,
        target_client,
        producers: HashMap::new(),
        returned: HashSet::new(),
        returning: Vec::new(),
        moved: 0,
        from_topics: 0,
        without_origin: 0,
        came_back: 0,
    };
    let choice = &arguments.source.choice;
    let progress = Progress::new("moved", backlog.expected(choice), true);
    let [count, ready] = [choice.count, backlog.ready()].map(|it| it.unwrap_or(u64::MAX));
    let moved = mover.run(count, ready, progress);
    let closed = mover.consumer.close_releasing(None).map_err(Into::into);
    (moved.and(closed)).map_err(|cause| cause.after(mover.summary()))?;
    print_lines([mover.summary() + &backlog.out_of_reach()]).map(drop)
}
