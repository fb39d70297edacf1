//! A command's operands, of which the URL may come from the environment.

use ferrymq::Destination;

use crate::connect::variable;
use crate::exit::{Failure, Outcome};

pub const URL_HELP: &str =
    "The bus or broker, such as amqp://user@host or file:///var/bus [default: $FERRYMQ_URL]";

/// Whether a first operand names a bus or broker, and not a destination.
fn is_url(word: &str) -> bool {
    match word.split_once(':') {
        Some(("jndi", path)) => path.starts_with(['/', '.']),
        Some((_, rest)) if rest.starts_with("//") => word.parse::<Destination>().is_err(),
        // A HOST:PORT with no scheme is a mistake to report, and not a queue to create.
        Some((scheme, rest)) => scheme == "failover" || rest.parse::<u16>().is_ok(),
        None => false,
    }
}

/// The URL and the operands after it. With `FERRYMQ_URL` the URL may be left out, and then each
/// operand has been parsed as the one before it.
pub fn operands<const N: usize>(
    url: &Option<String>,
    rest: [&Option<String>; N],
) -> Outcome<(String, [Option<String>; N])> {
    let mut words = [url].into_iter().chain(rest).flatten().cloned().peekable();
    let default = variable("FERRYMQ_URL")?;
    let url = words.next_if(|word| default.is_none() || is_url(word));
    let missing = || Failure::usage("give a URL, such as amqp://localhost, or set FERRYMQ_URL");
    let url = url.or(default).ok_or_else(missing)?;
    let rest = std::array::from_fn(|_| words.next());
    match words.next() {
        Some(_) => Err(Failure::usage(
            "there is one operand too many, or the first is not a URL",
        )),
        None => Ok((url, rest)),
    }
}

pub fn required(operand: Option<String>, name: &str) -> Outcome<String> {
    operand.ok_or_else(|| {
        Failure::usage(format_args!(
            "expected URL {name}, or only {name} if FERRYMQ_URL is set"
        ))
    })
}
