//! The `listdir` tool.

use toolcell_sdk::fs::{Entry, Kind, Walk};
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::paging::{self, Cursor};
use crate::scope;

/// List a folder, sorted; folders end in /. Honours .gitignore.
#[derive(Deserialize, JsonSchema)]
pub struct Listdir {
    path: Option<String>,
    /// Default 1
    max_depth: Option<usize>,
    /// Default 500
    max_entries: Option<usize>,
    #[serde(default)]
    directories_only: bool,
    #[serde(default)]
    files_only: bool,
    /// Glob for entry names
    name_pattern: Option<String>,
    /// More such globs; any may match
    #[serde(default)]
    include: Vec<String>,
    #[serde(default)]
    include_ignored: bool,
    #[serde(default)]
    counts_only: bool,
    cursor: Option<String>,
}

pub fn listdir(args: Listdir) -> Result<String> {
    let max_depth = paging::limit("max_depth", args.max_depth, 1)?;
    let max_entries = paging::limit("max_entries", args.max_entries, 500)?;
    let cursor = Cursor::parse(args.cursor.as_deref())?;
    if args.directories_only && args.files_only {
        bail!("`directories_only` and `files_only` exclude each other: set one at most");
    }
    let Located { value: metadata, path: start, note } = text::locate_start(args.path.as_deref())?;
    if metadata.kind != Kind::Directory {
        bail!("{start} is not a directory: use `read` or `file_info` for a file");
    }
    let walk = scope::walk(&start, args.include_ignored, cursor.as_ref())?;
    walk.max_depth(max_depth as u32);
    walk.select(&Vec::from_iter(args.name_pattern.into_iter().chain(args.include)))?;

    let wanted = |entry: &Entry| match entry.kind {
        Kind::Directory => !args.files_only,
        _ => !args.directories_only,
    };
    let listing = match args.counts_only {
        true => count(&walk, wanted)?,
        false => paging::list(&walk, wanted, max_entries, line, |walk| walk.note(&[]))?
            .unwrap_or_else(|| scope::nothing_found("No entries.", &walk, 0)),
    };
    Ok(note + &listing)
}

fn line(entry: &Entry) -> String {
    let path = &entry.path;
    paging::one_line(&match entry.kind {
        Kind::File => path.clone(),
        Kind::Directory => format!("{path}/"),
        Kind::Symlink => format!("{path} -> {}", fs::read_link(path).as_deref().unwrap_or("?")),
        Kind::Other => format!("{path} (FIFO, socket or device)"),
    })
}

fn count(walk: &Walk, wanted: impl Fn(&Entry) -> bool) -> Result<String> {
    let (mut files, mut directories) = (0_u64, 0_u64);
    for entry in walk.entries() {
        match entry? {
            entry if !wanted(&entry) => {}
            Entry { kind: Kind::Directory, .. } => directories += 1,
            _ => files += 1,
        }
    }
    let note = walk.note(&[]).map(|note| format!("\n{note}")).unwrap_or_default();
    Ok(format!("files: {files}, directories: {directories}{note}"))
}
