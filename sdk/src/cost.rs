//! How much of an output budget a text takes. The host compiles this file too, so the two agree.
//!
//! Plain text costs one for each character. Clients also limit bytes and estimated tokens, and some
//! count them after they have put the text into JSON. So no text costs less than six sevenths of its
//! size there.

/// A byte's size inside a JSON string. It has no branch, so that many bytes are counted at once.
fn escaped(byte: u8) -> u8 {
    let is_short = (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    let is_escaped = (byte < b' ') | (byte == b'"') | (byte == b'\\');
    1 + u8::from(is_escaped) + 4 * u8::from((byte < b' ') & !is_short)
}

/// A text's size inside a JSON string.
fn size(text: &str) -> usize {
    // The sum of so few fits in a byte.
    let sum = |piece: &[u8]| piece.iter().fold(0, |sum: u8, byte| sum.wrapping_add(escaped(*byte)));
    let (pieces, rest) = text.as_bytes().as_chunks::<16>();
    pieces.iter().map(|piece| usize::from(sum(piece))).sum::<usize>() + usize::from(sum(rest))
}

fn of_counts(chars: usize, bytes: usize) -> usize {
    chars.max(bytes - bytes.div_ceil(7))
}

/// What a text takes of the budget.
pub fn cost(text: &str) -> usize {
    of_counts(text.chars().count(), size(text))
}

/// The length in bytes of as many of these characters as fit in `room`, but of one at least.
fn length_within(letters: impl Iterator<Item = char>, room: usize) -> usize {
    let (mut length, mut bytes) = (0, 0);
    for (index, letter) in letters.enumerate() {
        bytes += if letter.is_ascii() { escaped(letter as u8).into() } else { letter.len_utf8() };
        if of_counts(index + 1, bytes) > room && (index > 0 || room == 0) {
            break;
        }
        length += letter.len_utf8();
    }
    length
}

/// The longest start of a text that fits in `room`. It has a character unless there is no room at all.
pub fn start_within(text: &str, room: usize) -> &str {
    &text[..length_within(text.chars(), room)]
}

/// As [`start_within`], from the end.
pub fn end_within(text: &str, room: usize) -> &str {
    &text[text.len() - length_within(text.chars().rev(), room)..]
}

/// What a line takes together with its line end. Lines never cost more together than apart.
pub fn line_cost(line: &str) -> usize {
    let bytes = size(line) + 2;
    let chars = if line.is_ascii() { line.len() } else { line.chars().count() };
    (chars + 1).max(bytes - bytes / 7)
}
