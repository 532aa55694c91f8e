//! The operations that stage changes. Each stages all that it should, or nothing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard};

use super::{Content, MAX_CHANGES, Node, Staged, Transaction, too_many_changes};
use crate::disk::{Attributes, Kind, Spot};
use crate::gate::{LastLink, parse};
use crate::spool::Extents;
use crate::{Error, OpenFile, Result, WritablePath, os};

/// The longest name that common filesystems take.
const MAX_NAME_BYTES: usize = 255;

type Changes = Vec<(WritablePath, Node)>;

/// A file's new contents, gathered in pieces.
#[derive(Debug)]
pub struct Writer {
    transaction: Arc<Transaction>,
    path: String,
    extents: Extents,
}

impl Writer {
    /// Appends bytes.
    pub fn append(&mut self, data: &[u8]) -> Result<()> {
        self.transaction.spool.append(&mut self.extents, data)
    }

    /// Appends a range of an open file.
    pub fn append_from(&mut self, source: &OpenFile, offset: u64, length: u64) -> Result<()> {
        self.transaction.append_range(
            &mut self.extents,
            source,
            offset..offset.saturating_add(length),
        )
    }

    /// Stages what was appended, and starts again from nothing.
    pub fn finish(&mut self) -> Result<()> {
        self.transaction.stage_file(&self.path, std::mem::take(&mut self.extents))
    }
}

impl Transaction {
    /// Stages a file's new contents and its missing parents.
    pub fn write(&self, path: &str, data: &[u8]) -> Result<()> {
        let mut staged = self.staging()?;
        let (mut changes, path, attributes) = self.prepare_file(&staged, path)?;
        let mut extents = Extents::default();
        self.spool.append(&mut extents, data)?;
        changes.push((path, Node::File(Content::Staged(extents.into()), attributes)));
        staged.set(changes)
    }

    /// Starts a file's new contents. What would refuse them refuses now.
    pub fn create(self: &Arc<Self>, path: &str) -> Result<Writer> {
        self.prepare_file(&*self.staging()?, path)?;
        Ok(Writer { transaction: self.clone(), path: path.to_owned(), extents: Extents::default() })
    }

    fn stage_file(&self, path: &str, extents: Extents) -> Result<()> {
        let mut staged = self.staging()?;
        let (mut changes, path, attributes) = self.prepare_file(&staged, path)?;
        changes.push((path, Node::File(Content::Staged(extents.into()), attributes)));
        staged.set(changes)
    }

    /// The parents to make for a file, its resolved path, and the attributes that it keeps.
    fn prepare_file(
        &self,
        staged: &Staged,
        text: &str,
    ) -> Result<(Changes, WritablePath, Option<Attributes>)> {
        let path = self.admit_write(staged, &self.parse(text)?, LastLink::Follow)?;
        match self.node_at(staged, &path)? {
            Node::Absent if text.ends_with('/') => {
                Err(Error::Invalid(format!("{text} names a directory, not a file")))
            }
            Node::Absent => Ok((self.missing_parents(staged, &path)?, path, None)),
            Node::File(content, attributes) => {
                let has_no_write_bit =
                    attributes.is_some_and(|attributes| attributes.mode & 0o222 == 0);
                if has_no_write_bit
                    || matches!(&content, Content::Disk(source) if !may_write(source))
                {
                    let path = self.show(&path);
                    return Err(Error::Invalid(format!(
                        "{path} is read-only; its mode must change first"
                    )));
                }
                Ok((Vec::new(), path, attributes))
            }
            other => Err(self.not_a("file", &path, &other)),
        }
    }

    /// Stages a directory and its missing parents.
    pub fn create_directory(&self, path: &str) -> Result<()> {
        let mut staged = self.staging()?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Follow)?;
        match self.node_at(&staged, &path)? {
            Node::Directory(_) => Ok(()),
            Node::Absent => {
                let mut changes = self.missing_parents(&staged, &path)?;
                changes.push((
                    self.admit_as(path.to_path_buf(), Kind::Directory)?,
                    Node::Directory(None),
                ));
                staged.set(changes)
            }
            _ => Err(Error::AlreadyExists(self.show(&path))),
        }
    }

    /// Stages the removal of a file, link or directory.
    pub fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        let mut staged = self.staging()?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Keep)?;
        let is_directory = matches!(self.node_at(&staged, &path)?, Node::Directory(_));
        if is_directory && !recursive && !self.children(&staged, &path)?.is_empty() {
            return Err(Error::Invalid(format!(
                "{} is a directory that is not empty",
                self.show(&path)
            )));
        }
        let tree = self.tree(&staged, &path)?;
        staged.set(tree.into_iter().map(|(path, _)| (path, Node::Absent)).collect())
    }

    /// Stages the move of a file, link or directory to a path where nothing is.
    pub fn rename(&self, source: &str, destination: &str) -> Result<()> {
        let mut staged = self.staging()?;
        let source = self.admit_write(&staged, &self.parse(source)?, LastLink::Keep)?;
        let named = self.parse(destination)?;
        let mut destination = self.admit_write(&staged, &named, LastLink::Keep)?;
        // A move may change no more than how a name is composed.
        if let Some(name) = named.file_name().filter(|_| *destination == *source) {
            destination = self.admit_as(source.with_file_name(name), Kind::File)?;
        }
        let tree = self.tree(&staged, &source)?;
        let mut changes = self.prepare_vacant(&staged, &destination)?;
        if destination.starts_with(&*source) {
            return Err(Error::Invalid(format!("{} cannot move into itself", self.show(&source))));
        }
        for (old, node) in tree {
            let inner = old.strip_prefix(&*source).unwrap_or(&old).components();
            let new: PathBuf = destination.components().chain(inner).collect();
            self.judge_move(&old, &new, &node)?;
            changes.push((self.admit_as(new, node.kind().unwrap_or(Kind::File))?, node));
            changes.push((old, Node::Absent));
        }
        staged.set(changes)
    }

    /// Stages new permission bits.
    pub fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        if mode > 0o777 {
            return Err(Error::Invalid(format!("a mode is at most 777 in octal, not {mode:o}")));
        }
        let mut staged = self.staging()?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Follow)?;
        let changed = |old: Option<Attributes>| {
            Some(Attributes { mode, owner: old.and_then(|old| old.owner) })
        };
        let node = match self.node_at(&staged, &path)? {
            Node::File(content, old) => Node::File(content, changed(old)),
            Node::Directory(old) => Node::Directory(changed(old)),
            other => return Err(self.not_a("file", &path, &other)),
        };
        staged.set(vec![(path, node)])
    }

    /// Gives a time to a file, directory or link that this call has staged.
    pub fn set_modified(&self, path: &str, modified_ns: i64) -> Result<()> {
        let mut staged = self.staging()?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Keep)?;
        if staged.node(&path).and_then(Node::kind).is_none() {
            let path = self.show(&path);
            return Err(Error::Invalid(format!(
                "{path} can get a time only from a call that writes it"
            )));
        }
        staged.times.insert(path.to_path_buf(), modified_ns);
        Ok(())
    }

    /// Keeps out of the history the contents that this call gives a file and, with `also_old`, those
    /// that the file has now.
    pub fn keep_secret(&self, path: &str, also_old: bool) -> Result<()> {
        let mut staged = self.staging()?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Follow)?;
        if staged.node(&path).is_none() {
            return Err(Error::Invalid(format!("this call has not written {}", self.show(&path))));
        }
        staged.secrets.insert(path.to_path_buf(), also_old);
        Ok(())
    }

    /// Stages a symbolic link.
    pub fn symlink(&self, target: &str, path: &str) -> Result<()> {
        let mut staged = self.staging()?;
        let target = parse(target)?;
        let path = self.admit_write(&staged, &self.parse(path)?, LastLink::Keep)?;
        self.admit_read(&staged, &path.with_file_name(&target), LastLink::Follow)?;
        let mut changes = self.prepare_vacant(&staged, &path)?;
        changes.push((self.admit_as(path.to_path_buf(), Kind::Symlink)?, Node::Symlink(target)));
        staged.set(changes)
    }

    fn staging(&self) -> Result<MutexGuard<'_, Staged>> {
        let staged = self.staged();
        // Undoing is not itself a change in the history, so a write beside it could never be undone.
        if staged.replays_history() {
            return Err(Error::Invalid(
                "a call that undoes or redoes can write nothing else".to_owned(),
            ));
        }
        Ok(staged)
    }

    fn prepare_vacant(&self, staged: &Staged, path: &Path) -> Result<Changes> {
        match self.node_at(staged, path)? {
            Node::Absent => self.missing_parents(staged, path),
            _ => Err(Error::AlreadyExists(self.show(path))),
        }
    }

    /// The directories to make so that something new can be at `path`.
    pub(crate) fn missing_parents(&self, staged: &Staged, path: &Path) -> Result<Changes> {
        if path.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            let path = self.show(path);
            return Err(Error::Limit(format!("{path}: a name has at most {MAX_NAME_BYTES} bytes")));
        }
        let mut changes = Vec::new();
        for parent in path.ancestors().skip(1) {
            match self.node_at(staged, parent)? {
                Node::Directory(_) => break,
                Node::Absent => {
                    changes.push((
                        self.admit_as(parent.to_owned(), Kind::Directory)?,
                        Node::Directory(None),
                    ));
                }
                other => return Err(self.not_a("directory", parent, &other)),
            }
        }
        Ok(changes)
    }

    /// `root` and everything below it, all of which must be writable.
    pub(crate) fn tree(&self, staged: &Staged, root: &Path) -> Result<Changes> {
        if self.rules.places().workspace.starts_with(root) {
            return Err(Error::Invalid(
                "the workspace itself cannot be moved or removed".to_owned(),
            ));
        }
        let mut tree = Vec::new();
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            let node = self.node_at(staged, &path)?;
            let kind = match node {
                Node::Absent => return Err(Error::NotFound(self.show(&path))),
                Node::Directory(_) => {
                    pending.extend(self.children(staged, &path)?.into_keys());
                    Kind::Directory
                }
                // Taking a link away needs no more than taking a file away.
                Node::File(..) | Node::Symlink(_) => Kind::File,
            };
            tree.push((self.admit_as(path, kind)?, node));
            if tree.len() > MAX_CHANGES {
                return Err(too_many_changes());
            }
        }
        Ok(tree)
    }
}

/// Whether the system lets this user write a file. Replacing it by a rename would not ask.
fn may_write(path: &Path) -> bool {
    !Spot::at(path).is_ok_and(|spot| os::forbids_writing(&spot.parent, &spot.name))
}
