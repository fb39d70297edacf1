//! A body as a tree, and paths into it. What is written reads back the same, and a change that
//! fails changes nothing.
#![no_main]

use ferrymq::{Graph, Value};
use ferrymq_fuzz::samples::values;
use ferrymq_fuzz::{pieces, put_piece};

const FORMATS: [&str; 6] = [
    "JSON:",
    "XML:",
    "SOAP:",
    "JMS:map",
    "JMS:stream",
    "JMS:text",
];

/// A body, whose tag chooses its format, and then paths, whose tags choose what is done there.
fn seeds() -> Vec<Vec<u8>> {
    let json = r#"{"order":{"@id":7,"item":["a",{"qty":1.50}],"big":123456789012345678901}}"#;
    let xml = r#"<?xml version="1.0" encoding="ISO-8859-1"?><!--c--><m:order xmlns:m="u" id="7">
        <item>a&amp;&#10;</item><?pi x?><item><![CDATA[<]]></item></m:order>"#;
    let soap = r#"<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope">
        <s:Body><order/></s:Body></s:Envelope>"#;
    let paths = [
        "order/item[2]/qty",
        "order/@id",
        "order/item[3]/#text",
        "Envelope/Header/a\\/b",
        "data/value[1]",
        "",
    ];
    let mut seeds = Vec::new();
    for (format, body) in (0..).zip([json, xml, soap, json, "[1,[null]]", "text"]) {
        for first in 0..16 {
            let mut seed = Vec::new();
            put_piece(&mut seed, format, body.as_bytes());
            for (tag, path) in (first..).zip(paths) {
                put_piece(&mut seed, tag, path.as_bytes());
            }
            seeds.push(seed);
        }
    }
    seeds
}

/// JSON does not keep the width of an integer, nor XML the form of an element with empty text.
fn check_writing(graph: &Graph) -> Option<()> {
    let (format, written) = (graph.format(), graph.to_bytes().ok()?);
    let again = Graph::parse(&format, &written).unwrap();
    match format.as_str() {
        "XML:" | "SOAP:" => assert_eq!(again.get("").unwrap(), graph.get("").unwrap()),
        _ => assert_eq!(again.to_bytes().unwrap(), written),
    }
    Some(())
}

/// Deleting and setting may leave an array as a list, so trees are compared as they are written.
fn change(graph: &mut Graph, path: &str, value: Option<&Value>) {
    let before = graph.to_bytes().ok();
    let has_changed = match value {
        Some(value) => graph.set(path, value.clone()).is_ok(),
        None => graph.delete(path).unwrap_or(false),
    };
    assert!(has_changed || graph.to_bytes().ok() == before);
}

fn check(data: &[u8]) -> Option<()> {
    let mut pieces = pieces(data).take(8);
    let (format, body) = pieces.next()?;
    let mut graph = Graph::parse(FORMATS[usize::from(format) % FORMATS.len()], body).ok()?;
    check_writing(&graph).expect("what was read can be written");
    let values = values();
    for (tag, path) in pieces {
        let path = str::from_utf8(path).ok()?;
        let _ = graph.get(path);
        change(&mut graph, path, values.get(usize::from(tag % 20)));
        check_writing(&graph);
    }
    for format in FORMATS {
        graph.convert(format).ok().as_ref().and_then(check_writing);
    }
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
