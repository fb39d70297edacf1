//! How the values of options are written.

use std::fmt;
use std::time::Duration;

use crate::Reliability;

/// A type that an option can have.
pub trait OptionValue: Sized {
    /// The type's name in the table that wrappers are generated from.
    const TYPE: &'static str;
    /// The words that it may be, if it is one of a few.
    const CHOICES: &'static [&'static str] = &[];

    /// The value, or what it should have looked like.
    fn parse(text: &str) -> Result<Self, String>;
}

impl OptionValue for String {
    const TYPE: &'static str = "text";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

/// Text that never shows in debugging output.
#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("***")
    }
}

impl OptionValue for Secret {
    const TYPE: &'static str = "text";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

impl OptionValue for bool {
    const TYPE: &'static str = "bool";

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.trim().to_lowercase().parse();
        parsed.map_err(|_| "true or false".into())
    }
}

impl OptionValue for u8 {
    const TYPE: &'static str = "count";

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.trim().parse();
        parsed.map_err(|_| "a whole number from 0 to 255".into())
    }
}

impl OptionValue for u32 {
    const TYPE: &'static str = "count";

    // Credit is compared as a serial number, which leaves half the range.
    fn parse(text: &str) -> Result<Self, String> {
        let count = text.trim().parse::<i32>().ok();
        let count = count.and_then(|count| count.try_into().ok());
        count.ok_or_else(|| format!("a whole number from 0 to {}", i32::MAX))
    }
}

/// A number times the unit after it.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let (_, scale) = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    let number: f64 = number.trim_end().parse().ok()?;
    (number >= 0.0).then_some(number * scale)
}

impl OptionValue for usize {
    const TYPE: &'static str = "size";

    fn parse(text: &str) -> Result<Self, String> {
        let [kib, mib, gib] = [10, 20, 30].map(|bits| f64::from(1 << bits));
        let units = [
            ("", 1.0),
            ("B", 1.0),
            ("KiB", kib),
            ("MiB", mib),
            ("GiB", gib),
        ];
        let bytes = quantity(text, &units).map(|bytes| bytes as usize);
        bytes.ok_or_else(|| "a number of bytes, which may end in KiB, MiB or GiB".into())
    }
}

impl OptionValue for Duration {
    const TYPE: &'static str = "duration";

    fn parse(text: &str) -> Result<Self, String> {
        // Any longer, and adding it to the present time could overflow.
        const LONGEST_MS: f64 = 9e18;
        let units = [
            ("ms", 1.0),
            ("s", 1e3),
            ("m", 6e4),
            ("h", 36e5),
            ("d", 864e5),
        ];
        let milliseconds = quantity(text, &units).or((text.trim() == "0").then_some(0.0));
        milliseconds
            .filter(|milliseconds| *milliseconds <= LONGEST_MS)
            // A fraction of a millisecond must not become zero, which often means "never".
            .map(|ms| Self::from_millis(if ms > 0.0 { ms.round().max(1.0) } else { 0.0 } as u64))
            .ok_or_else(|| "a duration with a unit (ms, s, m, h or d), such as 250ms or 30s".into())
    }
}

impl OptionValue for Reliability {
    const TYPE: &'static str = "choice";
    const CHOICES: &'static [&'static str] = &[
        "best_effort",
        "express",
        "reliable",
        "reliable_persistent",
        "assured_persistent",
    ];

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.trim().to_lowercase().parse();
        parsed.map_err(|_| one_of(Self::CHOICES))
    }
}

pub fn one_of(choices: &[&str]) -> String {
    format!("one of {}", choices.join(", "))
}

/// Defines an option's type that is one of a few words.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl OptionValue for $name {
            const TYPE: &'static str = "choice";
            const CHOICES: &'static [&'static str] = &[$($word),+];

            fn parse(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(super::syntax::one_of(Self::CHOICES)),
                }
            }
        }
    };
}
pub(super) use choice;

/// The entries of `name=value,name=value`. A value that holds a comma goes in double quotes, and a
/// double quote within those is doubled. An error says what is wrong and quotes no value.
pub fn entries(mut text: &str) -> Result<Vec<(&str, String)>, String> {
    let mut entries = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if text.is_empty() {
            return Ok(entries);
        }
        let Some((name, rest)) = text.split_once('=').filter(|(name, _)| !name.contains(','))
        else {
            let position = entries.len() + 1;
            return Err(format!(
                "entry {position} is not name=value; put a value with commas in double quotes"
            ));
        };
        let name = name.trim_end();
        let value;
        (value, text) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => {
                unquote(quoted).ok_or_else(|| format!("{name} has unbalanced quotes"))?
            }
            None => {
                let (value, rest) = rest.split_once(',').unwrap_or((rest, ""));
                (value.trim().into(), rest)
            }
        };
        entries.push((name, value));
    }
}

/// A quoted value, from after its opening quote, and what follows it.
fn unquote(mut text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (part, rest) = text.split_once('"')?;
        value += part;
        let Some(rest) = rest.strip_prefix('"') else {
            let rest = rest.trim_start();
            return (rest.is_empty() || rest.starts_with(',')).then_some((value, rest));
        };
        value.push('"');
        text = rest;
    }
}
