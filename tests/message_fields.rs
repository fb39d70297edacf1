//! The cases of `tests/cases/fields.jsonl`, which every language runs.

use std::collections::HashSet;

use ferrymq::{Destination, ErrorKind, Field, Message, Value};

fn cases() -> impl Iterator<Item = [String; 5]> {
    include_str!("cases/fields.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

/// A destination that does not parse is left as text, for the setter to refuse.
fn destination(text: &str) -> Value {
    text.parse::<Destination>()
        .map_or(text.into(), |parsed| (&parsed).into())
}

fn value(notation: &str) -> Option<Value> {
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

#[test]
fn fields_take_what_their_rules_allow_and_refuse_the_rest() {
    let empty = Message::new().encode().unwrap();
    for case @ [set, given, read, expected, trip] in &cases().collect::<Vec<_>>() {
        let mut message = Message::new();
        let outcome = message.set(set.parse().unwrap(), value(given).unwrap_or_default());
        let refusals = [
            ("refused", ErrorKind::InvalidArgument),
            ("read_only", ErrorKind::ReadOnly),
        ];
        if let Some((_, kind)) = refusals.iter().find(|(name, _)| name == expected) {
            let error = outcome.expect_err(&format!("{case:?}"));
            assert_eq!(error.kind(), *kind, "{case:?}");
            assert!(error.message().starts_with(set), "{error}");
            assert_eq!(message.encode().unwrap(), empty, "{case:?}");
            continue;
        }
        assert_eq!(outcome, Ok(()), "{case:?}");
        assert_eq!(
            message.get(read.parse().unwrap()),
            Ok(value(expected)),
            "{case:?}"
        );
        if trip == "travels" {
            let copy = Message::decode(&message.encode().unwrap()).unwrap();
            assert_eq!(
                copy.get(read.parse().unwrap()),
                Ok(value(expected)),
                "{case:?}"
            );
        }
    }
}

#[test]
fn every_field_has_a_case() {
    let covered: HashSet<String> = cases().map(|[set, ..]| set).collect();
    let missing: Vec<_> = Field::ALL
        .iter()
        .filter(|field| !covered.contains(field.name()))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
