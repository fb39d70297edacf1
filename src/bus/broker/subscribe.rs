//! Answering a request for a link to a subscription, in the conventions of Qpid JMS.

use super::attach::{at_limit, invalid};
use super::direct::{DirectBuffer, DirectOptions};
use super::recall::Recall;
use super::subscription::{Feed, Local, Subscription, SubscriptionName};
use super::temporary::temporary_root;
use super::{Broker, PeerId};
use crate::amqp::{Attach, Condition, Fields, Source, Symbols, Value, code, condition};
use crate::selector::Selector;
use crate::topic::Pattern;

const MAX_NAME_BYTES: usize = 1024;
const DURABLE_UNSETTLED_STATE: u32 = 2;

/// A link property that is a whole number, of any AMQP type.
pub(super) fn whole<T: TryFrom<i128>>(
    properties: &Fields,
    name: &str,
) -> Result<Option<T>, Condition> {
    let number = match properties.get(name) {
        None => return Ok(None),
        Some(&Value::UInt(n)) => Some(n.into()),
        Some(&Value::ULong(n)) => Some(n.into()),
        Some(&Value::Int(n)) => Some(n.into()),
        Some(&Value::Long(n)) => Some(i128::from(n)),
        Some(_) => None,
    };
    let cause = || invalid(format!("{name} is not a whole number in its range"));
    let number = number.and_then(|n| n.try_into().ok());
    number.map(Some).ok_or_else(cause)
}

fn direct_options(properties: &Fields) -> Result<DirectOptions, Condition> {
    let mut options = DirectOptions::default();
    match whole(properties, "ferrymq:direct-buffer")? {
        Some(0) => return Err(invalid("ferrymq:direct-buffer must be at least 1")),
        Some(count) => options.max_messages = count,
        None => {}
    }
    options.drops_newest = match properties.get("ferrymq:direct-overflow").map(Value::as_str) {
        None | Some(Some("drop_oldest")) => false,
        Some(Some("drop_newest")) => true,
        Some(_) => {
            let cause = "ferrymq:direct-overflow must be drop_oldest or drop_newest";
            return Err(invalid(cause));
        }
    };
    options.elides = match properties.get("ferrymq:eliding") {
        None => false,
        Some(Value::Bool(elides)) => *elides,
        Some(_) => return Err(invalid("ferrymq:eliding must be a boolean")),
    };
    Ok(options)
}

pub(super) fn is_no_local(filter: &Value) -> bool {
    matches!(filter.as_described(), Some((code::NO_LOCAL_FILTER, _)))
}

impl Broker {
    fn client_id(&self, peer: PeerId) -> String {
        self.peers[peer].container.clone().unwrap_or_default()
    }

    /// What follows a `|` in a link's name only keeps the links of one connection apart.
    fn subscription_name(
        &self,
        peer: PeerId,
        link_name: &str,
        global: bool,
        durable: bool,
    ) -> Result<SubscriptionName, Condition> {
        let name = link_name.split('|').next().unwrap_or_default();
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let cause = format!("a subscription's name must have from 1 to {MAX_NAME_BYTES} bytes");
            return Err(invalid(cause));
        }
        Ok(SubscriptionName {
            client_id: (!global).then(|| self.client_id(peer)),
            name: name.into(),
            durable,
        })
    }

    /// Finds or starts the subscription that a consumer of a topic means.
    pub(super) fn subscribe(
        &mut self,
        peer: PeerId,
        attach: &Attach,
        source: &Source,
        address: &str,
        selector: Option<Selector>,
        recall: Option<Recall>,
    ) -> Result<usize, Condition> {
        let pattern = Pattern::parse(address).map_err(|cause| invalid(cause.message()))?;
        let options = direct_options(&attach.properties)?;
        let durable = source.durable.is_some_and(|level| level > 0);
        self.check_temporary_topic(peer, address, durable)?;
        let shared = source.capabilities.contains("shared");
        let global = shared && source.capabilities.contains("global");
        let name = (durable || shared)
            .then(|| self.subscription_name(peer, &attach.name, global, durable));
        let no_local = source.filter.0.iter().any(|(_, it)| is_no_local(it));
        let wanted = Subscription {
            no_local: no_local.then(|| match name {
                Some(_) => Local::ClientId(self.client_id(peer)),
                None => Local::Connection(peer),
            }),
            name: name.transpose()?,
            owner: self.peers[peer].account().map(String::from),
            address: address.into(),
            feed: Feed::Topics(pattern),
            selector,
            shared,
            direct: DirectBuffer::default(),
        };
        self.authorize_subscription(peer, wanted.name.as_ref())?;
        if let Some(recall) = &recall {
            self.check_configured(&wanted, recall)?;
        }
        let key = match self.find_subscription(&wanted)? {
            Some((key, true)) => key,
            other => self.start_subscription(wanted, recall, other.map(|(key, _)| key))?,
        };
        if let Some(subscription) = &mut self.queues[key].subscription {
            subscription.direct.set_options(options);
        }
        Ok(key)
    }

    /// Starts a private subscription to a queue's past and future, which takes nothing from it.
    pub(super) fn follow(
        &mut self,
        queue: usize,
        recall: Recall,
        selector: Option<Selector>,
    ) -> Result<usize, Condition> {
        let wanted = Subscription {
            name: None,
            owner: None,
            address: self.queues[queue].shelf.name.to_string(),
            feed: Feed::Queue(queue),
            selector,
            no_local: None,
            shared: false,
            direct: DirectBuffer::default(),
        };
        self.check_configured(&wanted, &recall)?;
        self.start_subscription(wanted, Some(recall), None)
    }

    fn start_subscription(
        &mut self,
        wanted: Subscription,
        recall: Option<Recall>,
        replaced: Option<usize>,
    ) -> Result<usize, Condition> {
        let limit = self.config.max_subscriptions;
        if wanted.name.is_some() && replaced.is_none() && self.topics.named.len() >= limit {
            let what = "named subscriptions (max_subscriptions)";
            return Err(at_limit("bus", limit, what));
        }
        if recall.is_some() {
            self.check_bus_ceiling()?;
        }
        let past = recall.map(|recall| self.recall(&wanted, recall));
        let past = past.transpose()?.unwrap_or_default();
        if let Some(replaced) = replaced {
            self.remove_subscription(replaced);
        }
        let key = self.add_subscription(wanted, None);
        for arrival in past {
            self.offer(key, arrival, false);
        }
        Ok(key)
    }

    /// The subscription that has this one's name, and whether it goes on or is to be replaced.
    fn find_subscription(&self, wanted: &Subscription) -> Result<Option<(usize, bool)>, Condition> {
        let found = wanted.name.as_ref().and_then(|name| {
            let key = *self.topics.named.get(name)?;
            Some((&name.name, key, self.queues[key].subscription.as_ref()?))
        });
        let Some((name, key, existing)) = found else {
            return Ok(None);
        };
        let (active, alike) = (
            !self.queues[key].consumers.is_empty(),
            existing.is_like(wanted),
        );
        let (condition, cause) = match (existing.shared, wanted.shared) {
            (false, _) if active => (
                condition::RESOURCE_LOCKED,
                "is not shared, and already has a consumer",
            ),
            (true, false) => (condition::NOT_ALLOWED, "exists, and is shared"),
            (false, true) => (condition::NOT_ALLOWED, "exists, and is not shared"),
            _ if active && !alike => (
                condition::RESOURCE_LOCKED,
                "has consumers with another topic, selector or no-local setting",
            ),
            _ => return Ok(Some((key, alike))),
        };
        let cause = format!("the subscription {name:?} {cause}");
        Err(Condition::new(condition, cause))
    }

    fn check_temporary_topic(
        &self,
        peer: PeerId,
        address: &str,
        durable: bool,
    ) -> Result<(), Condition> {
        self.topics.check_exists(address)?;
        let Some(topic) = temporary_root(address).and_then(|it| self.topics.temporary.get(it))
        else {
            return Ok(());
        };
        if (self.links.get(topic.owner)).is_some_and(|owner| owner.peer != peer) {
            let cause = "only the connection that made a temporary topic may subscribe to it";
            return Err(Condition::new(condition::RESOURCE_LOCKED, cause));
        }
        if durable {
            return Err(invalid("a temporary topic has no durable subscriptions"));
        }
        Ok(())
    }

    /// The durable subscription that a receiver with no source means, and its source. That is how a
    /// client resumes one by its name alone, or finds it to end it.
    pub(super) fn look_up_subscription(
        &self,
        peer: PeerId,
        attach: &Attach,
    ) -> Result<(usize, Source), Condition> {
        let global =
            attach.desired_capabilities.contains("global") || attach.name.ends_with("|global");
        let name = self.subscription_name(peer, &attach.name, global, true)?;
        self.authorize_subscription(peer, Some(&name))?;
        let key = self.topics.named.get(&name);
        let found = key.and_then(|&key| Some((key, self.queues[key].subscription.as_ref()?)));
        let Some((key, subscription)) = found else {
            let cause = format!("there is no durable subscription {:?}", name.name);
            return Err(Condition::new(condition::NOT_FOUND, cause));
        };
        if !subscription.shared && !self.queues[key].consumers.is_empty() {
            return Err(name.in_use());
        }
        let mut filter = Fields::default();
        if let Some(text) = subscription.selector_text() {
            let selector = Value::described(code::SELECTOR_FILTER, Value::String(text.into()));
            filter.push("jms-selector", selector);
        }
        if subscription.no_local.is_some() {
            let no_local = Value::described(code::NO_LOCAL_FILTER, Value::List(Vec::new()));
            filter.push("no-local", no_local);
        }
        let count = 1 + usize::from(subscription.shared) + usize::from(global);
        let capabilities = ["topic", "shared", "global"].into_iter().take(count);
        let source = Source {
            address: Some(subscription.address.clone()),
            durable: Some(DURABLE_UNSETTLED_STATE),
            filter,
            capabilities: Symbols(capabilities.map(String::from).collect()),
            ..Source::default()
        };
        Ok((key, source))
    }
}
