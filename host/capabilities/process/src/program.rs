//! Which file a program's name means.
//!
//! A program is its resolved directory and its own name. The last link is not followed: `cargo` and
//! `rustup` are one file that acts on its name, and a virtual environment's `python` is a link.

use std::path::{Path, PathBuf};

use toolcell_fs::real_path;
use toolcell_policy::{Access, ProcessRules};

use crate::system::is_executable;
use crate::{Error, Result};

/// The server's PATH, less the entries that depend on the current directory.
pub(crate) fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    std::env::split_paths(&path).filter(|directory| directory.is_absolute()).collect()
}

/// The file that a caller means.
pub(crate) fn find(name: &str, directory: &Path) -> Option<PathBuf> {
    if name.contains('/') {
        return identity(&directory.join(name)).filter(|path| path.exists());
    }
    on_path(name).next()
}

/// Whether the first word of a `process.allow` entry means this file. A bare name never means one
/// that the tool could have put there.
pub(crate) fn is_named(rules: &ProcessRules, named: &str, found: &Path) -> bool {
    let places = rules.0.places();
    if named.contains('/') {
        // A link in the workspace is not followed, or it could make the entry mean another program.
        return places.expand(named).is_some_and(|path| {
            match path.starts_with(&places.workspace) {
                true => path == found,
                false => identity(&path).is_some_and(|path| path == found),
            }
        });
    }
    if found.file_name().is_none_or(|name| name != named) {
        return false;
    }
    let writable = rules.0.roots(Access::Write);
    let is_planted =
        |path: &Path| writable.iter().chain([&places.workspace]).any(|root| path.starts_with(root));
    on_path(named).any(|path| path == found) && !is_planted(found) && !is_planted(&real_path(found))
}

pub(crate) fn missing(name: &str, directory: &Path) -> Error {
    let advice = if name.contains(char::is_whitespace) {
        " No shell reads it: give the program alone, and its arguments one by one.".to_owned()
    } else if !name.contains('/') && directory.join(name).is_file() {
        format!(" For the file in this directory, write ./{name}.")
    } else {
        String::new()
    };
    let place = if name.contains('/') { "" } else { " on PATH" };
    Error::NotFound(format!("there is no program `{name}`{place}.{advice}"))
}

pub(crate) fn check_runnable(name: &str, program: &Path) -> Result<()> {
    if is_executable(program) {
        return Ok(());
    }
    let fault =
        if program.is_file() { "it is not executable (chmod +x)" } else { "it is not a file" };
    Err(Error::Invalid(format!("cannot run `{name}`: {fault}")))
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let candidates = search_path().into_iter().map(move |directory| directory.join(name));
    candidates.filter(|path| is_executable(path)).filter_map(|path| identity(&path))
}

fn identity(path: &Path) -> Option<PathBuf> {
    Some(real_path(path.parent()?).join(path.file_name()?))
}
