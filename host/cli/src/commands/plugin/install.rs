//! `plugin install` and `plugin remove`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use toolcell_core::{Catalog, Loaded, check_plugin_name, read_component};
use toolcell_policy::{Profile, Registry};
use toolcell_runtime::Plugin;

use super::author::replace_file;
use super::examine;
use super::offers::Record;
use super::registry_file::RegistryFile;
use super::succession::{Predecessor, holdings, secrets};
use crate::Globals;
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
        check_names(&catalog, &Profile::none(), &loaded)?;
        let locations = &session.host.options.locations;
        let target = component_path(&locations.tools, &name)?;
        let found = Predecessor::find(&catalog, &locations.state, &loaded);
        let earlier = found.as_ref().filter(|_| !self.replace);

        let mut file = RegistryFile::open(&locations.registry)?;
        if self.replace {
            file.forget(&name);
        }
        file.admit(&loaded, |tool, label| {
            let is_new = earlier.is_none_or(|earlier| !earlier.has_offered(tool, label));
            !self.no_grant && (is_new || self.grant_all)
        })?;
        let before = &*catalog.registry;
        let after = Registry { user: file.document()?, ..before.clone() };
        examine::show(&plugin, &description, &loaded);
        let mut lines = vec![String::new(), "Once it is installed:".to_owned()];
        lines.extend(holdings(&after, &loaded));
        lines.extend(found.iter().flat_map(|found| found.changes(before, &after, &loaded)));
        lines.iter().all(|line| say(&harmless(line)));
        if !self.keep_grant {
            self.check_succession(earlier, before, &after, &loaded)?;
        }
        match self.yes.then_some(true).or_else(|| confirm("Install it?")) {
            Some(true) => {}
            Some(false) => bail!("nothing was installed"),
            None => bail!(
                "nothing was installed: there is no terminal to ask at. Pass --yes to accept the above"
            ),
        }
        let inherited = earlier.and_then(|earlier| earlier.record.as_ref());
        Record::of(&loaded, inherited).save(&locations.state, &loaded)?;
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

    /// Stops at a component that would take over what was not meant for it.
    fn check_succession(
        &self,
        earlier: Option<&Predecessor>,
        before: &Registry,
        after: &Registry,
        loaded: &Loaded,
    ) -> Result<()> {
        let name = loaded.provider.name();
        if let Some(difference) = earlier.and_then(|earlier| earlier.difference(loaded)) {
            bail!(
                "nothing was installed: this is another plugin than the installed `{name}`, as {}. \
                 Pass --name to install it beside that one, --replace to drop that one with its \
                 grant and secrets, or --keep-grant if it is the same plugin after all",
                harmless(&difference)
            );
        }
        let (lent, is_same_file) =
            (secrets(after, loaded), earlier.is_some_and(|earlier| earlier.is_same_file));
        let is_unknown = |old: &Predecessor| old.record.is_none() && !old.bound_tools.is_empty();
        let doubt = if !lent.is_empty() && (!is_same_file || lent != secrets(before, loaded)) {
            "This file would get secrets that it has not had, and any component can claim a name"
        } else if earlier.is_some_and(is_unknown) {
            "This file would take over the grant of one that cannot be compared with it"
        } else {
            return Ok(());
        };
        say(&format!("warning: {doubt}."));
        ensure!(
            !self.yes,
            "nothing was installed: --yes does not cover that. If you trust where the file came \
             from, add --keep-grant; --replace drops the grant of `{name}` first"
        );
        Ok(())
    }
}

/// Refuses a plugin that would take a name from another.
fn check_names(catalog: &Catalog, profile: &Profile, loaded: &Loaded) -> Result<()> {
    let name = loaded.provider.name();
    ensure!(
        catalog.built_ins.iter().all(|other| other.provider.name() != name),
        "a built-in plugin is named `{name}`; give another name with --name"
    );
    for tool in loaded.manifest.tools.iter().map(|tool| tool.name.as_str()) {
        let others = catalog.plugins().filter(|other| other.provider.name() != name);
        let mut owners =
            others.filter(|other| other.manifest.tools.iter().any(|theirs| theirs.name == tool));
        if let Some(owner) = owners
            .next()
            .map(|other| other.provider.name())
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
