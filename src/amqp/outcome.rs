//! What became of a delivery, and the messages that control a transaction.

use bytes::Bytes;

use super::code::*;
use super::composite::{FieldReader, FieldWriter, unexpected};
use super::{Condition, Field, Fields, Reader, Value, Writer};
use crate::error::Result;

/// The end of a delivery.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Processed.
    Accepted,
    /// Invalid, and not worth another try.
    Rejected(Option<Box<Condition>>),
    /// Handed back untouched.
    Released,
    /// Handed back with a remark.
    Modified {
        /// It counts as a failed delivery.
        delivery_failed: bool,
        /// It must not come to this link again.
        undeliverable_here: bool,
        /// Annotations to add to the message, if there are any.
        annotations: Option<Box<Fields>>,
    },
    /// A transaction has begun, with this id.
    Declared(Bytes),
}

impl Outcome {
    /// Handed back as a failed delivery, to be tried again.
    pub const FAILED: Self = Self::Modified {
        delivery_failed: true,
        undeliverable_here: false,
        annotations: None,
    };
}

impl Field for Outcome {
    fn read(reader: &mut Reader) -> Result<Self> {
        let descriptor = reader.descriptor()?;
        let mut fields = FieldReader::new(reader)?;
        let outcome = match descriptor {
            ACCEPTED => Self::Accepted,
            REJECTED => Self::Rejected(fields.next("Rejected.error")?),
            RELEASED => Self::Released,
            MODIFIED => Self::Modified {
                delivery_failed: fields.next("Modified.delivery_failed")?,
                undeliverable_here: fields.next("Modified.undeliverable_here")?,
                annotations: (fields
                    .next::<Option<Box<Fields>>>("Modified.message_annotations")?)
                .filter(|it| !it.0.is_empty()),
            },
            DECLARED => Self::Declared(fields.next("Declared.txn_id")?),
            _ => return Err(unexpected("outcome")),
        };
        fields.finish()?;
        Ok(outcome)
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Accepted => FieldWriter::write(out, ACCEPTED, |_| {}),
            Self::Rejected(error) => FieldWriter::write(out, REJECTED, |f| f.next(error)),
            Self::Released => FieldWriter::write(out, RELEASED, |_| {}),
            Self::Modified {
                delivery_failed,
                undeliverable_here,
                annotations,
            } => FieldWriter::write(out, MODIFIED, |fields| {
                fields.next(delivery_failed);
                fields.next(undeliverable_here);
                fields.next(annotations);
            }),
            Self::Declared(id) => FieldWriter::write(out, DECLARED, |f| f.next(id)),
        }
    }
}

/// An outcome, the transaction that a delivery belongs to, both or neither.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeliveryState {
    /// The id of the transaction.
    pub transaction: Option<Bytes>,
    /// The outcome, which within a transaction takes effect on commit.
    pub outcome: Option<Outcome>,
}

impl From<Outcome> for DeliveryState {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        Self {
            transaction: None,
            outcome: Some(outcome),
        }
    }
}

impl Field for DeliveryState {
    fn read(reader: &mut Reader) -> Result<Self> {
        let mut ahead = *reader;
        match ahead.descriptor()? {
            TRANSACTIONAL_STATE => {
                *reader = ahead;
                let mut fields = FieldReader::new(reader)?;
                let transaction = Some(fields.next("TransactionalState.txn_id")?);
                let outcome = fields.next("TransactionalState.outcome")?;
                fields.finish()?;
                Ok(Self {
                    transaction,
                    outcome,
                })
            }
            // Progress within a delivery matters only to link resumption.
            RECEIVED => reader.skip().map(|_| Self::default()),
            _ => Outcome::read(reader).map(Self::from),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match &self.transaction {
            Some(id) => FieldWriter::write(out, TRANSACTIONAL_STATE, |fields| {
                fields.next(id);
                fields.next(&self.outcome);
            }),
            None => self.outcome.write(out),
        }
    }

    #[inline]
    fn absent() -> Option<Self> {
        Some(Self::default())
    }

    #[inline]
    fn is_absent(&self) -> bool {
        self.transaction.is_none() && self.outcome.is_none()
    }
}

/// A message to a transaction coordinator.
#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// Begins a local transaction.
    Declare,
    /// Ends a transaction.
    Discharge {
        /// The id that its declaration gave.
        transaction: Bytes,
        /// Roll back, not commit.
        fail: bool,
    },
}

impl Control {
    /// The whole message.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_descriptor(AMQP_VALUE);
        match self {
            Self::Declare => FieldWriter::write(&mut out, DECLARE, |_| {}),
            Self::Discharge { transaction, fail } => {
                FieldWriter::write(&mut out, DISCHARGE, |fields| {
                    fields.next(transaction);
                    // Spelt out even when false, which some coordinators do not assume.
                    fields.next(&Some(*fail));
                });
            }
        }
        out
    }

    /// Reads a whole message.
    pub fn decode(message: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(message);
        while reader.descriptor()? != AMQP_VALUE {
            reader.skip()?;
        }
        match reader.descriptor()? {
            DECLARE => match reader.value()? {
                Value::List(fields) if fields.first().is_some_and(|id| *id != Value::Null) => Err(
                    unexpected("declare of a local transaction, with no global id"),
                ),
                _ => Ok(Self::Declare),
            },
            DISCHARGE => {
                let mut fields = FieldReader::new(&mut reader)?;
                Ok(Self::Discharge {
                    transaction: fields.next("Discharge.txn_id")?,
                    fail: fields.next("Discharge.fail")?,
                })
            }
            _ => Err(unexpected("declare or discharge")),
        }
    }
}
