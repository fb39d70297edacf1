//! Numeric literals, in Java's syntax.

use super::value::Number;

/// A failure says what was expected instead.
type Scanned<T> = Result<T, &'static str>;

pub const LONG_RANGE: &str = "an integer in the range of a long";

/// The one literal that is in range only after a minus sign.
pub const LONG_MIN_MAGNITUDE: Number = Number::Exact(1 << 63);

/// Reads the unsigned literal at the start of `rest`. On failure, `rest` starts after the fault.
pub fn scan(rest: &mut &str) -> Scanned<Number> {
    let radix = match rest.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    if radix != 10 {
        *rest = &rest[2..];
    }
    let whole = digits(rest, radix)?;
    let has_point = radix != 2 && take(rest, b'.');
    let fraction = if has_point {
        digits(rest, radix)?
    } else {
        String::new()
    };
    if whole.is_empty() && fraction.is_empty() {
        return Err("digits after the prefix of the number");
    }
    let exponent = match radix {
        10 if take(rest, b'e') => Some(exponent(rest)?),
        16 if take(rest, b'p') => Some(exponent(rest)?),
        16 if has_point => return Err("a 'p' exponent after a hexadecimal fraction"),
        _ => None,
    };
    let is_float = radix != 2 && take(rest, b'f');
    let is_double = radix != 2 && !is_float && take(rest, b'd');
    if has_point || exponent.is_some() || is_float || is_double {
        return approximate(&whole, &fraction, exponent.unwrap_or(0), radix, is_float);
    }
    take(rest, b'l');
    exact(&whole, radix)
}

/// Takes one character, in either case, if it is next.
fn take(rest: &mut &str, lowercase: u8) -> bool {
    let found = rest.bytes().next().map(|next| next.to_ascii_lowercase()) == Some(lowercase);
    *rest = &rest[usize::from(found)..];
    found
}

fn digits(rest: &mut &str, radix: u32) -> Scanned<String> {
    let after = rest.trim_start_matches(|c: char| c.is_digit(radix) || c == '_');
    let digits = &rest[..rest.len() - after.len()];
    *rest = after;
    if digits.starts_with('_') || digits.ends_with('_') {
        return Err("a digit on each side of '_'");
    }
    Ok(digits.replace('_', ""))
}

fn exponent(rest: &mut &str) -> Scanned<i64> {
    let negative = !take(rest, b'+') && take(rest, b'-');
    let digits = digits(rest, 10)?;
    if digits.is_empty() {
        return Err("digits in the exponent");
    }
    let magnitude = i64::from(digits.parse().unwrap_or(i32::MAX));
    Ok(if negative { -magnitude } else { magnitude })
}

fn exact(digits: &str, radix: u32) -> Scanned<Number> {
    let is_octal = radix == 10 && digits.starts_with('0');
    if is_octal && digits.contains(['8', '9']) {
        return Err("octal digits after a leading 0");
    }
    let radix = if is_octal { 8 } else { radix };
    match u64::from_str_radix(digits, radix) {
        // These spell a long's bits, sign included.
        Ok(bits) if radix != 10 => Ok(Number::Exact(bits.cast_signed().into())),
        Ok(magnitude) if magnitude <= 1 << 63 => Ok(Number::Exact(magnitude.into())),
        _ => Err(LONG_RANGE),
    }
}

fn approximate(
    whole: &str,
    fraction: &str,
    exponent: i64,
    radix: u32,
    is_float: bool,
) -> Scanned<Number> {
    let digits = format!("{whole}{fraction}");
    let places = fraction.len() as i64;
    let decimal = || format!("{whole}.{fraction}e{exponent}");
    let hexadecimal = |precision, min_exponent: i32| {
        round_hexadecimal(
            &digits,
            exponent - 4 * places,
            precision,
            min_exponent.into(),
        )
    };
    let value = match (radix, is_float) {
        (16, true) => f64::from(hexadecimal(f32::MANTISSA_DIGITS, f32::MIN_EXP) as f32),
        (16, false) => hexadecimal(f64::MANTISSA_DIGITS, f64::MIN_EXP),
        (_, true) => decimal().parse::<f32>().map_or(f64::NAN, f64::from),
        (_, false) => decimal().parse().unwrap_or(f64::NAN),
    };
    let in_range = value.is_finite() && (value != 0.0 || digits.bytes().all(|d| d == b'0'));
    match (in_range, is_float) {
        (true, true) => Ok(Number::Float(value as f32)),
        (true, false) => Ok(Number::Double(value)),
        (false, true) => Err("a number in the range of a float"),
        (false, false) => Err("a number in the range of a double"),
    }
}

/// `digits` times two to the `exponent`, rounded half to even to `precision` bits.
fn round_hexadecimal(digits: &str, mut exponent: i64, precision: u32, min_exponent: i64) -> f64 {
    let mut mantissa = 0_u128;
    for digit in digits.chars().filter_map(|digit| digit.to_digit(16)) {
        if mantissa >> 64 == 0 {
            mantissa = (mantissa << 4) | u128::from(digit);
        } else {
            // So far down, a digit can only break a tie.
            mantissa |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    let width = i64::from(u128::BITS - mantissa.leading_zeros());
    let last_kept_bit = (exponent + width).max(min_exponent) - i64::from(precision);
    let dropped = (last_kept_bit - exponent).clamp(0, 127);
    if dropped > 0 {
        let odd = (mantissa >> dropped) & 1;
        mantissa = (mantissa + (1 << (dropped - 1)) - 1 + odd) >> dropped;
    }
    // In two steps, since the smallest powers of two are not normal numbers.
    let exponent = (exponent + dropped).clamp(-2000, 2000);
    let power_of_two = |n: i64| f64::from_bits((n + 1023).cast_unsigned() << 52);
    mantissa as f64 * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}
