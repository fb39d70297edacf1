//! The two ends of a flow.

use super::source::Item;
use crate::config::{OPTIONS, Scope, Target};
use crate::error::Result;
use crate::{Client, Destination, Options, Selector};

/// A broker, and how to connect to it.
pub(super) struct End {
    url: String,
    options: Options,
    line: String,
}

/// Where messages come from, and where they go.
pub(super) struct Ends {
    pub source: End,
    /// `None` where the source's client serves both, as a transaction needs.
    pub target: Option<End>,
    pub from: String,
    pub to: Option<String>,
    pub consumer_options: Options,
    pub line: String,
}

impl End {
    fn read(url: Item<'_>, options: Options) -> Result<Self> {
        let (line, text) = (url.line(), url.setting()?);
        url.check(Target::resolve(&text, &options))?;
        Ok(Self {
            url: text,
            options,
            line,
        })
    }

    pub fn connect(&self) -> Result<Client> {
        Client::connect(&self.url, &self.options).map_err(|cause| cause.context(&self.line))
    }
}

fn destination(item: Item<'_>) -> Result<String> {
    let text = item.setting()?;
    item.check(text.parse::<Destination>()).map(|_| text)
}

/// An end's options: a client's, and those that only what is in `scope` takes.
fn options(end: Item<'_>, scope: Scope) -> Result<(Options, Options)> {
    let (mut client, mut own) = (Options::new(), Options::new());
    for entry in end.get("options").map_or(Ok(Vec::new()), Item::entries)? {
        let known = OPTIONS.iter().find(|option| option.name == entry.key());
        if known.is_none_or(|option| option.scopes.contains(&Scope::Client)) {
            entry.set_in(&mut client)?;
            continue;
        }
        entry.set_in(&mut own)?;
        entry.check(own.check_scope(scope))?;
        if entry.key() == "selector" {
            entry.check(Selector::compile(&entry.setting()?))?;
        }
    }
    Ok((client, own))
}

impl Ends {
    pub fn read(file: Item<'_>) -> Result<Self> {
        let keys = ["url", "destination", "options"];
        let from = file.require("from")?.with_keys(&keys)?;
        let (client_options, consumer_options) = options(from, Scope::Consumer)?;
        let mut ends = Self {
            source: End::read(from.require("url")?, client_options)?,
            target: None,
            from: destination(from.require("destination")?)?,
            to: None,
            consumer_options,
            line: from.line(),
        };
        let Some(to) = file.get("to") else {
            return Ok(ends);
        };
        let (options, _) = options(to.with_keys(&keys)?, Scope::Client)?;
        ends.target = match (to.get("url"), to.get("options")) {
            (None, None) => None,
            (Some(url), None) if url.setting()? == ends.source.url => None,
            (Some(url), _) => Some(End::read(url, options)?),
            (None, Some(options)) => {
                return Err(options.mistake(
                    "with no url, both ends share the client of [from]; give its options there",
                ));
            }
        };
        if let Some(item) = to.get("destination") {
            let to = destination(item)?;
            let is_one_broker = (ends.target.as_ref()).is_none_or(|it| it.url == ends.source.url);
            if is_one_broker && to.parse::<Destination>() == ends.from.parse() {
                return Err(item.mistake("the flow would send to where it receives from"));
            }
            ends.to = Some(to);
        }
        Ok(ends)
    }
}
