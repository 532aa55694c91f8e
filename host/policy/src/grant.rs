//! What one tool may do: its own settings, and the ceilings that a request must also pass.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use crate::document::Project;
use crate::keys::{Key, Shape, Side};
use crate::refusal::Addressee;
use crate::{Allowance, Document, Refusal, Setting};

const APPROVAL: Key = Key {
    name: "approval",
    shape: Shape::Choice(&["auto", "once", "always"]),
    side: Side::Bound,
    about: "Whether a person is asked before the tool runs.",
};

pub(crate) const SETTINGS: Key = Key {
    name: "settings",
    shape: Shape::Other(
        |value| value.as_object().map(drop).ok_or_else(|| format!("takes a table, not {value}")),
        || json!({ "type": "object" }),
    ),
    side: Side::Entrust,
    about: "A table that is handed to the tool.",
};

pub(crate) const PLUGIN: Key = Key {
    name: "plugin",
    shape: Shape::Other(
        |value| value.as_str().map(drop).ok_or_else(|| format!("takes a name, not {value}")),
        || json!({ "type": "string" }),
    ),
    side: Side::Entrust,
    about: "The custom plugin to which this tool's grant is bound.",
};

pub(crate) const KEYS: &[&Key] = &[&APPROVAL, &SETTINGS, &PLUGIN];

/// Whether a person is asked before a tool runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// Nobody is asked.
    Auto,
    /// Once per client, tool and plugin digest.
    Once,
    /// Before every call.
    Always,
}

/// Settings that apply together: a tool's own, or one table of a ceiling.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layer {
    settings: Vec<Setting>,
    pub(crate) project: Option<Arc<Project>>,
}

impl Layer {
    /// Lays a later setting over the earlier ones.
    pub(crate) fn set(&mut self, setting: &Setting) {
        let mut setting = setting.clone();
        let index = self.settings.iter().position(|old| old.key == setting.key);
        let replaced = index.filter(|_| setting.key.side != Side::Deny);
        setting.lay_over(replaced.map(|index| self.settings.remove(index).value));
        self.settings.push(setting);
    }

    /// The settings of a key: one at most, except for a list that accumulates.
    pub fn settings(&self, key: &Key) -> impl DoubleEndedIterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.key == key)
    }

    /// The last setting of a key.
    pub fn setting(&self, key: &Key) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.key == key)
    }

    /// The entries of a list key, in order.
    pub fn entries(&self, key: &Key) -> impl Iterator<Item = &str> {
        self.settings(key).flat_map(Setting::entries)
    }
}

/// What one tool may do.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub(crate) addressee: Addressee,
    own: Layer,
    ceilings: Vec<Layer>,
    /// What the user has allowed the tool in one workspace or another, until its own is known.
    local: Vec<(Allowance, Vec<Setting>)>,
}

impl Grant {
    pub(crate) fn new(addressee: Addressee, own: Layer, bound: Layer) -> Self {
        let ceilings = if bound.settings.is_empty() { Vec::new() } else { vec![bound] };
        Self { addressee, own, ceilings, local: Vec::new() }
    }

    /// Adds the settings that an `[[allow]]` table amounts to for this tool.
    pub(crate) fn allow(&mut self, allowance: &Allowance, settings: Vec<Setting>) {
        match allowance.workspace {
            Some(_) => self.local.push((allowance.clone(), settings)),
            None => settings.iter().for_each(|setting| self.own.set(setting)),
        }
    }

    /// This grant, with what the user has allowed in this workspace.
    #[must_use]
    pub fn in_workspace(mut self, workspace: &Path) -> Self {
        for (allowance, settings) in std::mem::take(&mut self.local) {
            if allowance.workspace.as_deref() == Some(workspace) {
                settings.iter().for_each(|setting| self.own.set(setting));
            }
        }
        self.addressee.workspace = Some(workspace.to_owned());
        self
    }

    /// This grant, held to one more ceiling.
    #[must_use]
    pub fn under(mut self, ceiling: &Document) -> Self {
        let tables = [Some(&ceiling.tables.defaults), ceiling.tables.tools.get(self.tool())];
        for settings in tables.into_iter().flatten().filter(|settings| !settings.is_empty()) {
            self.ceilings
                .push(Layer { settings: settings.clone(), project: ceiling.project.clone() });
        }
        self
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.addressee.tool
    }

    /// What the registry gives. An absent allow-side key gives nothing.
    pub fn own(&self) -> &Layer {
        &self.own
    }

    /// What a request must also pass. An absent key says nothing.
    pub fn ceilings(&self) -> &[Layer] {
        &self.ceilings
    }

    /// The tool's own layer, then the ceilings.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        std::iter::once(&self.own).chain(&self.ceilings)
    }

    /// Whether a list key allows anything at all: it has entries, and no ceiling has it empty.
    pub fn gives(&self, key: &Key) -> bool {
        let mut bounds = self.ceilings.iter().filter_map(|layer| layer.setting(key));
        // A client's hints are drawn up before the workspace is known, and must not promise too much.
        let mut local = self.local.iter().flat_map(|(_, settings)| settings);
        (self.own.entries(key).next().is_some() || local.any(|setting| setting.key == key))
            && bounds.all(|bound| bound.entries().count() > 0)
    }

    /// Passes if an entry of an allow list `matches`, in the tool's own layer and in each ceiling that
    /// has the key. `wanted` completes "may not ...", and `entry` is what an admin would add.
    pub fn require(
        &self,
        key: &'static Key,
        wanted: &str,
        entry: &str,
        matches: impl Fn(&str) -> bool,
    ) -> Result<(), Refusal> {
        let short = self.short_layers(key, |setting| setting.entries().any(&matches));
        let obstacles: Vec<_> = short.map(|layer| self.lacks(layer, key, entry)).collect();
        if obstacles.is_empty() {
            return Ok(());
        }
        Err(self.refuse(wanted, obstacles, self.allow_command_for(key, entry)))
    }

    /// The layers whose setting of an allow-side key is not `enough`. The tool's own layer is 0, and
    /// is the only one that falls short by lacking the key.
    pub(crate) fn short_layers(
        &self,
        key: &'static Key,
        enough: impl Fn(&Setting) -> bool,
    ) -> impl Iterator<Item = usize> {
        self.layers().enumerate().filter_map(move |(index, layer)| {
            (!layer.setting(key).map_or(index > 0, &enough)).then_some(index)
        })
    }

    /// The layer at this place among [`Self::layers`].
    pub(crate) fn layer(&self, index: usize) -> &Layer {
        index.checked_sub(1).map_or(&self.own, |index| &self.ceilings[index])
    }

    /// The strictest setting of a choice key, among the grant and its ceilings.
    pub fn strictest(&self, key: &Key) -> Option<&Setting> {
        let words = if let Shape::Choice(words) = key.shape { words } else { &[] };
        let settings = self.layers().filter_map(|layer| layer.setting(key));
        settings.max_by_key(|setting| words.iter().position(|&word| setting.value == word))
    }

    /// Whether a person is asked first, and the setting that says so.
    pub fn approval(&self) -> (Approval, Option<&Setting>) {
        let setting = self.strictest(&APPROVAL);
        let level = match setting.and_then(|setting| setting.value.as_str()) {
            Some("always") => Approval::Always,
            Some("once") => Approval::Once,
            _ => Approval::Auto,
        };
        (level, setting)
    }

    /// The table that is handed to the tool, as JSON.
    pub fn tool_settings(&self) -> String {
        self.own.setting(&SETTINGS).map_or_else(|| "{}".to_owned(), |table| table.value.to_string())
    }
}
