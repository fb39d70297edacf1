//! Certificates are checked, and each failure names its cause.

use std::io::Read;
use std::net::TcpListener;

use ferrymq::ErrorKind::{InvalidArgument, Protocol, Unauthorized};

use crate::process::complaint;
use crate::site::{Site, TLS, assert_fails, login, round_trip, showing};

const TRUST: &str = "tls_ca_file=./ca.pem";

#[test]
fn only_the_right_issuer_name_and_date_are_accepted() {
    let site = Site::new();
    for scheme in ["amqps", "wss"] {
        let serve = |name| {
            let files = format!("--tls-certificate {name}.pem --tls-key {name}.key");
            site.serve(scheme, &files)
        };
        for (certificate, options, words) in [
            ("server", "tls_ca_file=./other-ca.pem", "issuer"),
            ("server", "", "issuer"),
            ("elsewhere", TRUST, "not valid for name \"127.0.0.1\""),
            ("expired", TRUST, "expired"),
            ("ca", TRUST, "CA:TRUE"),
        ] {
            let refused = site.connect(&serve(certificate).url, options);
            assert_fails(refused, Unauthorized, words);
        }
        let server = serve("server");
        let by_name = server.url.replace("127.0.0.1", "localhost");
        round_trip(site.connect(&by_name, TRUST), &[1]);
        let renamed = format!("{TRUST},tls_server_name=broker.test");
        let refused = site.connect(&server.url, &renamed);
        assert_fails(refused, Unauthorized, "broker.test");
        round_trip(site.connect(&serve("elsewhere").url, &renamed), &[1]);
    }
}

#[test]
fn a_self_signed_certificate_can_be_its_own_authority() {
    let site = Site::new();
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_string()]).unwrap();
    site.write("server.pem", &own.cert.pem());
    site.write("server.key", &own.signing_key.serialize_pem());
    let server = site.serve("amqps", TLS);
    round_trip(site.connect(&server.url, "tls_ca_file=./server.pem"), &[1]);
}

#[test]
fn the_systems_roots_are_the_default() {
    if let Ok(url) = std::env::var("FERRYMQ_TRUSTED_URL") {
        return round_trip(Site::new().connect(&url, ""), &[1]);
    }
    // The roots are named by the environment, which only a new process can safely be given.
    let site = Site::new();
    let server = site.serve("amqps", TLS);
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "tls::the_systems_roots_are_the_default"]);
    again.env("FERRYMQ_TRUSTED_URL", &server.url);
    let output = again.env("SSL_CERT_FILE", site.path("ca.pem")).output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(said.contains("ok. 1 passed"), "{said}");
}

#[test]
fn a_server_can_demand_a_client_certificate() {
    let site = Site::new();
    for scheme in ["amqps", "wss"] {
        let server = site.serve(scheme, &format!("{TLS} --tls-client-ca ca.pem"));
        round_trip(site.connect(&server.url, &showing("ann")), &[1]);
        for (options, words) in [
            (TRUST.into(), "demands a client certificate"),
            (showing("foreign"), "issuer of our certificate"),
            (showing("expired"), "our certificate as expired"),
        ] {
            assert_fails(site.connect(&server.url, &options), Unauthorized, words);
        }
    }
}

#[test]
fn one_file_saved_on_windows_may_hold_certificate_and_key() {
    let site = Site::new();
    for name in ["ann", "server"] {
        let [key, certificate] = ["key", "pem"].map(|end| site.read(&format!("{name}.{end}")));
        let both = format!("\u{feff}{key}\n{certificate}").replace('\n', "\r\n");
        site.write(&format!("{name}.both"), &both);
    }
    let server = site.serve(
        "amqps",
        "--tls-certificate server.both --tls-client-ca ca.pem",
    );
    let options = format!("{TRUST},tls_certificate_file=./ann.both");
    round_trip(site.connect(&server.url, &options), &[1]);
}

#[test]
fn a_bad_file_is_named_and_never_quoted() {
    let site = Site::new();
    let server = site.serve("amqps", TLS);
    site.write("torn.key", "-----BEGIN PRIVATE KEY hunter2\n");
    let ann = showing("ann");
    for (options, words) in [
        ("tls_ca_file=./none.pem".into(), "none.pem: No such file"),
        ("tls_ca_file=./ca.key".into(), "ca.key: no certificate"),
        ("tls_ca_file=/dev/zero".into(), "16 MiB"),
        ("tls_key_file=./ann.key".into(), "needs the option"),
        (ann.replace("ann.key", "ca.key"), "not the key of"),
        (ann.replace("ann.key", "torn.key"), "no unencrypted"),
        (ann.replace("./ann.key", "-----BEGIN hunter2"), "the path"),
    ] {
        assert_fails(site.connect(&server.url, &options), InvalidArgument, words);
    }
    for (listen, arguments, words) in [
        ("amqps://127.0.0.1:0", "", "need a TLS certificate"),
        ("amqp://127.0.0.1:0", TLS, "no amqps:// or wss://"),
        ("127.0.0.1:0", "--tls-certificate server.pem", "private key"),
        ("127.0.0.1:0", "--tls-key server.key", "--tls-certificate"),
        ("http://127.0.0.1:0", "", "unknown scheme"),
    ] {
        let said = complaint(&mut site.command(listen, arguments));
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn nothing_turns_tls_off() {
    let site = Site::new();
    let (plain, secure) = (site.serve("amqp", ""), site.serve("amqps", TLS));
    let (plain, secure) = (&plain.url, &secure.url);
    for (url, options, words) in [
        (plain.clone(), TRUST, "is not encrypted"),
        (plain.replace("amqp", "ws"), TRUST, "is not encrypted"),
        ("mem://".into(), TRUST, "is not encrypted"),
        (format!("failover:({plain}?{TRUST})"), "", "not encrypted"),
        (format!("failover:({secure},{plain})"), "", "must not mix"),
    ] {
        assert_fails(site.connect(&url, options), InvalidArgument, words);
    }
    let refused = site.connect(&plain.replace("amqp", "amqps"), TRUST);
    assert_fails(refused, Protocol, "does not speak TLS");
    let refused = site.connect(&secure.replace("amqps", "amqp"), "");
    assert_fails(refused, Protocol, "speaks TLS");
}

#[test]
fn no_login_goes_out_before_the_handshake_is_over() {
    let site = Site::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("wss://{}", listener.local_addr().unwrap());
    let options = format!("{TRUST},{},connect_timeout=1s", login("ann"));
    let silent = site.connect(&url, &options);
    assert_fails(silent, ferrymq::ErrorKind::Connection, "connect_timeout");
    let mut sent = Vec::new();
    let (mut socket, _) = listener.accept().unwrap();
    socket.read_to_end(&mut sent).unwrap();
    let record_size = 5 + usize::from(u16::from_be_bytes([sent[3], sent[4]]));
    assert_eq!((sent[0], sent.len()), (0x16, record_size), "only a hello");
}
