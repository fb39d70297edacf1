//! Text for people: numbers, ages and tables, with nothing in them that drives a terminal.

use std::fmt::Write;
use std::os::fd::AsFd;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
const NARROWEST: usize = 8;

/// Columns and rows.
pub fn terminal_size(stream: impl AsFd) -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(stream).ok();
    let size = size.filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |it| (it.ws_col.into(), it.ws_row.into()))
}

/// Controls, and the marks that reorder the text around them.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The escapes are those of JSON, so JSON stays JSON.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            _ if is_unprintable(character) => _ = write!(escaped, "\\u{:04x}", character as u32),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub fn number(value: u64) -> String {
    let mut digits = value.to_string();
    for at in (1..=digits.len().saturating_sub(3)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub fn rate(per_second: f64) -> String {
    match per_second > 0.0 && per_second < 9.95 {
        true => format!("{per_second:.1}"),
        false => number(per_second.round() as u64),
    }
}

/// Tells how many messages stayed where they were, for each cause.
pub fn left<const N: usize>(counts: [(u64, &str); N]) -> String {
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    String::from_iter(counts.map(|(count, why)| format!("; left {} {why}", number(count))))
}

pub fn messages(count: u64) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} message{plural}", number(count))
}

/// The two largest units of a span of milliseconds.
pub fn span(milliseconds: i64) -> String {
    match milliseconds.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// Set to the right.
    Number,
    /// Never cut short, since it may have to be copied.
    Whole,
    /// Cut short if the table is too wide.
    Text,
}

/// A heading and the rows, without the columns that no row has anything in.
pub fn table<const N: usize>(
    columns: [(&str, Fit); N],
    rows: impl IntoIterator<Item = [String; N]>,
    width: usize,
) -> Vec<String> {
    let rows = Vec::from_iter((rows.into_iter()).map(|row| row.map(|cell| escape(&cell))));
    let mut widths: [usize; N] =
        std::array::from_fn(|at| match rows.iter().map(|row| row[at].width()).max() {
            Some(0) => 0,
            widest => widest.unwrap_or(0).min(width).max(columns[at].0.len()),
        });
    let shown = Vec::from_iter((0..N).filter(|at| widths[*at] > 0));
    while widths.iter().sum::<usize>() + GAP.len() * shown.len().saturating_sub(1) > width {
        let can_shrink = |at: &usize| columns[*at].1 == Fit::Text && widths[*at] > NARROWEST;
        match (0..N).filter(can_shrink).max_by_key(|at| widths[*at]) {
            Some(widest) => widths[widest] -= 1,
            None => break,
        }
    }
    let line = |row: &[String; N]| {
        let cells = shown.iter().map(|&at| {
            let cell = clip(&row[at], widths[at]);
            let padding = " ".repeat(widths[at].saturating_sub(cell.width()));
            match columns[at].1 {
                Fit::Number => padding + &cell,
                _ => cell + &padding,
            }
        });
        Vec::from_iter(cells).join(GAP).trim_end().to_owned()
    };
    let heading = columns.map(|(title, _)| title.to_owned());
    [&heading].into_iter().chain(&rows).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_spans_are_short() {
        let numbers = [0, 999, 1000, 123_456, 1_234_567].map(number);
        assert_eq!(numbers, ["0", "999", "1,000", "123,456", "1,234,567"]);
        let spans = [-5, 59_999, 61_000, 3_660_000, 90_000_000].map(span);
        assert_eq!(spans, ["0s", "59s", "1m01s", "1h01m", "1d01h"]);
    }

    #[test]
    fn a_table_fits_its_width_with_wide_characters_and_controls() {
        let columns = [("NAME", Fit::Text), ("NONE", Fit::Text), ("N", Fit::Number)];
        let rows = [["注文注文注文注文", "", "1"], ["a\x1b", "", "22"]];
        let lines = table(columns, rows.map(|row| row.map(String::from)), 14);
        assert_eq!(
            lines,
            ["NAME         N", "注文注文…    1", "a\\u001b     22"]
        );
    }
}
