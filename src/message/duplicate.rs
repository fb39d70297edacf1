//! A send's token as the property by which Artemis knows a resend. Applications never see it.

use super::stamp::generated_id;
use super::table::entries;
use crate::amqp::code::{APPLICATION_PROPERTIES, MAP8};
use crate::amqp::{Reader, Token, Writer};
use crate::error::Result;

const NAME: &str = "_AMQ_DUPL_ID";
/// The encoded name, and the start of a value that is ours.
const START: &[u8] = b"\xa1\x0c_AMQ_DUPL_ID\xa1\x2bferrymq:";
const ENTRY_SIZE: usize = START.len() + 35;

/// Adds the token to the head that `out` holds from `start`, in place of an earlier hop's. An
/// application's own value stays.
pub(crate) fn add_duplicate_token(out: &mut Vec<u8>, start: usize, token: &[u8; 16]) -> Result<()> {
    let mut reader = Reader::new(&out[start..]);
    let mut kept = (Vec::with_capacity(256), 1);
    let mut place = start..start;
    while !reader.is_empty() {
        let mut section = reader;
        let descriptor = section.descriptor()?;
        if descriptor > APPLICATION_PROPERTIES {
            break;
        }
        let mut value = Reader::new(section.skip()?);
        reader = section;
        place = place.end..out.len() - reader.rest().len();
        if descriptor != APPLICATION_PROPERTIES {
            place.start = place.end;
        } else if let Token::Map(_) = value.token()? {
            for entry in entries(value.rest()) {
                let entry = entry?;
                if entry.name != Some(NAME.as_bytes()) {
                    kept.0.extend_from_slice(entry.whole);
                    kept.1 += 1;
                } else if !entry.whole.starts_with(START) {
                    return Ok(());
                }
            }
        }
    }
    let (entries, count) = kept;
    let after = out.split_off(place.end);
    out.truncate(place.start);
    out.put_descriptor(APPLICATION_PROPERTIES);
    out.put_compound_header(MAP8, count * 2, entries.len() + ENTRY_SIZE);
    for part in [&entries, START, &generated_id(token), &after] {
        out.extend_from_slice(part);
    }
    Ok(())
}

/// Encoded properties and their count, without the token if that is the last of them.
#[inline(always)]
pub(super) fn without_duplicate_token(bytes: &[u8], count: usize) -> (&[u8], usize) {
    let Some((before, last)) = bytes.split_last_chunk::<ENTRY_SIZE>() else {
        return (bytes, count);
    };
    // The same bytes could also be the end of some other value.
    let is_an_entry = || {
        entries(bytes)
            .last()
            .is_some_and(|e| e.is_ok_and(|e| e.whole.len() == ENTRY_SIZE))
    };
    match last.starts_with(START) && count > 0 && is_an_entry() {
        true => (before, count - 1),
        false => (bytes, count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;

    fn with_token(encoded: &[u8], token: u8) -> Vec<u8> {
        let mut out = [b"earlier", encoded].concat();
        add_duplicate_token(&mut out, 7, &[token; 16]).unwrap();
        out.split_off(7)
    }

    #[test]
    fn the_token_is_added_once_and_hidden_again() {
        for count in [0, 1, 300] {
            let mut message = Message::new();
            message.set_text("body").unwrap();
            (0..count).for_each(|i| message.set_property(&format!("p{i}"), i).unwrap());
            let plain = message.encode().unwrap();
            let marked = with_token(&plain, 2);
            assert!(marked.windows(START.len()).any(|part| part == START));
            assert_eq!(with_token(&with_token(&plain, 1), 2), marked);
            assert_eq!(Message::decode(&marked).unwrap().encode().unwrap(), plain);
        }
    }

    #[test]
    fn an_applications_own_value_stays() {
        let mut message = Message::new();
        message.set_property(NAME, "order-7").unwrap();
        let lookalike = [START, &[b'0'; 35]].concat();
        message.set_property("last", &lookalike[..]).unwrap();
        let encoded = message.encode().unwrap();
        assert_eq!(with_token(&encoded, 1), encoded);
        assert_eq!(
            Message::decode(&encoded).unwrap().properties(),
            message.properties()
        );
    }
}
