//! The few of git's settings that bear on which files it sees.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gix_glob::wildmatch::Mode;

use super::syntax::{self, Setting};
use super::{GitDirectory, bytes_of, read_settings};
use crate::{Result, os, real_path};

/// How deep includes go. Git has the same limit.
const MAX_INCLUDE_DEPTH: usize = 10;
/// How many files one configuration may read, since each can include many.
const MAX_FILES: usize = 200;

pub(super) struct Config {
    /// `core.excludesFile`, or its default. A relative path starts at the work tree's root.
    pub excludes_file: Option<PathBuf>,
    /// `core.ignoreCase`.
    pub ignores_case: bool,
    /// `core.precomposeUnicode`, which git heeds only on macOS.
    pub precomposes: bool,
    /// The length of an object's name, from `extensions.objectFormat`.
    pub hash_bytes: usize,
}

impl Config {
    /// Reads the system's, the user's and the repository's settings, and those in the environment.
    pub fn read(home: Option<&Path>, git: Option<&GitDirectory>) -> Result<Self> {
        let mut reader = Reader::new(home, git, Vec::new());
        reader.read_all()?;
        if reader.asked_for_remotes {
            // Such a condition is about every file, even those that come after it.
            let urls = reader.settings.into_iter().filter(|it| it.name == "remote.url");
            reader = Reader::new(home, git, urls.map(|setting| setting.value).collect());
            reader.read_all()?;
        }
        let excludes_file = match reader.value("core.excludesfile") {
            Some([]) => None,
            Some(path) => Some(reader.path(path)),
            None => reader.xdg_file("ignore"),
        };
        let is_sha256 = reader.value("extensions.objectformat") == Some(b"sha256");
        Ok(Self {
            excludes_file,
            ignores_case: reader.is_set("core.ignorecase"),
            precomposes: cfg!(target_os = "macos") && reader.is_set("core.precomposeunicode"),
            hash_bytes: if is_sha256 { 32 } else { 20 },
        })
    }
}

pub(super) struct Reader<'a> {
    home: Option<&'a Path>,
    git: Option<&'a GitDirectory>,
    remote_urls: Vec<Vec<u8>>,
    asked_for_remotes: bool,
    files_read: usize,
    /// The weakest first.
    pub settings: Vec<Setting>,
    /// The files that were read or that a condition would include.
    pub files: Vec<PathBuf>,
    /// Files below this, but for those of git's own directory, are passed over.
    pub untrusted: Option<&'a Path>,
}

impl<'a> Reader<'a> {
    pub fn new(home: Option<&'a Path>, git: Option<&'a GitDirectory>, urls: Vec<Vec<u8>>) -> Self {
        Self {
            home,
            git,
            remote_urls: urls,
            asked_for_remotes: false,
            files_read: 0,
            settings: Vec::new(),
            files: Vec::new(),
            untrusted: None,
        }
    }

    pub fn read_all(&mut self) -> Result<()> {
        let named = |variable| env::var_os(variable).map(PathBuf::from);
        let mut paths = Vec::new();
        if !env::var_os("GIT_CONFIG_NOSYSTEM").is_some_and(|it| is_true(it.as_encoded_bytes())) {
            paths.push(named("GIT_CONFIG_SYSTEM").or_else(|| Some("/etc/gitconfig".into())));
        }
        match named("GIT_CONFIG_GLOBAL") {
            None => {
                paths.extend([self.xdg_file("config"), self.home.map(|it| it.join(".gitconfig"))])
            }
            global => paths.push(global),
        }
        paths.push(self.git.map(|git| git.common.join("config")));
        for path in paths.into_iter().flatten() {
            self.read(&path, 0)?;
        }
        if let Some(git) = self.git.filter(|_| self.is_set("extensions.worktreeconfig")) {
            self.read(&git.own.join("config.worktree"), 0)?;
        }
        let count = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
        self.settings.extend((0..count.unwrap_or(0_u32)).map_while(|index| {
            let name = env::var(format!("GIT_CONFIG_KEY_{index}")).ok()?.to_ascii_lowercase();
            let value = env::var_os(format!("GIT_CONFIG_VALUE_{index}"))?.into_encoded_bytes();
            Some(Setting { name, subsection: None, value })
        }));
        Ok(())
    }

    fn read(&mut self, file: &Path, depth: usize) -> Result<()> {
        let is_allowed = depth == 0 || depth <= MAX_INCLUDE_DEPTH && self.files_read < MAX_FILES;
        if !is_allowed || !file.is_absolute() || !file.exists() {
            return Ok(());
        }
        self.files_read += 1;
        let real = real_path(file);
        let is_gits = self.git.is_some_and(|git| real.starts_with(&git.common));
        if !is_gits && self.untrusted.is_some_and(|folder| real.starts_with(folder)) {
            return Ok(());
        }
        self.files.push(real.clone());
        let text = read_settings(&real)?.unwrap_or_default();
        for setting in syntax::settings(&text) {
            let includes = match (&*setting.name, &setting.subsection) {
                ("include.path", None) => true,
                ("includeif.path", Some(condition)) => self.holds(condition, &real)?,
                _ => false,
            };
            let included = || file.with_file_name("").join(self.path(&setting.value));
            if includes {
                self.read(&included(), depth + 1)?;
            } else if setting.name == "includeif.path" {
                self.files.push(real_path(&included()));
            } else {
                self.settings.push(setting);
            }
        }
        Ok(())
    }

    /// Whether the condition of an `includeIf` in `file` is met.
    fn holds(&mut self, condition: &[u8], file: &Path) -> Result<bool> {
        let Some(git) = self.git else { return Ok(false) };
        let exact = Mode::NO_MATCH_SLASH_LITERAL;
        let matches = |pattern: &[u8], text: &[u8], mode| {
            let rest: &[u8] = if pattern.ends_with(b"/") { b"**" } else { b"" };
            gix_glob::wildmatch([pattern, rest].concat().as_slice().into(), text.into(), mode)
        };
        let in_directory = |pattern: &[u8], mode| {
            let pattern = match (pattern.strip_prefix(b"./"), self.path(pattern)) {
                (Some(rest), _) => file.with_file_name("").join(os::path_from_bytes(rest.to_vec())),
                (None, path) if path.has_root() => path,
                (None, path) => Path::new("**").join(path),
            };
            matches(&bytes_of(&pattern), &bytes_of(&git.own), mode)
        };
        Ok(if let Some(pattern) = condition.strip_prefix(b"gitdir:") {
            in_directory(pattern, exact)
        } else if let Some(pattern) = condition.strip_prefix(b"gitdir/i:") {
            in_directory(pattern, exact | Mode::IGNORE_CASE)
        } else if let Some(pattern) = condition.strip_prefix(b"onbranch:") {
            let head = read_settings(&git.own.join("HEAD"))?.unwrap_or_default();
            let branch = head.trim_ascii_end().strip_prefix(b"ref: refs/heads/");
            branch.is_some_and(|branch| matches(pattern, branch, exact))
        } else if let Some(pattern) = condition.strip_prefix(b"hasconfig:remote.*.url:") {
            self.asked_for_remotes = true;
            let mut urls = self.remote_urls.iter();
            urls.any(|url| gix_glob::wildmatch(pattern.into(), url.as_slice().into(), exact))
        } else {
            false
        })
    }

    fn value(&self, name: &str) -> Option<&[u8]> {
        let is_it = |setting: &&Setting| setting.name == name && setting.subsection.is_none();
        self.settings.iter().rfind(is_it).map(|setting| setting.value.as_slice())
    }

    fn is_set(&self, name: &str) -> bool {
        self.value(name).is_some_and(is_true)
    }

    /// A value as a path, in which `~/` is the home.
    pub fn path(&self, value: &[u8]) -> PathBuf {
        match (value.strip_prefix(b"~/"), self.home) {
            (Some(rest), Some(home)) => home.join(os::path_from_bytes(rest.to_vec())),
            _ => os::path_from_bytes(value.to_vec()),
        }
    }

    fn xdg_file(&self, name: &str) -> Option<PathBuf> {
        let named = env::var_os("XDG_CONFIG_HOME").filter(|path: &OsString| !path.is_empty());
        let base = named.map(PathBuf::from).or_else(|| Some(self.home?.join(".config")))?;
        Some(base.join("git").join(name))
    }
}

fn is_true(value: &[u8]) -> bool {
    let is_word = |word: &&str| value.eq_ignore_ascii_case(word.as_bytes());
    !["", "0", "false", "no", "off"].iter().any(is_word)
}
