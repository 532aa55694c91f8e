//! The paths that an operation starts from and lands on.

use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

/// What is at a path or at its look-alike. A link at its end stays a link.
pub fn existing(path: &str) -> Result<Located<Kind>> {
    let resolved = shown(path)?;
    let mut found = text::locate(&resolved, |path| match fs::stat_entry(path)? {
        Some(found) => Ok(found.kind),
        None => Err(Error::NotFound(format!("{path} does not exist"))),
    })?;
    // Resolving has taken the stored spelling already, which the caller is told of too.
    if found.note.is_empty() {
        found.note = text::locate(path, |_| Ok(()))?.note;
    }
    Ok(found)
}

/// The path that `source` gets. A file goes into a `destination` that is a folder or ends in `/`.
/// A folder does only if both hold, so that it is never nested by surprise.
pub fn landing(source: &str, kind: Kind, destination: &str) -> Result<String> {
    if destination.is_empty() {
        bail!("the destination is empty: `.` is the workspace");
    }
    let is_folder = fs::stat(destination).is_ok_and(|found| found.kind == Kind::Directory);
    let goes_inside = match kind {
        Kind::Directory => is_folder && destination.ends_with('/'),
        _ => is_folder || destination.ends_with('/'),
    };
    Ok(if goes_inside { fs::join(destination, fs::split(source).1) } else { destination.into() })
}

/// A path as results show it. A link at its end stays a link.
pub fn shown(path: &str) -> Result<String> {
    if path.is_empty() {
        bail!("the path is empty: name something in the workspace");
    }
    fs::resolve_entry(path)
}
