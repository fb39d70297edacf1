//! The two steps that every send and receive repeats most: appending bytes and skipping a value.

use crate::amqp::Reader;
use crate::error::Result;

/// Appends several runs with one check of the capacity. `extend_from_slice` is a call for each,
/// even one of a constant length, and those calls were a quarter of the instructions of a send.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn append<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    let added = parts
        .iter()
        .fold(0_usize, |sum, part| sum.saturating_add(part.len()));
    out.reserve(added);
    let (start, mut len) = (out.as_mut_ptr(), out.len());
    for part in parts {
        // SAFETY: there is room for all the parts, and none can overlap `out`, which is borrowed
        // mutably.
        unsafe {
            start
                .add(len)
                .copy_from_nonoverlapping(part.as_ptr(), part.len())
        };
        len += part.len();
    }
    // SAFETY: every byte up to `len` was written above.
    unsafe { out.set_len(len) };
}

/// Marks a format code that a size of one byte follows.
const SIZED: u8 = u8::MAX;

/// The whole width of a value by its format code; 0 for one that takes the reader to measure.
static WIDTHS: [u8; 256] = {
    let by_category = [0, 0, 0, 0, 1, 2, 3, 5, 9, 17, SIZED, 0, SIZED, 0, SIZED, 0];
    let mut widths = [0; 256];
    let mut code = 0;
    while code < widths.len() {
        widths[code] = by_category[code >> 4];
        code += 1;
    }
    widths
};

/// Splits one encoded value off the front, as [`Reader::skip`] does.
#[inline(always)]
pub(super) fn split_value(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let width = match (
        bytes.first().map(|code| WIDTHS[usize::from(*code)]),
        bytes.get(1),
    ) {
        (Some(SIZED), Some(size)) => 2 + usize::from(*size),
        (Some(width @ 1..SIZED), _) => width.into(),
        _ => usize::MAX,
    };
    match bytes.split_at_checked(width) {
        Some(split) => Ok(split),
        None => Ok(bytes.split_at(measure(bytes)?)),
    }
}

#[cold]
#[inline(never)]
fn measure(bytes: &[u8]) -> Result<usize> {
    Reader::new(bytes).skip().map(<[u8]>::len)
}
