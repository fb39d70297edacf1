//! Writing a message for a person or for a program.

use std::io::{IsTerminal, stdout};
use std::time::{Duration, UNIX_EPOCH};

use ferrymq::{BodyType, Field, Message};
use humantime_serde::re::humantime;

use crate::display::escape;
use crate::json;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The body and a newline.
    Line,
    /// The body alone.
    Raw,
    Json,
    /// As `Json`, with what a terminal might act on escaped too.
    SafeJson,
    /// A heading, and the whole body below it.
    Card,
}

#[derive(clap::Args)]
pub struct Render {
    /// Write whole messages, one JSON object a line, as `send --json` reads them
    #[arg(long)]
    json: bool,
    /// Write bodies with no newline after them
    #[arg(long, conflicts_with = "json")]
    raw: bool,
}

impl Render {
    pub fn style(&self) -> Style {
        match (stdout().is_terminal(), self.json) {
            (true, true) => Style::SafeJson,
            (true, false) => Style::Card,
            (false, true) => Style::Json,
            _ if self.raw => Style::Raw,
            _ => Style::Line,
        }
    }
}

/// A field as text, which is empty if it is not set or cannot be read.
pub fn field_text(message: &Message, field: Field) -> String {
    let value = message.get(field).ok().flatten();
    value.map_or_else(String::new, |value| {
        let text = value.as_str().or(value.as_destination());
        text.map_or_else(|| json::value_text(&value), String::from)
    })
}

pub fn properties_text(message: &Message) -> String {
    let properties = message.properties().unwrap_or_default().into_iter();
    let pairs = properties.map(|(name, value)| format!("{name}={}", json::value_text(&value)));
    Vec::from_iter(pairs).join(" ")
}

/// The body as text, with bytes that are not text in hex.
pub fn body_text(message: &Message) -> ferrymq::Result<String> {
    Ok(match (message.body_type()?, message.bytes()?) {
        (_, Some(bytes)) => {
            str::from_utf8(bytes).map_or_else(|_| format!("0x{}", hex::encode(bytes)), String::from)
        }
        (BodyType::None | BodyType::Text, None) => String::new(),
        _ => json::value_text(&message.body()?),
    })
}

fn card(message: &Message) -> ferrymq::Result<String> {
    // Later years cannot be written in this form.
    let time = message
        .timestamp()?
        .filter(|it| (0..253_402_300_800_000).contains(it));
    let time = time.map(|it| UNIX_EPOCH + Duration::from_millis(it.cast_unsigned()));
    let time = time.map(|it| humantime::format_rfc3339_millis(it).to_string());
    let heading = [
        time.unwrap_or_default(),
        field_text(message, Field::Destination),
        field_text(message, Field::Type),
        properties_text(message),
    ];
    let heading = Vec::from_iter(heading.into_iter().filter(|it| !it.is_empty())).join("  ");
    let body = body_text(message)?;
    let lines = body.lines().map(|line| format!("  {}\n", escape(line)));
    Ok(escape(&heading) + "\n" + &String::from_iter(lines))
}

impl Style {
    /// Appends a message. One that cannot be read goes out as JSON, which keeps it whole.
    pub fn write(self, message: &Message, out: &mut Vec<u8>) -> ferrymq::Result<()> {
        match self {
            Self::Json => return json::write(message, out),
            Self::SafeJson => {
                let mut line = Vec::new();
                json::write(message, &mut line)?;
                out.extend(escape(String::from_utf8_lossy(&line).trim_end()).as_bytes());
            }
            Self::Card => {
                let Ok(card) = card(message) else {
                    return Self::SafeJson.write(message, out);
                };
                out.extend(card.strip_suffix('\n').unwrap_or(&card).as_bytes());
            }
            Self::Line | Self::Raw => match message.bytes() {
                Ok(Some(bytes)) => out.extend_from_slice(bytes),
                _ => match body_text(message) {
                    Ok(text) => out.extend(text.as_bytes()),
                    Err(_) => return json::write(message, out),
                },
            },
        }
        out.extend((self != Self::Raw).then_some(b'\n'));
        Ok(())
    }
}
