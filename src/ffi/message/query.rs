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
use crate::error::{Result, error};
use crate::ffi::guard::{ferry_error, ferry_status, guard, room, slice};
use crate::ffi::objects::with_message;
use crate::message::{Datum, Field, Message, Plain, Rules, is_plain_jms_id};

/// More than the tags and lengths around a body, and the end of the answers, can take.
const BODY_MARGIN: usize = 32;

/// What packed questions can be asked of.
pub(crate) trait Subject {
    /// Writes the answer to one question, whose arguments are next in `request`.
    fn answer<'a>(
        &'a self,
        question: u8,
        request: &mut Packed<'a>,
        out: &mut impl Dialect,
    ) -> Result<()>;
}

/// Writes the answers to `request` into `room`, and gives their size. If that is more than the
/// room's, what was written is of no use.
#[inline]
pub(crate) fn query(
    subject: &impl Subject,
    request: &[u8],
    room: &mut [MaybeUninit<u8>],
) -> Result<usize> {
    let mut request = Packed {
        rest: request,
        side: &[],
    };
    match request.byte()? {
        b'p' => answer_all(subject, request, Flat(Output::new(room))),
        b'm' => answer_all(subject, request, Marshal::new(Output::new(room))),
        dialect => Err(unknown("dialect", dialect)),
    }
}

fn answer_all<'a>(
    subject: &'a impl Subject,
    mut request: Packed<'a>,
    mut out: impl Dialect,
) -> Result<usize> {
    let mut count = 0;
    while let Some(question) = request.rest.split_off_first() {
        subject.answer(*question, &mut request, &mut out)?;
        count += 1;
    }
    Ok(out.finish(count))
}

impl Subject for Message {
    #[inline(always)]
    fn answer<'a>(
        &'a self,
        question: u8,
        request: &mut Packed<'a>,
        out: &mut impl Dialect,
    ) -> Result<()> {
        match question {
            b'f' => field(self, request.field()?, out)?,
            b'P' | b'J' => properties(self, question == b'J', out)?,
            b't' => out.token(Token::Int(self.checked_body_kind()? as i32))?,
            b'l' => out.token(Token::Long(
                self.content().map_or(-1, |bytes| bytes.len() as i64),
            ))?,
            b'z' => out.token(Token::Long(self.footprint() as i64))?,
            // Given the room that a later answer had asked for, it would take that for itself.
            b'B' if !request.rest.is_empty() => {
                return Err(error!(InvalidArgument, "the question B must be the last"));
            }
            b'B' => match (self.content(), self.plain_body()) {
                (Ok(bytes), _) if bytes.len() + BODY_MARGIN > out.room_left() => out.absent(),
                (Ok(_), Some(body)) => out.plain(body)?,
                (Ok(_), None) => out.datum(&self.read_body_value()?)?,
                (Err(_), _) => {
                    self.checked_body_kind()?;
                    out.absent();
                }
            },
            other => match answer_other(self, other, request)? {
                Some(value) => out.datum(&value)?,
                None => out.absent(),
            },
        }
        Ok(())
    }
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
    let ask = |request: &_, room: &mut _| match m {
        0 => query(&Message::new(), request, room),
        _ => with_message(m, |slot| query(&slot.message, request, room)),
    };
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        ask_from_c((request, len), (buf, cap), size, ask)
    })
}

/// Has `ask` answer a C caller's request in that caller's buffer.
///
/// # Safety
/// Each pointer is valid for the length beside it.
#[inline(always)]
pub(super) unsafe fn ask_from_c(
    (request, len): (*const c_void, usize),
    (buf, cap): (*mut c_void, usize),
    size: Option<&mut MaybeUninit<usize>>,
    ask: impl FnOnce(&[u8], &mut [MaybeUninit<u8>]) -> Result<usize>,
) -> Result<()> {
    // SAFETY: the caller vouches for both.
    let (request, room) = unsafe {
        (
            slice(request.cast(), len, "request")?,
            room(buf.cast(), cap, "buf")?,
        )
    };
    let needed = ask(request, room)?;
    if let Some(size) = size {
        size.write(needed);
    }
    check_fit(needed, cap)
}
