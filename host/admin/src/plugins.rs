//! Examines, installs and removes custom plugins.

mod install;
pub(crate) mod offers;
mod succession;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use install::{Objection, Plan, Removal, Request, remove};
use serde::Serialize;
pub use succession::{Holding, Succession};
use toolcell_core::{ClientSession, Loaded, harmless};
use toolcell_runtime::Plugin;

/// Why a plugin could not be installed or removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No plugin may have this name.
    #[error("{0}")]
    BadName(String),
    /// The name that its file or the request gives cannot be a plugin's.
    #[error("{0}. Give one with --name")]
    NeedsName(String),
    /// Its file cannot be read.
    #[error("{0}")]
    Unreadable(String),
    /// It is not a component, or it has no tool that can be served.
    #[error("{file} cannot be served: {fault}")]
    Unusable { file: PathBuf, fault: String },
    /// A built-in plugin has its name.
    #[error("a built-in plugin is named `{0}`; give another name with --name")]
    NameTaken(String),
    /// Another plugin has the name of one of its tools.
    #[error("nothing was installed: `{owner}` already has a tool named `{tool}`")]
    ToolTaken { owner: String, tool: String },
    /// The registry keeps the name of one of its tools for another plugin.
    #[error("nothing was installed: {place} sets {setting} for the tool `{tool}`")]
    ToolBound { place: String, setting: String, tool: String },
    /// It would take over the grant of a different plugin.
    #[error(
        "nothing was installed: this is another plugin than the installed `{name}`, as \
         {difference}. Pass --name to install it beside that one, --replace to drop that one with \
         its grant and secrets, or --keep-grant if it is the same plugin after all"
    )]
    AnotherPlugin { name: String, difference: String },
    /// It is unclear which file in a plugin's folder is the component.
    #[error("{0} holds several .wasm files; keep one")]
    SeveralComponents(PathBuf),
    /// There is nothing to remove.
    #[error("there is no plugin `{name}` in {directory}")]
    Missing { name: String, directory: PathBuf },
}

/// Which plugin something is about.
#[derive(Debug, Serialize)]
pub struct Identity {
    /// Its name in the custom-tool directory, or among the built-in plugins.
    pub name: String,
    /// The version in its manifest.
    pub version: String,
    /// The component's digest, in hex.
    pub sha256: String,
    /// Whether it is not built in.
    pub is_custom: bool,
}

impl Identity {
    pub(crate) fn of(loaded: &Loaded) -> Self {
        Self {
            name: loaded.provider.name().to_owned(),
            version: loaded.manifest.version.to_string(),
            sha256: loaded.provider.digest().to_owned(),
            is_custom: loaded.provider.is_custom(),
        }
    }
}

/// What a component is, and what it asks for.
#[derive(Serialize)]
pub struct Component {
    /// Its name, version and digest.
    pub plugin: Identity,
    /// Its size in bytes.
    pub size: usize,
    /// The interfaces that it uses.
    pub imports: Vec<String>,
    /// The tools that can be served.
    pub tools: Vec<Tool>,
    /// Why each of its other tools cannot be.
    pub left_out: Vec<String>,
    /// Its manifest, as the JSON text that it gave.
    pub manifest: String,
    #[serde(skip)]
    loaded: Arc<Loaded>,
}

/// One tool of a component.
#[derive(Debug, Serialize)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// A sketch of its arguments.
    pub arguments: String,
    /// What it says that it does.
    pub description: String,
    /// Each setting that it asks for, as a line of TOML.
    pub asks_for: Vec<String>,
}

impl Component {
    /// Has the plugin from `file` describe itself, which it does with no capabilities.
    pub async fn examine(
        session: &ClientSession,
        plugin: &Arc<Plugin>,
        file: &Path,
    ) -> Result<Self, Error> {
        let unusable =
            |fault: String| Error::Unusable { file: file.to_owned(), fault: harmless(&fault) };
        let description = session.host.runtime.describe(plugin).await;
        let description = description.map_err(|error| unusable(error.to_string()))?;
        let loaded = Loaded::described(&session.host.runtime, plugin.clone(), &description)
            .map_err(unusable)?;
        let tools = loaded.manifest.tools.iter().map(|tool| Tool {
            name: tool.name.clone(),
            arguments: tool.declared.sketch(),
            description: tool.description.clone(),
            asks_for: tool.request.lines().map(|(key, value)| format!("{key} = {value}")).collect(),
        });
        Ok(Self {
            plugin: Identity::of(&loaded),
            size: plugin.bytes().len(),
            imports: description.imports,
            tools: tools.collect(),
            left_out: loaded.manifest.left_out.clone(),
            manifest: description.manifest,
            loaded,
        })
    }
}
