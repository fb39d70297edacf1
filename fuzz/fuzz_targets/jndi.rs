//! JNDI files of both kinds: line ends and a byte-order mark change nothing. No other file is read.
#![no_main]

use ferrymq::config::Directory;

fn bindings(name: &str, class: &str, addresses: &[(&str, &str)]) -> String {
    let address = |(n, (kind, content)): (usize, &(&str, &str))| {
        format!("{name}/RefAddr/{n}/Type={kind}\n{name}/RefAddr/{n}/Content={content}\n")
    };
    let addresses = String::from_iter(addresses.iter().enumerate().map(address));
    format!("{name}/ClassName={class}\n{addresses}")
}

fn seeds() -> Vec<Vec<u8>> {
    let factory = [
        ("HOST", "a.test"),
        ("PORT", "1414"),
        ("CRSHOSTS", "a(1),b(2)"),
        ("SCPHS", "x"),
    ];
    let activemq = "org.apache.activemq";
    ferrymq_fuzz::texts(&[
        "java.naming.factory.initial=org.apache.qpid.jms.jndi.JmsInitialContextFactory\n\
         connectionfactory.west=amqp://${host:-a.test}:5672?jms.clientID=x\n\
         queue.orders=shop.\\\n  orders\ntopic.prices : pr\\u00efces\n# note\nferrymq.prefetch=5\n",
        "java.naming.factory.initial=org.apache.activemq.jndi.ActiveMQInitialContextFactory\n\
         java.naming.provider.url=failover:(tcp://a.test:61616,tcp://b.test:61616)\n\
         connectionFactoryNames=one, two\nconnection.one.userName=ann\n\
         java.naming.security.principal=ann\nqueue.q=a?consumer.exclusive=true\n",
        &(bindings("cf", "com.ibm.mq.jms.MQConnectionFactory", &factory)
            + &bindings(
                "q",
                "com.ibm.mq.jms.MQQueue",
                &[("QU", "ORDERS"), ("QMGR", "QM1")],
            )
            + &bindings("t", "com.ibm.mq.jms.MQTopic", &[("TOP", "topic://a/b?x=1")])),
        &(bindings(
            "cf",
            &format!("{activemq}.ActiveMQConnectionFactory"),
            &[("brokerURL", "tcp://a.test:61616")],
        ) + &bindings(
            "q",
            &format!("{activemq}.command.ActiveMQQueue"),
            &[("physicalName", "orders")],
        )),
    ])
}

/// What each name stands for.
fn meaning(file: &[u8]) -> Option<Vec<(String, Option<String>)>> {
    let directory = Directory::from_bytes(file).ok()?;
    let _ = directory.lookup("no such name");
    let names = directory.names().take(50);
    Some(
        names
            .map(|(name, _)| (name.into(), directory.text(name).ok()))
            .collect(),
    )
}

fn check(data: &[u8]) -> Option<()> {
    let plain = meaning(data);
    let text = str::from_utf8(data).ok();
    let text = text.filter(|text| !text.contains(['\r', '\u{feff}']))?;
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(meaning(saved.as_bytes()), plain);
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
