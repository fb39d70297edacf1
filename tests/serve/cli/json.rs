//! Messages as lines of JSON.

use ferrymq::amqp::{Array, Type, Writer, code};
use ferrymq::message::{Kind, Place};
use ferrymq::{BodyType, Destination, Field, Message, Value};

use super::site::*;

everywhere!(export_and_import_keep_every_field_and_type);

const COPY: &str = "ferrymq receive $Q --json --count $N | ferrymq send $R --json";

fn scalars() -> Vec<Value> {
    let mut values = vec![Value::Null, true.into(), "a\0\"\n😀".into(), 'é'.into()];
    values.extend([(-1_i8).into(), 2_i16.into(), 3.into(), 4_i64.into()]);
    values.extend([5_u8.into(), 6_u16.into(), 7_u32.into(), 8_u64.into()]);
    values.extend([(1_i64 << 40).into(), i64::MIN.into(), u64::MAX.into()]);
    values.extend([0.1_f32, f32::MAX, f32::NEG_INFINITY].map(Value::from));
    values.extend([1.0, -0.0, 0.1 + 0.2, 5e-324, 1e300, f64::NAN].map(Value::from));
    values.extend([
        Value::Timestamp(9),
        Value::Uuid([7; 16]),
        vec![0_u8, 255].into(),
    ]);
    values
}

fn compounds() -> Vec<Value> {
    let topic: Destination = "topic://a/b".parse().unwrap();
    let array = Array::new(vec![Value::ULong(5)], Type::Short, vec![Value::Short(1)]);
    vec![
        (&topic).into(),
        Value::java_object(vec![0xac, 0xed]),
        Value::Symbol("s".into()),
        Value::Decimal64([1; 8]),
        Value::map([("z", 1), ("a", 2)]),
        Value::map([("$long", 1)]),
        Value::map([("$ref", 1)]),
        Value::Map(vec![(1.into(), scalars().into())]),
        Value::described(77, "x".into()),
        Value::Array(array.unwrap().into()),
    ]
}

fn travels(field: &&Field) -> bool {
    let info = field.info();
    info.writable
        && !matches!(
            info.place,
            Place::ViewOf(_) | Place::JmsViewOf(_) | Place::Local
        )
}

/// A message with a value in each field of the table that a sender can set.
fn with_every_field(site: &Site) -> Message {
    let mut message = Message::new();
    for &field in Field::ALL.iter().filter(travels) {
        let value: Value = match (field, field.info().kind) {
            (Field::Format | Field::Expiration | Field::ReplyToSuffix, _) => continue,
            // The message would follow it, and leave the queue.
            (Field::ForwardPath, _) => continue,
            // Other brokers check these, or lack them.
            (Field::UserId | Field::DeliveryTime | Field::Discriminator, _)
                if site.server.is_none() =>
            {
                continue;
            }
            (Field::DeliverToOne, _) if site.server.is_none() => continue,
            (Field::Ttl, _) => 3_600_000.into(),
            (_, Kind::Bool) => true.into(),
            (_, Kind::Int | Kind::Time | Kind::Duration) => 2.into(),
            (_, Kind::Bytes) => vec![1_u8, 255].into(),
            (_, Kind::Id) => Value::Uuid([field.number() as u8; 16]),
            (_, Kind::Reliability) => "reliable_persistent".into(),
            (_, Kind::Destinations) => Value::List(vec!["a".into(), "queue://b".into()]),
            _ => field.name().into(),
        };
        message.set(field, value).unwrap();
    }
    message.set_attachment(b"\0attached").unwrap();
    message
}

fn samples(site: &Site) -> Vec<Message> {
    let values = Vec::from_iter(scalars().into_iter().chain(compounds()));
    let named = |values: Vec<Value>| (0..).map(|n| format!("p{n}")).zip(values);
    let bodies = [
        Value::Null,
        "".into(),
        "two\nlines".into(),
        vec![0_u8, 10, 255].into(),
        Value::java_object(vec![0xac, 0xed]),
        Value::map(named(values.clone())),
        Value::map([("$bytes", "not a tag")]),
        values.clone().into(),
    ];
    let mut samples = vec![Message::new(); bodies.len() + 4];
    for (message, body) in samples.iter_mut().zip(bodies) {
        message.set_body(body).unwrap();
    }
    let [.., null_text, properties, suffixed, annotated] = &mut samples[..] else {
        unreachable!()
    };
    null_text.set_empty_body(BodyType::Text).unwrap();
    let values = if site.server.is_some() {
        values
    } else {
        scalars()
    };
    properties.set_properties(named(values)).unwrap();
    suffixed.set_reply_to_suffix("mine").unwrap();
    suffixed.set_property("$long", 1).unwrap();
    annotated.set_annotation("x-opt-theirs", 5_u8).unwrap();
    samples.push(with_every_field(site));
    samples
}

/// All that a sender decides, as text, since NaN is not equal to itself.
fn essence(message: &Message) -> String {
    let fields = Field::ALL.iter().filter(travels).chain([&Field::BodyType]);
    // Some brokers read only the header's time to live, so each send puts what is left there.
    let fields = fields.filter(|field| **field != Field::Ttl);
    let fields = Vec::from_iter(fields.map(|field| (field, message.get(*field).unwrap())));
    let mut annotations = message.foreign_annotations().unwrap();
    annotations.retain(|(key, _)| *key == "x-opt-theirs");
    let parts = (message.properties(), message.body(), message.attachment());
    format!("{fields:?} {annotations:?} {parts:?}")
}

fn export_and_import_keep_every_field_and_type(site: &Site) {
    let samples = samples(site);
    let count = samples.len();
    site.put("first", samples);
    // Forwarding drops the user, so that is set again.
    let mut originals = site.take("first", count);
    for original in &mut originals {
        *original = original.clone();
        original
            .set(
                Field::UserId,
                original.get(Field::UserId).unwrap().unwrap_or_default(),
            )
            .unwrap();
    }
    site.put("q", originals.clone());
    site.run(&format!("N={count}; {COPY}")).ok();
    let copies = site.take("r", count);
    assert_eq!(copies.len(), count);
    for original in &originals {
        let copy = copies.iter().find(|it| it.id() == original.id()).unwrap();
        assert_eq!(essence(copy), essence(original));
        if site.server.is_some() {
            assert_eq!(copy.ttl(), original.ttl());
        }
    }
}

#[test]
fn what_fits_no_field_is_kept_too() {
    let site = Site::bus();
    let section = |descriptor, value: Value| {
        let mut encoded = Vec::new();
        encoded.put_value(&Value::described(descriptor, value));
        encoded
    };
    let footer = Value::Map(vec![(Value::Symbol("x-sum".into()), 7.into())]);
    let endings = [
        section(code::AMQP_VALUE, 42.into()),
        section(code::AMQP_VALUE, Value::Map(vec![(1.into(), 2.into())])),
        [
            section(code::DATA, vec![1_u8].into()),
            section(code::FOOTER, footer),
        ]
        .concat(),
        b"\x00\x53\x77\xa1\x02\xff\xfe".to_vec(),
    ];
    site.put(
        "q",
        endings
            .iter()
            .map(|it| Message::decode_or_keep(it).unwrap()),
    );
    site.run(&format!("N=4; {COPY}")).ok();
    for (copy, ending) in site.take("r", 4).iter().zip(&endings) {
        assert!(copy.encode().unwrap().ends_with(ending), "{copy}");
    }
}

#[test]
fn lines_typed_by_hand_need_no_types() {
    let site = Site::bus();
    let typed = r#"
        {"body": "hi", "type": "t", "priority": 7.0, "properties": {"n": 3, "x": 1.5, "big": 5000000000}}
        {"persistent": false, "reply_to": "answers", "body": {"sku": "a", "sizes": [1, null]}}
        {"body_type": "bytes", "body": "aGk=", "correlation_id": null, "properties": null}
        {}"#;
    site.feed("ferrymq send q --json -p extra=yes", typed).ok();
    let mut seen = site.run("ferrymq browse q --json").objects();
    for (object, key) in (0..4).flat_map(|at| ["id", "timestamp", "system_id"].map(|it| (at, it))) {
        assert!(seen[object].as_object_mut().unwrap().remove(key).is_some());
    }
    let expected = serde_json::json!({
        "destination": "queue://q", "type": "t", "priority": 7, "reliability": "assured_persistent",
        "properties": {"n": 3, "x": 1.5, "big": 5_000_000_000_i64, "extra": "yes"},
        "body_type": "text", "body": "hi",
    });
    assert_eq!(seen[0], expected);
    assert_eq!(seen[1]["reliability"], "express");
    assert_eq!(seen[1]["reply_to"], "queue://answers");
    let bodies = site.run("ferrymq receive q -t 0").ok();
    assert_eq!(bodies, "hi\n{\"sku\":\"a\",\"sizes\":[1,null]}\nhi\n\n");
}

#[test]
fn a_wrong_line_gets_its_cause() {
    let site = Site::bus();
    let deep = format!("{{\"body\":{}", "[".repeat(10_000));
    for (line, cause) in [
        ("[1]", "expected an object"),
        ("{\n}", "one whole object"),
        ("{}\r{}\r", "not CR"),
        (r#"{"ttl":1.5}"#, "ttl: must be"),
        ("{} {}", "trailing characters"),
        (r#"{"customer":1}"#, r#"no field "customer""#),
        (r#"{"priority":256}"#, "priority: must be 0 to 255"),
        (r#"{"body":"a","body":"b"}"#, "body is there twice"),
        (r#"{"body":5}"#, "body: must be"),
        (r#"{"body_type":"map","body":"a"}"#, "but the body is text"),
        (r#"{"body_type":"bytes","body":"!"}"#, "not base64"),
        (
            r#"{"properties":{"a":{"$byte":300}}}"#,
            "$byte: number too large",
        ),
        (&deep, "recursion limit"),
        (r#"{"properties":{"a":1,"a":2}}"#, "a is there twice"),
        (r#"{"annotations":{"x-a":1,"x-a":2}}"#, "x-a is there twice"),
        (r#"{"body":{"a":1,"a":2}}"#, "twice"),
        (r#"{"body":[{"a":1,"a":2}]}"#, "twice"),
        (r#"{"body":"\ud800 "}"#, "not JSON"),
    ] {
        (site.feed("ferrymq send q --json", line))
            .fails(1, "line 1: ")
            .fails(1, cause);
    }
    site.assert_holds("q", 0..0);
}

#[test]
fn a_number_keeps_its_digits_or_is_refused() {
    let site = Site::bus();
    let send = |value| site.feed("ferrymq send q --json", format!(r#"{{"body":[{value}]}}"#));
    let long = format!("0.{}", "3".repeat(70_000));
    for (value, cause) in [
        ("18446744073709551616", "column 10: it does not fit in 64"),
        ("-9223372036854775809", "does not fit in 64 bits"),
        (r#""\\","\"",100000000000000000001"#, "does not fit"),
        ("9007199254740993.0", "rounded to 9.007199254740992e15"),
        ("12345678901234567.89", "rounded"),
        ("1e-400", "rounded to 0"),
        ("1e400", "out of range"),
        (&long, "rounded"),
        (r#"{"$float":16777217}"#, "$float: it would be rounded"),
        (r#"{"$float":1e39}"#, "rounded to inf"),
        (r#"{"$double":"1e999"}"#, "rounded to inf"),
        (r#"{"$string":1.10}"#, "cannot be given as a number"),
    ] {
        send(value).fails(1, cause);
    }
    for (argument, cause) in [
        ("-p a:float=16777217", "rounded"),
        ("-p a:double=1e-400", "rounded"),
        ("-p a:long=9223372036854775808", "too large"),
        ("-f delivery_time=2030-01-31T12:00:00", "12:00:00Z"),
        ("-f delivery_time=2030-01-31T12:00:00+02:00", "12:00:00Z"),
    ] {
        (site.run(&format!("ferrymq send q x {argument}"))).fails(2, cause);
    }
    site.assert_holds("q", 0..0);

    let kept = [
        ("18446744073709551615", Value::ULong(u64::MAX)),
        ("-9223372036854775808", i64::MIN.into()),
        ("0.10000000000000001", 0.1.into()),
        ("5.684341886080802e-14", 2_f64.powi(-44).into()),
        ("2.50000000000000000000E+0", 2.5.into()),
        (r#"{"$float":0.10000000149011612}"#, 0.1_f32.into()),
        (r#""\"1e-400""#, "\"1e-400".into()),
    ];
    let (texts, values): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    let texts = texts.join(",");
    send(&texts).ok();
    assert_eq!(site.take("q", 1)[0].body().unwrap(), values.into());
    let script = r#"ferrymq send q '{"sequence_number":1.2345678901234568e18}' --json"#;
    site.run(script).ok();
    let number = site.take("q", 1)[0].get(Field::SequenceNumber).unwrap();
    assert_eq!(number, Some(1_234_567_890_123_456_800_i64.into()));
}
