//! Makes up for the schema library's arithmetic, which is in doubles.

use boon::{ErrorKind, ValidationError};
use serde_json::{Number, Value as Json};

use crate::amqp::Value;

const BOUNDS: [&str; 4] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

/// An integer that has the same nearest double as its neighbour.
fn large_integer(value: &Value) -> Option<i128> {
    let integer = match value {
        Value::Long(number) => (*number).into(),
        Value::ULong(number) => (*number).into(),
        _ => value.as_digits()?.parse().ok()?,
    };
    Some(integer).filter(|it: &i128| it.unsigned_abs() >= 1 << f64::MANTISSA_DIGITS)
}

/// Adds the bounds in a schema that are large integers.
pub(super) fn collect_bounds(schema: &Value, bounds: &mut Vec<i128>) {
    match schema {
        Value::List(items) => items.iter().for_each(|it| collect_bounds(it, bounds)),
        Value::Map(entries) => {
            for (name, value) in entries {
                let is_bound = name.as_str().is_some_and(|name| BOUNDS.contains(&name));
                bounds.extend(large_integer(value).filter(|_| is_bound));
                collect_bounds(value, bounds);
            }
        }
        _ => {}
    }
}

/// For a number that doubles cannot tell from a bound: the next double on its side of that bound.
pub(super) fn beside_bound(value: &Value, bounds: &[i128]) -> Option<Json> {
    let integer = large_integer(value).filter(|it| !bounds.contains(it))?;
    let real = integer as f64;
    Some(match bounds.iter().find(|it| **it as f64 == real)? {
        bound if integer < *bound => real.next_down().into(),
        _ => real.next_up().into(),
    })
}

/// A number's digits without its sign, and the power of ten that goes with them.
fn decimal(number: &Number) -> Option<(u128, i32)> {
    if let Some(integer) = number.as_i128() {
        return Some((integer.unsigned_abs(), 0));
    }
    let text = format!("{:e}", number.as_f64()?.abs());
    let (digits, power) = text.split_once('e')?;
    let digits = digits.replace('.', "");
    let power = power.parse::<i32>().ok()? + 1 - digits.len() as i32;
    Some((digits.parse().ok()?, power))
}

fn is_multiple(number: &Number, step: &Number) -> Option<bool> {
    let ((number, power), (step, step_power)) = (decimal(number)?, decimal(step)?);
    let finer = 10_u128.checked_pow((step_power - power).max(0).cast_unsigned())?;
    let step = step.checked_mul(finer)?;
    let rest = (step_power..power).fold(number.checked_rem(step)?, |rest, _| rest * 10 % step);
    Some(rest == 0)
}

/// Drops the complaints that are due to rounding, as that 19.99 is no multiple of 0.01, and says
/// whether the error still stands.
pub(super) fn stands(error: &mut ValidationError<'_, '_>) -> bool {
    let before = error.causes.len();
    error.causes.retain_mut(stands);
    let dropped = before - error.causes.len();
    match &error.kind {
        ErrorKind::MultipleOf { got, want } => is_multiple(got, want) != Some(true),
        ErrorKind::AnyOf | ErrorKind::Contains => dropped == 0,
        ErrorKind::OneOf(None) => dropped != 1,
        ErrorKind::Group
        | ErrorKind::AllOf
        | ErrorKind::Schema { .. }
        | ErrorKind::Reference { .. } => dropped == 0 || dropped < before,
        _ => true,
    }
}
