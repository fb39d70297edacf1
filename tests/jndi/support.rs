//! Running `ferrymq resolve`, and the ways in which editors save a file.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

pub fn run_resolve(file: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrymq"));
    command
        .arg("resolve")
        .arg(file)
        .args(arguments)
        .output()
        .unwrap()
}

pub fn resolve(file: &Path) -> Vec<Value> {
    let output = run_resolve(file, &["--json"]);
    assert!(output.status.success(), "{output:?}");
    let lines = String::from_utf8(output.stdout).unwrap();
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// `name=meaning` for each name.
pub fn meanings(file: &Path) -> Vec<String> {
    let meaning = |entry: Value| {
        let meaning = entry.get("destination").unwrap_or(&entry["addresses"][0]);
        format!(
            "{}={}",
            entry["name"].as_str().unwrap(),
            meaning.as_str().unwrap_or("?")
        )
    };
    resolve(file).into_iter().map(meaning).collect()
}

pub fn assert_survives_editors(file: &Path) {
    let (text, expected) = (std::fs::read_to_string(file).unwrap(), resolve(file));
    // With no comment before it, a byte-order mark would stick to a key.
    let entries = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let marked = format!("\u{feff}{}", Vec::from_iter(entries).join("\r\n"));
    let forms: [Vec<u8>; 6] = [
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\n \n{}\n\n", text.replace('\n', "\n\t\n\n")).into(),
        format!("# see C:\\users\\jms\n{text}").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into(),
    ];
    for (number, form) in forms.iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(file.file_name().unwrap()), form).unwrap();
        assert_eq!(
            resolve(folder.path()),
            expected,
            "form {number} of {file:?}"
        );
    }
}
