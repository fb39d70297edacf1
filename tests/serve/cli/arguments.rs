//! URLs, logins, help and completions.

use ferrymq::amqp::PasswordHash;

use super::site::*;

#[test]
fn the_url_comes_from_the_first_operand_or_the_environment() {
    let (site, other) = (Site::bus(), Site::bus());
    site.run("ferrymq send q 0; ferrymq send queue://q 1").ok();
    site.run(&format!("ferrymq send {} q 2", other.url)).ok();
    site.run("ferrymq send r amqp://a.body").ok();
    site.assert_holds("q", 0..2);
    other.assert_holds("q", 2..3);
    let on_disk = "ferrymq send file://$PWD/bus q kept; ferrymq receive file://$PWD/bus q -n 1";
    assert_eq!(site.run(on_disk).ok(), "kept\n");
    for (script, status, cause) in [
        ("unset FERRYMQ_URL; ferrymq stats", 2, "FERRYMQ_URL"),
        (
            "unset FERRYMQ_URL; ferrymq send q",
            2,
            "expected URL DESTINATION",
        ),
        ("ferrymq send localhost:5672 q", 1, "malformed URL"),
        ("ferrymq send q two coffees", 2, "too many"),
        ("ferrymq receive q --timeout 2", 2, "with a unit"),
        ("ferrymq receive q --selector 'n >'", 2, "--selector"),
        ("ferrymq receive q -o prefech=1", 2, "did you mean prefetch"),
        ("ferrymq send q x -f priority=300", 2, "0 to 255"),
        ("ferrymq send q x -p qty", 2, "NAME=VALUE"),
        ("ferrymq send q --file missing", 1, "missing"),
        ("ferrymq move q", 2, "--to-origin"),
    ] {
        site.run(script).fails(status, cause);
    }
}

#[test]
fn passwords_come_from_a_file_or_the_environment_and_rights_hold() {
    let hash = PasswordHash::new("s3cret/@ é", 4096).unwrap();
    let users = format!(
        "[[user]]\nname = 'ann'\npassword_hash = '{hash}'\nsend = ['*']\nreceive = ['mine']\n"
    );
    let files = [
        ("users.toml", &*users),
        ("password", "\u{feff}s3cret/@ é\r\n"),
    ];
    let site = Site::bus_with(&files, &["--users", "users.toml"]);
    let script = r#"
        export FERRYMQ_URL=${FERRYMQ_URL/\/\////ann@}
        FERRYMQ_PASSWORD=wrong ferrymq send mine 1 --password-file password
        export FERRYMQ_PASSWORD='s3cret/@ é'
        ferrymq send theirs 2
        FERRYMQ_PASSWORD=wrong ferrymq send "${FERRYMQ_URL/@/:s3cret%2F%40%20%C3%A9@}" mine 3
        ferrymq stats --json
        ferrymq top --json -n 1 -i 10ms"#;
    let rows = site.run(script).objects();
    let is_mine =
        |row: &serde_json::Value| row["destination"] == "queue://mine" && row["depth"] == 2;
    assert!(rows.len() == 2 && rows.iter().all(is_mine), "{rows:?}");
    let purge = "ferrymq purge theirs -y --user ann --password-file password";
    site.run(purge).fails(1, "may not receive");
    let refused = site.run("FERRYMQ_PASSWORD=guess-1 ferrymq stats --user ann");
    assert!(!refused.fails(1, "ferrymq: ").err.contains("guess-1"));
    let help = site.run("FERRYMQ_PASSWORD=guess-1 ferrymq send --help");
    assert!(!help.ok().contains("guess-1"));
}

#[test]
fn every_command_has_examples_completions_and_a_place_in_the_reference() {
    let site = Site::bus();
    let help = site.run("ferrymq --help").ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let commands = Vec::from_iter(commands.filter(|command| *command != "help"));
    assert!(commands.len() > 10);
    let reference = include_str!("../../../docs/commands.md");
    for command in commands {
        let help = site.run(&format!("ferrymq {command} --help")).ok();
        assert!(help.contains("Examples:"), "{command}");
        assert!(reference.contains(&format!("`{command}")), "{command}");
    }
    let complete = "source <(ferrymq completions bash)
        COMP_WORDS=(ferrymq move --to-o); COMP_CWORD=2; _ferrymq ferrymq --to-o move
        echo ${COMPREPLY[@]}";
    assert_eq!(site.run(complete).ok(), "--to-origin\n");
}
