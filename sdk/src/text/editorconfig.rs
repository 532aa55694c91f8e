//! What `.editorconfig` files say about a path.

use std::cell::OnceCell;

use ec4rs::{ConfigParser, Properties, PropertiesSource};

use super::{Charset, LineEnd};
use crate::fs;

/// The settings for one file. They are fetched when first asked for, which most reads never do.
///
/// They are only hints, so a file or a line that cannot be read says nothing.
pub struct EditorConfig {
    path: String,
    properties: OnceCell<Properties>,
}

impl EditorConfig {
    /// The settings for `path`, which need not exist.
    pub fn of(path: &str) -> Self {
        Self { path: path.to_owned(), properties: OnceCell::new() }
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    /// `charset`, which may be any encoding that [`Charset::named`] knows.
    pub fn charset(&self) -> Option<Charset> {
        match self.get("charset")?.as_str() {
            // Editors write these with a byte order mark.
            label @ ("utf-16le" | "utf-16be") => Charset::named(&format!("{label}-bom")).ok(),
            label => Charset::named(label).ok(),
        }
    }

    /// `end_of_line`.
    pub fn line_end(&self) -> Option<LineEnd> {
        match self.get("end_of_line")?.as_str() {
            "lf" => Some(LineEnd::Lf),
            "crlf" => Some(LineEnd::CrLf),
            "cr" => Some(LineEnd::Cr),
            _ => None,
        }
    }

    /// Whether `indent_style` is `tab`, if it is set.
    pub fn indents_with_tabs(&self) -> Option<bool> {
        match self.get("indent_style")?.as_str() {
            "tab" => Some(true),
            "space" => Some(false),
            _ => None,
        }
    }

    /// `indent_size`, or else `tab_width`.
    pub fn indent_size(&self) -> Option<usize> {
        self.width("indent_size").or_else(|| self.width("tab_width"))
    }

    /// `tab_width`, or else `indent_size`.
    pub fn tab_width(&self) -> Option<usize> {
        self.width("tab_width").or_else(|| self.width("indent_size"))
    }

    fn width(&self, key: &str) -> Option<usize> {
        self.get(key)?.parse().ok().filter(|width| (1..=16).contains(width))
    }

    fn get(&self, key: &str) -> Option<String> {
        let value = self.properties.get_or_init(|| load(&self.path)).get_raw_for_key(key);
        // The format has no trailing comments, but people write them.
        let value = value.into_option()?.split(['#', ';']).next()?;
        Some(value.trim().to_ascii_lowercase())
    }
}

fn load(path: &str) -> Properties {
    let mut nearest_first = Vec::new();
    for file in fs::editorconfigs(path).unwrap_or_default() {
        let text = well_formed_lines(&file.data);
        let Ok(parser) = ConfigParser::new(text.as_bytes()) else { continue };
        let is_root = parser.is_root;
        nearest_first.push((parser.flatten().collect::<Vec<_>>(), file.relative_path));
        if is_root {
            break;
        }
    }
    let mut properties = Properties::new();
    for (sections, relative_path) in nearest_first.iter().rev() {
        for section in sections {
            // Applying a section that is already parsed cannot fail.
            let _ = section.apply_to(&mut properties, relative_path);
        }
    }
    properties
}

/// The parser gives up at a line that is not UTF-8 or not understood, where editors skip it.
fn well_formed_lines(data: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(data).0;
    let lines = text.split(['\r', '\n']).map(str::trim);
    let kept = lines.filter(|line| match line.strip_prefix('[') {
        Some(rest) => rest.rfind(']').is_some_and(|length| length > 0),
        None => line.find('=').is_some_and(|length| length > 0),
    });
    kept.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn nearer_files_and_later_sections_win_up_to_the_root() {
        testing::file(".editorconfig", "[*]\ncharset = big5\n");
        testing::file(
            "a/.editorconfig",
            b"\xEF\xBB\xBFroot = true\r\n# \xFF\r\nnonsense\r\n[*]\r\nindent_size = 3\r\n\
              end_of_line = lf\r\n[/b/*.{c,h}]\r\nEnd_Of_Line = CRLF # why\r\nindent_style = tab\r\n",
        );
        testing::file("a/b/.editorconfig", "[x.c]\nindent_style = unset\ntab_width = 8\n");
        let config = EditorConfig::of("a/b/x.c");
        assert_eq!(config.charset(), None);
        assert_eq!(config.line_end(), Some(LineEnd::CrLf));
        assert_eq!(config.indents_with_tabs(), None);
        assert_eq!((config.indent_size(), config.tab_width()), (Some(3), Some(8)));
        assert_eq!(EditorConfig::of("a/c/b/x.c").line_end(), Some(LineEnd::Lf));
    }
}
