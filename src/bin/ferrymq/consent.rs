//! Asking before messages are deleted.

use std::io::stdin;

use crate::display::escape;
use crate::exit::Outcome;

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    pub fn ask(&self, question: &str) -> Outcome {
        if self.yes {
            return Ok(());
        }
        eprint!("{}? [y/N] ", escape(question));
        let Some(answer) = stdin().lines().next().transpose()? else {
            eprintln!();
            return Err("nothing was deleted, since no answer came; --yes does without one".into());
        };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err("nothing was deleted".into()),
        }
    }
}
