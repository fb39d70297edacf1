//! URLs, options and JNDI files.

mod address;
mod endpoint;
mod file;
mod jndi;
mod login;
mod options;
mod syntax;
mod target;
mod vendor;

pub use address::Address;
pub(crate) use address::scheme;
pub use endpoint::Endpoint;
pub(crate) use file::read_bytes;
pub use file::read_text;
pub use jndi::{Binding, BindingKind, Directory, Names};
pub use options::{
    Acknowledge, BrokerProfile, Kind, OPTIONS, OptionInfo, Options, Overflow, SaslMechanism, Scope,
    WhenFull,
};
pub use syntax::OptionValue;
pub use target::Target;
pub use vendor::Factory;

/// Reads another vendor's URL, and no file that it names.
#[cfg(fuzzing)]
pub fn foreign_factory(url: &str) -> crate::Result<Factory> {
    Factory::parse(url, vendor::Vendor::Unknown)
}

/// What follows `prefix`, which may be in any letter case.
fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Names from a file, for a message: quoted, and not too many.
fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let count = names.len();
    let quoted = |name: &str| format!("{:?}", &name[..name.floor_char_boundary(128)]);
    let list = Vec::from_iter(names.take(MOST).map(quoted)).join(", ");
    match count {
        0 => "none".into(),
        1..=MOST => list,
        _ => format!("{list} and {} more", count - MOST),
    }
}
