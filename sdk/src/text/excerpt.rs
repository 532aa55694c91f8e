//! Showing a few lines of a text, with their numbers.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use super::LineEnd;

const MOST_LINES: usize = 12;
const MOST_CHARS: usize = 200;

/// A line with its number in front, as `cat -n` prints it.
pub fn numbered(number: impl std::fmt::Display, line: &str) -> String {
    format!("{number:>6}\t{line}")
}

/// Appends what [`numbered`] puts in front of a line, several times as fast.
pub fn push_number(text: &mut String, number: i64) {
    let mut digits = [b' '; 20];
    let (mut rest, mut start) = (number.unsigned_abs(), digits.len());
    while rest > 0 || start == digits.len() {
        start -= 1;
        (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    if number < 0 {
        start -= 1;
        digits[start] = b'-';
    }
    text.extend(digits[start.min(digits.len() - 6)..].iter().copied().map(char::from));
    text.push('\t');
}

/// Gives the line numbers of rising offsets in one pass.
pub struct LineCounter<'a> {
    text: &'a [u8],
    terminator: u8,
    at: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    /// A counter at the start of `text`.
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), terminator: LineEnd::terminator(text), at: 0, line: 1 }
    }

    /// The line, from 1, of an offset that is not before the last one asked about.
    pub fn line_of(&mut self, offset: usize) -> usize {
        let offset = offset.max(self.at);
        self.line += memchr_iter(self.terminator, &self.text[self.at..offset]).count();
        self.at = offset;
        self.line
    }
}

/// The first lines that sorted `ranges` touch, numbered. Long lines are cut round the range.
pub fn excerpt(text: &str, ranges: &[Range<usize>]) -> String {
    let (mut counter, bytes) = (LineCounter::new(text), text.as_bytes());
    let terminator = counter.terminator;
    let (mut shown, mut done) = (Vec::new(), 0);
    'ranges: for range in ranges {
        let mut at = range.start.max(done);
        while at < text.len() && at < range.end.max(range.start + 1) {
            if shown.len() == MOST_LINES {
                shown.push("     …".to_owned());
                break 'ranges;
            }
            let start = memrchr(terminator, &bytes[..at]).map_or(0, |end| end + 1);
            let end = memchr(terminator, &bytes[at..]).map_or(text.len(), |length| at + length);
            let line = text[start..end].trim_end_matches('\r');
            shown.push(numbered(counter.line_of(at), &clip(line, at - start)));
            (at, done) = (end + 1, end + 1);
        }
    }
    shown.join("\n")
}

/// A line, or if it is long, the part round `focus`.
pub(super) fn clip(line: &str, focus: usize) -> Cow<'_, str> {
    if line.chars().nth(MOST_CHARS).is_none() {
        return line.into();
    }
    let before = line.get(..focus).unwrap_or(line).char_indices().rev();
    let start = before.take(MOST_CHARS / 4).last().map_or(0, |(at, _)| at);
    let length = line[start..].char_indices().nth(MOST_CHARS).map(|(at, _)| at);
    let kept = &line[start..length.map_or(line.len(), |length| start + length)];
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{kept}{}", mark(start > 0), mark(length.is_some())).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_ways_of_numbering_agree() {
        for number in [0, 7, -7, 10, 999_999, -99_999, -100_000, 1_000_000, i64::MAX, i64::MIN] {
            let mut text = String::new();
            super::push_number(&mut text, number);
            assert_eq!(text, super::numbered(number, ""));
        }
    }
}
