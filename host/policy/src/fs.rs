//! The `fs` keys, and the judgement of resolved paths.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::keys::{Key, Shape, Side};
use crate::patterns::{self, Patterns};
use crate::{Grant, Layer, Refusal, Setting};

const fn roots(name: &'static str, about: &'static str) -> Key {
    Key { name, shape: Shape::List(Places::check), side: Side::Allow, about }
}

const fn deny_list(name: &'static str, about: &'static str) -> Key {
    Key { name, shape: Shape::List(patterns::check), side: Side::Deny, about }
}

const READ: Key = roots("fs.read", "Directories or files that the tool may read.");
const WRITE: Key = roots("fs.write", "Directories or files that the tool may read and write.");
const MOUNT: Key = roots(
    "fs.mount",
    "Directories lent whole and read-only through WASI. `fs.deny` cannot hide files in them.",
);
const DENY: Key = deny_list("fs.deny", "Gitignore patterns that may be neither read nor written.");
const PROTECT: Key =
    deny_list("fs.protect", "Gitignore patterns that may be read but not written.");
const NO_UNDO: Key = Key {
    name: "fs.no_undo",
    shape: Shape::Flag,
    side: Side::Entrust,
    about: "Whether a built-in tool's `no_undo: true` goes ahead without a person's approval.",
};

pub(crate) const KEYS: &[&Key] = &[&READ, &WRITE, &MOUNT, &DENY, &PROTECT, &NO_UNDO];

/// Whether a call may make changes that cannot be undone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NoUndo {
    /// The registry allows it.
    Granted,
    /// A person may approve it. The refusal is for when nobody can be asked.
    NeedsApproval(Refusal),
    /// A ceiling forbids it, so an approval would not help.
    Forbidden(Refusal),
}

/// What is to be done with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Read, list or stat it.
    Read,
    /// Create, change or remove it.
    Write,
}

/// The places that rules refer to. Every path is absolute, with its links resolved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Places {
    /// What `${workspace}` stands for.
    pub workspace: PathBuf,
    /// What `${home}` stands for, if the user has a home directory.
    pub home: Option<PathBuf>,
    /// The host's own files and directories, which no grant can read or write.
    pub private: Vec<PathBuf>,
    /// What may be read but not written: the binary, and links on the way to the host's own files.
    pub unwritable: Vec<PathBuf>,
}

impl Places {
    /// Says what is wrong with a path as a registry spells it, if anything is.
    pub fn check(entry: &str) -> Result<(), String> {
        let (variable, rest) = split_variable(entry);
        if rest.contains("${") {
            Err("only ${workspace} and ${home} expand, and only at the start".to_owned())
        } else if variable.is_none() && !Path::new(entry).has_root() {
            Err("a path starts with ${workspace}, ${home} or /".to_owned())
        } else if rest.contains('*') {
            Err("a path has no wildcards; it covers everything below it".to_owned())
        } else {
            Ok(())
        }
    }

    /// A registry's path with its variable expanded; none if it needs a home and there is none.
    pub fn expand(&self, entry: &str) -> Option<PathBuf> {
        match split_variable(entry) {
            (Some("${workspace}"), rest) => Some(self.workspace.join(rest)),
            (Some(_), rest) => Some(self.home.as_ref()?.join(rest)),
            (None, _) => Some(entry.into()),
        }
    }

    /// A path as a registry would spell it.
    pub fn abbreviate(&self, path: &Path) -> String {
        let variables = [("${workspace}", Some(&self.workspace)), ("${home}", self.home.as_ref())];
        let spelt = variables.into_iter().find_map(|(variable, base)| {
            let rest = path.strip_prefix(base?).ok()?;
            Some(format!("{variable}/{}", rest.display()).trim_end_matches('/').to_owned())
        });
        spelt.unwrap_or_else(|| path.display().to_string())
    }

    /// A path as results show it: relative inside the workspace.
    pub fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.workspace) {
            Ok(relative) if relative.as_os_str().is_empty() => Path::new("."),
            Ok(relative) => relative,
            Err(_) => path,
        }
    }
}

fn split_variable(entry: &str) -> (Option<&'static str>, &str) {
    for variable in ["${workspace}", "${home}"] {
        if let Some(rest) = entry.strip_prefix(variable)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return (Some(variable), rest.trim_start_matches('/'));
        }
    }
    (None, entry)
}

/// Whether `path` is `root` or below it. Systems whose filesystems ignore case compare that way.
fn is_within(path: &Path, root: &Path) -> bool {
    if cfg!(any(target_os = "macos", windows)) {
        let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        return lower(path).starts_with(lower(root));
    }
    path.starts_with(root)
}

/// Directories or files that a layer allows.
#[derive(Debug)]
struct Reach {
    roots: Vec<PathBuf>,
    /// The ceiling's setting; none for the tool's own grant.
    bound: Option<Setting>,
}

impl Reach {
    fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }
}

/// A grant's `fs` keys, ready to judge paths.
///
/// Every path given must be absolute with its links resolved: resolving is the gate's job.
#[derive(Debug)]
pub struct FsRules {
    grant: Arc<Grant>,
    places: Arc<Places>,
    read: Vec<Reach>,
    write: Vec<Reach>,
    mount: Vec<Reach>,
    deny: Vec<Patterns>,
    protect: OnceLock<Vec<Patterns>>,
}

impl FsRules {
    /// Compiles the rules. `resolve` gives the real path of each root that the grant names.
    pub fn new(grant: Arc<Grant>, places: Arc<Places>, resolve: impl Fn(&Path) -> PathBuf) -> Self {
        let roots = |layer: &Layer, keys: &[&Key]| {
            let entries = keys.iter().flat_map(|key| layer.entries(key));
            entries.filter_map(|entry| places.expand(entry)).map(|root| resolve(&root)).collect()
        };
        let reaches = |keys: &[&Key]| {
            let own = Reach { roots: roots(grant.own(), keys), bound: None };
            let ceilings = grant.ceilings().iter().filter_map(|layer| {
                let bound = layer.setting(keys[0])?.clone();
                Some(Reach { roots: roots(layer, keys), bound: Some(bound) })
            });
            std::iter::once(own).chain(ceilings).collect()
        };
        let (read, write, mount) =
            (reaches(&[&READ, &WRITE]), reaches(&[&WRITE]), reaches(&[&MOUNT]));
        let deny = grant.layers().map(|layer| Patterns::new(layer, &DENY)).collect();
        Self { grant, places, read, write, mount, deny, protect: OnceLock::new() }
    }

    /// The grant that these rules come from.
    pub fn grant(&self) -> &Arc<Grant> {
        &self.grant
    }

    /// The places that these rules refer to.
    pub fn places(&self) -> &Arc<Places> {
        &self.places
    }

    /// The directories and files that are left once every ceiling has had its say. The host's own
    /// files and the patterns are not taken out of them.
    pub fn roots(&self, access: Access) -> Vec<PathBuf> {
        let reaches: Vec<&Reach> = match access {
            Access::Read => self.read.iter().collect(),
            Access::Write => self.write.iter().chain(&self.read).collect(),
        };
        let mut roots: Vec<_> = reaches.iter().flat_map(|reach| reach.roots.clone()).collect();
        roots.retain(|root| reaches.iter().all(|reach| reach.covers(root)));
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        roots
    }

    /// Judges a path by every rule.
    pub fn judge(&self, access: Access, path: &Path, is_dir: bool) -> Result<(), Refusal> {
        let wanted = || self.wanted(access, path);
        let among = |own: &[PathBuf]| own.iter().any(|own| is_within(path, own));
        if among(&self.places.private) || access == Access::Write && among(&self.places.unwritable)
        {
            return Err(self.grant.never(&wanted(), "it is one of toolcell's own files"));
        }
        if access == Access::Write {
            let mut projects =
                self.grant.ceilings().iter().filter_map(|layer| layer.project.as_ref());
            if projects.any(|project| among(&project.files)) {
                return Err(self.grant.never(&wanted(), "it is the project's ceiling"));
            }
            self.judge_reach(&self.write, &WRITE, path, is_dir, wanted)?;
        }
        self.judge_reach(&self.read, &READ, path, is_dir, wanted)?;
        self.judge_name(access, path, is_dir)
    }

    /// Judges a path by the patterns alone. The links that lead to a file must pass this too.
    pub fn judge_name(&self, access: Access, path: &Path, is_dir: bool) -> Result<(), Refusal> {
        let protect = match access {
            Access::Read => &[][..],
            Access::Write => self.protect.get_or_init(|| {
                self.grant.layers().map(|layer| Patterns::new(layer, &PROTECT)).collect()
            }),
        };
        let workspace = &self.places.workspace;
        // As in git, nothing below a matching directory can be let in again.
        for patterns in self.deny.iter().chain(protect) {
            for place in path.ancestors().take_while(|place| *place != patterns.anchor(workspace)) {
                if let Some((entry, setting)) =
                    patterns.matching(workspace, place, is_dir || place != path)
                {
                    return Err(self.grant.denied_by(setting, entry, &self.wanted(access, path)));
                }
            }
        }
        Ok(())
    }

    /// Refuses a new link that could stand in for a directory that a pattern names: a link `.vscode`
    /// would let a tool supply `.vscode/tasks.json` under another name.
    pub fn judge_new_link(&self, path: &Path) -> Result<(), Refusal> {
        let wanted = format!("make a link at {}", self.places.shorten(path).display());
        if self.places.private.iter().any(|own| is_within(own, path)) {
            return Err(self.grant.never(&wanted, "toolcell's own files are below it"));
        }
        for (layer, key) in
            self.grant.layers().flat_map(|layer| [(layer, &DENY), (layer, &PROTECT)])
        {
            let parents = Patterns::of_parents(layer, key);
            if let Some((entry, setting)) = parents.matching(&self.places.workspace, path, true) {
                return Err(self.grant.denied_by(setting, entry, &wanted));
            }
        }
        Ok(())
    }

    /// Whether an entry of a directory that may be read must be left out of its listing.
    pub fn hides(&self, path: &Path, is_dir: bool) -> bool {
        let Places { workspace, private, .. } = &*self.places;
        let name = path.file_name();
        private.iter().any(|own| own.file_name() == name && is_within(path, own))
            || self.deny.iter().any(|patterns| patterns.matching(workspace, path, is_dir).is_some())
    }

    /// The directories to lend through WASI.
    pub fn mounts(&self) -> Result<Vec<PathBuf>, Refusal> {
        let mounts = &self.mount[0].roots;
        for mount in mounts {
            let wanted = || format!("mount {}", self.places.shorten(mount).display());
            let overlaps = |own: &PathBuf| is_within(own, mount) || is_within(mount, own);
            if self.places.private.iter().any(overlaps) {
                return Err(self.grant.never(&wanted(), "that would cover toolcell's own files"));
            }
            self.judge_reach(&self.mount, &MOUNT, mount, true, wanted)?;
            self.judge_reach(&self.read[1..], &READ, mount, true, wanted)?;
            self.judge_name(Access::Read, mount, true)?;
        }
        Ok(mounts.clone())
    }

    fn judge_reach(
        &self,
        reaches: &[Reach],
        key: &'static Key,
        path: &Path,
        is_dir: bool,
        wanted: impl Fn() -> String,
    ) -> Result<(), Refusal> {
        let Some(reach) = reaches.iter().find(|reach| !reach.covers(path)) else { return Ok(()) };
        Err(match &reach.bound {
            Some(bound) => self.grant.above_ceiling(bound, &wanted()),
            None => {
                // Suggest a file's directory, unless that is the root or the home directory.
                let is_broad = |directory: &&Path| {
                    directory.parent().is_none() || Some(*directory) == self.places.home.as_deref()
                };
                let directory = path.parent().filter(|parent| !is_dir && !is_broad(parent));
                let entry = self.places.abbreviate(directory.unwrap_or(path));
                // A tool that writes looks at a file first, and fs.read would only get it that far.
                let has = |key| self.grant.own().setting(key).is_some();
                if *key == READ && has(&WRITE) && !has(&READ) {
                    let refusal = self.grant.not_granted(&WRITE, &wanted(), &entry);
                    return Err(refusal.or_else(&format!("only to read: fs.read = [{entry:?}]")));
                }
                self.grant.not_granted(key, &wanted(), &entry)
            }
        })
    }

    fn wanted(&self, access: Access, path: &Path) -> String {
        let verb = if access == Access::Read { "read" } else { "write" };
        format!("{verb} {}", self.places.shorten(path).display())
    }
}

impl Grant {
    /// Whether the tool may write any file at all.
    pub fn writes_files(&self) -> bool {
        self.gives(&WRITE)
    }

    /// What `fs.no_undo` says, in the grant and its ceilings.
    pub fn no_undo(&self) -> NoUndo {
        let wanted = "make changes that cannot be undone (no_undo)";
        let mut bounds = self.ceilings().iter().filter_map(|layer| layer.setting(&NO_UNDO));
        if let Some(bound) = bounds.find(|bound| bound.value == false) {
            NoUndo::Forbidden(self.above_ceiling(bound, wanted))
        } else if self.own().setting(&NO_UNDO).is_some_and(|own| own.value == true) {
            NoUndo::Granted
        } else {
            NoUndo::NeedsApproval(self.needs(&NO_UNDO, wanted, &true.into()))
        }
    }

    /// The setting that lends directories through WASI, if it lends any.
    pub fn mount_setting(&self) -> Option<&Setting> {
        self.own().setting(&MOUNT).filter(|_| self.gives(&MOUNT))
    }
}
