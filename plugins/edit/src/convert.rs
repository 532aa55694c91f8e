//! The `convert_encoding` tool.

use std::fmt::Write;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Charset, Document, Extent, LineCounter};

/// Store a file's text in another encoding. Line ends stay; nothing is dropped or substituted.
#[derive(Deserialize, JsonSchema)]
pub struct Convert {
    file_path: String,
    /// Such as utf-8, utf-8-bom, utf-16 (with a BOM), utf-16le, shift_jis, euc-kr or windows-1252.
    to_encoding: String,
    /// Default: detected.
    from_encoding: Option<String>,
}

pub fn convert_encoding(args: Convert) -> Result<String> {
    let target = Charset::named(&args.to_encoding)?;
    let document = Document::open(&args.file_path, args.from_encoding.as_deref())?;
    let (note, path, source, text) =
        (document.note(), document.path(), document.charset(), document.text());
    let place = |offset: usize| format!("{path}, line {}", LineCounter::new(text).line_of(offset));
    document.check_certainty()?;
    if !source.is_valid(document.bytes()) {
        bail!(
            "{}: a byte is not valid {source}, and converting would lose it; edit it out (it reads as \
             U+FFFD), or name the right from_encoding",
            place(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0))
        );
    }
    if source == target {
        return Ok(format!("{note}No change: {path} is {target} already."));
    }
    let bytes = target.encode_file(text).map_err(|error| {
        error.within(place(target.first_lacking(text).map_or(0, |(offset, _)| offset)))
    })?;
    fs::write(path, &bytes)?;
    let mut report = format!(
        "{note}Converted {path} from {} to {target}: {} bytes",
        document.detection(),
        bytes.len()
    );
    let detected = text::detect_tolerantly(&bytes, Extent::Whole, document.config());
    if detected.is_none_or(|charset| charset.decode(&bytes) != text) {
        write!(
            report,
            ". It will not be detected as {target}; set `charset` in .editorconfig, or name its `encoding`"
        )?;
    }
    Ok(report)
}
