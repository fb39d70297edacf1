//! Logging in, for both roles.

mod client;
mod scram;
mod server;

use std::fmt;

use bytes::Bytes;

use super::composite::composite;
use super::outbox::SASL_FRAME;
use super::{ByteQueue, Field, Payload, Symbol, Symbols, code, trace};
pub(super) use client::Applicant;
pub use client::{Login, Mechanism};
pub use scram::PasswordHash;
pub use server::{Accounts, Authenticator, PasswordCheck};
pub(super) use server::{Gate, Judge};

const OUTCOME_OK: u8 = 0;
const OUTCOME_REFUSED: u8 = 1;

/// A user name, and a password or token.
#[derive(Clone, Default, PartialEq, Eq)]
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
    Challenge = SASL_CHALLENGE {
        data: Option<Bytes>,
    }
}

composite! {
    Response = SASL_RESPONSE {
        data: Option<Bytes>,
    }
}

composite! {
    Verdict = SASL_OUTCOME {
        code: u8,
        data: Option<Bytes>,
    }
}

pub(super) fn field_names(descriptor: u64) -> &'static [&'static str] {
    match descriptor {
        code::SASL_MECHANISMS => Mechanisms::FIELDS,
        code::SASL_INIT => Init::FIELDS,
        code::SASL_CHALLENGE => Challenge::FIELDS,
        code::SASL_RESPONSE => Response::FIELDS,
        code::SASL_OUTCOME => Verdict::FIELDS,
        _ => &[],
    }
}

fn send(out: &mut ByteQueue, frame: &impl Field) {
    out.put_frame(SASL_FRAME, 0, Payload::default(), |out| {
        let start = out.len();
        frame.write(out);
        trace::sasl_frame(trace::SENT, &out[start..]);
    });
}
