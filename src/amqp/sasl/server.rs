//! The server's side of a login.

use std::sync::Arc;

use bytes::Bytes;

use super::scram::{Examiner, Greeting, nonce};
use super::{
    Challenge, Credentials, Init, Mechanism, Mechanisms, OUTCOME_OK, OUTCOME_REFUSED, PasswordHash,
    Response, Verdict, send,
};
use crate::amqp::{ByteQueue, Field, Reader, Symbols};
use crate::error::{Error, Result, error};

/// Decides at once whether a client may log in; it is given `None` for an anonymous one.
pub type Authenticator = Arc<dyn Fn(Option<&Credentials>) -> bool + Send + Sync>;

/// The users of a server that admits nobody else.
pub trait Accounts: Send + Sync {
    /// The hash of a user's password. For any other name it is a [`PasswordHash::decoy`], so that a
    /// login does not tell which users exist.
    fn password_hash(&self, user: &str) -> PasswordHash;

    /// The user who logs in with a certificate that has this common name.
    fn owner_of_certificate(&self, common_name: &str) -> Option<String>;
}

/// A password that came as it is. Checking it is slow on purpose, so it is left to the caller.
pub struct PasswordCheck {
    hash: PasswordHash,
    password: String,
}

impl PasswordCheck {
    /// Whether the password is right.
    pub fn run(self) -> bool {
        self.hash.matches(&self.password)
    }
}

pub(in crate::amqp) enum Judge {
    Authenticator(Authenticator),
    Accounts(Arc<dyn Accounts>),
}

enum Awaited {
    Init,
    /// The client named a mechanism, and left out its first message.
    Claim(Mechanism),
    Proof(Box<Examiner>),
    Check,
}

/// A login under way.
pub(in crate::amqp) struct Gate {
    judge: Judge,
    awaited: Awaited,
    /// Who the client says it is, until it is admitted.
    pub user: Option<String>,
    /// The common name in the client's verified certificate.
    pub certificate: Option<String>,
    pub check: Option<PasswordCheck>,
}

impl Gate {
    pub fn new(judge: Judge) -> Self {
        Self {
            judge,
            awaited: Awaited::Init,
            user: None,
            certificate: None,
            check: None,
        }
    }

    pub fn admits_anonymous(&self) -> bool {
        matches!(&self.judge, Judge::Authenticator(admits) if admits(None))
    }

    pub fn awaits_check(&self) -> bool {
        matches!(self.awaited, Awaited::Check)
    }

    fn mechanisms(&self) -> impl Iterator<Item = Mechanism> {
        let has_accounts = matches!(self.judge, Judge::Accounts(_));
        let all = [
            (Mechanism::External, self.certified().is_some()),
            (Mechanism::ScramSha256, has_accounts),
            (Mechanism::Plain, true),
            (Mechanism::Anonymous, self.admits_anonymous()),
        ];
        all.into_iter()
            .filter_map(|(mechanism, is_offered)| is_offered.then_some(mechanism))
    }

    /// Who the client's certificate shows it to be.
    fn certified(&self) -> Option<String> {
        let name = self.certificate.as_ref()?;
        match &self.judge {
            Judge::Authenticator(_) => Some(name.clone()),
            Judge::Accounts(accounts) => accounts.owner_of_certificate(name),
        }
    }

    pub fn offer(&self, out: &mut ByteQueue) {
        let names = Symbols(self.mechanisms().map(|one| one.name().into()).collect());
        send(out, &Mechanisms { names });
    }

    /// Answers a frame from the client; true once it is admitted.
    pub fn step(&mut self, body: &[u8], out: &mut ByteQueue) -> Result<bool> {
        let reader = &mut Reader::new(body);
        let response = |reader| Response::read(reader).map(|frame| frame.data.unwrap_or_default());
        match std::mem::replace(&mut self.awaited, Awaited::Init) {
            Awaited::Claim(mechanism) => self.weigh(mechanism, &response(reader)?, out),
            Awaited::Proof(examiner) => match examiner.examine(&response(reader)?) {
                Some(signature) => Ok(admit(Some(signature.into()), out)),
                None => Err(self.refuse(out)),
            },
            Awaited::Init | Awaited::Check => self.begin(Init::read(reader)?, out),
        }
    }

    fn begin(&mut self, init: Init, out: &mut ByteQueue) -> Result<bool> {
        let chosen = self.mechanisms().find(|one| one.name() == init.mechanism.0);
        match (chosen, init.initial_response) {
            (None, _) => Err(self.refuse(out)),
            (Some(mechanism @ (Mechanism::Plain | Mechanism::ScramSha256)), None) => {
                Ok(self.challenge(Bytes::new(), Awaited::Claim(mechanism), out))
            }
            (Some(mechanism), claim) => self.weigh(mechanism, &claim.unwrap_or_default(), out),
        }
    }

    fn challenge(&mut self, data: Bytes, awaited: Awaited, out: &mut ByteQueue) -> bool {
        send(out, &Challenge { data: Some(data) });
        self.awaited = awaited;
        false
    }

    fn weigh(&mut self, mechanism: Mechanism, claim: &[u8], out: &mut ByteQueue) -> Result<bool> {
        let is_admitted = match (mechanism, &self.judge) {
            (Mechanism::Anonymous, _) => true,
            (Mechanism::External, _) => {
                self.user = self.certified();
                claim.is_empty() || self.user.as_deref().map(str::as_bytes) == Some(claim)
            }
            (Mechanism::Plain, judge) if let Some(credentials) = plain_credentials(claim) => {
                self.user = Some(credentials.user.clone());
                match judge {
                    Judge::Authenticator(admits) => admits(Some(&credentials)),
                    Judge::Accounts(accounts) => {
                        self.check = Some(PasswordCheck {
                            hash: accounts.password_hash(&credentials.user),
                            password: credentials.password,
                        });
                        self.awaited = Awaited::Check;
                        return Ok(false);
                    }
                }
            }
            (Mechanism::ScramSha256, Judge::Accounts(accounts))
                if let Some(greeting) = Greeting::parse(claim) =>
            {
                self.user = Some(greeting.user.clone());
                let hash = accounts.password_hash(&greeting.user);
                let examiner = Box::new(Examiner::new(&greeting, hash, &nonce()?));
                let challenge = examiner.challenge().into();
                return Ok(self.challenge(challenge, Awaited::Proof(examiner), out));
            }
            _ => false,
        };
        self.conclude(is_admitted, out).map(|()| true)
    }

    pub fn conclude(&mut self, is_admitted: bool, out: &mut ByteQueue) -> Result<()> {
        if !is_admitted {
            return Err(self.refuse(out));
        }
        self.awaited = Awaited::Init;
        admit(None, out);
        Ok(())
    }

    fn refuse(&mut self, out: &mut ByteQueue) -> Error {
        let (code, data) = (OUTCOME_REFUSED, None);
        send(out, &Verdict { code, data });
        // The name is left out, since people type their password in its place.
        self.user = None;
        error!(Unauthorized, "authentication failed")
    }
}

fn admit(data: Option<Bytes>, out: &mut ByteQueue) -> bool {
    let code = OUTCOME_OK;
    send(out, &Verdict { code, data });
    true
}

fn plain_credentials(response: &[u8]) -> Option<Credentials> {
    let (acts_as, rest) = str::from_utf8(response).ok()?.split_once('\0')?;
    let (user, password) = rest.split_once('\0')?;
    (acts_as.is_empty() || acts_as == user).then(|| Credentials {
        user: user.into(),
        password: password.into(),
    })
}
