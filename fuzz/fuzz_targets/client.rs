//! The client's end of a connection: whatever a broker says, no caller is left waiting once it ends.
#![no_main]

use ferrymq::{Error, ErrorKind};
use ferrymq_fuzz::conversation::{Application, recordings};
use ferrymq_fuzz::pieces;

fn seeds() -> Vec<Vec<u8>> {
    let seed = |(choice, from_bus): (u8, Vec<u8>)| [&[choice], &from_bus[..]].concat();
    (0..)
        .zip(recordings().map(|it| it.from_bus))
        .map(seed)
        .collect()
}

fn check(data: &[u8]) -> Option<()> {
    let (choice, data) = data.split_first()?;
    let mut application = Application::new(*choice);
    application.speak();
    for (tag, piece) in pieces(data) {
        application.hear(tag, piece);
        application.speak();
    }
    let cause = Error::new(ErrorKind::Connection, "the connection is lost");
    application.state.lose(cause);
    application.speak();
    let want = application.want;
    assert!(application.state.is_met(want), "{want:?} is never met");
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
