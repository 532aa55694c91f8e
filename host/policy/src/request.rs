//! What a plugin's manifest asks for.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::keys::{Key, KeySet, REST, Side};
use crate::value::{AnyValue, toml_text};
use crate::{Layer, did_you_mean};

/// The grant that a tool asks for. It gives nothing until an admin writes it into the registry.
#[derive(Debug, Clone, Default)]
pub struct Request {
    entries: Vec<(&'static Key, Arc<dyn AnyValue>)>,
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.lines().eq(other.lines())
    }
}

impl Request {
    /// Reads `{"fs.read": [...]}` or `{"fs": {"read": [...]}}`. Only allow-side keys can be asked for.
    pub fn parse(grant: &Map<String, Value>, keys: &KeySet) -> Result<Self, String> {
        let mut request = Self::default();
        request.collect("", grant, keys)?;
        Ok(request)
    }

    fn collect(
        &mut self,
        prefix: &str,
        table: &Map<String, Value>,
        keys: &KeySet,
    ) -> Result<(), String> {
        for (name, value) in table {
            let name = format!("{prefix}{name}");
            match (keys.find(&name), value) {
                (Some(key), _) if key.side == Side::Allow => {
                    if parts(value).iter().any(|entry| entry == REST) {
                        return Err(format!("a plugin cannot ask for \"...\" in `{name}`"));
                    }
                    let parsed = key.read(value)?;
                    if parts(value).iter().any(|entry| entry.starts_with('!')) {
                        return Err(format!("a plugin cannot ask for a negation in `{name}`"));
                    }
                    if self.entries.iter().any(|(earlier, _)| *earlier == key) {
                        return Err(format!("`{name}` is asked for twice"));
                    }
                    self.entries.push((key, parsed));
                }
                (Some(_), _) => return Err(format!("only an admin can set `{name}`")),
                (None, Value::Object(inner)) if prefix.is_empty() => {
                    self.collect(&format!("{name}."), inner, keys)?;
                }
                (None, _) => {
                    let known = keys.all().filter(|key| key.side == Side::Allow);
                    let hint = did_you_mean(&name, known.map(|key| key.name));
                    return Err(format!("there is no key `{name}` to ask for.{hint}"));
                }
            }
        }
        Ok(())
    }

    /// Each key with its value as TOML text.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.entries.iter().map(|(key, value)| (key.name, toml_text(&value.spelling())))
    }

    /// Whatever is asked for that `granted` does not hold word for word, as `key entry`.
    pub fn beyond(&self, granted: &Layer) -> Vec<String> {
        let mut beyond = Vec::new();
        for (key, value) in &self.entries {
            let held =
                granted.setting(key).map(|setting| parts(&setting.written())).unwrap_or_default();
            let new = parts(&value.spelling()).into_iter().filter(|part| !held.contains(part));
            beyond.extend(new.map(|part| format!("{} {part:?}", key.name)));
        }
        beyond
    }
}

/// The pieces of a value that can each be granted or not.
fn parts(value: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Array(entries) => entries.iter().map(text).collect(),
        Value::Object(table) => {
            table.iter().map(|(name, value)| format!("{name}: {}", text(value))).collect()
        }
        _ => vec![text(value)],
    }
}
