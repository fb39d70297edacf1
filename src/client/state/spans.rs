//! What OpenTelemetry's messaging conventions ask of a span, for the wrappers' hooks.

use super::producer::Aim;
use super::{Child, State};
use crate::amqp::Value;
use crate::config::BrokerProfile;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind, Field, Message};

/// What a span covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Send,
    Receive,
    Process,
}

fn map<K: Into<Value>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, Option<V>)>) -> Value {
    let present = |(key, value): (K, Option<V>)| Some((key.into(), value?.into()));
    Value::Map(entries.into_iter().filter_map(present).collect())
}

fn system(profile: BrokerProfile) -> &'static str {
    match profile {
        BrokerProfile::Ferrymq => "ferrymq",
        BrokerProfile::Artemis | BrokerProfile::Activemq => "activemq",
        BrokerProfile::Rabbitmq => "rabbitmq",
        BrokerProfile::Solace => "solace",
        BrokerProfile::IbmMq => "ibm_mq",
        BrokerProfile::AzureServiceBus => "servicebus",
        BrokerProfile::Generic => "amqp",
    }
}

impl State {
    /// The map that `ferry_span_describe` documents. What is malformed in the message is left out.
    pub fn describe_span(
        &self,
        child: Option<Child>,
        operation: Operation,
        message: &Message,
    ) -> Result<Value> {
        let addressee = message.destination().ok().flatten();
        let (destination, subscription) = match (child, operation) {
            (Some(Child::Producer(index)), Operation::Send) => {
                let producer = &self.producers[index];
                match producer.settings.aim {
                    Aim::Anywhere => (addressee.as_ref(), None),
                    _ => (Some(&producer.destination), None),
                }
            }
            (Some(Child::Consumer(index)), Operation::Receive | Operation::Process) => {
                let consumer = &self.consumers[index];
                let subscription = consumer.settings.subscription.as_deref();
                (Some(&consumer.origin.destination), subscription)
            }
            _ => {
                return Err(error!(
                    InvalidArgument,
                    "a send span needs a producer, and any other a consumer"
                ));
            }
        };
        let is_temporary = destination.is_some_and(|it| {
            use DestinationKind::*;
            matches!(it.kind(), TemporaryQueue | TemporaryTopic)
        });
        // A subscription to a pattern gets the messages of many topics.
        let topic = addressee.as_ref().filter(|own| {
            let is_pattern = |it: &Destination| it.kind().is_topic() && it.name() != own.name();
            operation != Operation::Send && destination.is_some_and(is_pattern)
        });
        let (place, topic) = (
            destination.map(Destination::name),
            topic.map(Destination::name),
        );

        let context = message.trace_context().unwrap_or_default();
        let is_forwarded = message.has(Field::ReceiveTimestamp) == Ok(true);
        let has_own = !is_forwarded && context.iter().any(|(name, _)| name == "traceparent");
        let (verb, kind) = match operation {
            Operation::Send if has_own => ("send", "client"),
            Operation::Send => ("send", "producer"),
            Operation::Receive => ("receive", "client"),
            Operation::Process => ("process", "consumer"),
        };
        let name = match place.filter(|_| !is_temporary) {
            Some(place) => format!("{verb} {place}"),
            None => verb.into(),
        };

        let server = self.address().and_then(|url| url::Url::parse(url).ok());
        let host = server.as_ref().and_then(url::Url::host_str);
        let port = server.as_ref().and_then(url::Url::port_or_known_default);
        let text = |text: Option<&str>| text.map(Value::from);
        let place_key = match topic {
            Some(_) => "messaging.destination.template",
            None => "messaging.destination.name",
        };
        let attributes = map([
            (
                "messaging.system",
                text(Some(system(self.broker.profile.id))),
            ),
            ("messaging.operation.name", text(Some(verb))),
            ("messaging.operation.type", text(Some(verb))),
            ("messaging.client.id", text(Some(&self.name))),
            (place_key, text(place)),
            (
                "messaging.destination.temporary",
                is_temporary.then_some(true.into()),
            ),
            (
                "messaging.destination.subscription.name",
                text(subscription),
            ),
            (
                "server.address",
                text(host.map(|it| it.trim_matches(['[', ']']))),
            ),
            ("server.port", port.map(|port| Value::Long(port.into()))),
        ]);
        let field = |field| message.get(field).ok().flatten();
        let message_attributes = map([
            ("messaging.message.id", field(Field::ApiMessageId)),
            (
                "messaging.message.conversation_id",
                field(Field::ApiCorrelationId),
            ),
            ("messaging.destination.name", text(topic)),
        ]);
        let context = map(context.into_iter().map(|(name, value)| (name, Some(value))));
        Ok(map([
            ("name", Some(name.into())),
            ("kind", Some(kind.into())),
            ("attributes", Some(attributes)),
            ("message_attributes", Some(message_attributes)),
            ("context", Some(context)),
        ]))
    }
}
