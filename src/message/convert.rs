//! Reading a value as another type.

use std::fmt::{self, LowerExp};

use uuid::Uuid;

use super::field::FromDatum;
use super::{Datum, Destination};
use crate::amqp::{Token, Value};
use crate::error::{Result, error};

/// The type that a value is asked for as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ValueType {
    /// Whatever type it has.
    Any,
    Bool,
    Byte,
    Short,
    Int,
    Long,
    UByte,
    UShort,
    UInt,
    ULong,
    Float,
    Double,
    Char,
    String,
    Bytes,
    Uuid,
    Timestamp,
    Destination,
    Map,
    Stream,
    Object,
}

/// Which conversions are allowed. Any other is an error of the kind `Conversion`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Those that lose nothing of this value.
    Lossless,
    /// Those of the Jakarta Messaging specification. Where Java would throw a
    /// `NumberFormatException` the error is `InvalidArgument`, and for a `NullPointerException` it
    /// is `NotFound`.
    Jms,
}

impl ValueType {
    /// In the order of their numbers in the C ABI.
    pub(crate) const ALL: [Self; 21] = {
        use ValueType::*;
        [
            Any,
            Bool,
            Byte,
            Short,
            Int,
            Long,
            UByte,
            UShort,
            UInt,
            ULong,
            Float,
            Double,
            Char,
            String,
            Bytes,
            Uuid,
            Timestamp,
            Destination,
            Map,
            Stream,
            Object,
        ]
    };
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Value {
    /// The value as another type.
    pub fn convert(self, to: ValueType, rules: Rules) -> Result<Self> {
        Datum::from(self).convert(to, rules)?.into_value()
    }
}

impl<'a> Datum<'a> {
    /// The value's own type; `Any` for null and for AMQP types that have no counterpart here.
    #[inline(always)]
    pub fn value_type(&self) -> ValueType {
        match (self.token(), self) {
            (Token::Bool(_), _) => ValueType::Bool,
            (Token::Byte(_), _) => ValueType::Byte,
            (Token::Short(_), _) => ValueType::Short,
            (Token::Int(_), _) => ValueType::Int,
            (Token::Long(_), _) => ValueType::Long,
            (Token::UByte(_), _) => ValueType::UByte,
            (Token::UShort(_), _) => ValueType::UShort,
            (Token::UInt(_), _) => ValueType::UInt,
            (Token::ULong(_), _) => ValueType::ULong,
            (Token::Float(_), _) => ValueType::Float,
            (Token::Double(_), _) => ValueType::Double,
            (Token::Char(_), _) => ValueType::Char,
            (Token::String(_) | Token::Symbol(_), _) => ValueType::String,
            (Token::Binary(_), _) => ValueType::Bytes,
            (Token::Uuid(_), _) => ValueType::Uuid,
            (Token::Timestamp(_), _) => ValueType::Timestamp,
            (Token::Map(_), _) => ValueType::Map,
            (Token::List(_) | Token::Array(_), _) => ValueType::Stream,
            (_, Self::Owned(value)) if value.as_destination().is_some() => ValueType::Destination,
            (_, Self::Owned(value)) if value.as_java_object().is_some() => ValueType::Object,
            _ => ValueType::Any,
        }
    }

    /// The value as another type.
    #[inline(always)]
    pub fn convert(self, to: ValueType, rules: Rules) -> Result<Self> {
        if to == ValueType::Any || to == self.value_type() {
            return Ok(self);
        }
        self.convert_other(to, rules)
    }

    #[inline(never)]
    fn convert_other(self, to: ValueType, rules: Rules) -> Result<Self> {
        let converted = match rules {
            Rules::Lossless => self.lossless(to),
            Rules::Jms => self.as_jms(to)?,
        };
        converted.ok_or_else(|| error!(Conversion, "{} cannot be read as {to}", self.describe()))
    }

    fn lossless(&self, to: ValueType) -> Option<Self> {
        let text = self.text();
        Some(match (to, self.token()) {
            (ValueType::String, Token::Binary(bytes)) => {
                str::from_utf8(bytes).ok()?.to_owned().into()
            }
            (ValueType::String, _) => self.to_text()?.into(),
            (ValueType::Bytes, _) => text?.as_bytes().to_vec().into(),
            (ValueType::Char, _) => text?.parse::<char>().ok()?.into(),
            (ValueType::Uuid, _) => Uuid::try_parse(text?).ok()?.into(),
            (ValueType::Destination, _) => (&Destination::from_datum(self.clone()).ok()?).into(),
            (ValueType::Bool, _) => match (text, self.whole_number()) {
                (Some("true"), _) | (_, Some(1)) => true.into(),
                (Some("false"), _) | (_, Some(0)) => false.into(),
                _ => return None,
            },
            (ValueType::Double, _) => self.real_number()?.into(),
            (ValueType::Float, _) => {
                let wide = self.real_number()?;
                let is_exact = f64::from(wide as f32) == wide || wide.is_nan();
                let spelt = text.and_then(|text| text.parse::<f32>().ok());
                let spelt = spelt.filter(|narrow| narrow.to_string().parse() == Ok(wide));
                is_exact.then_some(wide as f32).or(spelt)?.into()
            }
            _ => narrowed(self.whole_number()?, to)?,
        })
    }

    fn whole_number(&self) -> Option<i128> {
        let whole = |real: f64| (real.fract() == 0.0).then_some(real as i128);
        match self.token() {
            Token::Bool(flag) => Some(flag.into()),
            Token::Float(real) => whole(real.into()),
            Token::Double(real) => whole(real),
            _ => self.integer().or_else(|| self.text()?.parse().ok()),
        }
    }

    fn real_number(&self) -> Option<f64> {
        match (self.token(), self.whole_number()) {
            (Token::Float(real), _) => Some(real.into()),
            (Token::Double(real), _) => Some(real),
            (_, Some(whole)) => Some(whole as f64).filter(|real| *real as i128 == whole),
            _ => self
                .text()?
                .parse()
                .ok()
                .filter(|real: &f64| real.is_finite()),
        }
    }

    fn to_text(&self) -> Option<String> {
        Some(match (self.token(), self) {
            (Token::Bool(flag), _) => flag.to_string(),
            (Token::Char(character), _) => character.to_string(),
            (Token::Float(real), _) => java_text(real),
            (Token::Double(real), _) => java_text(real),
            (Token::Uuid(bytes), _) => Uuid::from_bytes(*bytes).to_string(),
            (Token::Described, Self::Owned(value)) => value.as_destination()?.to_owned(),
            _ => self.integer()?.to_string(),
        })
    }

    /// Unsigned integers, which Java lacks, count as the next wider signed type.
    fn as_jms(&self, to: ValueType) -> Result<Option<Self>> {
        use ValueType::*;
        let from = self.value_type();
        let width = |of| match of {
            Byte => 1,
            Short | UByte => 2,
            Int | UShort => 3,
            Long | UInt | ULong | Timestamp => 4,
            _ => 0,
        };
        let is_integer = matches!(to, Byte | Short | Int | Long);
        let is_null = self.token() == Token::Null;
        let not_a_number = || {
            error!(
                InvalidArgument,
                "{} is not a number of type {to}",
                self.describe()
            )
        };
        let text = self.text().unwrap_or_default();
        Ok(match (from, to) {
            (_, Bool) if is_null => Some(false.into()),
            (_, String | Bytes) if is_null => Some(Self::NULL),
            (_, Float | Double | Char) if is_null => {
                return Err(error!(NotFound, "null has no {to} value"));
            }
            _ if is_null && is_integer => return Err(not_a_number()),
            (String, Bool) => Some(text.eq_ignore_ascii_case("true").into()),
            (String, Float) => Some(java_real::<f32>(text).ok_or_else(not_a_number)?.into()),
            (String, Double) => Some(java_real::<f64>(text).ok_or_else(not_a_number)?.into()),
            (String, _) if is_integer => Some(
                text.parse()
                    .ok()
                    .and_then(|n| narrowed(n, to))
                    .ok_or_else(not_a_number)?,
            ),
            (_, String) => self.to_text().map(Self::from),
            (Float, Double) => self.lossless(to),
            _ if is_integer && (1..=width(to)).contains(&width(from)) => self.lossless(to),
            _ => None,
        })
    }
}

fn narrowed(number: i128, to: ValueType) -> Option<Datum<'static>> {
    Some(Datum::Scalar(match to {
        ValueType::Byte => Token::Byte(number.try_into().ok()?),
        ValueType::Short => Token::Short(number.try_into().ok()?),
        ValueType::Int => Token::Int(number.try_into().ok()?),
        ValueType::Long => Token::Long(number.try_into().ok()?),
        ValueType::UByte => Token::UByte(number.try_into().ok()?),
        ValueType::UShort => Token::UShort(number.try_into().ok()?),
        ValueType::UInt => Token::UInt(number.try_into().ok()?),
        ValueType::ULong => Token::ULong(number.try_into().ok()?),
        ValueType::Timestamp => Token::Timestamp(number.try_into().ok()?),
        _ => return None,
    }))
}

/// As Java's `Double.toString` and `Float.toString` write a number.
fn java_text<T: Into<f64> + Copy + fmt::Display + LowerExp>(real: T) -> String {
    let with_point = |digits: &str| [digits, if digits.contains('.') { "" } else { ".0" }].concat();
    let wide: f64 = real.into();
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    match format!("{real:e}").split_once('e') {
        Some((digits, power)) if wide != 0.0 && !(1e-3..1e7).contains(&wide.abs()) => {
            format!("{}E{power}", with_point(digits))
        }
        _ => with_point(&real.to_string()),
    }
}

/// As Java's `Double.valueOf` and `Float.valueOf` read a decimal number.
fn java_real<T: std::str::FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    if matches!(
        text.strip_prefix(['+', '-']).unwrap_or(text),
        "NaN" | "Infinity"
    ) {
        return text.parse().ok();
    }
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    digits
        .contains(|c: char| c.is_ascii_digit())
        .then(|| digits.parse().ok())?
}
