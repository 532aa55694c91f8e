//! What git would say of a path: whether its ignore rules match, and whether it is tracked anyway.
//!
//! Only files are read. Running `git` would cost more than most walks do, and would run whatever a
//! repository's configuration names.

mod config;
pub mod facts;
mod ignored;
mod index;
mod patterns;
mod syntax;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::Config;
pub use ignored::Ignored;
use index::Index;
use patterns::Patterns;
use toolcell_policy::{Access, FsRules};

use super::globs::composed;
use super::opening::read_settings;
use crate::{Result, os, real_path};

/// Where a repository keeps its own files.
pub(super) struct GitDirectory {
    /// The directory of this work tree's `HEAD` and index.
    own: PathBuf,
    /// The directory that all of its work trees share.
    common: PathBuf,
}

impl GitDirectory {
    /// Follows the `.git` in `root`, which is a file in a submodule or a linked work tree.
    pub fn of(root: &Path) -> Result<Option<Self>> {
        let entry = root.join(".git");
        let Ok(found) = entry.symlink_metadata() else { return Ok(None) };
        let entry = if found.is_symlink() { real_path(&entry) } else { entry };
        let follow = |base: &Path, target: &[u8]| {
            real_path(&base.join(os::path_from_bytes(target.trim_ascii_end().to_vec())))
        };
        let pointer = if found.is_dir() { None } else { read_settings(&entry)? };
        let target = pointer.as_ref().and_then(|text| text.strip_prefix(b"gitdir: "));
        let own = target.map_or(entry, |target| follow(root, target));
        let common = read_settings(&own.join("commondir"))?.map(|target| follow(&own, &target));
        Ok(Some(Self { common: common.unwrap_or_else(|| own.clone()), own }))
    }

    /// Whether it is a repository's, and not merely named so.
    pub fn is_repository(&self) -> bool {
        self.own.join("HEAD").symlink_metadata().is_ok()
    }
}

/// The rules in force within one work tree, or outside all of them.
///
/// Paths are absolute, as bytes with `/` between names. A directory is known by its `start`: the
/// offset at which the paths inside it go on after its own.
pub(super) struct WorkTree {
    pub start: usize,
    /// The `start` of the outermost directory that the walk is in only for its tracked files.
    pub only_tracked: Option<usize>,
    config: Config,
    /// The weakest first, each with the `start` of the directory that it is relative to.
    patterns: Vec<(usize, Patterns)>,
    index: IndexState,
}

/// The index is read when a rule first matches, which in many walks is never.
enum IndexState {
    Unread(PathBuf),
    Read(Arc<Index>),
    Missing,
}

impl WorkTree {
    /// Reads git's configuration, the ignore file that it names, and `info/exclude`.
    pub fn new(
        rules: &FsRules,
        root: &Path,
        start: usize,
        git: Option<GitDirectory>,
    ) -> Result<Self> {
        let places = rules.places();
        let config = Config::read(places.home.as_deref(), git.as_ref())?;
        let global = config.excludes_file.as_ref().map(|path| root.join(path));
        let local = git.as_ref().map(|git| git.common.join("info/exclude"));
        let mut patterns = Vec::new();
        for path in global.into_iter().chain(local).filter(|path| path.exists()) {
            // A repository chooses these paths, and which files a walk leaves out would tell of a
            // secret's lines.
            let path = real_path(&path);
            if rules.judge_name(Access::Read, &path, false).is_ok()
                && !places.private.iter().any(|own| path.starts_with(own))
                && let Some(text) = read_settings(&path)?
            {
                patterns.push((start, Patterns::new(&text, config.ignores_case)));
            }
        }
        let index =
            git.map_or(IndexState::Missing, |git| IndexState::Unread(git.own.join("index")));
        Ok(Self { start, only_tracked: None, config, patterns, index })
    }

    /// Adds the `.gitignore` of a directory.
    pub fn add(&mut self, start: usize, text: &[u8]) {
        self.patterns.push((start, Patterns::new(text, self.config.ignores_case)));
    }

    /// Drops what belongs to a directory that the walk has finished.
    pub fn leave(&mut self, start: usize) {
        self.patterns.pop_if(|(own, _)| *own == start);
        self.only_tracked.take_if(|own| *own == start);
    }

    /// Drops every rule so far.
    pub fn set_aside(&mut self) {
        self.patterns.clear();
    }

    /// Whether the rules match a path, or a directory that it is in.
    pub fn excludes(&self, path: &[u8], is_dir: bool) -> bool {
        let verdict = |(start, patterns): &(usize, Patterns)| {
            patterns.verdict(&self.spelling(path.get(*start..)?), is_dir)
        };
        self.only_tracked.is_some() || self.patterns.iter().rev().find_map(verdict) == Some(true)
    }

    /// Whether the index has this path or something below it. An index that cannot be read is an
    /// error the first time, with its path, and has nothing after that.
    pub fn tracks(
        &mut self,
        path: &[u8],
        is_dir: bool,
    ) -> std::result::Result<bool, (PathBuf, io::Error)> {
        if let IndexState::Unread(file) = &self.index {
            let file = file.clone();
            self.index = IndexState::Missing;
            match Index::read(&file, self.config.hash_bytes, self.config.ignores_case) {
                Ok(index) => self.index = IndexState::Read(index),
                Err(_) if file.symlink_metadata().is_err_and(is_absent) => {}
                Err(error) => return Err((file, error)),
            }
        }
        Ok(match (&self.index, path.get(self.start..)) {
            (IndexState::Read(index), Some(relative)) => {
                index.has(&self.spelling(relative), is_dir)
            }
            _ => false,
        })
    }

    /// A path from the disk as git compares it.
    fn spelling<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        let mut path: Cow<'_, [u8]> =
            match self.config.precomposes.then(|| str::from_utf8(path).map(composed)) {
                Some(Ok(Cow::Owned(text))) => text.into_bytes().into(),
                _ => path.into(),
            };
        if self.config.ignores_case && path.iter().any(u8::is_ascii_uppercase) {
            path.to_mut().make_ascii_lowercase();
        }
        path
    }
}

fn is_absent(error: io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// A path's bytes, with `/` between names on every system.
pub(super) fn bytes_of(path: &Path) -> Cow<'_, [u8]> {
    let bytes = path.as_os_str().as_encoded_bytes();
    match cfg!(windows) {
        true => bytes.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect(),
        false => bytes.into(),
    }
}
