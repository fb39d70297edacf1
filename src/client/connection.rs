//! Connecting, and what a client makes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::driver::{Deadline, Driver};
use super::owner::Owner;
use super::state::{Child, ConnectionEvent, State, Want};
use super::transport::Transport;
use super::{Consumer, Producer, Session, Transaction};
use crate::amqp::{ByteQueue, FrameBatch, Outbox};
use crate::bus::Bus;
use crate::config::{Acknowledge, Address, Endpoint, Options, Scope, Target};
use crate::error::{Error, Result, error};
use crate::message::{Destination, DestinationKind};
use crate::net::system_error;

/// A connection to a bus or broker. Any thread may use it, and all that it makes.
///
/// It closes when [`Client::close`] is called, or when it and all that it made have been dropped.
pub struct Client {
    /// For producers and consumers that are made without one.
    pub(crate) session: Session,
    pub(crate) owner: Arc<Owner>,
}

fn wall_clock() -> i64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_secs() as i64 * 1000 + i64::from(since_1970.subsec_millis())
}

impl Client {
    /// Connects. `options` beat those in the URL.
    pub fn connect(url: &str, options: &Options) -> Result<Self> {
        let client = Self::open(url, options)?;
        client.check_needs_no_token()?;
        client.owner.wait(None).map(|()| client)
    }

    /// A caller that blocks until the client has connected cannot also provide its token.
    pub(crate) fn check_needs_no_token(&self) -> Result<()> {
        match self
            .owner
            .driver
            .inspect(|state| Ok(state.attempts.wants_token))?
        {
            true => Err(error!(
                InvalidArgument,
                "token_provider is set, but nothing provides tokens"
            )),
            false => Ok(()),
        }
    }

    /// Connects, asking `provider` for a bearer token before this and every later attempt. It runs
    /// on a thread of its own, and its failure ends the client.
    pub fn connect_with_tokens<E: std::fmt::Display>(
        url: &str,
        options: &Options,
        mut provider: impl FnMut() -> Result<String, E> + Send + 'static,
    ) -> Result<Self> {
        let client = Self::open(url, &options.clone().with("token_provider", true)?)?;
        let driver = client.owner.driver.clone();
        let serve = move || -> Result<()> {
            loop {
                driver.when(Want::Token, &mut Deadline::Never, State::take_token_request)?;
                match provider() {
                    Ok(token) => provide_token(&driver, Ok(token))?,
                    Err(cause) => provide_token(&driver, Err(&cause.to_string()))?,
                }
            }
        };
        let thread = std::thread::Builder::new().name("ferrymq-tokens".into());
        thread.spawn(serve).map_err(system_error)?;
        client.owner.wait(None).map(|()| client)
    }

    /// Starts to connect.
    pub(crate) fn open(url: &str, options: &Options) -> Result<Self> {
        let Target {
            endpoint,
            options,
            names,
        } = Target::resolve(url, options)?;
        check(&endpoint, &options)?;
        let bus_config = options.bus_config().cloned();
        let outbox = match endpoint {
            Endpoint::Remote(_) => Outbox::Encoded(ByteQueue::default()),
            _ => Outbox::Values(FrameBatch::default()),
        };
        let key = getrandom::u64().map_err(system_error)?;
        let state = State::new(outbox, options.clone(), key, Instant::now(), wall_clock);
        let addresses = match &endpoint {
            Endpoint::Remote(addresses) => addresses.clone(),
            _ => Vec::new(),
        };
        let driver = Driver::new(state, addresses, options)?;
        let owner = Owner::of_connection(driver.clone(), names);
        let session = Session::open(&owner, &Options::new())?;
        match endpoint {
            Endpoint::Memory(name) => join(&driver, Bus::named(&name)?, bus_config)?,
            Endpoint::Folder(path) => join(&driver, Bus::open(&path)?, bus_config)?,
            Endpoint::Remote(addresses) => driver.change(|state| {
                state.dial(addresses.iter().map(Address::to_string).collect());
                Ok(())
            })?,
        }
        Ok(Self { session, owner })
    }

    /// Removes the `mem://` bus of this name with its messages, and disconnects its clients.
    pub fn destroy_bus(url: &str) -> Result<()> {
        match Endpoint::parse(url)?.0 {
            Endpoint::Memory(name) => Bus::destroy(&name),
            _ => {
                return Err(error!(
                    InvalidArgument,
                    "only a mem:// bus can be destroyed"
                ));
            }
        }
        Ok(())
    }

    /// Its `client_id`, or else the random name that it was given.
    pub fn name(&self) -> Result<String> {
        self.owner.driver.inspect(|state| Ok(state.name().into()))
    }

    /// Its option `client_id`, from the URL or from code.
    pub fn client_id(&self) -> Result<Option<String>> {
        self.owner.driver.inspect(|state| Ok(state.client_id()))
    }

    /// Fails, with the cause, if the client is closed or has lost its connection.
    pub fn check(&self) -> Result<()> {
        self.owner.driver.inspect(State::check)
    }

    /// A new session, whose options are the defaults of its producers and consumers.
    pub fn session(&self, options: &Options) -> Result<Session> {
        let session = Session::open(&self.owner, options)?;
        session.owner.wait(None).map(|()| session)
    }

    /// A new producer, for a destination such as `orders` or `queue://orders`.
    pub fn producer(&self, destination: &str, options: &Options) -> Result<Producer> {
        self.session.producer(destination, options)
    }

    /// A new consumer.
    pub fn consumer(&self, destination: &str, options: &Options) -> Result<Consumer> {
        self.session.consumer(destination, options)
    }

    /// A producer that sends each message to its own `destination`, as [`crate::Message::reply`]
    /// sets it.
    pub fn anonymous_producer(&self, options: &Options) -> Result<Producer> {
        self.session.anonymous_producer(options)
    }

    /// A queue with a name of the broker's choosing, which lasts until it is closed.
    pub fn temporary_queue(&self) -> Result<Temporary> {
        let queue = self.open_temporary(DestinationKind::TemporaryQueue)?;
        queue.owner.wait(None).map(|()| queue)
    }

    /// A topic with a name of the broker's choosing, which lasts until it is closed.
    pub fn temporary_topic(&self) -> Result<Temporary> {
        let topic = self.open_temporary(DestinationKind::TemporaryTopic)?;
        topic.owner.wait(None).map(|()| topic)
    }

    pub(crate) fn open_temporary(&self, kind: DestinationKind) -> Result<Temporary> {
        let open = |state: &mut State| state.open_temporary(self.session.index, kind);
        let (owner, index) = self.session.owner.open(Child::Producer, open)?;
        Ok(Temporary { owner, index })
    }

    /// Deletes a durable subscription that has no consumer, with its messages.
    pub fn unsubscribe(&self, subscription: &str) -> Result<()> {
        Consumer::open_unsubscription(&self.session, subscription)?
            .owner
            .wait(None)
    }

    /// The name of the topic under which `reply_to_suffix` names this client's reply topics.
    pub fn reply_prefix(&self) -> Result<String> {
        self.owner
            .driver
            .inspect(|state| Ok(state.reply_prefix().into()))
    }

    /// The next change in the state of the connection. `None` when `limit` runs out; an error once
    /// the client is over and every event has been taken.
    pub fn next_event(&self, limit: Option<Duration>) -> Result<Option<ConnectionEvent>> {
        self.owner
            .driver
            .when(Want::Event, &mut limit.into(), State::take_event)
    }

    /// Waits until a token is wanted, which [`Client::provide_token`] must then answer.
    pub(crate) fn await_token_request(&self, limit: Option<Duration>) -> Result<Option<()>> {
        self.owner
            .driver
            .when(Want::Token, &mut limit.into(), State::take_token_request)
    }

    pub(crate) fn provide_token(&self, answer: Result<String, &str>) -> Result<()> {
        provide_token(&self.owner.driver, answer)
    }

    /// Runs `work` in a transaction, which commits if it succeeds and rolls back if it fails.
    /// Several threads may each run one at a time.
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let session = self.session(&Options::new().with("acknowledge", "transacted")?)?;
        let value = work(&Transaction(&session))?;
        session.commit()?;
        Ok(value)
    }

    /// Holds back messages from every receive, or lets them through again.
    pub fn set_stopped(&self, is_stopped: bool) -> Result<()> {
        self.owner.driver.change(|state| {
            state.set_stopped(is_stopped);
            state.check()
        })
    }

    /// Closes the client and all that it made, within `limit` or else its `close_timeout`. An
    /// error tells what could not be flushed.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.close(limit)
    }
}

fn check(endpoint: &Endpoint, options: &Options) -> Result<()> {
    options.check_scope(Scope::Client)?;
    endpoint.check(options)?;
    let fault = if options.acknowledge() == Acknowledge::Transacted {
        "acknowledge=transacted is for a session, not a client"
    } else if options.password().is_some() && options.user().is_none() {
        "the option password needs the option user"
    } else if options.bus_config().is_some() && matches!(endpoint, Endpoint::Remote(_)) {
        "the option bus_config is only for mem:// and file:// URLs"
    } else if options.token_provider() && !matches!(endpoint, Endpoint::Remote(_)) {
        "a bus in this process takes no tokens"
    } else if options
        .topic_separator()
        .is_some_and(|separator| separator.chars().count() != 1)
    {
        "the option topic_separator must be one character"
    } else {
        return Ok(());
    };
    Err(error!(InvalidArgument, "{fault}"))
}

fn provide_token(driver: &Driver, answer: Result<String, &str>) -> Result<()> {
    driver.change(|state| {
        state.provide_token(answer);
        Ok(())
    })
}

fn join(driver: &Driver, bus: Bus, config: Option<String>) -> Result<()> {
    if let Some(path) = config {
        bus.configure(path.as_ref())?;
    }
    let (bell, ringer) = (driver.bell(), driver.bell());
    let port = bus.connect(Box::new(move || ringer.ring()));
    driver.connect(0, |state| {
        state.open(None);
        let incoming = FrameBatch::default();
        Ok(Transport::Port {
            port,
            incoming,
            bell,
        })
    });
    Ok(())
}

/// A queue or topic that only its client can receive from, and that is deleted when this is closed.
pub struct Temporary {
    pub(crate) owner: Owner,
    index: usize,
}

impl Temporary {
    /// Its name, for `reply_to`, producers and consumers. A reconnect gives it a new one, and this
    /// client goes on understanding the old.
    pub fn destination(&self) -> Result<Destination> {
        self.owner
            .driver
            .inspect(|state| state.temporary_destination(self.index))
    }

    /// Deletes it, within `limit` or else the client's `close_timeout`.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.owner.close(limit)
    }
}
