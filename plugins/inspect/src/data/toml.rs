//! TOML. Dates and times become strings.

use toml::de::{DeTable, DeValue};

use super::{Cause, Fault, number};
use crate::value::{Map, Value};

/// The toml crate holds all of a file's tokens at once, which takes far more memory than the text.
const MAX_PARTS: usize = 2_000_000;

pub fn parse(text: &str) -> Result<Value, Fault> {
    if text.bytes().filter(|byte| b"\n,.[{".contains(byte)).count() > MAX_PARTS {
        let limit =
            format!("it has over the limit of {MAX_PARTS} lines, commas, dots and brackets");
        return Err(Fault::at(text, 0, limit).of(Cause::Size));
    }
    // A string of several lines is the same on whichever system the file was saved.
    let text = &text.replace("\r\n", "\n");
    let table = DeTable::parse(text).map_err(|error| {
        Fault::at(text, error.span().map_or(0, |span| span.start), error.message())
    })?;
    Ok(convert(DeValue::Table(table.into_inner())))
}

fn convert(value: DeValue) -> Value {
    match value {
        DeValue::String(string) => string.into_owned().into(),
        DeValue::Integer(integer) => number(&integer.to_string()).unwrap_or_default(),
        DeValue::Float(float) => number(float.as_str()).unwrap_or_default(),
        DeValue::Boolean(boolean) => boolean.into(),
        DeValue::Datetime(datetime) => datetime.to_string().into(),
        DeValue::Array(array) => array.into_iter().map(|it| convert(it.into_inner())).collect(),
        DeValue::Table(table) => {
            let members = table
                .into_iter()
                .map(|(key, value)| ((**key.get_ref()).into(), convert(value.into_inner())));
            members.collect::<Map>().into()
        }
    }
}
