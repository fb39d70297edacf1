//! What every command that is a client takes: a URL, a login and options.

use std::env::{self, VarError};
use std::path::PathBuf;
use std::time::Duration;

use ferrymq::config::{OPTIONS, OptionValue, Scope};
use ferrymq::{Client, ConnectionEvent, Options};

use crate::exit::{Failure, Outcome};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connect {
    /// Who logs in, in place of the URL's user
    #[arg(short, long, value_name = "NAME")]
    user: Option<String>,
    /// A file whose first line is the password [default: the URL's, or else $FERRYMQ_PASSWORD]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Any client, producer or consumer option, such as tls_ca_file=ca.pem; may be repeated
    #[arg(short, long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
}

impl Connect {
    pub fn with_password_file(password_file: Option<PathBuf>) -> Self {
        Self {
            password_file,
            ..Self::default()
        }
    }

    /// The options that were given for a client, or those that only a producer or consumer takes.
    pub fn options(&self, scope: Scope) -> Outcome<Options> {
        let mut options = Options::new();
        for option in &self.options {
            let (name, value) = split_pair("--option", option)?;
            let known = OPTIONS.iter().find(|known| known.name == name);
            let scopes = known.map_or(&[Scope::Client][..], |known| known.scopes);
            let is_inherited = scope != Scope::Client && scopes.contains(&Scope::Client);
            if scopes.contains(&scope) && !is_inherited {
                options.set(name, value).map_err(Failure::usage)?;
            }
        }
        Ok(options)
    }

    pub fn client(&self, url: &str) -> Outcome<Client> {
        self.client_with(url, self.options(Scope::Client)?)
    }

    /// For work that should fail when its connection does, and not wait for it to come back.
    pub fn client_for_one_go(&self, url: &str) -> Outcome<Client> {
        self.client_with(url, self.options(Scope::Client)?.with("reconnect", false)?)
    }

    fn client_with(&self, url: &str, mut options: Options) -> Outcome<Client> {
        if let Some(user) = &self.user {
            options.set("user", user)?;
        }
        if let Some(path) = &self.password_file {
            let text = ferrymq::config::read_text(path);
            let text = text.map_err(|cause| cause.context(format_args!("{path:?}")))?;
            let password = text.trim_start_matches('\u{feff}').lines().next();
            let password = password.filter(|password| !password.is_empty());
            let missing = || format!("{path:?} has no password on its first line");
            options.set("password", password.ok_or_else(missing)?)?;
        } else if let Some(password) = variable("FERRYMQ_PASSWORD")?
            && ferrymq::config::Target::resolve(url, &options)?.lacks_password()
        {
            options.set("password", &password)?;
        }
        Ok(Client::connect(url, &options)?)
    }
}

/// Reads `NAME=VALUE`. An error does not quote it, since it may be a secret.
pub fn split_pair<'a>(flag: &str, pair: &'a str) -> Outcome<(&'a str, &'a str)> {
    let parts = pair.split_once('=');
    parts.ok_or_else(|| Failure::usage(format_args!("{flag} takes NAME=VALUE")))
}

pub fn duration(text: &str) -> Result<Duration, String> {
    Duration::parse(text).map_err(|wanted| format!("expected {wanted}"))
}

pub fn variable(name: &str) -> Outcome<Option<String>> {
    match env::var(name) {
        Err(VarError::NotUnicode(_)) => Err(Failure::usage(format_args!("{name} is not UTF-8"))),
        value => Ok(value.ok().filter(|value| !value.is_empty())),
    }
}

/// Silence from a broker that cannot be reached is a failure, and no sign of an empty queue.
pub fn check_connected(client: &Client) -> Outcome {
    let mut last = None;
    while let Some(event) = client.next_event(Some(Duration::ZERO))? {
        last = Some(event);
    }
    match last {
        Some(ConnectionEvent::Interrupted(cause) | ConnectionEvent::Failed(cause)) => {
            Err(cause.into())
        }
        _ => Ok(()),
    }
}
