//! The process's one workspace, and the ceiling that it brings.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use toolcell_fs::{ChangeStore, links_on_the_way, real_path};
use toolcell_lease::lock;
use toolcell_policy::{Document, Role};

use crate::{Options, registries};

const CEILING: &str = ".toolcell/registry.toml";
const MAX_CEILING_VERSIONS: usize = 64;

/// The directory that `${workspace}` stands for.
pub struct Workspace {
    /// Absolute, with its links resolved.
    pub path: PathBuf,
    pub(crate) store: Arc<ChangeStore>,
    /// A file of the ceiling's name that is the user's registry is no ceiling.
    user_registry: PathBuf,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    newest: Option<Vec<u8>>,
    versions: Arc<[Document]>,
}

impl Workspace {
    /// `--workspace`, else the client's `root`, else the current directory.
    pub(crate) fn choose(options: &Options, root: Option<PathBuf>) -> Result<Self, String> {
        let locations = &options.locations;
        let spelt = options
            .workspace
            .clone()
            .or(root)
            .map_or_else(std::env::current_dir, std::path::absolute);
        let path =
            real_path(&spelt.map_err(|error| format!("cannot find the workspace: {error}"))?);
        if !path.is_dir() {
            return Err(format!("the workspace {} is not a directory", path.display()));
        }
        let is_home =
            locations.home.as_deref().is_some_and(|home| real_path(home).starts_with(&path));
        if options.workspace.is_none() && (is_home || path.parent().is_none()) {
            return Err(format!(
                "There is no workspace: toolcell was started in {}, which is too much to take \
                 unasked. Start it in a project, or add `--workspace DIR` to its arguments in the \
                 client's MCP settings.",
                path.display()
            ));
        }
        Ok(Self {
            store: ChangeStore::new(&locations.state, &path, &options.session_id).into(),
            user_registry: real_path(&locations.registry),
            seen: Mutex::default(),
            path,
        })
    }

    /// Every version of the workspace's ceiling since the start. All of them hold, because a child
    /// process could have made the newer ones.
    pub fn ceilings(&self) -> Result<Arc<[Document]>, String> {
        let unusable =
            |fault| format!("No tool runs until the workspace's ceiling is mended: {fault}");
        let nearest = self.nearest_ceiling().map_err(unusable)?;
        let mut seen = lock(&self.seen);
        if let Some((path, bytes)) =
            nearest.filter(|(_, bytes)| seen.newest.as_ref() != Some(bytes))
        {
            let document = registries::parse(&path, &bytes, Role::Ceiling).map_err(unusable)?;
            let root = path.ancestors().nth(2).unwrap_or(&self.path).to_owned();
            let files = links_on_the_way(&path).into_iter().chain([real_path(&path)]).collect();
            let document = document.of_project(root, files);
            if !seen.versions.contains(&document) {
                if seen.versions.len() == MAX_CEILING_VERSIONS {
                    return Err(format!(
                        "{} has changed too often: restart toolcell.",
                        path.display()
                    ));
                }
                seen.versions = seen.versions.iter().cloned().chain([document]).collect();
            }
            seen.newest = Some(bytes);
        }
        Ok(seen.versions.clone())
    }

    fn nearest_ceiling(&self) -> Result<Option<(PathBuf, Vec<u8>)>, String> {
        for path in self.path.ancestors().map(|directory: &Path| directory.join(CEILING)) {
            if let Some(bytes) =
                registries::read(&path)?.filter(|_| real_path(&path) != self.user_registry)
            {
                return Ok(Some((path, bytes)));
            }
        }
        Ok(None)
    }
}
