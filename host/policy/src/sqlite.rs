//! The `sqlite` key: which databases a tool may open, by label.

use serde_json::{Value, json};

use crate::keys::{Key, Shape, Side};
use crate::{Access, Grant, Refusal, Setting};

const READ: &str = "read";
const READ_WRITE: &str = "read-write";
const MAX_LABEL_BYTES: usize = 64;

const SQLITE: Key = Key {
    name: "sqlite",
    shape: Shape::Other(check, || {
        json!({
            "type": "object",
            "propertyNames": { "pattern": "^(\\*|[a-z0-9][a-z0-9_-]{0,63})$" },
            "additionalProperties": { "enum": [READ, READ_WRITE] },
        })
    }),
    side: Side::Allow,
    about: "Databases by label, each \"read\" or \"read-write\". The label \"*\" stands for any other.",
};

pub(crate) const KEYS: &[&Key] = &[&SQLITE];

/// Says what is wrong with a database's label, if anything is. A label becomes a file's name, so two
/// must not differ in case alone.
pub fn check_label(label: &str) -> Result<(), String> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if (1..=MAX_LABEL_BYTES).contains(&label.len())
        && label.bytes().all(is_plain)
        && !label.starts_with(['_', '-'])
    {
        return Ok(());
    }
    Err(format!(
        "a database's label is up to {MAX_LABEL_BYTES} lower-case letters, digits, `_` and `-`, and starts \
         with a letter or digit, unlike {:?}",
        &label[..label.floor_char_boundary(2 * MAX_LABEL_BYTES)]
    ))
}

fn check(value: &Value) -> Result<(), String> {
    let table = value
        .as_object()
        .ok_or_else(|| format!("takes a table such as {{ notes = {READ:?} }}, not {value}"))?;
    table.iter().try_for_each(|(label, level)| {
        if label != "*" {
            check_label(label)?;
        }
        Shape::Choice(&[READ_WRITE, READ]).check(label, level)
    })
}

fn allows(setting: &Setting, label: &str, access: Access) -> bool {
    let level = setting.value.get(label).or_else(|| setting.value.get("*"));
    level.is_some_and(|level| access == Access::Read || level == READ_WRITE)
}

impl Grant {
    /// Passes if the tool's own table and each ceiling's allow this much of a label's databases.
    pub fn require_database(&self, label: &str, access: Access) -> Result<(), Refusal> {
        let (verb, level) =
            if access == Access::Read { ("read", READ) } else { ("write", READ_WRITE) };
        let wanted = format!("{verb} the database `{label}`");
        let short = self.short_layers(&SQLITE, |setting| allows(setting, label, access));
        let obstacles: Vec<_> = short
            .map(|layer| {
                let current = self.layer(layer).setting(&SQLITE);
                let mut table = current.map_or_else(|| json!({}), |current| current.value.clone());
                table[label] = level.into();
                self.differs(layer, &SQLITE, table)
            })
            .collect();
        if obstacles.is_empty() { Ok(()) } else { Err(self.refuse(&wanted, obstacles, None)) }
    }

    /// Whether the tool may write any database at all.
    pub fn writes_databases(&self) -> bool {
        let tables = self.layers().filter_map(|layer| layer.setting(&SQLITE)?.value.as_object());
        tables
            .flat_map(|table| table.keys())
            .any(|label| self.require_database(label, Access::Write).is_ok())
    }
}
