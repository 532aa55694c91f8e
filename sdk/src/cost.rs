//! How much of an output budget a text takes. The host compiles this file too, so the two agree.
//!
//! Plain text costs one for each character. Clients also limit bytes and estimated tokens, and some
//! count them after they have put the text into JSON. So no text costs less than six sevenths of its
//! size there.

/// A byte's size inside a JSON string.
fn escaped(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    }
}

fn of_counts(chars: usize, bytes: usize) -> usize {
    chars.max(bytes - bytes.div_ceil(7))
}

/// What a text takes of the budget.
pub fn cost(text: &str) -> usize {
    of_counts(text.chars().count(), text.bytes().map(escaped).sum())
}

/// The length in bytes of as many of these characters as fit in `room`, but of one at least.
fn length_within(letters: impl Iterator<Item = char>, room: usize) -> usize {
    let (mut length, mut bytes) = (0, 0);
    for (index, letter) in letters.enumerate() {
        bytes += if letter.is_ascii() { escaped(letter as u8) } else { letter.len_utf8() };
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
    let bytes = line.bytes().map(escaped).sum::<usize>() + 2;
    (line.chars().count() + 1).max(bytes - bytes / 7)
}
