//! `@csv`, `@base64` and the other formats.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::{Outcome, Stop};
use crate::value::Value;

/// `tostring`: a string as it is, and any other value as JSON.
pub fn text(value: Value) -> Value {
    if value.as_str().is_some() { value } else { value.to_string().into() }
}

/// `@name`.
pub fn format(input: Value, name: &Value) -> Outcome {
    let name = name.as_str().ok_or_else(|| Stop::about(name, "is not a valid format"))?;
    let formatted = match name {
        "text" => return Ok(text(input)),
        "json" => input.to_string(),
        "csv" => row(&input, name, ",", |it| format!("\"{}\"", escape(it, &[('"', "\"\"")])))?,
        "tsv" => row(&input, name, "\t", |it| {
            escape(it, &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")])
        })?,
        "sh" => words(&input)?,
        _ => encode(&text(input), name)?,
    };
    Ok(formatted.into())
}

/// The formats that take any value as text.
fn encode(input: &Value, name: &str) -> Outcome<String> {
    let text = input.as_str().unwrap_or_default();
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(base64::engine::DecodePaddingMode::Indifferent);
    let base64 = GeneralPurpose::new(&STANDARD, lenient);
    Ok(match name {
        "html" => {
            let entities =
                [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;")];
            escape(text, &entities)
        }
        "uri" => urlencoding::encode(text).into_owned(),
        "urid" => {
            let is_escape =
                |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
            let decoded = urlencoding::decode(text).ok();
            let decoded = decoded.filter(|_| text.split('%').skip(1).all(is_escape));
            decoded.ok_or_else(|| Stop::about(input, "is not a valid uri encoding"))?.into_owned()
        }
        "base64" => base64.encode(text),
        "base64d" => match base64.decode(text.split('=').next().unwrap_or_default()) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(base64::DecodeError::InvalidLength(_)) => {
                return Err(Stop::about(input, "trailing base64 byte found"));
            }
            Err(_) => return Err(Stop::about(input, "is not valid base64 data")),
        },
        _ => return Err(Stop::new(format!("{name} is not a valid format"))),
    })
}

fn escape(text: &str, escapes: &[(char, &str)]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match escapes.iter().chain(&[('\0', "\\0")]).find(|(special, _)| *special == character) {
            Some((_, spelling)) => escaped.push_str(spelling),
            None => escaped.push(character),
        }
    }
    escaped
}

fn row(input: &Value, name: &str, separator: &str, quote: fn(&str) -> String) -> Outcome<String> {
    let unfit = || Stop::about(input, &format!("cannot be {name}-formatted, only array"));
    let cells = input.as_array().ok_or_else(unfit)?.iter().map(|cell| match cell {
        Value::Null => Ok(String::new()),
        Value::Number(number) if number.as_f64().is_nan() => Ok(String::new()),
        Value::Bool(_) | Value::Number(_) => Ok(cell.to_string()),
        Value::String(text) => Ok(quote(text)),
        _ => Err(Stop::about(cell, "is not valid in a csv row")),
    });
    Ok(cells.collect::<Outcome<Vec<_>>>()?.join(separator))
}

fn words(input: &Value) -> Outcome<String> {
    let words = input.as_array().unwrap_or(std::slice::from_ref(input)).iter().map(|it| match it {
        Value::String(text) => Ok(format!("'{}'", escape(text, &[('\'', "'\\''")]))),
        Value::Array(_) | Value::Object(_) => Err(Stop::about(it, "can not be escaped for shell")),
        _ => Ok(it.to_string()),
    });
    Ok(words.collect::<Outcome<Vec<_>>>()?.join(" "))
}
