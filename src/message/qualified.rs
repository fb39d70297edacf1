//! One namespace for properties and fields: `user.NAME`, and the `JMS*` and `SI_*` names.

use super::dump::quoted;
use super::{Datum, Field, Message, Reliability, Rules, ValueType, View, jms};
use crate::amqp::{Token, Value};
use crate::error::{Result, error};

/// What can be done with a qualified name besides reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It can be set and deleted, and a clear removes it.
    Property,
    /// It can be set and deleted, and survives a clear.
    Header,
    /// Nothing.
    ReadOnly,
}

/// How a name shows its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Same,
    /// As a 32-bit int, by reinterpreting the bits of a larger number.
    Int,
    /// As `Int`, or this number when not set.
    IntOr(i32),
    /// 0 when not set.
    LongOrZero,
    /// Counting from 1.
    DeliveryCount,
    /// `PERSISTENT` or `NON_PERSISTENT`.
    JmsMode,
    /// As SIBus spells a reliability.
    SibLevel,
    /// An id as a string.
    IdText,
    /// The name of the destination, or of the first of a path.
    Name,
    /// A list of one.
    List,
    /// The time from the timestamp to this one.
    Delay,
}

/// A name that is a view of a field.
#[derive(Debug)]
pub struct QualifiedName {
    /// As JMS or SIBus spells it.
    pub name: &'static str,
    /// What it shows.
    pub field: Field,
    /// What can be done with it.
    pub usage: Use,
    shape: Shape,
}

macro_rules! names {
    ($($name:literal $field:ident $usage:ident $shape:expr;)+) => {
        /// Every name that is a view of a field.
        pub static QUALIFIED_NAMES: &[QualifiedName] = {
            use Shape::*;
            &[$(QualifiedName { name: $name, field: Field::$field, usage: Use::$usage, shape: $shape }),+]
        };
    };
}

names! {
    "JMSType" Type Property Same;
    "JMSXUserID" UserId Property Same;
    "JMSXGroupID" GroupId Property Same;
    "JMSXGroupSeq" GroupSequence Property Int;
    "JMSXDeliveryCount" RedeliveryCount ReadOnly DeliveryCount;
    "JMSMessageID" Id Header IdText;
    "JMSCorrelationID" CorrelationId Header IdText;
    "JMSDeliveryMode" Persistent Header JmsMode;
    "JMSPriority" Priority Header IntOr(4);
    "JMSExpiration" Expiration Header LongOrZero;
    "JMSReplyTo" ReplyTo Header Same;
    "JMSDeliveryTime" JmsDeliveryTime ReadOnly Same;
    "JMSTimestamp" Timestamp ReadOnly LongOrZero;
    "JMSRedelivered" Redelivered ReadOnly Same;
    "JMSDestination" Destination ReadOnly Same;
    "SI_MessageID" ApiMessageId Header Same;
    "SI_CorrelationID" ApiCorrelationId Header Same;
    "SI_UserID" UserId Header Same;
    "SI_Reliability" Reliability Header SibLevel;
    "SI_ReplyReliability" ReplyReliability Header SibLevel;
    "SI_Discriminator" Discriminator Header Same;
    "SI_ReplyDiscriminator" ReplyDiscriminator Header Same;
    "SI_Priority" Priority Header IntOr(4);
    "SI_ReplyPriority" ReplyPriority Header Int;
    "SI_TimeToLive" Ttl Header LongOrZero;
    "SI_ReplyTimeToLive" ReplyTtl Header Same;
    "SI_DeliveryDelay" DeliveryTime ReadOnly Delay;
    "SI_NextDestination" ForwardPath ReadOnly Name;
    "SI_Format" Format ReadOnly Same;
    "SI_SystemMessageID" SystemId ReadOnly Same;
    "SI_RedeliveredCount" RedeliveryCount ReadOnly Int;
    "SI_ExceptionReason" DeadLetterCode ReadOnly Int;
    "SI_ExceptionTimestamp" DeadLetterTime ReadOnly Same;
    "SI_ExceptionInserts" DeadLetterReason ReadOnly List;
    "SI_ExceptionProblemDestination" DeadLetterOrigin ReadOnly Name;
    "SI_ExceptionProblemSubscription" DeadLetterSubscription ReadOnly Same;
    "JMS_IBM_ExceptionReason" DeadLetterCode ReadOnly Int;
    "JMS_IBM_ExceptionTimestamp" DeadLetterTime ReadOnly Same;
    "JMS_IBM_ExceptionMessage" DeadLetterReason ReadOnly Same;
    "JMS_IBM_ExceptionProblemDestination" DeadLetterOrigin ReadOnly Name;
    "JMS_IBM_ExceptionProblemSubscription" DeadLetterSubscription ReadOnly Same;
    "JMS_IBM_System_MessageID" SystemId ReadOnly Same;
}

/// Names that the specification defines and no message here has.
const NEVER_SET: [&str; 4] = [
    "JMSXProducerTXID",
    "JMSXConsumerTXID",
    "JMSXRcvTimestamp",
    "JMSXState",
];

/// In the order of [`Reliability`].
const SIB_LEVELS: [&str; 5] = [
    "BestEffortNonPersistent",
    "ExpressNonPersistent",
    "ReliableNonPersistent",
    "ReliablePersistent",
    "AssuredPersistent",
];

impl QualifiedName {
    pub(super) fn find(name: &str) -> Option<&'static Self> {
        QUALIFIED_NAMES
            .iter()
            .find(|qualified| qualified.name == name)
    }

    pub(super) fn read<'a>(&self, view: &View<'a>) -> Result<Option<Datum<'a>>> {
        let value = view.read(self.field)?;
        let number = value.as_ref().and_then(Datum::integer);
        Ok(match self.shape {
            Shape::Same => value,
            Shape::Int => number.map(|n| (n as i32).into()),
            Shape::IntOr(default) => Some(number.map_or(default, |n| n as i32).into()),
            Shape::LongOrZero => value.or(Some(0_i64.into())),
            Shape::DeliveryCount => number.map(|n| i32::try_from(n + 1).unwrap_or(i32::MAX).into()),
            Shape::JmsMode if value == Some(true.into()) => Some("PERSISTENT".into()),
            Shape::JmsMode => Some("NON_PERSISTENT".into()),
            Shape::SibLevel => {
                let name = value.as_ref().and_then(Datum::text);
                let level = Reliability::NAMES
                    .iter()
                    .position(|level| Some(*level) == name);
                level.map(|level| SIB_LEVELS[level].into())
            }
            Shape::IdText => value.map(|id| match id.token() {
                Token::String(_) => id,
                _ => jms::id_to_jms(id, false),
            }),
            Shape::Name => {
                let destination = match &value {
                    Some(Datum::Owned(Value::List(path))) => path.first(),
                    Some(Datum::Owned(destination)) => Some(destination),
                    _ => None,
                };
                let name = destination.and_then(|d| d.as_destination()?.split_once("://"));
                name.map(|(_, name)| name.to_owned().into())
            }
            Shape::List => value
                .map(Datum::into_value)
                .transpose()?
                .map(|v| vec![v].into()),
            Shape::Delay => {
                let sent = view.read(Field::Timestamp)?.and_then(|sent| sent.integer());
                Some(
                    number
                        .zip(sent)
                        .map_or(0, |(due, sent)| (due - sent).max(0) as i64)
                        .into(),
                )
            }
        })
    }

    pub(super) fn write(&self, message: &mut Message, value: Datum<'_>) -> Result<()> {
        if self.usage == Use::ReadOnly {
            return Err(error!(ReadOnly, "{} is read-only", self.name));
        }
        let level = SIB_LEVELS
            .iter()
            .position(|level| Some(*level) == value.text());
        let value = match (self.shape, value.token(), level) {
            (Shape::SibLevel, _, Some(level)) => Reliability::ALL[level].into(),
            (Shape::JmsMode, Token::String(b"PERSISTENT"), _) => true.into(),
            (Shape::JmsMode, Token::String(b"NON_PERSISTENT"), _) => false.into(),
            (Shape::JmsMode, Token::String(_), _) => {
                return Err(error!(
                    InvalidArgument,
                    "{} must be PERSISTENT or NON_PERSISTENT", self.name
                ));
            }
            (_, Token::Int(bits), _) if self.field == Field::GroupSequence => {
                bits.cast_unsigned().into()
            }
            _ => value,
        };
        message
            .set(self.field, value)
            .map_err(|cause| cause.context(self.name))
    }
}

/// The type of a name that is only carried, as the property of the same name.
fn carried(name: &str) -> Option<ValueType> {
    if let Some(report) = name.strip_prefix("SI_Report") {
        return match report {
            "Exception" | "Expiration" | "Expiry" | "COA" | "COD" => Some(ValueType::Byte),
            "PAN" | "NAN" | "PassMsgID" | "PassCorrelID" | "DiscardMsg" => Some(ValueType::Bool),
            "Feedback" => Some(ValueType::Int),
            _ => None,
        };
    }
    match name {
        "JMSXAppID" => Some(ValueType::String),
        _ => name.starts_with("JMS_IBM_").then_some(ValueType::Any),
    }
}

impl Message {
    /// The value of `user.NAME`, which is a property, or of a `JMS*` or `SI_*` name.
    pub fn get_qualified(&self, name: &str) -> Result<Option<Value>> {
        self.readable()?;
        match (QualifiedName::find(name), name.strip_prefix("user.")) {
            (Some(qualified), _) => qualified
                .read(&self.view())?
                .map(Datum::into_value)
                .transpose(),
            (_, Some(property)) => self.property(property),
            _ if carried(name).is_some() => self.property(name),
            _ => Ok(None),
        }
    }

    /// Sets a name that [`Self::get_qualified`] reads, unless it is read-only. Null deletes it.
    pub fn set_qualified<'a>(&mut self, name: &str, value: impl Into<Datum<'a>>) -> Result<()> {
        let value = value.into();
        if let Some(qualified) = QualifiedName::find(name) {
            return qualified.write(self, value);
        }
        let (property, value_type) = match (name.strip_prefix("user."), carried(name)) {
            (Some(property), _) => (property, ValueType::Any),
            (_, Some(value_type)) => (name, value_type),
            _ if NEVER_SET.contains(&name) => return Err(error!(ReadOnly, "{name} is read-only")),
            _ => {
                let hint = "a property's is user.NAME";
                return Err(error!(
                    InvalidArgument,
                    "{} is not a qualified name; {hint}",
                    quoted(name)
                ));
            }
        };
        if value.token() == Token::Null {
            return self.delete_property(property).map(drop);
        }
        let value = value.convert(value_type, Rules::Lossless);
        self.set_property(
            property,
            value.map_err(|cause| error!(InvalidArgument, "{name}: {cause}"))?,
        )
    }

    /// Deletes a name that [`Self::get_qualified`] reads, unless it is read-only.
    pub fn delete_qualified(&mut self, name: &str) -> Result<()> {
        self.set_qualified(name, Datum::NULL)
    }

    /// Deletes every property, and the names that act as properties.
    pub fn clear_qualified(&mut self) -> Result<()> {
        self.clear_properties()?;
        let mut cleared = QUALIFIED_NAMES
            .iter()
            .filter(|name| name.usage == Use::Property);
        cleared.try_for_each(|name| self.clear(name.field))
    }
}

/// A name in a selector, resolved once.
#[derive(Clone, Debug)]
pub(crate) enum Identifier {
    Property(Box<str>),
    Qualified(&'static QualifiedName),
    /// A field that JMS shows as a property, or in a form of its own.
    Field(Field),
}

impl Identifier {
    pub fn resolve(name: &str) -> Self {
        let mirrored = Field::mirrored().find(|(.., property)| *property == name);
        match (QualifiedName::find(name), mirrored) {
            _ if name == "JMSPriority" => Self::Field(Field::JmsPriority),
            (Some(qualified), _) => Self::Qualified(qualified),
            (_, Some((field, ..))) => Self::Field(field),
            _ => Self::Property(name.strip_prefix("user.").unwrap_or(name).into()),
        }
    }
}

impl<'a> View<'a> {
    /// What a selector sees under a name; `None` if it is missing or malformed. It allocates only
    /// for a destination, a system id, or an id that is not a string.
    #[inline(always)]
    pub fn select(&self, identifier: &Identifier) -> Option<Datum<'a>> {
        match identifier {
            Identifier::Property(name) => self.property(name).map(Datum::Scalar),
            Identifier::Qualified(qualified) => qualified.read(self).ok()?,
            Identifier::Field(field) => self.read(*field).ok()?,
        }
    }
}
