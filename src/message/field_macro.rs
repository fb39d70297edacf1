//! The macro that turns the table of fields into an enum, its rows, and typed accessors.

/// The type that a getter returns.
macro_rules! read_as {
    (Bool) => { bool };
    (Int) => { i64 };
    (Time) => { i64 };
    (Duration) => { i64 };
    (Text) => { std::borrow::Cow<'_, str> };
    (Bytes) => { &[u8] };
    (Id) => { Value };
    (Any) => { Value };
    (Destinations) => { Vec<Destination> };
    (Ints) => { Vec<i64> };
    ($other:ident) => { $other };
}

/// The type that a setter takes.
macro_rules! written_as {
    (Text, $life:lifetime) => { &$life str };
    (Bytes, $life:lifetime) => { &$life [u8] };
    (Id, $life:lifetime) => { impl Into<Datum<$life>> };
    (Any, $life:lifetime) => { impl Into<Datum<$life>> };
    (Destination, $life:lifetime) => { impl Into<Datum<$life>> };
    (Destinations, $life:lifetime) => { &$life [Destination] };
    ($other:ident, $life:lifetime) => { read_as!($other) };
}

macro_rules! getter {
    ($(#[$doc:meta])+ $field:ident $get:ident $kind:ident) => {
        $(#[$doc])+
        pub fn $get(&self) -> Result<Option<read_as!($kind)>> {
            self.read(Field::$field)?.map(FromDatum::from_datum).transpose()
        }
    };
    ($(#[$doc:meta])+ $field:ident $get:ident $kind:ident $default:expr) => {
        $(#[$doc])+
        pub fn $get(&self) -> Result<read_as!($kind)> {
            FromDatum::from_datum(self.read(Field::$field)?.unwrap_or(Datum::NULL))
        }
    };
}

macro_rules! setter {
    ($field:ident $get:ident $kind:ident) => {};
    ($field:ident $get:ident $kind:ident $set:ident) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](Field::", stringify!($field), ").")]
        #[inline]
        #[allow(clippy::extra_unused_lifetimes, clippy::needless_lifetimes)]
pub fn $set<'a>(&mut self, value: written_as!($kind, 'a)) -> Result<()> {
            self.set(Field::$field, value)
        }
    };
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! is_given {
    () => {
        false
    };
    ($($anything:tt)+) => {
        true
    };
}

/// Each row is `Variant getter[ setter]: Kind[ = default], place[, rule];` under its doc comment.
macro_rules! fields {
    ($(
        $(#[doc = $doc:literal])+
        $field:ident $get:ident $($set:ident)?: $kind:ident $(= $default:expr)?,
            $place:expr $(, $rule:expr)?;
    )+) => {
        /// A field of a message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Field {
            $($(#[doc = $doc])+ $field,)+
        }

        static TABLE: &[FieldInfo] = &[$(FieldInfo {
            name: without_raw_prefix(stringify!($get)),
            doc: concat!($($doc),+).trim_ascii(),
            kind: Kind::$kind,
            rule: first!($($rule,)? Rule::None),
            writable: is_given!($($set)?),
            has_default: is_given!($($default)?),
            place: $place,
        }),+];

        impl Field {
            /// Every field, in the order of its number.
            pub const ALL: &[Self] = &[$(Self::$field),+];

            /// What it reads as when it is not set, if anything.
            pub(super) fn default(self) -> Option<Datum<'static>> {
                match self {
                    $(Self::$field => first!($(Some(Datum::from($default)),)? None),)+
                }
            }
        }

        impl Message {
            $(
                getter!($(#[doc = $doc])+ $field $get $kind $($default)?);
                setter!($field $get $kind $($set)?);
            )+
        }
    };
}

pub(super) use {fields, first, getter, is_given, read_as, setter, written_as};
