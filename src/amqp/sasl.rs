//! SASL PLAIN and ANONYMOUS, for both roles.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::composite::composite;
use super::outbox::SASL_FRAME;
use super::{ByteQueue, Field, Payload, Reader, Symbol, Symbols, code};
use crate::error::{Result, error};

const PLAIN: &str = "PLAIN";
const ANONYMOUS: &str = "ANONYMOUS";
const OUTCOME_OK: u8 = 0;
const OUTCOME_REFUSED: u8 = 1;

/// A user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    /// Who logs in.
    pub user: String,
    /// Their secret.
    pub password: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}:***", self.user)
    }
}

/// Decides whether a client may log in; it is given `None` for an anonymous one.
pub type Authenticator = Arc<dyn Fn(Option<&Credentials>) -> bool + Send + Sync>;

composite! {
    Mechanisms = SASL_MECHANISMS {
        names: Symbols,
    }
}

composite! {
    Init = SASL_INIT {
        mechanism: Symbol,
        initial_response: Option<Bytes>,
        hostname: Option<String>,
    }
}

composite! {
    Verdict = SASL_OUTCOME {
        code: u8,
    }
}

fn send(out: &mut ByteQueue, frame: &impl Field) {
    out.put_frame(SASL_FRAME, 0, Payload::default(), |out| frame.write(out));
}

/// The client's side of the exchange.
pub(super) struct Login {
    pub credentials: Option<Credentials>,
    pub hostname: String,
}

impl Login {
    /// Answers a frame from the server; true once logged in.
    pub fn step(&self, body: &[u8], out: &mut ByteQueue) -> Result<bool> {
        let reader = &mut Reader::new(body);
        match reader.descriptor()? {
            code::SASL_MECHANISMS => {
                send(out, &self.choose(&Mechanisms::read_fields(reader)?.names)?);
                Ok(false)
            }
            code::SASL_OUTCOME => match (Verdict::read_fields(reader)?.code, &self.credentials) {
                (OUTCOME_OK, _) => Ok(true),
                (OUTCOME_REFUSED, Some(Credentials { user, .. })) => Err(error!(
                    Unauthorized,
                    "authentication failed: wrong password or unknown user {user:?}"
                )),
                (OUTCOME_REFUSED, None) => Err(error!(
                    Unauthorized,
                    "authentication failed: the broker wants a user and password"
                )),
                (code, _) => Err(error!(
                    Connection,
                    "authentication failed in the broker itself (SASL code {code})"
                )),
            },
            _ => Err(error!(Protocol, "the broker sent an unexpected SASL frame")),
        }
    }

    fn choose(&self, offered: &Symbols) -> Result<Init> {
        let (mechanism, response) = match &self.credentials {
            Some(Credentials { user, password }) => (PLAIN, format!("\0{user}\0{password}")),
            None => (ANONYMOUS, String::new()),
        };
        if !offered.contains(mechanism) {
            let given = if mechanism == PLAIN { "a" } else { "no" };
            return Err(error!(
                Unauthorized,
                "authentication failed: with {given} user and password SASL {mechanism} is \
                 needed, and the broker offers {:?}",
                offered.0
            ));
        }
        Ok(Init {
            mechanism: mechanism.into(),
            initial_response: Some(response.into()),
            hostname: Some(self.hostname.clone()),
        })
    }
}

/// Starts the server's side of the exchange.
pub(super) fn offer(authenticator: &Authenticator, out: &mut ByteQueue) {
    let names = match authenticator(None) {
        true => [PLAIN, ANONYMOUS].into(),
        false => [PLAIN].into(),
    };
    send(out, &Mechanisms { names });
}

/// Judges a client's login, and gives its user name unless it is anonymous.
pub(super) fn admit(
    authenticator: &Authenticator,
    body: &[u8],
    out: &mut ByteQueue,
) -> Result<Option<String>> {
    let init = Init::read(&mut Reader::new(body))?;
    let claim = match init.mechanism.0.as_str() {
        ANONYMOUS => Some(None),
        PLAIN => plain_credentials(&init.initial_response.unwrap_or_default()).map(Some),
        _ => None,
    };
    let admitted = claim.filter(|credentials| authenticator(credentials.as_ref()));
    let code = admitted.as_ref().map_or(OUTCOME_REFUSED, |_| OUTCOME_OK);
    send(out, &Verdict { code });
    let credentials = admitted.ok_or_else(|| error!(Unauthorized, "authentication failed"))?;
    Ok(credentials.map(|credentials| credentials.user))
}

fn plain_credentials(response: &[u8]) -> Option<Credentials> {
    let (acts_as, rest) = str::from_utf8(response).ok()?.split_once('\0')?;
    let (user, password) = rest.split_once('\0')?;
    (acts_as.is_empty() || acts_as == user).then(|| Credentials {
        user: user.into(),
        password: password.into(),
    })
}
