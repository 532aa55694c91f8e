//! The journal and the undo history in the state directory, and the lock that commits take.
//!
//! ```text
//! journal/lock                  held for a commit
//! journal/writing               a record that is not complete; nothing has been applied
//! journal/pending               a record that is being applied; recovery reverts it
//! journal/finishing             the same, past a removal that was not saved; recovery completes it
//! journal/.toolcell-*           the new contents of a file that is being written in place
//! journal/unsettled-TIME        a record that recovery could not take back whole
//! journal/moved-TIME            the same, because its workspace had moved
//! journal/*-TIME.old/PATH       the old contents that such a record holds, as plain files
//! journal/notices/TIME          what recovery could not do, until a call has told its client
//! commands/KEY/NAME.log         what a running command has changed so far; see `recorder`
//! commands/KEY/NAME.old         the old contents of those files
//! clients/INSTANCE              locked for as long as a client that has made changes runs
//! history/KEY/ID                a committed record; KEY is a digest of the workspace and session
//! history/KEY/ID.redo/SHA256    contents that undoing ID took away
//! ```

mod prune;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, Weak};
use std::time::Duration;

use sha2::{Digest, Sha256};
use toolcell_policy::HistoryLimits;

use crate::commit::{Unfinished, WRITING, sync_file};
use crate::record::{Record, RecordWriter};
use crate::{Error, Interrupt, Recorder, Result, append_private, commit, os};

/// Pruning lists the whole history, so it waits until this share of the limit has been added.
const PRUNE_SHARE: u64 = 16;
/// Below this, it is not worth writing an undo's record again without the contents.
const SLIM_BYTES: u64 = 64 << 10;
/// Stands for a growth of the history that has not been counted.
const UNKNOWN_BYTES: u64 = u64::MAX / 2;

/// One workspace's and session's place in the state directory.
#[derive(Debug)]
pub struct ChangeStore {
    state: PathBuf,
    workspace: PathBuf,
    history: PathBuf,
    last_id: AtomicU64,
    unpruned_bytes: AtomicU64,
    has_reclaimed: AtomicBool,
    /// The recorders of what this process's programs do between calls.
    pub(crate) in_background: Mutex<Vec<Weak<Recorder>>>,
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

impl ChangeStore {
    /// Touches nothing on disk yet.
    pub fn new(state: &Path, workspace: &Path, session: &str) -> Self {
        let named = Sha256::new().chain_update(workspace.as_os_str().as_encoded_bytes());
        let key = named.chain_update([0]).chain_update(session).finalize();
        Self {
            state: state.to_owned(),
            workspace: workspace.to_owned(),
            history: state.join("history").join(hex::encode(&key[..16])),
            last_id: AtomicU64::new(0),
            // The first change prunes.
            unpruned_bytes: AtomicU64::new(UNKNOWN_BYTES),
            has_reclaimed: AtomicBool::new(false),
            in_background: Mutex::default(),
        }
    }

    /// Settles a commit that a dead process left half done, whatever its workspace. It does not wait
    /// for the lock: whoever holds that has settled the journal.
    pub fn recover(state: &Path) -> Result<()> {
        let journal = state.join("journal");
        Unfinished::find(&journal).map_or(Ok(()), |_| try_to_settle(&journal).map(drop))
    }

    /// Makes sure that no commit has left the workspace half changed, so that a call can begin. It
    /// settles the commit of a process that has died, and waits for one that is under way.
    pub fn await_whole(&self, interrupt: &Interrupt) -> Result<()> {
        let journal = self.journal_directory();
        if let Some(first) = Unfinished::find(&journal) {
            let matters = first.bears_on(&self.workspace);
            poll(interrupt, || match try_to_settle(&journal) {
                Ok(true) => {
                    self.has_reclaimed.store(false, Ordering::Relaxed);
                    Ok(true)
                }
                Ok(false) => Ok(!matters
                    || Unfinished::find(&journal).is_none_or(|now| now.inode != first.inode)),
                Err(error) if matters => Err(error),
                Err(error) => {
                    tracing::warn!("{error}");
                    Ok(true)
                }
            })?;
        }
        if !self.has_reclaimed.load(Ordering::Relaxed) {
            commit::reclaim(&journal, &self.workspace, || self.lock(interrupt))?;
            self.has_reclaimed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// What recovery could not do in this workspace, which the client has not been told yet.
    pub fn take_notices(&self) -> Vec<String> {
        commit::notices::take(&self.journal_directory(), &self.workspace)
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

    /// Waits for the right to add to the history, which is enough for what changes no file.
    pub(crate) fn lock_history(&self) -> Result<CommitLock> {
        lock_journal(&self.journal_directory(), &Interrupt::default())
    }

    pub(crate) fn commands_directory(&self) -> PathBuf {
        self.state.join("commands").join(self.history.file_name().unwrap_or_default())
    }

    pub(crate) fn journal_directory(&self) -> PathBuf {
        self.state.join("journal")
    }

    pub(crate) fn clients_directory(&self) -> PathBuf {
        self.state.join("clients")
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

    /// Moves an applied record into the history, which is the moment at which it is committed, and
    /// gives its id.
    pub(crate) fn keep(
        &self,
        path: &Path,
        record: &Record,
        size: u64,
        limits: HistoryLimits,
    ) -> io::Result<u64> {
        let known = self.last_id.load(Ordering::Relaxed);
        let is_newest = self.record_path(known).exists() && !self.record_path(known + 1).exists();
        let id = 1 + if is_newest {
            known
        } else {
            os::create_private_directories(&self.history)?;
            self.ids().last().copied().unwrap_or(0)
        };
        fs::rename(path, self.record_path(id))?;
        self.last_id.store(id, Ordering::Relaxed);
        if record.marks.make_a_change() {
            let size = size.next_multiple_of(prune::BLOCK_BYTES);
            let added = self.unpruned_bytes.fetch_add(size, Ordering::Relaxed) + size;
            if added > limits.max_bytes / PRUNE_SHARE {
                self.unpruned_bytes.store(0, Ordering::Relaxed);
                prune::history(
                    &self.state.join("history"),
                    &self.journal_directory(),
                    limits,
                    &self.record_path(id),
                );
                prune::clients(&self.clients_directory());
            }
        } else {
            self.tidy_after_replay(id, record, size);
        }
        Ok(id)
    }

    /// Going back and forth in the history never pushes anything out of it. What only recovery needed
    /// is dropped, and the next new change prunes. A failure here costs only room.
    fn tidy_after_replay(&self, id: u64, record: &Record, size: u64) {
        self.unpruned_bytes.store(UNKNOWN_BYTES, Ordering::Relaxed);
        for &done in record.marks.redoes.iter().chain(&record.marks.skips) {
            let _ = fs::remove_dir_all(self.redo_directory(done));
        }
        if size > SLIM_BYTES {
            let _ = self.rewrite(id, |_| Ok(Record { steps: Vec::new(), ..record.clone() }));
        }
    }

    /// Replaces a record of the history in one step. The caller holds the lock.
    pub(crate) fn rewrite(
        &self,
        id: u64,
        fill: impl FnOnce(&mut RecordWriter) -> io::Result<Record>,
    ) -> io::Result<()> {
        rewrite(&self.journal_directory(), &self.record_path(id), fill)
    }
}

fn rewrite(
    journal: &Path,
    target: &Path,
    fill: impl FnOnce(&mut RecordWriter) -> io::Result<Record>,
) -> io::Result<()> {
    let path = journal.join(WRITING);
    let mut writer = RecordWriter::create(&path)?;
    let record = fill(&mut writer)?;
    writer.finish(&record)?;
    sync_file(&File::options().append(true).open(&path)?)?;
    fs::rename(path, target)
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

/// Settles the journal, and gives true, unless another commit holds its lock.
fn try_to_settle(journal: &Path) -> Result<bool> {
    let impatient = Interrupt::default();
    impatient.raise();
    match lock_journal(journal, &impatient) {
        Err(Error::Interrupted) => Ok(false),
        locked => locked.map(|_| true),
    }
}

fn acquire(file: &File, interrupt: &Interrupt) -> Result<()> {
    poll(interrupt, || match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(Error::io("the commit lock", error)),
    })
}

/// Polls until `is_over`, because a wait in the system could not be interrupted.
fn poll(interrupt: &Interrupt, mut is_over: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::from_micros(100);
    while !is_over()? {
        interrupt.check()?;
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(5));
    }
    Ok(())
}
