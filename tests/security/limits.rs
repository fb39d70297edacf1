//! A server's limits on its clients and on where it listens, and a client's on its broker.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ferrymq::Client;
use ferrymq::bus::{Settings, Users};

use crate::logins::ECHO;
use crate::process::{PATIENCE, Serve, eventually};
use crate::site::{Site, TLS, assert_fails, login, round_trip};
use crate::transports::socket_address;

#[test]
fn only_a_server_with_users_may_listen_beyond_loopback() {
    let site = Site::new().with_users(&[("ann", "")]);
    for address in ["0.0.0.0:0", "ws://[::]:0"] {
        let mut settings = Settings {
            listen: ["127.0.0.1:0", address]
                .map(|it| it.parse().unwrap())
                .into(),
            tls: None,
            users: None,
            max_connections: 1,
            handshake_timeout: Duration::MAX,
        };
        let kind = ferrymq::ErrorKind::InvalidArgument;
        assert_fails(settings.check(), kind, "no users are configured");
        settings.users = Users::read(site.path("users.toml").as_ref()).ok();
        settings.check().unwrap();
    }
}

#[test]
fn a_client_past_the_limit_is_told_so_until_another_leaves() {
    let site = Site::new();
    let server = site.serve("amqp", "--max-connections 2");
    let connect = || Client::connect(&server.url, &site.options(""));
    let (first, second) = (connect(), connect());
    let kind = ferrymq::ErrorKind::Connection;
    assert_fails(connect(), kind, "limit of 2 connections");
    round_trip(first, &[1]);
    eventually("there is room again", || connect().is_ok());
    round_trip(second, &[1]);
}

#[test]
fn only_so_many_clients_past_the_limit_are_told() {
    let site = Site::new();
    let server = site.serve("amqp", "--max-connections 1 --handshake-timeout 600");
    let seated = site.connect(&server.url, "");
    let dial = || {
        let mut socket = TcpStream::connect(socket_address(&server.url)).unwrap();
        socket.set_read_timeout(PATIENCE).unwrap();
        let _ = socket.write_all(b"AMQP\x03\x01\0\0");
        matches!(socket.read(&mut [0; 8]), Ok(1..)).then_some(socket)
    };
    assert_eq!(Vec::from_iter((0..200).filter_map(|_| dial())).len(), 64);
    round_trip(seated, &[1]);
}

/// A client of a WebSocket port, and the broker's end of its socket, which now carries no frames.
fn websocket_client(site: &Site, server: &Serve) -> (Client, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    let back = TcpStream::connect(socket_address(&server.url)).unwrap();
    let proxy = thread::spawn(move || {
        let front = listener.accept().unwrap().0;
        for ends in [[&front, &back], [&back, &front]] {
            let [mut from, mut to] = ends.map(|socket| socket.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        front
    });
    let client = site.connect(&url, "idle_timeout=0").unwrap();
    (client, proxy.join().unwrap())
}

/// The start of a WebSocket frame from a server.
fn websocket_header(first_byte: u8, size: u64) -> Vec<u8> {
    [&[first_byte, 127][..], &size.to_be_bytes()].concat()
}

#[track_caller]
fn assert_past_websocket_limit(client: &Client) {
    let Ok(Some(ferrymq::ConnectionEvent::Failed(cause))) = client.next_event(PATIENCE) else {
        panic!("the client goes on");
    };
    let words = "WebSocket message is past the limit of 67108864 bytes";
    assert_fails(Err::<(), _>(cause), ferrymq::ErrorKind::Protocol, words);
}

#[test]
fn a_huge_websocket_message_is_refused_at_its_header() {
    let site = Site::new();
    let server = site.serve("ws", "");
    for size in [(64 << 20) + 1, 1 << 40] {
        let (client, mut broker) = websocket_client(&site, &server);
        broker.write_all(&websocket_header(0x82, size)).unwrap();
        assert_past_websocket_limit(&client);
    }
}

#[test]
#[ignore = "make test-limits"]
fn a_websocket_message_holds_64_mib_however_it_is_cut() {
    let site = Site::new();
    let server = site.serve("ws", "");
    // Heartbeats of 512 bytes, all of which is header.
    let mut heartbeat = vec![0; 512];
    heartbeat[2..5].copy_from_slice(&[2, 0, 128]);
    let mebibyte = heartbeat.repeat(2048);
    let in_parts = |mut broker: &TcpStream, count: u64| {
        (0..count).try_for_each(|n| {
            let first_byte = u8::from(n == 0) << 1 | u8::from(n + 1 == count) << 7;
            broker.write_all(&[&websocket_header(first_byte, 1 << 20), &mebibyte[..]].concat())
        })
    };

    let (client, mut broker) = websocket_client(&site, &server);
    broker.write_all(&websocket_header(0x82, 64 << 20)).unwrap();
    broker.write_all(&mebibyte.repeat(64)).unwrap();
    in_parts(&broker, 64).unwrap();
    round_trip(Ok(client), &[1]);

    let (client, broker) = websocket_client(&site, &server);
    broker.set_write_timeout(PATIENCE).unwrap();
    assert!(in_parts(&broker, 1024).is_err());
    assert_past_websocket_limit(&client);
}

#[test]
fn clients_that_never_log_in_do_not_keep_a_user_out() {
    let site = Site::new().with_users(&[("ann", ECHO)]);
    let arguments = "--users users.toml --max-connections 4 --handshake-timeout 600";
    let server = site.serve("amqp", arguments);
    let connect = || site.connect(&server.url, &login("ann"));
    let first = connect();
    let _silent = [(); 3].map(|()| TcpStream::connect(socket_address(&server.url)).unwrap());
    let mut others = Vec::new();
    eventually("users have taken every seat", || {
        others.extend(connect());
        others.len() == 3
    });
    assert_fails(connect(), ferrymq::ErrorKind::Connection, "limit of 4");
    round_trip(first, &[1]);
}

#[test]
fn a_client_that_stalls_in_any_handshake_is_dropped() {
    let site = Site::new();
    for (scheme, arguments, start) in [
        ("amqp", "", &b"AMQP\x03\x01\0\0"[..]),
        ("amqps", TLS, b"\x16\x03\x01"),
        ("ws", "", b"GET / HTTP/1.1\r\n"),
    ] {
        let server = site.serve(scheme, &format!("{arguments} --handshake-timeout 1"));
        let mut socket = TcpStream::connect(socket_address(&server.url)).unwrap();
        socket.set_read_timeout(PATIENCE).unwrap();
        socket.write_all(start).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
        assert!(site.read("log").contains("did not open within 1s"));
    }
}

#[test]
fn others_are_served_while_a_password_is_being_hashed() {
    let site = Site::new().with_users(&[("ann", ECHO)]);
    let users = site.read("users.toml");
    let slow = users.replace("ann", "slow").replace("$4096:", "$10000000:");
    site.write("users.toml", &(users + &slow));
    let server = site.serve("amqp", "--users users.toml --handshake-timeout 600");
    // Each of these keeps the server hashing for seconds.
    let waiting = [(); 16].map(|()| {
        let mut socket = TcpStream::connect(socket_address(&server.url)).unwrap();
        let init = b"\0\0\0\x1e\x02\x01\0\0\0\x53\x41\xc0\x11\x02\xa3\x05PLAIN\xa0\x07\0slow\0x";
        let hello = [&b"AMQP\x03\x01\0\0"[..], init].concat();
        socket.write_all(&hello).unwrap();
        assert!(socket.read(&mut [0; 1024]).unwrap() > 8, "the offer");
        socket
    });
    round_trip(site.connect(&server.url, &login("ann")), &[1]);
    let mut last = &waiting[15];
    last.set_nonblocking(true).unwrap();
    let verdict = last.read(&mut [0; 1024]).map_err(|cause| cause.kind());
    assert_eq!(verdict, Err(ErrorKind::WouldBlock));
}
