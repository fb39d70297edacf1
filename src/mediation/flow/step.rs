//! The steps of a flow file.

use std::path::Path;

use super::source::Item;
use crate::error::{Result, error};
use crate::mediation::steps::{
    Change, Columns, Driver, Filter, Lookup, Map, Missing, NotFound, Place, Query, Transfer,
};
use crate::mediation::{Failure, Handler, Outcome};
use crate::message::{Kind, ValueType};
use crate::{Message, Selector, Value};

/// What a lookup can be told beside its database's URL.
const DATABASE_OPTIONS: &[&str] = &[
    "user",
    "password",
    "tls_ca_file",
    "tls_certificate_file",
    "tls_key_file",
];

/// A step that names itself when a message fails it.
pub(super) struct Step {
    name: String,
    work: Work,
}

enum Work {
    Filter(Filter),
    Map(Map),
    /// With the line of its query.
    Lookup(Box<Lookup>, String),
}

impl Step {
    /// `folder` is the flow file's.
    pub fn read(step: Item<'_>, number: usize, folder: &Path, driver: Driver) -> Result<Self> {
        let kind = step.require("type")?;
        let work = match kind.text()? {
            "filter" => Work::Filter(filter(step)?),
            "map" => Work::Map(map(step)?),
            "lookup" => {
                let lookup = lookup(step, folder, driver)?;
                Work::Lookup(lookup.into(), step.require("query")?.line())
            }
            _ => return Err(kind.mistake("type must be filter, map or lookup")),
        };
        let name = format!("step {number} ({})", kind.text()?);
        Ok(Self { name, work })
    }

    /// Connects a lookup to its database. If `may_wait`, it is no error that the database is down.
    pub fn connect(&mut self, may_wait: bool) -> Result<()> {
        let Work::Lookup(lookup, line) = &mut self.work else {
            return Ok(());
        };
        match lookup.connect() {
            Ok(()) => Ok(()),
            Err(Failure::Unavailable(cause)) if may_wait => {
                tracing::warn!("{}: {cause}; its messages will wait", self.name);
                Ok(())
            }
            Err(Failure::Unavailable(cause)) => Err(error!(Connection, "{line}: {cause}")),
            Err(Failure::Invalid(cause)) => Err(error!(InvalidArgument, "{line}: {cause}")),
        }
    }
}

impl Handler for Step {
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure> {
        let handled = match &mut self.work {
            Work::Filter(filter) => filter.handle(message),
            Work::Map(map) => map.handle(message),
            Work::Lookup(lookup, _) => lookup.handle(message),
        };
        handled.map_err(|mut failure| {
            let (Failure::Invalid(cause) | Failure::Unavailable(cause)) = &mut failure;
            *cause = format!("{}: {cause}", self.name);
            failure
        })
    }
}

fn filter(step: Item<'_>) -> Result<Filter> {
    step.with_keys(&["type", "routes"])?.require("routes")?;
    let (mut filter, mut is_complete) = (Filter::new(), false);
    for route in step.list("routes")? {
        route.with_keys(&["when", "to", "stop", "drop"])?;
        if is_complete {
            return Err(route.mistake("no message gets here, past a route with no when"));
        }
        let when = match route.get("when") {
            Some(when) => when.check(Selector::compile(when.text()?))?,
            None => Selector::compile("")?,
        };
        let to = route.get("to").map(|to| to.check(to.setting()?.parse()));
        let then = match (to.transpose()?, route.flag("stop")?, route.flag("drop")?) {
            (Some(to), false, false) => Outcome::Reroute(to),
            (Some(to), true, false) => Outcome::Divert(to),
            (None, false, true) => Outcome::Drop,
            (None, false, false) if !when.is_empty() => Outcome::Continue,
            _ => return Err(route.mistake("a route needs either to, or drop = true")),
        };
        is_complete = when.is_empty();
        filter = filter.route(when, then);
    }
    Ok(filter)
}

fn map(step: Item<'_>) -> Result<Map> {
    step.with_keys(&["type", "format", "changes"])?;
    let map = match step.get("format") {
        Some(format) => format.check(Map::new().reading(format.text()?))?,
        None => step.require("changes").map(|_| Map::new())?,
    };
    let mut changes = step.list("changes")?.into_iter();
    changes.try_fold(map, |map, item| Ok(map.then(change(item)?)))
}

fn change(item: Item<'_>) -> Result<Change> {
    let verbs = ["set", "copy", "rename", "delete", "convert"];
    let verb = (verbs.iter().find_map(|verb| item.get(verb)))
        .ok_or_else(|| item.mistake(format_args!("a change needs one of {}", verbs.join(", "))))?;
    match verb.key() {
        "set" => set(
            verb.parse()?,
            item.with_keys(&["set", "value"])?.require("value")?,
        ),
        "copy" => item.check(Change::copy(transfer(verb, item)?)),
        "rename" => item.check(Change::rename(transfer(verb, item)?)),
        "delete" => (item.with_keys(&["delete"])?).check(Change::delete(verb.parse()?)),
        _ => (item.with_keys(&["convert"])?).check(Change::convert(verb.text()?)),
    }
}

pub(super) fn set(place: Place, item: Item<'_>) -> Result<Change> {
    let value = match place.field().map(|field| field.info().kind) {
        Some(Kind::Duration) => Value::Long(item.check(item.duration()?.as_millis().try_into())?),
        _ => item.value()?,
    };
    item.check(Change::set(place, value))
}

fn transfer(from: Item<'_>, item: Item<'_>) -> Result<Transfer> {
    item.with_keys(&[from.key(), "to", "as", "optional", "default"])?;
    let as_type = item.get("as").map_or(Ok(ValueType::Any), |name| {
        let (wanted, names) = (name.text()?, ValueType::ALL.map(|it| it.to_string()));
        let known = names.iter().position(|it| it == wanted);
        let unknown = || name.mistake(format_args!("as must be one of {}", names.join(", ")));
        known.map(|index| ValueType::ALL[index]).ok_or_else(unknown)
    })?;
    Ok(Transfer {
        from: from.parse()?,
        to: item.require("to")?.parse()?,
        as_type,
        missing: match item.get("default") {
            Some(value) => Missing::Default(value.value()?),
            None if item.flag("optional")? => Missing::Skip,
            None => Missing::Fail,
        },
    })
}

fn lookup(step: Item<'_>, folder: &Path, driver: Driver) -> Result<Lookup> {
    step.with_keys(&[
        "type",
        "format",
        "database",
        "options",
        "timeout",
        "query",
        "parameters",
        "into",
        "not_found",
        "optional",
    ])?;
    let parameters = step.list("parameters")?.into_iter().map(Item::parse);
    let parameters = parameters.collect::<Result<_>>()?;
    let into = step.get("into");
    let columns = match into {
        None => Columns::Within("properties".parse()?),
        Some(table) if table.is_table() => {
            let column = |entry: Item<'_>| Ok((entry.key().into(), entry.parse()?));
            Columns::Each((table.entries()?.into_iter().map(column)).collect::<Result<_>>()?)
        }
        Some(place) => Columns::Within(place.parse()?),
    };
    let not_found = match (step.get("not_found"), step.flag("optional")?) {
        (Some(to), true) => return Err(to.mistake("give not_found or optional, not both")),
        (Some(to), false) => NotFound::Divert(to.check(to.setting()?.parse())?),
        (None, true) => NotFound::Continue,
        (None, false) => NotFound::Fail,
    };
    let lookup = Lookup::new(driver, query(step, folder)?, parameters, columns, not_found);
    let lookup = into.unwrap_or(step).check(lookup)?;
    match step.get("format") {
        Some(format) => format.check(lookup.reading(format.text()?)),
        None => Ok(lookup),
    }
}

fn query(step: Item<'_>, folder: &Path) -> Result<Query> {
    let mut database = step.require("database")?.setting()?;
    if let Some(path) = database.strip_prefix("sqlite:") {
        let path = folder.join(path.strip_prefix("//").unwrap_or(path));
        database = format!("sqlite:{}", path.display());
    }
    let mut query = Query::new(&database, step.require("query")?.text()?);
    if let Some(timeout) = step.get("timeout") {
        query.timeout = timeout.duration()?;
        if query.timeout.is_zero() {
            return Err(timeout.mistake("timeout must be more than 0"));
        }
    }
    if let Some(options) = step.get("options") {
        for option in options.with_keys(DATABASE_OPTIONS)?.entries()? {
            option.set_in(&mut query.options)?;
        }
    }
    Ok(query)
}
