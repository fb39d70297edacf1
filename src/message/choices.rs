//! The values of fields that are one of a few names.

use std::fmt;
use std::str::FromStr;

use super::Datum;
use super::dump::quoted;
use crate::error::{Error, Result, error};

macro_rules! choices {
    ($(#[$meta:meta])* $choice:ident, $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $choice {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $choice {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            /// The name of every value, in order.
            pub const NAMES: &[&str] = &[$($name),+];

            /// The name, in `snake_case`.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl FromStr for $choice {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let name = text.replace('-', "_");
                let known = Self::ALL.iter().find(|c| c.name().eq_ignore_ascii_case(&name));
                known.copied().ok_or_else(|| {
                    let names = Self::NAMES.join(", ");
                    error!(InvalidArgument, "{} is not a {}; use one of {names}", quoted(text), $what)
                })
            }
        }

        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl From<$choice> for Datum<'_> {
            fn from(choice: $choice) -> Self {
                choice.name().into()
            }
        }
    };
}

choices! {
    /// What a message survives, weakest first.
    #[derive(Default)]
    Reliability, "reliability" {
        /// May be dropped at any time, and is never confirmed or acknowledged.
        BestEffort = "best_effort",
        /// Kept in memory; may be lost with a connection.
        Express = "express",
        /// Kept in memory; survives the loss of a connection.
        Reliable = "reliable",
        /// Stored, but confirmed before it is synced.
        ReliablePersistent = "reliable_persistent",
        /// Synced to disk before it is confirmed.
        #[default]
        AssuredPersistent = "assured_persistent",
    }
}

choices! {
    /// A coarser view of [`Reliability`].
    DeliveryMode, "delivery mode" {
        /// `best_effort`.
        Direct = "direct",
        /// `express` or `reliable`.
        NonPersistent = "non_persistent",
        /// `reliable_persistent` or `assured_persistent`.
        Persistent = "persistent",
    }
}

choices! {
    /// What a message's body holds.
    #[derive(Default)]
    BodyType, "body type" {
        /// Nothing.
        #[default]
        None = "none",
        /// UTF-8 text.
        Text = "text",
        /// Bytes.
        Bytes = "bytes",
        /// Named values.
        Map = "map",
        /// A sequence of values.
        Stream = "stream",
        /// A serialized Java object, or an AMQP value that fits no other type.
        Object = "object",
    }
}

impl Reliability {
    /// Whether the message is stored, and so outlives a restart.
    pub fn is_persistent(self) -> bool {
        self >= Self::ReliablePersistent
    }

    /// The level that a peer means by the `durable` flag alone.
    pub(super) fn of_durable(durable: bool) -> Self {
        if durable {
            Self::AssuredPersistent
        } else {
            Self::Express
        }
    }
}

impl From<DeliveryMode> for Reliability {
    fn from(mode: DeliveryMode) -> Self {
        match mode {
            DeliveryMode::Direct => Self::BestEffort,
            DeliveryMode::NonPersistent => Self::Express,
            DeliveryMode::Persistent => Self::AssuredPersistent,
        }
    }
}

impl From<Reliability> for DeliveryMode {
    fn from(reliability: Reliability) -> Self {
        match reliability {
            Reliability::BestEffort => Self::Direct,
            Reliability::Express | Reliability::Reliable => Self::NonPersistent,
            Reliability::ReliablePersistent | Reliability::AssuredPersistent => Self::Persistent,
        }
    }
}
