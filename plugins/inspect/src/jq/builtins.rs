//! The functions that are not written in jq. Those whose name starts with `_` serve `prelude.jq`.

use std::mem::take;

use super::expr::Native;
use super::{Outcome, Stop, formats, math, operators, paths, regex, time};
use crate::data::json;
use crate::value::{Number, Value, sorted_keys};

/// jq's functions that ask the operating system or load modules, or that speak of jq itself.
pub const UNSUPPORTED: [&str; 14] = [
    "builtins",
    "env",
    "get_jq_origin",
    "get_prog_origin",
    "get_search_list",
    "halt",
    "halt_error",
    "input_filename",
    "input_line_number",
    "localtime",
    "modulemeta",
    "now",
    "strflocaltime",
    "$ENV",
];

/// The function of this name that takes so many arguments.
pub fn find(name: &str, arity: usize) -> Option<Native> {
    Some(match (name, arity) {
        ("error", 0) => |input, _| Err(Stop::Thrown(input)),
        ("type", 0) => |input, _| Ok(input.kind().into()),
        ("length", 0) => |input, _| length(&input),
        ("keys", 0) => |input, _| keys(&input, true),
        ("keys_unsorted", 0) => |input, _| keys(&input, false),
        ("has", 1) => |input, key| paths::has(&input, &key[0]).map(Value::from),
        ("contains", 1) => |input, part| check_contains(&input, &part[0]),
        ("setpath", 2) => |mut input, arguments| {
            let value = take(&mut arguments[1]);
            paths::change(&mut input, paths::keys(&arguments[0])?, |_| Ok(value)).map(|()| input)
        },
        ("delpaths", 1) => |mut input, paths| match paths[0].as_array() {
            Some(paths) => paths::delete(&mut input, paths).map(|()| input),
            None => Err(Stop::new("Paths must be specified as an array")),
        },

        ("sort", 0) => |input, _| Ok(sorted(&input, None)?.iter().map(|it| it.1.clone()).collect()),
        ("_sort_by", 1) => {
            |input, keys| Ok(sorted(&input, keys.first())?.iter().map(|it| it.1.clone()).collect())
        }
        ("_group", 0) | ("_group_by", 1) => |input, keys| {
            let pairs = sorted(&input, keys.first())?;
            let groups = pairs.chunk_by(|left, right| left.0 == right.0);
            Ok(groups.map(|group| group.iter().map(|it| it.1.clone()).collect()).collect())
        },
        ("min", 0) | ("_min_by", 1) => |input, keys| extreme(&input, keys.first(), false),
        ("max", 0) | ("_max_by", 1) => |input, keys| extreme(&input, keys.first(), true),
        ("bsearch", 1) => |input, wanted| search(&input, &wanted[0]),

        ("tostring", 0) => |input, _| Ok(formats::text(input)),
        ("tojson", 0) => |input, _| Ok(input.to_string().into()),
        ("fromjson", 0) => |input, _| from_json(&input),
        ("tonumber", 0) => |input, _| match input.as_str().and_then(Number::parse) {
            Some(number) => Ok(Value::Number(number)),
            None if input.as_f64().is_some() => Ok(input),
            None => Err(Stop::about(&input, "cannot be parsed as a number")),
        },
        ("toboolean", 0) => {
            |input, _| match input.as_str().and_then(|it| it.parse::<bool>().ok()) {
                Some(boolean) => Ok(boolean.into()),
                None if matches!(input, Value::Bool(_)) => Ok(input),
                None => Err(Stop::about(&input, "cannot be parsed as a boolean")),
            }
        }
        ("format", 1) => |input, name| formats::format(input, &name[0]),

        ("utf8bytelength", 0) => |input, _| match input.as_str() {
            Some(text) => Ok(text.len().into()),
            None => Err(Stop::about(&input, "only strings have UTF-8 byte length")),
        },
        ("startswith", 1) => |input, start| {
            let complaint = "startswith() requires string inputs";
            Ok(string(&input, complaint)?.starts_with(string(&start[0], complaint)?).into())
        },
        ("endswith", 1) => |input, end| {
            let complaint = "endswith() requires string inputs";
            Ok(string(&input, complaint)?.ends_with(string(&end[0], complaint)?).into())
        },
        ("split", 1) => |input, separator| {
            let complaint = "split input and separator must be strings";
            Ok(operators::split(string(&input, complaint)?, string(&separator[0], complaint)?))
        },
        ("trim", 0) => |input, _| Ok(string(&input, TRIM)?.trim().into()),
        ("ltrim", 0) => |input, _| Ok(string(&input, TRIM)?.trim_start().into()),
        ("rtrim", 0) => |input, _| Ok(string(&input, TRIM)?.trim_end().into()),
        ("ascii_downcase", 0) => {
            |input, _| Ok(string(&input, EXPLODE)?.to_ascii_lowercase().into())
        }
        ("ascii_upcase", 0) => |input, _| Ok(string(&input, EXPLODE)?.to_ascii_uppercase().into()),
        ("explode", 0) => {
            |input, _| Ok(string(&input, EXPLODE)?.chars().map(|it| (it as usize).into()).collect())
        }
        ("implode", 0) => |input, _| implode(&input),
        ("_occurrences", 1) => |input, part| {
            let complaint = "only strings can be searched";
            Ok(occurrences(string(&input, complaint)?, string(&part[0], complaint)?))
        },

        ("test", 2) => |input, arguments| regex::test(&input, &arguments[0], &arguments[1]),
        ("_matches", 2) => |input, arguments| regex::matches(&input, &arguments[0], &arguments[1]),
        ("_between", 1) => |input, matches| Ok(regex::between(&input, &matches[0])),

        ("gmtime", 0) => |input, _| time::gmtime(&input),
        ("mktime", 0) => |input, _| time::mktime(&input),
        ("strftime", 1) => |input, format| time::strftime(&input, &format[0]),
        ("strptime", 1) => |input, format| time::strptime(&input, &format[0]),
        _ => return math::find(name, arity),
    })
}

const TRIM: &str = "trim input must be a string";
const EXPLODE: &str = "explode input must be a string";

fn string<'a>(value: &'a Value, complaint: &str) -> Outcome<&'a str> {
    value.as_str().ok_or_else(|| Stop::new(complaint))
}

fn length(value: &Value) -> Outcome {
    Ok(match value {
        Value::Null => 0.0.into(),
        Value::Bool(_) => return Err(Stop::about(value, "has no length")),
        Value::Number(it) if it.as_f64().is_sign_negative() => Value::Number(it.negated()),
        Value::Number(_) => value.clone(),
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(members) => members.len().into(),
    })
}

fn keys(value: &Value, sorts: bool) -> Outcome {
    match value {
        Value::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        Value::Object(members) => {
            let keys = if sorts { sorted_keys(members) } else { members.keys().collect() };
            Ok(keys.into_iter().cloned().map(Value::String).collect())
        }
        _ => Err(Stop::about(value, "has no keys")),
    }
}

fn check_contains(whole: &Value, part: &Value) -> Outcome {
    // To jq, `true` and `false` are of two kinds.
    if whole.kind() != part.kind() || whole.is_truthy() != part.is_truthy() {
        return Err(Stop::about_both(whole, part, "cannot have their containment checked"));
    }
    Ok(contains(whole, part).into())
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(items), Value::Array(parts)) => {
            parts.iter().all(|part| items.iter().any(|item| contains(item, part)))
        }
        (Value::Object(members), Value::Object(parts)) => {
            parts.iter().all(|(key, part)| members.get(key).is_some_and(|it| contains(it, part)))
        }
        _ => whole == part,
    }
}

/// Each item of an array after its key, which is the item itself if no keys are given.
fn keyed<'a>(
    items: &'a Value,
    keys: Option<&'a Value>,
) -> Option<impl Iterator<Item = (&'a Value, &'a Value)>> {
    Some(keys.unwrap_or(items).as_array()?.iter().zip(items.as_array()?))
}

fn sorted<'a>(items: &'a Value, keys: Option<&'a Value>) -> Outcome<Vec<(&'a Value, &'a Value)>> {
    let pairs = keyed(items, keys).ok_or_else(|| match keys {
        None => Stop::about(items, "cannot be sorted, as it is not an array"),
        Some(keys) => {
            Stop::about_both(items, keys, "cannot be sorted, as they are not both arrays")
        }
    });
    let mut pairs: Vec<_> = pairs?.collect();
    pairs.sort_by(|left, right| left.0.order(right.0));
    Ok(pairs)
}

/// The first of the least items, or the last of the greatest.
fn extreme(items: &Value, keys: Option<&Value>, is_max: bool) -> Outcome {
    let unfit = || Stop::about_both(items, keys.unwrap_or(items), "cannot be iterated over");
    let pairs = keyed(items, keys).ok_or_else(unfit)?;
    let order = |left: &(&Value, _), right: &(&Value, _)| left.0.order(right.0);
    let found = if is_max { pairs.max_by(order) } else { pairs.min_by(order) };
    Ok(found.map(|(_, item)| item.clone()).unwrap_or_default())
}

/// The standard library's search may settle on another of several equal items than jq does.
fn search(items: &Value, wanted: &Value) -> Outcome {
    let items = items.as_array().ok_or_else(|| Stop::about(items, "cannot be searched from"))?;
    let mut range = 0..items.len();
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        match wanted.order(&items[middle]) {
            std::cmp::Ordering::Less => range.end = middle,
            std::cmp::Ordering::Equal => return Ok(middle.into()),
            std::cmp::Ordering::Greater => range.start = middle + 1,
        }
    }
    Ok((-1.0 - range.start as f64).into())
}

fn from_json(input: &Value) -> Outcome {
    let text = input.as_str().ok_or_else(|| Stop::about(input, "only strings can be parsed"))?;
    // jq also takes such numbers as `01` and `+1`.
    if let Some(number) = Number::parse(text.trim_ascii()) {
        return Ok(Value::Number(number));
    }
    json::parse_one(text).map_err(|fault| match fault.cause {
        crate::data::Cause::Syntax => Stop::new(format!(
            "{} at line {}, column {} (while parsing '{text}')",
            fault.message, fault.line, fault.column
        )),
        _ => Stop::Fatal(toolcell_sdk::Error::Limit(format!("`fromjson`: {}", fault.message))),
    })
}

fn implode(input: &Value) -> Outcome {
    let points = input.as_array().ok_or_else(|| Stop::new("implode input must be an array"))?;
    let characters = points.iter().map(|point| match point.as_f64().filter(|it| !it.is_nan()) {
        Some(number) => Ok(u32::try_from(number as i64)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER)),
        None => Err(Stop::about(point, "can't be imploded, unicode codepoint needs to be numeric")),
    });
    characters.collect::<Outcome<String>>().map(Value::from)
}

/// The number of each character at which `part` starts.
fn occurrences(text: &str, part: &str) -> Value {
    let starts = text.char_indices().enumerate();
    let found = starts.filter(|(_, (at, _))| !part.is_empty() && text[*at..].starts_with(part));
    found.map(|(number, _)| number.into()).collect()
}
