//! The whole terminal, borrowed until this is dropped.

use std::io::{stdin, stdout};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use rustix::termios::{tcgetattr, tcsetattr};

use crate::display::{clip, terminal_size};
use crate::exit::Outcome;
use crate::output::{poll, print};

const ENTER: &str = "\x1b[?1049h\x1b[?25l";
const LEAVE: &str = "\x1b[?25h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_REST_OF_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

pub struct Screen {
    /// The keyboard's settings as they were, if there is one.
    keyboard: Option<Termios>,
}

impl Screen {
    pub fn enter() -> Outcome<Self> {
        let keyboard = tcgetattr(stdin()).ok();
        if let Some(mut direct) = keyboard.clone() {
            direct.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            direct.special_codes[SpecialCodeIndex::VMIN] = 1;
            // Being suspended would leave the shell on this screen, with no cursor.
            direct.special_codes[SpecialCodeIndex::VSUSP] = 0;
            tcsetattr(stdin(), OptionalActions::Now, &direct)?;
        }
        let screen = Self { keyboard };
        print(ENTER).map(|_| screen)
    }

    /// The last column is left free, since terminals differ in what follows a write there.
    pub fn size(&self) -> (usize, usize) {
        let (columns, rows) = terminal_size(stdout());
        (columns - 1, rows)
    }

    pub fn draw(&self, lines: &[String]) -> Outcome {
        let (width, height) = self.size();
        let lines = lines.iter().take(height);
        let lines = Vec::from_iter(lines.map(|line| clip(line, width) + CLEAR_REST_OF_LINE));
        print(format!("{HOME}{}{CLEAR_BELOW}", lines.join("\n"))).map(drop)
    }

    /// Waits for a key. The end of input counts as `q`.
    pub fn key(&self, limit: Duration) -> Outcome<Option<u8>> {
        if self.keyboard.is_none() {
            std::thread::sleep(limit);
        } else if !poll(stdin(), PollFlags::IN, limit)?.is_empty() {
            let mut key = [b'q'];
            rustix::io::read(stdin(), &mut key)?;
            return Ok(Some(key[0]));
        }
        Ok(None)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = print(LEAVE);
        if let Some(keyboard) = &self.keyboard {
            let _ = tcsetattr(stdin(), OptionalActions::Now, keyboard);
        }
    }
}
