//! Files that Qpid Proton and RabbitMQ's clients wrote decode to what Proton reads in them.
//! `FERRYMQ_AMQP_CORPUS` names their folder, which holds `expected.json`.

use std::path::PathBuf;
use std::{env, fs};

use ferrymq::Message;
use ferrymq::amqp::{Reader, Type, Value, code};
use serde_json::{Value as Json, json};

fn type_name(of: Type) -> String {
    format!("{of:?}").to_lowercase().replace("bool", "boolean")
}

fn typed(value: &Value) -> Json {
    let all = |values: &[Value]| values.iter().map(typed).collect::<Json>();
    let content = match value {
        Value::Null => return json!({"type": "null"}),
        Value::Described(d) => {
            return json!({"type": "described", "descriptor": typed(&d.descriptor), "value": typed(&d.value)});
        }
        Value::Array(array) => {
            let mut json = json!({"type": "array", "element_type": type_name(array.element_type()), "value": all(array.elements())});
            if let [descriptor] = array.descriptors() {
                json["descriptor"] = typed(descriptor);
            }
            return json;
        }
        Value::Bool(v) => json!(v),
        Value::UByte(v) => json!(v),
        Value::UShort(v) => json!(v),
        Value::UInt(v) => json!(v),
        Value::Short(v) => json!(v),
        Value::Int(v) => json!(v),
        Value::Float(v) => json!(v),
        Value::Double(v) => json!(v),
        Value::ULong(v) => json!(v.to_string()),
        Value::Long(v) | Value::Timestamp(v) => json!(v.to_string()),
        Value::String(v) | Value::Symbol(v) => json!(v),
        Value::Uuid(v) => json!(uuid::Uuid::from_bytes(*v).to_string()),
        Value::Binary(v) => json!(hex::encode(v)),
        Value::List(values) => all(values),
        Value::Map(entries) => entries
            .iter()
            .map(|(k, v)| json!([typed(k), typed(v)]))
            .collect(),
        other => panic!("the corpus has no notation for {other:?}"),
    };
    json!({"type": type_name(value.type_of().unwrap()), "value": content})
}

fn values(bytes: &[u8]) -> Vec<Value> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(|| (!reader.is_empty()).then(|| reader.value().unwrap())).collect()
}

fn check_message(name: &str, message: &Message, sections: &[Value]) {
    let sections = || sections.iter().filter_map(Value::as_described);
    let section = |wanted| {
        sections()
            .find(|(descriptor, _)| *descriptor == wanted)
            .map(|s| s.1.clone())
    };
    let (_, body) = sections().next_back().unwrap();
    // A data section is text if its content type says so, and has the same bytes either way.
    match body {
        Value::Binary(bytes) => assert_eq!(message.bytes().unwrap(), Some(&bytes[..]), "{name}"),
        other => assert_eq!(&message.body().unwrap(), other, "{name}"),
    }
    let properties = section(code::APPLICATION_PROPERTIES).unwrap_or(Value::Map(Vec::new()));
    assert_eq!(
        Value::map(message.properties().unwrap()),
        properties,
        "{name}"
    );
    if let Some(Value::List(fields)) = section(code::PROPERTIES) {
        let field = |position: usize| fields.get(position).cloned().filter(|v| *v != Value::Null);
        assert_eq!(message.id().unwrap(), field(0), "{name}");
        assert_eq!(message.correlation_id().unwrap(), field(5), "{name}");
        assert_eq!(
            message.content_type().unwrap().as_deref(),
            field(6).as_ref().and_then(Value::as_str),
            "{name}"
        );
    }
    for &field in ferrymq::Field::ALL {
        assert_eq!(message.get(field).err(), None, "{name}");
    }
}

#[test]
#[ignore = "needs other projects' files, which are not in the repository"]
fn every_file_decodes_to_its_expected_values() {
    let folder =
        env::var_os("FERRYMQ_AMQP_CORPUS").map_or("../shared/data/amqp".into(), PathBuf::from);
    let expected: Json =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let files = expected.as_object().unwrap();
    assert!(!files.is_empty());
    for (name, expected) in files {
        let bytes = fs::read(folder.join(name)).unwrap();
        let values = values(&bytes);
        assert_eq!(
            values.iter().map(typed).collect::<Json>(),
            expected["values"],
            "{name}"
        );
        if expected["kind"] == "message" {
            let message = Message::decode(&bytes).unwrap();
            check_message(name, &message, &values);
            check_message(
                name,
                &Message::decode(&message.encode().unwrap()).unwrap(),
                &values,
            );
        }
    }
}
