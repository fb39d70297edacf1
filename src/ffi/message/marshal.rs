//! Writing answers as one tuple that Python's `marshal.loads` reads.

use super::packed_out::{Dialect, Output};
use crate::amqp::{Token, utf8};
use crate::error::Result;
use crate::message::is_ascii;

/// Marshal keeps a large integer as digits of this many bits.
const DIGIT_BITS: u32 = 15;

pub(super) struct Marshal<'a> {
    out: Output<'a>,
    /// Whether a value had to be written as a pair of its packed tag and its content.
    has_markers: bool,
}

impl<'a> Marshal<'a> {
    #[inline(always)]
    pub fn new(mut out: Output<'a>) -> Self {
        out.counted(b'(', 0);
        Self {
            out,
            has_markers: false,
        }
    }

    fn start_marker(&mut self, tag: u8) {
        self.has_markers = true;
        self.out.put(&[b')', 2, b'z', 1, tag]);
    }

    fn integer(&mut self, number: i128) {
        if let Ok(small) = i32::try_from(number) {
            return self.out.fixed(b'i', small.to_le_bytes());
        }
        let magnitude = number.unsigned_abs();
        let digits = (magnitude.ilog2() + 1).div_ceil(DIGIT_BITS);
        self.out.fixed(
            b'l',
            (digits.cast_signed() * number.signum() as i32).to_le_bytes(),
        );
        for digit in 0..digits {
            let digit = (magnitude >> (digit * DIGIT_BITS)) % (1 << DIGIT_BITS);
            self.out.put(&(digit as u16).to_le_bytes());
        }
    }
}

impl Dialect for Marshal<'_> {
    fn room_left(&self) -> usize {
        self.out.room_left()
    }

    fn not_set(&mut self) {
        self.out.put(b"N");
    }

    fn absent(&mut self) {
        self.out.put(b".");
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> Result<()> {
        match u8::try_from(text.len()) {
            Ok(len) if is_ascii(text) => {
                self.out.fixed(b'z', [len]);
                self.out.put(text);
            }
            _ => self.out.sized(b'u', utf8(text)?.as_bytes()),
        }
        Ok(())
    }

    #[inline(always)]
    fn token(&mut self, token: Token<'_>) -> Result<()> {
        match token {
            Token::Null => self.not_set(),
            Token::Bool(v) => self.out.put(if v { b"T" } else { b"F" }),
            Token::Int(v) => self.out.fixed(b'i', v.to_le_bytes()),
            Token::Float(v) => self.out.fixed(b'g', f64::from(v).to_le_bytes()),
            Token::Double(v) => self.out.fixed(b'g', v.to_le_bytes()),
            Token::Binary(v) => self.out.sized(b's', v),
            Token::String(v) | Token::Symbol(v) => self.text(v)?,
            Token::Uuid(v) => self.special(b'u', v)?,
            Token::Char(v) => self.special(b'c', v.encode_utf8(&mut [0; 4]).as_bytes())?,
            Token::Timestamp(v) => {
                self.start_marker(b't');
                self.integer(v.into());
            }
            _ => match crate::message::Datum::Scalar(token).integer() {
                Some(number) => self.integer(number),
                None => self.other(token)?,
            },
        }
        Ok(())
    }

    fn special(&mut self, tag: u8, bytes: &[u8]) -> Result<()> {
        self.start_marker(tag);
        match tag {
            b'D' | b'c' => self.text(bytes)?,
            _ => self.out.sized(b's', bytes),
        }
        Ok(())
    }

    fn start_list(&mut self, count: usize) {
        self.out.counted(b'[', count);
    }

    #[inline(always)]
    fn start_map(&mut self) -> usize {
        self.out.put(b"{");
        0
    }

    #[inline(always)]
    fn end_map(&mut self, _: usize, _: usize) {
        self.out.put(b"0");
    }

    #[inline(always)]
    fn finish(mut self, count: usize) -> usize {
        self.out.put(if self.has_markers { b"T" } else { b"F" });
        self.out.put_at(1, &(count as u32 + 1).to_le_bytes());
        self.out.size
    }
}
