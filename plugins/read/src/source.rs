//! A file's text, and where its lines start, without holding a large file in memory.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use memchr::memchr_iter;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Charset, Detection, EditorConfig, Extent, LineEnd};

/// The largest file that is read whole, and so has a hash and a known number of lines.
pub const WHOLE_BYTES: u64 = 10 << 20;

/// How much of a large file is scanned at once. UTF-16 and UTF-32 stay aligned with it.
const PIECE: u64 = 1 << 20;

/// An open file, and its start: all of it, unless it is large.
pub struct Opened {
    pub path: String,
    /// A line that says that a look-alike was opened, or nothing.
    pub note: String,
    pub file: fs::File,
    pub head: Vec<u8>,
}

impl Opened {
    pub fn new(path: &str) -> Result<Self> {
        let text::Located { value: file, path, note } = text::locate(path, fs::File::open)?;
        let length =
            if file.size() <= WHOLE_BYTES { file.size() as usize } else { text::SAMPLE_BYTES };
        Ok(Self { head: file.read_at(0, length)?, path, note, file })
    }

    pub fn is_whole(&self) -> bool {
        self.file.size() <= WHOLE_BYTES
    }

    /// Whether it is plain lines of UTF-8, so that no `.editorconfig` need be looked for. A text with
    /// no line end could still be declared to be UTF-16.
    pub fn reads_the_same_under_any_setting(&self) -> bool {
        self.is_whole() && self.head.contains(&b'\n') && text::is_plain(&self.head)
    }

    /// The named or else the detected charset, or `None` for a binary file.
    pub fn charset(&self, named: Option<&str>) -> Result<Option<Detection>> {
        Ok(match named {
            Some(label) => Some(Charset::named(label)?.as_found_in(&self.head).into()),
            None => self.detect(&self.head),
        })
    }

    fn detect(&self, bytes: &[u8]) -> Option<Detection> {
        let extent = if self.is_whole() { Extent::Whole } else { Extent::Sample };
        text::examine(bytes, extent, &EditorConfig::of(&self.path))
    }
}

/// The text of a file. Offsets are into `head` if that is the whole text, else into the file.
pub struct Source<'a> {
    opened: &'a Opened,
    pub detection: Detection,
    pub head: Cow<'a, str>,
    /// The byte that ends a line.
    pub terminator: u8,
    /// That byte as it stands where offsets point: up to four bytes, in a large file.
    stored_terminator: Vec<u8>,
}

impl<'a> Source<'a> {
    pub fn new(opened: &'a Opened, detection: Detection) -> Self {
        let charset = detection.charset();
        let head = charset.decode(&opened.head);
        let terminator = LineEnd::terminator(&head);
        let stored_terminator = match charset.encode(&char::from(terminator).to_string()) {
            Ok(bytes) if !opened.is_whole() => bytes.into_owned(),
            _ => vec![terminator],
        };
        Self { opened, detection, head, terminator, stored_terminator }
    }

    /// The whole text, unless the file is large.
    pub fn whole(&self) -> Option<&str> {
        self.opened.is_whole().then_some(&self.head)
    }

    /// Where the text after `count` lines starts, and `count`; or if there are no more lines than
    /// that, the end and their number.
    pub fn skip_lines(&self, count: u64) -> Result<(u64, u64)> {
        let (mut at, mut skipped, mut line_start) = (0, 0, 0);
        while skipped < count && at < self.len() {
            let piece = self.piece(at, PIECE)?;
            for end in self.line_ends(&piece).take((count - skipped).min(PIECE) as usize) {
                (line_start, skipped) = (at + end, skipped + 1);
            }
            at += PIECE;
        }
        let is_open = skipped < count && line_start < self.len();
        Ok(if is_open { (self.len(), skipped + 1) } else { (line_start, skipped) })
    }

    /// Where the last `count` lines start. That is 0 if there are no more than those.
    pub fn last_lines(&self, count: u64) -> Result<u64> {
        let (mut end, mut left) = (self.len(), count);
        while end > 0 {
            let start = end.saturating_sub(PIECE) & !3;
            let piece = self.piece(start, end - start)?;
            for line in
                self.line_ends(&piece).rev().map(|at| start + at).filter(|&at| at < self.len())
            {
                left -= 1;
                if left == 0 {
                    return Ok(line);
                }
            }
            end = start;
        }
        Ok(0)
    }

    /// Looks again at the encoding of a large file whose start, being ASCII, said nothing about it.
    pub fn detect_again_at(&mut self, offset: u64) -> Result<()> {
        if !self.opened.is_whole()
            && offset > 0
            && self.opened.head.is_ascii()
            && !self.detection.charset().is_wide()
        {
            let found = self.opened.detect(&self.opened.file.read_at(offset, text::SAMPLE_BYTES)?);
            if let Some(found) = found.filter(|it| !it.charset().is_wide()) {
                self.detection = found;
            }
        }
        Ok(())
    }

    /// The text from the start of a line on, as UTF-8.
    pub fn stream(&self, offset: u64) -> Result<Box<dyn BufRead + '_>> {
        if let Some(text) = self.whole() {
            return Ok(Box::new(&text.as_bytes()[offset as usize..]));
        }
        let mut file = fs::File::open(&self.opened.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Box::new(BufReader::with_capacity(
            text::SAMPLE_BYTES,
            self.detection.charset().decode_stream(file),
        )))
    }

    pub fn len(&self) -> u64 {
        self.whole().map_or(self.opened.file.size(), |text| text.len() as u64)
    }

    fn piece(&self, offset: u64, length: u64) -> Result<Cow<'_, [u8]>> {
        let end = self.len().min(offset + length);
        Ok(match self.whole() {
            Some(text) => text.as_bytes()[offset as usize..end as usize].into(),
            None => self.opened.file.read_at(offset, (end - offset) as usize)?.into(),
        })
    }

    /// The offsets just after each line end in a piece. Outside UTF-16 and UTF-32, no character has
    /// a byte that looks like one.
    fn line_ends(&self, piece: &[u8]) -> impl DoubleEndedIterator<Item = u64> {
        let width = self.stored_terminator.len();
        memchr_iter(self.terminator, piece).filter_map(move |at| {
            let start = at & !(width - 1);
            let is_end = width == 1 || piece[start..].starts_with(&self.stored_terminator);
            is_end.then_some((start + width) as u64)
        })
    }
}
