//! The message as a Rust program uses it.

use ferrymq::message::{Rules, SystemId, ValueType};
use ferrymq::{
    BodyType, Destination, ErrorKind, Field, MAX_MESSAGE_SIZE, Message, Reliability, Result, Value,
};

fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[test]
fn a_body_says_which_forms_it_can_be_had_in() -> Result<()> {
    let mut message = Message::new();
    assert_eq!(
        (message.text()?, message.bytes()?, message.content()?),
        (None, None, &b""[..])
    );
    message.set_text("a\0😀")?;
    assert_eq!((message.text()?, message.map()?), (Some("a\0😀"), None));
    assert_eq!(message.bytes()?, Some("a\0😀".as_bytes()));
    message.set_bytes(b"\xff")?;
    assert_eq!(
        (message.text()?, message.format()?),
        (None, "JMS:bytes".into())
    );
    message.set_map([("qty", 3)])?;
    assert_eq!(message.map()?, Some(vec![("qty".into(), 3.into())]));
    assert_eq!((message.bytes()?, message.stream()?), (None, None));
    assert_eq!(kind(message.content()), ErrorKind::Conversion);
    assert_eq!(kind(message.append_body(b"x")), ErrorKind::Conversion);
    message.set_stream([1.5, 2.5])?;
    assert_eq!(message.stream()?, Some(vec![1.5.into(), 2.5.into()]));
    Ok(())
}

#[test]
fn an_empty_body_keeps_its_type() -> Result<()> {
    for &body_type in BodyType::ALL {
        let mut message = Message::new();
        message.set_empty_body(body_type)?;
        let copy = Message::decode(&message.encode()?)?;
        assert_eq!(
            (copy.body_type()?, copy.body()?),
            (body_type, message.body()?)
        );
    }
    Ok(())
}

#[test]
fn a_refused_body_leaves_the_old_one() -> Result<()> {
    let mut message = Message::new();
    message.set_text("kept")?;
    let refusals = [
        (message.append_body(b"\xff"), "UTF-8"),
        (message.set_body(7), "must be text"),
        (message.set_map([("a", 1), ("a", 2)]), "twice"),
        (
            message.set_body(Value::Map(vec![(1.into(), 2.into())])),
            "not a string",
        ),
        (message.set_bytes(&vec![0; MAX_MESSAGE_SIZE + 1]), "256 MiB"),
        (message.append_body(&vec![0; MAX_MESSAGE_SIZE]), "256 MiB"),
    ];
    for (refusal, cause) in refusals {
        let error = refusal.unwrap_err();
        assert!(
            error.message().starts_with("body: ") && error.message().contains(cause),
            "{error}"
        );
    }
    assert_eq!(message.text()?, Some("kept"));
    Ok(())
}

#[test]
fn a_clone_shares_large_bytes_until_one_side_writes() -> Result<()> {
    let mut original = Message::new();
    for _ in 0..10_000 {
        original.append_body(b"body")?;
        original.append_attachment(b"more")?;
    }
    original.set_read_only();
    let mut clone = original.clone();
    assert_eq!(clone.content()?.as_ptr(), original.content()?.as_ptr());
    assert_eq!(
        clone.shared_attachment()?.unwrap().as_ptr(),
        original.attachment()?.unwrap().as_ptr()
    );

    clone.append_body(b"!")?;
    clone.set_attachment(b"")?;
    assert_eq!(
        clone.content()?,
        ["body".repeat(10_000), "!".into()].concat().as_bytes()
    );
    assert_eq!(
        (
            original.content()?.len(),
            original.attachment()?.unwrap().len()
        ),
        (40_000, 40_000)
    );
    assert_eq!(clone.attachment()?, Some(&b""[..]));
    Ok(())
}

#[test]
fn a_read_only_message_refuses_every_write_until_it_is_reset() -> Result<()> {
    let mut message = Message::new();
    message.set_read_only();
    let writes = [
        message.set_text("a"),
        message.set_map([("a", 1)]),
        message.append_body(b"a"),
        message.clear_body(),
        message.set_attachment(b"a"),
        message.set_id("a"),
        message.set_priority(1),
        message.clear_reply_fields(),
        message.set_property("a", 1),
        message.delete_property("a").map(drop),
        message.set_properties([("a", 1)]),
        message.set_qualified("JMSType", "a"),
        message.clear_qualified(),
        message.set_jms_property("a", 1),
    ];
    for write in writes {
        let error = write.unwrap_err();
        assert!(
            error.kind() == ErrorKind::ReadOnly && error.message().contains("clone"),
            "{error}"
        );
    }
    message.reset();
    message.set_text("a")
}

#[test]
fn reset_forgets_everything_and_lets_go_of_what_is_large() -> Result<()> {
    let large = "x".repeat(1 << 20);
    let mut message = Message::new();
    message.set_text(&large)?;
    message.set_type(&large)?;
    message.set_sender_id(&large)?;
    message.set_property("large", &*large)?;
    message.set_attachment(large.as_bytes())?;
    message.set_ttl(5)?;
    assert!(message.footprint() > 5 << 20);
    message.reset();
    assert!(message.footprint() < 32 << 10);
    assert_eq!(message.encode()?, Message::new().encode()?);
    Ok(())
}

#[test]
fn setting_a_field_again_and_again_takes_no_more_memory() -> Result<()> {
    let mut message = Message::new();
    message.set_type("kept")?;
    for number in 0..10_000 {
        message.set_id(format!("order-{number}"))?;
    }
    assert!(message.footprint() < 16 << 10);
    assert_eq!(
        (message.id()?, message.r#type()?),
        (Some("order-9999".into()), Some("kept".into()))
    );
    Ok(())
}

#[test]
fn replacing_properties_is_all_or_nothing() -> Result<()> {
    let mut message = Message::new();
    message.set_property("old", Value::Null)?;
    assert_eq!(
        kind(message.set_properties([("new", 1), ("", 2)])),
        ErrorKind::InvalidArgument
    );
    assert_eq!(message.properties()?, [("old".into(), Value::Null)]);
    Ok(())
}

#[test]
fn the_reply_destination_ends_the_reverse_path() -> Result<()> {
    let [a, b, c] = ["a", "b", "topic://c"].map(|text| text.parse::<Destination>().unwrap());
    let mut message = Message::new();
    message.set_reverse_path(&[a.clone(), b])?;
    message.set_reply_to(&c)?;
    assert_eq!(message.reverse_path()?, Some(vec![a, c]));
    assert!(
        message
            .set(Field::ReversePath, vec![Value::Null])
            .unwrap_err()
            .message()
            .contains("entry 0")
    );
    message.clear(Field::ReplyTo)?;
    assert_eq!(message.reverse_path()?, None);
    Ok(())
}

#[test]
fn one_call_clears_the_reply_fields() -> Result<()> {
    let mut message = Message::new();
    message.set_reply_discriminator("a")?;
    message.set_reply_priority(4)?;
    message.set_reply_reliability(Reliability::Express)?;
    message.set_reply_ttl(9)?;
    assert!(message.has(Field::ReplyPriority)?);
    message.clear_reply_fields()?;
    assert!(!message.has(Field::ReplyPriority)?);
    assert_eq!(message.encode()?, Message::new().encode()?);
    Ok(())
}

#[test]
fn qualified_names_are_views_of_properties_and_fields() -> Result<()> {
    let mut message = Message::new();
    message.set_qualified("user.qty", 3)?;
    message.set_qualified("JMSType", "created")?;
    message.set_qualified("JMSXGroupSeq", -1)?;
    message.set_qualified("SI_Reliability", "ReliablePersistent")?;
    message.set_qualified("SI_ReportCOA", 1)?;
    message.set_forward_path(&["next".parse()?])?;
    assert_eq!(message.property("qty")?, Some(3.into()));
    assert_eq!(message.r#type()?, Some("created".into()));
    assert_eq!(message.group_sequence()?, Some(u32::MAX.into()));
    assert_eq!(
        message.reliability()?,
        Some(Reliability::ReliablePersistent)
    );
    assert_eq!(message.get_qualified("SI_ReportCOA")?, Some(Value::Byte(1)));
    assert_eq!(
        message.get_qualified("SI_NextDestination")?,
        Some("next".into())
    );
    assert_eq!(
        message.get_qualified("JMSDeliveryMode")?,
        Some("PERSISTENT".into())
    );

    assert_eq!(
        kind(message.set_qualified("JMSXDeliveryCount", 2)),
        ErrorKind::ReadOnly
    );
    assert_eq!(
        kind(message.delete_qualified("SI_ExceptionReason")),
        ErrorKind::ReadOnly
    );
    assert_eq!(
        kind(message.set_qualified("qty", 1)),
        ErrorKind::InvalidArgument
    );
    assert_eq!(
        kind(message.set_qualified("SI_ReportCOA", 300)),
        ErrorKind::InvalidArgument
    );
    message.set_qualified("user.qty", Value::Null)?;
    assert!(!message.has_property("qty")?);

    message.clear_qualified()?;
    assert_eq!((message.property_count(), message.r#type()?), (0, None));
    assert_eq!(message.get_qualified("JMSXDeliveryCount")?, Some(1.into()));
    assert_eq!(
        message.get_qualified("SI_Reliability")?,
        Some("ReliablePersistent".into())
    );
    Ok(())
}

#[test]
fn jms_properties_keep_the_rules_of_the_specification() -> Result<()> {
    let mut message = Message::new();
    for name in ["", "a-b", "a.b", "1a", "not", "ESCAPE", "JMSType"] {
        assert_eq!(
            kind(message.set_jms_property(name, 1)),
            ErrorKind::InvalidArgument,
            "{name}"
        );
    }
    assert_eq!(
        kind(message.set_jms_property("a", &b"x"[..])),
        ErrorKind::Conversion
    );
    message.set_jms_property("größe_$1", 1)?;
    message.set_jms_property("JMSXGroupID", "g")?;
    message.set_sender_host("here")?;
    assert_eq!(message.group_id()?, Some("g".into()));
    let names: Vec<String> = message
        .jms_properties()?
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    assert_eq!(names, ["größe_$1", "JMSXGroupID", "ferry_sender_host"]);
    assert_eq!(
        message.jms_property("ferry_sender_host")?,
        Some("here".into())
    );
    message.clear_jms_properties()?;
    assert_eq!(message.jms_properties()?, []);
    Ok(())
}

fn check_conversions(rules: Rules, cases: &[(Value, ValueType, Result<Value, ErrorKind>)]) {
    for (value, to, expected) in cases {
        let converted = value
            .clone()
            .convert(*to, rules)
            .map_err(|error| error.kind());
        assert_eq!(&converted, expected, "{value:?} as {to}");
    }
}

#[test]
fn typed_reads_convert_only_where_nothing_is_lost() {
    use ValueType::*;
    let lost = || Err(ErrorKind::Conversion);
    check_conversions(
        Rules::Lossless,
        &[
            (127_i64.into(), Byte, Ok(127_i8.into())),
            (128.into(), Byte, lost()),
            ((-1).into(), ULong, lost()),
            (u64::MAX.into(), Long, lost()),
            (
                (1_i64 << 53).into(),
                Double,
                Ok(9_007_199_254_740_992.0.into()),
            ),
            (((1_i64 << 53) + 1).into(), Double, lost()),
            (i64::MAX.into(), Double, lost()),
            (2.0.into(), Int, Ok(2.into())),
            (2.5.into(), Int, lost()),
            (f64::NAN.into(), Int, lost()),
            (1e300.into(), Long, lost()),
            (0.5.into(), Float, Ok(0.5_f32.into())),
            (0.1.into(), Float, lost()),
            ("0.1".into(), Float, Ok(0.1_f32.into())),
            ("12".into(), Short, Ok(12_i16.into())),
            ("x".into(), Int, lost()),
            (1.into(), Bool, Ok(true.into())),
            (2.into(), Bool, lost()),
            ("é".into(), Char, Ok('é'.into())),
            (vec![0xff_u8].into(), String, lost()),
            (Value::Null, String, lost()),
        ],
    );
}

#[test]
fn jms_reads_convert_as_the_specification_says() {
    use ErrorKind::{Conversion, InvalidArgument, NotFound};
    use ValueType::*;
    check_conversions(
        Rules::Jms,
        &[
            (1_i8.into(), Long, Ok(1_i64.into())),
            (1_i64.into(), Int, Err(Conversion)),
            (200_u8.into(), Short, Ok(200_i16.into())),
            (1.into(), Double, Err(Conversion)),
            (1.into(), Bool, Err(Conversion)),
            (0.5_f32.into(), Double, Ok(0.5.into())),
            (0.5.into(), Float, Err(Conversion)),
            ("TRUE".into(), Bool, Ok(true.into())),
            ("yes".into(), Bool, Ok(false.into())),
            ("+12".into(), Byte, Ok(12_i8.into())),
            ("128".into(), Byte, Err(InvalidArgument)),
            (" 1.5d ".into(), Double, Ok(1.5.into())),
            ("inf".into(), Double, Err(InvalidArgument)),
            ("-Infinity".into(), Float, Ok(f32::NEG_INFINITY.into())),
            ("a".into(), Char, Err(Conversion)),
            ('a'.into(), String, Ok("a".into())),
            (vec![b'a'].into(), String, Err(Conversion)),
            (1.0.into(), String, Ok("1.0".into())),
            (1e7.into(), String, Ok("1.0E7".into())),
            (1.25e-4_f32.into(), String, Ok("1.25E-4".into())),
            (Value::Null, Bool, Ok(false.into())),
            (Value::Null, String, Ok(Value::Null)),
            (Value::Null, Int, Err(InvalidArgument)),
            (Value::Null, Double, Err(NotFound)),
        ],
    );
}

#[test]
fn a_brief_dump_is_one_short_line_and_a_full_one_has_everything() -> Result<()> {
    let mut message = Message::new();
    message.set_type("a\nb")?;
    message.set_property("k\x1b", 1)?;
    message.set_text("hi")?;
    assert_eq!(
        message.to_string(),
        r#"Message(type="a\nb", properties={"k\u{1b}": 1}, body="hi")"#
    );

    let long = "é".repeat(100_000);
    message.set_stream(vec![Value::from(vec![Value::from(&*long); 20]); 2])?;
    for number in 0..1000 {
        message.set_property(&format!("p{number}"), number)?;
    }
    assert!(message.to_string().len() < 2000, "{message}");
    let full = message.dump_full();
    assert!(full.contains(&long) && full.contains("\"p999\"") && !full.contains('\x1b'));
    Ok(())
}

#[test]
fn destinations_parse_and_never_echo_a_password() -> Result<()> {
    assert_eq!(
        "orders".parse::<Destination>()?.to_string(),
        "queue://orders"
    );
    assert_eq!("TOPIC://a://b".parse::<Destination>()?.name(), "a://b");
    assert_eq!(
        kind("a\nb".parse::<Destination>()),
        ErrorKind::InvalidArgument
    );
    let error = "amqp://me:secret@host".parse::<Destination>().unwrap_err();
    assert!(error.message().contains("amqp") && !error.message().contains("secret"));
    Ok(())
}

#[test]
fn system_ids_parse_back_and_compare_within_one_bus() -> Result<()> {
    let id = |bus, number| SystemId { bus, number };
    assert_eq!(
        id(0xab, 2).to_string(),
        "rmid1:00000-000000000ab-00000000-00000002"
    );
    assert_eq!(
        "rmid1:00000-000000000AB-00000000-00000002".parse::<SystemId>()?,
        id(0xab, 2)
    );
    assert!(id(1, 1) < id(1, 2));
    assert_eq!(id(1, 1).partial_cmp(&id(2, 1)), None);
    for text in [
        "",
        "rmid1:ab",
        "rmid1:+0000-000000000ab-00000000-00000002",
        &id(0, 1).to_string(),
    ] {
        assert_eq!(
            kind(text.parse::<SystemId>()),
            ErrorKind::InvalidArgument,
            "{text}"
        );
    }
    Ok(())
}
