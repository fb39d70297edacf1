//! `ferrymq stats`, and what `top` shares with it.

use std::io::{IsTerminal, stdout};

use ferrymq::{
    BusStatistics, Client, Destination, DestinationKind, DestinationStatistics, Figures, Value,
};
use wildmatch::WildMatch;

use crate::connect::Connect;
use crate::display::{Fit, escape, number, span, table, terminal_size};
use crate::exit::Outcome;
use crate::json::Object;
use crate::operands::{URL_HELP, operands};
use crate::output::print_lines;

const COLUMNS: [(&str, Fit); 10] = [
    ("DESTINATION", Fit::Text),
    ("DEPTH", Fit::Number),
    ("OLDEST", Fit::Number),
    ("CONSUMERS", Fit::Number),
    ("UNACKED", Fit::Number),
    ("DELAYED", Fit::Number),
    ("IN", Fit::Number),
    ("OUT", Fit::Number),
    ("FAILED", Fit::Number),
    ("NOTE", Fit::Whole),
];

#[derive(clap::Args)]
pub struct Query {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// Only the destinations and subscriptions with such a name; * is any text
    pattern: Option<String>,
    /// Write one JSON object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq stats [URL] [PATTERN] [OPTIONS]",
    after_help = "Examples:
  ferrymq stats amqp://localhost
  ferrymq stats amqp://localhost 'orders*' --json | jq .depth"
)]
pub struct Arguments {
    #[command(flatten)]
    query: Query,
}

/// A connection to a bus, made again when it is next needed if it is lost.
pub struct Watcher<'a> {
    query: &'a Query,
    url: String,
    pattern: Option<WildMatch>,
    client: Option<Client>,
}

impl Query {
    pub fn watcher(&self) -> Outcome<Watcher<'_>> {
        let (url, [pattern]) = operands(&self.url, [&self.pattern])?;
        Ok(Watcher {
            query: self,
            url,
            pattern: pattern.as_deref().map(WildMatch::new),
            client: None,
        })
    }
}

impl Watcher<'_> {
    pub fn read(&mut self) -> Outcome<BusStatistics> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.query.connect.client_for_one_go(&self.url)?,
        };
        let mut statistics = client.bus_statistics()?;
        self.client = Some(client);
        if let Some(pattern) = &self.pattern {
            statistics.destinations.retain(|row| {
                let whole = row.destination.to_string();
                let mut names = [row.destination.name(), &whole].into_iter();
                names.any(|name| pattern.matches(name))
                    || row
                        .subscription
                        .as_ref()
                        .is_some_and(|it| pattern.matches(it))
            });
        }
        Ok(statistics)
    }
}

/// What tells a row from the others, from one reading to the next.
pub fn key(row: &DestinationStatistics) -> (Destination, Option<String>, Option<String>) {
    let (name, client) = (row.subscription.clone(), row.client_id.clone());
    (row.destination.clone(), name, client)
}

/// What a person would call it.
pub fn title(row: &DestinationStatistics) -> String {
    let place = match row.destination.kind() {
        DestinationKind::Queue => row.destination.name().into(),
        _ => row.destination.to_string(),
    };
    match (&row.subscription, &row.client_id) {
        (Some(name), Some(client)) => format!("{place} ({name} of {client})"),
        (Some(name), None) => format!("{place} ({name})"),
        (None, _) => place,
    }
}

pub fn age(row: &DestinationStatistics, now: i64) -> String {
    (row.oldest_time).map_or("-".into(), |oldest| span(now - oldest))
}

pub fn note(figures: &Figures) -> String {
    let notes = [
        (figures.full > 0, "full"),
        (figures.ready > 0 && figures.consumers == 0, "no consumer"),
    ];
    let notes = notes.into_iter().filter(|it| it.0).map(|it| it.1);
    Vec::from_iter(notes).join(", ")
}

/// One line of JSON, or of values between tabs, with `rates` after the figures.
pub fn record(row: &DestinationStatistics, now: i64, rates: &[(&str, f64)], json: bool) -> String {
    let mut line = Vec::new();
    if json {
        let mut object = Object::new(&mut line);
        object.add("time", now);
        if let Value::Map(entries) = row.to_value() {
            for (name, value) in entries {
                object.add_untagged(name.as_str().unwrap_or_default(), &value);
            }
        }
        rates.iter().for_each(|(name, rate)| object.add(name, rate));
        object.end_line();
        return escape(String::from_utf8_lossy(&line).trim_end());
    }
    let text = |text: &Option<String>| text.as_deref().map(escape).unwrap_or_default();
    let names = [
        row.destination.to_string(),
        text(&row.subscription),
        text(&row.client_id),
        now.to_string(),
        row.oldest_time.map(|it| it.to_string()).unwrap_or_default(),
    ];
    let figures = row.figures.values().map(|value| value.to_string());
    let rates = rates.iter().map(|(_, rate)| rate.to_string());
    Vec::from_iter(names.into_iter().chain(figures).chain(rates)).join("\t")
}

/// The names of the values between tabs.
pub fn record_heading(rates: &[&str]) -> String {
    let names = [
        "destination",
        "subscription",
        "client_id",
        "time",
        "oldest_time",
    ];
    let figures = Figures::ALL.iter().map(|figure| figure.name);
    let names = names.into_iter().chain(figures);
    [&Vec::from_iter(names), rates].concat().join("\t")
}

fn cells(row: &DestinationStatistics, now: i64) -> [String; 10] {
    let figures = &row.figures;
    let if_any = |count| {
        if count > 0 {
            number(count)
        } else {
            String::new()
        }
    };
    [
        title(row),
        number(figures.depth),
        age(row, now),
        number(figures.consumers),
        number(figures.unacknowledged),
        if_any(figures.delayed),
        number(figures.enqueued),
        number(figures.acknowledged),
        if_any(figures.failed),
        note(figures),
    ]
}

pub fn run(Arguments { query }: &Arguments) -> Outcome {
    let statistics = query.watcher()?.read()?;
    let (rows, now) = (statistics.destinations.iter(), statistics.time);
    let printed = if stdout().is_terminal() && !query.json {
        let rows = rows.map(|row| cells(row, now));
        print_lines(table(COLUMNS, rows, terminal_size(stdout()).0))
    } else {
        let heading = (!query.json).then(|| record_heading(&[]));
        let records = rows.map(|row| record(row, now, &[], query.json));
        print_lines(heading.into_iter().chain(records))
    };
    printed.map(drop)
}
