//! The SOAP envelope, in versions 1.1 and 1.2.

use super::element::{Element, Node, is_called};
use super::path::Step;
use crate::amqp::Value;
use crate::error::{Result, error};

const SOAP_1_1: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const SOAP_1_2: &str = "http://www.w3.org/2003/05/soap-envelope";

/// A document of `content`, in a new envelope unless it is one.
pub(super) fn envelope(content: Value) -> Result<Element> {
    let is_envelope = matches!(&content, Value::Map(entries)
        if matches!(&entries[..], [(Value::String(name), _)] if is_called(name, "Envelope")));
    let document = match is_envelope {
        true => content,
        false => {
            let parts = [("@xmlns:soap", SOAP_1_1.into()), ("soap:Body", content)];
            Value::map([("soap:Envelope", Value::map(parts))])
        }
    };
    Element::default().filled(document, 0)
}

/// As [`Element::set`], but a new header gets the envelope's prefix, and goes before the body.
pub(super) fn set(document: &mut Element, steps: &[Step], value: Value) -> Result<()> {
    if let [Step::Name(first), Step::Name(second), below @ ..] = steps
        && is_called(second, "Header")
        && !matches!(below, [Step::Index(_), ..])
        && let Some(envelope) = document.child_mut(first, 0)
        && envelope.called(second).next().is_none()
    {
        let mut header = Element {
            name: [envelope.name.trim_end_matches("Envelope"), "Header"].concat(),
            ..Element::default()
        };
        header.set(below, value, 2)?;
        envelope.children.insert(0, Node::Element(header));
        return Ok(());
    }
    document.set(steps, value, 0)
}

/// The namespace of the first element's name, as it or the others declare it.
fn namespace<'a>(scope: &[&'a Element]) -> Option<&'a str> {
    let declaration = match scope[0].name.split_once(':') {
        Some((prefix, _)) => format!("xmlns:{prefix}"),
        None => "xmlns".into(),
    };
    let mut attributes = scope.iter().flat_map(|element| &element.attributes);
    Some(&attributes.find(|(name, _)| *name == declaration)?.1)
}

pub(super) fn check(document: &Element) -> Result<()> {
    let fault = |cause| Err(error!(FormatMismatch, "the body is not SOAP: {cause}"));
    let Some((_, envelope)) = document.called("Envelope").next() else {
        return fault("its root is not an Envelope");
    };
    let version = namespace(&[envelope]);
    if !matches!(version, Some(SOAP_1_1 | SOAP_1_2)) {
        return fault("its Envelope is not in the namespace of SOAP 1.1 or 1.2");
    }
    let is_soap = |part: &Element| namespace(&[part, envelope]) == version;
    let mut parts = envelope.elements().map(|(_, part)| part).peekable();
    parts.next_if(|part| is_called(&part.name, "Header") && is_soap(part));
    if (parts.next_if(|part| is_called(&part.name, "Body") && is_soap(part))).is_none() {
        return fault("its Envelope must start with a Body, or a Header and a Body");
    }
    // Only version 1.1 lets other namespaces' elements follow.
    match parts.any(|part| version == Some(SOAP_1_2) || is_soap(part)) {
        true => fault("its Envelope has more after the Body"),
        false => Ok(()),
    }
}
