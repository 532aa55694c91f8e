//! The journal and the undo history in the state directory, and the lock that commits take.
//!
//! ```text
//! journal/lock                  held for a commit
//! journal/writing               a record that is not complete; nothing has been applied
//! journal/pending               a record that is being applied; recovery reverts it
//! journal/finishing             the same, past a removal that was not saved; recovery completes it
//! journal/.toolcell-*           a file is being written in place, and may be torn
//! history/KEY/ID                a committed record; KEY is a digest of the workspace and session
//! history/KEY/ID.redo/SHA256    contents that undoing ID took away
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use toolcell_policy::HistoryLimits;

use crate::spool::hex;
use crate::{Error, Interrupt, Result, append_private, commit, os};

/// A small record takes a whole block.
const BLOCK_BYTES: u64 = 4096;
/// Pruning lists the whole history, so it waits until this share of the limit has been added.
const PRUNE_SHARE: u64 = 16;

/// One workspace's and session's place in the state directory.
#[derive(Debug)]
pub struct Store {
    state: PathBuf,
    workspace: PathBuf,
    history: PathBuf,
    last_id: AtomicU64,
    unpruned_bytes: AtomicU64,
}

/// The right to commit. Other calls and other servers wait while it is held.
#[derive(Debug)]
pub struct CommitLock {
    files: Vec<File>,
}

impl Drop for CommitLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being spawned shares the descriptors.
        self.files.iter().for_each(|file| drop(file.unlock()));
    }
}

impl Store {
    /// Touches nothing on disk yet.
    pub fn new(state: &Path, workspace: &Path, session: &str) -> Self {
        let named = Sha256::new().chain_update(workspace.as_os_str().as_encoded_bytes());
        let key = named.chain_update([0]).chain_update(session).finalize();
        Self {
            state: state.to_owned(),
            workspace: workspace.to_owned(),
            history: state.join("history").join(hex(&key[..16])),
            last_id: AtomicU64::new(0),
            unpruned_bytes: AtomicU64::new(0),
        }
    }

    /// Settles a commit that a dead process left half done, whatever its workspace. It does not wait
    /// for the lock: whoever holds that has settled the journal.
    pub fn recover(state: &Path) -> Result<()> {
        let (journal, impatient) = (state.join("journal"), Interrupt::default());
        if !commit::UNSETTLED.iter().any(|name| journal.join(name).exists()) {
            return Ok(());
        }
        impatient.raise();
        match lock_journal(&journal, &impatient) {
            Ok(_) | Err(Error::Interrupted) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Waits for the right to commit.
    pub fn lock(&self, interrupt: &Interrupt) -> Result<CommitLock> {
        // Servers with different state directories meet here. Not every system can lock a directory.
        // It comes first, so that waiting for one workspace holds up no other.
        let workspace =
            File::open(&self.workspace).ok().filter(|file| acquire(file, interrupt).is_ok());
        let mut lock = CommitLock { files: Vec::from_iter(workspace) };
        interrupt.check()?;
        lock.files.append(&mut lock_journal(&self.journal_directory(), interrupt)?.files);
        Ok(lock)
    }

    pub(crate) fn journal_directory(&self) -> PathBuf {
        self.state.join("journal")
    }

    pub(crate) fn record_path(&self, id: u64) -> PathBuf {
        self.history.join(id.to_string())
    }

    pub(crate) fn redo_directory(&self, id: u64) -> PathBuf {
        self.record_path(id).with_extension("redo")
    }

    /// The ids in the history, oldest first.
    pub(crate) fn ids(&self) -> Vec<u64> {
        let names = entries(&self.history).map(|entry| entry.file_name());
        let mut ids: Vec<u64> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    /// Moves an applied record into the history, which is the moment at which it is committed.
    pub(crate) fn keep(&self, record: &Path, size: u64, limits: HistoryLimits) -> io::Result<()> {
        let known = self.last_id.load(Ordering::Relaxed);
        let is_newest = self.record_path(known).exists() && !self.record_path(known + 1).exists();
        let id = 1 + if is_newest {
            known
        } else {
            os::create_private_directories(&self.history)?;
            self.ids().last().copied().unwrap_or(0).max(known)
        };
        fs::rename(record, self.record_path(id))?;
        self.last_id.store(id, Ordering::Relaxed);
        let size = size.next_multiple_of(BLOCK_BYTES);
        let added = self.unpruned_bytes.fetch_add(size, Ordering::Relaxed) + size;
        if known == 0 || added > limits.max_bytes / PRUNE_SHARE {
            self.unpruned_bytes.store(0, Ordering::Relaxed);
            self.prune(limits, &self.record_path(id));
        }
        Ok(())
    }

    /// Forgets the oldest changes of all workspaces until the limits hold, but never `newest`.
    fn prune(&self, limits: HistoryLimits, newest: &Path) {
        let size = |entry: &fs::DirEntry| {
            entry.metadata().map_or(0, |found| found.len().next_multiple_of(BLOCK_BYTES))
        };
        let mut records = Vec::new();
        for session in entries(&self.state.join("history")) {
            for entry in entries(&session.path()) {
                let id = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
                if let (Some(id), Ok(time)) =
                    (id, entry.metadata().and_then(|found| found.modified()))
                {
                    let redo: u64 =
                        entries(&entry.path().with_extension("redo")).map(|e| size(&e)).sum();
                    records.push((time, id, entry.path(), size(&entry) + redo));
                }
            }
        }
        records.sort_unstable();
        let horizon = SystemTime::now().checked_sub(Duration::from_secs(limits.max_days * 86_400));
        let mut total: u64 = records.iter().map(|(.., size)| size).sum();
        for (time, _, path, size) in records {
            if (total > limits.max_bytes || Some(time) < horizon) && path != newest {
                // What cannot be removed now is tried again the next time.
                let _ = fs::remove_dir_all(path.with_extension("redo"));
                let _ = fs::remove_file(&path);
                let _ = path.parent().map(fs::remove_dir);
                total -= size;
            }
        }
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// Locks the journal. Any record in it is then a dead process's, and is settled.
fn lock_journal(journal: &Path, interrupt: &Interrupt) -> Result<CommitLock> {
    let file = append_private(&journal.join("lock")).map_err(|error| {
        Error::System(format!("cannot keep a journal in {}: {error}", journal.display()))
    })?;
    acquire(&file, interrupt)?;
    let lock = CommitLock { files: vec![file] };
    commit::settle(journal)?;
    Ok(lock)
}

/// Polls, because a wait in the system could not be interrupted.
fn acquire(file: &File, interrupt: &Interrupt) -> Result<()> {
    let mut pause = Duration::from_micros(100);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(Error::io("the commit lock", error)),
            Err(TryLockError::WouldBlock) => interrupt.check()?,
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(5));
    }
}
