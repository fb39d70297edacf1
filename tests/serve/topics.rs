//! What a subscriber that stops reading costs the server and the other subscribers.

use std::thread;

use ferrymq::Reliability;

use crate::process::*;

#[test]
fn a_stalled_subscriber_leaves_memory_bounded_and_its_neighbour_unaffected() {
    let serve = Serve::in_memory();
    let [stalled, neighbour, feed] = [(); 3].map(|()| connect(&serve.url));
    let subscribe =
        |client: &ferrymq::Client| client.consumer("topic://t", &options("prefetch=16"));
    let (stalled, neighbour) = (subscribe(&stalled).unwrap(), subscribe(&neighbour).unwrap());
    let producer = feed.producer("topic://t", &options("")).unwrap();
    // 256 MiB in all, at the neighbour's pace.
    for first in (0..4096).step_by(64) {
        thread::scope(|scope| {
            scope.spawn(|| {
                for n in first..first + 64 {
                    let mut message = numbered(n, 65_536);
                    message.set_reliability(Reliability::BestEffort).unwrap();
                    producer.send(&message).unwrap();
                }
            });
            for n in first..first + 64 {
                let message = neighbour.receive(PATIENCE).unwrap().unwrap();
                assert_eq!(number_of(&message), n);
                assert!(!message.broker_discard().unwrap());
            }
        });
    }
    assert!(serve.peak_memory_mib() < 100, "{}", serve.peak_memory_mib());
    let late = Vec::from_iter(std::iter::from_fn(|| stalled.receive_if_any().unwrap()));
    assert!(late.iter().any(|it| it.broker_discard().unwrap()));
    assert_eq!(late.last().map(number_of), Some(4095));
}
