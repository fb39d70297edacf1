//! A client outlives its connections. With `--ignored`, on the broker at `FERRYMQ_TEST_URL`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use ferrymq::amqp::{Condition, Open, Outcome, condition};
use ferrymq::{
    Client, ConnectionEvent, Consumer, Counter, ErrorKind, Field, Message, Options, Value,
};

use crate::assert_fails;
use crate::peer::{PATIENCE, connect};
use crate::relay::{Fault, Relay};

struct Serve {
    process: Child,
    url: String,
}

impl Serve {
    fn start(address: &str, folder: Option<&Path>) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
        command
            .args(["serve", "--listen", address])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        match folder {
            Some(folder) => command.arg("--data").arg(folder),
            None => command.arg("--memory"),
        };
        let mut process = command.spawn().unwrap();
        let greeting = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        let url = greeting.unwrap().unwrap().replace("listening on ", "");
        Self { process, url }
    }

    fn memory() -> Self {
        Self::start("127.0.0.1:0", None)
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

macro_rules! on_bus_and_broker {
    ($($name:ident),+) => {$(
        mod $name {
            #[test]
            fn serve() {
                super::$name(&super::Serve::memory().url)
            }

            #[test]
            #[ignore = "needs a broker at FERRYMQ_TEST_URL"]
            fn broker() {
                super::$name(&std::env::var("FERRYMQ_TEST_URL").unwrap())
            }
        }
    )+};
}

on_bus_and_broker!(
    links_are_restored_and_the_application_is_told,
    a_send_whose_confirmation_was_lost_is_stored_once,
    a_stale_acknowledgement_settles_nothing,
    an_open_transaction_rolls_back_and_an_unanswered_commit_is_in_doubt,
    subscriptions_and_temporary_queues_come_back,
    nothing_is_lost_or_stored_twice_through_random_faults
);

fn client(url: &str, options: &str) -> Client {
    // RabbitMQ refuses anything below two seconds.
    let is_rabbitmq = std::env::var("FERRYMQ_TEST_BROKER").is_ok_and(|name| name == "rabbitmq");
    let idle = if is_rabbitmq { 2 } else { 1 };
    let options = format!("reconnect_delay=10ms,idle_timeout={idle}s,retry_delay=1ms,{options}");
    Client::connect(url, &options.parse().unwrap()).unwrap()
}

fn unique(name: &str) -> String {
    format!("{name}-{:x}", getrandom::u64().unwrap())
}

fn numbered(number: i32) -> Message {
    let mut message = Message::new();
    message.set_property("n", number).unwrap();
    message
}

fn next(consumer: &Consumer) -> (i32, Message) {
    let message = consumer
        .receive(Some(PATIENCE))
        .unwrap()
        .expect("a message");
    let Ok(Some(Value::Int(number))) = message.property("n") else {
        panic!("no number")
    };
    (number, message)
}

/// All that a queue holds, read without the relay.
fn contents(url: &str, queue: &str) -> Vec<i32> {
    let client = client(url, "acknowledge=duplicates_ok,idle_timeout=1m");
    client
        .producer(queue, &Options::new())
        .unwrap()
        .send(&numbered(-1))
        .unwrap();
    let consumer = client.consumer(queue, &Options::new()).unwrap();
    std::iter::from_fn(|| Some(next(&consumer).0).filter(|number| *number >= 0)).collect()
}

fn event(client: &Client) -> ConnectionEvent {
    client
        .next_event(Some(PATIENCE))
        .unwrap()
        .expect("an event")
}

fn await_reconnection(client: &Client) {
    assert!(matches!(event(client), ConnectionEvent::Interrupted(_)));
    assert!(matches!(event(client), ConnectionEvent::Restored(_)));
}

fn links_are_restored_and_the_application_is_told(url: &str) {
    let (relay, queue) = (Relay::to(url), unique("q"));
    let client = client(&relay.url, "");
    let producer = client.producer(&queue, &Options::new()).unwrap();
    let consumer = client
        .consumer(&queue, &"selector=n > 4".parse().unwrap())
        .unwrap();
    relay.refuse(true);
    relay.inflict(Fault::Cut);
    assert!(matches!(event(&client), ConnectionEvent::Interrupted(_)));
    (0..10).for_each(|number| _ = producer.send_nowait(&numbered(number)).unwrap());
    thread::sleep(Duration::from_millis(500));
    assert!((2..15).contains(&relay.connections()), "attempts back off");
    relay.refuse(false);
    assert_eq!(event(&client), ConnectionEvent::Restored(relay.url.clone()));
    assert_eq!(
        Vec::from_iter((0..5).map(|_| next(&consumer).0)),
        [5, 6, 7, 8, 9]
    );
    client.close(Some(PATIENCE)).unwrap();
}

fn a_send_whose_confirmation_was_lost_is_stored_once(url: &str) {
    let (relay, queue) = (Relay::to(url), unique("q"));
    let producer = client(&relay.url, "")
        .producer(&queue, &Options::new())
        .unwrap();
    producer.send(&numbered(0)).unwrap();
    relay.inflict(Fault::Deafen);
    (1..20).for_each(|number| _ = producer.send_nowait(&numbered(number)).unwrap());
    producer.close(Some(PATIENCE)).unwrap();
    assert!(relay.connections() > 1);
    let counters = producer.counters().unwrap();
    assert!(counters[Counter::Resent] > 0 && counters[Counter::Confirmed] == 20);
    assert_eq!(contents(url, &queue), Vec::from_iter(0..20));
}

fn a_stale_acknowledgement_settles_nothing(url: &str) {
    let (relay, queue) = (Relay::to(url), unique("q"));
    let client = client(&relay.url, "");
    let producer = client.producer(&queue, &Options::new()).unwrap();
    (0..3).for_each(|number| _ = producer.send(&numbered(number)).unwrap());
    let consumer = client.consumer(&queue, &Options::new()).unwrap();
    let stale = [next(&consumer).1, next(&consumer).1];
    relay.inflict(Fault::Cut);
    await_reconnection(&client);
    let fresh = [(); 3].map(|()| next(&consumer).1);
    assert_eq!(fresh[0].redelivered(), Ok(true));
    consumer.ack(&stale[0]).unwrap();
    consumer.reject(&stale[1], "too late").unwrap();
    client.close(Some(PATIENCE)).unwrap();
    assert_eq!(contents(url, &queue), [0, 1, 2]);
}

fn an_open_transaction_rolls_back_and_an_unanswered_commit_is_in_doubt(url: &str) {
    let (relay, input, output) = (Relay::to(url), unique("in"), unique("out"));
    let client = client(&relay.url, "");
    client
        .producer(&input, &Options::new())
        .unwrap()
        .send(&numbered(1))
        .unwrap();
    let session = client
        .session(&"acknowledge=transacted".parse().unwrap())
        .unwrap();
    let consumer = session.consumer(&input, &Options::new()).unwrap();
    let producer = session.producer(&output, &Options::new()).unwrap();
    producer.send(&next(&consumer).1).unwrap();
    relay.inflict(Fault::Cut);
    await_reconnection(&client);
    assert_fails(session.commit(), ErrorKind::RolledBack, "connection");

    producer.send(&next(&consumer).1).unwrap();
    producer.flush(Some(PATIENCE)).unwrap();
    relay.inflict(Fault::Deafen);
    assert_fails(session.commit(), ErrorKind::InDoubt, "idle timeout");
    producer.send(&numbered(2)).unwrap();
    session.commit().unwrap();
    client.close(Some(PATIENCE)).unwrap();
    assert_eq!(
        (contents(url, &input), contents(url, &output)),
        (vec![], vec![1, 2])
    );
}

fn subscriptions_and_temporary_queues_come_back(url: &str) {
    let (relay, topic, queue) = (Relay::to(url), unique("topic://t"), unique("q"));
    let (client, other) = (
        client(&relay.url, &unique("client_id=c")),
        client(url, "idle_timeout=1m"),
    );
    let subscriber = client
        .consumer(&topic, &"subscription=s".parse().unwrap())
        .unwrap();
    let inbox = client.temporary_queue().unwrap();
    let old_name = inbox.destination().unwrap();
    let replies = client
        .consumer(&old_name.to_string(), &Options::new())
        .unwrap();
    relay.refuse(true);
    relay.inflict(Fault::Cut);
    other
        .producer(&topic, &Options::new())
        .unwrap()
        .send(&numbered(1))
        .unwrap();
    relay.refuse(false);
    assert_eq!(next(&subscriber).0, 1);

    let mut request = numbered(2);
    request.set(Field::ReplyTo, &old_name).unwrap();
    client
        .producer(&queue, &Options::new())
        .unwrap()
        .send(&request)
        .unwrap();
    let mut reply = next(&other.consumer(&queue, &Options::new()).unwrap())
        .1
        .reply()
        .unwrap();
    reply.set_property("n", 3).unwrap();
    other
        .anonymous_producer(&Options::new())
        .unwrap()
        .send(&reply)
        .unwrap();
    assert_eq!(next(&replies).0, 3);
}

#[test]
fn resends_do_not_race_with_their_originals_on_artemis() {
    let serve = Serve::memory();
    let relay = Relay::to(&serve.url);
    let client = client(&relay.url, "profile=artemis,idle_timeout=1m");
    let producer = client.producer("q", &Options::new()).unwrap();
    producer.send(&numbered(0)).unwrap();
    relay.inflict(Fault::Deafen);
    for number in 1..=200 {
        producer.send_nowait(&numbered(number)).unwrap();
    }
    let before_the_cut = std::time::Instant::now();
    drop(serve);
    assert!(matches!(event(&client), ConnectionEvent::Interrupted(_)));
    while relay.connections() == 1 {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(before_the_cut.elapsed() >= Duration::from_millis(200));
    let _ = client.close(Some(Duration::ZERO));
}

const STREAM: i32 = 100_000;

/// Runs `work`, and `disturb` each time that it has reported a few thousand more messages.
fn disturbed(
    mut disturb: impl FnMut(&mut fastrand::Rng) + Send,
    work: impl FnOnce(&mut dyn FnMut()),
) {
    let (mut random, mut until_fault, mut faults) = (fastrand::Rng::with_seed(6), 5000, 0);
    work(&mut || {
        until_fault -= 1;
        if until_fault == 0 {
            (until_fault, faults) = (random.u32(4000..20_000), faults + 1);
            disturb(&mut random);
        }
    });
    assert!(faults >= 5);
}

fn send_stream(client: &Client, queue: &str, report: &mut dyn FnMut()) {
    let producer = client.producer(queue, &Options::new()).unwrap();
    for number in 0..STREAM {
        producer.send_nowait(&numbered(number)).unwrap();
        report();
    }
    producer.close(Some(PATIENCE)).unwrap();
}

fn assert_is_stream(numbers: &[i32]) {
    if let Some(at) = numbers
        .iter()
        .zip(0..)
        .position(|(number, due)| *number != due)
    {
        let from_there = &numbers[at..numbers.len().min(at + 20)];
        panic!(
            "of {} messages, {at} is followed by {from_there:?}",
            numbers.len()
        );
    }
    assert_eq!(numbers.len(), STREAM as usize);
}

/// Receives until each message has come. Only a redelivery may repeat one.
fn receive_stream(client: &Client, queue: &str, report: &mut dyn FnMut()) {
    let consumer = client.consumer(queue, &Options::new()).unwrap();
    let (mut ids, mut missing) = (vec![None; STREAM as usize], STREAM);
    while missing > 0 {
        let (number, message) = next(&consumer);
        let id = (
            message.get(Field::Id).unwrap(),
            message.get(Field::SystemId).unwrap(),
        );
        match ids[number as usize].replace(id.clone()) {
            None => missing -= 1,
            Some(earlier) => assert_eq!(earlier, id, "{number} was stored twice"),
        }
        consumer.ack(&message).unwrap();
        report();
    }
}

fn nothing_is_lost_or_stored_twice_through_random_faults(url: &str) {
    let (relay, [first, second]) = (Relay::to(url), ["a", "b"].map(unique));
    let faults = [Fault::Cut, Fault::Stall, Fault::Deafen, Fault::HalfClose];
    let inflict = |random: &mut fastrand::Rng| relay.inflict(random.choice(faults).unwrap());
    let relayed = client(&relay.url, "");
    disturbed(inflict, |report| send_stream(&relayed, &first, report));
    assert_is_stream(&contents(url, &first));
    send_stream(&client(url, "idle_timeout=1m"), &second, &mut || ());
    disturbed(inflict, |report| receive_stream(&relayed, &second, report));
}

#[test]
fn nothing_is_lost_or_stored_twice_as_the_bus_is_killed_and_restarted() {
    let folder = tempfile::tempdir().unwrap();
    let mut serve = Some(Serve::start("127.0.0.1:0", Some(folder.path())));
    let url = serve.as_ref().unwrap().url.clone();
    let mut restart = |_: &mut fastrand::Rng| {
        drop(serve.take());
        serve = Some(Serve::start(
            url.trim_start_matches("amqp://"),
            Some(folder.path()),
        ));
    };
    let client = client(&url, "idle_timeout=1m");
    disturbed(&mut restart, |report| send_stream(&client, "q", report));
    let browser = client
        .consumer("q", &"browse=true".parse().unwrap())
        .unwrap();
    assert_eq!(
        std::iter::from_fn(|| browser.receive(None).unwrap()).count(),
        STREAM as usize
    );
    disturbed(&mut restart, |report| receive_stream(&client, "q", report));
}

#[test]
#[ignore = "needs the pair of tools/broker at FERRYMQ_TEST_URL, and kills its primary"]
fn pair_of_brokers_fails_over_without_loss() {
    let [url, primary] =
        ["FERRYMQ_TEST_URL", "FERRYMQ_PRIMARY_PID"].map(|name| std::env::var(name).unwrap());
    let (client, mut sent) = (client(&url, "idle_timeout=1m"), 0);
    send_stream(&client, "q", &mut || {
        sent += 1;
        if sent == STREAM / 2 {
            assert!(
                Command::new("sh")
                    .args(["-c", &format!("kill -9 {primary}")])
                    .status()
                    .unwrap()
                    .success()
            );
        }
    });
    await_reconnection(&client);
    assert_is_stream(&contents(&url, "q"));
}

#[test]
fn a_failover_list_goes_to_the_first_that_answers_and_then_to_the_next() {
    let serve = Serve::memory();
    let relays = [(); 3].map(|()| Relay::to(&serve.url));
    let url = format!(
        "failover:({})",
        relays.each_ref().map(|relay| relay.url.as_str()).join(",")
    );
    relays[0].refuse(true);
    let connected = client(&url, "max_reconnect_attempts=7");
    relays[1].refuse(true);
    relays[1].inflict(Fault::Cut);
    assert!(matches!(event(&connected), ConnectionEvent::Interrupted(_)));
    assert_eq!(
        event(&connected),
        ConnectionEvent::Restored(relays[2].url.clone())
    );

    let consumer = connected.consumer("q", &Options::new()).unwrap();
    relays[2].refuse(true);
    relays[2].inflict(Fault::Cut);
    assert_fails(
        consumer.receive(None),
        ErrorKind::Connection,
        "gave up reconnecting after 7 attempts",
    );
    assert!(matches!(
        [event(&connected), event(&connected)],
        [_, ConnectionEvent::Failed(_)]
    ));
    let first = assert_fails(
        Client::connect(&url, &Options::new()),
        ErrorKind::Connection,
        "",
    );
    assert!(
        relays
            .iter()
            .all(|relay| first.message().contains(&relay.url))
    );
}

#[test]
fn a_link_that_is_forced_off_is_attached_again_and_resends() {
    let (client, _) = connect(
        "reconnect=true,reconnect_delay=1ms",
        Open::default(),
        |peer| {
            let link = peer.accept(9);
            let first = peer.take(None);
            peer.connection.detach(
                link,
                true,
                Some(Condition::new(condition::DETACH_FORCED, "idle")),
            );
            let link = peer.accept(9);
            assert_eq!(peer.take(Some(Outcome::Accepted)), first);
            peer.connection.flush_dispositions();
            peer.connection.detach(
                link,
                true,
                Some(Condition::new(condition::UNAUTHORIZED_ACCESS, "no more")),
            );
            peer.finish();
        },
    );
    let producer = client.unwrap().producer("q", &Options::new()).unwrap();
    producer.send(&numbered(1)).unwrap();
    assert!(producer.send(&numbered(2)).is_err());
    assert_fails(
        producer.send(&numbered(3)),
        ErrorKind::Unauthorized,
        "no more",
    );
}

#[test]
fn a_resend_that_is_refused_is_in_doubt() {
    let options = "reconnect=true,reconnect_delay=1ms";
    let (client, _) = connect(options, Open::default(), |peer| {
        let link = peer.accept(9);
        peer.take(None);
        let forced = Condition::new(condition::DETACH_FORCED, "idle");
        peer.connection.detach(link, true, Some(forced));
        peer.accept(9);
        for _ in 0..2 {
            let full = Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, "no room");
            peer.take(Some(Outcome::Rejected(Some(Box::new(full)))));
        }
        peer.finish();
    });
    let producer = client.unwrap().producer("q", &Options::new()).unwrap();
    assert_fails(producer.send(&numbered(1)), ErrorKind::InDoubt, "no room");
    assert_fails(producer.send(&numbered(2)), ErrorKind::Full, "no room");
}

#[test]
fn the_token_provider_is_asked_before_each_attempt_and_its_failure_is_final() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let serve = Serve::memory();
    let (relay, (give, tokens)) = (Relay::to(&serve.url), channel());
    let provider = move || tokens.recv().inspect(|_| _ = ASKED.fetch_add(1, SeqCst));
    ["first", "second"]
        .into_iter()
        .for_each(|token| give.send(token.to_owned()).unwrap());
    drop(give);
    let client =
        Client::connect_with_tokens(&relay.url, &"user=ann".parse().unwrap(), provider).unwrap();
    assert_eq!(ASKED.load(SeqCst), 1);
    relay.inflict(Fault::Cut);
    await_reconnection(&client);
    assert_eq!(ASKED.load(SeqCst), 2);
    let consumer = client.consumer("q", &Options::new()).unwrap();
    relay.inflict(Fault::Cut);
    assert_fails(
        consumer.receive(None),
        ErrorKind::Unauthorized,
        "token provider failed",
    );
    assert_eq!(relay.connections(), 2);
}
