//! What the specification asks of the bus for clients other than ours.

use super::subscribers::*;
use crate::amqp::{Fields, Flow, Performative, SEND_MIXED, Transfer, Writer, code};

/// Gives the bus a frame that the client's engine would not send.
fn forge(rig: &mut Rig, frame: Performative, payload: &[u8]) {
    (rig.broker).handle(rig.clients[0].peer.unwrap(), 0, &frame, payload.into());
    rig.settle();
}

#[test]
fn a_drain_is_answered_once_even_with_no_credit_left() {
    everywhere("", |rig| {
        rig.fill("q", (0..3).map(message));
        let end = rig.consumer(source("q"), 0);
        for (round, credit) in [0, 2, 1, 0].into_iter().enumerate() {
            assert_eq!(rig.pull(end, credit).len(), credit as usize);
            assert_eq!(rig.ends[end].flows, round + 1);
        }
    });
}

#[test]
fn the_mixed_mode_is_granted_and_a_queue_still_waits_for_outcomes() {
    let rig = &mut Rig::new("", None);
    rig.fill("q", [message(0)]);
    let mut attach = receiving(source("q"));
    attach.snd_settle_mode = Some(SEND_MIXED);
    let end = rig.attach(0, attach);
    let answer = rig.ends[end].answer.as_ref().unwrap();
    assert_eq!(answer.snd_settle_mode, Some(SEND_MIXED));
    assert_eq!(numbers(&rig.pull(end, 1)), [0]);
    rig.detach(end);
    assert_eq!(numbers(&rig.empty("q")), [0]);
}

#[test]
fn a_ttl_with_no_absolute_expiry_shrinks_while_the_message_waits() {
    let header = [Value::Bool(true), Value::Null, Value::UInt(5000)];
    let mut encoded = Vec::new();
    encoded.put_value(&Value::described(code::HEADER, Value::List(header.into())));
    encoded.put_value(&Value::described(code::AMQP_VALUE, Value::Null));
    let dated = with(0, |message| {
        message.set_ttl(5000)?;
        message.set_expiration(START.cast_signed() + 5000)
    });
    everywhere("", |rig| {
        let producer = rig.producer("q");
        rig.post(producer, &encoded, b"tag", None);
        rig.send(producer, &dated);
        rig.wait(2000);
        let ttls = rig
            .empty("q")
            .into_iter()
            .map(|got| got.message.ttl().unwrap());
        assert_eq!(Vec::from_iter(ttls), [Some(3000), Some(5000)]);
    });
}

#[test]
fn annotations_in_an_outcome_end_the_link_and_the_message_goes_back() {
    let rig = &mut Rig::new("", None);
    let annotating = Outcome::Modified {
        delivery_failed: false,
        undeliverable_here: false,
        annotations: Some(Box::new(Fields(vec![("x-opt-why".into(), text("busy"))]))),
    };
    rig.fill("q", (0..2).map(message));
    let end = rig.consumer(source("q"), 2);
    let got = rig.take(end);
    rig.answer(&got, annotating.clone());
    assert_eq!(rig.detach_cause(end), condition::NOT_IMPLEMENTED);
    assert_eq!(
        Vec::from_iter(rig.empty("q").iter().map(Got::count)),
        [0, 0]
    );

    let by_default = receiving(Source {
        default_outcome: Some(annotating),
        ..source("q")
    });
    rig.assert_refused(0, by_default, condition::NOT_IMPLEMENTED, "annotations");
    rig.assert_nothing_left();
}

#[test]
fn acquiring_within_a_transaction_ends_the_link_before_it_gets_anything() {
    let rig = &mut Rig::new("", None);
    let end = rig.consumer(source("q"), 0);
    rig.fill("q", [message(0)]);
    let flow = Flow {
        incoming_window: 9,
        handle: Some(0),
        link_credit: Some(1),
        properties: Fields(vec![("txn-id".into(), Value::Binary(vec![1]))]),
        ..Flow::default()
    };
    forge(rig, Performative::Flow(flow), &[]);
    assert_eq!(rig.detach_cause(end), condition::NOT_IMPLEMENTED);
    assert_eq!(rig.empty("q")[0].count(), 0);
}

#[test]
fn another_message_format_is_refused_and_a_later_version_of_ours_is_not() {
    let rig = &mut Rig::new("", None);
    let end = rig.producer("q");
    for (n, format) in [(0, 1), (1, 0x8001_3700)] {
        let transfer = Transfer {
            delivery_id: Some(n as u32),
            message_format: Some(format),
            settled: true,
            ..Transfer::default()
        };
        forge(
            rig,
            Performative::Transfer(transfer),
            &message(n).encode().unwrap(),
        );
    }
    assert_eq!(rig.detach_cause(end), condition::NOT_IMPLEMENTED);
    assert_eq!(numbers(&rig.empty("q")), [0]);
}

#[test]
fn a_rollback_applies_the_default_outcome() {
    for (default_outcome, count) in [(Some(Outcome::Released), 0), (None, 1)] {
        let rig = &mut Rig::new("", None);
        rig.fill("q", [message(0)]);
        let coordinator = rig.coordinator(0);
        let id = rig.declare(coordinator);
        let end = rig.consumer(
            Source {
                default_outcome,
                ..source("q")
            },
            2,
        );
        let got = rig.take(end);
        rig.answer_in(Some(&id), &got, Outcome::Accepted);
        rig.discharge(coordinator, &id, true);
        assert_eq!(rig.take(end)[0].count(), count);
    }
}

#[test]
fn a_receiver_with_no_source_resumes_its_subscription() {
    everywhere("", |rig| {
        let asked = topic_where("t", "n > 0");
        rig.register("s", asked.clone());
        rig.publish("t", (0..2).map(message));
        let mut by_name = durable("s", asked.clone());
        by_name.source = None;
        let end = rig.attach(0, by_name);
        let given = rig.ends[end].answer.clone().unwrap().source.unwrap();
        assert_eq!((given.address, given.filter), (asked.address, asked.filter));
        assert_eq!(numbers(&rig.consume(end)), [1]);
        rig.detach(end);
        rig.assert_nothing_left();
    });
}

#[test]
fn unsubscribing_from_a_shared_subscription_in_use_fails() {
    let rig = &mut Rig::new("", None);
    let mut shared = topic("t");
    shared.capabilities.0.push("shared".into());
    let active = rig.attach(0, durable("s|2", shared));
    let end = rig.unsubscribe(0, "s");
    assert_eq!(rig.detach_cause(end), condition::RESOURCE_LOCKED);
    rig.publish("t", [message(0)]);
    assert_eq!(numbers(&rig.consume(active)), [0]);
}
