//! Lookups in PostgreSQL.
//!
//! Parameters travel as text and rows as JSON, so the server converts every type that it has.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use bytes::BytesMut;
use ferrymq::Value;
use ferrymq::mediation::Failure;
use ferrymq::mediation::steps::{Query, Statement};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Error, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Classes of SQLSTATE that blame the settings: a bad login, database or schema; bad SQL.
const MISTAKES: &[&str] = &["28", "3D", "3F", "0A", "22", "42"];
/// Those that blame the parameters: a subquery's rows, bad data, a limit, and a function's `RAISE`.
const BAD_VALUES: &[&str] = &["21", "22", "23", "54", "P0"];
/// The end of the year 9999, in milliseconds.
const LAST_TIME: i64 = 253_402_300_799_999;

pub struct Postgres {
    client: Client,
    statement: tokio_postgres::Statement,
    columns: Vec<String>,
    types: Vec<Type>,
    timeout: Duration,
    runtime: Runtime,
}

fn failure(cause: &Error, invalid: &[&str]) -> Failure {
    let text = match (cause.as_db_error(), cause.source()) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(source)) => format!("PostgreSQL: {cause}: {source}"),
        (None, None) => format!("PostgreSQL: {cause}"),
    };
    let state = cause.code().map_or("", |state| state.code());
    match invalid.iter().any(|class| state.starts_with(class)) {
        true => Failure::Invalid(text),
        false => Failure::Unavailable(text),
    }
}

/// Drives the connection until `work` is done. Errors of the `invalid` classes are `Invalid`.
fn finish<T>(
    runtime: &Runtime,
    limit: Duration,
    invalid: &[&str],
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    match runtime.block_on(async { tokio::time::timeout(limit, work).await }) {
        Ok(done) => done.map_err(|cause| failure(&cause, invalid)),
        Err(_) => Err(Failure::Unavailable(format!(
            "PostgreSQL did not answer within {limit:?}"
        ))),
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn configure(query: &Query) -> Result<Config, Failure> {
    // The library has no such mode, because its connector decides; ours always verifies.
    let url = (query.database).replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config =
        (url.parse()).map_err(|cause| Failure::Invalid(failure(&cause, &[]).to_string()))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(Failure::Invalid("the database's URL has no host".into()));
    }
    let (user, password) = query.login();
    if let Some(user) = user {
        config.user(user);
    }
    if let Some(password) = password {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("ferrymq");
    }
    // `prefer` would let anyone on the way turn TLS off.
    if config.get_ssl_mode() == SslMode::Prefer {
        let needs_none = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
            && !query.has_tls_files();
        config.ssl_mode(if needs_none {
            SslMode::Disable
        } else {
            SslMode::Require
        });
    }
    Ok(config)
}

impl Postgres {
    pub fn open(query: &Query) -> Result<Self, Failure> {
        let config = configure(query)?;
        let tls = (config.get_ssl_mode() != SslMode::Disable).then(|| query.tls());
        let tls = tls.transpose()?.map(MakeRustlsConnect::new);
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Failure::Unavailable(cause.to_string()))?;
        let sql = query.sql.trim_end().trim_end_matches(';');
        let wrapped = format!("SELECT row_to_json(found.*)::text FROM ({sql}\n) found LIMIT 2");
        // So that the server gives up on a query when we do.
        let limit = query.timeout.as_millis().min(i32::MAX as u128);
        let (client, plain, statement) = finish(&runtime, query.timeout, MISTAKES, async {
            let client = match tls {
                Some(tls) => config.connect(tls).await.map(spawned)?,
                None => config.connect(NoTls).await.map(spawned)?,
            };
            (client.batch_execute(&format!("SET statement_timeout = {limit}"))).await?;
            let (plain, statement) = (client.prepare(sql).await?, client.prepare(&wrapped).await?);
            Ok((client, plain, statement))
        })?;
        let (columns, types) = (plain.columns().iter())
            .map(|column| (column.name().into(), column.type_().clone()))
            .unzip();
        Ok(Self {
            client,
            statement,
            columns,
            types,
            timeout: query.timeout,
            runtime,
        })
    }

    fn cells(&self, json: &str) -> Result<Vec<Value>, Failure> {
        let Value::Map(cells) = Value::from_json(json)? else {
            return Err(Failure::Invalid("PostgreSQL gave no row".into()));
        };
        let names = cells.iter().filter_map(|(name, _)| name.as_str());
        if !names.eq(&self.columns) {
            let cause = "PostgreSQL: the query's columns have changed";
            return Err(Failure::Unavailable(cause.into()));
        }
        let typed = |((_, cell), kind): ((Value, Value), &Type)| {
            let digits = cell.as_str().and_then(|text| text.strip_prefix("\\x"));
            let bytes = digits.filter(|_| *kind == Type::BYTEA).map(hex::decode);
            let is_real = [Type::FLOAT4, Type::FLOAT8].contains(kind);
            match (bytes, cell) {
                (Some(Ok(bytes)), _) => bytes.into(),
                (_, Value::Int(whole)) if is_real => f64::from(whole).into(),
                (_, Value::Long(whole)) if is_real => (whole as f64).into(),
                (_, cell) => cell,
            }
        };
        Ok(cells.into_iter().zip(&self.types).map(typed).collect())
    }
}

/// The client, with its connection left to the runtime. How that ends, the client's calls tell.
fn spawned<T: Send + 'static>(
    (client, connection): (Client, impl Future<Output = T> + Send + 'static),
) -> Client {
    tokio::spawn(connection);
    client
}

/// A parameter that the server reads as whatever type the query needs there.
#[derive(Debug)]
struct Text<'a>(&'a Value);

impl ToSql for Text<'_> {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let is_time = [Type::TIMESTAMP, Type::TIMESTAMPTZ, Type::DATE].contains(wanted);
        let text = match self.0 {
            Value::Bool(flag) => flag.to_string(),
            Value::Timestamp(time @ 0..=LAST_TIME) if is_time => {
                let time = std::time::UNIX_EPOCH + Duration::from_millis(time.cast_unsigned());
                humantime_serde::re::humantime::format_rfc3339_millis(time).to_string()
            }
            Value::Long(number) | Value::Timestamp(number) => number.to_string(),
            Value::Double(real) => real.to_string(),
            Value::String(text) => text.clone(),
            Value::Binary(bytes) => format!("\\x{}", hex::encode(bytes)),
            _ => return Ok(IsNull::Yes),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

impl Statement for Postgres {
    fn parameter_count(&self) -> usize {
        self.statement.params().len()
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn rows(&mut self, parameters: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        let parameters: Vec<_> = parameters.iter().map(Text).collect();
        let parameters: Vec<_> = parameters.iter().map(|it| it as _).collect();
        let query = self.client.query(&self.statement, &parameters);
        let rows = finish(&self.runtime, self.timeout, BAD_VALUES, query)?;
        rows.iter().map(|row| self.cells(row.get(0))).collect()
    }
}
