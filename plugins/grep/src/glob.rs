//! The `glob` tool.

use toolcell_sdk::fs::{Entry, Kind, Walk};
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::paging::{self, Cursor};
use crate::scope;

/// Find files by glob, sorted by path. Honours .gitignore.
#[derive(Deserialize, JsonSchema)]
pub struct Glob {
    /// E.g. src/**/*.{c,h}; with no / it matches at any depth; a final / finds folders
    pattern: String,
    /// Folder to search
    path: Option<String>,
    /// Default 200
    limit: Option<usize>,
    #[serde(default)]
    include_ignored: bool,
    cursor: Option<String>,
}

pub fn glob(args: Glob) -> Result<String> {
    let limit = paging::limit("limit", args.limit, 200)?;
    let cursor = Cursor::parse(args.cursor.as_deref())?;
    if args.pattern.trim_matches('/').is_empty() {
        bail!("`pattern` names nothing: `*` finds every file, and `*/` every folder");
    }
    let Located { value: metadata, path: base, note } = text::locate_start(args.path.as_deref())?;
    if metadata.kind != Kind::Directory {
        bail!("`path` must be a folder, and {base} is not one");
    }

    // Starting at the pattern's own folder spares the rest of the tree.
    let of_folders = args.pattern.strip_suffix('/');
    let (folder, pattern) = split_folder(of_folders.unwrap_or(&args.pattern));
    let start = if folder.starts_with('/') { folder.to_owned() } else { fs::join(&base, folder) };
    let start = match text::locate_start(Some(&start)) {
        Ok(found) if found.value.kind == Kind::Directory => found,
        Ok(_) | Err(Error::NotFound(_)) => {
            return Ok(format!("No files match: there is no folder {}.", fs::resolve(&start)?));
        }
        Err(error) => return Err(error),
    };
    let walk = scope::walk(&start.path, args.include_ignored, cursor.as_ref())?;
    let globs = [pattern.to_owned()];
    let filtered = if of_folders.is_some() { walk.select(&globs) } else { walk.filter(&globs) };
    filtered.map_err(|error| error.within("`pattern`"))?;
    if pattern.starts_with('/') && !pattern.contains("**") {
        walk.max_depth(pattern.matches('/').count() as u32);
    }

    let wanted = |entry: &Entry| (entry.kind == Kind::Directory) == of_folders.is_some();
    let end = if of_folders.is_some() { "/" } else { "" };
    let line = |entry: &Entry| paging::one_line(&entry.path) + end;
    let listing = paging::list(&walk, wanted, limit, line, Walk::gaps)?
        .unwrap_or_else(|| scope::nothing_found("No files match.", &walk, 0));
    Ok(note + &start.note + &listing)
}

/// The leading folders that a glob spells out, and the rest with the `/` that anchors it there.
fn split_folder(pattern: &str) -> (&str, &str) {
    let plain = pattern.find(['*', '?', '[', '{', '\\', '!']).unwrap_or(pattern.len());
    pattern.split_at(pattern[..plain].rfind('/').unwrap_or(0))
}
