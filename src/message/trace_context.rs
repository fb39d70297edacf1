//! The context of a distributed trace, in both of the places where other clients look for it.
//!
//! OpenTelemetry's JMS instrumentation uses a string property for each entry, and Qpid JMS and
//! Proton one annotation that holds a map.

use super::{Datum, Message};
use crate::amqp::{Value, code};
use crate::error::{Result, error};

const ANNOTATION: &[u8] = b"x-opt-qpid-tracestate";
/// What OpenTelemetry writes for `-`, which the name of a JMS property cannot hold.
const DASH: &str = "__dash__";
const DASHLESS_NAMES: [&str; 4] = ["traceparent", "tracestate", "baggage", "b3"];

fn is_context_property(name: &str) -> bool {
    DASHLESS_NAMES.contains(&name) || name.contains(DASH)
}

impl Message {
    /// The entries of the trace context, such as `traceparent` and `tracestate`: those among the
    /// properties, or if there are none, those that Qpid JMS or Proton has written.
    pub fn trace_context(&self) -> Result<Vec<(String, String)>> {
        let mut context = Vec::new();
        for name in self.property_names()? {
            if is_context_property(name)
                && let Some(Value::String(value)) = self.property(name)?
            {
                context.push((name.replace(DASH, "-"), value));
            }
        }
        if context.is_empty()
            && let Some(encoded) = self.annotations.entries().get(ANNOTATION)?
            && let Value::Map(entries) = Datum::decode(encoded)?.into_value()?
        {
            context.extend(entries.iter().filter_map(as_texts));
        }
        Ok(context)
    }

    /// Replaces the trace context. No entries remove it.
    ///
    /// ```
    /// let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    /// let mut message = ferrymq::Message::new();
    /// message.set_trace_context(&[("traceparent", parent)])?;
    /// assert_eq!(message.property("traceparent")?, Some(parent.into()));
    /// # Ok::<(), ferrymq::Error>(())
    /// ```
    pub fn set_trace_context(
        &mut self,
        context: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<()> {
        self.writable()?;
        // The changes are made on a copy, so that a refused one leaves the message as it was.
        let mut copy = self.clone();
        for name in self.property_names()? {
            if is_context_property(name) {
                copy.delete_property(name)?;
            }
        }
        let mut entries = Vec::new();
        for (name, value) in context {
            let (name, value) = (name.as_ref(), value.as_ref());
            copy.set_property(&name.replace('-', DASH), value)?;
            entries.push((name.into(), value.into()));
        }
        match entries.is_empty() {
            true => drop(copy.annotations.remove(ANNOTATION)?),
            false => {
                (copy.annotations).set(code::SYMBOL8, ANNOTATION, &Value::Map(entries).into())?
            }
        }
        (self.properties, self.annotations) = (copy.properties, copy.annotations);
        Ok(())
    }

    /// As [`Self::set_trace_context`], from a map of strings.
    pub(crate) fn set_trace_context_from(&mut self, map: &Value) -> Result<()> {
        let context: Option<Vec<_>> = match map {
            Value::Map(entries) => entries.iter().map(as_texts).collect(),
            _ => None,
        };
        let not_text = || error!(InvalidArgument, "a trace context is a map of strings");
        self.set_trace_context(&context.ok_or_else(not_text)?)
    }
}

fn as_texts((name, value): &(Value, Value)) -> Option<(String, String)> {
    Some((name.as_str()?.into(), value.as_str()?.into()))
}
