//! Making what a program does to some files a change of the history.
//!
//! The files are recorded before the program runs, as if it were to remove them all. That record is
//! what remains if the server dies meanwhile. When the call ends, it is written again with what really
//! happened.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use toolcell_policy::HistoryLimits;

use crate::commit::{DELTA_SHARE, WRITING, add_delta, sync_file};
use crate::disk::{self, Spot};
use crate::gate::LastLink;
use crate::record::{Marks, Record, RecordWriter, State, Step, StoredRecord};
use crate::transaction::{Node, Staged};
use crate::{Error, OpenFile, Result, Transaction, lock};

/// A record that awaits the end of its call.
#[derive(Debug)]
pub(crate) struct Preserved {
    id: u64,
    limits: HistoryLimits,
    /// The paths at which there was nothing.
    absent: Vec<PathBuf>,
}

/// What is at a path, and the file if it is one.
fn look(path: &Path) -> io::Result<(State, Option<OpenFile>)> {
    let mut state = State::outline(path, disk::status(path)?)?;
    let State::File { size, sha256, .. } = &mut state else { return Ok((state, None)) };
    let file = OpenFile::on_disk(&path.to_string_lossy(), Spot::at(path)?.open()?.0, 0, *size);
    *sha256 = file.digest()?;
    Ok((state, Some(file)))
}

impl Transaction {
    /// Saves whatever is at these paths, which a program of this call is about to change.
    pub fn preserve(&self, paths: &[String], limits: HistoryLimits) -> Result<()> {
        let (nothing, mut sizes, mut absent) = (Staged::default(), BTreeMap::new(), Vec::new());
        let named =
            paths.iter().map(|path| Ok(self.rules.places().workspace.join(self.parse(path)?)));
        let named = named.collect::<Result<Vec<PathBuf>>>()?;
        // A file or link that stands where a path needs a folder is replaced too.
        let is_in_the_way = |place: &&Path| {
            place.starts_with(&self.rules.places().workspace)
                && place.symlink_metadata().is_ok_and(|found| !found.is_dir())
        };
        for path in named
            .iter()
            .flat_map(|path| path.ancestors().skip(1).filter(is_in_the_way).chain([&**path]))
        {
            let path = self.admit_write(&nothing, path, LastLink::Keep)?;
            if matches!(self.node_at(&nothing, &path)?, Node::Absent) {
                let is_absent = |place: &&Path| matches!(disk::status(place), Ok(None));
                absent.extend(path.ancestors().take_while(is_absent).map(Path::to_owned));
                continue;
            }
            for (path, _) in self.tree(&nothing, &path)? {
                let status = disk::status(&path).map_err(self.failure(&path))?;
                sizes.insert(path.to_path_buf(), status.map_or(0, |status| status.metadata.size));
            }
        }
        let bytes: u64 = sizes.values().sum();
        if bytes > limits.max_bytes {
            return Err(Error::Limit(format!(
                "nothing was changed: undoing this would need {} MiB of history, and history.max_mb is {}",
                bytes.div_ceil(1 << 20),
                limits.max_bytes >> 20
            )));
        }
        let _lock = self.store.lock(&self.interrupt)?;
        let (mut record, path) =
            (self.new_record(Marks::default())?, self.store.journal_directory().join(WRITING));
        let mut write = || {
            let mut writer = RecordWriter::create(&path)?;
            for path in sizes.keys().rev() {
                self.interrupt.check()?;
                let (before, file) = look(path)?;
                let saved_at = file.map(|file| writer.save(&file)).transpose()?;
                record.steps.push(Step { saved_at, ..Step::new(path, before, State::Absent) });
            }
            let size = writer.finish(&record)?;
            sync_file(&File::options().append(true).open(&path)?)?;
            self.store.keep(&path, &record, size, limits)
        };
        let id = write().map_err(|error| Error::io("cannot save the files for undo", error))?;
        lock(&self.preserved).push(Preserved { id, limits, absent });
        Ok(())
    }

    /// Whether the call has saved files in this way, which then need no other record.
    pub fn has_preserved(&self) -> bool {
        !lock(&self.preserved).is_empty()
    }

    /// Records what has become of the preserved paths, and gives those that changed.
    pub fn conclude(&self) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for preserved in std::mem::take(&mut *lock(&self.preserved)) {
            let _lock = self.store.lock(&self.interrupt)?;
            let stored = StoredRecord::open(&self.store.record_path(preserved.id))?;
            let rewritten = self.store.rewrite(preserved.id, |writer| {
                let steps = real_steps(&stored, &preserved, writer)?;
                changed.extend(self.changed_paths(&steps));
                Ok(Record { steps, ..stored.record.clone() })
            });
            rewritten.map_err(|error| Error::io("cannot record the change for undo", error))?;
        }
        Ok(changed)
    }
}

/// The steps from the preserved states to those of now: removals with children first, and then the
/// rest with parents first.
fn real_steps(
    stored: &StoredRecord,
    Preserved { limits, absent, .. }: &Preserved,
    writer: &mut RecordWriter,
) -> io::Result<Vec<Step>> {
    let absent = absent.iter().map(|path| Step::new(path, State::Absent, State::Absent));
    let assumed = stored.record.steps.iter().cloned().chain(absent);
    let assumed: BTreeMap<_, _> = assumed.map(|step| (step.path.clone(), step)).collect();
    let (mut removals, mut rest, mut room) =
        (Vec::new(), Vec::new(), limits.max_bytes / DELTA_SHARE);
    for (path, assumed) in assumed {
        let (now, new) = look(&path)?;
        if assumed.before.has_contents_of(&now) && assumed.before.mode() == now.mode() {
            continue;
        }
        let is_rewritten = matches!(
            (&assumed.before, &now),
            (State::File { .. }, State::File { .. })
                | (State::Directory { .. }, State::Directory { .. })
        );
        let after = if is_rewritten { now.clone() } else { State::Absent };
        let mut step = Step::new(&path, assumed.before.clone(), after);
        if let Some(old) = stored.saved(&assumed).filter(|_| step.destroys().is_some()) {
            step.saved_at = Some(writer.save(&old)?);
            room -= new.map_or(Ok(0), |new| add_delta(writer, &mut step, &old, &new, room))?;
        }
        if is_rewritten {
            rest.push(step);
            continue;
        }
        removals.extend(Some(step).filter(|step| step.before != State::Absent));
        rest.extend((now != State::Absent).then(|| Step::new(&path, State::Absent, now)));
    }
    Ok(removals.into_iter().rev().chain(rest).collect())
}
