//! `plugin install` and `plugin remove`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use toolcell_policy::{Profile, Registry, ToolId};
use toolcell_runtime::Plugin;
use toolcell_server::{Catalog, Loaded, check_plugin_name, read_component};

use super::author::replace_file;
use super::examine;
use super::registry_file::RegistryFile;
use crate::Globals;
use crate::risks::{authority, risks};
use crate::terminal::{confirm, harmless, say};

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
}

impl Install {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let stem = || self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.name.clone().unwrap_or_else(stem);
        check_plugin_name(&name)
            .map_err(|fault| anyhow::anyhow!("{fault}. Give one with --name"))?;
        let session = globals.session("cli").await?;
        // These bytes are what is shown, pinned and copied, whatever happens to the file meanwhile.
        let plugin = Arc::new(Plugin::custom(
            &name,
            read_component(&self.file).map_err(anyhow::Error::msg)?,
        ));
        let (description, loaded) = examine::describe(&session, &plugin, &self.file).await?;
        let catalog = session.host.load_custom(|_| false).await;
        // The grant is written for every profile, so it is shown without this one.
        let profile = Profile::none();
        check_names(&catalog, &profile, &loaded)?;

        let locations = &session.host.options.locations;
        let mut file = RegistryFile::open(&locations.registry)?;
        file.admit(&loaded, !self.no_grant)?;
        let after = Registry { user: file.document()?, ..Registry::clone(&catalog.registry) };
        examine::show(&description, &loaded);
        self.consequences(&catalog, &after, &profile, &loaded)
            .iter()
            .all(|line| say(&harmless(line)));
        let target = component_path(&locations.tools, &name)?;
        match self.yes.then_some(true).or_else(|| confirm("Install it?")) {
            Some(true) => {}
            Some(false) => bail!("nothing was installed"),
            None => bail!(
                "nothing was installed: there is no terminal to ask at. Pass --yes to accept the above"
            ),
        }
        // The pin goes first, so that the new grant never reaches the old bytes.
        file.save()?;
        replace_file(&target, plugin.bytes())?;
        say(&format!(
            "Installed {}, and pinned it in {}.",
            target.display(),
            locations.registry.display()
        ));
        Ok(())
    }

    /// What the tools will hold, and how that differs from now.
    fn consequences(
        &self,
        catalog: &Catalog,
        after: &Registry,
        profile: &Profile,
        loaded: &Loaded,
    ) -> Vec<String> {
        let name = loaded.plugin.name();
        let earlier = catalog.custom.iter().find(|status| status.name == name);
        let (mut lines, mut widened) =
            (vec![String::new(), "Once it is installed:".to_owned()], Vec::new());
        for tool in &loaded.manifest.tools {
            let id = ToolId { name: &tool.name, custom_plugin: Some(name) };
            let (old, new) = (catalog.registry.grant(profile, id), after.grant(profile, id));
            let held: Vec<String> = authority(&new).map(ToString::to_string).collect();
            lines.push(match held.is_empty() {
                true => format!("  {} can only compute", tool.name),
                false => format!("  {} holds {}", tool.name, held.join(", ")),
            });
            lines.extend(risks(&new, true).iter().map(|risk| format!("    warning: {risk}")));
            let more = tool.request.beyond(old.own()).into_iter().filter(|_| !self.no_grant);
            widened.extend(more.map(|entry| format!("  {}: {entry}", tool.name)));
        }
        if let Some(earlier) = earlier {
            let version = earlier.serving.as_ref().map(|old| format!(" {}", old.manifest.version));
            let verdict = if widened.is_empty() { "Nothing widens." } else { "What widens:" };
            lines.extend([
                String::new(),
                format!("This replaces {name}{}. {verdict}", version.unwrap_or_default()),
            ]);
            lines.extend(widened);
        }
        lines
    }
}

/// Refuses a plugin that would take a name from another.
fn check_names(catalog: &Catalog, profile: &Profile, loaded: &Loaded) -> Result<()> {
    let name = loaded.plugin.name();
    ensure!(
        catalog.built_ins.iter().all(|other| other.plugin.name() != name),
        "a built-in plugin is named `{name}`; give another name with --name"
    );
    for tool in loaded.manifest.tools.iter().map(|tool| tool.name.as_str()) {
        let others = catalog.plugins().filter(|other| other.plugin.name() != name);
        let mut owners =
            others.filter(|other| other.manifest.tools.iter().any(|theirs| theirs.name == tool));
        if let Some(owner) = owners
            .next()
            .map(|other| other.plugin.name())
            .or((tool == "toolbox").then_some("toolcell"))
        {
            bail!("nothing was installed: `{owner}` already has a tool named `{tool}`");
        }
        if let Some(bound) =
            catalog.registry.bound_plugin(profile, tool).filter(|bound| bound.value != name)
        {
            bail!("nothing was installed: {} sets {bound} for the tool `{tool}`", bound.source);
        }
    }
    Ok(())
}

/// `NAME.wasm`, or the component in the folder `NAME/` if there is such a folder.
fn component_path(tools: &Path, name: &str) -> Result<PathBuf> {
    let file = format!("{name}.wasm");
    let Ok(entries) = fs::read_dir(tools.join(name)) else { return Ok(tools.join(file)) };
    let mut found = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end == "wasm"));
    let first = found.next().unwrap_or_else(|| tools.join(name).join(file));
    ensure!(
        found.next().is_none(),
        "{} holds several .wasm files; keep one",
        tools.join(name).display()
    );
    Ok(first)
}

pub fn remove(globals: &Globals, name: &str) -> Result<()> {
    check_plugin_name(name).map_err(anyhow::Error::msg)?;
    let locations = globals.locations()?;
    let mut file = RegistryFile::open(&locations.registry)?;
    let folder = locations.tools.join(name);
    // A link may lead to the author's own folder, and a folder may hold more than we put there.
    let paths = match folder.is_symlink() {
        true => vec![folder.clone()],
        false => vec![component_path(&locations.tools, name)?, folder.join("metadata.json")],
    };
    let paths: Vec<_> = paths.into_iter().filter(|path| path.symlink_metadata().is_ok()).collect();
    let had_grants = file.forget(name);
    ensure!(
        had_grants || !paths.is_empty(),
        "there is no plugin `{name}` in {}",
        locations.tools.display()
    );
    for path in &paths {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        say(&format!("Removed {}.", path.display()));
    }
    if folder.is_dir() && fs::remove_dir(&folder).is_err() {
        say(&format!("Kept {}, which holds other files.", folder.display()));
    }
    if had_grants {
        file.save()?;
        say(&format!("Removed its pin and grants from {}.", locations.registry.display()));
    }
    Ok(())
}
