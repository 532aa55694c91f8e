//! Telling the user's own history from the commits that programs have made.
//!
//! A program can commit any contents under any name, and then have git check them out. So before a
//! program first writes in a git directory, the refs that have appeared since programs last did are
//! taken to be the user's. That is kept in the state directory, as `git/KEY.json` with a `version`, which is 1.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcell_fs::{append_private, git, replace_private};

use super::objects::{self, Objects, blob_names};
use crate::family::key_of;
use crate::unix::linux::broker::{Broker, resolve, substitutes};

const VERSION: u32 = 1;
/// The oldest beyond this many are forgotten. Most can still be reached from newer ones.
const MAX_KEPT: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
struct Provenance {
    version: u32,
    /// The user's commits, the newest first.
    trusted: Vec<String>,
    /// What the refs pointed to when programs last finished.
    seen: HashSet<String>,
    /// Whether programs are at work, or were when their server died. New refs are then not the user's.
    is_in_use: bool,
    /// The versions that git has taken from guarded paths, each as the path and its blob's names.
    set_aside: Vec<(String, Vec<String>)>,
}

pub(in crate::unix::linux::broker) struct Histories {
    folder: PathBuf,
    /// The git directories in which these programs have written, each with a lock that says so to others.
    in_use: HashMap<PathBuf, Option<File>>,
    /// What git has just removed, with its mode, in case what it puts there is refused.
    removed: Option<(PathBuf, Vec<u8>, u32)>,
}

impl Histories {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("git"), in_use: HashMap::new(), removed: None }
    }

    fn file(&self, directory: &Path, extension: &str) -> PathBuf {
        self.folder.join(key_of(directory)).with_extension(extension)
    }

    /// Reads and changes what is kept of a git directory. None if that cannot be done, and then
    /// nothing counts as the user's.
    fn update<T>(&self, directory: &Path, change: impl FnOnce(&mut Provenance) -> T) -> Option<T> {
        let turn = append_private(&self.file(directory, "turn"))
            .ok()
            .filter(|file| file.lock().is_ok())?;
        let (file, first) = (self.file(directory, "json"), || Provenance {
            version: VERSION,
            ..Provenance::default()
        });
        let old = std::fs::read(&file).ok();
        let kept =
            old.as_ref().map_or_else(|| Some(first()), |bytes| serde_json::from_slice(bytes).ok());
        let outcome =
            kept.filter(|kept: &Provenance| kept.version == VERSION).and_then(|mut kept| {
                let outcome = change(&mut kept);
                kept.trusted.truncate(MAX_KEPT);
                kept.set_aside.truncate(MAX_KEPT);
                let new = serde_json::to_vec(&kept).ok()?;
                replace_private(&file, |file| file.write_all(&new)).ok().map(|()| outcome)
            });
        // A child that is being spawned may share the descriptor, so closing is not enough.
        let _ = turn.unlock();
        outcome
    }

    /// Must precede a program's change in a git directory.
    pub fn before_writing(&mut self, directory: &Path) {
        if self.in_use.contains_key(directory) {
            return;
        }
        let lock = append_private(&self.file(directory, "use"))
            .ok()
            .filter(|file| file.lock_shared().is_ok());
        self.in_use.insert(directory.to_owned(), lock);
        self.update(directory, |kept| {
            if !std::mem::replace(&mut kept.is_in_use, true) {
                let known: HashSet<&String> = kept.trusted.iter().chain(&kept.seen).collect();
                let new: Vec<String> =
                    objects::tips(directory).into_iter().filter(|it| !known.contains(it)).collect();
                kept.trusted.splice(..0, new);
            }
        });
    }

    /// Must follow the end of the programs.
    pub fn close(&mut self) {
        for (directory, lock) in std::mem::take(&mut self.in_use) {
            let Some(lock) = lock.filter(|lock| lock.unlock().is_ok() && lock.try_lock().is_ok())
            else {
                continue;
            };
            self.update(&directory, |kept| {
                (kept.seen, kept.is_in_use) =
                    (objects::tips(&directory).into_iter().collect(), false)
            });
            let _ = lock.unlock();
        }
    }

    /// What git has just removed from a path, with its mode.
    pub fn take_set_aside(&mut self, path: &Path) -> Option<(Vec<u8>, u32)> {
        self.removed
            .take_if(|(removed, ..)| removed == path)
            .map(|(_, contents, mode)| (contents, mode))
    }
}

impl Broker {
    /// The git directory of the work tree that a file is in, and the file's path in that tree.
    fn in_work_tree(&self, path: &Path) -> Option<(PathBuf, PathBuf)> {
        let found = git::repository(path.parent()?, self.judge.rules.places().home.as_deref())?;
        let inside = path.strip_prefix(&found.root).ok()?.to_owned();
        Some((found.git_directory, inside))
            .filter(|(directory, _)| self.judge.place_in_git(directory).is_some())
    }

    /// Whether git has a file's very contents among its objects.
    pub(in crate::unix::linux::broker) fn is_stored(&self, path: &Path) -> bool {
        let stored = || {
            let (contents, mut objects) =
                (substitutes::contents(path).ok()?, Objects::open(&self.in_work_tree(path)?.0)?);
            blob_names(&contents).iter().find_map(|name| objects.read(name))
        };
        stored().is_some()
    }

    /// Lets git take a guarded file away, unless that would lose changes which it does not have. That
    /// version may come back later, as from a stash.
    pub(in crate::unix::linux::broker) fn set_aside(&mut self, path: &Path) -> bool {
        let found = self
            .in_work_tree(path)
            .zip(substitutes::contents(path).ok())
            .zip(resolve::look(path).ok());
        let Some((((directory, inside), contents), found)) = found.filter(|_| self.is_stored(path))
        else {
            return false;
        };
        let version = (inside.to_string_lossy().into_owned(), blob_names(&contents));
        self.histories.removed = Some((path.to_owned(), contents, found.mode()));
        let keep = |kept: &mut Provenance| {
            kept.set_aside.retain(|known| *known != version);
            kept.set_aside.insert(0, version);
        };
        self.histories.update(&directory, keep).is_some()
    }

    /// Whether the user's history has these contents at this path: that of the file's own repository,
    /// or that of the workspace's, of which it may be a clone.
    pub(in crate::unix::linux::broker) fn is_from_history(
        &mut self,
        path: &Path,
        contents: &[u8],
    ) -> bool {
        let Some((own, inside)) = self.in_work_tree(path) else { return false };
        let (blobs, name) = (blob_names(contents), inside.to_string_lossy());
        let of_workspace =
            self.judge.rules.places().repository.as_ref().map(|it| it.git_directory.clone());
        [of_workspace.filter(|it| *it != own), Some(own)].into_iter().rev().flatten().any(
            |directory| {
                self.histories.before_writing(&directory);
                let read = |kept: &mut Provenance| {
                    let was_here = kept
                        .set_aside
                        .iter()
                        .any(|(path, known)| *path == name && known[0] == blobs[0]);
                    (was_here, kept.trusted.clone())
                };
                let (was_here, tips) = self.histories.update(&directory, read).unwrap_or_default();
                was_here
                    || Objects::open(&directory)
                        .is_some_and(|mut it| it.has_version(&tips, &inside, &blobs))
            },
        )
    }
}
