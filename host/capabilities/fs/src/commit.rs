//! Landing a call's changes whole: plan them, journal the old contents, apply, and keep the record.

mod apply;
mod durable;
mod journal;
pub(crate) mod notices;
mod plan;
mod recover;
mod swap;

use std::fs;
use std::io::{self, ErrorKind};
use std::sync::RwLock;

use apply::Transition;
pub(crate) use durable::sync_file;
pub(crate) use journal::{DELTA_SHARE, WRITING, add_delta};
use journal::{Entry, FINISHING, PENDING};
use plan::Phase;
pub(crate) use plan::Planned;
pub(crate) use recover::{Unfinished, reclaim, settle};
use swap::Expected;
use toolcell_policy::HistoryLimits;

use crate::record::{Record, State, Step};
use crate::{CommitLock, Error, OpenFile, Result, Transaction, replace_private};

/// Read-locked by each commit.
static COMMITS: RwLock<()> = RwLock::new(());

/// Waits for this process's commits to end, and lets no other begin. The process can then exit.
pub fn end_commits() {
    std::mem::forget(COMMITS.write());
}

impl Transaction {
    /// Fails if something that the call has read has changed since.
    pub fn check_unchanged(&self) -> Result<()> {
        if self.ledger.get().is_some_and(|ledger| !ledger.is_current(&self.store)) {
            return Err(Error::Conflict("the history".to_owned()));
        }
        self.seen.stale().map_or(Ok(()), |path| Err(Error::Conflict(self.show(&path))))
    }

    /// Lands the staged changes, and gives the paths that changed.
    ///
    /// `history` is none if the caller has waived undo. Removed files are then not saved.
    pub fn commit(
        &self,
        _lock: &CommitLock,
        history: Option<HistoryLimits>,
    ) -> Result<Vec<String>> {
        let _running = COMMITS.read();
        self.check_unchanged()?;
        // The lock keeps toolcell's own calls away, so from here on any change is another program's.
        self.land(history).map_err(|error| match error {
            Error::Conflict(path) => Error::Overtaken(path),
            other => other,
        })
    }

    fn land(&self, history: Option<HistoryLimits>) -> Result<Vec<String>> {
        let (mut plan, marks) = (self.plan(history)?, self.staged().marks.clone());
        if plan.is_empty() && marks.is_empty() {
            self.carry_views(&plan);
            return Ok(Vec::new());
        }
        let journal = self.store.journal_directory();
        let in_journal =
            |error| Error::io(format_args!("the journal in {}", journal.display()), error);
        let mut record = self.new_record(marks)?;
        let written = self.write_record(&journal.join(WRITING), &mut plan, &mut record, history);
        let entry = Entry::new(&record, &journal, WRITING);
        let size = written.and_then(|size| {
            self.save_for_redo(&record)?;
            self.interrupt.check()?;
            entry.advance(PENDING).map_err(in_journal).map(|()| size)
        });
        let size = size.inspect_err(|_| drop(fs::remove_file(journal.join(WRITING))))?;

        let mut landing =
            Landing { files: self, entry: &entry, plan: &plan, applied: vec![false; plan.len()] };
        let kept = landing.run().and_then(|()| match history {
            Some(limits) => {
                self.store.keep(&entry.path(), &record, size, limits).map(drop).map_err(in_journal)
            }
            None => fs::remove_file(entry.path()).map_err(in_journal),
        });
        if let Err(error) = kept {
            return Err(landing.give_up(error));
        }
        if entry.is_synced() {
            // Should this fail, a power cut could take the whole change back, and no worse.
            let _ = durable::sync_names([&*entry.path()]);
        }
        self.carry_views(&plan);
        Ok(self.changed_paths(&record.steps))
    }

    /// The paths that some steps change, as results show them.
    pub(crate) fn changed_paths(&self, steps: &[Step]) -> Vec<String> {
        let mut changed: Vec<_> = steps.iter().flat_map(Step::paths).collect();
        changed.sort_unstable();
        changed.dedup();
        changed.into_iter().map(|path| self.show(path)).collect()
    }

    /// A record holds little but old contents. The new ones are saved when an undo takes them away.
    fn save_for_redo(&self, record: &Record) -> Result<()> {
        let copies = std::mem::take(&mut self.staged().redo_copies);
        for ((id, digest), (path, content)) in copies.into_iter().filter(|_| !record.marks.forced) {
            self.interrupt.check()?;
            let (copy, contents) =
                (self.store.redo_directory(id).join(digest), self.open_content(&path, &content)?);
            replace_private(&copy, |file| contents.copy_to(file))
                .map_err(|error| Error::io(copy.display(), error))?;
        }
        Ok(())
    }
}

/// A plan that is being applied.
struct Landing<'a> {
    files: &'a Transaction,
    entry: &'a Entry<'a>,
    plan: &'a [Planned],
    /// Which steps have been applied, and so are ours to take back.
    applied: Vec<bool>,
}

impl<'a> Landing<'a> {
    fn run(&mut self) -> Result<()> {
        let unsynced = |error| Error::io("cannot sync the change to disk", error);
        // One file that is replaced by a rename is old or new after a power cut without any help.
        if self.plan.len() > 1 || self.plan.len() == 1 && !self.is_write(0) {
            self.entry.sync().map_err(unsynced)?;
        }
        let later = self.plan.partition_point(|planned| planned.phase <= Phase::Make);
        let (writes, others): (Vec<_>, Vec<_>) = (0..later).partition(|&at| self.is_write(at));
        others.into_iter().try_for_each(|at| self.alter(at))?;
        self.write_all(&writes)?;
        for at in later..self.plan.len() {
            if self.plan[at].is_final && self.entry.is_at(PENDING) {
                let made = durable::sync_names(self.paths(0..at));
                let advanced = made.and_then(|()| self.entry.advance(FINISHING));
                advanced.and_then(|()| self.entry.sync()).map_err(unsynced)?;
            }
            self.alter(at)?;
        }
        for (path, &modified_ns) in &self.files.staged().times {
            // Only its owner may date a file, and the history holds no times to go back to.
            let _ = apply::set_modified(path, modified_ns);
        }
        if self.entry.is_synced() {
            durable::sync_names(self.paths(0..self.plan.len())).map_err(unsynced)?;
        }
        Ok(())
    }

    /// Every new file is on the disk before the first one takes an old one's place.
    fn write_all(&mut self, writes: &[usize]) -> Result<()> {
        let is_bulk = durable::is_bulk(writes.len());
        let mut are_prepared = Vec::new();
        for &at in writes {
            let prepare = |contents: OpenFile| match self.transition(at).prepare(&contents)? {
                Some(file) if !is_bulk => sync_file(&file).map(|()| true),
                file => Ok(file.is_some()),
            };
            are_prepared.push(prepare(self.contents(at)?).map_err(self.failure(at))?);
        }
        if is_bulk {
            durable::sync_filesystems(self.paths(writes.iter().copied()))
                .map_err(|error| Error::io("cannot sync the new files to disk", error))?;
        }
        for (&at, is_prepared) in writes.iter().zip(are_prepared) {
            let contents = self.contents(at)?;
            self.transition(at).publish(&contents, is_prepared).map_err(self.failure(at))?;
            self.applied[at] = true;
        }
        Ok(())
    }

    fn alter(&mut self, at: usize) -> Result<()> {
        let (Planned { step, found, .. }, transition) = (&self.plan[at], self.transition(at));
        match &step.moved_from {
            Some(origin) => {
                // Across filesystems a move can fail when it has made its copy.
                self.applied[at] = true;
                let from = Expected { state: &step.after, found: *found };
                Transition { from, ..transition }.move_from(&origin.path, step.after.attributes())
            }
            None => transition.alter(),
        }
        .map_err(self.failure(at))?;
        self.applied[at] = true;
        Ok(())
    }

    fn transition(&self, at: usize) -> Transition<'a> {
        let Planned { step, found, .. } = &self.plan[at];
        let (from, entry) = (Expected { state: &step.before, found: *found }, self.entry);
        Transition {
            path: &step.path,
            from,
            to: &step.after,
            temporary: entry.temporary(at),
            entry,
        }
    }

    fn is_write(&self, at: usize) -> bool {
        self.plan[at].content.is_some() && self.transition(at).writes()
    }

    fn contents(&self, at: usize) -> Result<OpenFile> {
        let Planned { step, content, .. } = &self.plan[at];
        let content =
            content.as_ref().ok_or_else(|| Error::NotFound(self.files.show(&step.path)))?;
        self.files.open_content(&step.path, content)
    }

    fn paths(&self, steps: impl Iterator<Item = usize>) -> Vec<&'a std::path::Path> {
        steps.flat_map(|at| self.plan[at].step.paths()).collect()
    }

    fn failure(&self, at: usize) -> impl FnOnce(io::Error) -> Error + use<'a> {
        let (files, step) = (self.files, &self.plan[at].step);
        move |error| {
            let moved = step.moved_from.as_ref().filter(|_| !step.path.exists());
            let path = files.show(moved.map_or(&step.path, |origin| &origin.path));
            match error.kind() {
                ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty | ErrorKind::NotFound => {
                    Error::Conflict(path)
                }
                _ if step.after == State::Absent => {
                    Error::io(format_args!("cannot remove {path}"), error)
                }
                _ => Error::io(format_args!("cannot write {path}"), error),
            }
        }
    }

    /// Ends a commit that has failed, and gives the error to report.
    fn give_up(&self, error: Error) -> Error {
        let is_reverted = self.entry.is_at(PENDING);
        match (recover::abandon(self.entry.journal, &self.applied), error) {
            (Ok(()), error) if is_reverted => error,
            (Ok(()), Error::Conflict(path)) => Error::System(format!(
                "{path} was changed by someone else and is kept; the rest was removed, with no undo"
            )),
            (Ok(()), error) => {
                Error::System(format!("{error}; the rest was removed, with no undo"))
            }
            (Err(second), Error::Conflict(path)) => {
                Error::System(format!("{path} was changed by someone else; then {second}"))
            }
            (Err(second), error) => Error::System(format!("{error}; then {second}")),
        }
    }
}

fn tolerate(kinds: &[ErrorKind], outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if kinds.contains(&error.kind()) { Ok(()) } else { Err(error) })
}
