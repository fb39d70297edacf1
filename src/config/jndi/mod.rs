//! JNDI files. They are data: a class that one names is never loaded.

mod bindings;
mod environment;
mod file;

use std::collections::BTreeMap;
use std::path::Path;

use super::vendor::Factory;
use super::{Options, listed, without_prefix};
use crate::error::{Error, Result, error};
use crate::message::{Destination, DestinationKind};
use file::Properties;

/// What a name is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindingKind {
    /// A connection factory.
    Factory,
    /// A queue.
    Queue,
    /// A topic.
    Topic,
    /// An object that is of no use for messaging.
    Other,
}

impl BindingKind {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["factory", "queue", "topic", "other"][self as usize]
    }
}

/// The meaning of a name.
pub enum Binding {
    /// A connection factory.
    Factory(Factory),
    /// A queue or topic, and the names of its options, which are ignored.
    Destination(Destination, Vec<String>),
}

/// One of the two kinds of file.
trait Format: Send + Sync {
    fn names(&self) -> BTreeMap<String, BindingKind>;
    fn factory(&self, name: &str) -> Result<Factory>;
    /// The name on the broker, and the names of the options beside it.
    fn destination(&self, name: &str) -> Result<(String, Vec<String>)>;
    /// Whether the broker is the directory, so that any name is its own.
    fn is_direct(&self) -> bool {
        false
    }
}

/// The names that a `.bindings` or `jndi.properties` file defines. Each is read when it is looked
/// up, so a faulty one does not spoil the others.
pub struct Directory {
    source: String,
    names: BTreeMap<String, BindingKind>,
    format: Box<dyn Format>,
    /// From `ferrymq.NAME` keys, for every factory.
    options: Vec<(String, String)>,
}

impl Directory {
    /// Reads a file of either kind, or the one in a folder.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(path.display().to_string(), file::read(path)?)
    }

    /// Takes the entries of such a file, as a Java `InitialContext` has them.
    pub fn from_properties(entries: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        Self::new("the JNDI environment".into(), entries.into_iter().collect())
    }

    fn new(source: String, properties: Properties) -> Result<Self> {
        let properties = environment::with_linked_file(properties);
        let properties = properties.map_err(|cause| cause.context(&source))?;
        Self::unlinked(source, properties)
    }

    /// Reads a file's bytes, and no file that they name.
    #[cfg(fuzzing)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::unlinked("the input".into(), file::decode(bytes)?)
    }

    fn unlinked(source: String, properties: Properties) -> Result<Self> {
        let options = file::under(&properties, "ferrymq.");
        let options = options.map(|(name, value)| (name.into(), value.into()));
        let options = options.collect();
        let format: Box<dyn Format> = match bindings::Bindings::new(&properties) {
            Some(bindings) => Box::new(bindings),
            None => Box::new(
                environment::Environment::new(properties)
                    .map_err(|cause| cause.context(&source))?,
            ),
        };
        Ok(Self {
            source,
            names: format.names(),
            format,
            options,
        })
    }

    /// Its names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = (&str, BindingKind)> {
        self.names.iter().map(|(name, kind)| (name.as_str(), *kind))
    }

    /// What a name is bound to.
    pub fn kind(&self, name: &str) -> Result<BindingKind> {
        let unlisted = || dynamic(name, self.format.is_direct()).map(|(kind, _)| kind);
        let kind = self.names.get(name).copied().or_else(unlisted);
        kind.ok_or_else(|| self.unknown("name", name, |_| true))
    }

    /// What a name stands for.
    pub fn lookup(&self, name: &str) -> Result<Binding> {
        let binding = match self.kind(name)? {
            BindingKind::Factory => self.read_factory(name).map(Binding::Factory),
            BindingKind::Other => Err(error!(
                Unsupported,
                "it is not a queue, topic or connection factory of IBM MQ or ActiveMQ"
            )),
            kind => match dynamic(name, true).filter(|_| !self.names.contains_key(name)) {
                Some((_, physical)) => Ok((physical.into(), Vec::new())),
                None => self.format.destination(name),
            }
            .and_then(|(name, ignored)| Ok(Binding::Destination(named(kind, &name)?, ignored))),
        };
        binding.map_err(|cause| cause.context(format_args!("the JNDI name {name:?}")))
    }

    /// A destination's string, or a factory's URL with its secrets. Logs what is ignored.
    pub fn text(&self, name: &str) -> Result<String> {
        match self.kind(name)? {
            BindingKind::Factory => self.factory(Some(name))?.url(&Options::new()),
            _ => Ok(self.destination(name)?.to_string()),
        }
    }

    /// The factory of this name; with none, the only one, or else `ConnectionFactory`.
    pub(super) fn factory(&self, name: Option<&str>) -> Result<Factory> {
        let is_factory = |kind| kind == BindingKind::Factory;
        let mut factories = self.names().filter(|(_, kind)| is_factory(*kind));
        let only = factories.next().filter(|_| factories.next().is_none());
        let given = name.filter(|_| !self.format.is_direct());
        let chosen = given.or(only.map(|(name, _)| name));
        let chosen = chosen.unwrap_or("ConnectionFactory");
        if self.names.get(chosen).copied().is_some_and(is_factory) {
            let context = |cause: Error| cause.context(format_args!("the JNDI name {chosen:?}"));
            return self.read_factory(chosen).map_err(context);
        }
        let unknown = self.unknown("connection factory", chosen, is_factory);
        Err(match name {
            Some(_) => unknown,
            None => unknown.context("give the option connection_factory"),
        })
    }

    fn read_factory(&self, name: &str) -> Result<Factory> {
        let mut factory = self.format.factory(name)?;
        for (name, value) in &self.options {
            Options::new().set(name, value)?;
            factory.set_ours(name, value);
        }
        Ok(factory)
    }

    fn destination(&self, name: &str) -> Result<Destination> {
        let Binding::Destination(destination, ignored) = self.lookup(name)? else {
            let is_destination = |kind| matches!(kind, BindingKind::Queue | BindingKind::Topic);
            return Err(self.unknown("destination", name, is_destination));
        };
        if !ignored.is_empty() {
            let ignored = listed(ignored.iter().map(String::as_str));
            tracing::warn!("ignored options of the JNDI name {name:?}: {ignored}");
        }
        Ok(destination)
    }

    fn unknown(&self, what: &str, name: &str, is_wanted: fn(BindingKind) -> bool) -> Error {
        let name = &name[..name.floor_char_boundary(128)];
        let wanted = self.names().filter(|(_, kind)| is_wanted(*kind));
        let mut known: Vec<_> = wanted.map(|(name, _)| name).collect();
        // The nearest come first, since a long list is cut short.
        let likeness =
            |known: &str| strsim::jaro_winkler(name, &known[..known.floor_char_boundary(128)]);
        known.sort_by_cached_key(|known| -(likeness(known) * 1e6) as i64);
        let (known, source) = (listed(known.into_iter()), &self.source);
        error!(
            NotFound,
            "no JNDI {what} {name:?}; there are: {known} (in {source})"
        )
    }
}

/// What a name means with no entry: by its prefix, or else as a queue if `is_direct`.
fn dynamic(name: &str, is_direct: bool) -> Option<(BindingKind, &str)> {
    let topic = name.strip_prefix("dynamicTopics/");
    let queue = name
        .strip_prefix("dynamicQueues/")
        .or(is_direct.then_some(name));
    let topic = topic.map(|name| (BindingKind::Topic, name));
    topic.or(queue.map(|name| (BindingKind::Queue, name)))
}

fn named(kind: BindingKind, name: &str) -> Result<Destination> {
    let kind = match kind {
        BindingKind::Topic => DestinationKind::Topic,
        _ => DestinationKind::Queue,
    };
    let bare = without_prefix(name, kind.scheme()).and_then(|rest| rest.strip_prefix("://"));
    Destination::new(kind, bare.unwrap_or(name))
}

/// What a client's destination strings mean.
#[derive(Default)]
pub struct Names {
    directory: Option<Directory>,
    is_direct: bool,
}

impl Names {
    pub(super) fn new(directory: Option<Directory>, is_direct: bool) -> Self {
        Self {
            directory,
            is_direct,
        }
    }

    /// Reads a destination, looking up `jndi:NAME`.
    pub fn destination(&self, text: &str) -> Result<Destination> {
        let listing = |name| {
            self.directory
                .as_ref()
                .filter(|it| it.names.contains_key(name))
        };
        let Some(name) = without_prefix(text, "jndi:") else {
            let destination = text.parse()?;
            if let Some(Ok(Binding::Destination(bound, _))) =
                listing(text).map(|it| it.lookup(text))
                && bound != destination
            {
                tracing::warn!(
                    "{text:?} is taken as a queue's own name; for {bound}, write jndi: before it"
                );
            }
            return Ok(destination);
        };
        let name = name.strip_prefix("//").unwrap_or(name);
        let directory = listing(name).or(self.directory.as_ref().filter(|_| !self.is_direct));
        match (directory, dynamic(name, self.is_direct)) {
            (Some(directory), _) => directory.destination(name),
            (None, Some((kind, name))) => named(kind, name),
            (None, None) => Err(error!(
                InvalidArgument,
                "a jndi: destination needs a client with a jndi: URL, the option jndi_path, or jndi_provider=true"
            )),
        }
    }
}
