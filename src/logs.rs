//! What every log record goes through, so that it is one line and holds no secret.

use std::borrow::Cow;
use std::fmt::{Debug, Write};

use tracing::Event;
use tracing::field::Field;

/// What stands for a secret.
pub(crate) const MASK: &str = "***";

/// The ends of the names whose values are masked in `name=value`.
const SECRET_NAMES: [&str; 5] = ["password", "token", "secret", "credentials", "accesskey"];

/// The text of a record: on one line, with the passwords of URLs and options masked.
pub fn text_of(event: &Event) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
        "message" => _ = write!(text, "{value:?}"),
        name => _ = write!(text, " {name}={value:?}"),
    });
    one_line(&mask_values(&mask_logins(&text))).into_owned()
}

/// Escapes whatever could start a line, or steer a terminal or the direction of text.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let mut line = String::new();
    for c in text.chars() {
        match steers(c) {
            true => line.extend(c.escape_default()),
            false => line.push(c),
        }
    }
    line.into()
}

/// Masks the password in each `://user:password@`.
fn mask_logins(text: &str) -> String {
    let mask = |part: &str| {
        let authority = part.split(['/', ' ']).next().unwrap_or(part);
        let login = authority.rsplit_once('@').map(|(login, _)| login);
        match login.and_then(|login| Some((login, login.split_once(':')?.0))) {
            Some((login, user)) => format!("{user}:{MASK}{}", &part[login.len()..]),
            None => part.into(),
        }
    };
    let mut parts = text.split("://");
    let start = parts.next().map(String::from);
    Vec::from_iter(start.into_iter().chain(parts.map(mask))).join("://")
}

/// Masks the value in each `password=value` and the like.
fn mask_values(mut rest: &str) -> String {
    let mut masked = String::new();
    while let Some((before, after)) = rest.split_once('=') {
        masked.extend([before, "="]);
        rest = after;
        let before = before.to_ascii_lowercase();
        if SECRET_NAMES.iter().any(|name| before.ends_with(name)) {
            masked.push_str(MASK);
            // Within text that is itself quoted, a quote is escaped.
            rest = match after.trim_start_matches('\\').strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').map_or("", |(_, rest)| rest),
                None => after.trim_start_matches(|c| !"&;, \"".contains(c)),
            };
        }
    }
    masked + rest
}

/// Whether to log something that has now happened `count` times: at 1, 10, 100 and so on.
pub(crate) fn is_milestone(count: u64) -> bool {
    count > 0 && 10_u64.pow(count.ilog10()) == count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_wherever_they_stand() {
        for (text, masked) in [
            ("to amqp://ann:p@ss@h:1/x", "to amqp://ann:***@h:1/x"),
            ("(ws://a:b@h,ws://c:d@i)", "(ws://a:***@h,ws://c:***@i)"),
            ("h?jms.Password=a=b&x=1", "h?jms.Password=***&x=1"),
            (r#"token="a, b",x=1"#, "token=***,x=1"),
            (r#""token=\"a b\"" x"#, r#""token=***" x"#),
            ("a SharedAccessKey=é", "a SharedAccessKey=***"),
        ] {
            assert_eq!(mask_values(&mask_logins(text)), masked);
        }
        let harmless = "amqp://h:5672 for ann@example.org, token_provider=true, topic://a:b/c@d";
        assert_eq!(mask_values(&mask_logins(harmless)), harmless);
    }

    #[test]
    fn nothing_starts_a_second_line() {
        assert_eq!(
            one_line("é\r\n\x1b[2J\u{85}\u{2028}\u{202e}"),
            r"é\r\n\u{1b}[2J\u{85}\u{2028}\u{202e}"
        );
    }

    #[test]
    fn milestones_are_powers_of_ten() {
        let milestones = Vec::from_iter((0..2000).filter(|count| is_milestone(*count)));
        assert_eq!(milestones, [1, 10, 100, 1000]);
    }
}
