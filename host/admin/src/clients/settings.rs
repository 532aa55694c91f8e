//! A client's settings as a tree that can be changed while its comments and layout stay.

use serde_json::Value;

use super::error::{Result, SettingsError};
use super::json::JsonSettings;
use super::toml::TomlSettings;

/// Keys lead from the top of the file to a value.
pub trait Settings {
    /// The whole file's values.
    fn values(&self) -> Value;
    /// Sets a value and makes the tables on the way. The caller has ruled out anything else on the way.
    fn put(&mut self, keys: &[&str], value: &Value);
    /// Removes a value.
    fn remove(&mut self, keys: &[&str]);
    /// Adds to the end of a list that exists.
    fn push(&mut self, keys: &[&str], entry: &Value);
    /// Removes the entries of a list that `unwanted` accepts.
    fn remove_entries(&mut self, keys: &[&str], unwanted: &dyn Fn(&Value) -> bool);
    /// Whether a table or list holds neither a value nor a comment.
    fn is_blank(&self, keys: &[&str]) -> bool;
    /// The file's text.
    fn text(&self) -> String;
}

pub fn parse(text: &str, is_toml: bool) -> Result<Box<dyn Settings>> {
    Ok(if is_toml {
        Box::new(TomlSettings::parse(text)?)
    } else {
        Box::new(JsonSettings::parse(text)?)
    })
}

impl dyn Settings {
    /// The value at `keys`. It is an error if something other than a table is on the way.
    pub fn get(&self, keys: &[&str]) -> Result<Option<Value>> {
        let mut value = self.values();
        for (depth, key) in keys.iter().enumerate() {
            value = match value {
                Value::Object(mut table) => table.remove(*key).unwrap_or_default(),
                Value::Null => break,
                _ => return Err(SettingsError::NotATable(keys[..depth].join("."))),
            };
        }
        Ok(Some(value).filter(|value| !value.is_null()))
    }

    /// Sets a value, unless it is there already in whatever spelling.
    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<()> {
        if self.get(keys)?.as_ref() != Some(value) {
            self.put(keys, value);
        }
        Ok(())
    }

    /// The strings of a list, if there is one.
    pub fn list(&self, keys: &[&str]) -> Result<Option<Vec<String>>> {
        match self.get(keys)? {
            None => Ok(None),
            Some(Value::Array(entries)) => {
                Ok(Some(entries.iter().filter_map(Value::as_str).map(str::to_owned).collect()))
            }
            Some(_) => Err(SettingsError::NotAList(keys.join("."))),
        }
    }

    /// The entries of a list, of any type.
    pub fn entries(&self, keys: &[&str]) -> Result<Vec<Value>> {
        self.list(keys)?;
        Ok(self.get(keys)?.and_then(|list| list.as_array().cloned()).unwrap_or_default())
    }

    /// Adds to a list the entries that it lacks.
    pub fn extend(&mut self, keys: &[&str], entries: &[impl Into<Value> + Clone]) -> Result<()> {
        let entries: Vec<Value> = entries.iter().cloned().map(Into::into).collect();
        match (self.list(keys)?, self.entries(keys)?) {
            (None, _) if entries.is_empty() => {}
            (None, _) => self.put(keys, &entries.into()),
            (Some(_), present) => {
                for entry in entries.iter().filter(|entry| !present.contains(entry)) {
                    self.push(keys, entry);
                }
            }
        }
        Ok(())
    }

    /// Removes entries from a list, and says whether there were any.
    pub fn retract(&mut self, keys: &[&str], unwanted: &dyn Fn(&Value) -> bool) -> Result<bool> {
        let has_any = self.entries(keys)?.iter().any(unwanted);
        if has_any {
            self.remove_entries(keys, unwanted);
        }
        Ok(has_any)
    }

    /// Removes a value, and its table if that then holds nothing.
    pub fn remove_with_empty_tables(&mut self, keys: &[&str]) {
        self.remove(keys);
        let table = &keys[..keys.len() - 1];
        if self.get(table).is_ok_and(|it| it == Some(Value::Object(serde_json::Map::new()))) {
            self.remove(table);
        }
    }

    /// Removes what a removal left empty, from `keys` upwards. A file's only key stays, because clients
    /// with a file just for servers insist on it.
    pub fn prune(&mut self, keys: &[&str]) {
        for depth in (1..=keys.len()).rev() {
            let is_only_key =
                depth == 1 && self.values().as_object().is_some_and(|top| top.len() == 1);
            if is_only_key || !self.is_blank(&keys[..depth]) {
                break;
            }
            self.remove(&keys[..depth]);
        }
    }
}
