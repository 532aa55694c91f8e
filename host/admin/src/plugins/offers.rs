//! What a plugin has asked for before, so that an upgrade offers only what is new.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml_edit::{Array, InlineTable, Value};
use toolcell_core::{Loaded, ToolSpec};
use toolcell_policy::Grant;

use crate::clients::json_to_toml;
use crate::risks::authority;
use crate::{Result, replace_file};

const VERSION: u32 = 1;

/// The smallest part of a grant that can be given or not: one entry of a list or a table, or one word.
pub struct Entry {
    pub key: &'static str,
    /// The key's value, with this entry alone in it.
    pub value: Value,
    /// How it is shown and compared, such as `fs.read "${workspace}"`.
    pub label: String,
}

fn entries(key: &'static str, value: &Value) -> Vec<Entry> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let entry = |value: Value, part: String| {
        // With or without its last slash, a path covers the same files.
        let trimmed = Some(part.trim_end_matches('/')).filter(|rest| !rest.is_empty());
        Entry { key, value, label: format!("{key} {:?}", trimmed.unwrap_or(&part)) }
    };
    match value {
        Value::Array(list) => {
            list.iter().map(|one| entry(Array::from_iter([text(one)]).into(), text(one))).collect()
        }
        Value::InlineTable(table) => {
            let of_pair = |(name, one): (&str, &Value)| {
                let alone = InlineTable::from_iter([(name, text(one))]);
                entry(alone.into(), format!("{name}: {}", text(one)))
            };
            table.iter().map(of_pair).collect()
        }
        _ => vec![entry(value.clone(), text(value))],
    }
}

/// What a tool's manifest asks for.
pub fn asked(tool: &ToolSpec) -> Vec<Entry> {
    let values = tool.request.lines().filter_map(|(key, text)| Some((key, text.parse().ok()?)));
    values.flat_map(|(key, value): (_, Value)| entries(key, &value)).collect()
}

/// The labels of what a grant gives.
pub fn held(grant: &Grant) -> BTreeSet<String> {
    let all = authority(grant).flat_map(|set| entries(set.key.name, &json_to_toml(&set.written())));
    all.map(|entry| entry.label).collect()
}

/// What is remembered of an installed component. It outlives the file, which may be replaced by hand.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The name in its manifest.
    pub own_name: String,
    /// The version in its manifest.
    pub release: String,
    pub tools: BTreeSet<String>,
    /// By tool, the labels of all that it and the versions that it replaced have asked for.
    pub offered: BTreeMap<String, BTreeSet<String>>,
}

fn path(state: &Path, name: &str, digest: &str) -> PathBuf {
    state.join(format!("plugins/{name}.{digest}.json"))
}

impl Record {
    pub fn of(loaded: &Loaded, earlier: Option<&Self>) -> Self {
        let manifest = &loaded.manifest;
        let mut offered = earlier.map(|earlier| earlier.offered.clone()).unwrap_or_default();
        for tool in &manifest.tools {
            let labels = asked(tool).into_iter().map(|entry| entry.label);
            offered.entry(tool.name.clone()).or_default().extend(labels);
        }
        Self {
            version: VERSION,
            own_name: manifest.name.clone(),
            release: manifest.version.to_string(),
            tools: manifest.tools.iter().map(|tool| tool.name.clone()).collect(),
            offered,
        }
    }

    /// None if it is missing or damaged, which makes an upgrade more careful.
    pub fn load(state: &Path, name: &str, digest: &str) -> Option<Self> {
        let bytes = std::fs::read(path(state, name, digest)).ok()?;
        serde_json::from_slice::<Self>(&bytes).ok().filter(|record| record.version == VERSION)
    }

    pub fn save(&self, state: &Path, loaded: &Loaded) -> Result<()> {
        let file = path(state, loaded.provider.name(), loaded.provider.digest());
        replace_file(&file, &serde_json::to_vec(self).map_err(std::io::Error::from)?)
    }

    pub fn has_offered(&self, tool: &str, label: &str) -> bool {
        self.offered.get(tool).is_some_and(|labels| labels.contains(label))
    }
}
