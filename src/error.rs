//! The one error type of the crate.

/// The result of any fallible operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms a caller would act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's time limit ran out.
    Timeout,
    /// The object is closed, or was closed while the call waited.
    Disposed,
    /// A value was refused, or is past a limit.
    InvalidArgument,
    /// A value cannot be had as the type that was asked for.
    Conversion,
    /// The message or field cannot be written.
    ReadOnly,
    /// Bytes are not a valid AMQP encoding.
    Malformed,
    /// The connection could not be made, or was lost.
    Connection,
    /// The broker refused the credentials, or the user lacks a right.
    Unauthorized,
    /// The peer does not speak AMQP 1.0, or broke its rules.
    Protocol,
    /// The destination does not exist.
    NotFound,
    /// The broker lacks the feature.
    Unsupported,
    /// The destination has no room; the message was not stored.
    Full,
    /// The broker refused the operation.
    Rejected,
    /// The transaction was rolled back instead of committed.
    RolledBack,
    /// The operation may or may not have taken effect.
    InDoubt,
    /// The call is not allowed in the object's present state.
    IllegalState,
    /// The bus's store cannot be read or written.
    Storage,
    /// The object was inherited through `fork` and belongs to the parent.
    Forked,
    /// A fault in ferrymq, or the system refused it a resource.
    Internal,
    /// The result does not fit in the memory that the caller gave for it.
    TooSmall,
    /// The broker was asked, and has no message to receive; or a browse has reached its end.
    Empty,
    /// The body's format is not one that ferrymq knows.
    UnsupportedFormat,
    /// The format names a schema that is not registered.
    SchemaNotFound,
    /// The body is of the wrong type for its format, or breaks its schema.
    FormatMismatch,
    /// The body is not valid JSON, XML or UTF-8.
    Unparsable,
    /// A dispatcher has no handler for the message's operation.
    UnknownOperation,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

// Boxed so that a `Result` on the hot path fits in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, in words.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Every error's message, under the kind of the first. There must be one.
    pub(crate) fn joined(errors: &[Self]) -> Self {
        let messages: Vec<_> = errors.iter().map(Self::message).collect();
        Self::new(errors[0].kind(), messages.join("; "))
    }

    /// The same error, with `context: ` before its message.
    #[cold]
    pub fn context(self, context: impl std::fmt::Display) -> Self {
        Self::new(self.kind(), format!("{context}: {self}"))
    }
}

/// Builds an [`Error`] from the name of its kind and a format string.
macro_rules! error {
    ($kind:ident, $($format:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($format)+))
    };
}
pub(crate) use error;
