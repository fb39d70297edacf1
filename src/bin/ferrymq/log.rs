//! The command's log, on standard error.

use std::fmt;

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Off,
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// How much to log on standard error; `trace` shows each AMQP frame, with secrets masked
    #[arg(long, global = true, env = "FERRYMQ_LOG", value_name = "LEVEL")]
    #[arg(default_value = "info", ignore_case = true, display_order = 900)]
    log: Level,
}

/// The time, the level and the library's own rendering of the record.
struct Line;

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        SystemTime.format_time(&mut out)?;
        let (level, text) = (event.metadata().level(), ferrymq::logs::text_of(event));
        writeln!(out, " {level:>5} {text}")
    }
}

pub fn start(arguments: &Arguments) {
    let subscriber = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_max_level(match arguments.log {
            Level::Off => LevelFilter::OFF,
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
            Level::Trace => LevelFilter::TRACE,
        })
        .event_format(Line)
        .finish();
    // Unlike `init`, this never takes in other crates' `log` records, which may dump raw bytes.
    tracing::subscriber::set_global_default(subscriber).expect("it is the first");
}
