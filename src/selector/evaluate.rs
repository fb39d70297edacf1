//! Walks the tree in three-valued logic, where `None` is unknown.

use super::tree::{Condition, NameIndex, Operand, Range};
use super::value::{Arithmetic, Comparison, Value};
use crate::amqp::Token;

/// Whether the condition is true of the message whose identifiers `lookup` reads.
#[inline]
pub fn is_true<'a>(condition: &'a Condition, lookup: impl Fn(NameIndex) -> Token<'a>) -> bool {
    Evaluator { lookup, last: None }.truth(condition) == Some(true)
}

struct Evaluator<'a, Lookup> {
    lookup: Lookup,
    /// Long chains mostly test one name over and over, and a lookup may scan every property.
    last: Option<(NameIndex, Value<'a>)>,
}

impl<'a, Lookup: Fn(NameIndex) -> Token<'a>> Evaluator<'a, Lookup> {
    fn truth(&mut self, condition: &'a Condition) -> Option<bool> {
        match condition {
            Condition::Operand(operand) => match self.value(operand) {
                Value::Bool(truth) => Some(truth),
                _ => None,
            },
            Condition::Not(inner) => self.truth(inner).map(|truth| !truth),
            Condition::All(terms) => decide(false, terms.iter().map(|term| self.truth(term))),
            Condition::Any(terms) => decide(true, terms.iter().map(|term| self.truth(term))),
            Condition::Compare(left, comparison, right) => {
                comparison.apply(self.value(left), self.value(right))
            }
            Condition::Between(range) => {
                let sides = self.sides(range, Comparison::GreaterOrEqual, Comparison::LessOrEqual);
                decide(false, sides)
            }
            Condition::NotBetween(range) => decide(
                true,
                self.sides(range, Comparison::Less, Comparison::Greater),
            ),
            Condition::In(name, members) => self.test_string(*name, |s| members.contains(s)),
            Condition::Like(name, pattern) => self.test_string(*name, |s| {
                str::from_utf8(s).is_ok_and(|text| pattern.matches(text))
            }),
            Condition::IsNull(name) => Some(matches!(self.named(*name), Value::Null)),
        }
    }

    fn sides(&mut self, range: &'a Range, low: Comparison, high: Comparison) -> [Option<bool>; 2] {
        let value = self.value(&range.value);
        [
            low.apply(value, self.value(&range.low)),
            high.apply(value, self.value(&range.high)),
        ]
    }

    fn test_string(&mut self, name: NameIndex, test: impl Fn(&[u8]) -> bool) -> Option<bool> {
        match self.named(name) {
            Value::Null => None,
            Value::String(value) => Some(test(value)),
            _ => Some(false),
        }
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

    fn named(&mut self, name: NameIndex) -> Value<'a> {
        match self.last {
            Some((last, value)) if last == name => value,
            _ => {
                let value = (self.lookup)(name).into();
                self.last = Some((name, value));
                value
            }
        }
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
