//! Letting git work, while no program can make it run code or lead it elsewhere.

mod config;
mod excludes;
mod history;
mod objects;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) use history::Histories;
use toolcell_fs::{links_on_the_way, real_path};
use toolcell_policy::{Access, Places};

use super::call::Call;
use super::{Broker, processes};

/// What a path in a git directory is to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// It is run.
    Hook,
    /// It can name programs to run.
    Config,
    /// It names a folder in which git looks for the other parts.
    Pointer,
    /// It holds such parts, or says which commits the user has. A link must not take its place.
    Structure,
    Index,
    Plain,
}

/// Whether the caller is git. Any program can pretend to be, so no protection rests on this.
pub(super) fn is_caller(call: &Call) -> bool {
    processes::program(call.thread) == "git"
}

/// The git directory that a path is or lies in, and what the path is to git. `known` are those that
/// need not be named `.git`.
pub(super) fn place(path: &Path, known: &[PathBuf], places: &Places) -> Option<(PathBuf, Part)> {
    let is_named =
        |folder: &&Path| folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
    let mut folders =
        path.ancestors().take_while(|folder| !crate::bounds::lies_in(&places.workspace, folder));
    let directory = folders.find(|folder| {
        is_named(folder) || known.iter().any(|it| it.as_os_str() == folder.as_os_str())
    })?;
    let names: Vec<String> = path
        .strip_prefix(directory)
        .ok()?
        .iter()
        .map(|it| it.to_string_lossy().to_lowercase())
        .collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let part = match names[..] {
        [] | ["commondir" | "gitdir"] | ["modules" | "worktrees", .., "commondir" | "gitdir"] => {
            Part::Pointer
        }
        ["config" | "config.worktree"]
        | ["modules" | "worktrees", .., "config" | "config.worktree"] => Part::Config,
        ["hooks", name] | ["modules", .., "hooks", name] if name.ends_with(".sample") => {
            Part::Structure
        }
        ["hooks", ..] => Part::Hook,
        ["modules" | "worktrees", ..] if names.contains(&"hooks") => Part::Hook,
        ["index" | "index.lock"] | ["worktrees", _, "index" | "index.lock"] => Part::Index,
        ["modules", .., "objects", _, _] => Part::Plain,
        // With a link of such a name, git finds out whether links work.
        ["modules", .., name] if name.len() == 7 && name.starts_with('t') => Part::Plain,
        ["modules" | "worktrees" | "refs" | "reftable" | "packed-refs" | "head", ..] => {
            Part::Structure
        }
        _ => Part::Plain,
    };
    Some((directory.to_owned(), part))
}

impl Broker {
    /// Whether a config or a pointer belongs to the workspace's own work tree.
    pub(super) fn is_of_repository(&self, path: &Path) -> bool {
        self.judge.rules.places().repository.as_ref().is_some_and(|it| {
            path == it.root.join(".git")
                || [&it.git_directory, &it.own_directory].iter().any(|it| path.parent() == Some(it))
        })
    }

    /// What is wrong with a pointer's contents, as a clause that follows "write PATH".
    pub(super) fn fault_in_pointer(&mut self, path: &Path, contents: &[u8]) -> Option<String> {
        let name = path.file_name()?.to_ascii_lowercase();
        let text = contents.strip_suffix(b"\n").unwrap_or(contents);
        let text =
            if name == ".git" { text.strip_prefix(b"gitdir: ").unwrap_or_default() } else { text };
        let spelt = path.parent()?.join(OsStr::from_bytes(text));
        let destination = real_path(&spelt);
        let leads_well = match name == "gitdir" {
            true => destination.ends_with(".git") && self.reaches(Access::Write, &destination),
            false => {
                let is = |name, part| {
                    self.judge.place_in_git(&destination.join(name)).is_some_and(|it| it.1 == part)
                };
                is("config", Part::Config) && is("hooks/x", Part::Hook)
            }
        };
        let is_plain = !text.is_empty()
            && !text.iter().any(u8::is_ascii_control)
            && links_on_the_way(&spelt).is_empty();
        (!leads_well || !is_plain)
            .then(|| " so that it leads git to a folder which is not guarded".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_runs_code_or_redirects_is_known_by_its_place() {
        let places = Places { workspace: "/w".into(), ..Places::default() };
        for (path, part) in [
            ("/w/.git", Some(Part::Pointer)),
            ("/w/.git/config", Some(Part::Config)),
            ("/w/a/.GIT/Config", Some(Part::Config)),
            ("/w/.git/hooks/pre-commit", Some(Part::Hook)),
            ("/w/.git/hooks/pre-commit.sample", Some(Part::Structure)),
            ("/w/.git/modules/a/b/hooks/post-checkout", Some(Part::Hook)),
            ("/w/.git/worktrees/a/hooks/post-checkout", Some(Part::Hook)),
            ("/w/.git/worktrees/a/commondir", Some(Part::Pointer)),
            ("/w/.git/refs/heads/config", Some(Part::Structure)),
            ("/w/.git/objects/ab/cdef", Some(Part::Plain)),
            ("/remote/hooks/update", Some(Part::Hook)),
            ("/w/hooks/config", None),
        ] {
            assert_eq!(
                place(Path::new(path), &["/remote".into()], &places).map(|it| it.1),
                part,
                "{path}"
            );
        }
    }
}
