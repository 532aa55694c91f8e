//! The values that data files hold and that filters work on: those of JSON, ordered as jq orders them.
//!
//! `serde_json::Value` would not do: it cannot share its parts, which YAML's aliases and jq's updates
//! rely on, and it has no NaN or infinity.

mod number;
pub mod write;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::ops::Deref;
use std::rc::Rc;

use indexmap::IndexMap;
pub use number::Number;

/// Values are compared, printed and dropped by recursion, so none may be nested deeper than this.
pub const MAX_DEPTH: usize = 1000;

/// A value. A copy shares its parts with the original until one of them changes.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Nested<Vec<Value>>),
    Object(Nested<Map>),
}

/// An object's members, in the order in which they came.
pub type Map = IndexMap<Text, Value, BuildHasherDefault<DefaultHasher>>;

/// A shared string.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Rc<String>);

impl Text {
    pub fn push(&mut self, more: &str) {
        Rc::make_mut(&mut self.0).push_str(more);
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(Rc::new(text.to_owned()))
    }
}

/// The shared contents of an array or object, with the most levels that they may have.
#[derive(Clone)]
pub struct Nested<T>(Rc<(T, usize)>);

impl<T: Clone> Nested<T> {
    /// The contents, for a change that puts in values of at most `depth` levels.
    pub fn edit(&mut self, depth: usize) -> &mut T {
        let (contents, levels) = Rc::make_mut(&mut self.0);
        *levels = (*levels).max(depth + 1);
        contents
    }

    /// The most levels that one of its values may have.
    pub fn inner_depth(&self) -> usize {
        self.0.1 - 1
    }
}

impl<T> Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

impl Value {
    /// An object with these members.
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        members.into_iter().map(|(key, value)| (key.into(), value)).collect::<Map>().into()
    }

    /// At least as many levels of arrays and objects as it has.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(items) => items.0.1,
            Self::Object(members) => members.0.1,
            _ => 0,
        }
    }

    /// The name of its type.
    pub fn kind(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) => 2,
            Self::String(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number.as_f64()) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// An object's value for a key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(key) } else { None }
    }

    /// Whether one is a copy of the other. Two arrays or objects that were made apart are not.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(left), Self::Array(right)) => Rc::ptr_eq(&left.0, &right.0),
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(&left.0, &right.0),
            _ => self.rank() == other.rank() && self.order(other).is_eq(),
        }
    }

    /// The order for sorting. Objects go by their sorted keys, and then by the values for those.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.order(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => {
                first_difference(left.iter().zip(right.iter())).then(left.len().cmp(&right.len()))
            }
            (Self::Object(left), Self::Object(right)) => {
                let keys = sorted_keys(left);
                let pairs = keys.iter().map(|key| (&left[*key], &right[*key]));
                keys.cmp(&sorted_keys(right)).then_with(|| first_difference(pairs))
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

pub fn sorted_keys(members: &Map) -> Vec<&Text> {
    let mut keys: Vec<_> = members.keys().collect();
    keys.sort_unstable();
    keys
}

fn first_difference<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Ordering {
    pairs.map(|(left, right)| left.order(right)).find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(left), Self::Array(right)) => self.is_copy_of(other) || **left == **right,
            (Self::Object(left), Self::Object(right)) => {
                self.is_copy_of(other) || **left == **right
            }
            _ => self.is_copy_of(other) && !self.as_f64().is_some_and(f64::is_nan),
        }
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Self {
        Self::Bool(boolean)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(Number::Float(number))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        (count as f64).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(Text(Rc::new(text)))
    }
}

impl From<Vec<Self>> for Value {
    fn from(mut items: Vec<Self>) -> Self {
        items.shrink_to_fit();
        let depth = items.iter().map(Self::depth).max().unwrap_or(0);
        Self::Array(Nested(Rc::new((items, depth + 1))))
    }
}

impl From<Map> for Value {
    fn from(mut members: Map) -> Self {
        members.shrink_to_fit();
        let depth = members.values().map(Self::depth).max().unwrap_or(0);
        Self::Object(Nested(Rc::new((members, depth + 1))))
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
