//! Whole files as text.

use toolcell_sdk::fs::WalkedFile;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, EditorConfig, Extent, SAMPLE_BYTES};

/// The largest file that these tools read.
pub const MAX_MB: u64 = 64;

/// The text of a file in any encoding, without its byte order mark.
pub fn read(path: &str) -> Result<String> {
    let file = WalkedFile { path: path.to_owned(), size: fs::stat(path)?.size, data: None };
    of(file)?.ok_or_else(|| Error::Invalid(format!("{path} is a binary file")))
}

/// The text of a walked file, or `None` if it is binary.
pub fn of(WalkedFile { path, size, data }: WalkedFile) -> Result<Option<String>> {
    let config = EditorConfig::of(&path);
    let bytes = match data {
        Some(bytes) => bytes,
        None => {
            let file = fs::File::open(&path)?;
            if text::detect_tolerantly(&file.read_at(0, SAMPLE_BYTES)?, Extent::Sample, &config)
                .is_none()
            {
                return Ok(None);
            }
            if size > MAX_MB << 20 {
                return Err(Error::Limit(format!("{path} is over the limit of {MAX_MB} MB")));
            }
            file.read_at(0, size as usize)?
        }
    };
    Ok(text::decode_file(&path, bytes))
}
