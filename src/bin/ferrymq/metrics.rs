//! The HTTP side of `ferrymq serve --metrics`: Prometheus text and a health check.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use ferrymq::bus::Bus;

use crate::exit::Outcome;
use crate::prometheus::exposition;

/// A newcomer displaces the oldest, so that silent clients cannot keep a health check out.
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST: usize = 16 << 10;
/// For the whole of a request and its answer.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);

/// Serves until the process ends, and gives the address that it listens on.
pub fn start(address: &str, bus: Bus) -> Outcome<SocketAddr> {
    let listener = TcpListener::bind(address);
    let listener =
        listener.map_err(|cause| format!("cannot serve metrics on {address}: {cause}"))?;
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() {
        tracing::warn!("{address} has no login: whoever reaches it can read every queue's name");
    }
    thread::Builder::new().spawn(move || accept(&listener, &Arc::new(bus)))?;
    Ok(address)
}

fn accept(listener: &TcpListener, bus: &Arc<Bus>) {
    let mut open = VecDeque::<Weak<TcpStream>>::new();
    for stream in listener.incoming() {
        let Ok(stream) = stream.map(Arc::new) else {
            // The process is out of descriptors, which trying again at once would not mend.
            thread::sleep(PAUSE);
            continue;
        };
        open.retain(|other| other.strong_count() > 0);
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front().and_then(|it| it.upgrade())
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        // A displaced thread may still be making its page.
        while Arc::strong_count(bus) > 2 * MAX_CONNECTIONS {
            thread::sleep(PAUSE);
        }
        open.push_back(Arc::downgrade(&stream));
        let bus = bus.clone();
        let _ = thread::Builder::new().spawn(move || answer(&stream, &bus));
    }
}

fn answer(mut stream: &TcpStream, bus: &Bus) -> io::Result<()> {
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
            (Ok(httparse::Status::Partial), _) if length == MAX_REQUEST => (
                "431 Request Header Fields Too Large",
                "the limit on a request is 16 KiB\n".into(),
            ),
            (Ok(httparse::Status::Partial), _) if more > 0 => continue,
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
