//! URLs and options, as people really write them.

use ferrymq::config::{Endpoint, OPTIONS};
use ferrymq::{Client, ErrorKind, Options};

use crate::assert_fails;

#[test]
fn urls_name_their_endpoints() {
    let cases = [
        ("mem://", Endpoint::Memory(String::new())),
        ("MEM://Orders?prefetch=1", Endpoint::Memory("Orders".into())),
        (
            "file:///var/my%20bus",
            Endpoint::Folder("/var/my bus".into()),
        ),
    ];
    for (url, endpoint) in cases {
        assert_eq!(Endpoint::parse(url).unwrap().0, endpoint, "{url}");
    }
    let brokers = [
        ("amqp://broker", "amqp://broker:5672"),
        (" amqp://ann:p%2F%40@broker:1/\r\n", "amqp://broker:1"),
        ("amqp://[::1]:2", "amqp://[::1]:2"),
        ("amqps://broker", "amqps://broker:5671"),
        (
            "wss://broker/$bus/ws?prefetch=1",
            "wss://broker:443/$bus/ws",
        ),
        (
            "Failover:( amqp://ann:a,b)@one?virtual_host=x , ws://[::1] )?prefetch=1",
            "failover:(amqp://one:5672,ws://[::1]:80/)",
        ),
    ];
    for (url, shown) in brokers {
        assert_eq!(Endpoint::parse(url).unwrap().0.to_string(), shown);
    }
}

#[test]
fn a_malformed_url_names_its_fault_and_never_its_password() {
    let cases = [
        ("", "expected mem://"),
        ("broker:5672", "expected mem://"),
        ("http://ann:hunter2@broker", "unknown scheme"),
        ("amqp://", "no host"),
        ("amqp://ann:hunter2@broker:99999", "port"),
        ("amqp://ann:hunter2/x@broker", "%2F"),
        ("amqp://ann:12/hunter2@broker", "%2F"),
        ("amqp://ann:12?hunter2@broker", "%3F"),
        ("amqp://ann:12?hunter2=x@broker", "%3F"),
        ("amqp://ann:12#hunter2@broker", "%23"),
        ("file://relative/folder", "absolute path"),
        ("mem://a/b", "no port or path"),
        ("ws://ann:12/hunter2@broker", "%2F"),
        ("failover:amqp://ann:hunter2@a", "expected failover:("),
        ("failover:()", "expected mem://"),
        ("failover:(amqp://a,mem://)", "of brokers"),
        ("failover:(amqps://a,amqp://ann:hunter2@b)", "must not mix"),
    ];
    for (url, words) in cases {
        let error = assert_fails(Endpoint::parse(url), ErrorKind::InvalidArgument, words);
        assert!(!error.message().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_bad_option_names_its_fault() {
    let cases = [
        ("prefech=1", "did you mean prefetch?"),
        ("connectTimeout=1s", "did you mean connect_timeout?"),
        ("prefetch=-1", "from 0 to 2147483647"),
        ("send_timeout=30", "with a unit"),
        ("ttl=-1s", "with a unit"),
        ("ttl=1e300d", "with a unit"),
        ("acknowledge=manual", "one of explicit, auto"),
        ("selector=a IN ('x', 'y')", "double quotes"),
        ("selector=\"a = 1", "unbalanced quotes"),
    ];
    for (text, words) in cases {
        assert_fails(text.parse::<Options>(), ErrorKind::InvalidArgument, words);
    }
    let stray = Client::connect("mem://?selector=x", &Options::new());
    assert_fails(
        stray,
        ErrorKind::InvalidArgument,
        "is for a consumer, not a client",
    );
}

#[test]
fn spacing_case_and_units_make_no_difference() {
    let read = |text: &str| format!("{:?}", text.parse::<Options>().unwrap());
    assert_eq!(
        read(
            " ttl = 1.5 M ,\r\n browse=TRUE,, prefetch_bytes=2kib, acknowledge=Auto,selector= \"a = '\"\"'\" ,"
        ),
        read("ttl=90000ms,browse=true,prefetch_bytes=2048,acknowledge=auto,selector=a = '\"'"),
    );
}

#[test]
fn every_default_and_choice_in_the_table_is_valid() {
    for option in OPTIONS {
        for value in option.default.iter().chain(option.choices) {
            Options::new().set(option.name, value).unwrap();
        }
    }
}

#[test]
fn secrets_stay_out_of_debugging_output() {
    let (_, options) = Endpoint::parse("amqp://ann:hunter2@broker?native.token=hunter2").unwrap();
    assert!(!format!("{options:?}").contains("hunter2"));
}

#[test]
fn a_destroyed_bus_loses_its_messages_and_its_clients() {
    let connect = || Client::connect("mem://doomed", &Options::new()).unwrap();
    let client = connect();
    let producer = client.producer("q", &Options::new()).unwrap();
    producer.send(&ferrymq::Message::new()).unwrap();
    Client::destroy_bus("mem://doomed").unwrap();
    assert!(producer.send(&ferrymq::Message::new()).is_err());
    assert!(
        connect()
            .consumer("q", &Options::new())
            .unwrap()
            .receive_if_any()
            .unwrap()
            .is_none()
    );
}
