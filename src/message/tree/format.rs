//! The names of formats, and which of them convert into which.

use std::fmt;
use std::str::FromStr;

use super::schema;
use crate::error::{Error, Result, error};
use crate::message::BodyType;
use crate::message::dump::quoted;

/// How a body reads as a tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Format {
    Jms(BodyType),
    /// With the name of a schema, if there is one.
    Json(Option<String>),
    Xml,
    Soap,
}

impl Format {
    /// A format whose schema, if it has one, is registered.
    pub fn known(name: &str) -> Result<Self> {
        let format: Self = name.parse()?;
        format.check_schema_exists().map(|()| format)
    }

    /// The type of body that it is written as.
    pub(super) fn body_type(&self) -> BodyType {
        match self {
            Self::Jms(kind) => *kind,
            _ => BodyType::Text,
        }
    }

    /// Whether its tree is one run of bytes.
    pub fn is_flat(&self) -> bool {
        matches!(
            self,
            Self::Jms(BodyType::Text | BodyType::Bytes | BodyType::Object)
        )
    }

    pub(super) fn has_syntax_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Json(_), Self::Json(_)) | (Self::Xml | Self::Soap, Self::Xml | Self::Soap) => {
                true
            }
            _ => self == other,
        }
    }

    pub(super) fn check_schema_exists(&self) -> Result<()> {
        match self {
            Self::Json(Some(name)) => schema::find(name).map(drop),
            _ => Ok(()),
        }
    }

    /// Refuses conversions that no content could make right.
    pub(super) fn check_conversion(&self, to: &Self) -> Result<()> {
        let (none, object) = (&Self::Jms(BodyType::None), &Self::Jms(BodyType::Object));
        let is_possible = match [self, to] {
            _ if self == to => true,
            both if both.contains(&object) => both.contains(&&Self::Jms(BodyType::Bytes)),
            both => !both.contains(&none),
        };
        match is_possible {
            true => Ok(()),
            false => Err(error!(
                FormatMismatch,
                "a body of the format {self} cannot be read as {to}"
            )),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = match text.split_once(':') {
            Some(("JMS", "")) => Some(Self::Jms(BodyType::None)),
            Some(("JMS", name)) => (BodyType::ALL[1..].iter())
                .find(|kind| kind.to_string() == name)
                .map(|kind| Self::Jms(*kind)),
            Some(("JSON", "")) => Some(Self::Json(None)),
            Some(("JSON", schema)) => Some(Self::Json(Some(schema.into()))),
            Some(("XML", "")) => Some(Self::Xml),
            Some(("SOAP", "")) => Some(Self::Soap),
            _ => None,
        };
        known.ok_or_else(|| {
            error!(
                UnsupportedFormat,
                "the format {} is not supported; the formats are JSON:, JSON:<schema>, XML:, SOAP:, \
                 JMS:, JMS:text, JMS:bytes, JMS:map, JMS:stream and JMS:object",
                quoted(text)
            )
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jms(BodyType::None) => f.write_str("JMS:"),
            Self::Jms(kind) => write!(f, "JMS:{kind}"),
            Self::Json(schema) => write!(f, "JSON:{}", schema.as_deref().unwrap_or_default()),
            Self::Xml => f.write_str("XML:"),
            Self::Soap => f.write_str("SOAP:"),
        }
    }
}
