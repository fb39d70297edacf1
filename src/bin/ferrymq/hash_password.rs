//! `ferrymq hash-password`.

use std::io::{IsTerminal, Write, stdin, stdout};

use ferrymq::amqp::PasswordHash;

use crate::exit::Outcome;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferrymq hash-password < password.txt")]
pub struct Arguments {
    /// How many rounds of PBKDF2; more make both guessing and logging in slower
    #[arg(long, value_name = "COUNT", default_value_t = 100_000)]
    iterations: u32,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let password = match stdin().is_terminal() {
        true => rpassword::prompt_password("Password: ")?,
        false => stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    let password = password.trim_start_matches('\u{feff}');
    if password.is_empty() {
        return Err("the password is empty; give it as the first line of standard input".into());
    }
    let hash = PasswordHash::new(password, arguments.iterations)?;
    Ok(writeln!(stdout(), "{hash}")?)
}
