//! Answering packed questions about a message (`docs/message-packed.md`).

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::ferry_message;
use super::marshal::Marshal;
use super::packed_in::{Packed, unknown};
use super::packed_out::{Dialect, Flat, Output};
use super::space::check_fit;
use super::value::value_type;
use crate::amqp::{Token, Value};
use crate::error::Result;
use crate::ffi::guard::{ferry_error, ferry_status, guard, room, slice};
use crate::ffi::objects::with_message;
use crate::message::{Datum, Field, Message, Plain, Rules, is_plain_jms_id};

/// More than the tags and lengths around a body, and the end of the answers, can take.
const BODY_MARGIN: usize = 32;

/// Writes the answers to `request` into `room`, and gives their size. If that is more than the
/// room's, what was written is of no use.
#[inline]
pub(crate) fn query(
    message: &Message,
    request: &[u8],
    room: &mut [MaybeUninit<u8>],
) -> Result<usize> {
    let mut request = Packed {
        rest: request,
        side: &[],
    };
    match request.byte()? {
        b'p' => answer_all(message, request, Flat(Output::new(room))),
        b'm' => answer_all(message, request, Marshal::new(Output::new(room))),
        dialect => Err(unknown("dialect", dialect)),
    }
}

fn answer_all<'a, D: Dialect>(
    message: &'a Message,
    mut request: Packed<'a>,
    mut out: D,
) -> Result<usize> {
    let mut count = 0;
    while let Some(question) = request.rest.split_off_first() {
        match *question {
            b'f' => field(message, request.field()?, &mut out)?,
            b'P' | b'J' => properties(message, *question == b'J', &mut out)?,
            b't' => out.token(Token::Int(message.checked_body_kind()? as i32))?,
            b'l' => out.token(Token::Long(
                message.content().map_or(-1, |bytes| bytes.len() as i64),
            ))?,
            b'z' => out.token(Token::Long(message.footprint() as i64))?,
            b'B' => match (message.content(), message.plain_body()) {
                (Ok(bytes), _) if bytes.len() + BODY_MARGIN > out.room_left() => out.absent(),
                (Ok(_), Some(body)) => out.plain(body)?,
                (Ok(_), None) => out.datum(&message.read_body_value()?)?,
                (Err(_), _) => {
                    message.checked_body_kind()?;
                    out.absent();
                }
            },
            other => match answer_other(message, other, &mut request)? {
                Some(value) => out.datum(&value)?,
                None => out.absent(),
            },
        }
        count += 1;
    }
    Ok(out.finish(count))
}

#[inline(always)]
fn field(message: &Message, field: Field, out: &mut impl Dialect) -> Result<()> {
    match (field, message.plain_id()) {
        (Field::Id | Field::ApiMessageId, Some(id)) => out.text(id)?,
        (Field::JmsMessageId, Some(id)) if is_plain_jms_id(id) => out.text(id)?,
        _ => match message.read(field)? {
            Some(value) => out.datum(&value)?,
            None => out.not_set(),
        },
    }
    Ok(())
}

#[inline(always)]
fn properties(message: &Message, as_jms: bool, out: &mut impl Dialect) -> Result<()> {
    let (start, mut count) = (out.start_map(), 0);
    for entry in message.encoded_properties()? {
        let (name, value) = entry?;
        out.text(name)?;
        match Plain::decode(value) {
            Some(plain) => out.plain(plain)?,
            None => out.datum(&Datum::decode(value)?)?,
        }
        count += 1;
    }
    if as_jms {
        message.visit_jms_fields(|name, value| {
            count += 1;
            out.text(name.as_bytes())?;
            out.datum(&value)
        })?;
    }
    out.end_map(start, count);
    Ok(())
}

#[inline(never)]
fn answer_other<'a>(
    message: &'a Message,
    question: u8,
    request: &mut Packed<'a>,
) -> Result<Option<Datum<'a>>> {
    if !matches!(question, b'c' | b'C') {
        return answer_plain(message, question, request);
    }
    let wanted = value_type(request.byte()?.into())?;
    let value = answer_plain(message, request.byte()?, request)?;
    match question {
        b'c' => value
            .map(|value| value.convert(wanted, Rules::Lossless))
            .transpose(),
        _ => value
            .unwrap_or(Datum::NULL)
            .convert(wanted, Rules::Jms)
            .map(Some),
    }
}

fn answer_plain<'a>(
    message: &'a Message,
    question: u8,
    request: &mut Packed<'a>,
) -> Result<Option<Datum<'a>>> {
    Ok(match question {
        b'f' => message.read(request.field()?)?,
        b'h' => Some(message.has(request.field()?)?.into()),
        b'p' => message.read_property(request.sized()?)?,
        b'q' => message.get_qualified(request.name()?)?.map(Datum::from),
        b'j' => message.jms_property(request.name()?)?.map(Datum::from),
        b'n' => Some(
            Value::List(
                message
                    .property_names()?
                    .into_iter()
                    .map(Value::from)
                    .collect(),
            )
            .into(),
        ),
        b'b' => Some(message.read_body_value()?),
        b'T' => message.text()?.map(Datum::from),
        b'Y' => message.bytes()?.map(Datum::from),
        b'M' => message.map()?.map(|entries| Value::Map(entries).into()),
        b'L' => message.stream()?.map(Datum::from),
        b'a' => message.attachment()?.map(Datum::from),
        b'r' => {
            let entries = message.trace_context()?.into_iter();
            Some(Value::Map(entries.map(|(k, v)| (k.into(), v.into())).collect()).into())
        }
        b'd' => Some(message.dump_brief().into()),
        b'D' => Some(message.dump_full().into()),
        b'v' => Some(request.datum()?),
        _ => return Err(unknown("question", question)),
    })
}

/// For wrappers: copies the answers to packed questions (docs/message-packed.md) into `buf`.
/// `size`, which may be NULL, gets their size, even with `FERRY_TOO_SMALL`. An `m` of 0 stands for
/// an empty message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_query(
    m: ferry_message,
    request: *const c_void,
    len: usize,
    buf: *mut c_void,
    cap: usize,
    size: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let (request, room) = unsafe {
            (
                slice(request.cast(), len, "request")?,
                room(buf.cast(), cap, "buf")?,
            )
        };
        let needed = match m {
            0 => query(&Message::new(), request, room)?,
            _ => with_message(m, |slot| query(&slot.message, request, room))?,
        };
        if let Some(size) = size {
            size.write(needed);
        }
        check_fit(needed, cap)
    })
}
