//! Walks the tree in three-valued logic, where `None` is unknown.

use std::cell::OnceCell;

use super::tree::{Condition, NameIndex, Operand, Range};
use super::value::{Arithmetic, Comparison, Number, Value};
use crate::amqp::{self, Reader, Token, code};
use crate::message::{Datum, Lookup, View, same_text};

/// Keeps, by name, the few values that a message has to build, such as the text of a UUID id.
type Built = OnceCell<Box<[OnceCell<amqp::Value>]>>;

/// Whether the condition, which refers to `names`, is true of the message in view.
#[inline]
pub fn is_true(condition: &Condition, names: &[Lookup], view: &View) -> bool {
    let mut evaluator = Evaluator {
        names,
        view,
        built: &Built::new(),
        last_name: NameIndex::MAX,
        last_encoded: None,
    };
    evaluator.truth(condition) == Some(true)
}

struct Evaluator<'a> {
    names: &'a [Lookup],
    view: &'a View<'a>,
    built: &'a Built,
    /// Long chains mostly test one name over and over, and a lookup may scan every property.
    last_name: NameIndex,
    last_encoded: Option<&'a [u8]>,
}

impl<'a> Evaluator<'a> {
    fn truth(&mut self, condition: &'a Condition) -> Option<bool> {
        match condition {
            Condition::Operand(operand) => match self.value(operand) {
                Value::Bool(truth) => Some(truth),
                _ => None,
            },
            Condition::Not(inner) => self.truth(inner).map(|truth| !truth),
            Condition::All(terms) => decide(false, terms.iter().map(|term| self.term(term))),
            Condition::Any(terms) => decide(true, terms.iter().map(|term| self.term(term))),
            Condition::Compare(left, comparison, right) => self.compare(left, *comparison, right),
            Condition::Between(range) => {
                let sides = self.sides(range, Comparison::GreaterOrEqual, Comparison::LessOrEqual);
                decide(false, sides)
            }
            Condition::NotBetween(range) => decide(
                true,
                self.sides(range, Comparison::Less, Comparison::Greater),
            ),
            Condition::In(name, members) => self.test_string(*name, |s| members.contains(s)),
            Condition::Like(name, pattern) => self.test_string(*name, |s| pattern.matches(s)),
            Condition::IsNull(name) => Some(matches!(self.named(*name), Value::Null)),
        }
    }

    /// As [`Self::truth`], saving a call for the usual term.
    #[inline]
    fn term(&mut self, term: &'a Condition) -> Option<bool> {
        match term {
            Condition::Compare(left, comparison, right) => self.compare(left, *comparison, right),
            _ => self.truth(term),
        }
    }

    #[inline]
    fn compare(&mut self, left: &'a Operand, how: Comparison, right: &'a Operand) -> Option<bool> {
        match (left, right) {
            (Operand::Name(name), Operand::Number(number)) => self.with_number(*name, how, number),
            // The parser lets no ordering reach a string literal.
            (Operand::Name(name), Operand::String(text)) => self.test_string(*name, |s| {
                same_text(s, text.as_bytes()) == (how == Comparison::Equal)
            }),
            _ => self.compare_any(left, how, right),
        }
    }

    // The commonest encodings get arms of their own, in which the value stays in registers.
    #[inline(never)]
    fn with_number(&mut self, name: NameIndex, how: Comparison, number: &Number) -> Option<bool> {
        let exact = |value: i128| how.of_numbers(Number::Exact(value), *number);
        Some(match self.encoded(name).unwrap_or_default() {
            &[code::UBYTE, byte, ..] => exact(byte.into()),
            &[code::SMALL_INT | code::SMALL_LONG, byte, ..] => exact(byte.cast_signed().into()),
            &[code::INT, a, b, c, d, ..] => exact(i32::from_be_bytes([a, b, c, d]).into()),
            [code::LONG, rest @ ..] => exact(i64::from_be_bytes(*rest.first_chunk()?).into()),
            [code::DOUBLE, rest @ ..] => {
                let value = f64::from_be_bytes(*rest.first_chunk()?);
                how.of_numbers(Number::Double(value), *number)
            }
            _ => return how.apply(self.named(name), Value::Number(*number)),
        })
    }

    #[inline(never)]
    fn test_string(&mut self, name: NameIndex, test: impl Fn(&[u8]) -> bool) -> Option<bool> {
        let value = if let Some([code::STRING8, len, rest @ ..]) = self.encoded(name) {
            rest.get(..usize::from(*len))?
        } else {
            match self.named(name) {
                Value::Null => return None,
                Value::String(value) => value,
                _ => return Some(false),
            }
        };
        Some(test(value))
    }

    #[inline(never)]
    fn compare_any(
        &mut self,
        left: &'a Operand,
        how: Comparison,
        right: &'a Operand,
    ) -> Option<bool> {
        how.apply(self.value(left), self.value(right))
    }

    #[inline(never)]
    fn sides(&mut self, range: &'a Range, low: Comparison, high: Comparison) -> [Option<bool>; 2] {
        [
            self.compare(&range.value, low, &range.low),
            self.compare(&range.value, high, &range.high),
        ]
    }

    #[inline]
    fn value(&mut self, operand: &'a Operand) -> Value<'a> {
        match operand {
            Operand::Name(name) => self.named(*name),
            Operand::Bool(value) => Value::Bool(*value),
            Operand::Number(value) => Value::Number(*value),
            Operand::String(value) => Value::String(value.as_bytes()),
            Operand::Arithmetic(first, steps) => self.calculate(first, steps),
            Operand::Condition(inner) => self.truth(inner).map_or(Value::Null, Value::Bool),
        }
    }

    #[inline(never)]
    fn calculate(&mut self, first: &'a Operand, steps: &'a [(Arithmetic, Operand)]) -> Value<'a> {
        let mut result = self.value(first);
        for (operator, operand) in steps {
            result = operator.apply(result, self.value(operand));
        }
        result
    }

    #[inline(always)]
    fn encoded(&mut self, name: NameIndex) -> Option<&'a [u8]> {
        if self.last_name != name {
            (self.last_name, self.last_encoded) = (name, self.names[name].encoded(self.view));
        }
        self.last_encoded
    }

    #[inline(never)]
    fn named(&mut self, name: NameIndex) -> Value<'a> {
        if let Some(encoded) = self.encoded(name) {
            return Reader::new(encoded)
                .token()
                .map_or(Value::Null, Value::from);
        }
        Value::from(match self.view.select(&self.names[name].identifier) {
            None => Token::Null,
            Some(Datum::Scalar(token)) => token,
            Some(Datum::Owned(value)) => {
                let empty = || vec![OnceCell::new(); self.names.len()].into();
                self.built.get_or_init(empty)[name]
                    .get_or_init(|| value)
                    .token()
            }
        })
    }
}

/// AND, which one false term decides, or OR, which one true term does.
#[inline]
fn decide(decisive: bool, terms: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for term in terms {
        match term {
            Some(truth) if truth == decisive => return term,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
