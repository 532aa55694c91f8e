//! The memory that a file's values take.

use std::collections::HashSet;

use crate::value::{Number, Text, Value};

/// The most that they may take. With the text and what a filter makes, it fits a call's 1,024 MB.
const MAX_MB: usize = 640;
/// How many different keys are shared. Beyond that, a file's keys are probably data.
const SHARED_KEYS: usize = 10_000;

/// Counts what is read, as an estimate of its bytes in WebAssembly's memory.
pub struct Store {
    /// Whether the values are wanted, or only the faults.
    pub keeps: bool,
    bytes: usize,
    keys: HashSet<Text>,
}

impl Store {
    pub fn new(keeps: bool) -> Self {
        Self { keeps, bytes: 0, keys: HashSet::new() }
    }

    /// A key, which shares its memory with those that are spelt alike.
    pub fn key(&mut self, text: &str) -> Text {
        if let Some(key) = self.keys.get(text) {
            return key.clone();
        }
        let key = Text::from(text);
        if self.keys.len() < SHARED_KEYS {
            self.keys.insert(key.clone());
        }
        self.bytes += if self.keeps { 40 + text.len() } else { 0 };
        key
    }

    /// Counts a value and its place in an array or object, but not the values inside it.
    pub fn count(&mut self, value: &Value) -> Result<(), String> {
        self.count_bytes(match value {
            Value::Number(Number::Written(_)) => 104,
            Value::String(text) => 80 + text.len(),
            Value::Array(_) => 80,
            Value::Object(_) => 136,
            _ => 40,
        })
    }

    /// Counts places for values that are shared with others.
    pub fn count_shared(&mut self, values: usize) -> Result<(), String> {
        self.count_bytes(values.saturating_mul(40))
    }

    fn count_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_MB << 20 {
            return Err(format!("its values take more than the limit of {MAX_MB} MB of memory"));
        }
        Ok(())
    }
}
