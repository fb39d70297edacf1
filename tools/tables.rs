//! Prints the tables that `tools/generate` writes code and pages from, as one JSON object.

use ferrymq::config::{OPTIONS, OptionInfo};
use ferrymq::message::{Field, Place, QUALIFIED_NAMES, Rule, Use};
use serde_json::{Value, json};

fn main() -> ferrymq::Result<()> {
    let fields: Vec<Value> = Field::ALL
        .iter()
        .map(|f| field(*f))
        .collect::<Result<_, _>>()?;
    let tables = json!({
        "counters": ferrymq::Counter::ALL.iter().map(counter).collect::<Vec<_>>(),
        "fields": fields,
        "options": OPTIONS.iter().map(option).collect::<Vec<_>>(),
        "qualified_names": qualified_names(),
    });
    println!("{tables:#}");
    Ok(())
}

fn field(field: Field) -> ferrymq::Result<Value> {
    let info = field.info();
    let (place, wire) = match info.place {
        Place::Standard(wire) => ("standard", vec![wire]),
        Place::Annotation(key) => ("annotation", vec![key]),
        Place::Mirrored(key, property) => ("mirrored", vec![key, property]),
        Place::Given(key) => ("given", vec![key]),
        Place::ViewOf(field) => ("view", vec![field]),
        Place::JmsViewOf(field) => ("jms_view", vec![field]),
        Place::Local => ("local", vec![]),
    };
    let default = match ferrymq::Message::new().get(field)? {
        Some(ferrymq::Value::Bool(flag)) => json!(flag),
        Some(ferrymq::Value::Long(number)) => json!(number),
        other => json!(other.as_ref().and_then(ferrymq::Value::as_str)),
    };
    Ok(json!({
        "name": info.name,
        "number": field.number(),
        "doc": info.doc,
        "kind": info.kind.name(),
        "type": info.kind.to_string(),
        "choices": info.kind.choices(),
        "rule": (info.rule != Rule::None).then(|| info.rule.to_string()),
        "writable": info.writable,
        "default": default,
        "place": place,
        "wire": wire,
    }))
}

fn counter(counter: &ferrymq::Counter) -> Value {
    let info = counter.info();
    json!({"name": info.name, "scope": info.scope.name(), "is_gauge": info.is_gauge, "doc": info.doc})
}

fn option(option: &OptionInfo) -> Value {
    json!({
        "name": option.name,
        "type": option.value_type,
        "choices": option.choices,
        "scopes": option.scopes.iter().map(|scope| scope.name()).collect::<Vec<_>>(),
        "default": option.default,
        "doc": option.doc,
    })
}

fn qualified_names() -> Vec<Value> {
    let usage = |usage| match usage {
        Use::Property => "property",
        Use::Header => "header",
        Use::ReadOnly => "read_only",
    };
    let names = QUALIFIED_NAMES.iter();
    names
        .map(|q| json!({"name": q.name, "field": q.field.name(), "use": usage(q.usage)}))
        .collect()
}
