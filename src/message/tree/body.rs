//! From a message's body to a tree, and back.

use super::{Format, Graph, Root};
use crate::amqp::Value;
use crate::error::{Result, error};
use crate::message::wire::FORMAT;
use crate::message::{BodyType, Field, Message};

/// What is known of whether the body fits the format.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::message) enum BodyState {
    /// Neither has changed since the message was made or received.
    #[default]
    Untouched,
    Changed,
    /// Both were last written from a tree, which was checked.
    Checked,
}

impl Message {
    /// A copy of the body as a tree, by its `format`. With no body and the format `JMS:`, there is none.
    pub fn graph(&self) -> Result<Option<Graph>> {
        let format = self.declared_format()?;
        if matches!(format, Format::Jms(kind) if kind != self.body.kind) {
            let kind = self.body.kind;
            return Err(error!(
                FormatMismatch,
                "the format is {format}, but the body type is {kind}"
            ));
        }
        if !matches!(format, Format::Jms(_)) {
            format.check_schema_exists()?;
            if !matches!(self.body.kind, BodyType::Text | BodyType::Bytes) {
                let kind = self.body.kind;
                return Err(error!(
                    FormatMismatch,
                    "the format {format} needs text or bytes, but the body type is {kind}"
                ));
            }
        }
        self.graph_as(format)
    }

    /// A copy of the body, read as another format. The message does not change.
    pub fn new_graph(&self, format: &str) -> Result<Option<Graph>> {
        self.graph_as(format.parse()?)
    }

    pub(crate) fn graph_as(&self, format: Format) -> Result<Option<Graph>> {
        format.check_schema_exists()?;
        let kind = self.checked_body_kind()?;
        Format::Jms(kind).check_conversion(&format)?;
        let graph = match (kind, self.bytes()?) {
            (BodyType::None, _) => return Ok(None),
            (_, Some(content)) => Graph::read(self.syntax_for(&format), content, kind)?,
            (_, None) => Graph {
                format: Format::Jms(kind),
                root: Root::Value(self.body()?),
            },
        };
        graph.into_format(format)?.checked().map(Some)
    }

    /// The format in which to parse the content, on its way to `wanted`.
    fn syntax_for(&self, wanted: &Format) -> Format {
        match self.declared_format() {
            _ if wanted.is_flat() => wanted.clone(),
            Ok(Format::Json(_)) => Format::Json(None),
            Ok(Format::Xml | Format::Soap) => Format::Xml,
            _ => wanted.clone(),
        }
    }

    pub(crate) fn declared_format(&self) -> Result<Format> {
        let format = self.read(Field::Format)?;
        let format = format.as_ref().and_then(|format| format.text());
        format.unwrap_or_default().parse()
    }

    /// Replaces the body and the format by a tree, converted if `format` is given. If the tree does
    /// not match the format, the message is as it was.
    pub fn set_graph(&mut self, graph: &Graph, format: Option<&str>) -> Result<()> {
        self.writable()?;
        if let Some(format) = format.filter(|format| *format != graph.format()) {
            return self.set_graph(&graph.clone().into_format(format.parse()?)?, None);
        }
        graph.check()?;
        let kind = match &graph.format {
            Format::Jms(kind) => *kind,
            _ if self.body.kind == BodyType::Bytes => BodyType::Bytes,
            _ => BodyType::Text,
        };
        match (&graph.root, &graph.format) {
            (Root::Value(Value::Null), Format::Jms(_)) => self.set_empty_body(kind)?,
            (Root::Value(root @ (Value::Map(_) | Value::List(_))), Format::Jms(_)) => {
                self.set_body(root.clone())?;
            }
            _ => self.set_content(kind, &graph.serialize()?)?,
        }
        self.declare(&graph.format)?;
        self.state.body = BodyState::Checked;
        Ok(())
    }

    /// Sets the format, and drops a content type that it would make untrue.
    fn declare(&mut self, format: &Format) -> Result<()> {
        let content_type = self.content_type().ok().flatten().unwrap_or_default();
        let says = |syntax| content_type.to_ascii_lowercase().contains(syntax);
        let is_untrue = match format {
            _ if format.is_flat() => false,
            Format::Json(_) => says("xml"),
            Format::Xml | Format::Soap => says("json"),
            Format::Jms(_) => says("xml") || says("json"),
        };
        if is_untrue {
            self.clear(Field::ContentType)?;
        }
        match format {
            // These follow the body type, and so need no annotation.
            Format::Jms(_) => self.clear(Field::Format),
            _ => self.set(Field::Format, format.to_string()),
        }
    }

    /// The serialized body, checked against its format: text, bytes and objects as they are, and a
    /// map or stream as JSON.
    pub fn graph_bytes(&self) -> Result<Vec<u8>> {
        match (self.graph()?, self.bytes()?) {
            (None, _) => Ok(Vec::new()),
            (_, Some(content)) => Ok(content.to_vec()),
            (Some(graph), None) => graph.to_bytes(),
        }
    }

    /// Whether the body can be read by its format. [`Self::check_format`] says why not.
    pub fn is_well_formed(&self) -> bool {
        self.check_format().is_ok()
    }

    /// Fails as [`Self::graph`] would.
    pub fn check_format(&self) -> Result<()> {
        self.graph().map(drop)
    }

    /// Refuses to send a body that does not fit the format that the message declares. What was
    /// received and not changed passes unread, so that it can be bridged and dead-lettered.
    #[inline]
    pub(crate) fn check_outgoing(&self) -> Result<()> {
        let is_known = match self.state.body {
            BodyState::Untouched => self.state.received,
            BodyState::Changed => false,
            BodyState::Checked => true,
        };
        if self.annotations.is_empty() || is_known || self.annotations.has(FORMAT) != Ok(true) {
            return Ok(());
        }
        (self.check_format()).map_err(|cause| cause.context("the message is not well formed"))
    }
}
