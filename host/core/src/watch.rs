//! Waiting for files to change, wherever their links lead and whether or not they exist yet.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use toolcell_fs::{links_on_the_way, real_path};
use toolcell_lease::lock;

/// Lets a burst of events, such as those of one copy, end.
const SETTLE: Duration = Duration::from_millis(40);
/// How soon to look again when no event will say so.
const RETRY: Duration = Duration::from_millis(500);

/// Follows a set of files and directories through the system's file events.
pub struct FileWatch {
    watcher: notify::Result<RecommendedWatcher>,
    wanted: Arc<Mutex<Vec<PathBuf>>>,
    watched: BTreeSet<PathBuf>,
    changed: Arc<Notify>,
    /// Whether the system has refused a watch, as when the user has used up theirs.
    is_blind: bool,
}

impl Default for FileWatch {
    fn default() -> Self {
        let (wanted, changed) = (Arc::<Mutex<Vec<PathBuf>>>::default(), Arc::new(Notify::new()));
        let (filter, signal) = (wanted.clone(), changed.clone());
        let handler = move |event: notify::Result<Event>| {
            let matters = |path: &PathBuf| {
                let is_near =
                    |wanted: &PathBuf| wanted.starts_with(path) || path.parent() == Some(wanted);
                lock(&filter).iter().any(is_near)
            };
            if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(matters)) {
                signal.notify_one();
            }
        };
        let watcher =
            Watcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE));
        Self { watcher, wanted, watched: BTreeSet::new(), changed, is_blind: false }
    }
}

impl FileWatch {
    /// Watches these paths from now on, and no others. Call it before each reading of them.
    pub fn follow(&mut self, paths: &[PathBuf]) {
        let Ok(watcher) = &mut self.watcher else { return };
        // A directory may appear while its parent's watch is being set.
        let mut is_first = true;
        loop {
            let spellings =
                |path: &PathBuf| [links_on_the_way(path), vec![real_path(path)]].concat();
            let wanted: Vec<PathBuf> = paths.iter().flat_map(spellings).collect();
            let needed: BTreeSet<PathBuf> = wanted.iter().flat_map(|path| around(path)).collect();
            // These tell of a save through a hard link, and of a folder further up that is replaced.
            let further = wanted
                .iter()
                .flat_map(|path| path.ancestors())
                .filter(|path| path.parent().is_some() && path.exists() && !path.is_symlink());
            let places: BTreeSet<PathBuf> =
                further.map(Path::to_owned).chain(needed.iter().cloned()).collect();
            *lock(&self.wanted) = wanted;
            if !std::mem::take(&mut is_first) && places == self.watched {
                return;
            }
            for stale in self.watched.difference(&places) {
                // It may have gone with its directory.
                let _ = watcher.unwatch(stale);
            }
            let refused =
                |path: &&PathBuf| watcher.watch(path, RecursiveMode::NonRecursive).is_err();
            self.is_blind =
                places.iter().filter(refused).filter(|path| needed.contains(*path)).count() > 0;
            self.watched = places;
        }
    }

    /// Waits until the paths may have changed, or only a moment if the caller `is_waiting` for time to
    /// pass. A rule that is narrowed must take effect, so a watch that was refused counts the same.
    pub async fn changed(&self, is_waiting: bool) {
        let is_brief = is_waiting || self.is_blind || self.watcher.is_err();
        if timeout(if is_brief { RETRY } else { Duration::MAX }, self.changed.notified())
            .await
            .is_ok()
        {
            sleep(SETTLE).await;
        }
    }
}

/// The directories whose events tell of a path: itself, and the nearest one above it that exists.
/// Editors replace a file, so a watch on the file alone would miss the next save.
fn around(path: &Path) -> impl Iterator<Item = PathBuf> {
    let above = path.ancestors().skip(1).find(|directory| directory.is_dir());
    let itself = Some(path).filter(|path| path.is_dir() && !path.is_symlink());
    above.into_iter().chain(itself).map(Path::to_owned)
}
