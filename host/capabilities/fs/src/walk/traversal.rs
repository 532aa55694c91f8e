//! The order of a walk, and what it leaves out.
//!
//! A walk holds no descriptor between two steps, so neither its depth nor the number of walks at once
//! can use them up. Each directory is opened by its resolved path, which follows no link.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::globs::Globs;
use super::ignores::{Ignores, Verdict};
use super::omissions::Omissions;
use super::opening::patiently;
use super::{Skipped, environments};
use crate::disk::{self, Kind};
use crate::transaction::{Node, Staged};
use crate::{Error, ReadablePath, Result, Transaction, gate, names};

/// No path that the gate takes is deeper.
const MAX_DEPTH: usize = 2048;
/// A name that only a rule for everything in a directory, such as `gen/*`, would match.
const ANY_NAME: &str = "\u{1}\u{2}\u{3}\u{4}\u{5}\u{6}\u{7}";

type Listing = Vec<(OsString, Kind)>;

#[derive(Default)]
pub(super) struct Options {
    pub max_depth: usize,
    pub include_ignored: bool,
    pub include_environments: bool,
    pub filter: Option<Globs>,
    pub selection: Option<Globs>,
    pub resume_at: Option<PathBuf>,
}

/// An entry that has passed every filter.
pub(super) struct Found {
    pub parent: Arc<Path>,
    pub name: OsString,
    pub shown: String,
    pub kind: Kind,
}

/// A directory that is being gone through.
struct Level {
    directory: Arc<Path>,
    entries: std::vec::IntoIter<(OsString, Kind)>,
}

pub(super) struct Traversal {
    pub options: Options,
    /// Without the count that `unreadable` keeps.
    pub skipped: Skipped,
    pub unreadable: Omissions,
    pub environments: Omissions,
    root: ReadablePath,
    root_kind: Kind,
    /// Options are final from the first step on.
    has_started: bool,
    levels: Vec<Level>,
    /// The path of the innermost level.
    path: PathBuf,
    ignores: Ignores,
}

impl Traversal {
    pub fn new(files: &Transaction, root: ReadablePath) -> Result<Self> {
        let root_kind = match files.node_at(&Staged::default(), &root)? {
            Node::Directory(_) => Kind::Directory,
            Node::File(..) => Kind::File,
            other => return Err(files.not_a("directory", &root, &other)),
        };
        Ok(Self {
            options: Options { max_depth: usize::MAX, ..Options::default() },
            skipped: Skipped::default(),
            unreadable: Omissions::default(),
            environments: Omissions::default(),
            path: root.to_path_buf(),
            root,
            root_kind,
            has_started: false,
            levels: Vec::new(),
            ignores: Ignores::default(),
        })
    }

    pub fn stop(&mut self) {
        self.has_started = true;
        self.levels.clear();
    }

    pub fn next(&mut self, files: &Transaction) -> Result<Option<Found>> {
        if !std::mem::replace(&mut self.has_started, true) {
            if self.root_kind == Kind::File {
                return Ok(Some(Found {
                    parent: self.root.parent().unwrap_or(&self.root).into(),
                    name: self.root.file_name().unwrap_or_default().to_owned(),
                    shown: files.show(&self.root),
                    kind: Kind::File,
                }));
            } else if self.options.max_depth > 0 {
                self.enter_root(files)?;
            }
        }
        loop {
            files.interrupt.check()?;
            while let Some((index, error)) = self.ignores.failures.pop() {
                self.cannot_read(files.show(&index), error)?;
            }
            let Some(level) = self.levels.last_mut() else { return Ok(None) };
            let Some((name, kind)) = level.entries.next() else {
                self.levels.pop();
                self.ignores.leave(&self.path);
                self.path.pop();
                continue;
            };
            let parent = level.directory.clone();
            self.path.push(&name);
            let is_dir = kind == Kind::Directory;
            let verdict = if name == ".git" { None } else { self.admit(files, is_dir) };
            // The directories on the way to where the walk resumes have been handed over before.
            let is_new = self.options.resume_at.as_ref().is_none_or(|resume| self.path >= *resume);
            let is_shown = verdict.is_some() && is_new && self.is_selected(is_dir);
            let shown = is_shown.then(|| self.shown(files));
            if !(is_dir && verdict.map_or(Ok(false), |verdict| self.descend(files, verdict))?) {
                self.path.pop();
            }
            if let Some(shown) = shown {
                self.options.resume_at = None;
                return Ok(Some(Found { parent, name, shown, kind }));
            }
        }
    }

    /// Takes note of a path that the system did not let the walk read. It is an error if the walk
    /// cannot go on, or if that path was all that it was asked for.
    pub fn cannot_read(&mut self, shown: String, error: io::Error) -> Result<()> {
        let reason = match error.downcast::<Error>() {
            Ok(error) => return Err(error),
            Err(error) if self.root_kind == Kind::File => return Err(Error::io(shown, error)),
            Err(error) => match error.kind() {
                io::ErrorKind::PermissionDenied => "permission denied".to_owned(),
                io::ErrorKind::NotFound => "moved or removed meanwhile".to_owned(),
                _ => error.to_string(),
            },
        };
        self.unreadable.add(shown, reason);
        Ok(())
    }

    /// `files.show`, without comparing component by component for each of many entries.
    fn shown(&self, files: &Transaction) -> String {
        match below(&self.path, &files.rules.places().workspace) {
            Some(relative) => relative.into_owned(),
            None => files.show(&self.path),
        }
    }

    fn is_selected(&self, is_dir: bool) -> bool {
        self.options.selection.as_ref().is_none_or(|globs| {
            below(&self.path, &self.root).is_none_or(|relative| globs.select(&relative, is_dir))
        })
    }

    /// Why the entry at `self.path` is wanted, if it passes the filter, policy and the ignore rules.
    fn admit(&mut self, files: &Transaction, is_dir: bool) -> Option<Verdict> {
        let is_filtered = |filter: &Globs| {
            below(&self.path, &self.root).is_some_and(|relative| !filter.pass(&relative, is_dir))
        };
        if self.options.filter.as_ref().is_some_and(is_filtered) || gate::is_temporary(&self.path) {
            return None;
        }
        if files.rules.hides(&self.path, is_dir) || is_dir && gate::is_process_state(&self.path) {
            self.skipped.denied += 1;
            return None;
        }
        let verdict = self.ignores.judge(&self.path, is_dir);
        self.skipped.ignored += u64::from(verdict == Verdict::Ignored);
        (verdict != Verdict::Ignored).then_some(verdict)
    }

    /// Enters the directory at `self.path` if the walk goes that deep, and says whether it did.
    fn descend(&mut self, files: &Transaction, verdict: Verdict) -> Result<bool> {
        if self.levels.len() >= self.options.max_depth {
            return Ok(false);
        }
        let mut entries = match self.list() {
            Ok(entries) => entries,
            Err(error) => return self.cannot_read(self.shown(files) + "/", error).map(|()| false),
        };
        if !self.options.include_ignored {
            if verdict == Verdict::Tracked {
                self.ignores.keep_only_tracked(&self.path);
            }
            self.ignores.enter(files, &self.path, |name| kind_of(&entries, name).is_some())?;
            if !self.options.include_environments {
                self.skip_if_environment(files, &mut entries);
            }
        }
        self.push_level(entries);
        Ok(true)
    }

    /// Empties the listing of an environment or cache. If one was made in a directory of tracked
    /// files, those stay.
    fn skip_if_environment(&mut self, files: &Transaction, entries: &mut Listing) {
        let Some(mark) = environments::mark(&self.path, |name| kind_of(entries, name)) else {
            return;
        };
        // Many have a `.gitignore` of their own that says `*`, and so need no note.
        if self.ignores_all(entries) {
            return;
        }
        let is_committed = self.ignores.is_tracked(&self.path.join(mark), true);
        entries.retain(|(name, kind)| {
            !is_committed
                && self.ignores.is_tracked(&self.path.join(name), *kind == Kind::Directory)
        });
        self.ignores.keep_only_tracked(&self.path);
        self.skipped.ignored += 1;
        self.environments.add(self.shown(files) + "/", format!("has {mark}"));
    }

    /// Enters the start, with the rules of the directories above it. It was named outright, so rules
    /// that ignore it, or all that is in it, are set aside.
    fn enter_root(&mut self, files: &Transaction) -> Result<()> {
        let entries = self.list().map_err(files.failure(&self.root))?;
        if !self.options.include_ignored {
            let workspace = &files.rules.places().workspace;
            let mut directories = disk::governing(&self.root, workspace);
            while let Some(directory) = directories.pop() {
                if self.ignores.matches(directory, true) {
                    self.ignores.set_aside();
                }
                if !directories.is_empty() {
                    self.ignores.enter(files, directory, |_| true)?;
                }
            }
            self.uncover_root(&entries, workspace);
            self.ignores.enter(files, &self.path, |name| kind_of(&entries, name).is_some())?;
            self.uncover_root(&entries, workspace);
        }
        self.push_level(entries);
        Ok(())
    }

    /// Sets the rules so far aside if they cover the contents of the start. A project may well ignore
    /// `/*` and let a few names in again, so the root of a repository keeps its rules, and the
    /// workspace keeps them unless they leave nothing.
    fn uncover_root(&mut self, entries: &Listing, workspace: &Path) {
        if kind_of(entries, ".git").is_some() {
            return;
        }
        let any = self.path.join(ANY_NAME);
        let has_blanket = self.ignores.matches(&any, false) && self.ignores.matches(&any, true);
        let is_covered = match self.path == workspace {
            true => has_blanket && self.ignores_all(entries),
            false => has_blanket || self.ignores_all(entries),
        };
        if is_covered {
            self.ignores.set_aside();
        }
    }

    fn ignores_all(&mut self, entries: &Listing) -> bool {
        entries.iter().all(|(name, kind)| {
            self.ignores.judge(&self.path.join(name), *kind == Kind::Directory) == Verdict::Ignored
        })
    }

    fn list(&self) -> io::Result<Listing> {
        if self.levels.len() >= MAX_DEPTH {
            return Err(io::Error::other(format!("more than {MAX_DEPTH} folders deep")));
        }
        patiently(|| disk::list(&disk::open_directory(&self.path)?))
    }

    fn push_level(&mut self, mut entries: Listing) {
        let resume =
            self.options.resume_at.as_ref().and_then(|path| path.strip_prefix(&self.path).ok());
        if let Some(first) = resume.and_then(|rest| rest.iter().next()) {
            entries.retain(|(name, _)| **name >= *first);
        }
        self.levels
            .push(Level { directory: self.path.as_path().into(), entries: entries.into_iter() });
    }
}

fn kind_of(entries: &Listing, wanted: &str) -> Option<Kind> {
    let place = entries.binary_search_by(|(name, _)| (**name).cmp(wanted.as_ref())).ok()?;
    Some(entries[place].1)
}

/// The text of `path` from inside `base`, if it is there. Both are resolved.
fn below<'a>(path: &'a Path, base: &Path) -> Option<std::borrow::Cow<'a, str>> {
    let (path, base) = (names::spell(path), names::spell(base));
    let base = base.trim_end_matches('/');
    path.strip_prefix(base)?.strip_prefix('/')?;
    Some(match path {
        std::borrow::Cow::Borrowed(text) => text[base.len() + 1..].into(),
        std::borrow::Cow::Owned(text) => text[base.len() + 1..].to_owned().into(),
    })
}
