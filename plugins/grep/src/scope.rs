//! Which part of the tree a call covers.

use toolcell_sdk::fs::Walk;
use toolcell_sdk::prelude::*;

use crate::paging::Cursor;

/// Opens a walk with the options that all three tools have.
pub fn walk(start: &str, include_ignored: bool, cursor: Option<&Cursor>) -> Result<Walk> {
    let walk = Walk::open(start)?;
    if include_ignored {
        walk.include_ignored();
    }
    if let Some(cursor) = cursor {
        walk.resume_at(&cursor.path);
    }
    Ok(walk)
}

/// An answer without results: `headline`, then what was passed over and how to reach it.
pub fn nothing_found(headline: &str, walk: &Walk, binary: u64) -> String {
    let has_ignored = walk.skipped().ignored > 0;
    let lines = [
        Some(headline.to_owned()),
        walk.note(&[(binary, "binary")]),
        has_ignored.then(|| "Set include_ignored to look in ignored files.".to_owned()),
        (binary > 0).then(|| "Give a binary file as `path` to search it.".to_owned()),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
