use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::ErrorKind::{self, *};
use crate::{Client, Message, Options};

const ORDER: &str = r#"{"id":7,"items":[{"sku":"a","qty":1},{"sku":"b","qty":2}]}"#;
const SCHEMA: &str = r#"{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},
    "items":{"items":{"properties":{"qty":{"minimum":1}}}}}}"#;
const ENVELOPE: &str = r#"<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Body><m:quote xmlns:m="urn:m"><m:symbol>IBM</m:symbol></m:quote></s:Body></s:Envelope>"#;

fn message(format: &str, text: &str) -> Message {
    let mut message = Message::new();
    message.set_text(text).unwrap();
    message.set_format(format).unwrap();
    message
}

fn tree(format: &str, text: &str) -> Graph {
    message(format, text).graph().unwrap().unwrap()
}

fn text(graph: &Graph) -> String {
    String::from_utf8(graph.to_bytes().unwrap()).unwrap()
}

fn at(graph: &Graph, path: &str) -> Value {
    graph.get(path).unwrap().expect(path)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.message().contains(words), "{error}");
}

#[test]
fn json_is_read_and_changed_by_path() {
    let mut order = tree("JSON:", ORDER);
    assert_eq!(at(&order, "items[2]/sku"), "b".into());
    for nothing in ["items[3]", "id/x", "items/sku", "none"] {
        assert_eq!(order.get(nothing).unwrap(), None);
    }
    order.set("items[3]/sku", "c").unwrap();
    order.set(r"to/a\/b[1]", true).unwrap();
    order.set("id", Datum::NULL).unwrap();
    assert!(order.delete("items[1]").unwrap() && !order.delete("items[9]").unwrap());
    assert_eq!(
        text(&order),
        r#"{"id":null,"items":[{"sku":"b","qty":2},{"sku":"c"}],"to":{"a/b":[true]}}"#
    );
}

#[test]
fn a_refused_change_leaves_the_tree_as_it_was() {
    let mut order = tree("JSON:", ORDER);
    for (path, words) in [
        ("items[0]", "the first item is [1]"),
        ("items[4]", "the next free place is [3]"),
        ("new/list[2]", "would leave a gap"),
        ("id/x", "has no names"),
        ("a//b", "an empty name"),
        ("a[1", "lacks a ]"),
        ("a[1]b", "lacks a /"),
        (&["a"; 65].join("/"), "limit of 64"),
    ] {
        assert_fails(order.set(path, 1), InvalidArgument, words);
    }
    assert_fails(order.set("id", f64::NAN), FormatMismatch, "NaN");
    assert_eq!(text(&order), ORDER);
}

#[test]
fn json_keeps_its_order_and_its_digits() {
    let json = r#"{"z":123456789012345678901234567890,"a":18446744073709551615,"m":9007199254740993,"p":1.10,"e":1E400,"n":-0,"d":0.1}"#;
    let graph = tree("JSON:", json);
    assert_eq!(text(&graph), json);
    assert_eq!(at(&graph, "z"), "123456789012345678901234567890".into());
    assert_eq!(at(&graph, "a"), u64::MAX.into());
    assert_eq!(at(&graph, "m"), 9_007_199_254_740_993_i64.into());
    assert_eq!(at(&graph, "p"), 1.1.into());
    assert_eq!(text(&tree("JSON:", "\u{feff}[1,\r\n2] ")), "[1,2]");
}

#[test]
fn the_four_errors_are_distinct() {
    register_schema("order", SCHEMA.as_bytes()).unwrap();
    let deep = |open: &str| open.repeat(1_000_000);
    for (format, body, kind, words) in [
        ("YAML:", "{}", UnsupportedFormat, "YAML:"),
        ("XML:schema", "<a/>", UnsupportedFormat, "XML:schema"),
        ("JSON:nobody", "{", SchemaNotFound, "nobody"),
        ("JSON:order", "{}", FormatMismatch, "id"),
        (
            "JSON:order",
            r#"{"id":1,"items":[{"qty":0}]}"#,
            FormatMismatch,
            "items[1]/qty",
        ),
        ("JMS:map", "{}", FormatMismatch, "the body type is text"),
        ("JMS:", "", FormatMismatch, "the body type is text"),
        ("SOAP:", "<a/>", FormatMismatch, "not an Envelope"),
        (
            "SOAP:",
            "<Envelope><Body/></Envelope>",
            FormatMismatch,
            "namespace",
        ),
        (
            "SOAP:",
            &ENVELOPE.replace("Body", "Header"),
            FormatMismatch,
            "a Body",
        ),
        ("JSON:", "", Unparsable, "JSON"),
        ("JSON:", "{} 1", Unparsable, "JSON"),
        ("JSON:", "[1,]", Unparsable, "JSON"),
        ("JSON:", "[1", Unparsable, "JSON"),
        ("JSON:", r#"{"a":1,"a":2}"#, Unparsable, "twice"),
        ("JSON:order", &deep("["), Unparsable, "limit of 64"),
        ("XML:", &deep("<a>"), Unparsable, "limit of 64"),
        ("XML:", "<a>\n<b>\n</a>", Unparsable, "line 3"),
        ("SOAP:", "<a>", Unparsable, "not closed"),
    ] {
        let message = message(format, body);
        assert_fails(message.graph(), kind, words);
        assert_fails(message.graph_bytes(), kind, words);
        assert!(!message.is_well_formed());
    }
    assert!(message("JSON:order", ORDER).is_well_formed());
}

#[test]
fn xml_that_is_not_well_formed_is_refused() {
    for xml in [
        "",
        "x",
        "<a/><b/>",
        "<a/>x",
        "<1/>",
        "<a b=1/>",
        "<a b='1' b='2'/>",
        "<a b='<'/>",
        "<a>&x;</a>",
        "<a>&</a>",
        "<a>&#1;</a>",
        "<a>\u{1}</a>",
        "<a>]]></a>",
        "<p:a/>",
        "<a p:b=''/>",
        "<a:b:c/>",
        "<a><!-- -- --></a>",
        " <?xml version='1.0'?><a/>",
        "</a>",
        "<a/><![CDATA[ ]]>",
    ] {
        let error = message("XML:", xml).graph().expect_err(xml);
        assert_eq!(error.kind(), Unparsable, "{xml}");
    }
}

#[test]
fn nothing_is_read_from_outside() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "true").unwrap();
    let url = format!("file://{}", file.path().display());
    let xml = format!(r#"<!DOCTYPE a [<!ENTITY e SYSTEM "{url}">]><a>&e;</a>"#);
    assert_fails(message("XML:", &xml).graph(), Unparsable, "DOCTYPE");
    for keyword in ["$ref", "$schema"] {
        let schema = format!(r#"{{"{keyword}":"{url}"}}"#);
        let registered = register_schema("outside", schema.as_bytes());
        assert_fails(registered, SchemaNotFound, "never fetched");
    }
}

#[test]
fn schemas_are_checked_and_refer_to_each_other() {
    assert_fails(
        register_schema("bad", b"{"),
        InvalidArgument,
        "not valid JSON",
    );
    assert_fails(
        register_schema("bad", br#"{"type":5}"#),
        InvalidArgument,
        "type",
    );
    register_schema("zip code", br#"{"$id":"urn:zip","pattern":"^\\d{5}$"}"#).unwrap();
    let both = br#"{"properties":{"a":{"$ref":"zip%20code"},"b":{"$ref":"urn:zip"}}}"#;
    register_schema("letter", both).unwrap();
    let mut letter = tree("JSON:letter", r#"{"a":"12345","b":"54321"}"#);
    letter.set("b", "1").unwrap();
    let mut message = message("JSON:", "1");
    assert_fails(message.set_graph(&letter, None), FormatMismatch, "\"b\"");
    assert_eq!(message.text().unwrap(), Some("1"));
}

#[test]
fn a_schema_is_not_misled_by_rounding() {
    register_schema("long", br#"{"maximum":9223372036854775807}"#).unwrap();
    register_schema("price", br#"{"multipleOf":0.01,"minimum":0}"#).unwrap();
    let cases: [(&str, &[&str], &[&str]); 6] = [
        (
            r#"{"$ref":"long"}"#,
            &["9223372036854775807", "9223372036854775806"],
            &["9223372036854775808"],
        ),
        (
            r#"{"exclusiveMinimum":-9007199254740993}"#,
            &["-9007199254740992"],
            &["-9007199254740993", "-9007199254740994"],
        ),
        (
            r#"{"items":{"$ref":"price"}}"#,
            &["[19.99,0.07,1.10,0,3,1e30]"],
            &["[19.99,19.991]", "[-19.99]", "[1e-300]"],
        ),
        (
            r#"{"anyOf":[{"type":"null"},{"$ref":"price"}]}"#,
            &["19.99", "null"],
            &["0.001"],
        ),
        (
            r#"{"oneOf":[{"multipleOf":0.01},{"multipleOf":0.1}]}"#,
            &["19.99"],
            &["0.001"],
        ),
        (r#"{"multipleOf":20.0}"#, &["40", "0"], &["30", "2.5"]),
    ];
    for (schema, valid, invalid) in cases {
        register_schema("rounding", schema.as_bytes()).unwrap();
        let read = |body: &str| Graph::parse("JSON:rounding", body.as_bytes());
        valid.iter().for_each(|body| drop(read(body).expect(body)));
        for body in invalid {
            assert_fails(read(body), FormatMismatch, "does not match");
        }
    }
}

#[test]
fn xml_is_changed_in_place() {
    let xml = "<?xml version='1.0'?>\n<!--c--><o id='7'>\n <i>a &amp; <![CDATA[<b>]]></i><n/><i u=\"kg\">2</i>\n</o>";
    let mut order = tree("XML:", xml);
    assert_eq!(at(&order, "o/@id"), "7".into());
    assert_eq!(at(&order, "o/i[1]"), "a & <b>".into());
    assert_eq!(at(&order, "o/i[2]/#text"), "2".into());
    order.set("o/i[2]", 3).unwrap();
    order.set("o/i[3]/@u", "a\"\n").unwrap();
    order.set("o/to/city", "Köln").unwrap();
    assert!(order.delete("o/n").unwrap() && order.delete("o/@id").unwrap());
    assert_fails(order.set("o/a b", 1), FormatMismatch, "not an XML name");
    assert_fails(order.set("o/i", "\0"), FormatMismatch, "U+0000");
    assert_eq!(
        text(&order),
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!--c--><o>\n <i>a &amp; &lt;b&gt;</i><i u=\"kg\">3</i>\
         <i u=\"a&quot;&#10;\"/>\n<to><city>Köln</city></to></o>"
    );
    order.set("second", 1).unwrap();
    assert_fails(order.to_bytes(), FormatMismatch, "one root element");
}

#[test]
fn xml_bytes_are_read_in_their_own_encoding() {
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>K\xf6ln</a>".to_vec();
    let wide = "\u{feff}<a>Köln</a>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    for bytes in [latin, wide.collect(), "\u{feff}<a>Köln</a>".into()] {
        assert_eq!(
            at(&Graph::parse("XML:", &bytes).unwrap(), "a"),
            "Köln".into()
        );
    }
    assert_fails(Graph::parse("XML:", b"<a>\xf6</a>"), Unparsable, "UTF-8");
}

#[test]
fn soap_is_reached_whatever_its_prefixes() {
    let mut call = tree("SOAP:", ENVELOPE);
    assert_eq!(at(&call, "Envelope/Body/quote/symbol"), "IBM".into());
    call.set("Envelope/Header/trace", 1).unwrap();
    assert!(text(&call).contains("<s:Header><trace>1</trace></s:Header><s:Body>"));

    let wrapped = tree("JSON:", r#"{"ping":1}"#).convert("SOAP:").unwrap();
    assert!(text(&wrapped).contains("<soap:Body><ping>1</ping></soap:Body>"));
    assert!(Graph::new("SOAP:").unwrap().to_bytes().is_ok());
}

#[test]
fn formats_convert() {
    let json = r##"{"o":{"@id":"7","i":["a",{"@u":"kg","#text":"2"}],"n":""}}"##;
    let xml = r#"<o id="7"><i>a</i><i u="kg">2</i><n></n></o>"#;
    let read_as = |message: Message, format| message.new_graph(format).unwrap().unwrap();
    assert_eq!(text(&read_as(message("JSON:", json), "XML:")), xml);
    assert_eq!(text(&read_as(message("XML:", xml), "JSON:")), json);
    assert_eq!(
        text(&read_as(message("JSON:gone", "{ }"), "JMS:text")),
        "{ }"
    );

    let mut order = message("JMS:text", ORDER);
    order.set_content_type("application/json").unwrap();
    let graph = read_as(order.clone(), "JSON:");
    order.set_graph(&graph, Some("JMS:map")).unwrap();
    assert_eq!(order.map().unwrap().unwrap()[0], ("id".into(), 7.into()));
    assert_eq!(order.format().unwrap(), "JMS:map");
    assert_eq!(order.content_type().unwrap(), None);
    assert_eq!(order.graph_bytes().unwrap(), ORDER.as_bytes());
    assert_fails(order.new_graph("JMS:stream"), FormatMismatch, "JMS:stream");
    assert_fails(order.new_graph("JMS:object"), FormatMismatch, "JMS:object");
}

#[test]
fn each_body_type_is_a_tree() {
    assert_eq!(Message::new().graph().unwrap(), None);
    assert_fails(Message::new().new_graph("JSON:"), FormatMismatch, "JMS:");
    for (body, format, path, part) in [
        ("é".into(), "JMS:text", "data/value", "é".into()),
        (vec![255_u8].into(), "JMS:bytes", "", vec![255_u8].into()),
        (
            Value::java_object(vec![1]),
            "JMS:object",
            "",
            vec![1_u8].into(),
        ),
        (Value::map([("a", 1_i8)]), "JMS:map", "a", Value::Byte(1)),
        (
            Value::List(vec!['x'.into()]),
            "JMS:stream",
            "data/value[1]",
            'x'.into(),
        ),
    ] {
        let (mut message, mut copy) = (Message::new(), message("XML:", "<a/>"));
        message.set_body(body.clone()).unwrap();
        let graph = message.graph().unwrap().unwrap();
        assert_eq!((graph.format().as_str(), at(&graph, path)), (format, part));
        copy.set_graph(&graph, None).unwrap();
        assert_eq!((copy.body().unwrap(), copy.is_well_formed()), (body, true));
    }
}

#[test]
fn only_a_well_formed_message_is_sent() {
    let options = Options::default();
    let client = Client::connect("mem://well-formed", &options).unwrap();
    let producer = client.producer("q", &options).unwrap();
    assert_fails(
        producer.send(&message("JSON:", "{")),
        Unparsable,
        "not well formed",
    );
    assert_fails(
        producer.send_nowait(&message("CSV:", "")),
        UnsupportedFormat,
        "CSV:",
    );

    let mut checked = Message::new();
    checked.set_graph(&tree("JSON:", "1"), None).unwrap();
    producer.send(&checked).unwrap();
    checked.append_body(b"x").unwrap();
    assert_fails(producer.send(&checked), Unparsable, "JSON");

    let consumer = client.consumer("q", &options).unwrap();
    let mut received = consumer.receive(None).unwrap().unwrap().clone();
    assert_eq!(received.format().unwrap(), "JSON:");
    received.set_format("XML:").unwrap();
    assert_fails(producer.send(&received), Unparsable, "XML");
}

#[test]
fn wide_documents_are_read() {
    let names = || (0..50_000).map(|n| format!("a{n}"));
    let json: Vec<_> = names().map(|name| format!(r#""{name}":"\n""#)).collect();
    let graph = tree("JSON:", &format!(r#"{{"r":{{{}}}}}"#, json.join(",")));
    assert_eq!(
        graph.convert("XML:").unwrap().convert("JSON:").unwrap(),
        graph
    );
    let attributes: String = names().map(|name| format!(" {name}=''")).collect();
    assert_eq!(
        at(&tree("XML:", &format!("<r{attributes}/>")), "r/@a49999"),
        "".into()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_stays_text(content in "[<>&\"'\\]\\[!\\\\ \r\n\té😀a-c;#-]{0,12}") {
        for (format, path) in [("JSON:", "a/b"), ("XML:", "a/b"), ("XML:", "a/@b")] {
            let mut graph = Graph::new(format).unwrap();
            graph.set(path, content.as_str()).unwrap();
            let again = Graph::parse(format, &graph.to_bytes().unwrap()).unwrap();
            prop_assert_eq!(at(&again, path), content.as_str().into());
        }
    }

    #[test]
    fn json_is_judged_as_another_parser_judges_it(json in r#"([\[\]{},: ]|"a"|"\\u00e9"|-?[01]|\.5|null|"){0,8}"#) {
        let ours = Graph::parse("JSON:", json.as_bytes()).map(|graph| text(&graph));
        let read = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
        prop_assert_eq!(ours.ok().map(|text| read(&text).unwrap()), read(&json));
    }
}

#[test]
fn every_kind_of_nested_value_counts_towards_the_depth() {
    use crate::amqp::{Array, Type};
    let array = Array::new(Vec::new(), Type::Int, vec![1.into()]).unwrap();
    for value in [
        Value::List(vec![1.into()]),
        Value::Array(array.into()),
        Value::described(7, Value::Null),
    ] {
        let mut graph = Graph::new("JMS:map").unwrap();
        let too_deep = graph.set(&["a"; 64].join("/"), value.clone());
        assert_fails(too_deep, InvalidArgument, "limit of 64");
        graph.set(&["a"; 63].join("/"), value).unwrap();
        Message::new().set_graph(&graph, None).unwrap();
    }
    let mut json = Graph::new("JSON:").unwrap();
    let number = Value::from_json("1.50").unwrap();
    json.set(&["a"; 64].join("/"), number).unwrap();
}
