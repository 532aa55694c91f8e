//! A key without the type of its value: what the parser, profiles and messages know of it.

use std::sync::Arc;

use crate::AllowanceKind;
use crate::effects::Effects;
use crate::value::{AnyValue, Syntax};

pub(crate) type Parsed = Result<Arc<dyn AnyValue>, String>;

/// A key of `[defaults]` and `[tools.NAME]`. Only a declaration with effects and a gate makes one.
#[derive(Debug)]
pub struct Key {
    /// The dotted name.
    pub name: &'static str,
    /// What it does to a tool's authority.
    pub side: Side,
    /// What a tool can do to the world with it.
    pub effects: Effects,
    /// One sentence, which editors show.
    pub about: &'static str,
    /// The kind of `toolcell allow` that adds to it.
    pub(crate) opened_by: Option<AllowanceKind>,
    pub(crate) is_choice: bool,
    pub(crate) parse: fn(&str, &Syntax) -> Parsed,
    pub(crate) schema: fn() -> Syntax,
    pub(crate) nothing: fn() -> Option<Arc<dyn AnyValue>>,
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

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Key {
    /// Says what is wrong with a value for this key, if anything is.
    pub fn check(&self, value: &Syntax) -> Result<(), String> {
        self.read(value).map(drop)
    }

    pub(crate) fn read(&self, value: &Syntax) -> Parsed {
        (self.parse)(self.name, value)
    }
}
