//! `ferrymq purge`.

use ferrymq::Consumer;

use crate::connect::Connect;
use crate::consent::Consent;
use crate::display::messages;
use crate::exit::Outcome;
use crate::operands::{URL_HELP, operands, required};
use crate::output::print_lines;
use crate::progress::Progress;
use crate::signals::Stop;
use crate::source::Source;

#[derive(clap::Args)]
#[command(
    override_usage = "ferrymq purge [URL] QUEUE [OPTIONS]",
    after_help = "Examples:
  ferrymq purge amqp://localhost orders
  ferrymq purge amqp://localhost DLQ --selector \"JMSType = 'test'\" --yes
  ferrymq purge amqp://localhost 'topic://prices/>' --subscription audit"
)]
pub struct Arguments {
    #[arg(help = URL_HELP)]
    url: Option<String>,
    /// The queue to empty, or the topic of a --subscription
    queue: Option<String>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

fn delete(consumer: &Consumer, most: u64, mut progress: Progress, deleted: &mut u64) -> Outcome {
    let stop = Stop::catch()?;
    while *deleted < most
        && let Some(message) = consumer.receive_if_any()?
    {
        stop.check()?;
        consumer.ack(&message)?;
        *deleted += 1;
        progress.show(*deleted, *deleted);
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (url, [queue]) = operands(&arguments.url, [&arguments.queue])?;
    let (queue, source) = (required(queue, "QUEUE")?, &arguments.source);
    let client = arguments.connect.client_for_one_go(&url)?;
    let mut backlog = source.backlog(&client, &arguments.connect, &queue)?;
    let most = backlog.ready().into_iter().chain(source.choice.count).min();
    // The bus drops delayed messages unread, so it cannot choose among them.
    let takes_all = source.choice.selector.is_none() && source.choice.count.is_none();
    let amount = match (most, &source.choice.selector) {
        (Some(ready), _) if takes_all => messages(ready + backlog.delayed()),
        (Some(most), None) if backlog.ready().is_some() => messages(most),
        (Some(most), _) => format!("up to {}", messages(most)),
        (None, _) => "all messages".into(),
    };
    let place = match &source.subscription {
        Some(name) => format!("the subscription {name} to {queue}"),
        None => queue,
    };
    let filter = (source.choice.selector.as_ref()).map(|it| format!(" that match {it}"));
    let filter = filter.unwrap_or_default();
    (arguments.consent).ask(&format!("Delete {amount}{filter} from {place}"))?;

    let delayed = match takes_all && backlog.delayed() > 0 {
        true => backlog.purge_delayed(&client)?,
        false => 0,
    };
    let (consumer, mut deleted) = (backlog.consumer(&client)?, 0);
    let progress = Progress::new("deleted", backlog.expected(&source.choice), true);
    let ended = delete(&consumer, most.unwrap_or(u64::MAX), progress, &mut deleted);
    let closed = consumer.close_releasing(None).map_err(Into::into);
    let summary = format!("deleted {}", messages(deleted + delayed));
    ended.and(closed).map_err(|cause| cause.after(&summary))?;
    print_lines([summary + &backlog.out_of_reach()]).map(drop)
}
