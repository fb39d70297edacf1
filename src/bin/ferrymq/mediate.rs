//! `ferrymq mediate`: runs a flow file, or checks one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ferrymq::Message;
use ferrymq::mediation::{Failure, Fate, Flow, Stopper};

use crate::exit::Outcome;
use crate::signals::Stop;

#[path = "../../mediation/drivers/mod.rs"]
mod drivers;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferrymq mediate orders.toml --check
  ferrymq mediate orders.toml")]
pub struct Arguments {
    /// The flow, in TOML
    file: PathBuf,
    /// Check the file and its queries, and try its samples; connect to no broker
    #[arg(long)]
    check: bool,
    /// Also try the messages in this file, as `receive --json` writes them
    #[arg(long, value_name = "FILE", requires = "check")]
    sample: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let in_file = |cause: ferrymq::Error| cause.context(arguments.file.display());
    let mut flow = Flow::read(&arguments.file, drivers::prepare).map_err(in_file)?;
    flow.check_queries(!arguments.check).map_err(in_file)?;
    if arguments.check {
        return try_samples(flow, arguments);
    }
    // Until a message can be in hand, a signal may as well end the process at once.
    let (source, target) = flow.connect().map_err(in_file)?;
    let stopper = Arc::new(OnceLock::<Stopper>::new());
    let awaited = stopper.clone();
    Stop::catch_with(move || awaited.wait().stop())?;
    let mediation = flow.open(&source, target.as_ref()).map_err(in_file)?;
    stopper.get_or_init(|| mediation.stopper());

    let way = match mediation.is_transacted() {
        true => "in transactions",
        false => "at least once",
    };
    writeln!(io::stdout(), "mediating {} {way}", arguments.file.display())?;
    let ended = mediation.run(&mut flow.into_steps());
    let totals = mediation.totals();
    tracing::info!(
        "stopped: {} forwarded, {} dropped, {} dead-lettered",
        totals.forwarded,
        totals.dropped,
        totals.dead_lettered
    );
    let closed = [target, Some(source)].map(|client| client.map_or(Ok(()), |it| it.close(None)));
    Ok(closed.into_iter().fold(ended, Result::and)?)
}

fn read_samples(path: &Path) -> Outcome<Vec<Message>> {
    let text = ferrymq::config::read_text(path).map_err(|cause| cause.context(path.display()))?;
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let read = |(line, number): (&str, usize)| {
        crate::json::read(line)
            .map_err(|cause| format!("{}: line {number}: {cause}", path.display()).into())
    };
    let filled = lines.filter(|(line, _)| !line.trim().is_empty());
    filled.map(read).collect()
}

fn try_samples(flow: Flow, arguments: &Arguments) -> Outcome {
    let mut samples = flow.samples().to_vec();
    if let Some(path) = &arguments.sample {
        samples.extend(read_samples(path)?);
    }
    let (mut out, mut failures) = (io::stdout().lock(), 0);
    writeln!(out, "{} is valid", arguments.file.display())?;
    let usual = flow.destination().map(String::from);
    let mut steps = flow.into_steps();
    for (sample, number) in samples.iter().zip(1..) {
        let fate = (steps.run(sample)).and_then(|fate| describe(fate, usual.as_deref()));
        failures += usize::from(fate.is_err());
        let fate = fate.unwrap_or_else(|failure| match failure {
            Failure::Invalid(reason) => format!("is dead-lettered: {reason}"),
            Failure::Unavailable(cause) => format!("would wait: {cause}"),
        });
        writeln!(out, "sample {number} {fate}")?;
    }
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} of {} samples failed", samples.len()).into()),
    }
}

fn describe(fate: Fate, usual: Option<&str>) -> Result<String, Failure> {
    let Fate::Send { message, to } = fate else {
        return Ok("is dropped".into());
    };
    message.check_format()?;
    let path = message.forward_path()?.unwrap_or_default();
    let way = match (to, path.first(), usual) {
        (Some(to), ..) => format!("to {to}"),
        (_, Some(next), _) => format!("along its forward_path to {next}, if the flow allows that,"),
        (.., Some(usual)) => format!("to {usual}"),
        _ => return Err(Failure::Invalid("it has nowhere to go".into())),
    };
    Ok(format!("goes {way} as\n{}", message.dump_full()))
}
