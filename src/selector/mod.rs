//! The message selector language of Jakarta Messaging 3.1.

mod evaluate;
mod lexer;
mod like;
mod number;
mod parser;
mod precedence;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use std::fmt;

use crate::error::{Result, error};
use crate::message::{Lookup, Message, Sections, View};
use tree::Condition;

/// The most bytes that a selector's text may take.
const MAX_LENGTH: usize = 64 << 10;

/// How deeply parentheses may nest, and how many `NOT`s or signs may stand in a row.
const MAX_NESTING: usize = 64;

/// A compiled condition on a message's fields and properties.
///
/// ```
/// let selector = ferrymq::Selector::compile("region LIKE 'eu%' AND qty > 10")?;
///
/// let mut message = ferrymq::Message::new();
/// message.set_property("region", "eu-west")?;
/// assert!(!selector.matches(&message));
/// message.set_property("qty", 12)?;
/// assert!(selector.matches(&message));
/// # Ok::<(), ferrymq::Error>(())
/// ```
pub struct Selector {
    text: Box<str>,
    condition: Option<Condition>,
    names: Box<[Lookup]>,
}

impl Selector {
    /// Checks and compiles a selector of up to 64 KiB. A blank one matches every message.
    ///
    /// An error gives the position of the fault and what was expected there.
    pub fn compile(text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            let (len, limit) = (text.len(), MAX_LENGTH >> 10);
            return Err(error!(
                InvalidArgument,
                "invalid selector: its {len} bytes are past the limit of {limit} KiB"
            ));
        }
        let (condition, names) = parser::parse(text)?;
        Ok(Self {
            text: text.into(),
            condition,
            names: names.into_iter().map(Lookup::new).collect(),
        })
    }

    /// The text that it was compiled from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is blank, and so matches every message.
    pub fn is_empty(&self) -> bool {
        self.condition.is_none()
    }

    /// Whether it is true of the message, rather than false or unknown.
    pub fn matches(&self, message: &Message) -> bool {
        self.matches_view(&message.view())
    }

    /// As [`Self::matches`], for a message that is still encoded.
    pub(crate) fn matches_sections(&self, sections: &Sections) -> bool {
        self.matches_view(&sections.view())
    }

    fn matches_view(&self, view: &View) -> bool {
        (self.condition.as_ref())
            .is_none_or(|condition| evaluate::is_true(condition, &self.names, view))
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.text).finish()
    }
}
