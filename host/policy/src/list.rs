//! Lists, in which the entry `"..."` stands for what the list would otherwise have been.

use std::fmt::Debug;
use std::sync::Arc;

use serde_json::json;

use crate::value::{Syntax, Value};

/// The entry that stands for what a list would otherwise have been.
pub const REST: &str = "...";

/// What one string of a [`List`] means.
pub trait Entry: Debug + Send + Sync + Sized + 'static {
    /// Reads the string, or says what is wrong with it.
    fn parse(text: &str) -> Result<Self, String>;

    /// Whether this allows all that an entry of another spelling does. In doubt, it does not.
    fn covers(&self, _other: &Self) -> bool {
        false
    }
}

/// A list of strings, each of which means an `E`.
pub type List<E> = ListOf<Spelt<E>>;

/// An entry, with its spelling for messages.
#[derive(Debug)]
pub struct Spelt<E> {
    /// As it was written.
    pub text: Box<str>,
    /// What it means.
    pub meaning: E,
}

impl<E> PartialEq for Spelt<E> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// A member of a list, which need not be a string.
pub trait Member: Value {
    /// What the members are, as the words that complete "a list of ...".
    const PLURAL: &'static str;

    /// What stands for it where a list's entries are shown one by one.
    fn text(&self) -> &str;
}

impl<E: Entry> Member for Spelt<E> {
    const PLURAL: &'static str = "strings";

    fn text(&self) -> &str {
        &self.text
    }
}

impl<E: Entry> Value for Spelt<E> {
    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        let wrong = || format!("`{name}` takes a list of strings, not one with {written}");
        let text = written.as_str().ok_or_else(wrong)?;
        let meaning = E::parse(text).map_err(|fault| format!("{written} in `{name}`: {fault}"))?;
        Ok(Self { text: text.into(), meaning })
    }

    fn schema() -> Syntax {
        json!({ "type": "string" })
    }

    fn written(&self) -> Syntax {
        self.text().into()
    }

    fn covers(&self, other: &Self) -> bool {
        self == other || self.meaning.covers(&other.meaning)
    }
}

/// A list of any members. A gap is a `"..."` that has not been filled yet.
#[derive(Debug, PartialEq)]
pub struct ListOf<M>(Vec<Option<Arc<M>>>);

impl<M: Member> ListOf<M> {
    /// The list that adds one member to whatever is there.
    pub(crate) fn adding(member: M) -> Self {
        Self(vec![None, Some(member.into())])
    }

    /// The members, in order.
    pub fn members(&self) -> impl Iterator<Item = &M> {
        self.0.iter().flatten().map(|member| &**member)
    }

    fn spelt_by(&self, spell: fn(&M) -> Syntax) -> Syntax {
        self.0.iter().map(|member| member.as_deref().map_or_else(|| REST.into(), spell)).collect()
    }
}

impl<E: Entry> List<E> {
    /// What the entries mean, in order.
    pub fn iter(&self) -> impl Iterator<Item = &E> {
        self.members().map(|entry| &entry.meaning)
    }
}

impl<M: Member> Value for ListOf<M> {
    fn parse(name: &str, written: &Syntax) -> Result<Self, String> {
        let wrong = || {
            // A member that is no string may hold a secret, so only other values are quoted.
            let found = (M::schema()["type"] == "string").then(|| format!(", not {written}"));
            format!("`{name}` takes a list of {}{}", M::PLURAL, found.unwrap_or_default())
        };
        let members = written.as_array().ok_or_else(wrong)?.iter().map(|member| {
            (member != REST).then(|| M::parse(name, member).map(Arc::new)).transpose()
        });
        members.collect::<Result<_, _>>().map(Self)
    }

    fn schema() -> Syntax {
        let member = M::schema();
        match member["type"] == "string" {
            true => json!({ "type": "array", "items": member }),
            false => json!({ "type": "array", "items": { "anyOf": [member, { "const": REST }] } }),
        }
    }

    fn written(&self) -> Syntax {
        self.spelt_by(M::written)
    }

    fn shown(&self) -> Syntax {
        self.spelt_by(M::shown)
    }

    fn covers(&self, other: &Self) -> bool {
        other.members().all(|narrow| self.members().any(|wide| wide.covers(narrow)))
    }

    fn nothing() -> Option<Self> {
        Some(Self(Vec::new()))
    }

    fn over(&self, earlier: Option<&Self>) -> Option<Self> {
        let gap = self.0.iter().position(Option::is_none)?;
        let earlier = earlier.into_iter().flat_map(|list| &list.0);
        let kept = earlier.filter(|old| old.is_none() || !self.0.contains(old));
        let later = self.0[gap..].iter().filter(|member| member.is_some());
        Some(Self(self.0[..gap].iter().chain(kept).chain(later).cloned().collect()))
    }

    fn after(&self, earlier: &Self) -> Option<Self> {
        let kept = earlier.0.iter().filter(|old| !self.0.contains(old));
        Some(Self(kept.chain(&self.0).cloned().collect()))
    }

    fn entry(&self, index: usize) -> Option<&str> {
        Some(self.0.get(index)?.as_deref().map_or(REST, M::text))
    }
}
