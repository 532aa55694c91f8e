//! A key's declaration, and the gate through which its value is reached.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::effects::Effects;
use crate::key::{Key, Side};
use crate::list::{Entry, List};
use crate::value::{Value, erased};
use crate::{AllowanceKind, Grant, Refusal, Setting};

/// The pure function that enforces a key. Outside this crate, nothing else sees the key's value.
pub trait Gate: Copy + 'static {
    /// What the registry's text is parsed into.
    type Value: Value;
    /// What a tool wants.
    type Question<'q>;
    /// The verdict, or the bound that applies.
    type Answer;

    /// Answers a question by what a grant holds of the key.
    fn judge(held: Held<'_, Self::Value>, question: Self::Question<'_>) -> Self::Answer;
}

/// All that must be said of a key.
pub struct Declaration<G> {
    /// The dotted name.
    pub name: &'static str,
    /// What it does to a tool's authority.
    pub side: Side,
    /// What a tool can do to the world with it.
    pub effects: Effects,
    /// What enforces it.
    pub gate: G,
    /// One sentence, which editors show.
    pub about: &'static str,
}

/// A key with its gate.
pub struct Gated<G>(Key, PhantomData<fn() -> G>);

impl<G: Gate> Gated<G> {
    /// Makes the key. In a `static`, effects that do not fit the side fail the build.
    pub const fn new(declaration: Declaration<G>) -> Self {
        let Declaration { name, side, effects, about, .. } = declaration;
        let has_effects = !effects.all().is_empty();
        match side {
            Side::Allow => assert!(has_effects, "a key that gives authority has an effect"),
            Side::Deny | Side::Bound => assert!(!has_effects, "a key that bounds has no effect"),
            Side::Entrust => {}
        }
        let key = Key {
            name,
            side,
            effects,
            about,
            opened_by: None,
            is_choice: G::Value::IS_CHOICE,
            parse: |name, written| G::Value::parse(name, written).map(erased),
            schema: G::Value::schema,
            nothing: || G::Value::nothing().map(erased),
        };
        Self(key, PhantomData)
    }

    /// Lets `toolcell allow` add to this list.
    pub(crate) const fn opened_by(mut self, kind: AllowanceKind) -> Self {
        self.0.opened_by = Some(kind);
        self
    }

    /// The key, for a capability's list of keys.
    pub const fn key(&self) -> &Key {
        &self.0
    }
}

impl<G> Deref for Gated<G> {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.0
    }
}

impl Grant {
    /// Puts a question to a key's gate.
    pub fn ask<G: Gate>(&self, key: &'static Gated<G>, question: G::Question<'_>) -> G::Answer {
        G::judge(self.held(key), question)
    }

    /// A key's values, for advice and warnings.
    pub(crate) fn held<G: Gate>(&self, key: &'static Gated<G>) -> Held<'_, G::Value> {
        Held { grant: self, key: key.key(), value: PhantomData }
    }
}

/// What one grant holds of one key: the tool's own value, and those of its ceilings.
pub struct Held<'g, V> {
    /// The grant, which words refusals.
    pub grant: &'g Grant,
    /// The key.
    pub key: &'static Key,
    value: PhantomData<&'g V>,
}

impl<V> Clone for Held<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Held<'_, V> {}

impl<'g, V: Value> Held<'g, V> {
    /// The tool's own value.
    pub fn own(self) -> Option<&'g V> {
        self.grant.own().setting(self.key).map(Setting::typed)
    }

    /// The value of each ceiling that has the key.
    pub fn ceilings(self) -> impl DoubleEndedIterator<Item = (&'g Setting, &'g V)> {
        let settings =
            self.grant.ceilings().iter().filter_map(move |layer| layer.setting(self.key));
        settings.map(|setting| (setting, setting.typed()))
    }

    /// The tool's own value if it has one, and then the ceilings'.
    pub fn values(self) -> impl Iterator<Item = &'g V> {
        self.own().into_iter().chain(self.ceilings().map(|(_, value)| value))
    }

    /// For the tool's own layer and then each ceiling, all its values of a key that accumulates.
    pub fn layers(self) -> impl Iterator<Item = Vec<(&'g Setting, &'g V)>> {
        self.grant.layers().map(move |layer| {
            layer.settings(self.key).map(|setting| (setting, setting.typed())).collect()
        })
    }

    /// Whether the tool has a value of its own, and that and every ceiling's is `enough`.
    pub fn passes(self, enough: impl Fn(&V) -> bool) -> bool {
        self.short_layers(enough).next().is_none()
    }

    /// Refuses unless it [passes](Self::passes). `wanted` completes "may not ...", and `needed` is what
    /// an admin would put in place of a value that falls short.
    pub fn require(
        self,
        wanted: &str,
        enough: impl Fn(&V) -> bool,
        needed: impl Fn(Option<&V>) -> V,
    ) -> Result<(), Refusal> {
        let obstacle = |layer| {
            let current = self.grant.layer(layer).setting(self.key).map(Setting::typed);
            self.grant.differs(layer, self.key, &needed(current))
        };
        let obstacles: Vec<_> = self.short_layers(enough).map(obstacle).collect();
        if obstacles.is_empty() { Ok(()) } else { Err(self.grant.refuse(wanted, obstacles, None)) }
    }

    /// Refuses unless it [passes](Self::passes), for a value to which an admin would add `entry`.
    pub(crate) fn require_addition(
        self,
        wanted: &str,
        entry: &str,
        enough: impl Fn(&V) -> bool,
    ) -> Result<(), Refusal> {
        let Self { grant, key, .. } = self;
        let short = self.short_layers(enough);
        let obstacles: Vec<_> = short.map(|layer| grant.lacks(layer, key, entry)).collect();
        if obstacles.is_empty() {
            return Ok(());
        }
        Err(grant.refuse(wanted, obstacles, grant.allow_command_for(key, entry)))
    }

    /// The layers whose value is not `enough`. The tool's own is 0, and is the only one that falls
    /// short by lacking the key.
    fn short_layers(self, enough: impl Fn(&V) -> bool) -> impl Iterator<Item = usize> {
        self.grant.layers().enumerate().filter_map(move |(index, layer)| {
            let value = layer.setting(self.key).map(Setting::typed);
            (!value.map_or(index > 0, &enough)).then_some(index)
        })
    }
}

impl<E: Entry> Held<'_, List<E>> {
    /// Passes if an entry `matches` in the tool's own list and in each ceiling's. `wanted` completes
    /// "may not ...", and `entry` is what an admin would add.
    pub fn require_entry(
        self,
        wanted: &str,
        entry: &str,
        matches: impl Fn(&E) -> bool,
    ) -> Result<(), Refusal> {
        self.require_addition(wanted, entry, |list| list.iter().any(&matches))
    }
}
