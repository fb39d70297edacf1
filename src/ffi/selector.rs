//! Selectors in the C ABI.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::guard::{self, guard, required};
use super::objects::{Close, Kind, Object, new_object, with_message, with_object};
use super::{ferry_error, ferry_handle, ferry_status};
use crate::Selector;

/// A compiled message selector.
pub type ferry_selector = ferry_handle;

impl Close for Selector {}

impl Object for Selector {
    const KIND: Kind = Kind::Selector;
}

/// Compiles a selector from `len` bytes of UTF-8, at most 64 KiB. A blank one matches every
/// message. A syntax error is `FERRY_INVALID_ARGUMENT`, with its position and what was expected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_selector_create(
    text: *const c_char,
    len: usize,
    out: Option<&mut MaybeUninit<ferry_selector>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        // SAFETY: the caller vouches that `text` points to `len` bytes.
        let text = unsafe { guard::text(text, len, "text") }?;
        *out = new_object(Selector::compile(text)?)?;
        Ok(())
    })
}

/// Whether the selector is true of the message, rather than false or unknown.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_selector_matches(
    selector: ferry_selector,
    message: ferry_handle,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(false);
        *out = with_object(selector, |selector: &Selector| {
            with_message(message, |slot| Ok(selector.matches(&slot.message)))
        })?;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::ferry_status::{FERRY_DISPOSED, FERRY_INVALID_ARGUMENT, FERRY_OK};
    use super::*;
    use crate::ffi::lifetime::ferry_dispose;
    use crate::ffi::objects::new_message;

    fn create(text: &[u8]) -> (ferry_status, ferry_selector) {
        let mut out = MaybeUninit::new(u64::MAX);
        // SAFETY: the pointer and length are a slice's, and `out` starts initialized.
        unsafe {
            let status =
                ferry_selector_create(text.as_ptr().cast(), text.len(), Some(&mut out), None);
            (status, out.assume_init())
        }
    }

    fn matches(selector: ferry_selector, message: ferry_handle) -> (ferry_status, bool) {
        let mut out = MaybeUninit::new(true);
        let status = ferry_selector_matches(selector, message, Some(&mut out), None);
        // SAFETY: it starts initialized.
        (status, unsafe { out.assume_init() })
    }

    #[test]
    fn a_selector_handle_matches_until_it_is_disposed() {
        let message = |qty: i32| new_message(|slot| slot.message.set_property("qty", qty)).unwrap();
        let (small, large, selector) = (message(1), message(3), create(b"qty > 2").1);
        assert_eq!(matches(selector, large), (FERRY_OK, true));
        assert_eq!(matches(selector, small), (FERRY_OK, false));
        assert_eq!(matches(large, selector), (FERRY_INVALID_ARGUMENT, false));
        assert_eq!(
            ferry_selector_matches(selector, large, None, None),
            FERRY_INVALID_ARGUMENT
        );
        ferry_dispose(small);
        assert_eq!(matches(selector, small), (FERRY_DISPOSED, false));
        ferry_dispose(selector);
        assert_eq!(matches(selector, large), (FERRY_DISPOSED, false));
        ferry_dispose(large);
    }

    #[test]
    fn bad_text_gives_no_handle() {
        for text in [&b"qty >"[..], b"s = '\xff'"] {
            assert_eq!(create(text), (FERRY_INVALID_ARGUMENT, 0));
        }
    }
}
