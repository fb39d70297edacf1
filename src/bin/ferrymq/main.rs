//! The `ferrymq` command.

mod connect;
mod exit;
mod hash_password;
mod log;
mod mediate;
mod resolve;
mod serve;
mod signals;

use std::process::ExitCode;

use clap::Parser;

/// JMS-class messaging on an embedded bus or any AMQP 1.0 broker.
#[derive(Parser)]
#[command(name = "ferrymq", version)]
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
    /// Hash the password on standard input, for the file of `serve --users`
    HashPassword(hash_password::Arguments),
    /// Show what a JNDI file defines, with secrets masked
    Resolve(resolve::Arguments),
}

fn main() -> ExitCode {
    let Invocation { command, log } = Invocation::parse();
    log::start(&log);
    let result = match command {
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Mediate(arguments) => mediate::run(&arguments),
        Command::HashPassword(arguments) => hash_password::run(&arguments),
        Command::Resolve(arguments) => resolve::run(&arguments).map_err(Into::into),
    };
    result.map_or_else(exit::Failure::report, |()| ExitCode::SUCCESS)
}
