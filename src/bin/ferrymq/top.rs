//! `ferrymq top`.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::io::{IsTerminal, stdout};
use std::time::{Duration, Instant};

use ferrymq::{BusStatistics, DestinationStatistics, Figures};

use crate::connect::duration;
use crate::display::{Fit, escape, messages, number, rate, span, table};
use crate::exit::{Failure, Outcome};
use crate::output::print_lines;
use crate::screen::Screen;
use crate::signals::{GLANCE, Stop};
use crate::stats::{Query, Watcher, age, key, note, record, record_heading, title};

const HISTORY: usize = 240;
const RATE_NAMES: [&str; 2] = ["enqueued_per_second", "acknowledged_per_second"];
const ORDERS: [&str; 4] = ["depth", "rate", "age", "name"];
const COLUMNS: [(&str, Fit); 10] = [
    ("DESTINATION", Fit::Text),
    ("DEPTH", Fit::Number),
    ("OLDEST", Fit::Number),
    ("CONS", Fit::Number),
    ("UNACKED", Fit::Number),
    ("IN/S", Fit::Number),
    ("", Fit::Whole),
    ("OUT/S", Fit::Number),
    ("", Fit::Whole),
    ("NOTE", Fit::Text),
];

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq top [URL] [PATTERN] [OPTIONS]",
    after_help = "The key s changes the order, and q ends it. In a pipe it writes each reading as data.

Examples:
  ferrymq top amqp://localhost
  ferrymq top amqp://localhost 'orders*' --interval 10s --count 6 --json"
)]
pub struct Arguments {
    /// The time between two readings
    #[arg(short, long, value_name = "DURATION", value_parser = duration, default_value = "1s")]
    interval: Duration,
    /// Stop after this many intervals
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    query: Query,
}

/// Messages a second in and out, for each recent interval.
#[derive(Default)]
struct Rates(VecDeque<[f64; 2]>);

impl Rates {
    fn push(&mut self, rates: [f64; 2]) {
        self.0.push_front(rates);
        self.0.truncate(HISTORY);
    }

    fn latest(&self) -> [f64; 2] {
        self.0.front().copied().unwrap_or_default()
    }

    /// In and out are on one scale, so that the eye can compare them.
    fn graph(&self, direction: usize, width: usize) -> String {
        const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let highest = self.0.iter().take(width).flatten().copied();
        let highest = highest.fold(f64::MIN_POSITIVE, f64::max);
        let rates = (0..width)
            .rev()
            .map(|at| self.0.get(at).map_or(0.0, |it| it[direction]));
        let bars = rates.map(|rate| BARS[(rate / highest * 8.0).ceil() as usize]);
        bars.collect()
    }
}

struct History {
    latest: BusStatistics,
    read_at: Instant,
    /// One for each of the latest destinations.
    rates: Vec<Rates>,
    overall: Rates,
}

impl History {
    fn new(latest: BusStatistics) -> Self {
        Self {
            rates: (latest.destinations.iter().map(|_| Rates::default())).collect(),
            latest,
            read_at: Instant::now(),
            overall: Rates::default(),
        }
    }

    fn add(&mut self, next: BusStatistics) {
        let seconds = (next.time - self.latest.time.max(next.start_time)).max(1) as f64 / 1e3;
        let is_same_run = next.start_time == self.latest.start_time;
        let rows = self.latest.destinations.iter().zip(self.rates.drain(..));
        let mut known: HashMap<_, _> = rows
            .map(|(it, rates)| (key(it), (it.figures, rates)))
            .collect();
        let mut overall = [0.0; 2];
        for row in &next.destinations {
            let (before, mut rates) = known.remove(&key(row)).unwrap_or_default();
            let before = if is_same_run {
                before
            } else {
                Figures::default()
            };
            let latest = [
                row.figures.enqueued.saturating_sub(before.enqueued),
                row.figures.acknowledged.saturating_sub(before.acknowledged),
            ];
            let latest = latest.map(|count| count as f64 / seconds);
            overall = [overall[0] + latest[0], overall[1] + latest[1]];
            rates.push(latest);
            self.rates.push(rates);
        }
        self.overall.push(overall);
        (self.latest, self.read_at) = (next, Instant::now());
    }

    fn rows(&self) -> impl Iterator<Item = (&DestinationStatistics, &Rates)> {
        self.latest.destinations.iter().zip(&self.rates)
    }

    fn records(&self, json: bool) -> impl Iterator<Item = String> {
        self.rows().map(move |(row, rates)| {
            let rates = rates.latest().map(|rate| (rate * 100.0).round() / 100.0);
            let rates = [0, 1].map(|at| (RATE_NAMES[at], rates[at]));
            record(row, self.latest.time, &rates, json)
        })
    }

    fn picture(&self, order: &str, trouble: &str, (width, height): (usize, usize)) -> Vec<String> {
        let now = self.latest.time;
        let mut rows = Vec::from_iter(self.rows());
        match order {
            "depth" => rows.sort_by_key(|(row, _)| Reverse(row.figures.depth)),
            "rate" => {
                rows.sort_by_key(|(_, it)| Reverse(it.latest().iter().sum::<f64>().to_bits()))
            }
            "age" => rows.sort_by_key(|(row, _)| row.oldest_time.unwrap_or(i64::MAX)),
            _ => {}
        }
        let mut lines = vec![format!(
            "up {}  destinations {}  {}  by {order} (s sorts, q quits)",
            span(now - self.latest.start_time),
            number(rows.len() as u64),
            messages(rows.iter().map(|(row, _)| row.figures.depth).sum()),
        )];
        for (direction, label) in ["in ", "out"].into_iter().enumerate() {
            let graph = self.overall.graph(direction, width.saturating_sub(17));
            let latest = rate(self.overall.latest()[direction]);
            lines.push(format!("{label} {latest:>9}/s  {graph}"));
        }
        lines.push(escape(trouble));
        // On a narrow screen the names matter more than the notes, and then than the graphs.
        let graph_width = match width {
            ..75 => 0,
            _ => (width.saturating_sub(80) / 4).clamp(5, 30),
        };
        let rows = rows.into_iter().take(height).map(|(row, rates)| {
            [
                title(row),
                number(row.figures.depth),
                age(row, now),
                number(row.figures.consumers),
                number(row.figures.unacknowledged),
                rate(rates.latest()[0]),
                rates.graph(0, graph_width),
                rate(rates.latest()[1]),
                rates.graph(1, graph_width),
                match width >= 100 || row.figures.full > 0 {
                    true => note(&row.figures),
                    false => String::new(),
                },
            ]
        });
        lines.extend(table(COLUMNS, rows, width));
        lines
    }

    fn wait_left(&self, interval: Duration) -> Duration {
        interval.saturating_sub(self.read_at.elapsed()).min(GLANCE)
    }
}

fn show(arguments: &Arguments, mut watcher: Watcher, mut history: History, stop: &Stop) -> Outcome {
    let screen = Screen::enter()?;
    let (mut order, mut trouble, mut drawn, mut readings) = (0, String::new(), None, 0);
    while !stop.is_requested() && Some(readings) != arguments.count {
        let state = (readings, order, screen.size());
        if drawn.replace(state) != Some(state) {
            screen.draw(&history.picture(ORDERS[order], &trouble, screen.size()))?;
        }
        match screen.key(history.wait_left(arguments.interval))? {
            Some(b'q' | b'Q') => break,
            Some(b's' | b'S') => order = (order + 1) % ORDERS.len(),
            _ => {}
        }
        if history.wait_left(arguments.interval).is_zero() {
            readings += 1;
            trouble.clear();
            match watcher.read() {
                Ok(next) => history.add(next),
                Err(cause) => {
                    trouble = format!("OUT OF DATE: {}", cause.message());
                    history.read_at = Instant::now();
                }
            }
        }
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    if arguments.interval.is_zero() {
        return Err(Failure::usage("--interval must be more than 0"));
    }
    let (mut watcher, json) = (arguments.query.watcher()?, arguments.query.json);
    let mut history = History::new(watcher.read()?);
    let stop = Stop::catch()?;
    if stdout().is_terminal() && !json {
        return show(arguments, watcher, history, &stop);
    }
    let mut is_read = print_lines((!json).then(|| record_heading(&RATE_NAMES)))?;
    let mut readings = 0;
    while is_read && !stop.is_requested() && Some(readings) != arguments.count {
        std::thread::sleep(history.wait_left(arguments.interval));
        if history.wait_left(arguments.interval).is_zero() {
            readings += 1;
            history.add(watcher.read()?);
            is_read = print_lines(history.records(json))?;
        }
    }
    Ok(())
}
