use super::*;
use crate::ErrorKind;
use crate::amqp::code::*;

#[test]
fn untagged_bodies_get_their_type_from_section_and_content_type() {
    let data = |bytes: &[u8]| (DATA, Value::from(bytes.to_vec()));
    let one = || Value::List(vec![1.into()]);
    let cases = [
        ("", vec![], BodyType::None, Value::Null),
        (
            "",
            vec![(AMQP_VALUE, Value::Null)],
            BodyType::None,
            Value::Null,
        ),
        (
            "",
            vec![(AMQP_VALUE, vec![1_u8].into())],
            BodyType::Bytes,
            vec![1_u8].into(),
        ),
        (
            "",
            vec![(AMQP_VALUE, Value::map([("a", 1)]))],
            BodyType::Map,
            Value::map([("a", 1)]),
        ),
        ("", vec![(AMQP_VALUE, one())], BodyType::Stream, one()),
        (
            "",
            vec![(AMQP_SEQUENCE, one()); 2],
            BodyType::Stream,
            Value::List(vec![1.into(); 2]),
        ),
        ("", vec![(AMQP_VALUE, 7.into())], BodyType::Object, 7.into()),
        (
            "",
            vec![data(b"a"), data(b"b")],
            BodyType::Bytes,
            b"ab".to_vec().into(),
        ),
        (
            "Application/LD+JSON",
            vec![data(b"{}")],
            BodyType::Text,
            "{}".into(),
        ),
        (
            "text/plain; charset=\"UTF-8\"",
            vec![data("é".as_bytes())],
            BodyType::Text,
            "é".into(),
        ),
        (
            "text/plain;charset=utf-16",
            vec![data(b"a\0")],
            BodyType::Bytes,
            b"a\0".to_vec().into(),
        ),
        (
            "text/plain",
            vec![data(b"\x1f\x8b")],
            BodyType::Bytes,
            b"\x1f\x8b".to_vec().into(),
        ),
        (
            wire::JAVA_OBJECT,
            vec![data(b"\xac")],
            BodyType::Object,
            Value::java_object(vec![0xac]),
        ),
    ];
    for (content_type, mut sections, body_type, body) in cases {
        sections.insert(
            0,
            (PROPERTIES, list(&[(6, Value::Symbol(content_type.into()))])),
        );
        let message = receive(&foreign(&sections));
        assert_eq!(
            (message.body_type(), message.body()),
            (Ok(body_type), Ok(body)),
            "{sections:?}"
        );
    }
}

#[test]
fn a_bare_message_reads_as_jms_clients_read_it() {
    let sent = foreign(&[
        (HEADER, list(&[(2, 500_u32.into()), (4, 2_u32.into())])),
        (DATA, vec![1_u8].into()),
    ]);
    let mut message = receive(&sent);
    assert_eq!(message.reliability(), Ok(Some(Reliability::Express)));
    assert_eq!(
        message.destination().unwrap().unwrap().to_string(),
        "queue://orders"
    );
    assert_eq!(message.expiration(), Ok(Some(NOW + 500)));
    assert_eq!(
        (
            message.has_expired(NOW + 499),
            message.has_expired(NOW + 500)
        ),
        (false, true)
    );
    assert_eq!(
        (message.redelivered(), message.failed_deliveries()),
        (Ok(true), 2)
    );
    assert_eq!(
        message.jms_property("JMSXDeliveryCount"),
        Ok(Some(3.into()))
    );
    assert_eq!(
        (message.consumer_ids(), message.delivery_id()),
        (Ok(Some(vec![3])), Ok(Some(4)))
    );
    assert_eq!(
        (message.origin_ids(), message.clone().origin_ids()),
        (Some((3, 4)), None)
    );
    assert!(message.is_read_only() && !message.clone().is_read_only());
    assert_eq!(message.internal_discard(), Ok(false));
    message.mark_internal_discard();
    assert_eq!(message.internal_discard(), Ok(true));
}

#[test]
fn an_address_gets_its_kind_from_the_best_evidence() {
    let cases = [
        (
            "r",
            Some(("x-opt-jms-reply-to", Value::Byte(3))),
            "orders",
            "temp-topic://r",
        ),
        (
            "r",
            Some(("x-opt-reply-type", "temporary,queue".into())),
            "topic://t",
            "temp-queue://r",
        ),
        ("topic://r", None, "orders", "topic://r"),
        (
            "queue://r",
            Some(("x-opt-jms-reply-to", Value::Byte(0))),
            "orders",
            "queue://r",
        ),
        ("/queues/r", None, "orders", "address:///queues/r"),
        ("r", None, "topic://t", "topic://r"),
        ("r", None, "temp-queue://t", "queue://r"),
    ];
    for (address, annotation, source, expected) in cases {
        let sent = foreign(&[
            (MESSAGE_ANNOTATIONS, annotations(annotation.as_slice())),
            (PROPERTIES, list(&[(4, address.into())])),
        ]);
        let reply_to = receive_from(source, sent.as_payload()).reply_to().unwrap();
        assert_eq!(reply_to.unwrap().to_string(), expected);
    }
}

#[test]
fn a_malformed_message_is_delivered_and_can_be_passed_on_as_it_is() {
    let bytes = b"\x00\x53\x73\xc0\x09\x02\xa1";
    let message = receive_from("orders", bytes[..].into());
    assert_eq!(message.origin_ids(), Some((3, 4)));
    assert_eq!(message.body().unwrap_err().kind(), ErrorKind::Malformed);
    assert_eq!(message.id().unwrap_err().kind(), ErrorKind::Malformed);
    assert_eq!(
        message.property("a").unwrap_err().kind(),
        ErrorKind::Malformed
    );
    assert_eq!(
        message.clone().set_text("a").unwrap_err().kind(),
        ErrorKind::Malformed
    );
    assert!(message.to_string().contains("truncated"));
    assert_eq!(send(&message).as_payload().to_vec(), bytes);
}

#[test]
fn a_small_body_does_not_pin_the_buffer_that_it_arrived_in() {
    let mut message = Message::new();
    message.set_text("small").unwrap();
    let tail = bytes::Bytes::from(message.encode().unwrap());
    let received = receive_from(
        "orders",
        Payload {
            head: &[],
            tail: Some(&tail),
        },
    );
    assert!(tail.is_unique());
    assert_eq!(received.text(), Ok(Some("small")));
}

#[test]
fn the_bus_reads_what_was_set() {
    let mut message = Message::new();
    message.set_bytes(&[0; 5000]).unwrap();
    message
        .set_reliability(Reliability::ReliablePersistent)
        .unwrap();
    message.set_ttl(9).unwrap();
    message.set_user_id("me").unwrap();
    message.set_group_id("g").unwrap();
    message.set_type("t").unwrap();
    message.set_id(1).unwrap();
    message.set_correlation_id(2).unwrap();
    message.set_discriminator("eu").unwrap();
    message.set_dead_letter_eligible(false).unwrap();
    message.set_deliver_to_one(true).unwrap();
    let sent = send(&message);
    let read = Sections::parse(sent.as_payload()).unwrap();
    assert_eq!(
        (read.reliability(), read.priority()),
        (Reliability::ReliablePersistent, 4)
    );
    assert_eq!(
        (read.expiry(0), read.user_id()),
        (Some(NOW + 9), Some(&b"me"[..]))
    );
    assert_eq!(
        (read.to(), read.group_id(), read.discriminator()),
        (Some("orders"), Some("g"), Some("eu"))
    );
    assert_eq!(
        (read.dead_letter_eligible(), read.flag(Field::DeliverToOne)),
        (Some(false), true)
    );
    assert!(sent.head[read.body_start()..].starts_with(b"\x00\x53\x75"));
}

#[test]
fn what_a_jms_client_leaves_behind_when_it_forwards_does_not_count() {
    let sent = foreign(&[
        (
            MESSAGE_ANNOTATIONS,
            annotations(&[
                ("x-opt-ferry-ttl", 5.into()),
                ("x-opt-ferry-reliability", 3.into()),
            ]),
        ),
        (
            APPLICATION_PROPERTIES,
            Value::map([("JMSXDeliveryCount", Value::Null)]),
        ),
    ]);
    assert_eq!(
        Sections::parse(sent.as_payload()).unwrap().expiry(NOW),
        None
    );
    let message = receive(&sent);
    assert_eq!((message.ttl(), message.expiration()), (Ok(None), Ok(None)));
    assert_eq!(receive(&send(&message)).expiration(), Ok(None));
    assert_eq!(message.reliability(), Ok(Some(Reliability::Express)));
    assert_eq!(
        message.jms_property("JMSXDeliveryCount"),
        Ok(Some(1.into()))
    );
    assert_eq!(
        message.jms_properties(),
        Ok(vec![("JMSXDeliveryCount".into(), 1.into())])
    );
}

#[test]
fn a_wrong_size_does_not_turn_part_of_an_unknown_section_into_a_body() {
    // By its size the map takes in the next byte, and what follows would then be two sections.
    let annotations = b"\x00\x53\x72\xc1\x06\x02\xa3\x01a\x41";
    let unknown = b"\x00\x00\x53\x46\x40\x00\x53\x77\x41";
    let message = Message::decode(&[&annotations[..], unknown].concat()).unwrap();
    let again = Message::decode(&message.encode().unwrap()).unwrap();
    assert_eq!(again.body().unwrap(), Value::Null);
}

#[test]
fn a_property_that_was_written_twice_is_removed_whole() {
    let twice = b"\x00\x53\x74\xc1\x09\x04\xa1\x01a\x41\xa1\x01a\x42";
    let mut message = Message::decode(twice).unwrap();
    message.delete_property("a").unwrap();
    assert_eq!(message.property("a").unwrap(), None);
}
