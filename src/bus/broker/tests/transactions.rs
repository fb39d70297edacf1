//! Commit and rollback.

use bytes::Bytes;

use super::rig::*;

/// Fills `in`, and in one transaction takes two of its messages and sends two to `a` and `b`.
pub fn begin_transfer(rig: &mut Rig) -> (usize, Bytes) {
    rig.fill("in", (0..3).map(message));
    let coordinator = rig.coordinator(0);
    let id = rig.declare(coordinator);
    rig.clients[0].session = rig.clients[0].connection.begin().ok();
    let consumer = rig.consumer(source("in"), 2);
    let got = rig.take(consumer);
    rig.answer_in(Some(&id), &got, Outcome::Accepted);
    for (queue, n) in [("a", 10), ("b", 11)] {
        let producer = rig.producer(queue);
        assert_eq!(
            rig.send_in(Some(&id), producer, &message(n)),
            Some(Outcome::Accepted)
        );
        rig.detach(producer);
    }
    assert!(rig.empty("a").is_empty());
    (coordinator, id)
}

pub fn contents(rig: &mut Rig) -> [Vec<i32>; 3] {
    ["in", "a", "b"].map(|queue| numbers(&rig.empty(queue)))
}

#[test]
fn a_commit_applies_all_of_its_work_across_sessions() {
    everywhere("", |rig| {
        let (coordinator, id) = begin_transfer(rig);
        assert_eq!(
            rig.discharge(coordinator, &id, false),
            Some(Outcome::Accepted)
        );
        assert_eq!(contents(rig), [[2], [10], [11]]);
        let again = rig.discharge(coordinator, &id, false);
        assert_eq!(rejection(&again).0, condition::TRANSACTION_UNKNOWN_ID);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_client_that_connects_again_ends_its_earlier_connection_and_transaction() {
    everywhere("", |rig| {
        let open = |key: &str| {
            let mut open = crate::amqp::Open::default();
            (open.properties).push(crate::key::PROPERTY, Value::String(key.into()));
            open
        };
        let earlier = rig.connect_as(None, open("7"));
        let coordinator = rig.coordinator(earlier);
        rig.declare(coordinator);
        let other = rig.connect_as(None, open("8"));
        assert!(rig.clients[earlier].closed.is_none());
        let later = rig.connect_as(None, open("7"));
        let closed = [earlier, other, later].map(|client| rig.clients[client].closed.is_some());
        assert_eq!(closed, [true, false, false]);
        assert!(rig.broker.peers.iter().all(|it| it.transactions.is_empty()));
        rig.cut(earlier);
        rig.connect_as(None, open("7"));
        assert!(rig.clients[later].closed.is_some());
    });
}

#[test]
fn a_rollback_or_a_lost_coordinator_puts_messages_back_in_order() {
    let endings: [fn(&mut Rig, usize, &Bytes); 2] = [
        |rig, coordinator, id| {
            assert_eq!(
                rig.discharge(coordinator, id, true),
                Some(Outcome::Accepted)
            )
        },
        |rig, coordinator, _| rig.detach(coordinator),
    ];
    for end in endings {
        everywhere("", |rig| {
            let (coordinator, id) = begin_transfer(rig);
            end(rig, coordinator, &id);
            let back: Vec<_> = rig
                .empty("in")
                .iter()
                .map(|got| (got.n(), got.count()))
                .collect();
            assert_eq!(back, [(0, 1), (1, 1), (2, 0)]);
            rig.assert_nothing_left();
        });
    }
}

#[test]
fn a_transaction_past_its_limit_fails_at_once_and_cannot_commit() {
    everywhere("max_transaction_bytes = 5000", |rig| {
        let (coordinator, id) = begin_transfer(rig);
        let producer = rig.producer("a");
        let outcome = rig.send_in(Some(&id), producer, &sized(12, 5000));
        assert!(rejection(&outcome).1.contains("max_transaction_bytes"));
        let outcome = rig.discharge(coordinator, &id, false);
        assert_eq!(rejection(&outcome).0, condition::TRANSACTION_ROLLBACK);
        assert_eq!(contents(rig), [vec![0, 1, 2], vec![], vec![]]);
    });
}

#[test]
fn a_commit_passes_a_queue_that_has_filled_meanwhile() {
    everywhere("[[queue]]\nname = 'a'\nmax_bytes = 100", |rig| {
        let (coordinator, id) = begin_transfer(rig);
        rig.fill("a", [sized(9, 1000)]);
        assert_eq!(
            rig.discharge(coordinator, &id, false),
            Some(Outcome::Accepted)
        );
        assert_eq!(numbers(&rig.empty("a")), [9, 10]);
    });
}

#[test]
fn another_connection_cannot_use_a_transaction() {
    let rig = &mut Rig::new("", None);
    let (_, id) = begin_transfer(rig);
    let other = rig.connect();
    let (producer, coordinator) = (rig.attach(other, to("a")), rig.coordinator(other));
    for outcome in [
        rig.send_in(Some(&id), producer, &message(0)),
        rig.discharge(coordinator, &id, false),
    ] {
        assert_eq!(rejection(&outcome).0, condition::TRANSACTION_UNKNOWN_ID);
    }
}

#[test]
fn a_transaction_with_a_message_half_sent_cannot_commit() {
    use crate::amqp::{Performative, Transfer};
    let rig = &mut Rig::new("", None);
    let coordinator = rig.coordinator(0);
    let (id, producer) = (rig.declare(coordinator), rig.producer("q"));
    rig.send_in(Some(&id), producer, &message(0));
    let state = DeliveryState {
        transaction: Some(id.clone()),
        outcome: None,
    };
    let half = Performative::Transfer(Transfer {
        handle: 1,
        delivery_id: Some(9),
        more: true,
        state: Some(state.into()),
        ..Transfer::default()
    });
    (rig.broker).handle(rig.clients[0].peer.unwrap(), 0, &half, b"half"[..].into());
    assert_eq!(rig.discharge(coordinator, &id, false), None);
    assert_eq!(
        rig.detach_cause(coordinator),
        condition::TRANSACTION_ROLLBACK
    );
    assert!(rig.empty("q").is_empty());
}

#[test]
fn a_distributed_transaction_and_a_settled_request_are_refused() {
    use crate::amqp::{Control, Transmission, Writer, code};
    let rig = &mut Rig::new("", None);
    let (coordinator, mut global) = (rig.coordinator(0), Vec::new());
    let declare = Value::described(code::DECLARE, Value::List(vec!["xid".into()]));
    global.put_value(&Value::described(code::AMQP_VALUE, declare));
    rig.post(coordinator, &global, b"tag", None);
    assert_eq!(
        rejection(&rig.last_outcome(coordinator)).0,
        condition::DECODE_ERROR
    );

    let ((connection, link), declare) = (rig.link(coordinator), Control::Declare.encode());
    let settled = Transmission {
        tag: b"tag",
        token: None,
        transaction: None,
        payload: declare[..].into(),
    };
    connection.send(link, settled);
    rig.settle();
    assert_eq!(rig.detach_cause(coordinator), condition::ILLEGAL_STATE);
}
