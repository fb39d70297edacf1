//! Other vendors' URLs, and the parts of ours. Nothing here connects.

use ferrymq::config::Directory;

use super::{assert_refused, endpoint, target};

/// The URL of a factory, with its options.
fn translated(url: &str) -> String {
    let directory = Directory::from_properties([("connectionfactory.f".into(), url.into())]);
    directory.unwrap().text("f").unwrap()
}

#[test]
fn host_port_and_protocol_stand_for_a_url() {
    assert_eq!(endpoint("", "host=mq.test"), "amqp://mq.test:5672");
    assert_eq!(
        endpoint("", "host=::1,port=7,protocol=TCP"),
        "amqp://[::1]:7"
    );
    assert_eq!(
        endpoint("", "host=mq.test,protocol=ssl"),
        "amqps://mq.test:5671"
    );
}

#[test]
fn parts_that_contradict_or_lack_each_other_are_refused() {
    for (url, options, words) in [
        ("", "", "URL is empty"),
        ("", "host=amqp://u:hush@mq.test", "a host must be"),
        ("", "host=mq.test,port=70000", "1 to 65535"),
        ("", "protocol=file", "jndi_path"),
        ("amqp://mq.test", "host=other.test", "host does not go"),
        ("amqp://mq.test?port=1", "", "port does not go"),
        ("amqp://mq.test", "amqp_port=1", "amqp_port does not go"),
        ("amqp://mq.test", "connection_factory=f", "jndi: URL"),
        ("amqp://mq.test", "credentials=u:hush", "user/password"),
        (
            "amqp://mq.test",
            "credentials=u/hush,user=v",
            "credentials does not go",
        ),
    ] {
        assert_refused(target(url, options), words);
    }
}

#[test]
fn vendors_urls_are_translated() {
    for (theirs, ours) in [
        (
            "amqp://a.test?jms.username=u&jms.password=p%2F%40%25%2C&jms.clientID=c&amqp.vhost=v&jms.forceAsyncSend=true",
            "amqp://a.test?client_id=c&password=p%2F%40%25%2C&user=u&virtual_host=v",
        ),
        (
            "amqpwss://a.test/mq?amqp.idleTimeout=0&jms.requestTimeout=-1&transport.verifyHost=true&amqp.saslMechanisms=SCRAM-SHA-256",
            "wss://a.test/mq?idle_timeout=0ms&sasl_mechanism=scram_sha_256",
        ),
        (
            "failover:(amqp://a.test,amqp://b.test?amqp.vhost=v)?failover.maxReconnectAttempts=20&failover.nested.amqp.idleTimeout=5&prefetch=3",
            "failover:(amqp://a.test,amqp://b.test?virtual_host=v)?idle_timeout=5ms&max_reconnect_attempts=20&prefetch=3",
        ),
        (
            "(tcp://a.test,tcp://b.test:1)?sslEnabled=true;ha=true;reconnectAttempts=0",
            "failover:(amqps://a.test:61616,amqps://b.test:1)?reconnect=false",
        ),
        (
            "failover://(nio+ssl://a.test,nio+ssl://b.test)?randomize=false&amqp_port=5671",
            "failover:(amqps://a.test:5671,amqps://b.test:5671)",
        ),
        ("vm://one?broker.persistent=false", "mem://one"),
    ] {
        assert_eq!(translated(theirs), ours);
        assert_eq!(endpoint(theirs, ""), endpoint(ours, ""));
    }
}

#[test]
fn no_option_about_security_is_ignored() {
    for (query, words) in [
        ("transport.trustAll=true", "transport.trustAll"),
        ("transport.verifyHost=false", "transport.verifyHost"),
        ("transport.enabledCipherSuites=x", "about security"),
        ("transport.enabledProtocols=TLSv1.3", "about security"),
        ("jms.deserializationPolicy.denyList=*", "about security"),
        ("amqp.saslMechanisms=GSSAPI", "sasl_mechanism"),
        ("transport.trustStorePassword=hush", "tls_ca_file"),
        ("transport.keyStoreLocation=k.jks", "tls_certificate_file"),
        ("jms.username=u&jms.password=ENC(hush)", "option password"),
    ] {
        assert_refused(target(&format!("amqps://a.test?{query}"), ""), words);
    }
    let url = "amqps://a.test?transport.trustStoreLocation=t.jks";
    assert_eq!(endpoint(url, "tls_ca_file=ca.pem"), "amqps://a.test:5671");
}

#[test]
fn bad_urls_are_explained_without_their_passwords() {
    for (url, words) in [
        (
            "amqp://a.test?jms.clientID=c&prefech=1",
            "did you mean prefetch",
        ),
        ("amqp://a.test?jms.connectTimeout=soon", "whole number"),
        ("tcp://u:1/hush@a.test", "%2F"),
        ("tcp://u:1?hush@a.test", "%3F"),
        ("tcp://u:1?hush=x@a.test", "%3F"),
        ("tcp://u:1#hush@a.test", "%23"),
        ("tcp://u:hush/@a.test", "malformed"),
        ("udp://231.7.7.7:9876", "name the brokers"),
        ("smf://a.test:55555", "amqp_port"),
        ("failover:(tcp://a.test,ssl://b.test)", "must not mix"),
    ] {
        assert_refused(target(url, ""), words);
    }
}

#[test]
fn ignored_options_and_foreign_ports_are_logged_without_values() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap());
    // Other tests' threads would race with a subscriber for this thread alone.
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    endpoint("tcp://u:hush@logged.test?minLargeMessageSize=hush", "");
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(
        log.contains("tcp://logged.test:61616 names a port"),
        "{log}"
    );
    assert!(
        log.contains("minLargeMessageSize") && !log.contains("hush"),
        "{log}"
    );
}
