//! Whether git ignores a path, asked of one path after another in any order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcell_policy::FsRules;

use super::patterns::Patterns;
use super::{GitDirectory, WorkTree, bytes_of, read_settings};

/// Git's view of a workspace and its repository. A folder's rules are read when it is first asked
/// about, so a command cannot hide its later changes by editing them.
pub struct Ignored {
    rules: Arc<FsRules>,
    top: PathBuf,
    trees: Vec<WorkTree>,
    folders: HashMap<PathBuf, Arc<Folder>>,
}

struct Folder {
    parent: Option<Arc<Folder>>,
    /// Its work tree's place in `trees`.
    tree: usize,
    /// The offset at which the paths inside it go on after its own.
    start: usize,
    patterns: Option<Patterns>,
    /// Whether a rule matches it or a folder above it.
    is_excluded: bool,
    /// Whether, on top of that, nothing in it is tracked.
    is_ignored: bool,
}

impl Ignored {
    /// Reads nothing yet.
    pub fn new(rules: Arc<FsRules>) -> Self {
        let places = rules.places();
        let top = places.repository.as_ref().map_or(&places.workspace, |it| &it.root).clone();
        Self { rules, top, trees: Vec::new(), folders: HashMap::new() }
    }

    /// Whether a rule matches a resolved path and git does not track it.
    pub fn has(&mut self, path: &Path, is_dir: bool) -> bool {
        let parent = path.parent().filter(|parent| parent.starts_with(&self.top));
        parent.and_then(|parent| self.folder(parent)).is_some_and(|folder| {
            folder.is_ignored
                || self.excludes(&folder, path, is_dir) && !self.tracks(&folder, path, is_dir)
        })
    }

    /// Every file below a folder that is not ignored. It enters no `.git`.
    pub fn files_below(&mut self, folder: &Path) -> Vec<std::fs::DirEntry> {
        let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, is_dir) = (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
                match entry.file_name() == ".git" || self.has(&path, is_dir) {
                    true => {}
                    false if is_dir => folders.push(path),
                    false => files.push(entry),
                }
            }
        }
        files
    }

    fn folder(&mut self, path: &Path) -> Option<Arc<Folder>> {
        if let Some(known) = self.folders.get(path) {
            return Some(known.clone());
        }
        let parent = match path == self.top {
            true => None,
            false => Some(self.folder(path.parent()?)?),
        };
        let folder = match parent {
            Some(parent) if parent.is_ignored => parent,
            parent => self.read_folder(path, parent)?.into(),
        };
        self.folders.insert(path.to_owned(), folder.clone());
        Some(folder)
    }

    fn read_folder(&mut self, path: &Path, mut parent: Option<Arc<Folder>>) -> Option<Folder> {
        let start = path.as_os_str().len() + 1;
        let mut is_excluded = parent.as_ref().is_some_and(|it| self.excludes(it, path, true));
        let is_ignored =
            is_excluded && !parent.as_ref().is_some_and(|it| self.tracks(it, path, true));
        let git = GitDirectory::of(path).ok().flatten().filter(GitDirectory::is_repository);
        if parent.is_none() || git.is_some() && !is_ignored {
            self.trees.push(WorkTree::new(&self.rules, path, start, git).ok()?);
            (parent, is_excluded) = (None, false);
        }
        let tree = parent.as_ref().map_or(self.trees.len() - 1, |parent| parent.tree);
        let text = read_settings(&path.join(".gitignore")).ok().flatten();
        let patterns = text.map(|text| Patterns::new(&text, self.trees[tree].config.ignores_case));
        Some(Folder { parent, tree, start, patterns, is_excluded, is_ignored })
    }

    fn excludes(&self, folder: &Folder, path: &Path, is_dir: bool) -> bool {
        let (tree, path) = (&self.trees[folder.tree], bytes_of(path));
        let mut nearest_first = std::iter::successors(Some(folder), |it| it.parent.as_deref());
        let verdict = nearest_first.find_map(|folder| {
            folder.patterns.as_ref()?.verdict(&tree.spelling(path.get(folder.start..)?), is_dir)
        });
        folder.is_excluded || verdict.unwrap_or_else(|| tree.excludes(&path, is_dir))
    }

    /// In doubt a path counts as tracked, so that its change can be undone.
    fn tracks(&mut self, folder: &Folder, path: &Path, is_dir: bool) -> bool {
        self.trees[folder.tree].tracks(&bytes_of(path), is_dir).unwrap_or(true)
    }
}
