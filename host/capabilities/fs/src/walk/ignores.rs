//! Which entries a walk leaves out as ignored: those that git does, and those that ripgrep's own
//! ignore files name.

use std::io;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcell_policy::Access;

use super::git::{GitDirectory, WorkTree, bytes_of};
use super::opening::read_settings;
use crate::{Result, Transaction, names};

/// The files in ripgrep's syntax, strongest first. Within one kind, the nearest that has a say wins.
/// They outrank git's rules and its index, and reach into nested repositories.
const SEARCH_FILES: [&str; 2] = [".rgignore", ".ignore"];

/// What the rules say of an entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Kept,
    /// One of git's rules matches, but git tracks it or something in it.
    Tracked,
    Ignored,
}

/// The rules of the directories that a walk is inside.
#[derive(Default)]
pub(super) struct Ignores {
    /// For each kind, from the outermost: the [`start_of`] the file's directory, and its rules.
    search_files: [Vec<(usize, Gitignore)>; SEARCH_FILES.len()],
    /// From the outermost. Only the rules of the last apply.
    trees: Vec<WorkTree>,
    /// Indexes that could not be read, until the walk takes note of them.
    pub failures: Vec<(PathBuf, io::Error)>,
}

impl Ignores {
    /// Adds the rules of a directory, as far as `has` finds their files in it.
    pub fn enter(
        &mut self,
        files: &Transaction,
        directory: &Path,
        has: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let start = start_of(directory);
        let git = if has(".git") { GitDirectory::of(directory)? } else { None };
        if self.trees.is_empty() || git.as_ref().is_some_and(GitDirectory::is_repository) {
            self.trees.push(WorkTree::new(&files.rules, directory, start, git)?);
        }
        let read = |path: &Path| match files.rules.judge_name(Access::Read, path, false) {
            Ok(()) => read_settings(path),
            Err(_) => Ok(None),
        };
        let existing = |name: &str| {
            let path = has(name).then(|| directory.join(name))?;
            Some((path.symlink_metadata().ok()?.is_symlink(), path))
        };
        // Git does not follow a `.gitignore` that is a link.
        if let Some((false, path)) = existing(".gitignore")
            && let (Some(text), Some(tree)) = (read(&path)?, self.trees.last_mut())
        {
            tree.add(start, &text);
        }
        for (name, stack) in SEARCH_FILES.iter().zip(&mut self.search_files) {
            let text = match existing(name) {
                Some((false, path)) => read(&path)?,
                Some((true, link)) => match files.readable(&names::spell(&link)) {
                    Ok(target) => read(&target)?,
                    Err(_) => None,
                },
                None => None,
            };
            stack.extend(text.and_then(|text| compile(directory, &text)).map(|it| (start, it)));
        }
        Ok(())
    }

    /// Drops the rules of a directory that the walk has finished.
    pub fn leave(&mut self, directory: &Path) {
        let start = start_of(directory);
        for stack in &mut self.search_files {
            stack.pop_if(|(own, _)| *own == start);
        }
        self.trees.pop_if(|tree| tree.start == start);
        if let Some(tree) = self.trees.last_mut() {
            tree.leave(start);
        }
    }

    /// Keeps only tracked files from here on, until the walk leaves `directory`.
    pub fn keep_only_tracked(&mut self, directory: &Path) {
        if let Some(tree) = self.trees.last_mut() {
            tree.only_tracked.get_or_insert(start_of(directory));
        }
    }

    /// Drops the rules so far. Those of directories that are entered later still apply.
    pub fn set_aside(&mut self) {
        self.search_files = Default::default();
        if let Some(tree) = self.trees.last_mut() {
            tree.set_aside();
        }
    }

    /// Whether the rules match a path, tracked or not.
    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        self.search_verdict(path, is_dir).unwrap_or_else(|| self.git_excludes(path, is_dir))
    }

    pub fn judge(&mut self, path: &Path, is_dir: bool) -> Verdict {
        let only_tracked = self.trees.last().is_some_and(|tree| tree.only_tracked.is_some());
        match self.search_verdict(path, is_dir) {
            Some(true) => Verdict::Ignored,
            Some(false) if !only_tracked => Verdict::Kept,
            _ if !self.git_excludes(path, is_dir) => Verdict::Kept,
            _ if self.is_tracked(path, is_dir) => Verdict::Tracked,
            _ => Verdict::Ignored,
        }
    }

    /// Whether a repository that the walk is in tracks this file, or something in this directory.
    pub fn is_tracked(&mut self, path: &Path, is_dir: bool) -> bool {
        let (path, failures) = (bytes_of(path), &mut self.failures);
        self.trees.iter_mut().rev().any(|tree| {
            tree.tracks(&path, is_dir).unwrap_or_else(|failure| {
                failures.push(failure);
                false
            })
        })
    }

    fn git_excludes(&self, path: &Path, is_dir: bool) -> bool {
        self.trees.last().is_some_and(|tree| tree.excludes(&bytes_of(path), is_dir))
    }

    fn search_verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let mut nearest_first = self.search_files.iter().flat_map(|stack| stack.iter().rev());
        nearest_first.find_map(|(_, rules)| match rules.matched(path, is_dir) {
            Match::None => None,
            verdict => Some(verdict.is_ignore()),
        })
    }
}

/// The offset at which the paths inside a directory go on after its own.
fn start_of(directory: &Path) -> usize {
    directory.as_os_str().len() + usize::from(directory.file_name().is_some())
}

fn compile(directory: &Path, text: &[u8]) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(directory);
    for line in String::from_utf8_lossy(text).lines() {
        // A line that is no pattern matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}
