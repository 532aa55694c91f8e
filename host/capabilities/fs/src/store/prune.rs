//! Keeping the history within its limits.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use toolcell_policy::HistoryLimits;

use super::{SLIM_BYTES, entries, rewrite};
use crate::client;
use crate::record::{Record, StoredRecord};

/// A small record takes a whole block.
pub(super) const BLOCK_BYTES: u64 = 4096;

/// Declared in the order in which records are forgotten.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kept {
    time: SystemTime,
    id: u64,
    path: PathBuf,
    bytes: u64,
    redo_bytes: u64,
}

fn size(entry: &DirEntry) -> u64 {
    entry.metadata().map_or(0, |found| found.len().next_multiple_of(BLOCK_BYTES))
}

/// The records of one history. None counts as newer than a later one, so they go in order.
fn records(history: &Path) -> Vec<Kept> {
    let kept = |entry: DirEntry| {
        let (id, path) = (entry.file_name().to_str()?.parse().ok()?, entry.path());
        let time = entry.metadata().and_then(|found| found.modified()).ok()?;
        let redo_bytes = entries(&path.with_extension("redo")).map(|copy| size(&copy)).sum();
        Some(Kept { time, id, bytes: size(&entry), redo_bytes, path })
    };
    let mut records: Vec<Kept> = entries(history).filter_map(kept).collect();
    records.sort_unstable_by_key(|record| record.id);
    for at in (1..records.len()).rev() {
        records[at - 1].time = records[at - 1].time.min(records[at].time);
    }
    records
}

/// The records of the changes that are undone. `all` has each history's records in order.
fn undone(all: &[Kept]) -> HashSet<PathBuf> {
    let mut undone = HashSet::new();
    for Kept { path, .. } in all {
        let Ok(StoredRecord { record, .. }) = StoredRecord::open(path) else { continue };
        let of = |id: &u64| path.with_file_name(id.to_string());
        // What a forced undo took back comes into effect again if that is taken back in turn.
        undone.extend(record.marks.undoes.iter().filter(|_| !record.marks.forced).map(of));
        record.marks.redoes.iter().for_each(|id| _ = undone.remove(&of(id)));
    }
    undone
}

/// Takes the steps and contents out of a record. It stays, so that the ids have no gap.
fn hollow(journal: &Path, path: &Path) -> Option<()> {
    let record = StoredRecord::open(path).ok()?.record;
    rewrite(journal, path, |_| Ok(Record { steps: Vec::new(), ..record })).ok()
}

/// Makes the histories of all workspaces fit the limits. What only a redo needs goes first, and then
/// the oldest changes, but never `newest`. What cannot be removed now is tried again the next time.
pub(super) fn history(histories: &Path, journal: &Path, limits: HistoryLimits, newest: &Path) {
    let mut all: Vec<Kept> = entries(histories).flat_map(|one| records(&one.path())).collect();
    all.sort_unstable();
    let horizon = SystemTime::now().checked_sub(Duration::from_secs(limits.max_days * 86_400));
    let is_old = |record: &Kept| Some(record.time) < horizon;
    let mut total: u64 = all.iter().map(|record| record.bytes + record.redo_bytes).sum();
    for record in all.iter().filter(|record| record.redo_bytes > 0) {
        if total > limits.max_bytes || is_old(record) {
            let _ = fs::remove_dir_all(record.path.with_extension("redo"));
            total -= record.redo_bytes;
        }
    }
    if total > limits.max_bytes {
        let undone = undone(&all);
        for record in all.iter_mut().filter(|it| it.bytes > SLIM_BYTES && undone.contains(&it.path))
        {
            if total > limits.max_bytes && hollow(journal, &record.path).is_some() {
                total -= std::mem::replace(&mut record.bytes, BLOCK_BYTES) - BLOCK_BYTES;
            }
        }
    }
    for record in all.iter().filter(|record| record.path != newest) {
        if total > limits.max_bytes || is_old(record) {
            let _ = fs::remove_dir_all(record.path.with_extension("redo"));
            let _ = fs::remove_file(&record.path);
            let _ = record.path.parent().map(fs::remove_dir);
            total -= record.bytes;
        }
    }
}

/// Removes the files of clients that have ended.
pub(super) fn clients(directory: &Path) {
    for path in entries(directory).map(|entry| entry.path()).filter(|path| !client::is_held(path)) {
        let _ = fs::remove_file(path);
    }
}
