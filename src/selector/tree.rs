//! The compiled form of a selector.
//!
//! A chain of operators is one node with a list, so the tree's depth, and the stack needed to
//! evaluate or drop it, grow only with the nesting of parentheses.

use std::collections::HashSet;

use super::like::Pattern;
use super::value::{Arithmetic, Comparison, Number};
use crate::message::same_text;

/// An identifier, as an index into the selector's list of distinct names.
pub type NameIndex = usize;

/// True, false or unknown.
#[derive(Debug)]
pub enum Condition {
    /// A boolean literal, or an identifier that may hold a boolean.
    Operand(Operand),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Compare(Operand, Comparison, Operand),
    Between(Box<Range>),
    /// Unlike `NOT (... BETWEEN ...)`, false for a value that is not a number.
    NotBetween(Box<Range>),
    In(NameIndex, StringSet),
    Like(NameIndex, Pattern),
    IsNull(NameIndex),
}

/// Anything that has a value.
#[derive(Debug)]
pub enum Operand {
    Name(NameIndex),
    Bool(bool),
    Number(Number),
    String(Box<str>),
    /// A first operand, and the steps applied to it from left to right.
    Arithmetic(Box<Operand>, Vec<(Arithmetic, Operand)>),
    Condition(Box<Condition>),
}

#[derive(Debug)]
pub struct Range {
    pub value: Operand,
    pub low: Operand,
    pub high: Operand,
}

#[derive(Debug)]
pub enum StringSet {
    Few(Vec<Box<[u8]>>),
    Many(HashSet<Box<[u8]>>),
}

impl StringSet {
    /// Up to this many, comparing with each is quicker than hashing.
    const FEW: usize = 8;

    pub fn new(members: Vec<Box<[u8]>>) -> Self {
        if members.len() <= Self::FEW {
            Self::Few(members)
        } else {
            Self::Many(members.into_iter().collect())
        }
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        match self {
            Self::Few(members) => members.iter().any(|member| same_text(member, value)),
            Self::Many(members) => members.contains(value),
        }
    }
}
