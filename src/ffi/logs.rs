//! Passing the library's `tracing` records to a completion queue.

use std::fmt::{Debug, Write};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::client::{CompletionQueue, Notice};
use crate::error::Result;
use crate::net::PerProcess;

/// Where records go, and the highest level's number.
static SINK: PerProcess<Mutex<Option<(CompletionQueue, u32)>>> = PerProcess::new();

fn sink() -> Result<&'static Mutex<Option<(CompletionQueue, u32)>>> {
    SINK.get_or_try_init(|| Ok(Mutex::new(None)))
}

pub(super) fn number_of(level: Level) -> u32 {
    let levels = [
        Level::ERROR,
        Level::WARN,
        Level::INFO,
        Level::DEBUG,
        Level::TRACE,
    ];
    levels.iter().filter(|other| **other <= level).count() as u32
}

pub(super) fn forward(queue: CompletionQueue, level: u32) -> Result<()> {
    *sink()?.lock() = Some((queue, level));
    // It fails when a subscriber is there already: ours, or that of a host written in Rust.
    let _ = tracing::subscriber::set_global_default(Forwarder);
    Ok(())
}

struct Forwarder;

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
    }

    fn event(&self, event: &Event) {
        let level = *event.metadata().level();
        let sink = sink().ok().and_then(|sink| sink.lock().clone());
        let Some((queue, _)) = sink.filter(|(_, highest)| number_of(level) <= *highest) else {
            return;
        };
        let mut text = String::new();
        // Writing to a string cannot fail, and a record that cannot be posted has nowhere to go.
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => _ = write!(text, "{value:?}"),
            name => _ = write!(text, " {name}={value:?}"),
        });
        // A broker's or user's text must not be able to forge a record of its own.
        let _ = queue.post(Notice::Log(level, text.replace(char::is_control, " ")));
    }

    fn new_span(&self, _span: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _span: &Id, _values: &Record) {}

    fn record_follows_from(&self, _span: &Id, _follows: &Id) {}

    fn enter(&self, _span: &Id) {}

    fn exit(&self, _span: &Id) {}
}
