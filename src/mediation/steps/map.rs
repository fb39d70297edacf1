//! The step that reshapes a message.

use super::draft::Draft;
use super::place::Place;
use crate::error::Result;
use crate::mediation::{Failure, Handler, Outcome};
use crate::message::{Format, Rules, ValueType};
use crate::{Message, Value};

/// Makes changes to a message, in order.
#[derive(Default)]
pub struct Map {
    format: Option<Format>,
    changes: Vec<Change>,
}

/// One change that a [`Map`] makes.
#[derive(Clone, Debug)]
pub struct Change(Edit);

#[derive(Clone, Debug)]
enum Edit {
    Set(Place, Value),
    Copy(Transfer),
    Rename(Transfer),
    Delete(Place),
    Convert(Format),
}

/// A value's way from one place to another.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// Where it is.
    pub from: Place,
    /// Where it goes.
    pub to: Place,
    /// The type that it takes on the way, if nothing is lost.
    pub as_type: ValueType,
    /// What happens if it is not there.
    pub missing: Missing,
}

/// What a copy or rename does about a value that is not there.
#[derive(Clone, Debug)]
pub enum Missing {
    /// The message fails the step.
    Fail,
    /// Nothing.
    Skip,
    /// It uses this one.
    Default(Value),
}

impl Transfer {
    /// Of a value that must be there, and keeps its type.
    pub fn new(from: &str, to: &str) -> Result<Self> {
        Ok(Self {
            from: from.parse()?,
            to: to.parse()?,
            as_type: ValueType::Any,
            missing: Missing::Fail,
        })
    }

    fn apply(&self, draft: &mut Draft<'_>, is_move: bool) -> Result<()> {
        let found = match self.missing {
            Missing::Fail => Some(draft.require(&self.from)?),
            _ => draft.get(&self.from)?,
        };
        let value = match (found, &self.missing) {
            (Some(value), _) if is_move => draft.vacate(&self.from, &self.to).map(|()| value)?,
            (Some(value), _) => value,
            (None, Missing::Default(value)) => value.clone(),
            (None, _) => return Ok(()),
        };
        let typed = match (self.as_type, value.as_digits()) {
            (ValueType::Any, _) => Ok(value),
            _ if value == Value::Null => Ok(value),
            (ValueType::String, Some(digits)) => Ok(digits.into()),
            (wanted, _) => value.rounded().convert(wanted, Rules::Lossless),
        };
        draft.set(&self.to, typed.map_err(|cause| cause.context(&self.from))?)
    }
}

impl Change {
    /// Puts a value in a place. One that a field or property could never take is refused here.
    pub fn set(place: Place, value: impl Into<Value>) -> Result<Self> {
        let value = value.into();
        if !place.is_in_body() {
            Draft::new(&mut Message::new(), None)?.set(&place, value.clone())?;
        }
        Ok(Self(Edit::Set(place, value)))
    }

    /// Copies a value.
    pub fn copy(transfer: Transfer) -> Result<Self> {
        transfer.to.check_writable()?;
        Ok(Self(Edit::Copy(transfer)))
    }

    /// Moves a value.
    pub fn rename(transfer: Transfer) -> Result<Self> {
        transfer.from.check_writable()?;
        transfer.to.check_writable()?;
        Ok(Self(Edit::Rename(transfer)))
    }

    /// Removes a value, if it is there.
    pub fn delete(place: Place) -> Result<Self> {
        place.check_writable()?;
        Ok(Self(Edit::Delete(place)))
    }

    /// Gives the body another format.
    pub fn convert(format: &str) -> Result<Self> {
        Format::known(format).map(|format| Self(Edit::Convert(format)))
    }
}

impl Map {
    /// A map with no changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads each body as this format, whatever its message says. One that does not match fails.
    pub fn reading(self, format: &str) -> Result<Self> {
        let format = Some(Format::known(format)?);
        Ok(Self { format, ..self })
    }

    /// Adds a change.
    pub fn then(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }
}

impl Handler for Map {
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure> {
        let mut draft = Draft::new(message, self.format.as_ref())?;
        for Change(edit) in &self.changes {
            match edit {
                Edit::Set(place, value) => draft.set(place, value.clone())?,
                Edit::Copy(transfer) => transfer.apply(&mut draft, false)?,
                Edit::Rename(transfer) => transfer.apply(&mut draft, true)?,
                Edit::Delete(place) => draft.delete(place)?,
                Edit::Convert(format) => draft.convert(format)?,
            }
        }
        draft.finish()?;
        Ok(Outcome::Continue)
    }
}
