//! `toolcell check`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use toolcell_core::{Catalog, Offer, Offered, PluginState};
use toolcell_policy::keys::{self, Side};
use toolcell_policy::{
    Document, Grant, Places, ProcessRules, Profile, Registry, ToolId, did_you_mean, json_schema,
};

use super::Exit;
use crate::Globals;
use crate::risks::{authority, risks};
use crate::terminal::{harmless, say};

#[derive(clap::Args)]
pub struct Check {
    /// Print the JSON Schema of registry.toml instead
    #[arg(long)]
    schema: bool,
}

impl Check {
    pub async fn run(self, globals: &Globals) -> Exit {
        if self.schema {
            say(&format!("{:#}", json_schema()));
            return Ok(ExitCode::SUCCESS);
        }
        let session = globals.session("cli").await?;
        let catalog = session.host.load_custom(|_| false).await;
        let (registry, offer) = (&catalog.registry, session.offer().map_err(anyhow::Error::msg)?);
        let profiles =
            registry.profile_names().into_iter().map(|name| registry.profile(Some(name)));
        let mut errors: BTreeSet<String> =
            profiles.filter_map(|profile| Some(profile.err()?.to_string())).collect();
        let workspace = session.host.fix_workspace(None).ok();
        let ceilings = workspace.map(|workspace| workspace.ceilings()).transpose();
        errors.extend(ceilings.clone().err());
        let ceilings = ceilings.ok().flatten().unwrap_or_default();

        let mut warnings = unknown_names(&catalog, &ceilings);
        warnings.extend(idle_rules(&catalog, &offer, workspace.map(|workspace| &*workspace.path)));
        for status in &catalog.custom {
            let troubles = offer
                .troubles_of(status)
                .into_iter()
                .map(|trouble| format!("plugin {}: {trouble}", status.name));
            match status.state {
                PluginState::Refused(_) => errors.extend(troubles),
                PluginState::Disabled => {}
                _ => warnings.extend(troubles),
            }
        }
        // Outside a project, what is said of programs holds for any workspace.
        let places = workspace
            .map(|workspace| catalog.places(&session.host.options.locations, workspace).clone())
            .unwrap_or_default();
        warnings.extend(lost_workspace(&catalog, &places));
        for tool in &offer.tools {
            let programs = ProcessRules(tool.rules(&places, &ceilings));
            let found = risks(programs.grant(), tool.loaded.provider.is_custom())
                .into_iter()
                .chain(toolcell_process::warnings(&programs))
                .chain(loose_ends(&catalog, &offer, tool));
            warnings.extend(found.map(|risk| format!("{}: {risk}", tool.spec.name)));
        }
        let findings = errors.iter().map(|error| ("error", error));
        for (level, finding) in findings.chain(warnings.iter().map(|warning| ("warning", warning)))
        {
            say(&format!("{level}: {}", harmless(finding)));
        }
        let file = &session.host.options.locations.registry;
        let file = if file.exists() {
            file.display().to_string()
        } else {
            format!("the built-in registry (there is no {})", file.display())
        };
        say(&format!(
            "Checked {file} under the profile `{}`: {} tools, {} errors, {} warnings.",
            offer.profile.spec,
            offer.tools.len(),
            errors.len(),
            warnings.len()
        ));
        Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Names that match nothing. A misspelt restriction restricts nothing.
fn unknown_names(catalog: &Catalog, workspace_ceilings: &[Document]) -> Vec<String> {
    let registry = &catalog.registry;
    let documents =
        [&registry.user].into_iter().chain(&registry.ceilings).chain(workspace_ceilings);
    let tools = documents.flat_map(Document::tool_names).filter(|(name, _)| !catalog.knows(name));
    let tools = tools.map(|(name, source)| {
        format!(
            "{source} names `{name}`, which is no tool.{}",
            did_you_mean(name, catalog.tool_names())
        )
    });
    let plugins = registry
        .plugin_names()
        .filter(|name| catalog.custom.iter().all(|status| status.name != *name));
    tools
        .chain(
            plugins.map(|name| {
                format!("[plugins.{name}] names no plugin in the custom-tool directory")
            }),
        )
        .collect()
}

/// Rules that look like restrictions and restrict less than they seem to.
fn idle_rules(catalog: &Catalog, offer: &Offer, workspace: Option<&Path>) -> BTreeSet<String> {
    let (registry, mut found) = (&catalog.registry, BTreeSet::new());
    for default in registry.user.defaults().iter().filter(|setting| setting.key.side != Side::Deny)
    {
        let is_overridden = |tool: &&Arc<Offered>| {
            let winner = tool.grant.own().setting(default.key);
            winner.is_some_and(|winner| {
                winner.source.file != registry.user_file && winner.value != default.value
            })
        };
        if let Some(tool) = offer.tools.iter().find(is_overridden) {
            found.insert(format!(
                "{default} ({}) loses to the built-in tables of tools such as `{}`. To bound every \
                 tool, put it in a ceiling or in a profile's defaults",
                default.source, tool.spec.name
            ));
        }
    }
    let layers = offer.tools.iter().flat_map(|tool| tool.grant.layers());
    let patterns = keys::all().filter(|key| key.side == Side::Deny && key.name.starts_with("fs."));
    let patterns: Vec<_> = patterns.collect();
    for setting in layers.flat_map(|layer| patterns.iter().flat_map(|key| layer.settings(key))) {
        let is_absolute =
            |entry: &&str| workspace.is_some_and(|root| Path::new(entry).starts_with(root));
        found.extend(setting.entries().filter(is_absolute).map(|entry| {
            format!(
                "{entry:?} ({}) matches nothing: a pattern's leading `/` is the workspace",
                setting.source
            )
        }));
    }
    found
}

/// The user's lists that take the whole workspace from a built-in tool while naming other places. That
/// is what a forgotten `"..."` looks like, unlike an empty list or one that names a part of the workspace.
fn lost_workspace(catalog: &Catalog, places: &Places) -> BTreeSet<String> {
    let (registry, mut found) = (&*catalog.registry, BTreeSet::new());
    let built_in = Registry { user: Document::default(), ..registry.clone() };
    let is_near = |entry: &str| {
        let root = places.expand(entry).filter(|_| places.workspace.has_root());
        entry.starts_with("${workspace}")
            || root.is_some_and(|root| {
                root.starts_with(&places.workspace) || places.workspace.starts_with(root)
            })
    };
    let has_workspace = |grant: &Grant, lists: &[&str]| {
        let mut lists = lists.iter().filter_map(|name| keys::find(name));
        lists.any(|key| grant.own().entries(key).any(is_near))
    };
    let profiles = registry.profile_names().into_iter();
    let profiles = profiles.filter_map(|name| registry.profile(Some(name)).ok());
    for profile in profiles.chain([Profile::none()]) {
        for spec in catalog.built_ins.iter().flat_map(|loaded| &loaded.manifest.tools) {
            let tool = ToolId { name: &spec.name, custom_plugin: None };
            let (before, after) = (built_in.grant(&profile, tool), registry.grant(&profile, tool));
            for lists in [&["fs.write"][..], &["fs.read", "fs.write"]] {
                let list = keys::find(lists[0]).and_then(|key| after.own().setting(key));
                let Some(list) = list.filter(|list| list.entries().next().is_some()) else {
                    continue;
                };
                if has_workspace(&before, lists) && !has_workspace(&after, lists) {
                    found.insert(format!(
                        "{list} ({}) replaces the earlier list, and so drops the workspace. To add to \
                         that list, put \"...\" in this one",
                        list.source
                    ));
                }
            }
        }
    }
    found
}

/// Where a custom tool's grant is not tied to the plugin that the admin had in mind.
fn loose_ends(catalog: &Catalog, offer: &Offer, tool: &Offered) -> Vec<String> {
    let (registry, name, plugin) =
        (&catalog.registry, &tool.spec.name, tool.loaded.provider.name());
    let mut found = Vec::new();
    if !tool.loaded.provider.is_custom() {
        return found;
    }
    for setting in
        authority(&tool.grant).filter(|setting| setting.source.table.ends_with("defaults"))
    {
        found.push(format!(
            "{setting} is given to every tool, this custom one too ({})",
            setting.source
        ));
    }
    let has_table =
        registry.user.tool_names().iter().any(|(named, source)| {
            named == name && source.table.ends_with(&format!("tools.{name}"))
        });
    if has_table && registry.bound_plugin(&offer.profile, name).is_none() {
        found.push(format!(
            "[tools.{name}] only bounds it, and gives it nothing until it has plugin = {plugin:?}"
        ));
    }
    if authority(&tool.grant).next().is_some() && registry.plugin_rule(plugin).sha256.is_none() {
        found.push(format!(
            "any file named {plugin} gets its grant; pin it with sha256 under [plugins.{plugin}]"
        ));
    }
    found
}
