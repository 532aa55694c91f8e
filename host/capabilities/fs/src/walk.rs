//! The ignore-aware walk, which hands over many files per call.
//!
//! Finding the next names is serial, under a lock. Reading them is not, so instances that share a
//! walk read, filter and match in parallel.

mod environments;
pub(crate) mod git;
mod globs;
mod ignores;
mod needles;
mod omissions;
mod opening;
mod traversal;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cap_std::fs::Dir;
use globs::Globs;
use needles::{MAX_NEEDLE_BYTES, Needles};
use opening::patiently;
use traversal::{Found, Traversal};

use crate::disk::{self, Kind};
use crate::{Entry, OpenFile, Result, Transaction, gate};

const FILES_PER_BATCH: usize = 64;
const ENTRIES_PER_BATCH: usize = 512;
/// A larger file is left for the plugin to read in pieces.
const MAX_WHOLE_BYTES: u64 = 1 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;

/// A regular file that a walk has found.
#[derive(Debug)]
pub struct WalkedFile {
    /// As results show it.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// The whole file, if it and the batch are small enough.
    pub data: Option<Vec<u8>>,
}

/// The files of one stretch of a walk.
#[derive(Debug)]
pub struct Batch {
    /// The stretch's place in the walk.
    pub sequence: u64,
    /// Those that passed the filters.
    pub files: Vec<WalkedFile>,
}

/// What a walk has passed over so far. A directory counts once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Skipped {
    /// By an ignore file, or as an environment or cache.
    pub ignored: u64,
    /// By policy.
    pub denied: u64,
    /// Because the system refused.
    pub unreadable: u64,
    /// Links, FIFOs, sockets and devices, when files are asked for.
    pub special: u64,
    /// For holding none of the required byte strings.
    pub without_match: u64,
}

/// A walk in progress. Its clones draw from the same one.
#[derive(Clone)]
pub struct Walk {
    files: Arc<Transaction>,
    shared: Arc<Mutex<Shared>>,
    /// Reused for every file, since most are ruled out and never leave it.
    buffer: Vec<u8>,
}

enum Loaded {
    File(WalkedFile),
    WithoutMatch,
    Secret,
}

struct Shared {
    traversal: Traversal,
    needles: Option<Arc<Needles>>,
    sequence: u64,
}

impl Transaction {
    /// Starts a walk at a directory or a file.
    pub fn walk(self: &Arc<Self>, path: &str) -> Result<Walk> {
        let traversal = Traversal::new(self, self.readable(path)?)?;
        let shared = Shared { traversal, needles: None, sequence: 0 };
        Ok(Walk { files: self.clone(), shared: Arc::new(Mutex::new(shared)), buffer: Vec::new() })
    }
}

impl Walk {
    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Goes no deeper than this; 1 is the start's own entries.
    pub fn max_depth(&self, depth: u32) {
        self.shared().traversal.options.max_depth = depth as usize;
    }

    /// Looks inside directories that are marked as environments or caches.
    pub fn include_environments(&self) {
        self.shared().traversal.options.include_environments = true;
    }

    /// Reads no ignore files, and looks inside environments and caches.
    pub fn include_ignored(&self) {
        self.shared().traversal.options.include_ignored = true;
    }

    /// Keeps only files that match a glob, and leaves out whatever matches a `!glob`.
    pub fn filter(&self, globs: &[String]) -> Result<()> {
        self.shared().traversal.options.filter = Globs::new(globs)?;
        Ok(())
    }

    /// Hands over only entries, directories too, that match no `!glob` and one of any others.
    pub fn select(&self, globs: &[String]) -> Result<()> {
        self.shared().traversal.options.selection = Globs::new(globs)?;
        Ok(())
    }

    /// Leaves out everything before this path.
    pub fn resume_at(&self, path: &str) {
        let path = gate::parse(path).map(|path| self.files.rules.places().workspace.join(path));
        self.shared().traversal.options.resume_at = path.ok();
    }

    /// Hands over only files that hold one of these byte strings.
    pub fn require_any(&self, needles: &[Vec<u8>]) -> Result<()> {
        self.shared().needles = Some(Needles::new(needles)?.into());
        Ok(())
    }

    /// What has been passed over so far.
    pub fn skipped(&self) -> Skipped {
        let traversal = &self.shared().traversal;
        Skipped { unreadable: traversal.unreadable.count, ..traversal.skipped }
    }

    /// How many paths could not be read, and the first few with the reason.
    pub fn unreadable(&self) -> (u64, Vec<(String, String)>) {
        self.shared().traversal.unreadable.summary()
    }

    /// How many environments and caches were passed over, and the first few with their marks.
    pub fn environments(&self) -> (u64, Vec<(String, String)>) {
        self.shared().traversal.environments.summary()
    }

    /// Ends the walk for all who share it.
    pub fn stop(&self) {
        self.shared().traversal.stop();
    }

    /// The next entries of every kind; none at the end.
    pub fn next_entries(&self) -> Result<Vec<Entry>> {
        let traversal = &mut self.shared().traversal;
        let mut entries = Vec::new();
        while entries.len() < ENTRIES_PER_BATCH
            && let Some(Found { shown, kind, .. }) = traversal.next(&self.files)?
        {
            entries.push(Entry { path: shown, kind });
        }
        Ok(entries)
    }

    /// The next regular files, with their contents.
    pub fn next_files(&mut self) -> Result<Option<Batch>> {
        let mut shared = self.shared();
        let mut stretch = Vec::new();
        while stretch.len() < FILES_PER_BATCH
            && let Some(found) = shared.traversal.next(&self.files)?
        {
            match found.kind {
                Kind::File => stretch.push(found),
                Kind::Directory => {}
                Kind::Symlink | Kind::Other => shared.traversal.skipped.special += 1,
            }
        }
        if stretch.is_empty() {
            return Ok(None);
        }
        let (sequence, needles) = (shared.sequence, shared.needles.clone());
        shared.sequence += 1;
        drop(shared);

        let (mut files, mut room) = (Vec::new(), MAX_BATCH_BYTES);
        let (mut parent, mut without_match) = (None, 0);
        for found in stretch {
            match self.load(&found, &mut parent, needles.as_deref(), room) {
                Ok(Loaded::File(file)) => {
                    room -= file.data.as_ref().map_or(0, Vec::len);
                    files.push(file);
                }
                Ok(Loaded::WithoutMatch) => without_match += 1,
                Ok(Loaded::Secret) => self.shared().traversal.skipped.denied += 1,
                Err(error) => self.shared().traversal.cannot_read(found.shown, error)?,
            }
        }
        self.shared().traversal.skipped.without_match += without_match;
        Ok(Some(Batch { sequence, files }))
    }

    /// Reads a file, unless it holds none of the needles. `parent` keeps its directory open for the
    /// next file.
    fn load(
        &mut self,
        found: &Found,
        parent: &mut Option<(Arc<Path>, Dir)>,
        needles: Option<&Needles>,
        room: usize,
    ) -> io::Result<Loaded> {
        let (file, status) = patiently(|| {
            // A failure leaves nothing open, so walks that wait for descriptors hold none.
            let directory = match parent.take().filter(|(path, _)| Arc::ptr_eq(path, &found.parent))
            {
                Some(directory) => directory,
                None => (found.parent.clone(), disk::open_directory(&found.parent)?),
            };
            let opened = disk::open_file(&directory.1, &found.name)?;
            *parent = Some(directory);
            Ok(opened)
        })?;
        let mut size = status.metadata.size;
        let (path, mut data) = (found.parent.join(&found.name), None);
        // This comes before the needles, or the counts would tell what a secret holds.
        let length = self.fill(&file, 0, size.min(MAX_WHOLE_BYTES) as usize)?;
        if self.files.rules.judge_content(&path, &self.buffer[..length]).is_err() {
            return Ok(Loaded::Secret);
        }
        if size <= MAX_WHOLE_BYTES {
            let whole = &self.buffer[..length];
            if needles.is_some_and(|needles| !needles.are_in(whole)) {
                return Ok(Loaded::WithoutMatch);
            }
            size = length as u64;
            data = (length <= room).then(|| whole.to_vec());
        } else if let Some(needles) = needles
            && !self.scan(&file, length, needles)?
        {
            return Ok(Loaded::WithoutMatch);
        }
        if self.files.seen.is_kept() {
            self.files.seen.note(
                &path,
                Some(status),
                Some(&OpenFile::on_disk(&found.shown, file, 0, size)),
            )?;
        }
        Ok(Loaded::File(WalkedFile { path: found.shown.clone(), size, data }))
    }

    /// Whether a large file holds a needle. The buffer has its first `length` bytes.
    fn scan(&mut self, file: &File, mut length: usize, needles: &Needles) -> io::Result<bool> {
        const WINDOW_BYTES: usize = 128 << 10;
        while !needles.are_in(&self.buffer[..length]) {
            if length < WINDOW_BYTES {
                return Ok(false);
            }
            self.files.interrupt.check()?;
            self.buffer.copy_within(length - MAX_NEEDLE_BYTES..length, 0);
            length = self.fill(file, MAX_NEEDLE_BYTES, WINDOW_BYTES)?;
        }
        Ok(true)
    }

    /// Reads into the buffer from `start` up to `end`, and gives how far it is filled.
    fn fill(&mut self, mut file: &File, mut start: usize, end: usize) -> io::Result<usize> {
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        while start < end {
            match file.read(&mut self.buffer[start..end]) {
                Ok(0) => break,
                Ok(count) => start += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(start)
    }
}
