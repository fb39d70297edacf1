//! A send's token as the property by which Artemis knows a resend. Applications never see it.

use std::ops::Range;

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
    let (section, mut unread) = find_properties(out, start)?;
    // The new section is built past the end, and then takes the old one's place.
    let end = out.len();
    let mut may_add = Ok(true);
    out.put_descriptor(APPLICATION_PROPERTIES);
    out.put_compound(MAP8, |out| {
        let mut count = 1;
        while may_add == Ok(true)
            && let Some(entry) = { entries(&out[unread.clone()]).next() }
        {
            let Ok(entry) = entry.map_err(|cause| may_add = Err(cause)) else {
                break;
            };
            let whole = unread.start..unread.start + entry.whole.len();
            unread.start = whole.end;
            if entry.name == Some(NAME.as_bytes()) {
                may_add = Ok(entry.whole.starts_with(START));
            } else {
                out.extend_from_within(whole);
                count += 1;
            }
        }
        out.extend_from_slice(START);
        out.extend_from_slice(&generated_id(token));
        count * 2
    });
    if may_add == Ok(true) {
        out.extend_from_within(section.end..end);
        out.drain(section.start..end);
    } else {
        out.truncate(end);
    }
    may_add.map(drop)
}

/// Where the section of properties is or belongs, and where its entries are.
fn find_properties(bytes: &[u8], start: usize) -> Result<(Range<usize>, Range<usize>)> {
    let mut reader = Reader::new(&bytes[start..]);
    let position = |reader: &Reader| bytes.len() - reader.rest().len();
    loop {
        let here = position(&reader);
        let descriptor = (!reader.is_empty()).then(|| reader.descriptor());
        match descriptor.transpose()? {
            Some(..APPLICATION_PROPERTIES) => _ = reader.skip()?,
            Some(APPLICATION_PROPERTIES) => {
                let mut value = Reader::new(reader.skip()?);
                let is_map = matches!(value.token()?, Token::Map(_));
                let (end, size) = (position(&reader), value.rest().len());
                return Ok((here..end, if is_map { end - size..end } else { 0..0 }));
            }
            _ => return Ok((here..here, 0..0)),
        }
    }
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
    fn adding_the_token_allocates_nothing() {
        let mut message = Message::new();
        message.set_property("qty", 3).unwrap();
        let mut out = message.encode().unwrap().to_vec();
        out.reserve(1000);
        let add = || add_duplicate_token(&mut out, 0, &[1; 16]).unwrap();
        assert_eq!(allocation_counter::measure(add).count_total, 0);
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
