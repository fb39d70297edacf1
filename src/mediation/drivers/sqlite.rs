//! Lookups in SQLite.

use std::time::{Duration, Instant};

use ferrymq::Value;
use ferrymq::mediation::Failure;
use ferrymq::mediation::steps::{Query, Statement};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};

/// How many instructions of a query pass between looks at the clock.
const INSTRUCTIONS: i32 = 10_000;

pub struct Sqlite {
    connection: Connection,
    sql: String,
    timeout: Duration,
    /// For each of SQLite's slots, the index of our parameter.
    slots: Vec<usize>,
    columns: Vec<String>,
}

/// Only a lock or a failing disk keeps a query from being prepared for a while.
fn unprepared(cause: Error) -> Failure {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::SystemIoFailure) => {
            Failure::Unavailable(format!("SQLite: {cause}"))
        }
        _ => Failure::Invalid(format!("SQLite: {cause}")),
    }
}

/// SQLite takes `$2` as a name, and numbers names in the order in which they appear.
fn parameter_index(name: Option<&str>, slot: usize) -> Result<usize, Failure> {
    let Some(name) = name else {
        return Ok(slot - 1);
    };
    let number = name[1..].parse::<usize>().ok();
    (number.and_then(|number| number.checked_sub(1)))
        .ok_or_else(|| Failure::Invalid(format!("write parameters as $1 and $2, not as {name}")))
}

impl Sqlite {
    pub fn open(path: &str, query: &Query) -> Result<Self, Failure> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(unprepared)?;
        let timeout = query.timeout.min(Duration::from_secs(86_400));
        connection.busy_timeout(timeout).map_err(unprepared)?;
        let statement = connection.prepare_cached(&query.sql).map_err(unprepared)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(Failure::Invalid("the query must be a SELECT".into()));
        }
        let slots = (1..=statement.parameter_count())
            .map(|slot| parameter_index(statement.parameter_name(slot), slot))
            .collect::<Result<_, _>>()?;
        let columns = Vec::from_iter(statement.column_names().map(String::from));
        drop(statement);
        Ok(Self {
            connection,
            sql: query.sql.clone(),
            timeout,
            slots,
            columns,
        })
    }

    /// `None` if the table has changed, so that the query has other columns than it had.
    fn run(&mut self, parameters: &[Value]) -> Result<Option<Vec<Vec<Value>>>, Error> {
        let deadline = Instant::now() + self.timeout;
        let is_late = move || Instant::now() > deadline;
        (self.connection).progress_handler(INSTRUCTIONS, Some(is_late))?;
        let mut statement = self.connection.prepare_cached(&self.sql)?;
        for (slot, index) in self.slots.iter().enumerate() {
            statement.raw_bind_parameter(slot + 1, bound(&parameters[*index]))?;
        }
        let rows = statement.raw_query().mapped(|row| {
            let columns = 0..row.as_ref().column_count();
            columns.map(|index| value(row.get_ref(index)?)).collect()
        });
        let rows = rows.take(2).collect::<Result<_, _>>()?;
        Ok(statement.column_names().eq(&self.columns).then_some(rows))
    }

    /// SQLite has one code both for a value that a function refuses and for a table that is gone.
    fn blame(&self, cause: Error) -> Failure {
        let is_about_values = matches!(
            cause.sqlite_error_code(),
            None | Some(ErrorCode::Unknown | ErrorCode::TooBig | ErrorCode::TypeMismatch)
        );
        match is_about_values && self.connection.prepare(&self.sql).is_ok() {
            true => Failure::Invalid(format!("SQLite: {cause}")),
            false => Failure::Unavailable(format!("SQLite: {cause}")),
        }
    }
}

fn bound(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Bool(flag) => ValueRef::Integer((*flag).into()),
        Value::Long(number) | Value::Timestamp(number) => ValueRef::Integer(*number),
        Value::Double(real) => ValueRef::Real(*real),
        Value::String(text) => ValueRef::Text(text.as_bytes()),
        Value::Binary(bytes) => ValueRef::Blob(bytes),
        _ => ValueRef::Null,
    }
}

fn value(cell: ValueRef<'_>) -> Result<Value, Error> {
    Ok(match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => i32::try_from(number).map_or(number.into(), Value::Int),
        ValueRef::Real(real) => real.into(),
        ValueRef::Text(_) => cell.as_str()?.into(),
        ValueRef::Blob(bytes) => bytes.to_vec().into(),
    })
}

impl Statement for Sqlite {
    fn parameter_count(&self) -> usize {
        self.slots.iter().max().map_or(0, |last| last + 1)
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn rows(&mut self, parameters: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        let rows = self.run(parameters).map_err(|cause| self.blame(cause))?;
        rows.ok_or_else(|| Failure::Unavailable("SQLite: the query's columns have changed".into()))
    }
}
