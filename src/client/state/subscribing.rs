//! What a consumer asks the broker for: its source, filters and subscription.

use std::sync::atomic::{AtomicU64, Ordering};

use super::attachment::{Attachment, Key, Stage, capabilities};
use super::consumer::{ConsumerState, Purpose, Settings};
use super::declaring::{Life, Task};
use super::management::Preparation;
use super::prefetch::DirectLimit;
use super::profile::{Feature, Subscribing};
use super::{Child, State};
use crate::Selector;
use crate::amqp::{
    Attach, Fields, Outcome, Role, SEND_MIXED, SEND_SETTLED, SEND_UNSETTLED, Source, Symbols,
    Target, TargetOrCoordinator, Value, code,
};
use crate::config::{Acknowledge, Options, Overflow, Scope};
use crate::error::{Result, error};
use crate::message::{Destination, DestinationKind, Origin, SystemId};

const SELECTOR: &str = "jms-selector";
const NO_LOCAL: &str = "no-local";
const COPY: &str = "copy";
const EXCLUSIVE: &str = "exclusive";
pub const CACHE_LAST: &str = "ferrymq:cache-last";
pub const REPLAY: &str = "ferrymq:replay";
/// The terminus durability that a durable subscription has.
const UNSETTLED_STATE: u32 = 2;

static LAST_CONSUMER: AtomicU64 = AtomicU64::new(0);

/// A feature that was asked for, and that the broker's answer shows it would not apply.
pub fn ignored_feature(asked: &Attach, answer: &Attach, browses: bool) -> Option<&'static str> {
    let (asked, answer) = (asked.source.as_ref()?, answer.source.as_ref()?);
    let lacks = |filter| asked.filter.get(filter).is_some() && answer.filter.get(filter).is_none();
    let lacks_exclusive =
        asked.capabilities.contains(EXCLUSIVE) && !answer.capabilities.contains(EXCLUSIVE);
    let features = [
        (lacks(SELECTOR), "selectors"),
        (lacks(NO_LOCAL), "no_local"),
        (
            browses && answer.distribution_mode != Some(COPY.into()),
            "browsing",
        ),
        (lacks_exclusive, "exclusive consumers"),
    ];
    features
        .into_iter()
        .find_map(|(is_ignored, name)| is_ignored.then_some(name))
}

fn check_combination(options: &Options, is_topic: bool, has_client_id: bool) -> Result<()> {
    let named = options.subscription();
    let has_topic_option = named.is_some()
        || options.no_local()
        || options.eliding()
        || options.cache_last().is_some()
        || options.direct_buffer().is_some();
    let is_shared = named.is_some() && options.shared().copied().unwrap_or(!has_client_id);
    let faults = [
        (
            has_topic_option && !is_topic,
            "subscription, no_local, eliding, cache_last and direct_buffer are for topics",
        ),
        (
            is_topic && (options.browse() || options.exclusive()),
            "browse and exclusive are for queues",
        ),
        (
            named.is_none() && (options.shared().is_some() || options.durable().is_some()),
            "shared and durable need the option subscription",
        ),
        (
            named.is_some_and(|name| name.is_empty() || name.contains('|')),
            "a subscription's name cannot be empty or hold \"|\"",
        ),
        (
            named.is_some() && !is_shared && options.durable() == Some(&false),
            "a named subscription is durable, shared or both",
        ),
        (
            named.is_some() && !is_shared && !has_client_id,
            "a subscription that is not shared needs the client's option client_id",
        ),
        (
            is_shared && options.no_local(),
            "a shared subscription cannot have no_local",
        ),
        (
            options.cache_request_id().is_some() && options.cache_last().is_none(),
            "cache_request_id needs cache_last",
        ),
    ];
    let fault = faults.into_iter().find(|(applies, _)| *applies);
    fault.map_or(Ok(()), |(_, fault)| Err(error!(InvalidArgument, "{fault}")))
}

fn filters(options: &Options) -> Result<Fields> {
    let mut filters = Fields::default();
    let selector = options
        .selector()
        .map(|text| Selector::compile(text))
        .transpose()?;
    if let Some(selector) = selector.filter(|selector| !selector.is_empty()) {
        // Artemis adds its own test for no_local with a bare AND.
        let text = match options.no_local() {
            true => format!("({})", selector.text()),
            false => selector.text().into(),
        };
        filters.push(
            SELECTOR,
            Value::described(code::SELECTOR_FILTER, Value::String(text)),
        );
    }
    if options.no_local() {
        filters.push(
            NO_LOCAL,
            Value::described(code::NO_LOCAL_FILTER, Value::List(Vec::new())),
        );
    }
    Ok(filters)
}

fn replay_start(text: &str) -> Result<Value> {
    let text = text.trim();
    if let Ok(time) = text.parse() {
        Ok(Value::Timestamp(time))
    } else if text.eq_ignore_ascii_case("beginning") || text.parse::<SystemId>().is_ok() {
        Ok(Value::String(text.to_lowercase()))
    } else {
        Err(error!(
            InvalidArgument,
            "the option replay must be beginning, milliseconds since 1970 or a system_id, not {text:?}"
        ))
    }
}

/// The address of a subscription that an administrator has made.
fn entity(topic: &Destination, options: &Options) -> Result<String> {
    match options
        .subscription()
        .filter(|_| options.durable() != Some(&false))
    {
        Some(name) => Ok(format!("{}/subscriptions/{name}", topic.name())),
        None => Err(error!(
            Unsupported,
            "this broker has only durable subscriptions that were made in advance; name one with the option subscription"
        )),
    }
}

/// The subscription that a link is named after, and how it is shared.
fn split_link_name(link: &str) -> (&str, &str) {
    link.split_once('|').unwrap_or((link, ""))
}

impl State {
    /// Starts to attach a consumer.
    pub fn open_consumer(
        &mut self,
        session: usize,
        destination: &Destination,
        options: &Options,
    ) -> Result<usize> {
        let options = self.child_options(session, options, Scope::Consumer)?;
        let transaction = self.sessions[session].transaction.as_ref().map(|_| session);
        if transaction.is_some() != (options.acknowledge() == Acknowledge::Transacted) {
            return Err(error!(
                InvalidArgument,
                "acknowledge=transacted is the mode of a whole session, and of all its consumers"
            ));
        }
        self.check_may_consume(destination)?;
        let request = self.consumer_request(destination, &options)?;
        let declaration = self.declaration(destination, &options)?;
        let is_durable = request
            .source
            .as_ref()
            .is_some_and(|source| source.durable.is_some());
        let purpose = if options.browse() {
            Purpose::Browse
        } else {
            Purpose::Receive
        };
        let index = self.add_consumer(session, destination, request, purpose, &options);
        let consumer = &mut self.consumers[index];
        consumer.is_named = options.subscription().is_some();
        // A subscription without a name ends with its consumer, and takes its messages along.
        consumer.leaves_to_session = self.sessions[session].keeps_deliveries
            && options.acknowledge() == Acknowledge::Client
            && (consumer.is_named || !destination.kind().is_topic());
        consumer.transaction = transaction.filter(|_| purpose == Purpose::Receive);
        consumer.link.is_durable = is_durable;
        // What is rejected from a dead-letter queue has nowhere to go.
        let may_reject = purpose == Purpose::Receive && !destination.name().contains("DLQ");
        consumer.max_deliveries = self.broker.profile.max_deliveries.filter(|_| may_reject);
        consumer.sightings = (self.broker.profile.forgets_deliveries).then(Box::default);
        consumer.link.preparation = declaration.map(Preparation::new);
        // Only the bus can elide, so it has to be the one that holds the backlog.
        let direct_buffer = options.direct_buffer().filter(|_| !options.eliding());
        consumer.prefetched.direct_limit = direct_buffer.map(|count| DirectLimit {
            count: *count as usize,
            bytes: options.prefetch_bytes(),
            drops_newest: options.direct_overflow() == Overflow::DropNewest,
        });
        Ok(index)
    }

    /// The bus keeps a temporary destination to its owner. Artemis lets anyone in, and makes a
    /// deleted one afresh.
    fn check_may_consume(&self, destination: &Destination) -> Result<()> {
        use DestinationKind::{TemporaryQueue, TemporaryTopic};
        let kind = destination.kind();
        let is_named_so = |address: &String| {
            let own = Destination::new(kind, address.as_str());
            own.and_then(|own| self.broker.for_application(own))
                .is_ok_and(|own| own.name() == destination.name())
        };
        let is_allowed = self.broker.is_bus
            || !matches!(kind, TemporaryQueue | TemporaryTopic)
            || self.temporaries.contains_key(destination.name())
            || self.temporaries.keys().any(is_named_so);
        match is_allowed {
            true => Ok(()),
            false => Err(error!(
                NotFound,
                "{destination} has been deleted, or is another client's"
            )),
        }
    }

    fn add_consumer(
        &mut self,
        session: usize,
        destination: &Destination,
        request: Attach,
        purpose: Purpose,
        options: &Options,
    ) -> usize {
        let link = self.new_link(
            session,
            Key::Consumer(self.consumers.vacant_key()),
            request,
            options,
        );
        let origin = Origin {
            destination: destination.clone(),
            reply_prefix: self.reply_prefix.clone(),
        };
        let settings = Settings {
            purpose,
            acknowledge: options.acknowledge(),
            prefetch: if purpose == Purpose::Unsubscribe {
                0
            } else {
                options.prefetch()
            },
            prefetch_bytes: options.prefetch_bytes(),
            retry_delay: options.retry_delay(),
            max_retry_delay: options.max_retry_delay(),
            replays: options.replay().is_some(),
            subscription: options.subscription().cloned(),
        };
        let number = LAST_CONSUMER.fetch_add(1, Ordering::Relaxed) + 1;
        self.consumers
            .insert(ConsumerState::new(link, number, origin, settings))
    }

    fn consumer_request(&self, destination: &Destination, options: &Options) -> Result<Attach> {
        let capabilities = capabilities(destination, options)?;
        let is_topic = destination.kind().is_topic() || capabilities.contains("topic");
        check_combination(options, is_topic, self.options.client_id().is_some())?;
        let mut source = Source {
            address: Some(
                self.broker
                    .for_receiving(destination.clone())?
                    .name()
                    .into(),
            ),
            expiry_policy: Some("link-detach".into()),
            distribution_mode: options.browse().then(|| COPY.into()),
            filter: filters(options)?,
            // A process that dies may have been killed by the message, so that counts as a try.
            default_outcome: Some(Outcome::FAILED),
            outcomes: [
                "amqp:accepted:list",
                "amqp:rejected:list",
                "amqp:released:list",
                "amqp:modified:list",
            ]
            .into(),
            capabilities,
            ..Source::default()
        };
        let features = [
            (options.browse(), Feature::Browsing),
            (source.filter.get(SELECTOR).is_some(), Feature::Selectors),
            (options.no_local(), Feature::NoLocal),
            (options.exclusive(), Feature::ExclusiveConsumers),
        ];
        for (_, feature) in features.into_iter().filter(|(is_used, _)| *is_used) {
            self.broker.require(feature)?;
        }
        source
            .capabilities
            .0
            .extend(options.exclusive().then(|| EXCLUSIVE.into()));
        let name = match (self.broker.profile.subscribing, options.subscription()) {
            (Subscribing::FromEntity, _) if is_topic => {
                source.address = Some(entity(destination, options)?);
                String::new()
            }
            (_, Some(name)) => self.subscribe(name, options, &mut source)?,
            (_, None) => String::new(),
        };
        Ok(Attach {
            name,
            role: Role::Receiver,
            snd_settle_mode: Some(match (options.browse(), is_topic) {
                (true, _) => SEND_SETTLED,
                (_, true) => SEND_MIXED,
                _ => SEND_UNSETTLED,
            }),
            source: Some(source),
            target: Some(TargetOrCoordinator::Target(Target::default())),
            properties: self.bus_properties(options)?,
            ..Attach::default()
        })
    }

    /// Makes `source` that of a named subscription, and gives the link's name, as Qpid JMS would.
    fn subscribe(&self, name: &str, options: &Options, source: &mut Source) -> Result<String> {
        let is_global = self.options.client_id().is_none();
        let is_shared = options.shared().copied().unwrap_or(is_global);
        let is_durable = options.durable().copied().unwrap_or(true);
        let subscribing = self.broker.profile.subscribing;
        if is_durable && let Subscribing::ByLinkWithPrefix(prefix) = subscribing {
            source.address.get_or_insert_default().insert_str(0, prefix);
        }
        // Where a subscription is a queue, the link's name only shows `check_inactive` that it is in use.
        let is_link = subscribing != Subscribing::FromDeclaredQueue;
        if is_durable && is_link {
            source.durable = Some(UNSETTLED_STATE);
            source.expiry_policy = Some("never".into());
            source.distribution_mode = Some(COPY.into());
        }
        if !is_shared {
            return self.check_inactive(name).map(|()| name.into());
        }
        if is_link {
            self.broker.require(Feature::SharedSubscriptions)?;
            source.capabilities.0.push("shared".into());
            source
                .capabilities
                .0
                .extend(is_global.then(|| "global".into()));
        }
        let link_name = |count: usize| match (is_global, is_durable, count) {
            (false, true, 1) => name.into(),
            (false, true, _) => format!("{name}|{count}"),
            (true, true, 1) => format!("{name}|global"),
            (true, true, _) => format!("{name}|global{count}"),
            (false, false, _) => format!("{name}|volatile{count}"),
            (true, false, _) => format!("{name}|global-volatile{count}"),
        };
        let taken: std::collections::HashSet<_> = self.link_names().collect();
        Ok((1..)
            .map(link_name)
            .find(|name| !taken.contains(name.as_str()))
            .unwrap_or_default())
    }

    /// The queue that a consumer reads from, if the client has to declare it.
    fn declaration(&self, destination: &Destination, options: &Options) -> Result<Option<Task>> {
        let named = options.subscription();
        if !self.broker.declares_queues() || !destination.kind().is_topic() && named.is_none() {
            return self.queue_declaration(destination);
        }
        if !destination.kind().is_topic() {
            return Err(error!(
                Unsupported,
                "a subscription on this broker needs a topic://"
            ));
        }
        let (queue, life) = match (named, options.durable()) {
            (None, _) => ("ferrymq.subscriber".into(), Life::Private),
            (Some(name), Some(false)) => (self.subscription_queue("shared", name), Life::Shared),
            (Some(name), _) => (self.subscription_queue("durable", name), Life::Durable),
        };
        Task::new(
            queue,
            Some(life),
            Some(self.broker.plain_name(destination)?),
        )
        .map(Some)
    }

    /// A subscription's name has no `|`, so no two queues get the same name.
    fn subscription_queue(&self, kind: &str, name: &str) -> String {
        match self.options.client_id() {
            Some(id) => format!("ferrymq.{kind}.{name}|{id}"),
            None => format!("ferrymq.{kind}.{name}"),
        }
    }

    fn link_names(&self) -> impl Iterator<Item = &str> {
        let links = self.consumers.iter().map(|(_, consumer)| &consumer.link);
        links
            .filter(|link| !link.is_gone())
            .map(|link| link.request.name.as_str())
    }

    /// A broker takes a second link of one name for the first, so this is for us to refuse.
    fn check_inactive(&self, subscription: &str) -> Result<()> {
        let mut links = self.durable_links(subscription);
        match links.any(|link| link.stage != Stage::Detaching) {
            true => Err(error!(
                IllegalState,
                "the subscription {subscription:?} has an active consumer, or messages that a \
                 session has yet to acknowledge or commit"
            )),
            false => Ok(()),
        }
    }

    fn durable_links(&self, subscription: &str) -> impl Iterator<Item = &Attachment> {
        let links = self.consumers.iter().map(|(_, consumer)| &consumer.link);
        links.filter(move |link| {
            let (name, sharing) = split_link_name(&link.request.name);
            !link.is_gone() && name == subscription && !sharing.contains("volatile")
        })
    }

    /// Whether a consumer must wait for the broker to let go of its subscription's last link.
    pub(super) fn follows_closing_link(&self, index: usize) -> bool {
        let consumer = &self.consumers[index];
        let (subscription, _) = split_link_name(&consumer.link.request.name);
        let mut links = self.durable_links(subscription);
        consumer.is_named && links.any(|link| link.stage == Stage::Detaching)
    }

    /// The link properties for what only our own bus does.
    fn bus_properties(&self, options: &Options) -> Result<Fields> {
        let mut properties = Fields::default();
        if let Some(count) = options.direct_buffer() {
            properties.push("ferrymq:direct-buffer", Value::UInt(*count));
        }
        if options.direct_overflow() == Overflow::DropNewest {
            properties.push(
                "ferrymq:direct-overflow",
                Value::String("drop_newest".into()),
            );
        }
        if options.eliding() {
            self.broker.require_bus("eliding")?;
            properties.push("ferrymq:eliding", Value::Bool(true));
        }
        if let Some(count) = options.cache_last() {
            self.broker.require_bus("the topic cache")?;
            let id = options
                .cache_request_id()
                .map_or(self.last_number as i64 + 1, |id| (*id).into());
            properties.push(CACHE_LAST, Value::UInt(*count));
            properties.push("ferrymq:cache-request-id", Value::Long(id));
        }
        if let Some(start) = options.replay() {
            self.broker.require_bus("replay")?;
            properties.push(REPLAY, replay_start(start)?);
        }
        Ok(properties)
    }

    /// Starts to delete a durable subscription, with a link that is closed as soon as it attaches.
    pub fn open_unsubscription(&mut self, session: usize, name: &str) -> Result<usize> {
        let options = self.child_options(session, &Options::new(), Scope::Consumer)?;
        check_combination(&Options::new().with("subscription", name)?, true, false)?;
        self.check_inactive(name)?;
        let is_global = self.options.client_id().is_none();
        let mut deletion = None;
        match self.broker.profile.subscribing {
            Subscribing::FromEntity => {
                return Err(error!(
                    Unsupported,
                    "this broker's subscriptions are deleted with its own tools"
                ));
            }
            Subscribing::FromDeclaredQueue => {
                deletion = Some(Task::new(
                    self.subscription_queue("durable", name),
                    None,
                    None,
                )?)
            }
            _ if is_global => self.broker.require(Feature::SharedSubscriptions)?,
            _ => {}
        }
        let request = Attach {
            name: if is_global {
                format!("{name}|global")
            } else {
                name.into()
            },
            role: Role::Receiver,
            target: Some(TargetOrCoordinator::Target(Target::default())),
            desired_capabilities: if is_global {
                ["shared", "global"].into()
            } else {
                Symbols::default()
            },
            ..Attach::default()
        };
        let nowhere = Destination::new(DestinationKind::Address, "unsubscribe")?;
        let index = self.add_consumer(session, &nowhere, request, Purpose::Unsubscribe, &options);
        self.consumers[index].is_named = true;
        self.consumers[index].link.preparation = deletion.map(Preparation::new);
        Ok(index)
    }

    /// Closes and forgets a link that the client opened for itself.
    pub(super) fn discard(&mut self, child: Child) {
        self.begin_closing(child);
        self.release(child);
    }
}
