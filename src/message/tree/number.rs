//! Numbers that keep their digits, because no type of a message would.

use crate::amqp::Value;

const NUMBER: &str = "ferrymq:number";

impl Value {
    /// Reads JSON, as a lookup's driver may need to. A number that a double would not write back as
    /// it came keeps its digits, in a value that only trees and steps understand.
    pub fn from_json(json: &str) -> crate::Result<Self> {
        super::json::parse(json.as_bytes())
    }

    /// A number in JSON's syntax, as a value that is written back with the same digits.
    pub(crate) fn number(digits: &str) -> Self {
        let plain = match digits.contains(['.', 'e', 'E']) {
            true => (digits.parse().ok())
                .filter(|real| serde_json::to_string::<f64>(real).is_ok_and(|text| text == digits))
                .map(Self::Double),
            false if digits == "-0" => None,
            false => (digits.parse().map(Self::Int))
                .or_else(|_| digits.parse().map(Self::Long))
                .or_else(|_| digits.parse().map(Self::ULong))
                .ok(),
        };
        plain.unwrap_or_else(|| Self::named(NUMBER, digits.into()))
    }

    /// The digits of a number that only they can hold.
    pub(crate) fn as_digits(&self) -> Option<&str> {
        self.under(NUMBER)?.as_str()
    }

    /// The value in a message's own types: such a number becomes the nearest double, or its digits
    /// as text if it is an integer or out of a double's range.
    pub(crate) fn rounded(mut self) -> Self {
        round(&mut self);
        self
    }
}

fn round(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(round),
        Value::Map(entries) => entries.iter_mut().for_each(|(_, item)| round(item)),
        _ => {
            if let Some(digits) = value.as_digits() {
                let is_real = digits.contains(['.', 'e', 'E']) || digits == "-0";
                *value = match digits.parse::<f64>() {
                    Ok(real) if is_real && real.is_finite() => real.into(),
                    _ => digits.into(),
                };
            }
        }
    }
}
