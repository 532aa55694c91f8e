//! `toolcell plugin`.

mod author;
mod examine;
mod install;

use std::path::PathBuf;

use super::Exit;
use crate::Globals;

#[derive(clap::Subcommand)]
pub enum Plugin {
    /// Make a folder with a working one-tool plugin.
    New {
        /// The folder, whose name becomes the plugin's
        name: PathBuf,
        /// The language to write it in
        #[arg(long, value_enum, default_value = "rust")]
        language: author::Language,
    },
    /// Build a Rust plugin into NAME.wasm.
    Build {
        /// The plugin's folder
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// Install a toolchain without asking, if one is needed
        #[arg(long, short)]
        yes: bool,
    },
    /// Show a component's tools, imports, requested grant and digest.
    Inspect {
        /// A .wasm file, or the name of a built-in plugin
        file: PathBuf,
        /// Print only its manifest, as JSON
        #[arg(long)]
        manifest: bool,
    },
    /// Show what a component asks for; then copy it in and write its pinned grant.
    Install(install::Install),
    /// Show the custom plugins, and why any is not served.
    List,
    /// Remove a custom plugin and its grants.
    Remove {
        /// Its name in the custom-tool directory
        name: String,
    },
}

impl Plugin {
    pub async fn run(self, globals: &Globals) -> Exit {
        match self {
            Self::New { name, language } => author::scaffold(&name, language)?,
            Self::Build { directory, yes } => author::build(&directory, yes)?,
            Self::Inspect { file, manifest } => examine::inspect(globals, &file, manifest).await?,
            Self::Install(install) => install.run(globals).await?,
            Self::List => examine::list(globals).await?,
            Self::Remove { name } => install::remove(globals, &name)?,
        }
        Ok(std::process::ExitCode::SUCCESS)
    }
}
