//! What describes a field: its type, its rule and its place.

use std::fmt;

use super::datum::long;
use super::dump::quoted;
use super::{BodyType, Datum, DeliveryMode, Destination, Reliability};
use crate::amqp::{Token, Value, utf8};
use crate::error::{Error, Result, error};

/// One row of the table of fields.
#[derive(Debug)]
pub struct FieldInfo {
    /// The name in every language, in `snake_case`.
    pub name: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// Its type.
    pub kind: Kind,
    /// What a value must satisfy beyond its type.
    pub rule: Rule,
    /// Whether an application can set it.
    pub writable: bool,
    /// Whether it reads as a value even when it is not set.
    pub has_default: bool,
    /// How it travels.
    pub place: Place,
}

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// True or false.
    Bool,
    /// A signed 64-bit integer.
    Int,
    /// Milliseconds since 1970.
    Time,
    /// Milliseconds.
    Duration,
    /// UTF-8.
    Text,
    /// Bytes.
    Bytes,
    /// A string, bytes, a UUID or an unsigned 64-bit integer.
    Id,
    /// A destination, which can also be given as its text.
    Destination,
    /// A list of destinations.
    Destinations,
    /// A list of integers.
    Ints,
    /// The name of a [`Reliability`].
    Reliability,
    /// The name of a [`DeliveryMode`].
    DeliveryMode,
    /// The name of a [`BodyType`].
    BodyType,
    /// Any value.
    Any,
}

/// What a field's value must satisfy beyond its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Nothing more.
    None,
    /// From the first number to the second, both included.
    Range(i64, i64),
    /// At most this many bytes.
    MaxBytes(usize),
    /// Fit for an HTTP header.
    HttpText,
    /// `ID:` and an even number of hex digits.
    HexId,
    /// As `HexId`, or any text that does not start with `ID:`.
    HexIdOrOther,
    /// Topic levels with no wildcard.
    Discriminator,
    /// What can follow a prefix in the name of a topic.
    Suffix,
}

/// How a field travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the AMQP header or properties, or in several places, as the text says.
    Standard(&'static str),
    /// As the message annotation with this key.
    Annotation(&'static str),
    /// As a message annotation, with a copy in the named property for JMS clients.
    Mirrored(&'static str, &'static str),
    /// As the delivery annotation with this key, which only the next hop sees.
    Given(&'static str),
    /// It is a view of the named field.
    ViewOf(&'static str),
    /// It is the named field as the JMS API shows it.
    JmsViewOf(&'static str),
    /// It never leaves the process.
    Local,
}

impl Place {
    /// The key of the annotation that holds it.
    #[inline]
    pub fn key(self) -> Option<&'static str> {
        match self {
            Self::Annotation(key) | Self::Mirrored(key, _) | Self::Given(key) => Some(key),
            _ => None,
        }
    }
}

impl Kind {
    /// Its name, in `snake_case`.
    pub fn name(self) -> String {
        match self {
            Self::DeliveryMode => "delivery_mode".into(),
            Self::BodyType => "body_type".into(),
            _ => format!("{self:?}").to_lowercase(),
        }
    }

    /// The names that a field of this kind can hold, if it holds one of a few.
    pub fn choices(self) -> &'static [&'static str] {
        match self {
            Self::Reliability => Reliability::NAMES,
            Self::DeliveryMode => DeliveryMode::NAMES,
            Self::BodyType => BodyType::NAMES,
            _ => &[],
        }
    }

    /// The value in the one form that fields of this kind have.
    pub(super) fn coerce(self, value: Datum<'_>) -> Result<Datum<'_>> {
        let wrong = || error!(InvalidArgument, "must be {self}, not {}", value.describe());
        let text = || value.text().ok_or_else(wrong);
        Ok(match (self, value.token()) {
            (Self::Any, _)
            | (Self::Bool, Token::Bool(_))
            | (Self::Text | Self::Id, Token::String(_))
            | (Self::Bytes | Self::Id, Token::Binary(_))
            | (Self::Id, Token::Uuid(_)) => value,
            (Self::Text | Self::Id, Token::Symbol(_)) => match value {
                Datum::Scalar(Token::Symbol(text)) => Datum::Scalar(Token::String(text)),
                _ => text()?.to_owned().into(),
            },
            (Self::Id, _) => {
                let number = value.integer().and_then(|n| u64::try_from(n).ok());
                number.ok_or_else(wrong)?.into()
            }
            (Self::Int | Self::Time | Self::Duration, token) => {
                long(token).ok_or_else(wrong)?.into()
            }
            (Self::Reliability, _) => text()?.parse::<Reliability>()?.into(),
            (Self::DeliveryMode, _) => text()?.parse::<DeliveryMode>()?.into(),
            (Self::BodyType, _) => text()?.parse::<BodyType>()?.into(),
            (Self::Destination, _) => (&Destination::from_datum(value)?).into(),
            (Self::Destinations, Token::List(_)) => {
                Vec::<Destination>::from_datum(value)?[..].into()
            }
            _ => return Err(wrong()),
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "true or false",
            Self::Int => "a 64-bit integer",
            Self::Time => "a time in milliseconds since 1970",
            Self::Duration => "a duration in milliseconds",
            Self::Text => "a string",
            Self::Bytes => "bytes",
            Self::Id => "a string, bytes, a UUID or an unsigned integer",
            Self::Destination => "a destination",
            Self::Destinations => "a list of destinations",
            Self::Ints => "a list of integers",
            Self::Any => "any value",
            _ => return write!(f, "one of {}", self.choices().join(", ")),
        })
    }
}

impl Rule {
    /// Refuses a value, already of the field's kind, that breaks the rule.
    pub(super) fn check(self, value: &Datum<'_>) -> Result<()> {
        let text = || value.text().unwrap_or_default();
        let allowed = match (self, value.token()) {
            (Self::Range(least, most), Token::Long(number)) => (least..=most).contains(&number),
            (Self::MaxBytes(most), Token::Binary(bytes)) => bytes.len() <= most,
            (Self::HttpText, _) => text().bytes().all(|b| matches!(b, b'\t' | b' '..=b'~')),
            (Self::HexId, _) => is_hex_id(text()),
            (Self::HexIdOrOther, _) => is_hex_id(text()) || !text().starts_with("ID:"),
            (Self::Discriminator, _) => text().split('/').all(is_level),
            (Self::Suffix, _) => Destination::new(super::DestinationKind::Topic, text()).is_ok(),
            _ => true,
        };
        if allowed {
            return Ok(());
        }
        Err(error!(
            InvalidArgument,
            "must be {self}, not {}",
            value.describe()
        ))
    }
}

fn is_hex_id(text: &str) -> bool {
    text.strip_prefix("ID:")
        .is_some_and(|hex| hex.len() % 2 == 0 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
}

fn is_level(level: &str) -> bool {
    !level.is_empty() && !level.starts_with('.') && !level.contains([':', '*'])
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => Ok(()),
            Self::Range(least, i64::MAX) => write!(f, "at least {least}"),
            Self::Range(i64::MIN, most) => write!(f, "at most {most}"),
            Self::Range(least, most) => write!(f, "{least} to {most}"),
            Self::MaxBytes(most) => write!(f, "at most {most} bytes"),
            Self::HttpText => f.write_str("printable ASCII"),
            Self::HexId => f.write_str("'ID:' and an even number of hex digits"),
            Self::HexIdOrOther => f.write_str(
                "'ID:' and an even number of hex digits, or a string that does not start with 'ID:'",
            ),
            Self::Discriminator => f.write_str(
                "levels between slashes that are not empty, do not start with '.', and hold no ':' or '*'",
            ),
            Self::Suffix => f.write_str("1 to 4096 bytes with no control characters"),
        }
    }
}

/// A Rust type that a field's value, already of the field's kind, converts into.
pub(super) trait FromDatum<'a>: Sized {
    fn from_datum(value: Datum<'a>) -> Result<Self>;
}

#[cold]
fn unexpected(value: &Datum<'_>, kind: Kind) -> Error {
    error!(InvalidArgument, "must be {kind}, not {}", value.describe())
}

macro_rules! from_datum {
    ($($type:ty, $kind:ident: $pattern:pat => $result:expr;)+) => {$(
        impl<'a> FromDatum<'a> for $type {
            #[inline]
            fn from_datum(value: Datum<'a>) -> Result<Self> {
                match value {
                    $pattern => $result,
                    _ => Err(unexpected(&value, Kind::$kind)),
                }
            }
        }
    )+};
}

from_datum! {
    bool, Bool: Datum::Scalar(Token::Bool(flag)) => Ok(flag);
    i64, Int: Datum::Scalar(Token::Long(number)) => Ok(number);
    &'a [u8], Bytes: Datum::Scalar(Token::Binary(bytes)) => Ok(bytes);
    Reliability, Reliability: Datum::Scalar(Token::String(name)) => utf8(name)?.parse();
    DeliveryMode, DeliveryMode: Datum::Scalar(Token::String(name)) => utf8(name)?.parse();
    BodyType, BodyType: Datum::Scalar(Token::String(name)) => utf8(name)?.parse();
    Vec<i64>, Ints: Datum::Owned(Value::List(values)) => {
        Ok(values.iter().filter_map(|value| long(value.token())).collect())
    };
    Vec<Destination>, Destinations: Datum::Owned(Value::List(values)) => {
        let entry = |(position, value): (usize, Value)| {
            Destination::from_datum(value.into()).map_err(|e| e.context(format!("entry {position}")))
        };
        values.into_iter().enumerate().map(entry).collect()
    };
}

impl<'a> FromDatum<'a> for std::borrow::Cow<'a, str> {
    fn from_datum(value: Datum<'a>) -> Result<Self> {
        match value {
            Datum::Scalar(Token::String(text)) => utf8(text).map(Self::Borrowed),
            Datum::Owned(Value::String(text)) => Ok(Self::Owned(text)),
            _ => Err(unexpected(&value, Kind::Text)),
        }
    }
}

impl FromDatum<'_> for Value {
    fn from_datum(value: Datum<'_>) -> Result<Self> {
        value.into_value()
    }
}

impl FromDatum<'_> for Destination {
    fn from_datum(value: Datum<'_>) -> Result<Self> {
        let text = match &value {
            Datum::Owned(value) => value.as_destination(),
            Datum::Scalar(_) => None,
        };
        text.or(value.text())
            .ok_or_else(|| unexpected(&value, Kind::Destination))?
            .parse()
    }
}

#[cold]
pub(super) fn unknown_field(name: &str) -> Error {
    error!(InvalidArgument, "a message has no field {}", quoted(name))
}
