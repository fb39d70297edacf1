use super::*;
use crate::ErrorKind;
use crate::amqp::code::*;

const ID: &str = "ID:0123456789abcdef00000000000000ff";

fn message(fields: &[(Field, i64)]) -> Message {
    let mut message = Message::new();
    for (field, value) in fields {
        message.set(*field, *value).unwrap();
    }
    message
}

#[test]
fn a_plain_message_follows_the_jms_mapping_and_is_not_changed() {
    let mut message = Message::new();
    message.set_text("hi").unwrap();
    message.set_property("qty", 3).unwrap();
    let before = message.encode().unwrap();
    let tags = [
        ("x-opt-jms-msg-type", Value::Byte(5)),
        ("x-opt-jms-dest", Value::Byte(0)),
    ];
    assert_eq!(
        sections_of(&send(&message)),
        [
            (HEADER, list(&[(0, true.into())])),
            (MESSAGE_ANNOTATIONS, annotations(&tags)),
            (
                PROPERTIES,
                list(&[
                    (0, ID.into()),
                    (2, "orders".into()),
                    (9, Value::Timestamp(NOW))
                ])
            ),
            (APPLICATION_PROPERTIES, Value::map([("qty", 3)])),
            (AMQP_VALUE, "hi".into()),
        ]
    );
    assert_eq!(message.encode().unwrap(), before);
}

#[test]
fn each_body_type_has_its_section_and_tag_from_one_producer() {
    let bodies = [
        (Value::Null, 0, AMQP_VALUE),
        (Value::java_object(vec![0xac]), 1, DATA),
        (Value::map([("a", 1)]), 2, AMQP_VALUE),
        (vec![1_u8].into(), 3, DATA),
        (Value::List(vec![1.into()]), 4, AMQP_SEQUENCE),
        ("a".into(), 5, AMQP_VALUE),
    ];
    let mut stamper = stamper(StampOptions::default());
    for (body, tag, descriptor) in bodies {
        let mut message = Message::new();
        message.set_body(body.clone()).unwrap();
        let (sent, _) = send_with(&mut stamper, &message, STAMP);
        let sections = Sections::parse(sent.as_payload()).unwrap();
        assert_eq!(
            sections.annotation("x-opt-jms-msg-type"),
            Some(Value::Byte(tag).token())
        );
        assert_eq!(sections_of(&sent).last().unwrap().0, descriptor);
        assert_eq!(receive(&sent).body().unwrap(), body);
        let content_type = (tag == 1).then_some("application/x-java-serialized-object");
        assert_eq!(
            receive(&sent).content_type().unwrap().as_deref(),
            content_type
        );
    }
}

#[test]
fn a_large_body_is_shared_and_later_changes_do_not_reach_it() {
    let mut message = Message::new();
    message.set_bytes(&[7; 5000]).unwrap();
    let sent = send(&message);
    assert_eq!(
        receive(&sent).content().unwrap().as_ptr(),
        message.content().unwrap().as_ptr()
    );
    message.append_body(b"later").unwrap();
    assert_eq!(receive(&sent).content().unwrap(), [7; 5000]);
}

#[test]
fn the_time_to_live_wins_unless_it_is_zero_and_defaults_fill_gaps() {
    use Field::{Expiration, Ttl};
    let long = 1 << 32;
    let cases: [(&[_], _, _, _); 7] = [
        (&[], Some(70), NOW + 70, Some(70)),
        (&[(Ttl, 0)], Some(0), 0, None),
        (
            &[(Ttl, 50), (Expiration, NOW + 9)],
            Some(50),
            NOW + 50,
            Some(50),
        ),
        (
            &[(Ttl, 0), (Expiration, NOW + 9)],
            Some(0),
            NOW + 9,
            Some(9),
        ),
        (&[(Expiration, NOW + 9)], None, NOW + 9, Some(9)),
        (&[(Expiration, NOW - 9)], None, NOW - 9, Some(1)),
        (&[(Ttl, long)], Some(long), NOW + long, None),
    ];
    let mut stamper = stamper(StampOptions {
        ttl: Some(70),
        ..Default::default()
    });
    for (fields, ttl, expiration, header_ttl) in cases {
        let (sent, snapshot) = send_with(&mut stamper, &message(fields), STAMP);
        let received = receive(&sent);
        assert_eq!(snapshot.expiration, expiration, "{fields:?}");
        assert_eq!(
            received.expiration().unwrap().unwrap_or(0),
            expiration,
            "{fields:?}"
        );
        assert_eq!(
            (received.ttl().unwrap(), received.header.hop_ttl),
            (ttl, header_ttl),
            "{fields:?}"
        );
        assert_eq!(
            received.has_expired(NOW + 9),
            (1..=NOW + 9).contains(&expiration),
            "{fields:?}"
        );
    }
}

#[test]
fn a_jms_send_beats_the_message_and_stamps_afresh() {
    let mut message = message(&[
        (Field::Priority, 1),
        (Field::Timestamp, 5),
        (Field::Expiration, 6),
        (Field::DeliveryTime, 7),
    ]);
    message.set_id("own").unwrap();
    let jms = Overrides {
        reliability: Reliability::Express,
        priority: 8,
        ttl: 0,
        delivery_delay: 30,
    };
    let mut stamper = stamper(StampOptions::default());

    let (sent, snapshot) = send_with(&mut stamper, &message, STAMP);
    assert_eq!(
        (
            snapshot.generated_id,
            snapshot.timestamp,
            snapshot.delivery_time
        ),
        (false, 5, 7)
    );
    assert_eq!(receive(&sent).id().unwrap(), Some("own".into()));

    let (sent, snapshot) = send_with(
        &mut stamper,
        &message,
        Stamp {
            overrides: Some(&jms),
            ..STAMP
        },
    );
    assert!(snapshot.generated_id);
    let read = |field| receive(&sent).get(field).unwrap();
    assert_eq!(
        [
            Field::Id,
            Field::Priority,
            Field::Persistent,
            Field::Timestamp,
            Field::DeliveryTime
        ]
        .map(read),
        [
            ID.into(),
            8_i64.into(),
            false.into(),
            NOW.into(),
            (NOW + 30).into()
        ]
        .map(Some)
    );
    assert_eq!(read(Field::Expiration), None);
}

#[test]
fn options_stamp_only_what_the_message_lacks() {
    let mut stamper = stamper(StampOptions {
        sender_id: Some("me".into()),
        sender_host: Some("here".into()),
        sequence_numbers: true,
        priority: Some(2),
        reliability: Some(Reliability::Reliable),
        ..Default::default()
    });
    let mut own = message(&[(Field::SequenceNumber, 99), (Field::Priority, 0)]);
    own.set_sender_id("mine").unwrap();
    own.set_ack_immediately(true).unwrap();
    let stamp = Stamp {
        transaction_id: Some("tx"),
        ..STAMP
    };
    let sends = [&Message::new(), &own, &Message::new()].map(|m| send_with(&mut stamper, m, stamp));
    let read = |field| {
        sends
            .each_ref()
            .map(|(sent, _)| receive(sent).get(field).unwrap().unwrap())
    };
    assert_eq!(read(Field::SequenceNumber), [1_i64, 99, 2].map(Value::from));
    assert_eq!(read(Field::Priority), [2_i64, 0, 2].map(Value::from));
    assert_eq!(read(Field::SenderId), ["me", "mine", "me"].map(Value::from));
    assert_eq!(read(Field::Reliability), ["reliable"; 3].map(Value::from));
    assert_eq!(
        sends
            .each_ref()
            .map(|(_, snapshot)| snapshot.ack_immediately),
        [false, true, false]
    );

    let for_jms = Value::map([
        ("ferry_sender_host", "here"),
        ("ferry_transaction_id", "tx"),
    ]);
    assert_eq!(section(&sends[0].0, APPLICATION_PROPERTIES), Some(for_jms));
    assert_eq!(receive(&sends[0].0).property_count(), 0);
}

#[test]
fn a_reply_suffix_needs_a_prefix_and_a_failed_send_leaves_no_trace() {
    let mut message = Message::new();
    message.set_reply_to_suffix("quotes").unwrap();
    let mut without = stamper(StampOptions {
        sequence_numbers: true,
        ..Default::default()
    });
    let mut out = b"earlier".to_vec();
    let error = without.snapshot(&message, &STAMP, &mut out).unwrap_err();
    assert_eq!(
        (error.kind(), &out[..]),
        (ErrorKind::Unsupported, &b"earlier"[..])
    );
    let (next, _) = send_with(&mut without, &Message::new(), STAMP);
    assert_eq!(receive(&next).sequence_number().unwrap(), Some(1));

    let mut with = stamper(StampOptions {
        reply_prefix: "replies/me".into(),
        ..Default::default()
    });
    let reply_to = receive(&send_with(&mut with, &message, STAMP).0)
        .reply_to()
        .unwrap()
        .unwrap();
    assert_eq!(reply_to.to_string(), "topic://replies/me/quotes");
    let mut replier = Stamper::new(&reply_to, StampOptions::default()).unwrap();
    let reply = receive(&send_with(&mut replier, &Message::new(), STAMP).0);
    assert_eq!(reply.topic_suffix().unwrap(), Some("quotes".into()));
}

#[test]
fn a_message_past_the_size_limit_is_refused_whole() {
    let mut message = Message::new();
    message
        .set_shared_bytes(vec![0; MAX_MESSAGE_SIZE].into())
        .unwrap();
    let mut out = Vec::new();
    let error = stamper(StampOptions::default())
        .snapshot(&message, &STAMP, &mut out)
        .unwrap_err();
    assert!(error.message().contains("256 MiB") && out.is_empty());
}

#[test]
fn nested_properties_travel_outside_the_application_properties() {
    let mut message = Message::new();
    message.set_property("plain", 1).unwrap();
    message
        .set_property("nested", Value::map([("a", 1)]))
        .unwrap();
    let sent = send(&message);
    for sent in [&sent, &send(&receive(&sent))] {
        assert_eq!(
            section(sent, APPLICATION_PROPERTIES),
            Some(Value::map([("plain", 1)]))
        );
        assert_eq!(receive(sent).properties(), message.properties());
        assert!(
            Sections::parse(sent.as_payload())
                .unwrap()
                .view()
                .property("nested")
                .is_some()
        );
    }
}

#[test]
fn what_a_producer_remembers_of_earlier_messages_never_changes_a_later_one() {
    let mut messages = [
        &[][..],
        &[(Field::Priority, 4)],
        &[(Field::Ttl, 9)],
        &[(Field::SequenceNumber, 1)],
    ]
    .map(message)
    .to_vec();
    for body in [
        Value::from("a"),
        vec![1_u8; 5000].into(),
        Value::java_object(vec![1]),
    ] {
        let mut message = Message::new();
        message.set_body(body).unwrap();
        messages.push(message.clone());
        message.set_id("x".repeat(300)).unwrap();
        message.set_property("qty", 3).unwrap();
        messages.push(message);
    }
    let jms = Overrides {
        reliability: Reliability::Express,
        priority: 4,
        ttl: 0,
        delivery_delay: 0,
    };
    let stamps = [
        STAMP,
        Stamp {
            overrides: Some(&jms),
            ..STAMP
        },
    ];
    let sends: Vec<_> = messages
        .iter()
        .flat_map(|m| stamps.map(|stamp| (m, stamp)))
        .collect();
    for options in [
        StampOptions::default(),
        StampOptions {
            ttl: Some(5),
            ..Default::default()
        },
    ] {
        let mut reused = stamper(options.clone());
        for (message, stamp) in sends
            .iter()
            .flat_map(|a| sends.iter().flat_map(move |b| [a, a, b]))
        {
            let fresh = send_with(&mut stamper(options.clone()), message, *stamp);
            let (sent, snapshot) = send_with(&mut reused, message, *stamp);
            assert_eq!(sent.head, fresh.0.head);
            assert_eq!(snapshot, fresh.1);
        }
    }
}

#[test]
fn no_annotation_is_a_bare_binary_which_artemis_cannot_convert_back() {
    let mut message = Message::new();
    message.set_user_data(b"a").unwrap();
    message.set_attachment(b"b").unwrap();
    let Some(Value::Map(entries)) = section(&send(&message), MESSAGE_ANNOTATIONS) else {
        panic!("the message has no annotations");
    };
    assert_eq!(entries.len(), 4);
    assert!(
        !entries
            .iter()
            .any(|(_, value)| matches!(value, Value::Binary(_)))
    );
}
