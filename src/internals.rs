//! What the targets in `fuzz/` reach beyond the public API. No other build has it.

use std::sync::Arc;

use crate::amqp::{OwnedPayload, Payload};
pub use crate::bus::parts::*;
pub use crate::client::parts::*;
use crate::message::{Arrival, Origin, Sections, SystemId};
pub use crate::topic::{Matcher, Pattern, check_name};
use crate::{Message, Result, Selector};

/// The message as a consumer gets it, malformed or not.
pub fn received(payload: Payload) -> Message {
    let origin = Arc::new(Origin {
        destination: "orders".parse().expect("it is a queue's name"),
        reply_prefix: "replies".into(),
    });
    let arrival = Arrival {
        receive_timestamp: 1,
        consumer_id: 1,
        delivery_id: 1,
        origin: &origin,
    };
    let mut message = Message::new();
    message.load(payload, arrival);
    message
}

/// The message as the bus stores it, and as the bus sends it after `failures`.
pub fn through_bus(payload: Payload, id: SystemId, failures: u32) -> Result<OwnedPayload> {
    let (mut stored, blanks) = Sections::parse(payload)?.with_blanks(true, true);
    blanks.fill(&mut stored.head, id, 1);
    let sections = Sections::parse(stored.as_payload()).expect("the bus reads what it stores");
    let mut head = Vec::new();
    let tail = sections.write_head(failures, &sections.given(), &mut head);
    let head = head.into();
    Ok(OwnedPayload { head, tail })
}

/// What the bus makes of a selector, without decoding the message.
pub fn matches_on_bus(selector: &Selector, payload: Payload) -> Result<bool> {
    Ok(selector.matches_sections(&Sections::parse(payload)?))
}

/// A message's image, and the body that it leaves out.
pub fn image(message: &Message) -> (Vec<u8>, &[u8]) {
    let mut image = Vec::new();
    message.put_image(&mut image);
    (image, message.loose_content().unwrap_or_default())
}

/// The reverse of [`image`].
pub fn from_image(image: &[u8], content: &[u8]) -> Result<Message> {
    let mut message = Message::from_image(image)?;
    message.set_loose_content(content, None);
    Ok(message)
}
