//! Telling what programs have made in the system's temporary folders from what others keep there.
//!
//! Each entry that a program makes at the top of such a folder has an empty file in the state directory,
//! in `temporary.1/KEY/`, which is named for its inode and its time of birth. The 1 is the version.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use toolcell_fs::real_path;

use crate::bounds::TEMPORARY;
use crate::family::{Birth, key_of};

/// Systems clean their temporary folders sooner than this.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) struct Temporary {
    folders: Vec<PathBuf>,
    marks: PathBuf,
    has_pruned: bool,
}

impl Temporary {
    pub fn new(state: &Path, workspace: &Path) -> Self {
        let folders = TEMPORARY.iter().map(|folder| real_path(Path::new(folder))).collect();
        Self {
            folders,
            marks: state.join("temporary.1").join(key_of(workspace)),
            has_pruned: false,
        }
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| folder == path)
    }

    /// The entry at the top of a temporary folder that a path is or lies in.
    pub fn top<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let folder = self.folders.iter().find(|folder| crate::bounds::lies_in(path, folder))?;
        path.ancestors().find(|place| place.parent() == Some(folder))
    }

    fn mark(&self, entry: &Metadata) -> PathBuf {
        let Birth { inode, time } = Birth::of(entry);
        let time = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        self.marks.join(format!("{inode}-{}", time.unwrap_or_default().as_nanos()))
    }

    /// Whether a program of this workspace made such an entry.
    pub fn is_own(&self, entry: &Metadata) -> bool {
        self.mark(entry).exists()
    }

    /// Notes what a program has just put at a path. If that fails, it counts as someone else's.
    pub fn adopt(&mut self, path: &Path) {
        let Some(entry) =
            self.top(path).filter(|top| *top == path).and_then(|it| it.symlink_metadata().ok())
        else {
            return;
        };
        if !std::mem::replace(&mut self.has_pruned, true) {
            let is_old = |mark: &fs::DirEntry| {
                let time = mark.metadata().and_then(|found| found.modified());
                time.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
            };
            let marks = fs::read_dir(&self.marks).into_iter().flatten().flatten();
            marks.filter(is_old).for_each(|mark| drop(fs::remove_file(mark.path())));
        }
        let _ = toolcell_fs::append_private(&self.mark(&entry));
    }

    /// Forgets an entry that a program has removed.
    pub fn forget(&self, path: &Path, entry: &Metadata) {
        if self.top(path) == Some(path)
            && std::os::unix::fs::MetadataExt::nlink(entry) <= 1 + u64::from(entry.is_dir())
        {
            let _ = fs::remove_file(self.mark(entry));
        }
    }
}
