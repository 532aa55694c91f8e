//! Opening files for a walk, which must not mistake a busy process for a missing file.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use crate::disk::Spot;
use crate::{Error, Result};

/// `ENFILE` and `EMFILE`, which have these numbers on every Unix.
const NO_DESCRIPTORS: [i32; 2] = [23, 24];
/// The pauses between attempts grow by a millisecond each, and come to two seconds in all.
const LONGEST_PAUSE_MS: u64 = 63;
/// The largest ignore or configuration file.
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// Runs `open`, again and again for a while if other calls have taken every descriptor. If none
/// comes free, the error is an [`Error`], which ends the walk.
pub(super) fn patiently<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for pause in 1..=LONGEST_PAUSE_MS {
        match open() {
            Err(error) if is_out_of_descriptors(&error) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            outcome => return outcome,
        }
    }
    let advice = "toolcell has too many open files: make fewer calls at once, or raise `ulimit -n`";
    Err(Error::Limit(advice.to_owned()).into())
}

fn is_out_of_descriptors(error: &io::Error) -> bool {
    cfg!(unix) && error.raw_os_error().is_some_and(|code| NO_DESCRIPTORS.contains(&code))
}

/// The ignore or configuration file at a resolved path. As in git, a link or a file that cannot be
/// read counts as missing, and then the walk only sees more.
pub(super) fn read_settings(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let read = || {
        let (file, status) = patiently(|| Spot::at(path)?.open())?;
        let size = status.metadata.size;
        if size > MAX_SETTINGS_BYTES {
            return Err(io::Error::from(Error::Limit(format!(
                "{} is over the {} MiB that an ignore file or git's configuration may have",
                path.display(),
                MAX_SETTINGS_BYTES >> 20
            ))));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match read().map_err(io::Error::downcast::<Error>) {
        Ok(bytes) => Ok(Some(as_plain_lines(bytes))),
        Err(Ok(error)) => Err(error),
        Err(Err(_)) => Ok(None),
    }
}

/// The bytes with no byte order mark and with LF after each line. Like git, this keeps bytes that are
/// not UTF-8 and a CR within a line. Unlike git, it understands UTF-16 and lines that end in CR alone.
fn as_plain_lines(mut bytes: Vec<u8>) -> Vec<u8> {
    if (bytes.contains(&0) || !bytes.contains(&b'\n'))
        && let Ok(text) = toolcell_policy::decode_saved_text(&bytes)
    {
        bytes = text.into_bytes();
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = text.strip_suffix(b"\x1a").unwrap_or(text).split(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect::<Vec<_>>().join(&b'\n')
}
