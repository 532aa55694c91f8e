//! Staging the steps of one recorded change, backwards or forwards, over what is there now.

use std::fs::File;
use std::path::Path;

use super::{Direction, merge};
use crate::disk::Kind;
use crate::gate::LastLink;
use crate::record::{Origin, State, Step, StoredRecord};
use crate::transaction::{Content, Node, Staged};
use crate::{Error, OpenFile, Result, Transaction, WritablePath};

/// One change being undone or redone, on a copy of what is staged.
pub(super) struct Replay<'a> {
    files: &'a Transaction,
    stored: &'a StoredRecord,
    id: u64,
    direction: Direction,
    force: bool,
    pub staged: Staged,
    pub merged: Vec<String>,
    pub replaced: Vec<String>,
}

/// Why a step was not staged.
enum Stop {
    /// Later work is in the way, as this sentence says.
    Blocked(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Progress = std::result::Result<(), Stop>;

impl<'a> Replay<'a> {
    pub fn new(
        files: &'a Transaction,
        staged: Staged,
        stored: &'a StoredRecord,
        id: u64,
        direction: Direction,
        force: bool,
    ) -> Self {
        Self {
            files,
            stored,
            id,
            direction,
            force,
            staged,
            merged: Vec::new(),
            replaced: Vec::new(),
        }
    }

    /// Stages every step, or gives the sentence that says what is in the way.
    pub fn run(&mut self) -> Result<Option<String>> {
        let mut steps = self.stored.record.steps.iter();
        let outcome = match self.direction {
            Direction::Undo => steps.rev().try_for_each(|step| self.step(step)),
            Direction::Redo => steps.try_for_each(|step| self.step(step)),
        };
        match outcome {
            Ok(()) => Ok(None),
            Err(Stop::Blocked(sentence)) => Ok(Some(sentence)),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    /// A step's two ends, in the order in which this replay passes them.
    fn ends<T>(&self, before: T, after: T) -> (T, T) {
        if self.direction == Direction::Undo { (after, before) } else { (before, after) }
    }

    fn step(&mut self, step: &Step) -> Progress {
        if let Some(origin) = &step.moved_from {
            return self.move_file(step, origin);
        }
        let (from, to) = self.ends(&step.before, &step.after);
        let (path, current) = self.look(&step.path)?;
        match (from, to, current) {
            // A mode can be set whatever the contents are, and is moot for what has gone.
            (State::File { .. }, _, Node::File(content, _)) if from.has_contents_of(to) => {
                self.put(path, Node::File(content, to.attributes()))
            }
            (State::Directory { .. }, State::Directory { attributes }, Node::Directory(_)) => {
                self.put(path, Node::Directory(*attributes))
            }
            _ if from.has_contents_of(to) => Ok(()),
            // A directory that holds other things by now stays.
            (State::Directory { .. }, _, Node::Directory(_))
                if self.files.children(&self.staged, &path)?.is_empty() =>
            {
                self.put(path, Node::Absent)
            }
            (State::Directory { .. }, ..) => Ok(()),
            (.., current) => self.replace(step, path, current),
        }
    }

    /// Gives a path other contents, or makes or removes it.
    fn replace(&mut self, step: &Step, path: WritablePath, current: Node) -> Progress {
        let (from, to) = self.ends(&step.before, &step.after);
        let is_as_left = self.is(&path, &current, from)?;
        if !is_as_left && self.is(&path, &current, to)? {
            return Ok(());
        }
        let mut attributes = to.attributes();
        if let Node::File(content, now) = &current {
            let was_writable = from.mode().is_none_or(|left| left & 0o222 != 0);
            if was_writable && now.is_some_and(|now| now.mode & 0o222 == 0) {
                self.obstacle(&path, "has been made read-only since")?;
            }
            // A mode that the change did not touch stays as it is now.
            if from.mode() == to.mode() {
                attributes = *now;
            }
            if is_as_left {
                self.keep_for_redo(step, &path, content);
            } else if let Some(merged) = self.merge(step, &path, content)? {
                self.merged.push(self.files.show(&path));
                return self.put(path, Node::File(merged, attributes));
            }
        }
        if !is_as_left {
            self.clear(&path, &current)?;
        }
        let (kind, node) = match to {
            State::Absent => (Kind::File, Node::Absent),
            State::Symlink { target } => (Kind::File, Node::Symlink(target.clone())),
            State::Directory { .. } => (Kind::Directory, Node::Directory(attributes)),
            State::File { .. } => (Kind::File, Node::File(self.contents(step, to)?, attributes)),
        };
        self.put(self.files.admit_as(path.to_path_buf(), kind)?, node)
    }

    /// A file that has been edited since it moved takes its edits along.
    fn move_file(&mut self, step: &Step, origin: &Origin) -> Progress {
        let (from, to) = self.ends(&origin.path, &step.path);
        let (left, attributes) = self.ends(Some(origin.attributes), step.after.attributes());
        let ((from, moved), (to, there)) = (self.look(from)?, self.look(to)?);
        let Node::File(content, now) = &moved else {
            if self.is(&to, &there, &step.after)? {
                return Ok(());
            }
            // Force cannot bring back a file that is gone, but it gets past it.
            if self.force {
                self.merged.push(self.files.show(&from));
                return Ok(());
            }
            return self.obstacle(&from, "has been removed since");
        };
        if !self.is(&from, &moved, &step.after)? {
            self.merged.push(self.files.show(&to));
        }
        self.files.judge_move(&from, &to, &moved)?;
        if there.kind().is_some() {
            self.clear(&to, &there)?;
        }
        let attributes = if left == attributes { *now } else { attributes };
        self.put(to, Node::File(content.clone(), attributes))?;
        self.put(from, Node::Absent)
    }

    /// Passes a recorded path through the gate, and gives what is there now.
    fn look(&self, recorded: &Path) -> Result<(WritablePath, Node)> {
        let path = self.files.admit_write(&self.staged, recorded, LastLink::Keep)?;
        if *path != *recorded {
            let (recorded, path) = (self.files.show(recorded), self.files.show(&path));
            return Err(Error::Invalid(format!(
                "{recorded} has changed since: it leads to {path}"
            )));
        }
        let node = self.files.node_at(&self.staged, &path)?;
        Ok((path, node))
    }

    fn is(&self, path: &Path, node: &Node, state: &State) -> Result<bool> {
        Ok(match (node, state) {
            (Node::File(content, _), State::File { .. }) => {
                state.is_content_of(&self.files.open_content(path, content)?)
            }
            (Node::Symlink(now), State::Symlink { target }) => now == target,
            _ => node.kind() == state.kind(),
        })
    }

    /// Stops at later work, unless the replay is forced.
    fn obstacle(&mut self, path: &Path, what: &str) -> Progress {
        let (path, id) = (self.files.show(path), self.id);
        if !self.force {
            let verb = if self.direction == Direction::Undo { "undone" } else { "redone" };
            return Err(Stop::Blocked(format!("{path} {what}, so change {id} cannot be {verb}")));
        }
        if self.replaced.last() != Some(&path) {
            self.replaced.push(path);
        }
        Ok(())
    }

    /// Makes way where later work is.
    fn clear(&mut self, path: &Path, current: &Node) -> Progress {
        self.obstacle(path, "has changed since")?;
        if let Node::Directory(_) = current {
            let tree = self.files.tree(&self.staged, path)?;
            self.staged.set(tree.into_iter().map(|(path, _)| (path, Node::Absent)).collect())?;
        }
        Ok(())
    }

    fn put(&mut self, path: WritablePath, node: Node) -> Progress {
        let mut changes = match node {
            Node::Absent => Vec::new(),
            _ => self.files.missing_parents(&self.staged, &path)?,
        };
        changes.push((path, node));
        Ok(self.staged.set(changes)?)
    }

    fn merge(&self, step: &Step, path: &Path, current: &Content) -> Result<Option<Content>> {
        let current = self.files.open_content(path, current)?;
        let merged = merge::around(self.stored, step, self.direction, &current);
        merged.map(|merged| self.files.spooled(&merged)).transpose()
    }

    /// The contents of the state `to`, at the far end of a step.
    fn contents(&self, step: &Step, to: &State) -> Result<Content> {
        let saved = match (self.direction, to) {
            (Direction::Redo, State::File { size, sha256, .. }) => {
                if let Some(new) = self.stored.new_contents(step) {
                    return self.files.spooled(&OpenFile::in_memory(new));
                }
                let file = File::open(self.files.store.redo_directory(self.id).join(sha256)).ok();
                let file = file.map(|file| OpenFile::on_disk("the history", file, 0, *size));
                file.filter(|file| to.is_content_of(file))
            }
            _ => self.stored.old_contents(step),
        };
        let (path, id) = (self.files.show(&step.path), self.id);
        match saved {
            Some(file) => self.files.spooled(&file),
            None if step.secret => Err(Error::Invalid(format!(
                "{path} holds a secret, so the history has no copy of it for change {id}"
            ))),
            None if self.direction == Direction::Redo => Err(Error::Invalid(format!(
                "the history has no whole copy of {path} as change {id} left it"
            ))),
            None => Err(Error::Unreadable(format!(
                "the history's copy of {path} for change {id} is missing or damaged"
            ))),
        }
    }

    /// Notes the contents that an undo takes away, unless the record can make them again.
    fn keep_for_redo(&mut self, step: &Step, path: &Path, content: &Content) {
        match (self.direction, &step.after) {
            (Direction::Undo, _) if step.secret => {
                // The file may be on disk under the name that a later change gave it.
                let on_disk = if let Content::Disk(source) = content { source } else { path };
                self.staged.secrets.insert(on_disk.into(), true);
            }
            (Direction::Undo, State::File { sha256, .. }) if step.delta.is_none() => {
                let copy = (path.to_owned(), content.clone());
                self.staged.redo_copies.insert((self.id, sha256.clone()), copy);
            }
            _ => {}
        }
    }
}
