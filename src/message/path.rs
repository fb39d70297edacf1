//! A message on its way along a routing path.

use bytes::Bytes;

use super::datum::long;
use super::field::FromDatum;
use super::{Datum, Destination, Field, Message, Sections};
use crate::amqp::{Reader, Token, code};
use crate::error::Result;

/// How often the bus moves one message at most.
pub(crate) const MAX_HOPS: u32 = 64;

/// How often the bus or a mediation has moved a message. An application's own send drops it.
const HOPS: &str = "x-opt-ferry-hops";

fn hop_count(token: Option<Token<'_>>) -> u32 {
    let count = token.and_then(long).unwrap_or(0);
    count.clamp(0, u32::MAX.into()) as u32
}

/// The fields that tell of a dead letter's fate, with their annotations.
fn marks() -> impl Iterator<Item = (Field, &'static str)> {
    let marks = Field::mirrored().filter(|(field, ..)| !field.info().writable);
    marks.map(|(field, key, _)| (field, key))
}

impl Message {
    /// How often the bus or a mediation has moved it.
    pub(crate) fn hops(&self) -> u32 {
        let encoded = self.annotations.entries().get(HOPS.as_bytes());
        let token = || Reader::new(encoded.ok()??).token().ok();
        hop_count(token())
    }

    /// Readies it for a move after which it has made `hops`, and has `rest` yet to visit.
    pub(crate) fn move_on(&mut self, hops: u32, rest: &[Destination]) -> Result<()> {
        self.readable()?;
        self.drop_marks()?;
        self.state.keeps_marks = true;
        self.store_path(rest)?;
        let hops = i64::from(hops).into();
        self.annotations.set(code::SYMBOL8, HOPS.as_bytes(), &hops)
    }

    /// Sets one of the `dead_letter_*` fields that are read-only, as an import must. Other fields
    /// are left as they are.
    pub fn restore_mark<'a>(&mut self, field: Field, value: impl Into<Datum<'a>>) -> Result<()> {
        self.writable()?;
        match marks().any(|(mark, _)| mark == field) {
            true => self.store_checked(field, value.into()),
            false => Ok(()),
        }
    }

    /// For a dead letter that is put somewhere other than its origin: a copy whose sends keep the
    /// `dead_letter_*` fields.
    pub fn as_letter_for(&self, target: &Destination) -> Option<Self> {
        let origin = self.dead_letter_origin().ok()??;
        let mut letter = (origin != *target).then(|| self.clone())?;
        letter.annotations.remove(HOPS.as_bytes()).ok()?;
        letter.state.keeps_marks = true;
        Some(letter)
    }

    /// Drops what the bus or a mediation wrote on it.
    pub(super) fn drop_marks(&mut self) -> Result<()> {
        for key in marks().map(|(_, key)| key).chain([HOPS]) {
            self.annotations.remove(key.as_bytes())?;
        }
        Ok(())
    }

    pub(super) fn store_path(&mut self, path: &[Destination]) -> Result<()> {
        let path = (!path.is_empty()).then(|| Datum::from(path));
        self.store(Field::ForwardPath, path)
    }
}

impl Sections<'_> {
    /// Whether it may have somewhere further to go.
    #[inline]
    pub fn has_forward_path(&self) -> bool {
        self.annotated(Field::ForwardPath).is_some()
    }

    /// The value of `forward_path` or `reverse_path`; nothing if that is not set.
    pub fn path(&self, field: Field) -> Result<Vec<Destination>> {
        let view = self.view();
        view.read(field)?.map_or(Ok(Vec::new()), Vec::from_datum)
    }

    /// Where a reply should end.
    pub fn reply_to(&self) -> Result<Option<Destination>> {
        let view = self.view();
        let value = view.read(Field::ReplyTo)?;
        value.map(Destination::from_datum).transpose()
    }

    /// How often the bus or a mediation has moved it.
    pub fn hops(&self) -> u32 {
        hop_count(self.annotation(HOPS))
    }

    /// Appends the head of this message once it has come to `stop`, as [`Message::move_on`] leaves
    /// it. Gives the tail that goes with that head.
    pub fn write_moved(
        &self,
        stop: &Destination,
        hops: u32,
        rest: &[Destination],
        out: &mut Vec<u8>,
    ) -> Result<Option<Bytes>> {
        let mut message = Message::new();
        message.fill(self)?;
        message.store_destination(stop);
        message.move_on(hops, rest)?;
        message.put_as_is(out)
    }
}
