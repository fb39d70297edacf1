//! Paths into a tree, such as `order/items[1]/sku`.

use std::fmt;
use std::mem::take;
use std::str::FromStr;

use crate::amqp::MAX_DEPTH;
use crate::error::{Error, Result, error};
use crate::message::dump::quoted;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Path {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Name(String),
    /// From 0, though it is written from 1.
    Index(usize),
}

impl Path {
    pub fn is_whole(&self) -> bool {
        self.steps.is_empty()
    }

    /// The path to `name` within this one.
    pub fn child(&self, name: &str) -> Self {
        Self {
            text: format!("{}/{name}", self.text),
            steps: [&self.steps[..], &[Step::Name(name.into())]].concat(),
        }
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The steps, less the `data/value` under which SIBus shows a JMS body.
    pub(super) fn without_data_value(&self) -> &[Step] {
        match &self.steps[..] {
            [Step::Name(data), Step::Name(value), rest @ ..]
                if data == "data" && value == "value" =>
            {
                rest
            }
            all => all,
        }
    }

    pub(super) fn blame(&self, cause: Error) -> Error {
        match self.is_whole() {
            true => cause,
            false => cause.context(format_args!("the path {}", quoted(&self.text))),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match steps(text.strip_prefix('/').unwrap_or(text)) {
            Ok(steps) => Ok(Self {
                text: text.into(),
                steps,
            }),
            Err(fault) => Err(error!(InvalidArgument, "the path {} {fault}", quoted(text))),
        }
    }
}

fn steps(text: &str) -> Result<Vec<Step>, String> {
    let (mut steps, mut name, mut rest) = (Vec::new(), String::new(), text.chars());
    let mut follows_index = false;
    while !text.is_empty() {
        let next = rest.next();
        if matches!(next, None | Some('/' | '[')) && !name.is_empty() {
            steps.push(Step::Name(take(&mut name)));
        } else if matches!(next, None | Some('/')) && !follows_index {
            return Err("has an empty name".into());
        }
        // An XML element and its index are two steps, and one level.
        if steps.len() > 2 * MAX_DEPTH + 1 {
            return Err(format!("is past the limit of {MAX_DEPTH} levels"));
        }
        match next {
            None => break,
            Some('/') => follows_index = false,
            Some('[') => {
                let (digits, after) = rest.as_str().split_once(']').ok_or("lacks a ]")?;
                let index = digits.parse::<usize>().ok().and_then(|n| n.checked_sub(1));
                steps.push(Step::Index(
                    index.ok_or("has a bad index; the first item is [1]")?,
                ));
                (rest, follows_index) = (after.chars(), true);
            }
            Some(_) if follows_index => return Err("lacks a / after an index".into()),
            Some('\\') => name.push(rest.next().ok_or("ends with a backslash")?),
            Some(character) => name.push(character),
        }
    }
    Ok(steps)
}

/// The error for an index that is more than one past the end.
pub(super) fn leaves_a_gap(index: usize, count: usize) -> Error {
    error!(
        InvalidArgument,
        "[{}] would leave a gap; the next free place is [{}]",
        index + 1,
        count + 1
    )
}
