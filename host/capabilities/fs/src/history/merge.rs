//! Taking a change out of a text, or putting it back, around what others have changed since.
//!
//! The diffs are a library's, but combining them is done here. Three-way merges as git and the libraries
//! make them treat changes to neighbouring lines as a conflict, and take no deadline.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::Direction;
use crate::OpenFile;
use crate::record::{Step, StoredRecord};

/// Larger files are not merged.
pub(crate) const MAX_MERGED_BYTES: usize = 4 << 20;
/// After this long a diff takes the rest as one change, which then overlaps the other side's.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// Whether bytes are text in an encoding whose lines end in single bytes.
pub(crate) fn is_mergeable(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none()
}

/// A file with a recorded step taken out of it or put back, if that can be done around its later changes.
pub(crate) fn around(
    stored: &StoredRecord,
    step: &Step,
    direction: Direction,
    current: &OpenFile,
) -> Option<OpenFile> {
    let whole = |file: &OpenFile| {
        (file.size() <= MAX_MERGED_BYTES as u64).then(|| file.read_at(0, MAX_MERGED_BYTES).ok())?
    };
    let (new, old) = (stored.new_contents(step)?, whole(&stored.old_contents(step)?)?);
    let (base, wanted) = if direction == Direction::Undo { (new, old) } else { (old, new) };
    merge(&base, &whole(current)?, &wanted).map(OpenFile::in_memory)
}

/// `current`, changed as `base` is in `wanted`. None where the two changes touch the same lines.
fn merge(base: &[u8], current: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
    let (base, current_lines, wanted_lines) = (lines(base), lines(current), lines(wanted));
    let (theirs, mut ours) = (hunks(&base, &current_lines), hunks(&base, &wanted_lines));
    ours.retain(|hunk| {
        let at = theirs.partition_point(|(theirs, _)| theirs.start < hunk.0.start);
        theirs.get(at) != Some(hunk)
    });
    // Lines that come back beside someone's change may be part of that change already.
    let clashes = |(ours, _): &Hunk<'_>| {
        let first = theirs
            .partition_point(|(theirs, _)| theirs.end + usize::from(ours.is_empty()) <= ours.start);
        theirs
            .get(first)
            .is_some_and(|(theirs, _)| theirs.start < ours.end + usize::from(ours.is_empty()))
    };
    if ours.iter().any(clashes) || !is_mergeable(current) {
        return None;
    }
    ours.extend(theirs);
    ours.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    let (mut parts, mut next) = (Vec::<&[u8]>::new(), 0);
    for (replaced, new) in ours {
        parts.extend(base.get(next..replaced.start)?.iter().chain(new));
        next = replaced.end;
    }
    parts.extend(&base[next..]);
    // A last line without its line end must not run into the next.
    if parts.iter().rev().skip(1).any(|line| !line.ends_with(b"\n")) {
        return None;
    }
    let merged = parts.concat();
    // If someone has changed the file's encoding, the lines that come back would be in the old one.
    let is_utf8 = |bytes: &[u8]| str::from_utf8(bytes).is_ok();
    let is_recoded =
        !current.is_ascii() && !wanted.is_ascii() && is_utf8(current) != is_utf8(wanted);
    (!is_recoded).then_some(merged)
}

/// Some lines of the base, and those that take their place.
type Hunk<'a> = (Range<usize>, &'a [&'a [u8]]);

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn hunks<'a>(base: &[&'a [u8]], changed: &'a [&'a [u8]]) -> Vec<Hunk<'a>> {
    let deadline = Some(Instant::now() + DIFF_TIME);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, base, changed, deadline);
    let changes = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changes.map(|change| (change.old_range(), &changed[change.new_range()])).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbouring_changes_merge_unless_their_order_is_in_doubt() {
        for (base, current, wanted, merged) in [
            ("a B ", "a B c ", "a b ", Some("a b c ")),
            ("a B c ", "A B C ", "a b c ", Some("A b C ")),
            ("a new c ", "a mine new c ", "a c ", Some("a mine c ")),
            ("a B c ", "a b c d ", "a b c ", Some("a b c d ")),
            ("a B c ", "a mine c ", "a b c ", None),
            ("A B ", "A mine B ", "a b ", None),
            ("a c ", "a mine c ", "a b c ", None),
            ("a c ", "A b c ", "a b c ", None),
            ("a B ", "a B c ", "a b", None),
        ] {
            let text = |words: &str| words.replace(' ', "\n").into_bytes();
            let found = super::merge(&text(base), &text(current), &text(wanted));
            assert_eq!(found, merged.map(text), "{base:?}, {current:?}, {wanted:?}");
        }
    }
}
