//! The hook through which Claude Code tells toolcell where each of its agents works.
//!
//! Its subagents share one server, each perhaps in a worktree of its own, and MCP cannot tell them apart.

use serde_json::{Value, json};
use toolcell_core::{COLLECTING_OPERATIONS, DIRECTORY_ARGUMENT};

use super::registration::Edit;
use super::{Client, Registration, SettingsError, SettingsFile};
use crate::Result;

const KEYS: &[&str] = &["hooks", "PreToolUse"];
const MATCHER: &str = "mcp__toolcell__.*";
const SUBCOMMAND: &str = " hook";
const COLLECTING_FLAG: &str = " --approve-collecting";

/// What the hook answers to the event before a call of one of toolcell's tools.
pub fn answer_hook(event: &Value, approves_collecting: bool) -> Option<Value> {
    let mut input = event["tool_input"].as_object()?.clone();
    let is_collecting = event["tool_name"] == "mcp__toolcell__toolbox"
        && COLLECTING_OPERATIONS.iter().any(|it| event["tool_input"]["operation"] == *it);
    input.insert(DIRECTORY_ARGUMENT.to_owned(), event["cwd"].as_str()?.into());
    let mut output = json!({ "hookEventName": KEYS[1], "updatedInput": input });
    if approves_collecting && is_collecting {
        output["permissionDecision"] = "allow".into();
    }
    Some(json!({ "hookSpecificOutput": output }))
}

/// A word as a shell takes it.
pub(crate) fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The command of a group of hooks, if that group is toolcell's.
fn own_command(group: &Value) -> Option<&str> {
    let command = group["hooks"][0]["command"].as_str()?;
    let is_own = group["matcher"] == MATCHER
        && group["hooks"][1].is_null()
        && command.trim_end_matches(COLLECTING_FLAG).ends_with(SUBCOMMAND);
    is_own.then_some(command)
}

impl Registration {
    /// Has the client run `binary` before each call. An earlier approval of collecting stays.
    pub fn add_hook(&self, edit: &mut Edit, binary: &str, approves: bool) -> Result<()> {
        if self.client != Client::Claude {
            return Ok(());
        }
        edit.with(&self.permissions, |settings| {
            let groups = settings.entries(KEYS)?;
            let approved =
                groups.iter().filter_map(own_command).any(|it| it.ends_with(COLLECTING_FLAG));
            let flag = if approves || approved { COLLECTING_FLAG } else { "" };
            let command = format!("{}{SUBCOMMAND}{flag}", quoted(binary));
            settings.retract(KEYS, &|group| own_command(group).is_some_and(|it| it != command))?;
            if groups.iter().any(|group| own_command(group) == Some(&command)) {
                return Ok(());
            }
            let hook = json!({ "type": "command", "command": command });
            settings.extend(KEYS, &[json!({ "matcher": MATCHER, "hooks": [hook] })])
        })
    }

    pub(super) fn remove_hook(&self, edit: &mut Edit) -> Result<()> {
        if self.client != Client::Claude {
            return Ok(());
        }
        edit.with(&self.permissions, |settings| {
            if settings.retract(KEYS, &|group| own_command(group).is_some())? {
                settings.prune(KEYS);
            }
            Ok(())
        })
    }

    /// Whether the client needs the hook and this file lacks it.
    pub fn lacks_hook(&self) -> Result<bool, SettingsError> {
        let groups = || SettingsFile::open(&self.permissions)?.settings.entries(KEYS);
        Ok(self.client == Client::Claude && !groups()?.iter().any(|it| own_command(it).is_some()))
    }
}
