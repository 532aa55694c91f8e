//! YAML 1.2 with merge keys. Tags other than `!!str` are ignored, as applications define their own.

use std::collections::HashMap;

use jaq_json::{Map, Val};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use super::{Fault, number};

/// Values are printed and dropped recursively, so their depth must be bounded.
const MAX_DEPTH: usize = 256;
/// A key is hashed whole, and a few aliases of aliases can stand for billions of values.
const MAX_KEY_VALUES: usize = 1000;

/// A value, measured as if its aliases were written out.
#[derive(Clone)]
struct Node {
    value: Val,
    start: Marker,
    depth: usize,
    values: usize,
}

/// A sequence or mapping whose end has not come yet. A mapping's keys and values alternate.
struct Open {
    anchor: usize,
    start: Marker,
    items: Vec<Node>,
}

/// Every document of a stream. An alias shares its anchor's value, so it costs no memory.
pub fn parse(text: &str) -> Result<Vec<Val>, Fault> {
    let mut documents = Vec::new();
    let mut anchors = HashMap::<usize, Node>::new();
    let mut open: Vec<Open> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| fault(*error.marker(), error.info()))?;
        let too_deep = || fault(span.start, format!("nested over {MAX_DEPTH} levels deep"));
        let (node, anchor) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(too_deep());
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push(Open { anchor, start: span.start, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { anchor, start, items }) = open.pop() else { continue };
                let depth = 1 + items.iter().map(|item| item.depth).max().unwrap_or(0);
                let values = items.iter().map(|item| item.values).fold(1, usize::saturating_add);
                let value = match event {
                    Event::MappingEnd => mapping(&items)?,
                    _ => items.into_iter().map(|item| item.value).collect(),
                };
                (Node { value, start, depth, values }, anchor)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_string =
                    style != ScalarStyle::Plain || tag.is_some_and(|it| it.suffix == "str");
                let typed = if is_string { None } else { plain_scalar(&text) };
                let value = typed.unwrap_or_else(|| text.into_owned().into());
                (Node { value, start: span.start, depth: 0, values: 1 }, anchor)
            }
            Event::Alias(anchor) => match anchors.get(&anchor) {
                None => return Err(fault(span.start, "an alias is inside its own anchor")),
                Some(node) if open.len() + node.depth > MAX_DEPTH => return Err(too_deep()),
                Some(node) => (Node { start: span.start, ..node.clone() }, 0),
            },
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.items.push(node),
            None => documents.push(node.value),
        }
    }
    Ok(documents)
}

/// A mapping's own keys win over merged ones, and earlier merges over later ones.
fn mapping(items: &[Node]) -> Result<Val, Fault> {
    let merge_key = Val::from("<<".to_owned());
    let (mut own, mut all) = (Map::default(), Map::default());
    for [Node { value: key, start, values, .. }, Node { value, .. }] in items.as_chunks().0 {
        if *values > MAX_KEY_VALUES {
            return Err(fault(*start, format!("a key is made of over {MAX_KEY_VALUES} values")));
        }
        let merged = match value {
            Val::Arr(values) => values.as_slice(),
            value => std::slice::from_ref(value),
        };
        if *key == merge_key && merged.iter().all(|value| matches!(value, Val::Obj(_))) {
            let objects =
                merged.iter().filter_map(|it| if let Val::Obj(it) = it { Some(it) } else { None });
            for (key, value) in objects.flat_map(|object| object.iter()) {
                all.entry(key.clone()).or_insert_with(|| value.clone());
            }
        } else if own.insert(key.clone(), value.clone()).is_some() {
            return Err(fault(*start, format!("duplicate key {key}")));
        }
    }
    all.extend(own);
    Ok(Val::obj(all))
}

/// The value of an unquoted scalar, unless it is a string.
fn plain_scalar(text: &str) -> Option<Val> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Val::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        ".inf" | ".Inf" | ".INF" | "+.inf" => Some(f64::INFINITY.into()),
        "-.inf" | "-.Inf" | "-.INF" => Some(f64::NEG_INFINITY.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        // `0644` is octal to some readers and decimal to others, so it stays as it was written.
        _ if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => None,
        _ if text.contains(|character: char| character.is_ascii_digit()) => number(text),
        _ => None,
    }
}

fn fault(marker: Marker, message: impl ToString) -> Fault {
    Fault { line: marker.line(), column: marker.col() + 1, message: message.to_string() }
}
