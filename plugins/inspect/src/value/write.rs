//! Values as JSON text.
//!
//! The text is written here so that it matches jq's, whose numbers and escapes are not those of
//! `serde_json`.

use std::fmt::{self, Write};

use super::Value;

/// JSON on one line.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        json(formatter, self, None)
    }
}

/// Writes a value on one line, or on several if it is given the level that it is indented to.
pub fn json(output: &mut dyn Write, value: &Value, level: Option<usize>) -> fmt::Result {
    match value {
        Value::Null => output.write_str("null"),
        Value::Bool(boolean) => write!(output, "{boolean}"),
        Value::Number(number) => write!(output, "{number}"),
        Value::String(text) => string(output, text),
        Value::Array(items) => list(output, ['[', ']'], items.iter().map(|it| (None, it)), level),
        Value::Object(members) => {
            list(output, ['{', '}'], members.iter().map(|(key, it)| (Some(&**key), it)), level)
        }
    }
}

fn list<'a>(
    output: &mut dyn Write,
    [open, close]: [char; 2],
    items: impl ExactSizeIterator<Item = (Option<&'a str>, &'a Value)>,
    level: Option<usize>,
) -> fmt::Result {
    let level = level.filter(|_| items.len() > 0);
    let inner = level.map(|level| level + 1);
    output.write_char(open)?;
    for (index, (key, value)) in items.enumerate() {
        output.write_str(if index == 0 { "" } else { "," })?;
        new_line(output, inner)?;
        if let Some(key) = key {
            string(output, key)?;
            output.write_str(if level.is_some() { ": " } else { ":" })?;
        }
        json(output, value, inner)?;
    }
    new_line(output, level)?;
    output.write_char(close)
}

fn new_line(output: &mut dyn Write, level: Option<usize>) -> fmt::Result {
    level.map_or(Ok(()), |level| write!(output, "\n{:1$}", "", 2 * level))
}

fn string(output: &mut dyn Write, mut text: &str) -> fmt::Result {
    output.write_char('"')?;
    while let Some(at) = text.bytes().position(|it| matches!(it, ..b' ' | b'"' | b'\\' | 0x7f)) {
        output.write_str(&text[..at])?;
        match text.as_bytes()[at] {
            b'\n' => output.write_str("\\n"),
            b'\r' => output.write_str("\\r"),
            b'\t' => output.write_str("\\t"),
            0x08 => output.write_str("\\b"),
            0x0c => output.write_str("\\f"),
            mark @ (b'"' | b'\\') => write!(output, "\\{}", char::from(mark)),
            control => write!(output, "\\u{control:04x}"),
        }?;
        text = &text[at + 1..];
    }
    write!(output, "{text}\"")
}

/// A buffer that takes no more than `limit` bytes, and fails when it is given more. YAML aliases or a
/// filter can describe more text than fits in memory.
pub struct Bounded {
    pub text: String,
    limit: usize,
}

impl Bounded {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), limit }
    }
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let length = text.floor_char_boundary(self.limit.saturating_sub(self.text.len()));
        self.text.push_str(&text[..length]);
        if length == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// A value on one line if that takes at most `limit` bytes, or else as the error so much of it.
pub fn within(value: &Value, limit: usize) -> Result<String, String> {
    let mut line = Bounded::new(limit);
    match json(&mut line, value, None) {
        Ok(()) => Ok(line.text),
        Err(fmt::Error) => Err(line.text),
    }
}
