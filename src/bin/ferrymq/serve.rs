//! `ferrymq serve`.

use std::error::Error;
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ferrymq::bus::{Bus, Server};
use rustix::process::{Resource, getrlimit, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How often to see whether the store has failed.
const CHECK_PERIOD: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Arguments {
    /// The loopback address to listen on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:5672", value_parser = loopback)]
    listen: SocketAddr,
    /// The folder to keep messages in
    #[arg(long, value_name = "DIR", default_value = "ferrymq-data")]
    data: PathBuf,
    /// Keep messages in memory only
    #[arg(long, conflicts_with = "data")]
    memory: bool,
    /// A TOML file of limits and queue policies
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn loopback(text: &str) -> Result<SocketAddr, String> {
    let addresses = text
        .to_socket_addrs()
        .map_err(|cause| format!("expected HOST:PORT ({cause})"))?;
    let local = addresses.filter(|address| address.ip().to_canonical().is_loopback());
    local.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| {
        "not a loopback address; no users are configured, so anyone who reached it could read and \
         send every message"
            .into()
    })
}

pub fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    allow_all_descriptors();
    let bus = match arguments.memory {
        true => Bus::named("")?,
        false => Bus::open(&arguments.data)?,
    };
    if let Some(path) = &arguments.config {
        bus.configure(path)?;
    }
    let stop = stop_signal()?;
    let server = Server::bind(bus.clone(), arguments.listen)?;
    writeln!(
        std::io::stdout(),
        "listening on amqp://{}",
        server.local_addr()
    )?;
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

fn stop_signal() -> std::io::Result<mpsc::Receiver<i32>> {
    // Catching SIGXFSZ turns a limit on file size into a failed write, which the store can handle.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut stops = signals.forever().filter(|signal| *signal != SIGXFSZ);
        stops.try_for_each(|signal| sender.send(signal))
    })?;
    Ok(receiver)
}
