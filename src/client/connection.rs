//! Connecting, and what a client makes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::driver::Driver;
use super::owner::Owner;
use super::state::State;
use super::transport::{Transport, dial};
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
///
/// ```
/// use ferrymq::{Client, Message, Options};
///
/// let client = Client::connect("mem://", &Options::new())?;
/// let mut order = Message::new();
/// order.set_text("two coffees")?;
/// client.producer("orders", &Options::new())?.send(&order)?;
///
/// let consumer = client.consumer("orders", &Options::new())?;
/// let received = consumer.receive(None)?.expect("it waits for ever");
/// assert_eq!(received.text()?, Some("two coffees"));
/// consumer.ack(&received)?;
/// # Ok::<(), ferrymq::Error>(())
/// ```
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
        let nonce = getrandom::u64().map_err(system_error)?;
        let state = State::new(outbox, options.clone(), nonce, Instant::now(), wall_clock);
        let driver = Driver::new(state, endpoint.clone())?;
        let owner = Owner::of_connection(driver.clone(), names);
        let session = Session::open(&owner, &Options::new())?;
        match endpoint {
            Endpoint::Memory(name) => join(&driver, Bus::named(&name)?, bus_config)?,
            Endpoint::Folder(path) => join(&driver, Bus::open(&path)?, bus_config)?,
            Endpoint::Remote(mut all) => start_dialling(&driver, all.remove(0), options)?,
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

    /// A queue with a name of the broker's choosing, which lasts until it is closed.
    pub fn temporary_queue(&self) -> Result<TemporaryQueue> {
        let queue = self.open_temporary_queue()?;
        queue.0.owner.wait(None).map(|()| queue)
    }

    pub(crate) fn open_temporary_queue(&self) -> Result<TemporaryQueue> {
        Producer::open(&self.session, None, &Options::new()).map(TemporaryQueue)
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
            state.is_stopped = is_stopped;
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
    } else {
        return Ok(());
    };
    Err(error!(InvalidArgument, "{fault}"))
}

fn join(driver: &Driver, bus: Bus, config: Option<String>) -> Result<()> {
    if let Some(path) = config {
        bus.configure(path.as_ref())?;
    }
    let (bell, ringer) = (driver.bell(), driver.bell());
    let port = bus.connect(Box::new(move || ringer.ring()));
    driver.connect(|state| {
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

/// Looking up a name cannot be interrupted, so it gets a thread that nobody has to wait for.
fn start_dialling(driver: &Arc<Driver>, address: Address, options: Options) -> Result<()> {
    let driver = Arc::downgrade(driver);
    let connect = move || {
        let dialled = dial(&address, &options, None, options.connect_timeout());
        if let Some(driver) = driver.upgrade() {
            driver.connect(|state| Transport::socket(dialled?, state));
        }
    };
    let thread = std::thread::Builder::new().name("ferrymq-dial".into());
    thread.spawn(connect).map(drop).map_err(system_error)
}

/// A queue that only its client can consume from, and that is deleted when this is closed.
pub struct TemporaryQueue(pub(crate) Producer);

impl TemporaryQueue {
    /// Its name, for `reply_to`, producers and consumers.
    pub fn destination(&self) -> Result<Destination> {
        let name = self.0.address()?;
        Destination::new(DestinationKind::TemporaryQueue, name)
    }

    /// Deletes the queue, within `limit` or else the client's `close_timeout`.
    pub fn close(&self, limit: Option<Duration>) -> Result<()> {
        self.0.close(limit)
    }
}
