//! The stack of documents from which grants are made.

use std::sync::Arc;

use crate::document::Tables;
use crate::fs::{READ, WRITE};
use crate::grant::PLUGIN;
use crate::keys::{Key, REST, Shape, Side};
use crate::refusal::Addressee;
use crate::{Document, Grant, HistoryLimits, Layer, PluginRule, Profile, Setting, Source};

/// A tool, as policy knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ToolId<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// The name of its plugin in the custom-tool directory; none for a built-in.
    pub custom_plugin: Option<&'a str>,
}

/// The built-in registry, the user's file over it, and the ceilings.
#[derive(Debug, Clone, PartialEq)]
pub struct Registry {
    /// The embedded default.
    pub built_in: Arc<Document>,
    /// The user's file; empty if there is none.
    pub user: Document,
    /// Where the user's file is or would be, which refusals name.
    pub user_file: Arc<str>,
    /// The organisation's ceiling and each `--ceiling`.
    pub ceilings: Vec<Document>,
}

impl Registry {
    pub(crate) fn documents(&self) -> impl DoubleEndedIterator<Item = &Document> {
        [&*self.built_in, &self.user].into_iter()
    }

    /// The tool's grant under a profile, held to the registry's ceilings.
    pub fn grant(&self, profile: &Profile, tool: ToolId<'_>) -> Grant {
        let bound = self.bound_plugin(profile, tool.name).and_then(|plugin| plugin.value.as_str());
        let is_bound = tool.custom_plugin.is_none() || bound == tool.custom_plugin;
        // Any plugin could take a tool's name, so a table that does not name the plugin is a ceiling.
        let (mut own, mut unbound) = (Layer::default(), Layer::default());
        let levels = self.levels(profile);
        for level in &levels {
            level.iter().flat_map(|tables| &tables.defaults).for_each(|setting| own.set(setting));
            for setting in level.iter().filter_map(|tables| tables.tools.get(tool.name)).flatten() {
                if is_bound {
                    own.set(setting);
                } else if setting.key.side != Side::Entrust
                    || matches!(setting.key.shape, Shape::Choice(_))
                {
                    // Until the table has a list of its own, "..." is what the tool has anyway.
                    let mut setting = setting.clone();
                    if setting.key.side != Side::Deny
                        && setting.entries().any(|entry| entry == REST)
                    {
                        let earlier = unbound.setting(setting.key).or(own.setting(setting.key));
                        setting.lay_over(earlier.map(|earlier| earlier.value.clone()));
                    }
                    unbound.set(&setting);
                }
            }
        }
        let addressee = self.addressee(profile, tool, &levels, &own, is_bound);
        let added = self.added_directories(&own);
        let allowed: Vec<_> = (self.user.allowances.iter())
            .map(|allowance| (allowance, allowance.settings_for(tool, &addressee.openings)))
            .collect();
        added.iter().for_each(|setting| own.set(setting));
        let mut grant = Grant::new(addressee, own, unbound);
        for (allowance, settings) in
            allowed.into_iter().filter(|(_, settings)| !settings.is_empty())
        {
            grant.allow(allowance, settings);
        }
        self.ceilings.iter().fold(grant, Grant::under)
    }

    /// What `--add-dir` adds: wherever the tool has the workspace, it has those directories too.
    fn added_directories(&self, own: &Layer) -> Vec<Setting> {
        let added = &self.user.added_directories;
        let lists = [&READ, &WRITE].into_iter().filter_map(|key| own.setting(key));
        lists
            .filter(|_| !added.is_empty())
            .filter(|list| {
                list.entries().any(|entry| entry.trim_end_matches('/') == "${workspace}")
            })
            .map(|list| {
                let entries = list.entries().chain(added.iter().map(String::as_str));
                Setting { value: entries.collect(), ..list.clone() }
            })
            .collect()
    }

    fn addressee(
        &self,
        profile: &Profile,
        tool: ToolId<'_>,
        levels: &[Vec<&Tables>],
        own: &Layer,
        is_bound: bool,
    ) -> Addressee {
        let name = profile.lineage.last().cloned().unwrap_or_default();
        let of_profiles = levels[1..].iter().flatten().flat_map(|tables| {
            tables.defaults.iter().chain(tables.tools.get(tool.name).into_iter().flatten())
        });
        let set_by_profile: Vec<&'static Key> = of_profiles.map(|setting| setting.key).collect();
        let of_tool =
            || levels.iter().flatten().filter_map(|tables| tables.tools.get(tool.name)).flatten();
        let written = |tables: &Tables| tables.written.get(tool.name).cloned();
        Addressee {
            tool: tool.name.to_owned(),
            is_custom: tool.custom_plugin.is_some(),
            unbound_plugin: tool.custom_plugin.filter(|_| !is_bound).map(str::to_owned),
            user_file: self.user_file.clone(),
            is_file_named: self.user.is_named,
            workspace: None,
            table: written(&self.user.tables),
            profile_table: self.user.profiles.get(&name).and_then(|table| written(&table.tables)),
            profile: name,
            openings: crate::allowance::Openings::of(own, &set_by_profile),
            set_by_profile,
            is_reader: of_tool().any(|setting| *setting.key == READ),
            is_writer: of_tool()
                .any(|setting| *setting.key == WRITE && setting.entries().count() > 0),
        }
    }

    /// The `plugin` key that binds a tool's name, if there is one.
    pub fn bound_plugin(&self, profile: &Profile, tool: &str) -> Option<&Setting> {
        let tables = self.levels(profile).into_iter().flatten();
        let settings = tables.filter_map(|tables| tables.tools.get(tool)).flatten();
        settings.rev().find(|setting| *setting.key == PLUGIN)
    }

    /// The ceiling that forbids a tool outright, if one does.
    pub fn denial(&self, tool: &str) -> Option<&Source> {
        self.ceilings.iter().find_map(|ceiling| ceiling.denial(tool))
    }

    /// What is required of the custom plugin of this name.
    pub fn plugin_rule(&self, plugin: &str) -> PluginRule {
        self.user.plugins.get(plugin).cloned().unwrap_or_default()
    }

    /// The plugins that have a `[plugins.NAME]` table.
    pub fn plugin_names(&self) -> impl Iterator<Item = &str> {
        self.user.plugins.keys().map(String::as_str)
    }

    /// The `[history]` table.
    pub fn history(&self) -> HistoryLimits {
        let last = |pick: fn(&Document) -> Option<u64>| self.documents().rev().find_map(pick);
        HistoryLimits {
            max_bytes: last(|file| file.history_max_mb).unwrap_or(1) << 20,
            max_days: last(|file| file.history_max_days).unwrap_or(1),
        }
    }

    /// From weakest to strongest: the files' own tables, then those of each profile in the lineage.
    fn levels(&self, profile: &Profile) -> Vec<Vec<&Tables>> {
        let top = self.documents().map(|file| &file.tables).collect();
        let of_profile = |name| self.profile_tables(name).map(|table| &table.tables).collect();
        std::iter::once(top).chain(profile.lineage.iter().map(|name| of_profile(name))).collect()
    }
}

impl Document {
    /// Where this ceiling's `deny_tools` forbids a tool, if it does.
    pub fn denial(&self, tool: &str) -> Option<&Source> {
        let (names, source) = self.deny_tools.as_ref()?;
        names.iter().any(|name| name == tool || name == "*").then_some(source)
    }
}
