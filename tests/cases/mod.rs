//! Reading `fields.jsonl`.

use ferrymq::{Destination, Value};

pub fn cases() -> impl Iterator<Item = [String; 5]> {
    include_str!("fields.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

/// A destination that does not parse is left as text, for the setter to refuse.
fn destination(text: &str) -> Value {
    text.parse::<Destination>()
        .map_or(text.into(), |parsed| (&parsed).into())
}

pub fn value(notation: &str) -> Option<Value> {
    Some(match notation.split_once(':')? {
        ("bool", flag) => (flag == "true").into(),
        ("text", text) => text.into(),
        ("int", number) => number.parse::<i64>().unwrap().into(),
        ("ulong", number) => number.parse::<u64>().unwrap().into(),
        ("bytes", digits) => hex::decode(digits).unwrap().into(),
        ("uuid", digits) => uuid::Uuid::parse_str(digits).unwrap().into(),
        ("destination", text) => destination(text),
        ("path", path) => Value::List(path.split_terminator(',').map(destination).collect()),
        _ => panic!("{notation} is not a value"),
    })
}
