//! An answer: notes that every page has, and results that are paged.

use toolcell_sdk::prelude::*;

use crate::graph::File;
use crate::names;

const SOURCE_CHARS: usize = 160;

#[derive(Default)]
pub struct Report {
    notes: Vec<String>,
    results: Vec<Line>,
    /// Why there may be more. Every page has these too, after its notes.
    doubts: Vec<String>,
    /// Whether there is more than notes and headings.
    pub has_results: bool,
}

struct Line {
    text: String,
    /// The file and line to quote after it. Only those on the page are read.
    source: Option<(String, u32)>,
}

impl Report {
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn doubt(&mut self, text: impl Into<String>) {
        self.doubts.push(text.into());
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.results.push(Line { text: text.into(), source: None });
    }

    pub fn push(&mut self, text: impl Into<String>) {
        self.has_results = true;
        self.heading(text);
    }

    /// `path:line about: the line's text`.
    pub fn quote(&mut self, file: &File, line: u32, about: &str) {
        self.has_results = true;
        self.results.push(Line {
            text: format!("{}:{line}{about}", file.path),
            source: Some((file.path.clone(), line)),
        });
    }

    /// Adds one project's report under its name.
    pub fn append(&mut self, root: &str, project: Self) {
        self.heading(format!("[{root}]"));
        project.notes.into_iter().for_each(|note| self.heading(note));
        self.results.extend(project.results);
        project.doubts.into_iter().for_each(|doubt| self.heading(doubt));
    }

    pub fn render(self, offset: usize, limit: usize) -> String {
        let mut page = Page::new();
        let (mut shown, mut sources) = (0, Sources::default());
        for note in self.notes.iter().chain(&self.doubts) {
            if page.room() > 4 * note.len() || page.is_empty() {
                let _ = page.push(note);
            }
        }
        let mut first = String::new();
        for Line { text, source } in self.results.iter().skip(offset).take(limit) {
            let quoted = source.as_ref().and_then(|(path, line)| sources.line(path, *line));
            let text = quoted.map_or_else(|| text.clone(), |quoted| format!("{text}: {quoted}"));
            if page.push(&text) {
                shown += 1;
                continue;
            }
            // Even a result that does not fit must move paging on.
            if shown == 0 {
                (first, shown) = (text + "\n", 1);
            }
            break;
        }
        let (total, next) = (self.results.len(), offset.saturating_add(shown));
        let footer = match total {
            _ if next < total => {
                format!("[Lines {}-{next} of {total}. Go on with offset={next}.]", offset + 1)
            }
            1.. if shown == 0 => format!("[There are only {total} lines.]"),
            _ => String::new(),
        };
        page.finish((first + &footer).trim_end())
    }
}

/// The lines of the file that was last quoted.
#[derive(Default)]
struct Sources {
    path: String,
    lines: Vec<String>,
}

impl Sources {
    fn line(&mut self, path: &str, line: u32) -> Option<String> {
        if self.path != path {
            let text = fs::read(path)
                .ok()
                .and_then(|bytes| toolcell_sdk::text::decode_file(path, bytes))
                .unwrap_or_default();
            *self =
                Self { path: path.to_owned(), lines: text.lines().map(str::to_owned).collect() };
        }
        Some(names::clipped(
            self.lines.get(line.checked_sub(1)? as usize)?.trim().to_owned(),
            SOURCE_CHARS,
        ))
    }
}
