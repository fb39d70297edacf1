//! `ferrymq unsubscribe`.

use crate::connect::Connect;
use crate::consent::Consent;
use crate::exit::Outcome;
use crate::operands::{URL_HELP, operands, required};

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq unsubscribe [URL] SUBSCRIPTION [OPTIONS]",
    after_help = "Examples:
  ferrymq unsubscribe amqp://localhost audit
  ferrymq unsubscribe amqp://localhost audit --option client_id=billing --yes"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// The subscription's name
    subscription: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [name]) = operands(&arguments.url, [&arguments.subscription])?;
    let name = required(name, "SUBSCRIPTION")?;
    let client = arguments.connect.client_for_one_go(&url)?;
    (arguments.consent).ask(&format!("Delete the subscription {name} and its messages"))?;
    Ok(client.unsubscribe(&name)?)
}
