//! The TOML of a flow file, read so that each mistake has its line.

use std::env;
use std::fmt::Display;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::OptionValue;
use crate::error::{Error, Result, error};
use crate::message::quoted;
use crate::{Options, Value};

/// The whole file.
pub(super) struct Source<'a> {
    text: &'a str,
    root: Spanned<DeValue<'a>>,
}

/// A value, or a table, with where it is.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    text: &'a str,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

fn line_at(text: &str, offset: usize) -> String {
    let breaks = text.bytes().take(offset).filter(|byte| *byte == b'\n');
    format!("line {}", 1 + breaks.count())
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        // The library's own text for an error shows the line, which may hold a password.
        let root = DeTable::parse(text).map_err(|cause| {
            let line = line_at(text, cause.span().map_or(0, |span| span.start));
            error!(InvalidArgument, "{line}: {}", cause.message())
        })?;
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        Ok(Self { text, root })
    }

    pub fn root(&self) -> Item<'_> {
        Item {
            text: self.text,
            key: "the file",
            value: &self.root,
        }
    }
}

impl<'a> Item<'a> {
    pub fn key(self) -> &'a str {
        self.key
    }

    pub fn line(self) -> String {
        line_at(self.text, self.value.span().start)
    }

    pub fn mistake(self, cause: impl Display) -> Error {
        error!(InvalidArgument, "{}: {cause}", self.line())
    }

    /// Puts the blame for a failure on this item.
    pub fn check<T>(self, result: Result<T, impl Display>) -> Result<T> {
        result.map_err(|cause| self.mistake(cause))
    }

    fn must_be(self, wanted: &str) -> Error {
        self.mistake(format_args!("{} must be {wanted}", self.key))
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    /// A table's entries, in the order of the file.
    pub fn entries(self) -> Result<Vec<Self>> {
        let table = self.value.get_ref().as_table();
        let entries = table.ok_or_else(|| self.must_be("a table"))?.iter();
        let mut entries = Vec::from_iter(entries.map(|(key, value)| Self {
            key: key.get_ref(),
            value,
            ..self
        }));
        entries.sort_by_key(|entry| entry.value.span().start);
        Ok(entries)
    }

    /// This table, unless it has a key that is not among `keys`.
    pub fn with_keys(self, keys: &[&str]) -> Result<Self> {
        match (self.entries()?.iter()).find(|entry| !keys.contains(&entry.key)) {
            Some(stray) => Err(stray.mistake(format_args!(
                "{} is unknown here; expected {}",
                quoted(stray.key),
                keys.join(", ")
            ))),
            None => Ok(self),
        }
    }

    pub fn get(self, key: &'a str) -> Option<Self> {
        let value = self.value.get_ref().as_table()?.get(key)?;
        Some(Self { key, value, ..self })
    }

    pub fn require(self, key: &'a str) -> Result<Self> {
        (self.get(key)).ok_or_else(|| self.mistake(format_args!("{key} is missing")))
    }

    /// The items of the list under a key; none if the key is not there.
    pub fn list(self, key: &'a str) -> Result<Vec<Self>> {
        self.get(key).map_or(Ok(Vec::new()), Self::items)
    }

    fn items(self) -> Result<Vec<Self>> {
        let list = self.value.get_ref().as_array();
        let items = list.ok_or_else(|| self.must_be("a list"))?.iter();
        Ok(items.map(|value| Self { value, ..self }).collect())
    }

    /// Whether the key is there, and true.
    pub fn flag(self, key: &'a str) -> Result<bool> {
        self.get(key).map_or(Ok(false), |item| {
            (item.value.get_ref().as_bool()).ok_or_else(|| item.must_be("true or false"))
        })
    }

    pub fn text(self) -> Result<&'a str> {
        (self.value.get_ref().as_str()).ok_or_else(|| self.must_be("a string"))
    }

    pub fn parse<T: FromStr<Err: Display>>(self) -> Result<T> {
        self.check(self.text()?.parse())
    }

    /// Text in which `${NAME}` and `${NAME:-default}` stand for environment variables.
    pub fn setting(self) -> Result<String> {
        let (mut expanded, mut rest) = (String::new(), self.text()?);
        while let Some((before, after)) = rest.split_once("${") {
            let unclosed = || self.mistake("a ${ has no }");
            let (variable, after) = after.split_once('}').ok_or_else(unclosed)?;
            let (name, default) = (variable.split_once(":-"))
                .map_or((variable, None), |(name, default)| (name, Some(default)));
            let value = env::var(name).ok().filter(|value| !value.is_empty());
            let unset = || self.mistake(format_args!("the variable {} is not set", quoted(name)));
            expanded.extend([before, value.as_deref().or(default).ok_or_else(unset)?]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    pub fn duration(self) -> Result<std::time::Duration> {
        let parsed = OptionValue::parse(self.text().unwrap_or_default());
        parsed.map_err(|wanted| self.must_be(&wanted))
    }

    /// Sets the option that this entry names.
    pub fn set_in(self, options: &mut Options) -> Result<()> {
        let text = match self.value()? {
            Value::Bool(flag) => flag.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Long(number) => number.to_string(),
            _ => self.setting()?,
        };
        self.check(options.set(self.key, &text))
    }

    pub fn value(self) -> Result<Value> {
        Ok(match self.value.get_ref() {
            DeValue::String(text) => Value::from(&**text),
            DeValue::Boolean(flag) => Value::Bool(*flag),
            DeValue::Integer(number) => {
                let number = self.check(i64::from_str_radix(number.as_str(), number.radix()))?;
                i32::try_from(number).map_or(Value::Long(number), Value::Int)
            }
            DeValue::Float(real) => Value::Double(self.check(real.as_str().parse())?),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Array(_) => {
                Value::List((self.items()?.into_iter().map(Self::value)).collect::<Result<_>>()?)
            }
            DeValue::Table(_) => {
                let entry = |item: Self| Ok((item.key.into(), item.value()?));
                Value::Map((self.entries()?.into_iter().map(entry)).collect::<Result<_>>()?)
            }
        })
    }
}
