//! From the bytes that a program writes to the lines that a terminal would be left showing.
//!
//! `vte` reads the escape sequences. The text between them is copied past it, because `vte` hands
//! over one character at a time and can drop the one that follows a character split between reads.

use vte::{Params, Parser, Perform};

/// A longer line is passed on in pieces, so that memory stays bounded.
const MAX_LINE_BYTES: usize = 1 << 20;
/// How much of an unfinished line can be looked at.
const PREVIEW_BYTES: usize = 1000;

const ESCAPE: u8 = 0x1B;
const BACKSPACE: u8 = 0x08;

pub(super) struct Cleaner {
    is_verbatim: bool,
    /// Whether a piece of the current line has been passed on.
    is_mid_line: bool,
    /// The parser of the escape sequence that is under way. It has no room for titles and links.
    sequence: Option<Parser<0>>,
    screen: Screen,
}

/// The text that has not been passed on yet, and the cursor in it.
#[derive(Default)]
struct Screen {
    /// Bytes are decoded only once their line is whole, so a read may end inside a character.
    pending: Vec<u8>,
    /// Whether the cursor is back at the line's start, so that more text replaces the line.
    is_returned: bool,
    /// Whether the parser has come to the end of its sequence.
    has_sequence_ended: bool,
}

impl Cleaner {
    pub fn terminal() -> Self {
        Self { is_verbatim: false, is_mid_line: false, sequence: None, screen: Screen::default() }
    }

    pub fn verbatim() -> Self {
        Self { is_verbatim: true, ..Self::terminal() }
    }

    /// The lines that these bytes complete.
    pub fn push(&mut self, mut bytes: &[u8]) -> String {
        if self.is_verbatim {
            self.screen.write(std::mem::take(&mut bytes));
        }
        while let Some(&first) = bytes.first() {
            // A stray `ESC` in binary output can hide no more than the rest of its line.
            if first == b'\n' {
                self.sequence = None;
            }
            let mut used = 1;
            if first == ESCAPE || self.sequence.is_some() {
                self.sequence.get_or_insert_default().advance(&mut self.screen, &[first]);
                if std::mem::take(&mut self.screen.has_sequence_ended) {
                    self.sequence = None;
                }
            } else if matches!(first, b'\r' | BACKSPACE) {
                self.screen.control(first);
            } else {
                used = memchr::memchr3(ESCAPE, b'\r', BACKSPACE, bytes).unwrap_or(bytes.len());
                self.screen.write(&bytes[..used]);
            }
            bytes = &bytes[used..];
        }
        let mut end = self.screen.line_start();
        if self.screen.pending.len() - end > MAX_LINE_BYTES {
            end = self.screen.last_character();
        }
        self.take(end)
    }

    /// The start of the line that is still being written.
    pub fn unfinished(&self) -> &str {
        let pending = &self.screen.pending;
        let start = &pending[..pending.len().min(PREVIEW_BYTES)];
        start.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// The unfinished line, if there is one, with a line end.
    pub fn finish(&mut self) -> String {
        (self.sequence, self.screen.is_returned) = (None, false);
        if self.is_mid_line || !self.screen.pending.is_empty() {
            self.screen.pending.push(b'\n');
        }
        self.take(self.screen.pending.len())
    }

    fn take(&mut self, end: usize) -> String {
        if end == 0 {
            return String::new();
        }
        let pending = &mut self.screen.pending;
        self.is_mid_line = pending[end - 1] != b'\n';
        let rest = pending.split_off(end);
        String::from_utf8(std::mem::replace(pending, rest))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

impl Screen {
    fn write(&mut self, text: &[u8]) {
        if std::mem::take(&mut self.is_returned) && !text.starts_with(b"\n") {
            self.erase_line();
        }
        self.pending.extend_from_slice(text);
    }

    fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.is_returned = true,
            BACKSPACE => self.erase_character(),
            _ => self.write(&[byte]),
        }
    }

    fn line_start(&self) -> usize {
        memchr::memrchr(b'\n', &self.pending).map_or(0, |end| end + 1)
    }

    /// Where the last character starts, whole or not.
    fn last_character(&self) -> usize {
        let back = self.pending.iter().rev().take(4).position(|byte| byte & 0xC0 != 0x80);
        self.pending.len().saturating_sub(back.unwrap_or(0) + 1)
    }

    fn erase_line(&mut self) {
        self.pending.truncate(self.line_start());
    }

    fn erase_character(&mut self) {
        let start = self.last_character();
        if self.pending.get(start) != Some(&b'\n') {
            self.pending.truncate(start);
        }
    }
}

impl Perform for Screen {
    /// The parser drops a malformed sequence in silence, and then gives the text that follows.
    fn print(&mut self, character: char) {
        self.write(character.encode_utf8(&mut [0; 4]).as_bytes());
        self.has_sequence_ended = true;
    }

    fn execute(&mut self, byte: u8) {
        self.control(byte);
        self.has_sequence_ended = true;
    }

    fn csi_dispatch(&mut self, parameters: &Params, _: &[u8], _: bool, action: char) {
        match (action, parameters.iter().next()) {
            ('G', Some([0 | 1])) => self.is_returned = true,
            ('K', Some([0])) if self.is_returned => self.erase_line(),
            ('K', Some([2])) => self.erase_line(),
            _ => {}
        }
        self.has_sequence_ended = true;
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, _: u8) {
        self.has_sequence_ended = true;
    }

    /// Without a bell, the second half of `ESC \` is still to come.
    fn osc_dispatch(&mut self, _: &[&[u8]], ends_with_bell: bool) {
        self.has_sequence_ended = ends_with_bell;
    }
}

#[cfg(test)]
mod tests {
    use super::{Cleaner, MAX_LINE_BYTES};

    fn clean(mut cleaner: Cleaner, bytes: &[u8], piece: usize) -> String {
        let lines: String = bytes.chunks(piece).map(|piece| cleaner.push(piece)).collect();
        lines + &cleaner.finish()
    }

    #[test]
    fn gives_the_same_lines_however_the_bytes_are_split() {
        let cases: &[(&[u8], &str)] = &[
            (b"", ""),
            ("한글 😀\n".as_bytes(), "한글 😀\n"),
            (b"a\xFFb\xE2\x82", "a\u{FFFD}b\u{FFFD}\n"),
            (b"\x1b[1;31merror\x1b[0m\x1b(B: x\n", "error: x\n"),
            (b"\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\n", "link\n"),
            ("\x1b[1?mé.é\x1bPq#0\x1b\\x\x1b]0;한\x07y".as_bytes(), "é.éxy\n"),
            (b"one\r\ntwo\r\r\n", "one\ntwo\n"),
            (b"a\n 10%\r 50%\r100%\r\nb", "a\n100%\nb\n"),
            (b"kept\r", "kept\n"),
            (b"spin\x1b[1Gdone\x1b[K\nbar\r\x1b[K", "done\n"),
            ("é\x08e\n\x08x".as_bytes(), "e\nx\n"),
            (b"a\x1b]never ended\nb\x1b[\nc\n", "a\nb\nc\n"),
        ];
        for (bytes, expected) in cases {
            for piece in [1, 2, 3, 1000] {
                assert_eq!(clean(Cleaner::terminal(), bytes, piece), *expected, "{bytes:?}");
            }
        }
    }

    #[test]
    fn verbatim_text_keeps_returns_and_escapes() {
        assert_eq!(clean(Cleaner::verbatim(), b"a\r\n\x1b[0m\n", 1), "a\r\n\x1b[0m\n");
    }

    #[test]
    fn passes_on_a_huge_line_without_breaking_a_character() {
        let line = "한".repeat(MAX_LINE_BYTES);
        let mut cleaner = Cleaner::terminal();
        let early: String =
            line.as_bytes().chunks(65_536).map(|piece| cleaner.push(piece)).collect();
        assert!(early.len() >= 2 * MAX_LINE_BYTES);
        assert!(early + &cleaner.finish() == line + "\n");
    }
}
