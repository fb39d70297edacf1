//! Selecting on encoded sections, which the bus does and the public API does not reach.

use super::Selector;
use crate::amqp::Payload;
use crate::message::{Message, Sections};

fn order() -> crate::Result<Message> {
    let mut message = Message::new();
    message.set_type("order")?;
    message.set_priority(200)?;
    message.set_id("ID:1")?;
    message.set_group_id("g")?;
    message.set_discriminator("eu/fx")?;
    message.set_property("qty", 12)?;
    message.set_property("lines", vec![crate::Value::Int(1)])?;
    message.set_text("the body")?;
    Ok(message)
}

fn sections(encoded: &[u8]) -> Sections<'_> {
    Sections::parse(Payload::from(encoded)).unwrap()
}

#[test]
fn a_message_and_its_sections_are_selected_alike() {
    let message = order().unwrap();
    let encoded = message.encode().unwrap();
    let decoded = Message::decode(&encoded).unwrap();
    for text in [
        "JMSType = 'order' AND JMSMessageID = 'ID:1' AND JMSCorrelationID IS NULL",
        "JMSPriority = 9 AND SI_Priority = 200 AND JMSDeliveryMode = 'PERSISTENT'",
        "JMSXGroupID = 'g' AND JMSXDeliveryCount = 1 AND JMSTimestamp = 0",
        "SI_Discriminator LIKE 'eu/%' AND qty = 12 AND lines IS NOT NULL AND gone IS NULL",
    ] {
        for (text, expected) in [(text, true), (&format!("NOT ({text})"), false)] {
            let selector = Selector::compile(text).unwrap();
            let outcomes = [
                selector.matches(&message),
                selector.matches(&decoded),
                selector.matches_sections(&sections(&encoded)),
            ];
            assert_eq!(outcomes, [expected; 3], "{text}");
        }
    }
}

#[test]
fn sections_are_selected_without_allocating_or_reading_the_body() {
    let encoded = order().unwrap().encode().unwrap();
    let cut_short = &encoded[..encoded.len() - 4];
    let selector = Selector::compile("JMSType = 'order' AND qty > 10 AND gone IS NULL").unwrap();
    let select = || assert!(selector.matches_sections(&sections(cut_short)));
    assert_eq!(allocation_counter::measure(select).count_total, 0);
}
