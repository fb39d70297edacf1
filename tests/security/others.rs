//! Our client against Artemis, and Qpid JMS against our server. `make test-security` runs these.

use std::process::{Command, Stdio};

use ferrymq::ErrorKind::Unauthorized;

use crate::logins::ECHO;
use crate::process::Serve;
use crate::site::{Site, TLS, assert_fails, round_trip, showing};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Qpid JMS's SCRAM takes only ASCII.
const PASSWORD: &str = "hunter2/@,";

fn output_of(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn java(site: &Site, libraries: &str, program: &str) -> Command {
    let script = format!("from broker.install import classpath; print(classpath('{libraries}'))");
    let mut python = Command::new("python3");
    let class_path = output_of(
        python
            .args(["-c", &script])
            .current_dir(format!("{ROOT}/tools")),
    );
    let mut java = Command::new("java");
    java.args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp"]);
    java.args([
        class_path.trim(),
        &format!("{ROOT}/tests/security/{program}.java"),
    ]);
    java.current_dir(site.path("")).stdin(Stdio::piped());
    java
}

#[test]
#[ignore = "needs Java and Maven"]
fn artemis_takes_scram_client_certificates_and_websocket() {
    let site = Site::new();
    let artemis = Serve::start(java(&site, "artemis-server", "SecureArtemis").arg(PASSWORD));
    let sizes = [1, 70_000, 3 << 20, 1];
    for scheme in ["amqp", "ws"] {
        let urls = artemis.url.replace("amqp", scheme);
        let (plain, secure) = urls.split_once(' ').unwrap();
        let login = |password| site.connect(plain, &format!("user=ann,password=\"{password}\""));
        round_trip(login(PASSWORD), &sizes);
        assert_fails(login("hunter3"), Unauthorized, "wrong password");
        round_trip(site.connect(secure, &showing("ann")), &sizes);
        for options in [
            "tls_ca_file=./ca.pem",
            &showing("foreign"),
            &showing("expired"),
        ] {
            assert_fails(site.connect(secure, options), Unauthorized, "certificate");
        }
    }
}

#[test]
#[ignore = "needs Java, Maven and openssl"]
fn qpid_jms_logs_in_every_way_and_is_held_to_its_rights() {
    let site = Site::new().with_password(PASSWORD, &[("ann", ECHO)]);
    for line in [
        "openssl pkcs12 -export -in ann.pem -inkey ann.key -out ann.p12 -passout pass:secret",
        "keytool -importcert -noprompt -file ca.pem -keystore ca.p12 -storepass secret",
    ] {
        output_of(
            Command::new("sh")
                .args(["-c", line])
                .current_dir(site.path("")),
        );
    }
    let stores = "transport.keyStoreLocation=ann.p12&transport.keyStorePassword=secret&\
                  transport.trustStoreLocation=ca.p12&transport.trustStorePassword=secret";
    let arguments = format!("{TLS} --users users.toml --tls-client-ca ca.pem");
    let [plain, websocket] = ["amqp", "ws"].map(|it| site.serve(it, "--users users.toml"));
    let users = site.read("users.toml") + "certificate = 'ann-service'";
    site.write("users.toml", &users);
    let [secure, both] = ["amqps", "wss"].map(|it| site.serve(it, &arguments));
    let login = |mechanism, password| {
        format!("amqp.saslMechanisms={mechanism}&jms.username=ann&jms.password={password}")
    };
    let visits = [
        (&plain, login("SCRAM-SHA-256", PASSWORD), true),
        (&plain, login("SCRAM-SHA-256", "hunter3"), false),
        (&plain, login("PLAIN", PASSWORD), true),
        (&plain, login("PLAIN", "hunter3"), false),
        (&websocket, login("SCRAM-SHA-256", PASSWORD), true),
        (&secure, stores.into(), true),
        (
            &secure,
            format!("{stores}&transport.enabledProtocols=TLSv1.2"),
            true,
        ),
        (&both, stores.into(), true),
    ];
    let urls = (visits.iter()).map(|(server, query, _)| format!("{}?{query}", server.url));
    let urls = urls.map(|url| url.replace("ws:", "amqpws:").replace("wss:", "amqpwss:"));
    let said = output_of(java(&site, "qpid-jms", "QpidVisit").args(urls));
    let expected = visits.map(|(.., is_in)| if is_in { "echoed, refused" } else { "refused" });
    assert_eq!(said.lines().collect::<Vec<_>>(), expected);
}
