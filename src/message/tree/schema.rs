//! The JSON Schemas that this process has registered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader};
use parking_lot::RwLock;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{exact, json};
use crate::amqp::Value;
use crate::error::{Result, error};
use crate::message::dump::quoted;

/// What a schema's name is resolved against, so that `"$ref": "address"` names another.
const BASE: &str = "ferrymq://schemas/";
/// The most of a validator's complaint that goes into an error, since it may quote the body.
const COMPLAINT_LIMIT: usize = 300;

type Registry = BTreeMap<String, Arc<Schema>>;

static REGISTRY: RwLock<Registry> = RwLock::new(BTreeMap::new());

pub(super) struct Schema {
    source: serde_json::Value,
    compiled: Schemas,
    root: SchemaIndex,
    /// Those that doubles do not hold exactly, with those of each schema that it refers to.
    bounds: Vec<i128>,
}

/// Takes the place of the library's own loader, which reads files. It notes the bounds of what it loads.
struct Registered(Registry, Rc<RefCell<Vec<i128>>>);

impl UrlLoader for Registered {
    fn load(&self, url: &str) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let name = url.strip_prefix(BASE).map(percent_decode_str);
        let by_name = name.and_then(|name| self.0.get(&*name.decode_utf8_lossy()));
        let has_id = |schema: &&Arc<Schema>| {
            (schema.source["$id"].as_str()).is_some_and(|id| id.trim_end_matches('#') == url)
        };
        let schema = by_name.or_else(|| self.0.values().find(has_id));
        let schema = schema.ok_or("it is not registered")?;
        self.1.borrow_mut().extend(&schema.bounds);
        Ok(schema.source.clone())
    }
}

/// Registers a JSON Schema for the whole process, as the format `JSON:<name>`, in place of any
/// with that name. A `$ref` may give the name or `$id` of a schema that is already registered.
/// Nothing is ever fetched.
pub fn register_schema(name: &str, schema: &[u8]) -> Result<()> {
    if name.is_empty() {
        return Err(error!(InvalidArgument, "a schema needs a name"));
    }
    let compiled = compile(name, schema)
        .map_err(|cause| cause.context(format_args!("the schema {}", quoted(name))))?;
    REGISTRY.write().insert(name.into(), Arc::new(compiled));
    Ok(())
}

fn compile(name: &str, schema: &[u8]) -> Result<Schema> {
    let source = json::parse(schema).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
    let registry = REGISTRY.read().clone();
    let mut bounds = Vec::new();
    exact::collect_bounds(&source, &mut bounds);
    let source = json::to_serde(&source, &[]);
    let url = format!("{BASE}{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
    let bounds = Rc::new(RefCell::new(bounds));
    compiler.use_loader(Box::new(Registered(registry, bounds.clone())));
    let root = match compiler.add_resource(&url, source.clone()) {
        Ok(()) => compiler.compile(&url, &mut compiled),
        Err(cause) => Err(cause),
    };
    match root {
        Ok(root) => Ok(Schema {
            source,
            compiled,
            root,
            bounds: bounds.take(),
        }),
        Err(CompileError::LoadUrlError { url, .. }) => Err(error!(
            SchemaNotFound,
            "it refers to {}, which is not registered; schemas are never fetched",
            quoted(url.trim_start_matches(BASE))
        )),
        Err(CompileError::ValidationError { src, .. }) => {
            Err(error!(InvalidArgument, "{}", complaint(&src)))
        }
        Err(cause) => Err(error!(InvalidArgument, "{cause:#}")),
    }
}

pub(super) fn find(name: &str) -> Result<Arc<Schema>> {
    let found = REGISTRY.read().get(name).cloned();
    found.ok_or_else(|| error!(SchemaNotFound, "no schema {} is registered", quoted(name)))
}

pub(super) fn validate(name: &str, value: &Value) -> Result<()> {
    let schema = find(name)?;
    let value = json::to_serde(value, &schema.bounds);
    let mut cause = schema.compiled.validate(&value, schema.root).err();
    cause.take_if(exact::stands).map_or(Ok(()), |cause| {
        let (name, cause) = (quoted(name), complaint(&cause));
        Err(error!(
            FormatMismatch,
            "the body does not match the schema {name}: {cause}"
        ))
    })
}

/// The first thing that is wrong, and where.
fn complaint(mut error: &boon::ValidationError<'_, '_>) -> String {
    while let Some(cause) = error.causes.first() {
        error = cause;
    }
    let place: String = (error.instance_location.tokens.iter())
        .map(|token| match token {
            boon::InstanceToken::Prop(name) => format!("/{name}"),
            boon::InstanceToken::Item(index) => format!("[{}]", index + 1),
        })
        .collect();
    let mut text = match place.trim_start_matches('/') {
        "" => error.kind.to_string(),
        place => format!("at {}: {}", quoted(place), error.kind),
    };
    text.truncate(text.floor_char_boundary(COMPLAINT_LIMIT));
    text
}
