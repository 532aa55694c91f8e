//! JSON, YAML and TOML, read into one kind of value with numbers kept exact.

pub mod json;
mod store;
mod toml;
mod yaml;

use std::fmt;

use toolcell_sdk::prelude::*;

use crate::value::{Number, Value};
use json::Dialect;
use store::Store;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Yaml,
    Toml,
}

/// Why a text cannot be read, and where.
pub struct Fault {
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Syntax,
    /// It is nested beyond a limit.
    Depth,
    /// It is too large for memory.
    Size,
}

impl Fault {
    fn at(text: &str, offset: usize, message: impl ToString) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&it| it != '\n').count() + 1;
        Self { line, column, message: message.to_string(), cause: Cause::Syntax }
    }

    /// Adds the likely cause, if it is something that pasting brings in and a parser does not name.
    fn explained(mut self, text: &str) -> Self {
        let mut near = text.lines().take(self.line).skip(self.line.saturating_sub(2));
        self.message += match self.cause {
            Cause::Syntax if text.trim_start().starts_with("```") => {
                " (it starts with a Markdown code fence)"
            }
            Cause::Syntax if near.any(|line| line.contains('\u{a0}')) => {
                " (this line or the one before holds a no-break space, U+00A0)"
            }
            _ => "",
        };
        self
    }

    fn of(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Toml => "TOML",
        })
    }
}

impl Format {
    /// The format that a file's name promises.
    pub fn of(path: &str) -> Option<Self> {
        let name = fs::split(path).1.to_ascii_lowercase();
        match (&*name, name.rsplit_once('.').map_or("", |(_, extension)| extension)) {
            (_, "json" | "jsonc" | "json5" | "jsonl" | "ndjson" | "geojson" | "ipynb")
            | (_, "webmanifest" | "code-workspace")
            | ("composer.lock" | "pipfile.lock" | "flake.lock", _) => Some(Self::Json),
            (_, "yaml" | "yml") => Some(Self::Yaml),
            (_, "toml") | ("cargo.lock" | "poetry.lock" | "uv.lock" | "pipfile", _) => {
                Some(Self::Toml)
            }
            _ => None,
        }
    }

    /// The documents in a file: one, but for YAML and JSON Lines. JSON may have comments and
    /// trailing commas.
    pub fn parse(self, path: &str, text: &str) -> Result<Vec<Value>, Fault> {
        self.read(path, text, Dialect::Commented, true)
    }

    /// The first fault in a file. It takes far less memory than [`Self::parse`].
    pub fn check(self, path: &str, text: &str, dialect: Dialect) -> Option<Fault> {
        self.read(path, text, dialect, false).err()
    }

    fn read(
        self,
        path: &str,
        text: &str,
        dialect: Dialect,
        keeps: bool,
    ) -> Result<Vec<Value>, Fault> {
        let documents = match self {
            Self::Json => json::parse(path, text, dialect, &mut Store::new(keeps)),
            Self::Yaml => yaml::parse(text, keeps),
            Self::Toml => toml::parse(text).map(|document| vec![document]),
        };
        documents.map_err(|fault| fault.explained(text))
    }
}

/// A number as any of the formats spells it.
fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => return Number::parse(text).map(Value::Number),
    };
    if !digits.chars().all(|digit| digit.is_digit(radix)) || digits.is_empty() {
        return None;
    }
    // One of more than 128 bits is a hash or an address, and is best left as it was written.
    let Ok(magnitude) = u128::from_str_radix(digits, radix) else { return Some(text.into()) };
    let sign = if text.starts_with('-') { "-" } else { "" };
    Number::parse(&format!("{sign}{magnitude}")).map(Value::Number)
}

/// The value under a YAML tag, if this is one.
pub fn untagged(value: &Value) -> Option<&Value> {
    let Value::Object(members) = value else { return None };
    members.first().filter(|(key, _)| members.len() == 1 && key.starts_with('!')).map(|it| it.1)
}
