//! Matching lines with their numbers and context, from a text that arrives in pieces.

use std::ops::{ControlFlow, Range};

use memchr::{memchr, memchr_iter, memrchr};
use toolcell_sdk::prelude::*;

use super::Matcher;

/// A line of more characters is shown as a window.
const LONG_LINE: usize = 1000;
/// How many bytes of such a line are shown on each side of the match.
const WINDOW_REACH: usize = 200;

/// How many lines to show round each match.
#[derive(Clone, Copy)]
pub struct Around {
    pub before: usize,
    pub after: usize,
}

/// A matching line as it is shown, with the context that no earlier match has shown.
#[derive(Serialize, Deserialize)]
pub struct Match {
    pub number: u64,
    pub text: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// Collects the matches of one file.
pub struct Matches {
    pub found: Vec<Match>,
    around: Around,
    /// Matches before this line were on an earlier page.
    first_line: u64,
    /// The number of the next line to be passed.
    number: u64,
    /// The last lines of the earlier pieces, in case a match follows.
    carried: Vec<String>,
}

impl Matches {
    pub fn new(around: Around, first_line: u64) -> Self {
        Self { found: Vec::new(), around, first_line, number: 1, carried: Vec::new() }
    }

    /// Searches the file's next whole lines. Breaks with the line number of the first match that
    /// `admit`, which also gets the match before it, turns away.
    pub fn search(
        &mut self,
        matcher: &Matcher,
        text: &[u8],
        admit: &mut dyn FnMut(Option<&Match>, &Match) -> bool,
    ) -> ControlFlow<u64> {
        let mut from = 0;
        for hit in matcher.hits(text) {
            self.pass(text, from..hit.line.start);
            from = text.len().min(hit.line.end + 1);
            if self.number >= self.first_line {
                let found = Match {
                    number: self.number,
                    text: show(&text[hit.line.clone()], hit.at - hit.line.start),
                    before: self.lines_before(&text[..hit.line.start]),
                    after: Vec::new(),
                };
                if !admit(self.found.last(), &found) {
                    return ControlFlow::Break(self.number);
                }
                self.found.push(found);
            }
            self.number += 1;
        }
        self.pass(text, from..text.len());
        self.carried = self.lines_before(text);
        ControlFlow::Continue(())
    }

    /// Goes past lines without a match, the first of which may be context of the last match.
    fn pass(&mut self, text: &[u8], lines: Range<usize>) {
        let mut rest = &text[lines];
        self.number += memchr_iter(b'\n', rest).count() as u64;
        let Some(last) = self.found.last_mut() else { return };
        while last.after.len() < self.around.after && !rest.is_empty() {
            let end = memchr(b'\n', rest).unwrap_or(rest.len());
            last.after.push(show(&rest[..end], 0));
            rest = rest.get(end + 1..).unwrap_or_default();
        }
    }

    /// The lines up to the end of `text`, as far as they are wanted and not shown yet.
    fn lines_before(&self, mut text: &[u8]) -> Vec<String> {
        let shown = self.found.last().map_or(0, |last| last.number + last.after.len() as u64);
        let wanted = self.number.saturating_sub(shown + 1).min(self.around.before as u64) as usize;
        let mut lines = Vec::new();
        while let Some(earlier) = text.strip_suffix(b"\n").filter(|_| lines.len() < wanted) {
            let start = memrchr(b'\n', earlier).map_or(0, |index| index + 1);
            lines.push(show(&earlier[start..], 0));
            text = &earlier[..start];
        }
        lines.extend(self.carried.iter().rev().take(wanted - lines.len()).cloned());
        lines.reverse();
        lines
    }
}

/// A line without its CR or, if it is long, a window round the offset `at`.
fn show(line: &[u8], at: usize) -> String {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let starts_character = |byte: &u8| byte & 0xc0 != 0x80;
    let characters = |bytes: &[u8]| bytes.iter().filter(|byte| starts_character(byte)).count();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace('\0', "\u{2400}");
    if line.len() <= LONG_LINE || (line.len() <= 4 * LONG_LINE && characters(line) <= LONG_LINE) {
        return text(line);
    }
    let boundary = |offset: usize| {
        let offset = offset.min(line.len());
        offset + line[offset..].iter().take(3).take_while(|byte| !starts_character(byte)).count()
    };
    let start = at.saturating_sub(WINDOW_REACH);
    let (start, end) = (boundary(start), boundary(start + 2 * WINDOW_REACH));
    let ellipsis = |cut: bool| if cut { "…" } else { "" };
    format!(
        "{}{}{} [long line, shown from column {}; `read` with `column` gives more]",
        ellipsis(start > 0),
        text(&line[start..end]),
        ellipsis(end < line.len()),
        characters(&line[..start]) + 1,
    )
}
