//! `ferrymq serve`.

use std::io::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use ferrymq::bus::{Bus, Listen, Server, Settings, Tls, Users};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::exit::Outcome;
use crate::metrics;
use crate::signals::Stop;

/// How often to see whether the store has failed.
const CHECK_PERIOD: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferrymq serve --memory --listen 127.0.0.1:0
  ferrymq serve --data /var/bus --metrics 127.0.0.1:9464
  ferrymq serve --listen amqps://0.0.0.0:5671 --users users.toml --tls-certificate server.pem")]
pub struct Arguments {
    /// Where to listen; may be repeated. The scheme is amqp, amqps, ws or wss, and port 0 picks a
    /// free one. An address beyond loopback needs --users
    #[arg(
        long,
        value_name = "[SCHEME://]HOST:PORT",
        default_value = "127.0.0.1:5672"
    )]
    listen: Vec<Listen>,
    /// The folder to keep messages in
    #[arg(long, value_name = "DIR", default_value = "ferrymq-data")]
    data: PathBuf,
    /// Keep messages in memory only
    #[arg(long, conflicts_with = "data")]
    memory: bool,
    /// Serve Prometheus text at /metrics and a health check at /health, over HTTP with no login
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    /// A TOML file of limits and queue policies
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A TOML file of the users who may log in, and their rights
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// A PEM file of the server's certificate, followed by those that issued it
    #[arg(long, value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// A PEM file of the server's private key, if that is not with the certificate
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// A PEM file of authorities; each TLS client must have a certificate from one of them
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_client_ca: Option<PathBuf>,
    /// How many clients may be connected at once
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    max_connections: NonZeroUsize,
    /// How long a client has to log in and open its connection
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    handshake_timeout: NonZeroU64,
}

fn settings(arguments: &Arguments) -> ferrymq::Result<Settings> {
    let settings = Settings {
        listen: arguments.listen.clone(),
        tls: arguments.tls_certificate.clone().map(|certificate| Tls {
            certificate,
            key: arguments.tls_key.clone(),
            client_ca: arguments.tls_client_ca.clone(),
        }),
        users: arguments.users.as_deref().map(Users::read).transpose()?,
        max_connections: arguments.max_connections.get(),
        handshake_timeout: Duration::from_secs(arguments.handshake_timeout.get()),
    };
    settings.check().map(|()| settings)
}

pub fn run(arguments: &Arguments) -> Outcome {
    allow_all_descriptors();
    let settings = settings(arguments)?;
    let bus = match arguments.memory {
        true => Bus::named("")?,
        false => Bus::open(&arguments.data)?,
    };
    if let Some(path) = &arguments.config {
        bus.configure(path)?;
    }
    let (stopper, stop) = mpsc::channel();
    Stop::catch_with(move || _ = stopper.send(()))?;
    let server = Server::start(bus.clone(), settings)?;
    let mut lines = String::from_iter(server.listening().map(|it| format!("listening on {it}\n")));
    if let Some(address) = &arguments.metrics {
        let address = metrics::start(address, bus.clone())?;
        lines += &format!("metrics on http://{address}/metrics\n");
    }
    std::io::stdout().write_all(lines.as_bytes())?;
    while stop.recv_timeout(CHECK_PERIOD).is_err() && bus.check().is_ok() {}
    drop(server);
    Ok(bus.close()?)
}

/// Each client takes a descriptor, and the usual soft limit is about a thousand.
fn allow_all_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    // Without it the server still works, for fewer clients.
    let _ = setrlimit(Resource::Nofile, limit);
}
