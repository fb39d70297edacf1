//! Making the messages that `send` and `request` are asked for.

use std::fs::File;
use std::io::{IsTerminal, Read, stdin};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use ferrymq::{Field, MAX_MESSAGE_SIZE, Message, Value};

use crate::assignment::{field, property};
use crate::exit::{Failure, Outcome};
use crate::json;
use crate::lines::{Lines, Next};

#[derive(clap::Args)]
pub struct Compose {
    /// Send this file, or - for standard input, as one message; or as JSON, a message a line
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Send bodies as bytes, and not as text
    #[arg(long)]
    bytes: bool,
    /// Set a property: qty=3, or with its type qty:long=3 or zip:string=10115; may be repeated
    #[arg(short, long = "property", value_name = "NAME=VALUE")]
    properties: Vec<String>,
    /// Set a field: type=created, priority=7, ttl=30s; no value clears it; may be repeated
    #[arg(short, long = "field", value_name = "NAME=VALUE")]
    fields: Vec<String>,
}

enum Bodies {
    One(Option<Vec<u8>>),
    Lines(Lines),
}

pub struct Input {
    bodies: Bodies,
    maker: Maker,
    /// How many bytes there are to read, if that is known.
    pub size: Option<u64>,
    pub is_typed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    TextIfPossible,
    Bytes,
    Json,
}

struct Maker {
    form: Form,
    properties: Vec<(String, Value)>,
    fields: Vec<(Field, Value)>,
    /// Used again, so that a plain line costs no allocation.
    message: Message,
}

fn open(path: Option<&Path>) -> Outcome<File> {
    Ok(match path.filter(|path| *path != "-") {
        Some(path) => File::open(path).map_err(|cause| format!("{path:?}: {cause}"))?,
        None => stdin().as_fd().try_clone_to_owned()?.into(),
    })
}

impl Compose {
    pub fn open(&self, body: Option<String>, is_json: bool) -> Outcome<Input> {
        let form = match (is_json, self.bytes) {
            (true, true) => return Err(Failure::usage("JSON says itself which bodies are bytes")),
            (true, false) => Form::Json,
            (false, true) => Form::Bytes,
            _ if self.file.is_some() => Form::TextIfPossible,
            _ => Form::Text,
        };
        let mut maker = Maker {
            form,
            properties: Result::from_iter(self.properties.iter().map(|it| property(it)))?,
            fields: Result::from_iter(self.fields.iter().map(|it| field(it)))?,
            message: Message::new(),
        };
        maker.decorate().map_err(Failure::usage)?;
        let (mut size, mut is_typed) = (None, false);
        let bodies = match (body, &self.file) {
            (Some(_), Some(_)) => return Err(Failure::usage("give BODY or --file, not both")),
            (Some(body), None) => Bodies::One(Some(body.into())),
            (None, Some(path)) if !is_json => {
                let mut content = Vec::new();
                let mut file = open(Some(path))?.take(MAX_MESSAGE_SIZE as u64 + 1);
                (file.read_to_end(&mut content)).map_err(|cause| format!("{path:?}: {cause}"))?;
                if content.len() > MAX_MESSAGE_SIZE {
                    return Err(
                        format!("{path:?} is past the message size limit of 256 MiB").into(),
                    );
                }
                Bodies::One(Some(content))
            }
            (None, path) => {
                let file = open(path.as_deref())?;
                size = Some(file.metadata()?)
                    .filter(|it| it.is_file())
                    .map(|it| it.len());
                is_typed = file.is_terminal();
                Bodies::Lines(Lines::new(file))
            }
        };
        Ok(Input {
            bodies,
            maker,
            size,
            is_typed,
        })
    }
}

impl Maker {
    fn decorate(&mut self) -> ferrymq::Result<()> {
        for (name, value) in &self.properties {
            self.message.set_property(name, value.clone())?;
        }
        let mut fields = self.fields.iter();
        fields.try_for_each(|(field, value)| self.message.set(*field, value.clone()))
    }

    fn make(&mut self, body: &[u8]) -> Outcome<&Message> {
        self.message.reset();
        match (self.form, str::from_utf8(body)) {
            (Form::Bytes, _) | (Form::TextIfPossible, Err(_)) => self.message.set_bytes(body)?,
            (Form::Json, Ok(text)) => self.message = json::read(text)?,
            (_, Ok(text)) => self.message.set_text(text)?,
            (form, Err(cause)) => {
                let advice = match (body, form) {
                    ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => "it is UTF-16, so convert it",
                    (_, Form::Json) => "convert it",
                    _ => "convert it, or give --bytes",
                };
                let at = cause.valid_up_to() + 1;
                return Err(format!("byte {at} is not UTF-8; {advice}").into());
            }
        }
        self.decorate()?;
        Ok(&self.message)
    }
}

impl Input {
    pub fn next(&mut self) -> Outcome<Next<&Message>> {
        Ok(match &mut self.bodies {
            Bodies::One(body) => match body.take() {
                Some(body) => Next::Item(self.maker.make(&body)?),
                None => Next::End,
            },
            Bodies::Lines(lines) => match lines.next()? {
                Next::Item(line) => Next::Item(self.maker.make(line)?),
                Next::Pause => Next::Pause,
                Next::End => Next::End,
            },
        })
    }

    /// The number of the latest line, if it is made of lines.
    pub fn line(&self) -> Option<u64> {
        match &self.bodies {
            Bodies::Lines(lines) => Some(lines.number),
            Bodies::One(_) => None,
        }
    }

    pub fn bytes_read(&self) -> u64 {
        match &self.bodies {
            Bodies::Lines(lines) => lines.bytes_read,
            Bodies::One(_) => 0,
        }
    }
}

pub fn at_line(failure: Failure, line: Option<u64>) -> Failure {
    match line {
        Some(line) => failure.context(format_args!("line {line}")),
        None => failure,
    }
}
