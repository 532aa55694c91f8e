//! Which lines of a file can be part of a match, for all of a call's texts at once.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use toolcell_sdk::text;

/// How many bytes of a line are enough to find it by.
const KEY_BYTES: usize = 256;

/// The lines that hold one line of a text that is sought.
#[derive(Default)]
pub struct Holders {
    /// Some may be gone from the file by now.
    pub lines: Vec<usize>,
    /// No holder lies below this line of the file as it was.
    pub last_origin: usize,
}

/// Every match of a text, exact or loose, holds each of the text's keys within one line.
pub struct Index<'a> {
    numbers: BTreeMap<&'a str, usize>,
    holders: Vec<Holders>,
    searcher: AhoCorasick,
    /// The key that each of the searcher's patterns spells.
    keys: Vec<usize>,
}

impl<'a> Index<'a> {
    /// An index of no lines yet. `None` if the texts are too large for one.
    pub fn new(sought: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut numbers, mut patterns, mut keys) = (BTreeMap::new(), Vec::new(), Vec::new());
        for key in sought.flat_map(keys_of) {
            let number = numbers.len();
            numbers.entry(key).or_insert_with(|| {
                let folded = text::folded(key);
                for spelling in
                    [Some(&*folded), (folded != key).then_some(key)].into_iter().flatten()
                {
                    patterns.push(spelling[..spelling.floor_char_boundary(KEY_BYTES)].to_owned());
                    keys.push(number);
                }
                number
            });
        }
        // It is the quickest kind to build, and each line is searched only once.
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        let searcher = AhoCorasick::builder().kind(kind).prefilter(false).build(patterns).ok()?;
        let holders = numbers.keys().map(|_| Holders::default()).collect();
        Some(Self { numbers, holders, searcher, keys })
    }

    pub fn add(&mut self, line: usize, origin: usize, text: &str) {
        // An exact match may part a letter from its accent, which folding would join.
        let folded = (!text.is_ascii()).then(|| text::folded(text));
        for spelling in [Some(text), folded.as_deref()].into_iter().flatten() {
            for found in self.searcher.find_overlapping_iter(spelling) {
                let holders = &mut self.holders[self.keys[found.pattern().as_usize()]];
                if holders.lines.last() != Some(&line) {
                    holders.lines.push(line);
                    holders.last_origin = holders.last_origin.max(origin);
                }
            }
        }
    }

    /// The holders of the rarest line of a text that is sought. `None` if the text is blank.
    pub fn rarest(&mut self, sought: &str) -> Option<&mut Holders> {
        let numbers = keys_of(sought).filter_map(|key| self.numbers.get(key).copied());
        let number = numbers.min_by_key(|&number| self.holders[number].lines.len())?;
        Some(&mut self.holders[number])
    }
}

fn keys_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|key| !key.is_empty())
}
