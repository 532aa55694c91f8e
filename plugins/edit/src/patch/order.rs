//! Making the changes of one diff as if at once: files may swap names, or give theirs to a folder.

use std::collections::BTreeMap;

use toolcell_sdk::prelude::*;
use toolcell_sdk::text;

use super::header::{Action, Header};
use super::parse::FilePatch;

/// How many of the first `files` make up one diff. A later commit, or a change to what an earlier
/// one made, belongs to the next.
pub fn simultaneous(files: &[FilePatch]) -> usize {
    let mut written: BTreeMap<&str, &Header> = BTreeMap::new();
    for (count, FilePatch { header, commit, .. }) in files.iter().enumerate() {
        // A source that exists already is the file that had the name before.
        let needs_earlier = match (header.action, written.get(&*header.old)) {
            (Action::Copy, Some(_)) => !exists(&header.old),
            (Action::Rename | Action::Delete, Some(earlier)) => {
                let is_moved = earlier.is_rewrite && header.action == Action::Rename;
                earlier.action == Action::Change && !is_moved || !exists(&header.old)
            }
            _ => false,
        };
        let is_written_again =
            header.action != Action::Delete && written.insert(&header.new, header).is_some();
        if needs_earlier || is_written_again || *commit != files[0].commit {
            return count;
        }
    }
    files.len()
}

/// A file or link that is on its way to a name that is not free yet.
pub enum Held {
    File { bytes: Vec<u8>, mode: u32 },
    Link { target: String },
}

/// Copies or moves a file if its new name is free, and else holds it. `keeps_source` for a copy.
pub fn carry(Header { old, new, .. }: &Header, keeps_source: bool) -> Result<Option<Held>> {
    let source = fs::stat_entry(old)?.map_or_else(|| fs::stat(old), Ok)?;
    let is_link = source.kind == fs::Kind::Symlink;
    let is_in_the_way =
        |parent| matches!(fs::stat_entry(parent), Ok(Some(it)) if it.kind != fs::Kind::Directory);
    let is_free = !exists(new) && !parents(&text::shown(new)).any(is_in_the_way);
    let mode = source.mode & 0o777;
    if is_free && !keeps_source {
        fs::rename(old, new)?;
        remove_empty_parents(old);
        return Ok(None);
    }
    if is_free && !is_link {
        fs::copy(old, new)?;
        fs::set_mode(new, mode)?;
        return Ok(None);
    }
    let held = if is_link {
        Held::Link { target: fs::read_link(old)? }
    } else {
        Held::File { bytes: fs::read(old)?, mode }
    };
    if !keeps_source {
        fs::remove(old, false)?;
        remove_empty_parents(old);
    }
    Ok(Some(held))
}

impl Held {
    pub fn put_down(self, path: &str) -> Result<()> {
        make_way(path)?;
        match self {
            Self::File { bytes, mode } => {
                fs::write(path, bytes)?;
                fs::set_mode(path, mode)
            }
            Self::Link { target } => fs::symlink(&target, path),
        }
    }
}

pub fn exists(path: &str) -> bool {
    matches!(fs::stat_entry(path), Ok(Some(_)))
}

/// Fails unless a name is free. An empty folder gives way, since git does not know of it.
pub fn make_way(path: &str) -> Result<()> {
    if exists(path) && !remove_if_empty(path) {
        return Err(Error::AlreadyExists(format!(
            "{path} exists already, and the patch would create it"
        )));
    }
    Ok(())
}

/// Git has no empty directories, so a diff cannot ask for their removal.
pub fn remove_empty_parents(path: &str) {
    let _first_that_stays = parents(&text::shown(path)).find(|parent| !remove_if_empty(parent));
}

fn remove_if_empty(path: &str) -> bool {
    matches!(fs::stat_entry(path), Ok(Some(it)) if it.kind == fs::Kind::Directory)
        && fs::remove(path, false).is_ok()
}

/// The folders above a path in the workspace, nearest first.
fn parents(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
    parents.filter(|_| !path.starts_with('/'))
}
