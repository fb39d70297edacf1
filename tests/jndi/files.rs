//! Both kinds of file. Nothing here connects.

use ferrymq::config::Directory;
use serde_json::json;

use super::support::{assert_survives_editors, meanings, resolve, run_resolve};
use super::{Saved, assert_refused, endpoint, target};

const ACTIVEMQ: &str = "\
java.naming.factory.initial = org.apache.activemq.jndi.ActiveMQInitialContextFactory
java.naming.provider.url = failover:(tcp://a.test:61616,tcp://b.test:61616)
connectionFactoryNames = east, west
userName = app
password = hush
connection.west.clientID = w
connection.west.brokerURL = auto://w.test
queue.jms/in = orders?consumer.exclusive=true
topic.news : news.eu
";

fn object(name: &str, class: &str, addresses: &[(&str, &str)]) -> String {
    let mut text = format!("{name}/ClassName={class}\n");
    for (index, (kind, content)) in addresses.iter().enumerate() {
        text += &format!("{name}/RefAddr/{index}/Content={content}\n");
        text += &format!("{name}/RefAddr/{index}/Type={kind}\n");
    }
    text
}

fn bindings() -> Saved {
    let (ibm, activemq) = ("com.ibm.mq.jms.MQ", "org.apache.activemq.");
    let factory = format!("{ibm}QueueConnectionFactory");
    let objects = [
        object(
            "mq",
            &factory,
            &[
                ("HOST", "a.test"),
                ("CRSHOSTS", "a.test(1415),b.test"),
                ("SFIPS", "false"),
            ],
        ),
        object(
            "tls",
            &factory,
            &[("HOST", "a.test"), ("PORT", "1416"), ("SCPHS", "*TLS12")],
        ),
        object("exit", &factory, &[("SCX", "com.example.Exit")]),
        object(
            "jms/in",
            &format!("{ibm}Queue"),
            &[("PRI", "7"), ("PER", "-2"), ("QU", "APP.IN")],
        ),
        object("prices", &format!("{ibm}Topic"), &[("TOP", "prices/eu")]),
        object(
            "amq",
            &format!("{activemq}ActiveMQConnectionFactory"),
            &[
                ("brokerURL", "tcp\\://c.test\\:61616"),
                ("userName", "u"),
                ("password", "hush"),
            ],
        ),
        object(
            "out",
            &format!("{activemq}command.ActiveMQQueue"),
            &[("physicalName", "caf\\u00e9")],
        ),
        object("db", "javax.sql.DataSource", &[("password", "hush")]),
    ];
    Saved::new(".bindings", objects.concat())
}

#[test]
fn bindings_hold_objects_of_both_vendors() {
    let file = bindings();
    let expected = [
        "amq=tcp://c.test:61616",
        "db=?",
        "exit=wmq://localhost:1414",
        "jms/in=queue://APP.IN",
        "mq=wmq://a.test:1415",
        "out=queue://café",
        "prices=topic://prices/eu",
        "tls=wmq://a.test:1416",
    ];
    assert_eq!(meanings(&file.1), expected);
    assert_eq!(resolve(&file.1)[3]["ignored"], json!(["PRI"]));
    let url = |name| format!("{}?connection_factory={name}", file.url());
    assert_refused(target(&url("mq"), ""), "port of IBM MQ's own protocol");
    assert_refused(target(&url("amq"), ""), "option amqp_port");
    assert_refused(target(&url("exit"), "amqp_port=1"), "SCX");
    assert_refused(target(&url("amq"), "port=1"), "amqp_port, not port");
    assert_eq!(
        endpoint(&url("mq"), "amqp_port=1"),
        "failover:(amqp://a.test:1,amqp://b.test:1)"
    );
    assert_eq!(
        endpoint(&url("tls"), "amqp_port=1,host=z.test"),
        "amqps://z.test:1"
    );
}

#[test]
fn activemq_properties_name_factories_and_their_options() {
    let file = Saved::properties(format!("{ACTIVEMQ}ferrymq.prefetch=5"));
    let directory = Directory::open(&file.1).unwrap();
    assert_refused(directory.text("east"), "OpenWire");
    let west = "amqp://w.test:61616?client_id=w&password=hush&prefetch=5&user=app";
    assert_eq!(directory.text("west").unwrap(), west);
    assert_eq!(directory.text("jms/in").unwrap(), "queue://orders");
    assert_eq!(directory.text("dynamicTopics/a.b").unwrap(), "topic://a.b");
}

#[test]
fn qpid_properties_have_defaults_and_variables() {
    let file = Saved::properties(
        "java.naming.factory.initial=org.apache.qpid.jms.jndi.JmsInitialContextFactory
        broker=a.test
        connectionFactory.f=amqp://${broker}:${no.such.port:-7}
        default.connectionfactory.username=u
        default.connectionfactory.clientID=any
        property.connectionfactory.f.clientID=${CARGO_PKG_NAME}
        queue.loop=${queue.loop}
        queue.unset=${no.such.queue}
        queue.last=end\\",
    );
    let directory = Directory::open(&file.1).unwrap();
    assert_eq!(
        directory.text("f").unwrap(),
        "amqp://a.test:7?client_id=ferrymq&user=u"
    );
    assert_eq!(directory.text("last").unwrap(), "queue://end");
    assert_refused(directory.text("loop"), "refer to themselves");
    assert_refused(directory.text("unset"), "\"no.such.queue\" is not set");
}

#[test]
fn a_provider_url_may_name_another_file_or_a_directory_of_its_own() {
    let environment = |class: &str, url: &str| {
        let entries = [
            ("java.naming.factory.initial", class),
            ("java.naming.provider.url", url),
            ("ferrymq.amqp_port", "1"),
        ];
        Directory::from_properties(entries.map(|(key, value)| (key.into(), value.into())))
    };
    let file = bindings();
    let url = format!("file:{}", file.0.path().display());
    let linked = environment("com.sun.jndi.fscontext.RefFSContextFactory", &url).unwrap();
    assert_eq!(linked.text("tls").unwrap(), "amqps://a.test:1");
    let solace = environment(
        "com.solacesystems.jndi.SolJNDIInitialContextFactory",
        "smf://s.test",
    )
    .unwrap();
    assert_eq!(solace.text("ConnectionFactory").unwrap(), "amqp://s.test:1");
    assert_eq!(solace.text("any/name").unwrap(), "queue://any/name");
    assert_refused(
        environment("com.sun.jndi.ldap.LdapCtxFactory", "ldap://l.test"),
        "LdapCtxFactory",
    );
}

#[test]
fn an_unknown_name_lists_those_that_exist() {
    let file = Saved::properties(ACTIVEMQ);
    assert_refused(
        target(&file.url(), "connection_factory=wes"),
        r#""west", "east" (in"#,
    );
    assert_refused(
        target(&file.url(), ""),
        "give the option connection_factory",
    );
    let names = target(&file.url(), "connection_factory=west")
        .unwrap()
        .names;
    assert_refused(names.destination("jndi:News"), "there are: \"news\"");
    assert_refused(
        names.destination("jndi:east"),
        "no JNDI destination \"east\"",
    );
    let output = run_resolve(&file.1, &["nws"]);
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("\"news\""));
}

#[test]
fn files_mean_the_same_however_they_are_saved() {
    assert_survives_editors(&Saved::properties(ACTIVEMQ).1);
    assert_survives_editors(&bindings().1);
    for bytes in [
        &b"# caf\xe9\nqueue.q=caf\\u00e9 "[..],
        "queue.q\u{a0}=\u{a0}café".as_bytes(),
    ] {
        assert_eq!(meanings(&Saved::properties(bytes).1), ["q=queue://café"]);
    }
}

#[test]
fn unreadable_files_are_explained() {
    let open = |bytes: &[u8]| Directory::open(&Saved::properties(bytes).1);
    assert_refused(open(b""), "no entries");
    assert_refused(open(b"\nqueue.q=caf\xe9"), "line 2 is not UTF-8");
    assert_refused(open(b"java.naming.factory.initial='a'"), "in quotes");
    assert_refused(open(b"queue.q=\"a\"").unwrap().text("q"), "in quotes");
    assert_refused(open(b"a=b\r\npassword=\\uhush"), "line 2");
    assert_refused(open(b"PK\x03\x04\0"), "not text");
    assert_refused(open(&vec![b'#'; (16 << 20) + 1]), "16 MiB");
    assert_refused(Directory::open(Saved::new("other", "").0.path()), "neither");
    assert_refused(target("jndi:///no/such/file", ""), "/no/such/file");
}

#[test]
fn resolve_shows_no_secret() {
    let urls = "connectionfactory.a=amqp://u:hush@a.test?native.key=hush&token=hush
        connectionfactory.b=tcp://a.test?trustStorePassword=hush&other=hush&credentials=u/hush
        connectionfactory.c=amqp://u:hush/@a.test
        connectionfactory.d=failover:(amqp://u:hush@a.test,amqp://b.test?jms.password=hush)";
    for file in [
        Saved::properties(urls),
        Saved::properties(ACTIVEMQ),
        bindings(),
    ] {
        for arguments in [&[][..], &["--json"]] {
            let output = format!("{:?}", run_resolve(&file.1, arguments));
            assert!(
                output.contains("***") && !output.contains("hush"),
                "{output}"
            );
        }
    }
}

#[test]
fn the_manuals_example_is_true() {
    let manual = include_str!("../../docs/configuration.md");
    let block = |opening| {
        manual
            .split(opening)
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    let output = run_resolve(&Saved::properties(block("```properties\n")).1, &[]);
    let shown = block("$ ferrymq resolve jndi.properties\n");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), shown);
}
