use super::*;
use crate::error::ErrorKind;

fn broker(properties: &[(&str, &str)], host: &str, options: &str) -> Broker {
    let mut open = Open {
        offered_capabilities: [DELAYED_DELIVERY].into(),
        ..Open::default()
    };
    for (name, value) in properties {
        open.properties.push(name, Value::String((*value).into()));
    }
    Broker::new(&open, host, &options.parse().unwrap())
}

fn with(options: &str) -> Broker {
    broker(&[], "", options)
}

#[test]
fn a_profile_is_detected_unless_it_is_given() {
    use BrokerProfile::*;
    for (product, host, options, expected) in [
        ("apache-activemq-artemis", "h", "", Artemis),
        ("ActiveMQ", "h", "", Activemq),
        ("RabbitMQ", "h", "", Rabbitmq),
        ("", "amqps://x.servicebus.windows.net", "", AzureServiceBus),
        ("qpid", "h", "", Generic),
        ("RabbitMQ", "h", "profile=generic", Generic),
        ("", "h", "profile=ibm_mq", IbmMq),
    ] {
        let found = broker(&[("product", product)], host, options);
        assert_eq!(found.profile.id, expected, "{product} {options}");
    }
}

#[test]
fn names_are_translated_both_ways() {
    let announcing = || broker(&[("queue-prefix", "q/")], "", "");
    let dotted = |name| with(&format!("profile={name},topic_separator=."));
    for (broker, ours, theirs) in [
        (
            dotted("rabbitmq"),
            "queue://a/b é%",
            "/queues/a%2Fb%20%C3%A9%25",
        ),
        (
            dotted("rabbitmq"),
            "topic://a/b",
            "/exchanges/amq.topic/a.b",
        ),
        (
            with("profile=rabbitmq"),
            "topic://a/b",
            "/exchanges/amq.topic/a%2Fb",
        ),
        (
            dotted("rabbitmq"),
            "address:///queues/a%2Fb",
            "/queues/a%2Fb",
        ),
        (dotted("activemq"), "topic://a/b", "topic://a.b"),
        (dotted("activemq"), "temp-queue://ID:1", "temp-queue://ID:1"),
        (announcing(), "queue://q/a", "q/q/a"),
    ] {
        let sent = broker.for_sending(ours.parse().unwrap()).unwrap();
        assert_eq!(sent.name(), theirs);
        assert_eq!(broker.for_application(sent).unwrap().to_string(), ours);
    }
}

#[test]
fn a_pattern_is_translated_exactly_or_refused() {
    for (options, pattern, expected) in [
        ("profile=rabbitmq,topic_separator=.", "a//b", Some("a.#.b")),
        ("profile=rabbitmq,topic_separator=.", "a/b.c", None),
        ("profile=rabbitmq", "a.#", None),
        ("profile=activemq,topic_separator=.", "a/>", Some("a.*.>")),
        ("profile=activemq,topic_separator=.", "a//b", None),
        ("profile=activemq", "a,b", None),
        ("profile=solace,topic_separator=/", "a/*/>", Some("a/*/>")),
        ("profile=solace,topic_separator=/", "a//.", None),
        ("profile=ibm_mq,topic_separator=/", "*/a/>", Some("+/a/+/#")),
        ("profile=azure_service_bus,topic_separator=/", "a/*", None),
    ] {
        let name = with(options).plain_name(&format!("topic://{pattern}").parse().unwrap());
        let expected = expected.map(String::from).ok_or(ErrorKind::Unsupported);
        assert_eq!(name.map_err(|e| e.kind()), expected, "{options} {pattern}");
    }
}

#[test]
fn classic_is_trusted_with_delays_only_on_the_users_word() {
    let delay = |options| with(options).require(Feature::DelayedDelivery);
    let refusal = delay("profile=activemq").unwrap_err();
    assert!(refusal.message().contains("activemq_scheduler"));
    assert_eq!(delay("profile=activemq,activemq_scheduler=true"), Ok(()));
    assert!(delay("profile=rabbitmq,activemq_scheduler=true").is_err());
}
