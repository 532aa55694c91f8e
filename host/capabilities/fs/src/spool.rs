//! Where staged contents wait, and reading them and real files alike.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use sha2::{Digest, Sha256};
use toolcell_policy::{Grant, Limit};

use crate::disk::Status;
use crate::{Error, Result, lock, os};

/// A call's first bytes stay in memory, so that a small edit makes no temporary file.
const IN_MEMORY_BYTES: usize = 1 << 20;
/// Bounds the bookkeeping of writers that take turns.
const MAX_EXTENTS: usize = 1 << 20;
const COPY_BYTES: usize = 256 << 10;

/// One append-only run of bytes that holds everything a call has staged.
#[derive(Debug)]
pub(crate) struct Spool {
    directory: PathBuf,
    limit: u64,
    grant: Arc<Grant>,
    inner: Mutex<Inner>,
}

#[derive(Debug, Default)]
struct Inner {
    head: Vec<u8>,
    /// What follows the head. It has no name, so it cannot be left behind.
    tail: Option<File>,
    length: u64,
    extents: usize,
}

/// The stretches of a spool that make up one file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Extents(Vec<Range<u64>>);

impl Extents {
    pub fn size(&self) -> u64 {
        self.0.iter().map(|extent| extent.end - extent.start).sum()
    }
}

impl Spool {
    pub fn new(directory: PathBuf, grant: Arc<Grant>) -> Self {
        Self { directory, limit: grant.limits().staged_bytes, grant, inner: Mutex::default() }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }

    /// Fails if this many more bytes would pass the limit.
    pub fn expect(&self, bytes: u64) -> Result<()> {
        if self.inner().length.saturating_add(bytes) <= self.limit {
            return Ok(());
        }
        let (limit, advice) = (self.limit >> 20, self.grant.advice_on(Limit::Staged));
        Err(Error::Limit(format!(
            "this call may write at most {limit} MiB (limits.staged_mb). {advice}"
        )))
    }

    pub fn append(&self, extents: &mut Extents, data: &[u8]) -> Result<()> {
        self.expect(data.len() as u64)?;
        let mut inner = self.inner();
        let start = inner.length;
        if let Err(error) = self.store(&mut inner, data) {
            return Err(Error::System(format!(
                "cannot stage in {}: {error}",
                self.directory.display()
            )));
        }
        inner.length += data.len() as u64;
        match extents.0.last_mut() {
            Some(last) if last.end == start => last.end = inner.length,
            _ if inner.extents == MAX_EXTENTS => {
                return Err(Error::Limit(format!("a call may write at most {MAX_EXTENTS} pieces")));
            }
            _ => {
                inner.extents += 1;
                extents.0.push(start..inner.length);
            }
        }
        Ok(())
    }

    fn store(&self, inner: &mut Inner, data: &[u8]) -> io::Result<()> {
        if inner.tail.is_none() && inner.head.len() + data.len() <= IN_MEMORY_BYTES {
            inner.head.extend_from_slice(data);
            return Ok(());
        }
        let end = inner.length - inner.head.len() as u64;
        let tail = match &mut inner.tail {
            Some(tail) => tail,
            empty => {
                os::create_private_directories(&self.directory)?;
                empty.insert(tempfile::tempfile_in(&self.directory)?)
            }
        };
        // An earlier write may have failed part of the way.
        io::Seek::seek(tail, io::SeekFrom::Start(end))?;
        tail.write_all(data)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let inner = self.inner();
        match (offset.checked_sub(inner.head.len() as u64), &inner.tail) {
            (Some(offset), Some(tail)) => os::read_at(tail, buffer, offset),
            _ => inner.head.get(offset as usize..).unwrap_or_default().read(buffer),
        }
    }
}

/// A regular file, on disk or staged, that is open for reading.
#[derive(Debug, Clone)]
pub struct OpenFile {
    name: Arc<str>,
    size: u64,
    backing: Backing,
    /// Where on disk it was opened, and its status then.
    pub(crate) source: Option<Arc<(PathBuf, Status)>>,
}

#[derive(Debug, Clone)]
enum Backing {
    /// A file from this offset on.
    Disk(Arc<File>, u64),
    Staged(Arc<Spool>, Arc<Extents>),
    Memory(Arc<[u8]>),
}

impl OpenFile {
    /// `size` bytes of a file from `start`. `name` is for errors.
    pub(crate) fn on_disk(name: &str, file: impl Into<Arc<File>>, start: u64, size: u64) -> Self {
        Self { name: name.into(), size, backing: Backing::Disk(file.into(), start), source: None }
    }

    pub(crate) fn in_memory(bytes: Vec<u8>) -> Self {
        let (name, size) = ("the new contents".into(), bytes.len() as u64);
        Self { name, size, backing: Backing::Memory(bytes.into()), source: None }
    }

    pub(crate) fn found_at(self, path: &Path, status: Status) -> Self {
        Self { source: Some((path.to_owned(), status).into()), ..self }
    }

    pub(crate) fn staged(name: &str, spool: Arc<Spool>, extents: Arc<Extents>) -> Self {
        Self {
            name: name.into(),
            size: extents.size(),
            backing: Backing::Staged(spool, extents),
            source: None,
        }
    }

    /// Its size when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Up to `length` bytes from `offset`; fewer only at the end.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let left = usize::try_from(self.size.saturating_sub(offset)).unwrap_or(usize::MAX);
        let mut data = vec![0; length.min(left)];
        let mut filled = 0;
        while filled < data.len() {
            match self.read_some(&mut data[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io(&self.name, error)),
            }
        }
        data.truncate(filled);
        Ok(data)
    }

    fn read_some(&self, buffer: &mut [u8], mut offset: u64) -> io::Result<usize> {
        match &self.backing {
            Backing::Disk(file, start) => os::read_at(file, buffer, start + offset),
            Backing::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default().read(buffer),
            Backing::Staged(spool, extents) => {
                for extent in &extents.0 {
                    let length = extent.end - extent.start;
                    if offset < length {
                        let wanted = (length - offset).min(buffer.len() as u64) as usize;
                        return spool.read_at(&mut buffer[..wanted], extent.start + offset);
                    }
                    offset -= length;
                }
                Ok(0)
            }
        }
    }

    /// Hands a range to `take` in pieces. The range may run past the end.
    pub(crate) fn stream(
        &self,
        range: Range<u64>,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut offset = range.start;
        while offset < range.end.min(self.size) {
            let piece =
                self.read_at(offset, (range.end - offset).min(COPY_BYTES as u64) as usize)?;
            if piece.is_empty() {
                return Err(Error::Conflict(self.name.to_string()));
            }
            take(&piece)?;
            offset += piece.len() as u64;
        }
        Ok(())
    }

    pub(crate) fn copy_to(&self, output: &mut impl Write) -> io::Result<()> {
        let mut failure = None;
        let copied = self.stream(0..self.size, |piece| {
            failure = output.write_all(piece).err();
            if failure.is_some() { Err(Error::Interrupted) } else { Ok(()) }
        });
        failure.map_or(copied.map_err(Into::into), Err)
    }

    /// The SHA-256 of the contents, in hex.
    pub(crate) fn digest(&self) -> Result<String> {
        let mut hasher = Sha256::new();
        self.stream(0..self.size, |piece| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hex::encode(hasher.finalize()))
    }
}
