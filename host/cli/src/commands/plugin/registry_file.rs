//! Changing the user's registry, with its comments and layout kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};
use toolcell_core::Loaded;
use toolcell_policy::{Document, Role, decode_saved_text};

use super::author::replace_file;
use super::offers::asked;
use crate::clients::parse_toml;

pub struct RegistryFile {
    path: PathBuf,
    /// Empty if there was no file.
    original: Vec<u8>,
    toml: DocumentMut,
    role: Role,
    has_new_defaults: bool,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The table under `name`, made if need be. A `dotted` one is written as `name.key = value`.
fn table<'a>(
    parent: &'a mut dyn TableLike,
    name: &str,
    dotted: bool,
) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut new = Table::new();
        new.set_implicit(true);
        new.set_dotted(dotted);
        parent.insert(name, Item::Table(new));
    }
    parent
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| anyhow!("`{name}` is not a table"))
}

/// Sets a value, and keeps the comment beside the old one.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

/// Adds to a list or a table what it lacks.
fn merge(table: &mut dyn TableLike, key: &str, wanted: Value) {
    match (table.get_mut(key), wanted) {
        (Some(Item::Value(Value::Array(held))), Value::Array(wanted)) => {
            for entry in wanted.iter().filter_map(Value::as_str) {
                if held.iter().all(|old| old.as_str() != Some(entry)) {
                    held.push(entry);
                }
            }
        }
        (Some(held), Value::InlineTable(wanted)) => {
            if let Some(held) = held.as_table_like_mut() {
                wanted.into_iter().for_each(|(name, value)| set(held, &name, value));
            }
        }
        (_, wanted) => set(table, key, wanted),
    }
}

/// Merges a value into a key such as `fs.read`, in the spelling that the key already has.
fn merge_dotted(own: &mut dyn TableLike, key: &str, value: Value) -> Result<()> {
    match key.split_once('.').filter(|_| !own.contains_key(key)) {
        Some((group, key)) => merge(table(own, group, true)?, key, value),
        None => merge(own, key, value),
    }
    Ok(())
}

impl RegistryFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_as(path, Role::Registry)
    }

    pub fn open_as(path: &Path, role: Role) -> Result<Self> {
        let original = read(path)?;
        let text = decode_saved_text(&original)
            .map_err(|line| anyhow!("{}:{line}: this line is not UTF-8", path.display()))?;
        let mut toml = parse_toml(&text).with_context(|| path.display().to_string())?;
        toml.entry("version").or_insert(toml_edit::value(1));
        Ok(Self {
            path: toolcell_fs::real_path(path),
            original,
            toml,
            role,
            has_new_defaults: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds an entry to a list in `[defaults]`, and says whether it is new.
    pub fn add_default(&mut self, key: &str, entry: &str) -> Result<bool> {
        let before = self.toml.to_string();
        let defaults = table(self.toml.as_table_mut(), "defaults", false)?;
        merge_dotted(defaults, key, toml_edit::Array::from_iter([entry]).into())?;
        let is_new = self.toml.to_string() != before;
        self.has_new_defaults |= is_new;
        Ok(is_new)
    }

    pub fn has_new_defaults(&self) -> bool {
        self.has_new_defaults
    }

    /// Pins a plugin and binds its tools to it. They get each entry that they ask for, if `grants`
    /// accepts the tool's name and the entry's label.
    pub fn admit(&mut self, loaded: &Loaded, grants: impl Fn(&str, &str) -> bool) -> Result<()> {
        let (name, version) = (loaded.provider.name(), &loaded.manifest.version);
        let rule = table(table(self.toml.as_table_mut(), "plugins", false)?, name, false)?;
        set(rule, "version", format!("^{version}").split('+').next().unwrap_or_default().into());
        set(rule, "sha256", loaded.provider.digest().into());
        for tool in &loaded.manifest.tools {
            let own = table(table(self.toml.as_table_mut(), "tools", false)?, &tool.name, false)?;
            set(own, "plugin", name.into());
            for entry in asked(tool).into_iter().filter(|entry| grants(&tool.name, &entry.label)) {
                merge_dotted(own, entry.key, entry.value)?;
            }
        }
        Ok(())
    }

    /// Takes out a plugin's table, the tables of the tools bound to it, and what `toolcell allow` gave
    /// it. Says whether there were any.
    pub fn forget(&mut self, plugin: &str) -> bool {
        fn part<'a>(parent: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
            parent.get_mut(name)?.as_table_like_mut()
        }
        let mut comments = String::new();
        let mut remove = |parent: &mut dyn TableLike, name: &str| {
            let removed = parent.remove(name);
            let above =
                removed.as_ref().and_then(|item| item.as_table()?.decor().prefix()?.as_str());
            comments.extend(above.filter(|text| text.contains('#')));
            usize::from(removed.is_some())
        };
        let root = self.toml.as_table_mut();
        let mut removed = part(root, "plugins").map_or(0, |plugins| remove(plugins, plugin));
        // A profile's table follows the top-level binding, unless it has its own.
        let mut unbind = |parent: &mut dyn TableLike, inherited: &[String]| {
            let Some(tools) = part(parent, "tools") else { return Vec::new() };
            let bound = tools.iter().filter(|(name, tool)| match tool.get("plugin") {
                Some(own) => own.as_str() == Some(plugin),
                None => inherited.iter().any(|tool| tool == name),
            });
            let bound: Vec<String> = bound.map(|(name, _)| name.to_owned()).collect();
            removed += bound.iter().map(|name| remove(tools, name)).sum::<usize>();
            bound
        };
        let bound = unbind(root, &[]);
        let profiles = part(root, "profiles").into_iter().flat_map(|profiles| profiles.iter_mut());
        for profile in profiles.filter_map(|(_, profile)| profile.as_table_like_mut()) {
            unbind(profile, &bound);
        }
        if let Some(allowed) = root.get_mut("allow") {
            let is_its = |bound: Option<&Value>| bound.and_then(Value::as_str) == Some(plugin);
            let mut is_kept = |bound: Option<&Value>| {
                removed += usize::from(is_its(bound));
                !is_its(bound)
            };
            match allowed {
                Item::ArrayOfTables(tables) => {
                    tables.retain(|table| is_kept(table.get("plugin").and_then(Item::as_value)));
                }
                Item::Value(Value::Array(tables)) => tables.retain(|table| {
                    is_kept(table.as_inline_table().and_then(|it| it.get("plugin")))
                }),
                _ => {}
            }
        }
        // A comment above a table may be about anything, so it is kept.
        let trailing = comments + self.toml.trailing().as_str().unwrap_or_default();
        self.toml.set_trailing(trailing);
        removed > 0
    }

    /// The file as the host would read it now.
    pub fn document(&self) -> Result<Document> {
        Ok(Document::parse(
            &self.path.to_string_lossy(),
            self.toml.to_string().as_bytes(),
            self.role,
        )?)
    }

    pub fn save(&self) -> Result<()> {
        self.document()?;
        ensure!(
            read(&self.path)? == self.original,
            "{} has changed meanwhile; try again",
            self.path.display()
        );
        let text = self.toml.to_string();
        let text = if self.original.contains(&b'\r') { text.replace('\n', "\r\n") } else { text };
        replace_file(&self.path, text.as_bytes())
    }
}
