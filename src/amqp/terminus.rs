//! The two ends of a link.

use super::composite::composite;
use super::{Field, Fields, Outcome, Reader, Symbol, Symbols, code};
use crate::error::Result;

composite! {
    /// Where a link's messages come from.
    Source = SOURCE {
        address: Option<String>,
        durable: Option<u32>,
        expiry_policy: Option<Symbol>,
        timeout: Option<u32>,
        dynamic: bool,
        dynamic_node_properties: Fields,
        distribution_mode: Option<Symbol>,
        filter: Fields,
        default_outcome: Option<Outcome>,
        outcomes: Symbols,
        capabilities: Symbols,
    }
}

composite! {
    /// Where a link's messages go.
    Target = TARGET {
        address: Option<String>,
        durable: Option<u32>,
        expiry_policy: Option<Symbol>,
        timeout: Option<u32>,
        dynamic: bool,
        dynamic_node_properties: Fields,
        capabilities: Symbols,
    }
}

composite! {
    /// The target that begins and ends transactions.
    Coordinator = COORDINATOR {
        capabilities: Symbols,
    }
}

/// Either kind of target.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum TargetOrCoordinator {
    Target(Target),
    Coordinator(Coordinator),
}

impl Field for TargetOrCoordinator {
    fn read(reader: &mut Reader) -> Result<Self> {
        let mut ahead = *reader;
        match ahead.descriptor()? {
            code::COORDINATOR => Coordinator::read(reader).map(Self::Coordinator),
            _ => Target::read(reader).map(Self::Target),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Target(target) => target.write(out),
            Self::Coordinator(coordinator) => coordinator.write(out),
        }
    }
}
