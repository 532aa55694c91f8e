//! One ignore file in git's own syntax, which has no braces.

use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;

/// An ignore file's patterns. Nothing is compiled, so a small call pays almost nothing for a long file.
pub(super) struct Patterns {
    patterns: Vec<Pattern>,
    /// Each pattern's [`ending`] and its place in `patterns`, sorted. A path is tried only against
    /// those that end as it does, or in a wildcard.
    by_ending: Vec<(Option<u8>, usize)>,
}

impl Patterns {
    /// `text` has an LF alone after each line. If case is ignored, paths must come in lower case.
    pub fn new(text: &[u8], ignores_case: bool) -> Self {
        // The parser takes one CR from the end of a line, and any that is there belongs to the
        // pattern, as in macOS's `Icon\r`.
        let text = text.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        // The matcher's own way to ignore case lets a range such as `[z-a]` match every letter.
        let text = if ignores_case { in_lower_case(text) } else { text };
        let patterns: Vec<_> = gix_ignore::parse(&text, false).map(|(it, ..)| it).collect();
        let mut by_ending: Vec<_> = patterns.iter().map(ending).zip(0..).collect();
        by_ending.sort_unstable();
        Self { patterns, by_ending }
    }

    /// Whether the last pattern that matches a relative path ignores it, if one matches.
    pub fn verdict(&self, path: &[u8], is_dir: bool) -> Option<bool> {
        let name = memchr::memrchr(b'/', path).map(|slash| slash + 1);
        let last_match = |wanted: Option<u8>| {
            let end = self.by_ending.partition_point(|(ending, _)| *ending <= wanted);
            let alike = self.by_ending[..end].iter().rev().take_while(|it| it.0 == wanted);
            alike.map(|(_, place)| *place).find(|place| {
                self.patterns[*place].matches_repo_relative_path(
                    path.into(),
                    name,
                    Some(is_dir),
                    Case::Sensitive,
                    Mode::NO_MATCH_SLASH_LITERAL,
                )
            })
        };
        let place = last_match(Some(*path.last()?)).max(last_match(None))?;
        Some(!self.patterns[place].is_negative())
    }
}

fn in_lower_case(mut text: Vec<u8>) -> Vec<u8> {
    text.make_ascii_lowercase();
    for start in Vec::from_iter(memchr::memmem::find_iter(&text, "[:upper:]")) {
        text[start..][.."[:lower:]".len()].copy_from_slice(b"[:lower:]");
    }
    text
}

/// The last byte of every path that a pattern matches, if they all share one.
fn ending(pattern: &Pattern) -> Option<u8> {
    pattern.text.last().filter(|byte| !b"*?]".contains(byte)).copied()
}
