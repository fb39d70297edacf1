//! Every kind of socket carries the same traffic.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ferrymq::bus::{Bus, Server, Settings, Tls};
use ferrymq::{ErrorKind, Options};
use rustix::net::sockopt::set_socket_recv_buffer_size;
use tungstenite::Message;
use tungstenite::client::ClientRequestBuilder;

use crate::process::{PATIENCE, Serve, numbered};
use crate::site::{Site, TLS, assert_fails, round_trip, showing};

/// Each scheme, with the server's arguments and the client's options.
const KINDS: [(&str, &str, &str); 4] = [
    ("amqp", "", ""),
    ("ws", "", ""),
    ("amqps", TLS, "tls_ca_file=./ca.pem"),
    ("wss", TLS, "tls_ca_file=./ca.pem"),
];

pub fn socket_address(url: &str) -> &str {
    url.split_once("://").unwrap().1
}

#[test]
fn messages_of_any_size_arrive_over_ipv4_and_ipv6() {
    let site = Site::new();
    let around = |size: usize| size - 200..size + 20;
    let sizes: Vec<_> = (around(16 << 10).chain(around(64 << 10)).step_by(7))
        .chain([0, 9 << 20, 1])
        .collect();
    for (scheme, arguments, options) in KINDS {
        let server = site.serve(scheme, arguments);
        round_trip(site.connect(&server.url, options), &sizes);
        if TcpListener::bind("[::1]:0").is_ok() {
            let listen = format!("{scheme}://[::1]:0");
            let server = Serve::start(&mut site.command(&listen, arguments));
            round_trip(site.connect(&server.url, options), &[1]);
        }
    }
}

/// A proxy for one connection that passes bytes on in small, uneven pieces.
fn trickling(url: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    set_socket_recv_buffer_size(&listener, 4096).unwrap();
    let (front, back) = (listener.local_addr().unwrap(), socket_address(url));
    let server = TcpStream::connect(back).unwrap();
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        let (mut random, mut room) = (fastrand::Rng::with_seed(1), [0; 3000]);
        to.set_nodelay(true).unwrap();
        while let Ok(count @ 1..) = from.read(&mut room[..random.usize(1..3000)])
            && to.write_all(&room[..count]).is_ok()
        {}
    };
    thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let [from, to] = [&server, &client].map(|socket| socket.try_clone().unwrap());
        thread::spawn(move || pump(from, to));
        pump(client, server);
    });
    url.replace(back, &front.to_string())
}

#[test]
fn a_full_socket_and_torn_records_lose_nothing() {
    let site = Site::new();
    for (scheme, arguments, options) in KINDS {
        let server = site.serve(scheme, arguments);
        let client = site.connect(&trickling(&server.url), options);
        round_trip(client, &[1, 6 << 20, 1, 70_000, 1]);
    }
}

#[test]
fn one_server_has_ports_of_each_kind_and_tells_them_that_it_stops() {
    let site = Site::new();
    let listen = KINDS.map(|(scheme, ..)| format!("{scheme}://127.0.0.1:0").parse().unwrap());
    let settings = Settings {
        listen: listen.into(),
        tls: Some(Tls {
            certificate: site.path("server.pem").into(),
            key: Some(site.path("server.key").into()),
            client_ca: None,
        }),
        users: None,
        max_connections: 10,
        handshake_timeout: Duration::from_secs(60),
    };
    let server = Server::start(Bus::named("ports").unwrap(), settings).unwrap();
    let clients: Vec<_> = (server.listening().zip(KINDS))
        .map(|(listen, (.., options))| site.connect(&listen.to_string(), options).unwrap())
        .collect();
    for client in &clients {
        let producer = client.producer("q", &Options::new()).unwrap();
        producer.send(&numbered(0, 1)).unwrap();
    }
    let consumers = clients
        .iter()
        .map(|it| it.consumer("q", &site.options("prefetch=0")));
    let consumers: Vec<_> = consumers.map(Result::unwrap).collect();
    for consumer in &consumers {
        assert!(consumer.receive(PATIENCE).unwrap().is_some());
    }
    drop(server);
    for consumer in &consumers {
        let ended = consumer.receive(PATIENCE);
        assert_fails(ended, ErrorKind::Connection, "the server is stopping");
    }
}

#[test]
fn a_port_that_is_not_websocket_is_named_and_no_redirect_is_followed() {
    let site = Site::new();
    for (answer, kind, words) in [
        (
            "AMQP\x03\x01\0\0",
            ErrorKind::Protocol,
            "not speak WebSocket",
        ),
        ("HTTP/1.1 503 Busy", ErrorKind::Connection, "HTTP 503"),
        ("HTTP/1.1 401 Who", ErrorKind::Unauthorized, "HTTP 401"),
        ("HTTP/1.1 302 Moved", ErrorKind::Connection, "no redirect"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("ws://{}/some/$path", listener.local_addr().unwrap());
        let peer = thread::spawn(move || {
            let (mut socket, mut request) = (listener.accept().unwrap().0, String::new());
            write!(socket, "{answer}\r\n\r\n").unwrap();
            let _ = socket.read_to_string(&mut request);
            request
        });
        assert_fails(site.connect(&url, ""), kind, words);
        assert!(peer.join().unwrap().starts_with("GET /some/$path HTTP/1.1"));
    }
}

fn browse(
    url: &str,
    protocol: &str,
    origin: &str,
) -> Result<tungstenite::WebSocket<TcpStream>, String> {
    let request = ClientRequestBuilder::new(url.parse().unwrap()).with_sub_protocol(protocol);
    let socket = TcpStream::connect(socket_address(url)).unwrap();
    socket.set_read_timeout(PATIENCE).unwrap();
    let opened = tungstenite::client(request.with_header("Origin", origin), socket);
    opened.map(|(open, _)| open).map_err(|it| it.to_string())
}

#[test]
fn a_server_with_no_users_is_closed_to_foreign_web_pages() {
    let site = Site::new().with_users(&[("ann", "")]);
    let server = site.serve("ws", "");
    for (protocol, origin, status) in [
        ("amqp", "https://shop.test", "403"),
        ("amqp", "null", "403"),
        ("chat", "http://localhost:3000", "400"),
    ] {
        let refusal = browse(&server.url, protocol, origin).err().unwrap();
        assert!(refusal.contains(status), "{refusal}");
    }
    let mut page = browse(&server.url, "amqp", "http://localhost:3000").unwrap();
    page.send(Message::Ping("?".into())).unwrap();
    assert_eq!(page.read().unwrap(), Message::Pong("?".into()));
    let header = &b"AMQP\0\x01\0\0"[..];
    for part in header.chunks(3) {
        page.send(Message::binary(part)).unwrap();
    }
    assert_eq!(page.read().unwrap(), Message::binary(header));
    let guarded = site.serve("ws", "--users users.toml");
    browse(&guarded.url, "amqp", "https://shop.test").unwrap();
}

#[test]
fn each_entry_of_a_failover_list_has_its_own_options() {
    let site = Site::new();
    let server = site.serve("amqps", &format!("{TLS} --tls-client-ca ca.pem"));
    let url = |own| format!("failover:({}?{own})", server.url);
    let shared = showing("ann").replace("ca.pem", "other-ca.pem");
    let own = format!("tls_ca_file={}", site.path("ca.pem"));
    round_trip(site.connect(&url(own), &shared), &[1]);
    let stray = site.connect(&url("prefetch=1".into()), "");
    assert_fails(stray, ErrorKind::InvalidArgument, "whole failover list");
}
