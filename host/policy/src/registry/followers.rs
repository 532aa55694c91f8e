//! An upgrade never widens a policy.
//!
//! Whoever has restricted `bash` could not name the tools that a later release adds. So a built-in tool
//! that runs programs follows `bash`: it is also bound by all that a registry or a ceiling says of that.
//! Followers are found by the effects of their keys, so none can be forgotten.

use std::collections::BTreeSet;

use super::Registry;
use crate::document::Tables;
use crate::fs::{READ, WRITE};
use crate::keys::Side;
use crate::tool::can_bound;
use crate::{Document, Effect, Layer, Profile, Setting, ToolId};

pub(super) const BASH: &str = "bash";

/// The tools that ran programs in the first release, which every registry could name. This never grows.
const INDEPENDENT: [&str; 4] = [BASH, "procexec", "run_script", "git"];

/// The tools to which the built-in registry gives programs, at its top level or in any profile.
pub(super) fn followers(built_in: &Document) -> BTreeSet<String> {
    let runs = |setting: &Setting| {
        setting.key.effects.all().contains(&Effect::Runs)
            && setting.key.side == Side::Allow
            && setting.value.has_effect(Effect::Runs)
    };
    let tables = built_in.profiles.values().map(|profile| &profile.tables);
    let tools = tables.chain([&built_in.tables]).flat_map(|tables| &tables.tools);
    tools
        .filter(|(name, settings)| {
            !INDEPENDENT.contains(&name.as_str()) && settings.iter().any(runs)
        })
        .map(|(name, _)| name.clone())
        .collect()
}

impl Registry {
    /// The keys that the user's file sets for `bash`, with the values that they come to, as a ceiling.
    pub(super) fn said_of_bash(&self, profile: &Profile) -> Layer {
        let of_profiles = profile.lineage.iter().filter_map(|name| self.user.profiles.get(name));
        let tables = of_profiles.map(|profile| &profile.tables).chain([&self.user.tables]);
        let said: Vec<&Setting> =
            tables.filter_map(|tables: &Tables| tables.tools.get(BASH)).flatten().collect();
        let is_said = |key| said.iter().any(|setting| setting.key == key);
        let bash = self.unbounded_grant(profile, ToolId { name: BASH, custom_plugin: None });
        let binds = |setting: &&Setting| match setting.key {
            // What may be written may be read, so a bound on reading needs both lists.
            key if key == WRITE.key() => is_said(key) || is_said(READ.key()),
            key => is_said(key) && can_bound(key),
        };
        Layer { all: bash.own().all.iter().filter(binds).cloned().collect(), project: None }
    }

    /// Where the user has taken `bash` out of a built-in profile, takes out its followers too, unless
    /// the user names them.
    pub(super) fn drop_followers(&self, profile: &mut Profile) {
        let names = |file: &Document, tool: &str| {
            let tables = profile.lineage.iter().filter_map(|name| file.profiles.get(name));
            let mut lists = tables.flat_map(|table| [&table.allow, &table.list]).flatten();
            lists.any(|(names, _)| names.iter().any(|name| name == tool))
        };
        let has_bash = profile.allows(ToolId { name: BASH, custom_plugin: None });
        if has_bash || !names(&self.built_in.document, BASH) {
            return;
        }
        let stays = |tool: &String| {
            self.built_in.leader_of(tool).is_none()
                || names(&self.user, tool)
                || profile.additions.contains(tool)
        };
        profile.allow.retain(stays);
        profile.list.retain(stays);
    }
}
