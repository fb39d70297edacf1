//! AMQP values and performatives: what is read can be written, and reads back the same.
#![no_main]

use ferrymq::amqp::{Performative, Reader, Value, Writer};
use ferrymq_fuzz::conversation::recordings;
use ferrymq_fuzz::{pieces, samples};

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_value(value);
    bytes
}

fn seeds() -> Vec<Vec<u8>> {
    let talk = recordings().flat_map(|it| [it.from_client, it.from_bus].concat());
    let mut seeds = Vec::from_iter(samples::values().iter().map(encoded));
    seeds.extend(pieces(&Vec::from_iter(talk)).map(|(_, frame)| frame.to_vec()));
    seeds
}

fn check(data: &[u8]) {
    // This follows sizes where decoding follows counts, so the two agree only on what we wrote.
    let _ = Reader::new(data).skip();
    if let Ok(value) = Reader::new(data).value() {
        let bytes = encoded(&value);
        assert_eq!(Reader::new(&bytes).skip().unwrap(), bytes);
        let again = Reader::new(&bytes).value().unwrap();
        assert_eq!(format!("{again:?}"), format!("{value:?}"));
    }
    if let Ok(frame) = Performative::read(&mut Reader::new(data)) {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        let mut reader = Reader::new(&bytes);
        let again = Performative::read(&mut reader).unwrap();
        assert!(reader.is_empty());
        assert_eq!(format!("{again:?}"), format!("{frame:?}"));
    }
}

ferrymq_fuzz::target!(seeds, check);
