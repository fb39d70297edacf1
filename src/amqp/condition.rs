//! Errors as they travel in frames, and the conditions that name them.
#![allow(missing_docs)]

use super::composite::composite;
use super::{Fields, Symbol};
use crate::error::{Error, ErrorKind};

pub const INTERNAL_ERROR: &str = "amqp:internal-error";
pub const NOT_FOUND: &str = "amqp:not-found";
pub const UNAUTHORIZED_ACCESS: &str = "amqp:unauthorized-access";
pub const DECODE_ERROR: &str = "amqp:decode-error";
pub const RESOURCE_LIMIT_EXCEEDED: &str = "amqp:resource-limit-exceeded";
pub const NOT_ALLOWED: &str = "amqp:not-allowed";
pub const INVALID_FIELD: &str = "amqp:invalid-field";
pub const NOT_IMPLEMENTED: &str = "amqp:not-implemented";
pub const RESOURCE_LOCKED: &str = "amqp:resource-locked";
pub const PRECONDITION_FAILED: &str = "amqp:precondition-failed";
pub const RESOURCE_DELETED: &str = "amqp:resource-deleted";
pub const ILLEGAL_STATE: &str = "amqp:illegal-state";
pub const FRAME_SIZE_TOO_SMALL: &str = "amqp:frame-size-too-small";
pub const CONNECTION_FORCED: &str = "amqp:connection:forced";
pub const FRAMING_ERROR: &str = "amqp:connection:framing-error";
pub const HANDLE_IN_USE: &str = "amqp:session:handle-in-use";
pub const DETACH_FORCED: &str = "amqp:link:detach-forced";
pub const MESSAGE_SIZE_EXCEEDED: &str = "amqp:link:message-size-exceeded";
pub const TRANSACTION_UNKNOWN_ID: &str = "amqp:transaction:unknown-id";
pub const TRANSACTION_ROLLBACK: &str = "amqp:transaction:rollback";
pub const TRANSACTION_TIMEOUT: &str = "amqp:transaction:timeout";
/// Ours: the bus's store failed.
pub const STORAGE_ERROR: &str = "ferrymq:storage-error";

composite! {
    /// The specification's `error` type.
    Condition = ERROR {
        condition: Symbol,
        description: Option<String>,
        info: Fields,
    }
}

impl Condition {
    /// A condition with its description.
    pub fn new(condition: &str, description: impl Into<String>) -> Self {
        Self {
            condition: condition.into(),
            description: Some(description.into()),
            info: Fields::default(),
        }
    }

    /// The error to give an application, of kind `otherwise` unless the condition says more.
    pub fn to_error(&self, otherwise: ErrorKind) -> Error {
        let condition = self.condition.0.as_str();
        let kind = match condition {
            NOT_FOUND | RESOURCE_DELETED => ErrorKind::NotFound,
            UNAUTHORIZED_ACCESS => ErrorKind::Unauthorized,
            NOT_IMPLEMENTED => ErrorKind::Unsupported,
            INVALID_FIELD | MESSAGE_SIZE_EXCEEDED => ErrorKind::InvalidArgument,
            RESOURCE_LIMIT_EXCEEDED if otherwise == ErrorKind::Rejected => ErrorKind::Full,
            TRANSACTION_ROLLBACK | TRANSACTION_TIMEOUT => ErrorKind::RolledBack,
            STORAGE_ERROR => ErrorKind::Storage,
            _ => otherwise,
        };
        let text = match &self.description {
            Some(description) => &format!("{description} ({condition})"),
            None => condition,
        };
        // Applications log errors, and a peer's words must not forge a line there.
        Error::new(kind, crate::logs::one_line(text))
    }
}
