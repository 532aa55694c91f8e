//! The workspace, the home directory and the host's own files, and how a registry spells a path.

use std::path::{Path, PathBuf};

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
pub(crate) fn is_within(path: &Path, root: &Path) -> bool {
    if cfg!(any(target_os = "macos", windows)) {
        let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        return lower(path).starts_with(lower(root));
    }
    path.starts_with(root)
}
