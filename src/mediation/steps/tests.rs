use super::*;
use crate::mediation::{Failure, Fate, Handler, Outcome, Steps};
use crate::message::{Arrival, Origin, ValueType};
use crate::{BodyType, Message, Selector, Value};

fn message(format: &str, body: &str) -> Message {
    let mut message = Message::new();
    message.set_text(body).unwrap();
    message.set_format(format).unwrap();
    message
}

fn mapped<const N: usize>(mut message: Message, changes: [Change; N]) -> Result<Message, Failure> {
    let mut map = changes.into_iter().fold(Map::new(), Map::then);
    map.handle(&mut message).map(|_| message)
}

fn way(from: &str, to: &str) -> Transfer {
    Transfer::new(from, to).unwrap()
}

fn copy(from: &str, to: &str) -> Change {
    Change::copy(way(from, to)).unwrap()
}

fn rename(from: &str, to: &str) -> Change {
    Change::rename(way(from, to)).unwrap()
}

fn set(place: &str, value: impl Into<Value>) -> Change {
    Change::set(place.parse().unwrap(), value).unwrap()
}

fn delete(place: &str) -> Change {
    Change::delete(place.parse().unwrap()).unwrap()
}

fn convert(format: &str) -> Change {
    Change::convert(format).unwrap()
}

#[test]
fn a_filter_never_decodes_or_copies_the_body() {
    // A map of 1 MiB whose one value has no valid type, so that any attempt to decode it fails.
    let mut head = Message::new();
    head.set_priority(8).unwrap();
    head.set_format("JSON:unregistered").unwrap();
    head.set_map([("k", vec![0_u8; 1 << 20])]).unwrap();
    let mut encoded = head.encode().unwrap();
    let value = encoded.len() - (1 << 20) - 5;
    encoded[value] = 0xff;
    let origin = Origin {
        destination: "in".parse().unwrap(),
        reply_prefix: String::new(),
    };
    let arrival = Arrival {
        receive_timestamp: 1,
        consumer_id: 1,
        delivery_id: 1,
        origin: &origin.into(),
    };
    let mut received = Message::new();
    received.load(encoded[..].into(), arrival);
    assert!(received.body().is_err());

    let urgent = "urgent".parse().ok();
    let when = Selector::compile("JMSPriority > 7").unwrap();
    let filter = Filter::new().route(when, Outcome::Reroute(urgent.clone().unwrap()));
    let mut steps = Steps::new().then(filter);
    let used = allocation_counter::measure(|| {
        let Ok(Fate::Send { message, to }) = steps.run(&received) else {
            panic!("it was not sent");
        };
        assert_eq!((to, message.check_outgoing()), (urgent, Ok(())));
    });
    assert!(used.bytes_total < 2048, "{used:?}");
}

#[test]
fn values_move_between_fields_properties_and_the_body() {
    let xml = "<o id='7'><rank>8</rank><n>12</n><card>1</card></o>";
    let as_long = Transfer {
        as_type: ValueType::Long,
        ..way("body/o/n", "properties/n")
    };
    let changes = [
        rename("body/o/rank", "priority"),
        copy("body/o/@id", "correlation_id"),
        Change::rename(as_long).unwrap(),
        set("properties/old", true),
        rename("properties/old", "properties/new"),
        copy("properties", "body/o/was"),
        delete("body/o/card"),
        delete("properties/none"),
    ];
    let result = mapped(message("XML:", xml), changes).unwrap();
    let xml = r#"<o id="7"><was><n>12</n><new>true</new></was></o>"#;
    assert_eq!(
        (result.text(), result.priority()),
        (Ok(Some(xml)), Ok(Some(8)))
    );
    assert_eq!(result.correlation_id(), Ok(Some("7".into())));
    assert_eq!(result.property("n"), Ok(Some(Value::Long(12))));
}

#[test]
fn a_body_is_wrapped_unwrapped_and_converted_with_its_digits() {
    let json = r#"{"price":1.10,"id":123456789012345678901}"#;
    let wrapped = [rename("body", "body/order"), convert("XML:")];
    let xml = mapped(message("JSON:", json), wrapped).unwrap();
    let expected = "<order><price>1.10</price><id>123456789012345678901</id></order>";
    assert_eq!(
        (xml.text(), xml.format().as_deref()),
        (Ok(Some(expected)), Ok("XML:"))
    );

    let map = mapped(xml, [convert("JMS:map"), rename("body/order", "body")]).unwrap();
    assert_eq!(
        map.map().unwrap().unwrap()[0],
        ("price".into(), "1.10".into())
    );
    let text = mapped(map, [copy("body/price", "body")]).unwrap();
    assert_eq!(text.text(), Ok(Some("1.10")));
    let none = mapped(message("JSON:", json), [delete("body")]).unwrap();
    assert!(none.body_type() == Ok(BodyType::None) && none.is_well_formed());
    let fresh = mapped(none, [set("body/a", 1)]).unwrap();
    assert_eq!(fresh.body(), Ok(Value::map([("a", 1)])));
}

#[test]
fn a_body_that_is_only_read_stays_as_it_came() {
    let result = mapped(message("JSON:", "{ \"a\" : 1 }"), [copy("body/a", "type")]).unwrap();
    assert_eq!(
        (result.text(), result.r#type()),
        (Ok(Some("{ \"a\" : 1 }")), Ok(Some("1".into())))
    );
    assert!(mapped(message("JSON:", "not JSON"), [set("type", "t")]).is_ok());
}

#[test]
fn what_is_missing_fails_unless_the_change_allows_for_it() {
    let allowing = |missing| {
        let transfer = Transfer {
            missing,
            ..way("body/a", "properties/a")
        };
        let result = mapped(message("JSON:", "{}"), [Change::copy(transfer).unwrap()]);
        result.map(|message| message.property("a").unwrap())
    };
    assert_eq!(
        allowing(Missing::Fail),
        Err(Failure::Invalid("body/a is missing".into()))
    );
    assert_eq!(allowing(Missing::Skip), Ok(None));
    assert_eq!(allowing(Missing::Default(1.into())), Ok(Some(1.into())));
}

#[test]
fn a_path_into_json_that_declares_no_format_is_never_passed_over() {
    let optional = Transfer {
        missing: Missing::Skip,
        ..way("body/card", "type")
    };
    for change in [delete("body/card"), Change::rename(optional).unwrap()] {
        let failure = mapped(message("JMS:text", r#"{"card":1}"#), [change]).unwrap_err();
        assert!(
            failure.to_string().contains("give the step a format"),
            "{failure}"
        );
    }
}

#[test]
fn a_malformed_message_fails_a_filter_and_is_not_dropped() {
    let mut filter = Filter::new().route(crate::Selector::compile("").unwrap(), Outcome::Drop);
    let mut malformed = Message::decode_or_keep(b"not AMQP").unwrap();
    assert!(matches!(
        filter.handle(&mut malformed),
        Err(Failure::Invalid(_))
    ));
}
