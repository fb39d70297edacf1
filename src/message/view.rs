//! Reading fields and properties, alike from a live message and from encoded sections.

use super::datum::{long, text};
use super::field::FromDatum;
use super::slots::{Index, Slot};
use super::table::Entries;
use super::wire::{Header, NESTED_PROPERTIES, REVERSE_PATH, SYSTEM_ID, listed_bytes};
use super::{
    Datum, DeliveryMode, Destination, DestinationKind, Field, Kind, Message, Origin, Place,
    SystemId, jms, now,
};
use crate::amqp::{Reader, Token, Value, utf8};
use crate::error::{Result, error};

/// The fields and properties of a [`Message`] or of [`super::Sections`].
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) header: &'a Header,
    pub(super) index: &'a Index,
    pub(super) list: &'a [u8],
    pub(super) annotations: Entries<'a>,
    pub(super) given: Entries<'a>,
    pub(super) properties: Entries<'a>,
    pub(super) message: Option<&'a Message>,
}

impl Message {
    /// The view that selectors read. That of a malformed message has nothing set.
    #[inline(always)]
    pub(crate) fn view(&self) -> View<'_> {
        View {
            header: &self.header,
            index: &self.slots.index,
            list: &self.slots.list,
            annotations: self.annotations.entries(),
            given: self.given.entries(),
            properties: self.properties.entries(),
            message: Some(self),
        }
    }

    /// Any field's value, or its default; `None` if it has neither. Times and durations are longs,
    /// and choices such as the reliability are their names.
    pub fn get(&self, field: Field) -> Result<Option<Value>> {
        self.read(field)?.map(Datum::into_value).transpose()
    }

    /// Whether a field is set, as opposed to reading as its default.
    pub fn has(&self, field: Field) -> Result<bool> {
        self.readable()?;
        Ok(self.view().stored(field)?.is_some())
    }

    /// Gives `visit` each of `fields` that is set. It is much quicker than asking for each in turn.
    pub fn visit_fields(
        &self,
        fields: &[Field],
        mut visit: impl FnMut(Field, Value),
    ) -> Result<()> {
        self.readable()?;
        let (view, is_annotated) = (self.view(), !self.annotations.is_empty());
        for &field in fields {
            if (is_annotated || !matches!(field.info().place, Place::Annotation(_)))
                && let Some(value) = view.stored(field)?
            {
                visit(field, value.into_value()?);
            }
        }
        Ok(())
    }

    /// As [`Self::get`], but borrowing. The text of an id is not yet checked.
    pub(crate) fn read(&self, field: Field) -> Result<Option<Datum<'_>>> {
        self.readable()?;
        self.view().read(field)
    }
}

impl<'a> View<'a> {
    /// An application property; for a nested one, the token that starts it.
    #[inline(always)]
    pub fn property(&self, name: &str) -> Option<Token<'a>> {
        match self.properties.get(name.as_bytes()).ok()? {
            Some(encoded) => Reader::new(encoded).token().ok(),
            None => self.nested_property(name),
        }
    }

    #[inline(never)]
    fn nested_property(&self, name: &str) -> Option<Token<'a>> {
        let mut map = Reader::new(self.annotations.get(NESTED_PROPERTIES.as_bytes()).ok()??);
        map.token().ok()?;
        Reader::new(Entries::Flat(map.rest()).get(name.as_bytes()).ok()??)
            .token()
            .ok()
    }

    /// A field's value, or its default.
    pub fn read(&self, field: Field) -> Result<Option<Datum<'a>>> {
        Ok(match (self.stored(field)?, field, self.message) {
            (None, Field::Format, Some(message)) => Some(message.body.default_format().into()),
            (value, ..) => value.or_else(|| field.default()),
        })
    }

    /// A field's value if it is set.
    pub(super) fn stored(&self, field: Field) -> Result<Option<Datum<'a>>> {
        self.find(field)
            .map_err(|cause| error!(Malformed, "{}: {cause}", field.name()))
    }

    fn find(&self, field: Field) -> Result<Option<Datum<'a>>> {
        let header = self.header;
        let kind = field.info().kind;
        let arrival = self
            .message
            .map(|m| &m.state)
            .filter(|state| state.received);
        let count = Some(i64::from(header.delivery_count)).filter(|count| *count > 0);
        Ok(match field {
            Field::Id => self.slot(Slot::MessageId, Kind::Any)?,
            Field::CorrelationId => self.slot(Slot::CorrelationId, Kind::Any)?,
            Field::ApiMessageId => self.find(Field::Id)?.map(Datum::into_text),
            Field::ApiCorrelationId => self.find(Field::CorrelationId)?.map(Datum::into_text),
            Field::JmsMessageId => self.find(Field::Id)?.map(|id| jms::id_to_jms(id, true)),
            Field::JmsCorrelationId => self
                .find(Field::CorrelationId)?
                .map(|id| jms::id_to_jms(id, false)),
            Field::Type => self.slot(Slot::Subject, kind)?,
            Field::GroupId => self.slot(Slot::GroupId, kind)?,
            Field::GroupSequence => self.slot(Slot::GroupSequence, kind)?,
            Field::ContentType => self.slot(Slot::ContentType, kind)?,
            Field::ContentEncoding => self.slot(Slot::ContentEncoding, kind)?,
            Field::Timestamp => self.slot(Slot::CreationTime, kind)?,
            Field::UserId => match self.index.token(self.list, Slot::UserId) {
                Some(Token::Binary(user)) => Some(utf8(user)?.into()),
                _ => self.slot(Slot::UserId, kind)?,
            },
            Field::Destination => self.destination()?.as_ref().map(Datum::from),
            Field::ReplyTo => self.reply_to()?.as_ref().map(Datum::from),
            Field::TopicSuffix => self.topic_suffix()?.map(Datum::from),
            Field::ReversePath => self.reverse_path()?.map(|path| path[..].into()),
            Field::Priority => header.priority.map(|p| i64::from(p).into()),
            Field::JmsPriority => header.priority.map(|p| i64::from(p.min(9)).into()),
            Field::Reliability => header.reliability.map(Datum::from),
            Field::DeliveryMode => header.reliability.map(|r| DeliveryMode::from(r).into()),
            Field::Persistent => header.reliability.map(|r| r.is_persistent().into()),
            Field::JmsDeliveryMode => header
                .reliability
                .map(|r| (1 + i64::from(r.is_persistent())).into()),
            Field::Ttl => header.ttl.map(Datum::from),
            Field::Expiration => self.expiration().map(Datum::from),
            Field::RemainingTtl => self.remaining_ttl().map(Datum::from),
            Field::DeliveryTime => header.delivery_time.map(Datum::from),
            Field::JmsDeliveryTime => self
                .find(Field::DeliveryTime)?
                .or(self.find(Field::Timestamp)?),
            Field::Redelivered => count.map(|_| true.into()),
            Field::RedeliveryCount => count.map(Datum::from),
            Field::SystemId => match value_of(self.given, SYSTEM_ID, Kind::Any)? {
                Some(Datum::Scalar(Token::Uuid(bits))) => Some(
                    SystemId::from_bits(u128::from_be_bytes(*bits))
                        .to_string()
                        .into(),
                ),
                _ => None,
            },
            Field::BodyType => self.message.map(|message| message.body.kind.into()),
            Field::CorrelationKey => self
                .message
                .and_then(Message::local_key)
                .cloned()
                .map(Datum::from),
            Field::ReceiveTimestamp => arrival.map(|state| state.receive_timestamp.into()),
            Field::InternalDiscard => arrival.filter(|s| s.internal_discard).map(|_| true.into()),
            Field::DeliveryId => arrival.map(|state| state.delivery_id.cast_signed().into()),
            Field::ConsumerIds => {
                arrival.map(|s| vec![Value::Long(s.consumer_id.cast_signed())].into())
            }
            _ => match field.info().place {
                Place::Annotation(key) => value_of(self.annotations, key, kind)?,
                Place::Given(key) => value_of(self.given, key, kind)?,
                // A client that knows no annotations passes on only the property.
                Place::Mirrored(key, property) => value_of(self.annotations, key, kind)?
                    .or_else(|| value_of(self.properties, property, kind).ok()?),
                _ => None,
            },
        })
    }

    fn slot(&self, slot: Slot, kind: Kind) -> Result<Option<Datum<'a>>> {
        decode_as(self.index.from(self.list, slot as usize), kind)
    }

    fn origin(&self) -> Option<&'a Origin> {
        self.message
            .filter(|message| message.state.received)?
            .origin
            .as_deref()
    }

    fn destination(&self) -> Result<Option<Destination>> {
        let to = self.address(Slot::To, self.header.destination_kind, "x-opt-to-type")?;
        Ok(to.or_else(|| Some(self.origin()?.destination.clone())))
    }

    fn reply_to(&self) -> Result<Option<Destination>> {
        self.address(Slot::ReplyTo, self.header.reply_kind, "x-opt-reply-type")
    }

    /// Whether it is left to each receiver to take `reply_to` for a queue or for a topic.
    pub(crate) fn is_reply_kind_open(&self) -> bool {
        let address = self.index.token(self.list, Slot::ReplyTo).and_then(text);
        let is_spelt = |it: &str| it.contains("://") && it.parse::<Destination>().is_ok();
        self.header.reply_kind.is_none()
            && address.is_some_and(|address| !is_spelt(address))
            && self.old_kind("x-opt-reply-type").is_none()
    }

    /// The destination in a slot. A sender that gives no kind may have spelt it into the address;
    /// failing that, it is of the same kind as the consumer's destination.
    fn address(
        &self,
        slot: Slot,
        kind: Option<DestinationKind>,
        old_key: &str,
    ) -> Result<Option<Destination>> {
        let address = self.index.token(self.list, slot).and_then(text);
        let Some(address) = address.filter(|address| !address.is_empty()) else {
            return Ok(None);
        };
        let spelt = address
            .contains("://")
            .then(|| address.parse::<Destination>().ok())
            .flatten();
        let kind = kind.or_else(|| self.old_kind(old_key));
        if let Some(spelt) = spelt.filter(|spelt| kind.is_none_or(|kind| kind == spelt.kind())) {
            return Ok(Some(spelt));
        }
        let kind = kind.unwrap_or_else(|| match self.origin().map(|o| o.destination.kind()) {
            _ if address.starts_with('/') => DestinationKind::Address,
            Some(DestinationKind::Address) => DestinationKind::Address,
            Some(kind) if kind.is_topic() => DestinationKind::Topic,
            _ => DestinationKind::Queue,
        });
        Destination::new(kind, address).map(Some)
    }

    /// The kind as older JMS clients give it: a list such as `temporary,queue`.
    fn old_kind(&self, key: &str) -> Option<DestinationKind> {
        let words = value_of(self.annotations, key, Kind::Text).ok()??;
        let has = |word| {
            words
                .text()
                .is_some_and(|words| words.split(',').any(|w| w.trim() == word))
        };
        let position = usize::from(has("topic")) + 2 * usize::from(has("temporary"));
        (has("queue") || has("topic")).then_some(DestinationKind::ALL[position])
    }

    fn topic_suffix(&self) -> Result<Option<String>> {
        let topic = self.destination()?.filter(|to| to.kind().is_topic());
        Ok(topic.zip(self.origin()).and_then(|(topic, origin)| {
            let prefix =
                Some(origin.reply_prefix.trim_end_matches('/')).filter(|p| !p.is_empty())?;
            Some(
                topic
                    .name()
                    .strip_prefix(prefix)?
                    .strip_prefix('/')?
                    .to_owned(),
            )
        }))
    }

    fn reverse_path(&self) -> Result<Option<Vec<Destination>>> {
        let before = value_of(self.annotations, REVERSE_PATH, Kind::Destinations)?;
        let mut path = before.map(Vec::from_datum).transpose()?;
        if let Some(last) = self.reply_to()? {
            path.get_or_insert_default().push(last);
        }
        Ok(path)
    }

    fn deadline(&self) -> Option<i64> {
        self.message
            .map(|message| message.state.deadline)
            .filter(|deadline| *deadline != 0)
    }

    pub(super) fn expiration(&self) -> Option<i64> {
        self.deadline()
            .or_else(|| long(self.index.token(self.list, Slot::AbsoluteExpiryTime)?))
    }

    fn remaining_ttl(&self) -> Option<i64> {
        let unsent_ttl = self
            .header
            .ttl
            .filter(|ttl| *ttl > 0 && self.deadline().is_none());
        let expiration = self.expiration().filter(|time| *time != 0);
        unsent_ttl.or_else(|| Some(expiration?.saturating_sub(now()).max(0)))
    }
}

fn value_of<'a>(entries: Entries<'a>, key: &str, kind: Kind) -> Result<Option<Datum<'a>>> {
    let encoded = entries.get(key.as_bytes())?;
    match encoded
        .filter(|_| kind == Kind::Bytes)
        .and_then(listed_bytes)
    {
        Some(bytes) => Ok(Some(bytes.into())),
        None => decode_as(encoded, kind),
    }
}

fn decode_as(encoded: Option<&[u8]>, kind: Kind) -> Result<Option<Datum<'_>>> {
    let value = encoded.map(Datum::decode).transpose()?;
    value
        .filter(|value| *value != Datum::NULL)
        .map(|value| kind.coerce(value))
        .transpose()
}
