//! The `edit` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Document, IndentStyle, Replacement};

use crate::report::{self, Edited};

/// Replace text in a file. Keeps its encoding, line ends and indentation.
#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    file_path: String,
    /// Must match one place. No line numbers.
    old_string: String,
    /// Literal text.
    new_string: String,
    /// Replace every match.
    replace_all: Option<bool>,
    /// From read; fails if the file changed.
    expected_hash: Option<String>,
    /// Default: detected.
    encoding: Option<String>,
    /// For new lines. Default auto.
    indent_style: Option<IndentStyle>,
}

pub fn edit(args: Edit) -> Result<String> {
    let mut document = Document::open(&args.file_path, args.encoding.as_deref())?;
    document.expect([args.old_string.as_str()]);
    if let Some(expected) = &args.expected_hash {
        text::check_hash(document.path(), document.bytes(), expected)?;
    }
    let replacement = Replacement {
        old: &args.old_string,
        new: &args.new_string,
        all: args.replace_all.unwrap_or(false),
        indent_style: args.indent_style.unwrap_or_default(),
    };
    let replaced = replacement.plan(&document)?;
    let mut edited = Edited::new(document);
    if replacement.all {
        edited.passed_over =
            report::passed_over(edited.document.text(), replacement.old, &replaced);
    }
    edited.apply(&replaced)?;
    edited.save(args.expected_hash.is_some())
}
