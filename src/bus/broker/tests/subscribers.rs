//! Short ways to publish and subscribe on the rig.

pub use super::rig::*;
use crate::amqp::{Open, code};

pub fn topic(pattern: &str) -> Source {
    Source {
        capabilities: ["topic"].into(),
        ..source(pattern)
    }
}

pub fn topic_where(pattern: &str, selector: &str) -> Source {
    Source {
        capabilities: ["topic"].into(),
        ..selecting(pattern, selector)
    }
}

pub fn durable(name: &str, source: Source) -> Attach {
    Attach {
        name: name.into(),
        ..receiving(Source {
            durable: Some(2),
            ..source
        })
    }
}

pub fn no_local(mut source: Source) -> Source {
    let filter = Value::described(code::NO_LOCAL_FILTER, Value::Null);
    source.filter.push("no-local", filter);
    source
}

pub fn asking(source: Source, properties: &[(&str, Value)]) -> Attach {
    let mut attach = receiving(source);
    for (name, value) in properties {
        let name = format!("ferrymq:{name}");
        attach.properties.push(&name, value.clone());
    }
    attach
}

pub fn text(text: &str) -> Value {
    Value::String(text.into())
}

pub fn to_topic(name: &str) -> Attach {
    sending(Target {
        address: Some(name.into()),
        capabilities: ["topic"].into(),
        ..Target::default()
    })
}

pub fn direct(mut message: Message) -> Message {
    message.set_reliability(Reliability::BestEffort).unwrap();
    message
}

impl Rig {
    pub fn connect_named(&mut self, client_id: &str) -> usize {
        let open = Open {
            container_id: client_id.into(),
            ..Open::default()
        };
        self.connect_as(None, open)
    }

    /// Sends messages in one go, and checks that all are accepted.
    pub fn publish(&mut self, name: &str, messages: impl IntoIterator<Item = Message>) {
        self.send_all(to_topic(name), messages);
    }

    /// Receives and acknowledges all that a consumer can have.
    pub fn consume(&mut self, end: usize) -> Vec<Got> {
        let got = self.pull(end, 1_000_000);
        self.answer(&got, Outcome::Accepted);
        got
    }

    /// Detaches without closing, which leaves a durable subscription in place.
    pub fn leave(&mut self, end: usize) {
        let (connection, link) = self.link(end);
        connection.detach(link, false, None);
        self.settle();
    }

    /// Starts a durable subscription with no consumer.
    pub fn register(&mut self, name: &str, source: Source) {
        let end = self.attach(0, durable(name, source));
        self.leave(end);
    }

    /// The link that has asked for a durable subscription's end.
    pub fn unsubscribe(&mut self, client: usize, name: &str) -> usize {
        let attach = Attach {
            name: name.into(),
            role: Role::Receiver,
            ..Attach::default()
        };
        let end = self.attach(client, attach);
        self.detach(end);
        end
    }

    #[track_caller]
    pub fn assert_refused(&mut self, client: usize, attach: Attach, condition: &str, cause: &str) {
        let end = self.attach(client, attach);
        let error = self.ends[end].detached.clone().flatten().unwrap();
        assert_eq!(error.condition.0, condition, "{error:?}");
        assert!(
            error.description.as_ref().unwrap().contains(cause),
            "{error:?}"
        );
    }
}
