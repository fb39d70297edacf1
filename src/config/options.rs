//! The one table of options. Wrappers' keywords and the reference page are generated from it.

use std::str::FromStr;
use std::time::Duration;

use super::syntax::{OptionValue, Secret, choice, entries};
use super::target::{Port, Protocol};
use crate::Reliability;
use crate::error::{Error, Result, error};

choice! {
    /// When a received message is acknowledged.
    Acknowledge {
        /// When the application acknowledges it.
        Explicit = "explicit",
        /// As the application receives it.
        Auto = "auto",
        /// As the application receives it, but written out in batches.
        DuplicatesOk = "duplicates_ok",
        /// When the application acknowledges any message of its session, as in JMS.
        Client = "client",
        /// When its session commits.
        Transacted = "transacted",
    }
}

choice! {
    /// What a send does when its destination has no room.
    WhenFull {
        /// Waits for `send_timeout`, and then fails.
        Wait = "wait",
        /// Fails at once.
        Fail = "fail",
    }
}

choice! {
    /// Which direct messages are dropped for a slow subscriber.
    Overflow {
        /// The oldest that wait.
        DropOldest = "drop_oldest",
        /// The newest.
        DropNewest = "drop_newest",
    }
}

choice! {
    /// What an `address://` destination is.
    Kind {
        /// A queue.
        Queue = "queue",
        /// A topic.
        Topic = "topic",
    }
}

choice! {
    /// A broker's dialect.
    BrokerProfile {
        /// The ferrymq bus.
        Ferrymq = "ferrymq",
        /// ActiveMQ Artemis.
        Artemis = "artemis",
        /// RabbitMQ 4.
        Rabbitmq = "rabbitmq",
        /// ActiveMQ Classic.
        Activemq = "activemq",
        /// Solace.
        Solace = "solace",
        /// IBM MQ.
        IbmMq = "ibm_mq",
        /// Azure Service Bus.
        AzureServiceBus = "azure_service_bus",
        /// Any other broker that follows the JMS mapping.
        Generic = "generic",
    }
}

choice! {
    /// A way to log in.
    SaslMechanism {
        /// As nobody.
        Anonymous = "anonymous",
        /// By sending the password, or the token in its place.
        Plain = "plain",
        /// By proving to know the password, to a broker that proves the same.
        ScramSha256 = "scram_sha_256",
        /// As the owner of the TLS certificate.
        External = "external",
        /// By sending a bearer token.
        Xoauth2 = "xoauth2",
    }
}

/// What an option can be given to. One that a client or session shares with producers or
/// consumers is the default for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scope {
    Client,
    Session,
    Producer,
    Consumer,
}

impl Scope {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["client", "session", "producer", "consumer"][self as usize]
    }
}

/// One row of the table.
#[derive(Debug)]
pub struct OptionInfo {
    /// Its one spelling.
    pub name: &'static str,
    /// `text`, `bool`, `count`, `size`, `duration` or `choice`.
    pub value_type: &'static str,
    /// The words that a `choice` may be.
    pub choices: &'static [&'static str],
    /// What it can be given to.
    pub scopes: &'static [Scope],
    /// Its value when it is not given.
    pub default: Option<&'static str>,
    /// What it does.
    pub doc: &'static str,
}

macro_rules! getter {
    ($name:ident: $type:ty) => {
        pub(crate) fn $name(&self) -> Option<&$type> {
            self.$name.as_ref()
        }
    };
    ($name:ident: $type:ty = $default:literal) => {
        pub(crate) fn $name(&self) -> $type {
            let default = || <$type as OptionValue>::parse($default).expect("a valid default");
            self.$name.unwrap_or_else(default)
        }
    };
}

macro_rules! options {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty $(= $default:literal)?, [$($scope:ident),+];)+) => {
        /// Every option.
        pub const OPTIONS: &[OptionInfo] = &[$(OptionInfo {
            name: stringify!($name),
            value_type: <$type>::TYPE,
            choices: <$type>::CHOICES,
            scopes: &[$(Scope::$scope),+],
            default: [$(Some($default),)? None][0],
            doc: concat!($($doc),+).trim_ascii(),
        }),+];

        /// Options for a client, session, producer or consumer; `docs/options.md` lists them.
        #[derive(Clone, Debug, Default)]
        pub struct Options {
            $($name: Option<$type>,)+
            native: Vec<(String, Secret)>,
        }

        impl Options {
            $(getter!($name: $type $(= $default)?);)+

            /// `None` if there is no such option.
            fn assign(&mut self, name: &str, text: &str) -> Option<Result<(), String>> {
                match name {
                    $(stringify!($name) => {
                        Some(OptionValue::parse(text).map(|value| self.$name = Some(value)))
                    })+
                    _ => None,
                }
            }

            fn given(&self) -> impl Iterator<Item = &'static OptionInfo> {
                let given = OPTIONS.iter().zip([$(self.$name.is_some()),+]);
                given.filter_map(|(option, is_given)| is_given.then_some(option))
            }

            /// These options, with `defaults` for those not given. Native ones are not inherited.
            pub(crate) fn or(&self, defaults: &Self) -> Self {
                Self {
                    $($name: self.$name.as_ref().or(defaults.$name.as_ref()).cloned(),)+
                    native: self.native.clone(),
                }
            }
        }
    };
}

options! {
    /// Who logs in. Without a user the login is anonymous.
    user: String, [Client];
    /// The user's password.
    password: Secret, [Client];
    /// A bearer token, such as an OAuth 2 access token, to log in with in place of a password.
    token: Secret, [Client];
    /// The only way to log in that is allowed. Without it, the safest that the broker offers.
    sasl_mechanism: SaslMechanism, [Client];
    /// A PEM file of the certificate authorities to trust, in place of the system's.
    tls_ca_file: String, [Client];
    /// A PEM file of the client's certificate, followed by those that issued it.
    tls_certificate_file: String, [Client];
    /// A PEM file of the client's private key, if that is not in `tls_certificate_file`.
    tls_key_file: String, [Client];
    /// The name that the broker's certificate must bear, in place of the URL's host.
    tls_server_name: String, [Client];
    /// The user and the password as `user/password`. The first slash divides them.
    credentials: Secret, [Client];
    /// The broker's host, if the URL is empty. It also replaces a JNDI connection factory's.
    host: String, [Client];
    /// The broker's port, if the URL is empty. Without it, the protocol's usual one.
    port: Port, [Client];
    /// How `host` is reached, if the URL is empty. Without it, `amqp`.
    protocol: Protocol, [Client];
    /// A `.bindings` or `jndi.properties` file, or its folder, for `jndi:NAME` destinations. If the
    /// URL is empty, it also names the broker.
    jndi_path: String, [Client];
    /// The JNDI name of the connection factory. Without it, the only one, or `ConnectionFactory`.
    connection_factory: String, [Client];
    /// The broker is its own directory: `jndi:NAME` is its queue NAME.
    jndi_provider: bool = "false", [Client];
    /// The broker's AMQP port, where a JNDI file or another vendor's URL names a different one.
    amqp_port: Port, [Client];
    /// The client's name, which is the AMQP container id and the JMS client id. It must be unique
    /// on the broker. Without one the client gets a random name.
    client_id: String, [Client];
    /// The host name announced to the broker, in place of the URL's.
    virtual_host: String, [Client];
    /// The application's name, for `stamp_sender_service`.
    service: String, [Client];
    /// The path of a TOML file with limits and policies for a `mem://` or `file://` bus.
    bus_config: String, [Client];
    /// How long connecting and logging in may take.
    connect_timeout: Duration = "15s", [Client];
    /// How long the broker may take to answer a request, such as a new consumer or a commit.
    request_timeout: Duration = "60s", [Client];
    /// How long closing may take to flush sends and acknowledgements.
    close_timeout: Duration = "10s", [Client];
    /// How long the broker may be silent before the connection counts as lost; 0 is for ever.
    idle_timeout: Duration = "60s", [Client];

    /// Makes a lost connection again, and restores its links.
    reconnect: bool = "true", [Client];
    /// The wait after the first round of failed attempts. It doubles with each round.
    reconnect_delay: Duration = "100ms", [Client];
    /// The longest wait between two rounds of attempts.
    max_reconnect_delay: Duration = "10s", [Client];
    /// How many attempts in a row may fail before the client gives up. Without it, it never does.
    max_reconnect_attempts: u32, [Client];
    /// Asks the application for a bearer token before each attempt to connect. Wrappers set it
    /// when they are given a provider.
    token_provider: bool = "false", [Client];
    /// What separates a topic's levels on the broker, such as `.`. Names and patterns are then
    /// translated both ways. The bus needs none, and ignores it.
    topic_separator: String, [Client];
    /// The broker's dialect, in place of the one that is detected.
    profile: BrokerProfile, [Client];
    /// Says that an ActiveMQ Classic broker has its scheduler on, which delayed delivery needs.
    activemq_scheduler: bool = "false", [Client];

    /// When a received message is acknowledged. `transacted` is for sessions only.
    acknowledge: Acknowledge = "explicit", [Client, Session, Consumer];
    /// How long a message waits after its first failure. Each later failure triples the wait.
    retry_delay: Duration = "100ms", [Client, Session, Consumer];
    /// The longest wait between two tries of a message.
    max_retry_delay: Duration = "1m", [Client, Session, Consumer];
    /// How many messages are fetched ahead. With 0, one is fetched only while a receive waits.
    prefetch: u32 = "1000", [Client, Session, Consumer];
    /// How many bytes are fetched ahead, but always one message.
    prefetch_bytes: usize = "16MiB", [Client, Session, Consumer];
    /// A message selector: only messages that match it are received.
    selector: String, [Consumer];
    /// Receives copies of a queue's messages, and leaves them there.
    browse: bool = "false", [Consumer];
    /// Takes all of a queue's messages while other consumers stand by.
    exclusive: bool = "false", [Consumer];
    /// The name of a subscription to a topic. Without one, the subscription ends with its consumer.
    subscription: String, [Consumer];
    /// Whether a named subscription keeps messages while it has no consumer, as it does unless
    /// this is false.
    durable: bool, [Consumer];
    /// Whether several consumers may share a named subscription. Unless this says otherwise, they
    /// may if the client has no `client_id`.
    shared: bool, [Consumer];
    /// Leaves out what this client publishes.
    no_local: bool = "false", [Consumer];
    /// How many direct messages the client holds for this subscriber before it drops some. Without
    /// it only the bus drops them, past 1,000 beyond the prefetch.
    direct_buffer: u32, [Consumer];
    /// Which direct messages of the lowest class of service are dropped for a slow subscriber.
    direct_overflow: Overflow = "drop_oldest", [Consumer];
    /// Lets the bus give a slow subscriber only the newest eligible direct message of each topic.
    eliding: bool = "false", [Consumer];
    /// Starts with up to this many cached messages of each topic.
    cache_last: u32, [Consumer];
    /// What those messages carry as `cache_request_id`, in place of a number of the client's.
    cache_request_id: u32, [Consumer];
    /// Starts with retained messages: from the `beginning`, from a time in milliseconds since 1970,
    /// or after a `system_id`.
    replay: String, [Consumer];
    /// What an `address://` destination is.
    kind: Kind, [Producer, Consumer];

    /// The destinations, or patterns of them, that a mediation follows in a `forward_path` and that
    /// a dispatcher replies to, with spaces between them.
    allow: String, [Client, Session, Consumer];
    /// The queue for what a mediation or dispatcher cannot handle, in place of the broker's own.
    dead_letter: String, [Client, Session, Consumer];
    /// The most messages that a mediation sends and acknowledges together.
    batch: u32 = "100", [Client, Session, Consumer];
    /// How often a message may be moved before a mediation takes it to be in a loop.
    max_hops: u32 = "64", [Client, Session, Consumer];

    /// How many sends may be unconfirmed, but always one.
    send_window: u32 = "1000", [Client, Session, Producer];
    /// How many bytes may be unconfirmed, but always one message.
    send_window_bytes: usize = "16MiB", [Client, Session, Producer];
    /// How long sends wait for a broker that takes none, before they fail.
    send_timeout: Duration = "30s", [Client, Session, Producer];
    /// Whether a send to a full destination waits for `send_timeout` or fails at once.
    when_full: WhenFull = "wait", [Client, Session, Producer];
    /// Keeps the outcome of each pipelined send until the application takes it. A flush then
    /// reports no failure of theirs.
    report_outcomes: bool = "false", [Producer];
    /// The `ttl` of messages that have none.
    ttl: Duration, [Client, Session, Producer];
    /// The `priority` of messages that have none.
    priority: u8, [Client, Session, Producer];
    /// The `reliability` of messages that have none.
    reliability: Reliability, [Client, Session, Producer];
    /// How long after the send a message with no `delivery_time` is delivered.
    delivery_delay: Duration, [Client, Session, Producer];
    /// Stamps the client's name as `sender_id`.
    stamp_sender_id: bool = "false", [Client, Session, Producer];
    /// Stamps the host name as `sender_host`.
    stamp_sender_host: bool = "false", [Client, Session, Producer];
    /// Stamps the option `service` as `sender_service`.
    stamp_sender_service: bool = "false", [Client, Session, Producer];
    /// Stamps one `transaction_id` on all sends of a transaction, and a new one on any other send.
    stamp_transaction_id: bool = "false", [Client, Session, Producer];
    /// Stamps `sequence_number`, counting from 1 for each producer.
    stamp_sequence_number: bool = "false", [Client, Session, Producer];
}

impl Options {
    /// No options, so every default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option from its text. `native.NAME` passes through to the broker.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if let Some(name) = name.strip_prefix("native.") {
            self.native.retain(|(known, _)| known != name);
            self.native.push((name.into(), Secret(value.into())));
            return Ok(());
        }
        let assigned = self.assign(name, value).ok_or_else(|| unknown(name))?;
        assigned.map_err(|wanted| {
            error!(
                InvalidArgument,
                "the option {name} must be {wanted}, not {value:?}"
            )
        })
    }

    pub(super) fn given_names(&self) -> impl Iterator<Item = &'static str> {
        self.given().map(|option| option.name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.given_names().any(|given| given == name)
    }

    pub(super) fn is_secret(name: &str) -> bool {
        name.starts_with("native.") || matches!(name, "password" | "credentials" | "token")
    }

    pub(super) fn is_known(name: &str) -> bool {
        name.starts_with("native.") || OPTIONS.iter().any(|option| option.name == name)
    }

    /// [`Options::set`], for chaining.
    pub fn with(mut self, name: &str, value: impl ToString) -> Result<Self> {
        self.set(name, &value.to_string()).map(|()| self)
    }

    /// The properties for the broker's `open` or `attach`.
    pub(crate) fn native(&self) -> impl Iterator<Item = (&str, &str)> {
        let native = self.native.iter();
        native.map(|(name, value)| (name.as_str(), value.0.as_str()))
    }

    /// These options over those of the URL that they came with.
    pub(crate) fn over_url(&self, from_url: &Self) -> Self {
        let mut options = self.or(from_url);
        let is_new = |(name, _): &&(String, Secret)| self.native().all(|(own, _)| own != name);
        options
            .native
            .extend(from_url.native.iter().filter(is_new).cloned());
        options
    }

    /// Refuses an option that would do nothing where it was given.
    pub(crate) fn check_scope(&self, scope: Scope) -> Result<()> {
        let Some(stray) = self.given().find(|option| !option.scopes.contains(&scope)) else {
            return Ok(());
        };
        let scopes: Vec<_> = stray.scopes.iter().map(|scope| scope.name()).collect();
        let (name, scopes, scope) = (stray.name, scopes.join(" or "), scope.name());
        Err(error!(
            InvalidArgument,
            "the option {name} is for a {scopes}, not a {scope}"
        ))
    }
}

/// Reads `name=value,name=value`.
impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let entries = entries(text).map_err(|fault| error!(InvalidArgument, "options: {fault}"))?;
        let set = |options: Self, (name, value)| options.with(name, value);
        entries.into_iter().try_fold(Self::new(), set)
    }
}

fn unknown(name: &str) -> Error {
    let name = &name[..name.floor_char_boundary(64)];
    let lower_case = name.to_lowercase();
    let likeness =
        |option: &&OptionInfo| (strsim::jaro_winkler(&lower_case, option.name) * 1e6) as u32;
    let nearest = OPTIONS
        .iter()
        .max_by_key(likeness)
        .map_or("", |option| option.name);
    error!(
        InvalidArgument,
        "unknown option {name:?}; did you mean {nearest}?"
    )
}
