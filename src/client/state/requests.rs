//! Requests, and matching their replies as those come to the client's own inbox.

use std::collections::{BTreeMap, HashMap, VecDeque};

use slab::Slab;

use super::consumer::Purpose;
use super::{Child, Report, SendOptions, State, Want, closed};
use crate::amqp::{Outcome, Writer};
use crate::client::Counter;
use crate::config::Options;
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind, Field, Message};

enum Progress {
    /// Until the inbox is there, and the producer has room.
    Unsent(Box<Message>),
    /// With this sequence.
    Sent(u64),
    Over(Result<Box<Message>>),
}

struct Request {
    producer: usize,
    /// Its encoded id and correlation id: responders answer with either.
    keys: Vec<Vec<u8>>,
    progress: Progress,
}

#[derive(Default)]
pub struct Requests {
    all: Slab<Request>,
    by_key: HashMap<Vec<u8>, usize>,
    /// By producer, in order. No line is empty.
    unsent: BTreeMap<usize, VecDeque<usize>>,
    session: Option<usize>,
    /// The producer that holds the temporary queue for replies, and its consumer.
    queue: Option<usize>,
    queue_consumer: Option<usize>,
    /// The consumer of every topic under the client's reply prefix.
    topic_consumer: Option<usize>,
}

impl Requests {
    fn leave_line(&mut self, producer: usize, index: usize) {
        let line = self.unsent.entry(producer).or_default();
        if let Some(position) = line.iter().position(|other| *other == index) {
            line.remove(position);
        }
        if line.is_empty() {
            self.unsent.remove(&producer);
        }
    }
}

fn key(message: &Message, field: Field) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    key.put_value(&message.get(field).ok()??);
    Some(key)
}

impl State {
    /// Takes a copy of a request, to be sent as soon as it can be.
    pub fn open_request(&mut self, producer: usize, message: &Message) -> Result<usize> {
        self.producers[producer].link.check()?;
        if self.producers[producer].transaction.is_some() {
            return Err(error!(
                IllegalState,
                "a request in a transaction would not be sent before its reply"
            ));
        }
        let mut request = Box::new(message.clone());
        request.make_writable();
        if !request.has(Field::Id)? {
            let id = format!("ID:{:016x}{:016x}", { self.nonce }, self.next_number());
            request.set(Field::Id, id.as_str())?;
        }
        if !request.has(Field::CorrelationId)? {
            request.set(
                Field::CorrelationId,
                request.get(Field::Id)?.unwrap_or_default(),
            )?;
        }
        let keys: Vec<_> = [Field::Id, Field::CorrelationId]
            .into_iter()
            .filter_map(|f| key(&request, f))
            .collect();
        let requests = &mut self.requests;
        if keys.iter().any(|key| requests.by_key.contains_key(key)) {
            return Err(error!(
                InvalidArgument,
                "a request with this id or correlation_id awaits its reply already"
            ));
        }
        let index = requests.all.vacant_key();
        requests
            .by_key
            .extend(keys.iter().map(|key| (key.clone(), index)));
        requests
            .unsent
            .entry(producer)
            .or_default()
            .push_back(index);
        let progress = Progress::Unsent(request);
        Ok(requests.all.insert(Request {
            producer,
            keys,
            progress,
        }))
    }

    /// Sends the requests that can be sent, in order.
    pub(super) fn send_requests(&mut self) {
        let mut from = 0;
        while let Some((&producer, line)) = self.requests.unsent.range(from..).next() {
            let index = line[0];
            match self.send_request(index) {
                Ok(false) => from = producer + 1,
                Ok(true) => {}
                Err(cause) => self.finish_request(index, Err(cause)),
            }
        }
    }

    /// False if it has to wait. Otherwise it leaves its line, here or when it is finished.
    fn send_request(&mut self, index: usize) -> Result<bool> {
        let Request {
            producer,
            progress: Progress::Unsent(message),
            ..
        } = &self.requests.all[index]
        else {
            unreachable!("only unsent requests are in line");
        };
        let (producer, has_suffix) = (*producer, message.has(Field::ReplyToSuffix)?);
        let inbox = if has_suffix {
            self.topic_inbox()?
        } else {
            self.queue_inbox()?
        };
        let Some(inbox) = inbox.filter(|_| self.is_met(Want::Room(producer, None))) else {
            return Ok(false);
        };
        let progress = std::mem::replace(&mut self.requests.all[index].progress, Progress::Sent(0));
        let Progress::Unsent(mut message) = progress else {
            return Ok(true);
        };
        self.requests.leave_line(producer, index);
        if !has_suffix {
            message.set(Field::ReplyTo, &inbox)?;
        }
        let options = SendOptions {
            report: Report::Caller,
            ..SendOptions::default()
        };
        let receipt = self.post(producer, &message, options)?;
        self.requests.all[index].progress = Progress::Sent(receipt.sequence);
        Ok(true)
    }

    fn inbox_session(&mut self) -> Result<usize> {
        let session = match self.requests.session {
            Some(session) => session,
            None => self.open_session(&"acknowledge=duplicates_ok,prefetch=1000".parse()?)?,
        };
        Ok(*self.requests.session.insert(session))
    }

    /// The temporary queue for replies, once it can take them.
    fn queue_inbox(&mut self) -> Result<Option<Destination>> {
        let session = self.inbox_session()?;
        let queue = match self.requests.queue {
            Some(queue) => queue,
            None => self.open_temporary(session, DestinationKind::TemporaryQueue)?,
        };
        self.requests.queue = Some(queue);
        if let Err(cause) = self.producers[queue].link.check() {
            let consumer = self.requests.queue_consumer.take().map(Child::Consumer);
            let queue = self.requests.queue.take().map(Child::Producer);
            consumer
                .into_iter()
                .chain(queue)
                .for_each(|child| self.discard(child));
            return Err(cause.context("no queue for replies"));
        }
        if !self.producers[queue].link.is_attached() {
            return Ok(None);
        }
        let inbox = self.temporary_destination(queue)?;
        self.listen(inbox, |requests| &mut requests.queue_consumer)
    }

    fn topic_inbox(&mut self) -> Result<Option<Destination>> {
        let inbox = Destination::new(DestinationKind::Topic, format!("{}/>", self.reply_prefix))?;
        self.listen(inbox, |requests| &mut requests.topic_consumer)
    }

    /// Gives `inbox` back once the consumer in `place` is attached to it.
    fn listen(
        &mut self,
        inbox: Destination,
        place: fn(&mut Requests) -> &mut Option<usize>,
    ) -> Result<Option<Destination>> {
        let index = match *place(&mut self.requests) {
            Some(index) => index,
            None => self
                .inbox_session()
                .and_then(|session| self.open_consumer(session, &inbox, &Options::new()))?,
        };
        let consumer = &mut self.consumers[index];
        consumer.settings.purpose = Purpose::Replies;
        let is_attached = consumer.link.check().map(|()| consumer.link.is_attached());
        *place(&mut self.requests) = is_attached.is_ok().then_some(index);
        let is_attached = is_attached.inspect_err(|_| self.discard(Child::Consumer(index)))?;
        Ok(is_attached.then_some(inbox))
    }

    /// Hands each reply to its request. One that nobody waits for any longer is dropped.
    pub(super) fn take_replies(&mut self, consumer: usize) {
        let mut reply = Message::new();
        while let Some(id) = self.consumers[consumer].load_next(&mut reply) {
            self.consumers[consumer].counted[Counter::Acknowledged] += 1;
            if let Some(id) = id {
                self.connection.settle(
                    self.consumers[consumer].link.id,
                    id,
                    &Outcome::Accepted.into(),
                );
            }
            self.rename_for_application(&mut reply);
            if let Some(index) =
                key(&reply, Field::CorrelationId).and_then(|key| self.requests.by_key.get(&key))
            {
                self.finish_request(*index, Ok(Box::new(std::mem::take(&mut reply))));
            }
        }
    }

    /// Fails the requests whose sends have failed.
    pub(super) fn collect_refused_requests(&mut self, producer: usize) {
        let sent = self
            .requests
            .all
            .iter()
            .filter(|(_, request)| request.producer == producer);
        let refused = sent.filter_map(|(index, request)| match request.progress {
            Progress::Sent(sequence) => {
                Some((index, self.producers[producer].take_refusal(sequence)?))
            }
            _ => None,
        });
        for (index, cause) in Vec::from_iter(refused) {
            self.finish_request(index, Err(cause));
        }
    }

    fn finish_request(&mut self, index: usize, result: Result<Box<Message>>) {
        self.stirred.push(Child::Request(index));
        let Requests { all, by_key, .. } = &mut self.requests;
        let request = &mut all[index];
        request
            .keys
            .drain(..)
            .for_each(|key| _ = by_key.remove(&key));
        let producer = request.producer;
        match std::mem::replace(&mut request.progress, Progress::Over(result)) {
            Progress::Unsent(_) => self.requests.leave_line(producer, index),
            Progress::Sent(sequence) => _ = self.abandon(producer, sequence),
            Progress::Over(_) => {}
        }
    }

    /// Has the driver look at those who wait for a producer's requests, or for any.
    pub(super) fn stir_requests(&mut self, producer: Option<usize>) {
        let all = self.requests.all.iter();
        let chosen = all.filter(|(_, request)| producer.is_none_or(|it| it == request.producer));
        self.stirred.extend(chosen.map(|(i, _)| Child::Request(i)));
    }

    pub(super) fn cancel_request(&mut self, index: usize) {
        self.finish_request(index, Err(closed("request")));
    }

    pub(super) fn forget_request(&mut self, index: usize) {
        self.requests.all.remove(index);
    }

    pub(super) fn is_request_over(&self, index: usize) -> bool {
        self.request_result(index) != Ok(false)
    }

    /// Whether its reply has come, or why none will.
    pub(super) fn request_result(&self, index: usize) -> Result<bool> {
        let request = &self.requests.all[index];
        match &request.progress {
            Progress::Over(result) => result.as_ref().map(|_| true).map_err(Clone::clone),
            _ => self.producers[request.producer]
                .link
                .check()
                .map(|()| false),
        }
    }

    /// The result of waiting for a request to be ready.
    pub fn take_reply(&mut self, index: usize) -> Result<Message> {
        self.request_result(index)?;
        let taken = Progress::Over(Err(error!(IllegalState, "the reply has been taken")));
        match std::mem::replace(&mut self.requests.all[index].progress, taken) {
            Progress::Over(reply) => reply.map(|reply| *reply),
            _ => Err(error!(IllegalState, "the reply has not come")),
        }
    }
}
