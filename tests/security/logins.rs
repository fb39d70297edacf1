//! Passwords, certificates and tokens.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use ferrymq::ErrorKind::{InvalidArgument, Unauthorized};
use ferrymq::amqp::{ByteQueue, Credentials, Login, Mechanism, Wire};
use ferrymq::{Client, Options};

use crate::process::{complaint, eventually};
use crate::site::{PASSWORD, Site, TLS, assert_fails, login, round_trip, showing};

pub const ECHO: &str = "send = ['echo']\nreceive = ['echo']";

#[test]
fn a_password_is_checked_by_either_mechanism_and_is_never_logged() {
    let site = Site::new().with_users(&[("a=n,n", ECHO)]);
    let server = site.serve("amqp", "--users users.toml");
    for mechanism in ["", "sasl_mechanism=plain", "sasl_mechanism=scram_sha_256"] {
        let connect = |login: &str| site.connect(&server.url, &format!("{login},{mechanism}"));
        round_trip(connect(&login("a=n,n")), &[1]);
        for wrong in [&login("a=n,n").replace('é', "e"), &login("bob"), "user=bob"] {
            assert_fails(
                connect(wrong),
                Unauthorized,
                "wrong password or unknown user",
            );
        }
    }
    let anonymous = site.connect(&server.url, "");
    assert_fails(anonymous, Unauthorized, "give a user and password");
    eventually("each refusal is logged", || {
        site.read("log").matches("authentication failed").count() == 9
    });
    assert!(!site.read("log").contains("hunter"));
}

#[test]
fn a_certificate_logs_in_its_owner_and_nobody_else() {
    let ann = format!("certificate = 'ann-service'\n{ECHO}");
    let site = Site::new().with_users(&[("ann", &ann), ("stranger", "")]);
    let arguments = format!("{TLS} --users users.toml");
    assert!(complaint(&mut site.command("127.0.0.1:0", &arguments)).contains("no client CA"));
    let server = site.serve("amqps", &format!("{arguments} --tls-client-ca ca.pem"));
    round_trip(site.connect(&server.url, &showing("ann")), &[1]);
    let unknown = site.connect(&server.url, &showing("stranger"));
    assert_fails(unknown, Unauthorized, "need SASL EXTERNAL");
    let both = format!("{},{}", showing("ann"), login("stranger"));
    let client = site.connect(&server.url, &both).unwrap();
    let refused = client.producer("echo", &Options::new());
    assert_fails(refused, Unauthorized, "\"stranger\" may not");
}

#[test]
fn a_token_goes_in_place_of_the_password() {
    let site = Site::new().with_users(&[("ann", ECHO)]);
    let server = site.serve("amqp", "--users users.toml");
    let connect = |token| site.connect(&server.url, &format!("user=ann,token=\"{token}\n\""));
    round_trip(connect(PASSWORD), &[1]);
    assert_fails(connect("hunter3"), Unauthorized, "refused the token");
}

fn sasl_frame(descriptor: u8, fields: &[&[u8]]) -> Vec<u8> {
    let content = fields.concat();
    let list = [
        0,
        0x53,
        descriptor,
        0xc0,
        content.len() as u8 + 1,
        fields.len() as u8,
    ];
    let size = (8 + list.len() + content.len()) as u32;
    [&size.to_be_bytes()[..], &[2, 1, 0, 0], &list, &content].concat()
}

/// What a client sends to a broker that offers these mechanisms and then says only "welcome".
fn sent_to(offered: &[&str], options: &str) -> (String, ferrymq::Result<Client>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("amqp://{}", listener.local_addr().unwrap());
    let symbols = offered
        .iter()
        .map(|it| [&[it.len() as u8], it.as_bytes()].concat());
    let symbols = symbols.collect::<Vec<_>>().concat();
    let array = [
        &[0xe0, symbols.len() as u8 + 2, offered.len() as u8, 0xa3][..],
        &symbols,
    ];
    let offer = sasl_frame(0x40, &[&array.concat()]);
    let broker = std::thread::spawn(move || {
        let (mut socket, mut sent) = (listener.accept().unwrap().0, Vec::new());
        let welcome = sasl_frame(0x44, &[&[0x50, 0]]);
        for part in [&b"AMQP\x03\x01\0\0"[..], &offer] {
            socket.write_all(part).unwrap();
        }
        let mut room = [0; 1024];
        while sent.len() <= 8
            && let Ok(count @ 1..) = std::io::Read::read(&mut socket, &mut room)
        {
            sent.extend_from_slice(&room[..count]);
        }
        let _ = socket.write_all(&welcome);
        String::from_utf8_lossy(&sent).into_owned()
    });
    let client = Client::connect(&url, &options.parse().unwrap());
    (broker.join().unwrap(), client)
}

#[test]
fn the_safest_mechanism_on_offer_is_chosen() {
    let all = ["ANONYMOUS", "PLAIN", "XOAUTH2", "SCRAM-SHA-256"];
    let (sent, client) = sent_to(&all, &login("ann"));
    assert!(
        sent.contains("n,,n=ann,r=") && !sent.contains("hunter"),
        "{sent}"
    );
    assert_fails(client, Unauthorized, "did not prove");
    let (sent, _) = sent_to(&all, "user=ann,token=t0k");
    assert!(
        sent.contains("user=ann\x01auth=Bearer t0k\x01\x01"),
        "{sent}"
    );
    let (sent, _) = sent_to(&["SCRAM-SHA-256", "PLAIN"], "token=t0k");
    assert!(sent.contains("\0\0t0k"), "{sent}");
    let pinned = format!("{},sasl_mechanism=scram_sha_256", login("ann"));
    let (sent, client) = sent_to(&all[..2], &pinned);
    assert!(!sent.contains("hunter"), "{sent}");
    assert_fails(client, Unauthorized, "need SASL SCRAM-SHA-256");
}

#[test]
fn a_login_that_cannot_work_is_refused_before_it_is_tried() {
    let site = Site::new();
    let server = site.serve("amqp", "");
    for (options, words) in [
        ("sasl_mechanism=external", "needs tls_certificate_file"),
        ("sasl_mechanism=xoauth2", "needs a token"),
        ("user=ann,token=hunter\x01host=x", "U+0001"),
    ] {
        assert_fails(site.connect(&server.url, options), InvalidArgument, words);
    }
}

/// Moves what one end has said to the other, and lets that answer.
fn pass(from: &mut ByteQueue, to: &mut Wire, answers: &mut ByteQueue) -> ferrymq::Result<bool> {
    from.slices().for_each(|slice| to.append(&slice));
    from.advance(from.len());
    to.handshake(answers)
}

#[test]
fn a_server_with_users_takes_no_frames_without_a_login() {
    let site = Site::new().with_users(&[("ann", "")]);
    let users = Arc::new(ferrymq::bus::Users::read(site.path("users.toml").as_ref()).unwrap());
    let [mut up, mut down] = [(); 2].map(|()| ByteQueue::default());
    let init = |name: &str| {
        sasl_frame(
            0x41,
            &[&[&[0xa3, name.len() as u8], name.as_bytes()].concat()],
        )
    };
    let (sasl, amqp) = (&b"AMQP\x03\x01\0\0"[..], &b"AMQP\0\x01\0\0"[..]);
    for opening in [
        amqp.to_vec(),
        [sasl, &init("ANONYMOUS"), amqp].concat(),
        [sasl, &init("EXTERNAL"), amqp].concat(),
        [sasl, &init("PLAIN"), amqp].concat(),
    ] {
        let mut server = Wire::guarded(users.clone());
        server.append(&opening);
        assert!(server.handshake(&mut ByteQueue::default()).is_err());
    }
    let login = Login {
        mechanisms: vec![Mechanism::Plain],
        credentials: Credentials {
            user: "ann".into(),
            password: PASSWORD.into(),
        },
        has_token: false,
        hostname: String::new(),
    };
    let (mut client, mut server) = (Wire::client(login, &mut up), Wire::guarded(users));
    for _ in 0..2 {
        assert_eq!(pass(&mut up, &mut server, &mut down), Ok(false));
        assert_eq!(pass(&mut down, &mut client, &mut up), Ok(false));
    }
    server.append(amqp);
    assert_eq!(
        (server.handshake(&mut down), server.user()),
        (Ok(false), None)
    );
    let is_right = server.take_check().unwrap().run();
    server.conclude(is_right, &mut down).unwrap();
    assert_eq!(
        (server.handshake(&mut down), server.user()),
        (Ok(true), Some("ann"))
    );
}

fn hash_password(input: &str, iterations: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
    command.args(["hash-password", "--iterations", iterations]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.take().unwrap(), "{input}").unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn hash_password_makes_what_the_users_file_takes() {
    let site = Site::new();
    let hash = |input: &str| String::from_utf8(hash_password(input, "4096").stdout).unwrap();
    assert_ne!(hash(PASSWORD), hash(PASSWORD), "each has its own salt");
    let hash = hash(&format!("\u{feff}{PASSWORD}\r\n"));
    let file = format!(
        "[[user]]\nname = 'ann'\npassword_hash = '{}'\n{ECHO}",
        hash.trim()
    );
    site.write("users.toml", &file);
    let server = site.serve("amqp", "--users users.toml");
    round_trip(site.connect(&server.url, &login("ann")), &[1]);
    for (input, iterations, words) in [("\n", "4096", "empty"), ("x", "1", "from 4096")] {
        let output = hash_password(input, iterations);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(words), "{said}");
    }
}
