//! Other projects' JNDI files.

#[path = "jndi/support.rs"]
mod support;

use std::path::Path;

use serde_json::json;
use support::{assert_survives_editors, meanings, resolve};

const CORE: &str = "ConnectionFactory=tcp://localhost:61616";
const EXAMPLE: &str = "queue/exampleQueue=queue://exampleQueue";

const FILES: &[(&str, &[&str])] = &[
    (
        "ibm-mq/.bindings",
        &[
            "cf=wmq://localhost:1414",
            "cf1=wmq://localhost:1414",
            "q1=queue://CICSJMS",
            "q2=queue://CICSJMS2",
            "sourceQueue=queue://QADDSource",
            "targetQueue=queue://QADDTarget",
        ],
    ),
    (
        "qpid-jms/jndi.properties",
        &[
            "myFactoryLookup=amqp://localhost:5672",
            "myQueueLookup=queue://queue",
            "myTopicLookup=topic://topic",
        ],
    ),
    (
        "activemq/jndi.properties",
        &[
            "ConnectionFactory=mem://localhost",
            "MyQueue=queue://example.MyQueue",
            "MyTopic=topic://example.MyTopic",
            "QueueConnectionFactory=mem://localhost",
            "TopicConnectionFactory=mem://localhost",
            "XAConnectionFactory=mem://localhost",
        ],
    ),
    (
        "artemis/dead-letter/jndi.properties",
        &[
            CORE,
            "queue/deadLetterQueue=queue://deadLetterQueue",
            EXAMPLE,
        ],
    ),
    (
        "artemis/topics/jndi.properties",
        &[
            CORE,
            "topic/europeTopic=topic://news.europe.europeTopic",
            "topic/genericTopic=topic://genericTopic",
            "topic/usTopic=topic://news.us.usTopic",
        ],
    ),
    (
        "artemis/xa/jndi.properties",
        &[CORE, "XAConnectionFactory=tcp://localhost:61616", EXAMPLE],
    ),
    ("artemis/failover/jndi.properties", &[CORE, EXAMPLE]),
    (
        "artemis/provider-url/jndi.properties",
        &[
            "ConnectionFactory=tcp://localhost:61617",
            "QueueConnectionFactory=tcp://localhost:61617",
            "TopicConnectionFactory=tcp://localhost:61617",
            "XAConnectionFactory=tcp://localhost:61617",
            "XAQueueConnectionFactory=tcp://localhost:61617",
            "XATopicConnectionFactory=tcp://localhost:61617",
        ],
    ),
];

#[test]
#[ignore = "needs other projects' files in ../shared/data/jndi"]
fn public_files_resolve_however_they_are_saved() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/jndi");
    for (file, expected) in FILES {
        assert_eq!(meanings(&root.join(file)), *expected, "{file}");
        assert_survives_editors(&root.join(file));
    }
    for factory in &resolve(&root.join("ibm-mq"))[..2] {
        let (note, problem) = (
            factory["notes"][0].to_string(),
            factory["problem"].to_string(),
        );
        assert!(
            note.contains("SYSTEM.DEF.SVRCONN") && note.contains("local bindings"),
            "{note}"
        );
        assert!(
            problem.contains("IBM MQ") && problem.contains("amqp_port"),
            "{problem}"
        );
    }
    let failover = &resolve(&root.join("artemis/failover"))[0];
    assert_eq!(failover["url"], "amqp://localhost:61616");
    assert_eq!(
        failover["options"],
        json!({"reconnect": "true", "reconnect_delay": "1000ms"})
    );
    assert_eq!(
        failover["ignored"],
        json!(["ha", "retryIntervalMultiplier"])
    );
    assert_eq!(
        resolve(&root.join("artemis/xa"))[1]["ignored"],
        json!(["type"])
    );
}
