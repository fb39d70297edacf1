//! The body as a tree.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tree.md")]
mod manual {}

mod body;
mod element;
mod exact;
mod format;
mod json;
mod number;
mod path;
mod schema;
mod soap;
#[cfg(test)]
mod tests;
mod values;
mod xml;

use std::borrow::Cow;

pub(super) use body::BodyState;
pub(crate) use format::Format;
pub(crate) use path::Path;
pub use schema::register_schema;

use super::{BodyType, Datum};
use crate::amqp::{MAX_DEPTH, Value};
use crate::error::{Error, Result, error};
use element::Element;

/// A body as a tree, in some format. It is a copy: changes reach a message by
/// [`Message::set_graph`](super::Message::set_graph).
///
/// ```
/// let mut order = ferrymq::Graph::parse("JSON:", br#"{"items":[{"qty":1}]}"#)?;
/// order.set("items[1]/qty", 2)?;
/// assert_eq!(order.to_bytes()?, br#"{"items":[{"qty":2}]}"#);
/// # Ok::<(), ferrymq::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    format: Format,
    root: Root,
}

#[derive(Clone, Debug, PartialEq)]
enum Root {
    Value(Value),
    /// A nameless element whose children are the top level of an XML document.
    Document(Element),
}

impl Graph {
    /// An empty tree: an empty object, map, stream, text or document, or an empty SOAP 1.1 envelope.
    pub fn new(format: &str) -> Result<Self> {
        Self::empty(format.parse()?)
    }

    pub(crate) fn empty(format: Format) -> Result<Self> {
        format.check_schema_exists()?;
        let root = match format {
            Format::Jms(BodyType::None) => return Err(no_tree()),
            Format::Jms(BodyType::Text) => Root::Value("".into()),
            Format::Jms(BodyType::Bytes | BodyType::Object) => Root::Value(Value::Binary(vec![])),
            Format::Jms(BodyType::Stream) => Root::Value(Value::List(vec![])),
            Format::Jms(BodyType::Map) | Format::Json(_) => Root::Value(Value::Map(vec![])),
            Format::Xml => Root::Document(Element::default()),
            Format::Soap => Root::Document(soap::envelope(Value::Null)?),
        };
        Ok(Self { format, root })
    }

    /// Reads a serialized body, and checks it against the format.
    pub fn parse(format: &str, serialized: &[u8]) -> Result<Self> {
        Self::read(format.parse()?, serialized, BodyType::Bytes)?.checked()
    }

    /// Parses text or bytes. Neither a schema nor an envelope is checked.
    fn read(format: Format, content: &[u8], kind: BodyType) -> Result<Self> {
        format.check_schema_exists()?;
        let root = match format {
            Format::Jms(BodyType::None) => return Err(no_tree()),
            Format::Jms(BodyType::Text) => Root::Value(utf8(content)?.into()),
            Format::Jms(BodyType::Bytes | BodyType::Object) => Root::Value(content.to_vec().into()),
            Format::Jms(_) => return Self::holding(format, json::parse(content)?),
            Format::Json(_) => Root::Value(json::parse(content)?),
            Format::Xml | Format::Soap => Root::Document(xml::parse(content, kind)?),
        };
        Ok(Self { format, root })
    }

    /// A tree that is all `value`.
    fn holding(format: Format, value: Value) -> Result<Self> {
        if format == Format::Soap {
            let root = Root::Document(soap::envelope(value)?);
            return Ok(Self { format, root });
        }
        let mut graph = Self::empty(format)?;
        graph.put(&Path::default(), value)?;
        Ok(graph)
    }

    /// The format, such as `JSON:order`.
    pub fn format(&self) -> String {
        self.format.to_string()
    }

    pub(crate) fn own_format(&self) -> &Format {
        &self.format
    }

    /// A copy of what is at a path such as `order/items[1]/sku`. The empty path is the whole tree.
    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.find(&path.parse()?).map(Value::rounded))
    }

    /// As [`Self::get`], but numbers stay as they were written.
    pub(crate) fn find(&self, path: &Path) -> Option<Value> {
        match &self.root {
            Root::Value(root) => values::get(root, self.steps(path)).cloned(),
            Root::Document(document) => document.get(path.steps()),
        }
    }

    /// Puts a value at a path, and makes what is missing above it. An index one past the end
    /// appends. If it fails, the tree is as it was.
    pub fn set<'a>(&mut self, path: &str, value: impl Into<Datum<'a>>) -> Result<()> {
        let value = value.into();
        value.check()?;
        self.put(&path.parse()?, value.into_value()?)
    }

    pub(crate) fn put(&mut self, path: &Path, value: Value) -> Result<()> {
        let steps = self.steps(path);
        let put = match (&mut self.root, &self.format) {
            (Root::Document(document), Format::Soap) => soap::set(document, steps, value),
            (Root::Document(document), _) => document.set(steps, value, 0),
            (Root::Value(root), Format::Jms(kind)) => {
                values::set_in_body(root, *kind, steps, value)
            }
            (Root::Value(root), _) => json::adapt(value).and_then(|v| values::set(root, steps, v)),
        };
        put.map_err(|cause| path.blame(cause))
    }

    /// Removes what is at a path, and says whether there was anything.
    pub fn delete(&mut self, path: &str) -> Result<bool> {
        self.remove(&path.parse()?)
    }

    pub(crate) fn remove(&mut self, path: &Path) -> Result<bool> {
        let steps = self.steps(path);
        if steps.is_empty() {
            *self = Self::empty(self.format.clone())?;
            return Ok(true);
        }
        Ok(match &mut self.root {
            Root::Value(root) => values::delete(root, steps),
            Root::Document(document) => document.delete(steps),
        })
    }

    fn steps<'p>(&self, path: &'p Path) -> &'p [path::Step] {
        match self.format {
            Format::Jms(kind) if kind != BodyType::Map => path.without_data_value(),
            _ => path.steps(),
        }
    }

    /// A copy in another format, checked against it.
    pub fn convert(&self, format: &str) -> Result<Self> {
        self.clone().into_format(format.parse()?)?.checked()
    }

    /// The same content in another format. Neither a schema nor an envelope is checked.
    pub(crate) fn into_format(self, format: Format) -> Result<Self> {
        format.check_schema_exists()?;
        if self.format.has_syntax_of(&format) {
            return Ok(Self { format, ..self });
        }
        self.format.check_conversion(&format)?;
        if self.format.is_flat() || format.is_flat() {
            return Self::read(format, &self.serialize()?, self.format.body_type());
        }
        match self.root {
            Root::Value(root) => Self::holding(format, root),
            Root::Document(document) => Self::holding(format, document.to_value()),
        }
    }

    /// The serialized body, checked against the format. A map or stream is written as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check()?;
        Ok(self.serialize()?.into_owned())
    }

    fn serialize(&self) -> Result<Cow<'_, [u8]>> {
        Ok(match (&self.root, &self.format) {
            (Root::Document(document), _) => xml::write(document)?.into_bytes().into(),
            (Root::Value(root), Format::Json(_)) => json::write(root).into(),
            (Root::Value(Value::String(text)), _) => text.as_bytes().into(),
            (Root::Value(Value::Binary(bytes)), _) => bytes.into(),
            (Root::Value(Value::Null), _) => Cow::default(),
            (Root::Value(root), _) => json::write(&json::adapt(root.clone())?).into(),
        })
    }

    /// Checks what the format asks for beyond its syntax.
    fn check(&self) -> Result<()> {
        match (&self.root, &self.format) {
            (Root::Value(root), Format::Json(Some(name))) => schema::validate(name, root),
            (Root::Document(document), Format::Soap) => soap::check(document),
            _ => Ok(()),
        }
    }

    fn checked(self) -> Result<Self> {
        self.check().map(|()| self)
    }
}

fn utf8(content: &[u8]) -> Result<&str> {
    str::from_utf8(content).map_err(|cause| error!(Unparsable, "the body is not UTF-8: {cause}"))
}

fn no_tree() -> Error {
    error!(FormatMismatch, "the format JMS: has no body, and no tree")
}

fn too_deep() -> String {
    format!("it nests deeper than the limit of {MAX_DEPTH} levels")
}
