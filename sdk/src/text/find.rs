//! Finding text, exactly or with differences that do not change what it says.

use std::fmt;
use std::ops::{BitOrAssign, Range};

use memchr::memmem::Finder;

use super::fold::{Fold, Folded, straighten};
use super::line::{leading_blanks, lines, starts_line, trailing_blanks};

/// Ambiguous matches are counted up to here.
pub(super) const MOST_COUNTED: usize = 200;

/// How the text that was found differs from the text that was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Differences(u8);

impl Differences {
    pub(super) const LINE_ENDS: Self = Self(1);
    const TRAILING_BLANKS: Self = Self(2);
    const INDENTATION: Self = Self(4);
    const QUOTES: Self = Self(8);
    const NORMAL_FORM: Self = Self(16);
    /// In the order of the bits, which is from strict to loose.
    const NAMES: [&str; 5] =
        ["line ends", "trailing blanks", "indentation", "quote style", "Unicode normal form"];

    /// Whether the match is exact.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the match is exact but for line ends.
    pub fn is_slight(self) -> bool {
        self.looseness() <= Self::LINE_ENDS.looseness()
    }

    /// Whether indentation is one of the differences.
    pub fn has_indentation(self) -> bool {
        self.0 & Self::INDENTATION.0 != 0
    }

    /// Rises with the loosest of the differences.
    pub fn looseness(self) -> u32 {
        u8::BITS - self.0.leading_zeros()
    }

    /// How a text differs from one that it matched.
    pub fn between(asked: &str, found: &str) -> Self {
        let mut differences = Self::default();
        let mut note = |differs: bool, kind| differences.0 |= if differs { kind } else { 0 };
        for (asked, found) in lines(asked).zip(lines(found)) {
            note(asked.end != found.end, Self::LINE_ENDS.0);
            note(asked.trail != found.trail, Self::TRAILING_BLANKS.0);
            note(asked.indent != found.indent, Self::INDENTATION.0);
            if asked.body != found.body {
                let same =
                    asked.body.chars().map(straighten).eq(found.body.chars().map(straighten));
                note(true, if same { Self::QUOTES.0 } else { Self::NORMAL_FORM.0 });
            }
        }
        differences
    }
}

impl BitOrAssign for Differences {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let present = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 == 1);
        formatter.write_str(&present.map(|(_, name)| *name).collect::<Vec<_>>().join(", "))
    }
}

/// One place where some text was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    /// Where it is.
    pub range: Range<usize>,
    /// How it differs from what was asked for.
    pub differences: Differences,
}

/// Which matches a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// Enough to know whether there is exactly one. Overlapping ones count.
    One,
    /// Those of the strictest kind that has any, and none that overlap.
    All,
}

/// The exact matches, else those that differ in line ends, else those that differ in more.
pub(super) fn find(text: &str, needle: &str, wanted: Wanted) -> Vec<Match> {
    let splits_crlf = |at: usize| text[..at].ends_with('\r') && text[at..].starts_with('\n');
    let mut matches = scan(text, needle, wanted, |range| {
        (!splits_crlf(range.start) && !splits_crlf(range.end))
            .then(|| Match { range, differences: Differences::default() })
    });
    if !matches.is_empty() || needle.trim_ascii().is_empty() {
        return matches;
    }
    if needle.contains('\r') || needle.contains('\n') && text.contains('\r') {
        matches = find_folded(text, needle, Fold::LineEnds, wanted);
    }
    if matches.is_empty() {
        matches = find_folded(text, needle, Fold::Everything, wanted);
    }
    if wanted == Wanted::All {
        let strictest = matches.iter().map(|found| found.differences.looseness()).min();
        let mut end = 0;
        matches.retain(|found| {
            let keep = Some(found.differences.looseness()) == strictest && found.range.start >= end;
            end = if keep { found.range.end } else { end };
            keep
        });
    }
    matches
}

/// The first places, overlapping ones too, that differ from `needle` in nothing but line ends,
/// indentation, trailing blanks, quote style and Unicode normal form.
pub fn find_loosely(text: &str, needle: &str) -> Vec<Match> {
    find_folded(text, needle, Fold::Everything, Wanted::One)
}

/// How many places match `needle`, but only with looser differences than these.
pub fn count_looser(text: &str, needle: &str, than: Differences) -> usize {
    let matches = find_folded(text, needle, Fold::Everything, Wanted::All);
    matches.iter().filter(|it| it.differences.looseness() > than.looseness()).count()
}

fn find_folded(text: &str, needle: &str, fold: Fold, wanted: Wanted) -> Vec<Match> {
    let folded = Folded::new(text, fold);
    scan(&folded.text, &Folded::new(needle, fold).text, wanted, |range| {
        let range = match fold {
            Fold::LineEnds => folded.gap_at(range.start).end..folded.gap_at(range.end).start,
            Fold::Everything => with_outer_blanks(text, needle, folded.source_of(range)?)?,
        };
        Some(Match { differences: Differences::between(needle, &text[range.clone()]), range })
    })
}

fn scan(
    text: &str,
    needle: &str,
    wanted: Wanted,
    accept: impl Fn(Range<usize>) -> Option<Match>,
) -> Vec<Match> {
    let (finder, mut matches, mut from) = (Finder::new(needle), Vec::new(), 0);
    while !needle.is_empty()
        && (wanted == Wanted::All || matches.len() < MOST_COUNTED)
        && let Some(offset) = finder.find(&text.as_bytes()[from..])
    {
        let start = from + offset;
        let found = accept(start..start + needle.len());
        from = start + if found.is_some() && wanted == Wanted::All { needle.len() } else { 1 };
        matches.extend(found);
    }
    matches
}

/// Widens a match by the blanks at the needle's ends. At the edge of a line they stand for whatever
/// blanks the text has there; in mid-line they must be there as they are.
fn with_outer_blanks(text: &str, needle: &str, core: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (text.get(..core.start)?, text.get(core.end..)?);
    let ends_line = |at: usize| matches!(text.as_bytes().get(at), None | Some(b'\n' | b'\r'));
    let lead = &needle[..leading_blanks(needle)];
    let tail = &needle[needle.len() - trailing_blanks(needle)..];
    let widest = core.start - trailing_blanks(before)..core.end + leading_blanks(after);
    let start = if !lead.is_empty() && (starts_line(text, widest.start) || ends_line(core.start)) {
        widest.start
    } else {
        before.strip_suffix(lead)?.len()
    };
    let end = if !tail.is_empty() && (ends_line(widest.end) || starts_line(text, core.end)) {
        widest.end
    } else {
        text.len() - after.strip_prefix(tail)?.len()
    };
    Some(start..end)
}
