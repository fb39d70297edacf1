use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;

use super::strategies::{named, scalar, seeded, value};
use super::*;
use crate::amqp::code::*;

const UNKNOWN: u64 = 0x1234_0000_0001;

/// Messages of other clients, with annotations and sections that mean nothing here.
fn foreign_sections() -> impl Strategy<Value = Vec<(u64, Value)>> {
    let data =
        prop_oneof![0..300_usize, 4000..5000_usize].prop_map(|len| (DATA, vec![9_u8; len].into()));
    let body = prop_oneof![
        vec(data, 0..3),
        vec(
            vec(value(), 0..3).prop_map(|values| (AMQP_SEQUENCE, values.into())),
            1..3
        ),
        value().prop_map(|value| vec![(AMQP_VALUE, value)]),
    ];
    let unknown = || vec(value().prop_map(|value| (UNKNOWN, value)), 0..2);
    let footer = proptest::option::of(named(scalar()).prop_map(|all| (FOOTER, Value::map(all))));
    let parts = (
        named(value()),
        named(scalar()),
        unknown(),
        body,
        footer,
        unknown(),
    );
    parts.prop_map(|(notes, properties, before, body, footer, after)| {
        let notes: Vec<_> = notes
            .iter()
            .map(|(key, value)| (&**key, value.clone()))
            .collect();
        let fields = [
            (0, 7_u64.into()),
            (2, "orders".into()),
            (9, Value::Timestamp(5)),
            (12, "g".into()),
        ];
        let mut sections = vec![
            (HEADER, list(&[(0, true.into()), (1, 200_u8.into())])),
            (
                MESSAGE_ANNOTATIONS,
                annotations(&[&[("x-opt-jms-dest", Value::Byte(0))], &notes[..]].concat()),
            ),
            (PROPERTIES, list(&fields)),
        ];
        sections.extend(
            (!properties.is_empty()).then(|| (APPLICATION_PROPERTIES, Value::map(properties))),
        );
        sections.extend(before.into_iter().chain(body).chain(footer).chain(after));
        sections
    })
}

/// The message with its tail starting at one of its sections.
fn split(sections: &[(u64, Value)], position: usize) -> OwnedPayload {
    let (head, tail) = sections.split_at(position % (sections.len() + 1));
    OwnedPayload {
        head: foreign(head).head,
        tail: Some(Bytes::from(foreign(tail).head)),
    }
}

fn redelivered(payload: &OwnedPayload, count: u32, given: &Given) -> OwnedPayload {
    let mut head = Vec::new();
    let tail = Sections::parse(payload.as_payload())
        .unwrap()
        .write_head(count, given, &mut head);
    OwnedPayload {
        head: head.into(),
        tail,
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_foreign_message_is_forwarded_without_loss(sections in foreign_sections(), position: usize) {
        let given = Given { topic_sequence_number: Some(1), ..Given::default() };
        let received = receive(&redelivered(&split(&sections, position), 2, &given));
        prop_assert_eq!(received.redelivery_count(), Ok(2));
        let forwarded = send(&received);
        prop_assert_eq!(&sections_of(&forwarded), &sections);
        prop_assert_eq!(sections_of(&send(&receive(&forwarded).clone())), sections);
    }

    #[test]
    fn a_damaged_message_is_still_delivered(
        sections in foreign_sections(),
        damage in vec((0..300_usize, any::<u8>()), 1..4),
        cut: proptest::sample::Index,
    ) {
        let mut bytes = foreign(&sections).head;
        for (position, byte) in damage {
            bytes[position % bytes.len()] = byte;
        }
        let (head, tail) = bytes.split_at(cut.index(bytes.len()));
        let damaged = OwnedPayload { head: head.into(), tail: Some(Bytes::copy_from_slice(tail)) };
        let received = receive(&damaged);
        prop_assert_eq!(received.origin_ids(), Some((3, 4)));
        let mut outcomes = vec![
            received.body().err(),
            received.properties().err(),
            received.clone().set_property("n1", 1).err(),
            stamper(StampOptions::default()).snapshot(&received, &STAMP, &mut Vec::new()).err(),
        ];
        outcomes.extend(Field::ALL.iter().map(|field| received.get(*field).err()));
        for error in outcomes.into_iter().flatten() {
            prop_assert_eq!(error.kind(), crate::ErrorKind::Malformed, "{}", error);
        }
        prop_assert!(received.to_string().starts_with("Message("));
    }
}

#[test]
fn forwarding_keeps_the_expiry_and_drops_what_belonged_to_the_last_hop() {
    let mut message = Message::new();
    message.set_ttl(1000).unwrap();
    message.set_user_id("first").unwrap();
    let system_id = SystemId { bus: 1, number: 2 };
    let given = Given {
        system_id: Some(system_id),
        is_cached: true,
        ..Given::default()
    };
    let received = receive(&redelivered(&send(&message), 3, &given));
    assert_eq!(
        received.system_id().unwrap().unwrap().parse(),
        Ok(system_id)
    );
    assert_eq!(
        (received.is_cached(), received.user_id()),
        (Ok(true), Ok(Some("first".into())))
    );

    let later = Stamp {
        now: NOW + 400,
        token: &[9; 16],
        ..STAMP
    };
    let forward = |message: &Message| {
        receive(&send_with(&mut stamper(StampOptions::default()), message, later).0)
    };
    let forwarded = forward(&received);
    for field in [Field::Id, Field::Timestamp, Field::Ttl, Field::Expiration] {
        assert_eq!(forwarded.get(field), received.get(field));
    }
    assert_eq!(forwarded.header.hop_ttl, Some(600));
    for field in [
        Field::UserId,
        Field::RedeliveryCount,
        Field::SystemId,
        Field::IsCached,
    ] {
        assert_eq!(forwarded.has(field), Ok(false), "{field:?}");
    }

    let mut changed = received.clone();
    changed.set_user_id("second").unwrap();
    changed.set_ttl(50).unwrap();
    assert_eq!(forward(&changed).user_id(), Ok(Some("second".into())));
    assert_eq!(forward(&changed).expiration(), Ok(Some(NOW + 450)));
}

#[test]
fn the_remaining_time_of_a_received_message_moves_both_ttl_and_expiration() {
    let mut message = receive(&send(&Message::new())).clone();
    message.set_remaining_ttl(60_000).unwrap();
    let expiration = message.expiration().unwrap().unwrap();
    assert_eq!(message.ttl(), Ok(Some(expiration - NOW)));
    assert_eq!(receive(&send(&message)).expiration(), Ok(Some(expiration)));
    assert!(message.set_remaining_ttl(MAX_TTL).is_err());
    message.set_remaining_ttl(-1).unwrap();
    assert_eq!(receive(&send(&message)).expiration(), Ok(None));
}

#[test]
fn a_dead_letter_tells_its_fate_until_it_is_sent_again() {
    let mut message = Message::new();
    message.set_bytes(&[1; 5000]).unwrap();
    message.set_property("qty", 3).unwrap();
    message.set_ttl(5).unwrap();
    let failed = redelivered(&send(&message), 5, &Given::default());
    let origin = "orders".parse().unwrap();
    let letter = DeadLetter {
        cause: DeadLetterCause::Expired,
        reason: "too old",
        origin: &origin,
        subscription: None,
        time: 8,
    };
    let mut head = Vec::new();
    let tail = Sections::parse(failed.as_payload())
        .unwrap()
        .write_dead_letter(&letter, &mut head)
        .unwrap();
    let stored = OwnedPayload {
        head: head.into(),
        tail,
    };

    let sections = Sections::parse(stored.as_payload()).unwrap();
    assert_eq!((sections.expiry(NOW), sections.delivery_count()), (None, 0));
    assert_eq!(
        sections.view().property("SI_ExceptionReason"),
        Some(Value::Int(3).token())
    );
    let dead = receive(&stored);
    assert_eq!(
        dead.content().unwrap().as_ptr(),
        message.content().unwrap().as_ptr()
    );
    assert_eq!(
        (dead.dead_letter_origin(), dead.properties()),
        (Ok(Some(origin)), message.properties())
    );
    assert_eq!(
        dead.get_qualified("SI_ExceptionProblemDestination"),
        Ok(Some("orders".into()))
    );
    assert_eq!(
        dead.get_qualified("SI_ExceptionInserts"),
        Ok(Some(vec![Value::from("too old")].into()))
    );

    let again = receive(&send(&dead));
    assert_eq!(
        (again.dead_letter_code(), again.properties()),
        (Ok(None), message.properties())
    );
}

#[test]
fn the_bus_does_not_repeat_a_claim_to_be_the_first_acquirer() {
    let header = [0, 0x53, 0x70, 0xc0, 5, 4, 0x41, 0x40, 0x40, 0x41];
    let encoded = [&header[..], &[0, 0x53, 0x77, 0x40]].concat();
    let (stored, _) = Sections::parse(encoded[..].into())
        .unwrap()
        .with_blanks(true, false);
    assert!(stored.head.starts_with(&[0, 0x53, 0x70, 0xc0, 2, 1, 0x41]));
}
