//! Refusing the numbers that would lose digits, which a JSON parser rounds without a word.

use std::fmt::{Display, LowerExp};
use std::str::FromStr;

/// With no exponent, a double holds any number that is no longer than this.
const SURE_LENGTH: usize = 15;
/// No double has more significant digits.
const MOST_DIGITS: usize = 767;

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits = String::from_iter(mantissa.chars().filter(char::is_ascii_digit));
    digits.trim_matches('0').into()
}

/// A float or double that has the digits of `text`, in its shortest form or at that precision.
pub fn real<T: FromStr<Err: Display> + LowerExp>(text: &str) -> Result<T, String> {
    let number: T = text.parse().map_err(|cause: T::Err| cause.to_string())?;
    let digits = significant_digits(text);
    let places = digits.len().clamp(1, MOST_DIGITS) - 1;
    let is_kept = significant_digits(&format!("{number:e}")) == digits
        || significant_digits(&format!("{number:.places$e}")) == digits;
    match is_kept {
        true => Ok(number),
        false => Err(format!("it would be rounded to {number:e}")),
    }
}

fn check(number: &str) -> Result<(), String> {
    match (number.contains(['e', 'E']), number.contains('.')) {
        (false, _) if number.len() <= SURE_LENGTH => Ok(()),
        (false, false) if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() => Ok(()),
        (false, false) => Err("it does not fit in 64 bits".into()),
        _ => real::<f64>(number).map(drop),
    }
}

/// Checks each number of a text that is known to be JSON.
pub fn check_all(json: &str) -> Result<(), String> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    let end_of = |from: usize, is_part: fn(&u8) -> bool| {
        let length = bytes[from..].iter().position(|byte| !is_part(byte));
        length.map_or(bytes.len(), |length| from + length)
    };
    while at < bytes.len() {
        at = match bytes[at] {
            b'"' => loop {
                at = end_of(at + 1, |byte| !matches!(byte, b'"' | b'\\')) + 1;
                if bytes[at - 1] == b'"' {
                    break at;
                }
            },
            b'-' | b'0'..=b'9' => {
                let end = end_of(at, |byte| b"0123456789+-.eE".contains(byte));
                let refuse = |cause| {
                    let column = at + 1;
                    format!("the number at column {column}: {cause}; a string would keep it")
                };
                check(&json[at..end]).map_err(refuse)?;
                end
            }
            _ => at + 1,
        };
    }
    Ok(())
}
