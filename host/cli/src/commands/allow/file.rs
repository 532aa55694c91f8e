//! Adds and removes `[[allow]]` tables as whole lines, so that the rest of the registry stays as it is.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use toolcell_core::Locations;
use toolcell_policy::{Document, Role, decode_saved_text};

pub struct AllowFile {
    path: PathBuf,
    text: String,
    has_crlf: bool,
    /// Commands that run at once take turns, or one would overwrite the other's rule.
    _turn: File,
}

impl AllowFile {
    pub fn open(locations: &Locations) -> Result<Self> {
        let path = toolcell_fs::real_path(&locations.registry);
        let turn = toolcell_fs::append_private(&locations.state.join("allow.lock"));
        let turn = turn.and_then(|file| file.lock().map(|()| file));
        let turn = turn.with_context(|| format!("cannot lock {}", locations.state.display()))?;
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => b"version = 1\n".to_vec(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = decode_saved_text(&bytes)
            .map_err(|line| anyhow!("{}:{line}: this line is not UTF-8", path.display()))?;
        Ok(Self { path, text, has_crlf: bytes.contains(&b'\r'), _turn: turn })
    }

    /// The file as the host would read it now.
    pub fn document(&self) -> Result<Document> {
        Ok(Document::parse(&self.path.to_string_lossy(), self.text.as_bytes(), Role::Registry)?)
    }

    /// Appends a table with each of these keys that has a value.
    pub fn add(&mut self, keys: &[(&str, Option<&str>)]) {
        self.text += if self.text.ends_with('\n') { "\n[[allow]]\n" } else { "\n\n[[allow]]\n" };
        for (key, value) in keys.iter().filter_map(|(key, value)| Some((key, (*value)?))) {
            self.text += &format!("{key} = {}\n", toml_edit::Value::from(value));
        }
    }

    /// Removes the table at this place among the others, with the blank line above it.
    pub fn remove(&mut self, index: usize) -> Result<()> {
        let parsed = toml_edit::Document::parse(self.text.as_str())?;
        let tables = parsed.get("allow").and_then(|item| item.as_array_of_tables());
        let table = tables.and_then(|tables| tables.get(index));
        let span = table.and_then(|table| {
            let last =
                table.iter().filter_map(|(_, value)| value.span()).map(|span| span.end).max();
            Some(table.span()?.start..last?)
        });
        let span =
            span.context("that rule is not written as an [[allow]] table; remove it by hand")?;
        let start = span.start - usize::from(self.text[..span.start].ends_with("\n\n"));
        let end = span.end + usize::from(self.text[span.end..].starts_with('\n'));
        self.text.replace_range(start..end, "");
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        self.document()?;
        let text = if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() };
        let old = self.path.metadata().ok().map(|found| found.permissions());
        ensure!(
            old.as_ref().is_none_or(|old| !old.readonly()),
            "{} is read-only",
            self.path.display()
        );
        let saved = toolcell_fs::replace_private(&self.path, |file| {
            file.write_all(text.as_bytes())?;
            old.map_or(Ok(()), |old| file.set_permissions(old))
        });
        saved.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
