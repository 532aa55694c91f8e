//! The tools that a client runs without asking.
//!
//! `toolbox` reaches every tool, so it is approved only for its operations that run nothing. Gemini CLI
//! can match an argument, and Claude Code has the hook. Codex can only approve the whole tool, so there
//! the server itself asks before the other operations.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolcell_core::{COLLECTING_OPERATIONS, GUARD_VARIABLE};

use super::registration::{Edit, SERVER};
use super::{Client, Registration, SettingsError, SettingsFile};
use crate::{Error, Result};

/// Gemini CLI's policies for toolcell, below its own folder. toolcell owns the whole file.
pub(super) const POLICY_FILE: &str = "policies/toolcell.toml";
/// The list in its settings that policies replace. A project can have no policies, so there it remains.
pub(super) const GEMINI_LIST: (&[&str], &str) = (&["tools", "allowed"], "mcp_toolcell_");
const TOOLBOX: &str = "toolbox";

/// Where a client records that a tool needs no approval.
pub enum Approvals {
    /// In a list that holds each tool's name after a prefix.
    List { file: PathBuf, keys: &'static [&'static str], prefix: &'static str, may_create: bool },
    /// In a table for each tool, inside the server's entry.
    PerTool,
    /// In a file of rules.
    Policy(PathBuf),
    /// In no file that is meant to be edited.
    InTheApplication,
}

/// The user's own rules usually have a higher priority, and so win. With `mcpName` and a short name,
/// Gemini CLI would warn that `grep` is a misspelling.
fn allowing(tool: &str) -> Value {
    json!({ "toolName": format!("{}{tool}", GEMINI_LIST.1), "decision": "allow", "priority": 10 })
}

fn listed(file: &Path, keys: &[&str], prefix: &str) -> Result<Vec<String>, SettingsError> {
    let entries = SettingsFile::open(file)?.settings.list(keys)?.unwrap_or_default();
    Ok(entries.iter().filter_map(|it| it.strip_prefix(prefix)).map(str::to_owned).collect())
}

fn unlist(
    edit: &mut Edit,
    file: &Path,
    (keys, prefix): (&[&str], &str),
    prunes: bool,
) -> Result<()> {
    edit.with(file, |settings| {
        let is_own = |entry: &Value| entry.as_str().is_some_and(|it| it.starts_with(prefix));
        if settings.retract(keys, &is_own)? && prunes {
            settings.prune(keys);
        }
        Ok(())
    })
}

impl Registration {
    /// Whether [`Self::approve`] and the hook let the client collect jobs and output without asking.
    pub fn approves_collecting(&self) -> bool {
        self.client == Client::Claude
            || matches!(self.approvals, Approvals::PerTool | Approvals::Policy(_))
    }

    /// Lets the client run these tools without asking, if it takes approvals.
    pub fn approve(&self, edit: &mut Edit, tools: &[String]) -> Result<()> {
        match &self.approvals {
            _ if tools.is_empty() => Ok(()),
            Approvals::List { file, keys, prefix, .. } => edit.with(file, |settings| {
                let entries: Vec<_> = tools.iter().map(|tool| format!("{prefix}{tool}")).collect();
                settings.extend(keys, &entries)
            }),
            Approvals::PerTool => edit.with(&self.file, |settings| {
                for tool in tools.iter().map(String::as_str).chain([TOOLBOX]) {
                    let keys = [self.table, SERVER, "tools", tool, "approval_mode"];
                    // A mode that the user chose stands.
                    if settings.get(&keys)?.is_none() {
                        settings.put(&keys, &"approve".into());
                        if tool == TOOLBOX {
                            settings
                                .set(&[self.table, SERVER, "env", GUARD_VARIABLE], &"1".into())?;
                        }
                    }
                }
                Ok(())
            }),
            Approvals::Policy(file) => {
                let (keys, prefix) = GEMINI_LIST;
                let moved =
                    listed(&self.file, keys, prefix).map_err(Error::left_alone(&self.file))?;
                unlist(edit, &self.file, GEMINI_LIST, true)?;
                let mut collecting = allowing(TOOLBOX);
                let operations = COLLECTING_OPERATIONS.join("|");
                collecting["argsPattern"] = format!(r#"\x00"operation":"(?:{operations})""#).into();
                let others = moved.iter().filter(|tool| !tools.contains(tool));
                let rules = tools.iter().chain(others).map(|tool| allowing(tool));
                let rules: Vec<Value> = rules.chain([collecting]).collect();
                edit.with(file, |settings| settings.extend(&["rule"], &rules))
            }
            Approvals::InTheApplication => Ok(()),
        }
    }

    /// Removes the approvals that stand outside the entry.
    pub(super) fn remove_approvals(&self, edit: &mut Edit) -> Result<()> {
        match &self.approvals {
            Approvals::List { file, keys, prefix, may_create } => {
                unlist(edit, file, (keys, prefix), *may_create)
            }
            Approvals::Policy(file) => {
                unlist(edit, &self.file, GEMINI_LIST, true)?;
                edit.with(file, |settings| settings.retract(&["rule"], &|_| true).map(drop))
            }
            Approvals::PerTool | Approvals::InTheApplication => Ok(()),
        }
    }

    /// Whether the client's files can hold approvals.
    pub fn takes_approvals(&self) -> Result<bool> {
        match &self.approvals {
            Approvals::List { may_create: false, file, keys, .. } => {
                let list = SettingsFile::open(file).and_then(|file| file.settings.list(keys));
                Ok(list.map_err(Error::left_alone(file))?.is_some())
            }
            Approvals::InTheApplication => Ok(false),
            _ => Ok(true),
        }
    }

    /// The tools that the client runs without asking whatever their arguments, and the file that says so.
    pub fn approved(&self) -> Result<(Vec<String>, &Path), SettingsError> {
        match &self.approvals {
            Approvals::List { file, keys, prefix, .. } => Ok((listed(file, keys, prefix)?, file)),
            Approvals::PerTool => {
                let values = SettingsFile::open(&self.file)?.settings.values();
                let entry = &values[self.table][SERVER];
                let is_guarded =
                    entry["env"][GUARD_VARIABLE].as_str().is_some_and(|it| !it.is_empty());
                let tools = entry["tools"].as_object().into_iter().flatten();
                let approved = tools.filter(|(_, table)| table["approval_mode"] == "approve");
                let names = approved.map(|(name, _)| name.clone());
                Ok((names.filter(|name| name != TOOLBOX || !is_guarded).collect(), &self.file))
            }
            Approvals::Policy(file) => {
                let mut names = listed(&self.file, GEMINI_LIST.0, GEMINI_LIST.1)?;
                let source = if names.is_empty() { file } else { &self.file };
                let rules = SettingsFile::open(file)?.settings.entries(&["rule"])?;
                let whole = rules
                    .iter()
                    .filter(|it| it["decision"] == "allow" && it["argsPattern"].is_null());
                names.extend(
                    whole
                        .filter_map(|rule| rule["toolName"].as_str()?.strip_prefix(GEMINI_LIST.1))
                        .map(str::to_owned),
                );
                Ok((names, source))
            }
            Approvals::InTheApplication => Ok((Vec::new(), &self.file)),
        }
    }
}
