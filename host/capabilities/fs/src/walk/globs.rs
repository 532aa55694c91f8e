//! The globs that a caller gives a walk.

use std::borrow::Cow;
use std::cell::OnceCell;

use globset::{Candidate, Glob, GlobBuilder, GlobSet};
use regex_automata::meta::Regex;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 10;

/// Globs in gitignore's syntax with braces: for an entry's name or, with a `/`, for its whole path.
pub(super) struct Globs {
    set: GlobSet,
    /// In the order of `set`.
    rules: Vec<Rule>,
    only_excludes: bool,
}

struct Rule {
    glob: Glob,
    /// It starts with `!`.
    excludes: bool,
    /// It ends in `/`.
    only_directories: bool,
    /// In `set`, `?` and `[...]` stand for one byte. This is the glob with them standing for one
    /// character, made when a path outside ASCII first needs it.
    by_character: OnceCell<Option<Regex>>,
}

impl Globs {
    /// `None` if every glob is empty.
    pub fn new(globs: &[String]) -> Result<Option<Self>> {
        if globs.iter().map(|glob| glob.len() + 1).sum::<usize>() > MAX_BYTES {
            return Err(Error::Limit(format!("a walk's globs have at most {MAX_BYTES} bytes")));
        }
        let rules = globs.iter().filter_map(|glob| Rule::new(glob).transpose());
        let rules = rules.collect::<Result<Vec<_>>>()?;
        if rules.is_empty() {
            return Ok(None);
        }
        let set = GlobSet::new(rules.iter().map(|rule| &rule.glob))
            .map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Some(Self { set, only_excludes: rules.iter().all(|rule| rule.excludes), rules }))
    }

    /// Whether a filter lets a path pass: the last glob that matches decides, and a directory needs
    /// no match.
    pub fn pass(&self, path: &str, is_dir: bool) -> bool {
        let last = self.matching(path, is_dir).last();
        last.map_or(is_dir || self.only_excludes, |rule| !rule.excludes)
    }

    /// Whether a path matches no `!glob`, and one of any others.
    pub fn select(&self, path: &str, is_dir: bool) -> bool {
        let mut matching = self.matching(path, is_dir).peekable();
        (self.only_excludes || matching.peek().is_some()) && matching.all(|rule| !rule.excludes)
    }

    fn matching(&self, path: &str, is_dir: bool) -> impl Iterator<Item = &Rule> {
        let path = composed(path);
        let candidate = Candidate::new(&*path);
        // Most paths match nothing, which is cheaper to learn than what matches.
        let mut found = match self.set.is_match_candidate(&candidate) {
            true => self.set.matches_candidate(&candidate),
            false => Vec::new(),
        };
        if !path.is_ascii() {
            let matches = |index: &usize| match self.rules[*index].by_character() {
                Some(regex) => regex.is_match(&*path),
                None => found.binary_search(index).is_ok(),
            };
            found = (0..self.rules.len()).filter(matches).collect();
        }
        let rules = found.into_iter().map(|index| &self.rules[index]);
        rules.filter(move |rule| is_dir || !rule.only_directories)
    }
}

impl Rule {
    fn new(given: &str) -> Result<Option<Self>> {
        let text =
            composed(if given.ends_with("\\ ") { given } else { given.trim_end_matches(' ') });
        let body = text.strip_prefix('!').unwrap_or(&text).trim_end_matches('/');
        if body.is_empty() {
            return Ok(None);
        }
        let depth = if body.contains('/') || body == "**" { "" } else { "**/" };
        let below = body.trim_start_matches("./").trim_start_matches('/');
        let glob = GlobBuilder::new(&format!("{depth}{below}"))
            .literal_separator(true)
            .backslash_escape(true)
            .empty_alternates(true)
            .build()
            .map_err(|error| Error::Invalid(format!("glob `{given}`: {}", error.kind())))?;
        let (excludes, only_directories) = (text.starts_with('!'), text.ends_with('/'));
        Ok(Some(Self { glob, excludes, only_directories, by_character: OnceCell::new() }))
    }

    fn by_character(&self) -> Option<&Regex> {
        let compile = || Regex::new(&with_whole_characters(self.glob.regex())?).ok();
        let is_needed = || self.glob.glob().contains(['?', '[']);
        self.by_character.get_or_init(|| is_needed().then(compile).flatten()).as_ref()
    }
}

/// A glob's regex over bytes as one over characters: each `\xNN` becomes the byte again.
fn with_whole_characters(regex: &str) -> Option<String> {
    let (mut rest, mut bytes) = (regex.strip_prefix("(?-u)")?, b"(?s)".to_vec());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        if let Some(digits) = escaped.strip_prefix('x') {
            bytes.push(u8::from_str_radix(digits.get(..2)?, 16).ok()?);
            rest = &digits[2..];
        } else {
            bytes.push(b'\\');
            bytes.extend(escaped.get(..1)?.bytes());
            rest = &escaped[1..];
        }
    }
    bytes.extend(rest.bytes());
    String::from_utf8(bytes).ok()
}

/// The text in Unicode's composed form, NFC.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}
