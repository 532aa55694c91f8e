//! `#if` groups that cut through a statement, in C, C++ and C#.
//!
//! The grammars take a group only where each branch is whole statements or declarations. One that
//! opens a brace would make the rest of the file part of a function. So a file is parsed in several
//! readings, each with one branch of every such group, until all branches have been read.

use std::collections::HashMap;
use std::ops::Range;

/// How much text the readings of one file may add up to.
const MAX_READ_BYTES: usize = 16 << 20;
const MAX_READINGS: usize = 16;
/// Groups that are nested deeper are left to the grammar.
const MAX_NESTING: usize = 64;

#[derive(Default)]
struct Group {
    branches: Vec<Branch>,
    /// The `#endif` line.
    end: Range<usize>,
    /// Whether the grammar cannot take it as it stands.
    cuts: bool,
}

#[derive(Default)]
struct Branch {
    /// The line that opens it.
    directive: Range<usize>,
    /// Its condition without `defined` and `!`, and the value that this must have. `#else` has none.
    test: Option<(String, bool)>,
    groups: Vec<Group>,
    /// How many more brackets it opens than it closes.
    depth: isize,
    is_read: bool,
}

impl Branch {
    fn is_dead(&self) -> bool {
        matches!(&self.test, Some((test, true)) if test == "0" || test == "false")
    }

    fn is_done(&self) -> bool {
        self.is_dead() || self.is_read && self.groups.iter().all(Group::is_done)
    }
}

impl Group {
    fn is_done(&self) -> bool {
        self.branches.iter().all(Branch::is_done)
    }

    /// Picks a branch, if any. Groups with one condition must agree, or their braces would not match.
    fn choose(&self, truths: &mut HashMap<String, bool>) -> Option<usize> {
        let holds = |branch: &Branch| match &branch.test {
            _ if branch.is_dead() => Some(false),
            Some((test, value)) => truths.get(test).map(|known| known == value),
            None => Some(true),
        };
        let last = self.branches.iter().position(|branch| holds(branch) == Some(true));
        let mut open = (0..last.map_or(self.branches.len(), |last| last + 1))
            .filter(|&at| holds(&self.branches[at]) != Some(false));
        let chosen = open.clone().find(|&at| !self.branches[at].is_done()).or_else(|| open.next());
        for (at, branch) in self.branches.iter().enumerate().take(chosen.map_or(0, |at| at + 1)) {
            if let Some((test, value)) = &branch.test {
                truths.entry(test.clone()).or_insert(*value == (Some(at) == chosen));
            }
        }
        chosen
    }

    /// Puts spaces in place of what this reading leaves out.
    fn read(&mut self, text: &mut [u8], truths: &mut HashMap<String, bool>) {
        let chosen = if self.cuts { self.choose(truths) } else { None };
        let mut end = self.end.start;
        let mut left_out = vec![self.end.clone()];
        for (at, branch) in self.branches.iter().enumerate().rev() {
            let start = branch.directive.start;
            left_out.push(if chosen == Some(at) { branch.directive.clone() } else { start..end });
            end = start;
        }
        for range in left_out.into_iter().filter(|_| self.cuts) {
            text[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        for (at, branch) in self.branches.iter_mut().enumerate() {
            if !self.cuts || chosen == Some(at) {
                branch.is_read = true;
                branch.groups.iter_mut().for_each(|group| group.read(text, truths));
            }
        }
    }
}

/// The texts to parse, in each of which everything keeps its place.
pub struct Readings {
    source: String,
    groups: Vec<Group>,
    made: usize,
}

impl Readings {
    pub fn new(source: String, has_directives: bool) -> Self {
        let groups = if has_directives { groups(&source) } else { Vec::new() };
        Self { source, groups, made: 0 }
    }

    /// Whether every branch was in some reading.
    pub fn are_complete(&self) -> bool {
        self.groups.iter().all(Group::is_done)
    }
}

impl Iterator for Readings {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let most = (MAX_READ_BYTES / self.source.len().max(1)).clamp(2, MAX_READINGS);
        if self.made > 0 && self.are_complete() || self.made == most {
            return None;
        }
        self.made += 1;
        let (mut text, mut truths) = (self.source.clone().into_bytes(), HashMap::new());
        // What an earlier group has settled must not keep a later one's branch from ever being read.
        if let Some(group) = first_unread(&self.groups).filter(|_| self.made > 1) {
            group.choose(&mut truths);
        }
        self.groups.iter_mut().for_each(|group| group.read(&mut text, &mut truths));
        String::from_utf8(text).ok()
    }
}

fn first_unread(groups: &[Group]) -> Option<&Group> {
    let group = groups.iter().find(|group| !group.is_done())?;
    let branch = group.branches.iter().find(|branch| !branch.is_done())?;
    if branch.is_read { first_unread(&branch.groups) } else { Some(group) }
}

/// The length of the comment, string or character that `text` starts with.
pub fn opaque(text: &[u8]) -> Option<usize> {
    match *text {
        [b'/', b'*', ..] => {
            Some(memchr::memmem::find(&text[2..], b"*/").map_or(text.len(), |end| end + 4))
        }
        [b'/', b'/', ..] => Some(memchr::memchr(b'\n', text).unwrap_or(text.len())),
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            // An apostrophe may also separate digits, or stand in prose under `#if 0`.
            while at < text.len() && text[at] != b'\n' && (quote == b'"' || at < 12) {
                match text[at] {
                    b'\\' if text[at + 1..].starts_with(b"\r\n") => at += 3,
                    b'\\' => at += 2,
                    byte if byte == quote => return Some(at + 1),
                    _ => at += 1,
                }
            }
            (quote == b'"').then_some(at.min(text.len()))
        }
        _ => None,
    }
}

/// Where the directive at `start` ends, and its text without comments.
fn directive(source: &[u8], start: usize) -> (usize, String) {
    let (mut at, mut text) = (start + 1, Vec::new());
    while at < source.len() && source[at] != b'\n' {
        at += match source[at..] {
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            _ if let Some(length) = opaque(&source[at..]) => length,
            _ => {
                text.push(source[at]);
                1
            }
        };
    }
    (at, String::from_utf8_lossy(&text).into_owned())
}

fn test(keyword: &str, condition: &str) -> Option<(String, bool)> {
    let text = condition.replace("defined", "").replace([' ', '\t', '\r', '(', ')'], "");
    match text.strip_prefix('!').filter(|rest| !rest.contains(['&', '|'])) {
        _ if keyword == "else" => None,
        Some(rest) => Some((rest.to_owned(), false)),
        None => Some((text, !keyword.ends_with("ndef"))),
    }
}

fn groups(source: &str) -> Vec<Group> {
    let bytes = source.as_bytes();
    // Each open group has the last character of code before it.
    let (mut outermost, mut open) = (Vec::new(), Vec::<(Group, u8)>::new());
    let (mut at, mut last, mut starts_line, mut too_deep) = (0, b';', true, 0usize);
    let ends_statement = |last: u8| matches!(last, b';' | b'{' | b'}');
    while let Some(&byte) = bytes.get(at) {
        if let Some(length) = opaque(&bytes[at..]) {
            last = if byte == b'/' { last } else { byte };
            at += length;
            continue;
        }
        if byte != b'#' || !starts_line {
            if let Some((group, _)) = open.last_mut()
                && let Some(branch) = group.branches.last_mut()
            {
                branch.depth += isize::from(matches!(byte, b'{' | b'('));
                branch.depth -= isize::from(matches!(byte, b'}' | b')'));
                group.cuts |= branch.depth < 0;
            }
            if !byte.is_ascii_whitespace() {
                (last, starts_line) = (byte, false);
            }
            starts_line |= byte == b'\n';
            at += 1;
            continue;
        }
        let (end, text) = directive(bytes, at);
        let line = std::mem::replace(&mut at, end)..end;
        let text = text.trim_start();
        let (keyword, condition) = text
            .split_at(text.find(|next: char| !next.is_ascii_alphabetic()).unwrap_or(text.len()));
        let opens = matches!(keyword, "if" | "ifdef" | "ifndef");
        if too_deep > 0 || opens && open.len() == MAX_NESTING {
            too_deep = too_deep + usize::from(opens) - usize::from(keyword == "endif");
            continue;
        }
        if opens {
            let cuts = !ends_statement(last) && last != b':';
            open.push((Group { cuts, ..Group::default() }, last));
        } else if !matches!(keyword, "elif" | "elifdef" | "elifndef" | "else" | "endif") {
            continue;
        }
        let Some((group, before)) = open.last_mut() else { continue };
        if let Some(branch) = group.branches.last() {
            group.cuts |= branch.depth != 0 || !ends_statement(last) && last != *before;
        }
        // A statement that goes on with `else` is cut by a directive before that.
        let next = source.get(end..).unwrap_or_default().trim_start();
        group.cuts |=
            next.strip_prefix("else").is_some_and(|rest| !rest.starts_with(crate::names::is_word));
        if keyword != "endif" {
            last = *before;
            let test = test(keyword, condition);
            group.branches.push(Branch { directive: line, test, ..Branch::default() });
        } else if let Some((mut group, _)) = open.pop() {
            group.end = line;
            match open.last_mut().and_then(|(outer, _)| outer.branches.last_mut()) {
                Some(outer) => {
                    let live = group.branches.iter().find(|branch| !branch.is_dead());
                    outer.depth += live.map_or(0, |branch| branch.depth);
                    outer.groups.push(group);
                }
                None => outermost.push(group),
            }
        }
    }
    outermost
}
