//! A client's random key, which only it and its broker know.
//!
//! What the client shows to others, in message ids and reply topics, is made from a hash of the key.
//! So nobody else can receive its replies, or have its sends taken for duplicates.

use ring::digest::{SHA256, digest};

use crate::topic::REPLY_TOPICS;

/// The property of a connection that carries the key, as decimal text.
pub const PROPERTY: &str = "ferrymq:key";

/// The number that stands for a key in public.
pub fn nonce(key: u64) -> u64 {
    let hash = digest(&SHA256, &key.to_be_bytes());
    (hash.as_ref().first_chunk()).map_or(0, |start| u64::from_be_bytes(*start))
}

/// The topic below which the client with this [`nonce`] takes replies.
pub fn reply_prefix(nonce: u64) -> String {
    format!("{REPLY_TOPICS}{nonce:016x}")
}
