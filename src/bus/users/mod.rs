//! Who may log in to a server, as read from a TOML file.

mod rights;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::amqp::{Accounts, PasswordHash};
use crate::error::{Result, error};
pub use rights::{Action, Rights};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsersFile {
    #[serde(default)]
    user: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    password_hash: Option<String>,
    certificate: Option<String>,
    #[serde(default)]
    send: Vec<String>,
    #[serde(default)]
    receive: Vec<String>,
    #[serde(default)]
    reply: bool,
}

/// The users of a server, and their rights.
pub struct Users {
    rights: HashMap<String, Arc<Rights>>,
    hashes: HashMap<String, PasswordHash>,
    /// Users' names, by the common names in their certificates.
    certificates: HashMap<String, String>,
    /// What the hash of a user who does not exist is made to look like.
    model: PasswordHash,
}

impl Users {
    /// Reads a file of `[[user]]` tables; `docs/security.md` describes it.
    pub fn read(path: &Path) -> Result<Self> {
        let users = crate::config::read_text(path).and_then(|text| Self::parse(&text));
        users.map_err(|cause| cause.context(format_args!("the users in {}", path.display())))
    }

    fn parse(text: &str) -> Result<Self> {
        // The library's own text for an error quotes the line, which may hold a password.
        let file: UsersFile = toml::from_str(text).map_err(|cause| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            error!(InvalidArgument, "line {line}: {}", cause.message())
        })?;
        let Some(first) = file.user.iter().min_by_key(|it| it.password_hash.is_none()) else {
            return Err(error!(InvalidArgument, "there is no [[user]]"));
        };
        let mut users = Self {
            rights: HashMap::new(),
            hashes: HashMap::new(),
            certificates: HashMap::new(),
            model: PasswordHash::new("", PasswordHash::FEWEST_ITERATIONS)?,
        };
        for entry in &file.user {
            let added = users.add(entry);
            added.map_err(|cause| cause.context(format_args!("user {:?}", entry.name)))?;
        }
        users.model = users
            .hashes
            .get(&first.name)
            .cloned()
            .unwrap_or(users.model);
        Ok(users)
    }

    fn add(&mut self, entry: &Entry) -> Result<()> {
        let name = &entry.name;
        let rights = Rights::new(name, &entry.send, &entry.receive, entry.reply)?;
        if let Some(text) = &entry.password_hash {
            let hash = text.trim().parse::<PasswordHash>();
            let hash = hash.map_err(|cause| cause.context("password_hash"))?;
            self.hashes.insert(name.clone(), hash);
        }
        let certificate = entry.certificate.clone();
        let fault = if self.rights.insert(name.clone(), rights.into()).is_some() {
            "the name is used twice"
        } else if entry.password_hash.is_none() && certificate.is_none() {
            "needs a password_hash or a certificate"
        } else if certificate.is_some_and(|it| self.certificates.insert(it, name.clone()).is_some())
        {
            "the certificate is another user's too"
        } else {
            return Ok(());
        };
        Err(error!(InvalidArgument, "{fault}"))
    }

    pub(super) fn rights(&self, user: Option<&str>) -> Result<Arc<Rights>> {
        let rights = user.and_then(|name| self.rights.get(name)).cloned();
        rights.ok_or_else(|| error!(Unauthorized, "there is no such user"))
    }

    pub(super) fn has_certificates(&self) -> bool {
        !self.certificates.is_empty()
    }
}

impl Accounts for Users {
    fn password_hash(&self, user: &str) -> PasswordHash {
        let decoy = self.model.decoy(user);
        self.hashes.get(user).cloned().unwrap_or(decoy)
    }

    fn owner_of_certificate(&self, common_name: &str) -> Option<String> {
        self.certificates.get(common_name).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANN: &str = "[[user]]\nname = \"ann\"\ncertificate = \"ann\"\n";

    #[test]
    fn mistakes_are_named_and_no_password_is_quoted() {
        let bob = ANN.replacen("ann", "bob", 1);
        for (rest, cause) in [
            ("password = \"hunter2\"", "line 4: unknown field `password`"),
            ("password_hash = hunter2", "line 4"),
            ("password_hash = \"hunter2\"", "hash-password"),
            ("send = [\"topic://a/>/b\"]", "last level"),
            ("send = [\"address://a\"]", "queue:// or topic://"),
            ("[[user]]\nname = \"bob\"", "\"bob\": needs a password_hash"),
            (ANN, "used twice"),
            (&bob, "another user's"),
        ] {
            let error = Users::parse(&format!("{ANN}{rest}")).err().unwrap();
            let message = error.message();
            assert!(
                message.contains(cause) && !message.contains("hunter2"),
                "{error}"
            );
        }
        assert!(Users::parse("").is_err());
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let users = Users::parse(&format!("\u{feff}{}", ANN.replace('\n', "\r\n\r\n"))).unwrap();
        assert_eq!(users.owner_of_certificate("ann").unwrap(), "ann");
    }
}
