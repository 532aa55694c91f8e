//! `plugin inspect` and `plugin list`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use toolcell_core::{ClientSession, Loaded, read_component};
use toolcell_runtime::{Description, Plugin};

use crate::Globals;
use crate::risks::authority;
use crate::terminal::{harmless, say};

/// Has a component describe itself, which it does with no capabilities.
pub async fn describe(
    session: &ClientSession,
    plugin: &Arc<Plugin>,
    file: &Path,
) -> Result<(Description, Arc<Loaded>)> {
    let unusable =
        |fault: String| anyhow!("{} cannot be served: {}", file.display(), harmless(&fault));
    let description =
        session.host.runtime.describe(plugin).await.map_err(|error| unusable(error.0))?;
    let loaded =
        Loaded::described(&session.host.runtime, plugin.clone(), &description).map_err(unusable)?;
    Ok((description, loaded))
}

/// Shows what a component is and what it asks for.
pub fn show(plugin: &Plugin, description: &Description, loaded: &Loaded) {
    let manifest = &loaded.manifest;
    let imports = if description.imports.is_empty() {
        "nothing".to_owned()
    } else {
        description.imports.join(", ")
    };
    let mut lines = vec![
        format!(
            "{} {}, {} KiB",
            plugin.origin.name,
            manifest.version,
            plugin.bytes().len().div_ceil(1024)
        ),
        format!("SHA-256: {}", plugin.origin.digest),
        format!("Imports: {imports}"),
    ];
    for tool in &manifest.tools {
        lines.extend([
            String::new(),
            format!("{}({})", tool.name, tool.declared.sketch()),
            format!("  {}", tool.description),
        ]);
        lines
            .extend(tool.request.lines().map(|(key, value)| format!("  asks for {key} = {value}")));
        lines
            .extend(tool.request.lines().next().is_none().then(|| "  asks for nothing".to_owned()));
    }
    lines.extend(manifest.left_out.iter().map(|fault| format!("Left out {fault}")));
    lines.iter().all(|line| say(&harmless(line)));
}

pub async fn inspect(globals: &Globals, file: &Path, only_manifest: bool) -> Result<()> {
    let session = globals.session("cli").await?;
    let mut built_ins = session.host.options.built_ins.iter();
    let plugin =
        match built_ins.find(|built_in| file == Path::new(built_in.name) && !file.is_file()) {
            Some(built_in) => built_in.plugin().into(),
            None => {
                let name = file.file_stem().unwrap_or_default().to_string_lossy();
                Plugin::custom(&name, read_component(file).map_err(anyhow::Error::msg)?).into()
            }
        };
    let (description, loaded) = describe(&session, &plugin, file).await?;
    if only_manifest {
        say(&format!("{:#}", serde_json::from_str::<serde_json::Value>(&description.manifest)?));
    } else {
        show(&plugin, &description, &loaded);
    }
    Ok(())
}

pub async fn list(globals: &Globals) -> Result<()> {
    let session = globals.session("cli").await?;
    let catalog = session.host.load_custom(|_| false).await;
    let offer = session.offer().map_err(anyhow::Error::msg)?;
    if catalog.custom.is_empty() {
        say(&format!(
            "There are no custom plugins in {}.",
            session.host.options.locations.tools.display()
        ));
    }
    let mut statuses: Vec<_> = catalog.custom.iter().collect();
    statuses.sort_by_key(|status| &status.name);
    for status in statuses {
        let mut lines = vec![status.name.clone()];
        if let Some(loaded) = &status.serving {
            let pin = if catalog.registry.plugin_rule(&status.name).sha256.is_some() {
                "pinned"
            } else {
                "not pinned"
            };
            lines[0] += &format!(
                " {} (SHA-256 {:.12}, {pin})",
                loaded.manifest.version,
                loaded.provider.digest()
            );
            for spec in &loaded.manifest.tools {
                let offered =
                    offer.find(&spec.name).filter(|tool| Arc::ptr_eq(&tool.loaded, loaded));
                let grant = offered.map(|tool| {
                    authority(&tool.grant).map(ToString::to_string).collect::<Vec<_>>().join(", ")
                });
                let grant = match grant.as_deref() {
                    None => "not offered under this profile",
                    Some("") => "no grant: it can only compute",
                    Some(grant) => grant,
                };
                lines.push(format!("  {}: {grant}", spec.name));
            }
        }
        lines.extend(offer.troubles_of(status).iter().map(|trouble| format!("  {trouble}")));
        lines.iter().all(|line| say(&harmless(line)));
    }
    Ok(())
}
