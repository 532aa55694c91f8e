//! The types of keys' values. A value is parsed once, when its file is read.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use serde_json::json;

use crate::{Effect, did_you_mean};

/// A value as a registry or a manifest spells it. It is read by parsers and made for messages, and no
/// grant holds it.
pub type Syntax = serde_json::Value;

/// The value of a key.
pub trait Value: Debug + PartialEq + Send + Sync + Sized + 'static {
    /// Whether it is a [`Choice`].
    const IS_CHOICE: bool = false;

    /// Reads the value of the key `name`, or says in a sentence that names the key what is wrong.
    fn parse(name: &str, written: &Syntax) -> Result<Self, String>;

    /// The JSON Schema of what [`Self::parse`] takes.
    fn schema() -> Syntax;

    /// The value as a registry would spell it.
    fn written(&self) -> Syntax;

    /// Whether this allows all that `other` does. In doubt, it does not.
    fn covers(&self, other: &Self) -> bool;

    /// The value with its secrets masked. Refusals quote it, and go to plugins and to the audit trail.
    fn shown(&self) -> Syntax {
        self.written()
    }

    /// The value that allows nothing, with which a profile takes the key away.
    fn nothing() -> Option<Self> {
        None
    }

    /// Whether a tool would lose nothing with this value.
    fn is_nothing(&self) -> bool {
        Self::nothing().as_ref() == Some(self)
    }

    /// Whether this very value has one of the effects that its key declares.
    fn has(&self, _effect: Effect) -> bool {
        !self.is_nothing()
    }

    /// What this becomes on top of the key's `earlier` value; none if it simply replaces that.
    fn over(&self, _earlier: Option<&Self>) -> Option<Self> {
        None
    }

    /// The same, where both come from named grants that one table uses.
    fn after(&self, earlier: &Self) -> Option<Self> {
        self.over(Some(earlier))
    }

    /// The entry at this place as it was written, if the value is a list with so many.
    fn entry(&self, _index: usize) -> Option<&str> {
        None
    }
}

/// A [`Value`] without its type, so that those of all keys fit in one grant.
pub(crate) trait AnyValue: Any + Debug + Send + Sync {
    fn equals(&self, other: &dyn AnyValue) -> bool;
    fn allows_all_of(&self, other: &dyn AnyValue) -> bool;
    fn allows_nothing(&self) -> bool;
    fn has_effect(&self, effect: Effect) -> bool;
    fn laid_over(&self, earlier: Option<&dyn AnyValue>) -> Option<Arc<dyn AnyValue>>;
    fn joined_to(&self, earlier: &dyn AnyValue) -> Option<Arc<dyn AnyValue>>;
    fn spelling(&self) -> Syntax;
    fn masked_spelling(&self) -> Syntax;
    fn entry_at(&self, index: usize) -> Option<&str>;
}

pub(crate) fn erased<V: Value>(value: V) -> Arc<dyn AnyValue> {
    Arc::new(value)
}

/// The value of a key whose type is `V`.
pub(crate) fn typed<V: Value>(value: &dyn AnyValue) -> &V {
    (value as &dyn Any).downcast_ref().expect("no two keys have one name")
}

impl<V: Value> AnyValue for V {
    fn equals(&self, other: &dyn AnyValue) -> bool {
        self == typed::<V>(other)
    }

    fn allows_all_of(&self, other: &dyn AnyValue) -> bool {
        self.covers(typed(other))
    }

    fn allows_nothing(&self) -> bool {
        self.is_nothing()
    }

    fn has_effect(&self, effect: Effect) -> bool {
        self.has(effect)
    }

    fn laid_over(&self, earlier: Option<&dyn AnyValue>) -> Option<Arc<dyn AnyValue>> {
        self.over(earlier.map(typed)).map(erased)
    }

    fn joined_to(&self, earlier: &dyn AnyValue) -> Option<Arc<dyn AnyValue>> {
        self.after(typed(earlier)).map(erased)
    }

    fn spelling(&self) -> Syntax {
        self.written()
    }

    fn masked_spelling(&self) -> Syntax {
        self.shown()
    }

    fn entry_at(&self, index: usize) -> Option<&str> {
        self.entry(index)
    }
}

/// A value that is one of a few words. Its order runs from the loosest to the strictest.
pub trait Choice: Copy + Ord + Debug + Send + Sync + 'static {
    /// Each word with its meaning, in that order.
    const WORDS: &'static [(&'static str, Self)];

    /// Whether it has the effects that its key declares, as all but the strictest do.
    fn has_effects(self) -> bool {
        !self.is_nothing()
    }
}

impl<C: Choice> Value for C {
    const IS_CHOICE: bool = true;

    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        let found = C::WORDS.iter().find(|(word, _)| written == *word);
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let words: Vec<&str> = C::WORDS.iter().map(|(word, _)| *word).collect();
            let hint = written.as_str().map(|word| did_you_mean(word, words.iter().copied()));
            format!("`{name}` takes one of {words:?}, not {written}.{}", hint.unwrap_or_default())
        })
    }

    fn schema() -> Syntax {
        json!({ "enum": C::WORDS.iter().map(|(word, _)| *word).collect::<Vec<_>>() })
    }

    fn written(&self) -> Syntax {
        C::WORDS.iter().find(|(_, choice)| choice == self).map(|(word, _)| *word).into()
    }

    fn covers(&self, other: &Self) -> bool {
        self <= other
    }

    fn nothing() -> Option<Self> {
        C::WORDS.last().map(|(_, choice)| *choice)
    }

    fn has(&self, _: Effect) -> bool {
        self.has_effects()
    }
}

impl Value for bool {
    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        written.as_bool().ok_or_else(|| format!("`{name}` takes true or false, not {written}"))
    }

    fn schema() -> Syntax {
        json!({ "type": "boolean" })
    }

    fn written(&self) -> Syntax {
        (*self).into()
    }

    fn covers(&self, other: &Self) -> bool {
        self >= other
    }

    fn nothing() -> Option<Self> {
        Some(false)
    }
}

/// A whole number from 1 up to `MOST`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count<const MOST: u64>(pub u64);

impl<const MOST: u64> Value for Count<MOST> {
    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        match written.as_u64() {
            Some(count) if (1..=MOST).contains(&count) => Ok(Self(count)),
            _ => Err(format!("`{name}` takes a whole number from 1 to {MOST}, not {written}")),
        }
    }

    fn schema() -> Syntax {
        json!({ "type": "integer", "minimum": 1, "maximum": MOST })
    }

    fn written(&self) -> Syntax {
        self.0.into()
    }

    fn covers(&self, other: &Self) -> bool {
        self.0 >= other.0
    }
}

/// A table with `later` laid over it name by name.
pub(crate) fn merged<T: Clone>(earlier: &[(String, T)], later: &[(String, T)]) -> Vec<(String, T)> {
    let mut table = earlier.to_vec();
    for pair in later {
        match table.iter_mut().find(|(name, _)| *name == pair.0) {
            Some(old) => old.clone_from(pair),
            None => table.push(pair.clone()),
        }
    }
    table
}

/// A value as it is written in TOML.
pub(crate) fn toml_text(value: &Syntax) -> String {
    toml::Value::try_from(value).map_or_else(|_| value.to_string(), |value| value.to_string())
}
