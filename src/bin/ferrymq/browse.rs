//! `ferrymq browse`.

use std::io::stdout;
use std::time::UNIX_EPOCH;

use ferrymq::{Field, Message};

use crate::connect::Connect;
use crate::display::{Fit, span, table, terminal_size};
use crate::exit::Outcome;
use crate::operands::{URL_HELP, operands, required};
use crate::output::{print, print_lines};
use crate::render::{Render, Style, body_text, field_text, properties_text};
use crate::source::Choice;

const ROWS_PER_TABLE: usize = 200;
const CHUNK: usize = 64 << 10;
const COLUMNS: [(&str, Fit); 8] = [
    ("ID", Fit::Whole),
    ("AGE", Fit::Number),
    ("FAILED", Fit::Number),
    ("TYPE", Fit::Text),
    ("ORIGIN", Fit::Text),
    ("REASON", Fit::Text),
    ("PROPERTIES", Fit::Text),
    ("BODY", Fit::Text),
];

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq browse [URL] QUEUE [OPTIONS]",
    after_help = "Examples:
  ferrymq browse amqp://localhost DLQ --count 20
  ferrymq browse amqp://localhost orders --selector \"region = 'eu'\" --json > copy.jsonl"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// The queue to look at
    queue: Option<String>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    render: Render,
    #[command(flatten)]
    connect: Connect,
}

fn row(message: &Message) -> [String; 8] {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let sent = message.timestamp().ok().flatten();
    let failed = message.redelivery_count().ok().filter(|count| *count > 0);
    let mut body = body_text(message).unwrap_or_else(|cause| format!("({cause})"));
    body.truncate(body.floor_char_boundary(2048));
    body.shrink_to_fit();
    let origin = message.dead_letter_origin().ok().flatten();
    [
        field_text(message, Field::JmsMessageId),
        (sent.map(|sent| span(now.saturating_sub(sent)))).unwrap_or_default(),
        failed.map(|count| count.to_string()).unwrap_or_default(),
        field_text(message, Field::Type),
        origin.map(|it| it.name().into()).unwrap_or_default(),
        field_text(message, Field::DeadLetterReason),
        properties_text(message),
        body,
    ]
}

fn print_tables(mut messages: impl Iterator<Item = ferrymq::Result<Message>>) -> Outcome {
    loop {
        let rows = messages
            .by_ref()
            .take(ROWS_PER_TABLE)
            .map(|it| Ok(row(&it?)));
        let rows: Vec<_> = rows.collect::<Outcome<_>>()?;
        if rows.is_empty() || !print_lines(table(COLUMNS, rows, terminal_size(stdout()).0))? {
            return Ok(());
        }
    }
}

fn print_data(messages: impl Iterator<Item = ferrymq::Result<Message>>, style: Style) -> Outcome {
    let mut buffer = Vec::new();
    for message in messages {
        style.write(&message?, &mut buffer)?;
        if buffer.len() >= CHUNK {
            if !print(&buffer)? {
                return Ok(());
            }
            buffer.clear();
        }
    }
    print(&buffer).map(drop)
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [queue]) = operands(&arguments.url, [&arguments.queue])?;
    let queue = required(queue, "QUEUE")?;
    let options = arguments.choice.options(&arguments.connect)?;
    let client = arguments.connect.client_for_one_go(&url)?;
    let browser = client.consumer(&queue, &options.with("browse", true)?)?;
    let messages = std::iter::from_fn(|| browser.receive(None).transpose());
    let messages = messages.take(arguments.choice.count.unwrap_or(u64::MAX) as usize);
    match arguments.render.style() {
        Style::Card => print_tables(messages),
        style => print_data(messages, style),
    }
}
