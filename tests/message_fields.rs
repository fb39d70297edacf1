//! The cases of `tests/cases/fields.jsonl`, which every language runs.

mod cases;

use std::collections::HashSet;

use cases::{cases, value};
use ferrymq::{ErrorKind, Field, Message};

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
