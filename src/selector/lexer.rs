//! Splits a selector into its words, literals and operators.

use super::number;
use super::value::{Arithmetic, Comparison, Number};
use crate::error::{Error, Result, error};
use crate::message::{is_identifier_part, is_identifier_start};

/// How many characters of the offending text an error quotes.
const QUOTED_CHARACTERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lexeme {
    Identifier,
    String,
    Number(Number),
    Bool(bool),
    Null,
    Not,
    And,
    Or,
    Between,
    Like,
    Escape,
    In,
    Is,
    Comparison(Comparison),
    Arithmetic(Arithmetic),
    Open,
    Close,
    Comma,
    /// Not part of the language. The parser reports it, as it knows what was expected.
    Stray,
    End,
}

const KEYWORDS: [(&str, Lexeme); 11] = [
    ("TRUE", Lexeme::Bool(true)),
    ("FALSE", Lexeme::Bool(false)),
    ("NULL", Lexeme::Null),
    ("NOT", Lexeme::Not),
    ("AND", Lexeme::And),
    ("OR", Lexeme::Or),
    ("BETWEEN", Lexeme::Between),
    ("LIKE", Lexeme::Like),
    ("ESCAPE", Lexeme::Escape),
    ("IN", Lexeme::In),
    ("IS", Lexeme::Is),
];

/// Each comes before any that is a prefix of it.
const PUNCTUATION: [(&str, Lexeme); 15] = [
    ("==", Lexeme::Stray),
    ("!=", Lexeme::Stray),
    ("<>", Lexeme::Comparison(Comparison::NotEqual)),
    ("<=", Lexeme::Comparison(Comparison::LessOrEqual)),
    (">=", Lexeme::Comparison(Comparison::GreaterOrEqual)),
    ("=", Lexeme::Comparison(Comparison::Equal)),
    ("<", Lexeme::Comparison(Comparison::Less)),
    (">", Lexeme::Comparison(Comparison::Greater)),
    ("+", Lexeme::Arithmetic(Arithmetic::Add)),
    ("-", Lexeme::Arithmetic(Arithmetic::Subtract)),
    ("*", Lexeme::Arithmetic(Arithmetic::Multiply)),
    ("/", Lexeme::Arithmetic(Arithmetic::Divide)),
    ("(", Lexeme::Open),
    (")", Lexeme::Close),
    (",", Lexeme::Comma),
];

/// A cursor that stands on one lexeme.
pub struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
    /// The lexeme under the cursor.
    pub current: Lexeme,
    /// The byte offset at which it starts.
    pub start: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut lexer = Self {
            text,
            rest: text,
            current: Lexeme::End,
            start: 0,
        };
        lexer.advance()?;
        Ok(lexer)
    }

    pub fn advance(&mut self) -> Result<()> {
        self.rest = self.rest.trim_ascii_start();
        self.start = self.text.len() - self.rest.len();
        let mut characters = self.rest.chars();
        self.current = match (characters.next(), characters.next()) {
            (None, _) => Lexeme::End,
            (Some('\''), _) => self.scan_string()?,
            (Some('0'..='9'), _) | (Some('.'), Some('0'..='9')) => {
                let number = number::scan(&mut self.rest);
                Lexeme::Number(number.map_err(|expected| self.unexpected(expected))?)
            }
            (Some(first), _) if is_identifier_start(first) => self.scan_word(),
            (Some(first), _) => self.scan_punctuation(first),
        };
        Ok(())
    }

    /// Passes over the current lexeme if it is this one.
    pub fn take(&mut self, lexeme: Lexeme) -> Result<bool> {
        let found = self.current == lexeme;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Passes over the current lexeme, which must be this one.
    pub fn require(&mut self, lexeme: Lexeme, expected: &str) -> Result<()> {
        if !self.take(lexeme)? {
            return Err(self.unexpected(expected));
        }
        Ok(())
    }

    /// Passes over a string literal, and gives its value.
    pub fn string(&mut self) -> Result<String> {
        let quoted = self.spelling();
        self.require(Lexeme::String, "a string literal")?;
        Ok(quoted[1..quoted.len() - 1].replace("''", "'"))
    }

    /// The current lexeme as it was written.
    pub fn spelling(&self) -> &'a str {
        &self.text[self.start..self.text.len() - self.rest.len()]
    }

    fn scan_string(&mut self) -> Result<Lexeme> {
        // A doubled quote reads as two strings that touch.
        while let Some(inside) = self.rest.strip_prefix('\'') {
            let Some((_, after)) = inside.split_once('\'') else {
                return Err(self.error_at(
                    self.start,
                    "a closing quote for this string",
                    "the end of the selector",
                ));
            };
            self.rest = after;
        }
        Ok(Lexeme::String)
    }

    fn scan_word(&mut self) -> Lexeme {
        self.rest = self.rest.trim_start_matches(is_identifier_part);
        let word = self.spelling();
        KEYWORDS
            .iter()
            .find(|(keyword, _)| keyword.eq_ignore_ascii_case(word))
            .map_or(Lexeme::Identifier, |&(_, lexeme)| lexeme)
    }

    fn scan_punctuation(&mut self, first: char) -> Lexeme {
        let (len, lexeme) = PUNCTUATION
            .iter()
            .find(|(spelling, _)| self.rest.starts_with(spelling))
            .map_or((first.len_utf8(), Lexeme::Stray), |&(spelling, lexeme)| {
                (spelling.len(), lexeme)
            });
        self.rest = &self.rest[len..];
        lexeme
    }

    /// An error at the current lexeme.
    #[cold]
    pub fn unexpected(&self, expected: &str) -> Error {
        let spelling = self.spelling();
        if spelling.is_empty() {
            return self.error_at(self.start, expected, "the end of the selector");
        }
        let shown: String = spelling.chars().take(QUOTED_CHARACTERS).collect();
        let cut = if shown == spelling { "" } else { "..." };
        let found = format!("{shown:?}{cut}{}", hint(spelling));
        self.error_at(self.start, expected, &found)
    }

    /// An error at a byte offset, which it reports in characters, counted from 1.
    #[cold]
    pub fn error_at(&self, offset: usize, expected: &str, found: &str) -> Error {
        let position = self.text[..offset].chars().count() + 1;
        error!(
            InvalidArgument,
            "invalid selector at position {position}: expected {expected}, found {found}"
        )
    }
}

/// Help with the habits that people bring from other languages and from word processors.
fn hint(spelling: &str) -> &'static str {
    match spelling {
        "==" => " (write =)",
        "!=" => " (write <>)",
        "!" => " (write NOT)",
        "&" => " (write AND)",
        "|" => " (write OR)",
        "\"" | "‘" | "’" | "“" | "”" => " (strings take plain single quotes)",
        "\u{feff}" => " (a byte order mark)",
        _ if spelling.eq_ignore_ascii_case("NULL") => " (write IS NULL or IS NOT NULL)",
        _ => "",
    }
}
