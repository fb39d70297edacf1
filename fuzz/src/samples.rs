//! Messages to start from, and a reader of all that a message has.

use ferrymq::amqp::{Array, Type};
use ferrymq::{Field, Message, Value};

pub fn values() -> Vec<Value> {
    let scalars = vec![
        Value::Null,
        Value::Bool(true),
        Value::Int(7),
        Value::Long(-1 << 40),
        Value::UInt(300),
        Value::Double(1.5),
        Value::Timestamp(1_700_000_000_000),
        Value::Symbol("name".into()),
        Value::String("grüße".into()),
        vec![1_u8, 2, 3].into(),
    ];
    let array = Array::new(Vec::new(), Type::Int, vec![Value::Int(1), Value::Int(900)]);
    let compounds = [
        Value::List(scalars.clone()),
        Value::map([("key".to_string(), Value::List(vec![Value::Int(1)]))]),
        Value::described(0x77, Value::Null),
        Value::Array(array.unwrap().into()),
        Value::java_object(vec![0xac, 0xed]),
    ];
    scalars.into_iter().chain(compounds).collect()
}

/// One message for each value: with it as the body, a property, and every field that takes it.
pub fn messages() -> Vec<Message> {
    let message = |value: Value| {
        let mut message = Message::new();
        message.set_property("qty", 3).unwrap();
        let _ = message.set_body(value.clone());
        let _ = message.set_property("region", value.clone());
        for field in Field::ALL {
            let _ = message.set(*field, value.clone());
        }
        if value == Value::Int(7) {
            message.set_attachment(b"attached").unwrap();
        }
        message
    };
    values().into_iter().map(message).collect()
}

pub fn encoded_messages() -> Vec<Vec<u8>> {
    messages().iter().map(|it| it.encode().unwrap()).collect()
}

/// What every getter says that the clock does not change. Text compares where a NaN would not.
pub fn contents(message: &Message) -> String {
    let steady = Field::ALL.iter().filter(|it| **it != Field::RemainingTtl);
    let fields = steady.map(|field| message.get(*field).ok());
    let jms = message.jms_properties().ok();
    let _ = (message.dump_brief(), message.dump_full());
    format!("{:?} {jms:?} {}", Vec::from_iter(fields), cargo(message))
}

/// The part of that which no bus or send may change.
pub fn cargo(message: &Message) -> String {
    let (body, properties) = (message.body().ok(), message.properties().ok());
    format!("{body:?} {properties:?} {:?}", message.attachment().ok())
}
