//! `ferrymq request`.

use std::time::Duration;

use ferrymq::config::Scope;

use crate::compose::{Compose, at_line};
use crate::connect::{Connect, check_connected, duration};
use crate::exit::{Failure, Outcome};
use crate::lines::Next;
use crate::operands::{URL_HELP, operands, required};
use crate::output::print;
use crate::render::Render;

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq request [URL] DESTINATION [BODY] [OPTIONS]",
    after_help = "Examples:
  ferrymq request amqp://localhost quotes EURUSD --timeout 2s
  ferrymq request amqp://localhost quotes --json-input --json < requests.jsonl"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// The queue or topic that the service listens on
    destination: Option<String>,
    /// The text to send. Without it, each line of standard input is a request, asked in turn
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// How long to wait for each reply
    #[arg(short, long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
    timeout: Duration,
    /// Read requests as `send --json` does
    #[arg(long)]
    json_input: bool,
    #[command(flatten)]
    compose: Compose,
    #[command(flatten)]
    render: Render,
    #[command(flatten)]
    connect: Connect,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [destination, body]) =
        operands(&arguments.url, [&arguments.destination, &arguments.body])?;
    let destination = required(destination, "DESTINATION")?;
    let mut input = arguments.compose.open(body, arguments.json_input)?;
    let options = arguments.connect.options(Scope::Producer)?;
    let client = arguments.connect.client(&url)?;
    let producer = client.producer(&destination, &options)?;
    let style = arguments.render.style();
    let ask = |request: Next<&_>| -> Outcome<bool> {
        let Next::Item(request) = request else {
            return Ok(matches!(request, Next::Pause));
        };
        let Some(reply) = producer.request(request, Some(arguments.timeout))? else {
            check_connected(&client)?;
            return Err(Failure::timeout("timed out with no reply"));
        };
        let mut out = Vec::new();
        style.write(&reply, &mut out)?;
        print(out)
    };
    while (input.next().and_then(ask)).map_err(|cause| at_line(cause, input.line()))? {}
    Ok(client.close(None)?)
}
