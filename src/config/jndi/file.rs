//! Reading a file in Java's properties syntax.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use java_properties::{LineContent, PropertiesIter};

use crate::error::{Result, error};

pub type Properties = BTreeMap<String, String>;

/// The entries whose keys begin with `prefix`, without it.
pub fn under<'a>(
    properties: &'a Properties,
    prefix: &str,
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let rest = properties.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
    let prefix = prefix.to_owned();
    rest.map_while(move |(key, value)| Some((key.strip_prefix(&prefix)?, value.as_str())))
}

/// The JNDI files that a folder holds.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = [".bindings", "jndi.properties"].map(|name| folder.join(name));
    paths.into_iter().filter(|path| path.is_file()).collect()
}

pub fn read(path: &Path) -> Result<Properties> {
    let read = match &files_in(path)[..] {
        [file] => read_file(file),
        [] if path.is_dir() => Err(error!(
            InvalidArgument,
            "the folder holds neither .bindings nor jndi.properties"
        )),
        [] => read_file(path),
        _ => Err(error!(
            InvalidArgument,
            "the folder holds both .bindings and jndi.properties; name one"
        )),
    };
    read.map_err(|cause| cause.context(format_args!("cannot read the JNDI file {path:?}")))
}

fn read_file(path: &Path) -> Result<Properties> {
    decode(&crate::config::read_bytes(path)?)
}

pub fn decode(bytes: &[u8]) -> Result<Properties> {
    // This follows a byte-order mark. Bytes that are not UTF-8 do no harm in a comment.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(error!(
            InvalidArgument,
            "it is not text, or is UTF-16 with no byte-order mark"
        ));
    }
    // The parser drops a last line that ends in a backslash.
    parse(&(text.replace("\r\n", "\n").replace('\r', "\n") + "\n"))
}

fn parse(text: &str) -> Result<Properties> {
    let mut properties = Properties::new();
    let mut numbered = text.lines().zip(1..);
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        match line.map(|line| (line.line_number(), line.consume_content())) {
            Ok((number, LineContent::KVPair(key, value))) => {
                if [&key, &value]
                    .iter()
                    .any(|text| text.contains(char::REPLACEMENT_CHARACTER))
                {
                    return Err(error!(
                        InvalidArgument,
                        "line {number} is not UTF-8; write letters outside ASCII as \\uXXXX, which Java reads too"
                    ));
                }
                properties.insert(key.trim().into(), value);
            }
            Ok((_, LineContent::Comment(_))) => {}
            Err(fault) => {
                let number = fault.line_number().unwrap_or_default();
                let line = numbered.find(|(_, at)| *at == number);
                // The parser also reads escapes in comments, such as `# see C:\users`.
                if !line.is_some_and(|(line, _)| line.trim_start().starts_with(['#', '!'])) {
                    return Err(error!(
                        InvalidArgument,
                        "line {number} has a \\u that is not the code of a character; write a backslash as \\\\"
                    ));
                }
            }
        }
    }
    match properties.is_empty() {
        true => Err(error!(InvalidArgument, "it has no entries")),
        false => Ok(properties),
    }
}
