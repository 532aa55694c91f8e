//! `plugin install` and `plugin remove`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use toolcell_admin::plugins::{self, Holding, Identity, Objection, Request, Succession};

use super::examine;
use crate::Globals;
use crate::terminal::{agree_to_install, say, say_lines};

#[derive(clap::Args)]
pub struct Install {
    /// The component
    file: PathBuf,
    /// Its name in the custom-tool directory [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Pin it, but grant nothing that it asks for
    #[arg(long)]
    no_grant: bool,
    /// Also grant what an earlier version asked for and does not hold
    #[arg(long, conflicts_with = "no_grant")]
    grant_all: bool,
    /// Vouch that this file may take over the grant and the secrets of the plugin of its name
    #[arg(long)]
    keep_grant: bool,
    /// Drop the grant and the secrets of the plugin of its name, and install it as a new one
    #[arg(long, conflicts_with = "keep_grant")]
    replace: bool,
}

impl Install {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let Self { file, name, yes, no_grant, grant_all, keep_grant, replace } = self;
        let session = globals.session("cli").await?;
        let request = Request { file, name, no_grant, grant_all, keep_grant, replace };
        let plan = request.plan(&session).await?;
        examine::show(&plan.component);
        say("\nOnce it is installed:");
        plan.holdings.iter().for_each(show_holding);
        if let Some(succession) = &plan.succession {
            show_succession(succession, &plan.component.plugin);
        }
        plan.check()?;
        let doubt = match plan.objection {
            Some(Objection::NewSecrets) => Some(
                "This file would get secrets that it has not had, and any component can claim a name",
            ),
            Some(Objection::UnknownPredecessor) => {
                Some("This file would take over the grant of one that cannot be compared with it")
            }
            Some(Objection::AnotherPlugin(_)) | None => None,
        };
        if let Some(doubt) = doubt {
            say(&format!("warning: {doubt}."));
            ensure!(
                !yes,
                "nothing was installed: --yes does not cover that. If you trust where the file came \
                 from, add --keep-grant; --replace drops the grant of `{}` first",
                plan.component.plugin.name
            );
        }
        agree_to_install("Install it?", yes).map_err(anyhow::Error::msg)?;
        plan.apply()?;
        say(&format!(
            "Installed {}, and pinned it in {}.",
            plan.target.display(),
            session.host.options.locations.registry.display()
        ));
        Ok(())
    }
}

fn show_holding(Holding { tool, settings, further, risks }: &Holding) {
    let summary = match settings.is_empty() {
        true => format!("{tool} can only compute"),
        false => format!("{tool} holds {}", settings.join(", ")),
    };
    say_lines("  ", [summary]);
    say_lines("    and ", further);
    say_lines("    warning: ", risks);
}

fn show_succession(changes: &Succession, Identity { name, version, .. }: &Identity) {
    let release = changes.old_version.as_deref();
    let old = release.map_or_else(|| format!("an unknown {name}"), |old| format!("{name} {old}"));
    let verdict = if changes.widened.is_empty() { "Nothing widens." } else { "What widens:" };
    say_lines("\n", [format!("This replaces {old}. {verdict}")]);
    say_lines("  ", &changes.widened);
    if let Some(old) = release.filter(|_| changes.is_downgrade) {
        say(&format!("warning: this is a downgrade, from {old} to {version}."));
    } else if changes.reuses_version {
        say("The version is the same, but the file is another.");
    }
    for (heading, entries) in [
        ("Asked for and not granted (--grant-all gives it):", &changes.withheld),
        (
            "No longer asked for, and granted until you take it out of the registry:",
            &changes.unasked,
        ),
    ] {
        if !entries.is_empty() {
            say(heading);
            say_lines("  ", entries);
        }
    }
}

pub fn remove(globals: &Globals, name: &str) -> Result<()> {
    let locations = globals.locations()?;
    let removal = plugins::remove(&locations, name)?;
    for path in &removal.files {
        say(&format!("Removed {}.", path.display()));
    }
    if let Some(folder) = &removal.kept_folder {
        say(&format!("Kept {}, which holds other files.", folder.display()));
    }
    if removal.had_grants {
        say(&format!("Removed its pin and grants from {}.", locations.registry.display()));
    }
    Ok(())
}
