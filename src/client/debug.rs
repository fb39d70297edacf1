//! `Debug` for the public objects. It takes no lock and shows no options, which may hold secrets.

use std::fmt;

use super::{Client, Consumer, Producer, Request, Session, Temporary, Transaction};

macro_rules! opaque {
    ($($name:ident $(<$lifetime:lifetime>)?),+) => {$(
        impl fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

opaque!(
    Client,
    Consumer,
    Producer,
    Request,
    Session,
    Temporary,
    Transaction<'_>
);
