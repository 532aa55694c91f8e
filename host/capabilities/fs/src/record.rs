//! The journal's file format, version 1. A commit's record is also its entry in the undo history.
//!
//! A record is the line `toolcell-journal 1`, the saved contents one after another, a JSON
//! [`Record`], and that JSON's length as eight little-endian bytes. A field that has a default may
//! be absent.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::client::Author;
use crate::disk::{self, Attributes, Kind, Spot, Status};
use crate::history::MAX_MERGED_BYTES;
use crate::names::as_text;
use crate::{Error, OpenFile, Result, os};

const MAGIC: &str = "toolcell-journal ";
const VERSION: &str = "1\n";

/// One commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub time_ms: u64,
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// The id of the call that made it, which the audit trail has too.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Folder>,
    /// What the names of the commit's temporary files start with.
    pub temporary: String,
    /// In the order in which they are applied.
    pub steps: Vec<Step>,
    #[serde(flatten)]
    pub marks: Marks,
    /// Whether programs made it between calls. An undo passes over it unless it is named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// If git's `HEAD` moved meanwhile, the git command that reverses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reversed_by: Option<String>,
}

/// What a commit does to earlier changes of the history.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Marks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redoes: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skips: Vec<u64>,
    /// Whether it replaced later work to do so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forced: bool,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.undoes.is_empty() && self.redoes.is_empty() && self.skips.is_empty()
    }

    /// Whether the commit is a change in its own right, which can be listed and undone.
    pub fn make_a_change(&self) -> bool {
        self.is_empty() || self.forced
    }
}

/// A workspace, with what tells it from another folder under the same name, and finds it under
/// another name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Folder {
    #[serde(with = "as_text")]
    pub path: PathBuf,
    pub inode: u64,
    /// When it was made, if its filesystem keeps that.
    pub created_ns: Option<i64>,
}

impl Folder {
    pub fn at(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let (inode, created_ns) = (os::change_mark(&found).0, found.created().ok());
        Some(Self { path: path.to_owned(), inode, created_ns: created_ns.map(disk::nanoseconds) })
    }

    /// Whether it is still under its name. Some filesystems number their files anew at each mount, and
    /// an overlay makes a folder anew at the first write in it, so either mark will do.
    pub fn is_in_place(&self) -> bool {
        Self::at(&self.path).is_some_and(|now| {
            now.inode == self.inode
                || self.created_ns.is_some() && now.created_ns == self.created_ns
        })
    }
}

/// One path's change. Its two states are of one kind, or one of them is absent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    #[serde(with = "as_text")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
    /// Where in the record the old contents start, if the step destroys them and they were saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<u64>,
    /// The path that this file had before, if the step is a move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<Origin>,
    /// How the new text differs from the old, which is what a merge starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delta: Option<Delta>,
    /// Whether the history must keep no copy of the new contents.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

/// New contents: the first `prefix` bytes of the old ones, `size` bytes of the record from
/// `saved_at`, and the last `suffix` bytes of the old ones.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub prefix: usize,
    pub saved_at: u64,
    pub size: usize,
    pub suffix: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    #[serde(with = "as_text")]
    pub path: PathBuf,
    pub attributes: Attributes,
}

/// What is at a path. A new file or directory without attributes gets the system's defaults.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum State {
    Absent,
    File {
        size: u64,
        /// Empty for a file that is removed with no undo, which is not read.
        sha256: String,
        attributes: Option<Attributes>,
    },
    Directory {
        attributes: Option<Attributes>,
    },
    Symlink {
        #[serde(with = "as_text")]
        target: PathBuf,
    },
}

impl State {
    /// What has this status on disk, with a file's digest left empty.
    pub fn outline(path: &Path, status: Option<Status>) -> io::Result<Self> {
        let Some(status) = status else { return Ok(Self::Absent) };
        let attributes = Some(status.attributes);
        match status.metadata.kind {
            Kind::File => {
                Ok(Self::File { size: status.metadata.size, sha256: String::new(), attributes })
            }
            Kind::Directory => Ok(Self::Directory { attributes }),
            Kind::Symlink => Ok(Self::Symlink { target: Spot::at(path)?.read_link()? }),
            Kind::Other => Err(io::Error::other("it is a FIFO, socket or device")),
        }
    }

    pub fn attributes(&self) -> Option<Attributes> {
        match self {
            Self::File { attributes, .. } | Self::Directory { attributes } => *attributes,
            Self::Absent | Self::Symlink { .. } => None,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        self.attributes().map(|attributes| attributes.mode)
    }

    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Absent => None,
            Self::File { .. } => Some(Kind::File),
            Self::Directory { .. } => Some(Kind::Directory),
            Self::Symlink { .. } => Some(Kind::Symlink),
        }
    }

    /// Whether this is the state of a file with those contents.
    pub fn is_content_of(&self, file: &OpenFile) -> bool {
        matches!(self, Self::File { size, sha256, .. }
            if file.size() == *size && file.digest().is_ok_and(|digest| digest == *sha256))
    }

    /// Whether the two differ in their attributes at most.
    pub fn has_contents_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { sha256: left, .. }, Self::File { sha256: right, .. }) => left == right,
            (Self::Directory { .. }, Self::Directory { .. }) => true,
            _ => self == other,
        }
    }
}

impl Step {
    pub fn new(path: &Path, before: State, after: State) -> Self {
        let path = path.to_owned();
        Self { path, before, after, saved_at: None, moved_from: None, delta: None, secret: false }
    }

    /// The paths that the step changes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.moved_from.iter().map(|origin| &*origin.path).chain([&*self.path])
    }

    /// The size of the file whose contents the step destroys, if it destroys any.
    pub fn destroys(&self) -> Option<u64> {
        match self.before {
            State::File { size, .. } if !self.before.has_contents_of(&self.after) => Some(size),
            _ => None,
        }
    }
}

/// A record that is being written.
pub(crate) struct RecordWriter {
    output: BufWriter<File>,
    length: u64,
}

impl RecordWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(64 << 10, File::create(path)?);
        write!(output, "{MAGIC}{VERSION}")?;
        Ok(Self { output, length: (MAGIC.len() + VERSION.len()) as u64 })
    }

    /// Saves a file's contents, and gives their offset.
    pub fn save(&mut self, contents: &OpenFile) -> io::Result<u64> {
        contents.copy_to(&mut self.output)?;
        self.length += contents.size();
        Ok(self.length - contents.size())
    }

    /// Saves the stretch of `new` in which it differs from `old`, if that is at most `room` bytes.
    pub fn save_delta(&mut self, old: &[u8], new: &[u8], room: u64) -> io::Result<Option<Delta>> {
        let is_alike = |(left, right): &(&u8, &u8)| left == right;
        let prefix = old.iter().zip(new).take_while(is_alike).count();
        let ends = old[prefix..].iter().rev().zip(new[prefix..].iter().rev());
        let suffix = ends.take_while(is_alike).count();
        let (stretch, saved_at) = (&new[prefix..new.len() - suffix], self.length);
        if stretch.len() as u64 > room {
            return Ok(None);
        }
        self.output.write_all(stretch)?;
        self.length += stretch.len() as u64;
        Ok(Some(Delta { prefix, saved_at, size: stretch.len(), suffix }))
    }

    /// Completes the record, and gives its size.
    pub fn finish(mut self, record: &Record) -> io::Result<u64> {
        let json = serde_json::to_vec(record)?;
        self.output.write_all(&json)?;
        self.output.write_all(&(json.len() as u64).to_le_bytes())?;
        self.output.flush()?;
        Ok(self.length + json.len() as u64 + 8)
    }
}

/// A record on disk.
pub(crate) struct StoredRecord {
    pub record: Record,
    file: Arc<File>,
}

impl StoredRecord {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = Arc::new(File::open(path).map_err(|error| Error::io(&name, error))?);
        let size = file.metadata().map_err(|error| Error::io(&name, error))?.len();
        let whole = OpenFile::on_disk(&name, file.clone(), 0, size);
        let damaged = || Error::Unreadable(format!("the record {name} is damaged"));
        let head = whole.read_at(0, MAGIC.len() + VERSION.len())?;
        let version =
            head.strip_prefix(MAGIC.as_bytes()).filter(|version| version.len() == VERSION.len());
        let version = version.filter(|version| version[0].is_ascii_digit());
        if version.ok_or_else(damaged)? != VERSION.as_bytes() {
            return Err(Error::Unreadable(format!(
                "{name} was written by a newer toolcell; upgrade to use it"
            )));
        }
        let end = size - 8;
        let length = u64::from_le_bytes(whole.read_at(end, 8)?.try_into().map_err(|_| damaged())?);
        let json = whole.read_at(end.checked_sub(length).ok_or_else(damaged)?, length as usize)?;
        Ok(Self { record: serde_json::from_slice(&json).map_err(|_| damaged())?, file })
    }

    /// The bytes that were saved of what a step destroyed. They may be damaged.
    pub fn saved(&self, step: &Step) -> Option<OpenFile> {
        Some(OpenFile::on_disk("the journal", self.file.clone(), step.saved_at?, step.destroys()?))
    }

    /// The contents that a step destroyed, if they were saved and are whole.
    pub fn old_contents(&self, step: &Step) -> Option<OpenFile> {
        self.saved(step).filter(|file| step.before.is_content_of(file))
    }

    /// The contents that a step wrote, if it has a delta and all that this needs is whole.
    pub fn new_contents(&self, step: &Step) -> Option<Vec<u8>> {
        let Delta { prefix, saved_at, size, suffix } = step.delta?;
        let old = self.saved(step)?.read_at(0, MAX_MERGED_BYTES).ok()?;
        let stretch = OpenFile::on_disk("the journal", self.file.clone(), saved_at, size as u64);
        let stretch = stretch.read_at(0, MAX_MERGED_BYTES).ok()?;
        let new =
            [old.get(..prefix)?, &stretch, old.get(old.len().checked_sub(suffix)?..)?].concat();
        let digest = hex::encode(Sha256::digest(&new));
        matches!(&step.after, State::File { sha256, .. } if *sha256 == digest).then_some(new)
    }
}
