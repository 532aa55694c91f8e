//! Telling code from comments, line by line.
//!
//! Counters such as tokei come with their own file walker and threads, and a plugin has neither.

use std::ops::AddAssign;

use toolcell_sdk::prelude::*;

use crate::languages::{Quote, Syntax};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub files: u64,
    pub code: u64,
    pub comment: u64,
    pub blank: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.files += other.files;
        self.code += other.code;
        self.comment += other.comment;
        self.blank += other.blank;
    }
}

#[derive(Clone, Copy)]
enum Within {
    Code,
    String(&'static Quote),
    Comment { open: &'static str, close: &'static str, depth: usize },
}

/// Counts one file. A line with both code and a comment is code.
pub fn count(text: &str, syntax: &'static Syntax) -> Counts {
    let mut scanner = Scanner::new(syntax);
    let mut counts = Counts { files: 1, ..Counts::default() };
    for line in text.lines().map(str::trim) {
        match line {
            "" => counts.blank += 1,
            _ if scanner.has_code(line.as_bytes()) => counts.code += 1,
            _ => counts.comment += 1,
        }
    }
    counts
}

struct Scanner {
    syntax: &'static Syntax,
    within: Within,
    /// The bytes that can start a comment or a string. Most cannot, and are passed at once.
    opens: [bool; 256],
}

impl Scanner {
    fn new(syntax: &'static Syntax) -> Self {
        let mut opens = [false; 256];
        let comments =
            syntax.block_comments.iter().map(|(open, _)| open).chain(syntax.line_comments);
        for mark in comments.chain(syntax.strings.iter().map(|quote| &quote.open)) {
            opens[usize::from(mark.as_bytes()[0])] = true;
        }
        Self { syntax, within: Within::Code, opens }
    }

    /// Scans one line, and says whether any of it is outside comments.
    fn has_code(&mut self, line: &[u8]) -> bool {
        let mut has_code = matches!(self.within, Within::String(_));
        let mut at = 0;
        while at < line.len() {
            let starts = |mark: &str| line[at..].starts_with(mark.as_bytes());
            let (length, next) = match self.within {
                Within::Code => {
                    let Some(step) = self.step_in_code(line, at) else { break };
                    let is_comment = matches!(step.1, Within::Comment { .. });
                    has_code |= !is_comment && !line[at].is_ascii_whitespace();
                    step
                }
                Within::String(quote) if starts(quote.close) => (quote.close.len(), Within::Code),
                Within::String(quote) if quote.has_escapes && starts("\\") => (2, self.within),
                Within::Comment { close, depth: 1, .. } if starts(close) => {
                    (close.len(), Within::Code)
                }
                Within::Comment { open, close, depth } if starts(close) => {
                    (close.len(), Within::Comment { open, close, depth: depth - 1 })
                }
                Within::Comment { open, close, depth }
                    if self.syntax.comments_nest && starts(open) =>
                {
                    (open.len(), Within::Comment { open, close, depth: depth + 1 })
                }
                same => (1, same),
            };
            (at, self.within) = (at + length, next);
        }
        if matches!(self.within, Within::String(quote) if !quote.spans_lines) {
            self.within = Within::Code;
        }
        has_code
    }

    /// How far to go from `at` and into what, or `None` if the rest of the line is a comment.
    fn step_in_code(&self, line: &[u8], at: usize) -> Option<(usize, Within)> {
        if !self.opens[usize::from(line[at])] {
            return Some((1, Within::Code));
        }
        let starts = |mark: &str| line[at..].starts_with(mark.as_bytes());
        if let Some(&(open, close)) = self.syntax.block_comments.iter().find(|it| starts(it.0)) {
            return Some((open.len(), Within::Comment { open, close, depth: 1 }));
        }
        if self.syntax.line_comments.iter().any(|mark| starts(mark)) {
            return None;
        }
        let quote = self.syntax.strings.iter().find(|quote| starts(quote.open));
        Some(quote.map_or((1, Within::Code), |quote| (quote.open.len(), Within::String(quote))))
    }
}

#[cfg(test)]
mod tests {
    use crate::languages::Language;

    #[test]
    fn comment_marks_in_strings_are_code() {
        let cases = [
            ("a.c", "/* a\n\n b */ x;\ns = \"/*\";\n// it's\n/* a */ /* b */\n", [2, 3, 1]),
            (
                "a.rs",
                "/* /* */\n*/\nf('\"');\n// c\nr\"\\\";\n// d\nlet s = \"\n// e\n\";",
                [5, 4, 0],
            ),
            ("a.py", "# c\ns = '''\n# no\n'''  # c\n \t\n", [3, 1, 1]),
            ("a.lua", "--[[\nx\n]]\n-- c\nx = 1", [1, 4, 0]),
            ("a.js", "`\n// no\n`\r\n// yes\r\n", [3, 1, 0]),
        ];
        for (path, text, expected) in cases {
            let counts = super::count(text, Language::of(path).unwrap().syntax);
            assert_eq!([counts.code, counts.comment, counts.blank], expected, "{path}");
        }
    }
}
