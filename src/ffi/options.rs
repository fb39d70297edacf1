//! Options, for clients, sessions, producers and consumers.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use parking_lot::Mutex;

use super::guard::{c_text, ferry_error, ferry_status, guard, optional_c_text, required};
use super::handles::ferry_handle;
use super::objects::{Close, Kind, Object, new_object, with_object};
use crate::{Options, Result};

/// A set of options; `docs/options.md` lists them. Whatever is given one copies it, and 0 stands
/// for the defaults.
pub type ferry_options = ferry_handle;

impl Close for Mutex<Options> {}

impl Object for Mutex<Options> {
    const KIND: Kind = Kind::Options;
}

pub(crate) fn copy_of(options: ferry_options) -> Result<Options> {
    match options {
        0 => Ok(Options::new()),
        _ => with_object(options, |options: &Mutex<Options>| {
            Ok(options.lock().clone())
        }),
    }
}

/// Makes options, which the caller owns, from `name=value,name=value`; NULL or "" gives none. A
/// value that holds a comma goes in double quotes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_options_create(
    text: *const c_char,
    out: Option<&mut MaybeUninit<ferry_options>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        // SAFETY: the header's rule for pointers.
        let text = unsafe { optional_c_text(text, "text") }?;
        let options: Options = text.unwrap_or_default().parse()?;
        out.write(new_object(Mutex::new(options))?);
        Ok(())
    })
}

/// Sets one option from its text, which is taken as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_options_set(
    options: ferry_options,
    name: *const c_char,
    value: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let (name, value) = unsafe { (c_text(name, "name")?, c_text(value, "value")?) };
        with_object(options, |options: &Mutex<Options>| {
            options.lock().set(name, value)
        })
    })
}
