//! Text as it is found on disk: in any encoding, with any line ends and indentation.
//!
//! To read or search a file, find its [`Charset`] with [`detect`], then decode it whole or as a
//! stream. [`is_plain`] spares most files both steps. [`examine`] also says whether the charset is
//! only a guess.
//!
//! To change a file, open it as a [`Document`]. Every change is a set of [`Splices`] into the
//! original bytes, so bytes outside the changed text never change:
//!
//! ```
//! # use toolcell_sdk::{testing, fs, text::{Document, Replacement}};
//! # testing::file("a.c", "a\r\nb\r\n");
//! let mut document = Document::open("a.c", None)?;
//! let replaced = Replacement::new("a\nb", "a\nx\nb").plan(&document)?;
//! document.apply(&replaced.splices)?;
//! document.save()?;
//! assert_eq!(fs::read("a.c")?, b"a\r\nx\r\nb\r\n");
//! # Ok::<(), toolcell_sdk::Error>(())
//! ```

mod charset;
mod declared;
mod detect;
mod diff;
mod document;
mod editorconfig;
mod excerpt;
mod find;
mod fold;
mod guess;
mod hash;
mod indentation;
mod legacy;
mod line;
mod line_end;
mod locate;
mod nearest;
mod pairing;
mod raw;
mod reindent;
mod replace;
mod rewrite;
mod splices;
mod surroundings;
mod utf16;
mod utf32;

pub use charset::Charset;
pub use detect::{
    Detection, Extent, SAMPLE_BYTES, decode_file, detect, detect_tolerantly, examine, is_plain,
};
pub use diff::{Change, changed_lines};
pub use document::Document;
pub use editorconfig::EditorConfig;
pub use encoding_rs;
pub use excerpt::{LineCounter, excerpt, numbered, push_number};
pub use find::{Differences, Match, count_looser, find_loosely};
pub use fold::folded;
pub use hash::{check_hash, hash};
pub use indentation::{IndentStyle, Indentation};
pub use line_end::{LineEnd, LineEnds};
pub use locate::{Located, locate, locate_start, shown};
pub use nearest::nearest;
pub use replace::{Replaced, Replacement};
pub use rewrite::{Rewrite, Rewriter};
pub use splices::Splices;
