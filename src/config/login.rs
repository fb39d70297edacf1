//! What the options say about logging in.

use super::{Address, Options, SaslMechanism};
use crate::amqp::{Credentials, Login, Mechanism};
use crate::error::{Result, error};

impl Options {
    /// `token` beats the option of that name, and either beats a password.
    pub(crate) fn login(&self, address: &Address, token: Option<&str>) -> Result<Login> {
        let token = token.or(self.token().map(|secret| secret.0.as_str()));
        let password = self.password().map(|secret| secret.0.as_str());
        let credentials = Credentials {
            user: self.user().cloned().unwrap_or_default(),
            // A token that was read from a file ends in a line break.
            password: token.map(str::trim).or(password).unwrap_or_default().into(),
        };
        let separators = ['\0', '\x01'];
        if credentials.user.contains(separators) || credentials.password.contains(separators) {
            return Err(error!(
                InvalidArgument,
                "a user, password or token cannot hold the characters U+0000 and U+0001"
            ));
        }
        let hostname = self.virtual_host().map_or(address.host(), String::as_str);
        Ok(Login {
            mechanisms: self.mechanisms(token.is_some())?,
            credentials,
            has_token: token.is_some(),
            hostname: hostname.into(),
        })
    }

    fn mechanisms(&self, has_token: bool) -> Result<Vec<Mechanism>> {
        use Mechanism::*;
        let (has_user, has_certificate) =
            (self.user().is_some(), self.tls_certificate_file().is_some());
        let (only, is_possible, needed) = match self.sasl_mechanism() {
            None if has_token => return Ok(vec![Xoauth2, Plain]),
            None if has_certificate && !has_user => return Ok(vec![External, Anonymous]),
            None if has_certificate && self.password().is_none() => {
                return Ok(vec![External, Plain]);
            }
            None if has_user => return Ok(vec![ScramSha256, Plain]),
            None | Some(SaslMechanism::Anonymous) => return Ok(vec![Anonymous]),
            Some(SaslMechanism::Plain) => (Plain, has_user || has_token, "a user or a token"),
            Some(SaslMechanism::ScramSha256) => (ScramSha256, has_user, "a user"),
            Some(SaslMechanism::External) => (External, has_certificate, "tls_certificate_file"),
            Some(SaslMechanism::Xoauth2) => (Xoauth2, has_token, "a token"),
        };
        let name = only.name();
        let lack = || error!(InvalidArgument, "the sasl_mechanism {name} needs {needed}");
        is_possible.then(|| vec![only]).ok_or_else(lack)
    }
}
