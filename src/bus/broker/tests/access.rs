//! Rights, on links that our own client does not use in this way.

use super::rig::*;
use crate::amqp::{Outcome, Target, condition};
use crate::bus::users::Rights;

#[test]
fn the_link_that_makes_a_temporary_destination_gives_no_right_to_send() {
    everywhere("", |rig| {
        for (kind, may_reply) in [
            ("temporary-queue", false),
            ("temporary-topic", false),
            ("temporary-queue", true),
            ("temporary-topic", true),
        ] {
            let client = rig.connect();
            let rights = Rights::new("ann", &[], &[], may_reply).unwrap();
            rig.broker
                .restrict(rig.clients[client].peer.unwrap(), rights.into());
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
