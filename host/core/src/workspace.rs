//! A workspace, and the ceilings that it brings.

mod following;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use toolcell_fs::{ChangeStore, links_on_the_way, real_path};
use toolcell_lease::lock;
use toolcell_policy::{Document, Role};

pub use self::following::{DIRECTORY_ARGUMENT, Whereabouts};
pub(crate) use self::following::{Found, Workspaces};
use crate::{Options, registries};

const CEILING: &str = ".toolcell/registry.toml";
const MAX_CEILING_VERSIONS: usize = 64;

/// The directory that `${workspace}` stands for.
pub struct Workspace {
    /// Absolute, with its links resolved.
    pub path: PathBuf,
    /// The client's other roots, which tools use like the workspace.
    pub(crate) added: Vec<String>,
    pub(crate) store: Arc<ChangeStore>,
    /// How many of its ceilings the leases have been held to.
    pub(crate) enforced_ceilings: AtomicUsize,
    /// A file of the ceiling's name that is the user's registry is no ceiling.
    user_registry: PathBuf,
    origin: Option<Origin>,
    seen: Arc<Mutex<Seen>>,
}

/// Where a client was before it entered a worktree. The ceiling of that place holds in the worktree
/// too, whose branch may lack the file.
struct Origin {
    workspace: PathBuf,
    /// The tops of the two checkouts.
    from: PathBuf,
    to: PathBuf,
}

#[derive(Default)]
struct Seen {
    /// The bytes of its own ceiling and of its origin's.
    newest: [Option<Vec<u8>>; 2],
    versions: Arc<[Document]>,
}

impl Workspace {
    fn new(options: &Options, path: PathBuf) -> Self {
        let locations = &options.locations;
        Self {
            store: ChangeStore::new(&locations.state, &path, &options.session_id).into(),
            user_registry: real_path(&locations.registry),
            added: Vec::new(),
            enforced_ceilings: AtomicUsize::new(0),
            origin: None,
            seen: Arc::default(),
            path,
        }
    }

    /// Every version of the workspace's ceiling since the start. All of them hold, because a child
    /// process could have made the newer ones.
    pub fn ceilings(&self) -> Result<Arc<[Document]>, String> {
        let unusable =
            |fault| format!("No tool runs until the workspace's ceiling is mended: {fault}");
        let starts = [Some(&self.path), self.origin.as_ref().map(|origin| &origin.workspace)];
        let mut seen = lock(&self.seen);
        for (index, start) in starts.into_iter().flatten().enumerate() {
            let nearest = self.nearest_ceiling(start).map_err(unusable)?;
            let Some((path, bytes)) =
                nearest.filter(|(_, bytes)| seen.newest[index].as_ref() != Some(bytes))
            else {
                continue;
            };
            let document = registries::parse(&path, &bytes, Role::Ceiling).map_err(unusable)?;
            let root = path.ancestors().nth(2).unwrap_or(start);
            let origin = self.origin.as_ref().filter(|_| index == 1);
            let moved =
                origin.and_then(|it| Some(below(&it.to, root.strip_prefix(&it.from).ok()?)));
            let files = links_on_the_way(&path).into_iter().chain([real_path(&path)]).collect();
            let document = document.of_project(moved.unwrap_or_else(|| root.to_owned()), files);
            if !seen.versions.contains(&document) {
                if seen.versions.len() == MAX_CEILING_VERSIONS {
                    return Err(format!(
                        "{} has changed too often: restart toolcell.",
                        path.display()
                    ));
                }
                seen.versions = seen.versions.iter().cloned().chain([document]).collect();
            }
            seen.newest[index] = Some(bytes);
        }
        Ok(seen.versions.clone())
    }

    fn nearest_ceiling(&self, start: &Path) -> Result<Option<(PathBuf, Vec<u8>)>, String> {
        for path in start.ancestors().map(|directory: &Path| directory.join(CEILING)) {
            if let Some(bytes) =
                registries::read(&path)?.filter(|_| real_path(&path) != self.user_registry)
            {
                return Ok(Some((path, bytes)));
            }
        }
        Ok(None)
    }
}

/// A join that adds no closing slash for an empty `rest`.
fn below(folder: &Path, rest: &Path) -> PathBuf {
    folder.components().chain(rest.components()).collect()
}
