//! Pages of results, and the cursors that lead from one to the next.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use toolcell_sdk::fs::{Entry, Walk};
use toolcell_sdk::prelude::*;

/// The first field of every cursor.
const FORMAT: &str = "1";

/// Where a page starts. It names a place and not a count, so files that come or go between two
/// pages shift nothing.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub path: String,
    /// The first line of `path` to report, or 0 for the whole entry.
    pub line: u64,
}

impl Cursor {
    /// Reads a `cursor` argument. An empty one is absent.
    pub fn parse(argument: Option<&str>) -> Result<Option<Self>> {
        let Some(token) = argument.map(str::trim).filter(|token| !token.is_empty()) else {
            return Ok(None);
        };
        match Self::decode(token) {
            None => bail!("`cursor` is not valid: pass a page's `next_cursor` as it was given"),
            cursor => Ok(cursor),
        }
    }

    fn decode(token: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64.decode(token).ok()?).ok()?;
        let (line, path) = text.strip_prefix(FORMAT)?.strip_prefix(':')?.split_once(':')?;
        Some(Self { path: path.to_owned(), line: line.parse().ok()? })
    }

    /// The last line of a page that this cursor continues.
    fn footer(&self) -> String {
        format!("[More results: repeat the call with this as `cursor`. next_cursor: {self} ]")
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&BASE64.encode(format!("{FORMAT}:{}:{}", self.line, self.path)))
    }
}

/// A page that leaves room for these notes and for the cursor of a long path.
pub fn page(notes: &[String]) -> Page {
    let room = Page::new().room();
    let noted = notes.iter().map(|note| toolcell_sdk::cost::line_cost(note)).sum();
    Page::with_room((room - (room / 16).min(1000)).saturating_sub(noted))
}

/// A page's results, then the notes, then the way to the next page.
pub fn finish(page: Page, mut notes: Vec<String>, next: Option<&Cursor>) -> String {
    notes.extend(next.map(Cursor::footer));
    page.finish(&notes.join("\n"))
}

/// The value of an argument that limits the results on a page.
pub fn limit(name: &str, value: Option<usize>, default: usize) -> Result<usize> {
    match value {
        Some(0) => bail!("`{name}` must be at least 1"),
        _ => Ok(value.unwrap_or(default)),
    }
}

/// One page of the `wanted` entries of a walk, one a line, or `None` if there are none. The last page
/// ends with `last_note`, and every other with the walk's gaps and a cursor.
pub fn list(
    walk: &Walk,
    wanted: impl Fn(&Entry) -> bool,
    limit: usize,
    line: impl Fn(&Entry) -> String,
    last_note: impl Fn(&Walk) -> Option<String>,
) -> Result<Option<String>> {
    // How much room the notes need is known only once the walk has come far enough.
    let (mut found, mut characters, most) = (Vec::new(), 0, context::output_budget());
    for entry in walk.entries() {
        let entry = entry?;
        if wanted(&entry) {
            let line = line(&entry);
            let was_full = found.len() == limit || characters > most;
            characters += line.chars().count() + 1;
            found.push((entry.path, line));
            if was_full {
                break;
            }
        }
    }
    let notes = Vec::from_iter(last_note(walk));
    let mut page = page(&notes);
    for (index, (path, line)) in found.into_iter().enumerate() {
        if index == limit || !page.push(&line) {
            let next = Cursor { path, line: 0 };
            return Ok(Some(finish(page, Vec::from_iter(walk.gaps()), Some(&next))));
        }
    }
    Ok((!page.is_empty()).then(|| finish(page, notes, None)))
}

/// A path on one line: a name cannot pass for further results.
pub fn one_line(path: &str) -> String {
    path.replace('\n', "\\n").replace('\r', "\\r")
}

#[cfg(test)]
mod tests {
    use super::Cursor;

    #[test]
    fn a_cursor_keeps_any_path_and_nothing_else_is_a_cursor() {
        let cursor = Cursor { path: "a b/7:\"é\"\n.txt".into(), line: 12 };
        assert_eq!(Cursor::parse(Some(&cursor.to_string())).unwrap(), Some(cursor));
        assert_eq!(Cursor::parse(Some("")).unwrap(), None);
        for token in ["100", "garbage", "src/a.rs", "Mjo1OmE"] {
            assert!(Cursor::parse(Some(token)).is_err(), "{token}");
        }
    }
}
