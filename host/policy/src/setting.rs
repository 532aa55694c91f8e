//! A key with its value, and the settings that apply together.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Source;
use crate::key::{Key, Side};
use crate::list::REST;
use crate::value::{AnyValue, Syntax, Value, toml_text, typed};

/// A key with its parsed value.
#[derive(Debug, Clone)]
pub struct Setting {
    /// The key.
    pub key: &'static Key,
    pub(crate) value: Arc<dyn AnyValue>,
    /// Where it was written.
    pub source: Source,
    /// Whether its exceptions let a file be read and not written.
    pub(crate) is_for_reading: bool,
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.says_the_same_as(other) && self.source == other.source
    }
}

impl Setting {
    pub(crate) fn new(key: &'static Key, value: Arc<dyn AnyValue>, source: Source) -> Self {
        Self { key, value, source, is_for_reading: false }
    }

    /// Whether the two differ at most in where they were written.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.key == other.key
            && self.is_for_reading == other.is_for_reading
            && (Arc::ptr_eq(&self.value, &other.value) || self.value.equals(&*other.value))
    }

    /// The value as a registry would spell it, with any secrets that it has.
    pub fn written(&self) -> Syntax {
        self.value.spelling()
    }

    /// The entries of a list, as they were written.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        (0..).map_while(|index| self.value.entry_at(index))
    }

    pub(crate) fn typed<V: Value>(&self) -> &V {
        typed(&*self.value)
    }

    /// Whether it is a list that would take in an earlier one.
    pub(crate) fn has_gap(&self) -> bool {
        self.key.side != Side::Deny && self.entries().any(|entry| entry == REST)
    }

    /// Puts the `earlier` value of the key under this one: in place of `"..."` in a list, and name by
    /// name in a table.
    pub(crate) fn lay_over(&mut self, earlier: Option<&Self>) {
        if let Some(value) = self.value.laid_over(earlier.map(|earlier| &*earlier.value)) {
            self.value = value;
        }
    }

    /// Puts the entries of an `earlier` list in front of its own. Other values merge as usual.
    pub(crate) fn join(&mut self, earlier: &Self) {
        if let Some(value) = self.value.joined_to(&*earlier.value) {
            self.value = value;
        }
    }
}

/// Shows the setting as a line of TOML, without its secrets.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.key.name, toml_text(&self.value.masked_spelling()))
    }
}

/// Where a project's own ceiling stands.
#[derive(Debug, PartialEq)]
pub(crate) struct Project {
    /// Its patterns are anchored here, which may be above the workspace.
    pub root: PathBuf,
    /// No tool may write these.
    pub files: Vec<PathBuf>,
}

/// Settings that apply together: a tool's own, or one table of a ceiling.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layer {
    pub(crate) all: Vec<Setting>,
    pub(crate) project: Option<Arc<Project>>,
}

impl Layer {
    /// Lays a later setting over the earlier ones.
    pub(crate) fn set(&mut self, setting: &Setting) {
        let mut setting = setting.clone();
        let index = self.all.iter().position(|old| old.key == setting.key);
        let replaced = index.filter(|_| setting.key.side != Side::Deny);
        setting.lay_over(replaced.map(|index| self.all.remove(index)).as_ref());
        self.all.push(setting);
    }

    /// The settings of a key: one at most, except for a list that accumulates.
    pub fn settings(&self, key: &Key) -> impl DoubleEndedIterator<Item = &Setting> {
        self.all.iter().filter(move |setting| setting.key == key)
    }

    /// The last setting of a key.
    pub fn setting(&self, key: &Key) -> Option<&Setting> {
        self.all.iter().rfind(|setting| setting.key == key)
    }

    /// The entries of a list key, in order.
    pub fn entries(&self, key: &Key) -> impl Iterator<Item = &str> {
        self.settings(key).flat_map(Setting::entries)
    }
}
