//! Running programs on Unix.

mod child;
mod line;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod supervisor;

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

#[cfg(target_os = "linux")]
use self::linux as kernel;
#[cfg(not(target_os = "linux"))]
use self::portable as kernel;

pub use child::Child;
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
