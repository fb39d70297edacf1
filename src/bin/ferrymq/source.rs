//! Which messages a command takes.

use ferrymq::config::Scope;
use ferrymq::{Client, Consumer, Destination, DestinationStatistics, ErrorKind, Options, Selector};

use crate::connect::Connect;
use crate::display::left;
use crate::exit::{Failure, Outcome};
use crate::stats::key;

const PREFETCH: u64 = 1000;

#[derive(clap::Args)]
pub struct Choice {
    /// Only the messages that match, as in "region = 'eu' AND JMSPriority > 4"
    #[arg(short, long, value_name = "SELECTOR", value_parser = selector)]
    pub selector: Option<String>,
    /// No more than this many
    #[arg(short = 'n', long, value_name = "N")]
    pub count: Option<u64>,
}

fn selector(text: &str) -> ferrymq::Result<String> {
    Selector::compile(text).map(|_| text.into())
}

#[derive(clap::Args)]
pub struct Source {
    #[command(flatten)]
    pub choice: Choice,
    /// The name of a durable subscription to the topic
    #[arg(long, value_name = "NAME")]
    pub subscription: Option<String>,
}

impl Choice {
    pub fn options(&self, connect: &Connect) -> Outcome<Options> {
        let mut options = connect.options(Scope::Consumer)?;
        // Any other mode, from the URL, would acknowledge a message before it is safe.
        options.set("acknowledge", "explicit")?;
        if let Some(selector) = &self.selector {
            options.set("selector", selector)?;
        }
        // What is fetched and not wanted is kept from other consumers for nothing.
        if let Some(count) = self.count.filter(|count| count / 2 < PREFETCH) {
            options.set("prefetch", &(count / 2).to_string())?;
        }
        Ok(options)
    }
}

/// Where to receive from, and how.
pub struct Tap {
    pub destination: Destination,
    options: Options,
    /// What a bus said of it beforehand.
    before: Option<DestinationStatistics>,
}

impl Source {
    /// For messages that are waiting or are yet to come.
    pub fn tap(&self, client: &Client, connect: &Connect, name: &str) -> Outcome<Tap> {
        let mut tap = Tap {
            destination: resolve(client, name)?,
            options: self.choice.options(connect)?,
            before: None,
        };
        let Some(name) = &self.subscription else {
            return Ok(tap);
        };
        tap.options.set("subscription", name)?;
        let id = client.client_id()?;
        tap.before = look_up(client, |row| {
            (&row.subscription, &row.client_id) == (&self.subscription, &id)
        })?;
        if let Some(existing) = &tap.before {
            let selector = self.choice.selector.as_ref();
            if existing.destination != tap.destination
                || selector.is_some_and(|it| Some(it) != existing.selector.as_ref())
            {
                let (topic, selector) = (&existing.destination, existing.selector.as_deref());
                let selector = selector.unwrap_or("none");
                return Err(format!(
                    "the subscription {name:?} is to {topic} with the selector {selector}; \
                     another topic or selector would replace it, and drop its messages"
                )
                .into());
            }
            if let Some(selector) = &existing.selector {
                tap.options.set("selector", selector)?;
            }
        }
        Ok(tap)
    }

    /// For the messages that are waiting now, which `move` and `purge` work through.
    pub fn backlog(&self, client: &Client, connect: &Connect, name: &str) -> Outcome<Tap> {
        let mut tap = self.tap(client, connect, name)?;
        match &self.subscription {
            None if tap.destination.kind().is_topic() => {
                return Err(Failure::usage(
                    "a topic holds nothing; name a --subscription",
                ));
            }
            None => tap.before = look_up(client, |row| row.destination == tap.destination)?,
            Some(name) if tap.before.is_none() => {
                // Only a bus can tell that subscribing would not replace it.
                let needs = |cause: ferrymq::Error| cause.context("--subscription");
                client.bus_statistics().map_err(needs)?;
                let advice = "a client's own needs --option client_id=ID";
                return Err(format!("there is no subscription {name:?}; {advice}").into());
            }
            Some(_) => {}
        }
        Ok(tap)
    }
}

/// A bus's figures for a destination, if it has any that this user may see.
fn look_up(
    client: &Client,
    is_wanted: impl Fn(&DestinationStatistics) -> bool,
) -> Outcome<Option<DestinationStatistics>> {
    match client.bus_statistics() {
        Err(cause) if cause.kind() == ErrorKind::Unsupported => Ok(None),
        statistics => Ok(statistics?.destinations.into_iter().find(is_wanted)),
    }
}

/// What a name means, which for `jndi:NAME` only the client knows.
pub fn resolve(client: &Client, name: &str) -> Outcome<Destination> {
    Ok(client.session(&Options::new())?.destination(name)?)
}

impl Tap {
    pub fn consumer(&self, client: &Client) -> Outcome<Consumer> {
        Ok(client.consumer(&self.destination.to_string(), &self.options)?)
    }

    /// How many were ready beforehand. Going no further ends the work while more keep coming.
    pub fn ready(&self) -> Option<u64> {
        self.before.as_ref().map(|row| row.figures.ready)
    }

    /// How many were waiting for their delivery time beforehand.
    pub fn delayed(&self) -> u64 {
        self.before.as_ref().map_or(0, |row| row.figures.delayed)
    }

    /// Has the bus delete the delayed messages as the consumer opens, and says how many there are.
    pub fn purge_delayed(&mut self, client: &Client) -> Outcome<u64> {
        let Some(before) = &mut self.before else {
            return Ok(0);
        };
        let now = look_up(client, |row| key(row) == key(before))?;
        before.figures.delayed = 0;
        self.options.set("native.ferrymq:purge", "delayed")?;
        Ok(now.map_or(0, |row| row.figures.delayed))
    }

    /// How many the work will take, if that is known.
    pub fn expected(&self, choice: &Choice) -> Option<u64> {
        let ready = self.ready().filter(|_| choice.selector.is_none());
        ready.into_iter().chain(choice.count).min()
    }

    /// Tells of the messages that no consumer can be given.
    pub fn out_of_reach(&self) -> String {
        let figures = self.before.as_ref().map(|row| row.figures);
        let figures = figures.unwrap_or_default();
        left([
            (figures.delayed, "delayed"),
            (figures.unacknowledged, "held by consumers"),
        ])
    }
}
