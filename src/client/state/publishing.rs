//! What a producer asks the broker for, and the names that its messages carry there.

use std::borrow::Cow;
use std::time::Duration;

use super::State;
use super::attachment::{Key, capabilities};
use super::management::Preparation;
use super::producer::{Aim, ProducerState, Settings};
use super::profile::Feature;
use crate::amqp::{
    Attach, Role, SEND_MIXED, SEND_UNSETTLED, Source, Target, TargetOrCoordinator, Value, code,
};
use crate::config::{Options, Scope, WhenFull};
use crate::error::{ErrorKind, Result, error};
use crate::message::{Destination, DestinationKind, Field, Message, StampOptions, Stamper};

impl State {
    /// Starts to attach a producer. One without a destination sends each message to its own.
    pub fn open_producer(
        &mut self,
        session: usize,
        destination: Option<&Destination>,
        options: &Options,
        host_name: impl FnOnce() -> String,
    ) -> Result<usize> {
        let options = self.child_options(session, options, Scope::Producer)?;
        let stamps = self.stamp_options(&options, host_name)?;
        let Some(destination) = destination else {
            self.broker.require(Feature::AnonymousProducers)?;
            let nowhere = Destination::new(DestinationKind::Address, "anywhere")?;
            return self.add_producer(
                session,
                Aim::Anywhere,
                nowhere,
                Target::default(),
                stamps,
                &options,
            );
        };
        let declaration = self.queue_declaration(destination)?;
        let destination = self.for_sending(destination.clone())?;
        let target = Target {
            address: Some(destination.name().into()),
            capabilities: capabilities(&destination, &options)?,
            ..Target::default()
        };
        let index =
            self.add_producer(session, Aim::Fixed, destination, target, stamps, &options)?;
        self.producers[index].link.preparation = declaration.map(Preparation::new);
        Ok(index)
    }

    /// Starts to attach a link that holds a new temporary destination, and sends nothing.
    pub fn open_temporary(&mut self, session: usize, kind: DestinationKind) -> Result<usize> {
        let options = self.child_options(session, &Options::new(), Scope::Producer)?;
        self.broker.require(match kind.is_topic() {
            true => Feature::TemporaryTopics,
            false => Feature::TemporaryQueues,
        })?;
        let unnamed = Destination::new(kind, "new")?;
        let mut target = Target {
            dynamic: true,
            expiry_policy: Some("link-detach".into()),
            capabilities: capabilities(&unnamed, &options)?,
            ..Target::default()
        };
        let policy = Value::described(code::DELETE_ON_CLOSE, Value::List(Vec::new()));
        target
            .dynamic_node_properties
            .push("lifetime-policy", policy);
        // A topic there is only a routing key, so any new one will do.
        if kind.is_topic() && self.broker.declares_queues() {
            let key = format!(
                "ferrymq.temporary.{:016x}-{}",
                { self.nonce },
                self.next_number()
            );
            target = Target {
                address: Some(self.broker.address(kind, &key)),
                ..Target::default()
            };
        }
        self.add_producer(
            session,
            Aim::Temporary,
            unnamed,
            target,
            StampOptions::default(),
            &options,
        )
    }

    fn add_producer(
        &mut self,
        session: usize,
        aim: Aim,
        destination: Destination,
        target: Target,
        stamps: StampOptions,
        options: &Options,
    ) -> Result<usize> {
        let stamper = Stamper::new(&destination, stamps)?;
        let settings = Settings {
            aim,
            max_count: options.send_window().max(1) as usize,
            max_bytes: options.send_window_bytes().max(1),
            send_timeout: options.send_timeout(),
            fails_when_full: options.when_full() == WhenFull::Fail,
            reports_outcomes: options.report_outcomes(),
            stamps_transaction_id: options.stamp_transaction_id(),
        };
        let may_be_direct = aim == Aim::Anywhere || destination.kind().is_topic();
        let mut request = Attach {
            role: Role::Sender,
            snd_settle_mode: Some(if may_be_direct {
                SEND_MIXED
            } else {
                SEND_UNSETTLED
            }),
            // A broker may keep to these, and then has no other way to refuse one message.
            source: Some(Source {
                outcomes: ["amqp:accepted:list", "amqp:rejected:list"].into(),
                ..Source::default()
            }),
            target: Some(TargetOrCoordinator::Target(target)),
            ..Attach::default()
        };
        request.properties.push("ferrymq:tokens", Value::Bool(true));
        if settings.fails_when_full {
            request
                .properties
                .push("ferrymq:when-full", Value::String("fail".into()));
        }
        let link = self.new_link(
            session,
            Key::Producer(self.producers.vacant_key()),
            request,
            options,
        );
        let mut producer = ProducerState::new(link, destination, settings, stamper);
        producer.transaction = self.sessions[session].transaction.as_ref().map(|_| session);
        Ok(self.producers.insert(producer))
    }

    fn stamp_options(
        &self,
        options: &Options,
        host_name: impl FnOnce() -> String,
    ) -> Result<StampOptions> {
        let milliseconds = |duration: &Duration| duration.as_millis() as i64;
        let no_service = || {
            error!(
                InvalidArgument,
                "stamp_sender_service needs the client's option service"
            )
        };
        let service = || options.service().cloned().ok_or_else(no_service);
        Ok(StampOptions {
            ttl: options.ttl().map(milliseconds),
            priority: options.priority().copied(),
            reliability: options.reliability().copied(),
            delivery_delay: options.delivery_delay().map(milliseconds),
            sender_id: options.stamp_sender_id().then(|| self.name.clone()),
            sender_host: options.stamp_sender_host().then(host_name),
            sender_service: options.stamp_sender_service().then(service).transpose()?,
            sequence_numbers: options.stamp_sequence_number(),
            reply_prefix: self.reply_prefix.clone(),
        })
    }

    pub(super) fn on_producer_attached(&mut self, index: usize, answer: &Attach) {
        let producer = &mut self.producers[index];
        let is_restored = producer.link.has_been_attached;
        producer.link.on_attached();
        let limit = answer.max_message_size.filter(|limit| *limit > 0);
        producer.max_message_size = limit
            .and_then(|limit| limit.try_into().ok())
            .unwrap_or(usize::MAX);
        if let (Aim::Temporary, Some(TargetOrCoordinator::Target(target))) =
            (producer.settings.aim, &answer.target)
        {
            producer.address = target.address.clone().unwrap_or_default();
            self.temporaries.insert(producer.address.clone(), index);
            if is_restored {
                self.has_renamed = true;
                self.touched.extend(self.keys());
            }
        }
    }

    /// The present name of the temporary destination that a link holds.
    pub fn temporary_destination(&self, index: usize) -> Result<Destination> {
        self.broker.for_application(self.temporary_address(index)?)
    }

    fn temporary_address(&self, index: usize) -> Result<Destination> {
        let holder = &self.producers[index];
        holder.link.check()?;
        Destination::new(holder.destination.kind(), holder.address.as_str())
    }

    /// A destination as the broker knows it now: a reconnect renames our temporary ones.
    fn for_sending(&self, destination: Destination) -> Result<Destination> {
        let address = self.broker.for_sending(destination)?;
        match self.temporaries.get(address.name()) {
            Some(holder) => self
                .temporary_address(*holder)
                .map_err(|cause| match cause.kind() {
                    ErrorKind::Disposed => error!(NotFound, "{address} has been deleted"),
                    _ => cause,
                }),
            None => Ok(address),
        }
    }

    /// Whether [`State::addressed`] could have anything to do.
    #[inline(always)]
    pub(super) fn needs_addressing(&self, producer: &ProducerState) -> bool {
        self.has_renamed
            || producer.settings.aim == Aim::Anywhere
            || !self.broker.is_bus
                && (producer.destination.kind().is_topic() || self.broker.renames)
    }

    /// The message with the broker's names in it, and the producer aimed at its destination.
    #[inline(never)]
    pub(super) fn addressed<'a>(
        &mut self,
        index: usize,
        message: &'a Message,
    ) -> Result<Cow<'a, Message>> {
        if self.producers[index].settings.aim == Aim::Anywhere {
            let missing = || {
                error!(
                    InvalidArgument,
                    "the producer has no destination, and neither has the message"
                )
            };
            let named = message.destination()?.ok_or_else(missing)?;
            self.declare_for_send(index, &named)?;
            let destination = self.for_sending(named)?;
            self.producers[index].aim_at(destination)?;
        }
        // A malformed message is sent on as it is.
        let has = |field| message.has(field) == Ok(true);
        if self.producers[index].destination.kind().is_topic() && !self.broker.is_bus {
            for field in [Field::Discriminator, Field::DeliverToOne]
                .into_iter()
                .filter(|field| has(*field))
            {
                if message.get(field)? != Some(Value::Bool(false)) {
                    self.broker.require_bus(field.name())?;
                }
            }
        }
        if !(self.has_renamed || self.broker.renames)
            || !has(Field::ReplyTo) && !has(Field::ReplyToSuffix)
        {
            return Ok(Cow::Borrowed(message));
        }
        let mut copy = message.clone();
        copy.make_writable();
        let reply_to = match message.reply_to()? {
            Some(reply_to) => reply_to,
            None => {
                let suffix = message.reply_to_suffix()?.unwrap_or_default();
                Destination::new(
                    DestinationKind::Topic,
                    format!("{}/{suffix}", self.reply_prefix),
                )?
            }
        };
        copy.set(Field::ReplyTo, &self.for_sending(reply_to)?)?;
        Ok(Cow::Owned(copy))
    }

    /// Gives a received message the application's names for its topics.
    #[inline(always)]
    pub(super) fn rename_for_application(&self, message: &mut Message) {
        if self.broker.renames {
            // A malformed message is delivered as it is.
            let _ = message.rename_destinations(|named| self.broker.for_application(named));
        }
    }
}
