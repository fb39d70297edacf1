//! Subscriptions that end with their connection are made again on the next.

use ferrymq::{Client, ConnectionEvent, ErrorKind, Message, Options};

use crate::peer::PATIENCE;
use crate::relay::{Fault, Relay};

#[test]
#[ignore = "needs a broker at FERRYMQ_TEST_URL"]
fn plain_subscriptions_come_back() {
    let relay = Relay::to(&std::env::var("FERRYMQ_TEST_URL").unwrap());
    let (options, none) = ("topic_separator=.,idle_timeout=3s", Options::new());
    let client = Client::connect(&relay.url, &options.parse().unwrap()).unwrap();
    let base = format!("topic://t{:x}", getrandom::u64().unwrap());
    let subscriber = client.consumer(&format!("{base}/*"), &none).unwrap();
    let publisher = client.producer(&format!("{base}/a"), &none).unwrap();
    // After a stall, the broker still holds what the old connection had.
    for fault in [Fault::Cut, Fault::Stall] {
        relay.inflict(fault);
        let event = || client.next_event(Some(PATIENCE)).unwrap().unwrap();
        while !matches!(event(), ConnectionEvent::Restored(_)) {}
        // What is published before the subscription is back is rightly missed.
        let heard = (0..50).any(|_| {
            // RabbitMQ rejects what it routes to the old queue as that goes.
            if let Err(error) = publisher.send(&Message::new()) {
                assert_eq!(error.kind(), ErrorKind::Rejected);
            }
            subscriber.receive(Some(PATIENCE / 50)).unwrap().is_some()
        });
        assert!(heard);
        while subscriber.receive_if_any().unwrap().is_some() {}
    }
}
