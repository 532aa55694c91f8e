//! The `[[allow]]` tables that `toolcell allow` keeps, each of which adds one thing to many grants.

use std::path::PathBuf;

use serde_json::json;

use crate::fs::{DENY, PROTECT, READ, WRITE};
use crate::keys::{self, Key, REST};
use crate::patterns::exception_for;
use crate::{Grant, Layer, Setting, Source, ToolId};

/// What an allowance opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AllowanceKind {
    /// A file or directory, for reading.
    Read,
    /// A file or directory, for reading and writing.
    Write,
    /// A host, or one port of it.
    Host,
    /// A variable that programs inherit.
    Env,
}

impl AllowanceKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Host, Self::Env];

    /// Its key in an `[[allow]]` table, which is also its word on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Host => "host",
            Self::Env => "env",
        }
    }

    /// The kind of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The lists that it adds to.
    pub fn keys(self) -> Vec<&'static Key> {
        let names: &[&str] = match self {
            Self::Read => &[READ.name],
            Self::Write => &[WRITE.name],
            Self::Host => &["net.http", "net.tcp", "net.ssh"],
            Self::Env => &["process.env"],
        };
        names.iter().filter_map(|name| keys::find(name)).collect()
    }

    /// Says what is wrong with an entry of this kind, if anything is.
    pub fn check(self, entry: &str) -> Result<(), String> {
        if entry == REST {
            return Err("\"...\" belongs in a list".to_owned());
        }
        self.keys().iter().try_for_each(|key| key.check(&json!([entry])))
    }
}

/// One `[[allow]]` table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allowance {
    /// What it opens.
    pub kind: AllowanceKind,
    /// The path, host or variable, as a registry spells it.
    pub entry: String,
    /// The only workspace in which it holds.
    pub workspace: Option<PathBuf>,
    /// The only tool for which it holds.
    pub tool: Option<String>,
    /// That tool's plugin, if it is a custom one.
    pub plugin: Option<String>,
    /// Where it was written.
    pub source: Source,
}

/// The lists of one tool to which allowances add.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Openings {
    /// Those for the kinds of access that the tool has already.
    held: Vec<&'static Key>,
    /// Those for an allowance that names the tool.
    by_name: Vec<&'static Key>,
}

impl Openings {
    pub fn of(own: &Layer, set_by_profile: &[&'static Key]) -> Self {
        let has =
            |name: &str| keys::find(name).is_some_and(|key| own.entries(key).next().is_some());
        let (mut held, mut by_name) = (Vec::new(), Vec::new());
        for kind in AllowanceKind::ALL {
            let mut lists = kind.keys();
            lists.retain(|key| match kind {
                AllowanceKind::Read => has(key.name) || has(WRITE.name),
                AllowanceKind::Env => has("process.allow"),
                AllowanceKind::Write | AllowanceKind::Host => has(key.name),
            });
            held.extend(lists.iter().copied());
            if lists.is_empty() {
                let is_ssh = kind == AllowanceKind::Host && has("net.ssh_identities");
                let first = kind.keys().into_iter().find(|key| !is_ssh || key.name == "net.ssh");
                // What a profile takes away, such as all writes, stays taken.
                lists.extend(first.filter(|key| !set_by_profile.contains(key)));
            }
            by_name.extend(lists);
        }
        Self { held, by_name }
    }
}

impl Allowance {
    /// What it adds to a tool's grant, in a workspace where it holds.
    pub(crate) fn settings_for(&self, tool: ToolId<'_>, openings: &Openings) -> Vec<Setting> {
        let open = match self.tool.as_deref() {
            _ if self.plugin.as_deref() != tool.custom_plugin => return Vec::new(),
            Some(name) if name != tool.name => return Vec::new(),
            Some(_) => &openings.by_name,
            None => &openings.held,
        };
        let setting = |key, value| Setting::new(key, value, self.source.clone());
        let lists = self.kind.keys().into_iter().filter(|key| open.contains(key));
        let mut settings: Vec<_> =
            lists.map(|key| setting(key, json!([REST, self.entry]))).collect();
        let lifted: &[&'static Key] = match self.kind {
            AllowanceKind::Read if !settings.is_empty() => &[&DENY],
            AllowanceKind::Write if !settings.is_empty() => &[&DENY, &PROTECT],
            // What may be written may be read, also by the tools that only read.
            AllowanceKind::Write if self.tool.is_none() => {
                return Self { kind: AllowanceKind::Read, ..self.clone() }
                    .settings_for(tool, openings);
            }
            _ => &[],
        };
        settings.extend(lifted.iter().map(|&key| Setting {
            is_for_reading: self.kind == AllowanceKind::Read,
            ..setting(key, json!([exception_for(&self.entry)]))
        }));
        settings
    }
}

impl Grant {
    /// The `toolcell allow` line that adds `entry` to a list, if there is one.
    pub(crate) fn allow_command_for(&self, key: &'static Key, entry: &str) -> Option<String> {
        let kind = AllowanceKind::ALL.into_iter().find(|kind| kind.keys().contains(&key))?;
        let value = match entry.split_once("://") {
            Some((scheme, host)) if host.ends_with(']') || !host.contains(':') => {
                format!("{host}:{}", if scheme == "https" { 443 } else { 80 })
            }
            Some((_, host_and_port)) => host_and_port.to_owned(),
            None => entry.to_owned(),
        };
        kind.check(&value).ok()?;
        self.allow_command(kind, key, &value)
    }

    /// The `toolcell allow` line for `value`, if it would add to this tool's `key`. It works from any
    /// directory.
    pub(crate) fn allow_command(
        &self,
        kind: AllowanceKind,
        key: &'static Key,
        value: &str,
    ) -> Option<String> {
        let to = &self.addressee;
        let mut words = vec!["toolcell", "allow", kind.name(), value];
        if to.is_custom || !to.openings.held.contains(&key) {
            to.openings.by_name.contains(&key).then_some(())?;
            words.extend(["--tool", to.tool.as_str()]);
        }
        if let Some(workspace) = &to.workspace {
            words.extend(["--workspace", workspace.to_str()?]);
        }
        if to.is_file_named {
            words.extend(["--registry", &*to.user_file]);
        }
        // A line end or a backtick would hide where the command ends.
        let is_plain =
            |word: &&str| !word.contains(|letter: char| letter.is_control() || letter == '`');
        words
            .iter()
            .all(is_plain)
            .then(|| words.into_iter().map(quoted).collect::<Vec<_>>().join(" "))
    }
}

/// A word that a shell takes as it stands.
fn quoted(word: &str) -> String {
    match word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:+@".contains(&byte)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
