//! A query's answer, of bounded length.

use toolcell_sdk::prelude::*;

use crate::value::Value;
use crate::value::write::{self, Bounded};

/// Printing stops here.
const MAX_BYTES: usize = 8 << 20;
/// A value that is no longer than this stays on one line.
const ONE_LINE_BYTES: usize = 100;

/// Each value, starting on a line of its own.
pub fn values(values: impl Iterator<Item = Result<Value>>) -> Result<String> {
    let mut output = Bounded::new(MAX_BYTES);
    for value in values {
        let value = value?;
        let level = write::within(&value, ONE_LINE_BYTES).err().map(|_| 0);
        let written = write::json(&mut output, &value, level);
        output.text.push('\n');
        if written.is_err() {
            output.text += &format!("[Cut at {} MB: narrow the query.]", MAX_BYTES >> 20);
            break;
        }
    }
    let text = output.text.trim_ascii_end();
    Ok(if text.is_empty() { "[The filter gave no values.]" } else { text }.to_owned())
}
