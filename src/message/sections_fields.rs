//! What the bus reads of an encoded message.

use super::datum::{long, text};
use super::slots::Slot;
use super::table::Entries;
use super::{DestinationKind, Field, Reliability, Sections, View};
use crate::amqp::{Reader, Token};

impl<'a> Sections<'a> {
    /// Every field and property, for a selector or for what has no method here.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        let others = if self.has_other_annotations {
            self.annotations
        } else {
            &[]
        };
        View {
            header: &self.header,
            index: &self.index,
            list: self.list,
            annotations: Entries::Flat(others),
            given: Entries::Flat(self.given.bytes),
            properties: Entries::Flat(self.properties.bytes),
            message: None,
        }
    }

    /// The offset, through head and tail, at which the body starts; the size if there is none.
    pub fn body_start(&self) -> usize {
        self.body_start
    }

    /// Whether the message asks to be stored.
    #[inline]
    pub fn durable(&self) -> bool {
        self.reliability().is_persistent()
    }

    /// `Express` for a message that says nothing.
    #[inline]
    pub fn reliability(&self) -> Reliability {
        self.header.reliability.unwrap_or_default()
    }

    /// 0 to 255; 4 when not set.
    #[inline]
    pub fn priority(&self) -> u8 {
        self.header.priority.unwrap_or(4)
    }

    /// How many earlier deliveries failed.
    #[inline]
    pub fn delivery_count(&self) -> u32 {
        self.header.delivery_count
    }

    /// Whether the sender put delivery annotations on it, which must not reach a consumer.
    #[inline]
    pub fn has_delivery_annotations(&self) -> bool {
        self.given.count > 0
    }

    /// The milliseconds that the header gives it to live, if any. A very long time to live travels
    /// only as an absolute expiry.
    #[inline]
    pub fn ttl(&self) -> Option<i64> {
        self.header.hop_ttl.map(i64::from).filter(|ttl| *ttl > 0)
    }

    #[inline(always)]
    fn time(&self, slot: Slot) -> Option<i64> {
        long(self.index.token(self.list, slot)?).filter(|time| *time != 0)
    }

    /// The absolute expiry time.
    #[inline]
    pub fn absolute_expiry(&self) -> Option<i64> {
        self.time(Slot::AbsoluteExpiryTime)
    }

    /// When it expires: its absolute expiry, or else its time to live counted from `arrival`.
    #[inline(always)]
    pub fn expiry(&self, arrival: i64) -> Option<i64> {
        self.absolute_expiry()
            .or_else(|| Some(arrival.saturating_add(self.ttl()?)))
    }

    /// The sender's time.
    pub fn creation_time(&self) -> Option<i64> {
        self.time(Slot::CreationTime)
    }

    /// The time before which it must not be delivered.
    #[inline]
    pub fn delivery_time(&self) -> Option<i64> {
        self.header.delivery_time.filter(|time| *time > 0)
    }

    #[inline(always)]
    fn text(&self, slot: Slot) -> Option<&'a str> {
        text(self.index.token(self.list, slot)?)
    }

    /// The group that it belongs to.
    #[inline]
    pub fn group_id(&self) -> Option<&'a str> {
        self.text(Slot::GroupId)
    }

    /// The user that it claims to be from.
    #[inline]
    pub fn user_id(&self) -> Option<&'a [u8]> {
        match self.index.token(self.list, Slot::UserId)? {
            Token::Binary(user) | Token::String(user) if !user.is_empty() => Some(user),
            _ => None,
        }
    }

    /// The address that it was sent to.
    pub fn to(&self) -> Option<&'a str> {
        self.text(Slot::To)
    }

    /// The kind of [`Self::to`], if the sender gave it.
    pub fn destination_kind(&self) -> Option<DestinationKind> {
        self.header.destination_kind
    }

    /// The value of a field that travels as an annotation.
    #[inline]
    pub(super) fn annotated(&self, field: Field) -> Option<Token<'a>> {
        self.has_other_annotations
            .then(|| self.annotation(field.info().place.key()?))?
    }

    /// See the field of this name.
    #[inline]
    pub fn dead_letter_eligible(&self) -> Option<bool> {
        self.annotated(Field::DeadLetterEligible)
            .map(|token| token == Token::Bool(true))
    }

    /// Whether a flag such as `Field::DeliverToOne` or `Field::ElidingEligible` is true.
    #[inline]
    pub fn flag(&self, field: Field) -> bool {
        self.annotated(field) == Some(Token::Bool(true))
    }

    /// See the field of this name.
    #[inline]
    pub fn class_of_service(&self) -> i64 {
        let class = self.annotated(Field::ClassOfService);
        class.and_then(long).unwrap_or(0)
    }

    /// The levels to publish it on below the topic that it was sent to.
    #[inline]
    pub fn discriminator(&self) -> Option<&'a str> {
        text(self.annotated(Field::Discriminator)?)
    }

    /// The same for a reply to it.
    pub fn reply_discriminator(&self) -> Option<&'a str> {
        text(self.annotated(Field::ReplyDiscriminator)?)
    }

    /// Whether it says that it has been dead-lettered.
    pub fn is_dead_letter(&self) -> bool {
        self.annotated(Field::DeadLetterCode).is_some()
    }

    /// A message annotation; for a nested one, the token that starts it.
    pub fn annotation(&self, key: &str) -> Option<Token<'a>> {
        let value = Entries::Flat(self.annotations).get(key.as_bytes()).ok()??;
        Reader::new(value).token().ok()
    }
}
