//! `ferrymq resolve`: what a JNDI file defines.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ferrymq::Options;
use ferrymq::config::{Binding, BindingKind, Directory};
use serde::Serialize;

use crate::display::escape;
use crate::exit::Outcome;
use crate::output::print_lines;

/// More ignored options than this are only counted, except in JSON.
const MAX_IGNORED: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferrymq resolve jndi.properties
  ferrymq resolve /var/mqm/jndi ConnectionFactory --json")]
pub struct Arguments {
    /// A .bindings or jndi.properties file, or the folder that holds it
    #[arg(value_name = "JNDI_FILE")]
    file: PathBuf,
    /// Show only this name
    name: Option<String>,
    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    name: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    options: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    /// Why a client cannot use it as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

impl Report {
    fn new(name: &str, kind: BindingKind, binding: ferrymq::Result<Binding>) -> Self {
        let mut report = Self {
            name: name.into(),
            kind: kind.name(),
            ..Self::default()
        };
        match binding {
            Ok(Binding::Destination(destination, ignored)) => {
                report.destination = Some(destination.to_string());
                report.ignored = ignored;
            }
            Ok(Binding::Factory(factory)) => {
                report.addresses = factory.addresses();
                let options = factory.masked_options();
                report.options = options
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect();
                report.ignored = factory.ignored().map(String::from).collect();
                report.notes = factory.notes(&Options::new());
                match factory.bare_url(&Options::new()) {
                    Ok(url) => report.url = Some(url),
                    Err(cause) => report.problem = Some(cause.to_string()),
                }
            }
            Err(cause) => report.problem = Some(cause.to_string()),
        }
        report
    }

    fn lines(&self) -> Vec<String> {
        let meaning = self
            .destination
            .clone()
            .unwrap_or_else(|| self.addresses.join(", "));
        let mut lines = vec![format!("{}: {} {meaning}", self.name, self.kind)];
        lines.extend(self.url.iter().map(|url| format!("  url: {url}")));
        let options = self.options.iter();
        lines.extend(options.map(|(name, value)| format!("  option: {name}={value}")));
        match self.ignored.len() {
            0 => {}
            1..=MAX_IGNORED => lines.push(format!("  ignored: {}", self.ignored.join(", "))),
            count => lines.push(format!("  ignored: {count} options; --json lists them")),
        }
        lines.extend(self.notes.iter().map(|note| format!("  note: {note}")));
        lines.extend(
            self.problem
                .iter()
                .map(|problem| format!("  problem: {problem}")),
        );
        lines
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let directory = Directory::open(&arguments.file)?;
    let reports = match &arguments.name {
        Some(name) => vec![Report::new(
            name,
            directory.kind(name)?,
            Ok(directory.lookup(name)?),
        )],
        None => (directory.names())
            .map(|(name, kind)| Report::new(name, kind, directory.lookup(name)))
            .collect(),
    };
    if reports.is_empty() {
        let keys = "connectionfactory.NAME, queue.NAME or NAME/ClassName";
        let file = &arguments.file;
        return Err(format!("{file:?} defines no JNDI names; expected keys such as {keys}").into());
    }
    let lines = match arguments.json {
        true => Result::from_iter(reports.iter().map(serde_json::to_string))?,
        false => Vec::from_iter(reports.iter().flat_map(Report::lines)),
    };
    print_lines(lines.iter().map(|line| escape(line.trim_end()))).map(drop)
}
