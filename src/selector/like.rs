//! LIKE patterns, matched in one pass over the value.
//!
//! The `%` signs cut a pattern into segments of fixed length. The first and last are tied to the
//! ends of the value. For each other one the leftmost occurrence is as good as any, so nothing
//! is ever tried twice.

use super::MAX_LENGTH;
use crate::message::same_text;

/// A character that must be there, or `None` for `_`.
type Place = Option<char>;

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Debug)]
pub struct Pattern {
    /// Set for `literal%`, the commonest pattern, which needs no decoding.
    prefix: Option<Box<str>>,
    first: Box<[Place]>,
    middle: Box<[Segment]>,
    /// Absent when the pattern has no `%`.
    last: Option<Box<[Place]>>,
}

#[derive(Debug)]
enum Segment {
    Literal(Box<str>),
    /// This many characters, whatever they are.
    Skip(usize),
    Mixed(Box<ShiftAnd>),
}

impl Pattern {
    /// Gives `None` if the escape character comes before anything but `_`, `%` or itself.
    pub fn compile(pattern: &str, escape: Option<char>) -> Option<Self> {
        let mut closed = Vec::new();
        let mut open = Vec::new();
        let mut characters = pattern.chars();
        while let Some(c) = characters.next() {
            match c {
                _ if Some(c) == escape => {
                    let escaped = characters.next().filter(|e| ['_', '%', c].contains(e))?;
                    open.push(Some(escaped));
                }
                '%' => closed.push(std::mem::take(&mut open)),
                '_' => open.push(None),
                _ => open.push(Some(c)),
            }
        }
        let (first, middle, last) = match closed.split_first() {
            Some((first, middle)) => (first, middle, Some(Box::from(open))),
            None => (&open, &[][..], None),
        };
        let is_prefix = middle.is_empty() && last.as_deref().is_some_and(<[Place]>::is_empty);
        let literal: Option<Box<str>> = first.iter().copied().collect();
        Some(Self {
            prefix: literal.filter(|_| is_prefix),
            first: first.as_slice().into(),
            middle: middle.iter().flat_map(|run| Segment::split(run)).collect(),
            last,
        })
    }

    pub fn matches(&self, value: &[u8]) -> bool {
        if let Some(prefix) = &self.prefix {
            let start = value.get(..prefix.len());
            return start.is_some_and(|start| same_text(start, prefix.as_bytes()));
        }
        let Ok(value) = str::from_utf8(value) else {
            return false;
        };
        let mut characters = value.chars();
        if !self.first.iter().all(|&p| fits(p, characters.next())) {
            return false;
        }
        let Some(last) = &self.last else {
            return characters.as_str().is_empty();
        };
        last.iter().rev().all(|&p| fits(p, characters.next_back()))
            && (self.middle.iter())
                .try_fold(characters.as_str(), |rest, segment| segment.after(rest))
                .is_some()
    }
}

#[inline]
fn fits(place: Place, found: Option<char>) -> bool {
    found.is_some() && (place.is_none() || place == found)
}

impl Segment {
    /// Next to a `%`, each `_` is only a character to skip, which leaves less to search for.
    fn split(places: &[Place]) -> impl Iterator<Item = Self> + use<> {
        let leading = places.iter().take_while(|p| p.is_none()).count();
        let places = &places[leading..];
        let trailing = places.iter().rev().take_while(|p| p.is_none()).count();
        let core = &places[..places.len() - trailing];
        let search = || match core.iter().copied().collect::<Option<String>>() {
            Some(literal) => Self::Literal(literal.into()),
            None => Self::Mixed(Box::new(ShiftAnd::new(core))),
        };
        let segments = [
            (leading > 0).then_some(Self::Skip(leading)),
            (!core.is_empty()).then(search),
            (trailing > 0).then_some(Self::Skip(trailing)),
        ];
        segments.into_iter().flatten()
    }

    /// What follows the segment's leftmost occurrence.
    fn after<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => Some(text.split_once(&**literal)?.1),
            Self::Skip(count) => {
                let mut characters = text.chars();
                characters.nth(count - 1)?;
                Some(characters.as_str())
            }
            Self::Mixed(search) if search.len <= WORD_BITS => search.after::<1>(text),
            Self::Mixed(search) => search.after::<{ MAX_LENGTH / WORD_BITS }>(text),
        }
    }
}

/// The bit-parallel search of Baeza-Yates and Gonnet, which advances 64 partial matches at a
/// time. Bit `n` of its state says that the first `n + 1` places fit the text just read.
#[derive(Debug)]
struct ShiftAnd {
    len: usize,
    /// The places that hold `_`.
    wildcards: Box<[u64]>,
    /// Each character's places, as a word's index and bits, sorted. A full row for each character
    /// would take memory quadratic in the pattern's length.
    literals: Box<[(char, usize, u64)]>,
}

impl ShiftAnd {
    fn new(places: &[Place]) -> Self {
        let mut wildcards = vec![0; places.len().div_ceil(WORD_BITS)];
        let mut literals = std::collections::BTreeMap::<_, u64>::new();
        for (index, place) in places.iter().enumerate() {
            let (word, bit) = (index / WORD_BITS, 1 << (index % WORD_BITS));
            match place {
                Some(c) => *literals.entry((*c, word)).or_default() |= bit,
                None => wildcards[word] |= bit,
            }
        }
        Self {
            len: places.len(),
            wildcards: wildcards.into(),
            literals: (literals.into_iter())
                .map(|((c, word), bits)| (c, word, bits))
                .collect(),
        }
    }

    // Kept out of line so that only long segments pay for a large state on the stack.
    #[inline(never)]
    fn after<'a, const WORDS: usize>(&self, text: &'a str) -> Option<&'a str> {
        let mut state = [0_u64; WORDS];
        let (last_word, last_bit) = ((self.len - 1) / WORD_BITS, (self.len - 1) % WORD_BITS);
        // The words from here on are zero.
        let mut live = 0;
        let mut characters = text.chars();
        while state[last_word] >> last_bit == 0 {
            let c = characters.next()?;
            let mut literals = &self.literals[self.literals.partition_point(|l| l.0 < c)..];
            let mut carry = 1;
            let reach = state.iter_mut().zip(&self.wildcards).take(live + 1);
            live = 0;
            for (index, (word, wildcards)) in reach.enumerate() {
                let mut fitting = *wildcards;
                if let [(literal, at, bits), rest @ ..] = literals
                    && (*literal, *at) == (c, index)
                {
                    fitting |= bits;
                    literals = rest;
                }
                (*word, carry) = (((*word << 1) | carry) & fitting, *word >> (WORD_BITS - 1));
                if *word != 0 {
                    live = index + 1;
                }
            }
        }
        Some(characters.as_str())
    }
}
