//! The one gate that every path passes: resolve it, then let policy judge the result.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcell_policy::{Access, FsRules, Grant, Places};

use crate::disk::{Kind, Spot};
use crate::transaction::{Node, Staged};
use crate::{Error, Result, Transaction, names};

const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;

/// A resolved path that the grant may read. Only the gate makes one.
#[derive(Debug, Clone)]
pub struct ReadablePath(PathBuf);

/// A resolved path that the grant may write. Only the gate makes one.
#[derive(Debug, Clone)]
pub struct WritablePath(PathBuf);

impl std::ops::Deref for ReadablePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl std::ops::Deref for WritablePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// Whether a link that is a path's last name is followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LastLink {
    Follow,
    Keep,
}

/// Compiles a grant's file rules against the disk.
///
/// A link inside the workspace is not followed on the way to a root, or a file in the workspace could
/// widen the grant.
pub fn rules(grant: Arc<Grant>, places: Arc<Places>) -> FsRules {
    let workspace = places.workspace.clone();
    FsRules::new(grant, places, |root| {
        let link_at = |path: &Path| path.read_link().ok().filter(|_| !path.starts_with(&workspace));
        resolve(PathBuf::new(), root, LastLink::Follow, link_at).path
    })
}

/// An absolute path with its links and `..` resolved. It need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    resolve(PathBuf::new(), path, LastLink::Follow, |path| path.read_link().ok()).path
}

/// The links that resolving an absolute path goes through.
pub fn links_on_the_way(path: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    resolve(PathBuf::new(), path, LastLink::Follow, |path| {
        path.read_link().ok().inspect(|_| links.push(path.to_owned()))
    });
    links
}

struct Resolved {
    path: PathBuf,
    /// How the path was spelt at each link on the way.
    spellings: Vec<PathBuf>,
}

/// Walks `rest` from the resolved directory `path`. Names that do not exist are taken as they stand.
fn resolve(
    mut path: PathBuf,
    rest: &Path,
    last: LastLink,
    mut link_at: impl FnMut(&Path) -> Option<PathBuf>,
) -> Resolved {
    let mut spellings = Vec::new();
    let mut rest = rest.to_owned();
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { break };
        let mut remainder = components.as_path().to_owned();
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(path.pop()),
            Component::Prefix(_) | Component::RootDir => path.push(component),
            Component::Normal(name) => {
                path.push(name);
                let follows = last == LastLink::Follow || components.next().is_some();
                if follows
                    && spellings.len() < MAX_LINKS
                    && let Some(target) = link_at(&path)
                {
                    let climbs = remainder.components().any(|name| name == Component::ParentDir);
                    let tail = if climbs { Path::new("") } else { &remainder };
                    spellings.push(path.components().chain(tail.components()).collect());
                    remainder = target.join(remainder);
                    path.pop();
                }
            }
        }
        rest = remainder;
    }
    Resolved { path, spellings }
}

impl Transaction {
    /// Passes a path that is to be read, through any link.
    pub fn readable(&self, path: &str) -> Result<ReadablePath> {
        self.admit_read(&self.staged(), &parse(path)?, LastLink::Follow)
    }

    /// Passes a path that is to be written, through any link.
    pub fn writable(&self, path: &str) -> Result<WritablePath> {
        self.admit_write(&self.staged(), &parse(path)?, LastLink::Follow)
    }

    pub(crate) fn admit_read(
        &self,
        staged: &Staged,
        path: &Path,
        last: LastLink,
    ) -> Result<ReadablePath> {
        self.admit(staged, Access::Read, path, last).map(ReadablePath)
    }

    pub(crate) fn admit_write(
        &self,
        staged: &Staged,
        path: &Path,
        last: LastLink,
    ) -> Result<WritablePath> {
        self.admit(staged, Access::Write, path, last).map(WritablePath)
    }

    /// Passes a path that is already resolved, and is or will be of this kind.
    pub(crate) fn admit_as(&self, path: PathBuf, kind: Kind) -> Result<WritablePath> {
        self.interrupt.check()?;
        self.rules.judge(Access::Write, &path, kind == Kind::Directory)?;
        if kind == Kind::Symlink {
            self.rules.judge_new_link(&path)?;
        }
        Ok(WritablePath(path))
    }

    fn admit(
        &self,
        staged: &Staged,
        access: Access,
        path: &Path,
        last: LastLink,
    ) -> Result<PathBuf> {
        self.interrupt.check()?;
        let workspace = self.rules.places().workspace.clone();
        // The workspace's own path is resolved already.
        let inside = path.strip_prefix(&workspace).unwrap_or(path);
        let mut last_seen = None;
        let resolved = resolve(workspace, inside, last, |path| match staged.node(path) {
            Some(Node::Symlink(target)) => Some(target.clone()),
            Some(_) => None,
            None => match path.symlink_metadata().ok()? {
                // The second look cannot pass through a link that this call has replaced.
                found if found.is_symlink() => {
                    Spot::at(path).and_then(|spot| spot.read_link()).ok()
                }
                found => {
                    last_seen = Some((path.to_owned(), found.is_dir()));
                    None
                }
            },
        });
        let is_dir = match (staged.node(&resolved.path), last_seen) {
            (Some(node), _) => node.kind() == Some(Kind::Directory),
            (None, Some((path, is_dir))) if path.as_os_str() == resolved.path.as_os_str() => is_dir,
            (None, _) => resolved.path.is_dir(),
        };
        self.rules.judge(access, &resolved.path, is_dir)?;
        for spelling in &resolved.spellings {
            self.rules.judge_name(access, spelling, is_dir)?;
        }
        if is_process_state(&resolved.path) {
            let wanted = format!("open {}", resolved.path.display());
            return Err(self
                .rules
                .grant()
                .never(&wanted, "a process's state holds its secrets")
                .into());
        }
        if resolved.spellings.len() == MAX_LINKS {
            return Err(Error::Invalid(format!(
                "{} leads round a loop of links",
                names::spell(path)
            )));
        }
        Ok(resolved.path)
    }
}

/// Whether a path is in Linux's `/proc/PID`, where the server's environment and memory can be read.
pub(crate) fn is_process_state(path: &Path) -> bool {
    let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
    process.is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
}

/// The path that a plugin means by this text.
pub(crate) fn parse(text: &str) -> Result<PathBuf> {
    if text.is_empty() {
        Err(Error::Invalid("the path is empty".to_owned()))
    } else if text.len() > MAX_PATH_BYTES {
        Err(Error::Limit(format!("a path has at most {MAX_PATH_BYTES} bytes, not {}", text.len())))
    } else if text.contains('\0') {
        Err(Error::Invalid(format!("the path {text:?} holds a NUL character")))
    } else {
        Ok(names::parse(text))
    }
}
