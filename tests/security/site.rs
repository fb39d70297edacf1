//! A folder of certificates and users, and servers that run in it.

use std::fs::{self, File};
use std::process::Command;

use ferrymq::amqp::PasswordHash;
use ferrymq::{Client, ErrorKind, Options, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use tempfile::TempDir;

use crate::process::{PATIENCE, Serve, command, number_of, numbered};

pub const PASSWORD: &str = "hunter2/@%, é";
pub const TLS: &str = "--tls-certificate server.pem --tls-key server.key";

type Authority = CertifiedIssuer<'static, KeyPair>;

fn named(name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(|host| host.to_string()).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

/// Each certificate is in `NAME.pem`, and its key in `NAME.key`. `ca` issued all but `foreign`.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let (ca, other) = (site.authority("ca"), site.authority("other-ca"));
        let here = ["localhost", "127.0.0.1", "::1"];
        let mut expired = named("expired", &here);
        expired.not_after = date_time_ymd(2001, 1, 1);
        site.issue("server", named("server", &here), &ca);
        site.issue("expired", expired, &ca);
        site.issue("elsewhere", named("elsewhere", &["broker.test"]), &ca);
        site.issue("foreign", named("ann-service", &here), &other);
        site.issue("ann", named("ann-service", &[]), &ca);
        site.issue("stranger", named("stranger", &[]), &ca);
        site
    }

    fn authority(&self, name: &str) -> Authority {
        let mut params = named(name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().unwrap();
        self.write(&format!("{name}.key"), &key.serialize_pem());
        let authority = CertifiedIssuer::self_signed(params, key).unwrap();
        self.write(&format!("{name}.pem"), &authority.pem());
        authority
    }

    fn issue(&self, name: &str, params: CertificateParams, authority: &Authority) {
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, authority).unwrap();
        self.write(&format!("{name}.pem"), &certificate.pem());
        self.write(&format!("{name}.key"), &key.serialize_pem());
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes `users.toml`: each user's name and further lines. All have the same [`PASSWORD`].
    pub fn with_users(self, users: &[(&str, &str)]) -> Self {
        self.with_password(PASSWORD, users)
    }

    pub fn with_password(self, password: &str, users: &[(&str, &str)]) -> Self {
        let hash = PasswordHash::new(password, PasswordHash::FEWEST_ITERATIONS).unwrap();
        let table = |(name, rest): &(&str, &str)| {
            format!("[[user]]\nname = {name:?}\npassword_hash = \"{hash}\"\n{rest}\n")
        };
        self.write("users.toml", &users.iter().map(table).collect::<String>());
        self
    }

    pub fn command(&self, listen: &str, arguments: &str) -> Command {
        let mut command = command();
        command.args(["--memory", "--listen", listen]);
        command.args(arguments.split_whitespace());
        command.current_dir(&self.0);
        command
    }

    /// A server on a free loopback port, which logs to the file `log`.
    pub fn serve(&self, scheme: &str, arguments: &str) -> Serve {
        let mut command = self.command(&format!("{scheme}://127.0.0.1:0"), arguments);
        Serve::start(command.stderr(File::create(self.path("log")).unwrap()))
    }

    /// In `options`, `./` is this folder.
    pub fn options(&self, options: &str) -> Options {
        options.replace("./", &self.path("")).parse().unwrap()
    }

    pub fn connect(&self, url: &str, options: &str) -> Result<Client> {
        Client::connect(url, &self.options(options).with("reconnect", false)?)
    }
}

/// The options of a user with the right password.
pub fn login(user: &str) -> String {
    format!("user=\"{user}\",password=\"{PASSWORD}\"")
}

/// The options of a client that trusts `ca` and shows this certificate.
pub fn showing(name: &str) -> String {
    format!("tls_ca_file=./ca.pem,tls_certificate_file=./{name}.pem,tls_key_file=./{name}.key")
}

/// Sends messages of these sizes through a queue, and sees each arrive whole and in order.
#[track_caller]
pub fn round_trip(client: Result<Client>, sizes: &[usize]) {
    let (client, none) = (client.unwrap(), Options::new());
    let consumer = client.consumer("echo", &none).unwrap();
    let producer = client.producer("echo", &none).unwrap();
    for (number, size) in (0..).zip(sizes) {
        producer.send_nowait(&numbered(number, *size)).unwrap();
    }
    for (number, size) in (0..).zip(sizes) {
        let message = consumer.receive(PATIENCE).unwrap().expect("a message");
        let found = (number_of(&message), message.content().unwrap().len());
        assert_eq!(found, (number, *size));
        consumer.ack(&message).unwrap();
    }
    client.close(PATIENCE).unwrap();
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.map(drop).expect_err(words);
    let (is_named, has_secret) = (
        error.message().contains(words),
        error.message().contains("hunter"),
    );
    assert!(error.kind() == kind && is_named && !has_secret, "{error:?}");
}
