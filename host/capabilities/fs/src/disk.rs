//! Access to resolved paths through directory handles, never following a link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, FileType, OpenOptions};
use serde::{Deserialize, Serialize};

use crate::os;

/// What a directory entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A FIFO, socket or device.
    Other,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        match file_type {
            _ if file_type.is_file() => Self::File,
            _ if file_type.is_dir() => Self::Directory,
            _ if file_type.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }
}

/// What a plugin learns about a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Metadata {
    /// What it is.
    pub kind: Kind,
    /// In bytes.
    pub size: u64,
    /// Unix permission bits.
    pub mode: u32,
    /// Nanoseconds since 1970.
    pub modified_ns: i64,
}

/// What a file keeps when it is replaced, moved or restored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub mode: u32,
    /// The user and the group.
    pub owner: Option<(u32, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    pub inode: (u64, u64),
    pub links: u64,
    pub changed_ns: i64,
}

/// Everything that `stat` says. Two equal ones mean that a file is unchanged, as far as the
/// filesystem's clock can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Status {
    pub metadata: Metadata,
    pub attributes: Attributes,
    pub identity: Identity,
}

impl From<cap_std::fs::Metadata> for Status {
    fn from(found: cap_std::fs::Metadata) -> Self {
        let attributes = os::attributes(&found);
        let metadata = Metadata {
            kind: found.file_type().into(),
            size: found.len(),
            mode: attributes.mode,
            modified_ns: modified_ns(&found),
        };
        Self { metadata, attributes, identity: os::identity(&found) }
    }
}

/// Filesystem clocks tick as slowly as this.
const CLOCK_TICK_NS: i64 = 2_000_000_000;

/// A status, and whether it can be trusted to show any later change.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sighting {
    pub status: Status,
    /// A file that changed within the clock's last tick can change again without `stat` showing it.
    pub is_settled: bool,
}

impl Sighting {
    /// A status that has just been taken.
    pub fn now(status: Status) -> Self {
        let age = nanoseconds(SystemTime::now()).saturating_sub(status.identity.changed_ns);
        Self { status, is_settled: age >= CLOCK_TICK_NS }
    }
}

/// Milliseconds since 1970.
pub(crate) fn now_ms() -> u64 {
    (nanoseconds(SystemTime::now()) / 1_000_000) as u64
}

pub(crate) fn modified_ns(metadata: &cap_std::fs::Metadata) -> i64 {
    metadata.modified().map_or(0, |time| nanoseconds(time.into_std()))
}

pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    let clamp = |span: std::time::Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|early| -clamp(early.duration()), clamp)
}

/// Opens a directory by an absolute path that must hold no link.
pub(crate) fn open_directory(path: &Path) -> io::Result<Dir> {
    os::open_directory_at_once(path).unwrap_or_else(|| open_name_by_name(path)).map_err(|error| {
        let is_in_the_way =
            error.kind() == io::ErrorKind::NotADirectory || os::is_link_error(&error);
        if is_in_the_way { io::ErrorKind::NotFound.into() } else { error }
    })
}

fn open_name_by_name(path: &Path) -> io::Result<Dir> {
    let is_name = |component: &Component<'_>| matches!(component, Component::Normal(_));
    let root: PathBuf = path.components().take_while(|component| !is_name(component)).collect();
    let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    let mut names = path.components().filter(is_name);
    names.try_fold(root, |directory, name| directory.open_dir_nofollow(name))
}

/// Options that follow no link and do not wait for the other end of a FIFO.
pub(crate) fn careful_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.follow(FollowSymlinks::No).nonblock(true);
    options
}

/// Opens a regular file for reading.
pub(crate) fn open_file(directory: &Dir, name: &OsStr) -> io::Result<(File, Status)> {
    let file = directory.open_with(name, careful_options().read(true))?;
    let status = Status::from(file.metadata()?);
    match status.metadata.kind {
        Kind::File => Ok((file.into_std(), status)),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// A directory's entries, in byte order.
pub(crate) fn list(directory: &Dir) -> io::Result<Vec<(OsString, Kind)>> {
    let mut entries = Vec::new();
    for entry in directory.entries()? {
        let entry = entry?;
        let kind = match Kind::from(entry.file_type()?) {
            // Some filesystems do not give the kind with the name.
            Kind::Other => entry.metadata().map_or(Kind::Other, |found| found.file_type().into()),
            kind => kind,
        };
        let name = entry.file_name();
        entries.push((start_of(&name), name, kind));
    }
    // Names lie all over the heap. Comparing their starts in place keeps a long listing in the cache.
    entries.sort_unstable_by(|left, right| (left.0, &left.1).cmp(&(right.0, &right.1)));
    Ok(entries.into_iter().map(|(_, name, kind)| (name, kind)).collect())
}

/// A number that sorts as a name's first sixteen bytes do.
fn start_of(name: &OsStr) -> u128 {
    let mut start = [0; 16];
    start.iter_mut().zip(name.as_encoded_bytes()).for_each(|(place, byte)| *place = *byte);
    u128::from_be_bytes(start)
}

/// A name in an open directory.
pub(crate) struct Spot {
    pub parent: Dir,
    pub name: OsString,
}

impl Spot {
    /// The spot of a resolved path. Its parent must exist.
    pub fn at(path: &Path) -> io::Result<Self> {
        let parent = open_directory(path.parent().unwrap_or(path))?;
        Ok(Self { parent, name: path.file_name().unwrap_or(".".as_ref()).to_owned() })
    }

    pub fn open(&self) -> io::Result<(File, Status)> {
        open_file(&self.parent, &self.name)
    }

    pub fn read_link(&self) -> io::Result<PathBuf> {
        self.parent.read_link_contents(&self.name)
    }
}

/// What is at a resolved path, if anything is.
pub(crate) fn status(path: &Path) -> io::Result<Option<Status>> {
    if_there(Spot::at(path).and_then(|spot| spot.parent.symlink_metadata(spot.name)))
}

/// What is under a name in a directory, if anything is.
pub(crate) fn status_in(directory: &Dir, name: &OsStr) -> io::Result<Option<Status>> {
    if_there(directory.symlink_metadata(name))
}

fn if_there(found: io::Result<cap_std::fs::Metadata>) -> io::Result<Option<Status>> {
    match found {
        Ok(found) => Ok(Some(found.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The directories whose ignore files and `.editorconfig` bear on the contents of `directory`,
/// nearest first. They end at the root of the workspace's repository, if it is in one.
pub(crate) fn governing<'a>(directory: &'a Path, workspace: &Path) -> Vec<&'a Path> {
    let mut directories = Vec::new();
    for ancestor in directory.ancestors() {
        directories.push(ancestor);
        let is_nested = ancestor != workspace && ancestor.starts_with(workspace);
        if !is_nested && ancestor.join(".git").symlink_metadata().is_ok() {
            break;
        }
    }
    directories
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn neither_way_of_opening_a_directory_follows_a_link() {
        let temporary = tempfile::tempdir().unwrap();
        let root = crate::real_path(temporary.path());
        std::fs::create_dir_all(root.join("real/inner")).unwrap();
        std::os::unix::fs::symlink("real", root.join("link")).unwrap();
        for open in [open_directory, open_name_by_name] {
            assert_eq!(list(&open(&root.join("real")).unwrap()).unwrap().len(), 1);
            for path in ["link", "link/inner", "missing"] {
                assert!(open(&root.join(path)).is_err(), "{path}");
            }
        }
    }
}
