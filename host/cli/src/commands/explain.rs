//! `toolcell explain`.

use std::process::ExitCode;
use std::sync::Arc;

use toolcell_policy::{Grant, Layer, Places, ProcessRules, keys};

use super::Exit;
use crate::Globals;
use crate::risks::risks;
use crate::terminal::{Usage, complain, harmless, say};

#[derive(clap::Args)]
pub struct Explain {
    /// The tool
    tool: String,
}

impl Explain {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (name, session) = (&self.tool, globals.session("cli").await?);
        let (catalog, offer) = session.catalog_for(name, true).await.map_err(anyhow::Error::msg)?;
        let profile = &offer.profile.spec;
        if name == "toolbox" {
            say(
                "toolbox has no grant of its own. A tool that it calls runs under that tool's grant and approval.",
            );
            return Ok(ExitCode::SUCCESS);
        }
        // A tool outside the profile is explained as it would be if it were added.
        let widened =
            catalog.offer(Some(&format!("{profile}+{name}"))).unwrap_or_else(|_| offer.clone());
        let tool = widened.find(name).ok_or_else(|| Usage(catalog.absence(&offer, name)))?;
        let (plugin, version) = (&tool.loaded.provider, &tool.loaded.manifest.version);
        let kind = if plugin.is_custom() { "custom" } else { "built-in" };
        say(&format!(
            "{name}, of the {kind} plugin {} {version} (SHA-256 {})",
            plugin.name(),
            plugin.digest()
        ));
        say(&match offer.find(name).map(|tool| tool.is_listed) {
            Some(true) => format!("Listed in the profile `{profile}`."),
            Some(false) => format!("Behind toolbox in the profile `{profile}`."),
            None => format!(
                "Not in the profile `{profile}`. This is its grant under `{profile}+{name}`."
            ),
        });
        let mut grant = Grant::clone(&tool.grant);
        let mut places = Default::default();
        match session.host.fix_workspace(None) {
            Ok(workspace) => {
                say(&format!("${{workspace}} is {}.", workspace.path.display()));
                let ceilings = workspace.ceilings().map_err(anyhow::Error::msg)?;
                if let Some(source) = tool.denial(&ceilings) {
                    say(&format!(
                        "It may not run here: a ceiling has it in deny_tools ({source})."
                    ));
                }
                grant = tool.grant_under(&workspace.path, &ceilings);
                places = catalog.places(&session.host.options.locations, workspace).clone();
            }
            Err(fault) => complain(&fault),
        }
        section("Grant", settings(grant.own()));
        section(
            "Ceilings, which every request must also pass",
            grant.ceilings().iter().flat_map(settings).collect(),
        );
        let ungranted =
            if plugin.is_custom() { tool.spec.request.beyond(grant.own()) } else { Vec::new() };
        section("Asked for and not granted", ungranted);
        section(
            "Not enforced, or worth knowing",
            notes(&grant, places).into_iter().chain(risks(&grant, plugin.is_custom())).collect(),
        );
        Ok(ExitCode::SUCCESS)
    }
}

fn section(heading: &str, lines: Vec<String>) {
    if !lines.is_empty() {
        say(&format!("\n{heading}:"));
    }
    for line in lines {
        say(&format!("  {}", harmless(&line)));
    }
}

fn settings(layer: &Layer) -> Vec<String> {
    let settings = keys::all().flat_map(|key| layer.settings(key));
    settings.map(|setting| format!("{:<44} # {}", setting.to_string(), setting.source)).collect()
}

/// What the grant's keys do not do on this system.
fn notes(grant: &Grant, places: Arc<Places>) -> Vec<String> {
    let rules = toolcell_fs::rules(grant.clone().into(), places);
    let mut notes = toolcell_process::explain(&ProcessRules(rules.into()));
    if !grant.only_reads() && !grant.runs_processes() {
        notes.push("toolcell's own files are out of its reach, whatever the grant.".to_owned());
    }
    notes
}
