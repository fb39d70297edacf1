//! URLs of ours and of other vendors, options and destinations. None is opened, and no password shows.
#![no_main]

use ferrymq::config::{Endpoint, OPTIONS, foreign_factory};
use ferrymq::{Destination, Options};

const PASSWORD: &str = "hu5h";

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = ferrymq_fuzz::texts(&[
        "mem://name?prefetch=10",
        "file:///var/lib/bus",
        "amqps://ann:p%2Fw@[::1]:5671?tls_server_name=a.test&native.key=1",
        "wss://a.test/path?idle_timeout=30s",
        "failover:(amqp://a.test?user=u,amqp://b.test:1)?reconnect_delay=1s",
        "failover:(tcp://a.test:61616,tcp://b.test)?randomize=false&jms.clientID=x",
        "(tcp://a.test:5672,tcp://b.test:5672)?sslEnabled=true;ha=true",
        "amqp://a.test?jms.prefetchPolicy.all=5&amqp.idleTimeout=9&transport.verifyHost=true",
        "smfs://a.test:55443?amqp_port=5671",
        "selector=\"a IN ('x', \"\"y\"\")\",prefetch_bytes=1MiB",
        "a.test:5672/path?prefetch=1",
        "topic://prices/eu",
    ]);
    let entry = |name, value: Option<&str>| format!("{name}={}", value.unwrap_or("1"));
    seeds.extend(OPTIONS.iter().map(|it| entry(it.name, it.default).into()));
    seeds
}

/// All that could be shown of a URL.
fn shown(url: &str) -> String {
    let ours = match Endpoint::parse(url) {
        Ok((endpoint, options)) => format!("{endpoint} {endpoint:?} {options:?}"),
        Err(cause) => cause.to_string(),
    };
    let none = Options::new();
    let theirs = foreign_factory(url).map(|factory| {
        let translated = factory.url(&none).and_then(|url| Endpoint::parse(&url));
        let options = Vec::from_iter(factory.masked_options());
        let (addresses, notes) = (factory.addresses(), factory.notes(&none));
        let bare = factory.bare_url(&none);
        format!("{translated:?} {options:?} {addresses:?} {notes:?} {bare:?}")
    });
    format!("{ours} {theirs:?}")
}

fn check(data: &[u8]) -> Option<()> {
    let text = str::from_utf8(data).ok()?;
    let _ = (text.parse::<Options>(), shown(text));
    if let Ok(destination) = text.parse::<Destination>() {
        assert_eq!(destination.to_string().parse(), Ok(destination));
    }
    if let Ok((endpoint @ Endpoint::Remote(_), _)) = Endpoint::parse(text) {
        let again = Endpoint::parse(&endpoint.to_string()).unwrap().0;
        assert_eq!(again.to_string(), endpoint.to_string());
    }
    let is_innocent = !shown(&format!("amqp://ann:other@{text}")).contains(PASSWORD);
    let with_password = shown(&format!("amqp://ann:{PASSWORD}@{text}"));
    assert!(
        !(is_innocent && with_password.contains(PASSWORD)),
        "{with_password}"
    );
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
