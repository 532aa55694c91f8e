//! Adds and removes `[[allow]]` tables as whole lines, so that the rest of the registry stays as it is.

use super::RegistryFile;
use crate::allow::Error;

impl RegistryFile {
    /// Appends a table with each of these keys that has a value.
    pub fn add_allowance(&mut self, keys: &[(&str, Option<&str>)]) {
        self.text += if self.text.ends_with('\n') { "\n[[allow]]\n" } else { "\n\n[[allow]]\n" };
        for (key, value) in keys.iter().filter_map(|(key, value)| Some((key, (*value)?))) {
            self.text += &format!("{key} = {}\n", toml_edit::Value::from(value));
        }
    }

    /// Removes the table at this place among the others, with the blank line above it.
    pub fn remove_allowance(&mut self, index: usize) -> Result<(), Error> {
        let parsed =
            toml_edit::Document::parse(self.text.as_str()).map_err(|_| Error::NotATable)?;
        let tables = parsed.get("allow").and_then(|item| item.as_array_of_tables());
        let table = tables.and_then(|tables| tables.get(index));
        let span = table.and_then(|table| {
            let last =
                table.iter().filter_map(|(_, value)| value.span()).map(|span| span.end).max();
            Some(table.span()?.start..last?)
        });
        let span = span.ok_or(Error::NotATable)?;
        let start = span.start - usize::from(self.text[..span.start].ends_with("\n\n"));
        let end = span.end + usize::from(self.text[span.end..].starts_with('\n'));
        self.text.replace_range(start..end, "");
        Ok(())
    }
}
