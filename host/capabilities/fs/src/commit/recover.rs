//! Ending a commit that was cut short, so that its files are all old or all new.
//!
//! Recovery can itself be cut short and run again. It restores only contents that match their digest,
//! leaves alone whatever someone has saved since, and keeps any old contents that it cannot put back.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use cap_fs_ext::DirExt;

use super::apply::Transition;
use super::durable::sync_names;
use super::journal::{Entry, FINISHING, PENDING, WRITING};
use super::swap::{self, Expected};
use super::{notices, tolerate};
use crate::disk::{self, Attributes, Kind, Spot};
use crate::history::{Direction, merge};
use crate::record::{Folder, State, Step, StoredRecord};
use crate::{Error, OpenFile, Result, os, replace_private};

/// How the name of a record starts that could not be settled.
const UNSETTLED: &str = "unsettled";
/// The same for one whose workspace was not where it had been.
const MOVED: &str = "moved";

/// Errors that mean that someone has changed the path since, whose work then stays.
const LATER_WORK: [ErrorKind; 3] =
    [ErrorKind::AlreadyExists, ErrorKind::DirectoryNotEmpty, ErrorKind::NotFound];

/// How often a merge is made anew for a file that is being saved again and again.
const MERGE_ATTEMPTS: usize = 4;

/// A record in the journal of which some steps may have been applied and others not.
pub(crate) struct Unfinished {
    path: PathBuf,
    /// It stays the same as the record goes through its stages.
    pub inode: u64,
}

impl Unfinished {
    pub fn find(journal: &Path) -> Option<Self> {
        [PENDING, FINISHING]
            .into_iter()
            .map(|name| journal.join(name))
            .find_map(|path| Some(Self { inode: os::change_mark(&path.metadata().ok()?).0, path }))
    }

    /// Whether it can leave this workspace half changed.
    pub fn bears_on(&self, workspace: &Path) -> bool {
        StoredRecord::open(&self.path).is_ok_and(|StoredRecord { record, .. }| {
            record.steps.len() > 1
                && record.steps.iter().any(|step| step.path.starts_with(workspace))
        })
    }
}

/// Ends whatever commit a dead process left in the journal. The caller holds the lock.
pub(crate) fn settle(journal: &Path) -> Result<()> {
    end(journal, None)
}

/// Ends a commit of this process that has failed after applying these steps.
pub(super) fn abandon(journal: &Path, applied: &[bool]) -> Result<()> {
    end(journal, Some(applied))
}

fn end(journal: &Path, applied: Option<&[bool]>) -> Result<()> {
    let _ = fs::remove_file(journal.join(WRITING));
    for stage in [PENDING, FINISHING] {
        let path = journal.join(stage);
        match StoredRecord::open(&path) {
            Ok(stored) => end_record(&stored, journal, stage, applied)?,
            Err(Error::NotFound(_)) => {}
            Err(damaged @ Error::Unreadable(_)) => {
                let error = unsettled(damaged, &set_aside(&path, UNSETTLED, None)?);
                report(journal, None, error, applied)?;
            }
            Err(other) => return Err(other),
        }
    }
    Ok(())
}

/// A record that cannot be settled must not block every later commit, but it may hold the only copy
/// of a file, so it is set aside and not removed.
fn end_record(
    stored: &StoredRecord,
    journal: &Path,
    stage: &'static str,
    applied: Option<&[bool]>,
) -> Result<()> {
    let (record, entry) = (&stored.record, Entry::new(&stored.record, journal, stage));
    let workspace = record.workspace.as_ref().map(|folder| &*folder.path);
    let report = |error| report(journal, workspace, error, applied);
    if let Some(moved) = record.workspace.as_ref().filter(|folder| !folder.is_in_place()) {
        let kept = set_aside(&entry.path(), MOVED, Some(stored))?;
        let cause =
            format!("{} has been moved, and a call in its new place goes on", moved.path.display());
        return report(unsettled(cause, &kept));
    }
    let outcome = match stage {
        PENDING => revert(stored, &entry, applied),
        _ => finish(&entry).map(|()| None),
    };
    match outcome.and_then(|left| sync_names(paths(&record.steps)).map(|()| left)) {
        Err(error) => report(unsettled(error, &set_aside(&entry.path(), UNSETTLED, Some(stored))?)),
        Ok(Some(path)) => {
            let kept = set_aside(&entry.path(), UNSETTLED, Some(stored))?;
            report(unsettled(format!("{} has changed since", path.display()), &kept))
        }
        Ok(None) => {
            fs::remove_file(entry.path()).map_err(|error| Error::io(journal.display(), error))
        }
    }
}

/// A commit's own call fails with the error. After a crash, the workspace's next call passes it on.
fn report(
    journal: &Path,
    workspace: Option<&Path>,
    error: Error,
    applied: Option<&[bool]>,
) -> Result<()> {
    if applied.is_some() {
        return Err(error);
    }
    tracing::warn!("{error}");
    notices::leave(journal, workspace, error.to_string());
    Ok(())
}

fn paths(steps: &[Step]) -> Vec<&Path> {
    steps.iter().flat_map(Step::paths).collect()
}

fn unsettled(cause: impl std::fmt::Display, kept: &Path) -> Error {
    Error::System(format!(
        "a commit that was cut short could not be taken back whole ({cause}); its old contents are in {}",
        kept.display()
    ))
}

/// Renames a record, and writes beside it, as plain files, the old contents that are not on disk.
/// Gives the folder of those files if there are any, else the record.
fn set_aside(path: &Path, prefix: &str, stored: Option<&StoredRecord>) -> Result<PathBuf> {
    let aside = path.with_file_name(format!("{prefix}-{}", disk::nanoseconds(SystemTime::now())));
    fs::rename(path, &aside).map_err(|error| Error::io(path.display(), error))?;
    let (folder, mut are_whole) = (aside.with_extension("old"), true);
    for step in stored.iter().flat_map(|stored| &stored.record.steps) {
        let saved = stored.and_then(|stored| stored.saved(step));
        if let Some(saved) = saved.filter(|_| !is_in_state(&step.path, &step.before)) {
            let names = step.path.components().filter(|name| matches!(name, Component::Normal(_)));
            let copy: PathBuf = folder.components().chain(names).collect();
            are_whole &= replace_private(&copy, |file| saved.copy_to(file)).is_ok();
        }
    }
    Ok(if are_whole && folder.exists() { folder } else { aside })
}

/// Settles the commits that were cut short in this workspace while it had another name. `lock` is
/// called if there is one.
pub(crate) fn reclaim<L>(
    journal: &Path,
    workspace: &Path,
    lock: impl Fn() -> Result<L>,
) -> Result<()> {
    let names = fs::read_dir(journal).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_moved = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with(MOVED.as_bytes()) && path.extension().is_none()
    };
    for path in names.filter(is_moved) {
        let (Ok(mut stored), Some(here)) = (StoredRecord::open(&path), Folder::at(workspace))
        else {
            continue;
        };
        let is_here = |old: &Folder| (old.inode, old.created_ns) == (here.inode, here.created_ns);
        let Some(old) = stored.record.workspace.take().filter(is_here) else { continue };
        for Step { path, moved_from, .. } in &mut stored.record.steps {
            for path in moved_from.iter_mut().map(|origin| &mut origin.path).chain([path]) {
                if let Ok(inside) = path.strip_prefix(&old.path) {
                    *path = workspace.join(inside);
                }
            }
        }
        let _lock = lock()?;
        // Another server may have been first.
        if fs::rename(&path, journal.join(PENDING)).is_ok() {
            let _ = fs::remove_dir_all(path.with_extension("old"));
            end_record(&stored, journal, PENDING, None)?;
        }
    }
    Ok(())
}

fn is_in_state(path: &Path, state: &State) -> bool {
    let is_at = |spot: Spot| Expected::state(state).is_at((&spot.parent, &spot.name));
    Spot::at(path).and_then(is_at).unwrap_or(false)
}

/// Takes back the steps that were applied. Gives a path at which someone's later work prevents that,
/// if there is one.
fn revert<'a>(
    stored: &'a StoredRecord,
    entry: &Entry<'_>,
    applied: Option<&[bool]>,
) -> io::Result<Option<&'a Path>> {
    let (mut outcome, mut left) = (Ok(()), None);
    for (at, step) in stored.record.steps.iter().enumerate().rev() {
        let marker = entry.in_place_marker(&step.path);
        let is_torn =
            marker.exists() && (applied.is_some() || could_be_torn(stored, step, &marker));
        if !is_torn {
            let _ = fs::remove_file(marker);
        }
        let is_ours = is_torn || applied.is_none_or(|applied| applied[at]);
        let reverted = clear_temporaries(entry, at, step).and_then(|is_back| {
            if is_back || !is_ours {
                Ok(true)
            } else if is_torn || is_in_state(&step.path, &step.after) {
                match revert_step(stored, entry, step, is_torn) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                        remove_beside(step, entry.record.temporary.as_ref());
                        merge_back(stored, entry, step)
                    }
                    reverted => reverted.map(|()| true),
                }
            } else {
                Ok(is_in_state(&step.path, &step.before) || merge_back(stored, entry, step)?)
            }
        });
        let is_stranded = step.moved_from.as_ref().is_some_and(|origin| {
            is_ours && step.path.is_file() && !is_in_state(&origin.path, &step.after)
        });
        let is_file =
            step.saved_at.is_some() || step.after.kind() == Some(Kind::File) && step.path.exists();
        if is_stranded || is_file && step.moved_from.is_none() && !matches!(reverted, Ok(true)) {
            left = Some(&*step.path);
        }
        outcome = outcome.and(tolerate(&LATER_WORK, reverted.map(drop)));
        remove_beside(step, entry.record.temporary.as_ref());
    }
    outcome.map(|()| left)
}

/// Whether each byte of a file is the old or the new one of its place, as after a write in place that
/// was cut short. A power cut can leave zeros where the file grew.
fn could_be_torn(stored: &StoredRecord, step: &Step, marker: &Path) -> bool {
    const PIECE_BYTES: usize = 1 << 20;
    let open = |path: &Path| {
        let file = fs::File::open(path).ok()?;
        Some(OpenFile::on_disk("", file.try_clone().ok()?, 0, file.metadata().ok()?.len()))
    };
    let (Some(now), Some(new), Some(old)) = (open(&step.path), open(marker), stored.saved(step))
    else {
        return false;
    };
    let is_mixed = |offset: u64| {
        let [now, new, old] =
            [&now, &new, &old].map(|file| file.read_at(offset, PIECE_BYTES).unwrap_or_default());
        let is_either = |(at, byte): (usize, &u8)| {
            new.get(at) == Some(byte) || old.get(at).unwrap_or(&0) == byte
        };
        now.iter().enumerate().all(is_either)
    };
    (now.size() == new.size() || (old.size()..=new.size().max(old.size())).contains(&now.size()))
        && (0..now.size()).step_by(PIECE_BYTES).all(is_mixed)
}

/// Takes a step out of a text that someone has changed elsewhere since. Gives whether it could.
fn merge_back(stored: &StoredRecord, entry: &Entry<'_>, step: &Step) -> io::Result<bool> {
    for _ in 0..MERGE_ATTEMPTS {
        let Ok((file, status)) = Spot::at(&step.path).and_then(|spot| spot.open()) else { break };
        let current = OpenFile::on_disk("", file, 0, status.metadata.size);
        let state = |file: &OpenFile| {
            let attributes = Some(status.attributes);
            io::Result::Ok(State::File { size: file.size(), sha256: file.digest()?, attributes })
        };
        let now = state(&current)?;
        let Some(merged) = merge::around(stored, step, Direction::Undo, &current) else { break };
        let (from, to) = (Expected::state(&now), &state(&merged)?);
        let temporary = entry.record.temporary.clone().into();
        let back = Transition { path: &step.path, from, to, temporary, entry };
        match if back.writes() { back.write(&merged) } else { Ok(()) } {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                remove_beside(step, &back.temporary)
            }
            written => return written.map(|()| true),
        }
    }
    Ok(false)
}

fn revert_step(
    stored: &StoredRecord,
    entry: &Entry<'_>,
    step: &Step,
    is_torn: bool,
) -> io::Result<()> {
    let (from, temporary) = (Expected::state(&step.after), entry.record.temporary.clone().into());
    // A folder that the commit made and sealed must let its files out again.
    let opened =
        step.after.attributes().map(|sealed| Attributes { mode: sealed.mode | 0o700, ..sealed });
    let opened = State::Directory { attributes: opened };
    let is_made = step.before == State::Directory { attributes: None };
    let back = Transition {
        path: &step.path,
        from,
        to: if is_made { &opened } else { &step.before },
        temporary,
        entry,
    };
    match &step.moved_from {
        Some(origin) if disk::status(&origin.path)?.is_none() => {
            Transition { path: &origin.path, ..back }.move_from(&step.path, Some(origin.attributes))
        }
        // Something else has taken the old name, so the moved file is the only copy.
        Some(origin) if !is_in_state(&origin.path, &step.after) => Ok(()),
        _ if !back.writes() => back.alter(),
        _ if step.saved_at.is_none() => Ok(()),
        _ => match stored.old_contents(step) {
            Some(old) if is_torn => back.publish(&old, false),
            Some(old) => back.write(&old),
            None => {
                Err(io::Error::other(format!("the copy of {} is damaged", step.path.display())))
            }
        },
    }
}

fn remove_beside(step: &Step, name: &std::ffi::OsStr) {
    for spot in step.paths().filter_map(|path| Spot::at(path).ok()) {
        let _ = spot.parent.remove_file_or_symlink(name);
    }
}

/// Removes a step's temporary files. One of them may be the old file, with a save that nobody has
/// looked at yet, and that goes back to its place. Gives whether it did.
fn clear_temporaries(entry: &Entry<'_>, at: usize, step: &Step) -> io::Result<bool> {
    remove_beside(step, entry.record.temporary.as_ref());
    let (temporary, from) = (entry.temporary(at), Expected::state(&step.after));
    let is_displaced = |spot: &Spot| {
        if step.before == State::Absent || disk::status_in(&spot.parent, &temporary)?.is_none() {
            return Ok(false);
        }
        if step.after == State::Absent || !from.is_at((&spot.parent, &spot.name))? {
            return from.is_at((&spot.parent, &spot.name));
        }
        // What is only the start of the new contents is a new file that was not finished.
        let (file, status) = disk::open_file(&spot.parent, &temporary)?;
        let start = |file| OpenFile::on_disk("", file, 0, status.metadata.size).digest().ok();
        io::Result::Ok(start(file) != start(spot.open()?.0))
    };
    let mut is_back = false;
    if let Ok(spot) = Spot::at(&step.path)
        && is_displaced(&spot)?
    {
        let published = swap::publish(&spot, &temporary, from);
        is_back = published.is_ok();
        tolerate(&LATER_WORK, published)?;
    }
    remove_beside(step, &temporary);
    Ok(is_back)
}

/// Completes a record that is past the point where it could be reverted. Only removals and the modes
/// of directories can be left. A file that is newer than the record is someone's later work.
fn finish(entry: &Entry<'_>) -> io::Result<()> {
    let steps = &entry.record.steps;
    let is_left = |(_, step): &(usize, &Step)| match (&step.before, &step.after) {
        (State::File { .. }, State::Absent) => step.saved_at.is_none(),
        (State::Directory { .. }, _) | (State::Symlink { .. }, State::Absent) => true,
        _ => false,
    };
    let finish_step = |(at, step): (usize, &Step)| {
        let was_displaced = clear_temporaries(entry, at, step)?;
        let is_planned = |found: &disk::Status| {
            let time_ns =
                if was_displaced { found.metadata.modified_ns } else { found.identity.changed_ns };
            Some(found.metadata.kind) == step.before.kind()
                && (time_ns / 1_000_000 <= entry.record.time_ms as i64
                    || found.metadata.kind == Kind::Directory)
        };
        let Some(status) = disk::status(&step.path)?.filter(is_planned) else { return Ok(()) };
        let from = Expected { state: &step.before, found: Some(disk::Sighting::now(status)) };
        let temporary = entry.temporary(at);
        tolerate(
            &LATER_WORK,
            Transition { path: &step.path, from, to: &step.after, temporary, entry }.alter(),
        )
    };
    let made = steps.iter().rposition(|step| step.before == State::Absent);
    let rest = steps.iter().enumerate().skip(made.map_or(0, |last| last + 1));
    rest.filter(is_left).map(finish_step).fold(Ok(()), io::Result::and)
}
