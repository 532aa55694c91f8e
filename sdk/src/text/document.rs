//! A text file that is being changed.

use std::cell::OnceCell;

use super::locate::{Located, locate, shown};
use super::{Charset, EditorConfig, Extent, Indentation, Splices, detect_tolerantly, raw};
use crate::{Error, Result, bail, fs};

/// A file's text, and the bytes that it came from.
pub struct Document {
    path: String,
    note: String,
    config: EditorConfig,
    charset: Charset,
    text: String,
    /// `None` when the bytes are just those of `text`.
    raw: Option<Vec<u8>>,
    indentation: OnceCell<Option<Indentation>>,
}

impl Document {
    /// The size of the largest file that can be a document. A change holds a few copies of it.
    pub const MOST_BYTES: usize = 256 << 20;

    /// Reads the file at `path`, or its one look-alike (see [`locate`]), in the named or else the
    /// detected encoding. A binary file is an error.
    pub fn open(path: &str, encoding: Option<&str>) -> Result<Self> {
        let Located { value, path, note } = Self::read(path)?;
        Ok(Self { note, ..Self::from_bytes(&path, value, encoding)? })
    }

    /// The bytes of the file at `path` or its one look-alike. One that is too large is not read.
    pub fn read(path: &str) -> Result<Located<Vec<u8>>> {
        locate(path, |path| {
            let file = fs::File::open(path)?;
            check_size(path, file.size())?;
            file.read_at(0, file.size() as usize)
        })
    }

    /// The document of a file that was read already. With no bytes it is a new file, in the
    /// encoding that `.editorconfig` gives.
    pub fn from_bytes(path: &str, bytes: Vec<u8>, encoding: Option<&str>) -> Result<Self> {
        let path = shown(path);
        check_size(&path, bytes.len() as u64)?;
        let config = EditorConfig::of(&path);
        let charset = match encoding.map(Charset::named).transpose()? {
            Some(charset) if bytes.is_empty() => charset,
            Some(charset) => charset.as_found_in(&bytes),
            None => match detect_tolerantly(&bytes, Extent::Whole, &config) {
                Some(charset) => charset,
                None => bail!("{path} is a binary file; if it is text, name its `encoding`"),
            },
        };
        Ok(Self { config, ..Self::in_charset(&path, bytes, charset) })
    }

    /// The document of bytes in exactly this charset. A byte order mark that it lacks is text.
    pub fn in_charset(path: &str, bytes: Vec<u8>, charset: Charset) -> Self {
        let bytes = if bytes.is_empty() { charset.bom().to_vec() } else { bytes };
        let plain = if charset == Charset::UTF_8 {
            String::from_utf8(bytes).map_err(|error| error.into_bytes())
        } else {
            Err(bytes)
        };
        let (text, raw) = match plain {
            Ok(text) => (text, None),
            Err(bytes) => (charset.decode(&bytes).into_owned(), Some(bytes)),
        };
        let (config, indentation) = (EditorConfig::of(path), OnceCell::new());
        Self { path: path.to_owned(), note: String::new(), config, charset, text, raw, indentation }
    }

    /// Whether [`Document::from_bytes`] would refuse these bytes as binary.
    pub fn is_binary(path: &str, bytes: &[u8]) -> bool {
        !super::is_plain(bytes)
            && detect_tolerantly(bytes, Extent::Whole, &EditorConfig::of(path)).is_none()
    }

    /// The path to show.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// A line that says that a look-alike was opened, or nothing.
    pub fn note(&self) -> &str {
        &self.note
    }

    /// The text, with its line ends as they are. Stray bytes read as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's bytes, with the changes so far.
    pub fn bytes(&self) -> &[u8] {
        self.raw.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// How the text is stored.
    pub fn charset(&self) -> Charset {
        self.charset
    }

    /// The file's `.editorconfig` settings.
    pub fn config(&self) -> &EditorConfig {
        &self.config
    }

    pub(super) fn indentation(&self) -> Option<Indentation> {
        *self.indentation.get_or_init(|| Indentation::of(&self.text))
    }

    /// Makes the changes, in memory. After an error the document is as it was.
    pub fn apply(&mut self, splices: &Splices) -> Result<()> {
        let Some(bytes) = &self.raw else {
            splices.apply_in_place(&mut self.text);
            return Ok(());
        };
        let text = splices.apply_to(&self.text);
        let bytes = raw::splice(bytes, self.charset, splices).map_err(|e| e.within(&self.path))?;
        if self.charset.decode(&bytes) != text {
            bail!(
                "{}: the new text would merge with a byte next to it that is not valid {}; \
                 replace that byte (it reads as U+FFFD) too",
                self.path,
                self.charset
            );
        }
        (self.raw, self.text) = (Some(bytes), text);
        Ok(())
    }

    /// Stages the file.
    pub fn save(&self) -> Result<()> {
        fs::write(&self.path, self.bytes())
    }
}

fn check_size(path: &str, size: u64) -> Result<()> {
    if size > Document::MOST_BYTES as u64 {
        let limit = Document::MOST_BYTES >> 20;
        return Err(Error::Limit(format!("{path} is over the limit of {limit} MB for text")));
    }
    Ok(())
}
