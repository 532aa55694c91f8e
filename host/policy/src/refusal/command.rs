//! The `toolcell allow` line that a refusal offers.

use std::fmt;

use serde_json::json;

use crate::Grant;
use crate::key::Key;
use crate::list::REST;

/// The words of a `toolcell allow` command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AllowLine(pub Vec<String>);

impl fmt::Display for AllowLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "))
    }
}

impl Grant {
    /// The `toolcell allow` line that adds `entry` to a list, if there is one.
    pub(crate) fn allow_command_for(&self, key: &'static Key, entry: &str) -> Option<AllowLine> {
        let value = match entry.split_once("://") {
            Some((scheme, host)) if host.ends_with(']') || !host.contains(':') => {
                format!("{host}:{}", if scheme == "https" { 443 } else { 80 })
            }
            Some((_, host_and_port)) => host_and_port.to_owned(),
            None => entry.to_owned(),
        };
        let is_entry = value != REST && key.check(&json!([value])).is_ok();
        self.allow_command(key, &value).filter(|_| is_entry)
    }

    /// The `toolcell allow` line for `value`, if it would add to this tool's `key`. It works from any
    /// directory.
    pub(crate) fn allow_command(&self, key: &'static Key, value: &str) -> Option<AllowLine> {
        let to = &self.addressee;
        let mut words = vec!["toolcell", "allow", key.opened_by?.name(), value];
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
        words.iter().all(is_plain).then(|| AllowLine(words.into_iter().map(Into::into).collect()))
    }
}

/// A word that a shell takes as it stands.
fn quoted(word: &str) -> String {
    match word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:+@".contains(&byte)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
