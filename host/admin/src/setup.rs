//! What the program around this crate tells it.

use std::path::{Path, PathBuf, absolute};

use toolcell_core::{ClientKind, ClientSession, Host, Options};
use toolcell_fs::real_path;

use crate::Result;

/// All that one command line decides about a server.
#[derive(Clone)]
pub struct Setup {
    /// How the host is opened.
    pub options: Options,
    /// The profile; none for the registry's default.
    pub profile: Option<String>,
}

impl Setup {
    /// Opens the host, for one client under the profile.
    pub async fn open(self, client: &str) -> Result<ClientSession> {
        let host = Host::open(self.options)?;
        let kind = if client == "stdio" { ClientKind::Stdio } else { ClientKind::CommandLine };
        Ok(ClientSession::open(&host, client, kind, self.profile.as_deref()).await?)
    }
}

/// This toolcell, as it was started and as a client's entry would start it.
pub struct Installation {
    /// What the running process was given.
    pub own: Setup,
    /// Reads a server's options under a value of `TOOLCELL_HOME`, exactly as that server would.
    pub read_options: fn(words: Vec<String>, home: Option<&str>) -> Result<Setup>,
}

impl Installation {
    /// The directory that `--workspace` names.
    pub(crate) fn named_workspace(&self) -> Option<&Path> {
        self.own.options.workspace.as_deref()
    }

    /// `--workspace`, else the current directory; none if that is too wide to be a project.
    pub(crate) fn project(&self) -> Option<PathBuf> {
        let path = workspace_path(self.named_workspace()).ok()?;
        let home = self.own.options.locations.home.as_deref();
        let holds_home = home.is_some_and(|home| real_path(home).starts_with(&path));
        Some(path).filter(|path| path.parent().is_some() && !holds_home)
    }
}

/// The `named` directory, else the current one, with its links resolved.
pub(crate) fn workspace_path(named: Option<&Path>) -> Result<PathBuf> {
    Ok(real_path(&absolute(named.unwrap_or(Path::new(".")))?))
}
