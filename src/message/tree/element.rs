//! XML elements, paths through them, and how they read as values.

use indexmap::IndexMap;

use super::path::{Step, leaves_a_gap};
use super::too_deep;
use super::values::into_text;
use super::xml::{check_characters, check_name, is_blank};
use crate::amqp::{MAX_DEPTH, Value};
use crate::error::{Error, Result, error};

const TEXT: &str = "#text";

/// Names keep their prefixes, and namespace declarations are attributes like any other.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Element(Element),
    Text(String),
    /// A comment, processing instruction or declaration, as it is written.
    Markup(String),
}

/// What the next steps of a path select.
enum Target<'a> {
    Itself,
    Text,
    Attribute(&'a str),
    /// Children by name, perhaps one by its index, and the steps below.
    Children(&'a str, Option<usize>, &'a [Step]),
    Nothing,
}

fn target(steps: &[Step]) -> Target<'_> {
    match steps {
        [] => Target::Itself,
        [Step::Name(name)] if name == TEXT => Target::Text,
        [Step::Name(name)] if name.starts_with('@') => Target::Attribute(&name[1..]),
        [Step::Name(name), Step::Index(index), below @ ..] => {
            Target::Children(name, Some(*index), below)
        }
        [Step::Name(name), below @ ..] => Target::Children(name, None, below),
        [Step::Index(_), ..] => Target::Nothing,
    }
}

/// A name in a path with no prefix stands for that name under any prefix.
pub(super) fn is_called(name: &str, wanted: &str) -> bool {
    name == wanted
        || (name.split_once(':'))
            .is_some_and(|(prefix, local)| local == wanted && prefix != "xmlns")
}

fn is_declaration(attribute: &str) -> bool {
    attribute == "xmlns" || attribute.starts_with("xmlns:")
}

fn text_of(value: Value) -> Result<String> {
    let text = match value {
        Value::Null => String::new(),
        other => into_text(other)?,
    };
    check_characters(&text).map_err(not_xml)?;
    Ok(text)
}

fn not_xml(cause: String) -> Error {
    error!(FormatMismatch, "XML cannot hold it: {cause}")
}

impl Element {
    /// An empty element, `depth` levels below the document.
    fn new(name: &str, depth: usize) -> Result<Self> {
        check_name(name).map_err(not_xml)?;
        if depth > MAX_DEPTH {
            return Err(error!(InvalidArgument, "{}", too_deep()));
        }
        Ok(Self {
            name: name.into(),
            ..Self::default()
        })
    }

    /// The child elements, each with its place among all the children.
    pub fn elements(&self) -> impl Iterator<Item = (usize, &Self)> {
        (self.children.iter().enumerate()).filter_map(|(place, child)| match child {
            Node::Element(element) => Some((place, element)),
            _ => None,
        })
    }

    pub fn called(&self, wanted: &str) -> impl Iterator<Item = (usize, &Self)> {
        (self.elements()).filter(move |(_, element)| is_called(&element.name, wanted))
    }

    pub fn child_mut(&mut self, wanted: &str, index: usize) -> Option<&mut Self> {
        let (place, _) = self.called(wanted).nth(index)?;
        match &mut self.children[place] {
            Node::Element(element) => Some(element),
            _ => None,
        }
    }

    fn attribute(&self, wanted: &str) -> Option<usize> {
        let mut names = self.attributes.iter().map(|(name, _)| name);
        let exact = names.clone().position(|name| name == wanted);
        exact.or_else(|| names.position(|name| is_called(name, wanted)))
    }

    fn text(&self) -> String {
        let parts = self.children.iter().filter_map(|child| match child {
            Node::Text(text) => Some(text.as_str()),
            _ => None,
        });
        parts.collect()
    }

    /// Its text if that is all it has, and else a map in which a repeated name has a stream.
    pub fn to_value(&self) -> Value {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (_, child) in self.elements() {
            let group = groups.entry(child.name.as_str()).or_default();
            group.push(child.to_value());
        }
        let text = self.text();
        if groups.is_empty() && self.attributes.is_empty() && !self.name.is_empty() {
            return text.into();
        }
        let is_layout = text.is_empty() || !groups.is_empty() && is_blank(&text);
        let attributes = (self.attributes.iter())
            .map(|(name, value)| (format!("@{name}"), Value::from(value.as_str())));
        let children = (groups.into_iter())
            .filter_map(|(name, group)| Some((name.to_owned(), one_or_many(group)?)));
        let text = (!is_layout).then(|| (TEXT.to_owned(), text.into()));
        Value::map(attributes.chain(children).chain(text))
    }

    pub fn get(&self, steps: &[Step]) -> Option<Value> {
        match target(steps) {
            Target::Itself => Some(self.to_value()),
            Target::Text => Some(self.text().into()),
            Target::Attribute(name) => {
                Some(self.attributes[self.attribute(name)?].1.clone().into())
            }
            Target::Children(name, None, []) => {
                one_or_many(self.called(name).map(|(_, e)| e.to_value()).collect())
            }
            Target::Children(name, index, below) => {
                self.called(name).nth(index.unwrap_or(0))?.1.get(below)
            }
            Target::Nothing => None,
        }
    }

    /// This element is `depth` levels below the document.
    pub fn set(&mut self, steps: &[Step], value: Value, depth: usize) -> Result<()> {
        match target(steps) {
            Target::Itself => *self = self.filled(value, depth)?,
            Target::Text => {
                let text = Node::Text(text_of(value)?);
                self.delete(steps);
                self.children.push(text);
            }
            Target::Attribute(name) => {
                check_name(name).map_err(not_xml)?;
                let text = text_of(value)?;
                match self.attribute(name) {
                    Some(place) => self.attributes[place].1 = text,
                    None => self.attributes.push((name.into(), text)),
                }
            }
            Target::Children(name, None, []) => self.replace_all(name, value, depth + 1)?,
            Target::Children(name, index, below) => {
                let index = index.unwrap_or(0);
                if let Some(child) = self.child_mut(name, index) {
                    return child.set(below, value, depth + 1);
                }
                let (count, last) = (self.called(name).count(), self.called(name).last());
                if index > count {
                    return Err(leaves_a_gap(index, count));
                }
                let mut child = Self::new(last.map_or(name, |(_, e)| &e.name), depth + 1)?;
                child.set(below, value, depth + 1)?;
                let place = last.map_or(self.children.len(), |(place, _)| place + 1);
                self.children.insert(place, Node::Element(child));
            }
            Target::Nothing => {
                return Err(error!(InvalidArgument, "in XML an index follows a name"));
            }
        }
        Ok(())
    }

    /// Replaces every child of a name, where the first of them was.
    fn replace_all(&mut self, name: &str, value: Value, depth: usize) -> Result<()> {
        let (place, new) = match self.called(name).next() {
            Some((place, first)) => (place, first.repeated(value, depth)?),
            None => (
                self.children.len(),
                Self::new(name, depth)?.repeated(value, depth)?,
            ),
        };
        self.remove_all(name);
        self.children.splice(place..place, new);
        Ok(())
    }

    /// Elements like this one: one for each item of a stream, or one for any other value.
    fn repeated(&self, value: Value, depth: usize) -> Result<Vec<Node>> {
        let items = match value {
            Value::List(items) => items,
            Value::Array(array) => array.elements().to_vec(),
            one => return Ok(vec![Node::Element(self.filled(one, depth)?)]),
        };
        let blank = self.filled(Value::Map(Vec::new()), depth)?;
        let filled = |item| blank.filled(item, depth).map(Node::Element);
        items.into_iter().map(filled).collect()
    }

    /// This element with other content. A map replaces the attributes too, but for namespace
    /// declarations, which the element's own name may need.
    pub fn filled(&self, value: Value, depth: usize) -> Result<Self> {
        let Value::Map(entries) = value else {
            return Ok(Self {
                name: self.name.clone(),
                attributes: self.attributes.clone(),
                children: vec![Node::Text(text_of(value)?)],
            });
        };
        let declarations = self.attributes.iter().filter(|(n, _)| is_declaration(n));
        let mut attributes: IndexMap<_, _> = declarations.cloned().collect();
        let mut children = Vec::new();
        for (name, value) in entries {
            let name = into_text(name)?;
            if let Some(name) = name.strip_prefix('@') {
                check_name(name).map_err(not_xml)?;
                attributes.insert(name.into(), text_of(value)?);
            } else if name == TEXT {
                children.push(Node::Text(text_of(value)?));
            } else {
                children.extend(Self::new(&name, depth + 1)?.repeated(value, depth + 1)?);
            }
        }
        Ok(Self {
            name: self.name.clone(),
            attributes: attributes.into_iter().collect(),
            children,
        })
    }

    fn remove_all(&mut self, name: &str) {
        (self.children).retain(|c| !matches!(c, Node::Element(e) if is_called(&e.name, name)));
    }

    pub fn delete(&mut self, steps: &[Step]) -> bool {
        let before = self.children.len() + self.attributes.len();
        match target(steps) {
            Target::Itself | Target::Nothing => {}
            Target::Text => self.children.retain(|c| !matches!(c, Node::Text(_))),
            Target::Attribute(name) => {
                if let Some(place) = self.attribute(name) {
                    self.attributes.remove(place);
                }
            }
            Target::Children(name, None, []) => self.remove_all(name),
            Target::Children(name, Some(index), []) => {
                let place = self.called(name).nth(index).map(|(place, _)| place);
                if let Some(place) = place {
                    self.children.remove(place);
                }
            }
            Target::Children(name, index, below) => {
                let child = self.child_mut(name, index.unwrap_or(0));
                return child.is_some_and(|child| child.delete(below));
            }
        }
        self.children.len() + self.attributes.len() < before
    }
}

fn one_or_many(mut values: Vec<Value>) -> Option<Value> {
    match values.len() {
        0 | 1 => values.pop(),
        _ => Some(values.into()),
    }
}
