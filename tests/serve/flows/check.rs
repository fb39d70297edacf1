//! `--check`: the mistakes that it finds, and what each step makes of a sample.

use super::rig::*;

const ENDS: &str = "[from]\nurl = 'mem://'\ndestination = 'in'\n[to]\ndestination = 'out'\n";

/// All that `--check` says of one step and one sample.
pub fn tried(step: &str, sample: &str, database: &str) -> String {
    let flow = format!("{ENDS}[[step]]\n{step}\n[[sample]]\n{sample}");
    Site::new(&flow).check(database).1
}

#[test]
fn the_example_passes_however_it_was_saved() {
    for flow in [
        FLOW.into(),
        format!("\u{feff}{}", FLOW.replace('\n', "\r\n")),
    ] {
        let (passed, text) = Site::new(&flow).check("");
        assert!(
            passed && text.contains("sample 1 goes to queue://orders.urgent"),
            "{text}"
        );
        assert!(
            text.contains("Harbour Café") && !text.contains("4111"),
            "{text}"
        );
    }
}

#[test]
fn each_mistake_is_reported_with_its_line() {
    for (right, wrong, words) in [
        ("destination = \"orders\"", "destination = orders", "string"),
        (
            "destination = \"orders\"",
            "destnation = \"orders\"",
            "expected url, destination",
        ),
        (
            "${FROM_URL:-amqp://localhost}",
            "ampq://me:secret@host",
            "unknown scheme",
        ),
        (
            "${FROM_URL:-amqp://localhost}\"",
            "amqp://me:secret@host",
            "string",
        ),
        (
            "FROM_URL:-amqp://localhost",
            "FERRYMQ_UNSET",
            "FERRYMQ_UNSET",
        ),
        ("{ dead_letter", "{ dead_leter", "did you mean dead_letter"),
        (
            "{ dead_letter",
            "{ selector = 'a >', dead_letter",
            "selector",
        ),
        (
            "\"orders.normal\"",
            "\"queue://orders\"",
            "where it receives",
        ),
        ("order.schema.json", "none.json", "none.json"),
        ("\"filter\"", "\"Filter\"", "filter, map or lookup"),
        (">= 7", ">=", "selector"),
        ("\"orders.urgent\"", "\"topix://a\"", "kind of destination"),
        ("\"orders.urgent\"", "\"a\", drop = true", "either to"),
        ("[{ when", "[{ to = 'a' }, { when", "no message gets here"),
        ("JSON:order", "JSON:odrer", "no schema"),
        ("SELECT name", "SELEC name", "syntax error"),
        ("SELECT name, tier FROM", "DELETE FROM", "must be a SELECT"),
        ("SELECT name", "SELECT id", "no column \"name\""),
        ("= $1", "= $2", "takes 2 parameters"),
        ("= $1", "= :id", "as $1"),
        (
            "[\"body/customer\"]",
            "[\"customer\"]",
            "a place is a field",
        ),
        ("properties/tier", "redelivered", "read-only"),
        ("\"type\", value", "\"priority\", value", "priority"),
        (
            "\"type\", value = \"order\"",
            "\"ttl\", value = 5",
            "duration",
        ),
        ("body/qty", "body/qty[0]", "[1]"),
        (
            "\"correlation_id\"",
            "\"id\", as = 'number'",
            "one of any, bool",
        ),
        ("{ delete", "{ remove", "one of set"),
        ("JMS:map", "MAP:", "not supported"),
    ] {
        let line = FLOW[..FLOW.find(right).expect(right)].split('\n').count();
        let (passed, text) = Site::new(&FLOW.replacen(right, wrong, 1)).check("");
        let is_named = text.contains(&format!("flow.toml: line {line}: ")) && text.contains(words);
        assert!(
            !passed && is_named && !text.contains("secret"),
            "{wrong}: {text}"
        );
    }
}

#[test]
fn a_sample_that_would_be_dead_lettered_fails_the_check() {
    let (passed, text) = Site::new(&FLOW.replace("\"qty\": 3", "\"qty\": 0")).check("");
    assert!(
        !passed && text.contains("is dead-lettered: step 2 (lookup)"),
        "{text}"
    );
}

#[test]
fn a_filter_takes_its_first_matching_route() {
    let step = "type = 'filter'\nroutes = [{ when = 'n = 1', drop = true }, { when = 'n = 2' }, \
        { when = 'n < 4', to = 'topic://few', stop = true }, { to = 'many' }]\n\
        [[step]]\ntype = 'filter'\nroutes = [{ when = 'n = 3 OR n = 5', to = 'later' }]";
    let samples = [1, 2, 3, 4, 5].map(|n| format!("properties = {{ n = {n} }}\n"));
    let text = tried(step, &samples.join("[[sample]]\n"), "");
    for fate in [
        "1 is dropped",
        "2 goes to out",
        "3 goes to topic://few",
        "4 goes to queue://many",
        "5 goes to queue://later",
    ] {
        assert!(text.contains(fate), "{text}");
    }
}

#[test]
fn sqlite_takes_parameters_by_their_numbers_and_gives_each_type() {
    let lookup = |query: &str, more: &str| {
        let step = format!(
            "type = 'lookup'\ndatabase = 'sqlite:customers.db'\nquery = \"{query}\"\n\
             parameters = ['properties/a', 'properties/b']\n{more}"
        );
        tried(&step, "properties = { a = 'c-7', b = 2 }", "")
    };
    let all = "SELECT $2 AS b, $1 AS a, 0.5 AS r, x'01' AS y, NULL AS z";
    let as_xml = "into = 'body/r'\n[[step]]\ntype = 'map'\nchanges = [{ convert = 'XML:' }]";
    let none = "SELECT 1 WHERE $1 = $2";
    for (query, more, words) in [
        (
            all,
            as_xml,
            "<r><b>2</b><a>c-7</a><r>0.5</r><y>AQ==</y><z></z></r>",
        ),
        (none, "", "found no row"),
        (none, "optional = true", "goes to out"),
        (
            "SELECT id FROM customers WHERE $1 <> $2",
            "",
            "more than one row",
        ),
        (
            "SELECT json($1), $2",
            "",
            "dead-lettered: step 1 (lookup): SQLite: malformed JSON",
        ),
        ("SELECT $1 AS a, $2 AS a", "", "two columns"),
    ] {
        let text = lookup(query, more);
        assert!(text.contains(words), "{query}: {text}");
    }
}

#[test]
fn samples_also_come_from_lines_of_json() {
    let site = Site::new(FLOW);
    let check = |lines: &str| {
        std::fs::write(site.path("samples"), lines).unwrap();
        let mut command = site.command("", "", "");
        command
            .args(["--check", "--sample"])
            .arg(site.path("samples"));
        said(command.output().unwrap())
    };
    let line = r#"{"body":"{\"id\":2,\"customer\":\"c-9\",\"qty\":1}"}"#;
    let (passed, text) = check(&format!("\u{feff}{line}\r\n\r\n"));
    assert!(
        passed && text.contains("sample 2 goes to queue://orders.unknown"),
        "{text}"
    );
    let (passed, text) = check(&format!("{line}\n\n{{"));
    assert!(!passed && text.contains("samples: line 3"), "{text}");
}
