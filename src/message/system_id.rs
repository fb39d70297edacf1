//! The id that a bus gives a message.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::dump::quoted;
use crate::error::{Error, Result, error};

/// Unique, and ordered within one bus; ids of different buses do not compare. Its text has the
/// shape of a replication group message id: `rmid1:` and 32 hex digits grouped 5-11-8-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SystemId {
    /// Which bus gave it. Never 0.
    pub bus: u64,
    /// The message's place among that bus's messages.
    pub number: u64,
}

impl SystemId {
    pub(super) fn to_bits(self) -> u128 {
        u128::from(self.bus) << 64 | u128::from(self.number)
    }

    pub(super) fn from_bits(bits: u128) -> Self {
        Self {
            bus: (bits >> 64) as u64,
            number: bits as u64,
        }
    }
}

impl PartialOrd for SystemId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.bus == other.bus).then(|| self.number.cmp(&other.number))
    }
}

impl fmt::Display for SystemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.to_bits());
        write!(
            f,
            "rmid1:{}-{}-{}-{}",
            &hex[..5],
            &hex[5..16],
            &hex[16..24],
            &hex[24..]
        )
    }
}

impl FromStr for SystemId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix("rmid1:")
            .and_then(|digits| u128::from_str_radix(&digits.replace('-', ""), 16).ok())
            .map(Self::from_bits)
            .filter(|id| id.bus != 0 && id.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                let shape = "rmid1: and 32 hex digits grouped 5-11-8-8";
                error!(
                    InvalidArgument,
                    "{} is not a system id, which is {shape}",
                    quoted(text)
                )
            })
    }
}
