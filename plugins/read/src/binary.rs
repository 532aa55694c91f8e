//! Saying what a file is, where showing it would be noise.

use toolcell_sdk::text;

use crate::source::Opened;

/// One line in place of a binary file's contents.
pub fn describe(opened: &Opened) -> String {
    let hash = if opened.is_whole() {
        format!("; hash={}", text::hash(&opened.head))
    } else {
        String::new()
    };
    let (kind, size) = (kind(&opened.head), size(opened.file.size()));
    format!(
        "[{}: {kind}, {size}; not shown. If it is text, name its `encoding`{hash}]",
        opened.path
    )
}

/// "binary", and the format if the file's start gives it away.
pub fn kind(head: &[u8]) -> String {
    toolcell_magic::format_of(head).map_or("binary".to_owned(), |name| format!("binary ({name})"))
}

/// A size in bytes, and in MB too if it is large.
pub fn size(bytes: u64) -> String {
    match bytes >> 20 {
        0..10 => format!("{bytes} bytes"),
        megabytes => format!("{bytes} bytes ({megabytes} MB)"),
    }
}
