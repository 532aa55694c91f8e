//! `plugin inspect` and `plugin list`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use toolcell_admin::authority;
use toolcell_admin::plugins::Component;
use toolcell_core::read_component;
use toolcell_runtime::Plugin;

use crate::Globals;
use crate::terminal::{say, say_json, say_lines};

/// Shows what a component is and what it asks for.
pub fn show(component: &Component) {
    let Component { plugin, size, imports, .. } = component;
    let imports = if imports.is_empty() { "nothing".to_owned() } else { imports.join(", ") };
    say_lines(
        "",
        [
            format!("{} {}, {} KiB", plugin.name, plugin.version, size.div_ceil(1024)),
            format!("SHA-256: {}", plugin.sha256),
            format!("Imports: {imports}"),
        ],
    );
    for tool in &component.tools {
        say_lines("\n", [format!("{}({})", tool.name, tool.arguments)]);
        say_lines("  ", [&tool.description]);
        say_lines("  asks for ", &tool.asks_for);
        if tool.asks_for.is_empty() {
            say("  asks for nothing");
        }
    }
    say_lines("Left out ", &component.left_out);
}

pub async fn inspect(globals: &Globals, file: &Path, only_manifest: bool) -> Result<()> {
    let session = globals.session("cli").await?;
    let mut built_ins = session.host.options.built_ins.iter();
    let plugin = match built_ins.find(|it| file == Path::new(it.name) && !file.is_file()) {
        Some(built_in) => built_in.plugin().into(),
        None => {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            Plugin::custom(&name, read_component(file).map_err(anyhow::Error::msg)?).into()
        }
    };
    let component = Component::examine(&session, &plugin, file).await?;
    if only_manifest {
        say_json(&serde_json::from_str::<serde_json::Value>(&component.manifest)?)?;
    } else {
        show(&component);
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
        say_lines("", lines);
    }
    Ok(())
}
