//! One registry file, parsed and checked.

mod parser;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::Allowance;
use crate::keys::{Key, REST, Side};

/// The version of the registry format.
pub(crate) const VERSION: u64 = 1;

/// What a file is for, which decides the keys it may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The built-in registry or the user's, which give authority.
    Registry,
    /// A file that can only take authority away.
    Ceiling,
}

/// Where a rule was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The file, as it should be shown.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: usize,
    /// The table, such as `tools.edit`; empty at the top level.
    pub table: Arc<str>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.table.is_empty() {
            write!(f, "[{}] in ", self.table)?;
        }
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A key with a value that has passed its check.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    /// The key.
    pub key: &'static Key,
    /// Its value.
    pub value: Value,
    /// Where it was written.
    pub source: Source,
    /// Whether its exceptions let a file be read and not written.
    pub(crate) is_for_reading: bool,
}

impl Setting {
    pub(crate) fn new(key: &'static Key, value: Value, source: Source) -> Self {
        Self { key, value, source, is_for_reading: false }
    }

    /// Puts the `earlier` value of the key under this one: in place of `"..."` in a list, and key by
    /// key in a table.
    pub(crate) fn lay_over(&mut self, earlier: Option<Value>) {
        match (&mut self.value, earlier) {
            (Value::Array(entries), earlier) => {
                if let Some(index) = entries.iter().position(|entry| entry == REST) {
                    let earlier = earlier.as_ref().and_then(Value::as_array).into_iter().flatten();
                    let kept: Vec<Value> = earlier
                        .filter(|old| *old == REST || !entries.contains(old))
                        .cloned()
                        .collect();
                    entries.retain(|entry| entry != REST);
                    entries.splice(index..index, kept);
                }
            }
            (Value::Object(new), Some(Value::Object(mut merged)))
                if !new.is_empty() || self.key.side != Side::Allow =>
            {
                merged.append(new);
                *new = merged;
            }
            _ => {}
        }
    }

    /// The entries of a list.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.value.as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

/// Shows the setting as a line of TOML, without its secrets.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.key.name, toml_text(&crate::net::masked(self.key, &self.value)))
    }
}

/// A value as it is written in TOML.
pub(crate) fn toml_text(value: &Value) -> String {
    toml::Value::try_from(value).map_or_else(|_| value.to_string(), |value| value.to_string())
}

/// What the registry requires of a custom plugin.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PluginRule {
    /// The versions that it may declare.
    pub version: Option<(semver::VersionReq, Source)>,
    /// Its SHA-256, in lower-case hex.
    pub sha256: Option<(String, Source)>,
}

/// How much undo history is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HistoryLimits {
    /// For all workspaces together.
    pub max_bytes: u64,
    /// The age at which a change is forgotten.
    pub max_days: u64,
}

/// `[defaults]` and `[tools.*]`, of a file or of a profile.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Tables {
    pub defaults: Vec<Setting>,
    pub tools: BTreeMap<String, Vec<Setting>>,
    /// Each tool's table as it stands in the file, so that advice can say how to change it.
    pub written: BTreeMap<String, Arc<Written>>,
}

/// A table before its `use` is expanded.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Written {
    pub line: usize,
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ProfileTable {
    pub extends: Option<(String, Source)>,
    pub allow: Option<(Vec<String>, Source)>,
    pub list: Option<(Vec<String>, Source)>,
    pub custom: Option<bool>,
    pub tables: Tables,
}

/// A registry file or a ceiling.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    pub(crate) default_profile: Option<String>,
    pub(crate) tables: Tables,
    pub(crate) profiles: BTreeMap<String, ProfileTable>,
    pub(crate) plugins: BTreeMap<String, PluginRule>,
    pub(crate) history_max_mb: Option<u64>,
    pub(crate) history_max_days: Option<u64>,
    pub(crate) deny_tools: Option<(Vec<String>, Source)>,
    pub(crate) project: Option<Arc<Project>>,
    pub(crate) allowances: Vec<Allowance>,
    pub(crate) added_directories: Vec<String>,
    pub(crate) is_named: bool,
}

/// Where a project's own ceiling stands.
#[derive(Debug, PartialEq)]
pub(crate) struct Project {
    /// Its patterns are anchored here, which may be above the workspace.
    pub root: PathBuf,
    /// No tool may write these.
    pub files: Vec<PathBuf>,
}

/// Why a file cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ParseError {
    /// The file, as it should be shown.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl Document {
    /// Parses a file's bytes. `file` names it in errors and refusals.
    pub fn parse(file: &str, bytes: &[u8], role: Role) -> Result<Self, ParseError> {
        let text = crate::decode_saved_text(bytes).map_err(|line| ParseError {
            file: file.to_owned(),
            line,
            message: "this line is not UTF-8; save the file as UTF-8".to_owned(),
        })?;
        parser::parse(file, &text, role)
    }

    /// Marks this as the ceiling of the project at `root`, which was read through `files`.
    #[must_use]
    pub fn of_project(self, root: PathBuf, files: Vec<PathBuf>) -> Self {
        Self { project: Some(Project { root, files }.into()), ..self }
    }

    /// Adds what the command line says beside the user's registry: whether `--registry` named the
    /// file, and the absolute path of each `--add-dir`.
    #[must_use]
    pub fn with_flags(self, is_named: bool, added_directories: Vec<String>) -> Self {
        Self { is_named, added_directories, ..self }
    }

    /// Each `[[allow]]` table, in the file's order.
    pub fn allowances(&self) -> &[Allowance] {
        &self.allowances
    }

    /// The top-level `[defaults]`.
    pub fn defaults(&self) -> &[Setting] {
        &self.tables.defaults
    }

    /// Every tool name that the file mentions, with the place.
    pub fn tool_names(&self) -> Vec<(&str, &Source)> {
        let tables = self.profiles.values().map(|profile| &profile.tables).chain([&self.tables]);
        let granted = tables.flat_map(|tables| &tables.tools);
        let granted = granted.filter_map(|(name, table)| Some((name, &table.first()?.source)));
        let lists = self.profiles.values().flat_map(|profile| [&profile.allow, &profile.list]);
        let listed = lists.chain([&self.deny_tools]).flatten();
        let listed =
            listed.flat_map(|(names, source)| names.iter().map(move |name| (name, source)));
        let allowed =
            self.allowances.iter().filter_map(|rule| Some((rule.tool.as_ref()?, &rule.source)));
        let named =
            granted.chain(listed).chain(allowed).map(|(name, source)| (name.as_str(), source));
        named.filter(|(name, _)| *name != "*" && *name != REST).collect()
    }
}
