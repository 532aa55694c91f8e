//! What `--dry-run` shows. It is made from the values that change and never from the file's text,
//! because a line that we change may also hold another server's key.

use serde_json::Value;

use toolcell_core::GUARD_VARIABLE;

use super::ServerOption;
use super::environment::PINNED;
use super::error::Result;
use super::own_tools::RECORD_VARIABLE;
use super::settings::{self, Settings};

const HIDDEN: &str = "***";
/// The keys whose values `install` writes. The user may have put anything under the others.
const OWN_KEYS: &[&str] = &[
    "type",
    "TOOLCELL_HOME",
    "approval_mode",
    "allow",
    "allowed",
    "autoApprove",
    "mcpAllowlist",
    "env_vars",
    "PreToolUse",
    "rule",
    "deny",
    "exclude",
    "shell_tool",
    "sandbox_mode",
    GUARD_VARIABLE,
    RECORD_VARIABLE,
];

/// The settings that go, after a `-`, and those that come, after a `+`.
pub fn changes(old: &Value, new: &Value, is_toml: bool) -> Result<String> {
    let mut lines = Vec::new();
    for (sign, side, other) in [('-', old, new), ('+', new, old)] {
        let mut only_here = settings::parse("", is_toml)?;
        collect(&mut Vec::new(), side, other, &mut *only_here);
        let text = only_here.text();
        let filled = text.lines().filter(|line| !line.trim().is_empty());
        lines.extend(filled.map(|line| format!("{sign}{line}")));
    }
    Ok(lines.join("\n"))
}

fn collect<'a>(keys: &mut Vec<&'a str>, side: &'a Value, other: &Value, found: &mut dyn Settings) {
    let key = keys.last().copied().unwrap_or_default();
    let shown = match side {
        Value::Null => return,
        _ if side == other => return,
        Value::Object(table) => {
            for (key, value) in table {
                keys.push(key);
                collect(keys, value, &other[key], found);
                keys.pop();
            }
            return;
        }
        Value::Array(words) if key == "args" => own_arguments(words),
        Value::String(command) if key == "command" && !command.contains('=') => side.clone(),
        Value::String(text) if *text == format!("${key}") || PINNED.contains(&key) => side.clone(),
        _ if !OWN_KEYS.contains(&key) => HIDDEN.into(),
        Value::Array(entries) => {
            let others = other.as_array().map_or(&[][..], Vec::as_slice);
            let changed: Vec<_> =
                entries.iter().filter(|it| !others.contains(it)).cloned().collect();
            if changed.is_empty() {
                return;
            }
            changed.into()
        }
        _ => side.clone(),
    };
    found.put(keys, &shown);
}

/// Hides the arguments that are not toolcell's, such as those of a program that starts it.
fn own_arguments(words: &[Value]) -> Value {
    let mut is_value = false;
    let show = |word: &Value| {
        let text = word.as_str().unwrap_or_default();
        let flag = ServerOption::of(text);
        let is_own = is_value || flag.is_some() || text == "serve";
        is_value = flag.is_some_and(|flag| flag.takes_value && flag.name == text);
        if is_own { word.clone() } else { HIDDEN.into() }
    };
    words.iter().map(show).collect()
}
