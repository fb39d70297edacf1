//! The flat form in which Java keeps a message.
#![no_main]

use ferrymq::Result;
use ferrymq::internals::{from_image, image, received};
use ferrymq_fuzz::samples::{contents, encoded_messages, messages};

fn seeds() -> Vec<Vec<u8>> {
    let arrived = encoded_messages()
        .into_iter()
        .map(|it| received(it[..].into()));
    let all = messages().into_iter().chain(arrived);
    all.map(|message| image(&message).0).collect()
}

fn check(data: &[u8]) -> Result<()> {
    let message = from_image(data, b"body")?;
    let (bytes, content) = image(&message);
    let again = from_image(&bytes, content).unwrap();
    assert_eq!(contents(&again), contents(&message));
    message.encode().map(drop)
}

ferrymq_fuzz::target!(seeds, check);
