//! Taking a change out of a text, or putting it back, around what others have changed since.

use similar::TextMerge;

use super::Direction;
use crate::OpenFile;
use crate::record::{Step, StoredRecord};

/// Larger files are not merged.
pub(crate) const MAX_MERGED_BYTES: usize = 4 << 20;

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
    // One character for each byte keeps any encoding as it is.
    let widen = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let (base_text, current_text, wanted_text) = (widen(base), widen(current), widen(wanted));
    let merge = TextMerge::from_lines(&*base_text, &*current_text, &*wanted_text);
    if merge.is_conflicted() || !is_mergeable(current) {
        return None;
    }
    let merged: Vec<u8> = merge.to_string().chars().map(|character| character as u8).collect();
    // If someone has changed the file's encoding, the lines that come back would be in the old one.
    let is_utf8 = |bytes: &[u8]| str::from_utf8(bytes).is_ok();
    let is_recoded =
        !current.is_ascii() && !wanted.is_ascii() && is_utf8(current) != is_utf8(wanted);
    (!is_recoded).then_some(merged)
}
