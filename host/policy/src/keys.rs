//! Every key that a grant can hold. Parsing, `explain`, plugin requests and the JSON Schema are all
//! driven by this one table.

use serde_json::Value;

use crate::{did_you_mean, fs, grant, limits};

/// The entry that stands for what a list would otherwise have been.
pub const REST: &str = "...";

/// Says what is wrong with a value, if anything is.
pub type Check<T> = fn(&T) -> Result<(), String>;

/// A key of `[defaults]` and `[tools.NAME]`.
#[derive(Debug)]
pub struct Key {
    /// The dotted name.
    pub name: &'static str,
    /// The values it takes.
    pub shape: Shape,
    /// What it does to a tool's authority.
    pub side: Side,
    /// One sentence, which editors show.
    pub about: &'static str,
}

/// The values that a key takes.
#[derive(Debug)]
pub enum Shape {
    /// A list of strings, each of which passes the check.
    List(Check<str>),
    /// One of these words, given from the loosest to the strictest.
    Choice(&'static [&'static str]),
    /// `true` or `false`.
    Flag,
    /// A whole number from 1 up to this.
    Count(u64),
    /// Anything that passes the check, with the JSON Schema that describes it.
    Other(Check<Value>, fn() -> Value),
}

/// What a key does to a tool's authority.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Gives authority, and a plugin may ask for it.
    Allow,
    /// Gives or loosens something that a plugin may not ask for.
    Entrust,
    /// A list that takes authority away. Its entries accumulate, and `!entry` lifts one.
    Deny,
    /// Bounds a call without giving it anything to reach.
    Bound,
}

/// The keys of the `fs` capability.
pub const FS: &[&Key] = fs::KEYS;
/// The keys of the `sqlite` capability.
pub const SQLITE: &[&Key] = crate::sqlite::KEYS;
/// The keys of the `native` capability.
pub const NATIVE: &[&Key] = crate::native::KEYS;
/// The keys of the `process` capability.
pub const PROCESS: &[&Key] = crate::process::KEYS;
/// The keys of the `net` capability.
pub const NET: &[&Key] = crate::net::KEYS;

const GROUPS: &[&[&Key]] = &[FS, SQLITE, NATIVE, PROCESS, NET, limits::KEYS, grant::KEYS];

/// Every key, in the order in which `explain` shows them.
pub fn all() -> impl Iterator<Item = &'static Key> {
    GROUPS.iter().flat_map(|group| group.iter().copied())
}

/// The key of this dotted name.
pub fn find(name: &str) -> Option<&'static Key> {
    all().find(|key| key.name == name)
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Key {
    /// Says what is wrong with a value for this key, if anything is.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.shape.check(self.name, value)
    }
}

impl Shape {
    pub(crate) fn check(&self, name: &str, value: &Value) -> Result<(), String> {
        match self {
            Self::List(check) => {
                let wrong = || format!("`{name}` takes a list of strings, not {value}");
                value.as_array().ok_or_else(wrong)?.iter().try_for_each(|entry| {
                    check(entry.as_str().ok_or_else(wrong)?)
                        .map_err(|fault| format!("{entry} in `{name}`: {fault}"))
                })
            }
            Self::Choice(words) => match value.as_str() {
                Some(word) if words.contains(&word) => Ok(()),
                word => {
                    let hint = word.map(|word| did_you_mean(word, words.iter().copied()));
                    let hint = hint.unwrap_or_default();
                    Err(format!("`{name}` takes one of {words:?}, not {value}.{hint}"))
                }
            },
            Self::Flag if value.is_boolean() => Ok(()),
            Self::Flag => Err(format!("`{name}` takes true or false, not {value}")),
            Self::Count(most) => match value.as_u64() {
                Some(count) if (1..=*most).contains(&count) => Ok(()),
                _ => Err(format!("`{name}` takes a whole number from 1 to {most}, not {value}")),
            },
            Self::Other(check, _) => check(value).map_err(|fault| format!("`{name}`: {fault}")),
        }
    }
}
