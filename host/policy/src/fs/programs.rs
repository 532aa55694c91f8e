//! The `fs` keys as they bind the programs that a tool starts.
//!
//! Programs unpack other people's code, which has its own `.env` and `.vscode`, and git must write in
//! `.git`. So the default patterns have gaps for them. A pattern of the user's or of a ceiling has none.

use std::path::{Path, PathBuf};

use super::{DENY, FsRules, PROTECT, READ, SECRETS, WRITE};
use crate::patterns::{Hit, Verdict};
use crate::places::RegistryPath;
use crate::{Access, Refusal};

/// The folders in which package managers and build tools keep what they fetch and make.
const DEPENDENCY_FOLDERS: &[&str] = &[
    "node_modules",
    "bower_components",
    ".pnpm-store",
    "site-packages",
    "dist-packages",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    "__pycache__",
    "vendor",
    "target",
    "_deps",
    "Pods",
    ".cache",
    ".terraform",
];

impl FsRules {
    /// Why no grant lets a program at a path, if none does.
    pub fn judge_own_files(&self, access: Access, path: &Path) -> Result<(), Refusal> {
        match self.why_never(access, path) {
            Some(reason) => Err(self.grant.never(&self.wanted(access, path), reason)),
            None => Ok(()),
        }
    }

    /// Whether every ceiling lets the tool reach a path.
    pub fn is_within_ceilings(&self, access: Access, path: &Path) -> bool {
        self.short_reaches(access, path).all(|(layer, _)| layer == 0)
    }

    /// Whether the user or a ceiling has patterns beside the defaults.
    pub fn has_own_patterns(&self) -> bool {
        let keys = [DENY.key(), SECRETS.key(), PROTECT.key()];
        let mut settings = self.grant.layers().flat_map(|layer| &layer.all);
        settings.any(|setting| {
            keys.contains(&setting.key)
                && !setting.source.is_built_in()
                && setting.entries().any(|entry| !entry.starts_with('!'))
        })
    }

    /// Whether the tool's programs work on the repository, which `${gitdir}` in `fs.write` says.
    pub fn keeps_repository(&self) -> bool {
        let own = self.grant.held(&WRITE).own();
        own.is_some_and(|list| list.iter().any(RegistryPath::is_git_directory))
    }

    /// The toolchains and caches that the built-in registry gives to programs.
    pub fn toolchains(&self) -> Vec<PathBuf> {
        let lists = self.grant.addressee.toolchains.iter();
        let entries = lists.flat_map(|list| list.entries());
        let outside =
            entries.filter(|entry| entry.starts_with("${home}") || entry.starts_with('/'));
        outside.filter_map(|entry| self.places.expand(entry)).collect()
    }

    /// The dependency folder that a path of the project is in.
    pub fn dependency_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let repository = self.places.repository.as_ref().map(|repository| &repository.root);
        let mut bases = [&self.places.workspace].into_iter().chain(repository);
        let base = bases.find(|base| path.starts_with(base))?;
        let is_one = |folder: &&Path| {
            folder.file_name().is_some_and(|name| DEPENDENCY_FOLDERS.iter().any(|it| name == *it))
        };
        let inside = path.ancestors().skip(1).take_while(|folder| folder != base);
        // A branch or a submodule may have such a name.
        let is_in_git = |folder: &Path| {
            folder.iter().skip(base.iter().count()).any(|name| name.eq_ignore_ascii_case(".git"))
        };
        inside.filter(is_one).last().filter(|folder| !is_in_git(folder))
    }

    /// Judges a path by the patterns alone. The defaults say nothing of what lies below `unguarded`,
    /// nor of a path that the grant names outright. What is in `.git` is left to the caller.
    pub fn judge_name_for_program(
        &self,
        access: Access,
        path: &Path,
        is_dir: bool,
        unguarded: Option<&Path>,
    ) -> Result<(), Refusal> {
        let spared = |place: &Path, hit: Hit<'_>| {
            hit.setting.source.is_built_in()
                && (hit.entry == ".git"
                    || unguarded.is_some_and(|folder| place != folder && place.starts_with(folder))
                    || self.names_outright(access, place, path))
        };
        let hits = self.hits_unless(access, path, is_dir, spared);
        let obstacles: Vec<_> = hits.map(|(layer, hit)| self.matched(layer, hit, path)).collect();
        if obstacles.is_empty() {
            return Ok(());
        }
        Err(self.refuse(&self.wanted(access, path), obstacles, access, path))
    }

    /// [`Self::judge_content`], with the same gaps in the defaults.
    pub fn judge_content_for_program(
        &self,
        path: &Path,
        start: &[u8],
        is_unguarded: bool,
    ) -> Result<(), Refusal> {
        let mut obstacles = self.secret_obstacles(path, Some(start));
        let is_default = |layer: usize| match self.secrets()[layer].verdict(path, false) {
            Verdict::Hit(hit) => hit.setting.source.is_built_in(),
            _ => true,
        };
        if !obstacles.is_empty() && (is_unguarded || self.names_outright(Access::Read, path, path))
        {
            obstacles.retain(|obstacle| !is_default(obstacle.layer));
        }
        if obstacles.is_empty() {
            return Ok(());
        }
        Err(self.refuse(&self.wanted(Access::Read, path), obstacles, Access::Read, path))
    }

    /// Whether `fs.deny_secrets` names a file, whatever it holds.
    pub fn is_suspect(&self, path: &Path) -> bool {
        self.secrets().iter().any(|list| matches!(list.verdict(path, false), Verdict::Hit(_)))
    }

    /// For each layer, the entries of `fs.deny` for reading or of `fs.protect` for writing, with the
    /// folder at which they are anchored.
    pub fn patterns(&self, access: Access) -> Vec<(&Path, Vec<&str>)> {
        let key = if access == Access::Read { DENY.key() } else { PROTECT.key() };
        let lists = self.grant.layers().map(|layer| {
            let anchor = layer.project.as_ref().map_or(&self.places.workspace, |it| &it.root);
            (anchor.as_path(), layer.entries(key).collect())
        });
        lists.collect()
    }

    /// Whether an entry of the tool's own lists covers `path` and is `place` or lies below it.
    fn names_outright(&self, access: Access, place: &Path, path: &Path) -> bool {
        let reach = if access == Access::Read { &self.read[0] } else { &self.write[0] };
        reach.roots.iter().any(|root| root.starts_with(place) && path.starts_with(root))
    }

    /// The refusal of a path that the tool's programs do not reach.
    pub fn refuse_to_programs(&self, access: Access, path: &Path) -> Refusal {
        if let Err(refusal) = self.judge_own_files(access, path) {
            return refusal;
        }
        let first = self.first_to_make(path);
        // A closing slash has a directory made.
        let (root, closing) = if first == path { (path, "") } else { (first, "/") };
        let entry = self.root_entry(root) + closing;
        let short = self.short_reaches(access, path);
        let mut obstacles: Vec<_> =
            short.map(|(layer, key)| self.grant.lacks(layer, key, &entry)).collect();
        if obstacles.is_empty() {
            let key = if access == Access::Read { READ.key() } else { WRITE.key() };
            obstacles.push(self.grant.lacks(0, key, &entry));
        }
        let not_default = |_: &Path, hit: Hit<'_>| hit.setting.source.is_built_in();
        let hits = self.hits_unless(access, path, false, not_default);
        obstacles.extend(hits.map(|(layer, hit)| self.matched(layer, hit, path)));
        let command = self.allow_command(access, root, closing);
        self.grant.refuse(&self.wanted(access, path), obstacles, command)
    }
}
