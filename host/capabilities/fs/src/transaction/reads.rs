//! The operations that read.

use std::path::Path;

use toolcell_policy::Access;

use super::{Content, Node, Transaction};
use crate::disk::{self, Kind, Metadata};
use crate::gate::LastLink;
use crate::{Error, OpenFile, Result, names};

/// How much of an ignore file or `.editorconfig` is read.
const MAX_CONVENTION_BYTES: usize = 1 << 20;

/// A name or path, and what is there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// A bare name in a listing; a whole path in a walk.
    pub path: String,
    /// What it is.
    pub kind: Kind,
}

/// An `.editorconfig` that bears on some path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Editorconfig {
    /// That path, from this file's directory.
    pub relative_path: String,
    /// The file's contents.
    pub data: Vec<u8>,
}

impl Transaction {
    /// The path with links and `..` resolved, as results show it.
    pub fn resolve(&self, path: &str) -> Result<String> {
        Ok(self.show(&self.readable(path)?))
    }

    /// What is at a path.
    pub fn stat(&self, path: &str, follow_link: bool) -> Result<Metadata> {
        let staged = self.staged();
        let last = if follow_link { LastLink::Follow } else { LastLink::Keep };
        let path = self.admit_read(&staged, &self.parse(path)?, last)?;
        self.metadata_at(&staged, &path)?.ok_or_else(|| Error::NotFound(self.show(&path)))
    }

    /// Where a link points, as it is written.
    pub fn read_link(&self, path: &str) -> Result<String> {
        let staged = self.staged();
        let path = self.admit_read(&staged, &self.parse(path)?, LastLink::Keep)?;
        match self.node_at(&staged, &path)? {
            Node::Symlink(target) => Ok(names::spell(&target).into_owned()),
            other => Err(self.not_a("link", &path, &other)),
        }
    }

    /// A directory's entries, less those that are denied.
    pub fn read_directory(&self, path: &str) -> Result<Vec<Entry>> {
        let staged = self.staged();
        let path = self.admit_read(&staged, &self.parse(path)?, LastLink::Follow)?;
        match self.node_at(&staged, &path)? {
            Node::Directory(_) => {}
            other => return Err(self.not_a("directory", &path, &other)),
        }
        let mut children = self.children(&staged, &path)?;
        children.retain(|child, kind| {
            !crate::is_temporary(child) && !self.rules.hides(child, *kind == Kind::Directory)
        });
        let name = |child: &Path| names::spell(child.file_name().unwrap_or_default()).into_owned();
        Ok(children.into_iter().map(|(child, kind)| Entry { path: name(&child), kind }).collect())
    }

    /// Opens a regular file.
    pub fn open(&self, path: &str) -> Result<OpenFile> {
        let staged = self.staged();
        let path = self.admit_read(&staged, &self.parse(path)?, LastLink::Follow)?;
        let node = self.node_at(&staged, &path)?;
        drop(staged);
        match node {
            Node::File(content, _) => {
                let file = self.open_content(&path, &content)?;
                // What the call has staged came from the plugin itself.
                if let Content::Disk(source) = &content {
                    self.judge_content(source, &file)?;
                }
                Ok(file)
            }
            other => Err(self.not_a("file", &path, &other)),
        }
    }

    /// The `.editorconfig` files that bear on a path, nearest first.
    pub fn editorconfigs(&self, path: &str) -> Result<Vec<Editorconfig>> {
        let path = self.readable(path)?;
        let directories =
            disk::governing(path.parent().unwrap_or(&path), &self.rules.places().workspace);
        let found = directories.into_iter().filter_map(|directory| {
            let data = self.convention(&directory.join(".editorconfig"))?;
            let relative_path = names::spell(path.strip_prefix(directory).ok()?).into_owned();
            Some(Editorconfig { relative_path, data })
        });
        Ok(found.collect())
    }

    /// Reads an ignore file or `.editorconfig`, which applies even from outside the grant. If it is
    /// a link, though, its target must pass the gate.
    pub(crate) fn convention(&self, path: &Path) -> Option<Vec<u8>> {
        let found = path.symlink_metadata().ok()?;
        let file = if found.is_symlink() {
            self.open(&names::spell(path))
        } else {
            self.rules.judge_name(Access::Read, path, false).ok()?;
            found.is_file().then(|| self.open_content(path, &Content::Disk(path.to_owned())))?
        };
        file.ok()?.read_at(0, MAX_CONVENTION_BYTES).ok()
    }

    pub(crate) fn not_a(&self, wanted: &str, path: &Path, found: &Node) -> Error {
        let found = match found {
            Node::Absent => return Error::NotFound(self.show(path)),
            Node::File(..) => "file",
            Node::Directory(_) => "directory",
            Node::Symlink(_) => "link",
        };
        Error::Invalid(format!("{} is a {found}, not a {wanted}", self.show(path)))
    }
}
