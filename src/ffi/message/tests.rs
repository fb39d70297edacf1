//! The packed format, against bytes written as its page describes them.

use std::mem::MaybeUninit;

use super::{apply_packed, query};
use crate::{ErrorKind, Message, Result};

fn run(tag: u8, bytes: &[u8]) -> Vec<u8> {
    [&[tag], &(bytes.len() as u32).to_le_bytes()[..], bytes].concat()
}

fn built(changes: &[&[u8]], side: &[u8]) -> Result<Message> {
    let mut message = Message::new();
    apply_packed(&mut message, &changes.concat(), side)?;
    Ok(message)
}

fn ask_within(message: &Message, request: &[u8], room: usize) -> Result<Vec<u8>> {
    let mut room = vec![MaybeUninit::new(0); room];
    let size = query(message, request, &mut room)?;
    super::check_fit(size, room.len())?;
    // SAFETY: every byte was initialised when the room was made.
    Ok(room[..size]
        .iter()
        .map(|byte| unsafe { byte.assume_init() })
        .collect())
}

fn ask(message: &Message, request: &[&[u8]]) -> Result<Vec<u8>> {
    ask_within(message, &request.concat(), 1000)
}

fn every_value() -> Vec<Vec<u8>> {
    let fixed = [
        (b'n', 0),
        (b'?', 1),
        (b'b', 1),
        (b'h', 2),
        (b'i', 4),
        (b'q', 8),
        (b'B', 1),
        (b'H', 2),
        (b'I', 4),
        (b'Q', 8),
        (b'f', 4),
        (b'd', 8),
        (b't', 8),
        (b'u', 16),
    ];
    let mut values: Vec<_> = fixed
        .iter()
        .map(|(tag, width)| [*tag].into_iter().chain(1..=*width).collect())
        .collect();
    values.extend([
        b"c\x00\xf6\x01\x00".to_vec(),
        run(b's', "é\0".as_bytes()),
        run(b'y', b"\xff"),
        run(b'D', b"topic://a"),
        run(b'o', b"\xac\xed"),
        run(b'x', b"\x74\x01\x02\x03\x04"),
        [&b"m\x01\0\0\0"[..], &run(b's', b"k"), b"l\x02\0\0\0n?\x01"].concat(),
    ]);
    values
}

#[test]
fn every_value_reads_back_as_it_was_written() -> Result<()> {
    for value in every_value() {
        let message = Message::decode(&built(&[&run(b'p', b"k"), &value], b"")?.encode()?)?;
        assert_eq!(ask(&message, &[b"p", &run(b'p', b"k")])?, value);
        assert_eq!(
            ask(&message, &[b"pP"])?,
            [&b"m\x01\0\0\0"[..], &run(b's', b"k"), &value].concat()
        );
    }
    Ok(())
}

#[test]
fn a_change_that_is_cut_short_or_too_deep_is_refused() {
    let too_deep = [b"l\x01\0\0\0".repeat(100_000), b"n".to_vec()].concat();
    let mut bad = vec![
        too_deep,
        b"l\xff\xff\xff\xff".to_vec(),
        b"l\x01\0\0\0S".to_vec(),
        b"!".to_vec(),
    ];
    bad.extend(
        every_value()
            .iter()
            .flat_map(|value| (0..value.len()).map(|len| value[..len].to_vec())),
    );
    for value in bad {
        let error = built(&[&run(b'p', b"k"), &value], b"").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
}

#[test]
fn an_integer_of_no_stated_width_is_an_int_where_it_fits() -> Result<()> {
    let answer = |number: i64| ask(&Message::new(), &[b"pvz", &number.to_le_bytes()]);
    assert_eq!(answer(i32::MIN.into())?, b"i\0\0\0\x80");
    assert_eq!(answer(1 << 31)?, b"q\0\0\0\x80\0\0\0\0");
    Ok(())
}

#[test]
fn a_body_that_does_not_fit_is_left_out_but_other_answers_must_fit() -> Result<()> {
    let message = built(&[b"bY"], &[7; 100])?;
    assert_eq!(ask_within(&message, b"pB", 200)?, run(b'y', &[7; 100]));
    let too_early = ask_within(&message, b"pBt", 200).unwrap_err();
    assert!(too_early.message().contains("must be the last"));
    assert_eq!(
        ask_within(&message, b"ptlB", 100)?,
        b"i\x02\0\0\0q\x64\0\0\0\0\0\0\0-"
    );
    assert_eq!(
        ask_within(&message, b"pb", 100).unwrap_err().kind(),
        ErrorKind::TooSmall
    );
    Ok(())
}

#[test]
fn jms_changes_and_conversions_are_the_cores() -> Result<()> {
    let message = built(&[&run(b'j', b"JMSXGroupID"), &run(b's', b"12")], b"")?;
    assert_eq!(message.group_id()?, Some("12".into()));
    assert_eq!(
        ask(&message, &[b"pC\x02", &run(b'j', b"JMSXGroupID")])?,
        b"b\x0c"
    );
    assert_eq!(ask(&message, &[b"pC\x01", &run(b'j', b"missing")])?, b"?\0");
    assert_eq!(ask(&message, &[b"pc\x01", &run(b'j', b"missing")])?, b"-");
    Ok(())
}

#[test]
fn the_marshal_dialect_writes_the_example_of_the_page() -> Result<()> {
    let message = built(
        &[b"bS", &run(b'p', b"qty"), b"z", &3_i64.to_le_bytes()],
        b"hello",
    )?;
    assert_eq!(
        ask(&message, &[b"mf\x01PB"])?,
        b"(\x04\0\0\0N{z\x03qtyi\x03\0\0\x000z\x05helloF"
    );
    let time = ask(&message, &[b"mvt", &(-1_i64 << 31 << 1).to_le_bytes()])?;
    assert_eq!(
        time,
        b"(\x02\0\0\0)\x02z\x01tl\xfd\xff\xff\xff\0\0\0\0\x04\0T"
    );
    Ok(())
}
