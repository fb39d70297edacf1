//! A mediation that a file describes.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/flows.md")]
mod manual {}

mod end;
mod source;
mod step;

use std::path::Path;

use super::steps::{Driver, Map};
use super::{Handler, Mediation, Steps};
use crate::config::{read_bytes, read_text};
use crate::error::Result;
use crate::{Client, Message, register_schema};
use end::Ends;
use source::{Item, Source};
use step::Step;

/// A flow file, read and checked. Every error about it starts with a line number.
pub struct Flow {
    ends: Ends,
    steps: Vec<Step>,
    samples: Vec<Message>,
}

impl Flow {
    /// Reads a file and registers its schemas, and connects to nothing. Its lookups will use `driver`.
    pub fn read(path: &Path, driver: Driver) -> Result<Self> {
        let (text, folder) = (read_text(path)?, path.parent().unwrap_or(path));
        let source = Source::parse(&text)?;
        let file = (source.root()).with_keys(&["from", "to", "schemas", "step", "sample"])?;
        let ends = Ends::read(file)?;
        for schema in file.get("schemas").map_or(Ok(Vec::new()), Item::entries)? {
            let path = folder.join(schema.setting()?);
            let json = read_bytes(&path).map_err(|cause| cause.context(path.display()));
            schema.check(json.and_then(|json| register_schema(schema.key(), &json)))?;
        }
        let steps = (file.list("step")?.into_iter().zip(1..))
            .map(|(step, number)| Step::read(step, number, folder, driver));
        Ok(Self {
            ends,
            steps: steps.collect::<Result<_>>()?,
            samples: (file.list("sample")?.into_iter().map(sample)).collect::<Result<_>>()?,
        })
    }

    /// The messages that the file gives for trying its steps.
    pub fn samples(&self) -> &[Message] {
        &self.samples
    }

    /// Where a message goes if no step or path says otherwise.
    pub fn destination(&self) -> Option<&str> {
        self.ends.to.as_deref()
    }

    /// Has each lookup's database check its query. If `may_wait`, one that is down is only logged.
    pub fn check_queries(&mut self, may_wait: bool) -> Result<()> {
        (self.steps.iter_mut()).try_for_each(|step| step.connect(may_wait))
    }

    /// Connects to the source and the target, which may be one client.
    pub fn connect(&self) -> Result<(Client, Option<Client>)> {
        let target = self.ends.target.as_ref().map(end::End::connect);
        Ok((self.ends.source.connect()?, target.transpose()?))
    }

    /// Opens the mediation between the clients that [`Self::connect`] gave.
    pub fn open(&self, source: &Client, target: Option<&Client>) -> Result<Mediation> {
        let (ends, target) = (&self.ends, target.unwrap_or(source));
        let options = &ends.consumer_options;
        Mediation::open(source, &ends.from, target, self.destination(), options)
            .map_err(|cause| cause.context(&ends.line))
    }

    /// The steps, for the mediation to run.
    pub fn into_steps(self) -> Steps {
        self.steps.into_iter().fold(Steps::new(), Steps::then)
    }
}

/// A message from a table whose keys are places.
fn sample(table: Item<'_>) -> Result<Message> {
    let (mut message, mut entries) = (Message::new(), table.entries()?);
    // The body is given serialized, so it must be there before a format says how to read it.
    entries.sort_by_key(|entry| entry.key() == "format");
    for entry in entries {
        let change = step::set(entry.check(entry.key().parse())?, entry)?;
        entry.check(Map::new().then(change).handle(&mut message))?;
    }
    Ok(message)
}
