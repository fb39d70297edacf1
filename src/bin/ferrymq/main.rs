//! The `ferrymq` command.

mod assignment;
mod browse;
mod compose;
mod connect;
mod consent;
mod display;
mod exit;
mod hash_password;
mod json;
mod lines;
mod log;
mod mediate;
mod metrics;
mod operands;
mod output;
mod perf;
mod progress;
mod prometheus;
mod purge;
mod receive;
mod relocate;
mod render;
mod request;
mod resolve;
mod screen;
mod send;
mod serve;
mod signals;
mod sink;
mod source;
mod stats;
mod top;
mod unsubscribe;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

/// JMS-class messaging on an embedded bus or any AMQP 1.0 broker.
#[derive(Parser)]
#[command(
    name = "ferrymq",
    version,
    after_help = "Environment:
  FERRYMQ_URL       the URL, for a command that is given none
  FERRYMQ_PASSWORD  the password, for a user who is given none

Exit status:
  0 done, 1 failed, 2 wrong arguments, 3 timed out, 128 + N stopped by signal N

Examples:
  ferrymq serve &
  export FERRYMQ_URL=amqp://localhost
  ferrymq send orders 'two coffees'
  ferrymq stats
  ferrymq receive orders --count 1"
)]
struct Invocation {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::Arguments,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a bus for AMQP 1.0 clients, until SIGTERM or SIGINT
    Serve(serve::Arguments),
    /// Run a flow of filters, maps and lookups between two destinations, until SIGTERM or SIGINT
    Mediate(mediate::Arguments),
    /// Send an argument, a file, or each line of standard input
    Send(send::Arguments),
    /// Receive messages, and write them to standard output
    Receive(receive::Arguments),
    /// Show a queue's messages, and leave them there
    Browse(browse::Arguments),
    /// Send a request, and write its reply
    Request(request::Arguments),
    /// Move messages to another destination, or dead letters back to their origin
    Move(relocate::Arguments),
    /// Delete a queue's messages
    Purge(purge::Arguments),
    /// Delete a durable subscription, with its messages
    Unsubscribe(unsubscribe::Arguments),
    /// List a bus's queues and subscriptions, with what they hold
    Stats(stats::Arguments),
    /// Watch a bus's queues and subscriptions, with their rates
    Top(top::Arguments),
    /// Measure throughput and latency
    Perf(perf::Arguments),
    /// Hash the password on standard input, for the file of `serve --users`
    HashPassword(hash_password::Arguments),
    /// Show what a JNDI file defines, with secrets masked
    Resolve(resolve::Arguments),
    /// Write a shell's completions for this command
    #[command(after_help = "Examples:
  source <(ferrymq completions bash)
  ferrymq completions fish > ~/.config/fish/completions/ferrymq.fish")]
    Completions { shell: Shell },
}

fn complete(shell: Shell) -> exit::Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Invocation::command(), "ferrymq", &mut script);
    output::print(script).map(drop)
}

fn main() -> ExitCode {
    let Invocation { command, log } = Invocation::parse();
    log::start(&log);
    let result = match command {
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Mediate(arguments) => mediate::run(&arguments),
        Command::Send(arguments) => send::run(&arguments),
        Command::Receive(arguments) => receive::run(&arguments),
        Command::Browse(arguments) => browse::run(&arguments),
        Command::Request(arguments) => request::run(&arguments),
        Command::Move(arguments) => relocate::run(&arguments),
        Command::Purge(arguments) => purge::run(&arguments),
        Command::Unsubscribe(arguments) => unsubscribe::run(&arguments),
        Command::Stats(arguments) => stats::run(&arguments),
        Command::Top(arguments) => top::run(&arguments),
        Command::Perf(arguments) => perf::run(&arguments),
        Command::Completions { shell } => complete(shell),
        Command::HashPassword(arguments) => hash_password::run(&arguments),
        Command::Resolve(arguments) => resolve::run(&arguments),
    };
    result.map_or_else(exit::Failure::report, |()| ExitCode::SUCCESS)
}
