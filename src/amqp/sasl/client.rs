//! The client's side of a login.

use bytes::Bytes;

use super::scram::{Prover, Signature, nonce};
use super::{
    Challenge, Credentials, Init, Mechanisms, OUTCOME_OK, OUTCOME_REFUSED, Response, Verdict, send,
};
use crate::amqp::{ByteQueue, Reader, Symbols, code};
use crate::error::{Error, Result, error};

/// A SASL mechanism.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mechanism {
    Anonymous,
    Plain,
    ScramSha256,
    External,
    Xoauth2,
}

impl Mechanism {
    /// What it is called on the wire.
    pub fn name(self) -> &'static str {
        ["ANONYMOUS", "PLAIN", "SCRAM-SHA-256", "EXTERNAL", "XOAUTH2"][self as usize]
    }
}

/// How a client logs in.
#[derive(Clone, Debug)]
pub struct Login {
    /// Those that it may use, the best first.
    pub mechanisms: Vec<Mechanism>,
    /// What they send or prove.
    pub credentials: Credentials,
    /// Whether the password is a bearer token.
    pub has_token: bool,
    /// The host that it asks for.
    pub hostname: String,
}

/// What the broker has yet to show before it is believed.
enum Owed {
    Offer,
    Salt(Prover),
    Signature(Signature),
    Nothing,
}

/// A login under way.
pub(in crate::amqp) struct Applicant {
    login: Login,
    chosen: Option<Mechanism>,
    owed: Owed,
}

fn unexpected() -> Error {
    error!(Protocol, "the broker sent an unexpected SASL frame")
}

impl Applicant {
    pub fn new(login: Login) -> Self {
        Self {
            login,
            chosen: None,
            owed: Owed::Offer,
        }
    }

    /// Answers a frame from the server; true once logged in.
    pub fn step(&mut self, body: &[u8], out: &mut ByteQueue) -> Result<bool> {
        let reader = &mut Reader::new(body);
        match (reader.descriptor()?, self.chosen) {
            (code::SASL_MECHANISMS, None) => {
                send(out, &self.begin(&Mechanisms::read_fields(reader)?.names)?);
            }
            (code::SASL_CHALLENGE, Some(chosen)) => {
                let challenge = Challenge::read_fields(reader)?.data.unwrap_or_default();
                let data = Some(self.answer(chosen, &challenge)?);
                send(out, &Response { data });
            }
            (code::SASL_OUTCOME, Some(chosen)) => {
                return self.end(chosen, Verdict::read_fields(reader)?);
            }
            _ => return Err(unexpected()),
        }
        Ok(false)
    }

    fn begin(&mut self, offered: &Symbols) -> Result<Init> {
        let usable = &self.login.mechanisms;
        let Some(&chosen) = usable.iter().find(|one| offered.contains(one.name())) else {
            let names: Vec<_> = usable.iter().map(|one| one.name()).collect();
            let advice = match usable[..] {
                [Mechanism::Anonymous] => "; give a user and password",
                _ => "",
            };
            return Err(error!(
                Unauthorized,
                "authentication failed: these options need SASL {}, and the broker offers \
                 {:?}{advice}",
                names.join(" or "),
                offered.0
            ));
        };
        (self.chosen, self.owed) = (Some(chosen), Owed::Nothing);
        let Credentials { user, password } = &self.login.credentials;
        let response = match chosen {
            Mechanism::Anonymous | Mechanism::External => String::new(),
            Mechanism::Plain => format!("\0{user}\0{password}"),
            Mechanism::Xoauth2 => format!("user={user}\x01auth=Bearer {password}\x01\x01"),
            Mechanism::ScramSha256 => {
                let prover = Prover::new(user, nonce()?);
                let greeting = prover.greeting();
                self.owed = Owed::Salt(prover);
                greeting
            }
        };
        Ok(Init {
            mechanism: chosen.name().into(),
            initial_response: Some(response.into()),
            hostname: Some(self.login.hostname.clone()),
        })
    }

    fn answer(&mut self, chosen: Mechanism, challenge: &[u8]) -> Result<Bytes> {
        match &self.owed {
            Owed::Salt(prover) => {
                let (proof, signature) =
                    prover.prove(&self.login.credentials.password, challenge)?;
                self.owed = Owed::Signature(signature);
                return Ok(proof.into());
            }
            Owed::Signature(_) if challenge.starts_with(b"e=") => return Err(self.refusal(chosen)),
            Owed::Signature(signature) => signature.check(challenge)?,
            // XOAUTH2 describes a refusal in a challenge, and EXTERNAL may ask whom to act as.
            _ if matches!(chosen, Mechanism::Xoauth2 | Mechanism::External) => {}
            _ => return Err(unexpected()),
        }
        self.owed = Owed::Nothing;
        Ok(Bytes::new())
    }

    fn end(&self, chosen: Mechanism, verdict: Verdict) -> Result<bool> {
        match (verdict.code, &self.owed) {
            (OUTCOME_OK, Owed::Nothing) => Ok(true),
            (OUTCOME_OK, Owed::Signature(signature)) => {
                let shown = verdict.data.unwrap_or_default();
                signature.check(&shown).map(|()| true)
            }
            (OUTCOME_OK, _) => Err(Signature::missing()),
            (OUTCOME_REFUSED, _) => Err(self.refusal(chosen)),
            (code, _) => Err(error!(
                Connection,
                "authentication failed in the broker itself (SASL code {code})"
            )),
        }
    }

    fn refusal(&self, chosen: Mechanism) -> Error {
        let user = &self.login.credentials.user;
        let cause = match chosen {
            Mechanism::Anonymous => "the broker wants a user and password".into(),
            Mechanism::External => "the broker has no user for the client's certificate".into(),
            _ if self.login.has_token => "the broker refused the token".into(),
            _ => format!("wrong password or unknown user {user:?}"),
        };
        error!(Unauthorized, "authentication failed: {cause}")
    }
}
