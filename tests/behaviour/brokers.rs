//! Which broker has which feature, and where one differs from the bus in a way that the client
//! cannot see. `FERRYMQ_TEST_BROKER` names the broker; any that is not named here must pass all.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrymq::{Client, ErrorKind, Result};

use crate::place::*;

/// The columns of the table in docs/brokers.md that come from a run.
const TESTED: [&str; 4] = ["ferrymq", "artemis", "rabbitmq", "activemq"];

struct Feature {
    /// As errors and docs/brokers.md call it.
    name: &'static str,
    lacking: &'static [&'static str],
    /// Asks for it, given a queue and a topic.
    ask: fn(&Client, &str, &str) -> Result<()>,
    /// The tests that need it. One that ends in `::` stands for a whole file.
    tests: &'static [&'static str],
}

fn receive(client: &Client, destination: &str, text: &str) -> Result<()> {
    client.consumer(destination, &options(text)).map(drop)
}

const FEATURES: &[Feature] = &[
    Feature {
        name: "transactions",
        lacking: &["rabbitmq"],
        ask: |client, _, _| client.transaction(|_| Ok(())),
        tests: &[
            "transactions::",
            "a_transaction_publishes_on_commit",
            "a_request_in_a_transaction_is_refused",
        ],
    },
    Feature {
        name: "selectors",
        lacking: &["rabbitmq"],
        ask: |client, queue, _| receive(client, queue, "selector=a = 1"),
        tests: &["selectors_leave_the_rest_on_the_queue"],
    },
    Feature {
        name: "no_local",
        lacking: &["rabbitmq"],
        ask: |client, _, topic| receive(client, topic, "no_local=true"),
        tests: &["no_local_leaves_out_its_own"],
    },
    Feature {
        name: "browsing",
        lacking: &["rabbitmq"],
        ask: |client, queue, _| receive(client, queue, "browse=true"),
        tests: &["browsing_takes_nothing"],
    },
    Feature {
        name: "delayed delivery",
        lacking: &["rabbitmq"],
        ask: |client, queue, _| {
            let producer = client.producer(queue, &options("delivery_delay=1h"))?;
            producer.send(&text(1)).map(drop)
        },
        tests: &["a_delayed_message_waits_for_its_time"],
    },
    Feature {
        name: "wildcard like //",
        lacking: &["activemq"],
        ask: |client, _, topic| receive(client, &format!("{topic}//x"), ""),
        tests: &["wildcards_of_both_styles_match"],
    },
    Feature {
        name: "shared subscriptions",
        lacking: &["activemq"],
        ask: |client, _, topic| receive(client, topic, "subscription=shared,durable=false"),
        tests: &[
            "a_named_subscription_is_durable_shared_and_global",
            "a_shared_subscription_that_is_not_durable_ends_with_its_consumers",
        ],
    },
];

const FORGETS_COUNTS: &str = "Delivery counts are lost when a consumer closes";
const KEEPS_RETURNS: &str = "What a consumer hands back stays with it until it closes";

/// A broker, a test that fails on it, and why.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    (
        "rabbitmq",
        "higher_priorities_come_first",
        "There are two priorities",
    ),
    (
        "rabbitmq",
        "a_group_goes_to_one_consumer_in_order",
        "Groups are not kept together",
    ),
    (
        "rabbitmq",
        "a_client_id_is_unique",
        "Two clients may have the same `client_id`",
    ),
    (
        "activemq",
        "a_nacked_message_waits_while_others_pass",
        FORGETS_COUNTS,
    ),
    (
        "activemq",
        "client_mode_acknowledges_the_session",
        FORGETS_COUNTS,
    ),
    (
        "activemq",
        "only_what_was_seen_counts_as_redelivered",
        FORGETS_COUNTS,
    ),
    ("activemq", "settling_twice_or_too_late", FORGETS_COUNTS),
    (
        "activemq",
        "acknowledgements_may_come_in_any_order",
        FORGETS_COUNTS,
    ),
    ("activemq", "forwarding_keeps_the_expiry", FORGETS_COUNTS),
    ("activemq", "closing_rolls_back", FORGETS_COUNTS),
    (
        "activemq",
        "without_prefetch_an_idle_consumer_holds_nothing",
        KEEPS_RETURNS,
    ),
    (
        "activemq",
        "a_consumer_may_close_before_the_commit",
        KEEPS_RETURNS,
    ),
    (
        "activemq",
        "a_closed_consumers_messages_stay_with_its_session",
        KEEPS_RETURNS,
    ),
    ("activemq", "a_rollback_pauses_the_consumer", KEEPS_RETURNS),
];

pub fn broker_name() -> String {
    std::env::var("FERRYMQ_TEST_BROKER").unwrap_or_default()
}

/// Whether the broker under test lacks a feature.
pub fn lacks(place: &Place, feature: &str) -> bool {
    let feature = FEATURES.iter().find(|known| known.name == feature).unwrap();
    !place.is_bus() && feature.lacking.contains(&broker_name().as_str())
}

/// Runs the test in the module `path` on the broker, or what stands for it there.
pub fn check(path: &str, test: fn(&Place)) {
    let (place, broker) = (Place::broker(), broker_name());
    let is_named = |name: &str| match name.ends_with("::") {
        true => path.contains(&format!("::{name}")),
        false => path.ends_with(&format!("::{name}")),
    };
    let mut needed = FEATURES
        .iter()
        .filter(|f| f.tests.iter().any(|t| is_named(t)));
    let mut differences = DIFFERENCES.iter();
    if let Some(feature) = needed.find(|feature| lacks(&place, feature.name)) {
        assert_refused(&place, feature);
    } else if let Some((.., why)) = differences.find(|(b, t, _)| *b == broker && is_named(t)) {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&place)));
        assert!(outcome.is_err(), "it passes, but is listed because {why}");
    } else {
        test(&place);
    }
}

/// The client names what is lacking, touches no message, and stays usable.
fn assert_refused(place: &Place, feature: &Feature) {
    let (client, queue) = place.filled(1);
    let refusal = (feature.ask)(&client, &queue, &place.topic("news"));
    assert_fails(refusal, ErrorKind::Unsupported, feature.name);
    let consumer = consumer(&client, &queue, "");
    assert_eq!(take(&consumer, 1), [(0, 0)]);
    assert_nothing_for(&consumer);
}

#[test]
fn the_manual_says_what_the_suite_checks() {
    let manual = include_str!("../../docs/brokers.md");
    for feature in FEATURES {
        let cell = |broker| {
            if feature.lacking.contains(&broker) {
                "no"
            } else {
                "yes"
            }
        };
        let row = format!("| {} | {} |", feature.name, TESTED.map(cell).join(" | "));
        assert!(manual.contains(&row), "docs/brokers.md lacks {row}");
    }
    let prose = Vec::from_iter(manual.split_whitespace()).join(" ");
    for (.., why) in DIFFERENCES {
        assert!(prose.contains(why), "docs/brokers.md does not say: {why}");
    }
}
