//! What a call has seen of the disk, so that its commit can tell whether that still holds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::disk::{self, Kind, Sighting, Spot, Status};
use crate::{Error, OpenFile, Result, lock};

/// A file up to this size that has only just changed is remembered by its contents too.
const MAX_HASHED_BYTES: u64 = 64 << 20;
/// Bounds the memory of what is remembered, which is each path and about this much more.
const ENTRY_BYTES: usize = 256;
const MAX_BYTES: usize = 256 << 20;

#[derive(Debug)]
struct Sight {
    status: Option<Status>,
    digest: Option<String>,
}

#[derive(Debug, Default)]
struct Sights {
    by_path: HashMap<PathBuf, Sight>,
    bytes: usize,
}

/// Empty for a call that cannot write: it has no update to lose.
#[derive(Debug)]
pub(crate) struct Seen(Option<Mutex<Sights>>);

impl Seen {
    pub fn new(may_write: bool) -> Self {
        Self(may_write.then(Mutex::default))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn sights(&self) -> Option<MutexGuard<'_, Sights>> {
        self.0.as_ref().map(lock)
    }

    /// Remembers the first sight of a path. `contents` is given when the file is being read.
    pub fn note(
        &self,
        path: &Path,
        status: Option<Status>,
        contents: Option<&OpenFile>,
    ) -> Result<()> {
        let Some(mut sights) = self.sights() else { return Ok(()) };
        if !sights.by_path.contains_key(path) {
            sights.bytes += ENTRY_BYTES + path.as_os_str().len();
            if sights.bytes > MAX_BYTES {
                let limit = MAX_BYTES / ENTRY_BYTES / 2;
                return Err(Error::Limit(format!(
                    "a call that writes may look at about {limit} paths"
                )));
            }
        }
        let sight = sights.by_path.entry(path.to_owned()).or_insert(Sight { status, digest: None });
        if let (Some(status), Some(file), None) = (status, contents, &sight.digest)
            && !Sighting::now(status).is_settled
            && file.size() <= MAX_HASHED_BYTES
        {
            // A file that shrinks while it is hashed gets a digest that nothing has.
            sight.digest = Some(file.digest().unwrap_or_default());
        }
        Ok(())
    }

    /// The digest of a file as it was seen, if one was taken.
    pub fn digest(&self, path: &Path) -> Option<String> {
        self.sights()?.by_path.get(path)?.digest.clone()
    }

    /// Whether a path that has this status is as it was seen, as far as a status can tell.
    pub fn agrees(&self, path: &Path, now: Option<Status>) -> bool {
        let sights = self.sights();
        let sight = sights.as_ref().and_then(|sights| sights.by_path.get(path));
        sight.is_none_or(|sight| sight.agrees(now))
    }

    /// A path that is no longer as it was seen, if there is one.
    pub fn stale(&self) -> Option<PathBuf> {
        let sights = self.sights()?;
        let mut paths = sights.by_path.iter();
        paths.find(|(path, sight)| !sight.holds(path)).map(|(path, _)| path.clone())
    }
}

impl Sight {
    fn agrees(&self, now: Option<Status>) -> bool {
        let is_directory = |status: Status| status.metadata.kind == Kind::Directory;
        // Other calls may make a directory, or fill it, without bearing on this one.
        if now.is_some_and(is_directory) {
            self.status.is_none_or(is_directory)
        } else {
            now == self.status
        }
    }

    fn holds(&self, path: &Path) -> bool {
        let digest = || {
            let (file, status) = Spot::at(path).ok()?.open().ok()?;
            OpenFile::on_disk("", file, 0, status.metadata.size).digest().ok()
        };
        disk::status(path).is_ok_and(|now| self.agrees(now))
            && (self.digest.is_none() || digest() == self.digest)
    }
}
