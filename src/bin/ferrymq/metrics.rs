//! The HTTP side of `ferrymq serve --metrics`: Prometheus text and a health check.

use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ferrymq::bus::Bus;
use ferrymq::{BusStatistics, DestinationKind, DestinationStatistics, Figures};

use crate::exit::Outcome;

const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST: usize = 16 << 10;
/// For the whole of a request and its answer.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Serves until the process ends, and gives the address that it listens on.
pub fn start(address: &str, bus: Bus) -> Outcome<SocketAddr> {
    let listener = TcpListener::bind(address);
    let listener =
        listener.map_err(|cause| format!("cannot serve metrics on {address}: {cause}"))?;
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() {
        tracing::warn!("{address} has no login: whoever reaches it can read every queue's name");
    }
    let bus = Arc::new(bus);
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) if Arc::strong_count(&bus) <= MAX_CONNECTIONS => {
                    let bus = bus.clone();
                    let _ = thread::Builder::new().spawn(move || answer(stream, &bus));
                }
                Ok(_) => {}
                // The process is out of descriptors, which trying again at once would not mend.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    })?;
    Ok(address)
}

fn answer(mut stream: TcpStream, bus: &Bus) -> io::Result<()> {
    let deadline = Instant::now() + TIME_LIMIT;
    // A limit of zero is an error, which ends the exchange.
    let time_left = || Some(deadline.saturating_duration_since(Instant::now()));
    let (mut buffer, mut length) = (vec![0; MAX_REQUEST], 0);
    let (status, body, is_head) = loop {
        stream.set_read_timeout(time_left())?;
        let more = stream.read(&mut buffer[length..])?;
        length += more;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let (status, body) = match (request.parse(&buffer[..length]), request.method) {
            (Ok(httparse::Status::Partial), _) if more > 0 && length < MAX_REQUEST => continue,
            (Ok(httparse::Status::Partial) | Err(_), _) => ("400 Bad Request", String::new()),
            (_, Some("GET" | "HEAD")) => page(request.path.unwrap_or_default(), bus),
            _ => ("405 Method Not Allowed", String::new()),
        };
        break (status, body, request.method == Some("HEAD"));
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if is_head { "" } else { &body },
    );
    let mut rest = response.as_bytes();
    while !rest.is_empty() {
        stream.set_write_timeout(time_left())?;
        rest = &rest[stream.write(rest)?..];
    }
    Ok(())
}

fn page(target: &str, bus: &Bus) -> (&'static str, String) {
    let body = match target.split('?').next() {
        Some("/metrics") => bus.statistics().map(|it| exposition(&it)),
        Some("/health" | "/healthz") => bus.check_health().map(|()| "ok\n".into()),
        _ => return ("404 Not Found", "there are /metrics and /health\n".into()),
    };
    match body {
        Ok(body) => ("200 OK", body),
        Err(cause) => ("503 Service Unavailable", format!("{cause}\n")),
    }
}

fn labels(row: &DestinationStatistics) -> String {
    let labels = [
        ("kind", Some(row.destination.kind().scheme())),
        ("destination", Some(row.destination.name())),
        ("subscription", row.subscription.as_deref()),
        ("client_id", row.client_id.as_deref()),
    ];
    let pairs = labels.into_iter().filter_map(|(name, value)| {
        let value = value?.replace('\\', r"\\").replace('"', "\\\"");
        Some(format!("{name}=\"{}\"", value.replace('\n', r"\n")))
    });
    format!("{{{}}}", Vec::from_iter(pairs).join(","))
}

fn exposition(statistics: &BusStatistics) -> String {
    // Each temporary destination has a new name, which would be a new series for ever.
    let lasts = |row: &&DestinationStatistics| {
        matches!(
            row.destination.kind(),
            DestinationKind::Queue | DestinationKind::Topic
        )
    };
    let rows = statistics.destinations.iter().filter(lasts);
    let rows = Vec::from_iter(rows.map(|row| (labels(row), row)));
    let mut text = String::new();
    let mut family = |name: &str, kind, help, samples: &mut dyn Iterator<Item = (&str, f64)>| {
        let _ = writeln!(
            text,
            "# HELP ferrymq_{name} {help}\n# TYPE ferrymq_{name} {kind}"
        );
        samples.for_each(|(labels, value)| _ = writeln!(text, "ferrymq_{name}{labels} {value}"));
    };
    let mut start = [("", statistics.start_time as f64 / 1e3)].into_iter();
    family(
        "start_time_seconds",
        "gauge",
        "When the bus started.",
        &mut start,
    );
    for (at, figure) in Figures::ALL.iter().enumerate() {
        let (suffix, kind) = match figure.is_total {
            true => ("_total", "counter"),
            false => ("", "gauge"),
        };
        let mut samples = (rows.iter()).map(|(it, row)| (&**it, row.figures.values()[at] as f64));
        family(
            &format!("{}{suffix}", figure.name),
            kind,
            figure.doc,
            &mut samples,
        );
    }
    let mut ages = rows.iter().map(|(labels, row)| {
        let age = row.oldest_time.map_or(0, |time| statistics.time - time);
        (&**labels, age as f64 / 1e3)
    });
    let help = "How long the oldest message that is not delayed has been there.";
    family("oldest_age_seconds", "gauge", help, &mut ages);
    text
}
