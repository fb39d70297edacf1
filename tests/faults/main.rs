//! What a client makes of bad URLs and options, and of peers that misbehave.

mod connecting;
mod dialects;
mod options;
mod peer;
mod reconnecting;
mod relay;
mod stalling;
mod subscribers;

use ferrymq::{Error, ErrorKind, Result};

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.map(drop).expect_err("an error");
    assert!(
        error.kind() == kind && error.message().contains(words),
        "{error:?}"
    );
    error
}
