//! What a host is started with.

use std::path::PathBuf;

use toolcell_runtime::Plugin;

use crate::{Locations, Page};

/// A plugin that is embedded in the binary.
#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    /// Its folder in `plugins/`.
    pub name: &'static str,
    /// The component.
    pub bytes: &'static [u8],
    /// The component's SHA-256, in hex.
    pub digest: &'static str,
    /// The snapshot of its manifest.
    pub manifest: &'static str,
}

impl BuiltIn {
    /// The component, which is not compiled yet.
    pub fn plugin(&self) -> Plugin {
        Plugin::built_in(self.name, self.bytes, self.digest)
    }
}

/// The variable that sets [`Options::guards_toolbox`].
pub const GUARD_VARIABLE: &str = "TOOLCELL_GUARD_TOOLBOX";

/// What the command line decides.
#[derive(Debug, Clone)]
pub struct Options {
    /// The host's own files.
    pub locations: Locations,
    /// `--workspace`.
    pub workspace: Option<PathBuf>,
    /// `--session-id`.
    pub session_id: String,
    /// `--fallback-encoding`.
    pub fallback_encoding: Option<String>,
    /// The embedded plugins.
    pub built_ins: &'static [BuiltIn],
    /// The embedded `registry.toml`.
    pub built_in_registry: &'static str,
    /// The embedded manual.
    pub manual: &'static [Page],
    /// `--structured`.
    pub structured: bool,
    /// Whether the client runs `toolbox` without asking, so that the server asks before that runs anything.
    pub guards_toolbox: bool,
}

/// Why toolcell cannot start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);
