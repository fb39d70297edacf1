//! What the bus makes of connections, links and addresses.

use super::rig::*;
use crate::amqp::{Open, Transmission};

fn address_of(rig: &Rig, end: usize) -> String {
    match &rig.ends[end].answer.as_ref().unwrap().target {
        Some(TargetOrCoordinator::Target(target)) => target.address.clone().unwrap(),
        other => panic!("no target: {other:?}"),
    }
}

/// A message with only a `to`, which a [`Message`] gets from being sent.
fn addressed(queue: &str) -> Vec<u8> {
    use crate::amqp::{Writer, code};
    let fields = vec![Value::Null, Value::Null, Value::String(queue.into())];
    let mut encoded = Vec::new();
    encoded.put_value(&Value::described(code::PROPERTIES, Value::List(fields)));
    encoded
}

#[test]
fn refused_links_name_the_cause_and_leave_nothing() {
    let rig = &mut Rig::new("auto_create = false\n[[queue]]\nname = 'q'", None);
    let topic = Source {
        capabilities: ["topic"].into(),
        ..source("a/>/b")
    };
    for (attach, cause) in [
        (to("typo"), condition::NOT_FOUND),
        (to(""), condition::INVALID_FIELD),
        (receiving(source("typo")), condition::NOT_FOUND),
        (receiving(topic), condition::INVALID_FIELD),
        (
            receiving(selecting("q", "n = = 1")),
            condition::INVALID_FIELD,
        ),
        (
            Attach {
                role: Role::Receiver,
                ..Attach::default()
            },
            condition::NOT_FOUND,
        ),
    ] {
        let end = rig.attach(0, attach);
        assert_eq!(rig.detach_cause(end), cause);
    }
    rig.fill("q", [message(0)]);
    assert_eq!(rig.empty("q").len(), 1);
    rig.assert_nothing_left();
}

#[test]
fn a_temporary_queue_is_private_and_goes_with_its_link() {
    everywhere("", |rig| {
        let owner = rig.attach(
            0,
            sending(Target {
                dynamic: true,
                ..Target::default()
            }),
        );
        let (name, other) = (address_of(rig, owner), rig.connect());
        let thief = rig.attach(other, receiving(source(&name)));
        assert_eq!(rig.detach_cause(thief), condition::RESOURCE_LOCKED);
        let (producer, coordinator) = (rig.attach(other, to(&name)), rig.coordinator(other));
        (0..3).for_each(|n| _ = rig.send(producer, &message(n)));
        let id = rig.declare(coordinator);
        rig.send_in(Some(&id), producer, &message(3));
        let consumer = rig.consumer(source(&name), 1);
        assert_eq!(numbers(&rig.take(consumer)), [0]);

        rig.detach(owner);
        assert_eq!(rig.detach_cause(producer), condition::RESOURCE_DELETED);
        assert_eq!(rig.detach_cause(consumer), condition::RESOURCE_DELETED);
        assert_eq!(
            rig.discharge(coordinator, &id, false),
            Some(Outcome::Accepted)
        );
        let late = rig.producer(&name);
        assert_eq!(rig.detach_cause(late), condition::NOT_FOUND);
        rig.assert_nothing_left();
    });
}

#[test]
fn a_link_with_no_address_routes_each_message() {
    everywhere("auto_create = false\n[[queue]]\nname = 'q'", |rig| {
        let relay = rig.attach(0, sending(Target::default()));
        rig.post(relay, &addressed("typo"), b"tag", None);
        assert_eq!(rejection(&rig.last_outcome(relay)).0, condition::NOT_FOUND);
        assert_eq!(
            rejection(&rig.send(relay, &message(0))).0,
            condition::INVALID_FIELD
        );
        rig.post(relay, &addressed("q"), b"tag", None);
        assert_eq!(rig.last_outcome(relay), Some(Outcome::Accepted));
        assert_eq!(rig.empty("q").len(), 1);
    });
}

#[test]
fn a_malformed_message_is_rejected_or_ends_a_link_that_takes_no_outcomes() {
    let rig = &mut Rig::new("", None);
    let producer = rig.producer("q");
    rig.post(producer, b"not AMQP", b"tag", None);
    assert_eq!(
        rejection(&rig.last_outcome(producer)).0,
        condition::DECODE_ERROR
    );
    let (connection, link) = rig.link(producer);
    let payload = b"not AMQP"[..].into();
    connection.send(
        link,
        Transmission {
            tag: b"",
            token: None,
            transaction: None,
            payload,
        },
    );
    rig.settle();
    assert_eq!(rig.detach_cause(producer), condition::DECODE_ERROR);
    rig.assert_nothing_left();
}

#[test]
fn a_message_cannot_claim_another_user() {
    let rig = &mut Rig::new("", None);
    let client = rig.connect_as(Some("ana"), Open::default());
    let producer = rig.attach(client, to("q"));
    let from = |user| with(0, |message| message.set_user_id(user));
    assert_eq!(
        rejection(&rig.send(producer, &from("bo"))).0,
        condition::UNAUTHORIZED_ACCESS
    );
    assert_eq!(rig.send(producer, &from("ana")), Some(Outcome::Accepted));
    assert_eq!(rig.send(producer, &message(1)), Some(Outcome::Accepted));
}

#[test]
fn a_sole_connection_keeps_its_container_id_until_it_goes() {
    let rig = &mut Rig::new("", None);
    let plain = Open {
        container_id: "app".into(),
        ..Open::default()
    };
    let sole = Open {
        desired_capabilities: ["sole-connection-for-container"].into(),
        ..plain.clone()
    };
    let first = rig.connect_as(None, sole.clone());
    for open in [plain, sole.clone()] {
        let second = rig.connect_as(None, open);
        let error = rig.clients[second].closed.clone().unwrap().unwrap();
        assert_eq!(error.condition.0, condition::INVALID_FIELD);
        rig.cut(second);
    }
    rig.cut(first);
    let third = rig.connect_as(None, sole);
    assert_eq!(rig.clients[third].closed, None);
}

#[test]
fn ending_a_session_returns_what_its_links_held() {
    everywhere("", |rig| {
        rig.fill("q", [message(0)]);
        let other = rig.connect();
        let consumer = rig.attach(other, receiving(source("q")));
        assert_eq!(rig.pull(consumer, 1).len(), 1);
        let Client {
            connection,
            session,
            ..
        } = &mut rig.clients[other];
        connection.end(session.unwrap(), None);
        assert_eq!(rig.empty("q")[0].count(), 1);
        rig.assert_nothing_left();
    });
}

#[test]
fn nothing_is_taken_after_a_close_that_is_still_to_be_answered() {
    use crate::amqp::{Close, Performative, Transfer};
    let rig = &mut Rig::new("", Some(Disk::default()));
    let producer = rig.producer("q");
    rig.syncs = false;
    rig.send(producer, &message(0));
    let transfer = Transfer {
        delivery_id: Some(1),
        ..Transfer::default()
    };
    for frame in [
        Performative::Close(Close::default()),
        Performative::Transfer(transfer),
    ] {
        let encoded = message(1).encode().unwrap();
        rig.broker
            .handle(rig.clients[0].peer.unwrap(), 0, &frame, encoded[..].into());
    }
    rig.sync();
    rig.syncs = true;
    rig.crash();
    assert_eq!(numbers(&rig.empty("q")), [0]);
}

#[test]
fn an_answer_promises_no_longer_life_than_the_bus_gives() {
    use crate::amqp::{Fields, code};
    let policy = |code| {
        let policy = Value::described(code, Value::List(Vec::new()));
        Fields(vec![("lifetime-policy".into(), policy)])
    };
    let rig = &mut Rig::new("", None);
    let asked = Source {
        dynamic: true,
        expiry_policy: Some("never".into()),
        timeout: Some(60),
        dynamic_node_properties: policy(code::DELETE_ON_CLOSE + 1),
        ..Source::default()
    };
    let end = rig.attach(0, receiving(asked));
    let given = rig.ends[end].answer.clone().unwrap().source.unwrap();
    assert_eq!(
        (
            given.expiry_policy,
            given.timeout,
            given.dynamic_node_properties
        ),
        (
            Some("link-detach".into()),
            None,
            policy(code::DELETE_ON_CLOSE)
        )
    );
}
