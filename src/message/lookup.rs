//! Shortcuts to the values that selectors mostly read. They save half the time of [`View::select`],
//! which defines what a name means.

use super::Identifier;
use super::slots::Slot;
use super::table::Entries;
use super::view::View;
use crate::amqp::Reader;
use crate::amqp::code::{NULL, STRING8, UBYTE};

const PERSISTENT: &[u8] = b"\xa1\x0aPERSISTENT";
const NON_PERSISTENT: &[u8] = b"\xa1\x0eNON_PERSISTENT";

static PRIORITIES: [[u8; 2]; 10] = {
    let mut encodings = [[UBYTE, 0]; 10];
    let mut priority = 0;
    while priority < encodings.len() {
        encodings[priority][1] = priority as u8;
        priority += 1;
    }
    encodings
};

/// A name in a selector, and the quickest way to its value.
pub(crate) struct Lookup {
    pub identifier: Identifier,
    shortcut: Shortcut,
}

/// For a name that is not a property's.
enum Shortcut {
    Text(Slot),
    Priority,
    DeliveryMode,
    None,
}

impl Lookup {
    pub fn new(name: &str) -> Self {
        let identifier = Identifier::resolve(name);
        let shortcut = match name {
            "JMSType" => Shortcut::Text(Slot::Subject),
            "JMSMessageID" => Shortcut::Text(Slot::MessageId),
            "JMSCorrelationID" => Shortcut::Text(Slot::CorrelationId),
            "JMSXGroupID" => Shortcut::Text(Slot::GroupId),
            "JMSPriority" => Shortcut::Priority,
            "JMSDeliveryMode" => Shortcut::DeliveryMode,
            _ => Shortcut::None,
        };
        Self {
            identifier,
            shortcut,
        }
    }

    /// Bytes that start with the encoded value, or `None` if it takes [`View::select`].
    #[inline(always)]
    pub fn encoded<'a>(&self, view: &View<'a>) -> Option<&'a [u8]> {
        if let Identifier::Property(name) = &self.identifier {
            return property(view, name.as_bytes());
        }
        match &self.shortcut {
            Shortcut::Text(slot) => match view.index.from(view.list, *slot as usize) {
                None => Some(&[NULL]),
                text => text.filter(|text| text.first() == Some(&STRING8)),
            },
            Shortcut::Priority => {
                Some(PRIORITIES.get(usize::from(view.header.priority.unwrap_or(4)))?)
            }
            Shortcut::DeliveryMode => match view.header.reliability?.is_persistent() {
                true => Some(PERSISTENT),
                false => Some(NON_PERSISTENT),
            },
            Shortcut::None => None,
        }
    }
}

#[inline(always)]
fn property<'a>(view: &View<'a>, name: &[u8]) -> Option<&'a [u8]> {
    let Entries::Flat(mut rest) = view.properties else {
        return None;
    };
    while let [STRING8, len, after @ ..] = rest {
        let (key, value) = after.split_at_checked(usize::from(*len))?;
        if same_text(key, name) {
            return Some(value);
        }
        let mut reader = Reader::new(value);
        reader.skip().ok()?;
        rest = reader.rest();
    }
    // A nested property is among the annotations.
    (rest.is_empty() && matches!(view.annotations, Entries::Flat([]))).then_some(&[NULL])
}

/// Equality without the call to `memcmp`, which costs more than comparing a short text.
#[inline(always)]
pub(crate) fn same_text(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amqp::{Token, Value};
    use crate::message::{Datum, Field, Message, Sections};

    /// Each differs from the one before in one field or property.
    fn messages() -> crate::Result<Vec<Message>> {
        let mut message = Message::new();
        let mut messages = vec![message.clone()];
        let long = "x".repeat(300);
        let texts = [Field::Type, Field::Id, Field::CorrelationId, Field::GroupId];
        let changes = (["short", &long].into_iter())
            .flat_map(|text| texts.map(|field| (field, Datum::from(text))))
            .chain((0..12).map(|priority| (Field::Priority, priority.into())))
            .chain([false, true].map(|flag| (Field::Persistent, flag.into())))
            .chain([(Field::CorrelationId, 7_u64.into())]);
        for (field, value) in changes {
            message.set(field, value)?;
            messages.push(message.clone());
        }
        let nested = Value::List(vec![Value::Null]);
        for (name, value) in [("a", Value::Null), ("b", Value::Int(1)), ("c", nested)] {
            message.set_property(name, value)?;
            messages.push(message.clone());
        }
        Ok(messages)
    }

    #[test]
    fn a_shortcut_finds_what_select_finds() {
        let names =
            "a b c JMSType JMSMessageID JMSCorrelationID JMSXGroupID JMSPriority JMSDeliveryMode";
        let messages = messages().unwrap();
        for name in names.split(' ') {
            let (lookup, mut taken) = (Lookup::new(name), 0);
            for message in &messages {
                let bytes = message.encode().unwrap();
                let sections = Sections::parse(bytes[..].into()).unwrap();
                for view in [message.view(), sections.view()] {
                    let Some(encoded) = lookup.encoded(&view) else {
                        continue;
                    };
                    let selected = view.select(&lookup.identifier).unwrap_or(Datum::NULL);
                    match Reader::new(encoded).token().unwrap() {
                        Token::UByte(n) => assert_eq!(selected.integer(), Some(n.into())),
                        token => assert_eq!(selected.token(), token, "{name}"),
                    }
                    taken += 1;
                }
            }
            assert_ne!(taken, 0, "{name}");
        }
    }

    #[test]
    fn texts_that_differ_in_any_one_byte_are_not_the_same() {
        for len in 0..20 {
            let text = vec![b'a'; len];
            assert!(same_text(&text, &text) && !same_text(&text, &vec![b'a'; len + 1]));
            for at in 0..len {
                let mut other = text.clone();
                other[at] = b'b';
                assert!(!same_text(&text, &other), "byte {at} of {len}");
            }
        }
    }
}
