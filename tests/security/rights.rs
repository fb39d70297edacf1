//! A user's rights hold, whichever way a destination is reached.

use ferrymq::ErrorKind::Unauthorized;
use ferrymq::mediation::{Mediation, Outcome, Steps};
use ferrymq::{Client, Consumer, Destination, Field, Message, Options, Result};

use crate::process::{PATIENCE, Serve, number_of, numbered, options};
use crate::site::{PASSWORD, Site, TLS, assert_fails, login, showing};

const CONFIG: &str = "
[[queue]]
name = 'pay*'
retain_bytes = 100000

[[queue]]
name = 'orders.chained'
dead_letter_queue = 'orders.failed'

[[queue]]
name = 'DLQ'
retain_bytes = 100000

[[topic]]
name = '>'
cache_messages = 5
retain_bytes = 100000
";

const USERS: [(&str, &str); 5] = [
    (
        "root",
        "send = ['*', 'topic://>']\nreceive = ['*', 'topic://>']",
    ),
    (
        "ann",
        "send = ['orders.*', 'topic://prices/eu', 'topic://news/>']
         receive = ['queue://orders.*', 'DLQ', 'topic://prices/eu//.', 'topic://news/>']",
    ),
    ("desk", "receive = ['orders.*']\nreply = true"),
    ("bob", "receive = ['*', 'topic://news/>']"),
    ("nobody", ""),
];

struct Office(Site, Serve);

impl Office {
    fn open() -> Self {
        let site = Site::new().with_users(&USERS);
        site.write("bus.toml", CONFIG);
        let server = site.serve("amqp", "--users users.toml --config bus.toml");
        Self(site, server)
    }

    fn enter<const COUNT: usize>(&self, users: [&str; COUNT]) -> [Client; COUNT] {
        users.map(|user| self.0.connect(&self.1.url, &login(user)).unwrap())
    }
}

fn send(client: &Client, destination: &str, message: &Message) -> Result<()> {
    let producer = client.producer(destination, &Options::new())?;
    producer.send(message).map(drop)
}

fn relay(client: &Client, destination: &str, message: &Message) -> Result<()> {
    let mut request = Message::new();
    request.set(Field::ReplyTo, &destination.parse::<Destination>()?)?;
    let mut reply = request.reply()?;
    reply.set_property("n", number_of(message))?;
    let producer = client.anonymous_producer(&Options::new())?;
    producer.send(&reply).map(drop)
}

fn ready(consumer: &Consumer) -> Vec<i64> {
    let all = std::iter::from_fn(|| consumer.receive_if_any().unwrap());
    all.map(|message| number_of(&message)).collect()
}

fn consumer(client: &Client, destination: &str) -> Consumer {
    client.consumer(destination, &Options::new()).unwrap()
}

#[test]
fn sending_takes_the_right_on_a_link_or_through_the_relay() {
    let office = Office::open();
    let [root, ann, desk] = office.enter(["root", "ann", "desk"]);
    let published = consumer(&root, "topic://>");
    for deliver in [send, relay] {
        for allowed in ["orders.eu", "topic://prices/eu"] {
            deliver(&ann, allowed, &numbered(1, 0)).unwrap();
            assert_fails(
                deliver(&desk, allowed, &numbered(2, 0)),
                Unauthorized,
                "\"desk\" may not send",
            );
        }
        for barred in [
            "payroll",
            "temp-queue://payroll",
            "DLQ",
            "prices/eu",
            "topic://orders.eu",
            "topic://prices/us",
            "temp-topic://prices/us",
        ] {
            assert_fails(
                deliver(&ann, barred, &numbered(3, 0)),
                Unauthorized,
                "may not send",
            );
            assert_fails(
                deliver(&desk, barred, &numbered(3, 0)),
                Unauthorized,
                "may not send",
            );
        }
    }
    assert_eq!(ready(&published), [1, 1]);
    assert_eq!(ready(&consumer(&desk, "orders.eu")), [1, 1]);
    assert!(ready(&consumer(&root, "payroll")).is_empty());
}

#[test]
fn a_discriminator_is_part_of_the_topic() {
    let office = Office::open();
    let [ann] = office.enter(["ann"]);
    let below = |levels| {
        let mut message = numbered(0, 0);
        message.set(Field::Discriminator, levels).unwrap();
        message
    };
    let producer = ann.producer("topic://prices", &Options::new()).unwrap();
    producer.send(&below("eu")).unwrap();
    for message in [below("us"), below("eu/fx"), numbered(0, 0)] {
        assert_fails(producer.send(&message), Unauthorized, "may not send");
    }
    assert_fails(
        send(&ann, "topic://prices/eu", &below("fx")),
        Unauthorized,
        "prices/eu/fx",
    );
}

#[test]
fn no_wildcard_browse_cache_or_replay_reaches_past_the_right() {
    let office = Office::open();
    let [root, ann] = office.enter(["root", "ann"]);
    for (number, to) in (0..).zip(["topic://prices/eu/fx", "topic://prices/us/fx", "payroll"]) {
        send(&root, to, &numbered(number, 0)).unwrap();
    }
    for way in ["", "cache_last=5", "replay=beginning", "subscription=mine"] {
        for pattern in [
            ">",
            "//fx",
            "prices/>",
            "prices/*/fx",
            "prices/eu*/fx",
            "prices/us/fx",
        ] {
            let refused = ann.consumer(&format!("topic://{pattern}"), &options(way));
            assert_fails(refused, Unauthorized, "may not receive from the topic");
        }
    }
    for way in ["cache_last=5", "replay=beginning"] {
        let past = ann.consumer("topic://prices/eu/>", &options(way)).unwrap();
        assert_eq!(ready(&past), [0]);
    }
    for way in ["", "browse=true", "replay=beginning"] {
        let refused = ann.consumer("payroll", &options(way));
        assert_fails(refused, Unauthorized, "may not receive from the queue");
    }
    assert_fails(
        ann.consumer("temp-queue://payroll", &options("")),
        Unauthorized,
        "payroll",
    );
}

#[test]
fn a_subscription_to_a_barred_topic_cannot_be_replaced_or_ended() {
    let office = Office::open();
    let [root, ann] = office.enter(["root", "ann"]);
    let audit = options("subscription=audit");
    let subscribe = || root.consumer("topic://salaries", &audit).unwrap();
    subscribe().close(PATIENCE).unwrap();
    send(&root, "topic://salaries", &numbered(1, 0)).unwrap();
    assert_fails(
        ann.consumer("topic://news/>", &audit),
        Unauthorized,
        "audit",
    );
    assert_fails(ann.unsubscribe("audit"), Unauthorized, "audit");
    assert_eq!(ready(&subscribe()), [1]);
}

#[test]
fn a_subscription_and_a_client_id_are_not_taken_over_by_another_user() {
    let office = Office::open();
    let [root] = office.enter(["root"]);
    for (client_id, way) in [
        ("", "subscription=mine"),
        ("", "subscription=mine,durable=false"),
        (",client_id=till", "subscription=mine,shared=true"),
    ] {
        let enter = |user| office.0.connect(&office.1.url, &(login(user) + client_id));
        let (bob, ann) = (enter("bob").unwrap(), enter("ann").unwrap());
        let own = ann.consumer("topic://news/>", &options(way)).unwrap();
        send(&root, "topic://news/eu", &numbered(1, 0)).unwrap();
        for pattern in ["topic://news/>", "topic://news/other"] {
            let refused = bob.consumer(pattern, &options(way));
            assert_fails(refused, Unauthorized, "belongs to another user");
        }
        assert_eq!(ready(&own), [1]);
        own.close(PATIENCE).unwrap();
        if !way.contains("durable=false") {
            assert_fails(bob.unsubscribe("mine"), Unauthorized, "another user");
            let keeper = if client_id.is_empty() { &root } else { &ann };
            keeper.unsubscribe("mine").unwrap();
        }
    }
}

#[test]
fn replies_by_suffix_need_no_right_and_reach_nobody_else() {
    let office = Office::open();
    let [ann, other_ann, desk] = office.enter(["ann", "ann", "desk"]);
    let mut request = numbered(1, 0);
    request.set(Field::ReplyToSuffix, "quotes").unwrap();
    let producer = ann.producer("orders.eu", &Options::new()).unwrap();
    let pending = producer.start_request(&request).unwrap();
    let request = consumer(&desk, "orders.eu").receive(PATIENCE);
    let reply = request.unwrap().unwrap().reply().unwrap();
    let replier = desk.anonymous_producer(&Options::new()).unwrap();
    replier.send(&reply).unwrap();
    assert!(pending.reply(PATIENCE).unwrap().is_some());

    let prefix = format!("topic://{}", ann.reply_prefix().unwrap());
    for (client, pattern, way) in [
        (&desk, format!("{prefix}/>"), ""),
        (&other_ann, format!("{prefix}/quotes"), "cache_last=1"),
        (&ann, format!("{prefix}*/>"), ""),
        (&ann, format!("{prefix}/>"), "subscription=lasting"),
        (&ann, "topic://ferrymq/replies/>".into(), ""),
    ] {
        let refused = client.consumer(&pattern, &options(way));
        assert_fails(refused, Unauthorized, "may not receive");
    }
    let borrowed = with_path(Field::ReversePath, &[&format!("{prefix}/quotes")], None);
    let refused = send(&other_ann, "orders.eu", &borrowed);
    assert_fails(refused, Unauthorized, "ask for a reply there");
}

#[test]
fn a_reply_cannot_be_asked_for_at_a_temporary_destination_that_is_yet_to_come() {
    let office = Office::open();
    let [ann] = office.enter(["ann"]);
    for make in [Client::temporary_queue, Client::temporary_topic] {
        let temporary = make(&ann).unwrap();
        let gone = temporary.destination().unwrap().to_string();
        temporary.close(PATIENCE).unwrap();
        let (start, number) = gone.rsplit_once('.').unwrap();
        let next = format!("{start}.{}", number.parse::<u64>().unwrap() + 1);
        let ask = |at| {
            send(
                &ann,
                "orders.eu",
                &with_path(Field::ReversePath, &[at], None),
            )
        };
        ask(&gone).unwrap();
        assert_fails(ask(&next), Unauthorized, "ask for a reply there");
    }
}

#[test]
fn anyone_can_take_replies_and_only_some_can_give_them() {
    let office = Office::open();
    let [ann, desk, nobody] = office.enter(["ann", "desk", "nobody"]);
    let producer = ann.producer("orders.eu", &Options::new()).unwrap();
    let pending = producer.start_request(&numbered(1, 0)).unwrap();
    let request = consumer(&desk, "orders.eu")
        .receive(PATIENCE)
        .unwrap()
        .unwrap();
    let answer = |client: &Client| {
        client
            .anonymous_producer(&Options::new())?
            .send(&request.reply()?)
    };
    assert_fails(answer(&nobody), Unauthorized, "may not send");
    answer(&desk).unwrap();
    assert!(pending.reply(PATIENCE).unwrap().is_some());

    for temporary in [nobody.temporary_queue(), nobody.temporary_topic()] {
        let temporary = temporary.unwrap();
        let name = temporary.destination().unwrap().to_string();
        let inbox = consumer(&nobody, &name);
        for barred in [&nobody, &ann] {
            assert_fails(
                send(barred, &name, &numbered(1, 0)),
                Unauthorized,
                "may not send",
            );
        }
        send(&desk, &name, &numbered(2, 0)).unwrap();
        assert!(desk.consumer(&name, &Options::new()).is_err());
        assert_eq!(ready(&inbox), [2]);
    }
}

#[test]
fn a_dead_letter_is_seen_only_by_those_who_could_see_it_before() {
    let office = Office::open();
    let [root, ann, bob] = office.enter(["root", "ann", "bob"]);
    let private = root.temporary_queue().unwrap();
    let private = private.destination().unwrap().to_string();
    let reject = |consumer: &Consumer| {
        let message = consumer.receive(PATIENCE).unwrap().unwrap();
        consumer.reject(&message, "unwanted").unwrap();
        consumer.close(PATIENCE).unwrap();
    };
    let origins = [
        "payroll",
        "orders.eu",
        "topic://salaries",
        "topic://news/eu",
        &private,
        "orders.chained",
    ];
    for (number, origin) in (0..).zip(origins) {
        let first = consumer(&root, origin);
        send(&root, origin, &numbered(number, 0)).unwrap();
        reject(&first);
    }
    reject(&consumer(&root, "orders.failed"));
    // Like a letter that is restored from a backup, it does not say where it came from.
    send(&root, "DLQ", &numbered(6, 0)).unwrap();
    for way in ["browse=true", "replay=beginning"] {
        let seen = |client: &Client| ready(&client.consumer("DLQ", &options(way)).unwrap());
        assert_eq!(seen(&root), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(seen(&bob), [0, 1, 3]);
        assert_eq!(seen(&ann), [1, 3]);
    }
    assert_eq!(ready(&consumer(&ann, "DLQ")), [1, 3]);
}

#[test]
fn the_users_in_the_manual_have_the_rights_that_it_says() {
    let manual = include_str!("../../docs/security.md");
    let example = manual
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next();
    let hash = ferrymq::amqp::PasswordHash::new(PASSWORD, 4096).unwrap();
    let site = Site::new();
    site.write(
        "users.toml",
        &example.unwrap().replace("HASH", &hash.to_string()),
    );
    let arguments = format!("{TLS} --users users.toml --tls-client-ca ca.pem");
    let server = site.serve("amqps", &arguments);
    let shop = format!("{},{}", showing("stranger"), login("shop"));
    let shop = site.connect(&server.url, &shop).unwrap();
    send(&shop, "orders.eu", &numbered(0, 0)).unwrap();
    consumer(&shop, "topic://prices/eu/*");
    assert_fails(
        shop.consumer("orders.eu", &options("")),
        Unauthorized,
        "may not",
    );
}

/// A message with one of its two paths, and perhaps the levels below a topic on that path.
fn with_path(field: Field, stops: &[&str], below: Option<&str>) -> Message {
    let stops = Vec::from_iter(stops.iter().map(|it| it.parse::<Destination>().unwrap()));
    let mut message = numbered(1, 0);
    message.set(field, &stops[..]).unwrap();
    let levels = match field {
        Field::ForwardPath => Field::Discriminator,
        _ => Field::ReplyDiscriminator,
    };
    below.inspect(|below| message.set(levels, *below).unwrap());
    message
}

#[test]
fn neither_a_path_nor_a_reply_address_borrows_rights() {
    let office = Office::open();
    let [root, ann] = office.enter(["root", "ann"]);
    let foreign = root.temporary_queue().unwrap();
    let foreign = foreign.destination().unwrap().to_string();
    // A path stops here, and what follows is checked all the same.
    Mediation::open(&root, "orders.check", &root, None, &Options::new()).unwrap();
    for field in [Field::ForwardPath, Field::ReversePath] {
        for (stops, below) in [
            (&["payroll"][..], None),
            (&["payroll", "orders.us"], None),
            (&["orders.check", "payroll"], None),
            (&["DLQ"], None),
            (&["temp-queue://payroll"], None),
            (&["address://payroll"], None),
            (&[&foreign], None),
            (&["topic://orders.us"], None),
            (&["topic://prices/eu"], Some("fx")),
            (&["topic://ferrymq/replies/0/x"], None),
        ] {
            let message = with_path(field, stops, below);
            assert_fails(
                send(&ann, "orders.eu", &message),
                Unauthorized,
                "may not send",
            );
        }
        let allowed = with_path(field, &["orders.us", "topic://prices"], Some("eu"));
        send(&ann, "orders.eu", &allowed).unwrap();
    }
    assert!(ready(&consumer(&root, "payroll")).is_empty());
}

#[test]
fn a_bridge_vouches_only_for_reply_addresses_that_it_allows() {
    let office = Office::open();
    let [root] = office.enter(["root"]);
    let outside = Client::connect("mem://outside-the-office", &Options::new()).unwrap();
    for reply_to in ["payroll", "answers"] {
        send(
            &outside,
            "in",
            &with_path(Field::ReversePath, &[reply_to], None),
        )
        .unwrap();
    }
    let options = "allow=answers".parse().unwrap();
    let bridge = Mediation::open(&outside, "in", &root, Some("orders.eu"), &options).unwrap();
    let stopper = bridge.stopper();
    let mut steps = Steps::new().then(move |message: &mut Message| {
        if message.reply_to()? == "answers".parse().ok() {
            stopper.stop();
        }
        Ok(Outcome::Continue)
    });
    bridge.run(&mut steps).unwrap();
    assert_eq!(ready(&consumer(&root, "orders.eu")), [1]);
    let letter = consumer(&outside, "DLQ")
        .receive(PATIENCE)
        .unwrap()
        .unwrap();
    assert_eq!(letter.reply_to(), Ok("payroll".parse().ok()));
}
