//! JNDI sources, for programs that look names up themselves.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::guard::{self, c_text, guard, required};
use super::message::{ferry_buffer, new_buffer};
use super::objects::{Close, Kind, Object, new_object, with_object};
use super::{ferry_error, ferry_handle, ferry_status};
use crate::config::{BindingKind, Directory};
use crate::error::error;

/// The names that a `.bindings` or `jndi.properties` file defines.
pub type ferry_jndi = ferry_handle;

/// A JNDI name of an object that is of no use for messaging.
pub const FERRY_JNDI_OTHER: u32 = 0;
/// A JNDI name of a connection factory.
pub const FERRY_JNDI_FACTORY: u32 = 1;
/// A JNDI name of a queue.
pub const FERRY_JNDI_QUEUE: u32 = 2;
/// A JNDI name of a topic.
pub const FERRY_JNDI_TOPIC: u32 = 3;

impl Close for Directory {}

impl Object for Directory {
    const KIND: Kind = Kind::Jndi;
}

/// Reads a JNDI file of at most 16 MiB, or the one in a folder. The caller owns the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_jndi_open(
    path: *const c_char,
    out: Option<&mut MaybeUninit<ferry_jndi>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        // SAFETY: the header's rule for pointers.
        let path = unsafe { c_text(path, "path") }?;
        *out = new_object(Directory::open(path.as_ref())?)?;
        Ok(())
    })
}

/// As `ferry_jndi_open`, from such a file's entries: `len` bytes of UTF-8 in which keys and values
/// alternate, each unescaped and followed by a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_jndi_create(
    entries: *const c_char,
    len: usize,
    out: Option<&mut MaybeUninit<ferry_jndi>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        // SAFETY: the caller vouches that `entries` points to `len` bytes.
        let entries = unsafe { guard::text(entries, len, "entries") }?;
        let texts: Vec<_> = entries.split('\0').collect();
        let (pairs, [""]) = texts.as_chunks() else {
            return Err(error!(
                InvalidArgument,
                "entries must be pairs of a key and a value, each followed by a NUL"
            ));
        };
        let pairs = pairs.iter().map(|&[key, value]| (key.into(), value.into()));
        *out = new_object(Directory::from_properties(pairs)?)?;
        Ok(())
    })
}

/// Gives its names, each followed by a NUL, in a buffer that the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_jndi_names(
    j: ferry_jndi,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        let names: String = with_object(j, |directory: &Directory| {
            Ok(directory
                .names()
                .flat_map(|(name, _)| [name, "\0"])
                .collect())
        })?;
        *out = new_buffer(names.into())?;
        Ok(())
    })
}

/// Gives a name's kind, a `FERRY_JNDI_` constant. An unknown name is `FERRY_NOT_FOUND`, with those
/// that exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_jndi_kind(
    j: ferry_jndi,
    name: *const c_char,
    out: Option<&mut MaybeUninit<u32>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(FERRY_JNDI_OTHER);
        // SAFETY: the header's rule for pointers.
        let name = unsafe { c_text(name, "name") }?;
        *out = match with_object(j, |directory: &Directory| directory.kind(name))? {
            BindingKind::Factory => FERRY_JNDI_FACTORY,
            BindingKind::Queue => FERRY_JNDI_QUEUE,
            BindingKind::Topic => FERRY_JNDI_TOPIC,
            BindingKind::Other => FERRY_JNDI_OTHER,
        };
        Ok(())
    })
}

/// Gives a destination's string or a factory's URL, with no final NUL, in a buffer that the caller
/// owns. The URL holds the factory's password, so keep it out of logs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_jndi_lookup(
    j: ferry_jndi,
    name: *const c_char,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        // SAFETY: the header's rule for pointers.
        let name = unsafe { c_text(name, "name") }?;
        let text = with_object(j, |directory: &Directory| directory.text(name))?;
        *out = new_buffer(text.into())?;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::ferry_status::{FERRY_INVALID_ARGUMENT, FERRY_NOT_FOUND, FERRY_OK};
    use super::*;
    use crate::ffi::lifetime::ferry_dispose;
    use crate::ffi::message::ferry_buffer_data;

    fn output<T: Default>(
        call: impl FnOnce(Option<&mut MaybeUninit<T>>) -> ferry_status,
    ) -> (ferry_status, T) {
        let mut out = MaybeUninit::new(T::default());
        // SAFETY: it starts initialised, and calls write only whole values.
        (call(Some(&mut out)), unsafe { out.assume_init() })
    }

    fn text((status, buffer): (ferry_status, ferry_buffer)) -> String {
        assert_eq!(status, FERRY_OK);
        let mut data = MaybeUninit::uninit();
        let (status, len) = output(|len| ferry_buffer_data(buffer, Some(&mut data), len, None));
        assert_eq!(status, FERRY_OK);
        // SAFETY: the call succeeded, and the buffer is live.
        let text = unsafe { guard::text(data.assume_init().cast(), len, "data") };
        let text = text.unwrap().to_owned();
        ferry_dispose(buffer);
        text
    }

    #[test]
    fn entries_in_memory_are_listed_and_looked_up() {
        let entries = "connectionfactory.f\0mem://a?jms.clientID=c\0topic.t\0news\0";
        // SAFETY: every pointer is to a literal, and no length passes its end.
        unsafe {
            let create =
                |len| output(|out| ferry_jndi_create(entries.as_ptr().cast(), len, out, None));
            assert_eq!(create(entries.len() - 1), (FERRY_INVALID_ARGUMENT, 0));
            let (_, j) = create(entries.len());
            assert_eq!(text(output(|out| ferry_jndi_names(j, out, None))), "f\0t\0");
            let kind = |name| output(|out| ferry_jndi_kind(j, name, out, None));
            assert_eq!(kind(c"t".as_ptr()), (FERRY_OK, FERRY_JNDI_TOPIC));
            assert_eq!(kind(c"x".as_ptr()).0, FERRY_NOT_FOUND);
            let lookup = |name| text(output(|out| ferry_jndi_lookup(j, name, out, None)));
            assert_eq!(lookup(c"t".as_ptr()), "topic://news");
            assert_eq!(lookup(c"f".as_ptr()), "mem://a?client_id=c");
            ferry_dispose(j);
        }
    }
}
