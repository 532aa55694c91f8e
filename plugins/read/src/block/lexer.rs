//! Telling code from comments and strings, one line at a time.

/// What a byte of a line is part of, from the least to the most likely to start a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A comment, or a string that may run over several lines.
    Prose,
    String,
    Code,
}

/// The marks of a family of languages.
#[derive(Clone, Copy)]
pub struct Marks {
    comments: &'static [&'static str],
    /// What opens and what closes each kind of comment or string that may run over several lines.
    long: &'static [(&'static str, &'static str)],
}

const TRIPLE: (&str, &str) = ("\"\"\"", "\"\"\"");
const TRIPLE_SINGLE: (&str, &str) = ("'''", "'''");
const STARS: (&str, &str) = ("/*", "*/");
const BACKTICKS: (&str, &str) = ("`", "`");
const RAW: (&str, &str) = ("r#\"", "\"#");

impl Marks {
    pub fn of(extension: &str) -> Self {
        let (comments, long): (&[&str], &[(&str, &str)]) = match extension {
            "py" | "pyi" | "pyw" | "bzl" | "ex" | "exs" | "jl" | "toml" => {
                (&["#"], &[TRIPLE, TRIPLE_SINGLE])
            }
            "sh" | "bash" | "zsh" | "pl" | "pm" | "r" | "yml" | "yaml" | "mk" => (&["#"], &[]),
            "rb" => (&["#"], &[("=begin", "=end")]),
            "lua" => (&["--"], &[("--[[", "]]")]),
            "sql" => (&["--"], &[STARS]),
            "html" | "htm" | "xml" => (&[], &[("<!--", "-->")]),
            "rs" => (&["//"], &[STARS, RAW, ("\"", "\"")]),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "go" => {
                (&["//"], &[STARS, BACKTICKS])
            }
            "c" | "h" | "cc" | "cpp" | "cxx" | "hpp" | "hh" | "m" | "cs" | "java" | "kt"
            | "scala" | "swift" => (&["//"], &[STARS, TRIPLE, ("R\"(", ")\"")]),
            _ => (&["//", "# "], &[TRIPLE, TRIPLE_SINGLE, STARS, BACKTICKS, RAW]),
        };
        Self { comments, long }
    }
}

/// Reads the lines of a text in order.
pub struct Lexer {
    marks: Marks,
    /// What ends the string or comment that the next line starts in.
    awaited: Option<&'static str>,
    /// How many brackets are open.
    pub depth: usize,
}

impl Lexer {
    pub fn new(marks: Marks) -> Self {
        Self { marks, awaited: None, depth: 0 }
    }

    /// Whether a bracket, a comment or a string goes on in the next line.
    pub fn is_open(&self) -> bool {
        self.depth > 0 || self.awaited.is_some()
    }

    /// Calls `visit` with each stretch of `line` in turn, and with how many brackets are round it.
    pub fn read(&mut self, line: &str, mut visit: impl FnMut(&str, Part, usize)) {
        let mut rest = line;
        while let Some(c) = rest.chars().next() {
            let (mut length, mut part) = (c.len_utf8(), Part::Code);
            let mut depth = self.depth;
            if let Some(end) = self.awaited {
                let found = closing(rest, end);
                let is_short = end == "\"" && found.is_some() && rest.len() < line.len();
                length = found.unwrap_or(rest.len());
                part = if is_short { Part::String } else { Part::Prose };
                self.awaited = self.awaited.filter(|_| found.is_none());
            } else if c.is_alphanumeric() && !matches!(c, 'r' | 'R') {
                // No mark starts with it.
            } else if let Some((start, end)) =
                self.marks.long.iter().find(|it| rest.starts_with(it.0))
            {
                (length, self.awaited) = (start.len(), Some(*end));
                part = if *end == "*/" { Part::Prose } else { Part::Code };
            } else if self.starts_comment(line, rest) {
                (length, part) = (rest.len(), Part::Prose);
            } else {
                match c {
                    '(' | '[' | '{' => self.depth += 1,
                    ')' | ']' | '}' => self.depth = self.depth.saturating_sub(1),
                    '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
                    '"' | '\'' => {
                        if let Some(inside) = short_string(&rest[1..], &rest[..1]) {
                            visit(&rest[..1], Part::Code, depth);
                            (rest, length, part) = (&rest[1..], inside, Part::String);
                        }
                    }
                    _ => {}
                }
                depth = depth.min(self.depth);
            }
            visit(&rest[..length], part, depth);
            rest = &rest[length..];
        }
    }

    fn starts_comment(&self, line: &str, rest: &str) -> bool {
        let before = &line[..line.len() - rest.len()];
        self.marks.comments.iter().any(|&mark| {
            rest.starts_with(mark)
                && match mark {
                    "#" => before.is_empty() || before.ends_with(char::is_whitespace),
                    // A script without an extension may be Python.
                    "//" => self.marks.comments.len() == 1 || !divides(before, rest),
                    _ => true,
                }
        })
    }
}

/// The length of `text` up to and including the first `end` that no backslash escapes.
fn closing(text: &str, end: &str) -> Option<usize> {
    let is_escaped = |at: usize| {
        matches!(end, "\"" | "'")
            && text[..at].bytes().rev().take_while(|&it| it == b'\\').count() % 2 == 1
    };
    text.match_indices(end).find(|(at, _)| !is_escaped(*at)).map(|(at, _)| at + end.len())
}

/// The length of the rest of a string. `None` if the quote opens none, as in a Rust lifetime.
fn short_string(text: &str, quote: &str) -> Option<usize> {
    let length = closing(text, quote)?;
    let is_lifetime =
        quote == "'" && text[length..].starts_with(|c: char| c.is_alphabetic() || c == '_');
    (!is_lifetime).then_some(length)
}

/// Whether the `//` that starts `rest` is Python's division: it follows an operand inside a bracket
/// that closes on this line.
fn divides(before: &str, rest: &str) -> bool {
    before.trim_end().ends_with(|c: char| c.is_alphanumeric() || matches!(c, ')' | ']'))
        && rest.matches([')', ']']).count() > rest.matches(['(', '[']).count()
}
