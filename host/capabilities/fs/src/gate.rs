//! The one gate that every path passes: resolve it, then let policy judge the result.

use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcell_policy::{Access, FsRules, Grant, Places};
use unicode_normalization::UnicodeNormalization;

use crate::disk::{Kind, Spot};
use crate::transaction::{Content, Node, Staged};
use crate::{Error, OpenFile, Result, Transaction, names};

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
        let link_at =
            |path: &mut PathBuf| path.read_link().ok().filter(|_| !path.starts_with(&workspace));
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
        path.read_link().ok().inspect(|_| links.push(path.clone()))
    });
    links
}

struct Resolved {
    path: PathBuf,
    /// How the path was spelt at each link on the way.
    spellings: Vec<PathBuf>,
}

/// Walks `rest` from the resolved directory `path`. Names that do not exist are taken as they stand.
/// `link_at` looks at each name on the way, and may spell it as the disk does.
fn resolve(
    mut path: PathBuf,
    rest: &Path,
    last: LastLink,
    mut link_at: impl FnMut(&mut PathBuf) -> Option<PathBuf>,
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
                if let Some(target) = link_at(&mut path)
                    && follows
                    && spellings.len() < MAX_LINKS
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
        self.admit_read(&self.staged(), &self.parse(path)?, LastLink::Follow)
    }

    /// Passes a path that is to be written, through any link.
    pub fn writable(&self, path: &str) -> Result<WritablePath> {
        self.admit_write(&self.staged(), &self.parse(path)?, LastLink::Follow)
    }

    /// The path that a plugin means by this text. A leading `~` is the home directory and a leading
    /// `$TMPDIR` the scratch folder, unless the workspace has something under that very path.
    pub(crate) fn parse(&self, text: &str) -> Result<PathBuf> {
        let (path, Places { workspace, home, scratch, .. }) =
            (parse(text)?, &**self.rules.places());
        let bases =
            [("~", home), ("$TMPDIR", scratch), ("${TMPDIR}", scratch), ("${scratch}", scratch)];
        let expanded = bases.into_iter().find_map(|(spelling, base)| {
            Some(base.as_ref()?.join(path.strip_prefix(spelling).ok()?))
        });
        Ok(expanded.filter(|_| workspace.join(&path).symlink_metadata().is_err()).unwrap_or(path))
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

    /// Refuses to let out the contents of a file that holds a secret.
    pub(crate) fn judge_content(&self, path: &Path, file: &OpenFile) -> Result<()> {
        let start = file.read_at(0, self.rules.bytes_to_judge(path, file.size()))?;
        Ok(self.rules.judge_content(path, &start)?)
    }

    /// Refuses to move a file that holds a secret to where it could be read.
    pub(crate) fn judge_move(&self, from: &Path, to: &Path, node: &Node) -> Result<()> {
        let Node::File(content, _) = node else { return Ok(()) };
        // An undo stages contents from the history, which the plugin has never seen.
        let source = if let Content::Disk(source) = content { source } else { from };
        let file = self.open_content(from, content)?;
        let start = file.read_at(0, self.rules.bytes_to_judge(source, file.size()))?;
        Ok(self.rules.judge_move(source, to, &start)?)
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
        let resolved = resolve(workspace.clone(), inside, last, |path| {
            let found = staged.node(path).is_none().then(|| look_up(path)).flatten();
            match (staged.node(path), found) {
                (Some(Node::Symlink(target)), _) => Some(target.clone()),
                (None, Some(found)) => {
                    last_seen = Some((path.clone(), found.is_dir()));
                    // The second look cannot pass through a link that this call has replaced.
                    found.is_symlink().then(|| Spot::at(path).ok()?.read_link().ok())?
                }
                _ => None,
            }
        });
        if last_seen.is_none() && resolved.path.starts_with(&workspace) && !workspace.is_dir() {
            return Err(Error::System(format!(
                "the workspace {} has been moved or removed; start toolcell again where it is now",
                workspace.display()
            )));
        }
        let is_dir = match (staged.node(&resolved.path), last_seen) {
            (Some(node), _) => node.kind() == Some(Kind::Directory),
            (None, Some((path, is_dir))) if path.as_os_str() == resolved.path.as_os_str() => is_dir,
            (None, _) => resolved.path.is_dir(),
        };
        self.rules.judge(access, &resolved.path, is_dir)?;
        for spelling in &resolved.spellings {
            self.rules.judge_name(access, spelling, is_dir)?;
        }
        if is_temporary(&resolved.path) {
            return Err(Error::NotFound(self.show(&resolved.path)));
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

/// What is at a path. If nothing is, but its last name exists composed or decomposed, the path takes
/// that spelling.
fn look_up(path: &mut PathBuf) -> Option<Metadata> {
    path.symlink_metadata().ok().or_else(|| {
        let name = path.file_name()?.to_str().filter(|name| !name.is_ascii())?;
        let spellings = [name.nfc().collect::<String>(), name.nfd().collect()];
        spellings.into_iter().find_map(|name| {
            let other = path.with_file_name(name);
            other.symlink_metadata().ok().inspect(|_| *path = other)
        })
    })
}

/// Whether this is a commit's temporary file. It can hold any file's contents under a name that no rule
/// knows, so no tool sees it.
pub fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().map_or(&[][..], |name| name.as_encoded_bytes());
    let rest = name.strip_prefix(b".toolcell-").and_then(|rest| rest.split_at_checked(16));
    rest.is_some_and(|(id, rest)| id.iter().all(u8::is_ascii_hexdigit) && rest.starts_with(b".tmp"))
}

/// Whether a path is in Linux's `/proc/PID`, where the server's environment and memory can be read.
pub(crate) fn is_process_state(path: &Path) -> bool {
    let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
    process.is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
}

/// The path that this text spells.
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
