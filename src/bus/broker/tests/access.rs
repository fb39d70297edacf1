//! Rights, on links that our own client does not use in this way.

use super::subscribers::*;
use crate::amqp::{Writer, code};
use crate::bus::users::Rights;

fn log_in(rig: &mut Rig, rights: Rights) -> usize {
    let client = rig.connect();
    let peer = rig.clients[client].peer.unwrap();
    rig.broker.restrict(peer, rights.into());
    client
}

#[test]
fn a_subscription_keeps_its_owner_through_a_crash_and_a_slow_unsubscribe() {
    on_disk("", |rig| {
        let readers = |rig: &mut Rig| {
            let rights = |user| Rights::new(user, &[], &["topic://t".into()], false).unwrap();
            ["ann", "bob"].map(|user| log_in(rig, rights(user)))
        };
        let [ann, bob] = readers(rig);
        let first = rig.attach(bob, durable("s", topic("t")));
        rig.leave(first);
        let look_up = Attach {
            name: "s|".into(),
            role: Role::Receiver,
            ..Attach::default()
        };
        let slow = rig.attach(bob, look_up);
        let overtaking = rig.unsubscribe(bob, "s");
        assert_eq!(rig.detach_cause(overtaking), condition::RESOURCE_LOCKED);
        let early = durable("s", topic("t"));
        rig.assert_refused(ann, early, condition::UNAUTHORIZED_ACCESS, "another user");
        rig.detach(slow);
        let second = rig.attach(ann, durable("s", topic("t")));
        rig.leave(second);
        rig.publish("t", [message(1)]);
        let late = rig.unsubscribe(bob, "s");
        assert_eq!(rig.detach_cause(late), condition::UNAUTHORIZED_ACCESS);

        rig.crash();
        let ([ann, bob], same) = (readers(rig), || durable("s", topic("t")));
        rig.assert_refused(bob, same(), condition::UNAUTHORIZED_ACCESS, "another user");
        let resumed = rig.attach(ann, same());
        assert_eq!(numbers(&rig.consume(resumed)), [1]);
    });
}

#[test]
fn a_reply_address_is_judged_as_any_receiver_might_read_it() {
    let rig = &mut Rig::new("", None);
    let send = ["q*", "topic://t", "topic://q-both"].map(String::from);
    let ann = log_in(rig, Rights::new("ann", &send, &[], false).unwrap());
    let (on_queue, on_topic) = (rig.attach(ann, to("q")), rig.attach(ann, to_topic("t")));
    for (producer, reply_to, refusal) in [
        (on_queue, "q2", None),
        (on_topic, "q-both", None),
        (on_topic, "queue://q2", None),
        (on_topic, "q2", Some("may not send to the topic")),
        (on_topic, "t", Some("may not send to the queue")),
        (on_queue, "payroll\n", Some("control characters")),
    ] {
        let mut properties = vec![Value::Null; 4];
        properties.push(text(reply_to));
        let mut encoded = Vec::new();
        encoded.put_value(&Value::described(code::PROPERTIES, Value::List(properties)));
        encoded.put_value(&Value::described(code::AMQP_VALUE, Value::Null));
        rig.post(producer, &encoded, b"tag", None);
        let outcome = rig.last_outcome(producer);
        match refusal {
            None => assert_eq!(outcome, Some(Outcome::Accepted), "{reply_to}"),
            Some(words) => assert!(rejection(&outcome).1.contains(words), "{outcome:?}"),
        }
    }
}

#[test]
fn the_link_that_makes_a_temporary_destination_gives_no_right_to_send() {
    everywhere("", |rig| {
        for (kind, may_reply) in [
            ("temporary-queue", false),
            ("temporary-topic", false),
            ("temporary-queue", true),
            ("temporary-topic", true),
        ] {
            let client = log_in(rig, Rights::new("ann", &[], &[], may_reply).unwrap());
            let target = Target {
                dynamic: true,
                capabilities: [kind].into(),
                ..Target::default()
            };
            let owner = rig.attach(client, sending(target));
            let outcome = rig.send(owner, &message(0));
            match may_reply {
                true => assert_eq!(outcome, Some(Outcome::Accepted)),
                false => assert_eq!(rejection(&outcome).0, condition::UNAUTHORIZED_ACCESS),
            }
        }
    });
}
