//! The sessions in the command reference and the runbook, typed into a terminal.

use wildmatch::WildMatch;

use super::site::*;

/// Each command of a page's `console` blocks, with the output that follows it.
fn steps(page: &str) -> Vec<(&str, &str)> {
    let blocks = page.split("```console").skip(1);
    let blocks = blocks.map(|block| block.split("\n```").next().unwrap());
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    Vec::from_iter(steps.map(|step| step.split_once('\n').unwrap_or((step, ""))))
}

/// Without the spacing, and with `*` for the ages, times and ids that differ from run to run.
fn outline(text: &str) -> String {
    let is_age = |word: &str| {
        word.starts_with(|it: char| it.is_ascii_digit())
            && !word.contains('/')
            && word.ends_with(['s', 'm', 'h', 'Z'])
    };
    let word = |word| {
        if is_age(word) || word.starts_with("ID:") {
            "*"
        } else {
            word
        }
    };
    Vec::from_iter(text.split_whitespace().map(word)).join(" ")
}

fn follow(site: &Site, page: &str) {
    let steps = steps(page);
    assert!(steps.len() > 5);
    for (command, expected) in steps {
        let shown = site.on_terminal(command).ok();
        let shown = shown.rsplit("\r\x1b[K").next().unwrap();
        let pattern = WildMatch::new(&outline(expected).replace('…', "*"));
        assert!(pattern.matches(&outline(shown)), "$ {command}\n{shown}");
    }
}

#[test]
fn the_reference_is_true() {
    follow(&Site::bus(), include_str!("../../../docs/commands.md"));
}

#[test]
fn the_runbook_is_true() {
    let site = Site::bus();
    let trouble = r#"
        ferrymq send invoices '{"total": "12,50"}' -f id=ID:01 -f type=invoice -p customer=acme
        ferrymq send invoices '{"total": 8}' -f id=ID:02 -f type=invoice -p customer=zenith
        for region in eu us eu; do ferrymq send orders "to $region" -p region=$region; done"#;
    site.run(trouble).ok();
    site.reject("invoices", 1, "total is not a number");
    site.reject("invoices", 1, "the ledger is down");
    follow(&site, include_str!("../../../docs/runbook.md"));
}
