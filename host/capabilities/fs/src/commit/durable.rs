//! Getting a commit's files and directories onto the disk before anything relies on them.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::tolerate;
use crate::os;

/// Past this many files or directories, one sync of their filesystem is quicker than one for each.
const MANY: usize = 64;

/// Whether so many files are synced together, by [`sync_filesystems`], and not one by one.
pub(super) fn is_bulk(count: usize) -> bool {
    os::SYNCS_FILESYSTEMS && count > MANY
}

/// Syncs a file. Some filesystems, such as shared folders, cannot.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    tolerate(&[ErrorKind::InvalidInput, ErrorKind::Unsupported], file.sync_all())
}

/// Syncs the filesystems that hold these paths.
pub(super) fn sync_filesystems<'a>(paths: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
    let mut devices = HashSet::new();
    each_parent(parents(paths), |directory| {
        let device = os::identity(&cap_std::fs::Metadata::from_file(directory)?).inode.0;
        if devices.insert(device) { os::sync_filesystem(directory) } else { Ok(()) }
    })
}

/// Syncs the directory entries of these paths.
pub(super) fn sync_names<'a>(paths: impl IntoIterator<Item = &'a Path> + Clone) -> io::Result<()> {
    match parents(paths.clone()) {
        directories if is_bulk(directories.len()) => sync_filesystems(paths),
        directories => each_parent(directories, sync_file),
    }
}

fn parents<'a>(paths: impl IntoIterator<Item = &'a Path>) -> BTreeSet<&'a Path> {
    paths.into_iter().filter_map(Path::parent).collect()
}

/// Passes over a directory that the commit has removed, or that cannot be opened, as on Windows.
fn each_parent(
    directories: BTreeSet<&Path>,
    mut act: impl FnMut(&File) -> io::Result<()>,
) -> io::Result<()> {
    let open = |path: &Path| File::open(path.join(".")).ok();
    directories.into_iter().filter_map(open).try_for_each(|directory| act(&directory))
}
