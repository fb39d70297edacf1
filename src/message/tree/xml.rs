//! Reading and writing XML. There is no DTD, and so no entity but XML's own five.
//!
//! The library splits a document into events; the rules of well-formedness that it leaves to its
//! caller are here.

use std::borrow::Cow;
use std::error::Error;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::element::{Element, Node};
use super::{too_deep, utf8};
use crate::amqp::MAX_DEPTH;
use crate::error::{Result, error};
use crate::message::BodyType;
use crate::message::dump::quoted;

/// Prefixes that may be in scope at once, since each use of one searches them.
const MAX_PREFIXES: usize = 256;
const BUILT_IN_PREFIXES: [&str; 2] = ["xml", "xmlns"];
/// Whatever encoding a document came in, it is written in this one.
const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

/// The document in a body of text, which is already decoded, or of bytes.
pub(super) fn parse(content: &[u8], kind: BodyType) -> Result<Element> {
    let text = match kind {
        BodyType::Text => utf8(content)?.into(),
        _ => decode(content)?,
    };
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let mut reader = Reader::from_str(text);
    reader.config_mut().check_comments = true;
    reader.config_mut().expand_empty_elements = true;
    let document = read(&mut reader).map_err(|cause| {
        let before = text.bytes().take(reader.buffer_position() as usize);
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        error!(Unparsable, "not valid XML: line {line}: {cause}")
    })?;
    check_characters(text)
        .and_then(|()| check_document(&document))
        .map_err(|cause| error!(Unparsable, "not valid XML: {cause}"))?;
    Ok(document)
}

/// Bytes are in the encoding of their byte order mark, else of their declaration, else UTF-8.
fn decode(content: &[u8]) -> Result<Cow<'_, str>> {
    let head = String::from_utf8_lossy(&content[..content.len().min(200)]);
    let encoding = match (
        Encoding::for_bom(content),
        Reader::from_str(&head).read_event(),
    ) {
        (Some((encoding, _)), _) => encoding,
        (None, Ok(Event::Decl(declaration))) => match declaration.encoding() {
            // What reads as ASCII is not UTF-16, whatever it says.
            Some(Ok(label)) => (Encoding::for_label_no_replacement(label.as_bytes()))
                .ok_or_else(|| error!(Unparsable, "the encoding {} is unknown", quoted(&label)))?
                .output_encoding(),
            _ => UTF_8,
        },
        _ => UTF_8,
    };
    (encoding.decode_without_bom_handling_and_without_replacement(content))
        .ok_or_else(|| error!(Unparsable, "the body is not {}", encoding.name()))
}

fn read(reader: &mut Reader<&[u8]>) -> Result<Element, Box<dyn Error>> {
    let (mut current, mut above) = (Element::default(), Vec::new());
    loop {
        let node = match reader.read_event()? {
            Event::Start(_) if above.len() == MAX_DEPTH => return Err(too_deep().into()),
            Event::Start(tag) | Event::Empty(tag) => {
                above.push(std::mem::replace(&mut current, opened(&tag)?));
                continue;
            }
            Event::End(_) => {
                let parent = above.pop().ok_or("an end tag closes nothing")?;
                Node::Element(std::mem::replace(&mut current, parent))
            }
            Event::Text(text) if text.contains("]]>") => return Err("text has ]]> in it".into()),
            Event::Text(text) => Node::Text(text.xml10_content().into()),
            Event::CData(_) | Event::GeneralRef(_) if above.is_empty() => {
                return Err("there is text outside the root element".into());
            }
            Event::CData(text) => Node::Text(text.xml10_content().into()),
            Event::GeneralRef(reference) => Node::Text(resolved(&reference)?),
            Event::Comment(text) => Node::Markup(format!("<!--{}-->", &*text)),
            Event::PI(instruction) => {
                check_name(instruction.target())?;
                Node::Markup(format!("<?{}?>", &*instruction))
            }
            Event::Decl(declaration) if above.is_empty() && current.children.is_empty() => {
                declaration.xml_version()?;
                Node::Markup(DECLARATION.into())
            }
            Event::Decl(_) => return Err("the XML declaration must come first".into()),
            Event::DocType(_) => return Err("a DOCTYPE is not allowed".into()),
            Event::Eof if above.is_empty() => return Ok(current),
            Event::Eof => return Err(format!("{} is not closed", quoted(&current.name)).into()),
        };
        match (current.children.last_mut(), node) {
            (Some(Node::Text(text)), Node::Text(more)) => text.push_str(&more),
            (_, node) => current.children.push(node),
        }
    }
}

fn opened(tag: &BytesStart<'_>) -> Result<Element, Box<dyn Error>> {
    let name = tag.name().into_inner();
    check_name(name)?;
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        let name = attribute.key.into_inner();
        check_name(name)?;
        if attribute.value.contains('<') {
            return Err(format!("the attribute {} has < in it", quoted(name)).into());
        }
        let value = attribute.normalized_value(XmlVersion::default())?;
        check_characters(&value)?;
        attributes.push((name.into(), value.into()));
    }
    Ok(Element {
        name: name.into(),
        attributes,
        children: Vec::new(),
    })
}

fn resolved(reference: &BytesRef<'_>) -> Result<String, Box<dyn Error>> {
    let text = match reference.resolve_char_ref()? {
        Some(character) => character.to_string(),
        None => resolve_xml_entity(reference)
            .ok_or_else(|| format!("the entity {} is unknown", quoted(reference)))?
            .into(),
    };
    check_characters(&text)?;
    Ok(text)
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_ascii().is_empty()
}

pub(super) fn check_characters(text: &str) -> Result<(), String> {
    let is_refused = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    match text.chars().find(|c| is_refused(*c)) {
        Some(c) => Err(format!("the character U+{:04X} is not allowed", c as u32)),
        None => Ok(()),
    }
}

/// The production QName of "Namespaces in XML 1.0".
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let starts = |c| {
        matches!(c, 'A'..='Z' | '_' | 'a'..='z' | '\u{c0}'..='\u{d6}' | '\u{d8}'..='\u{f6}'
            | '\u{f8}'..='\u{2ff}' | '\u{370}'..='\u{37d}' | '\u{37f}'..='\u{1fff}'
            | '\u{200c}'..='\u{200d}' | '\u{2070}'..='\u{218f}' | '\u{2c00}'..='\u{2fef}'
            | '\u{3001}'..='\u{d7ff}' | '\u{f900}'..='\u{fdcf}' | '\u{fdf0}'..='\u{fffd}'
            | '\u{10000}'..='\u{effff}')
    };
    let continues = |c| {
        starts(c)
            || matches!(c, '-' | '.' | '0'..='9' | '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}'..='\u{2040}')
    };
    let is_plain = |part: &str| part.starts_with(starts) && part.chars().all(continues);
    match name.splitn(2, ':').all(is_plain) {
        true => Ok(()),
        false => Err(format!("{} is not an XML name", quoted(name))),
    }
}

fn check_document(document: &Element) -> Result<(), String> {
    let is_text = |node: &Node| matches!(node, Node::Text(text) if !is_blank(text));
    if document.children.iter().any(is_text) || !document.attributes.is_empty() {
        return Err("there is text outside the root element".into());
    }
    match document.elements().count() {
        1 => check_prefixes(document, &mut BUILT_IN_PREFIXES.into()),
        count => Err(format!("it needs one root element, and has {count}")),
    }
}

fn check_prefixes<'a>(element: &'a Element, declared: &mut Vec<&'a str>) -> Result<(), String> {
    let (outer, names) = (declared.len(), element.attributes.iter().map(|(n, _)| n));
    declared.extend(names.clone().filter_map(|name| name.strip_prefix("xmlns:")));
    if declared.len() > BUILT_IN_PREFIXES.len() + MAX_PREFIXES {
        return Err(format!("it is past the limit of {MAX_PREFIXES} prefixes"));
    }
    let mut used = (names.chain([&element.name])).filter_map(|name| name.split_once(':'));
    if let Some((prefix, _)) = used.find(|(prefix, _)| !declared.contains(prefix)) {
        return Err(format!("the prefix {} is not declared", quoted(prefix)));
    }
    (element.elements()).try_for_each(|(_, child)| check_prefixes(child, declared))?;
    declared.truncate(outer);
    Ok(())
}

pub(super) fn write(document: &Element) -> Result<String> {
    check_document(document)
        .map_err(|cause| error!(FormatMismatch, "the tree is not an XML document: {cause}"))?;
    let mut out = String::new();
    put_children(document, &mut out);
    Ok(out)
}

fn put_children(parent: &Element, out: &mut String) {
    for child in &parent.children {
        match child {
            Node::Markup(markup) => out.push_str(markup),
            Node::Text(text) => put_escaped(text, &['&', '<', '>', '\r'], out),
            Node::Element(element) => {
                out.extend(["<", &element.name]);
                for (name, value) in &element.attributes {
                    out.extend([" ", name, "=\""]);
                    put_escaped(value, &['&', '<', '"', '\r', '\n', '\t'], out);
                    out.push('"');
                }
                if element.children.is_empty() {
                    out.push_str("/>");
                } else {
                    out.push('>');
                    put_children(element, out);
                    out.extend(["</", &element.name, ">"]);
                }
            }
        }
    }
}

/// White space is among `special` where a reader would otherwise change it.
fn put_escaped(text: &str, special: &[char], out: &mut String) {
    let mut written = 0;
    for (at, found) in text.match_indices(special) {
        let escaped = match found {
            "&" => "&amp;",
            "<" => "&lt;",
            ">" => "&gt;",
            "\"" => "&quot;",
            "\r" => "&#13;",
            "\n" => "&#10;",
            _ => "&#9;",
        };
        out.extend([&text[written..at], escaped]);
        written = at + 1;
    }
    out.push_str(&text[written..]);
}
