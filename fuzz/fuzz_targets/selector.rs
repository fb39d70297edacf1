//! Selectors: logic holds, and the bus's answer on the encoded message is that on the decoded one.
#![no_main]

use ferrymq::internals::matches_on_bus;
use ferrymq::{Message, Selector};
use ferrymq_fuzz::samples::encoded_messages;

/// A selector, a NUL and an encoded message.
fn seeds() -> Vec<Vec<u8>> {
    let cases = include_str!("../../tests/cases/selectors.jsonl").lines();
    let seed = |(case, message): (&str, &Vec<u8>)| {
        let case: serde_json::Value = serde_json::from_str(case).unwrap();
        [
            case["selector"].as_str().unwrap().as_bytes(),
            b"\0",
            message,
        ]
        .concat()
    };
    cases
        .zip(encoded_messages().iter().cycle())
        .map(seed)
        .collect()
}

fn check(data: &[u8]) -> Option<()> {
    let mut parts = data.splitn(2, |byte| *byte == 0);
    let text = str::from_utf8(parts.next()?).ok()?;
    let selector = Selector::compile(text).ok().filter(|it| !it.is_empty())?;
    let encoded = parts.next()?;
    let on_bus = matches_on_bus(&selector, encoded.into());
    let message = Message::decode(encoded).ok()?;
    let matches = selector.matches(&message);
    assert_eq!(on_bus.unwrap(), matches);
    let answer = |text: String| Some(Selector::compile(&text).ok()?.matches(&message));
    assert_eq!(answer(format!("({text}) AND ({text})"))?, matches);
    assert_eq!(answer(format!("NOT (NOT ({text}))"))?, matches);
    assert!(!(matches && answer(format!("NOT ({text})"))?));
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
