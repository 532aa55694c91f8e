//! The system calls with which a commit keeps clear of other programs and survives a power cut.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};

use cap_std::fs::Dir;

/// A name in an open directory.
pub type Name<'a> = (&'a Dir, &'a OsStr);

/// Swaps two names in one step. Gives false, having done nothing, if the filesystem cannot.
pub fn exchange(left: Name<'_>, right: Name<'_>) -> io::Result<bool> {
    rename_with(left, right, true)
}

/// Renames to a name that must be free.
pub fn rename_new(from: Name<'_>, to: Name<'_>) -> io::Result<()> {
    match rename_with(from, to, false)? {
        true => Ok(()),
        false if to.0.symlink_metadata(to.1).is_ok() => Err(ErrorKind::AlreadyExists.into()),
        false => from.0.rename(from.1, to.0, to.1),
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_with(from: Name<'_>, to: Name<'_>, exchanges: bool) -> io::Result<bool> {
    use rustix::fs::{RenameFlags, renameat_with};
    use rustix::io::Errno;
    let flags = if exchanges { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    match renameat_with(from.0, from.1, to.0, to.1, flags) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn rename_with(_from: Name<'_>, _to: Name<'_>, _exchanges: bool) -> io::Result<bool> {
    Ok(false)
}

/// Whether some process is known to have this file open for writing. The kernel refuses a read lease
/// exactly then.
#[cfg(target_os = "linux")]
pub fn has_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    /// NFS and SMB also refuse a lease when their server has not delegated the file.
    const NETWORK_FILESYSTEMS: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];
    // SAFETY: each of the commands below takes an integer, and the descriptor is open.
    let control =
        |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
    // A writer who comes while the lease is held raises a signal. This one is ignored by default.
    if control(F_SETSIG, libc::SIGURG) != 0 {
        return false;
    }
    if control(libc::F_SETLEASE, libc::F_RDLCK) == 0 {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    io::Error::last_os_error().kind() == ErrorKind::WouldBlock
        && rustix::fs::fstatfs(file)
            .is_ok_and(|found| !NETWORK_FILESYSTEMS.contains(&(found.f_type as u32)))
}

/// No other system can tell whether a file is open for writing.
#[cfg(not(target_os = "linux"))]
pub fn has_writer(_file: &File) -> bool {
    false
}

/// Whether [`sync_filesystem`] does what it says.
pub const SYNCS_FILESYSTEMS: bool = cfg!(target_os = "linux");

/// Writes to the disk all that is pending on an open file's filesystem.
#[cfg(target_os = "linux")]
pub fn sync_filesystem(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

#[cfg(not(target_os = "linux"))]
pub fn sync_filesystem(_file: &File) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
