//! How tightly each operator binds, and what it holds while it waits for an operand.

use super::lexer::Lexeme;
use super::tree::{Condition, Operand};
use super::value::{Arithmetic, Comparison};

/// Loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
}

impl Precedence {
    /// That of a lexeme which follows an operand, if it is an operator there.
    pub fn of(lexeme: Lexeme) -> Option<Self> {
        Some(match lexeme {
            Lexeme::Or => Self::Or,
            Lexeme::And => Self::And,
            Lexeme::Comparison(_)
            | Lexeme::Not
            | Lexeme::Between
            | Lexeme::In
            | Lexeme::Like
            | Lexeme::Is => Self::Comparison,
            Lexeme::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Self::Sum,
            Lexeme::Arithmetic(Arithmetic::Multiply | Arithmetic::Divide) => Self::Product,
            _ => return None,
        })
    }
}

/// An expression that waits for its next operand.
pub enum Unfinished {
    Parenthesis,
    Not {
        negated: bool,
    },
    Sign {
        negative: bool,
    },
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Arithmetic(Operand, Vec<(Arithmetic, Operand)>, Arithmetic),
    Compare(Operand, Comparison),
    LowBound {
        value: Operand,
        negated: bool,
    },
    HighBound {
        value: Operand,
        low: Operand,
        negated: bool,
    },
}

impl Unfinished {
    /// The loosest operator that the awaited operand may hold.
    pub fn loosest(&self) -> Precedence {
        match self {
            Self::Parenthesis => Precedence::Or,
            Self::Any(_) => Precedence::And,
            Self::All(_) => Precedence::Not,
            Self::Not { .. } => Precedence::Comparison,
            Self::Compare(..) | Self::LowBound { .. } | Self::HighBound { .. } => Precedence::Sum,
            Self::Arithmetic(.., Arithmetic::Add | Arithmetic::Subtract) => Precedence::Product,
            Self::Arithmetic(..) | Self::Sign { .. } => Precedence::Sign,
        }
    }
}
