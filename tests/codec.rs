//! AMQP values and whole messages round-trip, and bad bytes get an error.

mod strategies;

use std::collections::BTreeMap;

use ferrymq::amqp::{Array, Described, MAX_DEPTH, Reader, Type, Value, Writer};
use ferrymq::{ErrorKind, Field, Message};
use proptest::collection::vec;
use proptest::prelude::*;
use strategies::{named, scalar, seeded, value};

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_value(value);
    bytes
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))
}

fn message() -> impl Strategy<Value = Message> {
    let body = prop_oneof![
        Just(Value::Null),
        (any::<char>(), 0..3000_usize).prop_map(|(c, len)| c.to_string().repeat(len).into()),
        (0..9000_usize).prop_map(|len| vec![1_u8; len].into()),
        vec(any::<u8>(), 0..9).prop_map(Value::java_object),
        named(value()).prop_map(Value::map),
        vec(value(), 0..5).prop_map(Value::List),
    ];
    let fields = vec((proptest::sample::select(Field::ALL), scalar()), 0..60);
    let attachment = proptest::option::of(0..6000_usize);
    (body, named(value()), fields, attachment).prop_map(|(body, properties, fields, attachment)| {
        let mut message = Message::new();
        message.set_body(body).unwrap();
        message.set_properties(properties).unwrap();
        if let Some(len) = attachment {
            message.set_attachment(&vec![2; len]).unwrap();
        }
        for (field, value) in fields {
            let before = message.encode().unwrap();
            if let Err(refusal) = message.set(field, value) {
                assert!(refusal.message().contains(field.name()), "{refusal}");
                assert_eq!(message.encode().unwrap(), before, "{refusal}");
            }
        }
        message
    })
}

fn properties(message: &Message) -> BTreeMap<String, Value> {
    message.properties().unwrap().into_iter().collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn values_round_trip(value in value()) {
        let bytes = encoded(&value);
        let mut reader = Reader::new(&bytes);
        prop_assert_eq!(reader.value().unwrap(), value);
        prop_assert!(reader.is_empty());
        prop_assert_eq!(Reader::new(&bytes).skip().unwrap(), &bytes[..]);
    }

    #[test]
    fn a_value_cut_short_is_malformed(value in value(), cut: proptest::sample::Index) {
        let bytes = encoded(&value);
        let short = &bytes[..cut.index(bytes.len())];
        prop_assert_eq!(Reader::new(short).value().unwrap_err().kind(), ErrorKind::Malformed);
        prop_assert_eq!(Reader::new(short).skip().unwrap_err().kind(), ErrorKind::Malformed);
    }

    #[test]
    fn messages_round_trip(message in message()) {
        let copy = Message::decode(&message.encode().unwrap()).unwrap();
        prop_assert_eq!(copy.body().unwrap(), message.body().unwrap());
        prop_assert_eq!(copy.attachment().unwrap(), message.attachment().unwrap());
        prop_assert_eq!(properties(&copy), properties(&message));
        for &field in Field::ALL {
            // The key is local, the time left moves, and an object implies its content type.
            let is_object = field == Field::ContentType && message.body().unwrap().as_java_object().is_some();
            if !matches!(field, Field::CorrelationKey | Field::RemainingTtl) && !is_object {
                prop_assert_eq!(copy.get(field).unwrap(), message.get(field).unwrap(), "{:?}", field);
            }
        }
    }

    #[test]
    fn a_damaged_message_is_refused_or_can_be_encoded_again(
        message in message(),
        damage in vec((0..400_usize, any::<u8>()), 1..4),
    ) {
        let mut bytes = message.encode().unwrap();
        for (position, byte) in damage {
            let position = position % bytes.len();
            bytes[position] = byte;
        }
        match Message::decode(&bytes) {
            Ok(damaged) => {
                prop_assert!(!damaged.dump_full().is_empty());
                prop_assert!(damaged.encode().is_ok());
            }
            Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Malformed),
        }
    }

    #[test]
    fn properties_behave_as_a_map(changes in vec((0..60_u8, proptest::option::weighted(0.8, scalar())), 0..150)) {
        let (mut message, mut model) = (Message::new(), BTreeMap::new());
        for (name, value) in changes {
            let (name, earlier, earlier_model) = (name.to_string(), message.clone(), model.clone());
            match value {
                Some(value) => {
                    message.set_property(&name, value.clone()).unwrap();
                    model.insert(name.clone(), value);
                }
                None => prop_assert_eq!(message.delete_property(&name).unwrap(), model.remove(&name).is_some()),
            }
            prop_assert_eq!(message.property(&name).unwrap(), model.get(&name).cloned());
            prop_assert_eq!(earlier.property(&name).unwrap(), earlier_model.get(&name).cloned());
            prop_assert_eq!(message.property_count(), model.len());
        }
        prop_assert_eq!(properties(&message), model);
    }
}

#[test]
fn nesting_is_allowed_up_to_the_limit_wherever_a_value_goes() {
    let mut message = Message::new();
    message.set_body(nested(MAX_DEPTH)).unwrap();
    message.set_property("deep", nested(MAX_DEPTH)).unwrap();
    let copy = Message::decode(&message.encode().unwrap()).unwrap();
    assert_eq!(copy.body().unwrap(), nested(MAX_DEPTH));
    assert_eq!(copy.property("deep").unwrap(), Some(nested(MAX_DEPTH)));

    let too_deep = || nested(MAX_DEPTH + 1);
    for refusal in [
        message.set_body(too_deep()),
        message.set_property("deep", too_deep()),
    ] {
        assert!(refusal.unwrap_err().message().contains("64 levels"));
    }
}

#[test]
fn encodings_that_nest_or_claim_too_much_get_an_error() {
    let body = |value: &[u8]| [b"\x00\x53\x77", value].concat();
    let cases = [
        (body(&encoded(&nested(MAX_DEPTH + 1))), "64 levels"),
        (
            body(&[vec![0; 1_000_000], vec![0x40; 1_000_001]].concat()),
            "64 levels",
        ),
        (body(b"\xd0\x00\x00\x00\x04\xff\xff\xff\xff"), "truncated"),
        (body(b"\xb0\xff\xff\xff\xff"), "truncated"),
        (
            body(b"\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40"),
            "empty elements",
        ),
        (body(b"\xa1\x01\xff"), "UTF-8"),
        (
            b"\x00\x53\x74\xd1\xff\xff\xff\xff\xff\xff\xff\xfe".to_vec(),
            "truncated",
        ),
        (b"\x00\x53\x73\x45\x00\x53\x73\x45".to_vec(), "repeated"),
        (b"\x00\x53\x74\x45".to_vec(), "not a map"),
        (b"GET / HTTP/1.1".to_vec(), "described"),
        (Vec::new(), "empty"),
    ];
    for (bytes, cause) in cases {
        let error = Message::decode(&bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
        assert!(error.message().contains(cause), "{error} lacks {cause}");
    }
}

#[test]
fn an_empty_array_may_lack_its_constructor() {
    let empty = Value::Array(Box::new(Array::new(vec![], Type::Null, vec![]).unwrap()));
    for array in [&b"\xe0\x01\0"[..], b"\xf0\0\0\0\x04\0\0\0\0"] {
        let list = [&[0xc0, array.len() as u8 + 2, 2], array, b"\x41"].concat();
        let expected = Value::List(vec![empty.clone(), Value::Bool(true)]);
        assert_eq!(Reader::new(&list).value().unwrap(), expected);
    }
}

#[test]
fn a_modified_outcome_has_annotations_only_if_its_map_has_entries() {
    use ferrymq::amqp::{Field, Outcome};
    let read = |bytes| Outcome::read(&mut Reader::new(bytes)).unwrap();
    assert_eq!(
        read(b"\0\x53\x27\xc0\x06\x03\x41\x42\xc1\x01\0"),
        Outcome::FAILED
    );
    let annotating = read(b"\0\x53\x27\xc0\x0a\x03\x41\x42\xc1\x05\x02\xa3\x01x\x41");
    assert!(matches!(
        annotating,
        Outcome::Modified {
            annotations: Some(_),
            ..
        }
    ));
}
