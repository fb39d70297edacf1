//! The names by which a step speaks of the parts of a message.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, error};
use crate::message::{Field, Path};

/// A part of a message: a field such as `priority`, `properties`, `properties/NAME`, `body`, or
/// `body/PATH` with a path into the body's tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Place(pub(super) Part);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Field(Field),
    Properties,
    Property(String),
    Body(Path),
}

impl Place {
    /// The place called `name` within this one.
    pub(super) fn child(&self, name: &str) -> Result<Self> {
        match &self.0 {
            Part::Properties => Ok(Self(Part::Property(name.into()))),
            Part::Body(path) => Ok(Self(Part::Body(path.child(name)))),
            _ => Err(error!(
                InvalidArgument,
                "{self} has no parts; use properties, body or a path below body"
            )),
        }
    }

    pub(crate) fn field(&self) -> Option<Field> {
        match self.0 {
            Part::Field(field) => Some(field),
            _ => None,
        }
    }

    pub(super) fn is_in_body(&self) -> bool {
        matches!(self.0, Part::Body(_))
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        match self.field() {
            Some(field) if !field.info().writable => Err(error!(ReadOnly, "{self} is read-only")),
            _ => Ok(()),
        }
    }
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (root, below) = text.split_at(text.find(['/', '[']).unwrap_or(text.len()));
        Ok(Self(match (root, below, below.strip_prefix('/')) {
            ("body", ..) => Part::Body(below.parse()?),
            ("properties", "", _) => Part::Properties,
            ("properties", _, Some(name)) if !name.is_empty() => Part::Property(name.into()),
            _ => Part::Field(text.parse().map_err(|cause| {
                error!(
                    InvalidArgument,
                    "a place is a field, properties/NAME or body/PATH: {cause}"
                )
            })?),
        }))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Part::Field(field) => f.write_str(field.name()),
            Part::Properties => f.write_str("properties"),
            Part::Property(name) => write!(f, "properties/{name}"),
            Part::Body(path) => write!(f, "body{path}"),
        }
    }
}
