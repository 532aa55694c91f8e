//! A set of changes to a text.

use std::ops::Range;

/// Replacements of ranges of one text, in order and apart from each other.
#[derive(Debug, Default)]
pub struct Splices {
    /// Each range, and where its replacement ends in `inserted`. There may be millions.
    items: Vec<(Range<usize>, usize)>,
    inserted: String,
}

impl Splices {
    /// Replaces `range` of `text`, which must come after all earlier ranges, by `new`. What the two
    /// start or end with alike is left alone.
    pub fn push(&mut self, text: &str, range: Range<usize>, new: &str) {
        let alike = |(old, new): (char, char)| (old == new).then(|| old.len_utf8());
        let old = &text[range.clone()];
        let head: usize = old.chars().zip(new.chars()).map_while(alike).sum();
        let (old, new) = (&old[head..], &new[head..]);
        let tail: usize = old.chars().rev().zip(new.chars().rev()).map_while(alike).sum();
        let (range, new) = (range.start + head..range.end - tail, &new[..new.len() - tail]);
        if range.is_empty() && new.is_empty() {
            return;
        }
        self.inserted.push_str(new);
        match self.items.last_mut() {
            Some((last, end)) if last.end == range.start => {
                (last.end, *end) = (range.end, self.inserted.len());
            }
            _ => self.items.push((range, self.inserted.len())),
        }
    }

    /// Whether nothing changes.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Each range with its replacement.
    pub fn iter(&self) -> impl Iterator<Item = (Range<usize>, &str)> {
        self.items.iter().scan(0, |start, (range, end)| {
            Some((range.clone(), &self.inserted[std::mem::replace(start, *end)..*end]))
        })
    }

    /// Where the replacements are once they are made.
    pub fn results(&self) -> impl Iterator<Item = Range<usize>> {
        self.iter().scan((0, 0), |(removed, added), (range, new)| {
            let start = range.start - *removed + *added;
            (*removed, *added) = (*removed + range.len(), *added + new.len());
            Some(start..start + new.len())
        })
    }

    /// Where a range of the old text is afterwards, widened by any replacement that overlaps it.
    pub fn follow(&self, range: Range<usize>) -> Range<usize> {
        let mut moved = range.clone();
        for ((old, _), new) in self.iter().zip(self.results()) {
            if old.end <= range.start {
                moved.start = new.end + (range.start - old.end);
                moved.end = moved.start + range.len();
            } else if old.start < range.end {
                moved = moved.start.min(new.start)..new.end + range.end.saturating_sub(old.end);
            } else {
                break;
            }
        }
        moved
    }

    /// Whether any replacement falls inside `range`.
    pub fn touches(&self, range: &Range<usize>) -> bool {
        self.items.iter().any(|(old, _)| old.start < range.end && range.start < old.end)
    }

    /// [`Splices::apply_to`] without a second copy of the text, where that is as quick.
    pub(super) fn apply_in_place(&self, text: &mut String) {
        match &self.items[..] {
            [(range, _)] => {
                text.reserve_exact(self.inserted.len().saturating_sub(range.len()));
                text.replace_range(range.clone(), &self.inserted);
            }
            _ => *text = self.apply_to(text),
        }
    }

    pub(super) fn apply_to(&self, text: &str) -> String {
        let (mut result, mut kept) = (String::with_capacity(text.len() + self.inserted.len()), 0);
        for (range, new) in self.iter() {
            result.extend([&text[kept..range.start], new]);
            kept = range.end;
        }
        result + &text[kept..]
    }
}
