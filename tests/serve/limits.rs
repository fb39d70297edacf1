//! The limits that the manual states, each tried at or just below its figure and then far above.

use std::io::Read;
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ferrymq::amqp::{Attach, Control, PasswordHash, Performative, Role, Source, Transfer};
use ferrymq::bus::PrivateBus;
use ferrymq::message::Graph;
use ferrymq::{Client, ConnectionEvent, Counter, Destination, ErrorKind, Message, Result};

use crate::process::*;
use crate::raw::*;

const MIB: usize = 1 << 20;
/// More than a message takes beside its body.
const ENVELOPE: usize = 1024;

#[track_caller]
fn assert_limit<T>(sizes: [usize; 2], words: &str, attempt: impl Fn(usize) -> Result<T>) {
    attempt(sizes[0]).unwrap();
    let error = attempt(sizes[1]).map(drop).expect_err(words);
    assert!(error.message().contains(words), "{error}");
}

/// Makes things until that fails, and holds on to them.
#[track_caller]
fn assert_count<T>(limit: usize, words: &str, make: impl Fn(usize) -> Result<T>) -> Vec<T> {
    let made = Vec::from_iter((0..limit).map(|n| make(n).unwrap()));
    let error = make(limit).map(drop).expect_err(words);
    assert!(error.message().contains(words), "{error}");
    made
}

fn x(count: usize) -> String {
    "x".repeat(count)
}

#[test]
fn of_names_and_selectors() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    let open = |name: &str, way: &str| client.consumer(name, &options(way));
    let send = |name: &str| client.producer(name, &options(""))?.send(&Message::new());
    assert_limit([1024, 4096], "1024 bytes", |size| send(&x(size)));
    assert_limit([4096, MIB], "4096 bytes", |size| {
        x(size).parse::<Destination>()
    });
    let topic = |size| format!("topic://{}", x(size));
    let levels = |count: usize| format!("topic://{}x", "x/".repeat(count - 1));
    assert_limit([1024, 4096], "1024 bytes", |size| send(&topic(size)));
    assert_limit([1024, 4096], "1024 bytes", |size| open(&topic(size), ""));
    assert_limit([128, 512], "128 levels", |count| send(&levels(count)));
    assert_limit([128, 512], "128 levels", |count| open(&levels(count), ""));
    let subscribe = |size| open("topic://t", &format!("subscription={}", x(size)));
    assert_limit([1024, 100_000], "1024 bytes", subscribe);
    assert_limit([1, MIB], "limit on a frame is 262144", subscribe);
    assert_limit([64 << 10, MIB], "64 KiB", |size| {
        open("q", &format!("selector=a = '{}'", x(size - 6)))
    });
    assert_serving(&serve);
}

#[test]
fn of_what_a_message_holds() {
    assert_limit([36, MIB], "36 bytes", |size| {
        Message::new().set_user_data(x(size).as_bytes())
    });
    assert_limit([65_536, 1 << 31], "65536", |count| {
        let start = b"\x00\x53\x77\xf0\x00\x00\x00\x05";
        Message::decode(&[&start[..], &(count as u32).to_be_bytes(), b"\x40"].concat())
    });
    assert_limit([256, 10_000], "256 prefixes", |count| {
        let prefixes = String::from_iter((0..count).map(|n| format!(" xmlns:p{n}='urn:{n}'")));
        Graph::parse("XML:", format!("<a{prefixes}/>").as_bytes())
    });
}

#[test]
fn of_queues_and_subscriptions() {
    let serve = Serve::configured("max_queues = 5\nmax_subscriptions = 3");
    let client = connect(&serve.url);
    let producer = |n: usize| client.producer(&n.to_string(), &options(""));
    let producers = assert_count(5, "5 queues (max_queues)", producer);
    producer(4).unwrap().close(PATIENCE).unwrap();
    client.temporary_queue().unwrap().close(PATIENCE).unwrap();
    (producers.iter()).for_each(|it| it.close(PATIENCE).unwrap());
    assert_count(5, "5 mediated queues (max_queues)", |n| {
        let way = options("native.ferrymq:mediation=true");
        client.consumer(&format!("m{n}"), &way)?.close(PATIENCE)
    });
    let subscribe = |topic, n| {
        let way = options(&format!("subscription={n}"));
        client.consumer(topic, &way)?.close(PATIENCE)
    };
    assert_count(3, "3 named subscriptions", |n| subscribe("topic://t", n));
    subscribe("topic://replaced", 0).unwrap();
}

#[test]
fn of_unconfirmed_sends() {
    let serve = Serve::configured("[[queue]]\nname = '*'\nmax_bytes = 0");
    let unconfirmed = |count, size, way| {
        let client = Client::connect(&serve.url, &options("close_timeout=1ms")).unwrap();
        let producer = client.producer("q", &options(way)).unwrap();
        (0..count).for_each(|_| _ = producer.send_nowait(&numbered(0, size)));
        producer.counters().unwrap()[Counter::Unconfirmed]
    };
    for (count, size) in [(1000, 0), (15, MIB), (1, 20 * MIB)] {
        assert_eq!(unconfirmed(count, size, "send_timeout=10m"), count);
    }
    // Past the limit, a send waits until the earlier ones have failed.
    for (count, size) in [(1000, 0), (16, MIB)] {
        assert!(unconfirmed(count + 1, size, "send_timeout=500ms") <= count);
    }
}

#[test]
fn of_waiting_direct_messages() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    let subscriber = client
        .consumer("topic://t", &options("prefetch=0"))
        .unwrap();
    let producer = client.producer("topic://t", &options("reliability=best_effort"));
    let (producer, large) = (producer.unwrap(), MIB - ENVELOPE);
    for (count, size, kept) in [
        (1000, 0, 1000),
        (3000, 0, 1000),
        (16, large, 16),
        (40, large, 16),
    ] {
        (0..count).for_each(|n| _ = producer.send_nowait(&numbered(n, size)).unwrap());
        producer.flush(PATIENCE).unwrap();
        let waiting = std::iter::from_fn(|| subscriber.receive_if_any().unwrap());
        let numbers = Vec::from_iter(waiting.map(|it| number_of(&it)));
        assert_eq!(numbers, Vec::from_iter(count - kept..count));
    }
}

#[test]
fn of_the_totals_of_unused_queues() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    let producer = client.anonymous_producer(&options("ttl=1ms")).unwrap();
    let use_queues = |numbers: std::ops::Range<usize>| {
        numbers.for_each(|n| _ = producer.send_nowait(&addressed(&n.to_string())).unwrap());
        producer.flush(PATIENCE).unwrap();
        let rows = || client.bus_statistics().unwrap().destinations;
        eventually("all have expired", || {
            rows().iter().all(|it| it.figures.depth == 0)
        });
        rows().len()
    };
    assert_eq!(use_queues(0..1000), 1000);
    assert!((1000..=2048).contains(&use_queues(1000..5000)));
}

#[test]
fn of_unread_changes_in_the_connection() {
    let bus = PrivateBus::new().unwrap();
    let client = Client::connect(&bus.listen().unwrap(), &options("reconnect_delay=1ms")).unwrap();
    let producer = client.producer("q", &options("")).unwrap();
    for cuts in [32, 100] {
        for _ in 0..cuts {
            bus.cut_connections().unwrap();
            producer.send(&Message::new()).unwrap();
        }
        let next = || client.next_event(Some(Duration::ZERO)).unwrap();
        let changes = Vec::from_iter(std::iter::from_fn(next));
        assert_eq!(changes.len(), 64);
        assert!(matches!(changes[63], ConnectionEvent::Restored(_)));
    }
}

#[test]
#[ignore = "make test-limits"]
fn of_idle_groups() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    let producer = client.producer("q", &options("")).unwrap();
    let [owner, other] = ["selector=n = 0", "selector=n = 1"]
        .map(|way| client.consumer("q", &options(way)).unwrap());
    let send = |n, group: &str| {
        let mut message = numbered(n, 0);
        message.set_group_id(group).unwrap();
        producer.send_nowait(&message).unwrap();
    };
    let use_groups = |thousands: std::ops::Range<usize>| {
        for thousand in thousands {
            (0..1000).for_each(|n| send(0, &format!("{thousand}.{n}")));
            (0..1000).for_each(|_| {
                owner
                    .ack(&owner.receive(PATIENCE).unwrap().unwrap())
                    .unwrap()
            });
        }
        producer.flush(PATIENCE).unwrap();
    };
    let others_groups = || {
        let messages = std::iter::from_fn(|| other.receive_if_any().unwrap());
        Vec::from_iter(messages.map(|it| it.group_id().unwrap().unwrap().to_string()))
    };
    send(0, "busy");
    let _held = owner.receive(PATIENCE).unwrap().unwrap();
    use_groups(0..100);
    ["busy", "0.0"].into_iter().for_each(|group| send(1, group));
    producer.flush(PATIENCE).unwrap();
    assert!(others_groups().is_empty());
    use_groups(100..1000);
    assert_eq!(others_groups(), ["0.0"]);
    assert!(serve.peak_memory_mib() < 50, "{}", serve.peak_memory_mib());
}

#[test]
#[ignore = "make test-limits"]
fn of_remembered_topics() {
    let serve = Serve::configured("[[topic]]\nname = 'cached'\ncache_messages = 1");
    let client = connect(&serve.url);
    let producer = client.anonymous_producer(&options("")).unwrap();
    let publish = |name: &str| producer.send_nowait(&addressed(&format!("topic://{name}")));
    let next_number = |name: &str| {
        let subscriber = client.consumer(&format!("topic://{name}"), &options(""));
        let subscriber = subscriber.unwrap();
        publish(name).unwrap();
        let message = subscriber.receive(PATIENCE).unwrap().unwrap();
        message.topic_sequence_number().unwrap().unwrap()
    };
    let numbers = || ["quiet", "lively", "cached"].map(next_number);
    assert_eq!(numbers(), [1, 1, 1]);
    (3..200_000).for_each(|n| _ = publish(&n.to_string()).unwrap());
    assert_eq!(numbers(), [2, 2, 2]);
    for n in 200_000..1_000_000 {
        publish(&if n % 50_000 == 0 {
            "lively".into()
        } else {
            n.to_string()
        })
        .unwrap();
    }
    assert_eq!(numbers(), [1, 19, 3]);
    assert!(serve.peak_memory_mib() < 200, "{}", serve.peak_memory_mib());
}

#[test]
#[ignore = "make test-limits"]
fn of_unread_outcomes() {
    let client = Client::connect("mem://outcomes", &options("")).unwrap();
    let producer = client.producer("topic://t", &options("report_outcomes=true"));
    let (producer, message) = (producer.unwrap(), Message::new());
    assert_count(1_000_000, "1000000 unread outcomes", |n| {
        if n == 1_000_000 {
            producer.flush(PATIENCE)?;
        }
        producer.send_nowait(&message).map(drop)
    });
    producer.next_outcome(PATIENCE).unwrap().unwrap();
    producer.send_nowait(&message).unwrap();
}

#[test]
fn of_sessions() {
    let serve = Serve::in_memory();
    let client = connect(&serve.url);
    assert_count(4096, "4096 sessions", |_| {
        let session = client.session(&options(""))?;
        Ok((session.anonymous_producer(&options(""))?, session))
    });
    assert_serving(&serve);
}

#[test]
#[ignore = "make test-limits"]
fn of_links_and_temporary_queues() {
    let serve = Serve::in_memory();
    let source = Some(Source {
        dynamic: true,
        ..Source::default()
    });
    let link = Attach {
        role: Role::Receiver,
        source,
        ..Attach::default()
    };
    let on_channel = |channel: u8, mut frame: Vec<u8>| {
        frame[7] = channel;
        frame
    };
    let second = on_channel(1, frame(Performative::Begin(Default::default()), &[]));
    let links = (0..100_000).map(|n| on_channel(n as u8 % 2, attach(n / 2, link.clone())));
    let said = converse(opened(&serve), [second].into_iter().chain(links));
    assert_eq!(said.matches("$temporary.").count(), 65_536);
    assert_eq!(
        said.matches("limit of 65536 links").count(),
        100_000 - 65_536
    );
    assert!(serve.peak_memory_mib() < 256);
    assert_serving(&serve);
}

#[test]
#[ignore = "make test-limits"]
fn of_consumers_on_one_queue() {
    for config in ["", "[[queue]]\nname = 'q'\nexclusive = true"] {
        let (serve, began) = (Serve::configured(config), Instant::now());
        let link = Attach {
            role: Role::Receiver,
            source: Some(Source {
                address: Some("q".into()),
                ..Source::default()
            }),
            ..Attach::default()
        };
        let links = (0..65_536).flat_map(|n| [attach(n, link.clone()), flow(Some(n), false)]);
        assert!(!converse(opened(&serve), links).contains("limit"));
        assert_serving(&serve);
        // Others wait while they all leave, so that must not take quadratic time.
        assert!(began.elapsed() < Duration::from_secs(30));
    }
}

#[test]
#[ignore = "make test-limits"]
fn of_open_transactions() {
    let serve = Serve::in_memory();
    let declare = |id| {
        frame(
            Performative::Transfer(transfer(0, id)),
            &Control::Declare.encode(),
        )
    };
    let frames = [attach(0, coordinator())].into_iter();
    let said = converse(opened(&serve), frames.chain((0..65_537).map(declare)));
    assert_eq!(said.matches("limit of 65536 open transactions").count(), 1);
    assert_serving(&serve);
}

#[test]
#[ignore = "make test-limits"]
fn of_a_message() {
    let dir = tempfile::tempdir().unwrap();
    for serve in [Serve::in_memory(), Serve::start(&mut on_disk(dir.path()))] {
        let client = connect(&serve.url);
        let producer = client.producer("q", &options("")).unwrap();
        assert_limit([256 * MIB - ENVELOPE, 1024 * MIB], "256 MiB", |size| {
            let mut message = numbered(7, 0);
            message.set_shared_bytes(vec![7; size].into())?;
            producer.send(&message)
        });
        assert_eq!(drain(&serve.url, "q"), [7]);
    }
    let serve = Serve::in_memory();
    let mut part = transfer(0, 0);
    part.more = true;
    let part = frame(Performative::Transfer(part), &vec![0; MIB / 8]);
    let parts = std::iter::repeat_n(part, 8 * 1024);
    let said = converse(
        opened(&serve),
        [attach(0, to("q"))].into_iter().chain(parts),
    );
    assert!(
        said.contains("larger than the limit of 256.0 MiB"),
        "{said:?}"
    );
    assert!(serve.peak_memory_mib() < 300);
}

#[test]
#[ignore = "make test-limits"]
fn of_the_largest_message_that_a_bus_can_allow() {
    let part = |more, payload: &[u8]| {
        let transfer = Transfer {
            more,
            ..transfer(0, 0)
        };
        frame(Performative::Transfer(transfer), payload)
    };
    for (count, is_taken) in [(8 * 1024 - 1, true), (16 * 1024, false)] {
        let serve = Serve::configured("max_message_bytes = '1 GiB'");
        let data = [
            &b"\x00\x53\x75\xb0"[..],
            &((count * MIB / 8) as u32).to_be_bytes(),
        ]
        .concat();
        let frames = [attach(0, to("q")), part(true, &data)].into_iter();
        let frames = frames.chain(std::iter::repeat_n(part(true, &vec![0; MIB / 8]), count));
        let said = converse(opened(&serve), frames.chain([part(false, &[])]));
        assert_eq!(said.contains("limit of 1.0 GiB"), !is_taken, "{said:?}");
        let rows = connect(&serve.url).bus_statistics().unwrap().destinations;
        assert_eq!(rows.iter().any(|it| it.figures.depth == 1), is_taken);
    }
}

#[test]
#[ignore = "make test-limits"]
fn of_a_queue_and_a_bus_in_memory() {
    let serve = Serve::in_memory();
    let (client, message) = (connect(&serve.url), numbered(1, MIB));
    let fill = |queue: &str| {
        let producer = client.producer(queue, &options("when_full=fail")).unwrap();
        let refusal = |count| Some((count, producer.send(&message).err()?));
        let (count, error) = (0..2048).find_map(refusal).unwrap();
        assert_eq!(error.kind(), ErrorKind::Full);
        (count, error.message().to_owned())
    };
    for queue in ["a", "b", "c"] {
        let (count, cause) = fill(queue);
        assert!(
            count == 1024 && cause.contains("1073741824 bytes"),
            "{count} {cause}"
        );
    }
    let (count, cause) = fill("d");
    assert!(
        count > 1015 && cause.contains("4294967296 bytes"),
        "{count} {cause}"
    );
    assert!(serve.peak_memory_mib() < 4300);
    assert_serving(&serve);
}

#[test]
#[ignore = "make test-limits"]
fn of_a_transaction() {
    let serve = Serve::in_memory();
    let (client, message) = (connect(&serve.url), numbered(1, MIB));
    let producer = client.producer("q", &options("")).unwrap();
    assert_limit([255, 1024], "max_transaction_bytes", |count| {
        client.transaction(|it| (0..count).try_for_each(|_| it.send(&producer, &message).map(drop)))
    });
    assert_eq!(drain(&serve.url, "q").len(), 255);
}

#[test]
#[ignore = "make test-limits"]
fn of_a_configuration_file_and_a_password_hash() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let way = options(&format!("bus_config={}", file.path().display()));
    assert_limit([16 * MIB, 256 * MIB], "16 MiB", |size| {
        std::fs::write(&file, "#".repeat(size)).unwrap();
        Client::connect(&format!("mem://{size}"), &way)
    });
    let hash = PasswordHash::new("", 4096).unwrap().to_string();
    assert!((hash.replace("$4096:", "$10000000:").parse::<PasswordHash>()).is_ok());
    let refusal = PasswordHash::new("", 1 << 31).err().unwrap();
    assert!(refusal.message().contains("to 10000000"), "{refusal}");
}

#[test]
#[ignore = "make test-limits"]
fn of_a_line_for_the_command() {
    let serve = Serve::in_memory();
    let json = |size| format!("{{\"body\": \"x\"{}}}", " ".repeat(size - 13));
    for (flags, line, words) in [
        (&[][..], x(256 * MIB - ENVELOPE), None),
        (&[], x(400 * MIB), Some("256 MiB")),
        (&["--json"], json(512 * MIB - 1), None),
        (&["--json"], json(1024 * MIB), Some("512 MiB")),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, line).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_ferrymq"))
            .args(["send", &serve.url, "q"])
            .args(flags)
            .stdin(Stdio::from(file.reopen().unwrap()))
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), words.is_none(), "{said}");
        assert!(said.contains(words.unwrap_or_default()), "{said}");
    }
    let figures = connect(&serve.url).bus_statistics().unwrap().destinations[0].figures;
    assert_eq!(figures.depth, 2);
}

#[test]
#[ignore = "make test-limits"]
fn of_silence() {
    let serve = Serve::in_memory();
    let (began, socket) = (Instant::now(), opened(&serve));
    let idle = connect(&serve.url);
    (socket.set_read_timeout(Some(Duration::from_secs(120)))).unwrap();
    let said = answer(socket);
    assert!(
        began.elapsed().as_secs() >= 60 && said.contains("60s"),
        "{said:?}"
    );
    idle.producer("q", &options("")).unwrap();
}

#[test]
#[ignore = "make test-limits"]
fn of_metrics_with_many_queues_and_a_silent_client() {
    let arguments = "--memory --listen 127.0.0.1:0 --metrics 127.0.0.1:0";
    let serve = Serve::start(command().args(arguments.split(' ')));
    let (client, address) = (connect(&serve.url), serve.metrics_address());
    let (mut silent, began) = (TcpStream::connect(&address).unwrap(), Instant::now());
    let producer = client.anonymous_producer(&options("")).unwrap();
    for n in 0..50_000 {
        producer.send_nowait(&addressed(&n.to_string())).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let page = http(&address, "GET /metrics HTTP/1.1");
    assert_eq!(page.matches("\nferrymq_depth{").count(), 50_000);
    assert!(page.ends_with('\n') && page.contains("ferrymq_oldest_age_seconds{"));
    silent.set_read_timeout(PATIENCE).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    assert!(began.elapsed().as_secs() >= 9);
}
