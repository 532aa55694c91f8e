//! Running programs on Unix.

mod child;
mod limits;
mod line;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod streams;
mod supervisor;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

#[cfg(target_os = "linux")]
use self::linux as kernel;
#[cfg(not(target_os = "linux"))]
use self::portable as kernel;

pub(crate) use child::Child;
pub(crate) use kernel::probe;
pub use supervisor::supervise;

pub(crate) fn require_programs() -> crate::Result<()> {
    Ok(())
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

pub(crate) fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
}

pub(crate) fn machine_memory_mb() -> u64 {
    // SAFETY: the call takes a number, and touches no memory.
    let [pages, page_bytes] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|it| unsafe { libc::sysconf(it) });
    u64::try_from(pages).map_or(u64::MAX, |pages| pages * page_bytes as u64) >> 20
}

/// Makes a directory that only its owner can enter. One that is there already must be such a one.
pub(crate) fn make_private_directory(path: &Path) -> io::Result<()> {
    match fs::DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let found = path.symlink_metadata()?;
            let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
            if is_ours { Ok(()) } else { Err(error) }
        }
        made => made,
    }
}

/// Removes a tree even if, as Go does, a program has made its directories read-only. What cannot be
/// removed stays in the system's temporary directory.
pub(crate) fn remove_tree(root: &Path) {
    if fs::remove_dir_all(root).is_ok() || !root.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return;
    }
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        let _ = fs::set_permissions(&directory, Permissions::from_mode(0o700));
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        directories.extend(below.map(|entry| entry.path()));
    }
    let _ = fs::remove_dir_all(root);
}
