//! A message while one step reads and changes it. The body is parsed once at most, and written
//! back only if it changed.

use super::place::{Part, Place};
use crate::error::{Result, error};
use crate::message::{Datum, Format, Kind, Path, Rules, ValueType};
use crate::{BodyType, Field, Graph, Message, Value};

pub(super) struct Draft<'a> {
    message: &'a mut Message,
    /// The body, once it has been read.
    graph: Option<Graph>,
    is_graph_changed: bool,
}

impl<'a> Draft<'a> {
    /// With a `format`, the body is read as that, and must match it.
    pub fn new(message: &'a mut Message, format: Option<&Format>) -> Result<Self> {
        let graph = format.map(|format| message.graph_as(format.clone()));
        Ok(Self {
            graph: graph.transpose()?.flatten(),
            message,
            is_graph_changed: false,
        })
    }

    pub fn finish(&mut self) -> Result<()> {
        match (
            self.graph.take(),
            std::mem::take(&mut self.is_graph_changed),
        ) {
            (Some(graph), true) => self.message.set_graph(&graph, None),
            _ => Ok(()),
        }
    }

    fn graph_for(&mut self, path: &Path) -> Result<Option<&mut Graph>> {
        if self.graph.is_none() {
            self.graph = self.message.graph()?;
        }
        match &mut self.graph {
            // Finding nothing would send on unchanged what a step should have taken out of JSON.
            Some(graph) if graph.own_format().is_flat() && !path.is_whole() => Err(error!(
                FormatMismatch,
                "there is no body{path} in a body of the format {}; give the step a format, such as JSON:",
                graph.format()
            )),
            graph => Ok(graph.as_mut()),
        }
    }

    pub fn get(&mut self, place: &Place) -> Result<Option<Value>> {
        match &place.0 {
            Part::Field(field) => self.message.get(*field),
            Part::Properties => Ok(Some(Value::map(self.message.properties()?))),
            Part::Property(name) => self.message.property(name),
            Part::Body(path) => Ok(self.graph_for(path)?.and_then(|graph| graph.find(path))),
        }
    }

    pub fn require(&mut self, place: &Place) -> Result<Value> {
        (self.get(place)?).ok_or_else(|| error!(NotFound, "{place} is missing"))
    }

    pub fn set(&mut self, place: &Place, value: Value) -> Result<()> {
        match &place.0 {
            Part::Field(field) => self.set_field(*field, value.rounded()),
            Part::Property(name) => self.message.set_property(name, value.rounded()),
            Part::Properties => self.add_properties(value.rounded()),
            Part::Body(path) => self.set_in_body(path, value),
        }
    }

    /// Converts where nothing is lost, since XML has only text, and ids in JSON are often numbers.
    fn set_field(&mut self, field: Field, value: Value) -> Result<()> {
        if field == Field::Format {
            self.finish()?;
        }
        let wanted = match (field.info().kind, &value) {
            (_, Value::Null) | (Kind::Id, Value::Binary(_) | Value::Uuid(_) | Value::ULong(_)) => {
                ValueType::Any
            }
            (Kind::Bool, _) => ValueType::Bool,
            (Kind::Int | Kind::Time | Kind::Duration, _) => ValueType::Long,
            (Kind::Text | Kind::Id, _) => ValueType::String,
            (Kind::Bytes, _) => ValueType::Bytes,
            _ => ValueType::Any,
        };
        let value = value.convert(wanted, Rules::Lossless);
        (self.message).set(field, value.map_err(|cause| cause.context(field.name()))?)
    }

    fn add_properties(&mut self, value: Value) -> Result<()> {
        let Value::Map(entries) = value else {
            let given = Datum::from(value).describe();
            return Err(error!(
                InvalidArgument,
                "properties take a map, not {given}"
            ));
        };
        entries.into_iter().try_for_each(|(name, value)| {
            let name = name.convert(ValueType::String, Rules::Lossless)?;
            (self.message).set_property(name.as_str().unwrap_or_default(), value)
        })
    }

    fn set_in_body(&mut self, path: &Path, value: Value) -> Result<()> {
        let format = match &self.graph {
            Some(graph) => Ok(graph.own_format().clone()),
            None => self.message.declared_format(),
        };
        // A JMS format follows the body, so a whole new body may be of any type.
        if path.is_whole() && matches!(format, Ok(Format::Jms(_))) {
            self.clear_body()?;
            return self.message.set_body(value.rounded());
        }
        self.graph_for(path)?;
        let graph = match &mut self.graph {
            Some(graph) => graph,
            none => none.insert(Graph::empty(Format::Jms(BodyType::Map))?),
        };
        graph.put(path, value)?;
        self.is_graph_changed = true;
        Ok(())
    }

    fn clear_body(&mut self) -> Result<()> {
        (self.graph, self.is_graph_changed) = (None, false);
        self.message.clear_body()?;
        self.message.clear(Field::Format)
    }

    pub fn delete(&mut self, place: &Place) -> Result<()> {
        match &place.0 {
            Part::Field(field) => self.set_field(*field, Value::Null),
            Part::Properties => self.message.clear_properties(),
            Part::Property(name) => self.message.delete_property(name).map(drop),
            Part::Body(path) if path.is_whole() => self.clear_body(),
            Part::Body(path) => self.delete_in_body(path),
        }
    }

    /// As [`Self::delete`], but the body keeps its format for a value that is to go back into it.
    pub fn vacate(&mut self, place: &Place, next: &Place) -> Result<()> {
        let is_flat = (self.graph.as_ref()).is_some_and(|graph| graph.own_format().is_flat());
        match &place.0 {
            Part::Body(path) if next.is_in_body() && !is_flat => self.delete_in_body(path),
            _ => self.delete(place),
        }
    }

    fn delete_in_body(&mut self, path: &Path) -> Result<()> {
        if let Some(graph) = self.graph_for(path)? {
            self.is_graph_changed |= graph.remove(path)?;
        }
        Ok(())
    }

    pub fn convert(&mut self, format: &Format) -> Result<()> {
        if *format == Format::Jms(BodyType::None) {
            return self.clear_body();
        }
        self.graph = match self.graph.take() {
            Some(graph) => Some(graph.into_format(format.clone())?),
            None => self.message.graph_as(format.clone())?,
        };
        self.is_graph_changed = true;
        Ok(())
    }
}
