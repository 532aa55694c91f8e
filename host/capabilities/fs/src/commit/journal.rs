//! A commit's record while it is in the journal.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toolcell_policy::HistoryLimits;

use super::Planned;
use super::durable::{sync_file, sync_names};
use crate::history::{MAX_MERGED_BYTES, is_mergeable};
use crate::record::{Folder, Marks, Record, RecordWriter, Step};
use crate::transaction::Content;
use crate::{Error, OpenFile, Result, Transaction, disk};

/// A record that is not complete. Nothing of it has been applied.
pub(crate) const WRITING: &str = "writing";
/// A record that is being applied. Recovery reverts it.
pub(super) const PENDING: &str = "pending";
/// The same, past a removal that was not saved. Recovery completes it.
pub(super) const FINISHING: &str = "finishing";

/// A record's deltas may take this share of the history, so that they never push much else out.
pub(crate) const DELTA_SHARE: u64 = 16;

/// A record in the journal, and the traces that applying it leaves.
pub(super) struct Entry<'a> {
    pub record: &'a Record,
    pub journal: &'a Path,
    stage: Cell<&'static str>,
    is_synced: Cell<bool>,
}

impl<'a> Entry<'a> {
    /// The record that is in the journal under the name `stage`.
    pub fn new(record: &'a Record, journal: &'a Path, stage: &'static str) -> Self {
        Self { record, journal, stage: stage.into(), is_synced: false.into() }
    }

    pub fn path(&self) -> PathBuf {
        self.journal.join(self.stage.get())
    }

    pub fn is_at(&self, stage: &str) -> bool {
        self.stage.get() == stage
    }

    pub fn is_synced(&self) -> bool {
        self.is_synced.get()
    }

    /// Moves the record on to a later stage.
    pub fn advance(&self, stage: &'static str) -> io::Result<()> {
        fs::rename(self.path(), self.journal.join(stage))?;
        self.stage.set(stage);
        self.is_synced.set(false);
        Ok(())
    }

    /// Makes sure that recovery would find the record after a power cut.
    pub fn sync(&self) -> io::Result<()> {
        if !self.is_synced.replace(true) {
            sync_file(&File::options().append(true).open(self.path())?)?;
            sync_names([&*self.path()])?;
        }
        Ok(())
    }

    /// The name under which a step keeps its new file, and then for a moment the old one.
    pub fn temporary(&self, step: usize) -> OsString {
        format!("{}{step}", self.record.temporary).into()
    }

    /// A file that exists while `path` is being written in place, and holds its new contents.
    pub fn in_place_marker(&self, path: &Path) -> PathBuf {
        let name = Sha256::digest(path.as_os_str().as_encoded_bytes());
        self.journal.join(format!("{}-{}", self.record.temporary, hex::encode(&name[..8])))
    }
}

impl Transaction {
    /// A record of this call that has no steps yet. The caller holds the commit lock.
    pub(crate) fn new_record(&self, marks: Marks) -> Result<Record> {
        Ok(Record {
            time_ms: disk::now_ms(),
            tool: self.rules.grant().tool().to_owned(),
            author: Some(self.client.sign(&self.store)?),
            call: self.call.clone(),
            workspace: Folder::at(&self.rules.places().workspace),
            temporary: format!(".toolcell-{:016x}.tmp", fastrand::u64(..)),
            steps: Vec::new(),
            marks,
            background: false,
            reversed_by: None,
        })
    }

    /// Writes the record, with the contents that the plan destroys, and gives its size.
    pub(super) fn write_record(
        &self,
        path: &Path,
        plan: &mut [Planned],
        record: &mut Record,
        history: Option<HistoryLimits>,
    ) -> Result<u64> {
        let failure = |error| Error::io(format_args!("the journal {}", path.display()), error);
        let mut writer = RecordWriter::create(path).map_err(failure)?;
        let mut room = history.map_or(0, |limits| limits.max_bytes / DELTA_SHARE);
        let secrets = self.staged().secrets.clone();
        for Planned { step, content, is_final, .. } in plan {
            self.interrupt.check()?;
            let forgets_old = secrets.get(&step.path);
            step.secret = forgets_old.is_some();
            if step.destroys().is_some() && !*is_final && forgets_old != Some(&true) {
                let old = self.open_content(&step.path, &Content::Disk(step.path.clone()))?;
                if Some(old.size()) != step.destroys() {
                    return Err(Error::Conflict(self.show(&step.path)));
                }
                step.saved_at = Some(writer.save(&old).map_err(failure)?);
                if let Some(new) = content.as_ref().filter(|_| room > 0 && !step.secret) {
                    let new = self.open_content(&step.path, new)?;
                    room -= add_delta(&mut writer, step, &old, &new, room).map_err(failure)?;
                }
            }
            record.steps.push(step.clone());
        }
        writer.finish(record).map_err(failure)
    }
}

/// Saves how a text changes, if there is room for that, and gives the room that it took.
pub(crate) fn add_delta(
    writer: &mut RecordWriter,
    step: &mut Step,
    old: &OpenFile,
    new: &OpenFile,
    room: u64,
) -> io::Result<u64> {
    if old.size().max(new.size()) <= MAX_MERGED_BYTES as u64 {
        let (old, new) = (old.read_at(0, MAX_MERGED_BYTES)?, new.read_at(0, MAX_MERGED_BYTES)?);
        if is_mergeable(&old) && is_mergeable(&new) {
            step.delta = writer.save_delta(&old, &new, room)?;
        }
    }
    Ok(step.delta.map_or(0, |delta| delta.size as u64))
}
