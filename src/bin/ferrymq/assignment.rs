//! The `NAME=VALUE` of `--property` and `--field`.

use std::time::{SystemTime, UNIX_EPOCH};

use ferrymq::message::Kind;
use ferrymq::{Field, Value};
use humantime_serde::re::humantime;

use crate::connect::{duration, split_pair};
use crate::exit::{Failure, Outcome};
use crate::json;

/// A number or a truth value if it reads back as it was typed, so that `007` and `1.10` stay text.
fn guess(text: &str) -> Value {
    let is_exact = |value: &Value| match value {
        Value::Bool(_) | Value::Int(_) | Value::Double(_) => json::value_text(value) == text,
        Value::Long(number) => number.to_string() == text,
        _ => false,
    };
    let value = json::read_value(text).filter(is_exact);
    value.unwrap_or_else(|| text.into())
}

pub fn property(pair: &str) -> Outcome<(String, Value)> {
    let (name, text) = split_pair("--property", pair)?;
    let Some((name, kind)) = name.rsplit_once(':').filter(|it| json::is_type(it.1)) else {
        return Ok((name.into(), guess(text)));
    };
    let refuse = |cause| Failure::usage(format_args!("--property {name}:{kind}: {cause}"));
    Ok((name.into(), json::from_text(kind, text).map_err(refuse)?))
}

/// Milliseconds since 1970, a time in UTC, or `+` and a duration from now.
fn time(text: &str) -> Result<Value, String> {
    let time = match text.strip_prefix('+') {
        Some(delay) => SystemTime::now().checked_add(duration(delay)?),
        None if text.contains('-') => humantime::parse_rfc3339(text).ok(),
        None => return json::from_text("long", text),
    };
    let since_1970 = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let forms = "expected a time such as 2030-01-31T12:00:00Z or +10m";
    Ok(Value::Long(since_1970.ok_or(forms)?.as_millis() as i64))
}

pub fn field(pair: &str) -> Outcome<(Field, Value)> {
    let (name, text) = split_pair("--field", pair)?;
    let field: Field = name.parse().map_err(Failure::usage)?;
    let value = match field.info().kind {
        _ if text.is_empty() => Ok(Value::Null),
        Kind::Bool => json::from_text("bool", text),
        Kind::Int => json::from_text("long", text),
        Kind::Time => time(text),
        Kind::Duration => duration(text).map(|it| Value::Long(it.as_millis() as i64)),
        Kind::Bytes => Ok(Value::Binary(text.into())),
        Kind::Destinations => Ok(Value::List(text.split(',').map(Value::from).collect())),
        _ => Ok(text.into()),
    };
    let refuse = |cause| Failure::usage(format_args!("--field {name}: {cause}"));
    Ok((field, value.map_err(refuse)?))
}
