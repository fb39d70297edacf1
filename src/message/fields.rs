//! The table of fields. The accessors of every language and the reference page come from it.

use std::str::FromStr;

use super::blanks::TOPIC_SEQUENCE_NUMBER;
use super::field::Place::{Annotation, Given, JmsViewOf, Local, Mirrored, Standard, ViewOf};
use super::field::Rule::{Discriminator, HexId, HexIdOrOther, HttpText, MaxBytes, Range, Suffix};
use super::field::{FieldInfo, FromDatum, Kind, Rule, unknown_field};
use super::field_macro::*;
use super::wire::{FORMAT, REPLY_SUFFIX, SYSTEM_ID};
use super::{BodyType, Datum, DeliveryMode, Destination, MAX_TTL, Message, Reliability};
use crate::amqp::Value;
use crate::error::{Error, Result};

// A field's number in the C ABI is its position here, so a new row goes at the end.
fields! {
    /// Identifies the message. When it is not set, each send generates one: `ID:` and hex digits.
    Id id set_id: Id, Standard("message-id");
    /// The id as a string, with a setter that takes only the form that generated ids have.
    ApiMessageId api_message_id set_api_message_id: Text, ViewOf("id"), HexId;
    /// Links the message to another. A received id copied here keeps its type on the wire.
    CorrelationId correlation_id set_correlation_id: Id, Standard("correlation-id");
    /// The correlation id as a string, with a setter that checks what starts with `ID:`.
    ApiCorrelationId api_correlation_id set_api_correlation_id: Text, ViewOf("correlation_id"), HexIdOrOther;
    /// The application's name for this kind of message.
    Type r#type set_type: Text, Standard("subject");
    /// The queue or topic that the message was sent to.
    Destination destination: Destination, Standard("to, x-opt-jms-dest");
    /// What follows this client's reply-topic prefix in the destination.
    TopicSuffix topic_suffix: Text, ViewOf("destination");
    /// Where a reply should go.
    ReplyTo reply_to set_reply_to: Destination, Standard("reply-to, x-opt-jms-reply-to");
    /// Makes a send set the reply destination to this, under the client's reply-topic prefix.
    ReplyToSuffix reply_to_suffix set_reply_to_suffix: Text, Annotation(REPLY_SUFFIX), Suffix;
    /// Marks a reply.
    IsReply is_reply set_is_reply: Bool = false, Annotation("x-opt-ferry-is-reply");
    /// Higher goes first; acts as 4 when not set. Queues treat 9 and above alike.
    Priority priority set_priority: Int, Standard("priority"), Range(0, 255);
    /// What the message survives; acts as `assured_persistent` when not set.
    Reliability reliability set_reliability: Reliability, Standard("durable, x-opt-ferry-reliability");
    /// The reliability in three steps, which set `best_effort`, `express` and `assured_persistent`.
    DeliveryMode delivery_mode set_delivery_mode: DeliveryMode = DeliveryMode::Persistent, ViewOf("reliability");
    /// Whether the message is stored. True sets `assured_persistent`, and false `express`.
    Persistent persistent set_persistent: Bool = true, ViewOf("reliability");
    /// How long the message lives from its first send; 0 is for ever. Set on the clone of a
    /// received message, it counts from the next send.
    Ttl ttl set_ttl: Duration, Standard("ttl, x-opt-ferry-ttl"), Range(0, MAX_TTL);
    /// How long the message has left; negative is for ever. Setting it moves the time to live and
    /// the expiration.
    RemainingTtl remaining_ttl set_remaining_ttl: Duration = -1_i64, ViewOf("expiration"), Range(i64::MIN, MAX_TTL);
    /// When the message expires; 0 is never. On a send, a time to live other than 0 wins.
    Expiration expiration set_expiration: Time, Standard("absolute-expiry-time"), Range(0, i64::MAX);
    /// The message is not delivered before this time.
    DeliveryTime delivery_time set_delivery_time: Time, Standard("x-opt-delivery-time"), Range(0, i64::MAX);
    /// The sender's time. When it is not set, a send stamps it.
    Timestamp timestamp set_timestamp: Time, Standard("creation-time"), Range(0, i64::MAX);
    /// When the client read the message, which may be before the application did.
    ReceiveTimestamp receive_timestamp: Time, Local;
    /// The name of the client that sent it; stamped if the producer's options ask.
    SenderId sender_id set_sender_id: Text, Annotation("x-opt-ferry-sender-id");
    /// The host that sent it; stamped if the producer's options ask.
    SenderHost sender_host set_sender_host: Text, Mirrored("x-opt-ferry-sender-host", "ferry_sender_host");
    /// The service that sent it; stamped if the producer's options ask.
    SenderService sender_service set_sender_service: Text, Mirrored("x-opt-ferry-sender-service", "ferry_sender_service");
    /// Shared by all sends of one unit of work; stamped if the producer's options ask.
    TransactionId transaction_id set_transaction_id: Text, Mirrored("x-opt-ferry-transaction-id", "ferry_transaction_id");
    /// Set by the application, or counted by the producer if its options ask.
    SequenceNumber sequence_number set_sequence_number: Int, Annotation("x-opt-ferry-sequence-number"), Range(1, i64::MAX);
    /// Who sent it. The bus refuses one that differs from the authenticated user, and forwarding
    /// drops it.
    UserId user_id set_user_id: Text, Standard("user-id");
    /// Messages of one group go to one consumer, in order.
    GroupId group_id set_group_id: Text, Standard("group-id");
    /// The message's position in its group.
    GroupSequence group_sequence set_group_sequence: Int, Standard("group-sequence"), Range(0, u32::MAX as i64);
    /// The media type of the body, as in HTTP.
    ContentType content_type set_content_type: Text, Standard("content-type"), HttpText;
    /// How the body is compressed or otherwise encoded, as in HTTP.
    ContentEncoding content_encoding set_content_encoding: Text, Standard("content-encoding"), HttpText;
    /// A few bytes for the application's own use.
    UserData user_data set_user_data: Bytes, Annotation("x-opt-ferry-user-data"), MaxBytes(36);
    /// The class of service, 0 being the lowest.
    ClassOfService class_of_service set_class_of_service: Int = 0_i64, Annotation("x-opt-ferry-class-of-service"), Range(0, 2);
    /// Levels below the topic that the message is sent to: `eu/fx` sent to `topic://prices` is
    /// published on `prices/eu/fx`.
    Discriminator discriminator set_discriminator: Text, Annotation("x-opt-ferry-discriminator"), Discriminator;
    /// The discriminator that a reply should carry.
    ReplyDiscriminator reply_discriminator set_reply_discriminator: Text, Annotation("x-opt-ferry-reply-discriminator"), Discriminator;
    /// The priority that a reply should carry.
    ReplyPriority reply_priority set_reply_priority: Int = 4_i64, Annotation("x-opt-ferry-reply-priority"), Range(0, 255);
    /// The reliability that a reply should carry.
    ReplyReliability reply_reliability set_reply_reliability: Reliability, Annotation("x-opt-ferry-reply-reliability");
    /// The time to live that a reply should carry.
    ReplyTtl reply_ttl set_reply_ttl: Duration = 0_i64, Annotation("x-opt-ferry-reply-ttl"), Range(0, MAX_TTL);
    /// The destinations that the message has yet to visit, in order.
    ForwardPath forward_path set_forward_path: Destinations, Annotation("x-opt-ferry-forward-path");
    /// The destinations that a reply should visit, in order. The last is the reply destination.
    ReversePath reverse_path set_reverse_path: Destinations, Standard("x-opt-ferry-reverse-path, reply-to");
    /// How the body reads as a tree. When it is not set, it follows the body type, as `JMS:text`.
    Format format set_format: Text = "JMS:", Annotation(FORMAT);
    /// True: dead-lettered on expiry too. False: never dead-lettered. Not set: dead-lettered when
    /// rejected or undeliverable, and dropped on expiry.
    DeadLetterEligible dead_letter_eligible set_dead_letter_eligible: Bool, Annotation("x-opt-ferry-dead-letter-eligible");
    /// A slow subscriber that allows it may get only the newest such message of a topic.
    ElidingEligible eliding_eligible set_eliding_eligible: Bool = false, Annotation("x-opt-ferry-eliding-eligible");
    /// Only one of the matching subscribers gets the message.
    DeliverToOne deliver_to_one set_deliver_to_one: Bool = false, Annotation("x-opt-ferry-deliver-to-one");
    /// The confirmation of its send is not held back for batching.
    AckImmediately ack_immediately set_ack_immediately: Bool = false, Annotation("x-opt-ferry-ack-immediately");
    /// Handed back with the outcome of a send.
    CorrelationKey correlation_key set_correlation_key: Any, Local;
    /// Whether the message was delivered before.
    Redelivered redelivered: Bool = false, ViewOf("redelivery_count");
    /// How many times the message was delivered before.
    RedeliveryCount redelivery_count: Int = 0_i64, Standard("delivery-count");
    /// Given by the bus: unique, and ordered within one bus. Not set on direct messages.
    SystemId system_id: Text, Given(SYSTEM_ID);
    /// Given by the bus: the message's number on its topic.
    TopicSequenceNumber topic_sequence_number: Int, Given(TOPIC_SEQUENCE_NUMBER);
    /// Whether the bus dropped direct messages before this one.
    BrokerDiscard broker_discard: Bool = false, Given("x-opt-ferry-discard");
    /// Whether this client dropped direct messages before this one.
    InternalDiscard internal_discard: Bool = false, Local;
    /// Whether the message came from the topic cache.
    IsCached is_cached: Bool = false, Given("x-opt-ferry-cached");
    /// Whether the cache that the message came from may have gaps.
    IsSuspect is_suspect: Bool = false, Given("x-opt-ferry-suspect");
    /// The cache request that the message answers.
    CacheRequestId cache_request_id: Int, Given("x-opt-ferry-cache-request-id");
    /// The consumers that the message was delivered to.
    ConsumerIds consumer_ids: Ints, Local;
    /// The message's number on its consumer.
    DeliveryId delivery_id: Int, Local;
    /// What the body holds.
    BodyType body_type: BodyType = BodyType::None, Standard("x-opt-jms-msg-type");
    /// Why the message was dead-lettered, in words.
    DeadLetterReason dead_letter_reason: Text, Mirrored("x-opt-ferry-dead-letter-reason", "ferry_dead_letter_reason");
    /// Why the message was dead-lettered: 1 rejected, 2 too many deliveries, 3 expired,
    /// 4 unroutable, 5 a mediation failed.
    DeadLetterCode dead_letter_code: Int, Mirrored("x-opt-ferry-dead-letter-code", "SI_ExceptionReason");
    /// When the message was dead-lettered.
    DeadLetterTime dead_letter_time: Time, Mirrored("x-opt-ferry-dead-letter-time", "SI_ExceptionTimestamp");
    /// The destination that the message was dead-lettered from.
    DeadLetterOrigin dead_letter_origin: Destination, Mirrored("x-opt-ferry-dead-letter-origin", "SI_ExceptionProblemDestination");
    /// The subscription that the message was dead-lettered from.
    DeadLetterSubscription dead_letter_subscription: Text, Mirrored("x-opt-ferry-dead-letter-subscription", "SI_ExceptionProblemSubscription");
    /// `JMSMessageID`: always starts with `ID:`, and names the id's type if it is not a string.
    JmsMessageId jms_message_id set_jms_message_id: Text, JmsViewOf("id");
    /// `JMSCorrelationID`: a `JMSMessageID` copied here goes back in its own type.
    JmsCorrelationId jms_correlation_id set_jms_correlation_id: Text, JmsViewOf("correlation_id");
    /// `JMSPriority`: anything above 9 reads as 9.
    JmsPriority jms_priority set_jms_priority: Int = 4_i64, JmsViewOf("priority"), Range(0, 9);
    /// `JMSDeliveryMode`: 1 is non-persistent and 2 persistent.
    JmsDeliveryMode jms_delivery_mode set_jms_delivery_mode: Int = 2_i64, JmsViewOf("reliability"), Range(1, 2);
    /// `JMSDeliveryTime`: the timestamp, unless the delivery was delayed.
    JmsDeliveryTime jms_delivery_time: Time = 0_i64, JmsViewOf("delivery_time");
}

const fn without_raw_prefix(name: &str) -> &str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}

impl Field {
    /// Its row of the table.
    #[inline]
    pub fn info(self) -> &'static FieldInfo {
        &TABLE[self as usize]
    }

    /// Its name in every language, in `snake_case`.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Its number in the C ABI, from 1.
    pub fn number(self) -> u32 {
        self as u32 + 1
    }

    /// The field with this number.
    #[inline]
    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get((number as usize).wrapping_sub(1)).copied()
    }

    /// The fields that JMS clients see as properties, with the key and the property name of each.
    pub(super) fn mirrored() -> impl Iterator<Item = (Self, &'static str, &'static str)> {
        Self::ALL
            .iter()
            .filter_map(|field| match field.info().place {
                Mirrored(key, property) => Some((*field, key, property)),
                _ => None,
            })
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let field = Self::ALL.iter().find(|field| field.name() == name);
        field.copied().ok_or_else(|| unknown_field(name))
    }
}
