//! Turning a client's own shell and edit tools off, and on again.
//!
//! Only what toolcell has changed may be put back. So it notes that in a variable of its entry, as JSON
//! with `v`, which is 1, and `was`, which has the earlier value of each setting.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::registration::{Edit, SERVER};
use super::{Approvals, Client, Registration, SettingsError};
use crate::Result;

pub(super) const RECORD_VARIABLE: &str = "TOOLCELL_TURNED_OFF";
const VERSION: u32 = 1;

/// One setting that turns a tool off.
struct Switch<'a> {
    /// Its name in the record.
    name: &'static str,
    file: &'a Path,
    keys: &'static [&'static str],
    value: Value,
    /// Whether the value is one entry of a list.
    is_entry: bool,
}

impl Registration {
    fn switches<'a>(&'a self) -> Vec<Switch<'a>> {
        let entries = |names: &[&'static str], file: &'a Path, keys, entry: fn(&str) -> Value| {
            let switch = |&name| Switch { name, file, keys, value: entry(name), is_entry: true };
            names.iter().map(switch).collect()
        };
        let set = |keys: &'static [&str], value| Switch {
            name: keys[keys.len() - 1],
            file: &self.file,
            keys,
            value,
            is_entry: false,
        };
        let of_claude = ["Bash", "PowerShell", "Edit", "Write", "NotebookEdit"];
        let of_gemini = ["run_shell_command", "replace", "write_file"];
        match (self.client, &self.approvals) {
            (Client::Claude, _) => {
                entries(&of_claude, &self.permissions, &["permissions", "deny"], |it| it.into())
            }
            // `apply_patch` has no switch, but in this mode it needs the user's approval.
            (Client::Codex, _) => vec![
                set(&["features", "shell_tool"], false.into()),
                set(&["sandbox_mode"], "read-only".into()),
            ],
            (Client::Gemini, Approvals::Policy(file)) => {
                let deny =
                    |it: &str| json!({ "toolName": it, "decision": "deny", "priority": 999 });
                entries(&of_gemini, file, &["rule"], deny)
            }
            (Client::Gemini, _) => {
                entries(&of_gemini, &self.file, &["tools", "exclude"], |it| it.into())
            }
            _ => Vec::new(),
        }
    }

    /// Whether toolcell knows how to turn this client's tools off.
    pub fn can_be_exclusive(&self) -> bool {
        !self.switches().is_empty()
    }

    /// Whether toolcell has turned some of the client's tools off.
    pub fn is_exclusive(&self) -> Result<bool> {
        Ok(!self.record(&mut Edit::default())?.is_empty())
    }

    /// The client's rules that forbid some commands of its own shell.
    pub fn shell_rules(&self) -> Result<Vec<String>> {
        Edit::default().with(&self.permissions, |settings| {
            let values = settings.values();
            let lists = [
                &values["permissions"]["deny"],
                &values["permissions"]["ask"],
                &values["tools"]["exclude"],
            ];
            let rules =
                lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
            let is_of_shell =
                |rule: &&str| ["Bash(", "run_shell_command("].iter().any(|it| rule.starts_with(it));
            Ok(rules.filter(is_of_shell).map(str::to_owned).collect())
        })
    }

    fn record(&self, edit: &mut Edit) -> Result<Map<String, Value>> {
        edit.with(&self.file, |settings| {
            let values = settings.values();
            let Some(text) = values[self.table][SERVER]["env"][RECORD_VARIABLE].as_str() else {
                return Ok(Map::new());
            };
            let record: Value = serde_json::from_str(text).unwrap_or_default();
            let was = record["was"].as_object().filter(|_| record["v"] == VERSION).cloned();
            was.ok_or(SettingsError::UnknownRecord(RECORD_VARIABLE))
        })
    }

    /// Turns off the client's own shell and edit tools.
    pub fn turn_off_own_tools(&self, edit: &mut Edit) -> Result<()> {
        let mut was = self.record(edit)?;
        for Switch { name, file, keys, value, is_entry } in self.switches() {
            edit.with(file, |settings| {
                let earlier = settings.get(keys)?.filter(|_| !is_entry).unwrap_or_default();
                // A mode would replace the user's profile of permissions, with the paths that it denies.
                let must_stay =
                    name == "sandbox_mode" && settings.get(&["default_permissions"])?.is_some();
                if earlier == value
                    || must_stay
                    || is_entry && settings.entries(keys)?.contains(&value)
                {
                    return Ok(());
                }
                was.insert(name.to_owned(), earlier);
                if is_entry { settings.extend(keys, &[value]) } else { settings.set(keys, &value) }
            })?;
        }
        let record = json!({ "v": VERSION, "was": was }).to_string().into();
        edit.with(&self.file, |it| it.set(&[self.table, SERVER, "env", RECORD_VARIABLE], &record))
    }

    /// Puts back what [`Self::turn_off_own_tools`] changed, unless the user has changed it since.
    pub fn restore_own_tools(&self, edit: &mut Edit) -> Result<()> {
        let was = self.record(edit)?;
        for Switch { name, file, keys, value, is_entry } in self.switches() {
            let Some(earlier) = was.get(name) else { continue };
            edit.with(file, |settings| {
                if is_entry {
                    if settings.retract(keys, &|entry| *entry == value)? {
                        settings.prune(keys);
                    }
                } else if settings.get(keys)?.as_ref() == Some(&value) {
                    match earlier {
                        Value::Null => settings.remove_with_empty_tables(keys),
                        _ => settings.put(keys, earlier),
                    }
                }
                Ok(())
            })?;
        }
        edit.with(&self.file, |settings| {
            if !settings.values()[self.table][SERVER]["env"][RECORD_VARIABLE].is_null() {
                settings.remove_with_empty_tables(&[self.table, SERVER, "env", RECORD_VARIABLE]);
            }
            Ok(())
        })
    }
}
