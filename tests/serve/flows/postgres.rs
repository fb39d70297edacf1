//! Lookups in the PostgreSQL that `make test-flow-postgres` starts.

use std::env;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::check::tried;
use super::rig::*;
use crate::process::{Serve, eventually, fill};

fn url() -> String {
    env::var("FERRYMQ_TEST_URL").unwrap()
}

fn psql(sql: &str) -> (bool, String) {
    said(
        Command::new("psql")
            .args([&url(), "-XAtc", sql])
            .output()
            .unwrap(),
    )
}

/// The database's URL, once it has the example's table.
pub fn with_customers() -> String {
    let (passed, text) = psql(&format!("DROP TABLE IF EXISTS customers; {CUSTOMERS}"));
    assert!(passed, "{text}");
    url()
}

fn set_running(is_running: bool) {
    let launcher = env::var("FERRYMQ_POSTGRES_PID").unwrap().parse().unwrap();
    let signal = if is_running {
        Signal::USR2
    } else {
        Signal::USR1
    };
    kill_process(Pid::from_raw(launcher).unwrap(), signal).unwrap();
    eventually("PostgreSQL obeys", || psql("SELECT 1").0 == is_running);
}

fn lookup(query: &str, more: &str, sample: &str, database: &str) -> String {
    let step = format!(
        "type = 'lookup'\ndatabase = '${{DATABASE_URL}}'\nquery = \"{query}\"\nformat = 'JSON:'\n\
         parameters = ['body/a']\ninto = 'body'\n{more}"
    );
    let text = tried(&step, &format!("body = '{{\"a\":{sample}}}'"), database);
    text.replace("\\\"", "\"")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_example_runs_on_the_bus() {
    let bus = Serve::in_memory();
    run_example(&bus.url, &bus.url, &with_customers(), "orders");
    assert_eq!(psql("SELECT count(*) FROM customers").1, "2\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_flow_waits_while_the_server_is_down() {
    let (bus, site, database) = (Serve::in_memory(), Site::new(FLOW), with_customers());
    set_running(false);
    assert!(!site.check(&database).0);
    let flow = site.start(&bus.url, &bus.url, &database);
    // It is down first when the flow starts, and then while it runs.
    for _ in 0..2 {
        let complaints = flow.log().matches("PostgreSQL").count();
        set_running(false);
        fill(&bus.url, "orders", (0..50).map(|id| order(id, "c-7")));
        flow.await_log("PostgreSQL", complaints + 1);
        set_running(true);
        let ids = Vec::from_iter(take(&bus.url, "orders.normal", 50).iter().map(id_of));
        assert_eq!(ids, Vec::from_iter(0..50));
    }
    let log = flow.stop();
    assert!(
        log.contains("100 forwarded, 0 dropped, 0 dead-lettered"),
        "{log}"
    );
    assert!(!log.contains("ferry-secret"), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn values_keep_their_types_and_faults_their_owners() {
    let all = "SELECT $1::int + 1 AS i, 12345678901234567890.10 AS n, true AS b, NULL AS z, \
        date '2030-01-02' AS d, ARRAY[1, 2] AS l, jsonb_build_object('k', 1) AS j, 'x'::bytea AS y;";
    let row = r#""i":8,"n":12345678901234567890.10,"b":true,"z":null,"d":"2030-01-02","l":[1,2],"j":{"k":1},"y":"eA==""#;
    let by_id = "SELECT name FROM customers WHERE id = $1 -- a comment";
    for (query, sample, words) in [
        (all, "7", row),
        (all, "\"7\"", row),
        (
            all,
            "\"seven\"",
            "dead-lettered: step 1 (lookup): PostgreSQL: invalid input",
        ),
        (by_id, r#""\u0000""#, "dead-lettered"),
        (by_id, "null", "found no row"),
        (
            "SELECT id FROM customers WHERE id <> $1",
            "1",
            "more than one row",
        ),
        (
            "SELECT nme FROM customers WHERE id = $1",
            "1",
            "line 9: PostgreSQL: column",
        ),
        (
            "DELETE FROM customers WHERE id = $1 RETURNING id",
            "1",
            "line 9: ",
        ),
    ] {
        let text = lookup(query, "", sample, &with_customers());
        assert!(text.contains(words), "{query}: {text}");
    }
    let text = lookup("SELECT pg_sleep($1)", "timeout = '2s'", "600", &url());
    assert!(text.contains("would wait"), "{text}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn logins_and_certificates_are_checked() {
    let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND $1";
    let folder = psql("SHOW data_directory").1;
    let trusting = format!(
        "options = {{ tls_ca_file = '{}/server.crt' }}",
        folder.trim()
    );
    let (by_address, by_name) = (url(), url().replace("127.0.0.1", "localhost"));
    let wrong = url().replace("ferry-secret", "wrong-secret");
    for (database, more, words) in [
        (&by_address, "", r#""ssl":false"#),
        (&by_name, &trusting, r#""ssl":true"#),
        (&by_address, &trusting, "not valid for name"),
        (&format!("{by_name}?sslmode=verify-full"), "", "certificate"),
        (&wrong, "", "password authentication failed"),
        (
            &wrong,
            "options = { password = 'ferry-secret' }",
            "goes to out",
        ),
    ] {
        let text = lookup(query, more, "true", database);
        assert!(
            text.contains(words) && !text.contains("-secret"),
            "{more}: {text}"
        );
    }
}
