//! What differs between operating systems.

mod commit;

use std::io;
use std::path::Path;

use cap_std::fs::Dir;
pub use commit::has_writer;
pub(crate) use commit::*;
pub(crate) use imp::*;
pub use imp::{change_mark, create_private_directories, is_open_to_others, keep_owner};

/// Opens a directory by a path without links in one system call; none if the system cannot.
#[cfg(target_os = "linux")]
pub(crate) fn open_directory_at_once(path: &Path) -> Option<io::Result<Dir>> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    use rustix::io::Errno;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Ok(directory) => Some(Ok(directory.into())),
        Err(error @ (Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => Some(Err(error.into())),
        // The kernel may be too old for this call, or the path too long.
        Err(_) => None,
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn open_directory_at_once(_path: &Path) -> Option<io::Result<Dir>> {
    None
}

#[cfg(unix)]
mod imp {
    use std::ffi::{OsStr, OsString};
    use std::fs::{File, Permissions};
    use std::io;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{FileExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
    use xattr::FileExt as _;

    use crate::disk::{Attributes, Identity};

    pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
        OsString::from_vec(bytes).into()
    }

    pub fn attributes(metadata: &Metadata) -> Attributes {
        Attributes { mode: metadata.mode() & 0o7777, owner: Some((metadata.uid(), metadata.gid())) }
    }

    pub fn identity(metadata: &Metadata) -> Identity {
        let changed_ns = metadata.ctime().saturating_mul(1_000_000_000) + metadata.ctime_nsec();
        Identity { inode: (metadata.dev(), metadata.ino()), links: metadata.nlink(), changed_ns }
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(buffer, offset)
    }

    /// Whether an error says that a link stood where none may be followed.
    pub fn is_link_error(error: &io::Error) -> bool {
        rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::LOOP)
    }

    pub fn forbids_writing(directory: &Dir, name: &OsStr) -> bool {
        use rustix::fs::{Access, AtFlags, accessat};
        accessat(directory, name, Access::WRITE_OK, AtFlags::empty())
            == Err(rustix::io::Errno::ACCESS)
    }

    pub fn create_private(options: &mut OpenOptions) {
        options.mode(0o600);
    }

    pub fn create_private_at_path(options: &mut std::fs::OpenOptions) {
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }

    /// Whether every user may make entries in a directory.
    pub fn is_shared_directory(path: &Path) -> bool {
        path.metadata().is_ok_and(|found| found.permissions().mode() & 0o1002 == 0o1002)
    }

    /// Whether any user but the owner may open a file.
    pub fn is_open_to_others(file: &std::fs::Metadata) -> bool {
        file.permissions().mode() & 0o077 != 0
    }

    /// What tells a file from one of the same size and time that has taken its place.
    pub fn change_mark(file: &std::fs::Metadata) -> (u64, i64) {
        let Identity { inode, changed_ns, .. } =
            identity(&Metadata::from_just_metadata(file.clone()));
        (inode.1, changed_ns)
    }

    /// Gives a new file the owner of an old one, if this user may.
    pub fn keep_owner(new: &File, old: &std::fs::Metadata) {
        use std::os::unix::fs::MetadataExt;
        let _ = set_owner(new, (old.uid(), old.gid()));
    }

    /// Makes a directory and its parents, for this user alone.
    pub fn create_private_directories(path: &Path) -> io::Result<()> {
        use std::os::unix::fs::DirBuilderExt;
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(mode))
    }

    pub fn set_owner(file: &File, (user, group): (u32, u32)) -> io::Result<()> {
        std::os::unix::fs::fchown(file, Some(user), Some(group))
    }

    /// Makes the extended attributes of `new`, which include its ACL, those of `old`.
    pub fn copy_extended_attributes(old: &File, new: &File) -> io::Result<()> {
        let names = |file: &File| match file.list_xattr() {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Vec::new()),
            names => names.map(Iterator::collect),
        };
        let kept = names(old)?;
        for inherited in names(new)?.iter().filter(|name| !kept.contains(name)) {
            new.remove_xattr(inherited)?;
        }
        kept.iter()
            .try_for_each(|name| new.set_xattr(name, &old.get_xattr(name)?.unwrap_or_default()))
    }

    pub fn symlink(directory: &Dir, target: &Path, name: &OsStr) -> io::Result<()> {
        directory.symlink_contents(target, name)
    }
}

#[cfg(windows)]
mod imp {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io;
    use std::os::windows::fs::FileExt;
    use std::path::{Path, PathBuf};

    use cap_fs_ext::{DirExt, MetadataExt};
    use cap_std::fs::{Dir, Metadata, OpenOptions};

    use crate::disk::{Attributes, Identity};

    pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
        String::from_utf8_lossy(&bytes).into_owned().into()
    }

    pub fn attributes(metadata: &Metadata) -> Attributes {
        Attributes {
            mode: if metadata.permissions().readonly() { 0o444 } else { 0o644 },
            owner: None,
        }
    }

    pub fn identity(metadata: &Metadata) -> Identity {
        let changed_ns = crate::disk::modified_ns(metadata);
        Identity { inode: (metadata.dev(), metadata.ino()), links: metadata.nlink(), changed_ns }
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.seek_read(buffer, offset)
    }

    pub fn is_link_error(error: &io::Error) -> bool {
        const ERROR_STOPPED_ON_SYMLINK: i32 = 681;
        error.raw_os_error() == Some(ERROR_STOPPED_ON_SYMLINK)
    }

    /// The write in place finds this out.
    pub fn forbids_writing(_directory: &Dir, _name: &OsStr) -> bool {
        false
    }

    pub fn create_private(_options: &mut OpenOptions) {}

    pub fn create_private_at_path(_options: &mut std::fs::OpenOptions) {}

    pub fn is_shared_directory(_path: &Path) -> bool {
        false
    }

    /// Whether any user but the owner may open a file. Its ACL is that of the user's profile.
    pub fn is_open_to_others(_file: &std::fs::Metadata) -> bool {
        false
    }

    /// What tells a file from one of the same size and time that has taken its place.
    pub fn change_mark(file: &std::fs::Metadata) -> (u64, i64) {
        (0, file.created().map_or(0, crate::disk::nanoseconds))
    }

    /// Gives a new file the owner of an old one, if this user may.
    pub fn keep_owner(_new: &File, _old: &std::fs::Metadata) {}

    /// Makes a directory and its parents, for this user alone.
    pub fn create_private_directories(path: &Path) -> io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o222 == 0);
        file.set_permissions(permissions)
    }

    pub fn set_owner(_file: &File, _owner: (u32, u32)) -> io::Result<()> {
        Ok(())
    }

    /// ACLs and streams cannot be copied here; failing makes the commit write in place.
    pub fn copy_extended_attributes(_old: &File, _new: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn symlink(directory: &Dir, target: &Path, name: &OsStr) -> io::Result<()> {
        DirExt::symlink(directory, target, name)
    }
}
