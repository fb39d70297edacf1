//! What an expression evaluates to, and how values compare and combine.

use crate::amqp::Token;
use crate::message::same_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// NULL, which as a condition is unknown.
    Null,
    Bool(bool),
    Number(Number),
    String(&'a [u8]),
    /// Present, but of no type that the language has: it compares with nothing.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Wide enough for both long and unsigned long, and for their sums not to wrap.
    Exact(i128),
    Float(f32),
    Double(f64),
}

/// The bits say which outcomes satisfy it; from the lowest: less, equal, greater, unordered.
/// As in Java, NaN differs from everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal = 0b0010,
    NotEqual = 0b1101,
    Less = 0b0001,
    LessOrEqual = 0b0011,
    Greater = 0b0100,
    GreaterOrEqual = 0b0110,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl<'a> From<Token<'a>> for Value<'a> {
    #[inline(always)]
    fn from(token: Token<'a>) -> Self {
        Self::Number(match token {
            Token::Null => return Self::Null,
            Token::Bool(v) => return Self::Bool(v),
            Token::String(v) | Token::Symbol(v) => return Self::String(v),
            Token::UByte(v) => Number::Exact(v.into()),
            Token::UShort(v) => Number::Exact(v.into()),
            Token::UInt(v) => Number::Exact(v.into()),
            Token::ULong(v) => Number::Exact(v.into()),
            Token::Byte(v) => Number::Exact(v.into()),
            Token::Short(v) => Number::Exact(v.into()),
            Token::Int(v) => Number::Exact(v.into()),
            Token::Long(v) | Token::Timestamp(v) => Number::Exact(v.into()),
            Token::Float(v) => Number::Float(v),
            Token::Double(v) => Number::Double(v),
            _ => return Self::Other,
        })
    }
}

impl Number {
    pub fn negated(self) -> Self {
        match self {
            Self::Exact(v) => Self::Exact(-v),
            Self::Float(v) => Self::Float(-v),
            Self::Double(v) => Self::Double(-v),
        }
    }
}

/// Two numbers after Java's binary numeric promotion.
enum Promoted {
    Exact(i128, i128),
    Float(f32, f32),
    Double(f64, f64),
}

#[inline(always)]
fn promote(left: Number, right: Number) -> Promoted {
    use Number::{Double, Exact, Float};
    match (left, right) {
        (Exact(a), Exact(b)) => Promoted::Exact(a, b),
        (Exact(a), Float(b)) => Promoted::Float(a as f32, b),
        (Exact(a), Double(b)) => Promoted::Double(to_double(a), b),
        (Float(a), Exact(b)) => Promoted::Float(a, b as f32),
        (Float(a), Float(b)) => Promoted::Float(a, b),
        (Float(a), Double(b)) => Promoted::Double(a.into(), b),
        (Double(a), Exact(b)) => Promoted::Double(a, to_double(b)),
        (Double(a), Float(b)) => Promoted::Double(a, b.into()),
        (Double(a), Double(b)) => Promoted::Double(a, b),
    }
}

/// Only 64 bits convert in one instruction.
#[inline(always)]
fn to_double(exact: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(exact: i128) -> f64 {
        exact as f64
    }
    i64::try_from(exact).map_or_else(|_| wide(exact), |narrow| narrow as f64)
}

impl Comparison {
    /// Whether it needs an order, which only numbers have.
    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// Unknown (`None`) with a NULL on either side, and false between unlike types.
    pub fn apply(self, left: Value, right: Value) -> Option<bool> {
        Some(match (left, right) {
            (Value::Null, _) | (_, Value::Null) => return None,
            (Value::Number(a), Value::Number(b)) => self.of_numbers(a, b),
            _ if self.is_ordering() => false,
            (Value::String(a), Value::String(b)) => same_text(a, b) == (self == Self::Equal),
            (Value::Bool(a), Value::Bool(b)) => (a == b) == (self == Self::Equal),
            _ => false,
        })
    }

    #[inline(always)]
    pub fn of_numbers(self, left: Number, right: Number) -> bool {
        let order = match promote(left, right) {
            Promoted::Exact(a, b) => a.partial_cmp(&b),
            Promoted::Float(a, b) => a.partial_cmp(&b),
            Promoted::Double(a, b) => a.partial_cmp(&b),
        };
        let bit = order.map_or(3, |order| order as i8 + 1);
        (self as u8 >> bit) & 1 != 0
    }
}

impl Arithmetic {
    pub fn apply(self, left: Value, right: Value) -> Value<'static> {
        let result = match (left, right) {
            (Value::Null, _) | (_, Value::Null) => None,
            (Value::Number(a), Value::Number(b)) => match promote(a, b) {
                Promoted::Exact(a, b) => self.exact(a, b).map(Number::Exact),
                // A double holds enough digits that rounding twice gives the float result.
                Promoted::Float(a, b) => {
                    Some(Number::Float(self.approximate(a.into(), b.into()) as f32))
                }
                Promoted::Double(a, b) => Some(Number::Double(self.approximate(a, b))),
            },
            _ => return Value::Other,
        };
        result.map_or(Value::Null, Value::Number)
    }

    fn exact(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
        }
    }

    fn approximate(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
        }
    }
}
