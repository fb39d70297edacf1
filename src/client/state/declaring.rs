//! The management requests that make a RabbitMQ queue or subscription exist, or delete one.

use super::broker::percent_encoded;
use crate::amqp::Value;
use crate::error::{Error, ErrorKind, Result, error};

const DEAD_LETTERS: &str = "DLQ";
const TOPIC_EXCHANGE: &str = "amq.topic";
/// A queue argument of our own: the binding key of the subscription that the queue is.
const TOPIC: &str = "x-ferrymq-topic";
/// Another: the deliveries after which consumers reject a message. The broker's own limit also
/// counts a prefetch that is handed back, and so would dead-letter messages that nobody has seen.
const MAX_DELIVERIES: &str = "x-ferrymq-max-deliveries";
/// The longest name of a queue, and the longest binding key, in bytes.
const MAX_NAME: usize = 255;

/// How long a queue lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Durable,
    /// Until its last consumer leaves.
    Shared,
    /// Until its one consumer, or the connection, ends.
    Private,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Find,
    Delete,
    FindDeadLetters,
    CreateDeadLetters,
    Create,
    Bind,
}

pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub body: Value,
}

pub enum Answer {
    Status(u16, Value),
    /// The user lacks a permission.
    Denied(Error),
}

/// A series of requests about one queue.
#[derive(Clone)]
pub struct Task {
    pub queue: String,
    /// `None` if it is to be deleted.
    pub life: Option<Life>,
    binding_key: Option<String>,
    step: Step,
    has_found_dead_letters: bool,
    /// What the queue was found to ask of its consumers.
    pub max_deliveries: Option<u32>,
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let entries = entries.into_iter().map(|(key, value)| (text(key), value));
    Value::Map(entries.collect())
}

fn entry<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    let Value::Map(entries) = map else {
        return None;
    };
    let found = entries.iter().find(|(name, _)| name.as_str() == Some(key));
    found.map(|(_, value)| value)
}

fn argument<'a>(queue: &'a Value, name: &str) -> Option<&'a Value> {
    entry(entry(queue, "arguments")?, name)
}

impl Task {
    /// Makes a queue exist, bound to a topic if there is a key. With no `life` it deletes one.
    pub fn new(queue: String, life: Option<Life>, binding_key: Option<String>) -> Result<Self> {
        let mut names = binding_key.iter().chain(Some(&queue));
        if let Some(name) = names.find(|name| name.len() > MAX_NAME) {
            return Err(error!(
                InvalidArgument,
                "{name:?} is past RabbitMQ's limit of {MAX_NAME} bytes"
            ));
        }
        Ok(Self {
            queue,
            life,
            binding_key,
            step: Step::Find,
            has_found_dead_letters: false,
            max_deliveries: None,
        })
    }

    pub fn request(&self) -> Request {
        let path = |queue| format!("/queues/{}", percent_encoded(queue));
        let (method, path, body) = match self.step {
            Step::Find => ("GET", path(&self.queue), Value::Null),
            Step::Delete => ("DELETE", path(&self.queue), Value::Null),
            Step::FindDeadLetters => ("GET", path(DEAD_LETTERS), Value::Null),
            Step::CreateDeadLetters => {
                let settings = map([("arguments", map(quorum_arguments()))]);
                ("PUT", path(DEAD_LETTERS), settings)
            }
            Step::Create => ("PUT", path(&self.queue), self.settings()),
            Step::Bind => {
                let key = self.binding_key.as_deref().unwrap_or_default();
                let binding = map([
                    ("source", text(TOPIC_EXCHANGE)),
                    ("destination_queue", text(&self.queue)),
                    ("binding_key", text(key)),
                    ("arguments", map([])),
                ]);
                ("POST", "/bindings".into(), binding)
            }
        };
        Request { method, path, body }
    }

    fn settings(&self) -> Value {
        let is_durable = self.life == Some(Life::Durable);
        let mut arguments = match is_durable {
            true => quorum_arguments(),
            // The broker deletes it only after a first consumer, who may never come.
            false => vec![
                ("x-queue-type", text("classic")),
                ("x-expires", Value::Long(60_000)),
            ],
        };
        arguments.extend(self.binding_key.as_deref().map(|key| (TOPIC, text(key))));
        let keeps_dead_letters = self.queue != DEAD_LETTERS;
        if keeps_dead_letters {
            arguments.push(("x-dead-letter-exchange", text("")));
            arguments.push(("x-dead-letter-routing-key", text(DEAD_LETTERS)));
        }
        if keeps_dead_letters && is_durable {
            // The broker then holds them for as long as their queue is missing.
            arguments.push(("x-dead-letter-strategy", text("at-least-once")));
        }
        if self.has_found_dead_letters && is_durable {
            arguments.push((MAX_DELIVERIES, Value::Long(10)));
        }
        let is_private = self.life == Some(Life::Private);
        map([
            ("durable", Value::Bool(!is_private)),
            ("exclusive", Value::Bool(is_private)),
            ("auto_delete", Value::Bool(!is_durable)),
            ("arguments", map(arguments)),
        ])
    }

    /// Takes the answer to [`Self::request`], and says whether another request follows.
    pub fn take(&mut self, answer: Answer) -> Result<bool> {
        use Answer::{Denied, Status};
        let creation = match self.queue == DEAD_LETTERS {
            true => Step::Create,
            false => Step::FindDeadLetters,
        };
        let binding = self.binding_key.as_ref().map(|_| Step::Bind);
        let is_kept = self.life.is_some();
        let next = match (self.step, answer) {
            (Step::Find, Status(200, queue)) if is_kept && !self.has_other_topic(&queue) => {
                self.note_limit(&queue);
                binding
            }
            (Step::Find, Status(200, queue)) => {
                if entry(&queue, "consumer_count") != Some(&Value::UInt(0)) {
                    let other = if is_kept { " of another topic" } else { "" };
                    let queue = &self.queue;
                    return Err(error!(
                        IllegalState,
                        "the subscription {queue:?} has an active consumer{other}"
                    ));
                }
                Some(Step::Delete)
            }
            (Step::Find, Status(404, _)) if is_kept => Some(creation),
            // The user may have the right to use it all the same.
            (Step::Find, Denied(_)) if is_kept && binding.is_none() => None,
            (Step::Delete, Status(200, _)) => is_kept.then_some(creation),
            (Step::FindDeadLetters, Status(404, _)) => Some(Step::CreateDeadLetters),
            (Step::FindDeadLetters | Step::CreateDeadLetters, Status(200 | 201 | 409, _)) => {
                self.has_found_dead_letters = true;
                Some(Step::Create)
            }
            (Step::FindDeadLetters | Step::CreateDeadLetters, Denied(cause)) => {
                let queue = &self.queue;
                tracing::warn!("the dead letters of {queue:?} need {DEAD_LETTERS:?}: {cause}");
                Some(Step::Create)
            }
            (Step::Create, Status(200 | 201, queue)) => {
                self.note_limit(&queue);
                binding
            }
            // Somebody else was quicker, with other settings.
            (Step::Create, Status(409, _)) => binding,
            (Step::Bind, Status(204, _)) => None,
            (_, answer) => return Err(self.failure(answer)),
        };
        self.step = next.unwrap_or(Step::Find);
        Ok(next.is_some())
    }

    fn has_other_topic(&self, queue: &Value) -> bool {
        let topics = argument(queue, TOPIC).zip(self.binding_key.as_deref());
        topics.is_some_and(|(theirs, ours)| theirs.as_str() != Some(ours))
    }

    fn note_limit(&mut self, queue: &Value) {
        self.max_deliveries = match argument(queue, MAX_DELIVERIES) {
            Some(Value::Long(limit @ 1..)) => (*limit).try_into().ok(),
            _ => None,
        };
    }

    fn failure(&self, answer: Answer) -> Error {
        let cause = match answer {
            Answer::Denied(cause) => cause,
            Answer::Status(status, body) => {
                let kind = match status {
                    404 => ErrorKind::NotFound,
                    500.. => ErrorKind::Connection,
                    _ => ErrorKind::Rejected,
                };
                let words = body.as_str().unwrap_or("refused");
                Error::new(kind, format!("{words} (status {status})"))
            }
        };
        let verb = self.life.map_or("delete", |_| "declare");
        cause.context(format_args!("cannot {verb} the queue {:?}", self.queue))
    }
}

fn quorum_arguments() -> Vec<(&'static str, Value)> {
    vec![
        ("x-queue-type", text("quorum")),
        ("x-overflow", text("reject-publish")),
        // With no limit at all, what is handed back would go to the end of the queue.
        ("x-delivery-limit", Value::Long(i32::MAX.into())),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The requests that these statuses lead to, with 0 for a denial, and the last one's body.
    fn run(statuses: &[u16]) -> Result<(Vec<String>, Value)> {
        let mut task = Task::new("q".into(), Some(Life::Durable), None)?;
        let (mut requests, mut last) = (Vec::new(), Value::Null);
        for (position, status) in statuses.iter().enumerate() {
            let request = task.request();
            requests.push(format!("{} {}", request.method, request.path));
            last = request.body;
            let goes_on = task.take(match status {
                0 => Answer::Denied(error!(Unauthorized, "no")),
                _ => Answer::Status(*status, Value::Null),
            })?;
            assert_eq!(goes_on, position + 1 < statuses.len());
        }
        Ok((requests, last))
    }

    #[test]
    fn a_queue_that_exists_or_cannot_be_seen_is_left_alone() {
        assert_eq!(run(&[200]).unwrap().0, ["GET /queues/q"]);
        assert_eq!(run(&[0]).unwrap().0, ["GET /queues/q"]);
        assert_eq!(run(&[404, 200, 409]).unwrap().0[2], "PUT /queues/q");
    }

    #[test]
    fn consumers_reject_only_where_dead_letters_are_sure_to_be_seen() {
        let limit = |statuses| argument(&run(statuses).unwrap().1, MAX_DELIVERIES).cloned();
        assert_eq!(limit(&[404, 404, 201, 201]), Some(Value::Long(10)));
        assert_eq!(limit(&[404, 404, 0, 201]), None);
    }

    #[test]
    fn dead_letters_are_held_for_a_queue_that_the_user_may_not_see_or_make() {
        for statuses in [&[404, 0, 201][..], &[404, 404, 0, 201]] {
            let (_, settings) = run(statuses).unwrap();
            let set = |name| argument(&settings, name).and_then(Value::as_str);
            assert_eq!(set("x-dead-letter-routing-key"), Some(DEAD_LETTERS));
            assert_eq!(set("x-dead-letter-strategy"), Some("at-least-once"));
        }
    }

    #[test]
    fn a_queue_that_may_not_be_made_is_named() {
        let error = run(&[404, 200, 0]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unauthorized);
        assert!(error.message().contains("cannot declare the queue \"q\""));
    }
}
