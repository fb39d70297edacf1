//! A message in the AMQP encoding, as it is decoded, received, and passed on by the bus.
#![no_main]

use ferrymq::internals::{from_image, image, received, through_bus};
use ferrymq::message::SystemId;
use ferrymq::{Message, Result};
use ferrymq_fuzz::samples::{cargo, contents, encoded_messages as seeds};

const ID: SystemId = SystemId { bus: 1, number: 2 };

fn check_image(message: &Message) {
    let (bytes, content) = image(message);
    let again = from_image(&bytes, content).unwrap();
    assert_eq!(contents(&again), contents(message));
    assert_eq!(again.encode().ok(), message.encode().ok());
}

fn check(data: &[u8]) -> Result<()> {
    let arrived = received(data.into());
    check_image(&arrived);
    let passed_on = through_bus(data.into(), ID, 3).map(|it| received(it.as_payload()));

    let decoded = Message::decode(data)?;
    check_image(&decoded);
    assert_eq!(cargo(&arrived), cargo(&decoded));
    let passed_on = passed_on.unwrap();
    assert_eq!(cargo(&passed_on), cargo(&decoded));
    assert_eq!(passed_on.redelivery_count().unwrap(), 3);
    assert_eq!(passed_on.system_id().unwrap(), Some(ID.to_string().into()));

    let encoded = decoded.encode().unwrap();
    let again = Message::decode(&encoded).unwrap();
    assert_eq!(cargo(&again), cargo(&decoded));
    assert_eq!(again.encode().unwrap(), encoded);
    Ok(())
}

ferrymq_fuzz::target!(seeds, check);
