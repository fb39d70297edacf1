//! Each broker's dialect, as data.

use crate::amqp::Outcome;
use crate::config::BrokerProfile;

/// Something that not every broker does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Transactions,
    Selectors,
    NoLocal,
    Browsing,
    ExclusiveConsumers,
    DelayedDelivery,
    SharedSubscriptions,
    AnonymousProducers,
    TemporaryQueues,
    TemporaryTopics,
}

impl Feature {
    /// What errors call it, and what the application can do without it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Transactions => (
                "transactions",
                "; use the handler loop, which acknowledges a message once its handler has succeeded",
            ),
            Self::Selectors => ("selectors", ""),
            Self::NoLocal => ("no_local", ""),
            Self::Browsing => ("browsing", ""),
            Self::ExclusiveConsumers => ("exclusive consumers", ""),
            Self::DelayedDelivery => ("delayed delivery", ""),
            Self::SharedSubscriptions => (
                "shared subscriptions",
                "; with the option client_id, a subscription is the client's own",
            ),
            Self::AnonymousProducers => ("producers without a destination", ""),
            Self::TemporaryQueues => ("temporary queues", ""),
            Self::TemporaryTopics => ("temporary topics", ""),
        }
    }
}

/// The wildcard for several levels of a topic.
#[derive(Clone, Copy)]
pub enum Many {
    /// Any number of levels, anywhere.
    Anywhere(&'static str),
    /// Any number of levels, at the end.
    Last(&'static str),
    /// At least one level, at the end.
    LastAndNotEmpty(&'static str),
}

/// How a consumer gets a topic's messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Subscribing {
    /// The link is the subscription, as in the JMS mapping.
    ByLink,
    /// The same, but a durable subscription's topic has this prefix.
    ByLinkWithPrefix(&'static str),
    /// From `TOPIC/subscriptions/NAME`, which an administrator has made.
    FromEntity,
    /// From a queue that the client declares and binds. It declares other queues too.
    FromDeclaredQueue,
}

pub struct Profile {
    pub id: BrokerProfile,
    pub name: &'static str,
    /// In lower case, a part of its `product` that no profile before it matches.
    pub product: Option<&'static str>,
    /// A part of its host's name, if it gives no product.
    pub host: Option<&'static str>,
    /// What is refused without asking, since the broker's answer would not show the lack.
    pub lacks: &'static [Feature],
    /// What comes before a name, unless the broker's `open` says otherwise.
    pub queue_prefix: &'static str,
    pub topic_prefix: &'static str,
    /// What comes before the name of a temporary queue, and of a temporary topic.
    pub temporary_prefixes: [&'static str; 2],
    /// What follows a prefix is percent-encoded.
    pub encodes_names: bool,
    /// Characters that would make a name mean something else.
    pub reserved: &'static [char],
    /// The wildcards for one level and for several.
    pub wildcards: Option<(&'static str, Many)>,
    pub subscribing: Subscribing,
    /// What the name of a virtual host has to start with.
    pub virtual_host_prefix: &'static str,
    /// How a message that expired in the prefetch is handed back.
    pub expired: Outcome,
    /// It releases a message that was published on a topic with no subscribers.
    pub releases_unrouted: bool,
    /// It rejects a message for a queue only when that is full or away.
    pub rejects_when_full: bool,
    /// It stores a resend once if the token is also a property of the message.
    pub detects_duplicates: bool,
    /// It would redeliver for ever, so consumers reject a message after this many deliveries.
    pub max_deliveries: Option<u32>,
    /// A commit takes in what any transaction has received on the same AMQP session.
    pub needs_session_per_consumer: bool,
    /// It allows one AMQP session, so all of a client's sessions share that.
    pub has_one_session: bool,
    /// While no acknowledgement comes, it may sit on messages until the link is drained.
    pub needs_prompting: bool,
    /// The queue that it keeps dead letters in, unless it is set up otherwise.
    pub dead_letter_queue: Option<&'static str>,
    /// Patterns for the names of its temporary destinations, where those are not apart from others.
    pub temporary_names: &'static [&'static str],
    /// It ends a drain that messages have used up a little later, taking the credit of the next.
    pub ends_drains_late: bool,
    /// A drain can leave messages queued on the link, ahead of those that are handed back.
    pub overshoots_drains: bool,
    /// It goes on storing what it has read from a lost connection.
    pub stores_after_a_cut: bool,
    /// It may not count the deliveries that a lost connection leaves unsettled.
    pub forgets_deliveries: bool,
}

use Feature::*;

const GENERIC: Profile = Profile {
    id: BrokerProfile::Generic,
    name: "the broker",
    product: None,
    host: None,
    lacks: &[],
    queue_prefix: "",
    topic_prefix: "",
    temporary_prefixes: ["", ""],
    encodes_names: false,
    reserved: &[],
    wildcards: Some(("*", Many::Anywhere("#"))),
    subscribing: Subscribing::ByLink,
    virtual_host_prefix: "",
    expired: Outcome::Modified {
        delivery_failed: false,
        undeliverable_here: true,
        annotations: None,
    },
    releases_unrouted: false,
    rejects_when_full: false,
    detects_duplicates: false,
    max_deliveries: None,
    needs_session_per_consumer: false,
    has_one_session: false,
    needs_prompting: false,
    dead_letter_queue: None,
    temporary_names: &[],
    ends_drains_late: false,
    overshoots_drains: false,
    stores_after_a_cut: false,
    forgets_deliveries: false,
};

/// The last three follow their vendors' documentation, and have not been run.
static PROFILES: [Profile; 7] = [
    Profile {
        id: BrokerProfile::Ferrymq,
        name: "the bus",
        product: Some("ferrymq"),
        dead_letter_queue: Some("DLQ"),
        temporary_names: &["$temporary.*", "$temporary-topic.*"],
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::Artemis,
        name: "Artemis",
        product: Some("artemis"),
        detects_duplicates: true,
        dead_letter_queue: Some("DLQ"),
        temporary_names: &["????????-????-????-????-????????????"],
        ends_drains_late: true,
        stores_after_a_cut: true,
        forgets_deliveries: true,
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::Rabbitmq,
        name: "RabbitMQ",
        product: Some("rabbitmq"),
        // It echoes a request to browse, and then consumes every message.
        lacks: &[
            Transactions,
            Selectors,
            NoLocal,
            Browsing,
            ExclusiveConsumers,
            DelayedDelivery,
        ],
        queue_prefix: "/queues/",
        topic_prefix: "/exchanges/amq.topic/",
        temporary_prefixes: ["/queues/", "/exchanges/amq.topic/"],
        encodes_names: true,
        subscribing: Subscribing::FromDeclaredQueue,
        virtual_host_prefix: "vhost:",
        releases_unrouted: true,
        rejects_when_full: true,
        dead_letter_queue: Some("DLQ"),
        temporary_names: &["amq.dyn-*", "ferrymq.temporary.*"],
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::Activemq,
        name: "ActiveMQ Classic",
        product: Some("activemq"),
        // It offers delays even with its scheduler off, and then delivers at once.
        lacks: &[ExclusiveConsumers, DelayedDelivery, SharedSubscriptions],
        queue_prefix: "queue://",
        topic_prefix: "topic://",
        temporary_prefixes: ["temp-queue://", "temp-topic://"],
        reserved: &[',', '?'],
        wildcards: Some(("*", Many::Last(">"))),
        max_deliveries: Some(10),
        needs_session_per_consumer: true,
        needs_prompting: true,
        overshoots_drains: true,
        dead_letter_queue: Some("ActiveMQ.DLQ"),
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::Solace,
        name: "Solace",
        product: Some("solace"),
        lacks: &[Transactions, ExclusiveConsumers],
        wildcards: Some(("*", Many::LastAndNotEmpty(">"))),
        subscribing: Subscribing::ByLinkWithPrefix("dsub://"),
        expired: Outcome::FAILED,
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::IbmMq,
        name: "IBM MQ",
        product: Some("ibm mq"),
        lacks: &[Transactions, ExclusiveConsumers, TemporaryTopics],
        wildcards: Some(("+", Many::Anywhere("#"))),
        expired: Outcome::FAILED,
        has_one_session: true,
        ..GENERIC
    },
    Profile {
        id: BrokerProfile::AzureServiceBus,
        name: "Azure Service Bus",
        host: Some(".servicebus."),
        lacks: &[
            Selectors,
            NoLocal,
            Browsing,
            ExclusiveConsumers,
            DelayedDelivery,
            TemporaryQueues,
            TemporaryTopics,
        ],
        wildcards: None,
        subscribing: Subscribing::FromEntity,
        // "Undeliverable here" would defer it, and no receiver would see it again.
        expired: Outcome::FAILED,
        ..GENERIC
    },
];

impl Profile {
    pub fn named(id: BrokerProfile) -> &'static Self {
        let mut profiles = PROFILES.iter();
        profiles.find(|p| p.id == id).unwrap_or(&GENERIC)
    }

    pub fn detect(product: &str, host: &str) -> &'static Self {
        let has = |text: &str, part: Option<&str>| {
            part.is_some_and(|part| text.to_lowercase().contains(part))
        };
        let matches = |p: &&Self| has(product, p.product) || has(host, p.host);
        PROFILES.iter().find(matches).unwrap_or(&GENERIC)
    }
}
