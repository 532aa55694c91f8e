//! Listing, undoing and redoing committed changes.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use toolcell_policy::Access;

use crate::disk::Kind;
use crate::gate::LastLink;
use crate::record::{State, Step, StoredRecord};
use crate::transaction::{Content, Node, Staged};
use crate::{Error, OpenFile, Result, Transaction, WritablePath, replace_private};

/// One committed call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// Rises with time, within a workspace and session.
    pub id: u64,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The tool that made it.
    pub tool: String,
    /// If it is undone: the id of the commit that undid it.
    pub undone: Option<u64>,
    /// The paths that it touched, as far as the caller may read them.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Undo,
    Redo,
}

impl Transaction {
    /// The history, oldest first. A change of which the grant can see no path is left out.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes: BTreeMap<u64, Change> = BTreeMap::new();
        for id in self.store.ids() {
            self.interrupt.check()?;
            let record = match StoredRecord::open(&self.store.record_path(id)) {
                Ok(stored) => stored.record,
                // It has been pruned just now, or is damaged. Neither should cost the rest.
                Err(error) => {
                    tracing::warn!("{error}");
                    continue;
                }
            };
            let undone = record.undoes.iter().map(|target| (target, Some(id)));
            let marks: Vec<_> =
                undone.chain(record.redoes.iter().map(|target| (target, None))).collect();
            for (target, undone) in &marks {
                changes.entry(**target).and_modify(|change| change.undone = *undone);
            }
            let mut paths: Vec<&Path> = record.steps.iter().flat_map(Step::paths).collect();
            paths.retain(|path| self.rules.judge(Access::Read, path, false).is_ok());
            paths.sort_unstable();
            paths.dedup();
            if marks.is_empty() && !paths.is_empty() {
                let paths = paths.into_iter().map(|path| self.show(path)).collect();
                let (time_ms, tool) = (record.time_ms, record.tool.clone());
                changes.insert(id, Change { id, time_ms, tool, undone: None, paths });
            }
        }
        Ok(changes.into_values().collect())
    }

    /// Stages the state from before a change.
    pub fn undo(&self, id: u64) -> Result<()> {
        self.replay(id, Direction::Undo)
    }

    /// Stages an undone change again.
    pub fn redo(&self, id: u64) -> Result<()> {
        self.replay(id, Direction::Redo)
    }

    fn replay(&self, id: u64, direction: Direction) -> Result<()> {
        let no_such_change = || Error::Invalid(format!("the history has no change {id}"));
        let stored = match StoredRecord::open(&self.store.record_path(id)) {
            Err(Error::NotFound(_)) => return Err(no_such_change()),
            opened => opened?,
        };
        let record = &stored.record;
        if !record.undoes.is_empty() || !record.redoes.is_empty() {
            return Err(no_such_change());
        }
        let mut current = self.staged();
        if !current.nodes.is_empty() && !current.replays_history() {
            return Err(Error::Invalid("a call that has written cannot undo or redo".to_owned()));
        }
        let mut replay =
            Replay { files: self, staged: current.clone(), stored: &stored, id, direction };
        match direction {
            Direction::Undo => record.steps.iter().rev().try_for_each(|step| replay.step(step))?,
            Direction::Redo => record.steps.iter().try_for_each(|step| replay.step(step))?,
        }
        let Staged { undoes, redoes, .. } = &mut replay.staged;
        let (marks, opposite) =
            if direction == Direction::Undo { (undoes, redoes) } else { (redoes, undoes) };
        opposite.retain(|&other| other != id);
        marks.push(id);
        *current = replay.staged;
        Ok(())
    }
}

/// One change being undone or redone, on a copy of what is staged.
struct Replay<'a> {
    files: &'a Transaction,
    staged: Staged,
    stored: &'a StoredRecord,
    id: u64,
    direction: Direction,
}

impl Replay<'_> {
    fn step(&mut self, step: &Step) -> Result<()> {
        let undoing = self.direction == Direction::Undo;
        if let Some(origin) = &step.moved_from {
            let (from, to, attributes) = match undoing {
                true => (&step.path, &origin.path, Some(origin.attributes)),
                false => (&origin.path, &step.path, step.after.attributes()),
            };
            let (from, node) = self.expect(from, &step.after)?;
            let (to, _) = self.expect(to, &State::Absent)?;
            let Node::File(content, _) = node else { return Err(self.changed(&from)) };
            self.put(to, Node::File(content, attributes))?;
            return self.put(from, Node::Absent);
        }
        let (from, to) =
            if undoing { (&step.after, &step.before) } else { (&step.before, &step.after) };
        if let (State::Directory { .. }, State::Absent) | (State::Absent, State::Directory { .. }) =
            (from, to)
        {
            return self.directory(&step.path, to);
        }
        let (path, current) = self.expect(&step.path, from)?;
        if let Node::File(_, Some(now)) = &current
            && now.mode & 0o222 == 0
            && from.mode().is_none_or(|left| left & 0o222 != 0)
            && !from.has_contents_of(to)
        {
            let path = self.files.show(&path);
            return Err(Error::Invalid(format!(
                "{path} has been made read-only; its mode must change first"
            )));
        }
        if undoing && !from.has_contents_of(to) {
            self.keep_for_redo(&path, &current, from)?;
        }
        let node = match (to, current) {
            (State::Absent, _) => Node::Absent,
            (State::Symlink { target }, _) => Node::Symlink(target.clone()),
            (State::Directory { attributes }, _) => Node::Directory(*attributes),
            (State::File { sha256, attributes, .. }, current) => match current {
                Node::File(content, _) if from.has_contents_of(to) => {
                    Node::File(content, *attributes)
                }
                // A mode that the change did not touch stays as it is now.
                Node::File(_, now) if from.mode() == to.mode() => {
                    Node::File(self.contents(step, sha256)?, now)
                }
                _ => Node::File(self.contents(step, sha256)?, *attributes),
            },
        };
        self.put(path, node)
    }

    /// Makes or removes a directory. One that holds other things by now, or is there already, stays.
    fn directory(&mut self, path: &Path, to: &State) -> Result<()> {
        let (path, current) = self.look(path)?;
        match (to, current) {
            (State::Absent, Node::Directory(_))
                if self.files.children(&self.staged, &path)?.is_empty() =>
            {
                self.put(path, Node::Absent)
            }
            (State::Directory { attributes }, Node::Absent) => {
                let path = self.files.admit_as(path.to_path_buf(), Kind::Directory)?;
                self.put(path, Node::Directory(*attributes))
            }
            (_, Node::Directory(_) | Node::Absent) => Ok(()),
            _ => Err(self.changed(&path)),
        }
    }

    /// Passes a recorded path through the gate, and gives what is there now.
    fn look(&self, recorded: &Path) -> Result<(WritablePath, Node)> {
        let path = self.files.admit_write(&self.staged, recorded, LastLink::Keep)?;
        if *path != *recorded {
            return Err(self.changed(recorded));
        }
        let node = self.files.node_at(&self.staged, &path)?;
        Ok((path, node))
    }

    /// [`Self::look`], for a path that must be in this state.
    fn expect(&self, recorded: &Path, state: &State) -> Result<(WritablePath, Node)> {
        let (path, node) = self.look(recorded)?;
        let is_as_left = match (&node, state) {
            (Node::File(content, _), State::File { size, sha256, .. }) => {
                let file = self.files.open_content(&path, content)?;
                file.size() == *size && file.digest()? == *sha256
            }
            (Node::Symlink(now), State::Symlink { target }) => now == target,
            _ => node.kind() == state.kind(),
        };
        if is_as_left { Ok((path, node)) } else { Err(self.changed(&path)) }
    }

    fn put(&mut self, path: WritablePath, node: Node) -> Result<()> {
        let mut changes = match node {
            Node::Absent => Vec::new(),
            _ => self.files.missing_parents(&self.staged, &path)?,
        };
        changes.push((path, node));
        self.staged.set(changes)
    }

    /// The saved contents that have this digest.
    fn contents(&self, step: &Step, sha256: &str) -> Result<Content> {
        let saved = match self.direction {
            Direction::Undo => self.stored.saved(step),
            Direction::Redo => {
                let file = File::open(self.files.store.redo_directory(self.id).join(sha256)).ok();
                file.and_then(|file| {
                    let size = file.metadata().ok()?.len();
                    Some(OpenFile::on_disk("the history", file, 0, size))
                })
            }
        };
        match saved {
            Some(file) if file.digest()? == sha256 => self.files.spooled(&file),
            _ => Err(Error::System(format!(
                "the history's copy of {} for change {} is missing or damaged",
                self.files.show(&step.path),
                self.id
            ))),
        }
    }

    /// A record holds only old contents. The new ones are saved when an undo takes them away.
    fn keep_for_redo(&self, path: &Path, current: &Node, state: &State) -> Result<()> {
        let (Node::File(content, _), State::File { sha256, .. }) = (current, state) else {
            return Ok(());
        };
        let directory = self.files.store.redo_directory(self.id);
        let contents = self.files.open_content(path, content)?;
        replace_private(&directory.join(sha256), |file| contents.copy_to(file))
            .map_err(|error| Error::io(directory.display(), error))
    }

    fn changed(&self, path: &Path) -> Error {
        let verb = if self.direction == Direction::Undo { "undone" } else { "redone" };
        let (path, id) = (self.files.show(path), self.id);
        Error::Invalid(format!("{path} has changed since, so change {id} cannot be {verb}"))
    }
}
