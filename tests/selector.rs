//! The selector language, by example. `cases/selectors.jsonl` is model-labelled from section 3.8.1
//! of the Jakarta Messaging 3.1 specification.

use ferrymq::amqp::Value;
use ferrymq::{ErrorKind, Field, Message, Selector};
use serde_json::Value as Json;

fn message(properties: &[(&str, Value)]) -> Message {
    let mut message = Message::new();
    for (name, value) in properties {
        message.set_property(name, value.clone()).unwrap();
    }
    message
}

fn text(value: &str) -> Value {
    Value::String(value.into())
}

/// True, false or unknown, told apart by also trying the negation.
fn truth(selector: &str, message: &Message) -> Option<bool> {
    let matches = |text: &str| Selector::compile(text).unwrap().matches(message);
    match (matches(selector), matches(&format!("NOT ({selector})"))) {
        (true, true) => panic!("{selector} and its negation both match"),
        (false, false) => None,
        (truth, _) => Some(truth),
    }
}

#[track_caller]
fn assert_all(expected: Option<bool>, message: &Message, selectors: &[&str]) {
    for selector in selectors {
        assert_eq!(truth(selector, message), expected, "{selector}");
    }
}

fn case_message(case: &Json) -> Message {
    let mut message = Message::new();
    for (name, property) in case["properties"].as_object().unwrap() {
        let value = &property["value"];
        let integer = || value.as_i64().unwrap();
        let value = match property["type"].as_str().unwrap() {
            "boolean" => Value::Bool(value.as_bool().unwrap()),
            "byte" => Value::Byte(integer().try_into().unwrap()),
            "short" => Value::Short(integer().try_into().unwrap()),
            "int" => Value::Int(integer().try_into().unwrap()),
            "long" => Value::Long(integer()),
            "float" => Value::Float(value.as_f64().unwrap() as f32),
            "double" => Value::Double(value.as_f64().unwrap()),
            "string" => text(value.as_str().unwrap()),
            other => panic!("unknown type {other}"),
        };
        message.set_property(name, value).unwrap();
    }
    for (name, value) in case["headers"].as_object().unwrap() {
        match name.as_str() {
            "type" => message.set_type(value.as_str().unwrap()),
            "priority" => message.set_priority(value.as_u64().unwrap().try_into().unwrap()),
            "correlation_id" => message.set_correlation_id(value.as_str().unwrap()),
            "persistent" => message.set_persistent(value.as_bool().unwrap()),
            other => panic!("unknown header {other}"),
        }
        .unwrap();
    }
    message
}

#[test]
fn every_listed_case_has_its_expected_outcome() {
    let cases = include_str!("cases/selectors.jsonl");
    assert_eq!(cases.lines().count(), 178);
    for line in cases.lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let outcome = match Selector::compile(case["selector"].as_str().unwrap()) {
            Ok(selector) if selector.matches(&case_message(&case)) => "match",
            Ok(_) => "no-match",
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{line}");
                "invalid"
            }
        };
        assert_eq!(outcome, case["expect"], "{line}");
    }
}

#[test]
fn a_blank_selector_matches_everything_and_keeps_its_text() {
    for blank in ["", " \t\r\n\x0c"] {
        let selector = Selector::compile(blank).unwrap();
        assert!(selector.is_empty() && selector.matches(&Message::new()));
        assert_eq!(selector.text(), blank);
    }
    assert!(!Selector::compile("TRUE").unwrap().is_empty());
}

#[test]
fn numbers_have_java_syntax() {
    let selectors = [
        "1_000__000 = 1000000 AND 0b1_01L = 5 AND 0_17 = 15 AND 00 = 0 AND 0xf_f = 255",
        "-9223372036854775808 = -9223372036854775807 - 1",
        "0xFFFFFFFF = 4294967295 AND 0xFFFFFFFFFFFFFFFFL = -1",
        "0x8000000000000000 = -9223372036854775808L AND 01777777777777777777777 = -1",
        ".5 = 0.5 AND 5.e1 = 50 AND 7E3 = 7000 AND 1e-1_0 = 1E-10 AND 09.5 = 9.5 AND 09d = 9",
        "1f / 2 = .5 AND 1D / 2 = .5 AND 0.1f <> 0.1 AND 0x1f = 31 AND 0x1d = 29",
        "0e99999999999999999999 = 0 AND 4.9e-324 > 0 AND 1.4e-45f > 0 AND -0.0 = 0",
        "0x1p4 = 16 AND 0x1.8P1 = 3 AND 0x.8p0f = .5 AND 0xA.p-1d = 5 AND 0x0p99999999999 = 0",
        "0x1.fffffffffffffp1023 = 1.7976931348623157e308 AND 0x1p-1074 = 4.9e-324",
        "0x1.fffffep127f = 3.4028235e38f AND 0x1.0001p-150f = 1.4e-45f",
        "0x1.00000000000008p0 = 1 AND 0x1.00000000000008000000000001p0 = 0x1.0000000000001p0",
        "0x1.000001p0f = 1 AND 0x1.000003p0f = 0x1.000004p0 AND 0x1.8p-1074 = 0x1p-1073",
    ];
    assert_all(Some(true), &Message::new(), &selectors);
    let refused = "9223372036854775808 -9223372036854775809 --9223372036854775808 \
        -(9223372036854775808) 1-9223372036854775808 0x10000000000000000 08 1_ 1_.0 1._0 0x_1 0b \
        0b2 0b1f 1e 1e_1 1.5L 1fd 1e309 1e-400 3.5e38f 1e-46f 0x1.8 0x.p1 0x1p 0x1p1024 \
        0x1p-1075 0x1p128f 0x1p-99999999999 . NaN()";
    for literal in refused.split(' ') {
        let result = Selector::compile(&format!("x = {literal}"));
        assert!(result.is_err(), "{literal}");
    }
}

#[test]
fn identifiers_have_java_syntax() {
    for name in ["€uro", "e\u{301}", "Ⅷ", "a‿b", "नाम१", "𐐀x", "ın", "nota"] {
        let message = message(&[(name, Value::Int(1))]);
        assert_eq!(truth(&format!("{name}=1"), &message), Some(true), "{name}");
    }
    for name in [
        "\u{301}e", "१a", "a.b", "a²", "🚢", "a\u{a0}", "a#", "a\x0b",
    ] {
        assert!(Selector::compile(&format!("{name}=1")).is_err(), "{name}");
    }
}

#[test]
fn what_the_specification_leaves_open_is_as_documented() {
    let message = message(&[
        ("int", Value::Int(i32::MAX)),
        ("long", Value::Long(i64::MAX)),
        ("nan", Value::Double(f64::NAN)),
        ("s", text("a")),
    ]);
    let true_ones = [
        "int + int = 4294967294 AND long + 1 > long AND -7 / 2 = -3",
        "1.0 / 0 > 1e308 AND nan <> nan",
        "int NOT LIKE '%' AND int NOT IN ('1') AND (s = 'a') = TRUE",
    ];
    assert_all(Some(true), &message, &true_ones);
    let false_ones = ["nan = nan", "nan >= 0", "s >= s", "-s <> 1", "+s = s"];
    assert_all(Some(false), &message, &false_ones);
    let unknown_ones = ["int / 0 = 1", "long * long * long > 0", "s", "s + gone = 1"];
    assert_all(None, &message, &unknown_ones);
}

#[test]
fn values_beyond_those_of_jms_can_be_selected_on() {
    let message = message(&[
        ("ubyte", Value::UByte(200)),
        ("ulong", Value::ULong(1 << 63)),
        ("time", Value::Timestamp(1_700_000_000_000)),
        ("symbol", Value::Symbol("eu".into())),
        ("bytes", Value::Binary(b"eu".as_slice().into())),
        ("nothing", Value::Null),
    ]);
    let true_ones = [
        "ubyte = 200 AND ulong > 9223372036854775807 AND ulong - 1 = 9223372036854775807",
        "time = 1700000000000 AND symbol = 'eu' AND bytes IS NOT NULL AND nothing IS NULL",
    ];
    assert_all(Some(true), &message, &true_ones);
    let false_ones = ["bytes = 'eu'", "bytes <> 'eu'", "bytes = bytes"];
    assert_all(Some(false), &message, &false_ones);
}

#[test]
fn ids_compare_with_or_without_the_marker_that_jms_shows() {
    let mut message = message(&[("p", text("a"))]);
    message.set(Field::Id, "a").unwrap();
    message.set(Field::CorrelationId, 7_u64).unwrap();
    let true_ones = [
        "JMSMessageID = 'a' AND JMSMessageID = 'ID:AMQP_NO_PREFIX:a' AND p <> 'ID:AMQP_NO_PREFIX:a'",
        "'ID:AMQP_NO_PREFIX:a' = JMSMessageID AND JMSMessageID IN ('ID:AMQP_NO_PREFIX:a')",
        "JMSCorrelationID = 'ID:AMQP_ULONG:7' AND p = 'a' AND JMSCorrelationID LIKE '%:7'",
    ];
    assert_all(Some(true), &message, &true_ones);
}

#[test]
fn an_error_gives_the_position_and_what_was_expected() {
    let cases = r#"
        n = => 4: expected an identifier, a literal or '(', found the end of the selector
        港 == 1 => 3: expected an operator or the end of the selector, found "==" (write =)
        n = NULL => 5: expected an identifier, a literal or '(', found "NULL" (write IS NULL
        n = "a" => 5: expected an identifier, a literal or '(', found "\"" (strings take
        n = 'a'' => 5: expected a closing quote
        (n = 1 m) => 8: expected an operator or ')', found "m"
        n = 1e+ => 5: expected digits in the exponent, found "1e+"
        n > 'a' => 5: expected a numeric value, found a string
        p AND n + 1 => 7: expected a condition, found an arithmetic expression
        TRUE = 0 => 8: expected a boolean, found a number
        1 < n < 5 => 7: expected AND or OR after a comparison
        n IS NULL + 1 => 11: expected AND or OR after a comparison
        n = NOT p => 5: expected an identifier
        n NOT NULL => 7: expected BETWEEN, IN or LIKE after NOT
        n BETWEEN 1 OR 2 => 13: expected the AND of BETWEEN
        n IN (1) => 7: expected a string literal, found "1"
        n IN ('a' 'b') => 11: expected ',' or ')'
        n + 1 IS NULL => 1: expected an identifier before IS
        'a' LIKE 'a' => 1: expected an identifier before LIKE, found a string
        s LIKE 'a!' ESCAPE '!' => 8: expected '_', '%' or the escape character after
        s LIKE 'a' ESCAPE '!!' => 19: expected one escape character, found 2"#;
    for case in cases.trim().lines() {
        let (selector, expected) = case.trim().split_once(" => ").unwrap();
        let error = Selector::compile(selector).unwrap_err();
        let expected = format!("invalid selector at position {expected}");
        assert!(
            error.message().starts_with(&expected),
            "{selector}: {error}"
        );
    }
}

#[test]
fn an_error_quotes_little_and_no_control_characters() {
    let error = Selector::compile(&format!("a '\n\x1b{}'", "x".repeat(9999))).unwrap_err();
    assert!(error.message().len() < 200, "{error}");
    assert!(!error.message().contains(char::is_control), "{error}");
}

#[test]
fn the_manual_s_examples_hold() {
    let manual = include_str!("../docs/selectors.md");
    let block = |after: &str| {
        let (_, rest) = manual.split_once(after).unwrap();
        rest.split("```").nth(1).unwrap().lines().skip(1)
    };
    let mut order = message(&[("region", text("eu_west")), ("qty", Value::Int(12))]);
    order.set_type("order").unwrap();
    let examples: Vec<_> = block("# Selectors").collect();
    assert!(!examples.is_empty());
    assert_all(Some(true), &order, &examples);
    let [selector, error] = block("## Errors").collect::<Vec<_>>()[..] else {
        panic!("expected a selector and its error");
    };
    assert_eq!(Selector::compile(selector).unwrap_err().message(), error);
}
