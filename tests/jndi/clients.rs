//! Clients that are configured through JNDI.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ferrymq::{Client, Message, Options};

use super::{Saved, assert_refused, target};

struct Server(Child);

impl Server {
    /// A server and its port.
    fn start() -> (Self, String) {
        let mut serve = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
        serve.args(["serve", "--memory", "--listen", "127.0.0.1:0"]);
        let mut server = Self(serve.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        let greeting = lines.next().unwrap().unwrap();
        (server, greeting.rsplit(':').next().unwrap().into())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn connect(url: &str, options: &str) -> Client {
    Client::connect(url, &options.parse().unwrap()).unwrap()
}

fn assert_carries(sender: &Client, to: &str, receiver: &Client, from: &str) {
    let mut message = Message::new();
    message.set_text(to).unwrap();
    sender
        .producer(to, &Options::new())
        .unwrap()
        .send(&message)
        .unwrap();
    let consumer = receiver.consumer(from, &Options::new()).unwrap();
    let received = consumer
        .receive(Some(Duration::from_secs(30)))
        .unwrap()
        .unwrap();
    assert_eq!(received.text().unwrap(), Some(to));
    consumer.ack(&received).unwrap();
}

#[test]
fn a_client_reaches_a_server_through_jndi_properties() {
    let (_server, port) = Server::start();
    let file = Saved::properties(format!(
        "connectionfactory.main = amqp://127.0.0.1:{port}?jms.clientID=till-7&jms.forceSyncSend=true
        connectionfactory.old = smf://127.0.0.1
        queue.jms/orders = shop.orders"
    ));
    let plain = connect("", &format!("host=127.0.0.1,port={port}"));
    let by_url = connect(&format!("{}?connection_factory=main", file.url()), "");
    assert_eq!(by_url.name().unwrap(), "till-7");
    assert_carries(&by_url, "jndi:jms/orders", &plain, "shop.orders");

    let path = file.1.display();
    let options = format!("protocol=file,jndi_path={path},connection_factory=old,amqp_port={port}");
    assert_carries(
        &plain,
        "shop.orders",
        &connect("", &options),
        "jndi:jms/orders",
    );
}

#[test]
fn a_file_may_give_only_the_names() {
    let file = Saved::properties("queue.in=orders");
    let client = connect(
        "mem://jndi-names",
        &format!("jndi_path={}", file.1.display()),
    );
    assert_carries(&client, "jndi:in", &client, "orders");
    assert_refused(client.producer("jndi:out", &Options::new()), "\"in\"");
}

#[test]
fn a_provider_may_be_its_own_directory() {
    let client = connect(
        "mem://jndi-direct",
        "jndi_provider=true,connection_factory=any",
    );
    assert_carries(&client, "jndi:orders", &client, "orders");
    let without = connect("mem://jndi-direct", "");
    assert_refused(
        without.consumer("jndi:orders", &Options::new()),
        "jndi_path",
    );
    let names = target("mem://", "jndi_provider=true").unwrap().names;
    assert_eq!(
        names
            .destination("jndi:dynamicTopics/a")
            .unwrap()
            .to_string(),
        "topic://a"
    );
}
