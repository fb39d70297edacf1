//! Tests of what only the crate can reach: sending, receiving, and the bus's view.

mod forward;
mod receive;
mod send;
#[path = "../../../tests/strategies/mod.rs"]
mod strategies;

use std::sync::Arc;

use super::stamp::Snapshot;
use super::*;
use crate::amqp::{Array, Described, OwnedPayload, Payload, Reader, Type, Writer};

const NOW: i64 = 1_700_000_000_000;
const TOKEN: [u8; 16] = *b"\x01\x23\x45\x67\x89\xab\xcd\xef\0\0\0\0\0\0\0\xff";
const STAMP: Stamp<'_> = Stamp {
    now: NOW,
    token: &TOKEN,
    transaction_id: None,
    overrides: None,
};

fn stamper(options: StampOptions) -> Stamper {
    Stamper::new(&"orders".parse().unwrap(), options).unwrap()
}

fn send_with(
    stamper: &mut Stamper,
    message: &Message,
    stamp: Stamp<'_>,
) -> (OwnedPayload, Snapshot) {
    let mut head = Vec::new();
    let snapshot = stamper.snapshot(message, &stamp, &mut head).unwrap();
    (
        OwnedPayload {
            head: head.into(),
            tail: snapshot.tail.clone(),
        },
        snapshot,
    )
}

fn send(message: &Message) -> OwnedPayload {
    send_with(&mut stamper(StampOptions::default()), message, STAMP).0
}

fn receive_from(destination: &str, payload: Payload<'_>) -> Message {
    let origin = Origin {
        destination: destination.parse().unwrap(),
        reply_prefix: "replies/me".into(),
    };
    let arrival = Arrival {
        receive_timestamp: NOW,
        consumer_id: 3,
        delivery_id: 4,
        origin: &Arc::new(origin),
    };
    let mut message = Message::new();
    message.load(payload, arrival);
    message
}

fn receive(payload: &OwnedPayload) -> Message {
    receive_from("orders", payload.as_payload())
}

/// A message as another client would encode these sections.
fn foreign(sections: &[(u64, Value)]) -> OwnedPayload {
    let mut head = Vec::new();
    for (descriptor, value) in sections {
        head.put_value(&Value::described(*descriptor, value.clone()));
    }
    OwnedPayload {
        head: head.into(),
        tail: None,
    }
}

fn sections_of(payload: &OwnedPayload) -> Vec<(u64, Value)> {
    let bytes = payload.as_payload().to_vec();
    let mut reader = Reader::new(&bytes);
    let next =
        || (!reader.is_empty()).then(|| (reader.descriptor().unwrap(), reader.value().unwrap()));
    std::iter::from_fn(next).collect()
}

fn section(payload: &OwnedPayload, wanted: u64) -> Option<Value> {
    sections_of(payload)
        .into_iter()
        .find(|(descriptor, _)| *descriptor == wanted)
        .map(|s| s.1)
}

/// A list with these values at these positions, and nulls between.
fn list(values: &[(usize, Value)]) -> Value {
    let mut list = vec![Value::Null; values.last().map_or(0, |(position, _)| position + 1)];
    for (position, value) in values {
        list[*position] = value.clone();
    }
    Value::List(list)
}

fn annotations(entries: &[(&str, Value)]) -> Value {
    Value::Map(
        entries
            .iter()
            .map(|(key, value)| (Value::Symbol((*key).into()), value.clone()))
            .collect(),
    )
}
