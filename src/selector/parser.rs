//! Builds the tree by precedence climbing, and refuses what no message could make meaningful.
//!
//! What is unfinished waits on a stack of the parser's own, so no text can exhaust the thread's.

use std::collections::HashMap;

use super::MAX_NESTING;
use super::lexer::{Lexeme, Lexer};
use super::like::Pattern;
use super::number::{LONG_MIN_MAGNITUDE, LONG_RANGE};
use super::precedence::{Precedence, Unfinished};
use super::tree::{Condition, NameIndex, Operand, Range, StringSet};
use super::value::{Arithmetic, Comparison, Number};
use crate::error::{Error, Result};
use crate::message::plain_id;

/// The condition, which a blank text lacks, and the names that it refers to by index.
pub fn parse(text: &str) -> Result<(Option<Condition>, Vec<&str>)> {
    let mut parser = Parser {
        lexer: Lexer::new(text)?,
        names: Vec::new(),
        indexes: HashMap::new(),
        unfinished: Vec::new(),
        depth: 0,
    };
    if parser.lexer.current == Lexeme::End {
        return Ok((None, Vec::new()));
    }
    let whole = parser.expression()?;
    (parser.lexer).require(Lexeme::End, "an operator or the end of the selector")?;
    Ok((Some(parser.condition(whole)?), parser.names))
}

/// An expression, and the byte offset at which it starts.
struct Parsed {
    start: usize,
    operand: Operand,
}

enum Progress {
    Finished(Operand),
    Waiting(Unfinished),
}
use Progress::{Finished, Waiting};

struct Parser<'a> {
    lexer: Lexer<'a>,
    names: Vec<&'a str>,
    indexes: HashMap<&'a str, NameIndex>,
    /// Innermost last, each with the byte offset at which it starts.
    unfinished: Vec<(usize, Unfinished)>,
    /// How many parentheses are open.
    depth: usize,
}

impl Parser<'_> {
    fn expression(&mut self) -> Result<Parsed> {
        let (mut start, mut progress) = (self.lexer.start, self.begin()?);
        loop {
            (start, progress) = match progress {
                Waiting(unfinished) => {
                    self.unfinished.push((start, unfinished));
                    (self.lexer.start, self.begin()?)
                }
                Finished(operand) => {
                    let parsed = Parsed { start, operand };
                    if Precedence::of(self.lexer.current) >= Some(self.loosest()) {
                        (start, self.extend(parsed)?)
                    } else if let Some((start, unfinished)) = self.unfinished.pop() {
                        (start, self.resume(start, unfinished, parsed)?)
                    } else {
                        return Ok(parsed);
                    }
                }
            };
        }
    }

    fn loosest(&self) -> Precedence {
        (self.unfinished.last()).map_or(Precedence::Or, |(_, unfinished)| unfinished.loosest())
    }

    /// Reads the start of an operand.
    fn begin(&mut self) -> Result<Progress> {
        match self.lexer.current {
            Lexeme::Not if self.loosest() <= Precedence::Not => self.negations(),
            Lexeme::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => self.signs(),
            Lexeme::Open => {
                self.depth += 1;
                self.enter(self.depth)?;
                Ok(Waiting(Unfinished::Parenthesis))
            }
            _ => self.atom().map(Finished),
        }
    }

    /// Reads the operator that has `left` as its first operand.
    fn extend(&mut self, left: Parsed) -> Result<Progress> {
        let unfinished = match self.lexer.current {
            Lexeme::Or => Unfinished::Any(vec![self.condition(left)?]),
            Lexeme::And => Unfinished::All(vec![self.condition(left)?]),
            Lexeme::Arithmetic(operator) => {
                Unfinished::Arithmetic(self.numeric(left)?, Vec::new(), operator)
            }
            Lexeme::Comparison(comparison) if comparison.is_ordering() => {
                Unfinished::Compare(self.numeric(left)?, comparison)
            }
            Lexeme::Comparison(comparison) => Unfinished::Compare(left.operand, comparison),
            Lexeme::Is => return self.is_null(left),
            _ => match (self.lexer.take(Lexeme::Not)?, self.lexer.current) {
                (negated, Lexeme::In) => return self.in_list(left, negated),
                (negated, Lexeme::Like) => return self.like(left, negated),
                (negated, Lexeme::Between) => Unfinished::LowBound {
                    value: self.numeric(left)?,
                    negated,
                },
                _ => return Err(self.lexer.unexpected("BETWEEN, IN or LIKE after NOT")),
            },
        };
        self.lexer.advance()?;
        Ok(Waiting(unfinished))
    }

    /// Gives the expression that began at `start` the operand that it waited for.
    fn resume(&mut self, start: usize, unfinished: Unfinished, next: Parsed) -> Result<Progress> {
        Ok(match unfinished {
            Unfinished::Parenthesis => {
                self.lexer.require(Lexeme::Close, "an operator or ')'")?;
                self.depth -= 1;
                Finished(next.operand)
            }
            Unfinished::Not { negated } => finished(negated_if(negated, self.condition(next)?)),
            Unfinished::Sign { negative } => Finished(with_sign(negative, self.numeric(next)?)),
            Unfinished::Any(mut terms) => {
                terms.push(self.condition(next)?);
                match self.lexer.take(Lexeme::Or)? {
                    true => Waiting(Unfinished::Any(terms)),
                    false => finished(Condition::Any(terms)),
                }
            }
            Unfinished::All(mut terms) => {
                terms.push(self.condition(next)?);
                match self.lexer.take(Lexeme::And)? {
                    true => Waiting(Unfinished::All(terms)),
                    false => finished(Condition::All(terms)),
                }
            }
            Unfinished::Arithmetic(first, mut steps, operator) => {
                steps.push((operator, self.numeric(next)?));
                let precedence = Precedence::of(Lexeme::Arithmetic(operator));
                if let lexeme @ Lexeme::Arithmetic(operator) = self.lexer.current
                    && Precedence::of(lexeme) == precedence
                {
                    self.lexer.advance()?;
                    Waiting(Unfinished::Arithmetic(first, steps, operator))
                } else {
                    Finished(Operand::Arithmetic(Box::new(first), steps))
                }
            }
            Unfinished::Compare(operand, comparison) => {
                self.comparison(Parsed { start, operand }, comparison, next)?
            }
            Unfinished::LowBound { value, negated } => {
                let low = self.numeric(next)?;
                self.lexer.require(Lexeme::And, "the AND of BETWEEN")?;
                Waiting(Unfinished::HighBound {
                    value,
                    low,
                    negated,
                })
            }
            Unfinished::HighBound {
                value,
                low,
                negated,
            } => {
                let high = self.numeric(next)?;
                let range = Box::new(Range { value, low, high });
                self.predicate(match negated {
                    true => Condition::NotBetween(range),
                    false => Condition::Between(range),
                })?
            }
        })
    }

    fn atom(&mut self) -> Result<Operand> {
        let operand = match self.lexer.current {
            Lexeme::String => return Ok(Operand::String(self.lexer.string()?.into())),
            Lexeme::Bool(value) => Operand::Bool(value),
            Lexeme::Number(LONG_MIN_MAGNITUDE) => return Err(self.lexer.unexpected(LONG_RANGE)),
            Lexeme::Number(number) => Operand::Number(number),
            Lexeme::Identifier => {
                let name = self.lexer.spelling();
                Operand::Name(*self.indexes.entry(name).or_insert_with(|| {
                    self.names.push(name);
                    self.names.len() - 1
                }))
            }
            _ => return Err(self.lexer.unexpected("an identifier, a literal or '('")),
        };
        self.lexer.advance()?;
        Ok(operand)
    }

    /// A string literal as it compares with this name. An id may come with the marker that JMS
    /// clients show before it, and which is not on the wire.
    fn compared_with<'s>(&self, name: NameIndex, literal: &'s str) -> &'s str {
        match self.names[name] {
            "JMSMessageID" | "JMSCorrelationID" => plain_id(literal),
            _ => literal,
        }
    }

    /// Passes over a lexeme that opens the given level of nesting.
    fn enter(&mut self, level: usize) -> Result<()> {
        if level > MAX_NESTING {
            let expected = format!("no more than the limit of {MAX_NESTING} levels of nesting");
            return Err(self.lexer.unexpected(&expected));
        }
        self.lexer.advance()
    }

    fn negations(&mut self) -> Result<Progress> {
        let mut count = 0;
        while self.lexer.current == Lexeme::Not {
            count += 1;
            self.enter(count)?;
        }
        let negated = count % 2 == 1;
        Ok(Waiting(Unfinished::Not { negated }))
    }

    fn signs(&mut self) -> Result<Progress> {
        let (mut count, mut negative) = (0, false);
        while let Lexeme::Arithmetic(sign @ (Arithmetic::Add | Arithmetic::Subtract)) =
            self.lexer.current
        {
            count += 1;
            negative ^= sign == Arithmetic::Subtract;
            self.enter(count)?;
        }
        if negative && self.lexer.take(Lexeme::Number(LONG_MIN_MAGNITUDE))? {
            return Ok(Finished(Operand::Number(LONG_MIN_MAGNITUDE.negated())));
        }
        Ok(Waiting(Unfinished::Sign { negative }))
    }

    /// Ends a comparison of any kind. They do not chain: `1 < x < 5` would not mean what it says.
    fn predicate(&self, condition: Condition) -> Result<Progress> {
        if Precedence::of(self.lexer.current) >= Some(Precedence::Comparison) {
            return Err(self.lexer.unexpected("AND or OR after a comparison"));
        }
        Ok(finished(condition))
    }

    fn comparison(&self, left: Parsed, comparison: Comparison, right: Parsed) -> Result<Progress> {
        let right = match (&left.operand, &right.operand) {
            _ if comparison.is_ordering() => self.numeric(right)?,
            // As in `TRUE = 0`, where a reserved word stands for an identifier.
            (Operand::Bool(_), Operand::Number(_) | Operand::String(_)) => {
                return Err(self.wrong_type(&right, "a boolean"));
            }
            (Operand::Number(_) | Operand::String(_), Operand::Bool(_)) => {
                return Err(self.wrong_type(&left, "a boolean"));
            }
            (Operand::Name(name), Operand::String(literal)) => {
                Operand::String(self.compared_with(*name, literal).into())
            }
            (Operand::String(_), Operand::Name(_)) => {
                return self.comparison(right, comparison, left);
            }
            _ => right.operand,
        };
        self.predicate(Condition::Compare(left.operand, comparison, right))
    }

    fn is_null(&mut self, left: Parsed) -> Result<Progress> {
        let name = self.subject(left, "an identifier before IS")?;
        let negated = self.lexer.take(Lexeme::Not)?;
        let expected = if negated { "NULL" } else { "NULL or NOT NULL" };
        self.lexer.require(Lexeme::Null, expected)?;
        self.predicate(negated_if(negated, Condition::IsNull(name)))
    }

    fn in_list(&mut self, left: Parsed, negated: bool) -> Result<Progress> {
        let name = self.subject(left, "an identifier before IN")?;
        self.lexer.require(Lexeme::Open, "'(' after IN")?;
        let mut members = Vec::new();
        while members.is_empty() || self.lexer.take(Lexeme::Comma)? {
            let member = self.lexer.string()?;
            members.push(self.compared_with(name, &member).as_bytes().into());
        }
        self.lexer.require(Lexeme::Close, "',' or ')'")?;
        let members = StringSet::new(members);
        self.predicate(negated_if(negated, Condition::In(name, members)))
    }

    fn like(&mut self, left: Parsed, negated: bool) -> Result<Progress> {
        let name = self.subject(left, "an identifier before LIKE")?;
        let start = self.lexer.start;
        let pattern = self.lexer.string()?;
        let pattern = Pattern::compile(&pattern, self.escape()?).ok_or_else(|| {
            self.lexer.error_at(
                start,
                "'_', '%' or the escape character after each escape character",
                "a pattern with a lone one",
            )
        })?;
        self.predicate(negated_if(negated, Condition::Like(name, pattern)))
    }

    fn escape(&mut self) -> Result<Option<char>> {
        if !self.lexer.take(Lexeme::Escape)? {
            return Ok(None);
        }
        let start = self.lexer.start;
        let escape = self.lexer.string()?;
        escape.parse().map(Some).map_err(|_| {
            let found = escape.chars().count().to_string();
            self.lexer.error_at(start, "one escape character", &found)
        })
    }

    /// The identifier before IN, LIKE or IS. Passes over that keyword.
    fn subject(&mut self, left: Parsed, expected: &str) -> Result<NameIndex> {
        let Operand::Name(name) = left.operand else {
            return Err(self.wrong_type(&left, expected));
        };
        self.lexer.advance()?;
        Ok(name)
    }

    fn numeric(&self, parsed: Parsed) -> Result<Operand> {
        match parsed.operand {
            Operand::Name(_) | Operand::Number(_) | Operand::Arithmetic(..) => Ok(parsed.operand),
            _ => Err(self.wrong_type(&parsed, "a numeric value")),
        }
    }

    fn condition(&self, parsed: Parsed) -> Result<Condition> {
        match parsed.operand {
            Operand::Condition(condition) => Ok(*condition),
            Operand::Name(_) | Operand::Bool(_) => Ok(Condition::Operand(parsed.operand)),
            _ => Err(self.wrong_type(&parsed, "a condition")),
        }
    }

    fn wrong_type(&self, parsed: &Parsed, expected: &str) -> Error {
        let found = match parsed.operand {
            Operand::Name(_) => "an identifier",
            Operand::Bool(_) => "a boolean",
            Operand::Number(_) => "a number",
            Operand::String(_) => "a string",
            Operand::Arithmetic(..) => "an arithmetic expression",
            Operand::Condition(_) => "a condition",
        };
        self.lexer.error_at(parsed.start, expected, found)
    }
}

fn finished(condition: Condition) -> Progress {
    Finished(Operand::Condition(Box::new(condition)))
}

fn negated_if(negated: bool, condition: Condition) -> Condition {
    if negated {
        Condition::Not(Box::new(condition))
    } else {
        condition
    }
}

fn with_sign(negative: bool, magnitude: Operand) -> Operand {
    match magnitude {
        Operand::Number(number) if negative => Operand::Number(number.negated()),
        Operand::Number(_) => magnitude,
        // Multiplying keeps a number's type, and treats NULL and other types as a sign must.
        _ => {
            let sign = Operand::Number(Number::Exact(if negative { -1 } else { 1 }));
            Operand::Arithmetic(Box::new(magnitude), vec![(Arithmetic::Multiply, sign)])
        }
    }
}
