//! The host's own files, which no gate guards and which only their owner may open.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::os;

/// Makes or replaces a file in one step, so that no reader sees half of it. Missing directories are
/// made. The file is private from its first moment, unless `fill` changes its mode.
pub fn replace_private(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    os::create_private_directories(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    fill(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Opens a file for appending. If it is missing it is made, with its directories.
pub fn append_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    os::create_private_at_path(options.append(true).create(true));
    options.open(path).or_else(|_| {
        os::create_private_directories(path.parent().unwrap_or(Path::new(".")))?;
        options.open(path)
    })
}
