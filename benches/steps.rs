//! What each step of a flow costs on a small and a large body: `cargo bench --bench steps`.
//! With FERRYMQ_DATABASE set to a `postgresql://` URL, it times a lookup there too.

#[path = "../src/mediation/drivers/mod.rs"]
mod drivers;
mod timing;

use std::error::Error;
use std::hint::black_box;

use ferrymq::mediation::steps::{Change, Columns, Filter, Lookup, Map, NotFound, Query, Transfer};
use ferrymq::mediation::{Outcome, Steps};
use ferrymq::{Graph, Message, Selector, Value};
use timing::nanoseconds;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const SIZES: [usize; 2] = [200, 1 << 20];
const CUSTOMERS: &str = "CREATE TABLE customers (id INTEGER PRIMARY KEY, tier TEXT);
    WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 10000)
    INSERT INTO customers SELECT id, 'gold' FROM ids";

/// An order with as many lines as fit in `size` bytes, and a note that makes up the rest.
fn order(format: &str, size: usize) -> Result<Message> {
    let tree = |lines: usize, note: usize| {
        let line = Value::map([("sku", Value::from("item-4999")), ("qty", 12.into())]);
        let mut tree = Graph::new(format)?;
        tree.set("order/customer", 7)?;
        tree.set("order/line", vec![line; lines])?;
        tree.set("order/note", "n".repeat(note)).map(|()| tree)
    };
    let length = |lines| tree(lines, 0)?.to_bytes().map(|bytes| bytes.len());
    let lines = 1 + (size - length(1)?) / (length(2)? - length(1)?);
    let mut message = Message::new();
    message.set_graph(&tree(lines, size - length(lines)?)?, None)?;
    message.set_priority(7)?;
    message.set_property("customer", 7)?;
    Ok(Message::decode(&message.encode()?)?)
}

fn report(case: &str, format: &str, mut steps: Steps) -> Result {
    print!("{case:<44}");
    for size in SIZES {
        let message = order(format, size)?;
        steps.run(&message)?;
        let time = nanoseconds(|| drop(black_box(steps.run(black_box(&message)))));
        print!("{:>13.2} µs", time / 1000.0);
    }
    println!();
    Ok(())
}

fn map(change: Change) -> Steps {
    Steps::new().then(Map::new().then(change))
}

fn lookup(query: Query, key: &str, into: &str) -> Result<Steps> {
    let (key, into) = (vec![key.parse()?], Columns::Within(into.parse()?));
    let lookup = Lookup::new(drivers::prepare, query, key, into, NotFound::Fail)?;
    Ok(Steps::new().then(lookup))
}

fn main() -> Result {
    println!("{:<44}{:>16}{:>16}", "step", "200 B", "1 MiB");
    report("none", "JSON:", Steps::new())?;
    let urgent = Outcome::Reroute("urgent".parse()?);
    let filter = Filter::new().route(Selector::compile("JMSPriority >= 7")?, urgent);
    report("filter", "JSON:", Steps::new().then(filter))?;

    let set = |place: &str| Change::set(place.parse()?, "web").map(map);
    let copy = Change::copy(Transfer::new("body/order/customer", "group_id")?)?;
    report("map: set a property", "JSON:", set("properties/via")?)?;
    report("map: copy from JSON to a field", "JSON:", map(copy))?;
    report("map: set in JSON", "JSON:", set("body/order/via")?)?;
    report("map: set in XML", "XML:", set("body/order/via")?)?;
    for (from, to) in [("JSON:", "JMS:map"), ("JSON:", "XML:"), ("XML:", "JSON:")] {
        let case = format!("map: convert {from} to {to}");
        report(&case, from, map(Change::convert(to)?))?;
    }
    let schema = br#"{"properties": {"order": {"required": ["customer"],
        "properties": {"line": {"items": {"required": ["sku", "qty"]}}}}}}"#;
    ferrymq::register_schema("order", schema)?;
    let check = Steps::new().then(Map::new().reading("JSON:order")?);
    report("map: check a JSON Schema", "JSON:", check)?;

    let file = tempfile::NamedTempFile::new()?;
    rusqlite::Connection::open(&file)?.execute_batch(CUSTOMERS)?;
    let database = format!("sqlite:{}", file.path().display());
    let sqlite = Query::new(&database, "SELECT tier FROM customers WHERE id = $1");
    let by_property = |query| lookup(query, "properties/customer", "properties");
    let case = "lookup in SQLite, with properties";
    report(case, "JSON:", by_property(sqlite.clone())?)?;
    let by_body = lookup(sqlite, "body/order/customer", "body/order")?;
    report("lookup in SQLite, with JSON", "JSON:", by_body)?;
    if let Ok(database) = std::env::var("FERRYMQ_DATABASE") {
        let query = Query::new(&database, "SELECT 'gold' AS tier WHERE $1::int = 7");
        let case = "lookup in PostgreSQL, with properties";
        report(case, "JSON:", by_property(query)?)?;
    }
    Ok(())
}
