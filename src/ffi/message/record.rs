//! A message's body, id and properties as one C record, to set or read with one call.

use std::mem::MaybeUninit;

use super::constants::ferry_field;
use super::fields::{known, set};
use super::space::{Space, ferry_space};
use super::value::{FERRY_TYPE_ABSENT, checked, ferry_entry, ferry_value};
use super::whole::create;
use super::{change, ferry_message, properties};
use crate::error::Result;
use crate::ffi::guard::{ferry_error, ferry_status, guard, required, slice, unused};
use crate::message::{BodyType, Datum, Field, Message, Plain};

/// A value for one field.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferry_field_value {
    /// One of the `FERRY_FIELD_*` constants.
    pub field: ferry_field,
    /// What to set it to.
    pub value: ferry_value,
}

/// Most of a message, to set or read with one call. What is left zero is not set. A call that
/// reads it copies all that it points to; one that fills it points it into a `ferry_space`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferry_record {
    /// A string, bytes, a map, a stream or an object. No body reads as null.
    pub body: ferry_value,
    /// The id. If it is absent, a send generates one.
    pub id: ferry_value,
    /// The properties.
    pub properties: *const ferry_entry,
    /// How many properties there are.
    pub property_count: usize,
    /// Other fields to set. A record that is filled has none.
    pub fields: *const ferry_field_value,
    /// How many other fields there are.
    pub field_count: usize,
    /// Room for later members. It must be zero.
    pub reserved: [u64; 2],
}

/// Sets what a record holds, up to the first value that is refused.
///
/// # Safety
/// The record's pointers are as its documentation says.
#[inline(always)]
pub(crate) unsafe fn apply_record(message: &mut Message, record: &ferry_record) -> Result<()> {
    unused(record.reserved, "ferry_record")?;
    // SAFETY: throughout, the caller vouches for the record's pointers.
    unsafe {
        match record.body.to_plain() {
            Some(Plain::Text(text)) => message.set_content(BodyType::Text, text)?,
            Some(Plain::Bytes(bytes)) => message.set_content(BodyType::Bytes, bytes)?,
            _ if record.body.r#type == FERRY_TYPE_ABSENT => {}
            _ => message.set_body(
                record
                    .body
                    .to_datum()
                    .map_err(|cause| cause.context("body"))?,
            )?,
        }
        match record.id.to_plain() {
            Some(id @ Plain::Text(_)) => message.set(Field::Id, id)?,
            _ if record.id.r#type == FERRY_TYPE_ABSENT => {}
            _ => set(message, Field::Id, record.id)?,
        }
        for entry in slice(record.properties, record.property_count, "properties")? {
            properties::set(message, entry.name, &entry.value)?;
        }
        for entry in slice(record.fields, record.field_count, "fields")? {
            set(message, known(entry.field)?, entry.value)?;
        }
    }
    Ok(())
}

/// Fills a record, or fails with `TooSmall` and says in `space` how much would do.
///
/// # Safety
/// `space` describes memory that nothing else uses during the call.
#[inline(always)]
pub(crate) unsafe fn fill_record(
    message: &Message,
    out: &mut MaybeUninit<ferry_record>,
    space: Option<&mut ferry_space>,
) -> Result<()> {
    let fill = |space: &mut Space<'_>| {
        let mut properties = space.array(message.property_count());
        for entry in message.encoded_properties()?.take(message.property_count()) {
            let (name, value) = entry?;
            let name = space.bytes(checked(name)?).cast();
            match Plain::decode(value) {
                Some(plain) => properties.push(ferry_entry {
                    name,
                    value: space.plain(plain)?,
                }),
                None => properties.push(ferry_entry {
                    name,
                    value: space.datum(&Datum::decode(value)?)?,
                }),
            }
        }
        let record = out.write(ferry_record {
            body: ferry_value::ABSENT,
            id: ferry_value::ABSENT,
            properties: properties.start(),
            property_count: properties.len(),
            fields: std::ptr::null(),
            field_count: 0,
            reserved: [0; 2],
        });
        if let Some(id) = message.plain_id() {
            record.id = space.plain(Plain::Text(id))?;
        } else if let Some(id) = message.read(Field::Id)? {
            record.id = space.datum(&id)?;
        }
        match message.plain_body() {
            Some(body) => record.body = space.plain(body)?,
            None => record.body = space.datum(&message.read_body_value()?)?,
        }
        Ok(())
    };
    // SAFETY: the caller vouches for the same.
    unsafe { Space::fill(space, fill) }
}

/// Makes a message, which the caller owns, from a copy of a record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_from_record(
    record: Option<&ferry_record>,
    out: Option<&mut MaybeUninit<ferry_message>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        guard(err, || {
            create(out, |message| {
                apply_record(message, required(record, "record")?)
            })
        })
    }
}

/// Copies the body, id and properties out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_get_record(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_record>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        change(m, err, |message| {
            fill_record(message, required(out, "out")?, space)
        })
    }
}
