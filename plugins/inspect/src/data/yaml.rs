//! YAML with merge keys.

mod events;

use std::collections::HashMap;

use super::store::Store;
use super::{Cause, Fault, number};
use crate::value::{Map, Text, Value, write};
use events::{Event, Failure, Properties, Receiver};

const MAX_DEPTH: usize = 256;
/// A list or mapping that is a key becomes its JSON, and a few aliases of aliases can stand for
/// billions of values.
const MAX_KEY_BYTES: usize = 16 << 10;

/// The tags that say no more than JSON's own types do.
const PLAIN_TAGS: [&str; 9] =
    ["!", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge"];

/// A line and a column.
type Place = (usize, usize);

/// Every document of a stream. An alias shares its anchor's value.
///
/// The standard allows things that libyaml refuses, such as a dot in an anchor. libyaml, which most
/// programs use, allows things that the standard does not, such as a flow list indented with tabs. A
/// text is good if either reads it.
pub fn parse(text: &str, keeps: bool) -> Result<Vec<Value>, Fault> {
    let build = |read: fn(&str, Receiver) -> Result<(), Failure>| {
        let (documents, anchors, open) = Default::default();
        let mut builder = Builder { store: &mut Store::new(keeps), documents, anchors, open };
        read(text, &mut |event, start| builder.take(event, start))?;
        Ok(builder.documents)
    };
    let first = match build(events::standard) {
        Ok(documents) => return Ok(documents),
        Err(Failure::Receiver(fault)) => return Err(fault),
        Err(Failure::Parser(fault)) => fault,
    };
    build(events::libyaml).map_err(|failure| match failure {
        Failure::Receiver(fault) => fault,
        // It got past what the first took for a fault. At the very end, it only found something unclosed.
        Failure::Parser(fault) if (first.line + 1..=text.lines().count()).contains(&fault.line) => {
            fault
        }
        Failure::Parser(_) => first,
    })
}

struct Builder<'a> {
    store: &'a mut Store,
    documents: Vec<Value>,
    anchors: HashMap<usize, Value>,
    open: Vec<Open>,
}

/// A sequence or mapping whose end has not come yet.
struct Open {
    properties: Properties,
    start: Place,
    /// Whether its values are wanted. To find faults, only those of keys and anchors are.
    keeps: bool,
    contents: Contents,
}

enum Contents {
    Sequence(Vec<Value>),
    Mapping(Mapping),
}

#[derive(Default)]
struct Mapping {
    own: Map,
    merged: Map,
    /// The key that waits for its value, and whether it is an unquoted `<<`.
    key: Option<(Text, Place, bool)>,
}

impl Builder<'_> {
    fn take(&mut self, event: Event, start: Place) -> Result<(), Fault> {
        match event {
            Event::Sequence(properties) => {
                self.start(Contents::Sequence(Vec::new()), properties, start)
            }
            Event::Mapping(properties) => {
                self.start(Contents::Mapping(Mapping::default()), properties, start)
            }
            Event::End => {
                let Some(Open { properties, start, contents, .. }) = self.open.pop() else {
                    return Ok(());
                };
                let value = match contents {
                    Contents::Sequence(items) => items.into(),
                    Contents::Mapping(Mapping { own, merged, .. }) if merged.is_empty() => {
                        own.into()
                    }
                    Contents::Mapping(Mapping { own, mut merged, .. }) => {
                        merged.extend(own);
                        merged.into()
                    }
                };
                self.finish(value, properties, start, false)
            }
            Event::Scalar { text, is_plain, properties } => {
                let is_typed = match properties.tag.as_deref() {
                    Some("!" | "!!str") => false,
                    tag => is_plain || tag.is_some_and(|tag| PLAIN_TAGS.contains(&tag)),
                };
                let value = is_typed.then(|| typed(text)).flatten().unwrap_or_else(|| text.into());
                self.finish(value, properties, start, is_typed && text == "<<")
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor).cloned() {
                None => Err(fault(start, "an alias is inside its own anchor")),
                Some(value) if self.open.len() + value.depth() > MAX_DEPTH => Err(too_deep(start)),
                Some(value) => {
                    self.store.count_shared(1).map_err(|limit| too_large(start, limit))?;
                    self.place(value, start, false)
                }
            },
        }
    }

    /// Whether the next value is wanted.
    fn keeps(&self) -> bool {
        self.open.last().map_or(self.store.keeps, |parent| {
            parent.keeps || matches!(parent.contents, Contents::Mapping(Mapping { key: None, .. }))
        })
    }

    fn start(
        &mut self,
        contents: Contents,
        properties: Properties,
        start: Place,
    ) -> Result<(), Fault> {
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(start));
        }
        let keeps = properties.anchor != 0 || self.keeps();
        self.open.push(Open { properties, start, keeps, contents });
        Ok(())
    }

    /// Takes a value that is whole. One with a tag becomes an object whose only key is the tag.
    fn finish(
        &mut self,
        mut value: Value,
        Properties { anchor, tag }: Properties,
        start: Place,
        merges: bool,
    ) -> Result<(), Fault> {
        // A key is counted when it is made.
        let is_held = anchor != 0
            || self.open.last().map_or(self.store.keeps, |parent| {
                parent.keeps
                    && !matches!(parent.contents, Contents::Mapping(Mapping { key: None, .. }))
            });
        let count = |store: &mut Store, value: &Value| match is_held {
            true => store.count(value).map_err(|limit| too_large(start, limit)),
            false => Ok(()),
        };
        count(self.store, &value)?;
        if let Some(tag) = tag.filter(|tag| !PLAIN_TAGS.contains(&&**tag)) {
            value = Map::from_iter([(self.store.key(&tag), value)]).into();
            count(self.store, &value)?;
        }
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        self.place(value, start, merges)
    }

    fn place(&mut self, value: Value, start: Place, merges: bool) -> Result<(), Fault> {
        let Some(Open { keeps, contents, .. }) = self.open.last_mut() else {
            self.documents.extend(self.store.keeps.then_some(value));
            return Ok(());
        };
        let mapping = match contents {
            Contents::Mapping(mapping) => mapping,
            Contents::Sequence(items) => {
                items.extend(keeps.then_some(value));
                return Ok(());
            }
        };
        let Some((key, key_start, is_merge_key)) = mapping.key.take() else {
            mapping.key = Some((key_of(&value, start, self.store)?, start, merges));
            return Ok(());
        };
        let sources = value.as_array().unwrap_or(std::slice::from_ref(&value));
        if is_merge_key && sources.iter().all(|source| matches!(source, Value::Object(_))) {
            // A mapping's own keys win over merged ones, and earlier merges over later ones.
            for source in sources.iter().filter(|_| *keeps) {
                let Value::Object(members) = source else { continue };
                self.store.count_shared(members.len()).map_err(|limit| too_large(start, limit))?;
                for (key, value) in members.iter() {
                    mapping.merged.entry(key.clone()).or_insert_with(|| value.clone());
                }
            }
        } else if mapping
            .own
            .insert(key.clone(), if *keeps { value } else { Value::Null })
            .is_some()
        {
            return Err(fault(key_start, format!("duplicate key {}", Value::String(key))));
        }
        Ok(())
    }
}

/// JSON's keys are strings, so any other key becomes its JSON.
fn key_of(value: &Value, start: Place, store: &mut Store) -> Result<Text, Fault> {
    if let Some(text) = value.as_str() {
        return Ok(store.key(text));
    }
    let too_long =
        format!("a key is over {} KB long, with its aliases written out", MAX_KEY_BYTES >> 10);
    let text = write::within(value, MAX_KEY_BYTES);
    Ok(store.key(&text.map_err(|_| fault(start, too_long).of(Cause::Depth))?))
}

/// The value of an unquoted scalar, unless it is a string.
fn typed(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => number(&text.replace('.', "")),
        // `0644` is octal to some readers and decimal to others, so it stays as it was written.
        _ if matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) => None,
        _ if unsigned.starts_with(|it: char| it.is_ascii_digit() || it == '.') => number(text),
        _ => None,
    }
}

fn fault((line, column): Place, message: impl ToString) -> Fault {
    Fault { line, column, message: message.to_string(), cause: Cause::Syntax }
}

fn too_deep(place: Place) -> Fault {
    fault(place, format!("nested over {MAX_DEPTH} levels deep")).of(Cause::Depth)
}

fn too_large(place: Place, limit: String) -> Fault {
    fault(place, limit).of(Cause::Size)
}
