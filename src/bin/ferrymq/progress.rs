//! A progress bar on standard error, for work that turns out to be long.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use crate::display::{clip, number, rate, span, terminal_size};

const FIRST_DRAW: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 24;
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    verb: &'static str,
    /// In whatever [`Progress::show`] is given as done.
    total: Option<u64>,
    start: Instant,
    /// `None` if it is never drawn.
    next_draw: Option<Instant>,
    is_drawn: bool,
}

impl Progress {
    pub fn new(verb: &'static str, total: Option<u64>, is_wanted: bool) -> Self {
        let start = Instant::now();
        Self {
            verb,
            total: total.filter(|total| *total > 0),
            start,
            next_draw: (is_wanted && stderr().is_terminal()).then_some(start + FIRST_DRAW),
            is_drawn: false,
        }
    }

    pub fn show(&mut self, messages: u64, done: u64) {
        if self.next_draw.is_none_or(|time| Instant::now() < time) {
            return;
        }
        (self.next_draw, self.is_drawn) = (Some(Instant::now() + REDRAW), true);
        let elapsed = self.start.elapsed().as_secs_f64();
        let speed = rate(messages as f64 / elapsed);
        let mut line = format!("{} {}  {speed}/s", self.verb, number(messages));
        if let Some(total) = self.total {
            let part = (done as f64 / total as f64).min(1.0);
            let filled = "█".repeat((part * BAR_WIDTH as f64) as usize);
            line = format!("{filled:░<BAR_WIDTH$} {:3.0}%  {line}", part * 100.0);
            if part > 0.0 {
                let left = span((elapsed / part * (1.0 - part) * 1e3) as i64);
                line += &format!("  {left} left");
            }
        }
        let line = clip(&line, terminal_size(stderr()).0 - 1);
        let _ = stderr().write_all(format!("{CLEAR_LINE}{line}").as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn {
            let _ = stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }
}
