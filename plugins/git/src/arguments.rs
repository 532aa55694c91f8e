//! What the tool takes, and which operation takes what.

use serde::Deserializer;
use toolcell_sdk::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Status,
    Diff,
    Log,
    Show,
    Blame,
    Stage,
    Unstage,
    Commit,
    Restore,
    Push,
}

/// Run git. `restore` discards uncommitted changes; `undo` brings them back. `push` never forces.
#[derive(Deserialize, JsonSchema)]
pub struct Git {
    pub operation: Operation,
    /// Files, folders or globs
    #[serde(default)]
    pub paths: Vec<String>,
    /// A commit, branch or range; for show also REV:PATH
    #[serde(default, rename = "ref", deserialize_with = "unless_empty")]
    pub reference: Option<String>,
    /// commit: the message. log: text to find in messages
    #[serde(default, deserialize_with = "unless_empty")]
    pub message: Option<String>,
    /// diff: the staged changes. restore: only the index
    #[serde(default)]
    pub staged: bool,
    /// diff, log, show: counts for each file in place of a patch
    #[serde(default)]
    pub stat: bool,
    /// stage, unstage: everything. commit: all tracked files. log: all branches
    #[serde(default)]
    pub all: bool,
    #[serde(default)]
    pub amend: bool,
    pub context_lines: Option<u32>,
    /// log: default 20
    pub limit: Option<u32>,
    /// log: commits to skip
    pub offset: Option<u32>,
    /// blame
    pub start_line: Option<u32>,
    pub end_line: Option<u32>,
    /// push: a configured remote
    #[serde(default, deserialize_with = "unless_empty")]
    pub remote: Option<String>,
    #[serde(default)]
    pub set_upstream: bool,
    /// The repository, if not the workspace; paths start there
    pub cwd: Option<String>,
}

/// Some clients fill every argument, with "" for those that they do not mean.
fn unless_empty<'de, D: Deserializer<'de>>(source: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(source)?.filter(|text| !text.trim().is_empty()))
}

pub const OPERATIONS: &[(Operation, &str, &[&str])] = &[
    (Operation::Status, "status", &["paths", "cwd"]),
    (Operation::Diff, "diff", &["paths", "ref", "staged", "stat", "context_lines", "cwd"]),
    (Operation::Log, "log", &["paths", "ref", "message", "stat", "all", "limit", "offset", "cwd"]),
    (Operation::Show, "show", &["paths", "ref", "stat", "context_lines", "cwd"]),
    (Operation::Blame, "blame", &["paths", "ref", "start_line", "end_line", "cwd"]),
    (Operation::Stage, "stage", &["paths", "all", "cwd"]),
    (Operation::Unstage, "unstage", &["paths", "all", "cwd"]),
    (Operation::Commit, "commit", &["paths", "message", "all", "amend", "cwd"]),
    (Operation::Restore, "restore", &["paths", "ref", "staged", "cwd"]),
    (Operation::Push, "push", &["ref", "remote", "set_upstream", "cwd"]),
];

impl Git {
    /// The remote and the ref of a push. What is absent is left to git's configuration.
    pub fn destination(&self) -> (Option<&str>, Option<&str>) {
        let reference = self.reference.as_deref().or(self.set_upstream.then_some("HEAD"));
        (self.remote.as_deref().or(reference.and(Some("origin"))), reference)
    }

    /// Refuses an argument that the operation would ignore, and a value that git could take for an
    /// option. Counts only shape what is shown, so one that does not apply is let pass.
    pub fn check(&self) -> Result<()> {
        let given = [
            ("paths", !self.paths.is_empty()),
            ("ref", self.reference.is_some()),
            ("message", self.message.is_some()),
            ("staged", self.staged),
            ("stat", self.stat),
            ("all", self.all),
            ("amend", self.amend),
            ("remote", self.remote.is_some()),
            ("set_upstream", self.set_upstream),
        ];
        for (_, name, taken) in
            OPERATIONS.iter().filter(|(operation, ..)| *operation == self.operation)
        {
            if let Some((argument, _)) =
                given.iter().find(|(argument, is_given)| *is_given && !taken.contains(argument))
            {
                bail!("`{name}` does not take `{argument}`; it takes {}", taken.join(", "));
            }
        }
        for (argument, value) in [("ref", &self.reference), ("remote", &self.remote)] {
            if let Some(value) = value.as_ref().filter(|value| value.starts_with('-')) {
                bail!(
                    "`{argument}` cannot start with `-`, and {value:?} does: this tool takes no options"
                );
            }
        }
        if self.paths.iter().any(String::is_empty) {
            bail!("`paths` holds an empty path; `.` means everything");
        }
        Ok(())
    }
}
