//! What can be told of a repository from its files, without running git.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcell_policy::{Places, Repository};

use super::config::Reader;
use super::index::Index;
pub use super::syntax::Setting;
use super::{Config, GitDirectory, read_settings, syntax};
use crate::{os, real_path};

/// The settings whose values are files or folders that git reads.
const PATH_SETTINGS: &[&str] = &[
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "init.templatedir",
    "blame.ignorerevsfile",
    "mailmap.file",
    "gpg.allowedsignersfile",
    "http.sslcainfo",
    "http.sslcapath",
];

fn text(path: &Path) -> Option<String> {
    let bytes = read_settings(path).ok()??;
    Some(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

fn directories(repository: &Repository) -> GitDirectory {
    GitDirectory { own: repository.own_directory.clone(), common: repository.git_directory.clone() }
}

/// The repository that a workspace is in. It is never the home folder or one that holds it, and a
/// pointer to a git directory counts only if that directory points back.
pub fn repository(workspace: &Path, home: Option<&Path>) -> Option<Repository> {
    let mut folders = workspace.ancestors().take_while(|folder| {
        folder.parent().is_some() && !home.is_some_and(|home| home.starts_with(folder))
    });
    let (root, git) = folders.find_map(|root| {
        Some((root, GitDirectory::of(root).ok()?.filter(GitDirectory::is_repository)?))
    })?;
    let entry = root.join(".git");
    // Anyone can make a repository in a folder such as /tmp.
    let is_shared = root != workspace && os::is_shared_directory(root);
    let of_worktree = || {
        git.own.parent() == Some(&git.common.join("worktrees"))
            && text(&git.own.join("gitdir")).is_some_and(|it| real_path(&git.own.join(it)) == entry)
    };
    let of_submodule = || {
        let config = read_settings(&git.own.join("config")).ok().flatten().unwrap_or_default();
        let mut trees = syntax::settings(&config).filter(|it| it.name == "core.worktree");
        trees.any(|tree| real_path(&git.own.join(os::path_from_bytes(tree.value))) == root)
    };
    let is_plain = git.own == git.common;
    let is_sound = is_plain && (git.own == entry || of_submodule()) || of_worktree();
    (is_sound && !is_shared).then(|| Repository {
        root: root.to_owned(),
        git_directory: git.common,
        own_directory: git.own,
    })
}

/// The settings of a whole configuration file. None if git might read it in another way.
pub fn parse_settings(text: &[u8]) -> Option<Vec<Setting>> {
    let text = str::from_utf8(text).ok()?.replace("\r\n", "\n");
    if text.contains(|letter: char| letter.is_ascii_control() && !"\n\t".contains(letter)) {
        return None;
    }
    // The parser stops at a mistake, so the file is whole only if it gets to this line.
    let (name, end) = ("toolcell.end", format!("{:x}", fastrand::u128(..)));
    let text = format!("{text}\n\n[toolcell]\nend = {end}");
    let mut settings: Vec<Setting> = syntax::settings(text.as_bytes()).collect();
    settings.pop_if(|last| last.name == name && last.value == end.as_bytes())?;
    Some(settings)
}

/// What the system's, the user's and the repository's configuration says. A file in the work tree has
/// no say, since an agent could have written it.
#[derive(Debug, Default)]
pub struct Configuration {
    /// The files and folders that git reads because of it.
    pub named_paths: Vec<PathBuf>,
    /// The address of each remote, as git would use it.
    pub remotes: Vec<String>,
}

impl Configuration {
    /// Reads it for a workspace.
    pub fn of(places: &Places) -> Self {
        let git = places.repository.as_ref().map(directories);
        let root = places.repository.as_ref().map_or(&places.workspace, |it| &it.root);
        let mut reader = Reader::new(places.home.as_deref(), git.as_ref(), Vec::new());
        reader.untrusted = Some(root);
        // What was read before a failure still holds.
        let _ = reader.read_all();
        let named = |names: &'static [&str]| {
            reader.settings.iter().filter(move |setting| names.contains(&setting.name.as_str()))
        };
        let keys = named(&["user.signingkey"]).filter(|key| key.value.ends_with(b".pub"));
        let paths = named(PATH_SETTINGS).chain(keys).map(|setting| reader.path(&setting.value));
        let paths = paths.filter(|path| path.is_absolute() && !path.starts_with(root));
        let spellings = |url: &Setting| {
            let rewritten = named(&["url.insteadof", "url.pushinsteadof"]).filter_map(|rule| {
                Some([rule.subsection.as_deref()?, url.value.strip_prefix(&*rule.value)?].concat())
            });
            rewritten.chain([url.value.clone()]).collect::<Vec<_>>()
        };
        let remotes = named(&["remote.url", "remote.pushurl"]).flat_map(spellings);
        Self {
            named_paths: paths.map(|path| real_path(&path)).chain(reader.files.clone()).collect(),
            remotes: remotes.filter_map(|url| String::from_utf8(url).ok()).collect(),
        }
    }
}

/// The paths that a repository tracks, from the top of its work tree.
pub fn tracked(repository: &Repository) -> Vec<PathBuf> {
    let config = Config::read(None, Some(&directories(repository)));
    let file = repository.own_directory.join("index");
    let index = config.ok().and_then(|config| Index::read(&file, config.hash_bytes, false).ok());
    index.iter().flat_map(|index| index.paths()).map(|it| os::path_from_bytes(it.into())).collect()
}

/// Where a work tree's `HEAD` stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    branch: Option<String>,
    /// None before the first commit, and where the refs are kept in tables.
    commit: Option<String>,
    /// The list of those tables, which changes with any ref.
    tables: Option<String>,
}

impl Head {
    pub fn of(repository: &Repository) -> Option<Self> {
        let (own, common) = (&repository.own_directory, &repository.git_directory);
        let (head, tables) = (text(&own.join("HEAD"))?, text(&own.join("reftable/tables.list")));
        let Some(name) = head.strip_prefix("ref: ") else {
            return Some(Self { branch: None, commit: Some(head), tables });
        };
        let commit = text(&common.join(name)).or_else(|| {
            let packed = text(&common.join("packed-refs"))?;
            let line = packed.lines().find_map(|it| it.strip_suffix(name)?.strip_suffix(' '));
            line.map(str::to_owned)
        });
        let branch = name.strip_prefix("refs/heads/").unwrap_or(name).to_owned();
        Some(Self { branch: Some(branch), commit, tables })
    }

    /// The git command that leads back here from `now`; none if that is the same place. A reset
    /// leaves the files alone, since a commit may hold work of the user's that was there before.
    pub fn way_back(&self, now: &Self) -> Option<String> {
        let is_plain = |name: &&String| {
            name.chars().all(|letter| letter.is_alphanumeric() || "-_./+@".contains(letter))
        };
        let commit = self.commit.as_ref().filter(is_plain).and_then(|commit| commit.get(..12));
        Some(match (&self.branch, commit) {
            _ if self == now => return None,
            (Some(branch), _) if self.branch != now.branch && is_plain(&branch) => {
                format!("git switch {branch}")
            }
            _ if self.branch.is_some() && self.branch != now.branch => "git switch -".to_owned(),
            (None, Some(commit)) => format!("git switch --detach {commit}"),
            (Some(_), Some(commit)) => format!("git reset --mixed {commit}"),
            _ if self.tables.is_some() => "git reset --mixed HEAD@{1}".to_owned(),
            _ => "git update-ref -d HEAD".to_owned(),
        })
    }
}
